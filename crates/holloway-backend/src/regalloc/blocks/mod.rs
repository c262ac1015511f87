//! Register allocation for functions: a block at a time in post order, from its last instruction to
//! its first. A block's code is final once it has been allocated, so it can be encoded at once.
//!
//! The state at each point is what the code *after* that point expects to find in registers. A use
//! claims a register, and the definition frees it. To take a register from a value is to load the
//! value there, and its definition, which is yet to be met, will store it.
//!
//! | Module | Job |
//! |---|---|
//! | `survey` | the facts that one forward pass gathers first |
//! | `state` | who expects what where, and the steps that change that |
//! | `instruction` | meeting one instruction's constraints |
//! | `edges` | the two ends of a block, and the moves between blocks |
//! | `loops` | the registers that a loop carries |
//! | `slots` | the frame: slots, their stores, and reference maps |

mod edges;
mod instruction;
mod loops;
mod slots;
mod state;
mod survey;

use std::ops::Range;

use holloway_ir::{Scratch, scratch};
use smallvec::SmallVec;

use self::edges::{Expectation, Shuffle, Wish};
use self::loops::OpenLoop;
use self::slots::Frame;
pub use self::slots::PROVISIONAL_SLOTS;
use self::state::{Loan, Status};
use self::survey::Survey;
use super::demands::{Claims, Demand};
use super::{Allocation, Step};
use crate::graph::Graph;
use crate::listing::Reason;
use crate::location::{Loc, Reg, RegSet, Registers};
use crate::mir::{Flow, Function, Var};
use crate::moves::Move;
use crate::nominate::{Nominations, Region};

/// No position, or the end of a list.
const NONE: u32 = u32::MAX;

pub struct BlockAllocator<'a> {
    function: &'a Function,
    graph: &'a Graph<'a>,
    nominations: &'a Nominations,
    registers: &'a Registers,
    /// Where the inputs arrive.
    arrivals: &'a [Loc],
    survey: Survey,
    vars: Scratch<Status>,

    /// The current block, its first instruction, and the current instruction.
    block: u32,
    block_start: u32,
    position: u32,
    /// A number for the current region, which its nominees are marked with.
    region: u32,
    /// The loops around the current block, outermost first.
    loops: Scratch<OpenLoop>,
    /// The registers that the innermost of them carries values in.
    homes: RegSet,

    occupants: [Var; Reg::COUNT],
    occupied: RegSet,
    /// Those of them that no instruction reads. They are only on [loan](Loan).
    lent: RegSet,
    loans: Scratch<Loan>,
    /// The nominees that have lost their registers in this block.
    displaced: SmallVec<[Var; 4]>,
    claims: Claims,
    /// Whether a branch is choosing its operands, so that no code expects anything yet.
    is_at_branch: bool,

    /// For each block, its part of `expectations`: what it takes in registers, besides its parameters.
    entries: Scratch<Range<u32>>,
    expectations: Scratch<Expectation>,
    frame: Frame,
    /// Where the moves start that are not yet part of a step or an edge. They are listed last first.
    loose_moves: usize,
    output: Allocation,

    // Room for the work on one instruction.
    demands: Scratch<Demand>,
    wishes: Scratch<Wish>,
    parallel: Shuffle,
}

impl<'a> BlockAllocator<'a> {
    pub fn new(
        function: &'a Function,
        graph: &'a Graph<'a>,
        nominations: &'a Nominations,
        registers: &'a Registers,
        arrivals: &'a [Loc],
    ) -> Self {
        let (survey, vars) = Survey::of(function, graph, arrivals);
        BlockAllocator {
            function,
            graph,
            nominations,
            registers,
            arrivals,
            survey,
            vars,
            block: 0,
            block_start: 0,
            position: 0,
            region: 0,
            loops: scratch!(OpenLoop),
            homes: RegSet::EMPTY,
            occupants: [Var(NONE); Reg::COUNT],
            occupied: RegSet::EMPTY,
            lent: RegSet::EMPTY,
            loans: scratch!(Loan),
            displaced: SmallVec::new(),
            claims: Claims::default(),
            is_at_branch: false,
            entries: scratch!(Range<u32>).filled(0..0, function.blocks.len()),
            expectations: scratch!(Expectation).with_room(4 * function.blocks.len()),
            frame: Frame::new(graph, function.blocks.len()),
            loose_moves: 0,
            output: Allocation {
                locs: scratch!(Loc).filled(Loc::Const(0), function.args.len()),
                steps: scratch!(Step).filled(Step::default(), function.insts.len()),
                edges: scratch!(Range<u32>).filled(0..0, function.edges.len()),
                moves: scratch!(Move).with_room(function.insts.len()),
                reasons: scratch!(Reason).with_room(function.insts.len()),
                ..Allocation::default()
            },
            demands: scratch!(Demand),
            wishes: scratch!(Wish),
            parallel: Shuffle::new(),
        }
    }

    /// Allocates a block. Every later one has been allocated.
    pub fn allocate(&mut self, block: u32) {
        let insts = self.function.blocks[block as usize].insts.clone();
        (self.block, self.block_start, self.position) = (block, insts.start, insts.end - 1);
        self.open_loops();
        let mut regions = self.nominations.regions_of(block).iter().rev();
        let mut region = regions.next().expect("a block has a region");
        self.enter(region);
        for position in (insts.start + 1..insts.end).rev() {
            let inst = &self.function.insts[position as usize];
            while inst.origin < region.start
                && let Some(earlier) = regions.next()
            {
                region = earlier;
                self.enter(region);
            }
            self.position = position;
            self.claims = Claims { written: inst.clobbers, ..Claims::default() };
            match inst.flow {
                Flow::Plain | Flow::Exit => self.instruction(inst),
                Flow::Branch => self.branch(inst),
                Flow::Jump => self.finish(inst),
                Flow::Entry | Flow::Label => unreachable!("only its entry starts a block"),
            }
            self.restore_nominees();
        }
        (self.position, self.claims) = (insts.start, Claims::default());
        self.entry();
    }

    fn enter(&mut self, region: &Region) {
        self.region += 1;
        for nominee in self.nominations.nominees_of(region) {
            if let Some(status) = self.vars.get_mut(nominee.index()) {
                status.nominated_in = self.region;
            }
        }
    }

    /// The allocation so far. Until it is [settled](Self::settle) its slots are provisional, it has no
    /// maps, and the places of exits' values may change.
    pub fn allocation(&self) -> &Allocation {
        &self.output
    }
}
