//! `catch`, in traces and across their ends.

use std::any::Any;
use std::panic::resume_unwind;

use holloway::{catch, jit};

use crate::harness::{State, compare};

fn refuse_multiples(number: i64, of: i64) -> i64 {
    if number % of == 0 { resume_unwind(Box::new(number)) } else { number }
}

#[jit]
fn step((state, turn, period): (&mut State, i64, i64)) -> i64 {
    state.cells[0] += 1;
    let result = refuse_multiples(turn, period);
    state.cells[1] += 1;
    result
}

fn negated(payload: Box<dyn Any + Send>) -> i64 {
    -*payload.downcast::<i64>().unwrap()
}

#[test]
fn catch_leaves_nothing_in_a_trace_that_does_not_panic() {
    let report = compare(repeat!(|state, turn| {
        state.sum += catch(step, (&mut *state, turn, 1000), negated);
    }));
    report.body().assert_counts(&[("call", 1), ("guard_no_exception", 1)]);
}

#[test]
fn a_bridge_starts_at_a_pending_panic() {
    let report = compare(repeat!(|state, turn| {
        state.sum += catch(step, (&mut *state, turn, 7), negated);
    }));
    assert!(
        report.statistics().bridges > 0 && report.statistics().guard_exits < 6,
        "{:?}",
        report.statistics()
    );
}

#[test]
fn a_loop_that_mostly_panics_is_compiled() {
    let report = compare(repeat!(|state, turn| {
        let period = if turn < 50 { 1 } else { 2 };
        state.sum += catch(step, (&mut *state, turn, period), negated);
    }));
    report.body().assert_counts(&[("guard_exception", 1)]);
}

#[test]
fn what_is_in_flight_is_dropped_on_the_way_to_a_catch() {
    #[derive(holloway::Jit)]
    struct Counted<'a>(&'a std::cell::Cell<i64>);

    impl Drop for Counted<'_> {
        fn drop(&mut self) {
            self.0.set(self.0.get() + 1 + 100 * i64::from(std::thread::panicking()));
        }
    }

    fn consume(_: Counted, number: i64) -> i64 {
        number
    }

    #[jit]
    fn risky((drops, turn): (&std::cell::Cell<i64>, i64)) -> i64 {
        consume(Counted(drops), refuse_multiples(turn, 9))
    }

    portal!(fn count_drops(state, turn, drops: &std::cell::Cell<i64>) {
        state.sum += catch(risky, (drops, turn), negated);
    });
    compare(|| {
        let drops = std::cell::Cell::new(0);
        (crate::harness::on_state(|state| count_drops(state, 0, 100, &drops)), drops.get())
    });
}
