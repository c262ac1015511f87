//! What folds in arrays and objects, and references as green variables.

use holloway::gc::{Array, Frame, Gc, GcCell, List, Quasi, Trace};
use holloway::{Jit, jit, loop_header, merge_point, promote};

use crate::harness::compare_on_heap;
use crate::heap::Value;

type Globals = Array<Quasi<Value>>;

fn globals() -> Globals {
    Array::filled((), 3, Quasi::new(Value::boxed(2)))
}

#[test]
fn an_item_of_a_quasi_immutable_array_folds_until_it_is_written() {
    let report = compare_on_heap(looping!(globals: Globals = globals(), |turn, sum| {
        let globals = promote(globals);
        sum += globals[0].get().number() * globals[1].get().number();
        if turn == 50 {
            globals[1].set(Value::boxed(turn));
        }
    }));
    report.body().assert_counts(&[("raw_load", 0), ("int_mul", 0), ("call", 0)]);
    assert_eq!(report.events("invalidated").len(), 1, "{}", *report);
}

#[test]
fn a_write_to_another_item_throws_nothing_away() {
    let report = compare_on_heap(looping!(globals: Globals = globals(), |turn, sum| {
        let globals = promote(globals);
        sum += globals[0].get().number();
        globals[2].set(Value::Int(turn));
    }));
    assert_eq!((report.events("invalidated").len(), report.statistics().traces), (0, 1));
}

#[test]
fn an_item_at_an_index_that_varies_is_loaded() {
    compare_on_heap(looping!(globals: Globals = globals(), |turn, sum| {
        let globals = promote(globals);
        globals[turn as usize % 3].set(Value::boxed(turn));
        sum += globals[sum as usize % 3].get().number() + globals[1].get().number();
    }));
}

#[test]
fn the_fields_of_an_array_of_structs_are_reached_one_by_one() {
    #[derive(Clone, Jit, Trace)]
    struct Body {
        mass: f32,
        charge: GcCell<i16>,
        name: GcCell<Value>,
    }
    let body = |mass| Body { mass, charge: GcCell::new(-3), name: GcCell::new(Value::boxed(0)) };
    let bodies = || Array::from_slice((), &[1.0, 2.5, 4.0, 8.0].map(body));
    let report = compare_on_heap(looping!(bodies: Array<Body> = bodies(), |turn, sum| {
        let body = &bodies[turn as usize % 4];
        sum += body.name.get().number() + i64::from(body.charge.get()) + body.mass as i64;
        body.name.set(Value::boxed(turn));
        body.charge.set(body.charge.get() - 1);
    }));
    report.body().assert_counts(&[("call", 0), ("new", 1), ("raw_load", 5)]);
}

/// The guest's code is a field of its red frame.
#[test]
fn a_promoted_field_of_the_frame_is_as_good_as_green() {
    #[jit]
    fn run(mut pc: usize, frame: Frame<i64, Array<i64>>) -> i64 {
        loop {
            merge_point!(green(pc));
            let code = promote(frame.head());
            frame.set(0, frame.get(0) + code[pc] + frame.get(0) / 64);
            pc = (pc + 1) % code.len();
            if pc == 0 {
                if frame.get(0) > 1000 {
                    return frame.get(0);
                }
                loop_header!();
            }
        }
    }
    let start = |code: &[i64]| run(0, Frame::new(Array::from_slice((), code), 1, 0));
    let report = compare_on_heap(|| [start(&[1, 2, 3]), start(&[5, 4])]);
    report.body().assert_counts(&[("raw_load", 0), ("guard_value", 0), ("new", 0)]);
}

#[test]
fn a_green_list_keeps_its_code_when_it_moves_and_is_still_read_afresh() {
    #[jit]
    fn run(steps: List<Gc<i64>>, mut sum: i64) -> i64 {
        loop {
            merge_point!(green(steps));
            let step = *steps.pop().expect("it has one item");
            steps.push(Gc::new(step + 1));
            sum += step;
            if step % 50 == 0 {
                return sum;
            }
            loop_header!();
        }
    }
    #[inline(never)]
    fn run_again(holder: Gc<GcCell<List<Gc<i64>>>>) -> i64 {
        run(holder.get(), 0)
    }
    let report = compare_on_heap(|| {
        let holder = Gc::new(GcCell::new([Gc::new(1)].into_iter().collect()));
        [(); 3].map(|()| (run_again(holder), holloway::gc::collect()).0)
    });
    assert_eq!(report.compiled("loop").len(), 1);
}

#[test]
fn a_new_quasi_immutable_field_need_not_be_allocated() {
    let report = compare_on_heap(looping!(step: i64 = 3, |turn, sum| {
        let variable = Gc::new(Quasi::new(Value::Int(turn)));
        let captured = Array::filled((), 2, Quasi::new(variable));
        let second = captured[1].get();
        second.set(Value::Int(turn + step));
        sum += variable.get().number();
    }));
    report.body().assert_counts(&[("new", 0), ("raw_load", 0), ("call", 0)]);
}
