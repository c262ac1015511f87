//! How long what the rewrite has learnt stays true.
//!
//! An *era* is the code that is reached from one collection point, and only from there, before the next.
//! It goes on into a block whose predecessors all end in it. Any other block starts an era of its own,
//! as does each that a later block leads to, so no era holds a cycle. A fact is stamped with its era and
//! its block. Nothing has to be copied at a branch or forgotten at a join: it is enough to compare stamps.

use holloway_ir::{Block, Cfg};

#[derive(Clone, Copy, PartialEq, Eq)]
struct Era(u32);

/// A point of the source, as far as facts can tell points apart.
#[derive(Clone, Copy)]
pub(super) struct Stamp {
    era: Era,
    block: Block,
}

/// Where the rewrite is.
pub(super) struct Calendar<'a> {
    cfg: Option<&'a Cfg>,
    now: Stamp,
    latest: Era,
    /// The era in which each block ends, once it has been rewritten.
    ends: Vec<Option<Era>>,
}

impl<'a> Calendar<'a> {
    pub fn new(cfg: Option<&'a Cfg>, blocks: usize) -> Self {
        let now = Stamp { era: Era(0), block: Block::ENTRY };
        Calendar { cfg, now, latest: now.era, ends: vec![None; blocks] }
    }

    pub fn now(&self) -> Stamp {
        self.now
    }

    /// Notes that a collection may come here.
    pub fn begin_era(&mut self) {
        self.latest.0 += 1;
        self.now.era = self.latest;
    }

    /// Goes on from the end of one block to the start of another.
    pub fn enter(&mut self, block: Block) {
        self.ends[self.now.block.index()] = Some(self.now.era);
        self.now.block = block;
        let predecessors = self.cfg.expect("only a function has blocks").predecessors(block);
        let mut eras = predecessors.iter().map(|edge| self.ends[edge.block.index()]);
        match eras.next().flatten().filter(|&first| eras.all(|era| era == Some(first))) {
            Some(shared) => self.now.era = shared,
            None => self.begin_era(),
        }
    }

    /// Whether every path to here has passed an earlier point.
    pub fn has_passed(&self, then: Stamp) -> bool {
        self.cfg.is_none_or(|cfg| cfg.dominates(then.block, self.now.block))
    }

    /// The same, with no collection since.
    pub fn is_current(&self, then: Stamp) -> bool {
        then.era == self.now.era && self.has_passed(then)
    }
}
