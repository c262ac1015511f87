//! Blocks and edges, which make a [`Trace`] a whole *function*.
//!
//! A block is a run of operations. The entry starts with the inputs, and any other with a `block`
//! whose outputs are its parameters. Each ends in `goto`, `branch`, `switch` or `finish`.
//! A block stands after those that dominate it, so a value still comes before its uses.
//!
//! The arguments of a block's edges are operands of its last operation, after the tested value.
//! Whatever only counts or renames operands therefore treats a function as it does a trace.

use std::ops::Range;

use crate::trace::Span;
use crate::{Cfg, Detail, Opcode, Operand, Trace, Type, Value};

/// A block of one function.
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord, Debug)]
pub struct Block(u32);

impl Block {
    /// The block that takes the inputs. No edge leads to it.
    pub const ENTRY: Block = Block(0);

    /// The block with this number.
    #[inline]
    pub fn at(index: usize) -> Block {
        Block(index as u32)
    }

    /// The number, for side tables.
    #[inline]
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

/// A way out of a block.
#[derive(Clone, Copy, Debug)]
pub struct Edge {
    /// Where it leads.
    pub to: Block,
    /// The value for which a `switch` takes it. The last edge is for all others, and has none.
    pub case: Option<i64>,
    /// Which operands of the block's last operation it passes.
    args: (u32, u32),
}

impl Edge {
    /// Which operands of the block's last operation it passes.
    #[inline]
    pub fn arg_range(&self) -> Range<usize> {
        self.args.0 as usize..self.args.1 as usize
    }
}

/// An edge that is yet to be made: a block, and an operand for each of its parameters.
pub type Destination<'a> = (Block, &'a [Operand]);

#[derive(Clone, Default, Debug)]
struct BlockData {
    ops: Range<u32>,
    edges: Span,
    is_cold: bool,
}

/// The arenas of a function's blocks. A plain trace has none.
#[derive(Clone, Default, Debug)]
pub(crate) struct Flow {
    blocks: Vec<BlockData>,
    edges: Vec<Edge>,
    open: Option<Block>,
}

impl Flow {
    pub(crate) fn sized_like(model: &Flow) -> Flow {
        let blocks = Vec::with_capacity(model.blocks.len() + model.edges.len());
        Flow { blocks, edges: Vec::with_capacity(2 * model.edges.len()), open: None }
    }

    pub(crate) fn edge_count(&self) -> usize {
        self.edges.len()
    }
}

impl Trace {
    /// An empty function, whose entry is open.
    pub fn function() -> Trace {
        let mut function = Trace::default();
        function.become_function();
        function
    }

    /// A function of so many empty blocks, with room for so many edges and the operations of `model`.
    /// It takes over the constants of that, whose constant operands are from now on its own.
    pub fn function_for(model: &mut Trace, blocks: usize, edges: usize) -> Trace {
        let mut function = model.successor(blocks);
        function.flow = Flow {
            blocks: vec![BlockData::default(); blocks],
            edges: Vec::with_capacity(edges),
            open: Some(Block::ENTRY),
        };
        function
    }

    /// Makes all that is here so far the start of a function's entry.
    pub fn become_function(&mut self) {
        assert!(!self.is_function(), "it is a function already");
        self.flow.open = Some(self.new_block());
    }

    /// Whether this has blocks. If so it has no label and no jump.
    #[inline]
    pub fn is_function(&self) -> bool {
        !self.flow.blocks.is_empty()
    }

    /// Names a block, which edges may lead to before it is opened.
    pub fn new_block(&mut self) -> Block {
        self.flow.blocks.push(BlockData::default());
        Block::at(self.flow.blocks.len() - 1)
    }

    /// Starts a block, and gives its parameters. Operations are appended to it until it is ended.
    #[inline]
    pub fn open(
        &mut self,
        block: Block,
        params: &[Type],
    ) -> impl ExactSizeIterator<Item = Value> + Clone + use<> {
        assert!(self.flow.open.is_none(), "the block before has been ended");
        assert!(!self.is_filled(block), "a block is opened once");
        let start = self.push(Opcode::Block, None, &[], Detail::None);
        self.flow.blocks[block.index()].ops = start.index() as u32..start.index() as u32;
        self.flow.open = Some(block);
        for &ty in params {
            self.output(ty);
        }
        self.outputs(start)
    }

    /// The block that operations are being appended to.
    #[inline]
    pub fn open_block(&self) -> Option<Block> {
        self.flow.open
    }

    /// Ends the open block with a `goto`.
    pub fn goto(&mut self, to: Destination) -> Value {
        self.end(Opcode::Goto, None, [(None, to)])
    }

    /// Ends the open block with a `branch`, which takes its first edge unless `condition` is 0.
    pub fn branch(&mut self, condition: Operand, yes: Destination, no: Destination) -> Value {
        self.end(Opcode::Branch, Some(condition), [(None, yes), (None, no)])
    }

    /// Ends the open block with a `switch`. The cases are distinct, and signed as constants are.
    pub fn switch<'a>(
        &mut self,
        value: Operand,
        cases: impl IntoIterator<Item = (i64, Destination<'a>)>,
        otherwise: Destination<'a>,
    ) -> Value {
        let cases = cases.into_iter().map(|(case, to)| (Some(case), to));
        self.end(Opcode::Switch, Some(value), cases.chain([(None, otherwise)]))
    }

    /// Ends the open block with `goto`, `branch` or `switch`, given the [case](Edge::case) of each edge.
    pub fn end<'a>(
        &mut self,
        opcode: Opcode,
        tested: Option<Operand>,
        edges: impl IntoIterator<Item = (Option<i64>, Destination<'a>)>,
    ) -> Value {
        let (first, first_edge) = (self.operands.len(), self.flow.edges.len());
        self.operands.extend(tested);
        for (case, (to, args)) in edges {
            let start = (self.operands.len() - first) as u32;
            args.iter().for_each(|&arg| self.stage(arg));
            self.flow.edges.push(Edge { to, case, args: (start, start + args.len() as u32) });
        }
        let edges = Span::since(first_edge, &self.flow.edges);
        let last = self.push_staged(opcode, None, self.operands.len() - first, Detail::None);
        let block = self.close();
        self.flow.blocks[block.index()].edges = edges;
        last
    }

    /// Ends the open block at the `finish` that was just appended.
    #[inline]
    pub fn close(&mut self) -> Block {
        let block = self.flow.open.take().expect("a block is open");
        self.flow.blocks[block.index()].ops.end = self.len() as u32;
        block
    }

    /// Sends the `goto` that ends a block somewhere else.
    pub fn redirect(&mut self, block: Block, (to, args): Destination) {
        let last = self.terminator(block);
        assert_eq!(self[last].opcode, Opcode::Goto, "only a goto can change its arguments");
        self.set_args(last, args);
        let edge = self.flow.blocks[block.index()].edges.range().start;
        self.flow.edges[edge] = Edge { to, case: None, args: (0, args.len() as u32) };
    }

    /// Says that a block seldom runs, so that it is kept out of the way of the others.
    pub fn set_cold(&mut self, block: Block) {
        self.flow.blocks[block.index()].is_cold = true;
    }

    /// Whether a block seldom runs.
    #[inline]
    pub fn is_cold(&self, block: Block) -> bool {
        self.flow.blocks[block.index()].is_cold
    }

    /// Whether a block has been opened and ended. One that no edge leads to need not be.
    #[inline]
    pub fn is_filled(&self, block: Block) -> bool {
        !self.flow.blocks[block.index()].ops.is_empty()
    }

    /// Whether the entry leads to each operation. In a trace it leads to all.
    pub fn reached(&self) -> Vec<bool> {
        let mut reached = vec![!self.is_function(); self.len()];
        if self.is_function() {
            for &block in Cfg::new(self).order() {
                self.block_values(block).for_each(|value| reached[value.index()] = true);
            }
        }
        reached
    }

    /// Every block that has been named, by number.
    #[inline]
    pub fn blocks(&self) -> impl DoubleEndedIterator<Item = Block> + ExactSizeIterator + use<> {
        (0..self.flow.blocks.len()).map(Block::at)
    }

    /// The operations of a block, from its `block` or first input to its last.
    #[inline]
    pub fn block_values(
        &self,
        block: Block,
    ) -> impl DoubleEndedIterator<Item = Value> + ExactSizeIterator + Clone + use<> {
        self.flow.blocks[block.index()].ops.clone().map(|index| Value::at(index as usize))
    }

    /// The [positions](Value::index) of the same.
    #[inline]
    pub fn block_range(&self, block: Block) -> Range<usize> {
        let ops = &self.flow.blocks[block.index()].ops;
        ops.start as usize..ops.end as usize
    }

    /// The parameters of a block. Those of the entry are the inputs.
    #[inline]
    pub fn params(&self, block: Block) -> impl ExactSizeIterator<Item = Value> + Clone + use<> {
        match block {
            Block::ENTRY => self.run_of(Opcode::Input, 0),
            _ => {
                self.run_of(Opcode::Output, self.flow.blocks[block.index()].ops.start as usize + 1)
            }
        }
    }

    /// The last operation of a block.
    #[inline]
    pub fn terminator(&self, block: Block) -> Value {
        self.block_values(block).next_back().expect("the block is filled")
    }

    /// The edges that leave a block.
    #[inline]
    pub fn edges(&self, block: Block) -> &[Edge] {
        &self.flow.edges[self.flow.blocks[block.index()].edges.range()]
    }

    /// What an edge of `block` passes to the parameters of its destination.
    #[inline]
    pub fn edge_args(&self, block: Block, edge: &Edge) -> &[Operand] {
        &self.args(self.terminator(block))[edge.arg_range()]
    }
}
