//! The command `holloway-lua`. This module is not part of the library's interface.
//!
//! `options` reads the command line, and `session` does what it says, on a thread with a large stack. The
//! first thread stays behind to wait for `signals`.

mod options;
mod repl;
mod session;
#[cfg_attr(not(unix), path = "no_signals.rs")]
mod signals;

use std::io::Write;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::thread;

use holloway::Config;
use holloway::gc::Exhausted;

use self::options::{Options, Request};
use crate::host::streams::{self, STDIN};
use crate::library::io::{flush_stdout, write_stdout};
use crate::library::os::EXIT;
use crate::unwind::NO_MEMORY;

const SUCCESS: i32 = 0;
const FAILURE: i32 = 1;

const VERSION: &str = concat!("Lua 5.4 (holloway-lua ", env!("CARGO_PKG_VERSION"), ")\n");

/// Room for as many calls as Lua allows. Only what is used costs memory.
const STACK_BYTES: usize = if cfg!(target_pointer_width = "64") { 1 << 30 } else { 1 << 29 };
const LEAST_STACK_BYTES: usize = 8 << 20;

/// The payload of the panic by which `os.exit` leaves compiled code, so that the JIT can finish its log.
struct Exit(i32);

/// Runs the command, and gives its exit status.
pub fn main() -> i32 {
    let words: Vec<_> = std::env::args_os().map(|word| word.into_encoded_bytes()).collect();
    let program = words.first().filter(|name| !name.is_empty());
    let program = program.map_or(&b"holloway-lua"[..], |name| name).to_vec();
    let outcome = match options::parse(program.clone(), words) {
        Ok(Request::Run(options)) => run_on_large_stack(&options),
        Ok(Request::Help) => Ok(show(&options::help(&program))),
        Ok(Request::Version) => Ok(show(VERSION)),
        Err(complaint) => Err(format!("{complaint}\n{}", options::usage(&program))),
    };
    outcome.unwrap_or_else(|message| {
        report(Some(&program), message.as_bytes());
        FAILURE
    })
}

fn show(text: &str) -> i32 {
    write_stdout(text.as_bytes());
    flush_stdout();
    SUCCESS
}

fn report(program: Option<&[u8]>, message: &[u8]) {
    let prefix = program.map(|name| [name, b": "].concat()).unwrap_or_default();
    let _ = std::io::stderr().write_all(&[&prefix, message, b"\n"].concat());
}

/// What `ulimit -v` allows.
fn address_limit() -> usize {
    #[cfg(unix)]
    if let Some(bytes) = rustix::process::getrlimit(rustix::process::Resource::As).current {
        return bytes.try_into().unwrap_or(usize::MAX);
    }
    usize::MAX
}

fn run_on_large_stack(options: &Options) -> Result<i32, String> {
    let config = Config::from_env().map_err(|error| error.to_string())?;
    let (listener, stopper) =
        signals::listen().map_err(|error| format!("cannot catch signals: {error}"))?;
    let machine = || {
        let outcome = catch_unwind(AssertUnwindSafe(|| run(options, config.clone())));
        stopper.stop();
        outcome
    };
    let outcome = thread::scope(|scope| {
        let mut bytes = STACK_BYTES.min(address_limit() / 4);
        let thread = loop {
            match thread::Builder::new().stack_size(bytes).spawn_scoped(scope, machine) {
                Ok(thread) => break thread,
                Err(_) if bytes > LEAST_STACK_BYTES => bytes /= 4,
                Err(error) => return Err(format!("cannot start a thread: {error}")),
            }
        };
        listener.serve();
        Ok(thread.join().flatten())
    })?;
    streams::flush_all();
    // What was read ahead is left for the next process.
    let _ = STDIN.lock().flush();
    outcome.or_else(|panic| match panic.downcast_ref() {
        Some(&Exit(status)) => Ok(status),
        None if panic.downcast_ref() == Some(&Exhausted::Heap) => Err(NO_MEMORY.into()),
        None => resume_unwind(panic),
    })
}

fn run(options: &Options, config: Config) -> i32 {
    EXIT.get_or_init(|| |status| resume_unwind(Box::new(Exit(status))));
    let _heap = crate::heap::open(&config);
    config.install();
    if session::run(options) { SUCCESS } else { FAILURE }
}
