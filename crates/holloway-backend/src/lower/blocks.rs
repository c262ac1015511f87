//! What lowering a function adds to lowering a trace: the order of its blocks, and their edges.
//!
//! In [`Cfg::order`] a value comes before all that use it, so the walk from last to first still meets
//! every demand for a value before the value itself.

use holloway_ir::{Cfg, Trace, Value};

use super::Lowering;
use crate::location::RegSet;
use crate::mir::{Arg, Block, Constraint, Edge, Flow, Source};

/// The operations of each block in order, with its position. A trace is one such run.
pub(super) fn runs<'a>(
    trace: &'a Trace,
    cfg: Option<&'a Cfg>,
) -> impl DoubleEndedIterator<Item = (usize, impl DoubleEndedIterator<Item = Value>)> + 'a {
    (0..cfg.map_or(1, |cfg| cfg.order().len())).map(move |position| {
        let ops = cfg.map_or(0..trace.len(), |cfg| trace.block_range(cfg.order()[position]));
        (position, ops.map(Value::at))
    })
}

impl<'a, Op: Copy + Default> Lowering<'a, Op> {
    /// Starts on the block at this position, which is empty so far.
    pub(super) fn begin_block(&mut self, position: usize) -> Block {
        if let Some(cfg) = self.cfg {
            let around = cfg.loop_of(cfg.order()[position]);
            self.position = position;
            self.loop_start = around.map_or(0, |id| cfg.loops()[id.index()].range.start);
        }
        let (insts, edges) = (self.ops.len() as u32, self.function.edges.len() as u32);
        Block { insts: insts..insts, edges: edges..edges }
    }

    pub(super) fn end_block(&mut self, mut block: Block) {
        if self.cfg.is_some() {
            block.insts.end = self.ops.len() as u32;
            block.edges.end = self.function.edges.len() as u32;
            self.function.blocks.push(block);
        }
    }

    /// Puts the instructions and the blocks, which were made from last to first, in order.
    pub(super) fn reverse(&mut self) {
        self.function.insts.reverse();
        self.ops.reverse();
        self.function.blocks.reverse();
        let count = self.ops.len() as u32;
        for Block { insts, .. } in self.function.blocks.iter_mut() {
            *insts = count - insts.end..count - insts.start;
        }
    }

    /// Whether a value is made before the loop that the current operation is in.
    pub(super) fn is_invariant(&self, value: Value) -> bool {
        self.usage.block_position(value) < self.loop_start
    }

    /// The edges of the current block.
    pub fn edges(&self) -> &'a [holloway_ir::Edge] {
        self.trace.edges(self.cfg.expect("only a function has edges").order()[self.position])
    }

    /// Appends the instruction that ends the current block by taking one of its edges.
    pub fn emit_branch(&mut self, op: Op, args: &[Arg]) {
        let first = self.push_args(args);
        self.close(op, Flow::Branch, RegSet::EMPTY, first);
        let (trace, cfg) = (self.trace, self.cfg.expect("only a function has edges"));
        let operands = trace.args(self.at);
        for edge in self.edges() {
            let (to, start) = (cfg.position(edge.to), self.function.args.len() as u32);
            // The parameters follow the `block` that starts it.
            let params = (trace.block_range(edge.to).start + 1..).map(Value::at);
            for (&operand, param) in operands[edge.arg_range()].iter().zip(params) {
                // Of a later block's parameters it is known by now which are read.
                let is_dead = to > self.position && !self.is_wanted(param);
                let source = if is_dead { Source::Const(0) } else { self.source(operand) };
                self.push_arg(Arg::read(source, Constraint::anywhere(self.class(operand))));
            }
            let args = start..self.function.args.len() as u32;
            self.function.edges.push(Edge { to: to as u32, args });
        }
    }
}
