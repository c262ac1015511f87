//! Blocks that are replayed more than once: those that edges are threaded through, and peeled loops.
//!
//! A value of such a block then has several images. Where the copies meet again, which is at the blocks
//! outside that they immediately dominate, it is *carried* as if it were one more parameter.

use holloway_ir::{Block, Operand, Value};
use smallvec::SmallVec;

use super::walk::Walk;
use crate::sweep::last_uses;

type Values = SmallVec<[Value; 8]>;

/// All of it is found when it is first wanted.
#[derive(Default)]
pub(super) struct Copies {
    is_allowed: Option<bool>,
    /// A run for each join.
    carried: Vec<Value>,
    /// The position of the last block that uses each value.
    last_uses: Vec<u32>,
}

impl Walk<'_, '_> {
    /// A deferred value cannot be a parameter, and a loop with several entries has no one place for it.
    pub fn can_copy(&mut self) -> bool {
        let (source, cfg, is_irreducible) = (self.source, self.cfg, self.is_irreducible());
        if let Some(is_allowed) = self.copies.is_allowed {
            return is_allowed;
        }
        let is_allowed = !is_irreducible && !source.values().any(|at| source[at].deferred);
        if is_allowed {
            let blocks = cfg.order().iter().enumerate().rev();
            let uses = blocks.flat_map(|(rank, &block)| {
                source.block_values(block).map(move |at| (at, rank as u32))
            });
            let mut last = last_uses(source, uses, |at| source.args(at).iter().copied());
            for (rank, &block) in cfg.order().iter().enumerate() {
                for param in source.params(block) {
                    if let Some(root) = self.aliases.of(param).and_then(Operand::value) {
                        last[root.index()] =
                            last[root.index()].max(last[param.index()]).max(rank as u32);
                    }
                }
            }
            self.copies.last_uses = last;
        }
        *self.copies.is_allowed.insert(is_allowed)
    }

    /// The values that the edges to a join pass besides its parameters.
    pub fn carried(&mut self, join: Block) -> Values {
        // A back edge of a peeled iteration brings only what the loop was entered with.
        if self.copies.is_allowed != Some(true) || self.is_peeling(join) {
            return Values::new();
        }
        let mut unknown: SmallVec<[Block; 4]> = SmallVec::new();
        let mut next = Some(join);
        while let Some(block) = next.filter(|it| self.waiting[it.index()].carried.is_none()) {
            unknown.push(block);
            next = self.threaded_dominator(block);
        }
        unknown.into_iter().rev().for_each(|block| self.find_carried(block));
        self.listed(join).into()
    }

    fn listed(&self, block: Block) -> &[Value] {
        let range = self.waiting[block.index()].carried.clone().expect("it has been found");
        &self.copies.carried[range.start as usize..range.end as usize]
    }

    pub fn threaded_dominator(&self, block: Block) -> Option<Block> {
        self.cfg.idom(block).filter(|it| self.waiting[it.index()].is_threaded == Some(true))
    }

    fn find_carried(&mut self, join: Block) {
        let (source, cfg, mut values) = (self.source, self.cfg, Values::new());
        let dominator = cfg.idom(join).expect("a join is not the entry");
        let left = cfg
            .loop_of(dominator)
            .filter(|&id| self.loops.is_peeled(id) && !cfg.is_in_loop(join, id));
        if let Some(id) = left {
            let dominators = std::iter::successors(Some(dominator), |&block| cfg.idom(block));
            let inside = dominators.take_while(|&block| cfg.is_in_loop(block, id));
            values.extend(inside.flat_map(|block| source.block_values(block)));
        } else if let Some(threaded) = self.threaded_dominator(join) {
            values
                .extend(source.block_values(threaded).chain(self.listed(threaded).iter().copied()));
        }
        let Copies { carried, last_uses, .. } = &mut self.copies;
        let start = carried.len() as u32;
        carried.extend(
            values.into_iter().filter(|it| last_uses[it.index()] as usize >= cfg.position(join)),
        );
        self.waiting[join.index()].carried = Some(start..carried.len() as u32);
    }
}
