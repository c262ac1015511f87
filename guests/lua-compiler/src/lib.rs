//! Lua 5.4 source to bytecode. It is internal to `holloway-lua`, and its interface may change in any release.
#![forbid(unsafe_code)]

mod function;
mod op;

pub use function::{Capture, Constant, DebugInfo, Function, Local, Template};
pub use op::{Arguments, Op, Register, Results};
