//! The GC rewrite: from a trace that allocates and stores, to one that bumps, clears and marks cards.
//!
//! One forward pass copies the trace. A function keeps its blocks and edges, with their numbers. Guards, snapshots and deferred operations come out as they went
//! in, and values keep their order, so each exit plan has the same inputs in the same places. Hence
//! exits and bridges can be described by the source alone. `docs/lowering.md` has the rules.
//!
//! | Module | Job |
//! |---|---|
//! | `output` | the new trace, and the table loads of constants that can move |
//! | `access` | loads, stores and copies |
//! | `allocation` | inline bumps, merged where possible, and calls of the collector |
//! | `clearing` | which bytes of new objects must be zeroed |
//! | `barrier` | which stores the collector must be told of |
//! | `era` | how long an object is known to be young, or a card to be dirty |
//! | `comparison` | tests, next to their guards |
//! | `uses` | how each value of the source is used |

mod access;
mod allocation;
mod barrier;
mod clearing;
mod comparison;
mod era;
mod output;
mod uses;

use holloway_ir::{
    Abi, Block, Cfg, Class, Descrs, Detail, MemDescr, Opcode, Trace, Tracing, Type, Value,
};

use self::allocation::Allocations;
use self::barrier::Barriers;
use self::output::Output;
use self::uses::Uses;

/// What the rewrite knows of the target and the collector.
#[derive(Clone, Copy)]
pub struct Layout<'a> {
    /// The bytes of a pointer: 4 or 8.
    pub pointer_size: u32,
    /// Whether a word's most significant byte comes first in memory.
    pub is_big_endian: bool,
    /// The factors that an address can apply to its index. One of them is 1.
    pub scales: &'static [u32],
    /// Without a nursery, nothing moves and there is no barrier.
    pub nursery: Option<Nursery<'a>>,
}

/// What the rewrite knows of a generational collector.
#[derive(Clone, Copy)]
pub struct Nursery<'a> {
    /// The most bytes that one bump may take, with the headers.
    pub object_limit: u32,
    /// A barrier on an address covers the stores to its object that end within this many bytes.
    pub barrier_reach: u32,
    /// Whether a collection may change a constant address. It is not asked about null.
    pub can_move: &'a dyn Fn(u64) -> bool,
}

impl<'a> Layout<'a> {
    /// The layout on x86-64.
    pub const fn x86_64(nursery: Option<Nursery<'a>>) -> Self {
        Layout { pointer_size: 8, is_big_endian: false, scales: &[1, 2, 4, 8], nursery }
    }

    /// The integer as wide as a pointer.
    fn word(&self) -> Type {
        if self.pointer_size == 8 { Type::I64 } else { Type::I32 }
    }

    fn can_move(&self, address: u64) -> bool {
        address != 0 && self.nursery.is_some_and(|nursery| (nursery.can_move)(address))
    }
}

/// A trace in which no operation that runs is a `new`, `new_array` or `copy_items`, is marked
/// [`Tracing::Barrier`], or has a constant operand that can move, but for `load_from_gc_table`.
#[derive(Clone, Debug)]
pub struct Rewritten {
    /// The trace.
    pub trace: Trace,
    /// For each of its operations, the one of the source that it was made for. They never decrease.
    pub origins: Vec<Value>,
    /// What each value of the source has become, if it is still there.
    pub renamed: Vec<Option<Value>>,
}

/// Whether a trace must be rewritten before instructions are selected for it. If not, all that
/// [`rewrite`] would do is also done by selection.
pub fn is_needed(trace: &Trace, descrs: &Descrs, layout: &Layout) -> bool {
    let needs_it = |at: Value| match (trace[at].opcode, trace[at].detail) {
        _ if trace[at].deferred => false,
        (Opcode::New | Opcode::NewArray | Opcode::CopyItems, _) => true,
        (_, Detail::Memory(id)) => {
            // Only the rewrite lets accesses share a product. Without scales, most need one.
            let is_scaled = descrs[id].scale > 1 && !trace.args(at)[1].is_constant();
            descrs[id].tracing == Tracing::Barrier || (is_scaled && layout.scales == [1])
        }
        _ => false,
    };
    trace.values().any(needs_it) || trace.addresses().any(|address| layout.can_move(address))
}

/// Rewrites a verified trace. The result's descriptors are those of `lowered`, which gains any that it
/// lacks.
pub fn rewrite(
    source: &Trace,
    descrs: &Descrs,
    layout: &Layout,
    lowered: &mut Descrs,
) -> Rewritten {
    let cfg = source.is_function().then(|| Cfg::new(source));
    rewrite_with(source, cfg.as_ref(), descrs, layout, lowered)
}

/// The same, given the `cfg` of a function. That describes the result too.
pub(crate) fn rewrite_with(
    source: &Trace,
    cfg: Option<&Cfg>,
    descrs: &Descrs,
    layout: &Layout,
    lowered: &mut Descrs,
) -> Rewritten {
    let mut rewriter = Rewriter {
        source,
        descrs,
        layout,
        end: source.len(),
        uses: Uses::of(source),
        out: Output::new(source, cfg, descrs, layout, lowered),
        allocations: Allocations::default(),
        barriers: Barriers::default(),
    };
    match cfg {
        None => source.values().for_each(|at| rewriter.operation(at)),
        Some(cfg) => {
            let mut blocks = cfg.order().to_vec();
            blocks.sort_unstable_by_key(|&block| source.terminator(block));
            blocks.into_iter().for_each(|block| rewriter.block(block));
        }
    }
    rewriter.out.finish()
}

struct Rewriter<'a> {
    source: &'a Trace,
    descrs: &'a Descrs,
    layout: &'a Layout<'a>,
    /// The end of the block, or of the trace. Nothing looks further ahead.
    end: usize,
    uses: Uses,
    out: Output<'a>,
    allocations: Allocations,
    barriers: Barriers,
}

impl Rewriter<'_> {
    fn block(&mut self, block: Block) {
        let mut ops = self.source.block_values(block);
        self.end = ops.next_back().expect("a block has a terminator").index() + 1;
        let written = if block == Block::ENTRY { 0 } else { self.out.open(block) };
        ops.skip(written).for_each(|at| self.operation(at));
        self.out.end(block);
    }

    fn operation(&mut self, at: Value) {
        let op = self.source[at];
        self.out.begin(at);
        match op.opcode {
            _ if op.deferred => self.out.copy(at),
            Opcode::Load | Opcode::Store => self.access(at),
            Opcode::CopyItems => self.copy_items(at),
            Opcode::New | Opcode::NewArray => self.allocation(at),
            Opcode::GuardTrue | Opcode::GuardFalse => self.test(at),
            opcode if opcode.is_comparison() => self.comparison(at),
            Opcode::GuardNonnull => {
                self.out.copy(at);
                self.clear_checked_array();
            }
            Opcode::PtrAdd => {
                self.out.copy(at);
                self.derive(at, self.source.args(at)[0]);
            }
            _ => {
                self.out.copy(at);
                if self.may_have_collected(at) {
                    self.out.calendar.begin_era();
                }
            }
        }
    }

    /// Whether a collection may have come since the operation before. A label counts, since a jump
    /// brings anything. A guard does not: it collects only once the trace is left.
    fn may_have_collected(&self, at: Value) -> bool {
        let op = self.source[at];
        match op.detail {
            Detail::Call(id) => {
                self.descrs[id].effects.can_collect || self.descrs[id].abi == Abi::Compiled
            }
            _ => op.opcode == Opcode::Label || op.opcode.class() == Class::Allocate,
        }
    }

    /// The operations after this one in its block that are not deferred.
    fn running_after(&self, at: Value) -> impl Iterator<Item = Value> {
        let later = (at.index() + 1..self.end).map(Value::at);
        later.filter(|&next| !self.source[next].deferred)
    }

    fn memory_descr(&self, at: Value) -> MemDescr {
        let Detail::Memory(id) = self.source[at].detail else { panic!("not an access") };
        self.descrs[id]
    }
}
