//! What a variable can hold.

use holloway::gc::{Array, Gc, GcCell, Trace, WideStr};
use holloway::{Jit, jit};
use num_bigint::{BigInt, Sign};
use num_traits::ToPrimitive;

use crate::bytecode::Method;
use crate::class::{Class, Symbol};

#[derive(Clone, Copy, Jit, Trace)]
#[repr(u8)]
pub enum Value {
    Nil,
    Bool(bool),
    Int(i64),
    Double(f64),
    /// Every string of one character, so that reading a text allocates nothing.
    Char(u32),
    Big(Big),
    String(WideStr),
    Symbol(Gc<Symbol>),
    Array(Items),
    Object(Object),
    Block(Block),
    Class(Gc<Class>),
    Method(Gc<Method>),
    /// Where a captured variable lives. Programs see only its content.
    Cell(Cell),
}

/// An integer that no `Int` can hold: whether it is negative, and its digits.
pub type Big = Array<u32, bool>;
pub type Items = Array<GcCell<Value>>;
/// A class and the fields of its instance.
pub type Object = Array<GcCell<Value>, Gc<Class>>;
/// Code and the variables that it captured.
pub type Block = Array<Value, Gc<Method>>;
pub type Cell = Gc<GcCell<Value>>;

#[jit]
impl Value {
    /// SOM's `==`. Numbers have no identity apart from their value.
    #[inline(always)]
    pub fn is(self, other: Value) -> bool {
        match (self, other) {
            (Value::Nil, Value::Nil) => true,
            (Value::Bool(a), Value::Bool(b)) => a == b,
            (Value::Int(a), Value::Int(b)) => a == b,
            (Value::Double(a), Value::Double(b)) => a == b,
            (Value::Char(a), Value::Char(b)) => a == b,
            (Value::Big(a), Value::Big(b)) => is_same_integer(a, b),
            (Value::String(a), Value::String(b)) => is_same_string(a, b),
            (Value::Symbol(a), Value::Symbol(b)) => a == b,
            (Value::Array(a), Value::Array(b)) => a == b,
            (Value::Object(a), Value::Object(b)) => a == b,
            (Value::Block(a), Value::Block(b)) => a == b,
            (Value::Class(a), Value::Class(b)) => a == b,
            (Value::Method(a), Value::Method(b)) => a == b,
            _ => false,
        }
    }

    #[inline(always)]
    pub fn field(self, index: usize) -> Option<Value> {
        match self {
            Value::Object(object) => Some(object.get(index)?.get()),
            Value::Class(class) => Some(class.fields.get(index)?.get()),
            _ => None,
        }
    }

    #[inline(always)]
    pub fn set_field(self, index: usize, value: Value) -> Option<()> {
        match self {
            Value::Object(object) => object.get(index)?.set(value),
            Value::Class(class) => class.fields.get(index)?.set(value),
            _ => return None,
        }
        Some(())
    }

    #[inline(always)]
    pub fn new_cell(content: Value) -> Value {
        Value::Cell(Gc::new(GcCell::new(content)))
    }

    #[inline(always)]
    pub fn as_cell(self) -> Cell {
        let Value::Cell(cell) = self else { unreachable!("the compiler put a cell here") };
        cell
    }

    /// The string with these characters.
    pub fn text(text: WideStr) -> Value {
        if text.len() == 1 { Value::Char(text.units()[0]) } else { Value::String(text) }
    }

    /// The characters of a string or a symbol.
    pub fn as_text(self) -> Option<WideStr> {
        match self {
            Value::Char(character) => Some(WideStr::new(&[character])),
            Value::String(text) => Some(text),
            Value::Symbol(symbol) => Some(symbol.text),
            _ => None,
        }
    }
}

#[jit(elidable)]
fn is_same_string(a: WideStr, b: WideStr) -> bool {
    std::ptr::eq(a.units(), b.units())
}

#[jit(elidable)]
fn is_same_integer(a: Big, b: Big) -> bool {
    a.head() == b.head() && a[..] == b[..]
}

impl Value {
    pub fn integer(integer: &BigInt) -> Value {
        integer.to_i64().map(Value::Int).unwrap_or_else(|| {
            let (sign, digits) = integer.to_u32_digits();
            Value::Big(Array::from_slice(sign == Sign::Minus, &digits))
        })
    }

    pub fn as_integer(self) -> Option<BigInt> {
        match self {
            Value::Int(integer) => Some(integer.into()),
            Value::Big(digits) => {
                let sign = if *digits.head() { Sign::Minus } else { Sign::Plus };
                Some(BigInt::from_slice(sign, &digits))
            }
            _ => None,
        }
    }

    pub fn string(text: &str) -> Value {
        Value::text(text.into())
    }

    pub fn array(items: impl IntoIterator<Item = Value>) -> Value {
        let items: Vec<_> = items.into_iter().map(GcCell::new).collect();
        Value::Array(Array::from_slice((), &items))
    }
}
