//! Which stores the collector must be told of.
//!
//! A barrier leaves a card dirty until the next collection, and a bump gives young objects until
//! then. So all that is known here is forgotten wherever a collection may come.

use holloway_ir::{Detail, MemDescr, Opcode, Operand, Scalar, Tracing, Value};
use rustc_hash::FxHashSet;

use super::Rewriter;

/// What is known of the source's operands.
#[derive(Default)]
pub(super) struct Barriers {
    /// Those that point into an object from the last bump.
    young: FxHashSet<Operand>,
    /// Those that have had the object form of the barrier.
    remembered: FxHashSet<Operand>,
}

impl Barriers {
    pub fn forget(&mut self) {
        self.young.clear();
        self.remembered.clear();
    }

    pub fn add_young(&mut self, object: Value) {
        self.young.insert(object.into());
    }

    /// Notes that `inner` points into the same object as `outer`.
    pub fn derive(&mut self, inner: Value, outer: Operand) {
        if self.young.contains(&outer) {
            self.add_young(inner);
        }
    }
}

impl Rewriter<'_> {
    pub(super) fn barrier_reach(&self) -> u32 {
        self.layout.nursery.map_or(0, |nursery| nursery.barrier_reach)
    }

    /// Whether a reference that is written through `base` could otherwise be missed.
    pub(super) fn needs_barrier(&self, descr: &MemDescr, base: Operand) -> bool {
        descr.tracing == Tracing::Barrier
            && self.layout.nursery.is_some()
            && !self.barriers.young.contains(&base)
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
        if self.barriers.remembered.insert(base) {
            let base = self.out.operand(base);
            self.out.effect(Opcode::Barrier, &[base], Detail::None);
        }
        false
    }
}
