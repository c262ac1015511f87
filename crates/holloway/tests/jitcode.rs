//! What the codewriter makes of small functions, as printed jitcode.
//!
//! A line is `pc: results = operation(operands) -> target [live registers]`. Nothing here can
//! overflow, so the text is the same in every profile.

use holloway::{jit, loop_header, merge_point};

macro_rules! jitcode {
    ($(fn $name:ident($($params:tt)*) -> $result:ty { $($body:tt)* } $expected:literal)*) => {$(
        #[test]
        fn $name() {
            #[jit]
            #[allow(dead_code, reason = "only its twin is used")]
            fn subject($($params)*) -> $result { $($body)* }

            let text = holloway::__private::jitcode_text(__holloway_twin_subject()).unwrap();
            let expected: Vec<_> = $expected.trim().lines().map(str::trim).collect();
            assert!(text.lines().eq(expected), "the jitcode is:\n{text}");
        }
    )*};
}

jitcode! {
    fn copies_and_idle_casts_vanish(a: i64) -> i64 {
        let b = a;
        let (c, _) = (b as u64, b);
        c as i64 as u64 as i64
    }
    "
    0: return(i0)
    "

    fn constants_propagate(a: i64) -> i64 {
        let mut mask = 6;
        mask |= 1;
        if a < 0 { a & mask } else { a ^ (mask & 3) }
    }
    "
    0: unless int_lt(i0, 0) -> 3 [i0]
    1: i0 = int_and(i0, 7)
    2: goto -> 4
    3: i0 = int_xor(i0, 3)
    4: return(i0)
    "

    fn constant_exits_are_followed(a: i64) -> i64 {
        let mode = 2;
        match mode {
            1 => a & 1,
            2 if mode > 0 => a | 2,
            _ => a ^ 3,
        }
    }
    "
    0: i0 = int_or(i0, 2)
    1: return(i0)
    "

    fn a_test_after_a_join_is_decided_on_each_path(a: i64) -> i64 {
        let found = if a > 0 { Some(a) } else { None };
        found.unwrap_or(7)
    }
    "
    0: unless int_gt(i0, 0) -> 2 [i0]
    1: goto -> 3
    2: i0 = move(7)
    3: return(i0)
    "

    fn a_constant_on_the_left_is_turned_round(a: i64) -> bool {
        5 < a
    }
    "
    0: i0 = int_gt(i0, 5)
    1: return(i0)
    "

    fn a_comparison_fuses_and_is_constant_on_each_edge(a: i64, b: i64) -> (bool, i64) {
        let is_less = a < b;
        if is_less {
            return (is_less, a);
        }
        (is_less, b)
    }
    "
    0: unless int_lt(i0, i1) -> 3 [i0, i1]
    1: i2 = move(1)
    2: goto -> 5
    3: i2 = move(0)
    4: i0 = move(i1)
    5: return(i2, i0)
    "

    fn a_dense_match_is_a_switch(op: u8, a: i64) -> i64 {
        match op {
            1 => a & 1,
            2 | 5 => a | 2,
            3 => i64::from(op),
            _ => a,
        }
    }
    "
    0: switch(i0) {1: 1, 2: 3, 3: 5, 5: 3} -> 7 [i0, i1]
    1: i0 = int_and(i1, 1)
    2: goto -> 8
    3: i0 = int_or(i1, 2)
    4: goto -> 8
    5: i0 = move(3)
    6: goto -> 8
    7: i0 = move(i1)
    8: return(i0)
    "

    fn a_sparse_match_is_not(op: u32) -> bool {
        matches!(op, 1 | 100 | 10_000 | 1_000_000)
    }
    "
    0: unless int_eq(i0, 1) -> 2 [i0]
    1: goto -> 7
    2: unless int_eq(i0, 100) -> 4 [i0]
    3: goto -> 7
    4: unless int_eq(i0, 10000) -> 6 [i0]
    5: goto -> 7
    6: unless int_eq(i0, 1000000) -> 9 [i0]
    7: i0 = move(1)
    8: goto -> 10
    9: i0 = move(0)
    10: return(i0)
    "

    fn registers_have_three_kinds(scale: f64, items: &[f64; 2], n: i64) -> f64 {
        items[1] * scale + n as f64
    }
    "
    0: f3 = load(p2, 1)
    1: f1 = float_mul(f3, f1)
    2: f3 = cast_int_to_float(i0)
    3: f1 = float_add(f1, f3)
    4: return(f1)
    "

    fn a_snapshot_holds_only_what_is_live(a: i64, b: i64, c: i64, d: i64) -> i64 {
        if a ^ b > 0 {
            return c;
        }
        if d > 0 { b } else { 0 }
    }
    "
    0: i0 = int_xor(i0, i1)
    1: unless int_gt(i0, 0) -> 4 [i0, i1, i2, i3]
    2: i0 = move(i2)
    3: goto -> 8
    4: unless int_gt(i3, 0) -> 7 [i1, i3]
    5: i0 = move(i1)
    6: goto -> 8
    7: i0 = move(0)
    8: return(i0)
    "

    fn a_borrowed_local_stays_in_a_register(a: i64) -> i64 {
        let mut local = a;
        flip(&mut local);
        local
    }
    "
    0: i0 = int_xor(i0, -1)
    1: return(i0)
    "

    fn a_dispatch_loop_holds_its_state_once(mut pc: u32, mut a: i64, b: i64, c: f64) -> (i64, f64) {
        loop {
            merge_point!(green(pc));
            if a < 0 {
                return (b, c);
            }
            a ^= b;
            pc ^= 1;
            loop_header!();
        }
    }
    "
    0: i0 = promote(i0) [i0, i1, i2, f3]
    1: merge_point(i0, i1, i2, f3) [i0, i1, i2, f3]
    2: unless int_lt(i1, 0) -> 4 [i0, i1, i2, f3]
    3: return(i2, f3)
    4: i1 = int_xor(i1, i2)
    5: i0 = int_xor(i0, 1)
    6: loop_header()
    7: goto -> 0
    "
}

#[jit]
fn flip(n: &mut i64) {
    *n = !*n;
}
