//! Running out of heap, and out of stack.

use std::panic::{AssertUnwindSafe, catch_unwind};

use holloway::gc::{self, Array, Exhausted, Frame, Gc, GcCell, Root};

use crate::{Value, apart, array, heap, node};

const MODES: [&str; 3] = ["limit=2m", "limit=2m,nursery=0", "limit=2m,stress=5000"];

#[track_caller]
fn exhaustion<R>(action: impl FnOnce() -> R) -> Exhausted {
    let panic = catch_unwind(AssertUnwindSafe(action)).err().expect("something runs out");
    *panic.downcast().unwrap()
}

/// Fills slots until the heap is full. They do not refer to each other, so a stale word keeps only one.
fn hoard<T: gc::Trace + Copy>(slots: &[GcCell<Option<T>>], make: fn() -> T) {
    for slot in slots {
        slot.set(Some(make()));
        gc::poll();
    }
}

#[test]
fn a_full_heap_is_reported_at_a_poll_and_can_be_used_again() {
    for settings in MODES {
        let _heap = heap(settings);
        let slots = Array::filled((), 10_000, GcCell::new(None));
        for _ in 0..3 {
            assert_eq!(exhaustion(|| hoard(&slots, || array(60))), Exhausted::Heap);
            let used = gc::statistics().used_bytes;
            assert!((2 << 20..3 << 20).contains(&used), "{settings}: {used}");

            // A handler has room to work in before it lets go.
            node(0, Value::Nil);
            gc::poll();
            slots.iter().for_each(|slot| slot.set(None));
            hoard(&slots[..1500], || array(60));
        }
    }
}

#[test]
fn garbage_does_not_count_even_if_it_has_finalisers() {
    for settings in MODES {
        let _heap = heap(settings);
        let slots = Array::filled((), 150, GcCell::new(None));
        for _ in 0..20 {
            hoard(&slots, || {
                let made = Array::filled((), 1000, 0_u64);
                gc::finalise(made, |_| ());
                made
            });
        }
    }
}

#[test]
fn what_objects_own_outside_the_heap_counts() {
    for settings in MODES {
        let _heap = heap(settings);
        let slots = Array::filled((), 100, GcCell::new(None));
        let make = || Gc::new(String::with_capacity(100_000));
        assert_eq!(exhaustion(|| hoard(&slots, make)), Exhausted::Heap);
    }
}

#[test]
fn an_array_that_can_never_fit_fails_at_once() {
    for settings in MODES {
        let _heap = heap(settings);
        for length in [1 << 20, usize::MAX / 16, usize::MAX] {
            assert_eq!(exhaustion(|| array(length)), Exhausted::Heap);
            assert_eq!(exhaustion(|| Frame::new((), length, Value::Nil)), Exhausted::Heap);
        }
        gc::poll();
    }
}

#[test]
fn native_code_may_go_far_past_the_limit_between_polls() {
    for settings in MODES {
        let _heap = heap(settings);
        let all = apart(|| {
            Root::new(Vec::from_iter((0..2000).map(|_| Array::filled((), 200, [0_u64; 8]))))
        });
        apart(|| drop(all));
        gc::poll();
        assert!(gc::statistics().used_bytes < 1 << 20);
    }
}

#[test]
fn extreme_settings_work() {
    for settings in ["nursery=1", "nursery=3g,limit=3g", "limit=4000", "stress=1,nursery=1"] {
        let _heap = heap(settings);
        for number in 0..300 {
            let made = node(number, Value::Array(array(3)));
            gc::poll();
            assert_eq!(made.number, number);
        }
    }
}

#[test]
fn a_full_stack_is_reported_at_a_poll() {
    fn descend(depth: usize) -> usize {
        let frame = Frame::new(depth, 2, Value::Nil);
        gc::poll();
        if depth == usize::MAX { 0 } else { descend(depth + 1) + frame.head() }
    }
    for settings in ["", "nursery=0", "stress=10"] {
        let _heap = heap(settings);
        assert_eq!(exhaustion(|| descend(0)), Exhausted::Stack);
        gc::poll();
    }
}

#[test]
fn the_limit_can_be_lowered_and_raised_again() {
    for settings in MODES {
        let _heap = heap(settings);
        let slots = Array::filled((), 2000, GcCell::new(None));
        hoard(&slots[..1000], || array(60));
        gc::set_limit(500_000);
        assert_eq!(
            (gc::limit(), exhaustion(|| hoard(&slots, || array(60)))),
            (500_000, Exhausted::Heap)
        );
        gc::set_limit(usize::MAX);
        assert_eq!(gc::limit(), 2 << 20);
        hoard(&slots, || array(60));
    }
}

#[test]
fn garbage_is_collected_to_make_room() {
    for settings in MODES {
        crate::on_clean_stack(settings, || {
            let make = || Array::filled((), 1_500_000, 0_u8);
            let kept = apart(|| Root::new(make()));
            assert!(
                gc::make_room(100_000) && !gc::make_room(1_500_000) && !gc::make_room(usize::MAX)
            );
            apart(|| drop(kept));
            for _ in 0..5 {
                crate::scrub();
                assert!(gc::make_room(1_500_000));
                apart(|| _ = make());
            }
        });
    }
}
