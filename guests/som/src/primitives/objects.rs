//! The primitives of `Object`, `Class` and `Method`: identity, instances and reflection.

use holloway::gc::{Array, Gc, GcCell};
use holloway::{jit, promote};

use super::arrays::items;
use super::{Call, Table, system};
use crate::bytecode::Method;
use crate::class::Class;
use crate::send::{invoke, perform};
use crate::shortcuts::offset;
use crate::unwind::Outcome;
use crate::value::{Object, Value};

pub const OBJECT: Table = &[
    ("class", class),
    ("==", is_same),
    ("hashcode", hashcode),
    ("objectSize", object_size),
    ("inspect", |call| announce(call, "inspect")),
    ("halt", |call| announce(call, "halt")),
    ("perform:", |call| perform_in(call, class(call)?, &[])),
    ("perform:inSuperclass:", |call| perform_in(call, call.second, &[])),
    ("perform:withArguments:", |call| perform_in(call, class(call)?, &arguments(call)?)),
    ("perform:withArguments:inSuperclass:", |call| perform_in(call, call.third, &arguments(call)?)),
    ("instVarAt:", |call| with_field(call, |index| call.receiver.field(index))),
    ("instVarAt:put:", |call| {
        with_field(call, |index| call.receiver.set_field(index, call.second)).and(Ok(call.second))
    }),
    ("instVarNamed:", field_named),
];

pub const CLASS: Table = &[
    ("new", new),
    ("name", |call| Ok(Value::Symbol(call.class(call.receiver)?.name))),
    ("superclass", |call| {
        Ok(call.class(call.receiver)?.superclass.get().map_or(Value::Nil, Value::Class))
    }),
    ("fields", |call| {
        Ok(Value::array(call.class(call.receiver)?.field_names.iter().copied().map(Value::Symbol)))
    }),
    ("methods", |call| {
        let methods = call.class(call.receiver)?.methods.get();
        Ok(Value::array(methods.iter().copied().map(Value::Method)))
    }),
];

pub const METHOD: Table = &[
    ("signature", |call| Ok(Value::Symbol(method(call)?.selector))),
    ("holder", |call| Ok(Value::Class(method(call)?.holder))),
    ("invokeOn:with:", |call| invoke(method(call)?, call.first, &arguments(call)?)),
];

#[jit]
#[inline]
pub fn instantiate(class: Gc<Class>) -> Object {
    Array::filled(class, class.field_names.len(), GcCell::new(Value::Nil))
}

#[jit]
fn new(call: Call) -> Outcome {
    Ok(Value::Object(instantiate(promote(call.class(call.receiver)?))))
}

#[jit]
fn class(call: Call) -> Outcome {
    Ok(Value::Class(call.method.universe.class_of(call.receiver)))
}

#[jit]
fn is_same(call: Call) -> Outcome {
    Ok(Value::Bool(call.receiver.is(call.first)))
}

#[jit(read_only)]
fn hashcode(call: Call) -> Outcome {
    let hash = match call.receiver {
        Value::Bool(truth) => 1 + u64::from(truth),
        Value::Int(integer) => integer as u64,
        // Adding zero turns the negative zero into its equal.
        Value::Double(double) => (double + 0.0).to_bits(),
        Value::Big(digits) => digits[0].into(),
        Value::Array(items) => Array::identity_hash(items),
        Value::Object(object) => Array::identity_hash(object),
        Value::Block(block) => Array::identity_hash(block),
        Value::Class(class) => Gc::identity_hash(class),
        Value::Method(method) => Gc::identity_hash(method),
        other => other.as_text().map_or(0, |text| text.hash_code() as u64),
    };
    Ok(Value::Int((hash ^ hash >> 32) as u32 as i64))
}

/// The bytes of the value itself, and of its fields, items or characters.
fn object_size(call: Call) -> Outcome {
    let parts = match call.receiver {
        Value::Big(digits) => size_of_val(&*digits),
        Value::Array(items) => size_of_val(&*items),
        Value::Object(object) => size_of_val(&*object),
        Value::Block(block) => size_of_val(&*block),
        Value::Class(class) => size_of_val(&*class.fields),
        other => other.as_text().map_or(0, |text| size_of_val(text.units())),
    };
    Ok(Value::Int((size_of::<Value>() + parts) as i64))
}

/// There is no debugger to open, so this names the receiver on standard error and goes on.
fn announce(call: Call, reason: &str) -> Outcome {
    let class = call.method.universe.class_of(call.receiver).name;
    system::complain(call, &format!("{reason}: an instance of {} in {}\n", *class, *call.sender))
}

fn method(call: Call) -> Outcome<Gc<Method>> {
    match call.receiver {
        Value::Method(method) => Ok(method),
        other => Err(call.expected("a method", other)),
    }
}

/// The items of the second argument.
fn arguments(call: Call) -> Outcome<Vec<Value>> {
    Ok(items(call, call.second)?.iter().map(GcCell::get).collect())
}

fn perform_in(call: Call, class: Value, arguments: &[Value]) -> Outcome {
    perform(call.class(class)?, call.symbol(call.first)?, call.receiver, arguments)
}

fn with_field<T>(call: Call, act: impl Fn(usize) -> Option<T>) -> Outcome<T> {
    let index = call.integer(call.first)?;
    let count = call.method.universe.class_of(call.receiver).field_names.len();
    offset(index).and_then(act).ok_or_else(|| call.out_of_range(index, count))
}

fn field_named(call: Call) -> Outcome {
    let (name, class) = (call.symbol(call.first)?, call.method.universe.class_of(call.receiver));
    let index = class.field_names.iter().rposition(|&field| field == name);
    let value = index.and_then(|index| call.receiver.field(index));
    value.ok_or_else(|| call.fail(&format!("found no field `{}` in {}", *name, *class.name)))
}
