//! Holloway's heap. **Internal**: use `holloway::gc` instead.
//!
//! Each thread has a heap of its own.

#![expect(dead_code, reason = "nothing collects yet")]

mod cards;
pub mod compiled;
mod heap;
mod impls;
mod mutator;
mod nursery;
mod object;
mod os;
mod poll;
mod roots;
mod stack;
mod trace;

pub use heap::{Handle, Settings};
pub use mutator::{
    adopt, allocate, allocate_old, barrier, barrier_range, contains, has_heap, has_weak_objects,
    identity_hash, is_young, try_allocate,
};
pub use object::{ArrayPayload, HAS_CLASS, HEADER_BYTES, SURE_BYTES, TypeInfo};
pub use poll::{Exhausted, Interrupt, guard_stack, poll, poll_is_due};
pub use roots::{Pins, Relocator, Roots, set_roots};
pub use trace::{Trace, Tracer};
