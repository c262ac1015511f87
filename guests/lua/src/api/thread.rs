//! Handles to coroutines.

use holloway::gc::Gc;

use super::slots::Reference;
use super::transit::{self, Clues};
use super::{Error, FromLuaMulti, IntoLuaMulti, Lua, Raw, Result};
use crate::coroutine::{Status, Thread as RawThread};
use crate::library::io::flush_stdout;

/// A coroutine, or a state's main thread. Its clones are the same one, and `==` compares identity.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Thread(pub(super) Reference);

/// What a [`Thread`] is doing.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ThreadStatus {
    /// It has not started, or has yielded.
    Resumable,
    /// It is running, or has resumed another.
    Running,
    /// It has returned, or it or its state was closed.
    Finished,
    /// An error, an interrupt or a panic ended it.
    Error,
}

impl Thread {
    /// Runs it until it yields or returns, and gives the values of either. [`status`](Thread::status) tells which.
    pub fn resume<R: FromLuaMulti>(&self, arguments: impl IntoLuaMulti) -> Result<R> {
        let (lua, thread) = self.open()?;
        let arguments = arguments.into_lua_multi(&lua)?;
        let arguments = lua.check_all(&arguments)?;
        let results = lua.enter(|context| {
            let could_resume = self.status() == ThreadStatus::Resumable;
            let results = context.resume(thread, arguments.lower()?);
            Ok(results.map(|values| lua.lift_all(values)).map_err(|error| {
                let clues = match could_resume {
                    true => lua.core.clues.take().with_traceback(transit::traceback(
                        context.state,
                        thread,
                        0,
                    )),
                    false => Clues::default(),
                };
                lua.receive(context, error, clues)
            }))
        });
        flush_stdout();
        R::from_lua_multi(results??, &lua)
    }

    /// What it is doing.
    pub fn status(&self) -> ThreadStatus {
        match self.open().map(|(_, thread)| thread.status.get()) {
            Ok(Status::Fresh | Status::Suspended) => ThreadStatus::Resumable,
            Ok(Status::Running | Status::Normal) => ThreadStatus::Running,
            Ok(Status::Failed) => ThreadStatus::Error,
            Ok(Status::Finished) | Err(_) => ThreadStatus::Finished,
        }
    }

    /// Ends it and closes its to-be-closed variables, as `coroutine.close` does. It gives the error that had ended
    /// it, or that a `__close` raised.
    pub fn close(&self) -> Result<()> {
        let (lua, thread) = self.open()?;
        if self.status() == ThreadStatus::Running {
            return Err(Error::runtime("cannot close a running coroutine"));
        }
        let error = lua.enter(|context| {
            Ok(context
                .close(thread)?
                .map(|error| lua.receive(context, error, lua.core.clues.take())))
        })?;
        error.map_or(Ok(()), Err)
    }

    fn open(&self) -> Result<(Lua, Gc<RawThread>)> {
        let lua = self.0.lua()?;
        let Raw::Thread(thread) = self.0.raw() else { unreachable!("the handle is to a thread") };
        Ok((lua, thread))
    }
}
