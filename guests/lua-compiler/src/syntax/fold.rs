//! Operators on literals. What would be an error, a NaN or a float zero is left for run time.

use super::tree::{Arithmetic, Literal, Unary};
use crate::Number::{self, Float, Integer};

pub fn unary(operator: Unary, operand: Literal) -> Option<Literal> {
    let number = match (operator, operand) {
        (Unary::Not, _) => return Some(Literal::Boolean(!operand.is_true())),
        (Unary::Negate, Literal::Number(Integer(value))) => Integer(value.wrapping_neg()),
        (Unary::Negate, Literal::Number(Float(value))) => ordinary(-value)?,
        (Unary::BitNot, Literal::Number(number)) => Integer(!exact_integer(number)?),
        _ => return None,
    };
    Some(Literal::Number(number))
}

pub fn arithmetic(operator: Arithmetic, left: Number, right: Number) -> Option<Number> {
    use Arithmetic::*;
    match (operator, left, right) {
        (BitAnd | BitOr | BitXor | ShiftLeft | ShiftRight, ..) => {
            on_integers(operator, exact_integer(left)?, exact_integer(right)?).map(Integer)
        }
        (Add | Subtract | Multiply | FloorDivide | Modulo, Integer(left), Integer(right)) => {
            on_integers(operator, left, right).map(Integer)
        }
        _ => ordinary(on_floats(operator, float(left), float(right))?),
    }
}

fn on_integers(operator: Arithmetic, left: i64, right: i64) -> Option<i64> {
    let floor_divide = || {
        let is_inexact = (right != 0).then(|| left.wrapping_rem(right) != 0)?;
        Some(left.wrapping_div(right) - i64::from(is_inexact && (left < 0) != (right < 0)))
    };
    let shift_left = |distance: i64| match distance {
        0..64 => left << distance,
        -63..0 => (left as u64 >> -distance) as i64,
        _ => 0,
    };
    Some(match operator {
        Arithmetic::Add => left.wrapping_add(right),
        Arithmetic::Subtract => left.wrapping_sub(right),
        Arithmetic::Multiply => left.wrapping_mul(right),
        Arithmetic::FloorDivide => floor_divide()?,
        Arithmetic::Modulo => left.wrapping_sub(floor_divide()?.wrapping_mul(right)),
        Arithmetic::BitAnd => left & right,
        Arithmetic::BitOr => left | right,
        Arithmetic::BitXor => left ^ right,
        Arithmetic::ShiftLeft => shift_left(right),
        Arithmetic::ShiftRight => shift_left(right.wrapping_neg()),
        Arithmetic::Divide | Arithmetic::Power => return None,
    })
}

fn on_floats(operator: Arithmetic, left: f64, right: f64) -> Option<f64> {
    Some(match operator {
        Arithmetic::Add => left + right,
        Arithmetic::Subtract => left - right,
        Arithmetic::Multiply => left * right,
        Arithmetic::Power if right == 2.0 => left * left,
        Arithmetic::Power => left.powf(right),
        _ if right == 0.0 => return None,
        Arithmetic::Divide => left / right,
        Arithmetic::FloorDivide => (left / right).floor(),
        Arithmetic::Modulo => {
            let remainder = left % right;
            if remainder != 0.0 && (remainder < 0.0) != (right < 0.0) {
                remainder + right
            } else {
                remainder
            }
        }
        _ => return None,
    })
}

fn ordinary(value: f64) -> Option<Number> {
    (value != 0.0 && !value.is_nan()).then_some(Float(value))
}

fn float(number: Number) -> f64 {
    match number {
        Integer(value) => value as f64,
        Float(value) => value,
    }
}

fn exact_integer(number: Number) -> Option<i64> {
    const LIMIT: f64 = -(i64::MIN as f64);
    match number {
        Integer(value) => Some(value),
        Float(value) => {
            (value.floor() == value && (-LIMIT..LIMIT).contains(&value)).then_some(value as i64)
        }
    }
}
