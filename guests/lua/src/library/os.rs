//! The `os` library.

use std::io;
use std::process::ExitStatus;
use std::sync::OnceLock;
use std::time::{SystemTime, UNIX_EPOCH};

use holloway::gc::{self, Gc};

use crate::collector;
use crate::context::Context;
use crate::host::calendar::{BASE_YEAR, Date, Reading};
use crate::host::{self, os_string, shell, streams, strftime};
use crate::native::Call;
use crate::state::State;
use crate::table::Table;
use crate::unwind::{Outcome, Unwind};
use crate::value::Value;
use crate::values::Values;

/// How `os.exit` ends the process, if not at once.
pub static EXIT: OnceLock<fn(i32) -> !> = OnceLock::new();

pub fn open(state: Gc<State>) -> Table {
    super::module(
        state,
        &[
            ("clock", clock),
            ("date", date),
            ("difftime", difference),
            ("execute", execute),
            ("exit", exit),
            ("getenv", variable),
            ("remove", remove),
            ("rename", rename),
            ("setlocale", set_locale),
            ("time", time),
            ("tmpname", temporary_name),
        ],
    )
}

/// The three results by which a function reports that the system refused it.
pub fn failure(error: &io::Error, name: Option<&[u8]>) -> Values {
    let prefix = name.map(|name| [host::c_string(name), b": "].concat()).unwrap_or_default();
    let message = Value::string([&prefix, host::describe(error).as_bytes()].concat());
    Values::three(Value::Nil, message, Value::Int(error.raw_os_error().unwrap_or(0).into()))
}

pub fn success_or_failure(result: io::Result<()>, name: Option<&[u8]>) -> Values {
    result.map_or_else(|error| failure(&error, name), |()| Values::one(Value::Bool(true)))
}

/// The three results that tell how a command ended.
pub fn ending(status: ExitStatus) -> Values {
    let (how, number) = shell::ending(status);
    let verdict = if status.success() { Value::Bool(true) } else { Value::Nil };
    Values::three(verdict, Value::string(how), Value::Int(number.into()))
}

fn clock(_: Call) -> Outcome<Values> {
    Ok(Values::one(Value::Float(host::clock().as_micros() as f64 / 1e6)))
}

fn execute(call: Call) -> Outcome<Values> {
    Ok(match call.optional_string(0)? {
        Some(line) => {
            shell::execute(line.units()).map_or_else(|error| failure(&error, None), ending)
        }
        None => Values::one(Value::Bool(shell::execute(b"exit 0").is_ok_and(|it| it.success()))),
    })
}

fn exit(call: Call) -> Outcome<Values> {
    let status = match call.get(0) {
        Value::Bool(success) => i32::from(!success),
        _ => call.integer_or(0, 0)? as i32,
    };
    if call.get(1).is_true() {
        call.state.running.set(call.state.main_thread);
        call.context().close_all(None);
        collector::close(call.state);
    }
    streams::flush_all();
    EXIT.get().copied().unwrap_or(std::process::exit)(status)
}

fn variable(call: Call) -> Outcome<Values> {
    Ok(Values::one(host::variable(call.string(0)?.units()).map_or(Value::Nil, Value::string)))
}

fn remove(call: Call) -> Outcome<Values> {
    let name = call.string(0)?;
    let path = os_string(name.units());
    let is_folder = std::fs::symlink_metadata(&path).is_ok_and(|metadata| metadata.is_dir());
    let removed = if is_folder { std::fs::remove_dir(path) } else { std::fs::remove_file(path) };
    Ok(success_or_failure(removed, Some(name.units())))
}

fn rename(call: Call) -> Outcome<Values> {
    let (old, new) = (call.string(0)?, call.string(1)?);
    Ok(success_or_failure(std::fs::rename(os_string(old.units()), os_string(new.units())), None))
}

fn temporary_name(_: Call) -> Outcome<Values> {
    let file = tempfile::Builder::new().prefix("lua_").disable_cleanup(true).tempfile();
    let file = file.map_err(|_| Unwind::library("unable to generate a unique filename"))?;
    Ok(Values::one(Value::string(file.path().as_os_str().as_encoded_bytes())))
}

fn set_locale(call: Call) -> Outcome<Values> {
    let locale = call.optional_string(0)?;
    call.option(1, Some("all"), &["all", "collate", "ctype", "monetary", "numeric", "time"])?;
    let is_c = locale.is_none_or(|name| matches!(name.units(), b"" | b"C" | b"POSIX"));
    Ok(Values::one(if is_c { Value::string("C") } else { Value::Nil }))
}

fn now() -> i64 {
    match SystemTime::now().duration_since(UNIX_EPOCH) {
        Ok(since) => since.as_secs() as i64,
        Err(early) => -(early.duration().as_secs() as i64),
    }
}

fn difference(call: Call) -> Outcome<Values> {
    let (later, earlier) = (i128::from(call.integer(0)?), i128::from(call.integer(1)?));
    Ok(Values::one(Value::Float((later - earlier) as f64)))
}

fn unrepresentable(what: &str) -> Unwind {
    Unwind::library(format!("{what} result cannot be represented in this installation"))
}

fn date(call: Call) -> Outcome<Values> {
    let format = call.optional_string(0)?.unwrap_or_else(|| "%c".into());
    let time = call.integer_or(1, now())?;
    let (date, format) = match format.units() {
        [b'!', format @ ..] => (Date::universal(time), format),
        format => (Date::local(time), format),
    };
    let date = date.ok_or_else(|| unrepresentable("date"))?;
    if host::c_string(format) == b"*t" {
        let table = Value::Table(call.state.new_table());
        store_date(call.context(), table, &date)?;
        return Ok(Values::one(table));
    }
    if !gc::make_room(format.len().saturating_mul(strftime::MAX_GROWTH)) {
        return Err(Unwind::out_of_memory());
    }
    let mut text = Vec::new();
    strftime::format(&date, format, &mut text).map_err(|rest| {
        let rest = String::from_utf8_lossy(host::c_string(rest));
        call.bad_argument(0, &format!("invalid conversion specifier '%{rest}'"))
    })?;
    Ok(Values::one(Value::string(text)))
}

fn store_date(context: Context, table: Value, date: &Date) -> Outcome<()> {
    let store = |key, value| context.set_index(table, Value::Str(context.state.intern(key)), value);
    let Reading { year, month, day, hour, minute, second } = date.reading;
    for (key, number) in [
        ("year", year),
        ("month", month),
        ("day", day),
        ("hour", hour),
        ("min", minute),
        ("sec", second),
        ("yday", date.day_of_year + 1),
        ("wday", date.weekday + 1),
    ] {
        store(key, Value::Int(number))?;
    }
    store("isdst", Value::Bool(date.zone.is_dst()))
}

fn time(call: Call) -> Outcome<Values> {
    if call.get(0).is_nil() {
        return Ok(Values::one(Value::Int(now())));
    }
    let (context, table) = (call.context(), Value::Table(call.table(0)?));
    let field = |key: &str| context.index(table, Value::Str(call.state.intern(key)));
    // C keeps each as an `int`, counted from `base`.
    let number = |key: &str, default: Option<i64>, base: i64| {
        let complain = |complaint| Unwind::library(format!("field '{key}' {complaint}"));
        let value = field(key)?;
        match value.to_integer() {
            Some(int) if i32::try_from(int.saturating_sub(base)).is_ok() => Ok(int),
            Some(_) => Err(complain("is out-of-bound")),
            None if value.is_nil() => default.ok_or_else(|| complain("missing in date table")),
            None => Err(complain("is not an integer")),
        }
    };
    let reading = Reading {
        year: number("year", None, BASE_YEAR)?,
        month: number("month", None, 1)?,
        day: number("day", None, 0)?,
        hour: number("hour", Some(12), 0)?,
        minute: number("min", Some(0), 0)?,
        second: number("sec", Some(0), 0)?,
    };
    let is_summer = field("isdst")?;
    let time = reading.local_time((!is_summer.is_nil()).then_some(is_summer.is_true()));
    store_date(context, table, &Date::local(time).ok_or_else(|| unrepresentable("time"))?)?;
    // It is C's sign of failure.
    if time == -1 {
        return Err(unrepresentable("time"));
    }
    Ok(Values::one(Value::Int(time)))
}
