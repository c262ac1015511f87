//! Guest frames and guest calls, on a register machine whose values are of several kinds.

use std::panic::catch_unwind;

use holloway::gc::{Array, Exhausted, Frame, Gc, Trace};
use holloway::hint::by_words;
use holloway::{Jit, jit, loop_header, merge_point};

use crate::harness::compare_on_heap;

#[derive(Clone, Copy, Debug, PartialEq, Jit, Trace)]
#[repr(u8)]
enum Value {
    Nil,
    Integer(i64),
    Float(f64),
    Boxed(Gc<Value>),
}

#[derive(Clone, Copy, Jit, Trace)]
#[repr(u8)]
enum Op {
    Set(u8, i64),
    Add(u8, u8, u8),
    /// Turns a register into the next kind of value, with the same number in it.
    Change(u8),
    /// Sets the first register to the difference of the others, by way of an array.
    Gather(u8, [u8; 2]),
    JumpIfLess(u8, u8, u8),
    /// The function calls itself.
    Call(u8, u8),
    Return(u8),
}

use Op::*;

const REGISTERS: usize = 8;

#[jit]
fn number(value: Value) -> i64 {
    match value {
        Value::Nil => 0,
        Value::Integer(integer) => integer,
        Value::Float(float) => float as i64,
        Value::Boxed(inner) => number(*inner),
    }
}

/// Lending a frame to a helper must not put it in memory.
#[jit]
fn operand(frame: &Frame<Value>, register: u8) -> i64 {
    number(frame.get(register as usize))
}

#[jit]
fn call(code: Array<Op>, argument: Value) -> Value {
    let frame = Frame::new((), REGISTERS, Value::Nil);
    frame.set(0, argument);
    run(code, 0, frame)
}

#[jit]
fn run(code: Array<Op>, mut pc: usize, frame: Frame<Value>) -> Value {
    loop {
        merge_point!(green(code, pc));
        pc += 1;
        match code[pc - 1] {
            Set(to, integer) => frame.set(to as usize, Value::Integer(integer)),
            Add(to, a, b) => {
                let sum = operand(&frame, a) + operand(&frame, b);
                frame.set(to as usize, Value::Integer(sum));
            }
            Change(at) => {
                let next = match frame.get(at as usize) {
                    Value::Integer(integer) => Value::Float(integer as f64),
                    float @ Value::Float(_) => Value::Boxed(Gc::new(float)),
                    other => Value::Integer(number(other)),
                };
                frame.set(at as usize, next);
            }
            Gather(to, ref slots) => {
                let pair = Array::gather((), &frame, slots);
                frame.set(to as usize, Value::Integer(number(pair[0]) - number(pair[1])));
            }
            JumpIfLess(a, b, target) => {
                if number(frame.get(a as usize)) < number(frame.get(b as usize)) {
                    if (target as usize) < pc {
                        loop_header!();
                    }
                    pc = target as usize;
                }
            }
            Call(to, argument) => frame.set(to as usize, call(code, frame.get(argument as usize))),
            Return(from) => return frame.get(from as usize),
        }
    }
}

fn program(ops: &[Op], argument: i64) -> impl Fn() -> i64 {
    move || number(call(Array::from_slice((), ops), Value::Integer(argument)))
}

#[test]
fn a_loop_keeps_its_frame_in_registers() {
    let ops = [Set(1, 0), Set(2, 1), Add(3, 3, 1), Add(1, 1, 2), JumpIfLess(1, 0, 2), Return(3)];
    let report = compare_on_heap(program(&ops, 1000));
    report.body().assert_counts(&[("new", 0), ("raw_", 0), ("guard_value", 0), ("int_add", 2)]);
}

#[test]
fn gathering_slots_leaves_neither_frame_nor_array() {
    let ops = [Set(1, 0), Set(2, -1), Gather(1, [1, 2]), JumpIfLess(1, 0, 2), Return(1)];
    let report = compare_on_heap(program(&ops, 1000));
    report.body().assert_counts(&[("new", 0), ("raw_", 0), ("call", 0)]);
}

#[test]
fn a_loop_whose_values_change_kind_stays_compiled() {
    let ops = [
        Set(2, 1),
        Set(3, 7),
        Change(3),
        Add(4, 4, 3),
        Add(1, 1, 2),
        JumpIfLess(1, 0, 2),
        Return(4),
    ];
    let report = compare_on_heap(program(&ops, 3000));
    assert!(report.statistics().guard_exits < 20, "{:?}", report.statistics());
}

#[test]
fn a_position_with_too_many_shapes_takes_its_frame_in_memory() {
    let counting = [Set(6, 0), Set(7, 1), Add(6, 6, 7), JumpIfLess(6, 0, 2), Return(6)];
    let report = compare_on_heap(|| {
        let code = Array::from_slice((), &counting);
        let kinds =
            [Value::Nil, Value::Integer(1), Value::Float(2.0), Value::Boxed(Gc::new(Value::Nil))];
        let with_mix = |mix: usize| {
            let frame = Frame::new((), REGISTERS, Value::Integer(30));
            (0..4).for_each(|slot| frame.set(1 + slot, kinds[mix >> (2 * slot) & 3]));
            number(run(code, 0, frame))
        };
        (0..256).map(with_mix).sum::<i64>()
    });
    assert!(report.statistics().traces < 100, "{:?}", report.statistics());
    assert!(report.statistics().entries >= 256, "{:?}", report.statistics());
}

const FIBONACCI: [Op; 11] = [
    Set(1, 2),
    JumpIfLess(0, 1, 10),
    Set(1, -1),
    Add(0, 0, 1),
    Call(2, 0),
    Change(2),
    Change(2),
    Add(0, 0, 1),
    Call(3, 0),
    Add(0, 2, 3),
    Return(0),
];

#[test]
fn recursion_goes_from_compiled_code_to_compiled_code() {
    let report = compare_on_heap(program(&FIBONACCI, 20));
    assert!(report.text().contains("compiled"), "{}", report.text());
    for trace in report.events("compiled") {
        trace.operations().assert_counts(&[("new_array", 0)]);
    }
    // There are 21,891 calls.
    assert!(report.statistics().entries < 200, "{:?}", report.statistics());
}

#[test]
fn a_function_that_has_proved_large_is_called_and_not_inlined() {
    // The argument says whether this is the caller's loop or the callee's sum.
    let with_sums = |count: usize| {
        let mut ops = vec![Set(1, 1), JumpIfLess(0, 1, 7), Call(3, 4), Change(5), Add(2, 2, 1)];
        ops.extend([JumpIfLess(2, 0, 2), Return(3)]);
        ops.extend(std::iter::repeat_n(Add(0, 0, 1), count).chain([Return(0)]));
        let report = compare_on_heap(program(&ops, 100));
        assert!(!report.aborted_for("too long"));
        report.text().contains("compiled")
    };
    assert!(!with_sums(5) && with_sums(200));
}

#[test]
fn endless_recursion_in_compiled_code_exhausts_the_stack() {
    let endless = program(&[Call(1, 0), Return(1)], 0);
    compare_on_heap(|| {
        let payload = catch_unwind(std::panic::AssertUnwindSafe(&endless)).unwrap_err();
        assert_eq!(payload.downcast_ref(), Some(&Exhausted::Stack));
        program(&FIBONACCI, 10)()
    });
}

#[jit]
fn neighbours(frame: &Frame<Value>, slot: usize) -> Array<Value> {
    Array::of((), [frame.get(slot - 1), by_words(frame.get(slot + 1))])
}

#[jit]
fn add_neighbours(frame: Frame<Value>) -> i64 {
    loop {
        merge_point!();
        let pair = neighbours(&frame, 1);
        let (Value::Integer(sum), Value::Integer(step)) = (pair[0], pair[1]) else { return 0 };
        if sum > 1000 {
            return sum;
        }
        frame.set(0, Value::Integer(sum + step));
        loop_header!();
    }
}

#[test]
fn a_borrowed_frame_and_a_listed_array_stay_out_of_memory() {
    let report = compare_on_heap(|| {
        assert_eq!(add_neighbours(Frame::new((), 3, Value::Integer(7))), 1001);
    });
    assert_eq!(report.events("pinned").len(), 0);
    report.body().assert_counts(&[("new", 0), ("raw_", 0), ("call", 0)]);
}
