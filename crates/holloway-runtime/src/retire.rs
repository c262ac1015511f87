//! The end of a trace's life.
//!
//! A root and its bridges are a *family*. When one of them becomes stale the family *retires*: nothing
//! enters or calls it again, and its place is traced afresh. So does each family that jumps to it. Retired
//! code that no frame on the stack can reach is dead, and what was kept for it is freed.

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

/// Adds to a set all that these edges lead to from it.
fn close(codes: &mut FxHashSet<CodeId>, edges: &[(CodeId, CodeId)]) {
    while edges.iter().filter(|(from, to)| codes.contains(from) && codes.insert(*to)).count() > 0 {}
}

impl Jit {
    pub fn retire(&self, stale: &[CodeId]) {
        let (mut all, living) = (self.compiled.borrow_mut(), self.held.living.borrow());
        let active = |id: &CodeId| Some(&all[id.index()]).filter(|code| code.life == Life::Active);
        let mut roots = stale.iter().filter_map(active).map(|code| code.root).collect();
        let jumps = living.iter().filter_map(active).filter_map(|it| Some((it.jumps_to?, it.root)));
        close(&mut roots, &jumps.collect::<Vec<_>>());
        for id in living.iter() {
            let code = &mut all[id.index()];
            if roots.contains(&code.root) {
                self.retire_one(code);
            }
        }
    }

    /// The caller sees to all that leads to it.
    pub fn retire_one(&self, code: &mut Compiled) {
        code.life = Life::Retired;
        let place = &mut self.places.borrow_mut()[code.place];
        if place.code == Some(code.id) {
            (place.code, place.heat) = (None, Heat::default());
            place.entry.inspect(|&entry| self.backend().set_entry(entry, None));
        }
    }

    /// The code that frames on the stack are in, or can come to without a call.
    pub fn running_code(&self) -> FxHashSet<CodeId> {
        let mut running = FxHashSet::default();
        self.backend().visit_frames(|frame| {
            running.insert(frame.code());
            ControlFlow::<()>::Continue(())
        });
        let (all, mut edges) = (self.compiled.borrow(), Vec::new());
        for code in self.held.living.borrow().iter().map(|id| &all[id.index()]) {
            edges.extend(code.attached_to.map(|guard| (guard.code, code.id)));
            edges.extend(code.jumps_to.map(|root| (code.id, root)));
        }
        close(&mut running, &edges);
        running
    }

    /// Frees what was kept for the retired code that is not running.
    pub fn bury(&self, running: &FxHashSet<CodeId>) {
        let (mut all, mut living) = (self.compiled.borrow_mut(), self.held.living.borrow_mut());
        let count = living.len();
        living.retain(|id| {
            let code = &mut all[id.index()];
            if code.life == Life::Retired && !running.contains(id) {
                (code.optimised, code.guards, code.method, code.premises) = Default::default();
                code.life = Life::Dead;
            }
            code.life != Life::Dead
        });
        if living.len() < count {
            self.dependents.borrow_mut().retain(|_, codes| {
                let is_awaited = codes.is_empty();
                codes.retain(|id| all[id.index()].life != Life::Dead);
                is_awaited || !codes.is_empty()
            });
        }
    }
}
