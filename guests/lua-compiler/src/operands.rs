//! Instructions as a code and a row of numbers, for binary chunks, their verifier, listings and messages.

use smallvec::{SmallVec, smallvec};

use crate::op::{Arguments, Op, Results};

/// What an operand stands for.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Role {
    /// A register whose value is read.
    Value,
    /// A register that gets a value, after all are read.
    Result,
    /// A register that holds a cell.
    Cell,
    /// A register with rules of its own, such as the first of several.
    Register,
    Constant,
    /// A constant that is a number.
    Number,
    Name,
    Upvalue,
    Child,
    Template,
    Offset,
    Arguments,
    Results,
    Truth,
    Plain,
}

/// The type of an operand.
pub trait Operand: Sized {
    fn to_number(self) -> i64;
    fn from_number(number: i64) -> Option<Self>;
}

macro_rules! integer_operands {
    ($($type:ty)*) => {$(
        impl Operand for $type {
            fn to_number(self) -> i64 {
                self.into()
            }

            fn from_number(number: i64) -> Option<Self> {
                number.try_into().ok()
            }
        }
    )*};
}

integer_operands!(u8 i8 u16 u32 i32 bool);

impl Operand for Arguments {
    fn to_number(self) -> i64 {
        i64::from(self.count) * 2 + i64::from(self.spreads)
    }

    fn from_number(number: i64) -> Option<Self> {
        Some(Arguments { count: u8::from_number(number >> 1)?, spreads: number & 1 == 1 })
    }
}

impl Operand for Results {
    fn to_number(self) -> i64 {
        self.0.into()
    }

    fn from_number(number: i64) -> Option<Self> {
        u8::from_number(number).map(Results)
    }
}

macro_rules! instructions {
    ($($code:literal => $op:ident { $($operand:ident: $role:ident),* })*) => {
        impl Op {
            pub(crate) fn code(self) -> u8 {
                match self {
                    $(Op::$op { .. } => $code,)*
                }
            }

            pub(crate) fn mnemonic(self) -> &'static str {
                match self {
                    $(Op::$op { .. } => stringify!($op),)*
                }
            }

            pub(crate) fn operands(self) -> SmallVec<[(Role, i64); 4]> {
                match self {
                    $(Op::$op { $($operand),* } => smallvec![$((Role::$role, $operand.to_number())),*],)*
                }
            }

            pub(crate) fn from_code(code: u8, mut next_operand: impl FnMut() -> Option<i64>) -> Option<Op> {
                Some(match code {
                    $($code => Op::$op { $($operand: Operand::from_number(next_operand()?)?),* },)*
                    _ => return None,
                })
            }
        }
    };
}

// Binary chunks hold these codes and orders of operands, so a row never changes. See docs/lua-chunks.md.
instructions! {
    1 => Move { to: Result, from: Value }
    2 => Constant { to: Result, constant: Constant }
    3 => Boolean { to: Result, value: Truth }
    4 => Nil { to: Register, count: Plain }
    5 => Closure { to: Result, child: Child }
    6 => Varargs { to: Register, results: Results }
    7 => NewCell { local: Value }
    8 => GetCell { to: Result, cell: Cell }
    9 => SetCell { cell: Cell, from: Value }
    10 => GetUpvalue { to: Result, upvalue: Upvalue }
    11 => SetUpvalue { upvalue: Upvalue, from: Value }
    12 => NewTable { to: Result, template: Template }
    13 => SetList { table: Value, items: Arguments, start: Plain }
    14 => GetUpvalueField { to: Result, upvalue: Upvalue, name: Name }
    15 => SetUpvalueField { upvalue: Upvalue, name: Name, from: Value }
    16 => GetField { to: Result, table: Value, name: Name }
    17 => SetField { table: Value, name: Name, from: Value }
    18 => DefineField { table: Value, name: Name, from: Value }
    19 => GetItem { to: Result, table: Value, index: Plain }
    20 => SetItem { table: Value, index: Plain, from: Value }
    21 => GetIndex { to: Result, table: Value, key: Value }
    22 => SetIndex { table: Value, key: Value, from: Value }
    23 => Method { to: Result, object: Value, name: Name }
    24 => Add { to: Result, left: Value, right: Value }
    25 => Subtract { to: Result, left: Value, right: Value }
    26 => Multiply { to: Result, left: Value, right: Value }
    27 => Divide { to: Result, left: Value, right: Value }
    28 => FloorDivide { to: Result, left: Value, right: Value }
    29 => Modulo { to: Result, left: Value, right: Value }
    30 => Power { to: Result, left: Value, right: Value }
    31 => BitAnd { to: Result, left: Value, right: Value }
    32 => BitOr { to: Result, left: Value, right: Value }
    33 => BitXor { to: Result, left: Value, right: Value }
    34 => ShiftLeft { to: Result, left: Value, right: Value }
    35 => ShiftRight { to: Result, left: Value, right: Value }
    36 => AddConstant { to: Result, left: Value, constant: Number }
    37 => SubtractConstant { to: Result, left: Value, constant: Number }
    38 => MultiplyConstant { to: Result, left: Value, constant: Number }
    39 => DivideConstant { to: Result, left: Value, constant: Number }
    40 => FloorDivideConstant { to: Result, left: Value, constant: Number }
    41 => ModuloConstant { to: Result, left: Value, constant: Number }
    42 => BitAndConstant { to: Result, left: Value, constant: Number }
    43 => Negate { to: Result, from: Value }
    44 => BitNot { to: Result, from: Value }
    45 => Not { to: Result, from: Value }
    46 => Length { to: Result, from: Value }
    47 => Concat { first: Register, count: Plain }
    48 => Jump { offset: Offset }
    49 => Repeat { live: Plain, offset: Offset }
    50 => JumpIf { test: Value, when: Truth, offset: Offset }
    51 => JumpIfNil { test: Value, when: Truth, offset: Offset }
    52 => JumpIfEqual { left: Value, right: Value, when: Truth, offset: Offset }
    53 => JumpIfLess { left: Value, right: Value, when: Truth, offset: Offset }
    54 => JumpIfAtMost { left: Value, right: Value, when: Truth, offset: Offset }
    55 => JumpIfEqualConstant { left: Value, constant: Constant, when: Truth, offset: Offset }
    56 => JumpIfLessConstant { left: Value, constant: Number, when: Truth, offset: Offset }
    57 => JumpIfAtMostConstant { left: Value, constant: Number, when: Truth, offset: Offset }
    58 => JumpIfGreaterConstant { left: Value, constant: Number, when: Truth, offset: Offset }
    59 => JumpIfAtLeastConstant { left: Value, constant: Number, when: Truth, offset: Offset }
    60 => ForPrepare { base: Register, offset: Offset }
    61 => ForLoop { base: Register, step: Plain, offset: Offset }
    62 => IteratePrepare { base: Register, offset: Offset }
    63 => Iterate { base: Register, variables: Plain }
    64 => IterateLoop { base: Register, variables: Plain, offset: Offset }
    65 => Call { base: Value, arguments: Arguments, results: Results }
    66 => TailCall { base: Value, arguments: Arguments }
    67 => ReturnOne { from: Value }
    68 => Return { first: Register, values: Arguments }
    69 => MarkClose { local: Register }
    70 => Close { local: Register }
}

impl Op {
    /// The offset of a jump.
    pub(crate) fn offset_mut(&mut self) -> Option<&mut i32> {
        match self {
            Op::Jump { offset }
            | Op::Repeat { offset, .. }
            | Op::JumpIf { offset, .. }
            | Op::JumpIfNil { offset, .. }
            | Op::JumpIfEqual { offset, .. }
            | Op::JumpIfLess { offset, .. }
            | Op::JumpIfAtMost { offset, .. }
            | Op::JumpIfEqualConstant { offset, .. }
            | Op::JumpIfLessConstant { offset, .. }
            | Op::JumpIfAtMostConstant { offset, .. }
            | Op::JumpIfGreaterConstant { offset, .. }
            | Op::JumpIfAtLeastConstant { offset, .. }
            | Op::ForPrepare { offset, .. }
            | Op::ForLoop { offset, .. }
            | Op::IteratePrepare { offset, .. }
            | Op::IterateLoop { offset, .. } => Some(offset),
            _ => None,
        }
    }

    /// Whether it is one of the `JumpIf`s.
    pub(crate) fn is_test(self) -> bool {
        matches!(self.operands()[..], [.., (Role::Truth, _), (Role::Offset, _)])
    }

    /// Where it jumps to from the index `pc`. A target before the first instruction wraps round.
    pub(crate) fn target(mut self, pc: usize) -> Option<usize> {
        self.offset_mut().map(|offset| (pc + 1).wrapping_add_signed(*offset as isize))
    }
}
