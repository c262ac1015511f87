//! Lua 5.4, with a JIT.
#![deny(unsafe_code)]

mod blame;
mod call;
mod collector;
#[cfg(feature = "command")]
#[doc(hidden)]
pub mod command;
mod context;
mod coroutine;
mod heap;
mod hooks;
mod host;
mod interpreter;
mod library;
mod load;
mod metamethods;
mod native;
mod number;
mod operations;
mod protection;
mod prototype;
mod stack;
mod state;
mod table;
mod unwind;
mod userdata;
mod value;
mod values;
