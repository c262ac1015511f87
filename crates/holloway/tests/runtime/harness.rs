//! Runs a program with and without the JIT, and reads what the JIT did from its log.

use std::fmt::Debug;
use std::path::Path;

use holloway::gc::Heap;
use holloway::{Config, Jit, Statistics};
use serde_json::Value;

pub const TIERS: [&str; 3] = ["method", "auto", "trace"];

/// Eager and strict settings for the tracer, and then these.
pub fn eager(settings: &str) -> Config {
    let eager = "threshold=3,function_threshold=3,bridge_threshold=2,tier=trace,strict,check";
    Config::default().with(eager).unwrap().with(settings).unwrap()
}

/// Frees the thread's JIT, which ends its log, and leaves the interpreter alone.
pub fn switch_off() {
    Config::default().enabled(false).install();
}

/// Checks that `program` gives the same in the interpreter and in compiled code.
#[track_caller]
pub fn compare<T: PartialEq + Debug>(program: impl Fn() -> T) -> Report {
    compare_with("", program)
}

/// Like [`compare`], with more settings. Unless they name a tier it tries each, and reports on the tracer.
#[track_caller]
pub fn compare_with<T: PartialEq + Debug>(settings: &str, program: impl Fn() -> T) -> Report {
    switch_off();
    let expected = program();
    let tiers: &[_] = if settings.contains("tier=") { &["trace"] } else { &TIERS };
    let mut last = None;
    for tier in tiers {
        let (actual, report) = observe(&format!("tier={tier},{settings}"), &program);
        assert_eq!(actual, expected, "with tier={tier} (left) and without\n{}", report.text());
        assert!(report.statistics.entries > 0, "no compiled code ran: {:?}", report.events);
        last = Some(report);
    }
    last.expect("there is a tier")
}

/// Like [`compare`], with a new heap for each run, under each kind of collector. It reports on the default.
#[track_caller]
pub fn compare_on_heap<T: PartialEq + Debug>(program: impl Fn() -> T) -> Report {
    let [.., report] = ["nursery=0,stress=97", "stress=7", "nursery=64k", ""].map(|collector| {
        compare(|| {
            // An emulator pays for each page that the limit reserves.
            let config = Config::default().with_gc(&format!("limit=64m,{collector}")).unwrap();
            // SAFETY: the programs keep their references on the stack.
            let _heap = unsafe { Heap::new(&config) };
            program()
        })
    });
    report
}

/// Runs `program` once, under a new JIT.
pub fn observe<T>(settings: &str, program: impl FnOnce() -> T) -> (T, Report) {
    let log = tempfile::NamedTempFile::new().unwrap();
    eager(settings).log(log.path()).install();
    let (result, statistics) = (program(), holloway::statistics());
    switch_off();
    (result, Report { statistics, events: read_log(log.path()) })
}

pub fn read_log(path: &Path) -> Vec<Value> {
    let text = std::fs::read_to_string(path).unwrap();
    text.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

/// What the JIT did.
pub struct Report {
    pub statistics: Statistics,
    pub events: Vec<Value>,
}

impl Report {
    pub fn events(&self, name: &str) -> Vec<&Value> {
        self.events.iter().filter(|event| event["event"] == name).collect()
    }

    /// The compiled traces of this kind.
    pub fn traces(&self, kind: &str) -> Vec<&Value> {
        self.events.iter().filter(|event| event["kind"] == kind).collect()
    }

    /// Every trace, as text.
    pub fn text(&self) -> String {
        self.events.iter().filter_map(|event| event["trace"].as_str()).collect()
    }

    /// The operations that each turn of the first loop runs.
    #[track_caller]
    pub fn body(&self) -> Operations {
        let all = operations(self.traces("loop").first().expect("a loop was compiled"));
        let start = all.0.iter().position(|name| name == "label").map_or(0, |label| label + 1);
        Operations(all.0[start..].to_vec())
    }

    /// Whether a trace was given up for a reason that has these words.
    pub fn aborted_for(&self, words: &str) -> bool {
        self.events("aborted").iter().any(|event| event["reason"].as_str().unwrap().contains(words))
    }
}

/// The names of the operations that make code, in a `compiled` event.
pub fn operations(event: &Value) -> Operations {
    let lines = event["trace"].as_str().unwrap().lines();
    let is_operation =
        |line: &&str| !["deferred ", "call ", "object "].iter().any(|word| line.starts_with(word));
    let name = |line: &str| Some(line.split_once('(')?.0.rsplit(' ').next()?.to_owned());
    Operations(lines.filter(is_operation).filter_map(name).collect())
}

#[derive(Debug)]
pub struct Operations(pub Vec<String>);

impl Operations {
    /// How many have a name that starts like this.
    pub fn count(&self, prefix: &str) -> usize {
        self.0.iter().filter(|name| name.starts_with(prefix)).count()
    }

    /// Checks the [`count`](Self::count) of each prefix.
    #[track_caller]
    pub fn has(&self, counts: &[(&str, usize)]) {
        for &(prefix, count) in counts {
            assert_eq!(self.count(prefix), count, "the count of `{prefix}` in {:?}", self.0);
        }
    }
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
