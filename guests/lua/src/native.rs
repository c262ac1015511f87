//! Functions that are written in Rust, and how they read their arguments.

use holloway::gc::{Array, Gc, GcCell, Str, Trace};
use holloway::{Jit, jit};

use crate::blame;
use crate::context::{Context, Depth};
use crate::state::State;
use crate::table::Table;
use crate::unwind::{Outcome, Unwind};
use crate::value::{List, Value};
use crate::values::{Values, nth};

/// Mark one `#[jit]` and `#[inline(never)]` for the tracer to see through it, or `#[jit(read_only)]` if it
/// changes no table or variable, calls nothing, and leaves its errors to a marked caller.
pub type Builtin = fn(Call) -> Outcome<Values>;

#[derive(Jit, Trace)]
pub struct Native {
    pub code: Builtin,
    pub iterator: Iterator,
    pub upvalues: Array<GcCell<Value>>,
}

/// The functions that a `for` loop need not call.
#[derive(Clone, Copy, Jit, Trace)]
pub enum Iterator {
    Other,
    Next,
    /// The one that `ipairs` gives.
    NextItem,
}

impl Native {
    pub fn value(code: Builtin) -> Value {
        Native::closure(code, &[])
    }

    pub fn closure(code: Builtin, upvalues: &[GcCell<Value>]) -> Value {
        let upvalues = Array::from_slice((), upvalues);
        Value::Native(Gc::new(Native { code, iterator: Iterator::Other, upvalues }))
    }

    pub fn iterator(code: Builtin, iterator: Iterator) -> Value {
        Value::Native(Gc::new(Native { code, iterator, upvalues: Array::from_slice((), &[]) }))
    }
}

/// One call of a [`Native`]. Its arguments count from 0.
#[derive(Clone, Copy, Jit)]
pub struct Call {
    pub state: Gc<State>,
    pub function: Gc<Native>,
    pub arguments: List,
    pub depth: Depth,
}

#[jit]
impl Call {
    /// For calling functions and metamethods, which cannot yield.
    #[inline(always)]
    pub fn context(self) -> Context {
        Context { state: self.state, depth: self.depth.without_yields() }
    }

    /// Lets callees yield. Once resumed, this call returns their results, or goes on as
    /// [`Unwind::resuming_with`] says.
    #[inline(always)]
    pub fn yielding_context(self) -> Context {
        Context { state: self.state, depth: self.depth }
    }

    #[inline(always)]
    pub fn upvalue(self, index: usize) -> Value {
        self.function.upvalues[index].get()
    }

    #[inline(always)]
    pub fn count(self) -> usize {
        self.arguments.len()
    }

    /// Nil if it is missing.
    #[inline(always)]
    pub fn get(self, index: usize) -> Value {
        nth(&self.arguments, index)
    }

    /// Any value, but it must be there.
    #[inline]
    pub fn any(self, index: usize) -> Outcome {
        if index < self.count() {
            Ok(self.arguments[index])
        } else {
            Err(self.bad_argument(index, "value expected"))
        }
    }

    #[inline(always)]
    pub fn integer(self, index: usize) -> Outcome<i64> {
        match self.get(index) {
            Value::Int(int) => Ok(int),
            _ => self.convert_to_integer(index),
        }
    }

    fn convert_to_integer(self, index: usize) -> Outcome<i64> {
        match self.get(index).to_integer() {
            Some(int) => Ok(int),
            None if self.get(index).to_number().is_nil() => Err(self.wrong_type(index, "number")),
            None => Err(self.bad_argument(index, "number has no integer representation")),
        }
    }

    #[inline]
    pub fn integer_or(self, index: usize, default: i64) -> Outcome<i64> {
        if self.get(index).is_nil() { Ok(default) } else { self.integer(index) }
    }

    #[inline]
    pub fn float(self, index: usize) -> Outcome<f64> {
        match self.get(index).to_float() {
            Some(float) => Ok(float),
            None => Err(self.wrong_type(index, "number")),
        }
    }

    #[inline]
    pub fn string(self, index: usize) -> Outcome<Str> {
        match self.get(index).to_str() {
            Some(text) => Ok(text),
            None => Err(self.wrong_type(index, "string")),
        }
    }

    #[inline]
    pub fn optional_string(self, index: usize) -> Outcome<Option<Str>> {
        if self.get(index).is_nil() { Ok(None) } else { Ok(Some(self.string(index)?)) }
    }

    #[inline]
    pub fn table(self, index: usize) -> Outcome<Table> {
        match self.get(index) {
            Value::Table(table) => Ok(table),
            _ => Err(self.wrong_type(index, "table")),
        }
    }

    #[inline]
    pub fn function(self, index: usize) -> Outcome {
        let value = self.get(index);
        if value.is_function() { Ok(value) } else { Err(self.wrong_type(index, "function")) }
    }
}

impl Call {
    /// The position of a string argument among `options`.
    pub fn option(self, index: usize, default: Option<&str>, options: &[&str]) -> Outcome<usize> {
        let given = match default {
            Some(default) if self.get(index).is_nil() => Str::from(default),
            _ => self.string(index)?,
        };
        let position = options.iter().position(|option| option.as_bytes() == given.units());
        position.ok_or_else(|| self.bad_argument(index, &format!("invalid option '{given}'")))
    }

    #[cold]
    pub fn bad_argument(self, index: usize, complaint: &str) -> Unwind {
        blame::bad_argument(self.context(), index, complaint)
    }

    #[cold]
    pub fn wrong_type(self, index: usize, expected: &str) -> Unwind {
        let found = match self.arguments.get(index) {
            None => "no value".to_owned(),
            Some(Value::LightUserData(_)) => "light userdata".to_owned(),
            Some(&value) => self.state.type_name(value),
        };
        self.bad_argument(index, &format!("{expected} expected, got {found}"))
    }
}
