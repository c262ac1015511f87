//! Frames of each kind, whose slots a method keeps in values for as long as it can.

use holloway::gc::{Frame, Gc, Trace};
use holloway::{Jit, jit, loop_header, merge_point};

use super::compare_methods;
use super::graphs::{looping, unless_multiple};
use super::guest::Op::*;
use super::guest::program;

const TURNS: i64 = 300;

/// A test that steps slots of this type on some paths, and leaves its method late with them unwritten.
macro_rules! slots {
    ($test:ident, $ty:ty, $first:expr, |$old:ident, $turn:ident| $next:expr, $number:expr) => {
        #[test]
        fn $test() {
            #[jit]
            fn next($old: $ty, $turn: i64) -> $ty {
                $next
            }
            #[jit]
            fn run(mut pc: u8, mut turn: i64, frame: Frame<$ty, $ty>) -> Frame<$ty, $ty> {
                loop {
                    merge_point!(green(pc));
                    match pc {
                        0 if turn == TURNS => return frame,
                        0 => frame.set(0, next(frame.get(1), turn)),
                        1 if turn % 3 == 0 => frame.set(1, frame.head()),
                        1 if turn % 100 == 98 => frame.set(2, frame.get(0)),
                        1 => frame.set_head(frame.get(0)),
                        _ => {
                            turn += 1;
                            loop_header!();
                        }
                    }
                    pc = (pc + 1) % 3;
                }
            }
            let report = compare_methods(|| {
                let frame = run(0, 0, Frame::new($first, 3, $first));
                [frame.head(), frame.get(0), frame.get(1), frame.get(2)].map($number)
            });
            report.last_method().loop_body().assert_counts(&[("new_array", 0)]);
        }
    };
}

#[derive(Clone, Copy, Jit, Trace)]
struct Record {
    flag: bool,
    count: i16,
    weight: f32,
    link: Option<Gc<i64>>,
}

#[derive(Clone, Copy, Jit, Trace)]
#[repr(u8)]
enum Inner {
    Empty,
    Number(i64),
    Boxed(Gc<i64>),
}

#[derive(Clone, Copy, Jit, Trace)]
#[repr(u8)]
enum Outer {
    Plain(i32),
    Wrapped(Inner),
}

/// With so many bare variants it is moved a scalar at a time. Some tags are no small numbers.
#[derive(Clone, Copy, Jit, Trace)]
#[repr(i8)]
enum Wide {
    A = -3,
    B = 0,
    C = 30,
    D = 31,
    Number(i64) = 32,
    Boxed(Gc<i64>) = 100,
}

#[derive(Clone, Copy, Jit, Trace)]
#[repr(u8)]
enum Flags {
    A,
    B,
    C,
    D,
    Number(i64),
    Boxed(Gc<i64>),
}

#[derive(Clone, Copy, Jit, Trace)]
#[repr(i8)]
enum Sparse {
    Empty = 0,
    Number(i64) = -2,
    Boxed(Gc<i64>) = 31,
    Float(f64) = 77,
}

#[jit]
fn inner(old: Inner, turn: i64) -> Inner {
    match turn % 4 {
        0 => Inner::Empty,
        1 => Inner::Boxed(Gc::new(held(old) + turn)),
        _ => Inner::Number(held(old) - turn),
    }
}

#[jit]
fn held(inner: Inner) -> i64 {
    match inner {
        Inner::Empty => 1,
        Inner::Number(number) => number,
        Inner::Boxed(boxed) => *boxed,
    }
}

#[jit]
fn outer(outer: Outer) -> i64 {
    match outer {
        Outer::Plain(number) => number as i64,
        Outer::Wrapped(inner) => held(inner),
    }
}

#[jit]
fn wide(wide: Wide) -> i64 {
    match wide {
        Wide::A | Wide::B => 1,
        Wide::C => 2,
        Wide::D => 3,
        Wide::Number(number) => number,
        Wide::Boxed(boxed) => *boxed,
    }
}

#[jit]
fn flags(flags: Flags) -> i64 {
    match flags {
        Flags::A | Flags::B => 1,
        Flags::C | Flags::D => 2,
        Flags::Number(number) => number,
        Flags::Boxed(boxed) => *boxed,
    }
}

#[jit]
fn sparse(sparse: Sparse) -> i64 {
    match sparse {
        Sparse::Empty => 1,
        Sparse::Number(number) => number,
        Sparse::Boxed(boxed) => *boxed,
        Sparse::Float(float) => float as i64,
    }
}

slots!(of_narrow_integers, i8, -1, |old, turn| old.wrapping_mul(3) ^ turn as i8, i64::from);

slots!(
    of_structs,
    Record,
    Record { flag: true, count: -1, weight: 0.5, link: None },
    |old, turn| Record {
        flag: !old.flag,
        count: old.count.wrapping_sub(turn as i16),
        weight: old.weight + 1.0,
        link: if turn % 2 == 0 { Some(Gc::new(turn)) } else { old.link },
    },
    |it| (it.flag, it.count, it.weight, it.link.map(|link| *link))
);

slots!(
    of_arrays_of_enums,
    [Inner; 2],
    [Inner::Empty; 2],
    |old, turn| [inner(old[1], turn), old[0]],
    |it| it.map(held)
);

slots!(
    of_nested_enums,
    Outer,
    Outer::Plain(1),
    |old, turn| match turn % 5 {
        0 => Outer::Plain(outer(old) as i32),
        _ => Outer::Wrapped(inner(Inner::Number(outer(old)), turn)),
    },
    outer
);

slots!(
    of_enums_with_many_bare_variants,
    Flags,
    Flags::A,
    |old, turn| match turn % 7 {
        0 => Flags::B,
        1 => Flags::C,
        2 => Flags::D,
        3 => Flags::Boxed(Gc::new(flags(old) + turn)),
        _ => Flags::Number(flags(old) - turn),
    },
    flags
);

slots!(
    of_enums_with_many_large_tags,
    Wide,
    Wide::A,
    |old, turn| match turn % 7 {
        0 => Wide::B,
        1 => Wide::C,
        2 => Wide::D,
        3 => Wide::Boxed(Gc::new(wide(old) + turn)),
        _ => Wide::Number(wide(old) - turn),
    },
    wide
);

slots!(
    of_enums_with_a_few_large_tags,
    Sparse,
    Sparse::Empty,
    |old, turn| match turn % 5 {
        0 => Sparse::Empty,
        1 => Sparse::Float(sparse(old) as f64),
        2 => Sparse::Boxed(Gc::new(sparse(old) + turn)),
        _ => Sparse::Number(sparse(old) - turn),
    },
    sparse
);

#[test]
fn a_frame_is_in_memory_for_whatever_needs_it_there() {
    for op in [GetAt(4, 1), SetAt(4, 5), Lend(2, 4), Renew(1), Try(4, 2, 11), SwapHead(4)] {
        let sometimes = unless_multiple(4, 3, op);
        let start = [Add(4, 2, 1), Make(4, 4, 5), Move(5, 0)];
        let body = [&start[..], &sometimes, &[Add(2, 1, 4)]].concat();
        // The argument has `SetAt` choose register 2.
        compare_methods(program(&looping(&body, &[Meddle(4), Return(0)]), 102));
    }
}

type Numbers = Frame<i64>;

#[test]
fn two_frames_may_change_places() {
    #[jit]
    fn run(mut turn: i64, mut own: Numbers, mut other: Numbers) -> i64 {
        loop {
            merge_point!();
            own.set(0, own.get(0) + other.get(1) + own.len() as i64);
            other.set(1, turn);
            if turn == TURNS {
                return own.get(0) * 1000 + other.get(0);
            } else if turn % 3 == 0 {
                (own, other) = (other, own);
            } else if turn % 5 == 0 {
                other = Frame::new((), 2, own.get(0));
            }
            turn += 1;
            loop_header!();
        }
    }
    compare_methods(|| run(0, Frame::new((), 2, 1), Frame::new((), 3, 2)));
}

#[test]
fn frames_that_change_places_in_a_loop_of_the_interpreter_keep_their_lengths() {
    #[jit(unroll_safe)]
    fn lengths(turn: i64) -> i64 {
        let (mut a, mut b): (Numbers, Numbers) = (Frame::new((), 2, 1), Frame::new((), 3, 2));
        let (mut sum, mut left) = (0, 12 + turn % 5);
        while left > 0 {
            sum = sum * 2 + a.len() as i64;
            if (turn + left) % 3 == 0 {
                (a, b) = (b, a);
            }
            left -= 1;
        }
        sum + b.len() as i64
    }
    #[jit]
    fn run(mut turn: i64, frame: Numbers) -> i64 {
        loop {
            merge_point!();
            if turn == TURNS {
                return frame.get(0);
            }
            frame.set(0, frame.get(0) + lengths(turn));
            turn += 1;
            loop_header!();
        }
    }
    compare_methods(|| run(0, Frame::new((), 1, 0)));
}

/// Each turn moves so many slots down by one, and puts some variant in the last of them.
#[jit]
fn shift(moved: usize, mut pc: usize, mut turn: i64, frame: Frame<Inner>) -> i64 {
    loop {
        merge_point!(green(moved, pc));
        if pc < moved {
            frame.set(pc, frame.get(pc + 1));
            pc += 1;
        } else if turn == 200 {
            return held(frame.get(0)) * 1000 + held(frame.get(frame.len() - 1));
        } else {
            frame.set(pc, inner(Inner::Empty, turn));
            (pc, turn) = (0, turn + 1);
            loop_header!();
        }
    }
}

#[test]
fn a_change_that_goes_from_slot_to_slot_does_not_multiply_the_graph() {
    let size = |moved| {
        let report =
            compare_methods(|| shift(moved, 0, 0, Frame::new((), moved + 1, Inner::Empty)));
        report.compiled("method")[0]["recorded_operations"].parse::<u64>().unwrap()
    };
    let (short, long) = (size(5), size(20));
    assert!(long < 4 * short, "{short} and {long} operations");
}

#[test]
fn the_longest_frame_stays_in_values_and_a_longer_one_in_memory() {
    for (length, is_in_memory) in [(256, false), (257, true)] {
        let report = compare_methods(|| shift(2, 0, 0, Frame::new((), length, Inner::Number(1))));
        assert_eq!(report.last_method().loop_body().count("raw_load") > 0, is_in_memory);
    }
}
