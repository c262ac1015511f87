//! Whether Lua is right: by the tests of PUC Lua 5.4.8, and by what real programs print.

use std::fs;
use std::path::Path;
use std::process::{Command, Stdio};

use tempfile::TempDir;

use super::real::{PROGRAMS, Program};
use super::{OFF, ON, PACKAGE, PUC_LUA, guest, lua};
use crate::measure::succeed;
use crate::progress::announced;
use crate::{EAGER, Outcome, Programs};

#[rustfmt::skip]
const FILES: [&str; 24] = [
    "attrib", "bitwise", "calls", "closure", "constructs", "coroutine", "cstack", "db",
    "errors", "events", "files", "gc", "gengc", "goto", "literals", "locals",
    "math", "nextvar", "pm", "sort", "strings", "tpack", "utf8", "vararg",
];

/// These leave out the tests that need C, a certain system, or much time and memory.
const SWITCHES: &str = "-e_U=true _soft=true _port=true _nomsg=true";
const MODES: [(&str, &str); 3] = [("off", OFF), ("on", ON), ("eager", EAGER)];

/// An assertion about what is private to PUC Lua.
struct Exception {
    file: &'static str,
    line: usize,
    subject: &'static str,
}

const EXCEPTIONS: &[Exception] = &[
    Exception { file: "calls", line: 475, subject: "the bytes of PUC Lua's chunk header" },
    Exception { file: "calls", line: 478, subject: "the sample numbers after that header" },
];

pub fn suite(programs: &Programs) -> Outcome<()> {
    let names = FILES.into_iter().chain(PROGRAMS.map(|program| program.name));
    let chosen = programs.choose(names.collect(), |name| Some(name))?;
    let binary = programs.guest(PACKAGE)?;
    let mut failed = Vec::new();
    for name in announced(chosen, |name| name) {
        let verdict = match PROGRAMS.iter().find(|program| program.name == name) {
            Some(&program) => compare(program, programs, &binary),
            None => test(name, &programs.checkout("lua", "lua")?.join("testes"), &binary),
        };
        let verdict = verdict.inspect_err(|_| failed.push(name));
        println!("{name:12} {}", verdict.unwrap_or_else(|reason| format!("FAILS: {reason}")));
    }
    if failed.is_empty() { Ok(()) } else { Err(format!("these failed: {}", failed.join(", "))) }
}

fn in_each_mode(binary: &Path, check: impl Fn(Command) -> Outcome<()>) -> Outcome<()> {
    MODES.iter().try_for_each(|(name, jit)| {
        check(guest(binary, jit)).map_err(|reason| format!("with the JIT {name}, {reason}"))
    })
}

fn compare(program: Program, programs: &Programs, binary: &Path) -> Outcome<String> {
    let output = |lua| succeed(&mut program.in_lua(lua, programs)?);
    let expected = output(lua(PUC_LUA))?;
    in_each_mode(binary, |guest| {
        (output(guest)? == expected).then_some(()).ok_or(format!("it differs from {PUC_LUA}"))
    })?;
    Ok(format!("prints the same {} bytes as on {PUC_LUA}: off, on, eager", expected.len()))
}

fn test(name: &str, folder: &Path, binary: &Path) -> Outcome<String> {
    let file = format!("{name}.lua");
    let exceptions: Vec<_> = EXCEPTIONS.iter().filter(|it| it.file == name).collect();
    let copy = copy_without(folder, &file, &exceptions)
        .map_err(|error| format!("cannot copy {}: {error}", folder.join(&file).display()))?;
    in_each_mode(binary, |mut guest| {
        guest.args([SWITCHES, &file]).current_dir(&copy).stdin(Stdio::null());
        let ended = guest.output().map_err(|error| format!("it cannot run: {error}"))?;
        let complaint = || format!("{}\n{}", ended.status, String::from_utf8_lossy(&ended.stderr));
        ended.status.success().then_some(()).ok_or_else(complaint)
    })?;
    let but = exceptions.iter().map(|Exception { line, subject, .. }| {
        format!("\n{:12} but for the assertion at line {line}, on {subject}", "")
    });
    Ok(format!("passes: off, on, eager{}", but.collect::<String>()))
}

/// A copy of the tests, with these lines of one file left blank.
fn copy_without(folder: &Path, file: &str, exceptions: &[&Exception]) -> std::io::Result<TempDir> {
    let copy = TempDir::new()?;
    for entry in fs::read_dir(folder)? {
        let entry = entry?;
        if entry.file_type()?.is_file() && entry.file_name() != file {
            fs::copy(entry.path(), copy.path().join(entry.file_name()))?;
        }
    }
    let text = fs::read(folder.join(file))?;
    let lines = text.split(|&byte| byte == b'\n').zip(1..).map(|(line, number)| {
        if exceptions.iter().any(|it| it.line == number) { &[] } else { line }
    });
    fs::write(copy.path().join(file), lines.collect::<Vec<_>>().join(&b'\n'))?;
    Ok(copy)
}
