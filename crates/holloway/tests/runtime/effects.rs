//! What survives a call that the tracer does not follow.

use std::cell::Cell;

use holloway::jit;

use crate::harness::{State, compare, observe};

thread_local! {
    static CALLS: Cell<u32> = const { Cell::new(0) };
}

/// Gives its argument, and counts the call.
fn counted(value: i64) -> i64 {
    CALLS.set(CALLS.get() + 1);
    value
}

/// How often `program` calls [`counted`] under the JIT.
fn calls(program: impl Fn() -> State) -> u32 {
    CALLS.set(0);
    observe("", program);
    CALLS.get()
}

#[jit]
fn fill_cells(state: &mut State, value: i64) {
    for index in 0..8 {
        state.cells[index] = value;
    }
}

#[jit]
fn fill_float(state: &mut State, value: i64) {
    for _ in 0..2 {
        state.float += value as f64;
    }
}

#[test]
fn a_load_survives_a_call_whose_graph_cannot_write_it() {
    let report = compare(repeat!(|state, turn| {
        fill_float(state, turn);
        state.sum += state.factor;
    }));
    report.body().assert_counts(&[("call", 1), ("raw_load", 0)]);
}

#[test]
fn a_load_is_made_again_after_a_call_that_can_write_it() {
    #[jit]
    fn through_another(state: &mut State, value: i64) {
        for _ in 0..1 {
            fill_cells(state, value);
        }
    }
    compare(repeat!(|state, turn| {
        state.sum += state.cells[2];
        through_another(state, turn);
        state.sum += state.cells[2] * 3;
    }));
}

#[test]
fn a_store_is_made_before_a_call_that_can_read_it() {
    #[jit]
    fn total(cells: &[i64]) -> i64 {
        let mut total = 0;
        for cell in cells {
            total += *cell;
        }
        total
    }
    compare(repeat!(|state, turn| {
        state.cells[1] = turn;
        state.sum += total(&state.cells);
        state.cells[1] = 0;
        state.sum += total(&state.cells);
    }));
}

#[test]
fn a_call_whose_graph_touches_nothing_is_shared_and_needs_no_guard() {
    #[jit]
    fn digits(mut value: u64) -> i64 {
        let mut digits = 0_i64;
        while value > 0 {
            (value, digits) = (value >> 2, digits.wrapping_add(1));
        }
        digits
    }
    let report = compare(repeat!(|state, turn| {
        state.sum += digits(turn as u64) * digits(turn as u64) + digits(1000);
    }));
    report.body().assert_counts(&[("call", 1), ("guard_no_exception", 0)]);
}

#[test]
fn an_unknown_function_may_write_anything() {
    fn bump(state: &mut State) {
        state.factor += 1;
    }
    let report = compare(repeat!(|state, turn| {
        state.sum += state.factor;
        bump(state);
        state.sum += state.factor * turn;
    }));
    assert!(report.body().count("raw_load") >= 2);
}

#[test]
fn a_read_only_function_is_always_called_and_sees_each_store() {
    #[jit(read_only)]
    fn peek(state: &State) -> i64 {
        counted(state.sum % 10)
    }
    let program = repeat!(|state, turn| {
        state.sum += state.factor + turn;
        state.sum += peek(state);
    });
    compare(program).body().assert_counts(&[("call", 1), ("raw_load", 0)]);
    assert_eq!(calls(program), 100);
}

#[test]
fn an_elidable_function_is_shared_or_folded() {
    #[jit(elidable)]
    fn lookup(key: i64) -> i64 {
        counted(key * 11)
    }
    let shared = repeat!(|state, turn| {
        state.sum += lookup(turn) * lookup(turn);
    });
    compare(shared).body().assert_counts(&[("call", 1)]);
    let folded = repeat!(|state, turn| {
        state.sum += lookup(4) * turn;
    });
    assert!(!compare(folded).text().contains("call"));
    assert!(calls(folded) < 10);
}

#[test]
fn a_loop_invariant_function_is_called_once_in_a_run() {
    #[jit(loop_invariant)]
    fn setting() -> i64 {
        counted(12)
    }
    let program = repeat!(|state, turn| {
        state.sum += setting() * turn;
    });
    let report = compare(program);
    report.body().assert_counts(&[("call", 0)]);
    assert!(report.text().contains("call") && calls(program) < 10);
}
