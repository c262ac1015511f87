//! The `debug` library.

mod info;
mod locals;
mod upvalues;

use std::cell::Cell;
use std::io::Write;

use holloway::gc::Gc;

use super::basic::metatable_argument;
use super::io::read_line;
use crate::coroutine::Thread;
use crate::hooks::{self, Hook};
use crate::host::streams::STDIN;
use crate::native::Call;
use crate::protection::Handler;
use crate::state::State;
use crate::table::Table;
use crate::unwind::Outcome;
use crate::value::Value;
use crate::values::Values;
use crate::{context, load, metamethods, stack};

pub fn open(state: Gc<State>) -> Table {
    super::module(
        state,
        &[
            ("debug", converse),
            ("gethook", get_hook),
            ("getinfo", info::get),
            ("getlocal", locals::get),
            ("getmetatable", get_metatable),
            ("getregistry", get_registry),
            ("getupvalue", upvalues::get),
            ("getuservalue", get_user_value),
            ("setcstacklimit", set_c_stack_limit),
            ("sethook", set_hook),
            ("setlocal", locals::set),
            ("setmetatable", set_metatable),
            ("setupvalue", upvalues::set),
            ("setuservalue", set_user_value),
            ("traceback", traceback),
            ("upvalueid", upvalues::identify),
            ("upvaluejoin", upvalues::join),
        ],
    )
}

/// The thread that the arguments start with, or else the running one, and the index of the next argument.
fn optional_thread(call: Call) -> (Gc<Thread>, usize) {
    match call.get(0) {
        Value::Thread(thread) => (thread, 1),
        _ => (call.state.running.get(), 0),
    }
}

/// A negative level is as far out of range as any can be.
fn level_number(level: i64) -> usize {
    usize::try_from(level).unwrap_or(usize::MAX)
}

/// The index of something that Lua counts from 1.
fn index_of(number: i64) -> Option<usize> {
    usize::try_from(number).ok()?.checked_sub(1)
}

fn traceback(call: Call) -> Outcome<Values> {
    let (thread, at) = optional_thread(call);
    let message = call.get(at).to_str();
    if message.is_none() && !call.get(at).is_nil() {
        return Ok(Values::one(call.get(at)));
    }
    let level = level_number(call.integer_or(at + 1, (thread == call.state.running.get()).into())?);
    let text = stack::traceback(call.state, thread, message.as_ref().map(|it| it.units()), level);
    Ok(Values::one(Value::string(text)))
}

fn set_hook(call: Call) -> Outcome<Values> {
    let (thread, at) = optional_thread(call);
    let mut hook = None;
    if !call.get(at).is_nil() {
        let (mask, function) = (call.string(at + 1)?, call.function(at)?);
        let [on_call, on_return, on_line] = b"crl".map(|letter| mask.units().contains(&letter));
        let period = call.integer_or(at + 2, 0)? as i32;
        if on_call || on_return || on_line || period > 0 {
            hook =
                Some(Hook { function, on_call, on_return, on_line, period, count: Cell::new(0) });
        }
    }
    hooks::set(call.state, thread, hook);
    Ok(Values::none())
}

fn get_hook(call: Call) -> Outcome<Values> {
    let Some(hook) = optional_thread(call).0.hook.get() else { return Ok(Values::one(Value::Nil)) };
    let events = [(b'c', hook.on_call), (b'r', hook.on_return), (b'l', hook.on_line)];
    let mask: Vec<u8> =
        events.into_iter().filter_map(|(letter, is_on)| is_on.then_some(letter)).collect();
    Ok(Values::three(hook.function, Value::string(mask), Value::Int(hook.period.into())))
}

fn get_metatable(call: Call) -> Outcome<Values> {
    Ok(Values::one(call.state.metatable(call.any(0)?).map_or(Value::Nil, Value::Table)))
}

fn set_metatable(call: Call) -> Outcome<Values> {
    metamethods::set_metatable(call.state, call.get(0), metatable_argument(call)?);
    Ok(Values::one(call.get(0)))
}

fn get_registry(call: Call) -> Outcome<Values> {
    Ok(Values::one(Value::Table(call.state.registry)))
}

fn get_user_value(call: Call) -> Outcome<Values> {
    if let (Some(index), Value::UserData(data)) = (index_of(call.integer_or(1, 1)?), call.get(0))
        && let Some(cell) = data.user_values.get(index)
    {
        return Ok(Values::two(cell.get(), Value::Bool(true)));
    }
    Ok(Values::one(Value::Nil))
}

fn set_user_value(call: Call) -> Outcome<Values> {
    let index = index_of(call.integer_or(2, 1)?);
    let Value::UserData(data) = call.get(0) else { return Err(call.wrong_type(0, "userdata")) };
    let value = call.any(1)?;
    let Some(cell) = index.and_then(|index| data.user_values.get(index)) else {
        return Ok(Values::one(Value::Nil));
    };
    cell.set(value);
    Ok(Values::one(call.get(0)))
}

/// It is deprecated, and only gives the limit.
fn set_c_stack_limit(call: Call) -> Outcome<Values> {
    call.integer(0)?;
    Ok(Values::one(Value::Int(context::MAX_NESTING.into())))
}

/// Runs each line of the standard input as a chunk, until one says `cont`.
fn converse(call: Call) -> Outcome<Values> {
    // There is nowhere to report that this failed.
    let say = |text: &[u8]| _ = std::io::stderr().write_all(text);
    let (context, globals) = (call.context(), Value::Table(call.state.globals));
    loop {
        say(b"lua_debug> ");
        let line = match read_line(&STDIN, true) {
            Ok(Some(line)) if line.units() != b"cont\n" => line,
            _ => return Ok(Values::none()),
        };
        let outcome =
            match load::load(call.state, line.units(), b"=(debug command)", b"bt", globals) {
                Ok(function) => context.protect(Handler::Plain, function, &[])?,
                Err(message) => Err(Value::string(message)),
            };
        if let Err(error) = outcome {
            say(&[context.to_text(error)?.units(), b"\n"].concat());
        }
    }
}
