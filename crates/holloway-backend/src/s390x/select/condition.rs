//! Comparisons, which leave their outcome in the condition code, and what chooses by it.

use holloway_ir::{Opcode, Operand};

use super::{INT_OR_CONSTANT, INT_OR_SLOT, Selector};
use crate::addressed::Place;
use crate::location::Class;
use crate::mir::{Arg, Constraint, Immediate, Source, Var};
use crate::s390x::arithmetic::{Size, mask_test};
use crate::s390x::encoding::Cond;
use crate::s390x::op::Kind;
use crate::select::{INT, overwriting};
use crate::target::Condition;

/// What holds after a comparison is true. A NaN has a condition code of its own, so floats need no more.
pub fn outcome(comparison: Opcode) -> Cond {
    use Opcode::*;
    match comparison {
        IntEq | PtrEq | FloatEq => Cond::EQUAL,
        IntNe | PtrNe | FloatNe => Cond::NOT_EQUAL,
        IntLt | UintLt | FloatLt => Cond::LOW,
        IntLe | UintLe | FloatLe => Cond::LOW_OR_EQUAL,
        IntGt | UintGt | FloatGt => Cond::HIGH,
        IntGe | UintGe | FloatGe => Cond::HIGH_OR_EQUAL,
        _ => unreachable!("{} is not a comparison", comparison.name()),
    }
}

pub fn is_signed(comparison: Opcode) -> bool {
    !matches!(comparison, Opcode::UintLt | Opcode::UintLe | Opcode::UintGt | Opcode::UintGe)
}

impl Selector<'_, '_> {
    pub(super) fn compare(&mut self, opcode: Opcode, a: Operand, b: Operand) -> Cond {
        let (size, (left, right)) = (self.size(a), self.cx.commuted(a, b));
        let cond = if left == a { outcome(opcode) } else { outcome(opcode).swapped() };
        let signed = is_signed(opcode);
        if self.cx.class(a) == Class::Float {
            self.compare_floats(size, left, right);
        } else if let Some(constant) = self.cx.integer(right) {
            self.compare_constant(signed, left, constant as u64);
        } else {
            let (left, right) = (self.cx.source(left), self.place(right, size.bytes()));
            self.emit_with(
                Kind::Compare { signed, size },
                &[Arg::read(left, INT)],
                right,
                INT_OR_SLOT,
            );
        }
        cond
    }

    /// A load is compared where it lies, however narrow it is.
    fn compare_constant(&mut self, signed: bool, value: Operand, bits: u64) {
        let size = self.size(value);
        let (scalar, left) = match self.cx.foldable_load(value) {
            Some(load) => (self.cx.memory_descr(load).scalar, self.address(load)),
            None => (size.signed(), Place::Value(self.cx.source(value))),
        };
        self.emit_with(
            Kind::CompareConstant { signed, size, scalar, bits },
            &[],
            left,
            INT_OR_SLOT,
        );
    }

    /// At most one of the two is in memory.
    pub(super) fn compare_places(
        &mut self,
        opcode: Opcode,
        size: Size,
        a: Place,
        b: Place,
    ) -> Cond {
        let (signed, cond) = (is_signed(opcode), outcome(opcode));
        let kind = Kind::Compare { signed, size };
        match (a, b) {
            (Place::Value(_), Place::Value(Source::Const(bits))) => {
                let kind = Kind::CompareConstant { signed, size, scalar: size.signed(), bits };
                self.emit_with(kind, &[], a, INT_OR_SLOT);
            }
            (Place::Value(left), _) => {
                self.emit_with(kind, &[Arg::read(left, INT)], b, INT_OR_SLOT)
            }
            (_, Place::Value(right)) => {
                self.emit_with(kind, &[Arg::read(right, INT)], a, INT_OR_SLOT);
                return cond.swapped();
            }
            _ => unreachable!("one side is a value"),
        }
        cond
    }

    /// Sets the condition code to 0 if an operand is 0.
    pub(super) fn test_bits(&mut self, operand: Operand) {
        let Some((Opcode::IntAnd, &[a, b])) = self.cx.sole_producer(operand) else {
            return self.compare_constant(true, operand, 0);
        };
        let (size, (value, mask)) = (self.size(operand), self.cx.commuted(a, b));
        let bits = self.cx.integer(mask).map(|bits| size.unsigned().extend(bits as u64));
        if let Some(bits @ 1..) = bits
            && let bytes = bits.trailing_zeros() / 8 + 1
            && let Ok(mask) = u8::try_from(bits >> (8 * (bytes - 1)))
            && let Some(byte) = self.loaded_bytes(value, bytes)
        {
            return self.emit_with(Kind::TestByte(mask), &[], byte, INT);
        }
        let constraint = if bits.and_then(mask_test).is_some() { INT_OR_CONSTANT } else { INT };
        let mask = Arg::read(self.cx.source(mask), constraint);
        self.emit(Kind::Test(size), &[Arg::read(self.cx.source(value), INT), mask]);
    }

    /// `yes` if the condition holds, and else `no`.
    pub(super) fn choose(
        &mut self,
        cond: Cond,
        register: Constraint,
        out: Var,
        yes: Source,
        no: Source,
    ) {
        let immediate = match register.class {
            Class::Int => Immediate::Signed(16),
            Class::Float => Immediate::None,
        };
        let (cond, yes, no) = match no {
            Source::Const(bits) if immediate.admits(bits) => (cond.negated(), no, yes),
            _ => (cond, yes, no),
        };
        let [result, kept] = overwriting(register, out, no);
        self.emit(
            Kind::MoveIf(cond),
            &[result, kept, Arg::read(yes, register.or_immediate(immediate))],
        );
    }
}
