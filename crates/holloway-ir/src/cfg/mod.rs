//! The shape of a function: an order of its blocks, their predecessors, dominators and loops.
//!
//! One depth-first [`search`] numbers the blocks. [`dominators`] and [`loops`] work on those numbers,
//! each in O(edges · log blocks) at worst, and without recursion.

mod dominators;
mod loops;
mod search;

use std::mem::replace;
use std::ops::Range;

use crate::{Block, Scratch, Trace, scratch};
use search::{NONE, Search};

/// A loop of one function. Loops are numbered as their headers are ordered, so outer ones first.
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord, Debug)]
pub struct LoopId(u32);

impl LoopId {
    /// The number, for side tables.
    #[inline]
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

/// Blocks that all reach each other. Cycles that avoid the header are loops within this one.
#[derive(Clone, Debug)]
pub struct Loop {
    /// The first of its blocks. No other loop has the same.
    pub header: Block,
    /// The loop just around it.
    pub parent: Option<LoopId>,
    /// Its blocks, with those of the loops within, as a range of [`Cfg::order`].
    pub range: Range<usize>,
    /// 1 for an outermost loop.
    pub depth: u32,
    /// Whether an edge from outside leads to a block other than the header.
    pub is_irreducible: bool,
}

/// An edge, seen from the block that it leads to.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub struct Predecessor {
    /// The block that it leaves.
    pub block: Block,
    /// Which of that block's [edges](Trace::edges) it is.
    pub edge: u32,
}

#[derive(Clone, Debug)]
struct Facts {
    position: u32,
    idom: Option<Block>,
    /// The block and those that it dominates, numbered by a preorder walk of the dominator tree.
    dominated: Range<u32>,
    predecessors: Range<u32>,
    innermost: Option<LoopId>,
}

/// What the edges of a function imply. Blocks that the entry does not reach play no part in it.
#[derive(Clone, Debug)]
pub struct Cfg {
    order: Scratch<Block>,
    facts: Scratch<Facts>,
    predecessors: Scratch<Predecessor>,
    loops: Scratch<Loop>,
}

impl Cfg {
    /// Analyses a function. Only its edges are read, so its blocks may stand in any order.
    pub fn new(function: &Trace) -> Cfg {
        assert!(function.is_function(), "a trace has no blocks");
        let search = Search::new(function);
        let unreached = Facts {
            position: NONE,
            idom: None,
            dominated: NONE..NONE,
            predecessors: 0..0,
            innermost: None,
        };
        let mut cfg = Cfg {
            order: scratch!(Block).with(search.reverse_post_order().map(|node| search[node].block)),
            facts: scratch!(Facts).filled(unreached, function.blocks().len()),
            predecessors: scratch!(Predecessor),
            loops: scratch!(Loop),
        };
        cfg.find_dominators(&search);
        if search.has_cycle {
            cfg.find_loops(&search);
        }
        for (block, position) in cfg.order.iter().zip(0..) {
            cfg.facts[block.index()].position = position;
        }
        cfg.list_predecessors(function, &search);
        cfg
    }

    fn list_predecessors(&mut self, function: &Trace, search: &Search) {
        let mut total = 0;
        for node in search.preorder() {
            self.facts[search[node].block.index()].predecessors = total..total;
            total += search[node].in_degree;
        }
        self.predecessors.resize(total as usize, Predecessor { block: Block::ENTRY, edge: 0 });
        for &block in &self.order {
            for (leaving, edge) in function.edges(block).iter().zip(0..) {
                let listed = &mut self.facts[leaving.to.index()].predecessors;
                self.predecessors[listed.end as usize] = Predecessor { block, edge };
                listed.end += 1;
            }
        }
    }

    /// The reached blocks, in reverse post order, with the blocks of each loop together.
    ///
    /// An edge leads to a later block, unless it leads to the header of a loop that it is in.
    /// Where that leaves a choice, a block's likeliest successor that is not cold comes next.
    #[inline]
    pub fn order(&self) -> &[Block] {
        &self.order
    }

    /// Where a reached block is in the [order](Self::order).
    #[inline]
    pub fn position(&self, block: Block) -> usize {
        debug_assert!(self.is_reached(block), "only a reached block has a position");
        self.facts[block.index()].position as usize
    }

    /// Whether a path leads from the entry to a block.
    #[inline]
    pub fn is_reached(&self, block: Block) -> bool {
        self.facts[block.index()].position != NONE
    }

    /// The edges from reached blocks to this one, by the order of those. So back edges come last.
    #[inline]
    pub fn predecessors(&self, block: Block) -> &[Predecessor] {
        let listed = &self.facts[block.index()].predecessors;
        &self.predecessors[listed.start as usize..listed.end as usize]
    }

    /// The nearest other block that is on every path to this one. The entry has none.
    #[inline]
    pub fn idom(&self, block: Block) -> Option<Block> {
        self.facts[block.index()].idom
    }

    /// Whether both are reached, and `a` is on every path to `b`. A block dominates itself.
    #[inline]
    pub fn dominates(&self, a: Block, b: Block) -> bool {
        self.facts[a.index()].dominated.contains(&self.facts[b.index()].dominated.start)
    }

    /// Puts every block after its dominators and those that are not reached last, but otherwise
    /// keeps their order. That is an order for the arena. `blocks` names none twice.
    pub fn dominators_first(&self, blocks: impl Iterator<Item = Block>) -> Vec<Block> {
        let mut order = Vec::with_capacity(self.facts.len());
        let mut is_placed = vec![false; self.facts.len()];
        let mut unreached = Vec::new();
        for block in blocks {
            let start = order.len();
            if self.is_reached(block) {
                let upward = std::iter::successors(Some(block), |&block| self.idom(block));
                order.extend(upward.take_while(|it| !replace(&mut is_placed[it.index()], true)));
                order[start..].reverse();
            } else {
                unreached.push(block);
            }
        }
        order.append(&mut unreached);
        order
    }

    /// Every loop, by [number](LoopId::index).
    #[inline]
    pub fn loops(&self) -> &[Loop] {
        &self.loops
    }

    /// The innermost loop that a block is in.
    #[inline]
    pub fn loop_of(&self, block: Block) -> Option<LoopId> {
        self.facts[block.index()].innermost
    }

    /// The loop whose header a block is.
    #[inline]
    pub fn loop_headed_by(&self, block: Block) -> Option<LoopId> {
        self.loop_of(block).filter(|&id| self[id].header == block)
    }

    /// Whether a block is in a loop, or in one within it.
    #[inline]
    pub fn is_in_loop(&self, block: Block, id: LoopId) -> bool {
        self[id].range.contains(&(self.facts[block.index()].position as usize))
    }

    /// How many loops a block is in.
    #[inline]
    pub fn depth(&self, block: Block) -> u32 {
        self.loop_of(block).map_or(0, |id| self[id].depth)
    }
}

impl std::ops::Index<LoopId> for Cfg {
    type Output = Loop;

    #[inline]
    fn index(&self, id: LoopId) -> &Loop {
        &self.loops[id.index()]
    }
}
