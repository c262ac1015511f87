//! The identities that mix types, which the table of integer rules cannot hold: those of flags,
//! references and floats, and changes of width.

use holloway_ir::Opcode::{self, *};
use holloway_ir::{Const, Operand, Type};

use super::Builder;
use crate::Pass;
use crate::location::{split_offset, with_constant};
use crate::mapping::Operands;
use crate::range::{Extension, Range, Width};
use crate::rules::Graph;

impl Builder<'_> {
    pub(super) fn algebra(
        &mut self,
        opcode: Opcode,
        ty: Type,
        args: &[Operand],
    ) -> Option<Operand> {
        let inverse = |inner| {
            self.definition(args[0]).filter(|found| found.0 == inner).map(|found| found.1[0])
        };
        match opcode {
            SameAs => Some(args[0]),
            Select => self.select(ty, args[0], args[1], args[2]),
            IntEq | IntNe | IntXor => self.test_of_flag(opcode, ty, args[0], args[1]),
            PtrAdd => self.pointer_sum(args[0], args[1]),
            FloatNeg => inverse(FloatNeg),
            FloatToBits => inverse(BitsToFloat),
            BitsToFloat => inverse(FloatToBits),
            FloatDemote => inverse(FloatPromote),
            FloatAbs => {
                let inner = inverse(FloatNeg).or_else(|| inverse(FloatAbs))?;
                Some(self.pure(FloatAbs, ty, &[inner]))
            }
            FloatFloor | FloatCeil | FloatTrunc => {
                let rounded = [FloatFloor, FloatCeil, FloatTrunc, IntToFloat, UintToFloat];
                rounded.into_iter().find_map(inverse).map(|_| args[0])
            }
            FloatAdd | FloatSub | FloatMul | FloatDiv => self.float_with(opcode, args[0], args[1]),
            _ => None,
        }
    }

    fn select(&mut self, ty: Type, test: Operand, yes: Operand, no: Operand) -> Option<Operand> {
        match self.decide(self.nonzero(test)) {
            Some(holds) => Some(if holds { yes } else { no }),
            None if yes == no => Some(yes),
            None if matches!(ty, Type::I32 | Type::I64) => {
                let number = |operand| self.out.constant(operand).map(Const::signed);
                match (number(yes)?, number(no)?) {
                    (1, 0) => Some(self.pure(IntIsTrue, ty, &[test])),
                    (0, 1) => Some(self.pure(IntIsZero, ty, &[test])),
                    _ => None,
                }
            }
            None => None,
        }
    }

    /// A test of a comparison against 0 or 1 is that comparison, or its opposite. Any other value
    /// that is 0 or 1 is its own test.
    fn test_of_flag(
        &mut self,
        opcode: Opcode,
        ty: Type,
        flag: Operand,
        with: Operand,
    ) -> Option<Operand> {
        let number = self.out.constant(with)?.signed();
        let Some(value) = flag.value().filter(|&value| self.out[value].opcode.is_comparison())
        else {
            let is_itself = matches!((opcode, number), (IntEq, 1) | (IntNe, 0))
                && self.out.type_of(flag) == ty
                && self.range(flag).unsigned().1 <= 1;
            return is_itself.then_some(flag);
        };
        let inner = self.out[value].opcode;
        let outer = match (opcode, number) {
            (IntEq, 1) | (IntNe | IntXor, 0) => inner,
            (IntEq, 0) | (IntNe | IntXor, 1) => inner.negated()?,
            _ => return None,
        };
        let args = Operands::from_slice(self.out.args(value));
        Some(self.pure(outer, ty, &args))
    }

    fn pointer_sum(&mut self, pointer: Operand, step: Operand) -> Option<Operand> {
        match (self.out.constant(step)?.signed(), with_constant(&self.out, pointer)) {
            (0, _) => Some(pointer),
            (step, Some((PtrAdd, base, offset))) => {
                let sum = self.int(Type::I64, offset.wrapping_add(step));
                Some(self.binary(PtrAdd, base, sum))
            }
            _ => None,
        }
    }

    /// Only what is exact for every operand: `x + 0.0`, for one, is not `x` when that is -0.0.
    fn float_with(&mut self, opcode: Opcode, x: Operand, with: Operand) -> Option<Operand> {
        let constant = self.out.constant(with)?;
        let ty = constant.ty();
        let is = |number: f64| constant == Const::float(ty, number);
        match opcode {
            FloatAdd if is(-0.0) => Some(x),
            FloatSub if is(0.0) => Some(x),
            FloatMul | FloatDiv if is(1.0) => Some(x),
            FloatMul if is(-1.0) => Some(self.pure(FloatNeg, ty, &[x])),
            FloatMul if is(2.0) => Some(self.binary(FloatAdd, x, x)),
            FloatDiv => {
                let reciprocal = Const::float(ty, constant.to_f64().recip());
                let exact = is_power_of_two(constant) && is_power_of_two(reciprocal);
                exact.then(|| {
                    let reciprocal = self.out.intern(reciprocal);
                    self.binary(FloatMul, x, reciprocal)
                })
            }
            _ => None,
        }
    }

    /// An operand with the same `low` bits, less the operations that only set the others.
    pub fn low_bits(&mut self, operand: Operand, low: Width) -> Operand {
        let unextended = self.unextended(operand, low);
        let (base, offset) = split_offset(&self.out, unextended);
        match self.unextended(base, low) {
            inner if inner == base => unextended,
            inner => self.binary_with(IntAdd, inner, offset),
        }
    }

    fn unextended(&self, operand: Operand, low: Width) -> Operand {
        match with_constant(&self.out, operand).filter(|_| self.context.runs(Pass::Rewrite)) {
            Some((IntAnd, inner, mask)) if mask as u64 & low.mask() == low.mask() => inner,
            Some((IntSignext, inner, bytes)) if 8 * bytes >= low.bits().into() => inner,
            _ => operand,
        }
    }

    /// An integer at another width: truncated, or extended with zeros.
    pub fn resize(&mut self, operand: Operand, ty: Type) -> Operand {
        match ty {
            _ if self.out.type_of(operand) == ty => operand,
            Type::I32 => self.pure(IntTruncate, ty, &[operand]),
            _ => self.pure(UintExtend, ty, &[operand]),
        }
    }

    /// Fills an integer from its low bits. A signed extension is from whole bytes.
    pub fn extend(&mut self, operand: Operand, extension: Extension) -> Operand {
        let range = self.range(operand);
        if range.is_within(&Range::of_extension(range.width(), extension)) {
            operand
        } else if extension.signed {
            self.binary_with(IntSignext, operand, (extension.from.bits() / 8).into())
        } else {
            self.binary_with(IntAnd, operand, extension.from.mask() as i64)
        }
    }
}

fn is_power_of_two(constant: Const) -> bool {
    let number = constant.to_f64();
    number.is_normal() && number.to_bits().trailing_zeros() >= f64::MANTISSA_DIGITS - 1
}
