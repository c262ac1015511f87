//! Comparisons, as sets of the ways in which two integers can be ordered.

use std::ops::{BitAnd, Not};

use holloway_ir::Opcode;

use super::Range;

/// A subset of the five ways in which `a` and `b` can stand: equal, or in either signed order
/// and either unsigned order. Implication between comparisons is inclusion between sets.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub(crate) struct Orders(u8);

const EQUAL: u8 = 1;
/// The same sign, and `a` is less.
const LESS: u8 = 2;
/// The same sign, and `a` is greater.
const GREATER: u8 = 4;
/// Only `a` is negative, so it is less when signed and greater when unsigned.
const LEFT_NEGATIVE: u8 = 8;
/// Only `b` is negative.
const RIGHT_NEGATIVE: u8 = 16;

impl Orders {
    pub const ANY: Orders = Orders(31);
    pub const EQ: Orders = Orders(EQUAL);
    pub const NE: Orders = Orders(31 - EQUAL);

    /// `a < b`
    pub const fn less(signed: bool) -> Orders {
        Orders(LESS | if signed { LEFT_NEGATIVE } else { RIGHT_NEGATIVE })
    }

    /// `a <= b`
    pub const fn at_most(signed: bool) -> Orders {
        Orders(Orders::less(signed).0 | EQUAL)
    }

    /// When a comparison of integers or references gives 1. One with a single operand has 0 as `b`.
    #[inline]
    pub fn of(opcode: Opcode) -> Option<Orders> {
        use Opcode::*;
        Some(match opcode {
            IntEq | PtrEq | IntIsZero => Orders::EQ,
            IntNe | PtrNe | IntIsTrue => Orders::NE,
            IntLt | UintLt => Orders::less(opcode == IntLt),
            IntLe | UintLe => Orders::at_most(opcode == IntLe),
            IntGt | UintGt => !Orders::at_most(opcode == IntGt),
            IntGe | UintGe => !Orders::less(opcode == IntGe),
            _ => return None,
        })
    }

    /// The ways in which members of `a` and `b` may stand.
    #[inline]
    pub fn between(a: &Range, b: &Range) -> Orders {
        let same_sign = (a.max >= 0 && b.max >= 0) || (a.min < 0 && b.min < 0);
        let less = |a: &Range, b: &Range| same_sign && a.min < b.max && a.umin < b.umax;
        let reaches = |a: &Range, b: &Range| a.min <= b.max && a.umin <= b.umax;
        let equal = reaches(a, b) && reaches(b, a) && !a.bits.contradicts(b.bits);
        let flag = |possible: bool, order: u8| if possible { order } else { 0 };
        Orders(
            flag(equal, EQUAL)
                | flag(less(a, b), LESS)
                | flag(less(b, a), GREATER)
                | flag(a.min < 0 && b.max >= 0, LEFT_NEGATIVE)
                | flag(b.min < 0 && a.max >= 0, RIGHT_NEGATIVE),
        )
    }

    /// The ways in which a number between two signed bounds may stand to a constant, if no sign
    /// comes into it.
    #[inline]
    pub fn to_constant((min, max): (i64, i64), constant: i64) -> Orders {
        let flag = |possible: bool, order: u8| if possible { order } else { 0 };
        let equal = flag(min <= constant && constant <= max, EQUAL);
        match min | constant {
            0.. => Orders(equal | flag(min < constant, LESS) | flag(max > constant, GREATER)),
            _ => Orders::ANY,
        }
    }

    /// The same, with `a` and `b` exchanged.
    pub fn swapped(self) -> Orders {
        let (left, right) = (LESS | LEFT_NEGATIVE, GREATER | RIGHT_NEGATIVE);
        Orders((self.0 & EQUAL) | (self.0 & left) << 1 | (self.0 & right) >> 1)
    }

    /// Whether this is one of `<`, `<=`, `>` and `>=`, in this reading.
    pub fn is_ordering(self, signed: bool) -> bool {
        [Orders::less(signed), Orders::at_most(signed)].iter().any(|&up| self == up || self == !up)
    }

    pub fn implies(self, other: Orders) -> bool {
        self & other == self
    }

    /// The outcome of the comparison `tested`, if these orders all agree on it.
    pub fn decide(self, tested: Orders) -> Option<bool> {
        let holds = self.implies(tested);
        (holds || self.implies(!tested)).then_some(holds)
    }

    /// The members of `a` that stand in one of these ways to some member of `b`.
    pub fn narrow(self, a: &Range, b: &Range) -> Option<Range> {
        let orders = self & Orders::between(a, b);
        if orders.implies(Orders::EQ) {
            return a.meet(b).filter(|_| orders == Orders::EQ);
        }
        let gap = i128::from(orders.implies(Orders::NE));
        let mut draft = a.draft();
        for signed in [true, false] {
            let ((mut min, mut max), (b_min, b_max)) = (a.bounds(signed), b.bounds(signed));
            if orders.implies(Orders::at_most(signed)) || (b_min == b_max && max == b_max) {
                max = b_max - gap;
            }
            if orders.implies(!Orders::less(signed)) || (b_min == b_max && min == b_min) {
                min = b_min + gap;
            }
            draft = draft.between(signed, (min, max));
        }
        draft.settle()
    }
}

impl Not for Orders {
    type Output = Orders;

    fn not(self) -> Orders {
        Orders(self.0 ^ Orders::ANY.0)
    }
}

impl BitAnd for Orders {
    type Output = Orders;

    fn bitand(self, other: Orders) -> Orders {
        Orders(self.0 & other.0)
    }
}
