//! Each construct that `#[jit]` accepts, as a graph against its native code.

#![allow(
    clippy::redundant_slicing,
    clippy::type_complexity,
    clippy::unnecessary_lazy_evaluations,
    reason = "the form that is written is what is tested"
)]

#[macro_use]
mod harness;

mod calls;
mod control;
mod data;
mod drops;
mod locals;
mod macros;
mod memory;
mod miscompilations;
mod numbers;
mod patterns;
