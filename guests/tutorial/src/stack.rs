//! The variables of one call, and above them its operands.

use holloway::gc::Frame;
use holloway::{Jit, jit};

use crate::bytecode::Function;
use crate::value::Value;

#[derive(Jit)]
pub struct Stack<'a> {
    pub frame: &'a Frame<Value>,
    pub top: &'a mut usize,
}

#[jit]
impl Stack<'_> {
    pub fn get(&self, local: usize) -> Value {
        self.frame.get(local)
    }

    pub fn set(&mut self, local: usize, value: Value) {
        self.frame.set(local, value);
    }

    pub fn push(&mut self, value: Value) {
        self.frame.set(*self.top, value);
        *self.top += 1;
    }

    pub fn pop(&mut self) -> Value {
        *self.top -= 1;
        let value = self.frame.get(*self.top);
        self.frame.set(*self.top, Value::Nil);
        value
    }

    /// Begins a call, whose arguments are the topmost operands.
    #[jit(unroll_safe)]
    pub fn enter(&mut self, callee: &Function) -> Frame<Value> {
        let frame = Frame::new((), callee.locals + callee.operands, Value::Nil);
        for parameter in (0..callee.parameters).rev() {
            frame.set(parameter, self.pop());
        }
        frame
    }
}
