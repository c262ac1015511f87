//! The instructions of a stack machine, and the functions that hold them.

use holloway::Jit;
use holloway::gc::Trace;

use crate::value::{Name, Value};

#[derive(Clone, Copy, Jit)]
pub enum Op {
    Constant(usize),
    GetLocal(usize),
    SetLocal(usize),
    GetGlobal(usize),
    SetGlobal(usize),
    Binary(Operator),
    Field(usize),
    Jump(usize),
    JumpUnless(usize),
    /// The callee is on top of the stack, above this many arguments.
    Call(usize),
    Return,
}

#[derive(Clone, Copy, Jit)]
pub enum Operator {
    Add,
    Subtract,
    Multiply,
    Remainder,
    Less,
    Pair,
}

#[derive(Default, Jit, Trace)]
pub struct Function {
    pub name: String,
    pub parameters: usize,
    /// The count of its variables, of which the parameters are the first.
    pub locals: usize,
    /// The most operands that it has on the stack at once.
    pub operands: usize,
    #[trace(skip)]
    pub code: Vec<Op>,
    /// The line of each instruction.
    pub lines: Vec<usize>,
    pub constants: Vec<Value>,
    pub names: Vec<Name>,
}
