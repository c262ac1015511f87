//! Defers a pure operation that only exits need, if that keeps no more values alive.
//!
//! Its operands must then last until its last exit, in place of its result. So at most one of them
//! may be a value that would otherwise have died sooner.

use holloway_ir::{Class, Detail, Opcode, Operand};

use super::{Fate, Seen, Sweep};

/// How long a chain of deferred operations may get, which bounds the work of one exit.
const MAX_DEPTH: u8 = 4;

/// What the operations after some point ask of a value.
#[derive(Clone, Copy, Default)]
struct Demand {
    /// The position of its last use.
    until: u32,
    /// The longest chain of deferred operations that uses it.
    depth: u8,
    /// Whether an operation that runs uses it.
    by_code: bool,
}

fn ask(demands: &mut [Demand], operand: Operand, new: Demand) {
    if let Some(value) = operand.value() {
        let old = &mut demands[value.index()];
        *old = Demand {
            until: old.until.max(new.until),
            depth: old.depth.max(new.depth),
            by_code: old.by_code || new.by_code,
        };
    }
}

impl Sweep<'_> {
    pub(super) fn defer_exit_work(&mut self) {
        let trace = self.trace;
        let mut demands = vec![Demand::default(); trace.len()];
        let mut seen = Seen::new(trace);
        let at_exit = |guard: usize| Demand { until: guard as u32, depth: 0, by_code: false };
        for &(guard, store) in &self.pending {
            ask(&mut demands, store.into(), at_exit(guard.index()));
        }
        for at in trace.values().rev() {
            let (op, demand) = (trace[at], demands[at.index()]);
            if !self.keeps(at) {
                continue;
            }
            if op.opcode.class() == Class::Pure
                && !matches!(op.opcode, Opcode::ThreadLocalGet | Opcode::PtrToInt)
                && !demand.by_code
                && demand.until > 0
                && demand.depth < MAX_DEPTH
            {
                let operands = trace.args(at).iter().filter_map(|arg| arg.value());
                if operands.filter(|arg| demands[arg.index()].until < demand.until).count() <= 1 {
                    self.fates[at.index()] = Fate::Deferred;
                }
            }
            let passed_on = match self.fates[at.index()] {
                Fate::Deferred => Demand { depth: demand.depth.saturating_add(1), ..demand },
                _ => Demand { by_code: true, ..at_exit(at.index()) },
            };
            self.live_args(at).for_each(|arg| ask(&mut demands, arg, passed_on));
            if let Detail::Exit(exit) = op.detail {
                seen.visit(trace, exit, |value| ask(&mut demands, value, at_exit(at.index())));
            }
        }
    }
}
