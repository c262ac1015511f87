//! Reading and writing tables where no function need be called. Each gives `None` or `false` where one may.

use holloway::gc::Str;
use holloway::hint::by_words;
use holloway::jit;
use holloway_lua_compiler::{Arguments, Register};

use super::frame::{Activation, Registers};
use crate::metamethods::Event;
use crate::prototype::Code;
use crate::table::Table;
use crate::value::{Type, Value};
use crate::values::Values;

/// How many `__index` tables are tried before the general way is taken.
const USUAL_CHAIN: usize = 16;

#[jit]
#[inline(always)]
pub fn field(code: Code, object: Value, name: u32) -> Option<Value> {
    let name = code.names[name as usize];
    let metatable = match object {
        Value::Table(table) => {
            let value = table.get_field(name);
            if !value.is_nil() {
                return Some(value);
            }
            let Some(metatable) = table.metatable() else { return Some(Value::Nil) };
            metatable
        }
        Value::Str(_) => code.state.type_metatables[Type::String as usize].get()?,
        _ => return None,
    };
    by_words(inherited_field(metatable, name, matches!(object, Value::Table(_))))
}

#[jit(unroll_safe)]
#[inline(never)]
fn inherited_field(mut metatable: Table, name: Str, mut may_be_absent: bool) -> Option<Value> {
    for _ in 0..USUAL_CHAIN {
        let parent = match metatable.own_index_handler() {
            Value::Table(parent) => parent,
            Value::Nil if may_be_absent => return Some(Value::Nil),
            _ => return None,
        };
        let value = parent.get_field(name);
        if !value.is_nil() {
            return Some(value);
        }
        let Some(next) = parent.metatable() else { return Some(Value::Nil) };
        (metatable, may_be_absent) = (next, true);
    }
    None
}

#[jit]
#[inline(always)]
pub fn set_field(code: Code, object: Value, name: u32, value: Value) -> bool {
    let Some(table) = plain_target(object) else { return false };
    let name = code.names[name as usize];
    if table.governs_weakness(name) {
        return false;
    }
    table.set_field(name, value);
    true
}

/// A table that gets the only closure of some code is most likely the only one of its kind.
#[jit]
#[inline]
pub fn define_field(code: Code, object: Value, name: u32, value: Value) -> bool {
    if let (Value::Table(table), Value::Closure(closure)) = (object, value) {
        let defined = *closure.head();
        if !defined.is_shared.get() {
            table.become_namespace();
        }
    }
    set_field(code, object, name, value)
}

#[jit]
#[inline(always)]
pub fn index(object: Value, key: Value) -> Option<Value> {
    let Value::Table(table) = object else { return None };
    let value = table.get(key);
    if value.is_nil() && !table.index_handler().is_nil() { None } else { Some(value) }
}

#[jit]
#[inline(always)]
pub fn set_index(object: Value, key: Value, value: Value) -> bool {
    match plain_target(object) {
        Some(table) if matches!(key, Value::Str(name) if table.governs_weakness(name)) => false,
        Some(table) => table.set(key, value).is_ok(),
        None => false,
    }
}

#[jit]
#[inline(always)]
fn plain_target(object: Value) -> Option<Table> {
    match object {
        Value::Table(table) if table.new_index_handler().is_nil() => Some(table),
        _ => None,
    }
}

#[jit(unroll_safe)]
#[inline(always)]
pub fn set_list(frame: &Activation, table: Register, items: Arguments, start: u32) -> bool {
    let (first, start) = (table as usize + 1, start as usize);
    let Value::Table(table) = frame.read(table) else { return false };
    let fixed = items.count as usize - items.spreads as usize;
    for index in 0..fixed {
        table.put_list_item(start + index, frame.get(first + index));
    }
    if items.spreads {
        let rest = Values::one(frame.get(first + fixed)).to_list();
        table.put_list_items(start + fixed, &rest);
    }
    true
}

#[jit]
#[inline(always)]
pub fn length(value: Value) -> Option<Value> {
    match value {
        Value::Str(text) => Some(Value::Int(text.len() as i64)),
        Value::Table(table) if table.metatable().is_none() => Some(Value::Int(table.border())),
        _ => None,
    }
}

#[jit]
#[inline(always)]
pub fn equal(code: Code, left: Value, right: Value) -> Option<bool> {
    match (left, right) {
        (Value::Table(a), Value::Table(b)) if a != b => {
            if may_equal(code, a) || may_equal(code, b) { None } else { Some(false) }
        }
        (Value::UserData(_), Value::UserData(_)) => None,
        _ => Some(left.equals(right)),
    }
}

#[jit]
#[inline]
fn may_equal(code: Code, table: Table) -> bool {
    !code.state.metamethod(Value::Table(table), Event::Equal).is_nil()
}
