//! Comparisons of integers.

use holloway_ir::{Opcode, Operand};

use super::{INT, INT_RM, Selector};
use crate::addressed::Place;
use crate::mir::{Arg, Source};
use crate::x86::encoding::{Alu, Cond, Size, is_signed};
use crate::x86::op::Kind;

impl<const W: u32> Selector<'_, '_, W> {
    /// The condition that an operand is not 0.
    pub(super) fn test_zero(&mut self, operand: Operand) -> Cond {
        let size = self.size(operand);
        if let Some(load) = self.cx.foldable_load(operand)
            && let size = Self::size_of(self.cx.memory_descr(load).scalar)
            && size <= Self::WORD
        {
            let memory = self.address(load);
            self.emit_with(Kind::TestZero(size), &[], memory, INT_RM);
        } else if self.is_wide(operand) {
            return self.wide_nonzero(operand);
        } else if let Some((Opcode::IntAnd, &[a, b])) = self.cx.sole_producer(operand) {
            let (value, mask) = if a.is_constant() { (b, a) } else { (a, b) };
            let (mask, value) =
                (Arg::read(self.cx.source(mask), Self::INT_OR_IMM), self.place(value, size));
            self.emit_with(Kind::Test(size), &[mask], value, INT_RM);
        } else {
            self.emit(Kind::TestZero(size), &[Arg::read(self.cx.source(operand), INT_RM)]);
        }
        Cond::NotEqual
    }

    /// Compares two integers, and gives the condition that then means `a cond b`.
    pub(super) fn compare(&mut self, cond: Cond, a: Operand, b: Operand) -> Cond {
        let (cond, a, b) = if a.is_constant() { (cond.swapped(), b, a) } else { (cond, a, b) };
        let size = self.size(a);
        // A narrow load is compared where it lies, if the constant is one of its values.
        if let Some(constant) = self.cx.integer(b)
            && let Some(load) = self.cx.foldable_load(a)
            && let scalar = self.cx.memory_descr(load).scalar
            && Self::size_of(scalar) < size
            && scalar.extend(constant as u64) == constant as u64
        {
            let memory = self.address(load);
            self.compare_with(Self::size_of(scalar), memory, self.cx.source(b));
            return if is_signed(scalar) { cond } else { cond.unsigned() };
        }
        if self.is_wide(a) {
            return self.compare_wide(cond, self.cx.source(a), self.cx.source(b));
        }
        match (self.place(a, size), self.cx.source(b)) {
            (Place::Value(left), Source::Var(_)) => {
                let right = self.place(b, size);
                self.emit_with(Kind::Compare(size), &[Arg::read(left, INT)], right, INT_RM);
            }
            (left, right) => self.compare_with(size, left, right),
        }
        cond
    }

    pub(super) fn compare_with(&mut self, size: Size, left: Place, right: Source) {
        let right = match right {
            Source::Const(bits) => Source::Const(size.wrap(bits)),
            Source::Var(_) => right,
        };
        self.emit_with(
            Kind::AluInto(Alu::Cmp, size),
            &[Arg::read(right, Self::INT_OR_IMM)],
            left,
            INT_RM,
        );
    }
}

pub fn integer_condition(comparison: Opcode) -> Option<Cond> {
    Some(match comparison {
        Opcode::IntEq | Opcode::PtrEq => Cond::Equal,
        Opcode::IntNe | Opcode::PtrNe => Cond::NotEqual,
        Opcode::IntLt => Cond::Less,
        Opcode::IntLe => Cond::LessEqual,
        Opcode::IntGt => Cond::Greater,
        Opcode::IntGe => Cond::GreaterEqual,
        Opcode::UintLt => Cond::Below,
        Opcode::UintLe => Cond::BelowEqual,
        Opcode::UintGt => Cond::Above,
        Opcode::UintGe => Cond::AboveEqual,
        _ => return None,
    })
}
