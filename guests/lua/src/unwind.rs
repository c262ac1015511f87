//! The ways for a call to end without results: an error or a yield.
//!
//! An error starts as a bare *fault*. The first call that it reaches *settles* it while that call and its
//! callers can still be seen: it completes the message, and runs the message handler.

use std::cell::Cell;

use holloway::gc::{Gc, GcCell, Trace};
use holloway::{Jit, jit};

use crate::blame;
use crate::context::Context;
use crate::coroutine::{Suspended, Then};
use crate::protection::Handler;
use crate::value::Value;
use crate::values::Values;

/// It never gets a position.
pub const NO_MEMORY: &str = "not enough memory";

pub type Outcome<T = Value> = Result<T, Unwind>;

#[derive(Clone, Copy, Jit, Trace)]
#[repr(transparent)]
pub struct Unwind(Gc<Signal>);

#[derive(Jit, Trace)]
struct Signal {
    cause: Cause,
    value: Value,
    /// What the next library function that it passes is to do when it is resumed.
    then: GcCell<Then>,
    /// The calls that it has passed, if it keeps them.
    innermost: GcCell<Option<Gc<Suspended>>>,
    outermost: GcCell<Option<Gc<Suspended>>>,
    kept_count: Cell<u32>,
}

#[derive(Clone, Copy, PartialEq, Eq, Jit, Trace)]
pub enum Cause {
    Yield,
    /// A settled error that ends its coroutine. Its calls are kept for a traceback.
    Fatal,
    /// A settled error.
    Error,
    /// It stands for the error that its thread was interrupted with.
    Interrupted,
    /// A fault that no message handler may see.
    Unhandleable,
    /// A fault whose value is complete.
    Thrown,
    /// A library function's complaint. It gets the position of that function's caller.
    Library,
    /// Such a complaint on its way to that caller. It needs no look at the stack, as no handler awaits it.
    Unplaced,
    /// An operation failed. If a Lua function made it, this and those below get its position.
    Runtime,
    /// The message is to end with the name of what the instruction calls.
    Callee,
    /// The message is to end with the name of the instruction's first operand. For `Concat` that is the
    /// last but one of those that are not yet `Value::Nothing`.
    FirstOperand,
    SecondOperand,
    /// The first operand has no integer representation. The message is yet to be made.
    FirstInexact,
    SecondInexact,
}

#[jit]
impl Unwind {
    #[inline]
    pub fn new(cause: Cause, value: Value) -> Unwind {
        Unwind(Gc::new(Signal {
            cause,
            value,
            then: GcCell::new(Then::Return),
            innermost: GcCell::new(None),
            outermost: GcCell::new(None),
            kept_count: Cell::new(0),
        }))
    }

    #[inline]
    pub fn yielding(values: Values) -> Unwind {
        Unwind::new(Cause::Yield, values.packed())
    }

    #[inline(always)]
    pub fn cause(self) -> Cause {
        self.0.cause
    }

    /// The error, or the packed values of a yield.
    #[inline(always)]
    pub fn value(self) -> Value {
        self.0.value
    }

    #[inline(always)]
    pub fn is_yield(self) -> bool {
        matches!(self.cause(), Cause::Yield)
    }

    #[inline(always)]
    pub fn keeps_calls(self) -> bool {
        matches!(self.cause(), Cause::Yield | Cause::Fatal)
    }

    #[inline(always)]
    pub fn is_settled(self) -> bool {
        matches!(self.cause(), Cause::Yield | Cause::Fatal | Cause::Error)
    }

    /// Says what the library function that returns this is to do once it is resumed.
    #[inline]
    pub fn resuming_with(self, then: Then) -> Unwind {
        self.0.then.set(then);
        self
    }

    #[inline]
    pub fn take_then(self) -> Then {
        let then = self.0.then.get();
        self.0.then.set(Then::Return);
        then
    }

    /// Adds the caller of all that it has kept so far.
    #[inline]
    pub fn keep(self, call: Gc<Suspended>) {
        match self.0.outermost.get() {
            Some(callee) => callee.caller.set(Some(call)),
            None => self.0.innermost.set(Some(call)),
        }
        self.0.outermost.set(Some(call));
        self.0.kept_count.set(self.kept_count() + 1);
    }

    #[inline(always)]
    pub fn kept_count(self) -> u32 {
        self.0.kept_count.get()
    }

    /// The innermost of the calls that it kept, with `callers` after the outermost.
    #[inline]
    pub fn calls_above(self, callers: Option<Gc<Suspended>>) -> Option<Gc<Suspended>> {
        let Some(outermost) = self.0.outermost.get() else { return callers };
        outermost.caller.set(callers);
        self.0.innermost.get()
    }

    /// The call in which the fault arose must be the innermost that is exposed.
    #[inline]
    pub fn settle(self, context: Context) -> Unwind {
        let value = match self.cause() {
            Cause::Yield | Cause::Fatal | Cause::Error => return self,
            Cause::Thrown | Cause::Unplaced | Cause::Unhandleable | Cause::Interrupted => {
                self.value()
            }
            cause => blame::explain(context, cause, self.value()),
        };
        match context.state.running.get().handler.get() {
            Handler::None => Unwind::new(Cause::Fatal, value),
            Handler::Function(handler) if !matches!(self.cause(), Cause::Unhandleable) => {
                handle(context, handler.get(), value)
            }
            _ => Unwind::new(Cause::Error, value),
        }
    }
}

impl Unwind {
    /// The fault of a library function.
    #[cold]
    pub fn library(message: impl AsRef<[u8]>) -> Unwind {
        Unwind::new(Cause::Library, Value::string(message))
    }

    /// The fault of an operation.
    #[cold]
    pub fn runtime(message: impl AsRef<[u8]>) -> Unwind {
        Unwind::new(Cause::Runtime, Value::string(message))
    }

    #[cold]
    pub fn out_of_memory() -> Unwind {
        Unwind::new(Cause::Unhandleable, Value::string(NO_MEMORY))
    }
}

/// An error in the handler comes to the handler again.
#[cold]
fn handle(context: Context, handler: Value, error: Value) -> Unwind {
    let context = context.at(context.depth.in_handler());
    let is_overflow =
        matches!(error, Value::Str(text) if text.units().ends_with(b"C stack overflow"));
    let depth =
        if is_overflow { context.depth.nested_for_handler() } else { context.depth.nested() };
    match depth.and_then(|depth| context.at(depth).call_directly(handler, &[error])) {
        Ok(values) => Unwind::new(Cause::Error, values.first()),
        Err(unwind) => unwind.settle(context),
    }
}
