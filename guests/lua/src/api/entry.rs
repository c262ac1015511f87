//! The way from Rust into Lua. Whatever may run Lua code, collect, or run out of memory goes through here.

use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};

use holloway::gc::{self, Gc};

use super::interrupt::Stop;
use super::transit::Clues;
use super::{ErrorKind, Lua, Raw, Result};
use crate::context::Context;
use crate::coroutine::{Thread, boundary};
use crate::protection::Handler;
use crate::stack;
use crate::unwind::Outcome;
use crate::values::Values;

impl Lua {
    /// Runs `body` as a protected call. It polls first, which checks the stack, and lets the heap collect
    /// however long Rust goes on without running Lua code.
    pub(super) fn enter<R>(&self, body: impl FnOnce(Context) -> Outcome<R>) -> Result<R> {
        self.enter_without_poll(|context| {
            gc::poll();
            body(context)
        })
    }

    pub(super) fn enter_without_poll<R>(
        &self,
        body: impl FnOnce(Context) -> Outcome<R>,
    ) -> Result<R> {
        let (mut body, mut result) = (Some(body), None);
        self.enter_once(&mut |context| {
            result = Some(body.take().expect("it is called once")(context)?);
            Ok(())
        })?;
        Ok(result.expect("the body returned"))
    }

    fn enter_once(&self, body: &mut dyn FnMut(Context) -> Outcome<()>) -> Result<()> {
        let context = Context { state: self.state(), depth: self.core.depth.get() };
        let visit = Visit::begin(self);
        let bookmark = Bookmark::new(context);
        let mut result = Ok(());
        let mut protected = || {
            let outcome = context.protect_with(self.core.roots.handler, |context| {
                body(context).map(|()| Values::none())
            });
            result = outcome
                .map(drop)
                .map_err(|error| self.receive(context, error, self.core.clues.take()));
        };
        let unwound = catch_unwind(AssertUnwindSafe(|| match visit.is_switch {
            // This hides the calls of other states, which lie further out on the same stack.
            true => stack::exposing(&boundary(context, bookmark.thread), protected),
            false => protected(),
        }));
        if let Err(panic) = unwound {
            bookmark.restore(
                context,
                if panic.is::<Stop>() { "interrupted" } else { "a Rust function panicked" },
            );
            result = Err(panic.downcast::<Stop>().unwrap_or_else(|panic| resume_unwind(panic)).0);
        }
        if result.as_ref().is_err_and(|error| error.kind() == ErrorKind::Interrupted)
            && visit.is_outermost()
        {
            self.core.interrupt.cancel();
        }
        drop(visit);
        self.core.vault.sweep();
        result
    }
}

/// What a panic leaves wrong, since protected calls and resumes take no notice of one.
struct Bookmark {
    thread: Gc<Thread>,
    handler: Handler,
    closing: usize,
}

impl Bookmark {
    fn new(context: Context) -> Bookmark {
        let thread = context.state.running.get();
        Bookmark { thread, handler: thread.handler.get(), closing: thread.closing.len() }
    }

    /// It calls no `__close`, which might never return.
    fn restore(&self, context: Context, why: &str) {
        context.fail_coroutines_above(self.thread, Raw::string(why));
        self.thread.handler.set(self.handler);
        self.thread.closing.truncate(self.closing);
    }
}

/// One stay in a state.
struct Visit<'a> {
    lua: &'a Lua,
    /// Whether it comes from outside, or from another state.
    is_switch: bool,
    /// An error may be on its way out, if this is made by a `__close` or a destructor.
    outer_clues: Clues,
}

impl Visit<'_> {
    fn begin(lua: &Lua) -> Visit<'_> {
        let host = lua.host();
        let is_switch = !host.entered.borrow().last().is_some_and(|last| last.is(lua));
        if is_switch {
            host.entered.borrow_mut().push(lua.clone());
            host.renew_interrupt();
        }
        Visit { lua, is_switch, outer_clues: lua.core.clues.take() }
    }

    fn is_outermost(&self) -> bool {
        self.is_switch
            && self.lua.host().entered.borrow().iter().filter(|lua| lua.is(self.lua)).count() == 1
    }
}

impl Drop for Visit<'_> {
    fn drop(&mut self) {
        let host = self.lua.host();
        if self.is_switch {
            host.entered.borrow_mut().pop();
        }
        host.renew_interrupt();
        drop(self.lua.core.clues.replace(std::mem::take(&mut self.outer_clues)));
    }
}
