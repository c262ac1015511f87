//! `Function`.

use std::cell::Cell;

use holloway::gc::{Array, Function, Gc, Trace};
use holloway::{Jit, jit};

use crate::harness::compare_on_heap;

type Step = Function<i64, i64, i64>;

#[derive(Jit, Trace)]
struct Counter(Cell<i64>);

/// The same in all but its type, so that an optimised build gives both functions one address.
#[derive(Jit, Trace)]
struct OtherCounter(Cell<i64>);

#[jit]
fn count(counter: Gc<Counter>, total: &mut i64, step: i64) -> i64 {
    counter.0.set(counter.0.get().wrapping_add(step));
    counter.0.get() ^ *total
}

#[jit]
fn count_other(counter: Gc<OtherCounter>, total: &mut i64, step: i64) -> i64 {
    counter.0.set(counter.0.get().wrapping_add(step));
    counter.0.get() ^ *total
}

#[jit]
fn twice(step: Gc<Step>, total: &mut i64, argument: i64) -> i64 {
    let once = step.call(total, argument);
    *total += 1;
    step.call(total, once % 10)
}

fn unmarked(offset: Gc<i64>, _: &mut i64, argument: i64) -> i64 {
    *offset + argument
}

fn counter() -> Step {
    Function::new(count, Gc::new(Counter(Cell::new(0))))
}

#[test]
fn a_call_guards_on_its_target_and_inlines_it() {
    let steps = || Array::from_slice((), &[counter(), counter()]);
    let report = compare_on_heap(looping!(steps: Array<Step> = steps(), |turn, sum| {
        let result = steps[turn as usize % 2].call(&mut sum, turn);
        sum += result % 100;
    }));
    report.body().assert_counts(&[("call", 0), ("guard_value", 1), ("guard_gc_type", 1)]);
    assert_eq!(report.statistics().bridges, 0);
}

#[test]
fn a_closure_that_is_made_to_be_called_is_never_allocated() {
    let report = compare_on_heap(looping!(|turn, sum| {
        let inner = Function::new(count, Gc::new(Counter(Cell::new(turn))));
        let result = Function::new(twice, Gc::new(inner)).call(&mut sum, 3);
        sum += result % 100;
    }));
    report.body().assert_counts(&[
        ("call", 0),
        ("new", 0),
        ("guard_value", 0),
        ("guard_gc_type", 0),
    ]);
}

#[test]
fn each_target_gets_a_bridge_and_one_that_is_not_marked_is_called() {
    let steps = || {
        let nested = Function::new(twice, Gc::new(counter()));
        Array::from_slice((), &[counter(), nested, Function::new(unmarked, Gc::new(9))])
    };
    let report = compare_on_heap(looping!(steps: Array<Step> = steps(), |turn, sum| {
        let result = steps[turn as usize % 3].call(&mut sum, turn);
        sum += result % 100;
    }));
    assert!((2..=4).contains(&report.statistics().bridges), "{:?}", report.statistics());
    assert!(report.text().contains("= call_"), "{}", report.text());
}

#[test]
fn functions_that_share_their_code_keep_their_types() {
    #[derive(Clone, Copy, Jit)]
    struct Pair(Array<Step>, Gc<Counter>, Gc<OtherCounter>);
    let pair = || {
        let (one, other) = (Gc::new(Counter(Cell::new(0))), Gc::new(OtherCounter(Cell::new(0))));
        let steps = [Function::new(count, one), Function::new(count_other, other)];
        Pair(Array::from_slice((), &steps), one, other)
    };
    compare_on_heap(looping!(pair: Pair = pair(), |turn, sum| {
        let (one, other) = (pair.1, pair.2);
        sum += one.0.get() + other.0.get();
        pair.0[turn as usize % 2].call(&mut sum, turn);
        sum += one.0.get() - other.0.get();
    }));
}
