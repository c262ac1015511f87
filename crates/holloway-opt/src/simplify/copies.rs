//! `copy_items`: spelling out a short copy, and reading through one that filled a new array.

use holloway_ir::Opcode::*;
use holloway_ir::{Detail, MemDescr, MemId, Operand, Scalar, Tracing, Type, Value};
use smallvec::SmallVec;

use super::objects::{Slot, length_extent};
use super::{Builder, Comparison};
use crate::Pass;
use crate::location::{Extent, Location, POINTER_SIZE, memory_descr, object_descr};
use crate::range::Orders;

/// The most scalars that are worth a load and a store each.
const MAX_LOADS: u64 = 4;
/// The same, where the loads cost nothing.
const MAX_FORWARDED: u64 = 32;
/// How many copies into one array are remembered.
const MAX_COPIES: usize = 8;

/// The operands of a copy.
#[derive(Clone, Copy)]
struct Copy {
    to: Operand,
    to_index: Operand,
    from: Operand,
    from_index: Operand,
    count: Operand,
}

impl From<[Operand; 5]> for Copy {
    fn from([to, to_index, from, from_index, count]: [Operand; 5]) -> Copy {
        Copy { to, to_index, from, from_index, count }
    }
}

impl Builder<'_> {
    pub fn copy_items(&mut self, id: MemId, args: [Operand; 5]) {
        let (copy, descr) = (Copy::from(args), &self.context.descrs[id]);
        if let Some(count) = self.out.constant(copy.count).map(|count| count.unsigned())
            && self.context.runs(Pass::Loads)
            && (count == 0
                || self.copy_scalars(id, copy, count)
                || self.copy_slots(descr, copy, count))
        {
            return;
        }
        self.escape(copy.from);
        let at = self.out.push(CopyItems, None, &args, Detail::Memory(id));
        let filled = self.object(copy.to).filter(|object| {
            descr.is_immutable && object.is_private && object.copies.len() < MAX_COPIES
        });
        // What was stored among the items before may have been overwritten.
        let filled = filled.filter(|object| {
            let fixed = object_descr(&self.out, self.context.descrs, object.allocation).size;
            object.slots.last().is_none_or(|slot| slot.extent.end <= fixed as i32)
                || self.is_past_slots(descr, copy, &object.slots)
        });
        if let Some(allocation) = filled.map(|object| object.allocation) {
            let object = self.objects.of_mut(allocation);
            object.is_plain = false;
            object.copies.push(at);
        } else {
            self.escape(copy.to);
            self.memory.clobber(at, descr.class, self.context.descrs);
            self.forget_items(copy.to);
        }
    }

    /// Whether a copy starts at a constant place after all of these slots of its destination.
    fn is_past_slots(&self, descr: &MemDescr, copy: Copy, slots: &[Slot]) -> bool {
        let start = self.items_of(descr, copy.to, copy.to_index, 0);
        start.zip(slots.last()).is_some_and(|((_, start), last)| last.extent.end <= start.start)
    }

    /// Forgets what was stored among the items of a new array, which a copy may have replaced.
    fn forget_items(&mut self, array: Operand) {
        if let Some(allocation) = self.object(array).map(|object| object.allocation) {
            let fixed = object_descr(&self.out, self.context.descrs, allocation).size;
            self.objects.of_mut(allocation).slots.retain(|slot| slot.extent.end <= fixed as i32);
        }
    }

    /// Copies items that are single scalars by loads and stores, if they are few.
    fn copy_scalars(&mut self, id: MemId, copy: Copy, count: u64) -> bool {
        let descr = &self.context.descrs[id];
        let is_known = self.object(copy.from).is_some_and(|from| from.is_private && from.is_plain);
        let limit =
            if is_known && copy.from_index.is_constant() { MAX_FORWARDED } else { MAX_LOADS };
        // Where the collector reads an item that is no reference, the item is not what it seems.
        let is_scalar = descr.scalar.size(POINTER_SIZE) == descr.scale
            && (descr.scalar == Scalar::Ref || descr.tracing == Tracing::Ignored);
        if !is_scalar || count > limit {
            return false;
        }
        let load = |step| {
            let index = self.stepped(copy.from_index, step);
            self.load(id, descr.scalar.widest(), copy.from, index)
        };
        let items: SmallVec<[Operand; 8]> = (0..count).map(load).collect();
        for (step, item) in (0..).zip(items) {
            let index = self.stepped(copy.to_index, step);
            self.store(id, copy.to, index, item);
        }
        true
    }

    /// An index plus a constant, in a width at which the sum cannot wrap before the address does.
    fn stepped(&mut self, index: Operand, step: u64) -> Operand {
        let wide = self.widened(index);
        self.binary_with(IntAdd, wide, step as i64)
    }

    fn widened(&mut self, index: Operand) -> Operand {
        match self.out.type_of(index) {
            Type::I32 if Type::WORD == Type::I64 => self.pure(IntExtend, Type::I64, &[index]),
            _ => index,
        }
    }

    /// The new object that some items lie in, and where.
    fn items_of(
        &self,
        descr: &MemDescr,
        base: Operand,
        index: Operand,
        count: u64,
    ) -> Option<(Value, Extent)> {
        let allocation = self.object(base)?.allocation;
        let start = Location::new(&self.out, descr, base, index).extent_in(allocation)?.start;
        let size = count.checked_mul(descr.scale.into())?.try_into().ok()?;
        Some((allocation, Extent { start, end: start.checked_add(size)? }))
    }

    /// Copies items of any shape from one private object to an untouched part of another, by repeating
    /// the stores that made them.
    fn copy_slots(&mut self, descr: &MemDescr, copy: Copy, count: u64) -> bool {
        let descrs = self.context.descrs;
        let Some(((to, target), (from, source))) = self
            .items_of(descr, copy.to, copy.to_index, count)
            .zip(self.items_of(descr, copy.from, copy.from_index, count))
        else {
            return false;
        };
        let [made, original] = [to, from].map(|object| object_descr(&self.out, descrs, object));
        let origin = self.objects.of(from);
        let slots: SmallVec<[Slot; 8]> = origin.slots[origin.overlapping(source)].into();
        // The descriptor of each store must be as true of the destination as that of the copy is.
        let is_repeatable = |slot: &Slot| {
            let own = &descrs[memory_descr(&self.out, slot.store)];
            source.covers(slot.extent)
                && own.owner == 0
                && (own.scalar != Scalar::Ref || own.tracing >= descr.tracing)
        };
        let is_possible = origin.is_private
            && origin.is_plain
            && self.objects.of(to).is_untouched(target)
            && (made.is_cleared || !original.is_cleared)
            && length_extent(original).is_none_or(|length| !length.overlaps(source))
            && slots.iter().all(is_repeatable);
        if is_possible {
            for slot in slots {
                let id = memory_descr(&self.out, slot.store);
                let offset = i64::from(slot.extent.start - source.start) + i64::from(target.start);
                let step = self.int(Type::I64, offset - i64::from(descrs[id].offset));
                let (base, zero) = (self.binary(PtrAdd, to.into(), step), self.zero_like(step));
                self.store(id, base, zero, self.facts.resolve(slot.held));
            }
        }
        is_possible
    }

    /// The address that an immutable item of a new array was copied from, if that is known.
    pub(super) fn source_of_copy(
        &mut self,
        descr: &MemDescr,
        base: Operand,
        index: Operand,
    ) -> Option<[Operand; 2]> {
        // The source is reached through an interior pointer, so the load may not claim an owner.
        let is_followed = descr.is_immutable && descr.owner == 0 && self.context.runs(Pass::Loads);
        let array = self.object(base).filter(|array| is_followed && !array.copies.is_empty())?;
        let (allocation, copies) = (array.allocation, array.copies.clone());
        let (item, within) = self.item_at(allocation, descr, base, index)?;
        copies.into_iter().find_map(|at| {
            let own = &self.context.descrs[memory_descr(&self.out, at)];
            let args: [Operand; 5] =
                self.out.args(at).try_into().expect("a copy has five operands");
            let copy = Copy::from(args.map(|arg| self.facts.resolve(arg)));
            let (first, 0) = self.item_at(allocation, own, copy.to, copy.to_index)? else {
                return None;
            };
            let (length, size) = (self.out.args(allocation)[0], self.item_size(allocation)?);
            let are_words = [length, copy.from_index, copy.count].map(|it| self.out.type_of(it))
                == [Type::WORD; 3];
            let is_inside = own.scale == size && within + descr.scalar.size(POINTER_SIZE) <= size;
            if !are_words || !is_inside || !self.is_copied([first, copy.count], item, length) {
                return None;
            }
            let step = self.binary(IntSub, item, first);
            let item = self.binary(IntAdd, copy.from_index, step);
            let shift = self.int(
                Type::WORD,
                i64::from(own.offset) + i64::from(within) - i64::from(descr.offset),
            );
            let base = self.binary(PtrAdd, copy.from, shift);
            if descr.scale == size {
                return Some([base, item]);
            }
            let bytes = self.binary_with(IntMul, item, size.into());
            Some([self.binary(PtrAdd, base, bytes), self.zero_like(item)])
        })
    }

    fn item_size(&self, array: Value) -> Option<u32> {
        Some(object_descr(&self.out, self.context.descrs, array).items?.size)
    }

    /// The item of a new array that an access starts in, and how many bytes into it.
    fn item_at(
        &mut self,
        array: Value,
        descr: &MemDescr,
        base: Operand,
        index: Operand,
    ) -> Option<(Operand, u32)> {
        let size = self.item_size(array)?;
        let (variable, offset) =
            Location::new(&self.out, descr, base, index).item_in(array, size)?;
        let offset =
            offset.checked_sub(object_descr(&self.out, self.context.descrs, array).size.into())?;
        let (steps, within) =
            (offset.checked_div_euclid(size.into())?, offset.rem_euclid(size.into()));
        let variable = variable.map_or(self.zeros[Type::WORD as usize], Operand::from);
        let is_word = self.out.type_of(variable) == Type::WORD;
        is_word.then(|| (self.binary_with(IntAdd, variable, steps), within as u32))
    }

    /// Whether an index of an array of this length is known to lie in a run of its items.
    fn is_copied(&mut self, [first, count]: [Operand; 2], index: Operand, length: Operand) -> bool {
        let end = self.binary(IntAdd, first, count);
        let is_below = |a, b| self.decide(Comparison { orders: Orders::less(false), a, b });
        is_below(index, first) == Some(false)
            && (is_below(index, end) == Some(true) || self.facts.resolve(length) == end)
    }
}
