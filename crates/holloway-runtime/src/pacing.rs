//! Keeps collections coming in code whose allocations were removed.
//!
//! With a weak reference or a finaliser, a guest can make garbage until it sees a collection. So once
//! any exists, code that allocates [counts its runs](crate::recipes::count_run). Until then it relies
//! on there being none, as on a quasi-immutable cell, and pays nothing.

use std::cell::Cell;

use holloway_gc::TypeInfo;
use holloway_ir::NewId;

use crate::jit::Jit;
use crate::watch;

#[derive(Default)]
pub(crate) struct Pacing {
    has_seen_weak_objects: Cell<bool>,
    watcher: Cell<u32>,
    pub runs: Cell<usize>,
}

impl Pacing {
    pub fn weak_objects_appeared(&self) {
        self.has_seen_weak_objects.set(true);
        if self.watcher.get() & watch::ARMED != 0 {
            watch::fire(&self.watcher);
        }
    }

    /// What code can rely on instead of counting, while there are no weak objects.
    pub fn watcher(&self) -> Option<&Cell<u32>> {
        let is_needed = self.has_seen_weak_objects.get() || holloway_gc::has_weak_objects();
        (!is_needed).then_some(&self.watcher)
    }
}

impl Jit {
    /// A guest that calls a function does not expect its frame to bring a collection.
    pub fn needs_pacing(&self, id: NewId) -> bool {
        // SAFETY: the codewriter took the header from the description of a type.
        !unsafe { TypeInfo::from_header(self.writer.borrow().descrs[id].header as usize) }
            .stays_young
    }
}
