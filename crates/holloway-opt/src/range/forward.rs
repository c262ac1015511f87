//! Transfer functions from the operands of an operation to its result.

use holloway_ir::Opcode::{self, *};

use super::{Bits, Draft, Orders, Range, Width};

type Bounds = (i128, i128);

/// A range that holds every result of an integer operation on members of `a` and `b`.
/// An operation with one operand takes 0 as `b`.
pub(crate) fn forward(opcode: Opcode, result: Width, a: &Range, b: &Range) -> Range {
    let draft = Draft::new(result);
    let draft = match opcode {
        IntMul if a.is_full() && b.is_full() => return Range::full(result),
        IntAdd | IntSub | IntXor if a.is_full() || b.is_full() => return Range::full(result),
        IntAdd if b.min == b.max => return shifted(a, b.min),
        IntAdd | IntSub | IntMul => arithmetic(opcode, a, b),
        IntNeg => arithmetic(IntSub, &Range::exactly(result, 0), a),
        IntInvert => arithmetic(IntSub, &Range::exactly(result, u64::MAX), a),
        IntAnd => and(a, b),
        IntOr => or(a, b),
        IntXor => draft.with_bits(a.bits.xor(b.bits)).between(true, signed_hull(a, b)),
        IntLshift => shift_left(a, b),
        IntRshift => shift_right(true, a, b),
        UintRshift => shift_right(false, a, b),
        IntMulHigh | UintMulHigh => mul_high(opcode == IntMulHigh, a, b),
        IntDiv | UintDiv => divide(opcode == IntDiv, a, b),
        IntMod => signed_remainder(a, b),
        UintMod => unsigned_remainder(a, b),
        IntForceGeZero => draft.between(true, (a.min.max(0).into(), a.max.max(0).into())),
        IntSignext => sign_extend(a, Width::new(8 * b.umin as u32)),
        IntExtend | UintExtend => {
            draft.between(true, a.bounds(opcode == IntExtend)).with_bits(a.bits)
        }
        IntTruncate => draft.wrapped(a.bounds(true)).wrapped(a.bounds(false)).with_bits(a.bits),
        _ => match Orders::of(opcode) {
            Some(tested) => return flag(result, Orders::between(a, b).decide(tested)),
            None => return Range::full(result),
        },
    };
    draft.settle().expect("an operation has a result for any operands")
}

/// Like [`forward`], for a checked operation that did not overflow, unless it must.
pub(crate) fn forward_exact(checked: Opcode, a: &Range, b: &Range) -> Option<Range> {
    let (opcode, signed) = split_checked(checked);
    arithmetic(opcode, a, b).between(signed, exact(opcode, signed, a, b)).settle()
}

/// The sums of the members with a constant.
pub(crate) fn shifted(a: &Range, offset: i64) -> Range {
    if stays_signed(a, offset) && a.is_interval() {
        return Range::interval(a.width, a.min + offset, a.max + offset);
    }
    let sums = arithmetic(IntAdd, a, &Range::exactly(a.width, offset as u64));
    sums.settle().expect("a sum has a result")
}

/// The sums of each member with itself.
pub(crate) fn doubled(a: &Range) -> Range {
    forward(IntLshift, a.width, a, &Range::exactly(a.width, 1))
}

/// Like [`forward_exact`], where both operands are the same member.
pub(crate) fn forward_exact_with_itself(checked: Opcode, a: &Range) -> Option<Range> {
    let (any_two, (opcode, signed)) = (forward_exact(checked, a, a)?, split_checked(checked));
    match opcode {
        IntAdd => any_two.meet(&doubled(a)),
        IntMul => any_two.draft().between(signed, (0, i128::MAX)).settle(),
        _ => Some(any_two),
    }
}

/// Whether a checked operation overflows, if all operands agree on that.
pub(crate) fn overflows(checked: Opcode, a: &Range, b: &Range) -> Option<bool> {
    let (opcode, signed) = split_checked(checked);
    let ((min, max), (least, greatest)) =
        (exact(opcode, signed, a, b), Range::full(a.width).bounds(signed));
    let always = max < least || min > greatest;
    (always || (least <= min && max <= greatest)).then_some(always)
}

/// The wrapping operation behind a checked one, and whether the check is signed.
pub(super) fn split_checked(checked: Opcode) -> (Opcode, bool) {
    let opcode = checked.unchecked().expect("the operation is checked");
    (opcode, matches!(checked, IntAddOvf | IntSubOvf | IntMulOvf))
}

/// The bounds of a sum, difference or product before it wraps. A huge product saturates.
pub(super) fn exact(opcode: Opcode, signed: bool, a: &Range, b: &Range) -> Bounds {
    let (a, b) = (a.bounds(signed), b.bounds(signed));
    match opcode {
        IntAdd => (a.0 + b.0, a.1 + b.1),
        IntSub => (a.0 - b.1, a.1 - b.0),
        IntMul => corners(a, b, i128::saturating_mul),
        _ => unreachable!("{} has no checked form", opcode.name()),
    }
}

/// The bounds of a function that is monotonic in each operand.
fn corners(a: Bounds, b: Bounds, f: impl Fn(i128, i128) -> i128) -> Bounds {
    let (p, q, r, s) = (f(a.0, b.0), f(a.0, b.1), f(a.1, b.0), f(a.1, b.1));
    (p.min(q).min(r).min(s), p.max(q).max(r).max(s))
}

/// Whether adding `offset` to any member gives a sum that fits the width as a signed number.
fn stays_signed(a: &Range, offset: i64) -> bool {
    a.min.checked_add(offset).is_some_and(|min| min >= a.width.signed_min())
        && a.max.checked_add(offset).is_some_and(|max| max <= a.width.signed_max())
}

fn flag(width: Width, outcome: Option<bool>) -> Range {
    outcome.map_or(Range::flag(width), |holds| Range::exactly(width, holds.into()))
}

fn arithmetic(opcode: Opcode, a: &Range, b: &Range) -> Draft {
    let bits = match opcode {
        IntAdd => a.bits.add(b.bits),
        IntSub => a.bits.sub(b.bits),
        _ => a.bits.mul(b.bits),
    };
    let draft = Draft::new(a.width).with_bits(bits).wrapped(exact(opcode, true, a, b));
    let unsigned = exact(opcode, false, a, b);
    if unsigned.1 == i128::MAX { draft } else { draft.wrapped(unsigned) }
}

/// Bitwise operations keep the sign bits that both operands repeat.
fn signed_hull(a: &Range, b: &Range) -> Bounds {
    let magnitude = a.max.max(b.max).max(!a.min).max(!b.min) as u64;
    let max = i128::from(u64::MAX.unbounded_shr(magnitude.leading_zeros()));
    (!max, max)
}

/// Clearing bits makes no number greater.
fn and(a: &Range, b: &Range) -> Draft {
    let draft = Draft::new(a.width).with_bits(a.bits.and(b.bits));
    let signed = (signed_hull(a, b).0, a.max.max(b.max).into());
    draft.between(false, (0, a.umax.min(b.umax).into())).between(true, signed)
}

/// Setting bits makes no number less.
fn or(a: &Range, b: &Range) -> Draft {
    let draft = Draft::new(a.width).with_bits(a.bits.or(b.bits));
    let unsigned = (a.umin.max(b.umin).into(), i128::from(a.umax) + i128::from(b.umax));
    draft.between(false, unsigned).between(true, (a.min.min(b.min).into(), signed_hull(a, b).1))
}

/// The least and greatest count of a shift, which wraps at the width.
pub(super) fn shift_counts(count: &Range) -> (u32, u32) {
    let mask = u64::from(count.width.bits() - 1);
    if count.umin & !mask == count.umax & !mask {
        ((count.umin & mask) as u32, (count.umax & mask) as u32)
    } else {
        ((count.bits.ones & mask) as u32, (!count.bits.zeros & mask) as u32)
    }
}

fn shift_left(a: &Range, count: &Range) -> Draft {
    let (least, most) = shift_counts(count);
    let trailing_zeros =
        Bits { zeros: !u64::MAX.unbounded_shl(a.bits.zeros.trailing_ones()), ones: 0 };
    let bits = if least == most { a.bits } else { trailing_zeros };
    let shifted = |signed| corners(a.bounds(signed), (least.into(), most.into()), |a, n| a << n);
    Draft::new(a.width)
        .with_bits(bits.shift_left(least))
        .wrapped(shifted(true))
        .wrapped(shifted(false))
}

fn shift_right(signed: bool, a: &Range, count: &Range) -> Draft {
    let (least, most) = shift_counts(count);
    let bits = if least == most { a.bits.shift_right(least) } else { Bits::UNKNOWN };
    let bounds = corners(a.bounds(signed), (least.into(), most.into()), |a, n| a >> n);
    Draft::new(a.width).with_bits(bits).between(signed, bounds)
}

fn mul_high(signed: bool, a: &Range, b: &Range) -> Draft {
    let bits = a.width.bits();
    let high = |a: u64, b: u64| ((u128::from(a) * u128::from(b)) >> bits) as i128;
    let bounds = match signed {
        true => corners(a.bounds(true), b.bounds(true), |a, b| (a * b) >> bits),
        false => (high(a.umin, b.umin), high(a.umax, b.umax)),
    };
    Draft::new(a.width).between(signed, bounds)
}

fn divide(signed: bool, a: &Range, b: &Range) -> Draft {
    let (dividend, divisor) = (a.bounds(signed), b.bounds(signed));
    let magnitude = dividend.1.max(-dividend.0);
    Draft::new(a.width).wrapped(if divisor.0 > 0 || divisor.1 < 0 {
        corners(dividend, divisor, |a, b| a / b)
    } else if divisor.0 == 0 {
        (dividend.0.min(0), dividend.1.max(0))
    } else {
        (-magnitude, magnitude)
    })
}

/// The remainder has the dividend's sign, and is nearer to 0 than any divisor but 0.
fn signed_remainder(a: &Range, b: &Range) -> Draft {
    let ((min, max), divisor) = (a.bounds(true), b.bounds(true));
    let draft = Draft::new(a.width).between(true, (min.min(0), max.max(0)));
    let limit = divisor.1.max(-divisor.0) - 1;
    if b.umin > 0 { draft.between(true, (-limit, limit)) } else { draft }
}

fn unsigned_remainder(a: &Range, b: &Range) -> Draft {
    let max = if b.umin > 0 { a.umax.min(b.umax - 1) } else { a.umax };
    Draft::new(a.width).between(false, (0, max.into()))
}

fn sign_extend(a: &Range, from: Width) -> Draft {
    let low = forward(IntTruncate, from, a, a);
    Draft::new(a.width).between(true, low.bounds(true)).with_bits(low.bits)
}
