//! Holloway's runtime. **Internal**: depend on `holloway` instead.
//!
//! Native code [`tick`]s a counter at each guest loop and function, and calls [`enter`] when one
//! overflows. From there the thread's JIT traces, compiles and runs the portal, and hands back the
//! state at a merge point, or the portal's result. Each thread has a JIT of its own.
//!
//! | Module | Job |
//! |---|---|
//! | `config` | the settings, and their text |
//! | `counters` | the table that native code ticks |
//! | `thread`, `portal` | the way in from native code |
//! | `jit` | the loop from merge point to compiled code, to guard, to merge point |
//! | `machine` | the interpreter of jitcode: a tracer while it records, a blackhole while it does not |
//! | `compile` | optimising and installing traces |
//! | `places`, `heat` | what is known of each guest position, and when it is traced |
//! | `frames`, `callee` | guest frames and guest calls at the edges of compiled code |
//! | [`exposed`] | guest frames that their callees can reach, and forcing |
//! | [`watch`], `retire` | quasi-immutable cells, and what becomes of stale code |
//! | `roots` | the references that the JIT holds |
//! | `scratch` | memory for locals whose address is taken |
//! | `log` | statistics and JSON Lines |

mod callee;
mod compile;
mod config;
mod counters;
pub mod exposed;
mod frames;
mod heat;
mod jit;
mod log;
mod machine;
mod places;
mod portal;
mod retire;
mod roots;
mod scratch;
mod thread;
pub mod watch;

pub use config::{Config, ConfigError};
pub use counters::{Visit, tick};
pub use log::Statistics;
pub use thread::{Outcome, enter, install, jitcode_text, statistics};
