//! The work behind the `holloway` command. **Internal**: depend on `holloway` instead.
//!
//! A [`Module`](holloway_ir::text::Module) of trace text goes in: one root trace and its bridges.
//! Out comes the result of a run, optimised text, or a listing of machine code.
//!
//! | Module | Job |
//! |---|---|
//! | `program`, `splice` | optimises a root and attaches its bridges |
//! | `execute` | runs them, compiled or in the evaluator |
//! | `listing` | shows their machine code |
//! | `library` | the buffers and functions behind `@name` |

mod execute;
mod library;
mod listing;
mod lower;
mod objects;
mod program;
mod splice;

pub use execute::{Compiled, evaluate};
pub use library::Library;
pub use listing::listing;
pub use lower::lower_module;
pub use program::optimise_module;
