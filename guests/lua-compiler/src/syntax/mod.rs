//! Source text to a tree. Every error but for a lack of registers is found here.

mod expressions;
mod fold;
mod lexer;
mod parser;
mod scopes;
mod statements;
mod strings;
mod symbols;
mod token;
pub mod tree;

pub use lexer::error_at;
pub use parser::{NESTING_LIMIT, parse};
pub use symbols::{Symbol, Symbols};

type Parsed<T> = Result<T, crate::LoadError>;
