//! The commonest messages to numbers, booleans and arrays, answered without a send.
//!
//! Each function gives `None` where it does not know the answer, as after an overflow. The message is
//! then sent as usual.

use holloway::{Jit, jit};

use crate::universe::Universe;
use crate::value::Value::{self, Bool, Double, Int};

#[derive(Clone, Copy, Jit)]
pub enum Unary {
    Not,
    IsNil,
    NotNil,
    Length,
    Abs,
}

#[derive(Clone, Copy, Jit)]
pub enum Binary {
    Add,
    Subtract,
    Multiply,
    Quotient,
    Divide,
    Modulo,
    Remainder,
    BitAnd,
    BitXor,
    ShiftLeft,
    ShiftRight,
    Min,
    Max,
    Less,
    AtMost,
    Greater,
    AtLeast,
    Equal,
    Unequal,
    Same,
    NotSame,
    And,
    Or,
    At,
}

impl Unary {
    pub fn named(selector: &str) -> Option<Unary> {
        Some(match selector {
            "not" => Unary::Not,
            "isNil" => Unary::IsNil,
            "notNil" => Unary::NotNil,
            "length" => Unary::Length,
            "abs" => Unary::Abs,
            _ => return None,
        })
    }
}

impl Binary {
    pub fn named(selector: &str) -> Option<Binary> {
        Some(match selector {
            "+" => Binary::Add,
            "-" => Binary::Subtract,
            "*" => Binary::Multiply,
            "/" => Binary::Quotient,
            "//" => Binary::Divide,
            "%" => Binary::Modulo,
            "rem:" => Binary::Remainder,
            "&" => Binary::BitAnd,
            "bitXor:" => Binary::BitXor,
            "<<" => Binary::ShiftLeft,
            ">>>" => Binary::ShiftRight,
            "min:" => Binary::Min,
            "max:" => Binary::Max,
            "<" => Binary::Less,
            "<=" => Binary::AtMost,
            ">" => Binary::Greater,
            ">=" => Binary::AtLeast,
            "=" => Binary::Equal,
            "<>" => Binary::Unequal,
            "==" => Binary::Same,
            "~=" => Binary::NotSame,
            "&&" | "and:" => Binary::And,
            "||" | "or:" => Binary::Or,
            "at:" => Binary::At,
            _ => return None,
        })
    }
}

#[jit]
impl Unary {
    #[inline(always)]
    pub fn apply(self, universe: &Universe, receiver: Value) -> Option<Value> {
        let is_nil = matches!(receiver, Value::Nil);
        Some(match (self, receiver) {
            (Unary::Not, Bool(truth)) => Bool(!truth),
            (Unary::IsNil, _) if universe.has_plain_identity(receiver) => Bool(is_nil),
            (Unary::NotNil, _) if universe.has_plain_identity(receiver) => Bool(!is_nil),
            (Unary::Length, Value::Array(items)) => Int(items.len() as i64),
            (Unary::Abs, Int(integer)) if integer != i64::MIN => Int(integer.wrapping_abs()),
            (Unary::Abs, Double(double)) => Double(double.abs()),
            _ => return None,
        })
    }
}

#[jit]
impl Binary {
    #[inline(always)]
    pub fn apply(self, universe: &Universe, left: Value, right: Value) -> Option<Value> {
        let (a, b) = match (left, right) {
            (Int(a), Int(b)) => return self.on_integers(a, b),
            (Double(a), Double(b)) => (a, b),
            (Double(a), Int(b)) => (a, b as f64),
            (Int(a), Double(b)) => (a as f64, b),
            _ => return self.on_others(universe, left, right),
        };
        self.on_doubles(a, b)
    }

    #[inline(always)]
    pub fn on_integers(self, a: i64, b: i64) -> Option<Value> {
        Some(match self {
            Binary::Add => Int(a.checked_add(b)?),
            Binary::Subtract => Int(a.checked_sub(b)?),
            Binary::Multiply => Int(a.checked_mul(b)?),
            Binary::Quotient => Int(a.checked_div(b)?),
            Binary::Divide => Double(a as f64 / b as f64),
            Binary::Remainder => Int(a.checked_rem(b)?),
            Binary::Modulo => {
                let rest = a.checked_rem(b)?;
                Int(if rest ^ b < 0 && rest != 0 { rest + b } else { rest })
            }
            Binary::BitAnd => Int(a & b),
            Binary::BitXor => Int(a ^ b),
            Binary::ShiftLeft if (b as u64) < 64 && (a << b) >> b == a => Int(a << b),
            Binary::ShiftRight if (b as u64) < 64 => Int((a as u64 >> b) as i64),
            Binary::Min => Int(a.min(b)),
            Binary::Max => Int(a.max(b)),
            Binary::Less => Bool(a < b),
            Binary::AtMost => Bool(a <= b),
            Binary::Greater => Bool(a > b),
            Binary::AtLeast => Bool(a >= b),
            Binary::Equal | Binary::Same => Bool(a == b),
            Binary::Unequal | Binary::NotSame => Bool(a != b),
            _ => return None,
        })
    }

    #[inline(always)]
    pub fn on_doubles(self, a: f64, b: f64) -> Option<Value> {
        Some(match self {
            Binary::Add => Double(a + b),
            Binary::Subtract => Double(a - b),
            Binary::Multiply => Double(a * b),
            Binary::Divide => Double(a / b),
            Binary::Modulo => Double(a % b),
            Binary::Less => Bool(a < b),
            Binary::AtMost => Bool(a <= b),
            Binary::Greater => Bool(a > b),
            Binary::AtLeast => Bool(a >= b),
            Binary::Equal => Bool(a == b),
            Binary::Unequal => Bool(a != b),
            _ => return None,
        })
    }

    #[inline(always)]
    fn on_others(self, universe: &Universe, left: Value, right: Value) -> Option<Value> {
        Some(match (self, left, right) {
            (Binary::At, Value::Array(items), Int(index)) => items.get(offset(index)?)?.get(),
            (Binary::Same, ..) if universe.has_plain_identity(left) => Bool(left.is(right)),
            (Binary::NotSame, ..) if universe.has_plain_identity(left) => Bool(!left.is(right)),
            (Binary::And, Bool(a), Bool(b)) => Bool(a & b),
            (Binary::Or, Bool(a), Bool(b)) => Bool(a | b),
            (Binary::Equal, Value::Char(a), Value::Char(b)) => Bool(a == b),
            (Binary::Equal, Value::Symbol(a), Value::Symbol(b)) => Bool(a == b),
            _ => return None,
        })
    }
}

#[jit]
#[inline(always)]
pub fn at_put(array: Value, index: Value, value: Value) -> Option<Value> {
    let (Value::Array(items), Int(index)) = (array, index) else { return None };
    items.get(offset(index)?)?.set(value);
    Some(array)
}

/// The position that an index names. SOM counts from 1, and a lower index gives one past any end.
#[jit]
#[inline(always)]
pub fn offset(index: i64) -> Option<usize> {
    usize::try_from(index.wrapping_sub(1) as u64).ok()
}
