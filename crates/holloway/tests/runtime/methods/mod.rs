//! The method tier, and the choice between it and the tracer.

mod frames;
mod graphs;
mod guest;
mod hazards;
mod random;
mod tiers;

use std::fmt::Debug;

use holloway::testing::Event;

use crate::harness::{Report, compare_with, on_heap};

/// Compares a program that needs a heap, under these settings, with the interpreter.
#[track_caller]
fn compare_under<T: PartialEq + Debug>(settings: &str, program: impl Fn() -> T) -> Report {
    compare_with(settings, || on_heap("", &program))
}

/// The same in the method tier, with and without collection stress.
#[track_caller]
fn compare_methods<T: PartialEq + Debug>(program: impl Fn() -> T) -> Report {
    compare_with("tier=method", || on_heap("stress=7", &program));
    compare_under("tier=method", program)
}

impl Report {
    /// The last method that was made for an instruction of the guest.
    #[track_caller]
    fn method_at(&self, instruction: usize) -> &Event {
        let location = format!("instruction {instruction}");
        let found = self.compiled("method").into_iter().rfind(|it| it["location"] == location);
        found.unwrap_or_else(|| panic!("no method is at {location}: {}", **self))
    }

    #[track_caller]
    fn last_method(&self) -> &Event {
        self.compiled("method").pop().expect("a method was made")
    }

    /// Checks that after warming up the program stayed in compiled code.
    #[track_caller]
    fn has_settled(&self) {
        let statistics = self.statistics();
        assert!(statistics.entries < 200 && statistics.guard_exits < 200, "{statistics:?}");
    }
}
