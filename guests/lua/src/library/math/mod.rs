//! The `math` library, with the functions that Lua 5.3 deprecated and most builds of 5.4 still have.

mod random;

use std::f64::consts::PI;

use holloway::gc::{Gc, Str};
use holloway::hint::is_constant;
use holloway::jit;

use crate::native::Call;
use crate::number::{Order, exact_integer};
use crate::state::State;
use crate::table::Table;
use crate::unwind::Outcome;
use crate::value::Value;
use crate::values::Values;

pub use random::Generator;

#[rustfmt::skip]
pub fn open(state: Gc<State>) -> Table {
    let library = super::module(state, &[
        ("abs", abs), ("acos", acos), ("asin", asin), ("atan", atan), ("ceil", ceil), ("cos", cos),
        ("deg", deg), ("exp", exp), ("floor", floor), ("fmod", fmod), ("log", log), ("max", max),
        ("min", min), ("modf", modf), ("rad", rad), ("random", random::random),
        ("randomseed", random::randomseed), ("sin", sin), ("sqrt", sqrt), ("tan", tan),
        ("tointeger", to_integer), ("type", number_type), ("ult", ult),
        // The deprecated ones.
        ("atan2", atan), ("cosh", cosh), ("frexp", frexp), ("ldexp", ldexp), ("log10", log10),
        ("pow", pow), ("sinh", sinh), ("tanh", tanh),
    ]);
    let constants = [
        ("huge", Value::Float(f64::INFINITY)),
        ("maxinteger", Value::Int(i64::MAX)),
        ("mininteger", Value::Int(i64::MIN)),
        ("pi", Value::Float(PI)),
    ];
    for (name, value) in constants {
        library.set_field(state.intern(name), value);
    }
    library
}

#[jit]
#[inline(always)]
fn one_float(float: f64) -> Outcome<Values> {
    Ok(Values::one(Value::Float(float)))
}

/// Defines functions from a float to a float, each by the method of its name.
macro_rules! float_functions {
    ($($name:ident)*) => {$(
        #[jit]
        #[inline(never)]
        fn $name(call: Call) -> Outcome<Values> {
            one_float(call.float(0)?.$name())
        }
    )*};
}

float_functions!(acos asin cos cosh exp log10 sin sinh sqrt tan tanh);

#[jit]
#[inline(never)]
fn deg(call: Call) -> Outcome<Values> {
    one_float(call.float(0)? * (180.0 / PI))
}

#[jit]
#[inline(never)]
fn rad(call: Call) -> Outcome<Values> {
    one_float(call.float(0)? * (PI / 180.0))
}

#[jit]
#[inline(never)]
fn atan(call: Call) -> Outcome<Values> {
    let y = call.float(0)?;
    let x = if call.get(1).is_nil() { 1.0 } else { call.float(1)? };
    one_float(y.atan2(x))
}

#[jit]
#[inline(never)]
fn pow(call: Call) -> Outcome<Values> {
    one_float(call.float(0)?.powf(call.float(1)?))
}

#[jit]
#[inline(never)]
fn log(call: Call) -> Outcome<Values> {
    let float = call.float(0)?;
    if call.get(1).is_nil() {
        return one_float(float.ln());
    }
    let base = call.float(1)?;
    one_float(if base == 2.0 {
        float.log2()
    } else if base == 10.0 {
        float.log10()
    } else {
        float.ln() / base.ln()
    })
}

fn frexp(call: Call) -> Outcome<Values> {
    let (fraction, exponent) = libm::frexp(call.float(0)?);
    Ok(Values::two(Value::Float(fraction), Value::Int(exponent.into())))
}

fn ldexp(call: Call) -> Outcome<Values> {
    one_float(libm::ldexp(call.float(0)?, call.integer(1)? as i32))
}

#[jit]
#[inline(never)]
fn abs(call: Call) -> Outcome<Values> {
    match call.get(0) {
        Value::Int(int) => Ok(Values::one(Value::Int(int.wrapping_abs()))),
        _ => one_float(call.float(0)?.abs()),
    }
}

/// A float without a fraction, as an integer if it fits one.
#[jit]
#[inline(always)]
fn whole(float: f64) -> Value {
    match exact_integer(float) {
        Some(int) => Value::Int(int),
        None => Value::Float(float),
    }
}

#[jit]
#[inline(never)]
fn floor(call: Call) -> Outcome<Values> {
    Ok(Values::one(match call.get(0) {
        Value::Int(int) => Value::Int(int),
        _ => whole(call.float(0)?.floor()),
    }))
}

#[jit]
#[inline(never)]
fn ceil(call: Call) -> Outcome<Values> {
    Ok(Values::one(match call.get(0) {
        Value::Int(int) => Value::Int(int),
        _ => whole(call.float(0)?.ceil()),
    }))
}

#[jit]
#[inline(never)]
fn modf(call: Call) -> Outcome<Values> {
    if let Value::Int(int) = call.get(0) {
        return Ok(Values::two(Value::Int(int), Value::Float(0.0)));
    }
    let float = call.float(0)?;
    let fraction = if float.is_infinite() { 0.0 } else { float - float.trunc() };
    Ok(Values::two(whole(float.trunc()), Value::Float(fraction)))
}

#[jit]
#[inline(never)]
fn fmod(call: Call) -> Outcome<Values> {
    match (call.get(0), call.get(1)) {
        (Value::Int(_), Value::Int(0)) => Err(call.bad_argument(1, "zero")),
        (Value::Int(a), Value::Int(b)) => Ok(Values::one(Value::Int(a.wrapping_rem(b)))),
        _ => one_float(call.float(0)? % call.float(1)?),
    }
}

#[jit]
#[inline(never)]
fn min(call: Call) -> Outcome<Values> {
    extreme(call, false)
}

#[jit]
#[inline(never)]
fn max(call: Call) -> Outcome<Values> {
    extreme(call, true)
}

/// The first of the least or of the greatest arguments, by `<`.
#[jit(look_inside_if = is_constant(call.count()))]
#[inline(always)]
fn extreme(call: Call, is_greatest: bool) -> Outcome<Values> {
    let mut best = call.any(0)?;
    for index in 1..call.count() {
        let other = call.arguments[index];
        // A branch on the order of integers would often go both ways.
        if let (Value::Int(a), Value::Int(b)) = (best, other) {
            best = Value::Int(if is_greatest { a.max(b) } else { a.min(b) });
            continue;
        }
        let (left, right) = if is_greatest { (best, other) } else { (other, best) };
        if call.context().compare(Order::Less, left, right)? {
            best = other;
        }
    }
    Ok(Values::one(best))
}

#[jit]
#[inline(never)]
fn to_integer(call: Call) -> Outcome<Values> {
    Ok(Values::one(match call.any(0)?.to_integer() {
        Some(int) => Value::Int(int),
        None => Value::Nil,
    }))
}

#[jit]
#[inline(never)]
fn number_type(call: Call) -> Outcome<Values> {
    Ok(Values::one(match call.any(0)? {
        Value::Int(_) => Value::Str(name_of_numbers(true)),
        Value::Float(_) => Value::Str(name_of_numbers(false)),
        _ => Value::Nil,
    }))
}

#[jit(elidable)]
fn name_of_numbers(are_integers: bool) -> Str {
    (if are_integers { "integer" } else { "float" }).into()
}

#[jit]
#[inline(never)]
fn ult(call: Call) -> Outcome<Values> {
    Ok(Values::one(Value::Bool((call.integer(0)? as u64) < call.integer(1)? as u64)))
}
