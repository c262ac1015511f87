//! Arithmetic and order on numbers, where it cannot fail.

use holloway::{Jit, jit};

use crate::metamethods::Event;
use crate::value::Value;

/// 2^63, the first float past the integers.
const INTEGER_END: f64 = 9_223_372_036_854_775_808.0;

/// An arithmetic or bitwise operator. A unary one takes its operand twice, as its metamethod does.
#[derive(Clone, Copy, Jit)]
pub enum Operator {
    Add,
    Subtract,
    Multiply,
    Divide,
    FloorDivide,
    Modulo,
    Power,
    Negate,
    BitAnd,
    BitOr,
    BitXor,
    ShiftLeft,
    ShiftRight,
    BitNot,
}

#[jit]
impl Operator {
    /// Gives nothing if an operand is unfit, or for an integer divided by zero.
    #[inline(always)]
    pub fn apply(self, left: Value, right: Value) -> Option<Value> {
        match (left, right) {
            (Value::Int(a), Value::Int(b)) => self.on_integers(a, b),
            (Value::Float(a), Value::Float(b)) if !self.is_bitwise() => Some(self.on_floats(a, b)),
            _ if self.is_bitwise() => self.on_integers(as_integer(left)?, as_integer(right)?),
            (Value::Float(a), Value::Int(b)) => Some(self.on_floats(a, b as f64)),
            (Value::Int(a), Value::Float(b)) => Some(self.on_floats(a as f64, b)),
            _ => None,
        }
    }

    #[inline(always)]
    pub fn is_bitwise(self) -> bool {
        self as u8 >= Operator::BitAnd as u8
    }

    #[inline(always)]
    fn on_integers(self, a: i64, b: i64) -> Option<Value> {
        Some(Value::Int(match self {
            Operator::Add => a.wrapping_add(b),
            Operator::Subtract => a.wrapping_sub(b),
            Operator::Multiply => a.wrapping_mul(b),
            Operator::Divide | Operator::Power => return Some(self.on_floats(a as f64, b as f64)),
            Operator::FloorDivide => floor_divide(a, b)?,
            Operator::Modulo => modulo(a, b)?,
            Operator::Negate => a.wrapping_neg(),
            Operator::BitAnd => a & b,
            Operator::BitOr => a | b,
            Operator::BitXor => a ^ b,
            Operator::ShiftLeft => shift_left(a, b),
            Operator::ShiftRight => shift_left(a, b.wrapping_neg()),
            Operator::BitNot => !a,
        }))
    }

    #[inline(always)]
    fn on_floats(self, a: f64, b: f64) -> Value {
        Value::Float(match self {
            Operator::Add => a + b,
            Operator::Subtract => a - b,
            Operator::Multiply => a * b,
            Operator::Divide => a / b,
            Operator::FloorDivide => (a / b).floor(),
            Operator::Modulo => float_modulo(a, b),
            Operator::Power if b == 2.0 => a * a,
            Operator::Power => a.powf(b),
            Operator::Negate => -a,
            _ => unreachable!("a bitwise operator takes integers"),
        })
    }

    pub fn event(self) -> Event {
        match self {
            Operator::Add => Event::Add,
            Operator::Subtract => Event::Subtract,
            Operator::Multiply => Event::Multiply,
            Operator::Divide => Event::Divide,
            Operator::FloorDivide => Event::FloorDivide,
            Operator::Modulo => Event::Modulo,
            Operator::Power => Event::Power,
            Operator::Negate => Event::Negate,
            Operator::BitAnd => Event::BitAnd,
            Operator::BitOr => Event::BitOr,
            Operator::BitXor => Event::BitXor,
            Operator::ShiftLeft => Event::ShiftLeft,
            Operator::ShiftRight => Event::ShiftRight,
            Operator::BitNot => Event::BitNot,
        }
    }
}

/// The integer that equals a float.
#[jit]
#[inline]
pub fn exact_integer(float: f64) -> Option<i64> {
    let int = float as i64;
    if int as f64 == float && float != INTEGER_END { Some(int) } else { None }
}

/// The integer that equals a number.
#[jit]
#[inline(always)]
pub fn as_integer(value: Value) -> Option<i64> {
    match value {
        Value::Int(int) => Some(int),
        Value::Float(float) => exact_integer(float),
        _ => None,
    }
}

#[jit]
#[inline(always)]
fn floor_divide(a: i64, b: i64) -> Option<i64> {
    if b > 0 {
        Some(a.div_euclid(b))
    } else if b < 0 {
        let rounds_down = a > 0 && a.wrapping_rem(b) != 0;
        Some(a.wrapping_div(b) - rounds_down as i64)
    } else {
        None
    }
}

/// The result has the sign of the divisor.
#[jit]
#[inline(always)]
fn modulo(a: i64, b: i64) -> Option<i64> {
    if b > 0 {
        Some(a.rem_euclid(b))
    } else if b < 0 {
        let rest = a.wrapping_rem(b);
        Some(if rest > 0 { rest + b } else { rest })
    } else {
        None
    }
}

#[jit]
#[inline]
fn float_modulo(a: f64, b: f64) -> f64 {
    let rest = a % b;
    if (rest > 0.0 && b < 0.0) || (rest < 0.0 && b > 0.0) { rest + b } else { rest }
}

/// A negative count shifts right. Zeros come in from either side.
#[jit]
#[inline(always)]
fn shift_left(bits: i64, count: i64) -> i64 {
    if (count as u64) < 64 {
        bits << count
    } else if (count.wrapping_neg() as u64) < 64 {
        (bits as u64 >> count.wrapping_neg()) as i64
    } else {
        0
    }
}

/// `<` or `<=`.
#[derive(Clone, Copy, Jit)]
pub enum Order {
    Less,
    AtMost,
}

#[jit]
impl Order {
    /// Gives nothing unless both are numbers or both are strings.
    #[inline(always)]
    pub fn holds(self, left: Value, right: Value) -> Option<bool> {
        let is_strict = matches!(self, Order::Less);
        Some(match (left, right) {
            (Value::Int(a), Value::Int(b)) => self.on_integers(a, b),
            (Value::Float(a), Value::Float(b)) => self.on_floats(a, b),
            (Value::Int(a), Value::Float(b)) if fits_float(a) => self.on_floats(a as f64, b),
            (Value::Float(a), Value::Int(b)) if fits_float(b) => self.on_floats(a, b as f64),
            (Value::Int(a), Value::Float(b)) => compare_exactly(a, b) < !is_strict as i8,
            (Value::Float(a), Value::Int(b)) => {
                !a.is_nan() && compare_exactly(b, a) >= is_strict as i8
            }
            (Value::Str(a), Value::Str(b)) => compare_bytes(a, b) < !is_strict as i8,
            _ => return None,
        })
    }

    #[inline(always)]
    fn on_integers(self, a: i64, b: i64) -> bool {
        if matches!(self, Order::Less) { a < b } else { a <= b }
    }

    #[inline(always)]
    fn on_floats(self, a: f64, b: f64) -> bool {
        if matches!(self, Order::Less) { a < b } else { a <= b }
    }
}

/// Whether converting it to a float is sure to be exact.
#[jit]
#[inline(always)]
fn fits_float(int: i64) -> bool {
    (int as u64).wrapping_add(1 << 53) <= 1 << 54
}

/// The sign of `int - float`, for an integer too large to be near any fraction. NaN gives 1.
#[jit(elidable)]
fn compare_exactly(int: i64, float: f64) -> i8 {
    if float.is_nan() { 1 } else { i128::from(int).cmp(&(float as i128)) as i8 }
}

#[jit(elidable)]
fn compare_bytes(a: holloway::gc::Str, b: holloway::gc::Str) -> i8 {
    a.cmp(&b) as i8
}
