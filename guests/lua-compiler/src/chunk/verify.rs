//! Checks all that the interpreter takes on trust from the compiler.
//!
//! This file checks each instruction alone, reachable or not. `flow` checks what the registers hold.

use std::collections::HashSet;

use super::{Refusal, flow};
use crate::operands::Role;
use crate::{Arguments, Capture, Constant, Function, Op};

pub fn verify(function: &Function) -> Result<(), Refusal> {
    require(is_frame_valid(function), "invalid frame")?;
    require(are_templates_valid(function), "invalid table constructor")?;
    require(is_debug_info_valid(function), "invalid debug information")?;
    require(function.ops.last().is_some_and(|&op| !flow::goes_on(op)), "code has no end")?;
    for (pc, &op) in function.ops.iter().enumerate() {
        let are_in_range =
            op.operands().into_iter().all(|(role, number)| is_in_range(function, role, number));
        require(are_in_range && is_span_valid(function, op), "invalid operand")?;
        require(is_jump_valid(function, pc, op), "invalid jump")?;
        require(is_paired(function, pc, op), "unpaired instruction")?;
    }
    for child in &function.children {
        let is_there = |capture: &Capture| match *capture {
            Capture::Local(register) => u16::from(register) < function.frame_size,
            Capture::Upvalue(index) => usize::from(index) < function.captures.len(),
        };
        require(child.captures.iter().all(is_there), "invalid upvalue")?;
    }
    flow::check(function)?;
    function.children.iter().try_for_each(|child| verify(child))
}

pub fn require(condition: bool, refusal: Refusal) -> Result<(), Refusal> {
    if condition { Ok(()) } else { Err(refusal) }
}

fn is_frame_valid(function: &Function) -> bool {
    let least = 1 + u16::from(function.parameters) + u16::from(function.has_varargs);
    (least..=256).contains(&function.frame_size)
        && function.ops.len() <= Function::MAX_OPS
        && function.captures.len() <= 255
}

/// A table is made with room for its items, so their count must be in proportion to the code.
fn are_templates_valid(function: &Function) -> bool {
    let lists = function.ops.iter().filter_map(|op| match *op {
        Op::SetList { items, start, .. } => Some((u64::from(items.count), u64::from(start))),
        _ => None,
    });
    let stored: u64 = lists.clone().map(|(count, _)| count).sum();
    lists.into_iter().all(|(count, start)| start + count <= stored)
        && function.templates.iter().all(|template| {
            let mut seen = HashSet::new();
            let is_new = |&name: &u32| {
                function.names.get(name as usize).is_some_and(|name| seen.insert(name))
            };
            u64::from(template.items) <= stored && template.names.iter().all(is_new)
        })
}

fn is_debug_info_valid(function: &Function) -> bool {
    function.debug.as_ref().is_none_or(|debug| {
        debug.lines.len() == function.ops.len()
            && debug.upvalues.len() == function.captures.len()
            && debug.locals.len() >= usize::from(function.parameters)
            && debug.locals.iter().all(|local| {
                (1..function.frame_size).contains(&local.register.into())
                    && !(function.has_varargs && local.register - 1 == function.parameters)
                    && local.scope.start <= local.scope.end
                    && local.scope.end as usize <= function.ops.len()
            })
    })
}

fn is_in_range(function: &Function, role: Role, number: i64) -> bool {
    let index = number as usize;
    match role {
        Role::Value | Role::Result | Role::Cell | Role::Register => {
            index < function.frame_size.into()
        }
        Role::Constant => index < function.constants.len(),
        Role::Number => {
            matches!(function.constants.get(index), Some(Constant::Integer(_) | Constant::Float(_)))
        }
        Role::Name => index < function.names.len(),
        Role::Upvalue => index < function.captures.len(),
        Role::Child => index < function.children.len(),
        Role::Template => index < function.templates.len(),
        Role::Offset | Role::Arguments | Role::Results | Role::Truth | Role::Plain => true,
    }
}

/// Whether the runs of registers that an instruction uses are in the frame, and as long as it needs.
fn is_span_valid(function: &Function, op: Op) -> bool {
    let fits = |first: u8, skipped: u16, count: u8| {
        u16::from(first) + skipped + u16::from(count) <= function.frame_size
    };
    let has_operands = |first, skipped, Arguments { count, spreads }| {
        fits(first, skipped, count) && count >= u8::from(spreads)
    };
    match op {
        Op::Nil { to, count } => fits(to, 0, count),
        Op::Varargs { to, results } => {
            function.has_varargs && (results.are_all() || fits(to, 0, results.0))
        }
        Op::SetList { table: base, items: arguments, .. } | Op::TailCall { base, arguments } => {
            has_operands(base, 1, arguments)
        }
        Op::Method { to, .. } => fits(to, 0, 2),
        Op::BitAndConstant { constant, .. } => {
            matches!(function.constants[constant as usize], Constant::Integer(_))
        }
        Op::Concat { first, count } => count >= 2 && fits(first, 0, count),
        Op::Repeat { live, .. } => fits(1, 0, live),
        Op::ForPrepare { base, .. }
        | Op::ForLoop { base, .. }
        | Op::IteratePrepare { base, .. } => fits(base, 4, 0),
        Op::Iterate { base, variables } | Op::IterateLoop { base, variables, .. } => {
            variables > 0 && fits(base, 4, variables)
        }
        Op::Call { base, arguments, results } => {
            has_operands(base, 1, arguments) && (results.are_all() || fits(base, 0, results.0))
        }
        Op::Return { first, values } => has_operands(first, 0, values),
        _ => true,
    }
}

/// Only the instructions that poll for interrupts may go backward, so that every loop can be stopped.
fn is_jump_valid(function: &Function, pc: usize, op: Op) -> bool {
    let polls = matches!(op, Op::Repeat { .. } | Op::ForLoop { .. } | Op::IterateLoop { .. });
    op.target(pc).is_none_or(|target| target < function.ops.len() && polls == (target <= pc))
}

/// Whether an instruction has the partner that it relies on. Its jump is valid, and the code has an end.
fn is_paired(function: &Function, pc: usize, op: Op) -> bool {
    let ops = &function.ops;
    let target = || op.target(pc).expect("it is a jump");
    match op {
        Op::ForPrepare { base, .. } => {
            let end = target() - 1;
            matches!(ops[end], Op::ForLoop { base: other, .. } if other == base)
                && ops[end].target(end) == Some(pc + 1)
        }
        Op::IteratePrepare { base, .. } => {
            matches!(ops[target()], Op::Iterate { base: other, .. } if other == base)
        }
        Op::Iterate { base, variables } => {
            matches!(ops[pc + 1], Op::IterateLoop { base: other, variables: count, .. } if (other, count) == (base, variables))
        }
        Op::IterateLoop { base, variables, .. } => {
            ops[..pc].last() == Some(&Op::Iterate { base, variables })
        }
        Op::TailCall { base, .. } => {
            ops[pc + 1] == Op::Return { first: base, values: Arguments { count: 1, spreads: true } }
        }
        _ => true,
    }
}
