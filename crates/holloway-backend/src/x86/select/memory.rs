//! Addresses, loads and stores.

use holloway_ir::{Kind as Sort, Opcode, Operand, Value};

use super::{FLOAT, INT_RM, Selector};
use crate::addressed::Place;
use crate::location::Class;
use crate::lower::Access;
use crate::mir::{Arg, Constraint, Source};
use crate::x86::encoding::{Alu, Size, is_signed};
use crate::x86::op::Kind;

impl<const W: u32> Selector<'_, '_, W> {
    /// Where to read the low `size` of an operand: from memory, if its load can be folded.
    pub(super) fn place(&mut self, operand: Operand, size: Size) -> Place {
        let covers = |&load: &Value| self.cx.memory_descr(load).scalar.size(W) >= size as u32;
        match self.cx.foldable_load(operand).filter(covers) {
            Some(load) => self.address(load),
            None => Place::Value(self.low_half(operand)),
        }
    }

    /// The memory that a load or store touches.
    pub(super) fn address(&mut self, access: Value) -> Place {
        let Access { base, index, scale, offset } = self.cx.access(access);
        let index = index.map(|index| {
            let index = self.widened(index);
            if matches!(scale, 1 | 2 | 4 | 8) {
                return (index, scale as u8);
            }
            let product =
                |s: &mut Self, out| s.multiply_by(Self::WORD, out, Place::Value(index), scale);
            (self.temporary(product), 1)
        });
        let base = self.pointer(base);
        match i32::try_from(Self::WORD.wrap(offset) as i64) {
            Ok(displacement) => Place::Memory { base, index, displacement },
            Err(_) => {
                let base =
                    self.temporary(|s, out| s.sum(Self::WORD, out, base, Source::Const(offset)));
                Place::Memory { base, index, displacement: 0 }
            }
        }
    }

    pub(super) fn load_extended(&mut self, at: Value) {
        let (scalar, from) = (self.cx.memory_descr(at).scalar, self.address(at));
        let load = |s: &mut Self, out, class| {
            let out = Arg::write(out, Constraint::register(class));
            s.emit_with(Kind::Load(scalar), &[out], from, INT_RM);
        };
        match Self::size_of(scalar) {
            size if size == Size::Qword || !self.is_wide(at.into()) => {
                load(self, at.into(), self.cx.class(at))
            }
            Size::Dword => self.widen(at.into(), from, is_signed(scalar)),
            _ => {
                let word = self.temporary(|s, word| load(s, word, Class::Int));
                self.widen(at.into(), word.into(), is_signed(scalar));
            }
        }
    }

    /// The value that a store or an update of this size writes.
    fn stored(&mut self, size: Size, operand: Operand) -> Arg {
        match self.cx.source(operand) {
            source if size > Self::WORD => Arg::read(source, FLOAT),
            Source::Const(bits) => Arg::read(Source::Const(size.wrap(bits)), Self::INT_OR_IMM),
            source if self.ty(operand).kind() == Sort::Float => Arg::read(source, FLOAT),
            _ => {
                Arg::read(self.low_half(operand), Self::holder(size).or_immediate(Self::IMMEDIATE))
            }
        }
    }

    pub(super) fn store_or_update(&mut self, at: Value) {
        let scalar = self.cx.memory_descr(at).scalar;
        let size = Self::size_of(scalar);
        let value = self.cx.low_bytes(self.cx.trace.args(at)[2], size as u32);
        let (kind, value) = match self.update(at, size, value).filter(|_| size <= Self::WORD) {
            Some((alu, operand)) => {
                (Kind::AluInto(alu, size), self.cx.low_bytes(operand, size as u32))
            }
            None => (Kind::Store(scalar), value),
        };
        let (to, value) = (self.address(at), self.stored(size, value));
        self.emit_with(kind, &[value], to, INT_RM);
    }

    /// If a store writes back what was loaded from its address with one change: that change.
    fn update(&self, store: Value, size: Size, value: Operand) -> Option<(Alu, Operand)> {
        let (opcode, &[a, b]) = self.cx.sole_producer(value)? else { return None };
        let alu = match opcode {
            Opcode::IntAdd => Alu::Add,
            Opcode::IntSub => Alu::Sub,
            Opcode::IntAnd => Alu::And,
            Opcode::IntOr => Alu::Or,
            Opcode::IntXor => Alu::Xor,
            _ => return None,
        };
        let is_old_value = |operand| {
            self.cx.foldable_load(self.cx.low_bytes(operand, size as u32)).is_some_and(|load| {
                Self::size_of(self.cx.memory_descr(load).scalar) == size
                    && self.cx.access(load) == self.cx.access(store)
            })
        };
        if is_old_value(a) {
            Some((alu, b))
        } else {
            (alu != Alu::Sub && is_old_value(b)).then_some((alu, a))
        }
    }
}
