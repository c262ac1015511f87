//! The counts that every JIT keeps.

use serde::Serialize;

/// What one thread's JIT has done since its settings were installed.
#[derive(Clone, Copy, Default, PartialEq, Eq, Debug, Serialize)]
#[non_exhaustive]
pub struct Statistics {
    /// Traces compiled from a guest loop or function.
    pub traces: u64,
    /// Traces compiled from a failing guard.
    pub bridges: u64,
    /// Guest functions and loops that the method tier compiled.
    pub methods: u64,
    /// Traces and methods that gave no code.
    pub aborts: u64,
    /// Runs of compiled code.
    pub entries: u64,
    /// Runs that ended at a guard.
    pub guard_exits: u64,
    /// Traces, bridges and methods that a write to a quasi-immutable field has made stale.
    pub invalidations: u64,
}
