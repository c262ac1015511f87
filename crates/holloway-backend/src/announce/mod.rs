//! Tells profilers and debuggers of new code.

use crate::{Backend, CodeId};

/// The outside tools that are told of code.
#[derive(Clone, Copy, PartialEq, Eq, Default, Debug)]
pub struct Audience {
    /// Linux's `perf`.
    pub perf: bool,
    /// `gdb`, and any debugger that has its interface for JITs.
    pub gdb: bool,
}

impl Backend {
    /// Gives new code a name for the [`Audience`], before it first runs.
    pub fn announce(&self, _code: CodeId, _name: &str) {}
}
