//! Where traces start, and what the tracer follows and folds.

use holloway::jit;

use crate::harness::{compare, compare_with, observe};
use crate::machine::IntOp::*;
use crate::machine::Op::{self, *};
use crate::machine::Test::*;
use crate::machine::program;

/// Sums the numbers below its argument.
pub const SUM: [Op; 4] = [Int(Add, 2, 2, 1), Step(1, 1), Jump(Less, 1, 0, 0), Return(2)];

pub const FIBONACCI: [Op; 9] = [
    Set(1, 2),
    Jump(Less, 0, 1, 8),
    Step(0, -1),
    Call(1, 0, 0),
    Step(0, -1),
    Call(2, 0, 0),
    Int(Add, 0, 1, 2),
    Return(0),
    Return(0),
];

/// A program that sums what this function, at instruction 5, gives for each number below its argument.
pub fn sum_of(function: &[Op]) -> Vec<Op> {
    let main = [Call(3, 1, 5), Int(Add, 2, 2, 3), Step(1, 1), Jump(Less, 1, 0, 0), Return(2)];
    [&main, function].concat()
}

#[test]
fn a_hot_loop_becomes_one_trace_without_its_dispatch() {
    let report = compare(program(&SUM, 1000));
    assert_eq!((report.statistics().traces, report.statistics().entries), (1, 1));
    report.body().assert_counts(&[
        ("int_add", 2),
        ("guard", 1),
        ("raw_load", 0),
        ("call", 0),
        ("jump", 1),
    ]);
}

#[test]
fn nothing_is_traced_below_the_threshold() {
    let traces = |turns| observe("threshold=50", program(&SUM, turns)).1.statistics().traces;
    assert_eq!([traces(45), traces(55)], [0, 1]);
}

#[test]
fn a_thread_that_installs_nothing_waits_for_the_default_threshold() {
    let traces = |turns| {
        program(&SUM, turns)();
        holloway::statistics().traces
    };
    std::thread::spawn(move || assert_eq!([traces(5), traces(100_000)], [0, 1])).join().unwrap();
}

#[test]
fn a_hot_function_is_traced_from_its_entry() {
    let square = program(&[Int(Multiply, 0, 0, 0), Return(0)], 9);
    let report = compare(|| (0..10).map(|_| square().0).sum::<i64>());
    report.compiled("function")[0].operations().assert_counts(&[
        ("int_mul", 1),
        ("finish", 1),
        ("guard", 0),
    ]);
    assert_eq!(report.statistics().guard_exits, 0);
}

#[test]
fn a_guest_call_is_inlined() {
    let report = compare(program(&sum_of(&[Int(Multiply, 0, 0, 0), Return(0)]), 100));
    report.body().assert_counts(&[("int_mul", 1), ("call", 0), ("guard", 1)]);
}

#[test]
fn an_inlined_function_that_loops_is_finished_by_a_call() {
    let callee = [Int(Add, 2, 2, 1), Step(1, 1), Jump(Less, 1, 0, 5), Return(2)];
    let report = compare(program(&sum_of(&callee), 60));
    let loops = report.compiled("loop");
    let at = |location| loops.iter().find(|it| it["location"] == location).unwrap().operations();
    assert!(at("instruction 0").count("call") > 0);
    assert_eq!(at("instruction 5").count("call"), 0);
}

#[test]
fn recursion_is_inlined_to_a_bounded_depth_even_across_bridges() {
    let bridges = compare(program(&FIBONACCI, 19)).statistics().bridges;
    assert!((1..20).contains(&bridges), "{bridges} bridges");
}

#[test]
fn constants_fold_while_recording() {
    let report = compare_with(
        "no-fold,no-rewrite,no-ranges,no-guards,no-peel",
        repeat!(|state, turn| {
            let factor = holloway::promote(state.factor);
            state.sum ^= if factor * factor > 40 { turn } else { 1 };
        }),
    );
    report.body().assert_counts(&[("int_mul", 0), ("int_gt", 0), ("guard_value", 1)]);
}

#[test]
fn reads_are_cached_while_recording() {
    let report = compare_with(
        "no-loads,no-cse,no-peel",
        repeat!(|state, turn| {
            state.sum = state.factor * turn + state.factor;
            state.cells[0] = state.sum;
        }),
    );
    report.body().assert_counts(&[("raw_load", 1)]);
}

#[test]
fn a_cached_read_does_not_survive_a_write_that_may_reach_it() {
    compare(repeat!(|state, turn| {
        let before = state.cells[1];
        state.cells[(turn & 7) as usize] = turn;
        state.sum += state.cells[1] * 3 - before;
    }));
}

#[test]
fn a_switch_guards_on_its_case_or_on_having_none() {
    #[jit]
    fn weight(key: i64) -> i64 {
        match key {
            -3 => 2,
            -2 => 3,
            0 => 5,
            1 => 7,
            4 => 11,
            _ => 1000,
        }
    }
    let report = compare(repeat!(|state, turn| {
        state.sum += weight(turn % 10 - 4) * turn;
    }));
    assert!(report.statistics().bridges >= 5);
}
