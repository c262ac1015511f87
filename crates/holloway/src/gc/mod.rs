//! A managed heap for a guest's objects. `docs/heap.md` has its design and the rooting contract.
//!
//! Make a [`Heap`] first. [`Gc`] and [`Array`] refer to objects, whose types derive [`macro@Trace`] and whose fields
//! change only in a [`GcCell`] or a [`Quasi`]. A guest call's variables go in a [`Frame`], and references that
//! Rust's own containers hold go under a [`Root`]. [`Str`], [`List`], [`Map`], [`Function`], [`Class`] and
//! [`Buffer`] are built on those, and `docs/library.md` says what each costs in compiled code.

#[macro_use]
mod wrapper;

mod array;
mod buffer;
mod cell;
mod class;
mod copy;
mod frame;
mod function;
mod heap;
mod intrinsics;
mod list;
mod map;
mod pointer;
mod quasi;
mod root;
mod string;
mod weak;
pub(crate) mod words;

pub use array::Array;
pub use buffer::{Buffer, Number};
pub use cell::GcCell;
pub use class::{Class, Object};
pub use frame::Frame;
pub use function::Function;
pub use heap::Heap;
pub use holloway_gc::{
    Exhausted, Interrupt, Postponement, Statistics, Trace, Tracer, add_pressure,
    awaiting_finalisers, collect, collect_ignoring_stack, collect_step, finalise, limit, make_room,
    poll, set_limit, stack_left, statistics,
};
/// Lets a struct or an enum lie in the heap.
///
/// Every field must implement [`trait@Trace`] too, or be marked `#[trace(skip)]`. A skipped field must be
/// `Send`, which proves that it holds no heap reference.
///
/// A type that holds references cannot implement `Drop`, since what they point to may be gone by then.
/// Put the destructor on a field's type, or use a finaliser.
pub use holloway_macros::Trace;
pub use list::List;
pub use map::Map;
pub use pointer::Gc;
pub use quasi::Quasi;
pub use root::{Pinned, Root};
pub use string::{Str, WideStr};
pub use weak::{Ephemeron, Weak};
