//! Each method means what Rust's operation does.

use holloway::ffi::CType;
use holloway::function::Type::{self, *};
use holloway::function::{Builder, Value};

use crate::{call, straight};

/// Compares methods with Rust on all pairs of some numbers.
macro_rules! check {
    ($ty:ty => $result:ty, $numbers:expr, |$a:ident, $b:ident| $($method:ident($($arg:literal),*) = $expected:expr,)*) => {$({
        let function = straight::<($ty, $ty), $result>(|f, p| vec![f.$method($(p[$arg]),*)]);
        for ($a, $b) in $numbers.into_iter().flat_map(|a: $ty| $numbers.map(|b: $ty| (a, b))) {
            let (found, expected): ($result, $result) = (call(&function, ($a, $b)), $expected as _);
            // As text, NaN equals itself and the zeros differ.
            assert_eq!(format!("{found:?}"), format!("{expected:?}"), "{}({}, {})", stringify!($method), $a, $b);
        }
    })*};
}

macro_rules! check_comparisons {
    ($ty:ty, $numbers:expr) => {
        check! { $ty => i32, $numbers, |a, b|
            eq(0, 1) = a == b, ne(0, 1) = a != b, lt(0, 1) = a < b,
            le(0, 1) = a <= b, gt(0, 1) = a > b, ge(0, 1) = a >= b,
        }
    };
}

macro_rules! check_integers {
    ($signed:ty, $unsigned:ty) => {
        let numbers = [0, 1, -1, 7, -100, 65, <$signed>::MIN, <$signed>::MAX];
        check_comparisons!($signed, numbers);
        check! { $signed => $signed, numbers, |a, b|
            add(0, 1) = a.wrapping_add(b), sub(0, 1) = a.wrapping_sub(b), mul(0, 1) = a.wrapping_mul(b),
            mul_high(0, 1) = (a as i128 * b as i128) >> <$signed>::BITS,
            div(0, 1) = if b == 0 { 0 } else { a.wrapping_div(b) },
            rem(0, 1) = if b == 0 { a } else { a.wrapping_rem(b) },
            and(0, 1) = a & b, or(0, 1) = a | b, xor(0, 1) = a ^ b, neg(0) = a.wrapping_neg(), not(0) = !a,
            shl(0, 1) = a.wrapping_shl(b as u32), shr(0, 1) = a.wrapping_shr(b as u32),
            select(0, 1, 0) = if a != 0 { b } else { a },
        }
        let numbers = numbers.map(|it| it as $unsigned);
        check! { $unsigned => $unsigned, numbers, |a, b|
            mul_high_unsigned(0, 1) = (a as u128 * b as u128) >> <$signed>::BITS,
            div_unsigned(0, 1) = a.checked_div(b).unwrap_or(0),
            rem_unsigned(0, 1) = a.checked_rem(b).unwrap_or(a),
            shr_unsigned(0, 1) = a.wrapping_shr(b as u32),
        }
        check! { $unsigned => i32, numbers, |a, b|
            lt_unsigned(0, 1) = a < b, le_unsigned(0, 1) = a <= b,
            gt_unsigned(0, 1) = a > b, ge_unsigned(0, 1) = a >= b,
        }
    };
}

macro_rules! check_floats {
    ($ty:ty) => {
        let numbers = [0.0, -0.0, 2.5, -1.5, 1e30, <$ty>::INFINITY, <$ty>::NAN];
        check_comparisons!($ty, numbers);
        check! { $ty => $ty, numbers, |a, b|
            add(0, 1) = a + b, sub(0, 1) = a - b, mul(0, 1) = a * b, div(0, 1) = a / b,
            neg(0) = -a, abs(0) = a.abs(), sqrt(0) = a.sqrt(),
            floor(0) = a.floor(), ceil(0) = a.ceil(), trunc(0) = a.trunc(),
        }
    };
}

#[test]
fn integers() {
    check_integers!(i32, u32);
    check_integers!(i64, u64);
}

#[test]
fn floats() {
    check_floats!(f32);
    check_floats!(f64);
}

#[test]
fn conversions_are_those_of_as() {
    macro_rules! check {
        ($method:ident, $narrow:ty, $wide:ty, $($numbers:expr),*) => {$({
            let each = |f: &mut Builder, p: &[Value]| [I32, I64, F32, F64].map(|to| f.$method(p[0], to)).into();
            let function = straight::<_, ($narrow, $wide, f32, f64)>(each);
            for x in $numbers {
                assert_eq!(call(&function, x), (x as _, x as _, x as _, x as _), "{x}");
            }
        })*};
    }
    check!(convert, i32, i64, [-5, i32::MAX], [-5, i64::MAX], [-2.5, 1e30_f32], [-2.5, 3e9, 0.1]);
    check!(convert_unsigned, u32, u64, [5, u32::MAX], [5, u64::MAX], [-2.5, 1e30_f32], [-2.5, 3e9]);

    let bits = straight(|f, p| p.iter().map(|&it| f.reinterpret(it)).collect());
    let expected = (1.5_f32.to_bits(), 2.5_f64.to_bits(), f32::from_bits(3), f64::from_bits(4));
    assert!(call::<_, (u32, u64, f32, f64)>(&bits, (1.5_f32, 2.5, 3, 4_u64)) == expected);
}

#[test]
fn a_narrow_constant_keeps_its_value_when_it_is_widened() {
    let function = straight::<i64, (i64, i64, i64)>(|f, p| {
        vec![f.add(p[0], -1), f.add(u32::MAX, p[0]), 7.into()]
    });
    assert_eq!(call(&function, 10), (9, i64::from(u32::MAX) + 10, 7));
}

#[test]
fn pointers() {
    let function = straight::<(*const u8, i32), (*const u8, usize, i32, *const u8)>(|f, p| {
        let moved = f.offset(p[0], p[1]);
        let address = f.convert(moved, Type::USIZE);
        vec![moved, address, f.eq(moved, p[0]), f.convert(address, Pointer)]
    });
    let middle = &raw const b"abcdef"[3];
    for step in [-2, 0] {
        let moved = middle.wrapping_offset(step as isize);
        assert_eq!(
            call(&function, (middle, step)),
            (moved, moved.addr(), (step == 0).into(), moved)
        );
    }
}

#[test]
fn memory_of_each_width() {
    macro_rules! check {
        ($($item:ident: $ty:ty as $held:ty = $number:expr;)*) => {$({
            let swap = straight::<(*mut $ty, i32, $held), $held>(|f, p| {
                let old = f.load(CType::$item, p[0], p[1]);
                f.store(CType::$item, p[0], p[1], p[2]);
                vec![old]
            });
            let (mut items, new): ([$ty; 3], $ty) = ([1 as _, $number, 3 as _], 9 as _);
            assert_eq!(call(&swap, (items.as_mut_ptr().wrapping_add(2), -1, new as _)), $number as $held);
            assert_eq!(items, [1 as _, new, 3 as _]);
        })*};
    }
    check! {
        I8: i8 as i32 = -100_i8;
        U8: u8 as i32 = 200_u8;
        I16: i16 as i32 = -30_000_i16;
        U16: u16 as i32 = 60_000_u16;
        I32: i32 as i32 = i32::MIN;
        U32: u32 as u32 = u32::MAX;
        I64: i64 as i64 = i64::MIN;
        U64: u64 as u64 = u64::MAX;
        F32: f32 as f32 = 1.5_f32;
        F64: f64 as f64 = 2.5_f64;
        Pointer: *const u8 as *const u8 = usize::MAX as *const u8;
    }
}

#[test]
fn accesses_of_any_types_may_overlap() {
    let function = straight::<*mut u32, (u32, u32)>(|f, p| {
        let before = f.load(CType::U32, p[0], 0);
        let inside = f.offset(p[0], 1);
        f.store(CType::U16, inside, 0, -1_i64);
        vec![before, f.load(CType::U32, p[0], 0)]
    });
    assert_eq!(call(&function, &mut 0), (0, 0x00ff_ff00));
}
