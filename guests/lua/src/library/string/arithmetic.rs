//! The metamethods by which arithmetic takes a string for the number that it spells.

use holloway::gc::Array;
use holloway::jit;

use crate::native::{Builtin, Call};
use crate::number::Operator;
use crate::unwind::{Outcome, Unwind};
use crate::value::Value;
use crate::values::Values;

macro_rules! metamethods {
    ($($key:literal $name:ident $operator:ident)*) => {
        pub const METAMETHODS: &[(&str, Builtin)] = &[$(($key, $name),)*];

        $(
            #[jit]
            #[inline(never)]
            fn $name(call: Call) -> Outcome<Values> {
                coerce(call, Operator::$operator)
            }
        )*
    };
}

metamethods! {
    "__add" add Add
    "__sub" subtract Subtract
    "__mul" multiply Multiply
    "__div" divide Divide
    "__idiv" floor_divide FloorDivide
    "__mod" modulo Modulo
    "__pow" power Power
    "__unm" negate Negate
}

#[jit]
fn coerce(call: Call, operator: Operator) -> Outcome<Values> {
    let left = call.get(0).to_number();
    let right = if call.count() == 1 { left } else { call.get(1).to_number() };
    if left.is_nil() || right.is_nil() {
        return leave_to_second(call, operator);
    }
    let operand = if matches!(operator, Operator::Negate) { right } else { left };
    Ok(Values::one(call.context().arithmetic(operator, operand, right)?))
}

/// A string on the left has hidden any metamethod of the operand on the right.
#[cold]
fn leave_to_second(call: Call, operator: Operator) -> Outcome<Values> {
    let (left, right, event) = (call.get(0), call.get(1), operator.event());
    let handler = call.state.metamethod(right, event);
    if matches!(right, Value::Str(_)) || handler.is_nil() {
        let (action, left, right) = (event.short_name(), left.kind().name(), right.kind().name());
        return Err(Unwind::library(format!("attempt to {action} a '{left}' with a '{right}'")));
    }
    Ok(Values::one(call.context().call(handler, &Array::of((), [left, right]))?.first()))
}
