//! The functions of `holloway::hint`.

use holloway::hint::*;
use holloway::{Frozen, Jit, jit};

use crate::harness::{State, compare, observe, on_state};

#[test]
fn a_promoted_integer_is_a_constant_with_a_bridge_for_each_value() {
    let report = compare(repeat!(|state, turn| {
        let factor = promote(state.factor);
        state.sum ^= factor * factor + turn;
    }));
    report.body().assert_counts(&[("int_mul", 0)]);
    let report = compare(repeat!(|state, turn| {
        state.sum += promote((turn % 3) as i8 - 1) as i64 * turn;
    }));
    assert!(report.statistics().bridges >= 2 && report.statistics().guard_exits < 15);
}

#[test]
fn a_promoted_float_is_guarded_by_its_bits() {
    portal!(fn invert(state, turn, floats: &[f64]) {
        let inverse = 1.0 / promote(floats[turn as usize % floats.len()]);
        state.sum = state.sum * 3 % 1009 + inverse as i32 as i64;
    });
    let report = compare(|| on_state(|state| invert(state, 0, 200, &[0.0, -0.0, f64::NAN, 0.25])));
    assert!(!report.text().contains("float_truediv") && report.statistics().guard_exits < 20);
}

#[test]
fn what_a_promoted_reference_leads_to_is_folded() {
    #[derive(Jit)]
    struct Shape {
        slots: Vec<usize>,
    }
    portal!(fn read(state, turn, shapes: &[Frozen<Shape>]) {
        let shape = promote(&shapes[turn as usize / 50]);
        state.sum += state.cells[shape.slots[1]];
    });
    let shapes = [2, 5].map(|slot| Frozen::new(Shape { slots: vec![0, slot] }));
    let report = compare(|| on_state(|state| read(state, 0, 100, &shapes)));
    // The one load left is of the shape's identity.
    assert!(report.body().count("raw_load") <= 1 && report.statistics().bridges > 0);
}

#[test]
fn a_promoted_string_is_guarded_by_its_text() {
    #[jit(elidable)]
    fn parse(text: &str) -> i64 {
        text.parse().unwrap_or(-1)
    }
    portal!(fn add(state, turn, text: &str) { state.sum += parse(promote_str(text)) * turn; });
    let run = |text: &str| on_state(|state| add(state, 0, 50, text));

    let copies = ["12"; 4].map(String::from);
    let report = compare(|| copies.each_ref().map(|copy| run(copy)));
    assert_eq!(report.text().matches("guard_no_exception").count(), 0, "`parse` is folded");
    assert!(report.statistics().bridges <= 1, "only the loop's end has one");
    compare(|| {
        let mut buffer = String::with_capacity(8);
        ["12", "34", "567", "", "12"].map(|text| {
            buffer.replace_range(.., text);
            run(&buffer)
        })
    });
}

#[test]
fn only_traced_code_is_jitted() {
    let program = repeat!(|state, turn| {
        state.sum += we_are_jitted() as i64;
    });
    assert_eq!(observe("off", program).0.sum, 0);
    assert_eq!(observe("", program).0.sum, 98);
}

#[test]
fn the_tracer_says_what_is_constant_and_what_is_virtual() {
    #[jit]
    fn local_is_virtual(pair: &[i64; 2]) -> i64 {
        is_virtual(pair) as i64
    }
    let program = repeat!(|state, turn| {
        state.cells[0] = is_constant(turn) as i64;
        state.cells[1] = is_constant(promote(state.factor) + 1) as i64;
        state.cells[2] = is_virtual(&state.cells) as i64;
        state.cells[3] = local_is_virtual(&[turn, turn]);
    });
    assert_eq!(observe("off", program).0.cells[..4], [0, 0, 0, 0]);
    assert_eq!(observe("", program).0.cells[..4], [0, 1, 0, 1]);
}

#[test]
fn a_pointer_that_is_assumed_not_null_is_not_tested() {
    portal!(fn tested(state, turn, pointers: &[*const i64]) {
        if !pointers[turn as usize].is_null() {
            state.sum ^= turn;
        }
    });
    portal!(fn assumed(state, turn, pointers: &[*const i64]) {
        let pointer = pointers[turn as usize];
        // SAFETY: each is the address of a number.
        unsafe { assume_non_null(pointer) };
        if !pointer.is_null() {
            state.sum ^= turn;
        }
    });
    let guards = |run: fn(&mut State, i64, i64, &[*const i64])| {
        compare(|| on_state(|state| run(state, 0, 50, &[&1_i64 as *const i64; 50])))
            .body()
            .count("guard")
    };
    assert_eq!(guards(assumed) + 1, guards(tested));
}

#[test]
fn a_value_that_is_kept_alive_is_computed() {
    let report = compare(repeat!(|state, turn| {
        keep_alive(turn.wrapping_mul(state.factor));
    }));
    report.body().assert_counts(&[("int_mul", 1), ("keepalive", 1)]);
}

#[test]
fn a_cold_path_is_never_compiled() {
    let report = compare(repeat!(|state, turn| {
        if turn % 5 == 0 {
            cold_path();
            state.float *= 1.5;
        }
        state.sum += turn;
    }));
    assert!(!report.text().contains("float_mul") && report.statistics().guard_exits >= 19);
}

#[test]
fn markers_stay_in_the_trace() {
    let report = compare(repeat!(|state, turn| {
        enter_function(42);
        debug_marker(7, turn);
        state.sum += turn;
        leave_function(42);
    }));
    report.body().assert_counts(&[
        ("enter_portal_frame", 1),
        ("jit_debug", 1),
        ("leave_portal_frame", 1),
    ]);
}

#[test]
fn a_conditional_call_needs_no_bridge() {
    fn bump(state: &mut State) {
        state.factor += 1;
    }
    let report = compare(repeat!(|state, turn| {
        conditional_call(turn % 3 == 0, bump, &mut *state);
        state.sum += state.factor;
    }));
    report.body().assert_counts(&[("cond_call", 1)]);
    assert_eq!((report.statistics().bridges, report.statistics().guard_exits), (0, 1));
}

#[test]
fn nor_does_one_with_a_value() {
    fn compute(turn: i64) -> usize {
        turn as usize + 1000
    }
    let report = compare(repeat!(|state, turn| {
        state.sum += conditional_call_value(turn as usize % 3, compute, turn) as i64;
        state.sum += conditional_call_value(5, compute, turn) as i64;
    }));
    report.body().assert_counts(&[("cond_call_value", 1)]);
    assert_eq!((report.statistics().bridges, report.statistics().guard_exits), (0, 1));
}

#[test]
fn the_timestamp_is_read_in_each_turn_without_a_call() {
    let report = compare(repeat!(|state, turn| {
        state.sum += (timestamp() != 0) as i64;
    }));
    report.body().assert_counts(&[("read_timestamp", 1), ("call", 0)]);
}
