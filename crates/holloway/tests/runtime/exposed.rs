//! Callees that read and change the frames of their callers.

use std::ops::ControlFlow;
use std::panic::{catch_unwind, resume_unwind};

use holloway::gc::{Frame, Gc, GcCell};
use holloway::{jit, loop_header, merge_point};

use crate::harness::compare_on_heap;

/// The slots count turns and sum results. The head is an object that only exits need.
type Locals = Frame<i64, Gc<GcCell<i64>>>;

/// The depth that is left, the turns of each level, and the turn of the outermost that meddles.
type Job = (usize, i64, i64);

/// Reads and changes every caller, and gives what it read.
fn meddle(turn: i64) -> i64 {
    let visit = |frame: &Locals| {
        frame.set(1, frame.get(1) + 1_000_000);
        frame.head().set(frame.head().get() + 1);
        frame.get(0)
    };
    // Each is asked for twice, and must be the same object both times.
    let seen = (0..).map_while(|level| Locals::exposed(level / 2, visit));
    let seen = seen.fold(0, |seen, turn| seen * 3 + turn);
    assert!(Frame::<u8>::exposed(0, |_| ()).is_none());
    if turn < 0 { resume_unwind(Box::new(seen)) } else { seen }
}

#[jit]
fn call((depth, turns, meddling): Job) -> i64 {
    match depth {
        0 if meddling != 0 => meddle(meddling),
        0 => 1,
        _ => run(depth, turns, meddling, Frame::new(Gc::new(GcCell::new(0)), 2, 0)),
    }
}

#[jit]
fn run(depth: usize, turns: i64, meddling: i64, frame: Locals) -> i64 {
    loop {
        merge_point!(green(depth));
        let (turn, counter) = (frame.get(0), Gc::new(GcCell::new(5)));
        frame.set_head(counter);
        let is_due = depth < 4 || turn >= meddling.abs();
        let inner_turns = if depth == 4 { 1 } else { 3 };
        let result = frame.expose(call, (depth - 1, inner_turns, meddling * i64::from(is_due)));
        frame.set(1, frame.get(1) + result + counter.get());
        frame.set(0, turn + 1);
        if turn + 1 == turns {
            return frame.get(1);
        }
        loop_header!();
    }
}

#[test]
fn an_exposed_frame_stays_in_registers() {
    let report = compare_on_heap(|| call((4, 100, 0)));
    assert!(report.text().contains("guard_not_forced"), "{}", report.text());
    for trace in report.events("compiled") {
        trace.operations().assert_counts(&[("new_array", 0)]);
    }
}

#[test]
fn a_callee_changes_frames_in_every_tier() {
    for first in [1, 2, 3, 4, 5, 12] {
        let report = compare_on_heap(|| call((4, 20, 0)) + call((4, 20, first)));
        assert!(report.statistics().guard_exits > 0);
    }
}

#[test]
fn a_trace_is_given_up_if_a_callee_reaches_its_frame() {
    let report = compare_on_heap(|| call((4, 20, 1)) + call((4, 400, 0)));
    assert!(report.aborted_for("reached one of its frames"));
}

#[test]
fn a_callee_that_forces_frames_may_then_panic() {
    compare_on_heap(|| {
        call((4, 100, 0));
        call((4, 100, 90));
        let payload = catch_unwind(|| call((4, 100, -50))).unwrap_err();
        (*payload.downcast::<i64>().unwrap(), Locals::exposed(0, |_| ()), call((4, 100, 90)))
    });
}

/// Recurses, and then has `walk` add 1 to so many frames. It gives the sum over all of them.
#[jit]
fn descend(depth: i64, reached: i64, frame: Frame<i64>) -> i64 {
    merge_point!();
    frame.expose(deeper, (depth - 1, reached)) + frame.get(0)
}

#[jit]
fn deeper((depth, reached): (i64, i64)) -> i64 {
    if depth < 0 { walk(reached) } else { descend(depth, reached, Frame::new((), 1, depth << 32)) }
}

fn walk(reached: i64) -> i64 {
    let mut level = 0;
    Frame::<i64>::each_exposed(|frame| {
        if level == reached {
            return ControlFlow::Break(());
        }
        assert_eq!(frame.get(0), level << 32);
        // The visitor may run the guest, and so compile.
        if level < 3 {
            call((4, 10, 0));
        }
        frame.set(0, frame.get(0) + 1);
        level += 1;
        ControlFlow::Continue(())
    });
    0
}

#[test]
fn a_walk_comes_to_each_frame_in_order_and_forces_no_more() {
    let exits = |reached| {
        let report = compare_on_heap(|| {
            (0..10).for_each(|_| _ = deeper((20, 0)));
            assert_eq!(deeper((300, reached)) as i32, reached.min(301) as i32);
        });
        report.statistics().guard_exits
    };
    assert!(exits(1000) > exits(4) + 50);
}
