//! Addresses, loads, stores and blocks.

use holloway_ir::{Opcode, Operand, Scalar, Type, Value};
use smallvec::SmallVec;

use super::integer::pair;
use super::{INT_OR_CONSTANT, Selector};
use crate::addressed::Place;
use crate::location::Class;
use crate::lower::Access;
use crate::mir::{Arg, Source};
use crate::s390x::arithmetic::Size::{Narrow, Wide};
use crate::s390x::arithmetic::{Alu, Shift};
use crate::s390x::encoding::{BLOCK_BYTES, is_long, is_short};
use crate::s390x::op::Kind;
use crate::select::{FLOAT, INT, Select};

/// The longest copy that goes through registers, and so needs no test for an overlap.
const REGISTER_COPY_BYTES: u32 = 16;
/// The most that is cleared by a row of instructions.
const INLINE_CLEAR_BYTES: u32 = 8 * BLOCK_BYTES;

impl Selector<'_, '_> {
    /// Where the low bytes of an operand begin, if its load can be folded. They are the last in memory.
    pub(super) fn loaded_bytes(&mut self, operand: Operand, bytes: u32) -> Option<Place> {
        let load = self.cx.foldable_load(operand)?;
        let skipped = self.cx.memory_descr(load).scalar.size(8).checked_sub(bytes)?;
        let access = self.cx.access(load);
        Some(self.reach(Access { offset: access.offset.wrapping_add(skipped.into()), ..access }))
    }

    /// Where to read the low bytes of an operand.
    pub(super) fn place(&mut self, operand: Operand, bytes: u32) -> Place {
        self.loaded_bytes(operand, bytes).unwrap_or(Place::Value(self.cx.source(operand)))
    }

    /// The memory that a load or store touches.
    pub(super) fn address(&mut self, access: Value) -> Place {
        self.reach(self.cx.access(access))
    }

    fn reach(&mut self, Access { base, index, scale, offset }: Access) -> Place {
        let (base, index) = (self.cx.source(base), index.map(|index| self.scaled(index, scale)));
        if is_long(offset as i64) {
            return Place::Memory {
                base,
                index: index.map(|index| (index, 1)),
                displacement: offset as i32,
            };
        }
        // A constant in a register can be shared, and kept through a loop.
        let index = match index {
            Some(index) => self.temporary(|s, sum| s.add_words(sum, index, Source::Const(offset))),
            None => Source::Const(offset),
        };
        Place::Memory { base, index: Some((index, 1)), displacement: 0 }
    }

    /// An address cannot scale its index.
    fn scaled(&mut self, index: Operand, scale: u64) -> Source {
        let count = Source::Const(scale.trailing_zeros().into());
        if scale > 1 && scale.is_power_of_two() && self.ty(index) != Type::I32 {
            return self.temporary(|s, bytes| s.shift_left(Wide, bytes, index, count));
        }
        let index = self.widened(index);
        match scale {
            1 => index,
            _ if scale.is_power_of_two() => {
                self.temporary(|s, bytes| s.shift(Shift::Left, Wide, bytes, index, count))
            }
            _ => self.temporary(|s, bytes| {
                s.alu(Alu::Multiply, Wide, bytes, index, Place::Value(Source::Const(scale)));
            }),
        }
    }

    pub(super) fn store_or_update(&mut self, at: Value) {
        let scalar = self.cx.memory_descr(at).scalar;
        let value = self.cx.low_bytes(self.cx.trace.args(at)[2], scalar.size(8));
        let to = self.address(at);
        if let (Some(addend), Place::Memory { index: None, .. }) = (self.addend(at, value), to) {
            let size = if scalar.size(8) == 4 { Narrow } else { Wide };
            return self.emit_with(Kind::AddToMemory(size, addend), &[], to, INT);
        }
        match (self.cx.trace.constant(value), self.cx.class(value)) {
            (Some(constant), _) => self.store_integer(scalar, Source::Const(constant.bits()), to),
            (None, Class::Int) => self.store_integer(scalar, self.cx.source(value), to),
            (None, Class::Float) => {
                let value = Arg::read(self.cx.source(value), FLOAT);
                self.emit_with(Kind::Store(scalar), &[value], to, INT);
            }
        }
    }

    /// Stores the low bytes of an integer.
    pub(super) fn store_integer(&mut self, scalar: Scalar, value: Source, to: Place) {
        let scalar = match scalar {
            Scalar::F32 => Scalar::I32,
            Scalar::F64 => Scalar::I64,
            _ => scalar,
        };
        let is_immediate = match (value, to) {
            (Source::Const(bits), Place::Memory { index: None, displacement, .. }) => {
                match scalar.size(8) {
                    1 => true,
                    2 => is_short(displacement.into()),
                    4 => is_short(displacement.into()) && i16::try_from(bits as i32).is_ok(),
                    _ => is_short(displacement.into()) && i16::try_from(bits as i64).is_ok(),
                }
            }
            _ => false,
        };
        let value = Arg::read(value, if is_immediate { INT_OR_CONSTANT } else { INT });
        self.emit_with(Kind::Store(scalar), &[value], to, INT);
    }

    /// If a store writes back what was loaded from its address plus a small constant: that constant.
    fn addend(&self, store: Value, value: Operand) -> Option<i8> {
        let (opcode, &[old, by]) = self.cx.sole_producer(value)? else { return None };
        let addend = match opcode {
            Opcode::IntAdd => self.cx.integer(by)?,
            Opcode::IntSub => self.cx.integer(by)?.checked_neg()?,
            _ => return None,
        };
        let bytes = self.cx.memory_descr(store).scalar.size(8);
        let load = self.cx.foldable_load(self.cx.low_bytes(old, bytes))?;
        let is_same = self.cx.memory_descr(load).scalar.size(8) == bytes
            && self.cx.access(load) == self.cx.access(store);
        addend.try_into().ok().filter(|_| is_same && bytes >= 4)
    }

    pub(super) fn clear_blocks(&mut self, base: Source, offset: i32, bytes: u32) -> bool {
        if bytes > INLINE_CLEAR_BYTES {
            return false;
        }
        for done in (0..bytes).step_by(BLOCK_BYTES as usize) {
            let block = Kind::ClearBlock((bytes - done).min(BLOCK_BYTES));
            self.emit_with(block, &[], Place::at(base, offset + done as i32), INT);
        }
        true
    }

    pub(super) fn copy_block(&mut self, to: Source, from: Source, bytes: u32) -> bool {
        if bytes <= REGISTER_COPY_BYTES {
            return self.copy_through_registers(to, from, bytes);
        }
        let fits = bytes <= BLOCK_BYTES;
        if fits {
            self.emit(Kind::CopyBlock(bytes), &[to, from].map(|it| Arg::read(it, INT)));
        }
        fits
    }

    /// Appends an instruction that takes its inputs in as many pairs as they need, and changes them.
    pub(super) fn destroying_pairs(&mut self, kind: Kind, inputs: &[Source]) {
        let pairs =
            (0..inputs.len().div_ceil(2)).map(|_| pair(self.cx.new_var(), self.cx.new_var()));
        let mut args: SmallVec<[Arg; 7]> = pairs.flatten().collect();
        for (half, &input) in inputs.iter().enumerate() {
            args[half].reuses = Some(args.len() as u8);
            args.push(Arg::read(input, INT));
        }
        self.emit(kind, &args);
    }
}
