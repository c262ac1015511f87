//! Register allocation. Nothing here knows any target, beyond its [`Registers`].
//!
//! For a trace, a backward pass finds each variable's lifetime and next real use. One forward pass then gives
//! every operand a place, and when it runs out of registers evicts the value whose next real use is
//! furthest away. An exit is not a real use, so values that only exits need are the first to go.
//!
//! | Module | Job |
//! |---|---|
//! | `liveness` | the backward pass |
//! | `state` | what is where, and the steps that change that |
//! | `instruction` | meeting one instruction's constraints |
//! | `edges` | the entry, the label and the jump |
//! | `blocks` | the allocator for functions, which works backward |
//! | `demands` | what both make of an instruction's constraints |
//! | `checker` | an independent proof that an allocation is right |

mod blocks;
mod checker;
mod demands;
mod edges;
mod instruction;
mod liveness;
mod state;
#[cfg(test)]
mod tests;

use std::ops::Range;

use holloway_ir::Scratch;

pub use self::blocks::{BlockAllocator, PROVISIONAL_SLOTS};
pub use self::checker::check;
use self::state::Allocator;
use crate::listing::Reason;
use crate::location::{Loc, RegSet, Registers, Slot};
use crate::mir::{Flow, Function};
use crate::moves::Move;
use crate::safepoint::ReferenceMap;

/// The places that were decided before a trace was compiled.
#[derive(Clone, Copy, Debug)]
pub struct Boundary<'a> {
    /// Where the inputs arrive.
    pub entry: &'a [Loc],
    /// The inputs, by position, that arrive in a register and are in the frame as well.
    pub stored: &'a [(u32, Slot)],
    /// Where the closing jump must put its operands, unless it goes to the label.
    pub destination: Option<&'a [Loc]>,
}

/// A place for every operand, and the moves that get the values there.
#[derive(Clone, Default, Debug)]
pub struct Allocation {
    /// One for each of [`Function::args`].
    pub locs: Scratch<Loc>,
    /// The operands of exits, by position, that are in a register and in the frame as well.
    pub stored: Vec<(u32, Slot)>,
    /// The constants that a loop keeps in registers. Other traces arrive at the label before these are
    /// loaded, and the loop's own jump after.
    pub hoisted: Vec<Move>,
    /// The count of slots.
    pub slots: u32,
    /// How many times a value went to the frame to free its register.
    pub spills: u32,
    moves: Scratch<Move>,
    /// Why each of those is made. A trace does not say.
    reasons: Scratch<Reason>,
    steps: Scratch<Step>,
    /// Which of the moves each of [`Function::edges`] makes.
    edges: Scratch<Range<u32>>,
    /// One for each safepoint, with the position of its instruction.
    maps: Vec<(u32, ReferenceMap)>,
}

#[derive(Clone, Default, Debug)]
struct Step {
    moves: Range<u32>,
    live_after: RegSet,
}

impl Allocation {
    /// The moves to make, in order, before an instruction.
    pub fn moves_before(&self, inst: usize) -> &[Move] {
        self.explain_step(inst).0
    }

    /// The same, with their reasons if those are known.
    pub fn explain_step(&self, inst: usize) -> (&[Move], &[Reason]) {
        self.explain(&self.steps[inst].moves)
    }

    /// The same for an edge.
    pub fn explain_edge(&self, edge: usize) -> (&[Move], &[Reason]) {
        self.explain(&self.edges[edge])
    }

    fn explain(&self, moves: &Range<u32>) -> (&[Move], &[Reason]) {
        let moves = moves.start as usize..moves.end as usize;
        (&self.moves[moves.clone()], self.reasons.get(moves).unwrap_or_default())
    }

    /// The moves to make, in order, on the way along an edge. After them each of its operands is in
    /// the place of its parameter. A parameter that nothing reads has a constant for its place.
    pub fn moves_along(&self, edge: usize) -> &[Move] {
        self.explain_edge(edge).0
    }

    /// The part of [`stored`](Self::stored) that is about some operands.
    pub fn stored_among(&self, args: Range<usize>) -> &[(u32, Slot)] {
        let first = |arg: usize| self.stored.partition_point(|&(at, _)| (at as usize) < arg);
        &self.stored[first(args.start)..first(args.end)]
    }

    /// The registers that hold something of use after an instruction.
    pub fn live_after(&self, inst: usize) -> RegSet {
        self.steps[inst].live_after
    }

    /// The references that outlive an instruction, if it is a safepoint.
    pub fn references(&self, inst: usize) -> Option<&ReferenceMap> {
        let found = self.maps.binary_search_by_key(&(inst as u32), |&(position, _)| position);
        found.ok().map(|index| &self.maps[index].1)
    }
}

/// Allocates a trace.
pub fn allocate(function: &Function, registers: &Registers, boundary: Boundary) -> Allocation {
    let mut allocator = Allocator::new(function, registers);
    for (position, inst) in (0..).zip(&function.insts) {
        allocator.begin(position);
        match inst.flow {
            Flow::Entry => allocator.entry(inst, boundary),
            Flow::Label => allocator.label(inst, boundary),
            Flow::Jump => allocator.jump(inst),
            Flow::Plain | Flow::Exit => allocator.instruction(inst),
            Flow::Branch => unreachable!("a trace has no blocks"),
        }
        allocator.end(inst);
    }
    // Operands were listed from the last instruction to the first.
    allocator.output.stored.sort_unstable_by_key(|&(position, _)| position);
    allocator.output
}
