//! The `coroutine` library.

use holloway::gc::{Gc, GcCell};
use holloway::jit;

use crate::coroutine::{Status, Thread, with_status};
use crate::native::{Call, Native};
use crate::state::State;
use crate::table::Table;
use crate::unwind::{Cause, NO_MEMORY, Outcome, Unwind};
use crate::value::Value;
use crate::values::Values;

pub fn open(state: Gc<State>) -> Table {
    super::module(
        state,
        &[
            ("close", close),
            ("create", create),
            ("isyieldable", is_yieldable),
            ("resume", resume),
            ("running", running),
            ("status", status),
            ("wrap", wrap),
            ("yield", suspend),
        ],
    )
}

#[jit]
#[inline]
fn thread_argument(call: Call) -> Outcome<Gc<Thread>> {
    match call.get(0) {
        Value::Thread(thread) => Ok(thread),
        _ => Err(call.wrong_type(0, "thread")),
    }
}

#[jit]
#[inline(never)]
fn create(call: Call) -> Outcome<Values> {
    Ok(Values::one(Value::Thread(Thread::new(call.function(0)?))))
}

#[jit]
#[inline(never)]
fn resume(call: Call) -> Outcome<Values> {
    let thread = thread_argument(call)?;
    Ok(with_status(call.context().resume(thread, Values::from_slice(&call.arguments[1..]))))
}

fn wrap(call: Call) -> Outcome<Values> {
    Ok(Values::one(Native::closure(resume_wrapped, &[GcCell::new(create(call)?.first())])))
}

#[jit]
#[inline(never)]
fn resume_wrapped(call: Call) -> Outcome<Values> {
    let Value::Thread(thread) = call.upvalue(0) else {
        return Err(Unwind::library("cannot resume dead coroutine"));
    };
    match call.context().resume(thread, Values::from_slice(&call.arguments)) {
        Ok(values) => Ok(values),
        Err(error) => Err(pass_on(call, thread, error)),
    }
}

/// No one can reach a wrapped coroutine to close it, so its error does.
#[cold]
fn pass_on(call: Call, thread: Gc<Thread>, mut error: Value) -> Unwind {
    if thread.status.get() == Status::Failed {
        error = call.context().close(thread).ok().flatten().unwrap_or(error);
    }
    let is_message = matches!(error, Value::Str(text) if text.units() != NO_MEMORY.as_bytes());
    Unwind::new(if is_message { Cause::Library } else { Cause::Thrown }, error)
}

#[jit]
#[inline(never)]
fn suspend(call: Call) -> Outcome<Values> {
    Err(if call.depth.can_yield() {
        Unwind::yielding(Values::from_slice(&call.arguments))
    } else if call.state.running.get() == call.state.main_thread {
        Unwind::runtime("attempt to yield from outside a coroutine")
    } else {
        Unwind::runtime("attempt to yield across a C-call boundary")
    })
}

pub fn status_name(thread: Gc<Thread>) -> &'static str {
    match thread.status.get() {
        Status::Fresh | Status::Suspended => "suspended",
        Status::Running => "running",
        Status::Normal => "normal",
        Status::Finished | Status::Failed => "dead",
    }
}

fn status(call: Call) -> Outcome<Values> {
    Ok(Values::one(Value::string(status_name(thread_argument(call)?))))
}

fn is_yieldable(call: Call) -> Outcome<Values> {
    let running = call.state.running.get();
    let thread = if call.count() == 0 { running } else { thread_argument(call)? };
    let can_yield =
        if thread == running { call.depth.can_yield() } else { thread != call.state.main_thread };
    Ok(Values::one(Value::Bool(can_yield)))
}

fn running(call: Call) -> Outcome<Values> {
    let thread = call.state.running.get();
    Ok(Values::two(Value::Thread(thread), Value::Bool(thread == call.state.main_thread)))
}

fn close(call: Call) -> Outcome<Values> {
    let thread = thread_argument(call)?;
    if matches!(thread.status.get(), Status::Running | Status::Normal) {
        return Err(Unwind::library(format!("cannot close a {} coroutine", status_name(thread))));
    }
    Ok(with_status(call.context().close(thread)?.map_or(Ok(Values::none()), Err)))
}
