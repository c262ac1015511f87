//! The range of a loop's parameter, where its back edges only keep it, set it, or step it without wrapping.

use holloway_ir::Opcode::*;
use holloway_ir::{Kind, LoopId, Operand, Value};

use super::walk::{Walk, Way};
use crate::Pass;
use crate::range::{Draft, Orders, Range};
use crate::replay::guard_after;

/// How many dominators of a back edge are searched for the test that bounds a counter.
const MAX_DOMINATORS: usize = 32;

impl Walk<'_, '_> {
    /// What holds of a parameter in every iteration, if `first` is its image in the first.
    pub fn range_in_loop(&self, id: LoopId, param: Value, first: Operand) -> Option<Range> {
        if self.source.type_of(param.into()).kind() != Kind::Int
            || !self.builder.context.runs(Pass::Ranges)
        {
            return None;
        }
        let mut starts = Some(self.builder.range(first)).filter(|range| !range.is_full())?;
        let (mut rises, mut falls) = (false, false);
        for (way, next) in self.next_values(id, param).filter(|&(_, next)| next != param.into()) {
            match self.source.constant(next) {
                Some(constant) => starts = starts.join(&Range::of_constant(constant)),
                None if self.direction(id, way, param, next.value()?)? => rises = true,
                None => falls = true,
            }
        }
        let ((min, max), all) = (starts.bounds(true), Range::full(starts.width()).bounds(true));
        let bounds = (if falls { all.0 } else { min }, if rises { all.1 } else { max });
        if rises || falls {
            Draft::new(starts.width()).between(true, bounds).settle()
        } else {
            Some(starts)
        }
    }

    /// Whether `next` is above a parameter or below it, if it is one step away and cannot have wrapped.
    fn direction(&self, id: LoopId, way: Way, param: Value, next: Value) -> Option<bool> {
        let (source, opcode) = (self.source, self.source[next].opcode);
        let &[base, step] = source.args(next) else { return None };
        let step =
            source.constant(step).filter(|_| self.aliases.root(base) == param.into())?.signed();
        let rises = match opcode {
            IntAdd | IntAddOvf => step >= 0,
            IntSub | IntSubOvf => step < 0,
            _ => return None,
        };
        let is_checked = opcode.unchecked().is_some()
            && guard_after(source, next)
                .is_some_and(|guard| source[guard].opcode == GuardNoOverflow);
        let room = if rises { Orders::less(true) } else { Orders::less(true).swapped() };
        (is_checked || (step.unsigned_abs() == 1 && self.is_tested(id, way, param, room)))
            .then_some(rises)
    }

    /// Whether a branch on the way to a back edge has found a parameter in these orders to anything.
    fn is_tested(&self, id: LoopId, back: Way, param: Value, orders: Orders) -> bool {
        let cfg = self.cfg;
        let dominators = std::iter::successors(Some(back.from), |&block| cfg.idom(block));
        let inside = dominators.take_while(|&block| block != cfg[id].header).take(MAX_DOMINATORS);
        let only_way = |block| match cfg.predecessors(block) {
            [only] => Some(Way { from: only.block, edge: only.edge as usize }),
            _ => None,
        };
        let mut ways = inside.filter_map(only_way).chain([back]);
        ways.any(|way| self.orders_on(way, param).is_some_and(|found| found.implies(orders)))
    }

    fn orders_on(&self, way: Way, param: Value) -> Option<Orders> {
        let (source, last) = (self.source, self.source.terminator(way.from));
        let flag = source.args(last).first()?.value().filter(|_| source[last].opcode == Branch)?;
        let orders = Orders::of(source[flag].opcode)?;
        let orders = if way.edge == 0 { orders } else { !orders };
        let side =
            source.args(flag).iter().position(|&arg| self.aliases.root(arg) == param.into())?;
        Some(if side == 0 { orders } else { orders.swapped() })
    }
}
