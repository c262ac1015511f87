//! What messages call the value in a register. It is worked out from the code, when an error needs it.

use std::sync::Arc;

use crate::function::{Constant, Function};
use crate::op::{Op, Register};
use crate::operands::Role;

/// What a value is called, as in `field 'x'`.
#[derive(Clone, PartialEq, Eq, Debug)]
pub struct Name {
    /// `local`, `upvalue`, `global`, `field`, `method` or `constant`.
    pub kind: &'static str,
    /// The name itself, or `?`.
    pub text: Arc<[u8]>,
}

/// Where a value came from.
enum Origin {
    Local(Arc<[u8]>),
    /// The instruction at this index.
    Instruction(usize),
}

impl Function {
    /// The line of the instruction at index `pc`, unless the function is stripped.
    pub fn line(&self, pc: usize) -> Option<u32> {
        self.debug.as_ref()?.lines.get(pc).copied()
    }

    /// What the value in a register is called when the instruction at index `pc` reads it.
    pub fn name_of(&self, pc: usize, register: Register) -> Option<Name> {
        let pc = match self.origin(pc, register)? {
            Origin::Local(text) => return Some(Name { kind: "local", text }),
            Origin::Instruction(pc) => pc,
        };
        let field_or_global = |is_environment| if is_environment { "global" } else { "field" };
        let (kind, text) = match self.ops[pc] {
            Op::GetUpvalue { upvalue, .. } => ("upvalue", self.upvalue_name(upvalue)),
            Op::Constant { constant, .. } => match &self.constants[constant as usize] {
                Constant::String(text) => ("constant", text.clone()),
                _ => return None,
            },
            Op::GetUpvalueField { upvalue, name, .. } => (
                field_or_global(*self.upvalue_name(upvalue) == *b"_ENV"),
                self.names[name as usize].clone(),
            ),
            Op::GetField { table, name, .. } => {
                (field_or_global(self.is_environment(pc, table)), self.names[name as usize].clone())
            }
            Op::GetItem { index: 0..=255, .. } => ("field", Arc::from(*b"integer index") as _),
            Op::GetItem { table, .. } | Op::GetIndex { table, .. } => {
                (field_or_global(self.is_environment(pc, table)), unknown())
            }
            Op::Method { name, .. } => ("method", self.names[name as usize].clone()),
            _ => return None,
        };
        Some(Name { kind, text })
    }

    /// The name of an upvalue, or `?` if the function is stripped.
    pub fn upvalue_name(&self, upvalue: u8) -> Arc<[u8]> {
        self.debug
            .as_ref()
            .map_or_else(unknown, |debug| debug.upvalues[usize::from(upvalue)].clone())
    }

    fn is_environment(&self, pc: usize, register: Register) -> bool {
        let name = match self.origin(pc, register) {
            Some(Origin::Local(name)) => name,
            Some(Origin::Instruction(pc)) if let Op::GetUpvalue { upvalue, .. } = self.ops[pc] => {
                self.upvalue_name(upvalue)
            }
            _ => return false,
        };
        *name == *b"_ENV"
    }

    /// Follows copies back to a local, or to the instruction that made the value.
    fn origin(&self, mut pc: usize, mut register: Register) -> Option<Origin> {
        loop {
            let mut locals = self.debug.iter().flat_map(|debug| &debug.locals);
            if let Some(local) = locals
                .find(|local| local.register == register && local.scope.contains(&(pc as u32)))
            {
                return Some(Origin::Local(local.name.clone()));
            }
            pc = self.last_write(pc, register)?;
            match self.ops[pc] {
                Op::Move { from, .. } | Op::GetCell { cell: from, .. } if from < register => {
                    register = from
                }
                _ => return Some(Origin::Instruction(pc)),
            }
        }
    }

    /// The last instruction before `pc` that writes a register, unless a jump may pass it by.
    fn last_write(&self, pc: usize, register: Register) -> Option<usize> {
        let write = self.ops.get(..pc)?.iter().rposition(|op| writes(*op, register))?;
        let mut targets = self.ops[..write].iter().enumerate().filter_map(|(at, op)| op.target(at));
        (!targets.any(|target| write < target && target <= pc)).then_some(write)
    }
}

fn unknown() -> Arc<[u8]> {
    Arc::from(*b"?")
}

fn writes(op: Op, register: Register) -> bool {
    let is_among = |first: Register, count: u8| register >= first && register - first < count;
    match op {
        Op::Nil { to, count } | Op::Concat { first: to, count } => is_among(to, count),
        Op::Method { to, .. } => is_among(to, 2),
        Op::NewCell { local } => register == local,
        Op::Varargs { to: first, .. }
        | Op::Call { base: first, .. }
        | Op::TailCall { base: first, .. }
        | Op::ForPrepare { base: first, .. }
        | Op::Iterate { base: first, .. } => register >= first,
        _ => op.operands().contains(&(Role::Result, register.into())),
    }
}
