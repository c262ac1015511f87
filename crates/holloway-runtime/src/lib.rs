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
//! | `jit` | the loop from merge point to compiled code, to guard, to merge point |
//! | `machine` | the interpreter of jitcode: a tracer while it records, a blackhole while it does not |
//! | `compile`, `places` | optimising and installing traces; what is known of each guest position |
//! | `scratch` | memory for locals whose address is taken |
//! | `log` | statistics and JSON Lines |

mod compile;
mod config;
mod counters;
mod jit;
mod log;
mod machine;
mod places;
mod scratch;

pub use config::{Config, ConfigError};
pub use counters::{Visit, tick};
pub use jit::{Outcome, enter, install, jitcode_text, statistics};
pub use log::Statistics;
