//! Conditions on the 64-bit integers of x86-32.
//!
//! SSE arithmetic sets no flags. So each condition is worked into a sign bit, or into bits that are
//! all zero, and that is then tested. An overflow is found by its guard, from operands and result.

use holloway_ir::{Opcode, Operand, Value};

use super::wide::{PACKED, SIGN};
use super::{FLOAT, INT, INT_RM, Selector};
use crate::mir::{Arg, Source};
use crate::target::Condition;
use crate::x86::encoding::Packed::*;
use crate::x86::encoding::{Cond, Gather, PackedTest, Size};
use crate::x86::op::Kind;

const ZERO: Source = Source::Const(0);

impl<const W: u32> Selector<'_, '_, W> {
    /// Compares two integers, and gives the condition that then means `a cond b`.
    pub(super) fn compare_wide(&mut self, cond: Cond, a: Source, b: Source) -> Cond {
        match cond {
            Cond::NotEqual => self.differ(a, b),
            Cond::Less => self.less(a, b),
            Cond::Below => self.below(a, b),
            Cond::Greater | Cond::Above => self.compare_wide(cond.swapped(), b, a),
            _ => self.compare_wide(cond.negated(), a, b).negated(),
        }
    }

    pub(super) fn wide_nonzero(&mut self, operand: Operand) -> Cond {
        match self.cx.sole_producer(operand) {
            Some((Opcode::IntAnd, &[a, b])) => {
                let (value, mask) = self.cx.commuted(a, b);
                self.any_bits(self.cx.source(value), self.cx.source(mask))
            }
            _ => self.differ(self.cx.source(operand), ZERO),
        }
    }

    /// The condition that a checked operation has overflowed.
    pub(super) fn wide_overflow(&mut self, checked: Value) -> Cond {
        let (opcode, args) = (self.cx.trace[checked].opcode, self.cx.trace.args(checked));
        let (a, b) = match opcode {
            Opcode::IntSubOvf | Opcode::UintSubOvf => (args[0], args[1]),
            _ => self.cx.commuted(args[0], args[1]),
        };
        let (constant, result) = (self.cx.integer(b), Source::Var(checked.into()));
        let (a, b) = (self.cx.source(a), self.cx.source(b));
        match (opcode, constant) {
            (Opcode::UintAddOvf, _) => self.below(result, a),
            (Opcode::UintSubOvf, _) => self.below(a, b),
            (Opcode::IntMulOvf, Some(factor @ 1..)) => {
                let (least, most) = (i64::MIN / factor, i64::MAX / factor);
                let rank = self.packed(Sub, a, Source::Const(least as u64));
                self.below(Source::Const(most.abs_diff(least)), rank)
            }
            (Opcode::IntMulOvf | Opcode::UintMulOvf, _) => {
                let signed = opcode == Opcode::IntMulOvf;
                let (op, left, right) = self.high_product(a, b, signed);
                let high = self.packed(op, left, right);
                let expected = if signed { self.spread_sign(result) } else { ZERO };
                self.differ(high, expected)
            }
            // A step of known direction can go wrong in only one way.
            (_, Some(step)) if (step < 0) == (opcode == Opcode::IntSubOvf) => {
                self.turns_negative(a, result)
            }
            (_, Some(_)) => self.turns_negative(result, a),
            (_, None) => {
                let other = if opcode == Opcode::IntAddOvf { result } else { a };
                let (changed, unlike) = (self.packed(Xor, a, result), self.packed(Xor, b, other));
                self.both_negative(changed, unlike)
            }
        }
    }

    fn less(&mut self, a: Source, b: Source) -> Cond {
        match (a, b) {
            (_, ZERO) => self.negative(a),
            // Only the second operand of an instruction can be a constant.
            (Source::Var(_), Source::Const(bits)) if b != SIGN => {
                self.less(Source::Const(bits.wrapping_sub(1)), a).negated()
            }
            (Source::Const(u64::MAX), _) => self.negative(b).negated(),
            _ if self.target.features.avx => {
                let mask = self.packed(Greater, b, a);
                self.negative(mask)
            }
            // The sign of the difference, but the opposite if that overflows.
            _ => {
                let difference = self.packed(Sub, a, b);
                let (unlike, changed) = (self.packed(Xor, b, a), self.packed(Xor, difference, a));
                let overflow = self.packed(And, unlike, changed);
                let sign = self.packed(Xor, overflow, difference);
                self.negative(sign)
            }
        }
    }

    fn below(&mut self, a: Source, b: Source) -> Cond {
        match (a, b) {
            (_, Source::Const(bound)) if bound.is_power_of_two() => {
                self.any_bits(a, Source::Const(bound.wrapping_neg())).negated()
            }
            (Source::Const(most), _) if most.wrapping_add(1).is_power_of_two() => {
                self.any_bits(b, Source::Const(!most))
            }
            _ => {
                let [a, b] = [a, b].map(|value| self.packed(Xor, value, SIGN));
                self.less(a, b)
            }
        }
    }

    fn differ(&mut self, a: Source, b: Source) -> Cond {
        let (a, b) = if matches!(a, Source::Const(_)) { (b, a) } else { (a, b) };
        if self.target.features.sse41 {
            let difference = if b == ZERO { a } else { self.packed(Xor, a, b) };
            return self.any_bits(difference, difference);
        }
        let alike = self.packed(Equal, a, b);
        let bytes = self.gather(Gather::Bytes, alike);
        self.compare_with(Size::Dword, bytes.into(), Source::Const(0xffff));
        Cond::NotEqual
    }

    pub(super) fn any_bits(&mut self, value: Source, mask: Source) -> Cond {
        if self.target.features.sse41 {
            self.test_packed(PackedTest::Bits, value, mask);
            return Cond::NotEqual;
        }
        let bits = self.packed(And, value, mask);
        self.differ(bits, ZERO)
    }

    fn negative(&mut self, value: Source) -> Cond {
        if self.target.features.avx {
            return self.both_negative(value, value);
        }
        let sign = self.gather(Gather::Signs, value);
        self.emit(Kind::TestZero(Size::Dword), &[Arg::read(sign, INT_RM)]);
        Cond::NotEqual
    }

    fn both_negative(&mut self, a: Source, b: Source) -> Cond {
        if self.target.features.avx {
            self.test_packed(PackedTest::Signs, a, b);
            return Cond::NotEqual;
        }
        let both = self.packed(And, a, b);
        self.negative(both)
    }

    /// The condition that `after` is negative and `before` is not.
    fn turns_negative(&mut self, before: Source, after: Source) -> Cond {
        if self.target.features.avx {
            self.test_packed(PackedTest::Signs, before, after);
            return Cond::AboveEqual;
        }
        let gained = self.packed(AndNot, before, after);
        self.negative(gained)
    }

    fn test_packed(&mut self, test: PackedTest, left: Source, right: Source) {
        self.emit(Kind::PackedTest(test), &[Arg::read(left, FLOAT), Arg::read(right, PACKED)]);
    }

    fn gather(&mut self, gather: Gather, value: Source) -> Source {
        self.temporary(|s, out| {
            s.emit(Kind::Gather(gather), &[Arg::write(out, INT), Arg::read(value, FLOAT)]);
        })
    }
}
