//! The references that the JIT holds, as the collector sees them.

use std::cell::{Cell, RefCell};

use holloway_backend::CodeId;
use holloway_gc::{Pins, Relocator, Roots};

use crate::exposed::Forced;
use crate::jit::Jit;
use crate::retire::Life;
use crate::thread;

/// What one JIT holds, other than in its places and its machine code.
#[derive(Default)]
pub(crate) struct Held {
    /// The registers and recorded constants of each machine that waits for a call.
    pub words: RefCell<Vec<u64>>,
    pub forced: RefCell<Forced>,
    /// The traces whose constants may yet move.
    pub young: RefCell<Vec<CodeId>>,
    /// Whether its code was made for another heap, or for none.
    is_void: Cell<bool>,
}

impl Jit {
    /// Runs guest code, during which what these words point into stays where it is.
    pub fn holding<R>(&self, words: impl IntoIterator<Item = u64>, guest: impl FnOnce() -> R) -> R {
        let outer = self.held.words.borrow().len();
        self.held.words.borrow_mut().extend(words);
        let result = guest();
        self.held.words.borrow_mut().truncate(outer);
        result
    }

    /// The back end, if its frames and tables mean anything to this heap.
    fn current_backend(&self) -> Option<&holloway_backend::Backend> {
        self.backend.as_ref().filter(|_| !self.held.is_void.get())
    }

    fn relocate_constants(&self, relocator: &mut Relocator) {
        if relocator.is_marking() {
            self.bury();
            let all = self.compiled.borrow();
            let living = all.iter().filter(|code| all[code.root.index()].life != Life::Dead);
            self.held.young.replace(living.map(|code| code.id).collect());
        }
        let (mut all, mut young) = (self.compiled.borrow_mut(), self.held.young.borrow_mut());
        young.retain(|code| {
            let mut is_young = false;
            all[code.index()].optimised.relocate(|address| {
                let moved = relocator.relocate(address as usize);
                is_young |= relocator.is_young(moved);
                moved as u64
            });
            is_young
        });
    }
}

pub(crate) struct JitRoots;

impl Roots for JitRoots {
    fn pin(&self, pins: &mut Pins) {
        thread::each_jit(|jit| {
            let (words, forced) = (jit.held.words.borrow(), jit.held.forced.borrow());
            let words = words.iter().chain(forced.values().flatten());
            words.for_each(|&word| pins.word(word as usize));
            // SAFETY: that memory lives as long as the JIT.
            unsafe { pins.range(jit.scratch.in_use()) };
            if let Some(backend) = jit.current_backend() {
                backend.pin(pins);
            }
        });
    }

    fn relocate(&self, relocator: &mut Relocator<'_>) {
        thread::each_jit(|jit| {
            if let Some(backend) = jit.current_backend() {
                backend.relocate(relocator);
                jit.places.borrow_mut().relocate(relocator);
                jit.profile.borrow_mut().relocate(relocator);
                jit.relocate_constants(relocator);
            }
        });
    }

    fn weak_objects_appeared(&self) {
        thread::each_jit(|jit| jit.pacing.weak_objects_appeared());
    }

    /// Code is made for one heap, so the thread starts afresh, with the same settings and counts.
    fn heap_changed(&self) {
        thread::each_jit(|jit| {
            let is_used = !jit.places.borrow().is_empty();
            jit.held.is_void.set(is_used);
            jit.is_full.set(is_used);
        });
        let Some(old) = thread::current().filter(|jit| jit.held.is_void.get()) else { return };
        thread::install(old.config.clone());
        thread::current().inspect(|new| new.statistics.set(old.statistics.get()));
    }
}
