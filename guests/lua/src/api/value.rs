//! Lua's values, as Rust holds them.

use super::{AnyUserData, Function, Lua, Raw, Result, String, Table, Thread};

/// Any Lua value. `==` is `rawequal`, so `Integer(1)` equals `Number(1.0)`.
#[derive(Clone, Debug, Default)]
pub enum Value {
    /// `nil`.
    #[default]
    Nil,
    /// `true` or `false`.
    Boolean(bool),
    /// A number of the integer subtype.
    Integer(i64),
    /// A number of the float subtype.
    Number(f64),
    /// A string.
    String(String),
    /// A table.
    Table(Table),
    /// A function, in Lua or in Rust.
    Function(Function),
    /// A coroutine, or the main thread.
    Thread(Thread),
    /// A full userdata.
    UserData(AnyUserData),
    /// A number that scripts can only compare.
    LightUserData(u64),
}

impl Value {
    /// What the function `type` gives.
    pub fn type_name(&self) -> &'static str {
        match self {
            Value::Nil => "nil",
            Value::Boolean(_) => "boolean",
            Value::Integer(_) | Value::Number(_) => "number",
            Value::String(_) => "string",
            Value::Table(_) => "table",
            Value::Function(_) => "function",
            Value::Thread(_) => "thread",
            Value::UserData(_) | Value::LightUserData(_) => "userdata",
        }
    }

    /// Whether it is `nil`.
    pub fn is_nil(&self) -> bool {
        matches!(self, Value::Nil)
    }
}

impl PartialEq for Value {
    fn eq(&self, other: &Value) -> bool {
        match (self, other) {
            (Value::Nil, Value::Nil) => true,
            (Value::Boolean(a), Value::Boolean(b)) => a == b,
            (Value::Integer(a), Value::Integer(b)) => a == b,
            (Value::Number(a), Value::Number(b)) => a == b,
            (&Value::Integer(int), &Value::Number(float))
            | (&Value::Number(float), &Value::Integer(int)) => {
                Raw::Int(int).equals(Raw::Float(float))
            }
            (Value::String(a), Value::String(b)) => a == b,
            (Value::Table(a), Value::Table(b)) => a == b,
            (Value::Function(a), Value::Function(b)) => a == b,
            (Value::Thread(a), Value::Thread(b)) => a == b,
            (Value::UserData(a), Value::UserData(b)) => a == b,
            (Value::LightUserData(a), Value::LightUserData(b)) => a == b,
            _ => false,
        }
    }
}

impl Lua {
    /// It neither fails nor collects.
    pub(super) fn lift(&self, raw: Raw) -> Value {
        match raw {
            Raw::Bool(truth) => Value::Boolean(truth),
            Raw::Int(int) => Value::Integer(int),
            Raw::Float(float) => Value::Number(float),
            Raw::Str(_) => Value::String(String::new(self.hold(raw))),
            Raw::Table(_) => Value::Table(Table(self.hold(raw))),
            Raw::Closure(_) | Raw::Native(_) => Value::Function(Function(self.hold(raw))),
            Raw::Thread(_) => Value::Thread(Thread(self.hold(raw))),
            Raw::UserData(_) => Value::UserData(AnyUserData(self.hold(raw))),
            Raw::LightUserData(address) => Value::LightUserData(address),
            _ => Value::Nil,
        }
    }

    /// It fails for a handle of another state, but for a string: the heap is the same, and those never change.
    pub(super) fn lower(&self, value: &Value) -> Result<Raw> {
        match value {
            Value::Nil => Ok(Raw::Nil),
            &Value::Boolean(truth) => Ok(Raw::Bool(truth)),
            &Value::Integer(int) => Ok(Raw::Int(int)),
            &Value::Number(float) => Ok(Raw::Float(float)),
            &Value::LightUserData(address) => Ok(Raw::LightUserData(address)),
            Value::String(string) => Ok(Raw::Str(string.raw())),
            Value::Table(Table(reference))
            | Value::Function(Function(reference))
            | Value::Thread(Thread(reference))
            | Value::UserData(AnyUserData(reference)) => reference.raw_in(self),
        }
    }
}
