//! Trace text, in the notation of PyPy's JIT logs. `docs/trace-text.md` is the reference.
//!
//! ```text
//! buffer tape = 256
//! memory cell = u8
//!
//! [i0]
//! i1 = raw_load_i(@tape, i0, descr=cell)
//! guard_true(i1) [i0]
//! i2 = int_add(i0, 1)
//! jump(i2)
//!
//! bridge 0 [i0]
//! finish(i0)
//! ```

mod declarations;
mod lexer;
mod literal;
mod operation;
mod parse;
mod print;

pub use literal::{format_number, parse_number};
pub use parse::parse;
pub use print::{Printer, print};

use crate::{CallDescr, Descrs, Opcode, Param, Trace};

/// The most bytes that the buffers of one file may take together.
pub const MAX_BUFFER_BYTES: u64 = 1 << 30;

/// A file of trace text: one trace, and the bridges that grow from it.
#[derive(Clone, Default, Debug)]
pub struct Module {
    /// The descriptors that the file declares.
    pub descrs: Descrs,
    /// The buffers and functions that it names.
    pub symbols: Vec<Symbol>,
    /// The first trace. Every bridge's jump goes to it.
    pub root: Trace,
    /// The bridges. Each comes after the trace that it leaves.
    pub bridges: Vec<Bridge>,
}

/// A trace that takes over when a guard fails.
#[derive(Clone, Debug)]
pub struct Bridge {
    /// The number of the exit, whose values are the bridge's inputs.
    pub exit: u64,
    /// The bridge.
    pub trace: Trace,
}

/// A named address, written `@name`.
#[derive(Clone, Debug)]
pub struct Symbol {
    /// The name, without the `@`.
    pub name: String,
    /// What the [`Linker`] gave for it.
    pub address: u64,
    /// The size of a buffer, or `None` for a function.
    pub size: Option<u64>,
}

/// Gives addresses to the symbols of a file.
pub trait Linker {
    /// The address of a new buffer of zeros, aligned to 8 bytes.
    fn buffer(&mut self, size: u64) -> u64;

    /// The address of a function, or why it cannot be called as `descr` says.
    fn function(&mut self, name: &str, descr: &CallDescr) -> Result<u64, String>;
}

/// A [`Linker`] for text that will not run natively. Its addresses are the same on every run.
#[derive(Default, Debug)]
pub struct Placeholders {
    used: u64,
    functions: Vec<(String, u64)>,
}

impl Linker for Placeholders {
    fn buffer(&mut self, size: u64) -> u64 {
        const FIRST: u64 = 0x1000_0000;
        let address = FIRST + self.used;
        self.used += (size + 1).next_multiple_of(0x1000);
        address
    }

    fn function(&mut self, name: &str, _: &CallDescr) -> Result<u64, String> {
        if let Some((_, address)) = self.functions.iter().find(|(known, _)| known == name) {
            return Ok(*address);
        }
        let address = self.buffer(0);
        self.functions.push((name.into(), address));
        Ok(address)
    }
}

/// Why text is not a valid trace.
#[derive(Debug, thiserror::Error)]
#[error("line {line}: {message}")]
pub struct ParseError {
    /// The line at fault, from 1.
    pub line: usize,
    /// What is wrong with it.
    pub message: String,
}

/// Whether the name ends in the kind of its result, as in `same_as_i` and `call_n`.
fn has_kind_suffix(opcode: Opcode) -> bool {
    matches!(opcode, Opcode::SameAs | Opcode::Load | Opcode::Call | Opcode::CondCallValue)
}

/// Whether the name ends in `_32` when the operands are that wide.
fn has_width_suffix(opcode: Opcode) -> bool {
    matches!(opcode.info().params.first(), Some(Param::Int | Param::Float))
}
