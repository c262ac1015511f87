//! The end of a trace's life.
//!
//! A root and its bridges are a *family*. When one of them becomes stale the family *retires*: nothing
//! enters or calls it again, and its place is traced afresh. So does each family that jumps to it. Once no
//! frame on the stack can reach it either, it is dead, and no longer keeps its constants alive.

use std::ops::ControlFlow;

use holloway_backend::CodeId;
use rustc_hash::FxHashSet;

use crate::compile::Compiled;
use crate::heat::Heat;
use crate::jit::Jit;

#[derive(Clone, Copy, PartialEq, Eq, Default)]
pub(crate) enum Life {
    #[default]
    Active,
    Retired,
    Dead,
}

/// Adds to a set of roots each that `follow` gives for a jump from one family to another.
fn close(
    roots: &mut FxHashSet<CodeId>,
    all: &[Compiled],
    follow: impl Fn(CodeId, CodeId) -> (CodeId, CodeId),
) {
    let jumps: Vec<_> =
        all.iter().filter_map(|code| Some(follow(code.root, code.jumps_to?))).collect();
    while jumps.iter().filter(|(from, to)| roots.contains(from) && roots.insert(*to)).count() > 0 {}
}

impl Jit {
    pub fn retire(&self, stale: &[CodeId]) {
        let (mut all, mut places) = (self.compiled.borrow_mut(), self.places.borrow_mut());
        let mut roots = stale.iter().map(|code| all[code.index()].root).collect();
        close(&mut roots, &all, |from, to| (to, from));
        for root in roots {
            let compiled = &mut all[root.index()];
            if compiled.life == Life::Active {
                compiled.life = Life::Retired;
            }
            let place = &mut places[compiled.place];
            if place.code == Some(root) {
                (place.code, place.heat) = (None, Heat::default());
                place.entry.inspect(|&entry| self.backend().set_entry(entry, None));
            }
        }
    }

    /// Finds the retired families that can no longer run. It is called during a collection.
    pub fn bury(&self) {
        let mut all = self.compiled.borrow_mut();
        if all.iter().all(|code| code.life != Life::Retired) {
            return;
        }
        let mut running = FxHashSet::default();
        self.backend().visit_frames(|frame| {
            running.insert(all[frame.code().index()].root);
            ControlFlow::<()>::Continue(())
        });
        close(&mut running, &all, |from, to| (from, to));
        for root in all.iter_mut().filter(|code| code.life == Life::Retired) {
            if !running.contains(&root.id) {
                root.life = Life::Dead;
            }
        }
    }
}
