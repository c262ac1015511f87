//! Operators, casts and methods, for each type of number.

use std::cmp::Ordering;

/// Every cast from `$a`.
macro_rules! casts {
    ($ty:ty) => {
        type Signed = (i8, i16, i32, i64, isize);
        type Unsigned = (u8, u16, u32, u64, usize);

        agree! {
            inline fn casts(a: $ty) -> (Signed, Unsigned, f32, f64) {
                let signed = (a as i8, a as i16, a as i32, a as i64, a as isize);
                (signed, (a as u8, a as u16, a as u32, a as u64, a as usize), a as f32, a as f64)
            }

            // A narrow result must be in range in its register too, which only widening shows.
            inline fn casts_and_widens(a: $ty) -> [i64; 6] {
                [
                    a as i8 as i64, a as u8 as i64, a as i16 as i64, a as u16 as i64,
                    a as i32 as i64, a as u32 as i64,
                ]
            }

            inline fn comparisons(a: $ty, b: $ty) -> [bool; 6] {
                [a == b, a != b, a < b, a <= b, a > b, a >= b]
            }
        }
    };
}

macro_rules! integers {
    ($($ty:ident)*) => {$(
        mod $ty {
            casts!($ty);

            agree! {
                // With overflow checks these panic, and without them they wrap.
                inline fn operators(op: u8 = 0..8, a: $ty, b: $ty) -> i64 {
                    let mut result = match op {
                        0 => a + b,
                        1 => a - b,
                        2 => a * b,
                        3 => a / b,
                        4 => a % b,
                        5 => a << b,
                        6 => a >> b,
                        _ => (a & b) ^ (!a | 5),
                    };
                    result ^= 1;
                    result as i64
                }

                inline fn wrapping(a: $ty, b: $ty) -> [i64; 10] {
                    let n = b as u32;
                    [
                        a.wrapping_add(b) as i64, a.wrapping_sub(b) as i64,
                        a.wrapping_mul(b) as i64, a.wrapping_neg() as i64,
                        a.wrapping_shl(n) as i64, a.wrapping_shr(n) as i64,
                        a.rotate_left(n) as i64, a.rotate_right(n) as i64,
                        a.abs_diff(b) as i64, (a.min(b) ^ a.max(7)) as i64,
                    ]
                }

                inline fn checked(a: $ty, b: $ty) -> [Option<$ty>; 8] {
                    [
                        a.checked_add(b), a.checked_sub(b), a.checked_mul(b), a.checked_div(b),
                        a.checked_rem(b), a.checked_neg(), a.checked_shl(b as u32),
                        a.checked_shr(b as u32),
                    ]
                }

                inline fn limits(a: $ty, b: $ty) -> ([($ty, bool); 3], [$ty; 3]) {
                    (
                        [a.overflowing_add(b), a.overflowing_sub(b), a.overflowing_mul(b)],
                        [a.saturating_add(b), a.saturating_sub(b), a.saturating_mul(b)],
                    )
                }

                inline fn division(a: $ty = [9, 0, $ty::MAX, !8], b: $ty) -> [$ty; 4] {
                    [a.wrapping_div(b), a.wrapping_rem(b), a.div_euclid(b), a.rem_euclid(b)]
                }

                inline fn bits(a: $ty) -> ([u32; 3], Option<i8>, Option<u32>) {
                    let counts = [a.count_ones(), a.leading_zeros(), a.trailing_zeros()];
                    (counts, i8::try_from(a).ok(), u32::try_from(a).ok())
                }
            }
        }
    )*};
}

macro_rules! signed {
    ($($test:ident $ty:ident $unsigned:ident,)*) => {$(
        agree! {
            inline fn $test(op: u8 = 0..3, a: $ty) -> ([i64; 7], bool, bool) {
                // Native code takes the least number's `abs`, which panics only where overflow is checked.
                let has_abs = op == 1 && (a != $ty::MIN || cfg!(debug_assertions));
                let (first, bits) = (if op == 0 { -a } else if has_abs { a.abs() } else { a }, a.cast_unsigned());
                let numbers = [
                    first as i64, a.signum() as i64, a.wrapping_abs() as i64,
                    a.unsigned_abs() as i64, bits.cast_signed() as i64,
                    bits.wrapping_add_signed(a) as i64,
                    a.wrapping_add_unsigned($unsigned::MAX) as i64,
                ];
                (numbers, a.is_negative(), a.is_positive())
            }
        }
    )*};
}

macro_rules! floats {
    ($($ty:ident)*) => {$(
        mod $ty {
            casts!($ty);

            agree! {
                inline fn operators(a: $ty, b: $ty) -> [$ty; 7] {
                    let mut c = a;
                    c *= 0.1;
                    [a + b, a - b, a * b, a / b, a % b, -a, c]
                }

                inline fn exact_methods(a: $ty) -> ([$ty; 7], [bool; 3]) {
                    let again = $ty::from_bits(a.to_bits());
                    (
                        [a.abs(), a.sqrt(), a.floor(), a.ceil(), a.trunc(), a.round(), again],
                        [a.is_nan(), a.is_finite(), a.is_infinite()],
                    )
                }

                inline fn library_methods(a: $ty, b: $ty = [2.0, -0.5, $ty::NAN]) -> [$ty; 11] {
                    [
                        a.sin(), a.cos(), a.tan(), a.exp(), a.ln(), a.log2(), a.log10(),
                        a.powf(b), a.atan2(b), a.min(b), a.max(b),
                    ]
                }
            }
        }
    )*};
}

#[allow(clippy::unnecessary_cast, clippy::useless_conversion, reason = "each type gets every cast")]
mod each {
    integers!(i8 i16 i32 i64 isize u8 u16 u32 u64 usize);
    signed!(signs_i8 i8 u8, signs_i16 i16 u16, signs_i32 i32 u32, signs_i64 i64 u64, signs_isize isize usize,);
    floats!(f32 f64);
}

agree! {
    inline fn assigning_operators(op: u8 = 0..10, a: i16, b: i16) -> i16 {
        let mut x = a;
        match op {
            0 => x += b,
            1 => x -= b,
            2 => x *= b,
            3 => x /= b,
            4 => x %= b,
            5 => x <<= b,
            6 => x >>= b,
            7 => x &= b,
            8 => x |= b,
            _ => x ^= b,
        }
        x
    }

    inline fn shifts_by_another_type(op: u8 = 0..3, a: i32, n: i64 = [0, 5, 31, 32, -1, 1 << 32]) -> i64 {
        match op {
            0 => (a << n).into(),
            1 => i64::from(a) >> (n as i8),
            _ => i64::from((a as u8) << (n as u32)),
        }
    }

    inline fn booleans(a: bool, b: bool) -> ([bool; 7], u8, f64) {
        ([a & b, a | b, a ^ b, !a, a && !b, a || b, a == b], a as u8, f64::from(b))
    }

    inline fn characters(c: char, byte: u8) -> (u8, u32, char, bool) {
        (c as u8, u32::from(c), byte as char, c < char::from(byte))
    }

    inline fn literals(a: u64) -> (u64, i8, f32, u8, u64, i64) {
        (a ^ 0xffff_ffff_ffff_fffe, -128, 16_777_217.0, b'a', 5_000_000_000, !0u8 as i64)
    }

    inline fn references_as_operands(a: i32, b: i32) -> (i32, bool, i32) {
        let (p, q) = (&a, &b);
        let mut c = p ^ q;
        c &= q;
        (c, p < q, p.wrapping_add(*q))
    }

    inline fn methods_by_path(a: i64, b: i64) -> (i64, i64, f64) {
        (i64::wrapping_mul(a, b), std::cmp::max(a, b), f64::sqrt(a as f64))
    }

    mixed fn other_methods_are_native(a: i32, n: u32 = 0..4) -> (i32, i32, [u8; 4]) {
        (a.pow(n), a.clamp(-2, 2), a.to_le_bytes())
    }
}

agree! {
    inline fn three_way_comparisons(a: i8, b: i8) -> (Ordering, Ordering, Option<Ordering>, Ordering) {
        let (wide, borrowed) = (a as u64, &b);
        (a.cmp(&b), wide.cmp(&(b as u64)), borrowed.partial_cmp(&a), (a > 0).cmp(&(b > 0)))
    }

    inline fn partial_comparisons(a: f64, b: f64) -> (Option<Ordering>, Option<Ordering>) {
        (a.partial_cmp(&b), (a as f32).partial_cmp(&(b as f32)))
    }

    inline fn tests_of_an_ordering(a: i64 = -1..2) -> ([bool; 6], bool, bool) {
        let order = a.cmp(&0);
        let tests = [order.is_eq(), order.is_ne(), order.is_lt(), order.is_le(), order.is_gt(), order.is_ge()];
        (tests, order == Ordering::Less, order != Ordering::Equal)
    }
}
