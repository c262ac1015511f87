//! The short preamble: lets another trace jump to a peeled loop's label.
//!
//! The body relies on two things: the carried values, and the guards that it leaves out. So the
//! jumping trace computes the first and checks the second, as the coming iteration would.

use holloway_ir::{Class, Operand, Purity, Regions, SnapshotId, Target, Trace, Value};

use super::invariants::{Invariants, add_operands};
use super::{alive, is_interruption, jump, writes_new_object};
use crate::mapping::Operands;
use crate::replay::{Guards, Replay};
use crate::simplify::{Builder, call_descr};
use crate::sweep::reads_header;

pub(super) struct Entry<'l> {
    pub body: &'l Trace,
    pub invariants: &'l Invariants,
    /// Which carried values the label takes.
    pub live: &'l [bool],
    /// The snapshot of the jump.
    pub exit: SnapshotId,
    /// False for a trace with no guard of its own. That may be the bridge from a failed short
    /// preamble, and trying the same again would grow bridges for ever.
    pub may_add_guards: bool,
}

impl Entry<'_> {
    /// Ends the builder's trace with the short preamble, or else leaves it as it was.
    pub fn take(&self, builder: &mut Builder, args: &[Operand]) -> bool {
        let start = builder.out.len();
        let carried = self.short_preamble(builder, args);
        match &carried {
            Some(carried) => jump(builder, Target::Label, carried),
            None => builder.out.truncate(start),
        }
        carried.is_some()
    }

    fn short_preamble(&self, builder: &mut Builder, args: &[Operand]) -> Option<Operands> {
        let (body, invariants) = (self.body, self.invariants);
        let carried = || alive(&invariants.carried, self.live);
        let mut needed: Vec<bool> = body
            .values()
            .map(|at| invariants.is_established(body, at) || invariants.is_hoisted_call(body, at))
            .collect();
        carried().for_each(|at| needed[at.index()] = true);
        add_operands(body, &mut needed, |_| true);

        let mut replay = Replay::with_inputs(body, args);
        // Whether the coming iteration is sure to get this far, with nothing but stores on the way.
        let mut is_reached = true;
        for at in body.values() {
            let class = body[at].opcode.class();
            if !needed[at.index()] {
                is_reached &= is_interruption(body[at].opcode)
                    || writes_new_object(body, at)
                    || !matches!(class, Class::Guard | Class::Call | Class::Effect);
                continue;
            }
            let before = builder.out.len();
            if class == Class::Checked && !invariants.is_established(body, at) {
                replay.compute(builder, at);
            } else {
                replay.step(builder, at, Guards::Divert(self.exit)).ok()?;
            }
            let mut added = (before..builder.out.len()).map(Value::at);
            if !added.all(|added| self.may_run(builder, added, is_reached)) {
                return None;
            }
        }
        let mut passed: Operands = carried().map(|at| replay.operand(builder, at)).collect();
        let fields = invariants.objects.take_apart(body, builder, args, &passed)?;
        passed.extend(alive(&fields, &self.live[invariants.carried.len()..]));
        Some(passed)
    }

    /// Whether an operation may run ahead of its iteration. An address may be valid only because of
    /// a guard that the short preamble lacks.
    fn may_run(&self, builder: &Builder, at: Value, is_reached: bool) -> bool {
        let opcode = builder.out[at].opcode;
        match opcode.class() {
            Class::Load => is_reached,
            Class::Guard => self.may_add_guards && (is_reached || !reads_header(opcode)),
            Class::Call => {
                let effects = &call_descr(&builder.out, builder.context.descrs, at).effects;
                let is_function = effects.reads == Regions::NONE && effects.writes == Regions::NONE;
                is_reached
                    && is_function
                    && effects.purity == Purity::Elidable
                    && !effects.can_panic
            }
            _ => true,
        }
    }
}
