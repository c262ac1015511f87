//! `List`, and copies between arrays.

use holloway::gc::{Array, Gc, GcCell, List};

use crate::harness::compare_on_heap;
use crate::heap::{Value, natively, next_random, panic_message};

#[test]
fn a_list_agrees_with_a_vector() {
    natively(|| {
        let (list, mut model, mut random) = (List::new(), Vec::new(), fastrand::Rng::with_seed(1));
        for step in 0..3000 {
            let (index, item) = (random.usize(..=model.len()), Gc::new(step));
            let within = index < model.len();
            match random.u8(..40) {
                0..12 => (list.push(item), model.push(step)).0,
                12..20 => (list.insert(index, item), model.insert(index, step)).0,
                20..26 => assert_eq!(list.pop().as_deref(), model.pop().as_ref()),
                26..32 => assert_eq!(
                    list.remove(index).map(|gc| *gc),
                    within.then(|| model.remove(index))
                ),
                32..38 if within => (list.set(index, item), model[index] = step).0,
                38 if model.len() < 200 => (list.extend(list), model.extend_from_within(..)).0,
                39 => (list.truncate(index + 2), model.truncate(index + 2)).0,
                _ => assert_eq!(list.get(index).as_deref(), model.get(index)),
            }
            holloway::gc::poll();
            assert!(list.iter().map(|gc| *gc).eq(model.iter().copied()), "after step {step}");
            assert_eq!((list.len(), list.is_empty()), (model.len(), model.is_empty()));
        }
    });
}

#[test]
fn an_index_past_the_length_is_refused_though_there_is_room() {
    natively(|| {
        let list: List<i64> = (0..3).collect();
        list.push(3);
        assert_eq!((list.get(4), list.remove(4)), (None, None));
        assert_eq!(
            panic_message(|| list.set(4, 0)),
            "index 4 is out of range for a list of 4 items"
        );
        assert_eq!(
            panic_message(|| list.insert(5, 0)),
            "index 5 is out of range for a list of 4 items"
        );
    });
}

#[test]
fn push_pop_get_and_set_are_inline() {
    let report = compare_on_heap(
        looping!(list: List<Value> = [Value::boxed(1); 3].into_iter().collect(), |turn, sum| {
            let top = list.pop().expect("it is never empty");
            list.set(0, Value::boxed(turn));
            list.push(list.get(1).expect("it has two items"));
            list.set(1, list.get(0).expect("it has three items"));
            sum += top.number();
        }),
    );
    report.body().assert_counts(&[("call", 0), ("new", 1)]);
}

#[test]
fn growth_is_a_call_in_a_bridge() {
    let report =
        compare_on_heap(looping!(list: List<Value> = List::with_capacity(10), |turn, sum| {
            list.push(Value::boxed(turn));
            sum += list.get(turn as usize / 2).expect("it has been pushed").number();
        }));
    report.body().assert_counts(&[("call", 0)]);
    assert_eq!(report.compiled("bridge")[0].operations().count("call"), 1);
}

#[test]
fn a_list_that_stays_in_the_trace_is_never_allocated() {
    let report = compare_on_heap(looping!(|turn, sum| {
        let list = List::new();
        list.push(Value::Int(turn));
        list.push(Value::boxed(sum % 100));
        list.extend(list);
        sum += list.pop().expect("it has four items").number() + list.len() as i64;
        let numbers = List::with_capacity(1);
        numbers.push(turn);
        numbers.insert(0, list.get(0).expect("it has three items").number());
        numbers.extend(numbers);
        sum += numbers.remove(1).expect("it has four items") * numbers.pop().expect("it has three");
    }));
    report.body().assert_counts(&[("new", 0), ("call", 0), ("copy", 0), ("raw_store", 0)]);
}

#[test]
fn lists_compare_by_identity_without_a_call() {
    let report = compare_on_heap(looping!(list: List<i64> = List::new(), |turn, sum| {
        let other = if turn < 90 { list } else { List::new() };
        sum += i64::from(other == list) + 2 * i64::from(list != List::new());
    }));
    report.body().assert_counts(&[("call", 0), ("new", 0)]);
}

#[test]
fn random_changes_give_the_same_list_in_compiled_code() {
    compare_on_heap(looping!(600, list: List<Value> = List::new(), |turn, sum| {
        sum = next_random(sum);
        let index = (sum >> 8) as usize % (list.len() + 1);
        let item = if sum & 64 == 0 { Value::Int(turn) } else { Value::boxed(turn) };
        let mut seen = None;
        match sum % 16 {
            0..=3 => list.push(item),
            4..=6 => list.insert(index, item),
            7 | 8 => seen = list.pop(),
            9 | 10 => seen = list.remove(index),
            11 if index < list.len() => list.set(index, item),
            12 if list.len() < 40 => list.extend(list),
            13 => list.truncate(index + 20),
            _ => seen = list.get(index),
        }
        sum += seen.unwrap_or(Value::Nil).number() + list.len() as i64;
    }));
}

type Cells = Array<GcCell<Value>>;

#[test]
fn an_overlapping_copy_keeps_young_objects_alive_in_an_old_array() {
    // So long an array is never in the nursery.
    let cells = || Array::filled((), 5000, GcCell::new(Value::Nil));
    let report = compare_on_heap(looping!(cells: Cells = cells(), |turn, sum| {
        cells[0].set(Value::boxed(turn));
        GcCell::copy_slice(&cells[40..], &cells[..4960]);
        sum += cells[4000].get().number() + cells[400].get().number();
    }));
    report.body().assert_counts(&[("call", 0), ("copy_items", 1)]);
}

#[test]
fn a_copy_between_unequal_lengths_panics() {
    natively(|| {
        let cells = Array::filled((), 3, GcCell::new(0));
        let copy = || GcCell::copy_slice(&cells[1..], &cells);
        assert_eq!(panic_message(copy), "cannot copy 3 cells to 2");
    });
}
