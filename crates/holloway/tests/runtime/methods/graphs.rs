//! What the graph of a method has, and what it is spared.

use holloway::gc::{Array, Class, Object, Trace};
use holloway::{Jit, jit, promote};

use super::compare_methods;
use super::guest::Op::{self, *};
use super::guest::{Label, program};
use crate::harness::on_state;

pub const TURNS: i64 = 1100;

/// A loop round this body, which starts at instruction 1. Register 1 counts up to the argument, and
/// register 2 is the result. What comes `after` starts at 3 more than the body's length.
pub fn looping(body: &[Op], after: &[Op]) -> Vec<Op> {
    [&[Set(2, 0)], body, &[Next(1, 0, 1), Return(2)], after].concat()
}

/// Instructions for `start`, of which the last runs unless the divisor divides the count. Register 6 is 0.
pub fn unless_multiple(start: Label, divisor: i64, op: Op) -> [Op; 4] {
    [Modulo(3, 1, divisor), JumpIfLess(6, 3, start + 3), Jump(start + 4), op]
}

#[test]
fn paths_that_part_meet_again_in_one_graph() {
    let tests = (0..).zip([2, 3, 5, 7, 11, 13]);
    let tests = tests.flat_map(|(at, by)| unless_multiple(1 + 4 * at, by, Add(2, 2, 3)));
    let body: Vec<_> = tests.chain([Multiply(4, 2, 1), Modulo(2, 4, 1009)]).collect();
    let report = compare_methods(program(&looping(&body, &[]), TURNS));
    report.has_settled();
    // There are 64 ways through the body.
    let turn = report.method_at(1).loop_body();
    turn.assert_counts(&[("branch", 6), ("int_add_ovf", 6), ("call", 0), ("raw_load", 0)]);
    assert_eq!((report.statistics().traces, report.statistics().bridges), (0, 0));
}

#[jit(elidable)]
fn cube(number: i64) -> i64 {
    number * number * number
}

portal!(fn sum_cubes(state, turn, count: i64) {
    state.sum += cube(promote(turn % count));
});

#[test]
fn a_promotion_that_saw_a_few_values_has_a_constant_for_each() {
    for count in [1, 3] {
        let report = compare_methods(|| on_state(|state| sum_cubes(state, 0, TURNS, count)));
        report.has_settled();
        report.last_method().loop_body().assert_counts(&[("call", 0), ("guard_value", 1)]);
    }
}

#[test]
fn a_promotion_that_saw_many_values_goes_generic() {
    let report = compare_methods(|| on_state(|state| sum_cubes(state, 0, TURNS, 50)));
    report.has_settled();
    report.last_method().loop_body().assert_counts(&[("call", 1), ("guard_value", 0)]);
}

#[derive(Jit, Trace)]
struct Methods {
    scale: i64,
}

portal!(fn sum_scales(state, turn, objects: Array<Object<Methods>>) {
    let class = objects[turn as usize % objects.len()].class();
    state.sum += cube(class.data().scale);
});

#[test]
fn a_class_guard_is_an_inline_cache_for_a_few_classes_and_generic_for_many() {
    for (classes, calls) in [(3, 0), (20, 1)] {
        let report = compare_methods(|| {
            let object = |scale| Class::new(None, Methods { scale }).instantiate(());
            let objects = Array::from_slice((), &(0..classes).map(object).collect::<Vec<_>>());
            on_state(|state| sum_scales(state, 0, TURNS, objects))
        });
        report.has_settled();
        report.last_method().loop_body().assert_counts(&[("call", calls)]);
    }
}

#[test]
fn what_never_ran_is_an_exit() {
    // Only the last turn multiplies.
    let body = [Set(3, TURNS - 1), JumpIfLess(1, 3, 4), Multiply(2, 2, 1), Add(2, 2, 3)];
    let report = compare_methods(program(&looping(&body, &[]), TURNS));
    report.method_at(1).operations().assert_counts(&[("int_mul", 0)]);
    report.method_at(1).loop_body().assert_counts(&[("branch", 0), ("int_add_ovf", 1)]);
    assert_eq!(report.statistics().methods, 1);
}

#[test]
fn a_variable_whose_variant_varies_stays_unboxed_across_blocks() {
    let change = unless_multiple(2, 3, Make(4, 1, 3));
    let body = [&[Move(4, 1)], &change[..], &[Add(2, 2, 4)]].concat();
    let report = compare_methods(program(&looping(&body, &[]), TURNS));
    report.has_settled();
    report.method_at(1).loop_body().assert_counts(&[("new", 0), ("raw_", 0), ("call", 0)]);
}

#[test]
fn objects_that_meet_at_a_join_are_never_made() {
    let either = [Modulo(3, 1, 3), JumpIfLess(6, 3, 5), Make(4, 1, 5), Jump(6), Make(4, 3, 5)];
    let body = [&either[..], &[Multiply(4, 4, 1), Add(2, 2, 4)]].concat();
    let report = compare_methods(program(&looping(&body, &[]), TURNS));
    report.has_settled();
    report.method_at(1).loop_body().assert_counts(&[("new", 0), ("raw_", 0), ("call", 0)]);
}

#[test]
fn a_cell_that_one_path_writes_is_never_made() {
    let write = unless_multiple(2, 3, Fill(4, 3));
    let body = [&[Make(4, 1, 4)], &write[..], &[Open(4, 4), Add(2, 2, 4)]].concat();
    let report = compare_methods(program(&looping(&body, &[]), TURNS));
    report.has_settled();
    report.method_at(1).loop_body().assert_counts(&[("new", 0), ("raw_", 0)]);
}

#[test]
fn a_load_and_its_guard_are_not_repeated_after_a_join() {
    portal!(fn twice(state, turn, numbers: Array<i64>) {
        let index = turn as usize % 4;
        state.sum += numbers[index];
        if turn % 3 == 0 {
            state.sum ^= turn;
        }
        state.sum += numbers[index];
    });
    portal!(fn once(state, turn, numbers: Array<i64>) {
        state.sum += numbers[turn as usize % 4];
        if turn % 3 == 0 {
            state.sum ^= turn;
        }
        state.sum += turn;
    });
    let [twice, once] = [twice, once].map(|portal| {
        let numbers = || Array::from_slice((), &[3, 1, 4, 1]);
        let report = compare_methods(|| on_state(|state| portal(state, 0, TURNS, numbers())));
        let turn = report.last_method().loop_body();
        [turn.count("raw_load"), turn.count("guard")]
    });
    assert_eq!(twice, once);
}

#[test]
fn what_is_invariant_leaves_the_loop() {
    let add = unless_multiple(2, 2, Add(2, 2, 4));
    let body = [&[Multiply(4, 0, 0)], &add[..]].concat();
    let report = compare_methods(program(&looping(&body, &[]), TURNS));
    report.method_at(1).loop_body().assert_counts(&[("int_mul", 0)]);
    report.method_at(1).operations().assert_counts(&[("int_mul", 1)]);
}

/// Sums what this function, at instruction 5, gives for each count.
pub fn sum_of(function: &[Op]) -> Vec<Op> {
    looping(&[Call(3, 1, 5), Add(2, 2, 3)], function)
}

#[test]
fn a_small_callee_is_inlined_with_its_branches() {
    let function = [Modulo(1, 0, 3), JumpIfLess(2, 1, 8), Multiply(0, 0, 0), Return(0)];
    let report = compare_methods(program(&sum_of(&function), TURNS));
    report.has_settled();
    report.method_at(1).loop_body().assert_counts(&[("call", 0), ("new", 0), ("branch", 1)]);
}

#[test]
fn a_large_callee_is_called_directly() {
    let function = [[Multiply(1, 0, 0), Modulo(0, 1, 1009)].repeat(150), vec![Return(0)]].concat();
    let report = compare_methods(program(&sum_of(&function), 1000));
    report.has_settled();
    report.method_at(1).loop_body().assert_counts(&[("call", 1), ("new", 0), ("int_mul", 0)]);
    assert!(report.method_at(5).operations().count("int_mul") >= 150);
}

#[test]
fn a_callee_with_a_loop_is_called_directly() {
    let function = [Modulo(0, 0, 5), Add(2, 2, 1), Next(1, 0, 6), Return(2)];
    let report = compare_methods(program(&sum_of(&function), TURNS));
    report.has_settled();
    report.method_at(1).loop_body().assert_counts(&[("call", 1), ("new", 0)]);
}

#[test]
fn a_recursive_function_calls_itself_directly() {
    let fibonacci = [
        Set(1, 2),
        JumpIfLess(0, 1, 8),
        Set(1, -1),
        Add(0, 0, 1),
        Call(2, 0, 0),
        Add(0, 0, 1),
        Call(3, 0, 0),
        Add(0, 2, 3),
        Return(0),
    ];
    let report = compare_methods(program(&fibonacci, 17));
    report.has_settled();
    report.method_at(0).operations().assert_counts(&[("call", 2), ("new", 0)]);
}
