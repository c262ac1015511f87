//! Making closures, and calling with arguments that lie in registers.

use holloway::gc::{Array, Frame, Quasi};
use holloway::hint::by_words;
use holloway::{jit, promote};
use holloway_lua_compiler::{Arguments, Capture, Register};

use super::enter;
use super::frame::{Activation, HOOKED, Position, Registers, forget_dead, gather};
use crate::call::{call_native, call_with_list, new_frame};
use crate::context::Context;
use crate::prototype::{Closure, Code, Upvalue};
use crate::unwind::Outcome;
use crate::value::Value;
use crate::values::{MAX_VALUES, Values};

/// A chain of this many tail calls may be a loop. A shorter one is compiled as a part of its first caller.
const LOOPING_TAIL_CALLS: u32 = 5;

#[jit(unroll_safe)]
#[inline(always)]
pub fn new_closure(code: Code, frame: &Activation, child: u32) -> Option<Value> {
    let child = code.children[child as usize];
    child.count_closure();
    let captures = child.captures;
    if captures.is_empty() {
        return Some(Value::Closure(Array::from_slice(child, &[])));
    }
    let first = Quasi::new(captured(code, frame, captures[0])?);
    let closure = Array::filled(child, captures.len(), first);
    for index in 1..captures.len() {
        closure[index].set(captured(code, frame, captures[index])?);
    }
    Some(Value::Closure(closure))
}

#[jit]
#[inline(always)]
fn captured(code: Code, frame: &Activation, capture: Capture) -> Option<Upvalue> {
    match capture {
        Capture::Upvalue(index) => Some(frame.upvalue(code, index)),
        Capture::Local(register) => match frame.read(register) {
            Value::Cell(cell) => Some(cell),
            _ => None,
        },
    }
}

#[jit]
#[inline(always)]
pub fn call(
    code: Code,
    pc: usize,
    frame: &Activation,
    base: Register,
    arguments: Arguments,
) -> Outcome<Values> {
    let (context, function) = (frame.pause(code, pc), frame.read(base));
    if let Value::Closure(closure) = function
        && let Some(depth) = context.depth.callee_within_limit()
    {
        let callee = promote(*closure.head());
        if !arguments.spreads && !callee.has_varargs {
            let slots = plain_frame(callee, closure, Position::new(depth), frame, base, arguments);
            forget_dead(code, pc, frame);
            return by_words(frame.expose(enter, (callee, pc & HOOKED, slots)));
        }
    }
    let list = gather(frame, base as usize + 1, arguments);
    forget_dead(code, pc, frame);
    by_words(match function {
        Value::Native(native) => frame.expose(call_native, (context, native, list)),
        _ => frame.expose(call_with_list, (context, function, list)),
    })
}

/// The frame of a callee without varargs, from arguments that do not spread.
#[jit(unroll_safe)]
#[inline(always)]
fn plain_frame(
    callee: Code,
    closure: Closure,
    position: Position,
    caller: &Activation,
    base: Register,
    arguments: Arguments,
) -> Activation {
    let frame = Frame::new(position, callee.frame_size, Value::Nil);
    frame.set(0, Value::Closure(closure));
    for index in 1..1 + callee.parameters.min(arguments.count as usize) {
        frame.set(index, caller.get(base as usize + index));
    }
    frame
}

/// The code and the frame that take the place of the caller's, and whether this may be a loop. There are none
/// unless the call comes to a Lua function.
#[jit]
#[inline(always)]
pub fn tail_frame(
    code: Code,
    frame: &Activation,
    base: Register,
    arguments: Arguments,
) -> Option<(Code, Activation, bool)> {
    let (function, Position { depth, tail_calls, .. }) = (frame.read(base), frame.head());
    let (closure, list) = match function {
        Value::Native(_) => return None,
        Value::Closure(closure) if !arguments.spreads && !promote(*closure.head()).has_varargs => {
            (closure, None)
        }
        _ => {
            let (context, list) =
                (Context { state: code.state, depth }, gather(frame, base as usize + 1, arguments));
            match context.resolve_callee(function, list) {
                Ok((Value::Closure(closure), list)) if list.len() <= MAX_VALUES => {
                    (closure, Some(list))
                }
                _ => return None,
            }
        }
    };
    let callee = promote(*closure.head());
    let may_loop = callee == code || tail_calls >= LOOPING_TAIL_CALLS;
    let position = Position { pc: 0, depth, tail_calls: if may_loop { 1 } else { tail_calls + 1 } };
    let slots = match list {
        None => plain_frame(callee, closure, position, frame, base, arguments),
        Some(list) => new_frame(callee, closure, position, &list),
    };
    Some((callee, slots, may_loop))
}
