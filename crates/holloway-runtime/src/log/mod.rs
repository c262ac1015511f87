//! What the JIT did, why, and what that cost. `docs/log.md` is the reference.
//!
//! A JIT has an [`Observer`] only if it has a log. Without one, each hook is a test of that option.
//!
//! | Module | Job |
//! |---|---|
//! | `events`, `file` | the lines, and the file that threads share |
//! | `observer` | the hooks that the rest of the runtime calls |
//! | `provenance` | the guest's location and the Rust line behind each operation |
//! | `compilation`, `notes` | what is said of new code |
//! | `counts` | how often code was entered, run and left |
//! | `sampler`, `system` | where the thread's time goes |

mod compilation;
mod counts;
mod events;
mod file;
mod notes;
mod observer;
mod provenance;
mod sampler;
mod system;

pub(crate) use events::Event;
pub(crate) use file::LogFile;
pub(crate) use observer::Observer;
pub(crate) use provenance::{GuestId, site};
pub(crate) use sampler::Activity;
