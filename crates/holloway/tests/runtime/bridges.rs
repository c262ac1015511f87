//! Leaving compiled code at a guard, and the bridges that grow there.

use holloway::jit;

use crate::harness::{compare, compare_with, leaves, on_state};
use crate::machine::IntOp::*;
use crate::machine::Op::{self, *};
use crate::machine::Test::*;
use crate::machine::program;
use crate::traces::sum_of;

const NO_BRIDGES: &str = "bridge_threshold=4000000000";

#[jit]
fn inner(turn: i64) -> i64 {
    if turn % 5 == 0 { turn * 2 } else { -turn }
}

#[jit]
fn middle(turn: i64, scale: f64) -> (i64, f64) {
    let (kept, half) = (turn * 3, scale / 2.0);
    (inner(turn + 1) + kept, half + inner(turn) as f64)
}

#[jit]
fn outer(turn: i64, scale: f64) -> f64 {
    let kept = turn as u8;
    let (int, float) = middle(turn, scale);
    (int + kept as i64) as f64 + float
}

portal!(fn nested_helpers(state, turn) { state.float = outer(turn, state.float); });

/// Three functions, of which the innermost has a branch, and the others a value to keep.
const NESTED_CALLS: [Op; 13] = [
    Call(1, 0, 8),
    Int(Multiply, 0, 0, 1),
    Return(0),
    // At 8.
    Step(0, 3),
    Call(1, 0, 12),
    Int(Subtract, 0, 0, 1),
    Return(0),
    // At 12.
    Set(1, 3),
    Int(And, 2, 0, 1),
    Jump(Equal, 2, 1, 17),
    Step(0, 100),
    Return(0),
    Return(1),
];

#[test]
fn a_guard_fails_inside_inlined_helpers() {
    let report = compare_with(NO_BRIDGES, || on_state(|state| nested_helpers(state, 0, 100)));
    report.body().assert_counts(&[("call", 0)]);
    assert!(report.statistics().guard_exits >= 20);
}

#[test]
fn a_guard_fails_inside_inlined_portal_calls() {
    let report = compare_with(NO_BRIDGES, program(&sum_of(&NESTED_CALLS), 100));
    report.body().assert_counts(&[("call", 0)]);
    assert!(report.statistics().guard_exits >= 20);
}

#[test]
fn bridges_grow_inside_inlined_calls_and_end_the_exits() {
    for report in [
        compare(|| on_state(|state| nested_helpers(state, 0, 1000))),
        compare(program(&sum_of(&NESTED_CALLS), 1000)),
    ] {
        let root = report.compiled("loop")[0];
        let bridges = report.compiled("bridge");
        assert!(bridges.iter().any(|it| leaves(it, root) && it["jumps_to"] == root["id"]));
        assert!(report.statistics().guard_exits < 20, "{:?}", report.statistics());
    }
}

#[test]
fn nested_loops_are_joined_without_leaving_compiled_code() {
    let code = [
        Set(2, 0),
        Int(Xor, 3, 3, 1),
        Int(Add, 3, 3, 2),
        Step(2, 1),
        Jump(Less, 2, 0, 1),
        Step(1, 1),
        Jump(Less, 1, 0, 0),
        Return(3),
    ];
    let report = compare(program(&code, 200));
    let inner = &report.compiled("loop")[0];
    assert_eq!(inner["location"], "instruction 1");
    assert!(report.compiled("bridge").iter().any(|bridge| bridge["jumps_to"] == inner["id"]));
    assert!(report.statistics().entries < 10, "{:?}", report.statistics());
}

#[test]
fn an_overflow_is_a_guard_with_a_bridge() {
    let report = compare(repeat!(|state, turn| {
        state.sum ^= (turn % 4).checked_mul(i64::MAX / 2).unwrap_or(turn);
    }));
    assert!(
        report.text().contains("guard_no_overflow") && report.text().contains("guard_overflow")
    );
}

#[test]
fn a_million_exits_in_a_row_need_little_stack() {
    #[jit]
    fn count(mut turn: u32, mut odd: u32) -> u32 {
        loop {
            holloway::merge_point!();
            if turn == 0 {
                return odd;
            }
            holloway::hint::cold_path();
            (turn, odd) = (turn - 1, odd + (turn & 1));
            holloway::loop_header!();
        }
    }
    let exits = || compare_with("tier=auto", || count(1_000_100, 0)).statistics().guard_exits;
    let thread = std::thread::Builder::new().stack_size(256 << 10).spawn(exits).unwrap();
    assert!(thread.join().unwrap() >= 1_000_000);
}
