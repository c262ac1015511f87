//! The methods that a class library declares as `primitive`.
//!
//! The tracer sees through those that are marked `#[jit]`, and compiled code calls the others.

mod arrays;
mod numbers;
mod objects;
mod strings;
mod system;

use holloway::gc::{Gc, WideStr};
use holloway::{Jit, jit};

pub use self::arrays::new_array;
pub use self::objects::instantiate;
use crate::bytecode::{Kind, Method};
use crate::class::{Class, Symbol};
use crate::unwind::{Outcome, Unwind, fault};
use crate::value::Value;

pub type Primitive = fn(Call) -> Outcome;

/// The primitives of one class, by their selectors.
type Table = &'static [(&'static str, Primitive)];

/// What a method that is declared as `primitive` does.
pub fn find(class: &str, selector: &str) -> Kind {
    let table = match class {
        "Block" | "Block1" | "Block2" | "Block3" if selector.starts_with("value") => {
            return Kind::RunBlock;
        }
        "Array" => arrays::ARRAY,
        "Array class" => arrays::ARRAY_CLASS,
        "Class" => objects::CLASS,
        "Double" => numbers::DOUBLE,
        "Double class" => numbers::DOUBLE_CLASS,
        "Integer" => numbers::INTEGER,
        "Integer class" => numbers::INTEGER_CLASS,
        "Method" | "Primitive" => objects::METHOD,
        "Object" => objects::OBJECT,
        "String" => strings::STRING,
        "Symbol" => strings::SYMBOL,
        "System" => system::SYSTEM,
        _ => &[],
    };
    let missing: Primitive = |call| Err(call.fail("is not a primitive of this machine"));
    Kind::Primitive(table.iter().find(|entry| entry.0 == selector).map_or(missing, |entry| entry.1))
}

/// The operands of a primitive. The arguments that it does not take are nil.
#[derive(Clone, Copy, Jit)]
pub struct Call {
    pub method: Gc<Method>,
    pub sender: Gc<Method>,
    pub receiver: Value,
    pub first: Value,
    pub second: Value,
    pub third: Value,
}

#[jit]
impl Call {
    fn integer(self, value: Value) -> Outcome<i64> {
        match value {
            Value::Int(integer) => Ok(integer),
            _ => Err(self.expected("an integer of at most 64 bits", value)),
        }
    }

    fn text(self, value: Value) -> Outcome<WideStr> {
        match value.as_text() {
            Some(text) => Ok(text),
            None => Err(self.expected("a string", value)),
        }
    }

    fn class(self, value: Value) -> Outcome<Gc<Class>> {
        match value {
            Value::Class(class) => Ok(class),
            _ => Err(self.expected("a class", value)),
        }
    }
}

impl Call {
    fn symbol(self, value: Value) -> Outcome<Gc<Symbol>> {
        match value {
            Value::Symbol(symbol) => Ok(symbol),
            _ => Err(self.expected("a symbol", value)),
        }
    }

    fn fail(self, reason: &str) -> Unwind {
        fault(format!("{} {reason}", *self.method))
    }

    fn expected(self, what: &str, found: Value) -> Unwind {
        let class = self.method.universe.class_of(found).name;
        self.fail(&format!("needs {what}, but got an instance of {}", *class))
    }

    fn out_of_range(self, index: i64, length: usize) -> Unwind {
        self.fail(&format!("got the index {index}, but the length is {length}"))
    }
}
