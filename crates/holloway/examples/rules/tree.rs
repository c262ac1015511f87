//! Rules as trees. Each node is a `Frozen`, so that it can be a green.

use std::fmt;
use std::rc::Rc;

use holloway::{Frozen, Jit};

use crate::value::{Arithmetic, Comparison, Datum};

#[derive(Jit)]
pub struct Rule {
    pub name: String,
    pub position: Position,
    pub body: Tree,
}

pub type Tree = Box<Frozen<Node>>;

#[derive(Jit)]
pub struct Node {
    pub expr: Expr,
    /// That of its operator, if it has one.
    pub position: Position,
    /// The most calls of `eval` that it needs at once.
    pub height: usize,
}

#[derive(Jit)]
#[repr(u8)]
pub enum Expr {
    Constant(Datum),
    /// An index into the record.
    Field(usize),
    Not(Tree),
    And(Tree, Tree),
    Or(Tree, Tree),
    Arithmetic(Arithmetic, Tree, Tree),
    Compare(Comparison, Tree, Tree),
    In(Tree, Vec<Datum>),
    If(Tree, Tree, Tree),
    /// An earlier rule, applied to the same record.
    Call(Rc<Frozen<Rule>>),
}

impl Expr {
    pub fn height(&self) -> usize {
        1 + match self {
            Expr::Constant(_) | Expr::Field(_) => 0,
            Expr::Not(operand) | Expr::In(operand, _) => operand.height,
            Expr::And(left, right)
            | Expr::Or(left, right)
            | Expr::Arithmetic(_, left, right)
            | Expr::Compare(_, left, right) => left.height.max(right.height),
            Expr::If(condition, yes, no) => condition.height.max(yes.height).max(no.height),
            Expr::Call(rule) => rule.body.height,
        }
    }
}

/// A place in the text of the rules. Both numbers start at 1.
#[derive(Clone, Copy, Jit)]
pub struct Position {
    pub line: usize,
    pub column: usize,
}

impl fmt::Display for Position {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}:{}", self.line, self.column)
    }
}
