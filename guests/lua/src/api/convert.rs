//! Conversions between Rust's values and Lua's.

use std::borrow::Cow;
use std::collections::{BTreeMap, HashMap};
use std::hash::{BuildHasher, Hash};

use super::string::utf8;
use super::{
    AnyUserData, Error, Function, Lua, Raw, Result, String as LuaString, Table, Thread, Value,
};

/// What can become a Lua value.
pub trait IntoLua {
    /// Converts it.
    fn into_lua(self, lua: &Lua) -> Result<Value>;
}

/// What a Lua value can become.
pub trait FromLua: Sized {
    /// Converts it. If the value is unfit, give an [`Error::conversion`].
    fn from_lua(value: Value, lua: &Lua) -> Result<Self>;
}

/// Worded as the standard library would, with a table's or a userdata's `__name`.
pub fn mismatch(expected: &str, value: &Value, lua: &Lua) -> Error {
    match lua.lower(value) {
        Ok(raw) => {
            Error::conversion(format!("{expected} expected, got {}", lua.state().type_name(raw)))
        }
        Err(error) => error,
    }
}

impl IntoLua for Value {
    fn into_lua(self, _: &Lua) -> Result<Value> {
        Ok(self)
    }
}

impl IntoLua for &Value {
    fn into_lua(self, _: &Lua) -> Result<Value> {
        Ok(self.clone())
    }
}

impl FromLua for Value {
    fn from_lua(value: Value, _: &Lua) -> Result<Value> {
        Ok(value)
    }
}

macro_rules! handles {
    ($($handle:ident $variant:ident $($name:literal)?,)*) => {$(
        impl IntoLua for $handle {
            fn into_lua(self, _: &Lua) -> Result<Value> {
                Ok(Value::$variant(self))
            }
        }

        impl IntoLua for &$handle {
            fn into_lua(self, _: &Lua) -> Result<Value> {
                Ok(Value::$variant(self.clone()))
            }
        }

        $(impl FromLua for $handle {
            fn from_lua(value: Value, lua: &Lua) -> Result<$handle> {
                match value {
                    Value::$variant(handle) => Ok(handle),
                    _ => Err(mismatch($name, &value, lua)),
                }
            }
        })?
    )*};
}

handles! {
    Table Table "table",
    Function Function "function",
    Thread Thread "thread",
    AnyUserData UserData "userdata",
    LuaString String,
}

/// A number is spelled out.
impl FromLua for LuaString {
    fn from_lua(value: Value, lua: &Lua) -> Result<LuaString> {
        if let Value::String(string) = value {
            return Ok(string);
        }
        let text = lua.lower(&value)?.to_str().ok_or_else(|| mismatch("string", &value, lua))?;
        Ok(LuaString::new(lua.hold(Raw::Str(text))))
    }
}

macro_rules! texts {
    ($($text:ty),*) => {$(
        impl IntoLua for $text {
            fn into_lua(self, lua: &Lua) -> Result<Value> {
                lua.create_string(self.as_bytes()).map(Value::String)
            }
        }
    )*};
}

texts!(&str, String, &String, Box<str>, Cow<'_, str>);

/// It must be UTF-8. A number is spelled out.
impl FromLua for String {
    fn from_lua(value: Value, lua: &Lua) -> Result<String> {
        utf8(LuaString::from_lua(value, lua)?.raw().units()).map(str::to_owned)
    }
}

impl FromLua for Box<str> {
    fn from_lua(value: Value, lua: &Lua) -> Result<Box<str>> {
        String::from_lua(value, lua).map(Box::from)
    }
}

impl IntoLua for bool {
    fn into_lua(self, _: &Lua) -> Result<Value> {
        Ok(Value::Boolean(self))
    }
}

/// Anything but `nil` and `false` is true.
impl FromLua for bool {
    fn from_lua(value: Value, _: &Lua) -> Result<bool> {
        Ok(!matches!(value, Value::Nil | Value::Boolean(false)))
    }
}

fn out_of_range(number: impl std::fmt::Debug, target: &str) -> Error {
    Error::conversion(format!("{number:?} is out of range for {target}"))
}

fn integer(value: &Value, lua: &Lua) -> Result<i64> {
    match lua.lower(value)?.to_number() {
        Raw::Nil => Err(mismatch("number", value, lua)),
        number => number
            .to_integer()
            .ok_or_else(|| Error::conversion("number has no integer representation")),
    }
}

macro_rules! integers {
    ($($integer:ident)*) => {$(
        impl IntoLua for $integer {
            fn into_lua(self, _: &Lua) -> Result<Value> {
                i64::try_from(self).map(Value::Integer).map_err(|_| out_of_range(self, "a Lua integer"))
            }
        }

        impl FromLua for $integer {
            fn from_lua(value: Value, lua: &Lua) -> Result<$integer> {
                let int = integer(&value, lua)?;
                $integer::try_from(int).map_err(|_| out_of_range(int, stringify!($integer)))
            }
        }
    )*};
}

integers!(i8 i16 i32 i64 i128 isize u8 u16 u32 u64 u128 usize);

impl IntoLua for f64 {
    fn into_lua(self, _: &Lua) -> Result<Value> {
        Ok(Value::Number(self))
    }
}

impl FromLua for f64 {
    fn from_lua(value: Value, lua: &Lua) -> Result<f64> {
        lua.lower(&value)?.to_float().ok_or_else(|| mismatch("number", &value, lua))
    }
}

impl IntoLua for f32 {
    fn into_lua(self, _: &Lua) -> Result<Value> {
        Ok(Value::Number(self.into()))
    }
}

/// It is rounded, but a finite number must stay so.
impl FromLua for f32 {
    fn from_lua(value: Value, lua: &Lua) -> Result<f32> {
        let wide = f64::from_lua(value, lua)?;
        let narrow = wide as f32;
        if narrow.is_finite() == wide.is_finite() {
            Ok(narrow)
        } else {
            Err(out_of_range(wide, "f32"))
        }
    }
}

impl<T: IntoLua> IntoLua for Option<T> {
    fn into_lua(self, lua: &Lua) -> Result<Value> {
        self.map_or(Ok(Value::Nil), |value| value.into_lua(lua))
    }
}

impl<T: FromLua> FromLua for Option<T> {
    fn from_lua(value: Value, lua: &Lua) -> Result<Option<T>> {
        if value.is_nil() { Ok(None) } else { T::from_lua(value, lua).map(Some) }
    }
}

impl<T: IntoLua> IntoLua for Vec<T> {
    fn into_lua(self, lua: &Lua) -> Result<Value> {
        lua.create_sequence_from(self).map(Value::Table)
    }
}

impl<T: IntoLua + Clone> IntoLua for &[T] {
    fn into_lua(self, lua: &Lua) -> Result<Value> {
        lua.create_sequence_from(self.iter().cloned()).map(Value::Table)
    }
}

impl<T: IntoLua, const N: usize> IntoLua for [T; N] {
    fn into_lua(self, lua: &Lua) -> Result<Value> {
        lua.create_sequence_from(self).map(Value::Table)
    }
}

impl<T: FromLua> FromLua for Vec<T> {
    fn from_lua(value: Value, lua: &Lua) -> Result<Vec<T>> {
        Table::from_lua(value, lua)?.sequence_values().collect()
    }
}

impl<T: FromLua, const N: usize> FromLua for [T; N] {
    fn from_lua(value: Value, lua: &Lua) -> Result<[T; N]> {
        let complain =
            |items: Vec<T>| Error::conversion(format!("{N} items expected, got {}", items.len()));
        Vec::from_lua(value, lua)?.try_into().map_err(complain)
    }
}

impl<K: IntoLua, V: IntoLua, S> IntoLua for HashMap<K, V, S> {
    fn into_lua(self, lua: &Lua) -> Result<Value> {
        lua.create_table_from(self).map(Value::Table)
    }
}

impl<K: FromLua + Eq + Hash, V: FromLua, S: BuildHasher + Default> FromLua for HashMap<K, V, S> {
    fn from_lua(value: Value, lua: &Lua) -> Result<HashMap<K, V, S>> {
        Table::from_lua(value, lua)?.pairs().collect()
    }
}

impl<K: IntoLua, V: IntoLua> IntoLua for BTreeMap<K, V> {
    fn into_lua(self, lua: &Lua) -> Result<Value> {
        lua.create_table_from(self).map(Value::Table)
    }
}

impl<K: FromLua + Ord, V: FromLua> FromLua for BTreeMap<K, V> {
    fn from_lua(value: Value, lua: &Lua) -> Result<BTreeMap<K, V>> {
        Table::from_lua(value, lua)?.pairs().collect()
    }
}
