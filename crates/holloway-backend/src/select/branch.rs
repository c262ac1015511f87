//! The ends of a function's blocks.

use holloway_ir::{Edge, Opcode, Operand, Value};
use smallvec::SmallVec;

use super::{INT, Select, Selector};
use crate::decision::{Case, EdgeIndex, decide};
use crate::location::Class;
use crate::mir::{Arg, Role};
use crate::op::{Op, Switch};
use crate::target::Target;

impl<T: Target> Selector<'_, '_, T>
where
    Self: Select<Cond = T::Cond>,
{
    pub(super) fn terminator(&mut self, at: Value) {
        let args = self.cx.trace.args(at);
        match self.cx.trace[at].opcode {
            Opcode::Goto => self.cx.emit_branch(Op::Goto, &[]),
            Opcode::Branch => {
                let (holds, args) = self.branch_condition(self.test(args[0]));
                self.cx.emit_branch(Op::Branch(holds), &args);
            }
            Opcode::Switch => self.switch(args),
            opcode => unreachable!("{} has no edges", opcode.name()),
        }
    }

    fn switch(&mut self, operands: &[Operand]) {
        let (tested, edges) = (operands[0], self.cx.edges());
        let is_split = self.cx.class(tested) != Class::Int;
        let steps = self.cx.decisions();
        let start = steps.len();
        decide(steps, &cases(edges, operands), edges.len() as EdgeIndex - 1, is_split);
        let needs_temporaries = steps[start..].iter().any(|step| step.needs_temporaries());
        let (start, end) = (start as u32, steps.len() as u32);

        let (ty, low, high) = match is_split {
            true => (self.cx.word(), self.widened(tested), Some(self.high_word(tested))),
            false => (self.ty(tested), self.cx.source(tested), None),
        };
        let words = [low].into_iter().chain(high).map(|word| Arg::new(Role::Late, word, INT));
        let mut args: SmallVec<[Arg; 4]> = words.collect();
        if needs_temporaries {
            args.extend([(); 2].map(|()| Arg::new(Role::Temp, self.cx.new_var(), INT)));
        }
        self.cx.emit_branch(Op::Switch(Switch { ty, is_split, start, end }), &args);
    }
}

/// The cases in ascending order, but for those that the last edge would do for. Neighbours that
/// lead to the same block with the same arguments share the likeliest of their edges.
fn cases(edges: &[Edge], operands: &[Operand]) -> Vec<Case> {
    let destination = |edge: &Edge| (edge.to, &operands[edge.arg_range()]);
    let otherwise = edges.last().map(destination);
    let own = edges.iter().zip(0..).filter(|(edge, _)| Some(destination(edge)) != otherwise);
    let mut cases: Vec<Case> = own
        .map(|(it, edge)| Case { value: it.case.expect("only the last edge has no case"), edge })
        .collect();
    cases.sort_unstable_by_key(|case| case.value);
    let of = |case: &Case| destination(&edges[case.edge as usize]);
    for alike in cases.chunk_by_mut(|a, b| of(a) == of(b)) {
        let likeliest = alike.iter().map(|case| case.edge).min().expect("a chunk is not empty");
        alike.iter_mut().for_each(|case| case.edge = likeliest);
    }
    cases
}
