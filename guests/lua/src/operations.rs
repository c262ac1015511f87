//! The operators in full, with their metamethods and their errors.

use holloway::gc::Array;
use holloway::gc::Str;
use holloway::jit;

use crate::context::Context;
use crate::coroutine::Then;
use crate::metamethods::Event;
use crate::number::{Operator, Order, as_integer};
use crate::unwind::{Cause, Outcome, Unwind};
use crate::value::{Type, Value};

/// The longest chain of `__index` or `__newindex` values that is not taken for a loop.
const MAX_CHAIN: usize = 2000;

#[jit]
impl Context {
    #[jit(unroll_safe)]
    pub fn index(self, mut object: Value, key: Value) -> Outcome {
        let mut cause = Cause::FirstOperand;
        for _ in 0..MAX_CHAIN {
            let handler = if let Value::Table(table) = object {
                let value = table.get(key);
                if !value.is_nil() {
                    return Ok(value);
                }
                table.index_handler()
            } else {
                self.required_handler(object, Event::Index, cause)?
            };
            if handler.is_nil() {
                return Ok(Value::Nil);
            } else if handler.is_function() {
                return Ok(self.call(handler, &Array::of((), [object, key]))?.first());
            }
            (object, cause) = (handler, Cause::Runtime);
        }
        Err(Unwind::runtime("'__index' chain too long; possible loop"))
    }

    #[jit(unroll_safe)]
    pub fn set_index(self, mut object: Value, key: Value, value: Value) -> Outcome<()> {
        let mut cause = Cause::FirstOperand;
        for _ in 0..MAX_CHAIN {
            let handler = if let Value::Table(table) = object {
                let handler = table.new_index_handler();
                if handler.is_nil() || !table.get(key).is_nil() {
                    return self.state.raw_set(table, key, value);
                }
                handler
            } else {
                self.required_handler(object, Event::NewIndex, cause)?
            };
            if handler.is_function() {
                self.call(handler, &Array::of((), [object, key, value]))?;
                return Ok(());
            }
            (object, cause) = (handler, Cause::Runtime);
        }
        Err(Unwind::runtime("'__newindex' chain too long; possible loop"))
    }

    fn required_handler(self, object: Value, event: Event, cause: Cause) -> Outcome {
        let handler = self.state.metamethod(object, event);
        if handler.is_nil() { Err(unfit(self, cause, object, "index")) } else { Ok(handler) }
    }

    pub fn arithmetic(self, operator: Operator, left: Value, right: Value) -> Outcome {
        if let Some(result) = operator.apply(left, right) {
            return Ok(result);
        }
        let handler = self.either_handler(operator.event(), left, right);
        let divides_by_zero = matches!((left, right), (Value::Int(_), Value::Int(_)));
        if handler.is_nil() || divides_by_zero {
            return Err(bad_arithmetic(self, operator, left, right));
        }
        Ok(self.call(handler, &Array::of((), [left, right]))?.first())
    }

    pub fn equal(self, left: Value, right: Value) -> Outcome<bool> {
        if left.equals(right) {
            return Ok(true);
        }
        let handler = match (left, right) {
            (Value::Table(_), Value::Table(_)) | (Value::UserData(_), Value::UserData(_)) => {
                self.either_handler(Event::Equal, left, right)
            }
            _ => Value::Nil,
        };
        Ok(!handler.is_nil()
            && self.call(handler, &Array::of((), [left, right]))?.first().is_true())
    }

    pub fn compare(self, order: Order, left: Value, right: Value) -> Outcome<bool> {
        if let Some(truth) = order.holds(left, right) {
            return Ok(truth);
        }
        let event = if matches!(order, Order::Less) { Event::Less } else { Event::AtMost };
        let handler = self.either_handler(event, left, right);
        if handler.is_nil() {
            return self.compare_in_reverse(order, left, right);
        }
        Ok(self.call(handler, &Array::of((), [left, right]))?.first().is_true())
    }

    /// Without `__le`, `a <= b` is `not (b < a)`, as in Lua 5.3 and the usual builds of 5.4.
    #[inline(never)]
    fn compare_in_reverse(self, order: Order, left: Value, right: Value) -> Outcome<bool> {
        let handler = self.either_handler(Event::Less, right, left);
        if matches!(order, Order::Less) || handler.is_nil() {
            return Err(incomparable(self, left, right));
        }
        match self.call(handler, &Array::of((), [right, left])) {
            Ok(values) => Ok(!values.first().is_true()),
            Err(unwind) => Err(unwind.resuming_with(Then::Negate)),
        }
    }

    pub fn length(self, value: Value) -> Outcome {
        if let Value::Str(text) = value {
            return Ok(Value::Int(text.len() as i64));
        }
        match (self.state.metamethod(value, Event::Length), value) {
            (Value::Nil, Value::Table(table)) => Ok(Value::Int(table.border())),
            (Value::Nil, _) => Err(unfit(self, Cause::FirstOperand, value, "get length of")),
            (handler, _) => Ok(self.call(handler, &Array::of((), [value, value]))?.first()),
        }
    }

    /// `..` on two values that are not both strings or numbers.
    pub fn concat_by_metamethod(self, left: Value, right: Value) -> Outcome {
        match self.either_handler(Event::Concat, left, right) {
            Value::Nil if is_text(left) => {
                Err(unfit(self, Cause::SecondOperand, right, "concatenate"))
            }
            Value::Nil => Err(unfit(self, Cause::FirstOperand, left, "concatenate")),
            handler => Ok(self.call(handler, &Array::of((), [left, right]))?.first()),
        }
    }

    #[inline]
    fn either_handler(self, event: Event, left: Value, right: Value) -> Value {
        match self.state.metamethod(left, event) {
            Value::Nil => self.state.metamethod(right, event),
            handler => handler,
        }
    }

    /// `tostring`.
    pub fn to_text(self, value: Value) -> Outcome<Str> {
        let handler = self.state.metamethod(value, Event::ToString);
        if handler.is_nil() {
            return Ok(match value.to_str() {
                Some(text) => text,
                None => describe(self, value),
            });
        }
        match self.call(handler, &Array::of((), [value]))?.first().to_str() {
            Some(text) => Ok(text),
            None => Err(Unwind::library("'__tostring' must return a string")),
        }
    }
}

/// Whether `..` takes it as it is.
#[jit]
#[inline(always)]
pub fn is_text(value: Value) -> bool {
    matches!(value, Value::Str(_) | Value::Int(_) | Value::Float(_))
}

#[jit(read_only)]
fn describe(context: Context, value: Value) -> Str {
    match (value, value.identity()) {
        (_, Some(identity)) => {
            let name = match context.state.metamethod(value, Event::Name) {
                Value::Str(name) => name,
                _ => context.state.type_names[value.kind() as usize],
            };
            name.concat(format!(": {identity:#016x}").as_str().into())
        }
        (Value::Bool(true), _) => "true".into(),
        (Value::Bool(false), _) => "false".into(),
        _ => "nil".into(),
    }
}

/// The fault of an operand of the wrong type.
#[cold]
pub fn unfit(context: Context, cause: Cause, value: Value, action: &str) -> Unwind {
    let kind = context.state.type_name(value);
    Unwind::new(cause, Value::string(format!("attempt to {action} a {kind} value")))
}

#[cold]
fn bad_arithmetic(context: Context, operator: Operator, left: Value, right: Value) -> Unwind {
    let action = match operator.is_bitwise() {
        true => "perform bitwise operation on",
        false => "perform arithmetic on",
    };
    match operator {
        _ if left.kind() != Type::Number => unfit(context, Cause::FirstOperand, left, action),
        _ if right.kind() != Type::Number => unfit(context, Cause::SecondOperand, right, action),
        Operator::FloorDivide => Unwind::runtime("attempt to divide by zero"),
        Operator::Modulo => Unwind::runtime("attempt to perform 'n%0'"),
        _ if as_integer(left).is_none() => Unwind::new(Cause::FirstInexact, Value::Nil),
        _ => Unwind::new(Cause::SecondInexact, Value::Nil),
    }
}

#[cold]
fn incomparable(context: Context, left: Value, right: Value) -> Unwind {
    let (left, right) = (context.state.type_name(left), context.state.type_name(right));
    Unwind::runtime(match left == right {
        true => format!("attempt to compare two {left} values"),
        false => format!("attempt to compare {left} with {right}"),
    })
}
