//! Errors on their way between Rust and Lua.

use std::sync::Arc;

use holloway::gc::Gc;

use super::error::Origin;
use super::tenancy::Host;
use super::vault::Ticket;
use super::{Error, ErrorKind, FromLua, IntoLua, Lua, Raw, Result, Value};
use crate::context::Context;
use crate::coroutine::Thread;
use crate::metamethods::{Event, set_metatable};
use crate::native::{Call, Native};
use crate::protection::Handler;
use crate::state::State;
use crate::unwind::{Cause, Outcome, Unwind};
use crate::userdata::UserData;
use crate::values::Values;
use crate::{blame, library, stack};

/// The key in the registry of the metatable of external errors.
const EXTERNAL: &str = "holloway.error";

/// What is known of an error beyond its value, until it reaches Rust.
#[derive(Default)]
pub struct Clues {
    traceback: Option<String>,
    /// What a Rust function last raised, and the value that stands for it in Lua.
    raised: Option<(Error, Value)>,
}

/// The message handler of each call from Rust. It leaves the error as it is.
pub fn handler() -> Handler {
    fn note_traceback(call: Call) -> Outcome<Values> {
        if let Some(lua) = Host::current().and_then(|host| host.innermost()) {
            let traceback = traceback(call.state, call.state.running.get(), 1);
            lua.core.clues.set(lua.core.clues.take().with_traceback(traceback));
        }
        Ok(Values::one(call.get(0)))
    }
    Handler::function(Native::value(note_traceback))
}

pub fn traceback(state: Gc<State>, thread: Gc<Thread>, level: usize) -> String {
    String::from_utf8_lossy(&stack::traceback(state, thread, None, level)).into_owned()
}

impl Clues {
    pub fn with_traceback(self, traceback: String) -> Clues {
        Clues { traceback: Some(traceback), ..self }
    }
}

impl Lua {
    /// Raises the error of a Rust function in Lua. If Lua lets it pass, Rust gets it back as it was.
    pub(super) fn raise(&self, call: Call, mut error: Error) -> Unwind {
        if error.kind() == ErrorKind::Memory {
            return Unwind::out_of_memory();
        }
        if let Origin::Rust = error.origin() {
            let located =
                blame::explain(call.context(), Cause::Library, Raw::string(error.message()));
            error = Error::from_message(error.kind(), text_of(located).unwrap_or_default());
        }
        let value = self.stand_in(&error);
        let raised = Some((error, self.lift(value)));
        self.core.clues.set(Clues { raised, ..self.core.clues.take() });
        Unwind::new(Cause::Thrown, value)
    }

    /// What Lua sees of an error.
    fn stand_in(&self, error: &Error) -> Raw {
        let original = match error.origin() {
            Origin::External(_) => return wrap(self.state(), error.clone()),
            Origin::Value(ticket) => ticket.get::<Value>(self),
            Origin::Rust | Origin::Message => None,
        };
        original
            .and_then(|value| self.lower(&value).ok())
            .unwrap_or_else(|| Raw::string(error.message()))
    }

    /// What Rust sees of an error.
    pub(super) fn receive(&self, context: Context, value: Raw, clues: Clues) -> Error {
        let raised = clues
            .raised
            .filter(|(_, raised)| self.lower(raised).is_ok_and(|raised| raised.equals(value)));
        let known = raised.map(|(error, _)| error).or_else(|| unwrap(value));
        known.unwrap_or_else(|| self.describe(context, value)).or_traceback(clues.traceback)
    }

    fn describe(&self, context: Context, value: Raw) -> Error {
        if let Raw::Str(text) = value
            && let Ok(message) = str::from_utf8(text.units())
        {
            let is_memory = value.equals(Unwind::out_of_memory().value());
            let kind = if is_memory { ErrorKind::Memory } else { ErrorKind::Runtime };
            return Error::from_message(kind, message);
        }
        let ticket = Arc::new(Ticket::new(self, self.lift(value)));
        let message = text_of(value).or_else(|| own_text(context, value));
        let message =
            message.unwrap_or_else(|| format!("(error object is a {} value)", value.kind().name()));
        Error::with_origin(ErrorKind::Runtime, message, Origin::Value(ticket))
    }
}

fn text_of(value: Raw) -> Option<String> {
    value.to_str().map(|text| text.to_string())
}

/// What its `__tostring` gives, if that works.
fn own_text(context: Context, value: Raw) -> Option<String> {
    let method =
        Some(context.state.metamethod(value, Event::ToString)).filter(|method| !method.is_nil())?;
    text_of(
        context
            .protect_with(Handler::Plain, |context| context.call(method, &[value]))
            .ok()?
            .first(),
    )
}

/// A userdata that scripts can print and join to strings.
fn wrap(state: Gc<State>, error: Error) -> Raw {
    fn to_string(call: Call) -> Outcome<Values> {
        let error = unwrap(call.get(0)).ok_or_else(|| call.wrong_type(0, "error"))?;
        Ok(Values::one(Raw::string(error.message())))
    }

    fn concat(call: Call) -> Outcome<Values> {
        let text = |index| match unwrap(call.get(index)) {
            Some(error) => Ok(error.message().into()),
            None => call.string(index),
        };
        Ok(Values::one(Raw::Str(text(0)?.concat(text(1)?))))
    }

    let metatable = state.registered_table(EXTERNAL);
    if metatable.get_field(state.event_name(Event::Name)).is_nil() {
        library::define(state, metatable, &[("__tostring", to_string), ("__concat", concat)]);
        metatable.set_field(state.event_name(Event::Metatable), Raw::Bool(false));
        metatable.set_field(state.event_name(Event::Name), Raw::string("error"));
    }
    let wrapper = Raw::UserData(UserData::new(error, 0));
    set_metatable(state, wrapper, Some(metatable));
    wrapper
}

fn unwrap(value: Raw) -> Option<Error> {
    let Raw::UserData(data) = value else { return None };
    data.content().cloned()
}

/// Gives what `pcall` would: the value that was raised, a userdata for an external error, or else the message.
impl IntoLua for Error {
    fn into_lua(self, lua: &Lua) -> Result<Value> {
        lua.enter(|_| Ok(lua.lift(lua.stand_in(&self))))
    }
}

/// Takes any value as if it had been raised.
impl FromLua for Error {
    fn from_lua(value: Value, lua: &Lua) -> Result<Error> {
        let raw = lua.lower(&value)?;
        lua.enter(|context| Ok(lua.receive(context, raw, Clues::default())))
    }
}
