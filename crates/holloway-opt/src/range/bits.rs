//! Integer widths, and what is known of single bits.

use holloway_ir::Type;

/// The width of an integer, from 1 to 64 bits.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Debug)]
pub(crate) struct Width(u32);

impl Width {
    pub fn new(bits: u32) -> Width {
        assert!((1..=64).contains(&bits), "no integer has {bits} bits");
        Width(bits)
    }

    pub fn of(ty: Type) -> Width {
        Width(ty.bits())
    }

    /// The width of a mask of low bits, if `mask` is one.
    pub fn of_mask(mask: u64) -> Option<Width> {
        (mask != 0 && mask & mask.wrapping_add(1) == 0).then(|| Width(mask.count_ones()))
    }

    pub fn bits(self) -> u32 {
        self.0
    }

    /// Every bit, which is also the greatest unsigned value.
    pub fn mask(self) -> u64 {
        u64::MAX >> (64 - self.0)
    }

    pub fn signed_min(self) -> i64 {
        !self.signed_max()
    }

    pub fn signed_max(self) -> i64 {
        (self.mask() >> 1) as i64
    }

    /// The low bits of `word`, read as signed.
    pub fn signed(self, word: u64) -> i64 {
        (word << (64 - self.0)) as i64 >> (64 - self.0)
    }
}

/// The bits known to be 0, and those known to be 1. What lies past the width means nothing.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub(crate) struct Bits {
    pub zeros: u64,
    pub ones: u64,
}

impl Bits {
    pub const UNKNOWN: Bits = Bits { zeros: 0, ones: 0 };

    pub fn exactly(word: u64) -> Bits {
        Bits { zeros: !word, ones: word }
    }

    /// The leading bits that all numbers from `min` to `max` share.
    pub fn common_prefix(min: u64, max: u64) -> Bits {
        Bits::exactly(min).within(!u64::MAX.unbounded_shr((min ^ max).leading_zeros()))
    }

    pub fn known(self) -> u64 {
        self.zeros | self.ones
    }

    /// Forgets the bits outside `mask`.
    pub fn within(self, mask: u64) -> Bits {
        Bits { zeros: self.zeros & mask, ones: self.ones & mask }
    }

    /// What either knows.
    pub fn meet(self, other: Bits) -> Bits {
        Bits { zeros: self.zeros | other.zeros, ones: self.ones | other.ones }
    }

    /// What both know.
    pub fn join(self, other: Bits) -> Bits {
        Bits { zeros: self.zeros & other.zeros, ones: self.ones & other.ones }
    }

    pub fn contradicts(self, other: Bits) -> bool {
        (self.zeros & other.ones) | (self.ones & other.zeros) != 0
    }

    pub fn not(self) -> Bits {
        Bits { zeros: self.ones, ones: self.zeros }
    }

    pub fn and(self, other: Bits) -> Bits {
        Bits { zeros: self.zeros | other.zeros, ones: self.ones & other.ones }
    }

    pub fn or(self, other: Bits) -> Bits {
        self.not().and(other.not()).not()
    }

    pub fn xor(self, other: Bits) -> Bits {
        Bits::exactly(self.ones ^ other.ones).within(self.known() & other.known())
    }

    /// A bit of the sum is known where both addends are, and the least and greatest sums agree.
    pub fn add(self, other: Bits) -> Bits {
        let least = self.ones.wrapping_add(other.ones);
        let greatest = (!self.zeros).wrapping_add(!other.zeros);
        Bits::exactly(least).within(self.known() & other.known() & !(least ^ greatest))
    }

    /// `a - b = !(!a + b)`
    pub fn sub(self, other: Bits) -> Bits {
        self.not().add(other).not()
    }

    /// Trailing zeros add up, and the low bits of a product depend on low bits alone.
    pub fn mul(self, other: Bits) -> Bits {
        let low = |count: u32| !u64::MAX.unbounded_shl(count);
        let zeros = low(self.zeros.trailing_ones() + other.zeros.trailing_ones());
        let known = low((self.known() & other.known()).trailing_ones());
        Bits::exactly(self.ones.wrapping_mul(other.ones))
            .within(known)
            .meet(Bits { zeros, ones: 0 })
    }

    pub fn shift_left(self, count: u32) -> Bits {
        Bits { zeros: !(!self.zeros << count), ones: self.ones << count }
    }

    /// Shifts right. The bits that come in are unknown.
    pub fn shift_right(self, count: u32) -> Bits {
        Bits { zeros: self.zeros >> count, ones: self.ones >> count }
    }

    /// The least number from `bound` up that has these bits.
    pub fn least_from(self, bound: u64, width: Width) -> Option<u64> {
        let conflicts = (bound & self.zeros) | (!bound & self.ones);
        let Some(highest) = conflicts.checked_ilog2() else { return Some(bound) };
        // Some bit at or above the highest conflict must go from 0 to 1; the lowest costs least.
        let raisable = !bound & !self.zeros & width.mask() & u64::MAX << highest;
        let raised = raisable & raisable.wrapping_neg();
        let below = raised.checked_sub(1)?;
        Some((bound & !below) | raised | (self.ones & below))
    }

    /// The greatest number from `bound` down that has these bits.
    pub fn greatest_to(self, bound: u64, width: Width) -> Option<u64> {
        self.not().least_from(bound ^ width.mask(), width).map(|least| least ^ width.mask())
    }
}
