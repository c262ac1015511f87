//! What the tests add to `holloway::testing`: the tracer as the default tier, heaps, and small portals.

use std::fmt::Debug;
use std::ops::Deref;

use holloway::gc::Heap;
use holloway::testing::{self, EAGER, Event, Log, Operations};
use holloway::{Config, Jit};

pub const TIERS: [&str; 3] = ["method", "auto", "trace"];

/// Eager and strict settings for the tracer, and then these.
fn eager_text(settings: &str) -> String {
    format!("{EAGER},log=unsampled,tier=trace,{settings}")
}

pub fn eager(settings: &str) -> Config {
    Config::default().with(&eager_text(settings)).unwrap()
}

/// Frees the thread's JIT, which ends its log, and leaves the interpreter alone.
pub fn switch_off() {
    Config::default().enabled(false).install();
}

#[track_caller]
pub fn compare<T: PartialEq + Debug>(program: impl Fn() -> T) -> Report {
    compare_with("", program)
}

#[track_caller]
pub fn compare_with<T: PartialEq + Debug>(settings: &str, program: impl Fn() -> T) -> Report {
    Report(testing::compare(settings, program).1)
}

/// Runs a program on a new heap with these settings.
pub fn on_heap<T>(collector: &str, program: impl FnOnce() -> T) -> T {
    // An emulator pays for each page that the limit reserves.
    let config = Config::default().with_gc(&format!("limit=64m,{collector}")).unwrap();
    // SAFETY: the programs keep their references on the stack.
    let _heap = unsafe { Heap::new(&config) };
    program()
}

/// Like [`compare`], with a new heap for each run, under each kind of collector. It reports on the default.
#[track_caller]
pub fn compare_on_heap<T: PartialEq + Debug>(program: impl Fn() -> T) -> Report {
    let collectors = ["nursery=0,stress=97", "stress=7", "nursery=64k", ""];
    let [.., report] = collectors.map(|collector| compare(|| on_heap(collector, &program)));
    report
}

/// Runs `program` once, under [`eager`] settings.
pub fn observe<T>(settings: &str, program: impl FnOnce() -> T) -> (T, Report) {
    let (result, log) = testing::observe(&eager_text(settings), program);
    (result, Report(log))
}

/// A log, with the questions that only these tests ask.
pub struct Report(Log);

impl Deref for Report {
    type Target = Log;

    fn deref(&self) -> &Log {
        &self.0
    }
}

impl Report {
    /// Every trace, as text.
    pub fn text(&self) -> String {
        self.events("compiled").iter().map(|event| &*event["trace"]).collect()
    }

    /// The operations that each turn of the first loop runs.
    #[track_caller]
    pub fn body(&self) -> Operations {
        self.compiled("loop").first().expect("a loop was compiled").loop_body()
    }

    /// Whether a trace was given up for a reason that has these words.
    pub fn aborted_for(&self, words: &str) -> bool {
        self.events("aborted").iter().any(|event| event["reason"].contains(words))
    }
}

/// Whether a bridge starts at a guard of that code.
pub fn leaves(bridge: &Event, code: &Event) -> bool {
    bridge["parent"].starts_with(&format!("[{},", code["id"]))
}

/// The memory of a [`repeat!`] loop.
#[derive(Clone, Default, PartialEq, Debug, Jit)]
pub struct State {
    pub sum: i64,
    pub factor: i64,
    pub float: f64,
    pub cells: [i64; 8],
}

impl State {
    pub fn new() -> State {
        State { sum: 0, factor: 7, float: 1.5, cells: [3, 1, 4, 1, 5, 9, 2, 6] }
    }
}

/// Defines a portal whose whole guest program is one loop, with this body and these further reds.
macro_rules! portal {
    (fn $name:ident($state:ident, $turn:ident $(, $red:ident: $ty:ty)*) $body:tt) => {
        #[holloway::jit]
        fn $name($state: &mut $crate::harness::State, mut $turn: i64, turns: i64 $(, $red: $ty)*) {
            loop {
                holloway::merge_point!();
                if $turn == turns {
                    return;
                }
                $body
                $turn += 1;
                holloway::loop_header!();
            }
        }
    };
}

/// A program that runs a body for 100 turns, and gives the [`State`] that it leaves.
macro_rules! repeat {
    (|$state:ident, $turn:ident| $body:tt) => {{
        portal!(fn repeated($state, $turn) $body);
        || $crate::harness::on_state(|state| repeated(state, 0, 100))
    }};
}

/// What `change` makes of a new state.
pub fn on_state(change: impl FnOnce(&mut State)) -> State {
    let mut state = State::new();
    change(&mut state);
    state
}
