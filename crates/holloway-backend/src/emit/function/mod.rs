//! Compiles the blocks of a function in one pass, from the last to the first.
//!
//! Each block is encoded as soon as it is allocated, into a *fragment* that can lie anywhere. Its
//! successors have their code by then, so it can branch past those that turned out to be empty. When
//! the entry is done, the fragments are joined in their order and the branches between them aimed.
//!
//! | Module | Job |
//! |---|---|
//! | `order` | which block comes after which |
//! | `block` | the fragments of a block and of its edges |
//! | `join` | putting them together |

mod block;
mod join;
mod order;

use std::ops::Range;

use holloway_ir::{Scratch, Value, scratch};

use super::{Emit, Emitter};
use crate::buffer::Site;
use crate::graph::Graph;
use crate::location::{Loc, Slot};
use crate::nominate::Nominations;
use crate::regalloc::{Allocation, BlockAllocator, PROVISIONAL_SLOTS};
use crate::target::{Ending, Frames, MachineCode, Target, Unit};
use crate::{BackendError, frame};

/// What the allocator needs, besides a [`Unit`].
pub struct Guidance<'a> {
    pub graph: &'a Graph<'a>,
    pub nominations: &'a Nominations,
    /// Where the inputs arrive.
    pub arrivals: &'a [Loc],
}

/// Code, with the allocation that it follows.
pub struct Compiled {
    pub machine: MachineCode,
    pub allocation: Allocation,
    pub frame_bytes: u32,
}

/// What comes after a fragment's own code. It is written when the fragments are joined.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Sequel {
    Nothing,
    /// Going on to a block, which is free if that comes next.
    Goto(u32),
    /// The epilogue of the `finish` with this number, which needs the size of the frame.
    Return(u32),
}

#[derive(Clone)]
struct Fragment {
    /// Its bytes and its lines of the listing, where they were first written.
    bytes: Range<u32>,
    lines: Range<u32>,
    sequel: Sequel,
    /// The block that it is for, or that its edge leaves.
    block: u32,
    /// How far from its start an invalidation may write.
    covered: u32,
}

/// Something that leads along an edge, and has yet to be aimed.
#[derive(Clone, Copy)]
pub(super) enum Pointer {
    Branch(Site),
    /// An entry of a table, which holds a distance from `base`.
    Entry {
        offset: u32,
        base: u32,
    },
}

/// What is known of a block.
#[derive(Clone, Copy)]
struct Standing {
    /// Its fragment, once it has one.
    fragment: u32,
    /// The block that an edge to it can as well go to: itself, unless it is empty.
    stand_in: u32,
    /// The next block in the order that is not known to be empty.
    next: u32,
    /// A fragment with the moves of an edge to it, which could lie just before it.
    lead_in: Option<u32>,
    /// The last edge to it that was given a fragment. The cases of a switch can often share one.
    last_detour: Option<u32>,
}

/// The pieces of a function that are made so far.
struct Pieces<'a> {
    graph: &'a Graph<'a>,
    order: Scratch<u32>,
    blocks: Scratch<Standing>,
    /// In the order in which they were written.
    fragments: Scratch<Fragment>,
    /// For each edge, the fragment with its moves, if they are not part of its block's.
    detours: Scratch<Option<u32>>,
    /// The instruction of each safepoint.
    safepoints: Vec<u32>,
}

impl<'a> Pieces<'a> {
    fn new<T: Target>(unit: &Unit<T>, graph: &'a Graph<'a>) -> Self {
        let (count, order) = (unit.function.blocks.len(), order::of(unit.function, graph));
        let unwritten = |block| Standing {
            fragment: 0,
            stand_in: block,
            next: u32::MAX,
            lead_in: None,
            last_detour: None,
        };
        let mut blocks = scratch!(Standing).with((0..count as u32).map(unwritten));
        order.windows(2).for_each(|pair| blocks[pair[0] as usize].next = pair[1]);
        Pieces {
            graph,
            order,
            blocks,
            fragments: scratch!(Fragment).with_room(count + count / 4),
            detours: scratch!(Option<u32>).filled(None, unit.function.edges.len()),
            safepoints: Vec::new(),
        }
    }
}

/// Allocates and encodes a function. The allocation and the frames of `unit` are not read.
pub fn compile<T: Target>(unit: &Unit<T>, guidance: &Guidance) -> Result<Compiled, BackendError>
where
    for<'a> Emitter<'a, T>: Emit<Own = T::Own, Cond = T::Cond>,
{
    match attempt(unit, guidance, false)? {
        Some(compiled) => Ok(compiled),
        None => attempt(unit, guidance, true)?.ok_or(BackendError::CodeLimit(T::CODE_REACH)),
    }
}

/// Gives nothing if a branch has proved too short.
fn attempt<T: Target>(
    unit: &Unit<T>,
    &Guidance { graph, nominations, arrivals }: &Guidance,
    is_long: bool,
) -> Result<Option<Compiled>, BackendError>
where
    for<'a> Emitter<'a, T>: Emit<Own = T::Own, Cond = T::Cond>,
{
    let function = unit.function;
    let mut allocator = BlockAllocator::new(function, graph, nominations, T::REGISTERS, arrivals);
    let mut pieces = Pieces::new(unit, graph);
    let below_slots = T::RESERVED_BYTES + Slot::BYTES * function.call_words;
    let mut emitter = Emitter::new(unit, is_long);
    emitter.provisional_frame = below_slots + Slot::BYTES * PROVISIONAL_SLOTS;
    emitter.frame = emitter.provisional_frame;
    for block in (1..function.blocks.len() as u32).rev() {
        allocator.allocate(block);
        let so_far = Unit { allocation: allocator.allocation(), ..*unit };
        let mut writer = emitter;
        writer.unit = &so_far;
        writer.block(block, &mut pieces);
        emitter = writer.reading(unit);
    }

    allocator.allocate(0);
    let own = frame::size::<T>(function, allocator.slots(), None, Ending::Return)?;
    let allocation = allocator.settle(own.saturating_sub(below_slots) / Slot::BYTES);
    let frames = Frames { inherited: None, own };
    let unit = Unit { allocation: &allocation, frames, ..*unit };
    let mut emitter = emitter.reading(&unit);
    (emitter.frame, emitter.provisional_frame) = (0, 0);
    // So far they count from the bottom of the frame.
    emitter.code.unwinding.depths.iter_mut().for_each(|(_, depth)| *depth += own);
    emitter.block(0, &mut pieces);
    emitter.settle_safepoints(&pieces.safepoints);
    emitter.join(&pieces);
    Ok(emitter.complete().map(|machine| Compiled { machine, allocation, frame_bytes: own }))
}

impl<'a, T: Target> Emitter<'a, T>
where
    Self: Emit<Own = T::Own, Cond = T::Cond>,
{
    /// Goes on with another view of the allocation.
    #[inline(always)]
    fn reading<'b>(self, unit: &'b Unit<'b, T>) -> Emitter<'b, T> {
        let Emitter {
            asm,
            frame,
            provisional_frame,
            slow_paths,
            ordered_moves,
            pointers,
            code,
            ..
        } = self;
        let target = unit.target;
        Emitter {
            target,
            unit,
            asm,
            frame,
            provisional_frame,
            slow_paths,
            ordered_moves,
            pointers,
            code,
        }
    }

    /// The safepoints were recorded before there were maps, or a size for the frame.
    fn settle_safepoints(&mut self, positions: &[u32]) {
        let mut safepoints = std::mem::take(&mut self.code.safepoints);
        for (safepoint, &position) in safepoints.iter_mut().zip(positions) {
            let map = self.unit.allocation.references(position as usize);
            safepoint.references = map.expect("a safepoint has a map").clone();
            safepoint.frame_bytes = self.unit.frames.own;
            if let Some(forcing) = &mut safepoint.forcing {
                forcing.values.copy_from_slice(self.forced_values(position as usize));
            }
        }
        self.code.safepoints = safepoints;
    }

    /// The operation that ends a block.
    fn terminator(&self, block: u32) -> Value {
        let function = self.unit.function;
        function.insts[function.blocks[block as usize].insts.end as usize - 1].origin
    }
}
