//! The collector's services, as compiled code uses them.

use std::cell::Cell;
use std::rc::Rc;

use holloway::gc::{self, Array, Ephemeron, Gc, GcCell, Interrupt, List, Map, Pinned, Trace, Weak};
use holloway::{Jit, jit, loop_header, merge_point};

use crate::harness::{compare_on_heap, observe, switch_off};
use crate::heap::{Value, on_heap};

thread_local! {
    /// The sum of the numbers of what has been finalised or dropped.
    static ENDED: Cell<i64> = const { Cell::new(0) };
}

fn note_end(number: Gc<i64>) {
    ENDED.set(ENDED.get() + *number);
}

/// Runs a program that must run compiled, and then collects.
#[track_caller]
fn compiled<T>(heap: &str, program: impl FnOnce() -> T) -> (T, gc::Statistics) {
    on_heap(heap, || {
        let (result, report) = observe("", program);
        assert!(report.statistics().entries > 0, "no compiled code ran: {}", *report);
        gc::collect();
        (result, gc::statistics())
    })
}

#[test]
fn an_identity_hash_outlasts_moves_and_makes_a_new_object_real() {
    type Latest = Gc<GcCell<(Gc<i64>, u64)>>;
    let latest = || {
        let first = Gc::new(0);
        Gc::new(GcCell::new((first, Gc::identity_hash(first))))
    };
    compare_on_heap(looping!(1000, latest: Latest = latest(), |turn, sum| {
        let (object, (earlier, hash)) = (Gc::new(turn), latest.get());
        let own = Gc::identity_hash(object);
        latest.set((object, own));
        sum += i64::from(Gc::identity_hash(earlier) == hash) + 2 * i64::from(own != hash);
    }));
}

#[test]
fn a_new_object_can_be_a_key() {
    compare_on_heap(looping!(300, map: Map<Gc<i64>, i64> = Map::new(), |turn, sum| {
        map.set(Gc::new(turn), turn);
        let (_, key, _) = map.next_entry(turn as usize / 2).expect("it has been added");
        sum += map.get(key).expect("it is a key") + i64::from(map.contains_key(Gc::new(*key)));
    }));
}

#[test]
fn weak_references_follow_what_lives_and_let_go_of_the_rest() {
    #[derive(Clone, Copy, Jit)]
    struct Lists(List<Value>, List<Weak<Value>>);
    let program = looping!(400, lists: Lists = Lists(List::new(), List::new()), |turn, sum| {
        let (Lists(strong, weak), value) = (lists, Value::boxed(turn));
        weak.push(Weak::new(value));
        if turn % 2 == 0 {
            strong.push(value);
        }
        if turn % 50 == 49 {
            gc::collect();
        }
        if turn >= 100 {
            let earlier = weak.get(turn as usize - 100).expect("it has been pushed");
            sum += earlier.get().map_or(1_000_000, |value| value.number());
        }
    });
    let (sum, _) = compiled("nursery=16K", program);
    // The stack may still hold a few of those that should be dead.
    assert!((145..=150).contains(&(sum / 1_000_000)), "{sum}");
    assert!(sum % 1_000_000 >= (0..300).step_by(2).sum());
}

#[test]
fn an_ephemeron_keeps_the_values_that_compiled_code_gives_it() {
    #[derive(Clone, Copy, Jit)]
    struct Entry(Gc<i64>, Ephemeron<Gc<i64>, Value>);
    let entry = || {
        let key = Gc::new(1);
        Entry(key, Ephemeron::new(key, Value::Nil))
    };
    compare_on_heap(looping!(300, entry: Entry = entry(), |turn, sum| {
        let (key, value) = entry.1.get().expect("its key lives");
        entry.1.set_value(Value::boxed(turn));
        sum += value.number() + i64::from(key == entry.0);
    }));
}

#[test]
fn finalisers_run_while_a_compiled_loop_goes_on() {
    let program = looping!(3000, |turn, sum| {
        gc::finalise(Gc::new(1), note_end);
        sum = ended();
    });
    let (during, _) = compiled("nursery=16K,stress=50", program);
    assert!(during > 1000 && ENDED.get() > 2990, "{during} in the loop, {} in all", ENDED.get());
}

fn ended() -> i64 {
    ENDED.get()
}

#[test]
fn a_loop_whose_allocations_were_removed_still_brings_a_collection() {
    #[jit]
    fn wait(mut turns: i64, limit: i64) -> i64 {
        loop {
            merge_point!();
            if ended() > 0 || turns == limit {
                return turns;
            }
            turns += *Gc::new(1);
            loop_header!();
        }
    }
    #[inline(never)]
    fn doom() {
        (0..10).for_each(|_| gc::finalise(Gc::new(1), note_end));
    }
    const LIMIT: i64 = 20_000_000;
    let (turns, _) = compiled("nursery=64K", || {
        // The loop is compiled before there is anything to wait for.
        wait(0, 100);
        doom();
        wait(0, LIMIT)
    });
    assert!(turns < LIMIT);
}

#[test]
fn an_object_with_a_destructor_is_never_removed() {
    #[derive(Jit, Trace)]
    struct Resource(i64);
    impl Drop for Resource {
        fn drop(&mut self) {
            ENDED.set(ENDED.get() + self.0);
        }
    }
    let (sum, _) = compiled(
        "nursery=16K",
        looping!(1000, |turn, sum| {
            sum += Gc::new(Resource(turn)).0;
        }),
    );
    assert_eq!((sum, ENDED.get()), (499_500, 499_500));
}

#[test]
fn a_pinned_object_keeps_its_address_for_native_code() {
    type Lent = (Pinned<Gc<i64>>, *const i64);
    thread_local! {
        static PINNED: Cell<Vec<Lent>> = const { Cell::new(Vec::new()) };
    }
    fn lend(number: Gc<i64>) {
        let mut pinned = PINNED.take();
        pinned.push((Pinned::new(number), &raw const *number));
        PINNED.set(pinned);
    }
    let program = looping!(|turn, sum| {
        lend(Gc::new(turn));
        sum += 1;
    });
    let (addresses_held, statistics) = compiled("stress=3", || {
        program();
        let is_in_place = |(number, address): &Lent| std::ptr::eq(&***number, *address);
        PINNED
            .take()
            .iter()
            .filter(|lent| is_in_place(lent))
            .map(|(number, _)| ***number)
            .sum::<i64>()
    });
    assert!(addresses_held == 4950 && statistics.minor_collections > 10, "{statistics:?}");
}

#[test]
fn memory_pressure_brings_collections_to_a_loop_that_allocates_nothing() {
    let (_, statistics) = compiled(
        "",
        looping!(|turn, sum| {
            gc::add_pressure(if turn < 10 { 0 } else { 16 << 20 });
            sum += 1;
        }),
    );
    assert!(statistics.major_collections > 3, "{statistics:?}");
}

#[test]
fn an_interrupt_reaches_a_compiled_loop() {
    #[derive(Jit)]
    struct Line(#[jit(opaque)] Interrupt, Rc<Cell<i64>>);
    #[jit]
    impl Line {
        #[jit(read_only)]
        fn raise_at(&self, turn: i64) {
            if turn % 25 == 10 {
                self.0.raise();
            }
        }
    }
    let served = Rc::new(Cell::new(0));
    let count = served.clone();
    let line = Line(Interrupt::new(move || count.set(count.get() + 1)), served);
    let (sum, _) = compiled(
        "",
        looping!(both: (&Line, &Cell<i64>) = (&line, &*line.1), |turn, sum| {
            both.0.raise_at(turn);
            sum += both.1.get();
        }),
    );
    let if_served_at_once = 89 + 64 + 39 + 14;
    assert!((if_served_at_once - 4..=if_served_at_once).contains(&sum), "{sum}");
}

#[test]
fn an_array_of_any_length_is_made_inline_or_exhausts_the_heap() {
    #[jit]
    fn last_of_zeros(length: usize) -> i64 {
        let zeros = Array::filled((), length, GcCell::new(Value::Nil));
        zeros[length / 2].set(Value::boxed(length as i64));
        zeros[length - 1].get().number() + zeros[length / 2].get().number()
    }
    fn refused(_: Box<dyn std::any::Any + Send>) -> i64 {
        1 << 40
    }
    let program = looping!(|turn, sum| {
        sum += holloway::catch(
            last_of_zeros,
            3 << if turn % 7 == 6 { 24 } else { turn % 13 },
            refused,
        );
    });
    switch_off();
    let expected = on_heap("limit=8M", program);
    assert_eq!(compiled("limit=8M", program).0, expected);
}
