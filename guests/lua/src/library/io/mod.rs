//! The `io` library. Its functions use the default files, and [`file`] has the methods of any.

mod file;
mod read;

use std::fs::{self, OpenOptions};
use std::io::{self, Seek, SeekFrom};

use holloway::gc::{Gc, GcCell};
use rustix::io::Errno;

use self::file::File;
pub use self::read::{read_bytes, read_line};
use super::os::{failure, success_or_failure};
use crate::collector;
use crate::host::stream::{Access, Stream};
use crate::host::streams::{STDERR, STDIN, STDOUT};
use crate::host::{self, os_string, shell};
use crate::native::{Builtin, Call, Native};
use crate::state::State;
use crate::table::Table;
use crate::unwind::{Outcome, Unwind};
use crate::value::Value;
use crate::values::Values;

pub fn open(state: Gc<State>) -> Table {
    let library = super::module(
        state,
        &[("open", open_file), ("popen", open_pipe), ("tmpfile", open_temporary), ("type", kind)],
    );
    file::register(state);
    let define = |name: &str, value| library.set_field(state.intern(name), value);
    let [stdin, stdout, stderr] = [&STDIN, &STDOUT, &STDERR].map(|it| File::standard(state, it));
    for (name, file) in [("stdin", stdin), ("stdout", stdout), ("stderr", stderr)] {
        define(name, file.value());
    }
    let default = |key: &str, file: File, functions: &[(&str, Builtin)]| {
        let key = state.intern(key);
        state.registry.set_field(key, file.value());
        for &(name, code) in functions {
            define(name, Native::closure(code, &[GcCell::new(Value::Str(key))]));
        }
    };
    default("_IO_input", stdin, &[("input", input), ("lines", lines), ("read", read)]);
    default(
        "_IO_output",
        stdout,
        &[("close", close), ("flush", flush), ("output", output), ("write", write)],
    );
    library
}

/// Writes to the stream behind `io.stdout`. Like `print`, it takes no notice of a failure.
pub fn write_stdout(bytes: &[u8]) {
    let _ = STDOUT.lock().write(bytes);
}

pub fn flush_stdout() {
    let _ = STDOUT.lock().flush();
}

/// The default file that a function uses. Its upvalue is the key of that in the registry.
fn default_value(call: Call) -> Value {
    call.upvalue(0).to_str().map_or(Value::Nil, |key| call.state.registry.get_field(key))
}

fn default_file(call: Call, role: &str) -> Outcome<File> {
    let file = File::of(default_value(call)).filter(|file| !file.is_closed());
    file.ok_or_else(|| Unwind::library(format!("default {role} file is closed")))
}

fn choose_default(call: Call, mode: &[u8]) -> Outcome<Values> {
    if !call.get(0).is_nil() {
        let file = match call.get(0).to_str() {
            Some(name) => open_or_raise(call, name.units(), mode)?,
            None => File::open_argument(call)?,
        };
        if let Some(key) = call.upvalue(0).to_str() {
            call.state.registry.set_field(key, file.value());
        }
    }
    Ok(Values::one(default_value(call)))
}

fn input(call: Call) -> Outcome<Values> {
    choose_default(call, b"r")
}

fn output(call: Call) -> Outcome<Values> {
    choose_default(call, b"w")
}

fn read(call: Call) -> Outcome<Values> {
    read::read(call, default_file(call, "input")?, 0)
}

fn write(call: Call) -> Outcome<Values> {
    default_file(call, "output")?.write(call, 0)
}

fn flush(call: Call) -> Outcome<Values> {
    Ok(success_or_failure(default_file(call, "output")?.stream().lock().flush(), None))
}

/// The argument, or the default file in its place.
fn file_or_default(call: Call, is_given: bool) -> Outcome<File> {
    match File::of(default_value(call)) {
        Some(file) if !is_given => file.expect_open(),
        _ => File::open_argument(call),
    }
}

fn close(call: Call) -> Outcome<Values> {
    Ok(file_or_default(call, call.count() > 0)?.close())
}

fn lines(call: Call) -> Outcome<Values> {
    let Some(name) = call.optional_string(0)? else {
        return Ok(Values::one(read::iterator(call, file_or_default(call, false)?, false)?));
    };
    let file = open_or_raise(call, name.units(), b"r")?;
    let iterator = read::iterator(call, file, true)?;
    Ok(Values::from_slice(&[iterator, Value::Nil, Value::Nil, file.value()]))
}

fn kind(call: Call) -> Outcome<Values> {
    let name = |file: File| Value::string(if file.is_closed() { "closed file" } else { "file" });
    Ok(Values::one(File::of(call.any(0)?).map_or(Value::Nil, name)))
}

/// Makes a file. Dead ones may be holding the descriptor that it needs.
fn create(call: Call, open: impl Fn() -> io::Result<Stream>) -> io::Result<File> {
    let stream = open().or_else(|error| match Errno::from_io_error(&error) {
        Some(Errno::MFILE) => {
            collector::collect(call.context());
            open()
        }
        _ => Err(error),
    })?;
    Ok(File::new(call.state, stream))
}

fn file_or_failure(file: io::Result<File>, name: Option<&[u8]>) -> Outcome<Values> {
    Ok(file.map_or_else(|error| failure(&error, name), |file| Values::one(file.value())))
}

/// `mode` is one that `io.open` accepts.
fn open_path(name: &[u8], mode: &[u8]) -> io::Result<Stream> {
    let (kind, updates) = (mode[0], mode.contains(&b'+'));
    let mut file: fs::File = OpenOptions::new()
        .read(kind == b'r' || updates)
        .write(kind != b'r' || updates)
        .create(kind != b'r')
        .truncate(kind == b'w')
        .append(kind == b'a')
        .open(os_string(name))?;
    if kind == b'a' && !updates {
        // A pipe or a terminal has no position to tell.
        let _ = file.seek(SeekFrom::End(0));
    }
    let access = if kind == b'r' && !updates { Access::Read } else { Access::Write };
    Ok(Stream::new(Some(file), access, None))
}

fn open_or_raise(call: Call, name: &[u8], mode: &[u8]) -> Outcome<File> {
    create(call, || open_path(name, mode)).map_err(|error| {
        let reason = host::describe(&error);
        let name = host::c_string(name);
        Unwind::library([b"cannot open file '", name, b"' (", reason.as_bytes(), b")"].concat())
    })
}

fn open_file(call: Call) -> Outcome<Values> {
    let (name, mode) = (call.string(0)?, call.optional_string(1)?);
    let mode = mode.as_ref().map_or(&b"r"[..], |mode| host::c_string(mode.units()));
    let ([b'r' | b'w' | b'a', b'+', rest @ ..] | [b'r' | b'w' | b'a', rest @ ..]) = mode else {
        return Err(call.bad_argument(1, "invalid mode"));
    };
    if rest.iter().any(|&letter| letter != b'b') {
        return Err(call.bad_argument(1, "invalid mode"));
    }
    file_or_failure(create(call, || open_path(name.units(), mode)), Some(name.units()))
}

fn open_pipe(call: Call) -> Outcome<Values> {
    let (line, mode) = (call.string(0)?, call.optional_string(1)?);
    let access = match mode.as_ref().map(|mode| mode.units()) {
        None | Some(b"r") => Access::Read,
        Some(b"w") => Access::Write,
        Some(_) => return Err(call.bad_argument(1, "invalid mode")),
    };
    file_or_failure(create(call, || shell::pipe(line.units(), access)), Some(line.units()))
}

fn open_temporary(call: Call) -> Outcome<Values> {
    let open = || Ok(Stream::new(Some(tempfile::tempfile()?), Access::Write, None));
    file_or_failure(create(call, open), None)
}
