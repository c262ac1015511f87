//! Each construct that `#[jit]` accepts, as a graph against its native code.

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
