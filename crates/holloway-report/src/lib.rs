//! Explains Holloway's log. **Internal**: run `holloway report` instead.
//!
//! A log goes in, a line at a time. Out comes a [`Report`]: where the time went, the hot code, and the
//! [`Finding`]s that the guest's author can act on. `docs/report.md` is the manual.
//!
//! | Module | Job |
//! |---|---|
//! | `reader`, `events` | from bytes to events, and what to say of bad ones |
//! | `analysis` | takes the events in, and gives the report |
//! | `jit`, `piece` | one JIT's code, and the time and the counts of each operation |
//! | `time` | the split among activities |
//! | `diagnosis`, `finding`, `advice` | what is wrong, what that cost, and its cure |
//! | `text` | the report for a terminal |
//! | `page` | the report and all the code as one [`Page`] for a browser |

#![forbid(unsafe_code)]

mod advice;
mod analysis;
mod diagnosis;
mod events;
mod finding;
mod jit;
mod page;
mod piece;
mod reader;
mod text;
mod time;

pub use analysis::{Hot, Report};
pub use events::RustLine;
pub use finding::{Finding, Problem};
pub use page::{Page, Sources};
pub use reader::Error;
pub use text::Extent;
