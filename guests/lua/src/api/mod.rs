//! The embedding API.
//!
//! A reference into the heap, here called *raw*, never leaves this module, and is never put in a container
//! while Lua code or the embedder's code can run. Three parts see to that:
//!
//! - [`slots`] holds Lua's values for Rust. A handle is the index of a slot.
//! - [`vault`] holds Rust's values for Lua. The heap has only their tickets.
//! - [`entry`] is the way from Rust into Lua, and [`callback`] the way back.

mod callback;
mod chunk;
mod convert;
mod entry;
mod error;
mod function;
mod interrupt;
mod lua;
mod multi;
mod options;
mod registry;
mod slots;
mod string;
mod table;
mod tenancy;
mod thread;
mod transit;
mod userdata;
mod value;
mod vault;

pub use chunk::Chunk;
pub use convert::{FromLua, IntoLua};
pub use error::{Error, ErrorKind, Result};
pub use function::Function;
pub use interrupt::InterruptHandle;
pub use lua::Lua;
pub use multi::{FromLuaMulti, IntoLuaMulti, MultiValue, Variadic};
pub use options::{LuaOptions, StdLib};
pub use registry::{UserData, UserDataRegistry};
pub use string::String;
pub use table::Table;
pub use tenancy::configure_thread;
pub use thread::{Thread, ThreadStatus};
pub use userdata::{AnyUserData, UserDataRef, UserDataRefMut};
pub use value::Value;

use crate::value::Value as Raw;
