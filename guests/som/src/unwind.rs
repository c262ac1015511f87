//! The ways for a send to end without a result.

use std::cell::RefCell;
use std::fmt;

use holloway::gc::{Gc, Trace};
use holloway::{Jit, jit};

use crate::bytecode::{Home, Method};
use crate::value::Value;

pub type Outcome<T = Value> = Result<T, Unwind>;

#[derive(Clone, Copy, Jit)]
pub enum Unwind {
    /// A block's `^`, on the way to its method.
    Return(Home),
    Exit(u8),
    Fault(Gc<Fault>),
}

/// An error that a program cannot handle.
#[derive(Jit, Trace)]
#[jit(opaque)]
pub struct Fault {
    message: String,
    /// The innermost of the methods that it has ended.
    methods: RefCell<Vec<String>>,
}

#[cold]
pub fn fault(message: String) -> Unwind {
    Unwind::Fault(Gc::new(Fault { message, methods: RefCell::default() }))
}

#[jit]
impl Unwind {
    /// Notes that this ends an activation of `method`.
    #[inline]
    pub fn leaving(self, method: Gc<Method>) -> Unwind {
        if let Unwind::Fault(fault) = self {
            note(fault, method);
        }
        self
    }
}

#[cold]
fn note(fault: Gc<Fault>, method: Gc<Method>) {
    const SHOWN: usize = 12;
    let mut methods = fault.methods.borrow_mut();
    if methods.len() < SHOWN {
        methods.push(method.to_string());
    }
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)?;
        self.methods.borrow().iter().try_for_each(|method| write!(f, "\n  in {method}"))
    }
}
