//! Source text to a tree, in which each use of a variable names its declaration.

mod lexer;
mod parser;

use std::sync::Arc;

use num_bigint::BigInt;

pub use parser::parse;

/// A place in a file. Both numbers start at 1, and a column counts characters.
#[derive(Clone, Copy, Debug)]
pub struct Position {
    line: u32,
    column: u32,
}

/// A fault in a source file. Its text starts with the line and column.
#[derive(Debug, thiserror::Error)]
#[error("{}:{}: {message}", position.line, position.column)]
pub struct SourceError {
    position: Position,
    message: String,
}

impl Position {
    pub fn error(self, message: impl Into<String>) -> SourceError {
        SourceError { position: self, message: message.into() }
    }
}

pub struct Class {
    pub name: Name,
    /// `None` for a class that inherits from `nil`.
    pub superclass: Option<Name>,
    pub instance_side: Side,
    pub class_side: Side,
}

#[derive(Default)]
pub struct Side {
    pub fields: Vec<String>,
    pub methods: Vec<Arc<Method>>,
}

pub struct Method {
    pub selector: Name,
    pub is_primitive: bool,
    pub body: Body,
    /// How many variables it has, with those of its blocks.
    pub variables: usize,
}

/// A method's or a block's variables and statements.
pub struct Body {
    pub id: BodyId,
    pub parameters: Vec<Variable>,
    pub locals: Vec<Variable>,
    pub statements: Vec<Expression>,
}

/// Tells apart the bodies within one method.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct BodyId(usize);

/// A parameter or a local, numbered within its method.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Variable(pub usize);

impl Variable {
    pub const SELF: Variable = Variable(0);
    /// The hidden variable through which a block returns from its method.
    pub const HOME: Variable = Variable(1);
}

pub struct Name {
    pub text: String,
    pub position: Position,
}

pub enum Expression {
    Literal(Literal),
    Variable(Variable),
    Super,
    /// A field, or else a global.
    Name(Name),
    Assign(Variable, Box<Expression>),
    AssignField(Name, Box<Expression>),
    Return(Box<Expression>),
    Block(Body),
    Send(Send),
}

pub struct Send {
    pub selector: String,
    /// The receiver, then the arguments.
    pub operands: Vec<Expression>,
}

pub enum Literal {
    Nil,
    Bool(bool),
    Integer(BigInt),
    Double(f64),
    String(String),
    Symbol(String),
    Array(Vec<Literal>),
}
