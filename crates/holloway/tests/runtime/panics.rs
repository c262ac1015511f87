//! A panic comes out of a portal with the payload and the state that it would have without the JIT.

use std::any::Any;
use std::cell::RefCell;
use std::panic::{AssertUnwindSafe, catch_unwind, panic_any};

use holloway::{Jit, jit};

use crate::harness::{Report, State, compare, compare_with, on_state};
use crate::machine::Op::*;
use crate::machine::{Area, IntOp, Memory, call};
use crate::traces::sum_of;

/// The text of a panic.
pub fn message(payload: Box<dyn Any + Send>) -> String {
    let literal = payload.downcast_ref::<&str>().map(|text| text.to_string());
    literal.unwrap_or_else(|| *payload.downcast().expect("the payload is text"))
}

#[derive(PartialEq, Debug)]
struct Payload(i64);

fn fail_at(turn: i64, fatal: i64) -> i64 {
    if turn == fatal { panic_any(Payload(turn)) } else { turn }
}

thread_local! {
    /// Each [`Witness`] that was dropped, and whether the thread was panicking then.
    static DROPS: RefCell<Vec<(i64, bool)>> = const { RefCell::new(Vec::new()) };
}

#[derive(Jit)]
struct Witness(i64);

impl Drop for Witness {
    fn drop(&mut self) {
        DROPS.with_borrow_mut(|drops| drops.push((self.0, std::thread::panicking())));
    }
}

/// While its second argument is computed, the first waits, and a panic must drop it.
fn witnessed<W>(_witness: W, value: i64) -> i64 {
    value
}

#[jit]
fn guarded(state: &mut State, turn: i64, fatal: i64) -> i64 {
    state.cells[0] = turn;
    // Its first failure is at turn 50, from where the blackhole makes the call.
    if turn >= 50 {
        state.cells[1] += 1;
    }
    witnessed(Witness(-turn), fail_at(turn, fatal))
}

portal!(fn failing(state, turn, fatal: i64) {
    state.sum += turn;
    state.factor = witnessed(Witness(turn), guarded(state, turn, fatal));
    state.sum += 1000;
});

/// Panics in this turn, and then runs again with the same JIT, without a panic.
fn panic_at(fatal: i64) -> Report {
    compare(|| {
        let mut state = State::new();
        let run = AssertUnwindSafe(|| failing(&mut state, 0, 100, fatal));
        let payload = catch_unwind(run).unwrap_err().downcast::<Payload>().unwrap();
        let again = on_state(|state| failing(state, 0, 100, -1));
        (payload, state, again, DROPS.take())
    })
}

#[test]
fn a_panic_while_tracing() {
    assert!(panic_at(2).aborted_for("a panic"));
}

#[test]
fn a_panic_in_compiled_code() {
    let report = panic_at(30);
    assert!(!report.aborted_for("a panic") && report.body().count("guard_no_exception") > 0);
}

#[test]
fn a_panic_in_the_blackhole() {
    assert!(!panic_at(50).aborted_for("a panic"));
}

#[test]
fn a_panic_before_a_bridge_while_tracing_it_and_in_it() {
    let interrupted = [51, 52, 53, 54, 70].map(|fatal| panic_at(fatal).aborted_for("a panic"));
    assert!(interrupted.contains(&true) && interrupted.last() == Some(&false), "{interrupted:?}");
}

#[test]
fn a_failed_bounds_check_unwinds_through_inlined_and_nested_portals() {
    let callees = [Call(1, 0, 7), Return(1), Store(Area::Words, 0, 0, 0), Return(0)];
    let code = holloway::Frozen::new(sum_of(&callees));
    for settings in ["", "threshold=1000", "threshold=1000,trace_limit=10"] {
        compare_with(settings, || {
            let mut memory = Memory::new();
            let panic = catch_unwind(AssertUnwindSafe(|| call(&code, 0, 100, &mut memory)));
            (message(panic.unwrap_err()), memory)
        });
    }
}

#[test]
fn a_division_by_zero_has_its_own_message() {
    let code =
        holloway::Frozen::new(sum_of(&[Step(0, -40), Int(IntOp::Divide, 0, 0, 0), Return(0)]));
    compare(|| message(catch_unwind(|| call(&code, 0, 100, &mut Memory::new())).unwrap_err()));
}

#[test]
fn a_destructor_may_run_a_portal_that_panics_and_catch_that() {
    #[derive(Jit)]
    struct Rerun(i64);
    impl Drop for Rerun {
        fn drop(&mut self) {
            let inner = catch_unwind(|| failing(&mut State::new(), 0, 100, self.0));
            assert_eq!(inner.unwrap_err().downcast_ref(), Some(&Payload(self.0)));
        }
    }
    portal!(fn outer(state, turn) { state.sum += witnessed(Rerun(20), fail_at(turn, 9)); });
    compare(|| {
        let panic = catch_unwind(|| outer(&mut State::new(), 0, 100));
        (panic.unwrap_err().downcast::<Payload>().unwrap(), DROPS.take())
    });
}
