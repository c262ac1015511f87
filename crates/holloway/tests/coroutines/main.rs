//! Coroutines, tail calls and `catch`, in an interpreter that is written plainly.

#[macro_use]
#[path = "../runtime/harness.rs"]
#[allow(dead_code, unused_macros, reason = "it serves the runtime's tests too")]
mod harness;
mod vm;

use holloway::Config;
use holloway::gc::Heap;

use self::harness::{Report, observe, switch_off};
use self::vm::Op::*;
use self::vm::{Fault, Op, Profile, Tally, execute};

/// Each function's count of slots, and its code.
type Program<'a> = &'a [(usize, &'a [Op])];

const HEAPS: [&str; 3] = ["nursery=32K,stress=13", "nursery=0,stress=13", ""];
const STACK_BYTES: usize = 1 << 20;

/// Runs a program with the JIT off and then eager, on a small stack, and gives what the JIT did.
#[track_caller]
fn run(
    program: Program,
    args: [i64; 2],
    heap: &str,
    expected: Result<i64, Fault>,
) -> (Profile, Report) {
    let both = || {
        // SAFETY: the interpreter keeps its references on the stack and in the heap.
        let _heap = unsafe { Heap::new(&Config::default().with_gc(heap).unwrap()) };
        switch_off();
        let (plain, profile) = (execute(program, args, &Profile::default()), Profile::default());
        let (compiled, report) = observe("", || execute(program, args, &profile));
        (plain, compiled, profile, report)
    };
    let thread = std::thread::Builder::new().stack_size(STACK_BYTES);
    let (plain, compiled, profile, report) =
        std::thread::scope(|scope| thread.spawn_scoped(scope, both).unwrap().join().unwrap());
    assert_eq!((plain, compiled), (expected, expected), "without the JIT and with it, on `{heap}`");
    (profile, report)
}

/// Like [`run`] on every kind of heap. It checks that the program ran compiled.
#[track_caller]
fn check(program: Program, args: [i64; 2], expected: i64) -> (Profile, Report) {
    let [.., (profile, report)] = HEAPS.map(|heap| run(program, args, heap, Ok(expected)));
    assert_compiled(&profile.steps);
    (profile, report)
}

#[track_caller]
fn assert_compiled(tally: &Tally) {
    assert!(tally.compiled.get() > 9 * tally.interpreted.get(), "{tally:?}");
}

/// Spawns function 1 on its second argument, and adds up so many of the values that it yields. Each
/// resume passes the count so far.
const CONSUME: (usize, &[Op]) = (
    6,
    &[
        Spawn(2, 1, 1),
        Load(3, 0),
        Load(4, 0),
        Resume(5, 2, 3),
        Add(4, 4, 5),
        Increase(3, 1),
        JumpIfLess(3, 0, 3),
        Return(4),
    ],
);

/// Calls function 1 with each count and its second argument, by `call`, and adds up the results.
fn repeat(call: fn(usize, usize, usize, usize) -> Op) -> [Op; 7] {
    [
        Load(2, 0),
        Load(3, 0),
        call(4, 1, 2, 1),
        Add(3, 3, 4),
        Increase(2, 1),
        JumpIfLess(2, 0, 2),
        Return(3),
    ]
}

#[test]
fn a_generator_is_inlined_into_its_consumer() {
    // It yields the sum of what it has been given.
    let generator: &[Op] = &[Add(0, 0, 1), Yield(1, 0), TailCall(1, 0, 1)];
    let expected = (0..400).map(|turn| 5 + turn * (turn + 1) / 2).sum();
    let (profile, _) = check(&[CONSUME, (2, generator)], [400, 5], expected);
    assert_compiled(&profile.frames_saved);
}

#[test]
fn a_yield_passes_through_compiled_calls_many_frames_deep() {
    let walk_for_ever: &[Op] = &[Call(1, 2, 0, 0), TailCall(1, 0, 0)];
    // It yields the depth of each node of a binary tree, in order, and gives the sum of its resumes.
    let walk: &[Op] = &[
        Load(2, 1),
        JumpIfLess(0, 2, 10),
        Increase(0, -1),
        Call(2, 2, 0, 0),
        Yield(3, 0),
        Add(2, 2, 3),
        Cons(3, 2, 2),
        Call(3, 2, 0, 3),
        Add(2, 2, 3),
        Return(2),
        Return(0),
    ];
    let expected = (0..4 * 255_u32).map(|node| i64::from((node % 255 + 1).trailing_zeros())).sum();
    let (profile, report) =
        check(&[CONSUME, (2, walk_for_ever), (4, walk)], [4 * 255, 8], expected);
    assert_compiled(&profile.frames_saved);
    assert!(report.text().contains("= compiled"), "no call of compiled code in\n{}", report.text());
}

#[test]
fn saved_frames_keep_their_values_and_get_their_results() {
    // It recurses, yields from a loop at the bottom, and adds each frame's depth on the way back.
    let descend: &[Op] = &[
        Load(2, 1),
        JumpIfLess(0, 2, 7),
        Increase(0, -1),
        Call(2, 2, 0, 0),
        Add(2, 2, 0),
        Increase(2, 1),
        Return(2),
        Load(3, 3),
        Yield(1, 2),
        Increase(2, 1),
        JumpIfLess(2, 3, 8),
        Return(2),
    ];
    let body: &[Op] = &[Call(1, 2, 0, 0), Yield(1, 1), TailCall(1, 0, 0)];
    let each_descent = 1 + 2 + (3 + (1..=12).sum::<i64>());
    let (profile, _) = check(&[CONSUME, (2, body), (4, descend)], [300, 12], 100 * each_descent);
    assert!(profile.frames_saved.compiled.get() > 90 * 12, "{profile:?}");
    assert_compiled(&profile.frames_saved);
}

#[test]
fn a_coroutine_can_resume_another() {
    let doubler: &[Op] = &[
        Spawn(2, 2, 0),
        Resume(0, 2, 1),
        Add(0, 0, 0),
        Yield(1, 0),
        Load(3, -1),
        JumpIfLess(3, 1, 1),
    ];
    let counter: &[Op] = &[Yield(1, 0), Increase(0, 1), TailCall(2, 0, 1)];
    check(&[CONSUME, (4, doubler), (2, counter)], [500, 1], 500 * 501);
}

#[test]
fn tail_calls_take_no_stack_and_allocate_no_frame() {
    // Two functions with frames of different sizes count down in turn.
    let even: &[Op] = &[
        Load(2, 1),
        JumpIfLess(0, 2, 5),
        Increase(0, -1),
        Increase(1, 2),
        TailCall(1, 0, 1),
        Return(1),
    ];
    let odd: &[Op] = &[Load(6, 3), Add(1, 1, 6), TailCall(0, 0, 1)];
    let program: Program = &[(3, even), (7, odd)];
    let (profile, report) = run(program, [100_000, 0], "limit=1M", Ok(500_000));
    assert_compiled(&profile.steps);
    report.body().assert_counts(&[("call", 0), ("new", 0)]);
}

#[test]
fn a_protected_call_costs_nothing_until_it_fails() {
    let add: &[Op] = &[Add(0, 0, 1), Return(0)];
    let (_, report) = check(&[(5, &repeat(Try)), (2, add)], [500, 1], 500 * 501 / 2);
    report.body().assert_counts(&[("call", 0), ("new", 0), ("guard_no_exception", 0)]);
}

/// Gives 60 divided by its first argument's remainder by its second. It panics where that is 0.
const DIVIDE_BY_REMAINDER: (usize, &[Op]) = (
    3,
    &[
        JumpIfLess(0, 1, 5),
        Load(2, -1),
        Divide(2, 1, 2),
        Add(0, 0, 2),
        TailCall(2, 0, 1),
        Load(2, 60),
        Divide(2, 2, 0),
        Return(2),
    ],
);

#[test]
fn a_panic_in_a_compiled_call_is_caught_in_compiled_code() {
    let forward: &[Op] = &[Call(0, 2, 0, 1), Return(0)];
    let expected = 100 * (Fault::Panic as i64 + 60 + 30);
    let (profile, _) =
        check(&[(5, &repeat(Try)), (2, forward), DIVIDE_BY_REMAINDER], [300, 3], expected);
    assert_compiled(&profile.faults_taken);
}

#[test]
fn a_protected_call_still_catches_after_a_yield() {
    let body: &[Op] = &[Try(2, 3, 1, 0), Yield(1, 2), TailCall(1, 0, 1)];
    let pause_and_divide: &[Op] = &[Load(2, 0), Yield(0, 2), Call(0, 2, 0, 1), Return(0)];
    let program: Program = &[CONSUME, (3, body), DIVIDE_BY_REMAINDER, (3, pause_and_divide)];
    let (profile, _) = check(program, [600, 3], 100 * (Fault::Panic as i64 + 60 + 30));
    assert_compiled(&profile.faults_taken);
}

#[test]
fn endless_recursion_is_caught_again_and_again() {
    // The first calls end soon, which compiles the recursion.
    let start: &[Op] =
        &[JumpIfLess(0, 1, 2), Load(1, i64::MAX), Load(0, 0), Call(0, 2, 0, 1), Return(0)];
    let count_up: &[Op] =
        &[JumpIfLess(0, 1, 2), Return(0), Increase(0, 1), Call(0, 2, 0, 1), Return(0)];
    let expected = Ok(20 * 20 + 6 * Fault::StackExhausted as i64);
    let (profile, _) = run(&[(5, &repeat(Try)), (2, start), (2, count_up)], [26, 20], "", expected);
    assert_compiled(&profile.steps);
}

#[test]
fn a_full_heap_is_caught_and_is_usable_afterwards() {
    let hoard: &[Op] = &[Cons(1, 0, 1), TailCall(1, 0, 1)];
    for heap in ["nursery=64K,limit=1M", "nursery=0,limit=1M"] {
        let expected = Ok(4 * Fault::HeapExhausted as i64);
        let (profile, _) = run(&[(5, &repeat(Try)), (2, hoard)], [4, 0], heap, expected);
        assert_compiled(&profile.steps);
        assert!(
            profile.steps.compiled.get() > 3 * 20_000,
            "each turn filled the heap: {profile:?}"
        );
    }
}

#[test]
fn a_callee_can_replace_a_function_that_its_compiled_callers_have_inlined() {
    // From the 200th call on, function 2 is function 3. The change is made below a real call.
    let step: &[Op] = &[Call(2, 4, 0, 1), Call(2, 2, 0, 1), Return(2)];
    let (old, new): (&[Op], &[Op]) = (&[Load(0, 1), Return(0)], &[Load(0, 1000), Return(0)]);
    let change: &[Op] = &[
        Load(2, 0),
        Load(3, 3),
        Increase(2, 1),
        JumpIfLess(2, 3, 2),
        JumpIfLess(0, 1, 7),
        JumpIfLess(1, 0, 7),
        Redefine(2, 3),
        Return(0),
    ];
    let program: Program = &[(5, &repeat(Call)), (3, step), (2, old), (2, new), (4, change)];
    check(program, [600, 200], 200 + 400 * 1000);
}

#[test]
fn misuse_of_a_coroutine_is_a_fault() {
    let ends: &[Op] = &[Return(0)];
    run(&[CONSUME, (2, ends)], [2, 0], "", Err(Fault::NotSuspended));
    run(&[(2, &[Yield(0, 0)])], [0, 0], "", Err(Fault::YieldOutsideCoroutine));
    run(&[(2, &[Resume(0, 0, 0)])], [0, 0], "", Err(Fault::WrongType));
}
