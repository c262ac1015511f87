//! Protected calls, and the variables that an error must close on its way to one.

use std::any::Any;

use holloway::gc::{Array, Exhausted, Gc, GcCell, Root, Trace};
use holloway::{Jit, catch, jit};

use crate::context::Context;
use crate::coroutine::Then;
use crate::metamethods::Event;
use crate::unwind::{Cause, Outcome, Unwind};
use crate::value::Value;
use crate::values::Values;

/// What awaits an error in a thread.
#[derive(Clone, Copy, Jit, Trace)]
#[repr(u8)]
pub enum Handler {
    /// No protected call is open.
    None,
    /// The innermost protected call takes the error as it is.
    Plain,
    Function(Gc<GcCell<Value>>),
}

#[jit]
impl Handler {
    #[inline]
    pub fn function(function: Value) -> Handler {
        Handler::Function(Gc::new(GcCell::new(function)))
    }
}

/// The results of a protected call, or its error.
pub type Protected = Result<Values, Value>;

/// An open protected call.
#[derive(Clone, Copy, Jit, Trace)]
pub struct Protection {
    outer: Handler,
    /// How many of its thread's variables were waiting to be closed when it began.
    closing: usize,
    /// Whether it has failed, and is closing variables.
    has_failed: bool,
    error: Value,
}

#[jit]
impl Context {
    /// Calls a function, and stops any error. It unwinds only for a yield, if this context allows that.
    #[inline]
    pub fn protect(
        self,
        handler: Handler,
        function: Value,
        arguments: &[Value],
    ) -> Outcome<Protected> {
        let protection = Protection::begin(self, handler, self.state.running.get().closing.len());
        protection.end(self, guard(self, call, (self, function, arguments)))
    }

    /// Calls the `__close` of the last variable that was marked.
    pub fn close_last(self, error: Value) -> Outcome<Values> {
        match self.state.running.get().closing.pop() {
            Some(value) => self
                .call(self.state.metamethod(value, Event::Close), &Array::of((), [value, error])),
            None => Ok(Values::none()),
        }
    }
}

impl Context {
    /// Runs Rust code as [`Context::protect`] runs a function. Nothing under it can yield.
    pub fn protect_with(
        self,
        handler: Handler,
        body: impl FnOnce(Context) -> Outcome<Values>,
    ) -> Protected {
        let context = self.at(self.depth.without_yields());
        let protection =
            Protection::begin(context, handler, self.state.running.get().closing.len());
        let outcome = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| body(context)));
        let outcome =
            outcome.unwrap_or_else(recover).map_err(|unwind| settle_guarded(context, unwind));
        protection.end(context, outcome).unwrap_or_else(|_| unreachable!("nothing yields here"))
    }

    /// Closes all the variables of the running thread, and gives the error that is left.
    pub fn close_all(self, error: Option<Value>) -> Option<Value> {
        let context = self.at(self.depth.without_yields());
        let mut protection = Protection::begin(context, Handler::Plain, 0);
        (protection.has_failed, protection.error) = (error.is_some(), error.unwrap_or(Value::Nil));
        let closed = protection.close_variables(context);
        closed.unwrap_or_else(|_| unreachable!("nothing yields here")).err()
    }
}

#[jit]
impl Protection {
    #[inline]
    fn begin(context: Context, handler: Handler, closing: usize) -> Protection {
        let thread = context.state.running.get();
        let outer = thread.handler.get();
        thread.handler.set(handler);
        Protection { outer, closing, has_failed: false, error: Value::Nil }
    }

    /// Goes on from the outcome of its function, or of the `__close` in which it was suspended.
    #[inline]
    pub fn end(mut self, context: Context, outcome: Outcome<Values>) -> Outcome<Protected> {
        match outcome {
            Ok(values) if !self.has_failed => return Ok(self.leave(context, Ok(values))),
            Ok(_) => {}
            Err(unwind) if unwind.is_yield() => return Err(self.suspend(unwind)),
            Err(unwind) => (self.has_failed, self.error) = (true, unwind.value()),
        }
        if context.state.running.get().closing.len() > self.closing {
            return self.close_variables(context);
        }
        Ok(self.leave(context, Err(self.error)))
    }

    #[inline]
    fn leave(self, context: Context, result: Protected) -> Protected {
        context.state.running.get().handler.set(self.outer);
        result
    }

    #[inline]
    fn suspend(self, unwind: Unwind) -> Unwind {
        unwind.resuming_with(Then::Recover(Gc::new(self)))
    }
}

impl Protection {
    #[cold]
    fn close_variables(mut self, context: Context) -> Outcome<Protected> {
        while context.state.running.get().closing.len() > self.closing {
            // A `__close` need not keep its arguments, and the collector trusts no native frame.
            let closing = context.state.running.get().closing;
            let _arguments = Root::new((closing.get(closing.len() - 1), self.error));
            match guard(
                context,
                |(context, error)| Context::close_last(context, error),
                (context, self.error),
            ) {
                Ok(_) => {}
                Err(unwind) if unwind.is_yield() => return Err(self.suspend(unwind)),
                Err(unwind) => (self.has_failed, self.error) = (true, unwind.value()),
            }
        }
        Ok(self.leave(context, if self.has_failed { Err(self.error) } else { Ok(Values::none()) }))
    }
}

#[jit]
#[inline(never)]
pub fn call((context, function, arguments): (Context, Value, &[Value])) -> Outcome<Values> {
    context.call(function, arguments)
}

/// Runs `body`. Any error is settled, and running out of memory or of native stack is one.
#[jit]
#[inline]
pub fn guard<A: Jit>(
    context: Context,
    body: fn(A) -> Outcome<Values>,
    argument: A,
) -> Outcome<Values> {
    match catch(body, argument, recover) {
        Err(unwind) if !unwind.is_settled() => Err(settle_guarded(context, unwind)),
        outcome => outcome,
    }
}

/// The message handler may run out in turn.
#[cold]
fn settle_guarded(context: Context, unwind: Unwind) -> Unwind {
    let unwind = match unwind.cause() {
        Cause::Interrupted => context.state.running.get().interruption.get().unwrap_or(unwind),
        _ => unwind,
    };
    let settle = |(context, unwind): (Context, Unwind)| Err(unwind.settle(context));
    match catch(settle, (context, unwind), recover) {
        Err(unwind) if unwind.is_settled() => unwind,
        _ => Unwind::new(Cause::Error, Value::string("error in error handling")),
    }
}

/// The payload of the panic that takes an error from a poll, where no result can be returned.
struct Interrupted;

impl Context {
    /// Raises an error from the hook of an [`Interrupt`](holloway::gc::Interrupt).
    #[cfg_attr(not(feature = "command"), expect(dead_code, reason = "it serves Ctrl-C"))]
    pub fn interrupt(self, fault: Unwind) -> ! {
        self.state.running.get().interruption.set(Some(fault.settle(self)));
        std::panic::resume_unwind(Box::new(Interrupted))
    }
}

/// Any other panic is not Lua's to catch.
fn recover(panic: Box<dyn Any + Send>) -> Outcome<Values> {
    Err(match panic.downcast_ref() {
        Some(Exhausted::Heap) => {
            // The frames of the calls that have ended may fill the nursery, and no poll need come before the next.
            holloway::gc::collect_step();
            Unwind::out_of_memory()
        }
        Some(Exhausted::Stack) => Unwind::new(Cause::Thrown, Value::string("stack overflow")),
        None if panic.is::<Interrupted>() => Unwind::new(Cause::Interrupted, Value::Nil),
        None => std::panic::resume_unwind(panic),
    })
}
