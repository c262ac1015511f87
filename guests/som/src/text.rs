//! The characters of a string or a symbol.

use std::fmt::{self, Write};

use holloway::gc::{Array, Trace};
use holloway::{Jit, jit};

use crate::value::Value;

#[derive(Clone, Copy, Jit, Trace)]
pub struct Text(Array<char>);

#[jit]
impl Text {
    pub fn of_char(character: char) -> Text {
        Text(Array::filled((), 1, character))
    }

    pub fn length(self) -> usize {
        self.0.len()
    }

    pub fn is(self, other: Text) -> bool {
        self.0 == other.0
    }

    pub fn equals(self, other: Text) -> bool {
        self.length() == other.length() && self.has_chars_of(other)
    }

    pub fn to_value(self) -> Value {
        if self.length() == 1 { Value::Char(self.0[0]) } else { Value::String(self) }
    }

    /// The string of the characters in `start..end`.
    pub fn substring(self, start: usize, end: usize) -> Value {
        if end - start == 1 {
            Value::Char(self.0[start])
        } else {
            Value::String(Text(Array::from_slice((), &self.0[start..end])))
        }
    }

    pub fn followed_by(self, other: Text) -> Text {
        Text(Array::from_slices((), &self.0, &other.0))
    }

    #[jit(elidable)]
    fn has_chars_of(self, other: Text) -> bool {
        self.0[..] == other.0[..]
    }

    /// A number that depends only on the characters.
    #[jit(elidable)]
    pub fn hash(self) -> u32 {
        self.0.iter().fold(0, |hash: u32, &next| hash.wrapping_mul(31).wrapping_add(next.into()))
    }
}

impl Text {
    pub fn new(text: &str) -> Text {
        Text(Array::from_slice((), &text.chars().collect::<Vec<_>>()))
    }

    /// Whether it has characters, and all of them pass the test.
    pub fn is_all(self, test: fn(char) -> bool) -> bool {
        self.length() > 0 && self.0.iter().copied().all(test)
    }
}

impl fmt::Display for Text {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.iter().try_for_each(|&character| f.write_char(character))
    }
}
