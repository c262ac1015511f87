//! The primitives of `Integer` and `Double`.
//!
//! The [shortcuts](crate::shortcuts) do most arithmetic. What comes here has large integers, is in
//! error, or was sent by reflection.

use holloway::jit;
use num_bigint::BigInt;
use num_integer::Integer;
use num_traits::{FromPrimitive, Signed, ToPrimitive, Zero};

use super::{Call, Table};
use crate::shortcuts::Binary;
use crate::unwind::Outcome;
use crate::value::Value::{self, Bool, Double, Int};

pub const INTEGER: Table = &[
    ("+", |call| arithmetic(call, Binary::Add)),
    ("-", |call| arithmetic(call, Binary::Subtract)),
    ("*", |call| arithmetic(call, Binary::Multiply)),
    ("/", |call| arithmetic(call, Binary::Quotient)),
    ("//", |call| arithmetic(call, Binary::Divide)),
    ("%", |call| arithmetic(call, Binary::Modulo)),
    ("rem:", |call| arithmetic(call, Binary::Remainder)),
    ("&", |call| arithmetic(call, Binary::BitAnd)),
    ("bitXor:", |call| arithmetic(call, Binary::BitXor)),
    ("<<", |call| arithmetic(call, Binary::ShiftLeft)),
    (">>>", |call| arithmetic(call, Binary::ShiftRight)),
    ("<", |call| arithmetic(call, Binary::Less)),
    ("=", equals),
    ("sqrt", integer_root),
    ("asDouble", as_double),
    ("as32BitSignedValue", as_signed),
    ("as32BitUnsignedValue", as_unsigned),
    ("asString", |call| Ok(Value::string(&big(call, call.receiver)?.to_string()))),
    ("atRandom", at_random),
];

pub const INTEGER_CLASS: Table = &[("fromString:", parse_integer)];

pub const DOUBLE: Table = &[
    ("+", |call| arithmetic(call, Binary::Add)),
    ("-", |call| arithmetic(call, Binary::Subtract)),
    ("*", |call| arithmetic(call, Binary::Multiply)),
    ("//", |call| arithmetic(call, Binary::Divide)),
    ("%", |call| arithmetic(call, Binary::Modulo)),
    ("<", |call| arithmetic(call, Binary::Less)),
    ("=", equals),
    ("sqrt", root),
    ("sin", sine),
    ("cos", cosine),
    ("round", round),
    ("asInteger", as_integer),
    ("asString", |call| Ok(Value::string(&show(double(call, call.receiver)?)))),
];

pub const DOUBLE_CLASS: Table = &[("PositiveInfinity", infinity), ("fromString:", parse_double)];

/// An integer may have this many bits. Longer ones would take memory that the heap's limit never sees.
const MAX_BITS: u64 = 1 << 28;

fn arithmetic(call: Call, operator: Binary) -> Outcome {
    let (left, right) = (call.receiver, call.first);
    if let (Int(a), Int(b)) = (left, right)
        && let Some(result) = operator.on_integers(a, b)
    {
        return Ok(result);
    }
    match (left.as_integer(), right.as_integer()) {
        (Some(a), Some(b)) if !matches!(operator, Binary::Divide) => on_big(call, operator, a, b),
        _ => {
            let (a, b) = (double(call, left)?, double(call, right)?);
            match operator {
                Binary::Quotient if b == 0.0 => Err(call.fail("cannot divide by zero")),
                Binary::Quotient => truncate(call, a / b),
                _ => operator.on_doubles(a, b).ok_or_else(|| call.expected("an integer", right)),
            }
        }
    }
}

fn on_big(call: Call, operator: Binary, a: BigInt, b: BigInt) -> Outcome {
    let count = b.to_u64().unwrap_or(u64::MAX).min(MAX_BITS + 1);
    let result = match operator {
        Binary::Quotient | Binary::Modulo | Binary::Remainder if b.is_zero() => {
            return Err(call.fail("cannot divide by zero"));
        }
        Binary::ShiftLeft | Binary::ShiftRight if b.is_negative() => {
            return Err(call.fail("cannot shift by a negative count"));
        }
        Binary::Multiply if a.bits() + b.bits() > MAX_BITS => None,
        Binary::ShiftLeft if !a.is_zero() && a.bits() + count > MAX_BITS => None,
        Binary::Add => Some(a + b),
        Binary::Subtract => Some(a - b),
        Binary::Multiply => Some(a * b),
        Binary::Quotient => Some(a / b),
        Binary::Modulo => Some(a.mod_floor(&b)),
        Binary::Remainder => Some(a % b),
        Binary::BitAnd => Some(a & b),
        Binary::BitXor => Some(a ^ b),
        Binary::ShiftLeft => Some(a << count),
        // Zeros are shifted into an integer of 64 bits, and this count leaves nothing else.
        Binary::ShiftRight if a.to_i64().is_some() => Some(BigInt::ZERO),
        Binary::ShiftRight => Some(a >> count),
        Binary::Less => return Ok(Bool(a < b)),
        _ => unreachable!("no primitive has this operator"),
    };
    let too_long = || call.fail(&format!("would make an integer of over {MAX_BITS} bits"));
    result.as_ref().map(Value::integer).ok_or_else(too_long)
}

#[jit]
fn equals(call: Call) -> Outcome {
    Ok(Bool(match (call.receiver, call.first) {
        (Double(a), other @ (Int(_) | Value::Big(_))) | (other, Double(a)) => {
            a == double(call, other)?
        }
        (left, right) => left.is(right),
    }))
}

fn big(call: Call, value: Value) -> Outcome<BigInt> {
    value.as_integer().ok_or_else(|| call.expected("an integer", value))
}

/// Any number, as a double.
#[jit]
fn double(call: Call, value: Value) -> Outcome<f64> {
    match value {
        Double(double) => Ok(double),
        Int(integer) => Ok(integer as f64),
        _ => big_as_double(call, value),
    }
}

fn big_as_double(call: Call, value: Value) -> Outcome<f64> {
    let double = value.as_integer().and_then(|integer| integer.to_f64());
    double.ok_or_else(|| call.expected("a number", value))
}

#[jit]
fn truncate(call: Call, double: f64) -> Outcome {
    if double.abs() < i64::MAX as f64 { Ok(Int(double as i64)) } else { truncate_big(call, double) }
}

fn truncate_big(call: Call, double: f64) -> Outcome {
    let integer = BigInt::from_f64(double).as_ref().map(Value::integer);
    integer.ok_or_else(|| call.fail(&format!("cannot make an integer of {}", show(double))))
}

/// The root is an integer where one is exact.
fn integer_root(call: Call) -> Outcome {
    let square = big(call, call.receiver)?;
    let exact = square.abs().sqrt();
    if &exact * &exact == square { Ok(Value::integer(&exact)) } else { root(call) }
}

#[jit]
fn as_double(call: Call) -> Outcome {
    Ok(Double(double(call, call.receiver)?))
}

#[jit]
fn as_signed(call: Call) -> Outcome {
    Ok(Int(low_bits(call)? as i32 as i64))
}

#[jit]
fn as_unsigned(call: Call) -> Outcome {
    Ok(Int(low_bits(call)? as i64))
}

#[jit]
fn low_bits(call: Call) -> Outcome<u32> {
    if let Int(integer) = call.receiver { Ok(integer as u32) } else { low_bits_of_big(call) }
}

fn low_bits_of_big(call: Call) -> Outcome<u32> {
    let low = big(call, call.receiver)? & BigInt::from(u32::MAX);
    Ok(low.to_u32().expect("the mask leaves 32 bits"))
}

/// One of the integers from 0 up to the receiver, which is left out.
fn at_random(call: Call) -> Outcome {
    let limit = call.integer(call.receiver)?;
    let mut random = call.method.universe.host.random.borrow_mut();
    Ok(Int(random.i64(0..limit.saturating_abs().max(1)) * limit.signum()))
}

#[jit]
fn root(call: Call) -> Outcome {
    Ok(Double(double(call, call.receiver)?.sqrt()))
}

#[jit]
fn sine(call: Call) -> Outcome {
    Ok(Double(double(call, call.receiver)?.sin()))
}

#[jit]
fn cosine(call: Call) -> Outcome {
    Ok(Double(double(call, call.receiver)?.cos()))
}

#[jit]
fn round(call: Call) -> Outcome {
    truncate(call, double(call, call.receiver)?.round())
}

#[jit]
fn as_integer(call: Call) -> Outcome {
    truncate(call, double(call, call.receiver)?)
}

#[jit]
fn infinity(_: Call) -> Outcome {
    Ok(Double(f64::INFINITY))
}

/// Gives nil for what is not an integer.
fn parse_integer(call: Call) -> Outcome {
    let text = call.text(call.first)?.to_string();
    let integer = text.parse().ok().filter(|_| !text.contains('_'));
    Ok(integer.as_ref().map_or(Value::Nil, Value::integer))
}

/// Gives NaN for what is not a number.
fn parse_double(call: Call) -> Outcome {
    Ok(Double(call.text(call.first)?.to_string().parse().unwrap_or(f64::NAN)))
}

fn show(double: f64) -> String {
    format!("{double:?}").replace("inf", "Infinity")
}
