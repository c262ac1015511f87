//! A compiled function. It holds no heap reference, so any state may load it.

use std::ops::Range;
use std::sync::Arc;

use holloway::Jit;
use holloway::gc::Trace;

use crate::op::{Op, Register};

/// The code of a chunk, or of a function within one.
#[derive(PartialEq, Debug)]
pub struct Function {
    /// The last of them never goes on to a next.
    pub ops: Vec<Op>,
    /// The constant keys of fields.
    pub names: Vec<Arc<[u8]>>,
    /// The other constants.
    pub constants: Vec<Constant>,
    /// One for each kind of table constructor.
    pub templates: Vec<Template>,
    /// The functions written directly within it.
    pub children: Vec<Arc<Function>>,
    /// Where a new closure finds each of its upvalues.
    pub captures: Vec<Capture>,
    /// The count of its named parameters.
    pub parameters: u8,
    /// Whether its parameters end in `...`.
    pub has_varargs: bool,
    /// The count of its registers, with register 0. It is at most 256.
    pub frame_size: u16,
    /// The line on which it starts, or 0 for a chunk.
    pub first_line: u32,
    /// The line on which it ends, or 0 for a chunk.
    pub last_line: u32,
    /// What a stripped chunk lacks.
    pub debug: Option<DebugInfo>,
}

impl Function {
    /// The most instructions that a function has. The interpreter keeps flags in the bits above an index.
    pub const MAX_OPS: usize = (1 << 30) - 1;
}

/// A literal. The equal strings of one chunk share their bytes.
#[derive(Clone, PartialEq, Debug)]
#[allow(missing_docs)]
pub enum Constant {
    Boolean(bool),
    Integer(i64),
    Float(f64),
    String(Arc<[u8]>),
}

/// What a table constructor is going to store.
#[derive(Clone, PartialEq, Eq, Hash, Debug)]
pub struct Template {
    /// Its constant string keys, each once, as indices into the function's names.
    pub names: Vec<u32>,
    /// The count of its items without a key, but for a last one that spreads.
    pub items: u32,
}

/// A variable of the function that makes a closure.
#[derive(Clone, Copy, PartialEq, Eq, Debug, Jit, Trace)]
#[repr(u8)]
pub enum Capture {
    /// The cell in this register.
    Local(Register),
    /// One of that function's own upvalues.
    Upvalue(u8),
}

/// What messages and the debug library need.
#[derive(PartialEq, Debug)]
pub struct DebugInfo {
    /// The chunk's name, such as `@main.lua`.
    pub source: Arc<[u8]>,
    /// The line of each instruction.
    pub lines: Vec<u32>,
    /// In the order of their declarations, with the hidden ones of `for` loops.
    pub locals: Vec<Local>,
    /// The name of each upvalue.
    pub upvalues: Vec<Arc<[u8]>>,
}

/// A local variable.
#[derive(PartialEq, Debug)]
pub struct Local {
    /// Its name, or `(for state)`.
    pub name: Arc<[u8]>,
    /// Where it is, or where its cell is.
    pub register: Register,
    /// The instructions that it is in scope for.
    pub scope: Range<u32>,
}
