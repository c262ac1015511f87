//! `holloway-som`: SOM, a small Smalltalk, with a JIT and a managed heap.
//!
//! [`loader`] finds a class, [`syntax`] parses it, and [`compiler`] turns its methods into
//! [`bytecode`]. [`interpreter`] and [`send`] run that, and hold nearly all the hints.

#![deny(unsafe_code)]

mod bytecode;
mod class;
mod class_path;
mod compiler;
mod fallback;
mod interpreter;
mod loader;
mod primitives;
mod send;
mod shortcuts;
mod syntax;
mod universe;
mod unwind;
mod value;

use std::ffi::OsString;
use std::io::{ErrorKind, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use clap::Parser;
use holloway::Config;
use holloway::gc::{Exhausted, Heap};

use crate::class_path::ClassPath;
use crate::universe::Universe;
use crate::unwind::Unwind;
use crate::value::Value;

/// Each send that is not inlined takes some of this. Only what is used costs memory.
const STACK_BYTES: usize = 128 << 20;

/// Runs a SOM program, compiling its hot parts to machine code.
///
/// The program is a class. An instance of it is sent `run:` with an array of the class's name and the
/// arguments, or else `run`.
#[derive(Parser)]
#[command(version, after_help = EXAMPLES)]
#[command(override_usage = "holloway-som [-cp PATH] FILE [ARG]...")]
struct Arguments {
    /// Folders of classes, joined as in PATH, to use instead of the built-in library; also -cp
    #[arg(long, value_name = "PATH")]
    class_path: Vec<OsString>,
    /// The program's file, whose folder is searched first, and then its arguments
    #[arg(required = true, trailing_var_arg = true, value_name = "FILE")]
    program: Vec<OsString>,
}

const EXAMPLES: &str = "Examples:
  holloway-som Hello.som
  holloway-som -cp Smalltalk TestSuite/TestHarness.som
  HOLLOWAY_JIT=off HOLLOWAY_GC=limit=64M holloway-som -cp Smalltalk:lib Main.som 100";

impl Arguments {
    /// By custom SOM's option is `-cp`, which clap would read as two.
    fn from_env() -> Arguments {
        let mut words: Vec<OsString> = std::env::args_os().collect();
        for option in words.iter_mut().skip(1).step_by(2).take_while(|word| *word == "-cp") {
            *option = "--class-path".into();
        }
        Arguments::parse_from(words)
    }
}

/// Gives the exit status that the program asks for, or why it could not finish.
fn run(Arguments { class_path, program }: Arguments) -> Result<u8, String> {
    let file = Path::new(&program[0]);
    let name =
        if file.extension() == Some("som".as_ref()) { file.file_stem() } else { file.file_name() };
    let name = name.ok_or_else(|| format!("{} does not name a class", file.display()))?;
    let own = file.parent().filter(|folder| !folder.as_os_str().is_empty());
    let mut folders = vec![own.map_or(PathBuf::from("."), Path::to_owned)];
    folders.extend(class_path.iter().flat_map(std::env::split_paths));
    let class_path = ClassPath { folders, has_library: class_path.is_empty() };

    let (universe, system) = Universe::boot(class_path).map_err(|error| error.to_string())?;
    loader::load(universe, &name.to_string_lossy()).map_err(|error| error.to_string())?;
    let words = std::iter::once(name).chain(program[1..].iter().map(OsString::as_os_str));
    let words = Value::array(words.map(|word| Value::string(&word.to_string_lossy())));
    match send::send_named(universe, "initialize:", &[system, words]) {
        Ok(_) | Err(Unwind::Exit(0)) => Ok(0),
        Err(Unwind::Exit(status)) => {
            // A library that gives up on a class cannot say where it was looked for.
            universe.host.missing.take().inspect(|missing| report(&missing.to_string()));
            Ok(status)
        }
        Err(Unwind::Fault(fault)) => Err(fault.to_string()),
        Err(Unwind::Return(_)) => unreachable!("a block returns only to a method that still runs"),
    }
}

fn run_with_heap(arguments: Arguments) -> Result<u8, String> {
    let config = Config::from_env().map_err(|error| error.to_string())?;
    #[allow(unsafe_code)]
    // SAFETY: references lie on the stack or in the heap whenever SOM code runs. The compiler and
    // reflection also keep some in vectors, but are done with them before it does.
    let _heap = unsafe { Heap::new(&config) };
    config.install();
    std::panic::catch_unwind(|| run(arguments)).unwrap_or_else(|panic| {
        match panic.downcast::<Exhausted>() {
            Ok(exhausted) => Err(exhausted.to_string()),
            Err(panic) => std::panic::resume_unwind(panic),
        }
    })
}

fn report(message: &str) {
    let _ = std::io::stdout().flush();
    let _ = writeln!(std::io::stderr(), "holloway-som: {message}");
}

fn main() -> ExitCode {
    let arguments = Arguments::from_env();
    let machine = std::thread::Builder::new().stack_size(STACK_BYTES);
    let outcome = match machine.spawn(|| run_with_heap(arguments)) {
        Ok(thread) => thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)),
        Err(error) => Err(format!("cannot start a thread: {error}")),
    };
    let outcome = outcome.and_then(|status| match std::io::stdout().flush() {
        Err(error) if error.kind() != ErrorKind::BrokenPipe => {
            Err(format!("cannot write the output: {error}"))
        }
        _ => Ok(status),
    });
    outcome.inspect_err(|message| report(message)).map_or(ExitCode::FAILURE, ExitCode::from)
}
