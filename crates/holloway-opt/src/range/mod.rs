//! The abstract domain for integers: a signed interval, an unsigned interval and known bits.
//!
//! Everything here is a pure function, and knows nothing of traces.

mod backward;
mod bits;
mod forward;
mod order;
#[cfg(test)]
pub(crate) mod tests;

pub(crate) use backward::{backward, backward_exact};
use bits::Bits;
pub(crate) use bits::Width;
pub(crate) use forward::{
    doubled, forward, forward_exact, forward_exact_with_itself, overflows, shifted,
};
use holloway_ir::{Const, Scalar};
pub(crate) use order::Orders;

/// A set of integers of one width. It is never empty, and each of its four bounds is a member.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub(crate) struct Range {
    width: Width,
    min: i64,
    max: i64,
    umin: u64,
    umax: u64,
    bits: Bits,
}

impl Range {
    #[inline]
    pub fn full(width: Width) -> Range {
        let (min, max) = (width.signed_min(), width.signed_max());
        Range { width, min, max, umin: 0, umax: width.mask(), bits: Bits::UNKNOWN }
    }

    #[inline]
    pub fn exactly(width: Width, word: u64) -> Range {
        let (signed, unsigned) = (width.signed(word), word & width.mask());
        let bits = Bits::exactly(word).within(width.mask());
        Range { width, min: signed, max: signed, umin: unsigned, umax: unsigned, bits }
    }

    /// Every signed number from `min` to `max`.
    #[inline]
    fn interval(width: Width, min: i64, max: i64) -> Range {
        if min < 0 && max >= 0 {
            return Range { min, max, ..Range::full(width) };
        }
        let (umin, umax) = (min as u64 & width.mask(), max as u64 & width.mask());
        let bits = Bits::common_prefix(umin, umax).within(width.mask());
        Range { width, min, max, umin, umax, bits }
    }

    /// Whether the signed bounds say all there is. Most ranges are like that, and take short cuts.
    #[inline]
    fn is_interval(&self) -> bool {
        *self == Range::interval(self.width, self.min, self.max)
    }

    #[inline]
    pub fn of_constant(constant: Const) -> Range {
        Range::exactly(Width::of(constant.ty()), constant.bits())
    }

    /// 0 and 1.
    #[inline]
    pub fn flag(width: Width) -> Range {
        Range::of_extension(width, Extension { from: Width::new(1), signed: false })
    }

    /// All that an extension can give.
    #[inline]
    pub fn of_extension(width: Width, Extension { from, signed }: Extension) -> Range {
        let full = Range::full(width);
        match signed {
            _ if from >= width => full,
            true => Range { min: from.signed_min(), max: from.signed_max(), ..full },
            false => {
                let bits = Bits { zeros: width.mask() & !from.mask(), ones: 0 };
                Range { min: 0, max: from.mask() as i64, umax: from.mask(), bits, ..full }
            }
        }
    }

    pub fn width(&self) -> Width {
        self.width
    }

    pub fn bits(&self) -> Bits {
        self.bits
    }

    /// The bits that are set in some member, as far as is known.
    pub fn possible_ones(&self) -> u64 {
        !self.bits.zeros & self.width.mask()
    }

    pub fn signed(&self) -> (i64, i64) {
        (self.min, self.max)
    }

    pub fn unsigned(&self) -> (u64, u64) {
        (self.umin, self.umax)
    }

    /// The bounds in either reading, with room for arithmetic.
    pub fn bounds(&self, signed: bool) -> (i128, i128) {
        if signed {
            (self.min.into(), self.max.into())
        } else {
            (self.umin.into(), self.umax.into())
        }
    }

    /// The only member, read as signed.
    pub fn constant(&self) -> Option<i64> {
        (self.min == self.max).then_some(self.min)
    }

    #[inline]
    pub fn is_full(&self) -> bool {
        *self == Range::full(self.width)
    }

    pub fn is_non_negative(&self) -> bool {
        self.min >= 0
    }

    /// Whether the members are all other than 0, or all 0.
    pub fn truth(&self) -> Option<bool> {
        (self.umin > 0 || self.umax == 0).then_some(self.umin > 0)
    }

    #[inline]
    pub fn is_within(&self, other: &Range) -> bool {
        (other.min <= self.min && self.max <= other.max)
            && (other.umin <= self.umin && self.umax <= other.umax)
            && self.bits.join(other.bits) == other.bits
    }

    /// The members of both, if there are any.
    pub fn meet(&self, other: &Range) -> Option<Range> {
        if self.is_within(other) {
            return Some(*self);
        }
        let bounded = self.draft().between(true, other.bounds(true));
        bounded.between(false, other.bounds(false)).with_bits(other.bits).settle()
    }

    /// The members of either, and perhaps more.
    pub fn join(&self, other: &Range) -> Range {
        Range {
            width: self.width,
            min: self.min.min(other.min),
            max: self.max.max(other.max),
            umin: self.umin.min(other.umin),
            umax: self.umax.max(other.umax),
            bits: self.bits.join(other.bits),
        }
    }

    pub fn draft(&self) -> Draft {
        Draft { range: *self, empty: false }
    }
}

/// How the low bits of an integer fill the rest.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub(crate) struct Extension {
    pub from: Width,
    pub signed: bool,
}

impl Extension {
    /// What a load does to an integer scalar.
    pub fn of(scalar: Scalar) -> Option<Extension> {
        let signed = match scalar {
            Scalar::I8 | Scalar::I16 | Scalar::I32 | Scalar::I64 => true,
            Scalar::U8 | Scalar::U16 | Scalar::U32 => false,
            Scalar::F32 | Scalar::F64 | Scalar::Ref => return None,
        };
        Some(Extension { from: Width::new(8 * scalar.size(8)), signed })
    }
}

/// Constraints that are being gathered, and have not yet tightened one another.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Draft {
    range: Range,
    empty: bool,
}

impl Draft {
    pub fn new(width: Width) -> Draft {
        Range::full(width).draft()
    }

    /// Keeps what lies between two bounds, in the signed or the unsigned reading.
    #[inline]
    pub fn between(mut self, signed: bool, (min, max): (i128, i128)) -> Draft {
        let (old_min, old_max) = self.range.bounds(signed);
        let (min, max) = (min.max(old_min), max.min(old_max));
        if min > max {
            self.empty = true;
        } else if signed {
            (self.range.min, self.range.max) = (min as i64, max as i64);
        } else {
            (self.range.umin, self.range.umax) = (min as u64, max as u64);
        }
        self
    }

    /// Keeps what some number between two bounds wraps to.
    #[inline]
    pub fn wrapped(self, (min, max): (i128, i128)) -> Draft {
        let (width, span) = (self.range.width, max - min);
        let from = |draft: Draft, signed, start: i128, limit: i128| {
            if span <= limit - start { draft.between(signed, (start, start + span)) } else { draft }
        };
        let signed = from(self, true, width.signed(min as u64).into(), width.signed_max().into());
        from(signed, false, (min as u64 & width.mask()).into(), width.mask().into())
    }

    #[inline]
    pub fn with_bits(mut self, bits: Bits) -> Draft {
        self.range.bits = self.range.bits.meet(bits.within(self.range.width.mask()));
        self
    }

    /// The tightest range for the constraints, unless nothing meets them.
    ///
    /// The two readings agree among the numbers of one sign, so each sign is settled apart.
    pub fn settle(self) -> Option<Range> {
        let Range { width, min, max, umin, umax, bits } = self.range;
        if self.empty || bits.zeros & bits.ones != 0 {
            return None;
        }
        let half = |min: i64, max: i64| {
            if min > max {
                return None;
            }
            let least = bits.least_from(umin.max(min as u64 & width.mask()), width)?;
            let greatest = bits.greatest_to(umax.min(max as u64 & width.mask()), width)?;
            (least <= greatest).then(|| Range {
                width,
                min: width.signed(least),
                max: width.signed(greatest),
                umin: least,
                umax: greatest,
                bits: bits.meet(Bits::common_prefix(least, greatest).within(width.mask())),
            })
        };
        match (half(min, max.min(-1)), half(min.max(0), max)) {
            (Some(negative), Some(rest)) => Some(negative.join(&rest)),
            (negative, rest) => negative.or(rest),
        }
    }
}
