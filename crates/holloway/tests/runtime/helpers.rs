//! Which calls the tracer follows.

use holloway::jit;

use crate::harness::{compare, on_state};

// An optimised build would give each of these small functions several addresses.
#[jit]
#[inline(never)]
fn double(value: i64) -> i64 {
    value * 2
}

#[jit]
#[inline(never)]
fn square(value: i64) -> i64 {
    value * value
}

fn unmarked(value: i64) -> i64 {
    value - 9
}

portal!(fn apply(state, turn, functions: &[fn(i64) -> i64]) {
    state.sum += functions[turn as usize % functions.len()](turn);
});

#[test]
fn a_marked_function_is_inlined_and_any_other_is_called() {
    let report = compare(repeat!(|state, turn| {
        state.sum += square(unmarked(turn));
    }));
    report.body().assert_counts(&[("int_mul", 1), ("call", 1), ("guard_no_exception", 1)]);
}

#[test]
fn an_indirect_call_is_guarded_and_inlined() {
    let report = compare(|| on_state(|state| apply(state, 0, 100, &[square, double])));
    assert!(report.statistics().bridges > 0 && report.text().contains("guard_value"));
    assert!(!report.text().contains("call"), "{}", report.text());
}

#[test]
fn an_indirect_call_of_an_unmarked_function_stays_a_call() {
    let report = compare(|| on_state(|state| apply(state, 0, 100, &[unmarked])));
    report.body().assert_counts(&[("call", 1)]);
    compare(|| on_state(|state| apply(state, 0, 100, &[unmarked, square, |value| -value])));
}

#[test]
fn a_function_with_a_loop_stays_a_call_unless_it_is_unroll_safe() {
    #[jit]
    fn power(base: i64, exponent: i64) -> i64 {
        let mut product = base;
        for _ in 1..exponent {
            product *= base;
        }
        product
    }
    #[jit(unroll_safe)]
    fn unrolled(base: i64, exponent: i64) -> i64 {
        let mut product = base;
        for _ in 1..exponent {
            product *= base;
        }
        product
    }
    let report = compare(repeat!(|state, turn| {
        state.sum += power(turn, 4);
    }));
    report.body().assert_counts(&[("call", 1), ("int_mul", 0)]);
    let report = compare(repeat!(|state, turn| {
        state.sum += unrolled(turn, 4);
    }));
    report.body().assert_counts(&[("call", 0), ("int_mul", 3)]);
    compare(repeat!(|state, turn| {
        state.sum += unrolled(turn, turn % 5);
    }));
}

#[test]
fn a_recursive_helper_is_inlined_to_a_bounded_depth() {
    #[jit]
    fn triangle(side: i64) -> i64 {
        if side == 0 { 0 } else { side + triangle(side - 1) }
    }
    let report = compare(repeat!(|state, turn| {
        state.sum += triangle(4) * turn;
    }));
    report.body().assert_counts(&[("call", 0)]);
    let report = compare(repeat!(|state, turn| {
        state.sum += triangle(turn + 30);
    }));
    report.body().assert_counts(&[("call", 1)]);
}

#[test]
fn dont_look_inside_keeps_a_call() {
    #[jit(dont_look_inside)]
    fn cube(value: i64) -> i64 {
        value * value * value
    }
    let report = compare(repeat!(|state, turn| {
        state.sum += cube(turn);
    }));
    report.body().assert_counts(&[("call", 1), ("int_mul", 0)]);
}

#[test]
fn look_inside_if_decides_at_each_call() {
    #[jit(look_inside_if = holloway::hint::is_constant(exponent))]
    fn power(base: i64, exponent: i64) -> i64 {
        let mut product = base;
        for _ in 1..exponent {
            product *= base;
        }
        product
    }
    let report = compare(repeat!(|state, turn| {
        state.sum += power(turn, 3) + power(2, turn & 7);
    }));
    report.body().assert_counts(&[("call", 1), ("int_mul", 2)]);
}
