//! Comparisons, and the tests that a branch makes by itself.

use holloway_ir::{Opcode, Operand};
use smallvec::smallvec;

use super::{Selector, or_zero};
use crate::aarch64::encoding::{Alu, Cond, Flags};
use crate::aarch64::op::Op;
use crate::aarch64::registers::ZR;
use crate::location::Class;
use crate::mir::Arg;
use crate::select::{FLOAT, Fused, INT, Test};

/// The condition that a comparison is true. For floats, only `ne` holds if one is NaN.
pub fn flags(comparison: Opcode) -> Flags {
    use Opcode::*;
    match comparison {
        IntEq | PtrEq | FloatEq => Flags::Equal,
        IntNe | PtrNe | FloatNe => Flags::NotEqual,
        IntLt => Flags::Less,
        IntLe => Flags::LessEqual,
        IntGt | FloatGt => Flags::Greater,
        IntGe | FloatGe => Flags::GreaterEqual,
        UintLt => Flags::Below,
        UintLe | FloatLe => Flags::BelowEqual,
        UintGt => Flags::Above,
        UintGe => Flags::AboveEqual,
        FloatLt => Flags::Minus,
        _ => unreachable!("{} does not compare two values", comparison.name()),
    }
}

impl Selector<'_, '_> {
    pub(super) fn compare(&mut self, opcode: Opcode, a: Operand, b: Operand) -> Flags {
        let (size, holds, [left, right]) =
            (self.size(a), flags(opcode), [a, b].map(|it| self.cx.source(it)));
        if self.cx.class(a) == Class::Float {
            self.emit(Op::FloatCompare(size), &[Arg::read(left, FLOAT), or_zero(right, FLOAT)]);
            holds
        } else if self.is_better_second(Alu::Subs, a, b) {
            self.folding(Alu::Subs, size, None, right, a);
            holds.swapped()
        } else {
            self.folding(Alu::Subs, size, None, left, b);
            holds
        }
    }

    /// A test of a whole register, of one bit, or of a sign.
    pub(super) fn register_test(&self, test: Test) -> Option<Fused<Cond>> {
        let (cond, tested) = match test {
            Test::Nonzero(operand) => match self.cx.sole_producer(operand) {
                Some((Opcode::IntAnd, &[value, mask])) => {
                    let mask = self.size(value).cut(self.cx.integer(mask)? as u64);
                    let bit = mask.is_power_of_two().then(|| mask.ilog2() as u8)?;
                    (Cond::Bit { reg: ZR, bit, is_set: true }, value)
                }
                _ => (
                    Cond::Register { reg: ZR, size: self.size(operand), is_nonzero: true },
                    operand,
                ),
            },
            Test::Compare(opcode @ (Opcode::IntLt | Opcode::IntGe), value, zero)
                if self.cx.integer(zero) == Some(0) =>
            {
                let bit = self.size(value).bits() as u8 - 1;
                (Cond::Bit { reg: ZR, bit, is_set: opcode == Opcode::IntLt }, value)
            }
            Test::Compare(..) => return None,
        };
        Some((cond, smallvec![Arg::read(self.cx.source(tested), INT)]))
    }
}
