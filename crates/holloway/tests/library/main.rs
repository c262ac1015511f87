//! The library's types: what they give with and without the JIT, and what is left of them in hot loops.

#[macro_use]
#[path = "../runtime/harness.rs"]
#[allow(dead_code, unused_macros, reason = "it serves the runtime's tests too")]
mod harness;
#[macro_use]
mod heap;

mod buffers;
mod classes;
mod collector;
mod fields;
mod functions;
mod lists;
mod maps;
mod nesting;
mod text;
