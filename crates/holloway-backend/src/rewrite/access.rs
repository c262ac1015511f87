//! Loads, stores and copies.
//!
//! Each access comes out *plain*, with a constant count of bytes for its index, or *indexed*, with a
//! scale that the target has. Only size and sign matter from here on, so alias classes are dropped.

use holloway_ir::{
    AliasClass, Const, Detail, MemDescr, Opcode, Operand, Scalar, Tracing, Type, Value,
};

use super::Rewriter;

/// An address in the output: `base + index * scale + offset`.
#[derive(Clone, Copy)]
pub(super) struct Place {
    pub base: Operand,
    pub index: Operand,
    pub scale: u32,
    pub offset: i32,
}

impl Rewriter<'_> {
    pub(super) fn access(&mut self, at: Value) {
        let (op, args, descr) = (self.source[at], self.source.args(at), self.memory_descr(at));
        if let Some((offset, bits)) = self.allocations.take_widened(at) {
            let (base, word) = (self.out.operand(args[0]), Const::new(Type::I64, bits));
            return self.initialise(base, offset, word);
        }
        let place = self.place(&descr, args[0], args[1]);
        let tracing = descr.tracing.min(Tracing::Traced);
        let detail = self.describe(place, descr.scalar, tracing);
        if op.opcode == Opcode::Load {
            let load = self.out.push(Opcode::Load, op.ty, &[place.base, place.index], detail);
            return self.out.bind(at, load);
        }
        let value = self.out.operand(args[2]);
        if self.may_store_reference(&descr, args[2])
            && self.barrier(&descr, args[0], args[1], self.layout.pointer_size)
        {
            self.out.effect(Opcode::BarrierArray, &[place.base, place.index], detail);
        }
        self.out.effect(Opcode::Store, &[place.base, place.index, value], detail);
    }

    pub(super) fn copy_items(&mut self, at: Value) {
        let descr = self.memory_descr(at);
        let &[to_base, to_index, from_base, from_index, count] = self.source.args(at) else {
            unreachable!("a copy has five operands")
        };
        let count = self.out.operand(count);
        let bytes = self.out.multiple(count, descr.scale);
        let known = self.out.integer(bytes);
        if known == Some(0) {
            return;
        }
        let to = self.address(&descr, to_base, to_index);
        if self.needs_barrier(&descr, to_base) {
            let is_short = |bytes: &u32| *bytes <= self.barrier_reach();
            match known.and_then(|bytes| u32::try_from(bytes).ok()).filter(is_short) {
                Some(bytes) if self.barrier(&descr, to_base, to_index, bytes) => {
                    self.out.effect(Opcode::Barrier, &[to], Detail::None);
                }
                Some(_) => {}
                None => self.out.effect(Opcode::BarrierRange, &[to, bytes], Detail::None),
            }
        }
        let from = self.address(&descr, from_base, from_index);
        self.out.effect(Opcode::CopyMemory, &[to, from, bytes], Detail::None);
    }

    /// Stores an integer in a new object.
    pub(super) fn initialise(&mut self, base: Operand, offset: i64, value: Const) {
        let place = Place { base, index: self.out.word(offset), scale: 1, offset: 0 };
        let detail = self.describe(place, value.ty().into(), Tracing::Traced);
        let args = [base, place.index, self.out.trace.intern(value)];
        self.out.effect(Opcode::Store, &args, detail);
    }

    /// How far from its base an access of the source is, if that is a constant.
    pub(super) fn constant_offset(&self, descr: &MemDescr, index: Operand) -> Option<i64> {
        let index = self.source.constant(index).map(Const::bits);
        index.or((descr.scale == 0).then_some(0)).map(|index| descr.address(0, index) as i64)
    }

    fn describe(&mut self, place: Place, scalar: Scalar, tracing: Tracing) -> Detail {
        let plain = MemDescr::plain(scalar, place.scale, place.offset, AliasClass::ANY);
        Detail::Memory(self.out.descrs.memory(MemDescr { tracing, ..plain }))
    }

    fn place(&mut self, descr: &MemDescr, base: Operand, index: Operand) -> Place {
        let (base, scale) = (self.out.operand(base), descr.scale);
        if let Some(offset) = self.constant_offset(descr, index) {
            return Place { base, index: self.out.word(offset), scale: 1, offset: 0 };
        }
        let divisors = self.layout.scales.iter().copied().filter(|&had| scale.is_multiple_of(had));
        let best = divisors.max().expect("every target has the scale 1");
        if best == scale {
            return Place { base, index: self.out.operand(index), scale, offset: descr.offset };
        }
        // Selection cannot see a constant addend through the product, so it is folded here.
        let (index, offset) = self.without_addend(descr, index).unwrap_or((index, descr.offset));
        let index = self.out.operand(index);
        Place { base, index: self.out.multiple(index, scale / best), scale: best, offset }
    }

    /// For an index `i + 1` that is good for nothing else: `i`, and the offset that makes up for it.
    fn without_addend(&self, descr: &MemDescr, index: Operand) -> Option<(Operand, i32)> {
        let sum = index.value().filter(|&sum| self.uses[sum].count == self.uses[sum].as_index)?;
        let &[rest, addend] = self.source.args(sum) else { return None };
        let addend = self.source.constant(addend).filter(|it| it.ty() == self.layout.word())?;
        let steps = match self.source[sum].opcode {
            Opcode::IntAdd => addend.bits(),
            Opcode::IntSub => addend.bits().wrapping_neg(),
            _ => return None,
        };
        Some((rest, i32::try_from(descr.address(0, steps) as i64).ok()?))
    }

    /// The address of an item, as a value.
    fn address(&mut self, descr: &MemDescr, base: Operand, index: Operand) -> Operand {
        let (base, index) = (self.out.operand(base), self.out.operand(index));
        let scaled = self.out.multiple(index, descr.scale);
        let offset = self.out.sum(scaled, descr.offset.into());
        match self.out.integer(offset) {
            Some(0) => base,
            _ => self.out.compute(Opcode::PtrAdd, Type::Ref, &[base, offset]),
        }
    }
}
