//! The method tier, and the choice between it and the tracer.

mod frames;
mod graphs;
mod guest;
mod hazards;
mod random;
mod tiers;

use std::fmt::Debug;

use holloway::Config;
use holloway::gc::Heap;
use holloway_ir::Cfg;
use holloway_ir::text::{Placeholders, parse};
use serde_json::Value;

use crate::harness::{Operations, Report, compare_with};

/// Runs a program on a new heap with these settings.
fn on_heap<T>(collector: &str, program: impl FnOnce() -> T) -> T {
    // An emulator pays for each page that the limit reserves.
    let config = Config::default().with_gc(&format!("limit=64m,{collector}")).unwrap();
    // SAFETY: the programs keep their references on the stack.
    let _heap = unsafe { Heap::new(&config) };
    program()
}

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
    fn method_at(&self, instruction: usize) -> &Value {
        let location = format!("instruction {instruction}");
        let found = self.traces("method").into_iter().rfind(|it| it["location"] == *location);
        found.unwrap_or_else(|| panic!("no method is at {location}: {:?}", self.events))
    }

    #[track_caller]
    fn last_method(&self) -> &Value {
        self.traces("method").pop().expect("a method was made")
    }

    /// Checks that after warming up the program stayed in compiled code.
    #[track_caller]
    fn has_settled(&self) {
        let statistics = self.statistics;
        assert!(statistics.entries < 200 && statistics.guard_exits < 200, "{statistics:?}");
    }
}

/// The operations that make code in the loops of a method.
fn in_loops(event: &Value) -> Operations {
    let module = parse(event["trace"].as_str().unwrap(), &mut Placeholders::default()).unwrap();
    let function = module.trees().next().unwrap().root;
    let cfg = Cfg::new(function);
    let blocks = cfg.order().iter().filter(|&&block| cfg.depth(block) > 0);
    let values = blocks.flat_map(|&block| function.block_values(block));
    let made = values.map(|value| function[value]).filter(|op| !op.deferred);
    let names: Vec<_> = made.map(|op| op.opcode.name().to_owned()).collect();
    assert!(!names.is_empty(), "it has no loop:\n{}", event["trace"]);
    Operations(names)
}
