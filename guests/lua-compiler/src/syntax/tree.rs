//! The tree of a chunk. It lies in an arena, so dropping it takes no recursion.
//!
//! Its depth is bounded, but for the chains of left operands in `a + b + c`, `a.b.c` and `f()()`.

use std::cell::Cell;

use super::Symbol;
use crate::{Capture, Number, Register};

/// How far the parser had read when a thing was complete.
#[derive(Clone, Copy, Default, Debug)]
pub struct Position {
    /// The line that its last instruction gets.
    pub line: u32,
    /// The offset of the token that an error in it is near.
    pub next_token: u32,
}

pub struct FunctionBody<'a> {
    pub parameters: &'a [&'a Variable],
    pub has_varargs: bool,
    pub upvalues: &'a [Upvalue],
    pub block: Block<'a>,
    /// Both lines are 0 for a chunk.
    pub first_line: u32,
    pub last_line: u32,
    /// The line of the `return` that ends it.
    pub final_line: u32,
}

#[derive(Clone, Copy)]
pub struct Upvalue {
    pub name: Symbol,
    pub capture: Capture,
    pub is_read_only: bool,
}

/// A local that has a register.
pub struct Variable {
    pub name: Symbol,
    pub register: Register,
    pub attribute: Attribute,
    /// This is final once the parser has left its scope.
    pub is_captured: Cell<bool>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Attribute {
    Plain,
    Const,
    Close,
}

#[derive(Clone, Copy)]
pub struct Block<'a> {
    pub statements: &'a [Statement<'a>],
    /// The line of the last token before its end.
    pub last_line: u32,
}

/// Where a `goto` leads.
#[derive(Clone, Copy)]
pub struct Label {
    /// It is unique within its function.
    pub id: u32,
    /// The first register that holds no local there.
    pub level: Register,
}

pub enum Statement<'a> {
    Local {
        variables: &'a [&'a Variable],
        values: &'a [Expression<'a>],
        line: u32,
    },
    LocalFunction {
        variable: &'a Variable,
        function: &'a FunctionBody<'a>,
    },
    Assign {
        targets: &'a [Expression<'a>],
        values: &'a [Expression<'a>],
        line: u32,
    },
    Call(&'a Expression<'a>),
    Do(Block<'a>),
    If {
        arms: &'a [Arm<'a>],
        otherwise: Option<Block<'a>>,
    },
    While(&'a Arm<'a>),
    /// The condition is in the scope of the block's locals.
    Repeat(&'a Arm<'a>),
    NumericFor(&'a For<'a>),
    GenericFor(&'a For<'a>),
    Label {
        label: Label,
        line: u32,
    },
    /// The parser fills the label in when it comes to it.
    Goto {
        label: &'a Cell<Option<Label>>,
        line: u32,
    },
    Break {
        line: u32,
    },
    Return {
        values: &'a [Expression<'a>],
        line: u32,
    },
}

pub struct Arm<'a> {
    pub condition: Expression<'a>,
    pub block: Block<'a>,
}

pub struct For<'a> {
    pub values: &'a [Expression<'a>],
    /// The hidden locals.
    pub state: &'a [&'a Variable],
    pub variables: &'a [&'a Variable],
    pub block: Block<'a>,
    /// The line of the instructions that end each turn.
    pub turn_line: u32,
    pub do_line: u32,
    pub end_line: u32,
}

#[derive(Clone, Copy)]
pub struct Expression<'a> {
    pub kind: Kind<'a>,
    pub position: Position,
}

#[derive(Clone, Copy)]
pub enum Kind<'a> {
    Literal(Literal),
    Varargs,
    Local(&'a Variable),
    Upvalue(u8),
    Function(&'a FunctionBody<'a>),
    Table(&'a Constructor<'a>),
    /// The first value of another expression, which may be on an earlier line.
    First(&'a Expression<'a>),
    /// A global is a field of `_ENV`.
    Index {
        table: &'a Expression<'a>,
        key: &'a Expression<'a>,
    },
    Call(&'a Call<'a>),
    Unary {
        operator: Unary,
        operand: &'a Expression<'a>,
    },
    Arithmetic {
        operator: Arithmetic,
        left: &'a Expression<'a>,
        right: &'a Expression<'a>,
    },
    Compare {
        operator: Comparison,
        left: &'a Expression<'a>,
        right: &'a Expression<'a>,
    },
    Concat {
        left: &'a Expression<'a>,
        right: &'a Expression<'a>,
    },
    /// `or` stops at a true operand, and `and` at a false one.
    Logical {
        stops_at: bool,
        left: &'a Expression<'a>,
        right: &'a Expression<'a>,
    },
}

#[derive(Clone, Copy, PartialEq)]
pub enum Literal {
    Nil,
    Boolean(bool),
    Number(Number),
    String(Symbol),
}

pub struct Call<'a> {
    /// The function, or the object of a method.
    pub callee: Expression<'a>,
    pub method: Option<(Symbol, Position)>,
    pub arguments: &'a [Expression<'a>],
}

pub struct Constructor<'a> {
    pub fields: &'a [Field<'a>],
    pub first_line: u32,
}

pub enum Field<'a> {
    Item(Expression<'a>),
    Keyed { key: &'a Expression<'a>, value: Expression<'a>, line: u32 },
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Unary {
    Negate,
    BitNot,
    Not,
    Length,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Arithmetic {
    Add,
    Subtract,
    Multiply,
    Divide,
    FloorDivide,
    Modulo,
    Power,
    BitAnd,
    BitOr,
    BitXor,
    ShiftLeft,
    ShiftRight,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Comparison {
    Equal,
    Unequal,
    Less,
    AtMost,
    Greater,
    AtLeast,
}

impl Literal {
    pub fn is_true(self) -> bool {
        !matches!(self, Literal::Nil | Literal::Boolean(false))
    }
}

impl Expression<'_> {
    pub fn line(&self) -> u32 {
        self.position.line
    }

    /// Whether it gives all its values when it is the last of a list.
    pub fn spreads(&self) -> bool {
        matches!(self.kind, Kind::Call(_) | Kind::Varargs)
    }

    pub fn as_string(&self) -> Option<Symbol> {
        if let Kind::Literal(Literal::String(text)) = self.kind { Some(text) } else { None }
    }

    pub fn is_function(&self) -> bool {
        matches!(self.kind, Kind::Function(_))
    }
}
