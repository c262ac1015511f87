//! Threads.
//!
//! A yield unwinds, and each call that it passes copies its frame to the heap. A resume restarts the
//! innermost of those, and then each caller in turn as its callee returns.

use std::cell::Cell;

use holloway::gc::{self, Array, Frame, Gc, GcCell, Trace};
use holloway::{Jit, jit, promote};

use crate::call::leave;
use crate::context::Context;
use crate::hooks::{self, Hook};
use crate::interpreter::{Activation, Position, proceed};
use crate::protection::{Handler, Protected, Protection, guard};
use crate::unwind::{Outcome, Unwind};
use crate::value::Value;
use crate::values::Values;

#[derive(Jit, Trace)]
pub struct Thread {
    pub status: Cell<Status>,
    /// Its function until it starts, and its error once it has failed.
    pub payload: GcCell<Value>,
    /// The innermost of its calls that are not on the native stack. Those that are lie further in.
    pub waiting: GcCell<Option<Gc<Suspended>>>,
    /// How many those are.
    waiting_count: Cell<u32>,
    /// The thread that waits for it, while it is running or has resumed another.
    resumer: GcCell<Option<Gc<Thread>>>,
    pub handler: GcCell<Handler>,
    /// The values of its variables that are to be closed.
    pub closing: gc::List<Value>,
    pub hook: GcCell<Option<Gc<Hook>>>,
    pub interruption: GcCell<Option<Unwind>>,
}

#[derive(Clone, Copy, PartialEq, Eq, Jit, Trace)]
pub enum Status {
    Fresh,
    Suspended,
    Running,
    /// It has resumed another.
    Normal,
    Finished,
    Failed,
}

/// A call that is not on the native stack.
#[derive(Jit, Trace)]
pub struct Suspended {
    pub position: Position,
    /// The live slots of its frame.
    pub slots: Array<GcCell<Value>>,
    then: Then,
    pub caller: GcCell<Option<Gc<Suspended>>>,
}

/// What a suspended library function does with the outcome of its callee, or with the values of a resume.
#[derive(Clone, Copy, Jit, Trace)]
#[repr(u8)]
pub enum Then {
    Return,
    /// As `pairs`.
    ReturnThree,
    /// As a `<=` that has called `__lt`. This one is for a Lua function.
    Negate,
    /// As `pcall`.
    Recover(Gc<Protection>),
}

impl Thread {
    pub fn main() -> Gc<Thread> {
        let thread = Thread::new(Value::Nil);
        thread.status.set(Status::Running);
        thread.handler.set(Handler::Plain);
        thread
    }
}

#[jit]
impl Thread {
    pub fn new(function: Value) -> Gc<Thread> {
        Gc::new(Thread {
            status: Cell::new(Status::Fresh),
            payload: GcCell::new(function),
            waiting: GcCell::new(None),
            waiting_count: Cell::new(0),
            resumer: GcCell::new(None),
            handler: GcCell::new(Handler::None),
            closing: gc::List::new(),
            hook: GcCell::new(None),
            interruption: GcCell::new(None),
        })
    }
}

#[jit]
impl Suspended {
    #[jit(unroll_safe)]
    pub fn new(frame: &Activation, live: usize, then: Then) -> Gc<Suspended> {
        let slots = Array::filled((), live, GcCell::new(Value::Nil));
        for slot in 0..live {
            slots[slot].set(frame.get(slot));
        }
        Gc::new(Suspended { position: frame.head(), slots, then, caller: GcCell::new(None) })
    }

    #[jit(unroll_safe)]
    pub fn restore(&self, position: Position, live: usize, size: usize) -> Activation {
        let frame = Frame::new(position, size, Value::Nil);
        for slot in 0..live {
            frame.set(slot, self.slots[slot].get());
        }
        frame
    }
}

#[jit]
impl Context {
    /// Runs a coroutine until it yields or ends.
    pub fn resume(self, thread: Gc<Thread>, arguments: Values) -> Protected {
        match thread.status.get() {
            Status::Fresh | Status::Suspended => {}
            Status::Running | Status::Normal => {
                return Err(Value::string("cannot resume non-suspended coroutine"));
            }
            _ => return Err(Value::string("cannot resume dead coroutine")),
        }
        let context = match self.depth.nested() {
            Ok(depth) => self.at(depth.in_coroutine()),
            Err(fault) => return Err(fault.value()),
        };
        let is_fresh = matches!(thread.status.get(), Status::Fresh);
        let resumer = self.switch_to(thread);
        let outcome =
            boundary(context, thread).expose(advance, (context, thread, is_fresh, arguments));
        self.switch_back(thread, resumer);
        match outcome {
            Ok(values) => {
                self.end(thread, Status::Finished);
                Ok(values)
            }
            Err(unwind) if unwind.is_yield() => {
                thread.status.set(Status::Suspended);
                Ok(Values::one(unwind.value()))
            }
            Err(unwind) => {
                self.end(thread, Status::Failed);
                thread.payload.set(unwind.value());
                Err(unwind.value())
            }
        }
    }

    #[inline]
    fn end(self, thread: Gc<Thread>, status: Status) {
        thread.status.set(status);
        if self.state.is_hooked.get() {
            hooks::review(self.state);
        }
    }

    /// Gives the thread that was running.
    #[inline]
    fn switch_to(self, thread: Gc<Thread>) -> Gc<Thread> {
        let running = self.state.running.get();
        running.status.set(Status::Normal);
        thread.status.set(Status::Running);
        thread.resumer.set(Some(running));
        self.state.running.set(thread);
        running
    }

    #[inline]
    fn switch_back(self, thread: Gc<Thread>, resumer: Gc<Thread>) {
        thread.resumer.set(None);
        resumer.status.set(Status::Running);
        self.state.running.set(resumer);
    }
}

impl Context {
    /// Ends the coroutines that a panic has passed on its way to `catcher`, as if by this error.
    pub fn fail_coroutines_above(self, catcher: Gc<Thread>, error: Value) {
        while let thread = self.state.running.get()
            && thread != catcher
        {
            self.switch_back(thread, thread.resumer.get().expect("a coroutine has a resumer"));
            self.end(thread, Status::Failed);
            thread.payload.set(error);
        }
    }

    /// Ends a coroutine that is suspended or dead, and closes its variables. Gives the error that is left.
    pub fn close(self, thread: Gc<Thread>) -> Outcome<Option<Value>> {
        let context = self.at(self.depth.nested()?);
        let error = (thread.status.get() == Status::Failed).then(|| thread.payload.get());
        thread.payload.set(Value::Nil);
        thread.waiting.set(None);
        let resumer = self.switch_to(thread);
        let close = |(context, error): (Context, _)| context.close_all(error);
        let error = boundary(context, thread).expose(close, (context, error));
        self.switch_back(thread, resumer);
        self.end(thread, Status::Finished);
        Ok(error)
    }
}

/// Marks on the stack where a coroutine's calls begin.
#[jit]
#[inline]
pub fn boundary(context: Context, thread: Gc<Thread>) -> Activation {
    Frame::new(Position::new(context.depth), 1, Value::Thread(thread))
}

#[jit(unroll_safe)]
#[inline(never)]
fn advance(
    (context, thread, is_fresh, arguments): (Context, Gc<Thread>, bool, Values),
) -> Outcome<Values> {
    let mut outcome = Ok(arguments);
    if is_fresh {
        let function = thread.payload.get();
        thread.payload.set(Value::Nil);
        outcome =
            guard(context, crate::call::call_with_list, (context, function, arguments.to_list()));
    }
    loop {
        if let Err(unwind) = outcome
            && unwind.keeps_calls()
        {
            thread.waiting.set(unwind.calls_above(thread.waiting.get()));
            thread.waiting_count.set(thread.waiting_count.get() + unwind.kept_count());
            return outcome;
        }
        let Some(call) = thread.waiting.get() else { return outcome };
        thread.waiting.set(call.caller.get());
        let callers = thread.waiting_count.get() - 1;
        thread.waiting_count.set(callers);
        outcome =
            guard(context, restart, (context.at(context.depth.above(callers)), call, outcome));
    }
}

/// Goes on with a call whose callee has come to this outcome.
#[jit]
#[inline(never)]
fn restart((context, call, outcome): (Context, Gc<Suspended>, Outcome<Values>)) -> Outcome<Values> {
    let position = call.position.moved_to(context.depth.callee()?);
    if let Value::Closure(closure) = call.slots[0].get() {
        let values = match call.then {
            Then::Negate => Values::one(Value::Bool(!outcome?.first().is_true())),
            _ => outcome?,
        };
        return proceed(promote(*closure.head()), call, position, values);
    }
    let (context, frame) = (context.at(position.depth), call.restore(position, 2, 2));
    match frame.expose(finish_native, (context, call.then, outcome)) {
        Ok(values) => Ok(values),
        Err(unwind) => Err(leave(context, frame, 2, unwind)),
    }
}

#[jit]
#[inline(never)]
fn finish_native((context, then, outcome): (Context, Then, Outcome<Values>)) -> Outcome<Values> {
    let values = match then {
        Then::Return | Then::Negate => outcome?,
        Then::ReturnThree => {
            let values = outcome?;
            Values::three(values.get(0), values.get(1), values.get(2))
        }
        Then::Recover(protection) => with_status(protection.end(context, outcome)?),
    };
    if context.state.is_hooked.get() {
        hooks::native_returns((context, values))
    } else {
        Ok(values)
    }
}

/// The results of `pcall` or `coroutine.resume`.
#[jit]
#[inline]
pub fn with_status(result: Protected) -> Values {
    match result {
        Ok(values) => Values::from_list(values.after(&Array::of((), [Value::Bool(true)]))),
        Err(error) => Values::two(Value::Bool(false), error),
    }
}
