//! The backward walks, which decide the [`Fate`] of each operation, and the copy that obeys them.

mod dead;
mod defer;
mod stores;

use std::mem::replace;

use holloway_ir::{Detail, Opcode, Operand, SnapshotId, Target, Trace, Value};

pub(crate) use stores::reads_header;

use crate::mapping::{Mapping, Operands, with_groups};
use crate::simplify::Builder;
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
    pub trace: &'t Trace,
    context: Context<'t>,
    label: Option<Value>,
    fates: Vec<Fate>,
    /// Each guard that must make a dropped store, with that store, in order.
    pending: Vec<(Value, Value)>,
}

impl<'t> Sweep<'t> {
    fn start(trace: &'t Trace, context: Context<'t>) -> Self {
        let fate = |value: Value| if trace[value].deferred { Fate::Deferred } else { Fate::Runs };
        let fates = trace.values().map(fate).collect();
        Sweep { trace, context, label: trace.label(), fates, pending: Vec::new() }
    }

    /// Finds what is needless in a builder's trace.
    pub fn new(builder: &'t Builder, purpose: Purpose) -> Self {
        let (trace, context) = (&builder.out, builder.context);
        let mut sweep = Sweep::start(trace, context);
        for store in &builder.objects.overwritten {
            sweep.fates[store.index()] = Fate::Dead;
        }
        if context.runs(Pass::Stores) {
            sweep.drop_overwritten_stores(purpose);
        }
        if purpose == Purpose::Result {
            for value in trace.values() {
                use Opcode::{AssumeClass, AssumeFalse, AssumeTrue};
                if matches!(trace[value].opcode, AssumeTrue | AssumeFalse | AssumeClass) {
                    sweep.fates[value.index()] = Fate::Dead;
                }
            }
        }
        sweep.remove_dead_code();
        sweep
    }

    /// Finds the dead code alone.
    pub fn of_dead_code(trace: &'t Trace, context: Context<'t>) -> Self {
        let mut sweep = Sweep::start(trace, context);
        sweep.remove_dead_code();
        sweep
    }

    #[inline]
    pub fn fate(&self, value: Value) -> Fate {
        self.fates[value.index()]
    }

    /// The stores that were dropped before this guard, and that it must make.
    pub fn dropped_at(&self, guard: Value) -> impl Iterator<Item = Value> {
        let later = &self.pending[self.pending.partition_point(|&(at, _)| at < guard)..];
        later.iter().take_while(move |&&(at, _)| at == guard).map(|&(_, store)| store)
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
    pub fn live_args(&self, at: Value) -> impl Iterator<Item = Operand> {
        let label = self.feeds_label(at);
        let is_live =
            move |index| label.is_none_or(|label| self.keeps(Value::at(label.index() + index)));
        (1..)
            .zip(self.trace.args(at))
            .filter(move |&(index, _)| is_live(index))
            .map(|(_, &arg)| arg)
    }

    /// The swept trace, and which operation each of its own was.
    pub fn finish(mut self) -> (Trace, Vec<Value>) {
        if self.context.runs(Pass::Defer) {
            self.defer_exit_work();
        }
        let trace = self.trace;
        let mut out = Trace::default();
        (out.target, out.speculative) = (trace.target, trace.speculative);
        let origins: Vec<Value> = trace.values().filter(|&value| self.keeps(value)).collect();
        let mut mapping = Mapping::new(trace);
        let mut args = Operands::new();
        for &at in &origins {
            let op = trace[at];
            args.clear();
            self.live_args(at).for_each(|arg| args.push(mapping.operand(&mut out, arg)));
            let mut detail = op.detail;
            if let Detail::Exit(exit) = detail {
                let copy = mapping.snapshot(&mut out, exit, |operand| operand);
                let mut groups = mapping.groups(&mut out, exit);
                let mut dropped = self.dropped_at(at).peekable();
                if dropped.peek().is_some() {
                    groups.push(out.store_group(dropped.map(|store| mapping.value(store))));
                }
                detail = Detail::Exit(with_groups(&mut out, copy, &groups));
            }
            let copy = out.push(op.opcode, op.ty, &args, detail);
            out.set_deferred(copy, self.fates[at.index()] == Fate::Deferred);
            mapping.bind(at, copy.into());
        }
        (out, origins)
    }
}

/// The parts of exits that a walk has seen. Exits share them, and each is visited once.
struct Seen {
    frames: Vec<bool>,
    groups: Vec<bool>,
}

impl Seen {
    fn new(trace: &Trace) -> Seen {
        Seen {
            frames: vec![false; trace.snapshot_count()],
            groups: vec![false; trace.group_count()],
        }
    }

    /// Visits the values and stores of an exit, but for the parts that it shares with one seen before.
    #[inline]
    fn visit(&mut self, trace: &Trace, exit: SnapshotId, mut visit: impl FnMut(Operand)) {
        let frames = std::iter::successors(Some(exit), |&frame| trace[frame].parent);
        for frame in frames.take_while(|frame| !replace(&mut self.frames[frame.index()], true)) {
            trace.frame_values(frame).iter().for_each(|&value| visit(value));
        }
        for &group in trace.pending_groups(exit) {
            if !replace(&mut self.groups[group.index()], true) {
                trace.group(group).iter().for_each(|&store| visit(store.into()));
            }
        }
    }
}
