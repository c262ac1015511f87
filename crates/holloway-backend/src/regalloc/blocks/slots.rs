//! The frame: which slot a value has, where it is stored, and which slots the collector sees.
//!
//! A value is written once, so one store, just after it is made, serves all its loads. The exception
//! is a *shelter*: a cold block, or one that follows a loop. If a value from hotter code is loaded
//! only below a shelter, the shelter stores it, and the hot code does not.
//!
//! Liveness is one interval of the order for each value: from where it is made to its last use, or to
//! the end of a loop that uses it and does not make it. No path from a store to a point of the
//! interval leaves the interval, so the slot stays the value's own, and the collector keeps it right.

use holloway_ir::{Scratch, scratch};

use super::state::Borrower;
use super::{BlockAllocator, NONE};
use crate::graph::Graph;
use crate::listing::Reason;
use crate::location::{Loc, RegSet, Slot};
use crate::mir::{Flow, Role, Var};
use crate::regalloc::Allocation;
use crate::safepoint::ReferenceMap;

/// Code addresses a slot from the bottom of the frame, and is encoded before the frame's size is
/// known. So the pass works with a frame of this many slots, of which it uses the lowest.
pub const PROVISIONAL_SLOTS: u32 = 1 << 26;

/// A reference in a slot, for the points that a store dominates.
#[derive(Clone, Copy)]
struct Tenancy {
    slot: Slot,
    /// The store's block, the instruction before it, and the end of the value's interval.
    block: u32,
    from: u32,
    until: u32,
}

pub(super) struct Frame {
    count: u32,
    /// The free slots, each with the instruction from which it is taken, the latest first.
    free: Scratch<(u32, Slot)>,
    spare: Option<Slot>,
    tenancies: Vec<Tenancy>,
    /// The safepoints so far, with their registers.
    pub maps: Vec<(u32, ReferenceMap)>,
    /// For each block, the nearest shelter that dominates it, and the first value that it must store.
    shelters: Scratch<(u32, u32)>,
    /// Those values, each with the next of its list.
    sheltered: Scratch<(Var, u32)>,
}

impl Frame {
    pub(super) fn new(graph: &Graph, blocks: usize) -> Frame {
        let mut shelters = scratch!((u32, u32)).filled((NONE, NONE), blocks);
        for block in 1..blocks as u32 {
            let above = graph.idom(block).expect("only the entry has no dominator");
            let is_rarer = (graph.is_cold(block) && !graph.is_cold(above))
                || graph.depth(block) < graph.depth(above);
            let is_shelter = is_rarer && graph.loop_headed_by(block).is_none();
            shelters[block as usize].0 =
                if is_shelter { block } else { shelters[above as usize].0 };
        }
        Frame {
            count: 0,
            free: scratch!((u32, Slot)),
            spare: None,
            tenancies: Vec::new(),
            maps: Vec::new(),
            shelters,
            sheltered: scratch!((Var, u32)),
        }
    }

    /// The slot that is free up to an instruction and is taken soonest after it, or a new one.
    fn take(&mut self, until: u32) -> Slot {
        match self.free.partition_point(|&(taken, _)| taken > until).checked_sub(1) {
            Some(index) => self.free.remove(index).1,
            None => {
                self.count += 1;
                Slot(PROVISIONAL_SLOTS - self.count)
            }
        }
    }

    fn release(&mut self, slot: Slot, taken_from: u32) {
        let index = self.free.partition_point(|&(taken, _)| taken >= taken_from);
        self.free.insert(index, (taken_from, slot));
    }

    /// A slot that is no value's, through which a cycle of moves can be broken.
    pub(super) fn spare(&mut self) -> Slot {
        let slot = self.spare.unwrap_or_else(|| self.take(u32::MAX));
        *self.spare.insert(slot)
    }
}

impl BlockAllocator<'_> {
    /// Notes the end of a variable's interval, if this is the first that the pass sees of it.
    #[inline]
    pub(super) fn meet(&mut self, var: Var) {
        let status = &mut self.vars[var.index()];
        if status.live_until == 0 {
            let outside = self.loops.partition_point(|open| open.header <= status.made_in);
            status.live_until = self.loops.get(outside).map_or(self.position, |open| open.last);
        }
    }

    fn slot(&mut self, var: Var) -> Slot {
        self.meet(var);
        let status = &mut self.vars[var.index()];
        *status.slot.get_or_insert_with(|| self.frame.take(status.live_until))
    }

    /// Where a variable is if it has no register, anywhere that it is live.
    pub(super) fn stored(&mut self, var: Var) -> Loc {
        self.function.variables[var.index()].constant.unwrap_or_else(|| {
            self.vars[var.index()].is_stored = true;
            Loc::Slot(self.slot(var))
        })
    }

    /// The same, in the current block.
    pub(super) fn in_memory(&mut self, var: Var) -> Loc {
        let (graph, status) = (self.graph, self.status(var));
        if let Some(slot) = status.slot.filter(|_| status.is_stored) {
            return Loc::Slot(slot);
        }
        let (made_in, shelter) = (status.made_in, self.frame.shelters[self.block as usize].0);
        let is_rarer = || match graph.depth(shelter).cmp(&graph.depth(made_in)) {
            std::cmp::Ordering::Equal => graph.is_cold(shelter) && !graph.is_cold(made_in),
            order => order.is_lt(),
        };
        if shelter == NONE || made_in >= shelter || !is_rarer() {
            return self.stored(var);
        }
        if std::mem::replace(&mut self.vars[var.index()].sheltered_in, shelter) != shelter {
            let Frame { shelters, sheltered, .. } = &mut self.frame;
            let first = &mut shelters[shelter as usize].1;
            let next = std::mem::replace(first, sheltered.len() as u32);
            sheltered.push((var, next));
        }
        Loc::Slot(self.slot(var))
    }

    /// Makes the stores that were left to the current block, of values that can reach it in registers.
    pub(super) fn store_sheltered(&mut self) {
        let mut link = self.frame.shelters[self.block as usize].1;
        while let Some(&(var, next)) = self.frame.sheltered.get(link as usize) {
            link = next;
            let (class, may_spare) = (self.status(var).class, !self.status(var).is_stored);
            if may_spare && self.status(var).reg.is_none() && self.is_worth_a_loan(var) {
                self.bind_if_possible(var, self.registers.of(class), None);
            }
            if may_spare && self.status(var).reg.is_some() {
                let (slot, from) = (self.slot(var), self.read(var));
                self.emit(Loc::Slot(slot), from, class, Reason::Spill);
                self.output.spills += 1;
                self.let_slot(var, slot);
            } else {
                self.stored(var);
            }
        }
    }

    fn let_slot(&mut self, var: Var, slot: Slot) {
        let status = self.status(var);
        if status.is_reference {
            let (block, from, until) = (self.block, self.position, status.live_until);
            self.frame.tenancies.push(Tenancy { slot, block, from, until });
        }
    }

    /// Steps over the making of a variable in some place, and stores it if need be.
    #[inline]
    pub(super) fn define(&mut self, var: Var, place: Loc) {
        if let Some(slot) = self.retire(var, place) {
            self.emit(Loc::Slot(slot), place, self.status(var).class, Reason::Spill);
        }
        self.unbind(var);
    }

    /// Frees the slot of a variable that is made here. Gives it, if the variable must be copied there.
    #[inline]
    pub(super) fn retire(&mut self, var: Var, place: Loc) -> Option<Slot> {
        let slot = self.status(var).slot?;
        let is_passed_in_slot = place == Loc::Slot(slot);
        let first_written = match self.graph.first_predecessor(self.block) {
            Some(block) if is_passed_in_slot => self.function.blocks[block as usize].insts.end - 1,
            _ => self.position,
        };
        self.frame.release(slot, first_written);
        if !self.status(var).is_stored {
            return None;
        }
        self.output.spills += 1;
        self.let_slot(var, slot);
        (!is_passed_in_slot).then_some(slot)
    }

    /// Starts the map of the current instruction, which keeps these registers.
    pub(super) fn map_references(&mut self, kept: RegSet) {
        let holds_one =
            |reg: &_| self.occupant(*reg).is_some_and(|it| self.status(it).is_reference);
        let registers: RegSet = kept.iter().filter(holds_one).collect();
        for reg in registers.iter() {
            self.borrow(reg, Borrower::Map(self.frame.maps.len() as u32, reg));
        }
        self.frame
            .maps
            .push((self.position, ReferenceMap { registers, ..ReferenceMap::default() }));
    }

    /// How many slots the function needs, once every block is allocated.
    pub fn slots(&self) -> u32 {
        self.frame.count + self.arrivals.iter().filter(|loc| loc.slot().is_some()).count() as u32
    }

    /// Completes the allocation, for a frame with room for so many slots.
    pub fn settle(mut self, slots: u32) -> Allocation {
        let settled = |slot: Slot| match slot.0.checked_sub(PROVISIONAL_SLOTS - slots) {
            Some(index) => Slot(index),
            // An input arrives there.
            None => slot,
        };
        self.output.slots = slots;
        self.map_slots(settled);
        if self.frame.count > 0 {
            let moved =
                self.output.moves.iter_mut().flat_map(|step| [&mut step.to, &mut step.from]);
            for loc in self.output.locs.iter_mut().chain(moved) {
                if let Loc::Slot(slot) = loc {
                    *slot = settled(*slot);
                }
            }
            self.list_stored(settled);
        }
        self.output
    }

    /// Adds the slots to the maps, in one sweep over the order.
    fn map_slots(&mut self, settled: impl Fn(Slot) -> Slot) {
        let Frame { maps, tenancies, .. } = &mut self.frame;
        let (mut current, mut block) = (Vec::<Tenancy>::new(), 0);
        maps.reverse();
        for (position, map) in maps.iter_mut() {
            while self.function.blocks[block as usize].insts.end <= *position {
                block += 1;
            }
            current.extend(std::iter::from_fn(|| tenancies.pop_if(|it| it.from < *position)));
            current.retain(|it| it.until > *position);
            let valid = current.iter().filter(|it| self.graph.dominates(it.block, block));
            map.slots.extend(valid.map(|it| settled(it.slot)));
            map.slots.sort_unstable_by_key(|slot| slot.0);
            map.slots.dedup();
        }
        self.output.maps = std::mem::take(maps);
    }

    /// Lists the values of exits that are in their slots besides their registers.
    fn list_stored(&mut self, settled: impl Fn(Slot) -> Slot) {
        let guards = self.function.insts.iter().filter(|inst| inst.flow == Flow::Exit);
        for position in guards.flat_map(|inst| inst.args()) {
            let arg = &self.function.args[position];
            if let (Role::Exit, Loc::Reg(_)) = (arg.role, self.output.locs[position])
                && let Some(status) = arg.var().map(|var| &self.vars[var.index()])
                && let Some(slot) = status.slot.filter(|_| status.is_stored)
            {
                self.output.stored.push((position as u32, settled(slot)));
            }
        }
        self.output.stored.sort_unstable_by_key(|&(position, _)| position);
    }
}
