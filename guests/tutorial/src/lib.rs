//! Tally, the small language of Holloway's tutorial.

mod bytecode;
mod compiler;
mod globals;
mod interpreter;
mod stack;
mod value;

use holloway::Config;
use holloway::gc::Heap;

/// Runs a program, and gives its result as text.
pub fn run(source: &str) -> Result<String, String> {
    let config = Config::from_env().map_err(|error| error.to_string())?;
    // SAFETY: while a portal runs, each reference is on the native stack or in the heap.
    let _heap = unsafe { Heap::new(&config) };
    let script = compiler::compile(source)?;
    Ok(interpreter::start(script)?.to_string())
}
