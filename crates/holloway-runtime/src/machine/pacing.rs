//! Keeps collections coming in code whose allocations were removed.
//!
//! With a weak reference or a finaliser, a guest can make garbage until it sees a collection. So once
//! any exists, a trace that allocates counts its runs, and tells the collector now and then. Until then
//! a trace relies on there being none, as on a quasi-immutable cell, and pays nothing.

use std::cell::Cell;

use holloway_gc::compiled::{IDLE_RUNS, idle};
use holloway_ir::{
    Abi, AliasClass, CallDescr, Detail, Effects, MemDescr, Opcode, Purity, Scalar, Type,
};

use super::{Machine, Tracked};
use crate::jit::Jit;
use crate::watch;

/// No type or field has these numbers.
const RUNS_CLASS: AliasClass = AliasClass { content: u32::MAX, container: u32::MAX };

#[derive(Default)]
pub(crate) struct Pacing {
    has_seen_weak_objects: Cell<bool>,
    watcher: Cell<u32>,
    runs: Cell<usize>,
}

impl Pacing {
    pub fn weak_objects_appeared(&self) {
        self.has_seen_weak_objects.set(true);
        if self.watcher.get() & watch::ARMED != 0 {
            watch::fire(&self.watcher);
        }
    }
}

impl Machine {
    /// Goes before each allocation of an object.
    pub(super) fn pace(&mut self, jit: &Jit) {
        let Some(recording) = &mut self.recording else { return };
        if std::mem::replace(&mut recording.is_paced, true) {
            return;
        }
        let is_needed = jit.pacing.has_seen_weak_objects.get() || holloway_gc::has_weak_objects();
        if is_needed || !self.rely_on(jit, &jit.pacing.watcher) {
            self.count_run(jit);
        }
    }

    /// The count made while tracing is of no matter, so this only records.
    fn count_run(&mut self, jit: &Jit) {
        let word = |bits| Tracked::constant(Type::WORD, bits);
        let address = |of: *const ()| Tracked::constant(Type::Ref, of as u64);
        let (counter, call) = {
            let descrs = &mut jit.writer.borrow_mut().descrs;
            let effects = Effects { purity: Purity::Impure, ..Effects::PURE };
            let call = CallDescr { abi: Abi::C, params: Vec::new(), results: Vec::new(), effects };
            let counter = MemDescr::plain(Scalar::from(Type::WORD), 1, 0, RUNS_CLASS);
            (descrs.memory(counter), descrs.call(call))
        };
        let place = [address(jit.pacing.runs.as_ptr().cast()), word(0)];
        let runs = self.load(jit, place, (counter, Type::WORD), false);
        let runs = self.derive(Opcode::IntAdd, Type::WORD, &[runs, word(1)]);
        self.recorder().store(place, counter, runs, &mut jit.writer.borrow_mut().descrs);
        let phase = self.derive(Opcode::UintMod, Type::WORD, &[runs, word(IDLE_RUNS as u64)]);
        let is_due = self.derive(Opcode::IntIsZero, Type::WORD, &[phase]);
        let args = [is_due, address(idle as *const ())];
        self.recorder().record(Opcode::CondCall, None, &args, Detail::Call(call));
    }
}
