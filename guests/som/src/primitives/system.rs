//! The primitives of `System`: globals, classes, output and time.

use std::io::{self, ErrorKind, Write};

use super::{Call, Table};
use crate::loader::{self, LoadError};
use crate::unwind::{Outcome, Unwind, fault};
use crate::value::Value::{self, Bool, Int};

pub const SYSTEM: Table = &[
    ("global:", |call| Ok(call.symbol(call.first)?.global().unwrap_or(Value::Nil))),
    ("hasGlobal:", |call| Ok(Bool(call.symbol(call.first)?.global().is_some()))),
    ("global:put:", |call| {
        call.symbol(call.first)?.set_global(call.second);
        Ok(call.second)
    }),
    ("load:", load),
    ("loadFile:", |call| {
        let text = std::fs::read_to_string(call.text(call.first)?.to_string());
        Ok(text.map_or(Value::Nil, |text| Value::string(&text)))
    }),
    ("exit:", |call| Err(Unwind::Exit(call.integer(call.first)? as u8))),
    ("printString:", |call| print(call, &call.text(call.first)?.to_string())),
    ("printNewline", |call| print(call, "\n")),
    ("errorPrint:", |call| complain(call, &call.text(call.first)?.to_string())),
    ("errorPrintln:", |call| complain(call, &format!("{}\n", call.text(call.first)?))),
    // A frame has no link to its caller's, so only the top of the stack is known.
    ("printStackTrace", |call| print(call, &format!("{}\n", *call.sender))),
    ("time", |call| Ok(Int(microseconds(call) / 1000))),
    ("ticks", |call| Ok(Int(microseconds(call)))),
    ("fullGC", |_| {
        holloway::gc::collect();
        Ok(Bool(true))
    }),
];

/// Gives nil if there is no such class.
fn load(call: Call) -> Outcome {
    let universe = call.method.universe;
    let (class, missing) = match loader::load(universe, &call.symbol(call.first)?.to_string()) {
        Ok(class) => (Value::Class(class), None),
        Err(missing @ LoadError::Missing { .. }) => (Value::Nil, Some(missing)),
        Err(error) => return Err(fault(error.to_string())),
    };
    universe.host.missing.replace(missing);
    Ok(class)
}

fn microseconds(call: Call) -> i64 {
    call.method.universe.host.started.elapsed().as_micros() as i64
}

fn print(call: Call, text: &str) -> Outcome {
    after_writing(call, io::stdout().write_all(text.as_bytes()))
}

pub fn complain(call: Call, text: &str) -> Outcome {
    after_writing(call, io::stdout().flush().and(io::stderr().write_all(text.as_bytes())))
}

fn after_writing(call: Call, written: io::Result<()>) -> Outcome {
    match written {
        Ok(()) => Ok(call.receiver),
        Err(error) if error.kind() == ErrorKind::BrokenPipe => Err(Unwind::Exit(0)),
        Err(error) => Err(fault(format!("cannot write the output: {error}"))),
    }
}
