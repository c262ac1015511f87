//! Sends an edge past a join whose test it decides.
//!
//! The join is replayed for that edge alone, which then travels on. So it may pass several joins: those
//! that only hand their parameters to the next, and those that test the same value again.

use holloway_ir::{Block, Class, Opcode, Operand, Trace, Value};

use super::walk::{Walk, Way};
use crate::Pass;
use crate::mapping::body;
use crate::replay::Guards;
use crate::simplify::Flow;

/// How many operations may come before the test of a threaded block.
const MAX_OPERATIONS: usize = 6;
/// How many copies of its stores and guards may be made, over all the edges to it.
const MAX_COPIES: usize = 12;
/// How many edges it may have. Each edge to it searches them.
const MAX_EDGES: usize = 64;
/// How many values may be carried to it.
const MAX_CARRIED: usize = 48;
/// How many blocks one edge may pass.
pub(super) const MAX_PASSED: usize = 8;

fn is_pure(function: &Trace, at: Value) -> bool {
    function[at].opcode.class() == Class::Pure
}

/// Whether an operation can be made once for each edge, and the test be decided before it.
fn is_repeatable(opcode: Opcode) -> bool {
    matches!(opcode.class(), Class::Pure | Class::Store | Class::Guard)
}

impl Walk<'_, '_> {
    /// Whether edges may be threaded through a block. It is settled before any edge arrives there.
    fn is_threaded(&mut self, block: Block) -> bool {
        if let Some(known) = self.waiting[block.index()].is_threaded {
            return known;
        }
        let end = std::iter::successors(Some(block), |&it| self.relays_to(it)).take(MAX_PASSED);
        let is_worth = match end.last().filter(|&end| end != block) {
            Some(end) => self.relays_to(end).is_none() && self.is_threaded(end),
            None => self.is_small_test(block) && self.tests_what_edges_know(block),
        };
        let is_threaded = is_worth && self.can_copy() && self.carried(block).len() <= MAX_CARRIED;
        *self.waiting[block.index()].is_threaded.insert(is_threaded)
    }

    /// If a block does nothing but go to a join, that join. Neither heads a loop.
    fn relays_to(&self, block: Block) -> Option<Block> {
        let [edge] = self.source.edges(block) else { return None };
        let is_relay = self.source[self.source.terminator(block)].opcode == Opcode::Goto
            && body(self.source, block).len() == 0
            && self.cfg.predecessors(edge.to).len() > 1
            && [block, edge.to].iter().all(|&it| self.cfg.loop_headed_by(it).is_none());
        is_relay.then_some(edge.to)
    }

    fn is_small_test(&self, block: Block) -> bool {
        let (source, body) = (self.source, || body(self.source, block));
        let effects = || body().filter(|&at| !is_pure(source, at)).count();
        matches!(source[source.terminator(block)].opcode, Opcode::Branch | Opcode::Switch)
            && self.builder.context.runs(Pass::Thread)
            && source.edges(block).len() <= MAX_EDGES
            && self.cfg.loop_headed_by(block).is_none()
            && body().len() <= MAX_OPERATIONS
            && body().all(|at| is_repeatable(source[at].opcode))
            && effects() * self.waiting[block.index()].pending as usize <= MAX_COPIES
    }

    /// Whether a block tests a parameter that may be a constant, or what an edge brings from a block
    /// that it has passed already.
    fn tests_what_edges_know(&mut self, block: Block) -> bool {
        let (source, cfg) = (self.source, self.cfg);
        let is_tested = |value: Value| {
            let mut tests = body(source, block).filter(|&at| is_pure(source, at));
            source.args(source.terminator(block))[0] == value.into()
                || tests.any(|at| source.args(at).contains(&value.into()))
        };
        let may_be_constant = |index: usize| {
            cfg.predecessors(block).iter().any(|it| {
                let edge = &source.edges(it.block)[it.edge as usize];
                let arg = source.edge_args(it.block, edge)[index];
                let is_relayed = || source.params(it.block).any(|param| arg == param.into());
                arg.is_constant() || self.relays_to(it.block).is_some() && is_relayed()
            })
        };
        source.params(block).enumerate().any(|(index, it)| is_tested(it) && may_be_constant(index))
            || self.threaded_dominator(block).is_some()
                && self.carried(block).into_iter().any(is_tested)
    }

    /// Computes a join for one edge alone, and gives the way on if that edge decides it.
    pub fn thread(&mut self, block: Block, args: &[Operand]) -> Option<Way> {
        if !self.is_threaded(block) {
            return None;
        }
        self.bind_params(block, args);
        if self.relays_to(block).is_some() {
            return Some(Way { from: block, edge: 0 });
        }
        let pure = body(self.source, block).filter(|&at| is_pure(self.source, at));
        pure.for_each(|at| self.replay.compute(&mut self.builder, at));
        let [edge] = self.possible_edges(block)[..] else { return None };
        Some(Way { from: block, edge })
    }

    /// Makes the stores and guards of a block that an edge has been threaded through.
    pub fn repeat_effects(&mut self, block: Block) -> Flow {
        let mut effects = body(self.source, block).filter(|&at| !is_pure(self.source, at));
        effects.try_for_each(|at| self.replay.step(&mut self.builder, at, Guards::Check))
    }

    /// Asks for another round if a join has turned out to test what some of its edges know.
    pub fn note_threading(&mut self, tested: Operand) {
        let (true, Some(tested)) = (self.is_joined, tested.value()) else { return };
        let (builder, out) = (&self.builder, &self.builder.out);
        let recent = out.values().rev().take(MAX_OPERATIONS + 1).map(|at| out[at].opcode);
        let is_small = recent
            .take_while(|&it| is_repeatable(it) || it == Opcode::Output)
            .any(|it| it == Opcode::Output);
        let mut inputs = out.args(tested).iter().filter_map(|arg| arg.value()).chain([tested]);
        self.has_more |= is_small
            && builder.context.runs(Pass::Thread)
            && inputs.any(|input| builder.is_sometimes_constant(input));
    }
}
