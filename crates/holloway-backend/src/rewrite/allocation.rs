//! Allocations: inline bumps, merged where possible, and calls of the collector.
//!
//! A stale word on the stack can lead the collector to any object in the nursery, and any guard can
//! lead to a collection. So all the objects of a bump are made traceable at once, even those whose own
//! operation comes after a guard.

use holloway_ir::object::HEADER_OFFSET;
use holloway_ir::{Const, Detail, NewDescr, Opcode, Operand, Type, Value};
use rustc_hash::FxHashMap;

use super::Rewriter;
use super::clearing::{Clearing, Member};

/// What earlier allocations have left for later operations of the source to do.
#[derive(Default)]
pub(super) struct Allocations {
    /// The later objects of the last bump: its result, and their distance from that.
    merged: FxHashMap<Value, (Value, u32)>,
    /// The stores that write a whole word, given as its offset and bits, to save clearing it.
    widened: FxHashMap<Value, (i64, u64)>,
    /// The array that is to be cleared as soon as the next guard has shown that it exists.
    unchecked: Option<(Value, Clearing)>,
}

impl Allocations {
    pub fn take_widened(&mut self, store: Value) -> Option<(i64, u64)> {
        if self.widened.is_empty() { None } else { self.widened.remove(&store) }
    }
}

impl Rewriter<'_> {
    pub(super) fn allocation(&mut self, at: Value) {
        if let Some((first, distance)) = self.allocations.merged.remove(&at) {
            let args = [first.into(), self.out.word(distance.into())];
            self.define(at, Opcode::NurseryPtrIncrement, &args, Detail::None);
            return self.add_young(at);
        }
        self.out.calendar.begin_era();
        if self.bumped_bytes(at).is_some() {
            return self.bump(at);
        }
        let length = match self.source.args(at).first() {
            Some(&length) => self.length(length),
            None => self.out.word(0),
        };
        let is_inline = self.layout.nursery.is_some()
            && !self.object_descr(at).is_special
            && !length.is_constant();
        if !(is_inline && self.bump_variable(at, length)) {
            let detail = self.out.detail(at);
            self.define(at, Opcode::MallocGc, &[length], detail);
        }
    }

    /// A length, as a word. One that does not fit in that is still too large afterward.
    fn length(&mut self, length: Operand) -> Operand {
        let (length, word) = (self.out.operand(length), self.layout.word());
        if self.out.trace.type_of(length).bits() <= word.bits() {
            return length;
        }
        if let Some(known) = self.out.integer(length) {
            return self.out.word(u32::try_from(known).unwrap_or(u32::MAX).into());
        }
        let most = self.out.trace.intern(Const::new(Type::I64, u32::MAX.into()));
        let is_too_long = self.out.compute(Opcode::UintGt, word, &[length, most]);
        let args = [is_too_long, self.out.word(-1), self.out.multiple(length, 1)];
        self.out.compute(Opcode::Select, word, &args)
    }

    pub(super) fn object_descr(&self, at: Value) -> &NewDescr {
        let Detail::New(id) = self.source[at].detail else { panic!("not an allocation") };
        &self.descrs[id]
    }

    /// The length that an operation gives its object, if it is an allocation and that is known.
    pub(super) fn known_length(&self, at: Value) -> Option<u64> {
        match self.source[at].opcode {
            Opcode::New => Some(0),
            Opcode::NewArray => self.source.constant(self.source.args(at)[0]).map(Const::bits),
            _ => None,
        }
    }

    /// Likewise, the bytes that the object takes.
    pub(super) fn known_bytes(&self, at: Value) -> Option<u64> {
        self.known_length(at).and_then(|length| self.object_descr(at).bytes(length))
    }

    /// The same, if a bump by a constant can make the object.
    fn bumped_bytes(&self, at: Value) -> Option<u32> {
        let bytes = u32::try_from(self.known_bytes(at)?).ok()?;
        (bytes <= self.layout.nursery?.object_limit && !self.object_descr(at).is_special)
            .then_some(bytes)
    }

    fn define(&mut self, at: Value, opcode: Opcode, args: &[Operand], detail: Detail) -> Value {
        let object = self.out.push(opcode, Some(Type::Ref), args, detail);
        self.out.bind(at, object);
        object
    }

    /// The objects that one bump can make, from `first` on, and the bytes that they take.
    fn merge(&self, first: Value) -> (Vec<Member>, u32) {
        let limit = self.layout.nursery.map_or(0, |nursery| nursery.object_limit);
        let (mut members, mut total) = (Vec::new(), 0);
        for at in [first].into_iter().chain(self.running_after(first)) {
            match self.bumped_bytes(at) {
                Some(bytes) if bytes <= limit - total => {
                    members.push(Member { at, start: total });
                    total += bytes;
                }
                _ if self.may_have_collected(at) => break,
                _ => {}
            }
        }
        (members, total)
    }

    fn bump(&mut self, at: Value) {
        let (members, total) = self.merge(at);
        let clearing = self.plan_clearing(&members, total, at);
        let bytes = self.out.word(total.into());
        let first = self.define(at, Opcode::MallocNursery, &[bytes], Detail::None);
        self.add_young(at);
        // Whole words are cleared, and on a 32-bit target a length is only half of one.
        self.clear(first.into(), clearing);
        for Member { at: member, start } in members {
            let NewDescr { header, items, .. } = *self.object_descr(member);
            let length = items.zip(self.known_length(member));
            let length = length.map(|(items, length)| (items.length_offset.into(), length));
            for (offset, bits) in [(i64::from(HEADER_OFFSET), header)].into_iter().chain(length) {
                let word = Const::new(self.layout.word(), bits);
                self.initialise(first.into(), i64::from(start) + offset, word);
            }
            if member != at {
                self.allocations.merged.insert(member, (first, start));
            }
        }
    }

    /// Bumps by a size that is not known, unless only the collector could clear the array safely.
    fn bump_variable(&mut self, at: Value, length: Operand) -> bool {
        let check = self.running_after(at).next().filter(|&next| {
            self.source[next].opcode == Opcode::GuardNonnull
                && self.source.args(next) == [at.into()]
        });
        let descr = self.object_descr(at);
        let length_offset = descr.items.expect("only an array has a length").length_offset;
        let members = [Member { at, start: 0 }];
        let mut clearing = self.plan_clearing(&members, descr.size, check.unwrap_or(at));
        clearing.exists |= check.is_some();
        let length_bytes = length_offset..length_offset + self.layout.pointer_size;
        if clearing.overlaps(length_bytes) || (!clearing.exists && !clearing.runs.is_empty()) {
            return false;
        }
        let detail = self.out.detail(at);
        self.define(at, Opcode::MallocNurseryVarsize, &[length], detail);
        self.allocations.unchecked = Some((at, clearing));
        if check.is_none() {
            self.clear_checked_array();
        }
        true
    }

    /// Clears the array that the last operation made or checked, if there is one.
    pub(super) fn clear_checked_array(&mut self) {
        let Some((at, clearing)) = self.allocations.unchecked.take() else { return };
        let (array, length) = (self.out.operand(at.into()), self.source.args(at)[0]);
        let Clearing { exists, copied, .. } = clearing;
        self.clear(array, clearing);
        let NewDescr { size, items, is_cleared, .. } = *self.object_descr(at);
        let items = items.filter(|items| items.size != 0 && (items.are_traced || is_cleared));
        let Some(items) = items.filter(|_| copied != Some(length)) else { return };

        let mut bytes_of = |count| {
            let count = self.out.operand(count);
            self.out.multiple(count, items.size)
        };
        let (mut bytes, skipped) = (bytes_of(length), copied.map(bytes_of));
        let (word, zero) = (self.layout.word(), self.out.word(0));
        if let Some(skipped) = skipped {
            bytes = self.out.compute(Opcode::IntSub, word, &[bytes, skipped]);
        }
        if !exists {
            let null = self.out.trace.intern(Const::new(Type::Ref, 0));
            let is_there = self.out.compute(Opcode::PtrNe, word, &[array, null]);
            bytes = self.out.compute(Opcode::Select, word, &[is_there, bytes, zero]);
        }
        let start = self.out.sum(skipped.unwrap_or(zero), size.into());
        self.out.effect(Opcode::ZeroArray, &[array, start, bytes], Detail::None);
    }

    fn clear(&mut self, base: Operand, clearing: Clearing) {
        for run in clearing.runs {
            let [start, bytes] =
                [run.start, run.end - run.start].map(|it| self.out.word(it.into()));
            self.out.effect(Opcode::ZeroArray, &[base, start, bytes], Detail::None);
        }
        self.allocations.widened.extend(clearing.widened);
    }
}
