//! Completing the message of a fault with its position, and with the name of what was at fault.

use holloway::gc::{Gc, Str};
use holloway::jit;
use holloway_lua_compiler::{Name, Op};

use crate::context::Context;
use crate::interpreter::{Operand, arithmetic};
use crate::metamethods::Event;
use crate::prototype::Code;
use crate::stack::{self, Caller, Level, Role, line_prefix};
use crate::state::State;
use crate::unwind::{Cause, Unwind};
use crate::value::Value;

/// The error that a fault of the innermost call comes to.
#[cold]
pub fn explain(context: Context, cause: Cause, value: Value) -> Value {
    let state = context.state;
    let position = match cause {
        Cause::Library => stack::position(state, 1),
        _ => position_of_operation(state),
    };
    let name = culprit(state, cause).map_or(Vec::new(), |name| {
        [b" (", name.kind.as_bytes(), b" '", &name.text, b"')"].concat()
    });
    Value::string(match value {
        Value::Str(message) => [&position, message.units(), &name].concat(),
        _ => [&position[..], b"number", &name, b" has no integer representation"].concat(),
    })
}

/// Gives a library function's complaint the position of the instruction that it has come back to.
#[jit]
#[inline]
pub fn place(code: Code, index: usize, unwind: Unwind) -> Unwind {
    match (unwind.cause(), unwind.value()) {
        (Cause::Unplaced, Value::Str(message)) => {
            Unwind::new(Cause::Error, Value::Str(position_of(code, index).concat(message)))
        }
        _ => unwind,
    }
}

#[jit(elidable)]
fn position_of(code: Code, index: usize) -> Str {
    Str::new(&line_prefix(code, index))
}

fn position_of_operation(state: Gc<State>) -> Vec<u8> {
    match stack::at_level(state, state.running.get(), 0, |call, _| call.site().instruction()) {
        Some(Some((code, _))) if code.function.debug.is_none() => b"?:-1: ".to_vec(),
        Some(Some((code, index))) => line_prefix(code, index),
        _ => Vec::new(),
    }
}

fn culprit(state: Gc<State>, cause: Cause) -> Option<Name> {
    let is_first = match cause {
        Cause::Callee => return callee_name(stack::innermost(state)?),
        Cause::FirstOperand | Cause::FirstInexact => true,
        Cause::SecondOperand | Cause::SecondInexact => false,
        _ => return None,
    };
    stack::at_level(state, state.running.get(), 0, |call, _| operand_name(call, is_first))?
}

fn operand_name(call: Level, is_first: bool) -> Option<Name> {
    let (code, index) = call.site().instruction()?;
    let register = match code.ops[index] {
        Op::GetUpvalueField { upvalue, .. } | Op::SetUpvalueField { upvalue, .. } => {
            return Some(Name { kind: "upvalue", text: code.function.upvalue_name(upvalue) });
        }
        Op::GetField { table, .. }
        | Op::SetField { table, .. }
        | Op::DefineField { table, .. }
        | Op::GetItem { table, .. }
        | Op::SetItem { table, .. }
        | Op::GetIndex { table, .. }
        | Op::SetIndex { table, .. } => table,
        Op::Method { object, .. } => object,
        Op::Length { from, .. } => from,
        Op::Concat { first, count } => {
            let is_unjoined =
                |register: &u8| !matches!(call.get((*register).into()), Value::Nothing);
            (first + 1..=first + (count - 1)).rfind(is_unjoined)? - u8::from(is_first)
        }
        op => match arithmetic(op)? {
            (_, _, left, _) if is_first => left,
            (_, _, _, Operand::Register(right)) => right,
            (_, _, _, Operand::Constant(_)) => return None,
        },
    };
    code.function.name_of(index, register)
}

/// What a caller knows its callee as.
pub fn callee_name(caller: Caller) -> Option<Name> {
    match caller {
        Caller::Call(site) => site.instruction().and_then(|(code, index)| called_by(code, index)),
        Caller::Role(Role::Hook(_)) => Some(name("hook", "?")),
        Caller::Role(Role::Finaliser) => Some(name("metamethod", "__gc")),
    }
}

fn called_by(code: Code, index: usize) -> Option<Name> {
    let event = match code.ops[index] {
        Op::Call { base, .. } | Op::TailCall { base, .. } => {
            return code.function.name_of(index, base);
        }
        Op::Iterate { .. } => return Some(name("for iterator", "for iterator")),
        Op::GetUpvalueField { .. }
        | Op::GetField { .. }
        | Op::GetItem { .. }
        | Op::GetIndex { .. }
        | Op::Method { .. } => Event::Index,
        Op::SetUpvalueField { .. }
        | Op::SetField { .. }
        | Op::DefineField { .. }
        | Op::SetItem { .. }
        | Op::SetIndex { .. } => Event::NewIndex,
        Op::Length { .. } => Event::Length,
        Op::Concat { .. } => Event::Concat,
        Op::Close { .. } => Event::Close,
        Op::JumpIfEqual { .. } => Event::Equal,
        Op::JumpIfLess { .. }
        | Op::JumpIfLessConstant { .. }
        | Op::JumpIfGreaterConstant { .. } => Event::Less,
        Op::JumpIfAtMost { .. }
        | Op::JumpIfAtMostConstant { .. }
        | Op::JumpIfAtLeastConstant { .. } => Event::AtMost,
        op => arithmetic(op)?.0.event(),
    };
    Some(name("metamethod", event.short_name()))
}

fn name(kind: &'static str, text: &str) -> Name {
    Name { kind, text: text.as_bytes().into() }
}

/// The fault of an argument of the innermost call, which is a library function's. They count from 0.
#[cold]
pub fn bad_argument(context: Context, index: usize, complaint: &str) -> Unwind {
    let (state, thread) = (context.state, context.state.running.get());
    let name = stack::caller_of(state, thread, 0).and_then(callee_name);
    let number = index + usize::from(name.as_ref().is_none_or(|name| name.kind != "method"));
    let function = name.map(|name| name.text.to_vec()).or_else(|| {
        stack::global_name(state, stack::at_level(state, thread, 0, |call, _| call.get(0))?)
    });
    let (start, end) = match number {
        0 => ("calling '".to_owned(), format!("' on bad self ({complaint})")),
        _ => (format!("bad argument #{number} to '"), format!("' ({complaint})")),
    };
    Unwind::library(
        [start.as_bytes(), function.as_deref().unwrap_or(b"?"), end.as_bytes()].concat(),
    )
}
