//! Division and remainder by a constant, through a multiplication by its scaled reciprocal.
//!
//! Let `m` be `2^s / d` rounded up, with the error `e = m * d - 2^s`. Then `x * m >> s` is `x / d`
//! whenever `x * e < 2^s`: the excess is too small to carry the quotient past an integer.

use holloway_ir::Opcode::{self, *};
use holloway_ir::Operand;

use super::Builder;
use crate::range::Width;

impl Builder<'_> {
    pub(super) fn divide(&mut self, opcode: Opcode, args: &[Operand]) -> Option<Operand> {
        let (IntDiv | IntMod | UintDiv | UintMod, &[x, by]) = (opcode, args) else { return None };
        let divisor = self.out.constant(by)?;
        let (ty, signed) = (divisor.ty(), matches!(opcode, IntDiv | IntMod));
        let magnitude = if signed { divisor.signed().unsigned_abs() } else { divisor.unsigned() };
        if magnitude < 2 {
            return None;
        }
        let quotient = match signed {
            true => self.signed_quotient(x, magnitude, Width::of(ty)),
            false => self.unsigned_quotient(x, magnitude, Width::of(ty)),
        };
        let result = match opcode {
            IntDiv if divisor.signed() < 0 => self.pure(IntNeg, ty, &[quotient]),
            IntDiv | UintDiv => quotient,
            _ => {
                let multiple = self.binary_with(IntMul, quotient, magnitude as i64);
                self.binary(IntSub, x, multiple)
            }
        };
        // The expansion hides how small the result is.
        if let Some(range) = self.result_range(opcode, ty, args) {
            self.refine(result, range, 0);
        }
        Some(self.facts.resolve(result))
    }

    fn unsigned_quotient(&mut self, x: Operand, divisor: u64, width: Width) -> Operand {
        let log = divisor.ilog2();
        if divisor.is_power_of_two() {
            return self.binary_with(UintRshift, x, log.into());
        }
        let (scale, divisor) = (1_u128 << (width.bits() + log), u128::from(divisor));
        let factor = scale.div_ceil(divisor);
        if u128::from(self.range(x).unsigned().1) * (factor * divisor - scale) < scale {
            let high = self.binary_with(UintMulHigh, x, factor as i64);
            return self.binary_with(UintRshift, high, log.into());
        }
        // One more bit of the factor is always enough. Its top bit does not fit, so `x` is added
        // apart, as a mean that cannot overflow.
        let factor = 2 * (scale / divisor) + (2 * (scale % divisor)).div_ceil(divisor);
        let high = self.binary_with(UintMulHigh, x, factor as i64);
        let rest = self.binary(IntSub, x, high);
        let half = self.binary_with(UintRshift, rest, 1);
        let mean = self.binary(IntAdd, half, high);
        self.binary_with(UintRshift, mean, log.into())
    }

    /// Shifts round down, so a negative dividend needs a correction toward zero.
    fn signed_quotient(&mut self, x: Operand, divisor: u64, width: Width) -> Operand {
        let log = divisor.ilog2();
        let sign = self.binary_with(IntRshift, x, (width.bits() - 1).into());
        if divisor.is_power_of_two() {
            let bias = self.binary_with(UintRshift, sign, (width.bits() - log).into());
            let biased = self.binary(IntAdd, x, bias);
            return self.binary_with(IntRshift, biased, log.into());
        }
        // The factor's top bit is set, so the signed product lacks `x`.
        let factor = (1_u128 << (width.bits() + log)).div_ceil(divisor.into());
        let high = self.binary_with(IntMulHigh, x, factor as i64);
        let whole = self.binary(IntAdd, high, x);
        let floor = self.binary_with(IntRshift, whole, log.into());
        self.binary(IntSub, floor, sign)
    }
}
