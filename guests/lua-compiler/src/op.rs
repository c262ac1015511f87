//! The instructions.
//!
//! Register 0 holds the running closure. The parameters follow, and then, if the function has them, its
//! varargs as one list. Locals and temporaries are a stack above those.
//!
//! A call that keeps all its results leaves them in one register, as a list. Only the last operand of a call, a
//! `Return` or a `SetList` can be such a list.
//!
//! A local that a closure captures lives in a cell, and its register holds that cell.
//!
//! An `offset` counts from the next instruction. Only `Repeat` and the ends of `for` loops go backward.

use holloway::gc::Trace;
use holloway::{Jit, jit};

/// A slot of the running call.
pub type Register = u8;

/// The operands that lie in consecutive registers.
#[derive(Clone, Copy, PartialEq, Eq, Debug, Jit, Trace)]
pub struct Arguments {
    /// How many registers they take.
    pub count: u8,
    /// Whether the last holds a list, which stands for all its values.
    pub spreads: bool,
}

/// How many values an instruction keeps.
#[derive(Clone, Copy, PartialEq, Eq, Debug, Jit, Trace)]
pub struct Results(pub u8);

impl Results {
    /// All of them, as a list in one register.
    pub const ALL: Results = Results(u8::MAX);
}

#[jit]
impl Results {
    /// Whether this is [`Results::ALL`].
    #[inline(always)]
    pub fn are_all(self) -> bool {
        self.0 == u8::MAX
    }
}

/// An instruction. A `name` is an index into its function's names, and a `constant` one into its constants.
#[derive(Clone, Copy, PartialEq, Eq, Debug, Jit, Trace)]
#[repr(u8)]
#[allow(missing_docs)]
#[rustfmt::skip]
pub enum Op {
    Move { to: Register, from: Register },
    Constant { to: Register, constant: u32 },
    Boolean { to: Register, value: bool },
    Nil { to: Register, count: u8 },
    /// Makes a closure of one of the function's children.
    Closure { to: Register, child: u32 },
    Varargs { to: Register, results: Results },

    /// Moves a register's value to a new cell, which takes its place.
    NewCell { local: Register },
    GetCell { to: Register, cell: Register },
    SetCell { cell: Register, from: Register },
    GetUpvalue { to: Register, upvalue: u8 },
    SetUpvalue { upvalue: u8, from: Register },

    NewTable { to: Register, template: u32 },
    /// Stores the registers after the table, from the index `start + 1` on.
    SetList { table: Register, items: Arguments, start: u32 },
    /// Reads a field of an upvalue, such as `_ENV`.
    GetUpvalueField { to: Register, upvalue: u8, name: u32 },
    SetUpvalueField { upvalue: u8, from: Register, name: u32 },
    GetField { to: Register, table: Register, name: u32 },
    SetField { table: Register, from: Register, name: u32 },
    /// `SetField`, where the source spells out a function as the value. Such a table may be a class or a module.
    DefineField { table: Register, from: Register, name: u32 },
    GetItem { to: Register, table: Register, index: i32 },
    SetItem { table: Register, from: Register, index: i32 },
    GetIndex { to: Register, table: Register, key: Register },
    SetIndex { table: Register, key: Register, from: Register },
    /// Puts the object's field in `to`, and the object in the next register.
    Method { to: Register, object: Register, name: u32 },

    Add { to: Register, left: Register, right: Register },
    Subtract { to: Register, left: Register, right: Register },
    Multiply { to: Register, left: Register, right: Register },
    Divide { to: Register, left: Register, right: Register },
    FloorDivide { to: Register, left: Register, right: Register },
    Modulo { to: Register, left: Register, right: Register },
    Power { to: Register, left: Register, right: Register },
    BitAnd { to: Register, left: Register, right: Register },
    BitOr { to: Register, left: Register, right: Register },
    BitXor { to: Register, left: Register, right: Register },
    ShiftLeft { to: Register, left: Register, right: Register },
    ShiftRight { to: Register, left: Register, right: Register },
    AddConstant { to: Register, left: Register, constant: u32 },
    SubtractConstant { to: Register, left: Register, constant: u32 },
    MultiplyConstant { to: Register, left: Register, constant: u32 },
    DivideConstant { to: Register, left: Register, constant: u32 },
    FloorDivideConstant { to: Register, left: Register, constant: u32 },
    ModuloConstant { to: Register, left: Register, constant: u32 },
    BitAndConstant { to: Register, left: Register, constant: u32 },
    Negate { to: Register, from: Register },
    BitNot { to: Register, from: Register },
    Not { to: Register, from: Register },
    Length { to: Register, from: Register },
    /// Joins two or more temporaries into the first. It overwrites the others.
    Concat { first: Register, count: u8 },

    Jump { offset: i32 },
    /// Jumps backward. At its target, only the first `live` registers after 0 are in use.
    Repeat { live: u8, offset: i32 },
    /// Jumps if the register's truth is `when`. Each test below jumps in the same way.
    JumpIf { test: Register, when: bool, offset: i32 },
    JumpIfNil { test: Register, when: bool, offset: i32 },
    JumpIfEqual { left: Register, right: Register, when: bool, offset: i32 },
    JumpIfLess { left: Register, right: Register, when: bool, offset: i32 },
    JumpIfAtMost { left: Register, right: Register, when: bool, offset: i32 },
    JumpIfEqualConstant { left: Register, constant: u8, when: bool, offset: i32 },
    JumpIfLessConstant { left: Register, constant: u8, when: bool, offset: i32 },
    JumpIfAtMostConstant { left: Register, constant: u8, when: bool, offset: i32 },
    /// Tests `constant < left`.
    JumpIfGreaterConstant { left: Register, constant: u8, when: bool, offset: i32 },
    /// Tests `constant <= left`.
    JumpIfAtLeastConstant { left: Register, constant: u8, when: bool, offset: i32 },

    /// Starts a numeric `for`, or jumps past it. From `base` lie its start, limit and step, and then its variable.
    ForPrepare { base: Register, offset: i32 },
    /// Ends a turn of a numeric `for`. `step` is the step if that is an integer literal that fits, and else 0.
    ForLoop { base: Register, step: i8, offset: i32 },
    /// Starts a generic `for`, by a jump to its `Iterate`. From `base` lie its function, state, control and
    /// closing values, and then its variables. It marks the closing value as `MarkClose` does.
    IteratePrepare { base: Register, offset: i32 },
    /// Calls the function of a generic `for`, and gives its variables their values. An `IterateLoop` follows.
    Iterate { base: Register, variables: u8 },
    /// Jumps back unless the first variable is nil, which becomes the control value.
    IterateLoop { base: Register, variables: u8, offset: i32 },

    /// Calls `base` with the registers after it. The results start at `base`, and nothing above is in use.
    Call { base: Register, arguments: Arguments, results: Results },
    /// Returns what that call does. A `Return` of the list in `base` follows, for callees that are not Lua's.
    TailCall { base: Register, arguments: Arguments },
    ReturnOne { from: Register },
    Return { first: Register, values: Arguments },

    /// Marks a local as to be closed. It may be in a cell.
    MarkClose { local: Register },
    /// Closes the last local that was marked. Each way out of its scope has one, but for an error.
    Close { local: Register },
}

const _: () = assert!(size_of::<Op>() == 8);
