//! Which stores the collector must be told of.
//!
//! A barrier leaves a card dirty until the next collection, and a bump gives young objects until
//! then. So all that is known here holds for one [era](super::era).

use holloway_ir::{Detail, MemDescr, Opcode, Operand, Scalar, Tracing, Value};
use rustc_hash::FxHashMap;

use super::Rewriter;
use super::era::Stamp;

/// What is known of the source's operands.
#[derive(Default)]
pub(super) struct Barriers {
    /// Those that point into an object from a bump.
    young: FxHashMap<Operand, Stamp>,
    /// Those that have had the object form of the barrier.
    remembered: FxHashMap<Operand, Stamp>,
}

impl Rewriter<'_> {
    pub(super) fn add_young(&mut self, object: Value) {
        self.barriers.young.insert(object.into(), self.out.calendar.now());
    }

    /// Notes that `inner` points into the same object as `outer`.
    pub(super) fn derive(&mut self, inner: Value, outer: Operand) {
        if self.is_young(outer) {
            self.add_young(inner);
        }
    }

    fn is_young(&self, object: Operand) -> bool {
        self.barriers.young.get(&object).is_some_and(|&since| self.out.calendar.is_current(since))
    }

    pub(super) fn barrier_reach(&self) -> u32 {
        self.layout.nursery.map_or(0, |nursery| nursery.barrier_reach)
    }

    /// Whether a reference that is written through `base` could otherwise be missed.
    pub(super) fn needs_barrier(&self, descr: &MemDescr, base: Operand) -> bool {
        descr.tracing == Tracing::Barrier && self.layout.nursery.is_some() && !self.is_young(base)
    }

    /// Of constants only null is exempt. One that cannot move may still be an object that incremental
    /// marking has yet to reach, and the trace that keeps it alive may be gone before marking ends.
    pub(super) fn may_store_reference(&self, descr: &MemDescr, value: Operand) -> bool {
        descr.scalar == Scalar::Ref && self.source.constant(value).is_none_or(|it| it.bits() != 0)
    }

    /// Covers a write of some bytes with the object form, if it needs a barrier and that form will
    /// do. Gives whether it still needs one, at its own address.
    pub(super) fn barrier(
        &mut self,
        descr: &MemDescr,
        base: Operand,
        index: Operand,
        bytes: u32,
    ) -> bool {
        if !self.needs_barrier(descr, base) {
            return false;
        }
        let end = match self.constant_offset(descr, index) {
            Some(offset) => u64::try_from(offset).ok().map(|start| start + u64::from(bytes)),
            None => base.value().and_then(|object| self.known_bytes(object)),
        };
        if end.is_none_or(|end| end > self.barrier_reach().into()) {
            return true;
        }
        let calendar = &self.out.calendar;
        if !self.barriers.remembered.get(&base).is_some_and(|&since| calendar.is_current(since)) {
            self.barriers.remembered.insert(base, calendar.now());
            let base = self.out.operand(base);
            self.out.effect(Opcode::Barrier, &[base], Detail::None);
        }
        false
    }
}
