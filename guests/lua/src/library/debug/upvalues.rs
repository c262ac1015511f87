//! The functions of the `debug` library that deal with upvalues.

use holloway::gc::Gc;

use super::index_of;
use crate::native::{Call, Native};
use crate::prototype::Closure;
use crate::unwind::Outcome;
use crate::value::Value;
use crate::values::Values;

/// An upvalue that exists: a function, and an index.
#[derive(Clone, Copy)]
enum Upvalue {
    Lua(Closure, usize),
    Native(Gc<Native>, usize),
}

impl Upvalue {
    /// The one that two arguments from `at` name.
    fn of_arguments(call: Call, at: usize) -> Outcome<Option<Upvalue>> {
        Ok(match (index_of(call.integer(at + 1)?), call.function(at)?) {
            (Some(index), Value::Closure(it)) if index < it.len() => Some(Upvalue::Lua(it, index)),
            (Some(index), Value::Native(it)) if index < it.upvalues.len() => {
                Some(Upvalue::Native(it, index))
            }
            _ => None,
        })
    }

    fn name(self) -> Value {
        match self {
            Upvalue::Lua(closure, index) => match &closure.head().function.debug {
                Some(debug) => Value::string(&debug.upvalues[index]),
                None => Value::string("(no name)"),
            },
            Upvalue::Native(..) => Value::string(""),
        }
    }
}

pub fn get(call: Call) -> Outcome<Values> {
    let Some(upvalue) = Upvalue::of_arguments(call, 0)? else { return Ok(Values::none()) };
    let value = match upvalue {
        Upvalue::Lua(closure, index) => closure[index].get().get(),
        Upvalue::Native(native, index) => native.upvalues[index].get(),
    };
    Ok(Values::two(upvalue.name(), value))
}

pub fn set(call: Call) -> Outcome<Values> {
    let value = call.any(2)?;
    let Some(upvalue) = Upvalue::of_arguments(call, 0)? else { return Ok(Values::none()) };
    match upvalue {
        Upvalue::Lua(closure, index) => closure[index].get().set(value),
        Upvalue::Native(native, index) => native.upvalues[index].set(value),
    }
    Ok(Values::one(upvalue.name()))
}

pub fn identify(call: Call) -> Outcome<Values> {
    Ok(Values::one(match Upvalue::of_arguments(call, 0)? {
        Some(Upvalue::Lua(closure, index)) => {
            Value::LightUserData(Gc::identity_hash(closure[index].get()))
        }
        Some(Upvalue::Native(native, index)) => {
            Value::LightUserData(Gc::identity_hash(native).wrapping_add(1 + index as u64))
        }
        None => Value::Nil,
    }))
}

pub fn join(call: Call) -> Outcome<Values> {
    let existing = |at| {
        Upvalue::of_arguments(call, at)?
            .ok_or_else(|| call.bad_argument(at + 1, "invalid upvalue index"))
    };
    match (existing(0)?, existing(2)?) {
        (Upvalue::Lua(closure, index), Upvalue::Lua(other, at)) => {
            closure[index].set(other[at].get())
        }
        (Upvalue::Native(..), _) => return Err(call.bad_argument(0, "Lua function expected")),
        (_, Upvalue::Native(..)) => return Err(call.bad_argument(2, "Lua function expected")),
    }
    Ok(Values::none())
}
