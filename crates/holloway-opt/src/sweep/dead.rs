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

/// A list from each output of a label or block through the operands that are handed to it.
#[derive(Default)]
struct Feeders {
    first: Vec<Option<u32>>,
    links: Vec<(Operand, Option<u32>)>,
}

impl Feeders {
    fn of(&self, output: Value) -> impl Iterator<Item = Operand> {
        let link = |index: Option<u32>| index.map(|index| self.links[index as usize]);
        let first = link(self.first.get(output.index()).copied().flatten());
        std::iter::successors(first, move |&(_, next)| link(next)).map(|(operand, _)| operand)
    }
}

impl Sweep<'_> {
    fn feeders(&self) -> Feeders {
        let (trace, mut feeders) = (self.trace, Feeders::default());
        feeders.links.reserve(self.outline.nodes.len());
        let ends = self.outline.blocks().map(|block| trace.terminator(block));
        for at in ends
            .chain(self.label.into_iter().flat_map(|label| trace.last().into_iter().chain([label])))
        {
            let Some(receiver) = self.feeds_label(at) else { continue };
            for (output, &arg) in (receiver.index() + 1..).zip(trace.args(at)) {
                if feeders.first.is_empty() {
                    feeders.first = vec![None; trace.len()];
                }
                let next = feeders.first[output].replace(feeders.links.len() as u32);
                feeders.links.push((arg, next));
            }
        }
        feeders
    }

    pub(super) fn remove_dead_code(&mut self) {
        if !self.context.runs(Pass::Dead) {
            return;
        }
        let (trace, mut marks, mut seen) = (self.trace, self.roots(), Seen::new(self.trace));
        let feeders = self.feeders();
        while let Some(at) = marks.unvisited.pop() {
            if trace[at].opcode == Opcode::Output {
                let mut fed = feeders.of(at).peekable();
                if fed.peek().is_none() {
                    marks.need(Value::at(at.index() - 1));
                }
                fed.for_each(|arg| marks.need(arg));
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
