//! One call on a stack.

use holloway::gc::Gc;
use holloway_lua_compiler::{Function, short_source};

use crate::coroutine::Suspended;
use crate::interpreter::{Activation, HOOKED, Position};
use crate::prototype::Code;
use crate::value::Value;

/// The frame of a call, wherever it is. Slot 0 holds the function. For a library function, slot 1 holds its
/// packed arguments.
#[derive(Clone, Copy)]
pub enum Level<'a> {
    Exposed(&'a Activation),
    Waiting(Gc<Suspended>),
}

impl Level<'_> {
    pub fn site(self) -> Site {
        let position = match self {
            Level::Exposed(frame) => frame.head(),
            Level::Waiting(call) => call.position,
        };
        Site { function: self.get(0), position }
    }

    /// The count of its slots. A waiting call has kept only those that are live.
    pub fn len(self) -> usize {
        match self {
            Level::Exposed(frame) => frame.len(),
            Level::Waiting(call) => call.slots.len(),
        }
    }

    pub fn get(self, slot: usize) -> Value {
        match self {
            Level::Exposed(frame) => frame.get(slot),
            Level::Waiting(call) => call.slots[slot].get(),
        }
    }

    pub fn set(self, slot: usize, value: Value) {
        match self {
            Level::Exposed(frame) => frame.set(slot, value),
            Level::Waiting(call) => call.slots[slot].set(value),
        }
    }
}

/// Which function a call runs, and how far it has come.
#[derive(Clone, Copy)]
pub struct Site {
    pub function: Value,
    pub position: Position,
}

impl Site {
    /// The code of a Lua function, and the index of the instruction that it is at.
    pub fn instruction(self) -> Option<(Code, usize)> {
        let Value::Closure(closure) = self.function else { return None };
        Some((*closure.head(), (self.position.pc as usize & !HOOKED).saturating_sub(1)))
    }

    pub fn line(self) -> Option<u32> {
        let (code, index) = self.instruction()?;
        code.function.line(index)
    }

    pub fn is_tail_call(self) -> bool {
        self.position.tail_calls != 0
    }
}

/// The name of a function's chunk, as it was given.
pub fn source_name(function: &Function) -> &[u8] {
    function.debug.as_ref().map_or(b"=?", |debug| &debug.source)
}

/// `file:line: ` for an instruction, or nothing if its code is stripped.
pub fn line_prefix(code: Code, index: usize) -> Vec<u8> {
    let Some(line) = code.function.line(index) else { return Vec::new() };
    [short_source(source_name(&code.function)), format!(":{line}: ").into_bytes()].concat()
}
