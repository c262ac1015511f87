//! The dominator tree of a function that the builder made.
//!
//! The builder fills blocks in a preorder of that tree, so a block and all that it dominates are one
//! run of operations, and every edge leads onward unless it closes a loop.

use holloway_ir::{Block, Value};

/// A block's place among those of an [`Outline`].
pub(crate) type Rank = usize;

#[derive(Clone, Debug)]
pub(crate) struct Node {
    pub block: Block,
    /// Its first operation.
    pub start: Value,
    /// The first operation after it that it does not dominate.
    pub end: Value,
    /// The entry is its own parent.
    pub parent: Rank,
    /// The start of the innermost loop that it may be in.
    pub header: Option<Value>,
}

/// That of a trace is empty.
#[derive(Clone, Default, Debug)]
pub(crate) struct Outline {
    pub nodes: Vec<Node>,
    /// Whether a loop has several entries. Then some blocks may be unreached, and some dominators missed.
    pub is_irreducible: bool,
}

impl Outline {
    pub fn add(&mut self, block: Block, start: Value, parent: Rank, header: Option<Value>) {
        self.nodes.push(Node { block, start, end: start, parent, header });
    }

    /// Finds the end of each node, given that of the function.
    pub fn close(&mut self, mut end: Value) {
        for rank in (0..self.nodes.len()).rev() {
            let node = &mut self.nodes[rank];
            node.end = node.end.max(std::mem::replace(&mut end, node.start));
            let (reach, parent) = (node.end, node.parent);
            self.nodes[parent].end = self.nodes[parent].end.max(reach);
        }
    }

    pub fn blocks(&self) -> impl DoubleEndedIterator<Item = Block> {
        self.nodes.iter().map(|node| node.block)
    }

    /// The block that holds an operation.
    pub fn rank_of(&self, at: Value) -> Rank {
        self.nodes.partition_point(|node| node.start <= at) - 1
    }

    /// Whether every path to `later` passes `earlier`, or they are the same.
    pub fn dominates(&self, earlier: Value, later: Value) -> bool {
        earlier <= later && (self.nodes.is_empty() || later < self.nodes[self.rank_of(earlier)].end)
    }
}
