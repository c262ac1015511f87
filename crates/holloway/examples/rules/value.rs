//! Values and their operators. Traces inline these, and keep only a guard on each field's type.

use std::fmt;

use holloway::{Jit, jit};

#[derive(Jit)]
pub struct Record {
    pub fields: Vec<Datum>,
}

/// A value as a record or a tree stores it.
#[derive(Jit)]
#[repr(u8)]
pub enum Datum {
    Bool(bool),
    Int(i64),
    Float(f64),
    Text(String),
}

/// A value being computed with. It borrows its text, since a local may not need dropping.
#[derive(Clone, Copy, Jit)]
#[repr(u8)]
pub enum Value<'a> {
    Bool(bool),
    Int(i64),
    Float(f64),
    Text(&'a str),
}

#[jit]
impl Datum {
    pub fn value(&self) -> Value<'_> {
        match self {
            Datum::Bool(truth) => Value::Bool(*truth),
            Datum::Int(number) => Value::Int(*number),
            Datum::Float(number) => Value::Float(*number),
            Datum::Text(text) => Value::Text(text),
        }
    }
}

#[jit]
impl Value<'_> {
    pub fn truth(self) -> Result<bool, Fault> {
        match self {
            Value::Bool(truth) => Ok(truth),
            _ => Err(Fault::NotBoolean),
        }
    }

    fn number(self) -> Result<f64, Fault> {
        match self {
            Value::Int(number) => Ok(number as f64),
            Value::Float(number) => Ok(number),
            _ => Err(Fault::NotNumber),
        }
    }

    /// The list is part of the tree, so the loop unrolls into comparisons with constants.
    #[jit(unroll_safe)]
    pub fn is_in(self, list: &[Datum]) -> Result<bool, Fault> {
        for datum in list {
            if self.equals(datum.value())? {
                return Ok(true);
            }
        }
        Ok(false)
    }

    fn equals(self, other: Value) -> Result<bool, Fault> {
        match (self, other) {
            (Value::Bool(left), Value::Bool(right)) => Ok(left == right),
            (Value::Int(left), Value::Int(right)) => Ok(left == right),
            (Value::Text(left), Value::Text(right)) => Ok(left == right),
            (Value::Int(_) | Value::Float(_), Value::Int(_) | Value::Float(_)) => {
                Ok(self.number()? == other.number()?)
            }
            _ => Err(Fault::Mismatch),
        }
    }

    fn is_below(self, other: Value) -> Result<bool, Fault> {
        match (self, other) {
            (Value::Int(left), Value::Int(right)) => Ok(left < right),
            _ => Ok(self.number()? < other.number()?),
        }
    }

    fn is_at_most(self, other: Value) -> Result<bool, Fault> {
        match (self, other) {
            (Value::Int(left), Value::Int(right)) => Ok(left <= right),
            _ => Ok(self.number()? <= other.number()?),
        }
    }
}

#[derive(Clone, Copy, Jit)]
pub enum Comparison {
    Equal,
    NotEqual,
    Less,
    LessOrEqual,
    Greater,
    GreaterOrEqual,
}

#[jit]
impl Comparison {
    /// Only numbers have an order.
    pub fn holds(self, left: Value, right: Value) -> Result<bool, Fault> {
        match self {
            Comparison::Equal => left.equals(right),
            Comparison::NotEqual => Ok(!left.equals(right)?),
            Comparison::Less => left.is_below(right),
            Comparison::LessOrEqual => left.is_at_most(right),
            Comparison::Greater => right.is_below(left),
            Comparison::GreaterOrEqual => right.is_at_most(left),
        }
    }
}

#[derive(Clone, Copy, Jit)]
pub enum Arithmetic {
    Add,
    Subtract,
    Multiply,
    Divide,
    Remainder,
}

#[jit]
impl Arithmetic {
    /// Two integers give an integer, and any other two numbers a float.
    pub fn apply(self, left: Value, right: Value) -> Result<Value<'static>, Fault> {
        Ok(match (left, right) {
            (Value::Int(left), Value::Int(right)) => {
                Value::Int(self.on_integers(left, right).ok_or(Fault::Undefined)?)
            }
            _ => Value::Float(self.on_floats(left.number()?, right.number()?)),
        })
    }

    fn on_integers(self, left: i64, right: i64) -> Option<i64> {
        match self {
            Arithmetic::Add => left.checked_add(right),
            Arithmetic::Subtract => left.checked_sub(right),
            Arithmetic::Multiply => left.checked_mul(right),
            Arithmetic::Divide => left.checked_div(right),
            Arithmetic::Remainder => left.checked_rem(right),
        }
    }

    fn on_floats(self, left: f64, right: f64) -> f64 {
        match self {
            Arithmetic::Add => left + right,
            Arithmetic::Subtract => left - right,
            Arithmetic::Multiply => left * right,
            Arithmetic::Divide => left / right,
            Arithmetic::Remainder => left % right,
        }
    }
}

/// Why a rule has no result for a record.
#[derive(Clone, Copy, Jit)]
pub enum Fault {
    NotBoolean,
    NotNumber,
    Mismatch,
    Undefined,
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(match self {
            Fault::NotBoolean => "expected true or false",
            Fault::NotNumber => "expected a number",
            Fault::Mismatch => "cannot compare values of different types",
            Fault::Undefined => "integer overflow or division by zero",
        })
    }
}
