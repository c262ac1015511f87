//! Holloway's back end. **Internal**: depend on `holloway` instead.
//!
//! A verified [`Trace`](holloway_ir::Trace) goes in. A [`Backend`] turns it into machine code, links
//! that to the traces compiled before it, and runs it. `docs/backend.md` explains the design.
//!
//! | Module | Job |
//! |---|---|
//! | `location` | registers, frame slots, and a target's table of registers |
//! | `mir` | machine-level instructions, as lists of constrained operands |
//! | [`rewrite`] | from allocations and heap stores to bumps, zeroing and barriers, trace to trace |
//! | `lower` | from a trace to those instructions, with the patterns that targets share |
//! | `regalloc` | the linear allocator, and the checker that proves its work |
//! | `moves` | parallel moves |
//! | `target`, `x86` | what a target provides, and x86-64's table, selection and encoder |
//! | `compiler`, `links`, `frame` | the stages in order, a trace's two ends, and the size of its frame |
//! | `code`, `exits`, `safepoint`, `entries` | what is kept of traces, of their guards and calls, and of what they call |
//! | `environment`, `data`, `constants` | the words outside code that code uses |
//! | `backend`, `memory` | code memory |
//! | `stack`, `native` | the way into and out of compiled code, and its frames |
//! | `host` | real memory and real calls, for the evaluator |
//! | `listing` | machine code as text |
//!
//! Only `memory`, `stack`, `native` and `host` hold `unsafe` code.

mod backend;
mod code;
mod compiler;
mod constants;
mod data;
mod entries;
mod environment;
mod error;
mod exits;
mod frame;
mod host;
mod links;
mod listing;
mod location;
mod lower;
mod memory;
mod mir;
mod moves;
mod native;
mod regalloc;
pub mod rewrite;
mod safepoint;
mod stack;
mod target;
mod x86;

pub use backend::{Backend, Options};
pub use code::{CodeId, ExitId, Statistics};
pub use entries::{EntryId, Handler, Words};
pub use error::BackendError;
pub use host::{NativeHost, thread_offset};
pub use links::Linkage;
pub use listing::{Line, Lister, Part};
pub use stack::CompiledFrame;
pub use x86::Features;
