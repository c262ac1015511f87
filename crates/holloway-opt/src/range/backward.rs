//! Transfer functions from the result of an operation back to its operands.

use holloway_ir::Opcode::{self, *};

use super::forward::{exact, forward, overflows, shift_counts, split_checked};
use super::{Bits, Range, Width};

/// The members of `a` and of `b` that can give a member of `result`, unless none can.
pub(crate) fn backward(opcode: Opcode, result: &Range, a: &Range, b: &Range) -> Option<[Range; 2]> {
    let undo = |inverse, x: &Range, y: &Range| forward(inverse, a.width, x, y);
    let first = match opcode {
        IntAdd => return both(a, b, |a, b| a.meet(&undo(IntSub, result, b))),
        IntXor => return both(a, b, |a, b| a.meet(&undo(IntXor, result, b))),
        IntAnd => return both(a, b, |a, b| and(result, a, b)),
        IntOr => return both(a, b, |a, b| or(result, a, b)),
        IntSub => {
            return Some([a.meet(&undo(IntAdd, result, b))?, b.meet(&undo(IntSub, a, result))?]);
        }
        IntMul if overflows(IntMulOvf, a, b) == Some(false) => {
            return backward_exact(IntMulOvf, result, a, b);
        }
        IntNeg | IntInvert => a.meet(&undo(opcode, result, b)),
        IntExtend | UintExtend => a.meet(&undo(IntTruncate, result, b)),
        IntTruncate => low_bits(result, a, result.width),
        IntSignext => low_bits(result, a, Width::new(8 * b.umin as u32)),
        IntForceGeZero if result.min > 0 => a.meet(result),
        IntForceGeZero => a.draft().between(true, (i128::MIN, result.max.into())).settle(),
        IntLshift | IntRshift | UintRshift => match shift_counts(b) {
            (count, most) if count == most => shift(opcode, result, a, count),
            _ => Some(*a),
        },
        UintDiv if b.umin > 0 => {
            let times = |q: i128, d: u64| q.saturating_mul(d.into());
            let (min, max) = result.bounds(false);
            a.draft().between(false, (times(min, b.umin), times(max + 1, b.umax) - 1)).settle()
        }
        _ => Some(*a),
    };
    Some([first?, *b])
}

/// Like [`backward`], for a checked operation that did not overflow.
pub(crate) fn backward_exact(
    checked: Opcode,
    result: &Range,
    a: &Range,
    b: &Range,
) -> Option<[Range; 2]> {
    let (opcode, signed) = split_checked(checked);
    let bound = |range: &Range, bounds| range.draft().between(signed, bounds).settle();
    match opcode {
        IntAdd => both(a, b, |a, b| bound(a, exact(IntSub, signed, result, b))),
        IntSub => Some([
            bound(a, exact(IntAdd, signed, result, b))?,
            bound(b, exact(IntSub, signed, a, result))?,
        ]),
        _ => both(a, b, |a, b| match b.bounds(signed) {
            // Among factors of one sign, each bound of the quotient is at one of their ends.
            (least, most) if least > 0 || most < 0 => {
                let [p, q] = [least, most].map(|factor| quotients(result.bounds(signed), factor));
                bound(a, (p.0.min(q.0), p.1.max(q.1)))
            }
            _ => Some(*a),
        }),
    }
}

/// Applies the rule for one operand of a commutative operation to each.
fn both(
    a: &Range,
    b: &Range,
    rule: impl Fn(&Range, &Range) -> Option<Range>,
) -> Option<[Range; 2]> {
    Some([rule(a, b)?, if b.constant().is_some() { *b } else { rule(b, a)? }])
}

/// The numbers whose product with `factor` lies between the bounds.
fn quotients((min, max): (i128, i128), factor: i128) -> (i128, i128) {
    let (min, max) = if factor < 0 { (-max, -min) } else { (min, max) };
    (-(-min).div_euclid(factor.abs()), max.div_euclid(factor.abs()))
}

fn and(result: &Range, a: &Range, b: &Range) -> Option<Range> {
    let bits = Bits { zeros: result.bits.zeros & b.bits.ones, ones: result.bits.ones };
    a.draft().with_bits(bits).between(false, (result.umin.into(), i128::MAX)).settle()
}

fn or(result: &Range, a: &Range, b: &Range) -> Option<Range> {
    let bits = Bits { zeros: result.bits.zeros, ones: result.bits.ones & b.bits.zeros };
    a.draft().with_bits(bits).between(false, (0, result.umax.into())).settle()
}

/// The result is the sign extension of the `low` bits of `a`, so it is `a` if `a` fits them.
fn low_bits(result: &Range, a: &Range, low: Width) -> Option<Range> {
    let draft = a.draft().with_bits(result.bits.within(low.mask()));
    let fits = low.signed_min() <= a.min && a.max <= low.signed_max();
    if fits { draft.between(true, result.bounds(true)) } else { draft }.settle()
}

fn shift(opcode: Opcode, result: &Range, a: &Range, count: u32) -> Option<Range> {
    if opcode == IntLshift {
        let draft = a.draft().with_bits(result.bits.shift_right(count));
        let fits = a.width.signed_min() >> count <= a.min && a.max <= a.width.signed_max() >> count;
        let undone = quotients(result.bounds(true), 1 << count);
        return if fits { draft.between(true, undone) } else { draft }.settle();
    }
    let signed = opcode == IntRshift;
    let (min, max) = result.bounds(signed);
    let bits = result.bits.shift_left(count).within(u64::MAX << count);
    let bounds = (min << count, (max << count) | ((1 << count) - 1));
    a.draft().with_bits(bits).between(signed, bounds).settle()
}
