//! A small, fast code generator, for use without an interpreter.
//!
//! [Declare](Module::declare) a function in a [`Module`], describe it to a [`Builder`] as blocks of
//! operations, compile it, and call it as a typed [`Function`].
//!
//! ```
//! use holloway::function::{Module, Type::I64};
//!
//! let module = Module::new()?;
//! let gcd = module.declare("gcd", &[I64, I64], &[I64])?;
//!
//! let mut f = module.build(gcd)?;
//! let (test, step, done) = (f.block(&[I64, I64]), f.block(&[]), f.block(&[]));
//! let inputs = f.params(f.entry()).to_vec();
//! f.goto(test, &inputs);
//!
//! f.switch_to(test);
//! let (a, b) = (f.params(test)[0], f.params(test)[1]);
//! f.branch(b, (step, &[]), (done, &[]));
//!
//! f.switch_to(step);
//! let rest = f.rem_unsigned(a, b);
//! f.goto(test, &[b, rest]);
//!
//! f.switch_to(done);
//! f.ret(&[a]);
//! f.compile()?;
//!
//! let gcd = module.function::<(u64, u64), u64>(gcd)?;
//! // SAFETY: it touches no memory and calls no native code.
//! assert_eq!(unsafe { gcd.call((1071, 462)) }?, 21);
//! # Ok::<(), holloway::function::Error>(())
//! ```
//!
//! Each value is defined once, and may be used wherever its definition dominates. Where paths meet,
//! a block takes parameters. Arithmetic never traps, and means the same on every target.
//!
//! Only [`Function::call`] is `unsafe`, since whether a load is valid depends on the arguments.

mod builder;
mod call;
mod error;
mod flow;
mod layout;
mod module;
pub mod nominate;
mod operations;
mod text;
mod value;

pub use builder::{Block, Builder};
pub use call::{Function, Values};
pub use error::{Error, ErrorKind};
pub use module::{FunctionId, Module};
pub use value::{Scalar, Type, Value};
