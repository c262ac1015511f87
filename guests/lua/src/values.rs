//! Any number of values, in the room of one.

use holloway::gc::{Array, Trace};
use holloway::{Jit, jit};

use crate::value::{List, Value};

/// The most values that a call may take or give.
pub const MAX_VALUES: usize = 1_000_000;

/// The results of a call, or its varargs. One value stands for itself, so the usual call allocates nothing.
#[derive(Clone, Copy, Jit, Trace)]
#[repr(transparent)]
pub struct Values(Value);

#[jit]
impl Values {
    #[inline(always)]
    pub fn none() -> Values {
        Values(Value::Nothing)
    }

    /// One value, or those that [`Values::packed`] put in a register.
    #[inline(always)]
    pub fn one(value: Value) -> Values {
        Values(value)
    }

    #[inline]
    pub fn two(first: Value, second: Value) -> Values {
        Values::from_list(Array::of((), [first, second]))
    }

    #[inline]
    pub fn three(first: Value, second: Value, third: Value) -> Values {
        Values::from_list(Array::of((), [first, second, third]))
    }

    #[inline(always)]
    pub fn from_list(list: List) -> Values {
        Values(Value::Many(list))
    }

    #[inline]
    pub fn from_slice(values: &[Value]) -> Values {
        match values.len() {
            0 => Values::none(),
            1 => Values::one(values[0]),
            _ => Values::from_list(Array::from_slice((), values)),
        }
    }

    #[inline(always)]
    pub fn packed(self) -> Value {
        self.0
    }

    #[inline]
    pub fn len(self) -> usize {
        match self.0 {
            Value::Nothing => 0,
            Value::Many(list) => list.len(),
            _ => 1,
        }
    }

    /// Nil stands in for any that is missing.
    #[inline(always)]
    pub fn get(self, index: usize) -> Value {
        match self.0 {
            Value::Many(list) => nth(&list, index),
            Value::Nothing => Value::Nil,
            value if index == 0 => value,
            _ => Value::Nil,
        }
    }

    #[inline(always)]
    pub fn first(self) -> Value {
        self.get(0)
    }

    #[inline]
    pub fn to_list(self) -> List {
        match self.0 {
            Value::Many(list) => list,
            _ => self.after(&[]),
        }
    }

    /// These values, with others before them.
    #[inline]
    pub fn after(self, others: &[Value]) -> List {
        match self.0 {
            Value::Nothing => Array::from_slice((), others),
            Value::Many(list) => Array::from_slices((), others, &list),
            value => Array::from_slices((), others, &Array::of((), [value])),
        }
    }
}

/// The value at an index, or else nil.
#[jit]
#[inline(always)]
pub fn nth(values: &[Value], index: usize) -> Value {
    if index < values.len() { values[index] } else { Value::Nil }
}
