//! What a variable can hold.

use holloway::gc::{Array, Gc, Str, Trace};
use holloway::{Jit, jit};
use holloway_lua_compiler::{Number, parse_number};

use crate::coroutine::Thread;
use crate::native::Native;
use crate::number::exact_integer;
use crate::prototype::{Closure, Upvalue};
use crate::table::Table;
use crate::userdata::UserData;

/// A Lua value, or one of the things that only a register holds.
#[derive(Clone, Copy, Jit, Trace)]
#[repr(usize)]
pub enum Value {
    Nil,
    Bool(bool),
    Int(i64),
    Float(f64),
    Str(Str),
    Table(Table),
    Closure(Closure),
    Native(Gc<Native>),
    UserData(Gc<UserData>),
    Thread(Gc<Thread>),
    LightUserData(u64),

    /// Where a captured local lives.
    Cell(Upvalue),
    /// [`Values`](crate::values::Values) that are none.
    Nothing,
    /// [`Values`](crate::values::Values) in a list.
    Many(List),
    /// How far a `for` loop over `next` has come.
    Cursor(usize),
}

/// Arguments or results.
pub type List = Array<Value>;

/// What the function `type` tells apart.
#[derive(Clone, Copy, PartialEq, Eq, Jit)]
pub enum Type {
    Nil,
    Boolean,
    Number,
    String,
    Table,
    Function,
    UserData,
    Thread,
}

impl Type {
    pub const NAMES: [&str; 8] =
        ["nil", "boolean", "number", "string", "table", "function", "userdata", "thread"];

    pub fn name(self) -> &'static str {
        Type::NAMES[self as usize]
    }
}

#[jit]
impl Value {
    #[inline(always)]
    pub fn is_nil(self) -> bool {
        matches!(self, Value::Nil)
    }

    #[inline(always)]
    pub fn is_true(self) -> bool {
        match self {
            Value::Nil => false,
            Value::Bool(truth) => truth,
            _ => true,
        }
    }

    #[inline(always)]
    pub fn is_function(self) -> bool {
        matches!(self, Value::Closure(_) | Value::Native(_))
    }

    #[inline]
    pub fn kind(self) -> Type {
        match self {
            Value::Nil | Value::Cell(_) | Value::Nothing | Value::Many(_) | Value::Cursor(_) => {
                Type::Nil
            }
            Value::Bool(_) => Type::Boolean,
            Value::Int(_) | Value::Float(_) => Type::Number,
            Value::Str(_) => Type::String,
            Value::Table(_) => Type::Table,
            Value::Closure(_) | Value::Native(_) => Type::Function,
            Value::UserData(_) | Value::LightUserData(_) => Type::UserData,
            Value::Thread(_) => Type::Thread,
        }
    }

    /// `rawequal`.
    #[inline(always)]
    pub fn equals(self, other: Value) -> bool {
        match (self, other) {
            (Value::Nil, Value::Nil) => true,
            (Value::Bool(a), Value::Bool(b)) => a == b,
            (Value::Int(a), Value::Int(b)) => a == b,
            (Value::Float(a), Value::Float(b)) => a == b,
            (Value::Int(int), Value::Float(float)) | (Value::Float(float), Value::Int(int)) => {
                matches!(exact_integer(float), Some(exact) if exact == int)
            }
            (Value::Str(a), Value::Str(b)) => a == b,
            (Value::Table(a), Value::Table(b)) => a == b,
            (Value::Closure(a), Value::Closure(b)) => a == b,
            (Value::Native(a), Value::Native(b)) => a == b,
            (Value::UserData(a), Value::UserData(b)) => a == b,
            (Value::Thread(a), Value::Thread(b)) => a == b,
            (Value::LightUserData(a), Value::LightUserData(b)) => a == b,
            _ => false,
        }
    }

    /// A number as it is, and the number that a string spells. Anything else gives nil.
    #[inline]
    pub fn to_number(self) -> Value {
        match self {
            Value::Int(_) | Value::Float(_) => self,
            Value::Str(text) => number_in(text),
            _ => Value::Nil,
        }
    }

    #[inline]
    pub fn to_integer(self) -> Option<i64> {
        match self.to_number() {
            Value::Int(int) => Some(int),
            Value::Float(float) => exact_integer(float),
            _ => None,
        }
    }

    #[inline]
    pub fn to_float(self) -> Option<f64> {
        match self.to_number() {
            Value::Int(int) => Some(int as f64),
            Value::Float(float) => Some(float),
            _ => None,
        }
    }

    /// A string as it is, and a number spelled out.
    #[inline]
    pub fn to_str(self) -> Option<Str> {
        match self {
            Value::Str(text) => Some(text),
            Value::Int(int) => Some(spell_integer(int)),
            Value::Float(float) => Some(spell_float(float)),
            _ => None,
        }
    }
}

impl Value {
    pub fn string(bytes: impl AsRef<[u8]>) -> Value {
        Value::Str(Str::new(bytes.as_ref()))
    }

    /// What stands for its address, which would change as it moves.
    pub fn identity(self) -> Option<u64> {
        Some(match self {
            Value::Str(text) => Str::identity_hash(text),
            Value::Table(table) => table.identity(),
            Value::Closure(closure) => Array::identity_hash(closure),
            Value::Native(native) => Gc::identity_hash(native),
            Value::UserData(data) => Gc::identity_hash(data),
            Value::Thread(thread) => Gc::identity_hash(thread),
            Value::LightUserData(address) => address,
            _ => return None,
        })
    }
}

impl From<Number> for Value {
    fn from(number: Number) -> Value {
        match number {
            Number::Integer(int) => Value::Int(int),
            Number::Float(float) => Value::Float(float),
        }
    }
}

#[jit(elidable)]
fn number_in(text: Str) -> Value {
    parse_number(text.units()).map_or(Value::Nil, Value::from)
}

#[jit(read_only)]
fn spell_integer(int: i64) -> Str {
    Str::from(itoa::Buffer::new().format(int))
}

#[jit(read_only)]
fn spell_float(float: f64) -> Str {
    Str::from(Number::Float(float).to_string().as_str())
}
