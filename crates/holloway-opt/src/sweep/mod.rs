//! The backward walks, which decide the [`Fate`] of each operation, and the copy that obeys them.

mod dead;
mod defer;
mod stores;

use holloway_ir::{Detail, Opcode, Operand, SnapshotId, Target, Trace, Value};

pub(crate) use stores::reads_header;

use crate::mapping::{Mapping, Operands};
use crate::{Context, Pass};

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub(crate) enum Fate {
    Dead,
    Runs,
    Deferred,
}

/// What the swept trace is for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Purpose {
    /// Another replay, which wants the assumptions and has no use for deferral.
    Replay,
    /// The back end.
    Result,
}

pub(crate) struct Sweep<'t> {
    trace: &'t Trace,
    label: Option<Value>,
    fates: Vec<Fate>,
    /// Each guard that must make a dropped store, with that store.
    pending: Vec<(Value, Value)>,
}

impl<'t> Sweep<'t> {
    pub fn new(trace: &'t Trace, context: Context, purpose: Purpose) -> Self {
        let fate = |value: Value| if trace[value].deferred { Fate::Deferred } else { Fate::Runs };
        let fates = trace.values().map(fate).collect();
        let mut sweep = Sweep { trace, label: trace.label(), fates, pending: Vec::new() };
        if context.runs(Pass::Stores) {
            sweep.drop_overwritten_stores(context.descrs, purpose);
        }
        if purpose == Purpose::Result {
            for value in trace.values() {
                if matches!(trace[value].opcode, Opcode::AssumeTrue | Opcode::AssumeFalse) {
                    sweep.fates[value.index()] = Fate::Dead;
                }
            }
        }
        if context.runs(Pass::Dead) {
            sweep.remove_dead_code(context.descrs);
        }
        if purpose == Purpose::Result && context.runs(Pass::Defer) {
            sweep.defer_exit_work();
        }
        sweep
    }

    #[inline]
    pub fn keeps(&self, value: Value) -> bool {
        self.fates[value.index()] != Fate::Dead
    }

    /// The label, if this operation hands its operands to the label's outputs.
    #[inline]
    fn feeds_label(&self, at: Value) -> Option<Value> {
        match self.trace[at].opcode {
            Opcode::Label => self.label,
            Opcode::Jump if self.trace.target == Target::Own => self.label,
            _ => None,
        }
    }

    /// The operands of an operation, less those that it hands to dead outputs of the label.
    #[inline]
    fn live_args(&self, at: Value) -> impl Iterator<Item = Operand> {
        let label = self.feeds_label(at);
        let is_live =
            move |index| label.is_none_or(|label| self.keeps(Value::at(label.index() + index)));
        (1..)
            .zip(self.trace.args(at))
            .filter(move |&(index, _)| is_live(index))
            .map(|(_, &arg)| arg)
    }

    /// The swept trace, and which operation each of its own was.
    pub fn copy(&self) -> (Trace, Vec<Value>) {
        let trace = self.trace;
        let mut out = Trace::default();
        (out.target, out.speculative) = (trace.target, trace.speculative);
        let origins: Vec<Value> = trace.values().filter(|&value| self.keeps(value)).collect();
        let mut mapping = Mapping::new(trace);
        let mut pending = self.pending.as_slice();
        let mut args = Operands::new();
        for &at in &origins {
            let op = trace[at];
            args.clear();
            self.live_args(at).for_each(|arg| args.push(mapping.operand(&mut out, arg)));
            let mut detail = op.detail;
            if let Detail::Exit(exit) = detail {
                let count = pending.iter().take_while(|&&(guard, _)| guard == at).count();
                let dropped = pending.split_off(..count).expect("the count is within the list");
                let stores =
                    trace.pending_stores(exit).chain(dropped.iter().map(|&(_, store)| store));
                let copy = mapping.snapshot(&mut out, exit, |operand| operand);
                detail = Detail::Exit(mapping.add_stores(&mut out, copy, stores));
            }
            let copy = out.push(op.opcode, op.ty, &args, detail);
            out.set_deferred(copy, self.fates[at.index()] == Fate::Deferred);
            mapping.bind(at, copy.into());
        }
        (out, origins)
    }
}

/// The frames of an exit that have not been `seen`. Exits share frames, so a walk visits each once.
fn new_frames(
    trace: &Trace,
    exit: SnapshotId,
    seen: &mut [bool],
) -> impl Iterator<Item = SnapshotId> {
    std::iter::successors(Some(exit), |&frame| trace[frame].parent)
        .take_while(|frame| !std::mem::replace(&mut seen[frame.index()], true))
}
