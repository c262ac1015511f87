//! A meta-tracing JIT toolkit. Write an interpreter in stable Rust, add a few hints, and the hot
//! parts of the programs that it runs become machine code.
//!
//! ```
//! use holloway::{Frozen, Jit, jit, loop_header, merge_point};
//!
//! #[derive(Clone, Copy, Jit)]
//! enum Op {
//!     Add(i64),
//!     Repeat { from: usize },
//!     Stop,
//! }
//!
//! #[jit]
//! fn run(code: &Frozen<Vec<Op>>, mut pc: usize, mut sum: i64, mut turns: u32) -> i64 {
//!     loop {
//!         // `code` and `pc` say where the guest is. All else is its state.
//!         merge_point!(green(code, pc));
//!         match code[pc] {
//!             Op::Add(step) => sum += step,
//!             Op::Repeat { from } if turns > 1 => {
//!                 (pc, turns) = (from, turns - 1);
//!                 loop_header!();
//!                 continue;
//!             }
//!             Op::Repeat { .. } => {}
//!             Op::Stop => return sum,
//!         }
//!         pc += 1;
//!     }
//! }
//!
//! let code = Frozen::new(vec![Op::Add(3), Op::Repeat { from: 0 }, Op::Stop]);
//! assert_eq!(run(&code, 0, 0, 1_000_000), 3_000_000);
//! ```
//!
//! [`macro@jit`] marks the code that the tracer may see, and [`derive@Jit`] the types that it holds.
//! [`merge_point!`] and [`loop_header!`] say where the guest is, and [`hint`] has the rest. A [`Config`]
//! tunes the JIT or turns it off. [`function`] is the code generator alone, for use without an interpreter.
//! The feature `testing` adds a module of that name, with helpers for a guest's tests.

extern crate self as holloway;

#[doc(hidden)]
#[path = "private/mod.rs"]
pub mod __private;
pub mod ffi;
mod frozen;
pub mod function;
pub mod gc;
pub mod hint;
mod panics;
mod portal;
#[cfg(feature = "testing")]
pub mod testing;
mod types;

pub use frozen::Frozen;
pub use hint::promote;
/// Describes a struct or an enum, so that `#[jit]` code can hold it and look inside.
///
/// Every field must implement [`trait@Jit`] too, or be marked `#[jit(opaque)]`. The same mark on the
/// type hides all of it. `#[jit]` code can pass an opaque value on and call its methods, natively.
///
/// Give an enum with fields `#[repr(u8)]` if it is stored in memory that changes, such as a stack of
/// values. Otherwise only rustc knows its layout, and each access there is a call.
pub use holloway_macros::Jit;
/// Lets the tracer see a function, the functions of an `impl` block, or a trait's methods.
///
/// The function still compiles to the same native code. Its body must keep to the subset of Rust in
/// `docs/subset.md`, which is most of what an interpreter needs. Any function that is not marked can
/// still be called from it: compiled code then calls its native code.
///
/// A marked function is inlined into traces unless it has a loop. One option changes that:
///
/// | Option | Calls are | You promise |
/// |---|---|---|
/// | `unroll_safe` | inlined, with loops unrolled | nothing, but loops should be short and their counts constant |
/// | `look_inside_if = condition` | inlined like that where the condition holds | it has no effects |
/// | `dont_look_inside` | never inlined | nothing |
/// | `read_only` | never inlined | it writes nothing that `#[jit]` code reads |
/// | `loop_invariant` | made once in a run of a loop | that, and its result stays the same while the loop runs |
/// | `elidable` | shared, or folded where the arguments are constants | that, and the same arguments always give the same result |
///
/// With one of the last four, the body may be any Rust at all. A broken promise gives wrong results.
pub use holloway_macros::jit;
pub use holloway_runtime::{Config, ConfigError, Statistics, Tier, statistics};
pub use panics::catch;
pub use types::{Green, Jit};
