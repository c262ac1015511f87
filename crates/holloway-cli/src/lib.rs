//! The work behind the `holloway` command. **Internal**: depend on `holloway` instead.
//!
//! A [`Module`](holloway_ir::text::Module) of trace text goes in: traces, functions and bridges.
//! Out comes the result of a run, optimised or lowered text, or a listing of machine code.
//!
//! | Module | Job |
//! |---|---|
//! | `program`, `splice` | optimises each root and attaches its bridges |
//! | `calls` | calls from one root to another |
//! | `machine` | runs them beside a collector, as `code` or in the `evaluator` |
//! | `lower`, `listing` | shows them after the GC rewrite, and as machine code |
//! | `library`, `objects` | the buffers, functions, types and instances behind `@name` |

mod calls;
mod code;
mod evaluator;
mod library;
mod listing;
mod lower;
mod machine;
mod objects;
mod program;
mod splice;

pub use code::Compilation;
pub use evaluator::is_evaluating;
pub use library::Library;
pub use listing::listing;
pub use lower::lower_module;
pub use machine::Machine;
pub use program::optimise_module;

/// Why a file that parses was not compiled, or not run to its end.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// Its traces do not fit one another, or the heap.
    #[error("{0}")]
    Link(String),
    /// The back end refused it.
    #[error(transparent)]
    Backend(#[from] holloway_backend::BackendError),
    /// It used up the heap or the stack.
    #[error(transparent)]
    Exhausted(#[from] holloway_gc::Exhausted),
}
