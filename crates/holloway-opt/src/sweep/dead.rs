//! Removes what no effect and no exit depends on. That includes values that only go round a loop, and
//! objects that are only stored to.

use holloway_ir::{Class, Detail, Opcode, Operand, Purity, Value};

use super::{Fate, Seen, Sweep};
use crate::Pass;
use crate::location::{allocation_of, object_descr};
use crate::simplify::call_descr;

/// The operations found to be needed, and those among them whose own needs are yet to be found.
struct Marks {
    needed: Vec<bool>,
    unvisited: Vec<Value>,
    /// A list from each allocation through the writes to it, which are needed if it is.
    next_write: Vec<Option<Value>>,
}

impl Marks {
    #[inline(always)]
    fn need(&mut self, operand: impl Into<Operand>) {
        if let Some(value) = operand.into().value()
            && !self.needed[value.index()]
        {
            self.needed[value.index()] = true;
            self.unvisited.push(value);
        }
    }

    fn link(&mut self, allocation: Value, write: Value) {
        if self.next_write.is_empty() {
            self.next_write = vec![None; self.needed.len()];
        }
        self.next_write[write.index()] = self.next_write[allocation.index()].replace(write);
    }
}

impl Sweep<'_> {
    pub(super) fn remove_dead_code(&mut self) {
        if !self.context.runs(Pass::Dead) {
            return;
        }
        let (trace, mut marks, mut seen) = (self.trace, self.roots(), Seen::new(self.trace));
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
                Detail::Exit(exit) => seen.visit(trace, exit, |value| marks.need(value)),
                Detail::New(_) | Detail::Memory(_) => {
                    if let Some(&Some(write)) = marks.next_write.get(at.index()) {
                        marks.need(write);
                    }
                }
                Detail::None => {}
            }
        }
        for (fate, needed) in self.fates.iter_mut().zip(marks.needed) {
            if !needed {
                *fate = Fate::Dead;
            }
        }
    }

    /// Marks the operations that stay even if nothing uses their values.
    fn roots(&self) -> Marks {
        let (trace, descrs) = (self.trace, self.context.descrs);
        let (needed, unvisited) = (vec![false; trace.len()], Vec::with_capacity(trace.len()));
        let mut marks = Marks { needed, unvisited, next_write: Vec::new() };
        let can_go = |&allocation: &Value| {
            self.context.runs(Pass::Virtuals) && !object_descr(trace, descrs, allocation).is_special
        };
        for at in trace.values() {
            let op = trace[at];
            match (op.opcode.class(), op.opcode) {
                (Class::Pure | Class::Load, _) | (_, Opcode::Output) => {}
                _ if op.deferred || !self.keeps(at) => {}
                (_, Opcode::New | Opcode::NewArray) if can_go(&at) => {}
                (_, Opcode::Store | Opcode::CopyItems) => {
                    match allocation_of(trace, trace.args(at)[0]).filter(can_go) {
                        Some(allocation) => marks.link(allocation, at),
                        None => marks.need(at),
                    }
                }
                (Class::Call, _) => {
                    let effects = &call_descr(trace, descrs, at).effects;
                    if effects.purity != Purity::Elidable || effects.can_panic {
                        marks.need(at);
                    }
                }
                _ => marks.need(at),
            }
        }
        marks
    }
}
