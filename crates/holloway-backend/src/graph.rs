//! A function's blocks by their positions in its order, which is how machine instructions name them.

use holloway_ir::{Block, Cfg, Loop, LoopId, Opcode, Scratch, Trace, Value, scratch};

pub struct Graph<'a> {
    pub cfg: &'a Cfg,
    cold: Scratch<bool>,
}

impl<'a> Graph<'a> {
    /// A block is cold if it says so, if it gives up, or if only cold blocks lead to it.
    pub fn new(function: &Trace, cfg: &'a Cfg) -> Self {
        let mut cold = scratch!(bool).with_room(cfg.order().len());
        cold.push(false);
        for &block in &cfg.order()[1..] {
            let fails = |at: Value| function[at].opcode == Opcode::GuardAlwaysFails;
            let gives_up =
                function.edges(block).is_empty() && function.block_values(block).any(fails);
            let ways_in = cfg.predecessors(block).iter();
            let is_behind_cold =
                ways_in.filter_map(|it| cold.get(cfg.position(it.block))).all(|&c| c);
            cold.push(function.is_cold(block) || gives_up || is_behind_cold);
        }
        Graph { cfg, cold }
    }

    fn block(&self, position: u32) -> Block {
        self.cfg.order()[position as usize]
    }

    pub fn is_cold(&self, block: u32) -> bool {
        self.cold[block as usize]
    }

    pub fn depth(&self, block: u32) -> u32 {
        self.cfg.depth(self.block(block))
    }

    /// The innermost loop that a block is in.
    pub fn loop_of(&self, block: u32) -> Option<LoopId> {
        self.cfg.loop_of(self.block(block))
    }

    pub fn loop_headed_by(&self, block: u32) -> Option<&'a Loop> {
        self.cfg.loop_headed_by(self.block(block)).map(|id| &self.cfg[id])
    }

    /// Whether a loop has no other within it.
    pub fn is_innermost(&self, id: LoopId) -> bool {
        self.cfg.loops().get(id.index() + 1).is_none_or(|next| next.parent != Some(id))
    }

    pub fn idom(&self, block: u32) -> Option<u32> {
        self.cfg.idom(self.block(block)).map(|idom| self.cfg.position(idom) as u32)
    }

    pub fn dominates(&self, above: u32, below: u32) -> bool {
        self.cfg.dominates(self.block(above), self.block(below))
    }

    pub fn is_join(&self, block: u32) -> bool {
        self.cfg.predecessors(self.block(block)).len() > 1
    }

    /// The earliest block with an edge to this one.
    pub fn first_predecessor(&self, block: u32) -> Option<u32> {
        let first = self.cfg.predecessors(self.block(block)).first();
        first.map(|it| self.cfg.position(it.block) as u32)
    }
}
