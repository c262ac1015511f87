//! The calls of a thread, as messages and the debug library see them.
//!
//! All threads, of all states, share one native stack of exposed frames. Marks among those frames say whose
//! they are. The calls of a thread that lie further out than its last resume are in [`Thread::waiting`].
//!
//! Looking at a frame throws compiled code out of it, so each walk stops as early as it can.

mod level;
mod traceback;

use std::cell::LazyCell;
use std::ops::ControlFlow::{self, Break, Continue};

use holloway::Jit;
use holloway::gc::{Frame, Gc};

pub use self::level::{Level, Site, line_prefix, source_name};
pub use self::traceback::{global_name, traceback};
use crate::context::{Context, Depth};
use crate::coroutine::{Status, Thread};
use crate::interpreter::{Activation, Position};
use crate::state::State;
use crate::value::Value;

/// Why code runs that no call of its thread has called.
#[derive(Clone, Copy)]
pub enum Role {
    /// It may have interrupted any state.
    Finaliser,
    Hook(Transfer),
}

/// Which of a call's variables are the arguments or the results that a hook is told of.
#[derive(Clone, Copy, Default)]
pub struct Transfer {
    pub first: usize,
    pub count: usize,
}

impl Role {
    /// A frame that no call has. Slot 1 holds the thread whose calls begin there, if any do.
    fn mark(self, context: Context) -> Activation {
        let (first, second) = match self {
            Role::Finaliser => (Value::Nil, Value::Thread(context.state.running.get())),
            Role::Hook(it) => (Value::Int(it.first as i64), Value::Int(it.count as i64)),
        };
        let frame = Frame::new(Position::new(context.depth), 2, first);
        frame.set(1, second);
        frame
    }

    fn of_mark(frame: &Activation) -> Option<Role> {
        match frame.get(0) {
            Value::Nil => Some(Role::Finaliser),
            Value::Int(first) if let Value::Int(count) = frame.get(1) => {
                Some(Role::Hook(Transfer { first: first as usize, count: count as usize }))
            }
            _ => None,
        }
    }
}

/// Runs `body`, under which hooks are off and nothing can yield.
pub fn as_role<R>(context: Context, role: Role, body: impl FnOnce(Context) -> R) -> R {
    let context = context.at(context.depth.in_hook());
    exposing(&role.mark(context), || body(context))
}

/// [`Frame::expose`] for a closure, which the tracer does not follow.
pub fn exposing<R>(frame: &Activation, body: impl FnOnce() -> R) -> R {
    #[derive(Jit)]
    #[jit(opaque)]
    struct Body<'a>(&'a mut dyn FnMut());

    let (mut body, mut result) = (Some(body), None);
    frame.expose(|Body(run)| run(), Body(&mut || result = body.take().map(|body| body())));
    result.expect("it has run")
}

/// The context for code that runs at a poll, on top of whichever call it has interrupted.
#[cfg_attr(not(feature = "command"), expect(dead_code, reason = "it serves Ctrl-C"))]
pub fn context_at_poll(state: Gc<State>) -> Context {
    let depth = Activation::each_exposed(|frame| Break(frame.head().depth));
    Context { state, depth: depth.unwrap_or(Depth::OUTERMOST).without_yields() }
}

/// What a walk comes to.
enum Entry<'a> {
    Call(Level<'a>),
    Mark(Role),
}

/// Visits the calls and the marks of a thread, innermost first.
fn walk<B>(
    state: Gc<State>,
    thread: Gc<Thread>,
    mut visit: impl FnMut(Entry) -> ControlFlow<B>,
) -> Option<B> {
    if matches!(thread.status.get(), Status::Running | Status::Normal)
        && let Some(found) = walk_exposed(state, thread, &mut visit)
    {
        return Some(found);
    }
    std::iter::successors(thread.waiting.get(), |call| call.caller.get())
        .find_map(|call| visit(Entry::Call(Level::Waiting(call))).break_value())
}

fn walk_exposed<B>(
    state: Gc<State>,
    thread: Gc<Thread>,
    visit: &mut impl FnMut(Entry) -> ControlFlow<B>,
) -> Option<B> {
    // A mark comes after the frames that it is about, so all but the innermost run take a look ahead.
    let (owners, mut run) = (LazyCell::new(|| owners_of_runs(state)), 0);
    Activation::each_exposed(|frame| {
        let owner = if run == 0 && thread == state.running.get() { thread } else { owners[run] };
        run += usize::from(marked_thread(frame).is_some());
        match (frame.get(0), Role::of_mark(frame)) {
            _ if owner != thread => Continue(()),
            (Value::Thread(_), _) => Break(None),
            (_, Some(role)) => visit(Entry::Mark(role)).map_break(Some),
            _ => visit(Entry::Call(Level::Exposed(frame))).map_break(Some),
        }
    })?
}

/// The thread whose calls begin at a frame.
fn marked_thread(frame: &Activation) -> Option<Gc<Thread>> {
    match frame.get(0) {
        Value::Thread(thread) => Some(thread),
        Value::Nil if let Value::Thread(thread) = frame.get(1) => Some(thread),
        _ => None,
    }
}

/// Whose each run of exposed frames is, innermost first.
fn owners_of_runs(state: Gc<State>) -> Vec<Gc<Thread>> {
    let mut owners = Vec::new();
    Activation::each_exposed(|frame| {
        owners.extend(marked_thread(frame));
        Continue::<()>(())
    });
    owners.push(state.main_thread);
    owners
}

/// Inspects a call, and the role of what runs on top of it. Level 0 is the innermost.
///
/// `inspect` must run no Lua code.
pub fn at_level<R>(
    state: Gc<State>,
    thread: Gc<Thread>,
    mut level: usize,
    mut inspect: impl FnMut(Level, Option<Role>) -> R,
) -> Option<R> {
    let mut above = None;
    walk(state, thread, |entry| {
        match entry {
            Entry::Call(call) if level == 0 => return Break(inspect(call, above)),
            Entry::Call(_) => (level, above) = (level - 1, None),
            Entry::Mark(role) => above = Some(role),
        }
        Continue(())
    })
}

/// What made a call.
#[derive(Clone, Copy)]
pub enum Caller {
    Call(Site),
    Role(Role),
}

impl From<Entry<'_>> for Caller {
    fn from(entry: Entry) -> Caller {
        match entry {
            Entry::Call(level) => Caller::Call(level.site()),
            Entry::Mark(role) => Caller::Role(role),
        }
    }
}

/// What made the call at a level. A tail call has left no trace of that.
pub fn caller_of(state: Gc<State>, thread: Gc<Thread>, level: usize) -> Option<Caller> {
    let mut passed = 0;
    walk(state, thread, |entry| match entry {
        _ if passed > level => Break(Some(entry.into())),
        Entry::Call(call) if passed == level && call.site().is_tail_call() => Break(None),
        _ => {
            passed += usize::from(matches!(entry, Entry::Call(_)));
            Continue(())
        }
    })?
}

/// What a call that began now would have for its caller.
pub fn innermost(state: Gc<State>) -> Option<Caller> {
    walk(state, state.running.get(), |entry| Break(entry.into()))
}

/// `file:line: ` for a level of the running thread, or nothing if that has no line.
pub fn position(state: Gc<State>, level: usize) -> Vec<u8> {
    let site = at_level(state, state.running.get(), level, |call, _| call.site());
    site.and_then(Site::instruction).map_or(Vec::new(), |(code, index)| line_prefix(code, index))
}
