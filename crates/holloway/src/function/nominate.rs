//! Advice to the register allocator.
//!
//! The allocator sees one block at a time, from its last operation to its first, and gives out registers
//! first come, first served. A [`Nominator`] sees the whole function, and tells it which values deserve
//! them. That is only advice: it can make code slow, but never wrong.
//!
//! ```
//! use holloway::function::nominate::{BlockId, Graph, Nominations, Nominator};
//! use holloway::function::{Module, Type::I64};
//!
//! /// Wants the function's parameters in registers throughout.
//! struct Parameters;
//!
//! impl Nominator for Parameters {
//!     fn nominate(&mut self, graph: &Graph, _: BlockId, out: &mut Nominations) {
//!         graph.params(graph.entry()).for_each(|param| out.nominate(param));
//!     }
//! }
//!
//! let module = Module::new()?;
//! let mut f = module.build(module.declare("same", &[I64], &[I64])?)?;
//! let x = f.params(f.entry())[0];
//! f.ret(&[x]);
//! f.compile_with(&mut Parameters)?;
//! # Ok::<(), holloway::function::Error>(())
//! ```

use holloway_backend::nominate as backend;
use holloway_ir::{self as ir, Cfg, Class, Trace};

use super::Type;

/// A global strategy for the use of registers. It must not use the module that it is advising.
pub trait Nominator {
    /// Is called once for each function, before any of its blocks.
    fn begin(&mut self, graph: &Graph) {
        let _ = graph;
    }

    /// Is called once for each block, in the reverse of the order of [`Graph::blocks`].
    fn nominate(&mut self, graph: &Graph, block: BlockId, out: &mut Nominations);
}

/// Gives no advice. It compiles a little faster than [`Loops`], and its loops run slower.
#[derive(Clone, Copy, Default, Debug)]
pub struct NoNominees;

impl Nominator for NoNominees {
    fn nominate(&mut self, _: &Graph, _: BlockId, _: &mut Nominations) {}
}

/// Nominates the live values that the deepest loops use most. It is the default.
///
/// Another nominator may leave some blocks to it, if it also passes on [`begin`](Nominator::begin).
#[derive(Clone, Default, Debug)]
pub struct Loops(backend::Loops);

impl Nominator for Loops {
    fn begin(&mut self, graph: &Graph) {
        backend::Nominator::begin(&mut self.0, graph.function, graph.cfg);
    }

    fn nominate(&mut self, graph: &Graph, block: BlockId, out: &mut Nominations) {
        backend::Nominator::nominate(&mut self.0, graph.function, graph.cfg, block.0, out.0);
    }
}

/// A block of a [`Graph`].
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord, Debug)]
pub struct BlockId(ir::Block);

impl BlockId {
    /// A number below [`Graph::block_bound`], for tables.
    pub fn index(self) -> usize {
        self.0.index()
    }
}

/// A parameter or an operation of a [`Graph`], and its value if it has one.
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord, Debug)]
pub struct OpId(ir::Value);

impl OpId {
    /// A number below [`Graph::op_bound`], for tables.
    pub fn index(self) -> usize {
        self.0.index()
    }
}

/// A function as the allocator gets it, after any [optimisation](super::Builder::optimise).
///
/// Its methods may panic if they are given those of another graph.
#[derive(Debug)]
pub struct Graph<'a> {
    function: &'a Trace,
    cfg: &'a Cfg,
}

impl Graph<'_> {
    /// The block that runs first.
    pub fn entry(&self) -> BlockId {
        BlockId(ir::Block::ENTRY)
    }

    /// Every block, in reverse post order. The blocks of each loop stand together.
    pub fn blocks(&self) -> impl DoubleEndedIterator<Item = BlockId> {
        self.cfg.order().iter().copied().map(BlockId)
    }

    /// Where each of a block's edges leads.
    pub fn successors(&self, block: BlockId) -> impl Iterator<Item = BlockId> {
        self.function.edges(block.0).iter().map(|edge| BlockId(edge.to))
    }

    /// Where each edge into a block comes from.
    pub fn predecessors(&self, block: BlockId) -> impl Iterator<Item = BlockId> {
        self.cfg.predecessors(block.0).iter().map(|edge| BlockId(edge.block))
    }

    /// How many loops a block is in.
    pub fn loop_depth(&self, block: BlockId) -> u32 {
        self.cfg.depth(block.0)
    }

    /// Whether a block seldom runs.
    pub fn is_cold(&self, block: BlockId) -> bool {
        self.function.is_cold(block.0)
    }

    /// The parameters of a block.
    pub fn params(&self, block: BlockId) -> impl Iterator<Item = OpId> {
        self.function.params(block.0).map(OpId)
    }

    /// All that a block holds, from its parameters to its terminator.
    pub fn ops(&self, block: BlockId) -> impl DoubleEndedIterator<Item = OpId> {
        let marker = usize::from(block.0 != ir::Block::ENTRY);
        self.function.block_values(block.0).skip(marker).map(OpId)
    }

    /// The values that an operation reads, without constants. A terminator reads what its edges pass.
    pub fn operands(&self, op: OpId) -> impl Iterator<Item = OpId> {
        self.function.args(op.0).iter().filter_map(|operand| operand.value().map(OpId))
    }

    /// The type of an operation's value. A call has none: each of its results is an operation after it.
    pub fn ty(&self, op: OpId) -> Option<Type> {
        self.function[op.0].ty.map(Type::of)
    }

    /// Whether an operation is a call, which destroys some registers or all.
    pub fn is_call(&self, op: OpId) -> bool {
        self.function[op.0].opcode.class() == Class::Call
    }

    /// More than the [index](BlockId::index) of any block.
    pub fn block_bound(&self) -> usize {
        self.function.blocks().len()
    }

    /// More than the [index](OpId::index) of any operation.
    pub fn op_bound(&self) -> usize {
        self.function.len()
    }
}

/// The advice for one block, which is cut into *regions*. What makes no sense is ignored.
pub struct Nominations<'a>(&'a mut backend::Nominations);

impl Nominations<'_> {
    /// How many registers there are for a type. Integers and pointers share theirs, and so do floats.
    pub fn registers(&self, ty: Type) -> usize {
        self.0.registers(ty.ir())
    }

    /// Says that a value deserves a register in the current region, though less than those named before.
    /// A loop keeps in registers the nominees of its header's first region, as far as there is room.
    pub fn nominate(&mut self, value: OpId) {
        self.0.nominate(value.0);
    }

    /// Starts the next region at an operation of the block. The first starts with the block.
    pub fn region(&mut self, start: OpId) {
        self.0.region(start.0);
    }

    /// Says that a value is still needed after the block, so that it may stay in a register that
    /// the block's loop does not need.
    pub fn live_on_exit(&mut self, value: OpId) {
        self.0.live_on_exit(value.0);
    }
}

impl std::fmt::Debug for Nominations<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Nominations").finish_non_exhaustive()
    }
}

/// A nominator as the back end sees it.
pub(super) struct Adapter<'a>(pub &'a mut dyn Nominator);

impl backend::Nominator for Adapter<'_> {
    fn begin(&mut self, function: &Trace, cfg: &Cfg) {
        self.0.begin(&Graph { function, cfg });
    }

    fn nominate(
        &mut self,
        function: &Trace,
        cfg: &Cfg,
        block: ir::Block,
        out: &mut backend::Nominations,
    ) {
        self.0.nominate(&Graph { function, cfg }, BlockId(block), &mut Nominations(out));
    }
}
