//! Values, and what operators do with them.

use std::fmt;

use holloway::gc::{Gc, Str, Trace};
use holloway::{Jit, jit};

use crate::bytecode::{Function, Operator};

pub type Name = Str;

#[derive(Clone, Copy, Jit, Trace)]
#[repr(u8)]
pub enum Value {
    Nil,
    Bool(bool),
    Int(i64),
    Pair(Gc<(Value, Value)>),
    Function(Gc<Function>),
}

#[jit]
impl Value {
    pub fn binary(self, operator: Operator, other: Value) -> Result<Value, String> {
        if let Operator::Pair = operator {
            return Ok(Value::Pair(Gc::new((self, other))));
        }
        let (Value::Int(a), Value::Int(b)) = (self, other) else {
            return Err("an operand is not an integer".to_owned());
        };
        let result = match operator {
            Operator::Add => a.checked_add(b),
            Operator::Subtract => a.checked_sub(b),
            Operator::Multiply => a.checked_mul(b),
            Operator::Remainder => a.checked_rem(b),
            _ => return Ok(Value::Bool(a < b)),
        };
        result.map(Value::Int).ok_or_else(|| format!("no result for {a} and {b}"))
    }

    pub fn field(self, index: usize) -> Result<Value, String> {
        match (self, index) {
            (Value::Pair(pair), 0) => Ok(pair.0),
            (Value::Pair(pair), 1) => Ok(pair.1),
            (other, _) => Err(format!("{other} has no field {index}")),
        }
    }

    pub fn is_true(&self) -> bool {
        !matches!(self, Value::Nil | Value::Bool(false))
    }

    pub fn callee(self, arguments: usize) -> Result<Gc<Function>, String> {
        match self {
            Value::Function(function) if function.parameters == arguments => Ok(function),
            _ => Err(format!("{self} is not a function of {arguments} arguments")),
        }
    }
}

impl From<Function> for Value {
    fn from(function: Function) -> Value {
        Value::Function(Gc::new(function))
    }
}

impl fmt::Display for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Value::Nil => write!(f, "nil"),
            Value::Bool(truth) => write!(f, "{truth}"),
            Value::Int(int) => write!(f, "{int}"),
            Value::Pair(pair) => write!(f, "[{}, {}]", pair.0, pair.1),
            Value::Function(function) => write!(f, "{}", function.name),
        }
    }
}
