//! What every target must know of a call: what may happen during it, and which guards test that.

use holloway_ir::{Abi, Class, Opcode, Value};

use super::Lowering;
use crate::location::RegSet;
use crate::mir::{Arg, Constraint, Flow, Role, Safepoint, Source};

impl<Op: Copy + Default> Lowering<'_, Op> {
    /// Whether the current compiled call must check the depth of the stack. The frame stays the same,
    /// so one check will do on each path, and one more on each trip round a loop.
    pub fn checks_depth(&self) -> bool {
        self.usage.is_first_poll(self.at)
    }

    /// The call that the current `guard_not_forced` is for, if it directly follows one.
    pub fn forcing_call(&self) -> Option<Value> {
        let mut earlier = (0..self.at.index()).rev().map(Value::at);
        let found = earlier.find(|&at| self.is_step(at))?;
        (self.trace[found].opcode.class() == Class::Call).then_some(found)
    }

    /// The `guard_not_forced` for the current operation, if that is a call and has one.
    fn forcing_guard(&self) -> Option<Value> {
        let mut later = (self.at.index() + 1..self.trace.len()).map(Value::at);
        let found = later.find(|&at| self.is_step(at))?;
        (self.trace[self.at].opcode.class() == Class::Call
            && self.trace[found].opcode == Opcode::GuardNotForced)
            .then_some(found)
    }

    /// Whether an operation runs, and is not just the result of another.
    pub(super) fn is_step(&self, at: Value) -> bool {
        !self.trace[at].deferred && self.trace[at].opcode != Opcode::Output
    }

    /// Whether a `guard_not_forced` follows the current call.
    pub fn can_be_forced(&self) -> bool {
        self.forcing_guard().is_some()
    }

    /// What the current call makes of its frame.
    pub fn call_safepoint(&self) -> Safepoint {
        let descr = self.call_descr(self.at);
        match self.trace[self.at].opcode {
            _ if descr.abi == Abi::Compiled => Safepoint::Compiled,
            _ if !descr.effects.can_collect && !self.can_be_forced() => Safepoint::None,
            Opcode::Call if self.can_be_forced() => Safepoint::Forcing,
            Opcode::Call => Safepoint::Native,
            _ => Safepoint::SlowPath,
        }
    }

    /// Appends the instruction that makes the current operation's call, and destroys `volatile` at
    /// least. If the call can force the frame, what it would read follows `args`.
    pub fn emit_call(&mut self, op: Op, args: &[Arg], volatile: RegSet, safepoint: Safepoint) {
        let first = self.push_args(args);
        if let Some(guard) = self.forcing_guard() {
            for position in self.usage.exit_inputs(guard) {
                let value = self.usage.exit_input(position);
                let source =
                    if value > self.at { Source::Const(0) } else { self.exit_source(value) };
                self.push_arg(Arg::new(
                    Role::Exit,
                    source,
                    Constraint::anywhere(self.class(value)),
                ));
            }
        }
        let clobbers = if safepoint.keeps_no_register() { RegSet::ALL } else { volatile };
        self.close(op, Flow::Plain, clobbers, first);
        self.function.insts.last_mut().expect("it was just closed").safepoint = safepoint;
    }
}
