//! Guests that declare their frames exact. Each test has a thread, and so a declaration, of its own.

use std::cell::Cell;
use std::hint::black_box;
use std::ops::ControlFlow;
use std::rc::Rc;

use holloway::gc::{self, Ephemeron, Frame, Gc, GcCell, Interrupt, Root, Trace, Weak};
use holloway::{Jit, jit, loop_header, merge_point};

use crate::harness::{compare_on_heap, observe};

#[derive(Clone, Copy, Jit, Trace)]
#[repr(u8)]
enum Value {
    Nil,
    Integer(i64),
    Box(Gc<GcCell<Value>>),
}

/// The head is the count of live slots.
type Locals = Frame<Value, usize>;

fn declare() {
    Locals::declare_exact(|frame| {
        (frame.head()..frame.len()).for_each(|at| frame.set(at, Value::Nil))
    });
}

thread_local! {
    static FINALISED: Cell<i64> = const { Cell::new(0) };
}

/// An object whose finaliser adds its weight to [`FINALISED`].
fn mortal(weight: i64) -> Value {
    let object = Gc::new(GcCell::new(Value::Integer(weight)));
    gc::finalise(object, |object| FINALISED.set(FINALISED.get() + content(Value::Box(object))));
    Value::Box(object)
}

fn content(value: Value) -> i64 {
    match value {
        Value::Nil => 0,
        Value::Integer(number) => number,
        Value::Box(object) => content(object.get()),
    }
}

fn finalised() -> i64 {
    FINALISED.get()
}

/// Makes garbage until so much weight has been finalised.
#[jit]
fn wait(weight: i64, frame: Locals) -> i64 {
    loop {
        merge_point!();
        frame.set(1, Value::Box(Gc::new(GcCell::new(Value::Nil))));
        if finalised() >= weight {
            return content(frame.get(0));
        }
        loop_header!();
    }
}

#[test]
fn a_stale_word_and_a_dead_slot_keep_nothing_from_its_finaliser() {
    declare();
    compare_on_heap(|| {
        FINALISED.set(0);
        (0..10).for_each(|_| _ = wait(0, Frame::new(2, 3, Value::Nil)));
        let (frame, outer) = (Frame::new(2, 3, Value::Nil), Locals::new(1, 2, Value::Nil));
        let (stale, rooted) = (mortal(1), Root::new(mortal(1000)));
        // The way to each live object leads through one that the stack pins in the nursery.
        let pinned = [100, 200].map(|weight| Value::Box(Gc::new(GcCell::new(mortal(weight)))));
        frame.set(0, pinned[0]);
        frame.set(2, mortal(2));
        outer.set(0, pinned[1]);
        outer.set(1, mortal(4));
        assert_eq!(outer.expose(|frame| wait(7, frame), frame), 100);
        assert_eq!((finalised(), content(black_box(stale)), content(*rooted)), (7, 1, 1000));
        black_box(pinned);
    });
}

#[test]
fn an_old_object_keeps_a_pinned_young_one() {
    declare();
    compare_on_heap(|| {
        FINALISED.set(0);
        let old = Root::new(Gc::lasting(GcCell::new(Value::Nil)));
        let pinned = Value::Box(Gc::new(GcCell::new(mortal(100))));
        old.set(pinned);
        for round in 1..4 {
            mortal(1);
            wait(round, Frame::new(2, 2, Value::Nil));
        }
        assert_eq!((finalised(), content(black_box(pinned))), (3, 100));
    });
}

#[test]
fn what_only_the_stack_holds_stays_whole_and_is_counted_apart() {
    declare();
    crate::harness::switch_off();
    // SAFETY: every reference is on the stack or rooted.
    let _heap = unsafe { gc::Heap::new(&holloway::Config::default().with_gc("stress=9").unwrap()) };
    let key = Root::new(mortal(1));
    let entry = Ephemeron::new(*key, gc::Array::filled((), 100_000, 7_u8));
    let (unrooted, kept) = (Gc::new(5), Locals::new(1, 1, mortal(2)));
    let weak = (Weak::new(unrooted), Weak::new(kept.get(0)));
    kept.expose(|()| gc::collect(), ());
    assert!(weak.0.get().is_none() && weak.1.get().is_some());
    assert_eq!((*black_box(unrooted), entry.get().unwrap().1[99_999]), (5, 7));
    let statistics = gc::statistics();
    assert!(statistics.lingering_bytes > 100_000);
    assert!(statistics.used_bytes - statistics.lingering_bytes < 1000, "{statistics:?}");
}

/// Each level has a live object that compiled code knows as a constant, and a dead one.
#[jit]
fn descend(depth: usize, turns: i64, frame: Locals) -> i64 {
    loop {
        merge_point!(green(depth));
        let Value::Integer(turn) = frame.get(1) else { unreachable!() };
        if let Value::Box(object) = frame.get(0) {
            frame.set(0, Value::Box(holloway::hint::promote(object)));
        }
        frame.set(2, mortal(1));
        frame.expose(call, (depth, turn + 1 == turns));
        frame.set(2, Value::Nil);
        frame.set(1, Value::Integer(turn + 1));
        if turn + 1 == turns {
            return finalised();
        }
        loop_header!();
    }
}

#[jit]
fn call((depth, is_last): (usize, bool)) -> i64 {
    if depth == 0 {
        holloway::hint::conditional_call(is_last, |()| gc::collect(), ());
        return 0;
    }
    let frame = Frame::new(2, 3, Value::Integer(0));
    frame.set(0, mortal(1 << 32));
    descend(depth - 1, if is_last { 30 } else { 1 }, frame)
}

#[test]
fn compiled_frames_count_as_native_ones_do() {
    declare();
    compare_on_heap(|| {
        FINALISED.set(0);
        let seen = call((2, true));
        // All but the objects of the last two calls.
        assert_eq!((seen >> 32, seen & 0xffff), (29, 30 + 29 + 30));
    });
}

#[derive(Jit)]
#[jit(opaque)]
struct Line(Interrupt);

fn raise(line: &Line) {
    line.0.raise();
}

#[jit]
fn spin(interrupt: &Line, frame: Locals) {
    loop {
        merge_point!();
        let Value::Integer(turn) = frame.get(0) else { return };
        frame.set(0, Value::Integer(turn + 1));
        holloway::hint::conditional_call(turn == 50, raise, interrupt);
        loop_header!();
    }
}

#[test]
fn the_interrupt_hook_sees_the_frame_that_polled() {
    declare();
    let seen = Rc::new(Cell::new(0));
    let report = seen.clone();
    let interrupt = Line(Interrupt::new(move || {
        Locals::each_exposed(|frame| {
            report.set(content(frame.get(0)));
            frame.set(0, Value::Nil);
            ControlFlow::Break(())
        });
    }));
    compare_on_heap(|| {
        spin(&interrupt, Frame::new(1, 1, Value::Integer(0)));
        assert!((51..55).contains(&seen.take()));
    });
}

#[test]
fn dead_slots_are_no_part_of_a_loops_shape() {
    declare();
    let ((), report) = observe("", || {
        // SAFETY: every reference is on the stack.
        let _heap = unsafe { gc::Heap::new(&holloway::Config::default()) };
        for dead in [Value::Nil, Value::Integer(1), Value::Box(Gc::new(GcCell::new(Value::Nil)))] {
            let frame = Frame::new(1, 2, dead);
            frame.set(0, Value::Integer(0));
            count(frame);
        }
    });
    assert_eq!(report.compiled("loop").len(), 1);
}

#[jit]
fn count(frame: Locals) {
    loop {
        merge_point!();
        let Value::Integer(turn @ ..20) = frame.get(0) else { return };
        frame.set(0, Value::Integer(turn + 1));
        loop_header!();
    }
}

#[jit]
fn second_slot(frame: Locals) -> i64 {
    merge_point!();
    content(frame.get(1))
}

#[test]
fn a_frame_is_not_tidied_by_a_head_that_is_stale_at_its_portals_entry() {
    declare();
    let interrupt = Interrupt::new(gc::collect);
    compare_on_heap(|| {
        for _ in 0..10 {
            FINALISED.set(0);
            let frame = Frame::new(1, 2, Value::Nil);
            frame.set(1, mortal(5));
            interrupt.raise();
            assert_eq!((second_slot(frame), finalised()), (5, 0));
            gc::collect();
        }
    });
}
