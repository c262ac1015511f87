//! The frame of a call.

use holloway::gc::{Array, Frame, Trace};
use holloway::hint::we_are_jitted;
use holloway::{Jit, jit, promote};
use holloway_lua_compiler::{Arguments, Op, Register, Results};

use crate::context::{Context, Depth};
use crate::prototype::{Code, Upvalue};
use crate::value::{List, Value};
use crate::values::Values;

/// Slot 0 tells what it stands for: a Lua function, a library function, or a mark such as where a thread begins.
pub type Activation = Frame<Value, Position>;

#[derive(Clone, Copy, Jit, Trace)]
pub struct Position {
    /// The index after that of the instruction which last called out or jumped back. It is 0 before any has.
    /// It has the bit [`HOOKED`] while a hook runs ahead of that instruction.
    pub pc: u32,
    pub depth: Depth,
    /// How many tail calls led here. It is kept small, but once it is not 0 it stays so.
    pub tail_calls: u32,
}

#[jit]
impl Position {
    #[inline(always)]
    pub fn new(depth: Depth) -> Position {
        Position { pc: 0, depth, tail_calls: 0 }
    }

    #[inline(always)]
    pub fn moved_to(self, depth: Depth) -> Position {
        Position { pc: self.pc, depth, tail_calls: self.tail_calls }
    }
}

/// A bit of the interpreter's `pc` that is set while hooks are on. It puts each instruction out of bounds, so
/// the one check serves for both.
pub const HOOKED: usize = 1 << 30;

const REGISTERS: &[Register; 256] = &{
    let mut registers = [0; 256];
    let mut index = 0;
    while index < registers.len() {
        registers[index] = index as Register;
        index += 1;
    }
    registers
};

/// A Lua function's view of its frame.
#[jit]
pub trait Registers {
    fn read(&self, register: Register) -> Value;
    fn write(&self, register: Register, value: Value);
    fn upvalue(&self, code: Code, index: u8) -> Upvalue;
    /// Notes where the call is, before other code can look.
    fn pause(&self, code: Code, pc: usize) -> Context;
}

#[jit]
impl Registers for Activation {
    #[inline(always)]
    fn read(&self, register: Register) -> Value {
        self.get(register as usize)
    }

    #[inline(always)]
    fn write(&self, register: Register, value: Value) {
        self.set(register as usize, value);
    }

    #[inline(always)]
    fn upvalue(&self, code: Code, index: u8) -> Upvalue {
        let Value::Closure(mut closure) = self.get(0) else {
            unreachable!("no instruction writes register 0")
        };
        if we_are_jitted() && !code.is_shared.get() {
            closure = promote(closure);
        }
        closure[index as usize].get()
    }

    #[inline(always)]
    fn pause(&self, code: Code, pc: usize) -> Context {
        let Position { depth, tail_calls, .. } = self.head();
        self.set_head(Position { pc: (pc & !HOOKED) as u32, depth, tail_calls });
        Context { state: code.state, depth }
    }
}

/// The values of consecutive registers, with those of a list in the last.
#[jit]
#[inline(always)]
pub fn gather(frame: &Activation, first: usize, operands: Arguments) -> List {
    let end = first + operands.count as usize;
    if !operands.spreads {
        return Array::gather((), frame, &REGISTERS[first..end]);
    }
    let spread = Values::one(frame.get(end - 1));
    if operands.count == 1 {
        return spread.to_list();
    }
    let fixed: List = Array::gather((), frame, &REGISTERS[first..end - 1]);
    spread.after(&fixed)
}

#[jit(unroll_safe)]
#[inline(always)]
pub fn scatter(frame: &Activation, first: Register, results: Results, values: Values) {
    if results.0 == 1 {
        frame.write(first, values.first());
    } else if results.are_all() {
        frame.write(first, values.packed());
    } else {
        for index in 0..results.0 as usize {
            frame.set(first as usize + index, values.get(index));
        }
    }
}

#[jit(unroll_safe)]
#[inline(always)]
pub fn clear(frame: &Activation, from: usize, to: usize) {
    for slot in from..to {
        frame.set(slot, Value::Nil);
    }
}

/// How many slots matter to a call that is paused after an instruction.
#[jit]
#[inline]
pub fn live_slots(code: Code, pc: usize) -> usize {
    if pc == 0 || pc & HOOKED != 0 {
        return code.frame_size;
    }
    match code.ops[pc - 1] {
        Op::Call { base, .. } | Op::TailCall { base, .. } => base as usize,
        Op::Repeat { live, .. } => 1 + live as usize,
        Op::ForLoop { base, .. } | Op::Iterate { base, .. } => base as usize + 4,
        Op::IterateLoop { base, variables, .. } => base as usize + 4 + variables as usize,
        _ => code.frame_size,
    }
}

/// Keeps compiled code from carrying dead values on, or from depending on their types.
#[jit]
#[inline(always)]
pub fn forget_dead(code: Code, pc: usize, frame: &Activation) {
    if we_are_jitted() {
        clear(frame, live_slots(code, pc & !HOOKED), code.frame_size);
    }
}

/// Does the same for native code, when the collector or the JIT is about to look.
pub fn tidy(frame: &Activation) {
    if let Value::Closure(closure) = frame.get(0) {
        clear(frame, live_slots(*closure.head(), frame.head().pc as usize), frame.len());
    }
}
