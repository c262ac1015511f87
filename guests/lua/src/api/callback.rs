//! The way from Lua into the embedder's functions.

use std::cell::{Cell, RefCell};
use std::rc::Rc;

use holloway::gc::GcCell;

use super::vault::Ticket;
use super::{Error, ErrorKind, FromLuaMulti, Function, IntoLuaMulti, Lua, MultiValue, Raw, Result};
use crate::context::Depth;
use crate::native::{Call, Native};
use crate::unwind::{Outcome, Unwind};
use crate::userdata::UserData;
use crate::values::Values;

/// A Rust function, with the conversions of its arguments and results.
pub struct Callback(Box<Body>);

type Body = dyn Fn(&Lua, MultiValue) -> Result<MultiValue, Failure>;

enum Failure {
    Argument(Error),
    Other(Error),
}

impl Callback {
    pub fn new<A: FromLuaMulti, R: IntoLuaMulti>(
        function: impl Fn(&Lua, A) -> Result<R> + 'static,
    ) -> Callback {
        Callback(Box::new(move |lua, arguments| {
            let arguments = A::from_lua_multi(arguments, lua).map_err(Failure::Argument)?;
            function(lua, arguments)
                .and_then(|results| results.into_lua_multi(lua))
                .map_err(Failure::Other)
        }))
    }

    pub fn new_mut<A: FromLuaMulti, R: IntoLuaMulti>(
        function: impl FnMut(&Lua, A) -> Result<R> + 'static,
    ) -> Callback {
        let function = RefCell::new(function);
        Callback::new(move |lua, arguments| match function.try_borrow_mut() {
            Ok(mut function) => function(lua, arguments),
            Err(_) => {
                Err(Error::new(ErrorKind::Borrowed, "a mutable Rust function is running already"))
            }
        })
    }

    pub fn into_function(self, lua: &Lua) -> Result<Function> {
        let ticket = Ticket::new(lua, self);
        lua.enter(|_| {
            let ticket = GcCell::new(Raw::UserData(UserData::new(ticket, 0)));
            Ok(Function(lua.hold(Native::closure(run, &[ticket]))))
        })
    }
}

/// There is none if the state is gone, or the `debug` library has replaced the ticket.
fn callback_of(function: Raw) -> Option<(Lua, Rc<Callback>)> {
    let Raw::Native(function) = function else { return None };
    let Raw::UserData(data) = function.upvalues.first()?.get() else { return None };
    let ticket = data.content::<Ticket>()?;
    let lua = ticket.lua()?;
    ticket.get(&lua).map(|value| (lua, value))
}

fn run(call: Call) -> Outcome<Values> {
    run_within(call, Raw::Native(call.function), &call.arguments)
}

/// Runs a Rust function as a part of `call`, whose caller is thus blamed for any error.
pub fn run_within(call: Call, function: Raw, arguments: &[Raw]) -> Outcome<Values> {
    let Some((lua, callback)) = callback_of(function) else {
        return Err(Unwind::library("attempt to call a Rust function that is gone"));
    };
    let outcome = {
        let _nesting = Nesting::begin(&lua.core.depth, call.context().depth);
        let arguments = arguments.iter().map(|&argument| lua.lift(argument)).collect();
        lua.core.vault.sweep();
        callback.0(&lua, arguments)
    };
    lua.stop_if_interrupted();
    let error = match outcome {
        Ok(results) => match lua.check_all(&results) {
            Ok(results) => return results.lower(),
            Err(error) => error,
        },
        Err(Failure::Argument(error)) => blame_argument(call, error),
        Err(Failure::Other(error)) => error,
    };
    Err(lua.raise(call, error))
}

/// Words a failed conversion as the standard library would.
fn blame_argument(call: Call, error: Error) -> Error {
    match error.position() {
        Some(index) if error.kind() == ErrorKind::Conversion => {
            let complaint = call.bad_argument(index, error.message()).value();
            Error::new(ErrorKind::Conversion, complaint.to_str().expect("a complaint is a string"))
        }
        _ => error,
    }
}

/// Makes the calls of a Rust function count on from its own depth.
struct Nesting<'a> {
    depth: &'a Cell<Depth>,
    outer: Depth,
}

impl Nesting<'_> {
    fn begin(depth: &Cell<Depth>, inner: Depth) -> Nesting<'_> {
        Nesting { depth, outer: depth.replace(inner) }
    }
}

impl Drop for Nesting<'_> {
    fn drop(&mut self) {
        self.depth.set(self.outer);
    }
}
