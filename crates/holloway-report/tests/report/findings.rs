//! Each mistake gets its finding, at its own line, and loses it once the advice is followed.

use std::cell::Cell;
use std::panic::{catch_unwind, resume_unwind};

use holloway::gc::{Array, Frame, Gc, GcCell, Quasi};
use holloway::hint::cold_path;
use holloway::{jit, loop_header, merge_point, promote};
use holloway_report::{Extent, Finding, Problem, RustLine};

use crate::guest::{EAGER, describe, log_of, report};

/// Whether a line is one of this file's, and has a comment with this mark.
fn is_marked(at: &RustLine, mark: &str) -> bool {
    let line = include_str!("findings.rs").lines().nth(at.line as usize - 1).unwrap();
    at.file == file!()
        && [format!("// {mark}"), format!("/* {mark} */")].iter().any(|it| line.contains(it))
}

struct Case {
    settings: &'static str,
    /// How the finding's title starts, the mark of its line, and words of its advice.
    title: &'static str,
    mark: &'static str,
    advice: &'static str,
    guest: &'static str,
}

const CASE: Case = Case { settings: "", title: "", mark: "", advice: "", guest: "main.toy:2" };

impl Case {
    /// Gives the finding of the mistaken program. The cured one has the same result, is compiled, and has none.
    #[track_caller]
    fn check(self, mistaken: impl Fn() -> i64, cured: impl Fn() -> i64) -> Finding {
        let settings = format!("{EAGER},log=unsampled,{}", self.settings);
        let ((expected, log), (result, cured_log)) =
            (log_of(&settings, mistaken), log_of(&settings, cured));
        let (before, after) = (report(&log), report(&cured_log));
        let text = before.text(Extent::Brief);
        let finding = before.findings.into_iter().find(|it| it.title().starts_with(self.title));
        let finding = finding.unwrap_or_else(|| panic!("no `{}` in\n{text}", self.title));
        assert!(is_marked(finding.rust.as_ref().unwrap(), self.mark), "{text}");
        assert_eq!(&*finding.guest[0], self.guest, "{text}");
        assert!(finding.advice().contains(self.advice) && text.contains(self.title), "{text}");

        assert_eq!(result, expected);
        assert!(
            after.findings.is_empty() && !after.hot.is_empty(),
            "{}",
            after.text(Extent::Whole)
        );
        finding
    }
}

const CALL: Case = Case { title: "Residual call", ..CASE };

#[jit]
fn marked_square(number: i64) -> i64 {
    number * number
}

#[test]
fn a_forgotten_mark_is_a_residual_call_in_either_tier() {
    fn square(number: i64) -> i64 {
        number * number
    }
    #[jit]
    fn step(turn: i64) -> i64 {
        square(turn) // unmarked
    }
    for settings in ["tier=trace", "tier=method"] {
        let finding = Case { settings, mark: "unmarked", advice: "`#[jit]`", ..CALL }
            .check(guest!(step; 100), guest!(marked_square; 100));
        assert_eq!(finding.title(), "Residual call: compiled code calls `square`");
        assert_eq!(finding.rust.unwrap().function, "step");
    }
}

#[test]
fn an_unmarked_method_is_named_with_its_type() {
    #[derive(Clone, Copy, holloway::Jit)]
    struct Side(i64);
    impl Side {
        fn area(&self) -> i64 {
            self.0 * self.0
        }
    }
    #[jit]
    fn step(turn: i64) -> i64 {
        Side(turn).area() // method
    }
    let finding = Case { mark: "method", advice: "`impl`", ..CALL }
        .check(guest!(step; 100), guest!(marked_square; 100));
    assert!(finding.title().ends_with("`Side::area`"), "{}", finding.title());
}

#[test]
fn a_callee_with_a_loop_is_told_to_unroll() {
    macro_rules! thrice {
        ($name:ident $(, $option:ident)?) => {
            #[jit($($option)?)]
            fn $name(number: i64) -> i64 {
                let mut sum = 0;
                for _ in 0..3 {
                    sum += number;
                }
                sum
            }
        };
    }
    thrice!(looping);
    thrice!(unrolled, unroll_safe);
    #[jit]
    fn step(turn: i64) -> i64 {
        looping(turn) // loop
    }
    Case { mark: "loop", advice: "unroll_safe", ..CALL }
        .check(guest!(step; 100), guest!(unrolled; 100));
}

#[track_caller]
fn escapes(finding: Finding, how: &str, mark: &str) {
    let Problem::Allocation { escape, escape_at, .. } = &finding.problem else {
        panic!("{finding:?}")
    };
    assert!(escape == how && is_marked(escape_at.as_ref().unwrap(), mark), "{}", finding.title());
}

const ALLOCATION: Case = Case { title: "Allocation escapes", ..CASE };

#[test]
fn an_object_escapes_into_a_call_with_the_one_that_holds_it() {
    #[jit(dont_look_inside)]
    fn hidden(boxed: Gc<Gc<i64>>) -> i64 {
        **boxed
    }
    #[jit]
    fn step(turn: i64) -> i64 {
        let inner = Gc::new(turn); // inner
        let outer = Gc::new(inner);
        hidden(outer) // passed
    }
    #[jit]
    fn cured(turn: i64) -> i64 {
        **Gc::new(Gc::new(turn))
    }
    let case =
        Case { title: "Allocation escapes: `i64`", mark: "inner", advice: "`#[jit]`", ..CASE };
    for settings in ["tier=trace", "tier=method"] {
        escapes(
            Case { settings, ..case }.check(guest!(step; 100), guest!(cured; 100)),
            "passed",
            "passed",
        );
    }
}

#[test]
fn an_object_escapes_into_memory() {
    #[jit]
    fn step(turn: i64, last: Gc<GcCell<Gc<i64>>>) -> i64 {
        let (before, boxed) = (*last.get(), Gc::new(turn)); // boxed
        last.set(boxed); // stored
        before
    }
    #[jit]
    fn cured(turn: i64, last: Gc<GcCell<i64>>) -> i64 {
        let before = last.get();
        last.set(turn);
        before
    }
    let finding = Case { mark: "boxed", advice: "by value", ..ALLOCATION }.check(
        guest!(step, last: Gc<GcCell<Gc<i64>>> = Gc::new(GcCell::new(Gc::new(0))); 100),
        guest!(cured, last: Gc<GcCell<i64>> = Gc::new(GcCell::new(0)); 100),
    );
    escapes(finding, "stored", "stored");
}

#[test]
fn a_frame_that_is_lent_escapes_with_all_that_it_holds() {
    #[jit(dont_look_inside)]
    fn first(frame: &Frame<Gc<i64>>) -> i64 {
        *frame.get(0)
    }
    #[jit]
    fn step(turn: i64) -> i64 {
        let frame = Frame::new((), 1, Gc::new(turn)); // held
        first(&frame) // lent
    }
    /// Its reference to the frame must not need an address either.
    #[derive(holloway::Jit)]
    struct Stack<'a> {
        frame: &'a Frame<Gc<i64>>,
        top: &'a mut usize,
    }
    #[jit]
    impl Stack<'_> {
        fn pop(&mut self) -> i64 {
            *self.top -= 1;
            *self.frame.get(*self.top)
        }
    }
    #[jit]
    fn cured(turn: i64) -> i64 {
        let (frame, mut top) = (Frame::new((), 1, Gc::new(turn)), 1);
        let mut stack = Stack { frame: &frame, top: &mut top };
        stack.pop()
    }
    let title = "Allocation escapes: `i64` is held by a `Frame<Gc<i64>>`, which lies in a local";
    let finding = Case { title, mark: "held", advice: "lent to a call", ..CASE }
        .check(guest!(step; 100), guest!(cured; 100));
    escapes(finding, "lent", "lent");
}

#[test]
fn an_array_escapes_by_an_index_that_is_no_constant() {
    #[jit]
    fn step(turn: i64, index: &usize) -> i64 {
        let array: Array<i64> = Array::of((), [turn, 7]); // array
        array[*index] // indexed
    }
    #[jit]
    fn cured(turn: i64, index: &usize) -> i64 {
        let array: Array<i64> = Array::of((), [turn, 7]);
        array[promote(*index)]
    }
    let finding = Case { mark: "array", advice: "`promote`", ..ALLOCATION }
        .check(guest!(step, index: &usize = &0; 100), guest!(cured, index: &usize = &0; 100));
    escapes(finding, "indexed", "indexed");
}

#[test]
fn a_promotion_keeps_failing() {
    #[jit]
    fn step(turn: i64) -> i64 {
        let side = promote(turn); // promoted
        side * side
    }
    let case = Case {
        title: "Promotion keeps failing",
        mark: "promoted",
        advice: "Remove the `promote`",
        ..CASE
    };
    for settings in ["tier=trace", "tier=auto"] {
        Case { settings, ..case }.check(guest!(step; 200), guest!(marked_square; 200));
    }
}

#[test]
fn branches_on_data_make_a_storm_of_bridges() {
    #[jit(unroll_safe)]
    fn step(turn: i64) -> i64 {
        let mut ones = 0;
        for bit in 0..6 {
            let is_set = turn >> bit & 1 == 1;
            ones = if is_set { ones + 1 } else { ones }; // branch
        }
        ones
    }
    #[jit(unroll_safe)]
    fn cured(turn: i64) -> i64 {
        let mut ones = 0;
        for bit in 0..6 {
            ones += turn >> bit & 1;
        }
        ones
    }
    let finding =
        Case { title: "Storm of bridges", mark: "branch", advice: "without a branch", ..CASE }
            .check(guest!(step; 1000), guest!(cured; 1000));
    assert!(finding.cost_us > 0.0 && finding.title().ends_with("main.toy:1"), "{finding:?}");
}

#[test]
fn a_trace_that_is_too_long_is_aborted() {
    #[jit(unroll_safe)]
    fn step(turn: i64) -> i64 {
        let mut hash = turn;
        for _ /* long */ in 0..300 {
            hash = hash.wrapping_mul(31) ^ 5;
        }
        hash
    }
    #[jit(elidable)]
    fn cured(turn: i64) -> i64 {
        (0..300).fold(turn, |hash, _| hash.wrapping_mul(31) ^ 5)
    }
    let case = Case { title: "Aborted traces", mark: "long", advice: "unroll_safe", ..CASE };
    let finding =
        Case { settings: "trace_limit=100", ..case }.check(guest!(step; 50), guest!(cured; 50));
    assert!(finding.cost_us > 0.0);
}

#[test]
fn a_panic_aborts_traces() {
    fn fail(code: i64) -> ! {
        resume_unwind(Box::new(code))
    }
    #[jit]
    fn throwing(pc: usize, code: i64) -> i64 {
        merge_point!(green(pc), location = describe);
        fail(code) // panic
    }
    #[jit]
    fn returning(pc: usize, code: i64) -> Result<i64, i64> {
        merge_point!(green(pc), location = describe);
        Err(code)
    }
    let caught = |code| *catch_unwind(|| throwing(1, code)).unwrap_err().downcast::<i64>().unwrap();
    Case {
        settings: "tier=trace",
        title: "Aborted traces",
        mark: "panic",
        advice: "`Result`",
        ..CASE
    }
    .check(
        || (0..100).map(caught).sum(),
        || (0..100).map(|it| returning(1, it).unwrap_err()).sum(),
    );
}

#[test]
fn a_frame_is_forced_again_and_again() {
    /// Asks for the frame only once the loop has been compiled.
    fn peek(turn: i64) -> i64 {
        if turn < 20 { turn } else { Frame::<i64>::exposed(0, |frame| frame.get(0)).unwrap() }
    }
    #[jit]
    fn run(pc: usize, callee: fn(i64) -> i64, frame: Frame<i64>) -> i64 {
        loop {
            merge_point!(green(pc), location = describe);
            let turn = frame.expose(callee, frame.get(0)); // exposed
            frame.set(0, turn + 1);
            if turn == 100 {
                return turn;
            }
            loop_header!();
        }
    }
    #[jit]
    #[inline(never)]
    fn given(turn: i64) -> i64 {
        turn
    }
    let with = |callee: fn(i64) -> i64| move || run(1, callee, Frame::new((), 1, 0));
    let finding =
        Case { title: "Frame forced", mark: "exposed", advice: "Pass the callee", ..CASE }
            .check(with(peek), with(given));
    assert!(finding.count >= 80, "{finding:?}");
}

#[test]
fn a_quasi_field_that_keeps_changing_invalidates_code() {
    #[jit]
    fn step(turn: i64, factor: Gc<Quasi<i64>>) -> i64 {
        let scale = promote(factor).get(); // folded
        if turn % 100 == 99 {
            factor.set(scale + 1);
        }
        turn * scale
    }
    #[jit]
    fn cured(turn: i64, factor: Gc<GcCell<i64>>) -> i64 {
        let scale = promote(factor).get();
        if turn % 100 == 99 {
            factor.set(scale + 1);
        }
        turn * scale
    }
    let case = Case { title: "Repeated invalidation", mark: "folded", advice: "`GcCell`", ..CASE };
    let finding = case.check(
        guest!(step, factor: Gc<Quasi<i64>> = Gc::new(Quasi::new(1)); 600),
        guest!(cured, factor: Gc<GcCell<i64>> = Gc::new(GcCell::new(1)); 600),
    );
    assert!(finding.cost_us > 0.0 && (3..=6).contains(&finding.count), "{finding:?}");
}

#[test]
fn a_cold_path_that_is_hot_makes_frequent_exits() {
    #[jit]
    fn step(turn: i64) -> i64 {
        cold_path(); // cold
        turn * turn
    }
    Case { title: "Frequent exits", mark: "cold", advice: "remove the hint", ..CASE }
        .check(guest!(step; 11_000), guest!(marked_square; 11_000));
}

#[test]
fn an_enum_without_a_repr_is_named_wherever_it_is_moved() {
    macro_rules! stepper {
        ($step:ident, $value:ident $(, $repr:meta)?) => {
            #[derive(Clone, Copy, holloway::Jit, holloway::gc::Trace)]
            $(#[$repr])?
            enum $value {
                Int(i64),
                Nil,
            }
            #[jit]
            fn $step(turn: i64, last: &Cell<$value>) -> i64 {
                last.set(*Gc::new($value::Int(turn))); // layout
                if let $value::Int(int) = last.get() { int } else { 0 } // layout
            }
        };
    }
    stepper!(step, Hidden);
    stepper!(cured, Known, repr(u8));
    let title = "Residual call: compiled code calls native code to move each `Hidden`";
    let finding = Case { title, mark: "layout", advice: "`#[repr(u8)]`", ..CASE }.check(
        guest!(step, last: &Cell<Hidden> = &Cell::new(Hidden::Nil); 100),
        guest!(cured, last: &Cell<Known> = &Cell::new(Known::Nil); 100),
    );
    assert!(finding.count >= 3, "{finding:?}");
}

#[test]
fn a_loop_that_is_not_compiled_keeps_calling_compiled_code() {
    #[jit]
    fn square(pc: usize, number: i64) -> i64 {
        merge_point!(green(pc), location = describe);
        number * number // called
    }
    Case { title: "No loop is compiled", mark: "called", advice: "loop_header!()", ..CASE }
        .check(|| (0..11_000).map(|it| square(1, it)).sum(), guest!(marked_square; 11_000));
}

#[test]
fn a_derived_operator_is_named_by_its_type_and_a_short_word_needs_no_call() {
    #[derive(Clone, Copy, PartialEq, holloway::Jit)]
    struct Word(&'static str);
    #[jit]
    fn step(turn: i64, word: Word) -> i64 {
        turn + (word == Word("to")) as i64 // derived
    }
    #[jit]
    fn cured(turn: i64, word: Word) -> i64 {
        turn + (word.0 == "to") as i64
    }
    let title = "Residual call: compiled code calls an operator of `Word`";
    let cured = guest!(cured, word: Word = Word("to"); 100);
    assert!(!log_of(EAGER, cured).1.contains(r#""note":"call""#));
    Case { title, mark: "derived", advice: "Write the `impl` out", ..CASE }
        .check(guest!(step, word: Word = Word("to"); 100), cured);
}

#[test]
fn an_iterator_that_is_not_traced_is_told_to_be_a_slice() {
    #[jit(unroll_safe)]
    fn step(mut turn: i64) -> i64 {
        for byte /* stepped */ in "ab".bytes() {
            turn += byte as i64;
        }
        turn
    }
    #[jit(unroll_safe)]
    fn cured(mut turn: i64) -> i64 {
        for &byte in "ab".as_bytes().iter() {
            turn += byte as i64;
        }
        turn
    }
    let title = "Residual call: compiled code calls an iterator";
    Case { title, mark: "stepped", advice: "as_bytes()", ..CASE }
        .check(guest!(step; 100), guest!(cured; 100));
}

#[test]
fn deep_recursion_is_told_to_be_a_portal() {
    #[jit]
    fn descend(depth: usize, number: i64) -> i64 {
        if depth == 0 { number } else { 1 + descend(depth - 1, number) } // recursion
    }
    #[jit]
    fn visit(depth: usize, number: i64) -> i64 {
        merge_point!(green(depth), location = describe);
        if depth == 0 { number } else { 1 + visit(depth - 1, number) }
    }
    #[jit]
    fn step(turn: i64) -> i64 {
        descend(12, turn)
    }
    #[jit]
    fn cured(turn: i64) -> i64 {
        visit(12, turn)
    }
    Case { mark: "recursion", advice: "make it a portal", ..CALL }
        .check(guest!(step; 100), guest!(cured; 100));
}
