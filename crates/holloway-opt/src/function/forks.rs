//! What becomes of a `branch` or a `switch`: a `goto`, a guard, or a test with fewer edges.

use holloway_ir::Opcode::{self, *};
use holloway_ir::{Block, Class, Operand, Type, Value};
use smallvec::SmallVec;

use super::walk::{Walk, Way};
use crate::Pass;
use crate::mapping::body;

/// Through how many blocks, each with how many pure operations, an edge may lead to a failure.
const MAX_HOPS: usize = 4;
const MAX_EXIT_WORK: usize = 12;
/// Up to how many cases the last edge of a `switch` learns that its value is none of them.
const MAX_EXCLUDED: usize = 8;

type Edges = SmallVec<[usize; 8]>;

impl Walk<'_, '_> {
    fn tested(&mut self, block: Block) -> Operand {
        self.replay.operand(&mut self.builder, self.source.args(self.source.terminator(block))[0])
    }

    /// The edges of a `branch` or `switch` that may be taken.
    pub fn possible_edges(&mut self, block: Block) -> Edges {
        let (tested, edges) = (self.tested(block), self.source.edges(block));
        let builder = &mut self.builder;
        if self.source[self.source.terminator(block)].opcode == Branch {
            let decided = builder.passes(GuardTrue, &[tested]);
            return (0..2).filter(|&edge| decided != Some(edge == 1)).collect();
        }
        let (ty, last) = (builder.out.type_of(tested), edges.len() - 1);
        let mut possible = Edges::new();
        for (index, case) in edges.iter().map_while(|edge| edge.case).enumerate() {
            let case = builder.int(ty, case);
            match builder.passes(GuardValue, &[tested, case]) {
                Some(true) => return Edges::from_slice(&[index]),
                Some(false) => {}
                None => possible.push(index),
            }
        }
        let (min, max) = builder.range(tested).signed();
        let is_within =
            |&&edge: &&usize| edges[edge].case.is_some_and(|it| (min..=max).contains(&it));
        if possible.iter().filter(is_within).count() as u64 <= max.abs_diff(min) {
            possible.push(last);
        }
        possible
    }

    /// Adds what holds on an edge of a `branch` or `switch`.
    pub fn learn(&mut self, way: Way) {
        let (source, tested) = (self.source, self.tested(way.from));
        let (edges, ty) = (source.edges(way.from), self.builder.out.type_of(tested));
        match (source[source.terminator(way.from)].opcode, edges[way.edge].case) {
            (Branch, _) => self.builder.learn_guard(taken_if(way.edge == 0), &[tested]),
            (_, Some(case)) => {
                let case = self.builder.int(ty, case);
                self.builder.learn_guard(GuardValue, &[tested, case]);
            }
            (_, None) => {
                for case in edges.iter().map_while(|edge| edge.case).take(MAX_EXCLUDED) {
                    self.builder.learn_other_than(tested, case);
                }
            }
        }
    }

    /// Replays the `branch` or `switch` that ends a block. Gives the one way on, if there is just one.
    pub fn fork(&mut self, from: Block) -> Option<Way> {
        let (possible, edges) = (self.possible_edges(from), self.source.edges(from));
        let mut kept = possible.iter().peekable();
        for edge in (0..edges.len()).filter(|edge| kept.next_if_eq(&edge).is_none()) {
            self.kill(Way { from, edge });
        }
        let (mut tested, way) = (self.tested(from), |edge| Way { from, edge });
        let mut opcode = Switch;
        match possible[..] {
            [only] => return Some(way(only)),
            [first, second] => {
                self.note_threading(tested);
                if let Some(case) = edges[first].case {
                    let case = self.builder.int(self.builder.out.type_of(tested), case);
                    tested = self.builder.pure(IntEq, Type::I32, &[tested, case]);
                }
                for (failing, other) in [(second, first), (first, second)] {
                    if self.only_fails(way(failing)) {
                        return self.guard(
                            taken_if(other == first),
                            tested,
                            way(failing),
                            way(other),
                        );
                    }
                }
                opcode = Branch;
                tested = self.builder.repeat_comparison(GuardTrue, &[tested]).unwrap_or(tested);
            }
            _ => self.note_threading(tested),
        }
        let out = &mut self.builder.out;
        let ways: SmallVec<[_; 2]> =
            possible.iter().rev().map(|&edge| (way(edge), out.new_block())).collect();
        let has_case = |way: Way| opcode == Switch && way.edge != ways[0].0.edge;
        let edge = |&(way, block): &(Way, Block)| {
            (edges[way.edge].case.filter(|_| has_case(way)), (block, &[][..]))
        };
        out.end(opcode, Some(tested), ways.iter().rev().map(edge));
        self.push_fork(ways);
        None
    }

    /// The first operation of a block that does more than compute.
    fn first_effect(&self, block: Block) -> Option<Value> {
        let is_pure = |&at: &Value| {
            self.source[at].opcode.class() == Class::Pure && !self.source[at].deferred
        };
        let mut values = body(self.source, block).chain([self.source.terminator(block)]);
        values.by_ref().take(MAX_EXIT_WORK).find(|at| !is_pure(at))
    }

    fn only_fails(&self, way: Way) -> bool {
        let mut block = self.destination(way);
        for _ in 0..if self.builder.context.runs(Pass::Exits) { MAX_HOPS } else { 0 } {
            let effect =
                self.first_effect(block).filter(|_| self.cfg.loop_headed_by(block).is_none());
            match effect.map(|at| self.source[at].opcode) {
                Some(Goto) => block = self.source.edges(block)[0].to,
                opcode => return opcode == Some(GuardAlwaysFails),
            }
        }
        false
    }

    /// Adds a guard that leaves as the `failing` edge would. Gives the `other`.
    fn guard(&mut self, opcode: Opcode, tested: Operand, failing: Way, other: Way) -> Option<Way> {
        let (bindings, mut way, mut is_shared) = (self.replay.mapping.mark(), failing, false);
        let failure = loop {
            let (block, args) = (self.destination(way), self.arguments(way));
            let effect = self.first_effect(block).expect("the block only fails");
            is_shared |= self.cfg.predecessors(block).len() > 1;
            self.bind_params(block, &args);
            body(self.source, block)
                .take_while(|&at| at < effect)
                .for_each(|at| self.replay.compute(&mut self.builder, at));
            match self.source[effect].opcode {
                Goto => way = Way { from: block, edge: 0 },
                _ => break effect,
            }
        };
        let checked =
            self.builder.check(opcode, &[tested], |builder| self.replay.exit(builder, failure));
        if is_shared {
            self.replay.mapping.return_to(bindings);
        }
        self.kill(failing);
        if checked.is_err() {
            self.builder.out.close();
            self.kill(other);
            return None;
        }
        if self.source[self.source.terminator(other.from)].opcode == Switch {
            self.learn(other);
        }
        Some(other)
    }
}

/// The guard that passes when a branch takes its first edge, or else its second.
fn taken_if(is_first: bool) -> Opcode {
    if is_first { GuardTrue } else { GuardFalse }
}
