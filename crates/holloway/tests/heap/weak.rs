//! Weak references, ephemerons and finalisers.

use std::cell::RefCell;
use std::hint::black_box;
use std::panic::catch_unwind;

use holloway::gc::{self, Array, Ephemeron, Frame, Gc, GcCell, Root, Weak};

use crate::{Node, Value, apart, churn, in_each_mode, leaf, node, numbers, on_clean_stack};

thread_local! {
    static FINALISED: RefCell<Vec<i64>> = const { RefCell::new(Vec::new()) };
}

fn note(node: Gc<Node>) {
    FINALISED.with_borrow_mut(|all| all.extend(numbers(Value::Node(node))));
}

#[inline(never)]
fn read(weak: Weak<Value>) -> Option<Vec<i64>> {
    weak.get().map(numbers)
}

#[test]
fn a_weak_reference_lasts_as_long_as_its_object() {
    in_each_mode(|| {
        let strong = apart(|| Root::new(leaf(1)));
        let (weak, number) = (apart(|| Weak::new(*strong)), Weak::new(Value::Integer(2)));
        churn();
        gc::collect();
        assert_eq!(read(weak), Some(vec![1]));
        apart(|| drop(strong));
        gc::collect();
        assert_eq!((read(weak), number.get()), (None, Some(Value::Integer(2))));
    });
}

#[test]
fn what_finished_calls_left_on_the_stack_keeps_nothing_alive() {
    fn litter(depth: u32, value: Value) {
        black_box(&mut [value; 8]);
        if depth != 0 {
            litter(depth - 1, black_box(value));
        }
    }
    in_each_mode(|| {
        let weak = apart(|| {
            let value = leaf(1);
            litter(100, value);
            Weak::new(value)
        });
        gc::collect();
        assert_eq!(read(weak), None);
    });
}

#[test]
fn the_stack_can_be_ignored_and_what_it_holds_is_still_intact() {
    in_each_mode(|| {
        let (local, rooted) = (node(1, leaf(2)), node(3, leaf(4)));
        let (frame, _root) = (Frame::new((), 1, leaf(5)), Root::new(rooted));
        let values = [Value::Node(local), local.next.get(), frame.get(0), rooted.next.get()];
        let weak = values.map(Weak::new);
        gc::finalise(local, note);
        gc::collect();
        assert!(weak.iter().all(|weak| weak.get().is_some()) && FINALISED.take().is_empty());

        gc::collect_ignoring_stack();
        churn();
        assert_eq!(weak.map(read), [None, None, None, Some(vec![4])]);
        assert_eq!(FINALISED.take(), [1, 2]);
        assert_eq!(values.map(numbers), [vec![1, 2], vec![2], vec![5], vec![4]]);
    });
}

#[test]
fn a_program_that_waits_for_a_collection_gets_one() {
    in_each_mode(|| {
        let strong = apart(|| Root::new(leaf(1)));
        let weak = apart(|| Weak::new(*strong));
        gc::collect();
        apart(|| drop(strong));
        // This garbage all dies young, so the old space does not grow.
        let cleared = (0..100).any(|_| {
            crate::scrub();
            churn();
            apart(|| weak.get().is_none())
        });
        assert!(cleared);
    });
}

#[test]
fn an_ephemeron_keeps_its_value_only_for_a_key_that_lives_without_it() {
    in_each_mode(|| {
        let key = apart(|| Root::new(node(1, Value::Nil)));
        let entry = apart(|| Ephemeron::new(*key, Value::Nil));
        gc::collect();
        apart(|| entry.set_value(Value::Node(node(2, Value::Node(*key)))));
        churn();
        gc::collect();
        assert_eq!(apart(|| numbers(entry.get().unwrap().1)), [2, 1]);

        apart(|| drop(key));
        gc::collect();
        entry.set_value(leaf(3));
        assert_eq!(entry.get(), None);
    });
}

#[test]
fn a_chain_of_ephemerons_lives_and_dies_as_one_in_any_order() {
    const LINKS: usize = 30_000;
    on_clean_stack("", || {
        let table = Array::filled((), LINKS, GcCell::new(None));
        let first = apart(|| {
            let keys = Vec::from_iter((0..=LINKS).map(|_| leaf(0)));
            let mut order = Vec::from_iter(0..LINKS);
            fastrand::Rng::with_seed(3).shuffle(&mut order);
            for link in order {
                table[link].set(Some(Ephemeron::new(keys[link], keys[link + 1])));
            }
            Root::new(keys[0])
        });
        let intact = || table.iter().filter(|entry| entry.get().unwrap().get().is_some()).count();
        gc::collect();
        assert_eq!(apart(intact), LINKS);
        apart(|| drop(first));
        gc::collect();
        assert_eq!(apart(intact), 0);
    });
}

#[test]
fn finalisers_run_once_and_newest_first_on_whole_objects() {
    in_each_mode(|| {
        let kept = node(9, Value::Nil);
        gc::finalise(kept, note);
        apart(|| (1..=3).for_each(|number| gc::finalise(node(number, leaf(-number)), note)));
        gc::collect();
        gc::collect();
        assert_eq!((FINALISED.take(), kept.number), (vec![3, -3, 2, -2, 1, -1], 9));
        black_box(kept);
    });
}

#[test]
fn a_finaliser_finds_weak_references_cleared_but_ephemerons_not_and_may_revive() {
    in_each_mode(|| {
        let rescue = Root::new(node(0, Value::Nil));
        let (weak, entry) = apart(|| {
            let value = leaf(1);
            gc::finalise((value, *rescue), |(value, rescue)| rescue.next.set(value));
            (Weak::new(value), Ephemeron::new(value, leaf(2)))
        });
        gc::collect();
        churn();
        gc::collect();
        assert_eq!((read(weak), numbers(rescue.next.get())), (None, vec![1]));
        assert_eq!(numbers(entry.get().unwrap().1), [2]);
    });
}

#[test]
fn a_finaliser_may_collect_and_the_others_wait_for_it() {
    in_each_mode(|| {
        apart(|| {
            gc::finalise(node(1, leaf(2)), note);
            gc::finalise(node(3, Value::Nil), |node| {
                gc::collect();
                churn();
                note(node);
            });
        });
        gc::collect();
        assert_eq!(FINALISED.take(), [3, 1, 2]);
    });
}

#[test]
fn after_a_finaliser_panics_the_others_run_at_the_next_poll() {
    in_each_mode(|| {
        apart(|| {
            gc::finalise(node(1, Value::Nil), note);
            gc::finalise(leaf(2), |_| std::panic::resume_unwind(Box::new(())));
        });
        assert!(catch_unwind(gc::collect_ignoring_stack).is_err() && FINALISED.take().is_empty());
        gc::poll();
        assert_eq!(FINALISED.take(), [1]);
    });
}

#[test]
fn a_postponement_holds_back_all_but_a_requested_collection() {
    in_each_mode(|| {
        let (postponement, before) =
            (gc::Postponement::begin(), gc::statistics().major_collections);
        let weak = Weak::new(crate::leaf(1));
        (0..50).for_each(|_| crate::churn());
        assert!(weak.get().is_some() && gc::statistics().major_collections == before);
        gc::collect_ignoring_stack();
        assert!(weak.get().is_none());
        drop(postponement);
        let _watched = gc::Root::new(Weak::new(crate::leaf(2)));
        (0..60).for_each(|_| crate::churn());
        assert!(gc::statistics().major_collections > before + 1);
    });
}

#[test]
fn the_values_that_await_finalisers_are_listed_by_type_newest_first() {
    in_each_mode(|| {
        let kept = gc::Root::new([1, 2, 3].map(|number| crate::node(number, crate::Value::Nil)));
        kept.iter().for_each(|&node| gc::finalise(node, |_| ()));
        gc::finalise(crate::Value::Node(kept[0]), |_| ());
        gc::finalise(crate::node(4, crate::Value::Nil), |_| ());
        gc::collect_ignoring_stack();
        let waiting = gc::awaiting_finalisers::<gc::Gc<crate::Node>>();
        assert_eq!(Vec::from_iter(waiting.iter().map(|node| node.number)), [3, 2, 1]);
    });
}
