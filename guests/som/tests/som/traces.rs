//! What is left in hot loops.

use holloway::testing::Operations;

use crate::harness::Mode;

/// Runs a class `Main`, and gives each turn of the loop in `method`.
#[track_caller]
fn hot_loop(method: &str, members: &str, expected: &str) -> Operations {
    let mode = Mode("tier=trace,threshold=20,function_threshold=1000,bridge_threshold=100", "");
    let run = mode.compare_main(members);
    run.prints(expected);
    let body = run.log.hot_loop(method);
    body.assert_counts(&[("jump", 1)]);
    body
}

/// The loop neither allocates nor calls.
const LEAN: [(&str, usize); 2] = [("new", 0), ("call", 0)];

#[test]
fn arithmetic_stays_in_registers() {
    let members = "run = ( | sum | sum := 0.0.
        1 to: 100 do: [ :i | sum := sum + (i * 0.5) ]. sum println )";
    let body = hot_loop("Main>>run", members, "2525.0\n");
    body.assert_counts(&LEAN);
    body.assert_counts(&[("raw_", 0), ("guard_value", 0), ("float_add", 1), ("float_mul", 1)]);
}

#[test]
fn a_boxed_temporary_is_not_allocated() {
    let members = "| x y | x = ( ^ x ) y = ( ^ y ) x: a y: b = ( x := a. y := b )
        + other = ( ^ Main new x: x + other x y: y + other y )
        run = ( | sum | sum := Main new x: 0 y: 0.
            1 to: 100 do: [ :i | sum := sum + (Main new x: i y: 1) ].
            (sum x + sum y) println )";
    let body = hot_loop("Main>>run", members, "5150\n");
    body.assert_counts(&LEAN);
    body.assert_counts(&[("raw_", 0), ("guard_value", 0)]);
}

#[test]
fn an_inlined_block_and_its_cells_are_not_allocated() {
    let members = "twice: block = ( block value: 1. block value: 2 )
        sumWith: i = ( | sum | sum := 0. self twice: [ :k | sum := sum + (k * i) ]. ^ sum )
        run = ( | total | total := 0.
            1 to: 100 do: [ :i | total := total + (self sumWith: i) ]. total println )";
    let body = hot_loop("Main>>run", members, "15150\n");
    body.assert_counts(&LEAN);
    body.assert_counts(&[("raw_", 0), ("guard_value", 0)]);
}

#[test]
fn a_non_local_return_costs_nothing() {
    let members = "call: block = ( block value. ^ 0 ) same: i = ( self call: [ ^ i ]. ^ 0 )
        run = ( | total | total := 0.
            1 to: 100 do: [ :i | total := total + (self same: i) ]. total println )";
    let body = hot_loop("Main>>run", members, "5050\n");
    body.assert_counts(&LEAN);
    body.assert_counts(&[("raw_", 0), ("guard_value", 0)]);
}

#[test]
fn a_monomorphic_send_leaves_one_guard_and_no_lookup() {
    let members = "weigh: i = ( ^ 2 * i )
        run = ( | all total | all := Array new: 100 withAll: [ Main new ]. total := 0.
            1 to: 100 do: [ :i | total := total + ((all at: i) weigh: i) ]. total println )";
    let body = hot_loop("Main>>run", members, "10100\n");
    body.assert_counts(&LEAN);
    // They are the item's tag, the item, and its class.
    body.assert_counts(&[("raw_load", 3), ("guard_value", 2)]);
}

#[test]
fn a_global_is_a_constant() {
    let members = "run = ( | total | system global: #Step put: 3. total := 0.
        100 timesRepeat: [ total := total + Step ]. total println )";
    let body = hot_loop("Main>>run", members, "300\n");
    body.assert_counts(&LEAN);
    body.assert_counts(&[("raw_", 0), ("guard_value", 0)]);
}

#[test]
fn each_caller_of_do_has_a_loop_with_its_block_inlined() {
    let members = "run = ( | ones total | ones := Array new: 100 withAll: 1. total := 0.
        ones do: [ :one | total := total + one ].
        ones do: [ :one | total := total - (3 * one) ]. total println )";
    hot_loop("Array>>do:", members, "-200\n").assert_counts(&LEAN);
    let mode = Mode("tier=trace,threshold=20,function_threshold=400,bridge_threshold=20", "");
    let run = mode.run_main(members);
    let compiled = run.log.events("compiled").into_iter();
    let in_do = compiled.filter(|event| event["location"].starts_with("Array>>do:"));
    assert_eq!(in_do.map(|event| &event["kind"]).collect::<Vec<_>>(), ["loop", "loop"]);
}

#[test]
fn reading_a_text_allocates_nothing() {
    let members = "run = ( | text count | text := ''. 50 timesRepeat: [ text := text + 'ab' ].
        (self spacesIn: text) println )
        spacesIn: text = ( | count | count := 0.
            1 to: text length do: [ :i | (text charAt: i) = ' ' ifTrue: [ count := count + 1 ] ].
            ^ count )";
    hot_loop("Main>>spacesIn:", members, "0\n").assert_counts(&LEAN);
}

#[test]
fn an_object_that_escapes_is_one_allocation() {
    let members =
        "| next value | next: list value: i = ( next := list. value := i ) value = ( ^ value )
        run = ( | all | all := Array new: 100.
            1 to: 100 do: [ :i | all at: i put: (Main new next: self value: i) ].
            all last value println )";
    hot_loop("Main>>run", members, "100\n").assert_counts(&[("new", 1), ("call", 0)]);
}
