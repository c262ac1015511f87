//! Helpers for a guest's tests: run a program with and without the JIT, and see what is left in its loops.
//!
//! They need the feature `testing`, so name `holloway` under `[dev-dependencies]` too, with that feature.
//!
//! ```
//! use holloway::{jit, loop_header, merge_point, testing};
//!
//! #[jit]
//! fn sum_of_squares(mut sum: u64, mut n: u64) -> u64 {
//!     loop {
//!         merge_point!();
//!         if n == 0 {
//!             return sum;
//!         }
//!         (sum, n) = (sum + n * n, n - 1);
//!         loop_header!();
//!     }
//! }
//!
//! # if cfg!(target_os = "linux") {
//! let (sum, log) = testing::compare("", || sum_of_squares(0, 100));
//! assert_eq!(sum, 338_350);
//! log.hot_loop("sum_of_squares").assert_counts(&[("call", 0), ("new", 0), ("raw_load", 0)]);
//! # }
//! ```
//!
//! | | A closure, on this thread | A command, as a child process |
//! |---|---|---|
//! | Off, and then [eager](EAGER) in each tier | [`compare`] | [`compare_command`] |
//! | Once, under your settings | [`observe`] | [`observe_command`] |
//!
//! Each gives the program's result and a [`Log`]. Like `assert!`, all that is here fails by a panic.

mod log;
mod operations;
mod run;

pub use log::{Event, Log};
pub use operations::Operations;
pub use run::{EAGER, compare, compare_command, observe, observe_command};
