//! Removes what no effect and no exit depends on, values that only go round a loop among it.

use holloway_ir::{Class, Descrs, Detail, Opcode, Operand, Purity, Value};

use super::{Fate, Sweep};
use crate::simplify::call_descr;

/// The operations found to be needed, and those among them whose own needs are yet to be found.
struct Marks {
    needed: Vec<bool>,
    unvisited: Vec<Value>,
}

impl Marks {
    #[inline]
    fn need(&mut self, operand: impl Into<Operand>) {
        if let Some(value) = operand.into().value()
            && !std::mem::replace(&mut self.needed[value.index()], true)
        {
            self.unvisited.push(value);
        }
    }
}

impl Sweep<'_> {
    pub(super) fn remove_dead_code(&mut self, descrs: &Descrs) {
        let trace = self.trace;
        let mut marks =
            Marks { needed: vec![false; trace.len()], unvisited: Vec::with_capacity(trace.len()) };
        let mut seen_frames = vec![false; trace.snapshot_count()];
        trace.values().filter(|&at| self.is_root(at, descrs)).for_each(|at| marks.need(at));
        let label_outputs = self
            .label
            .map_or(0..0, |label| label.index() + 1..label.index() + 1 + trace.args(label).len());
        let back_edge = trace.last().filter(|&last| self.feeds_label(last).is_some());
        while let Some(at) = marks.unvisited.pop() {
            if label_outputs.contains(&at.index()) {
                for feeder in self.label.into_iter().chain(back_edge) {
                    marks.need(trace.args(feeder)[at.index() - label_outputs.start]);
                }
            } else if trace[at].opcode == Opcode::Output {
                marks.need(Value::at(at.index() - 1));
            } else if self.feeds_label(at).is_none() {
                trace.args(at).iter().for_each(|&arg| marks.need(arg));
            }
            match trace[at].detail {
                Detail::Call(_) => trace.outputs(at).for_each(|output| marks.need(output)),
                Detail::Exit(exit) => {
                    trace.pending_stores(exit).for_each(|store| marks.need(store));
                    for frame in super::new_frames(trace, exit, &mut seen_frames) {
                        trace.frame_values(frame).iter().for_each(|&value| marks.need(value));
                    }
                }
                _ => {}
            }
        }
        for (fate, needed) in self.fates.iter_mut().zip(marks.needed) {
            if !needed {
                *fate = Fate::Dead;
            }
        }
    }

    /// Whether an operation stays even if nothing uses its value.
    fn is_root(&self, at: Value, descrs: &Descrs) -> bool {
        let op = self.trace[at];
        match op.opcode.class() {
            _ if op.deferred || op.opcode == Opcode::Output || !self.keeps(at) => false,
            Class::Pure | Class::Load => false,
            Class::Call => {
                let effects = &call_descr(self.trace, descrs, at).effects;
                effects.purity != Purity::Elidable || effects.can_panic
            }
            _ => true,
        }
    }
}
