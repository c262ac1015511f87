//! What the verifier finds, in a form that its caller can put in its own names.

use std::fmt;

use crate::{Block, Opcode, Type, Value};

/// A broken rule.
#[derive(Debug)]
pub struct VerifyError {
    /// The operation at fault, or the last before the place where one is missing.
    pub at: Value,
    /// That operation, unless the fault is a missing one.
    pub opcode: Option<Opcode>,
    /// Its block, in a function.
    pub block: Option<Block>,
    /// What is wrong with it.
    pub fault: Fault,
}

/// What is wrong with an operation or a block.
#[derive(Clone, PartialEq, Eq, Debug)]
pub enum Fault {
    /// It uses a value that some path to it does not define.
    NotDominated {
        /// The value.
        value: Value,
        /// The block that defines it.
        defined_in: Block,
    },
    /// An operand has the wrong type.
    WrongType {
        /// Which one.
        role: Role,
        /// Its position among those of its role, from 1.
        position: usize,
        /// The operand, unless it is a constant.
        value: Option<Value>,
        /// Its type.
        found: Type,
        /// The name of the type or scalar that is needed, if just one will do.
        expected: Option<&'static str>,
    },
    /// An edge passes too many values, or too few.
    ArgumentCount {
        /// Where it leads.
        to: Block,
        /// The count of that block's parameters.
        expected: usize,
        /// The count of the edge's arguments.
        found: usize,
    },
    /// The block does not end in `goto`, `branch`, `switch` or `finish`.
    NoTerminator,
    /// An edge leads to this block, which was never opened.
    Unfilled(Block),
    /// A `switch` has this case twice.
    DuplicateCase(i64),
    /// An edge leads to the entry.
    EdgeToEntry,
    /// Any other rule, in words that name no value and no block.
    Other(String),
}

/// What an operand is to its operation.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Role {
    /// One of those that the operation's row lists.
    Operand,
    /// What a jump or a label passes.
    Passed,
    /// What a call passes.
    Argument,
    /// What a call gives.
    Result,
    /// What an edge passes to this block.
    Edge(Block),
}

impl Role {
    pub(super) fn noun(self) -> &'static str {
        match self {
            Role::Operand => "operand",
            Role::Passed => "value",
            Role::Argument | Role::Edge(_) => "argument",
            Role::Result => "result",
        }
    }
}

impl From<&str> for Fault {
    fn from(message: &str) -> Fault {
        Fault::Other(message.into())
    }
}

impl VerifyError {
    /// The message, given a name for each value and block. It calls a block "block NAME".
    pub fn describe(
        &self,
        value_name: &dyn Fn(Value) -> String,
        block_name: &dyn Fn(Block) -> String,
    ) -> String {
        let block = |block| format!("block {}", block_name(block));
        let fault = match self.fault {
            Fault::NotDominated { value, defined_in } if Some(defined_in) == self.block => {
                used_early(&value_name(value))
            }
            Fault::NotDominated { value, defined_in } => {
                not_dominated(&value_name(value), &block_name(defined_in))
            }
            Fault::WrongType { role, position, value, found, expected } => {
                let mut subject = format!("{} {position}", role.noun());
                if let Role::Edge(to) = role {
                    subject += &format!(" for {}", block(to));
                }
                if let Some(value) = value.filter(|_| self.block.is_some()) {
                    subject += &format!(", {},", value_name(value));
                }
                match expected {
                    Some(expected) => format!("{subject} is {found}, but {expected} is expected"),
                    None => format!("{subject} cannot be {found}"),
                }
            }
            Fault::ArgumentCount { to, expected, found } => {
                let noun = if expected == 1 { "argument" } else { "arguments" };
                format!("{} takes {expected} {noun}, but is given {found}", block(to))
            }
            Fault::NoTerminator => NO_TERMINATOR.into(),
            Fault::Unfilled(to) => format!("{} is not defined", block(to)),
            Fault::DuplicateCase(case) => format!("has case {case} twice"),
            Fault::EdgeToEntry => "no edge may lead to the entry".into(),
            Fault::Other(ref message) => message.clone(),
        };
        let place = [self.block.map(block), self.opcode.map(|opcode| opcode.name().into())];
        place.into_iter().flatten().chain([fault]).collect::<Vec<_>>().join(": ")
    }
}

// The parser finds these three faults before the verifier can.

pub(crate) const NO_TERMINATOR: &str = "must end with goto, branch, switch or finish";

pub(crate) fn used_early(value: &str) -> String {
    format!("{value} is used before its definition")
}

pub(crate) fn not_dominated(value: &str, defined_in: &str) -> String {
    format!("{value} is defined in block {defined_in}, which does not dominate this use")
}

impl fmt::Display for VerifyError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let value = |value: Value| format!("v{}", value.index());
        f.write_str(&self.describe(&value, &|block| format!("b{}", block.index())))
    }
}

impl std::error::Error for VerifyError {}
