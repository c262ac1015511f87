//! The primitives of `Array`.

use holloway::gc::{Array, GcCell};
use holloway::jit;

use super::{Call, Table};
use crate::shortcuts::offset;
use crate::unwind::Outcome;
use crate::value::{Items, Value};

pub const ARRAY: Table = &[
    ("at:", |call| with_item(call, GcCell::get)),
    ("at:put:", |call| with_item(call, |item| item.set(call.second)).and(Ok(call.receiver))),
    ("length", |call| Ok(Value::Int(items(call, call.receiver)?.len() as i64))),
];

pub const ARRAY_CLASS: Table = &[("new:", new)];

#[jit]
#[inline]
pub fn new_array(length: usize) -> Items {
    Array::filled((), length, GcCell::new(Value::Nil))
}

#[jit]
fn new(call: Call) -> Outcome {
    let length = call.integer(call.first)?;
    match usize::try_from(length) {
        Ok(length) => Ok(Value::Array(new_array(length))),
        Err(_) => Err(call.fail(&format!("cannot make an array of length {length}"))),
    }
}

pub fn items(call: Call, value: Value) -> Outcome<Items> {
    match value {
        Value::Array(items) => Ok(items),
        _ => Err(call.expected("an array", value)),
    }
}

fn with_item<T>(call: Call, act: impl Fn(&GcCell<Value>) -> T) -> Outcome<T> {
    let (items, index) = (items(call, call.receiver)?, call.integer(call.first)?);
    let item = offset(index).and_then(|offset| items.get(offset));
    item.map(act).ok_or_else(|| call.out_of_range(index, items.len()))
}
