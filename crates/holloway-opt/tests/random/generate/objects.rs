//! Traces that allocate, link, copy and compare the objects of [`crate::heap`].
//!
//! Every reference among the generator's values is a node, and not null.

use holloway_ir::Opcode::*;
use holloway_ir::{
    Abi, AliasClass, CallDescr, Const, Detail, Effects, MemDescr, NewDescr, Operand, Regions,
    Scalar, Tracing, Type,
};

use super::{Generator, INDEX, LENGTH, pick};
use crate::heap::{self, *};
use crate::host::EXCHANGE;

const NUMBER_TAG: i64 = 1;
/// The tag of a slot that has no payload.
const NIL_TAG: i64 = 2;

fn field(scalar: Scalar, offset: i32) -> MemDescr {
    let tracing = if offset == NEXT { Tracing::Barrier } else { Tracing::Ignored };
    let class = AliasClass { content: 1 + offset.unsigned_abs(), container: 1 };
    MemDescr { tracing, ..MemDescr::plain(scalar, 1, offset, class) }
}

fn immutable(descr: MemDescr) -> MemDescr {
    MemDescr { is_immutable: true, ..descr }
}

/// The tag or the payload of a slot.
fn slot_part(scalar: Scalar) -> MemDescr {
    let (offset, tracing) = match scalar {
        Scalar::U8 => (SLOTS, Tracing::Traced),
        Scalar::Ref => (SLOTS + PAYLOAD, Tracing::Barrier),
        _ => (SLOTS + PAYLOAD, Tracing::Ignored),
    };
    let class = AliasClass { content: 100, container: 2 };
    MemDescr { tracing, ..MemDescr::plain(scalar, SLOT_SIZE, offset, class) }
}

fn text() -> MemDescr {
    immutable(MemDescr::plain(Scalar::U8, 1, TEXT, AliasClass { content: 101, container: 3 }))
}

impl Generator<'_> {
    pub(super) fn objects_body(&mut self) {
        // A bridge or a loop that does little is the likeliest to pass on what its root expects.
        let count = pick(self.rng, &[3, 8, 24]);
        let mut strings = Vec::new();
        for _ in 0..self.rng.usize(1..count) {
            self.object_step(&mut strings);
        }
        match self.rng.u8(..4) {
            0 => self.state[self.rng.usize(..2)] = self.node(),
            1 => {}
            _ => self.box_count(),
        }
        self.state[INDEX] = self.with(IntSub, self.state[INDEX], 1);
        let zero = self.int(Type::I64, 0);
        self.require(IntGe, self.state[INDEX], zero);
        self.guard(GuardNoPoll, &[]);
    }

    pub(super) fn object_step(&mut self, strings: &mut Vec<Operand>) {
        match self.rng.u8(..32) {
            0..=4 => _ = self.new_node(),
            5..=8 => self.access_field(),
            9..=12 => self.set_slot(),
            13 | 14 => self.get_slot(),
            15 | 16 => self.copy_slots(),
            17 | 18 => self.test_node(),
            19 => self.exchange(),
            20 | 21 => self.use_strings(strings),
            22 => self.integer(),
            23 => self.checked(),
            24 => self.state[self.rng.usize(..2)] = self.node(),
            25 => self.guard(GuardNotInvalidated, &[]),
            _ => {
                let sum = self.binary(IntAdd, self.state[INDEX], self.state[LENGTH]);
                let (mixed, unlikely) = (self.rng.i64(..), self.rng.i64(..).rem_euclid(24));
                let mixed_sum = self.with(IntMul, sum, mixed | 1);
                let unlikely = self.int(Type::I64, unlikely.wrapping_mul(mixed | 1));
                self.require(IntNe, mixed_sum, unlikely);
            }
        }
    }

    /// A step that seldom fails a guard.
    pub(super) fn safe_object_step(&mut self) {
        match self.rng.u8(..16) {
            0..=2 => _ = self.new_node(),
            3 => self.state[self.rng.usize(..2)] = self.node(),
            4..=6 => self.set_slot(),
            7 | 8 => self.access_field(),
            9 | 10 => {
                let (address, count) =
                    ([self.node(), self.int(Type::I64, 0)], field(Scalar::I64, COUNT));
                let old = self.load(count, address);
                let new = self.with(IntAdd, old, 1);
                self.store(count, address, new);
            }
            11 => self.state[4] = self.value(Type::I64),
            _ => {
                let (value, unlikely) = (self.value(Type::I64), self.rng.i64(0..12));
                let unlikely = self.int(Type::I64, unlikely);
                self.require(IntNe, value, unlikely);
            }
        }
    }

    /// Replaces the first node of the state by one with another count, as boxed arithmetic does.
    pub(super) fn box_count(&mut self) {
        let zero = self.int(Type::I64, 0);
        let count = self.load(field(Scalar::I64, COUNT), [self.state[0], zero]);
        let (sum, node) = (self.with(IntAdd, count, 1), self.allocate(node_descr(false), &[]));
        let fields = [
            (field(Scalar::Ref, CLASS), self.reference(CLASSES[0])),
            (field(Scalar::I64, heap::LENGTH), self.int(Type::I64, MIN_SLOTS)),
            (field(Scalar::I64, COUNT), sum),
        ];
        fields.into_iter().for_each(|(descr, value)| self.store(descr, [node, zero], value));
        self.state[0] = node;
    }

    fn reference(&mut self, address: u64) -> Operand {
        self.trace.intern(Const::new(Type::Ref, address))
    }

    fn node(&mut self) -> Operand {
        match self.rng.u8(..12) {
            0 => self.reference(address_of(0)),
            1 | 2 => self.state[self.rng.usize(..2)],
            _ => self.value(Type::Ref),
        }
    }

    fn allocate(&mut self, descr: NewDescr, length: &[Operand]) -> Operand {
        let opcode = if length.is_empty() { New } else { NewArray };
        let detail = Detail::New(self.descrs.object(descr));
        let object = self.trace.push(opcode, Some(Type::Ref), length, detail).into();
        self.others.push(object);
        object
    }

    /// Names a descriptor, and may say that its base is a node's payload.
    fn describe(&mut self, descr: MemDescr, base: Operand) -> Detail {
        let is_node = self.values.contains(&base) && self.rng.bool();
        Detail::Memory(self.descrs.memory(MemDescr { owner: is_node.into(), ..descr }))
    }

    /// A load. A reference that it gives does not join the values.
    fn load(&mut self, descr: MemDescr, address: [Operand; 2]) -> Operand {
        let (ty, detail) = (descr.scalar.widest(), self.describe(descr, address[0]));
        let loaded = self.trace.push(Load, Some(ty), &address, detail).into();
        self.values.extend((ty == Type::I64).then_some(loaded));
        loaded
    }

    fn store(&mut self, descr: MemDescr, [base, index]: [Operand; 2], value: Operand) {
        let detail = self.describe(descr, base);
        self.trace.push(Store, None, &[base, index, value], detail);
    }

    /// A number from 0 to `most`, which is a mask if the number is not to be constant.
    fn up_to(&mut self, most: i64) -> Operand {
        let (number, variable) = (self.rng.i64(0..=most), self.value(Type::I64));
        match self.rng.u8(..6) {
            0 => self.with(IntAnd, variable, most),
            _ => self.int(Type::I64, number),
        }
    }

    fn new_node(&mut self) -> Operand {
        let (is_array, zero) = (self.rng.bool(), self.int(Type::I64, 0));
        let extra = if is_array { self.up_to(1) } else { zero };
        let length = self.with(IntAdd, extra, MIN_SLOTS);
        let (model, is_special) = (self.node(), self.rng.u8(..20) == 0);
        let class = match self.rng.u8(..8) {
            0 => self.load(immutable(field(Scalar::Ref, CLASS)), [model, zero]),
            choice => self.reference(CLASSES[usize::from(choice == 1)]),
        };
        let descr = NewDescr { is_special, ..node_descr(is_array) };
        let node = self.allocate(descr, &[length][..is_array.into()]);
        self.store(field(Scalar::Ref, CLASS), [node, zero], class);
        if !is_array {
            self.store(field(Scalar::I64, heap::LENGTH), [node, zero], length);
        }
        if self.rng.bool() {
            let serial = self.operand(Type::I64);
            self.store(field(Scalar::I64, SERIAL), [node, zero], serial);
        }
        self.values.push(node);
        node
    }

    fn interior(&mut self, node: Operand, step: Operand) -> Operand {
        let pointer = self.trace.push(PtrAdd, Some(Type::Ref), &[node, step], Detail::None).into();
        self.others.push(pointer);
        pointer
    }

    fn access_field(&mut self) {
        let address = [self.node(), self.int(Type::I64, 0)];
        let count =
            field(pick(self.rng, &[Scalar::I64, Scalar::I64, Scalar::U8, Scalar::I32]), COUNT);
        match self.rng.u8(..9) {
            0 => {
                let offset = pick(self.rng, &[SERIAL, SERIAL, heap::LENGTH, -8]);
                self.load(immutable(field(Scalar::I64, offset)), address);
            }
            1 | 2 => _ = self.load(count, address),
            3 | 4 => {
                let value = self.operand(Type::I64);
                self.store(count, address, value);
            }
            5 => {
                let next = self.load(field(Scalar::Ref, NEXT), address);
                self.guard(GuardNonnull, &[next]);
                self.values.push(next);
            }
            choice => {
                let next = if choice == 6 { self.new_node() } else { self.node() };
                self.store(field(Scalar::Ref, NEXT), address, next);
            }
        }
    }

    /// The address of a slot, by an index or through an interior pointer.
    fn slot(&mut self) -> [Operand; 2] {
        let (node, index) = (self.node(), self.up_to(1));
        if self.rng.u8(..4) > 0 {
            return [node, index];
        }
        let step = self.with(IntMul, index, SLOT_SIZE.into());
        [self.interior(node, step), self.up_to(1)]
    }

    fn set_slot(&mut self) {
        let (slot, node) = (self.slot(), self.node());
        for _ in 0..pick(self.rng, &[1, 1, 3]) {
            let (tag, payload) = match self.rng.u8(..6) {
                0..=2 => (NODE_TAG, Some((Scalar::Ref, node))),
                3 => (NUMBER_TAG, Some((Scalar::I64, self.operand(Type::I64)))),
                4 => (NUMBER_TAG, Some((Scalar::F64, self.state[7]))),
                _ => (NIL_TAG, None),
            };
            let mut parts = vec![(Scalar::U8, self.int(Type::I64, tag))];
            parts.insert(self.rng.usize(..2), payload.unwrap_or(parts[0]));
            parts.into_iter().for_each(|(scalar, part)| self.store(slot_part(scalar), slot, part));
            match self.rng.u8(..6) {
                0 => _ = self.new_node(),
                1 => self.exchange(),
                _ => {}
            }
        }
    }

    fn get_slot(&mut self) {
        let (slot, expected) = (self.slot(), pick(self.rng, &[NODE_TAG, NODE_TAG, NUMBER_TAG]));
        let guard = [self.load(slot_part(Scalar::U8), slot), self.int(Type::I64, expected)];
        self.guard(GuardValue, &guard);
        if expected == NUMBER_TAG {
            self.load(slot_part(Scalar::I64), slot);
        } else if self.rng.bool() {
            let node = self.load(slot_part(Scalar::Ref), slot);
            self.guard(GuardNonnull, &[node]);
            self.values.push(node);
        }
    }

    fn copy(&mut self, descr: MemDescr, args: [Operand; 5]) {
        let detail = Detail::Memory(self.descrs.memory(descr));
        self.trace.push(CopyItems, None, &args, detail);
    }

    fn copy_slots(&mut self) {
        let from = self.node();
        let to = if self.rng.bool() { self.new_node() } else { self.node() };
        let [to_index, from_index, less] = [(); 3].map(|()| self.up_to(1));
        let count = self.with(IntAdd, less, 1);
        let descr = MemDescr { offset: SLOTS, ..slot_part(Scalar::Ref) };
        self.copy(descr, [to, to_index, from, from_index, count]);
    }

    fn test_node(&mut self) {
        let ([a, b], zero) = ([(); 2].map(|()| self.node()), self.int(Type::I64, 0));
        let (class, header) = (self.reference(CLASSES[0]), self.reference(NODE_HEADERS[1]));
        match self.rng.u8(..9) {
            0 => self.guard(GuardClass, &[a, class]),
            1 => self.guard(GuardNonnullClass, &[a, class]),
            2 => self.guard(GuardGcType, &[a, header]),
            3 => self.guard(GuardIsObject, &[a]),
            4 => {
                let own = self.load(immutable(field(Scalar::Ref, CLASS)), [a, zero]);
                self.guard(GuardValue, &[own, class]);
            }
            5 => {
                let choice = self.up_to(1);
                self.push(Select, Type::Ref, &[choice, a, b], Detail::None);
            }
            6 => {
                let [a, b] = [a, b].map(|node| {
                    let step = self.up_to(1);
                    self.interior(node, step)
                });
                self.push(PtrEq, Type::I64, &[a, b], Detail::None);
            }
            _ => _ = self.push(PtrNe, Type::I64, &[a, b], Detail::None),
        }
    }

    fn exchange(&mut self) {
        let mut regions = || if self.rng.bool() { Regions::All } else { Regions::NONE };
        let (reads, writes) = (regions(), regions());
        let [can_collect, can_panic, can_invalidate] = [(); 3].map(|()| self.rng.bool());
        let effects =
            Effects { reads, writes, can_collect, can_panic, can_invalidate, ..Effects::WORST };
        let (params, results) = (vec![Scalar::Ref], vec![Scalar::Ref]);
        let id = self.descrs.call(CallDescr { abi: Abi::Compiled, params, results, effects });
        let args = [self.int(Type::I64, EXCHANGE as i64), self.node()];
        self.trace.push(Call, None, &args, Detail::Call(id));
        let kept = self.trace.output(Type::Ref).into();
        if self.rng.bool() {
            self.guard(GuardNotForced, &[]);
        }
        if can_panic {
            self.guard(GuardNoException, &[]);
        }
        self.values.push(kept);
    }

    fn length_of(&mut self, string: Operand) -> Operand {
        let zero = self.int(Type::I64, 0);
        self.load(immutable(MemDescr { scalar: Scalar::I64, offset: 0, ..text() }), [string, zero])
    }

    /// Joins one or two slices into a new string, and reads a byte of some string.
    fn use_strings(&mut self, strings: &mut Vec<Operand>) {
        if strings.is_empty() {
            strings.push(self.reference(address_of(OLD_NODES)));
        }
        let mut parts = Vec::new();
        for _ in 0..self.rng.usize(1..3) {
            let source = pick(self.rng, strings);
            let (mut start, mut count) = (self.int(Type::I64, 0), self.length_of(source));
            if self.rng.bool() {
                let length = count;
                (start, count) = (self.up_to(1), self.up_to(7));
                let end = self.binary(IntAdd, start, count);
                self.require(UintLe, end, length);
            }
            parts.push((source, start, count));
        }
        let total = parts.iter().map(|part| part.2).reduce(|a, b| self.binary(IntAdd, a, b));
        let string = self.allocate(string_descr(), total.as_slice());
        self.guard(GuardNonnull, &[string]);
        let mut filled = self.int(Type::I64, 0);
        for (source, start, count) in parts {
            if self.rng.bool() {
                self.copy(text(), [string, filled, source, start, count]);
            } else {
                let [to, from] =
                    [(string, filled), (source, start)].map(|(it, at)| self.interior(it, at));
                let zero = self.int(Type::I64, 0);
                self.copy(text(), [to, zero, from, zero, count]);
            }
            filled = self.binary(IntAdd, filled, count);
        }
        strings.push(string);
        let read = pick(self.rng, &strings[1..]);
        let (index, length) = (self.up_to(7), self.length_of(read));
        self.require(UintLt, index, length);
        self.load(text(), [read, index]);
    }
}
