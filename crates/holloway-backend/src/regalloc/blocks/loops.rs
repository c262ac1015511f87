//! The registers that a loop carries.
//!
//! The pass meets a loop's back edges before its header, so it fixes the header's entry assignment
//! as it enters the loop from below. This is where nominations count most: a value that is not in
//! that assignment goes round the loop in the frame.

use holloway_ir::LoopId;
use smallvec::SmallVec;

use super::BlockAllocator;
use super::edges::Expectation;
use super::instruction::variable;
use super::survey::Needs;
use crate::location::{Class, Loc, Reg, RegSet};
use crate::mir::Var;
use crate::regalloc::demands::real_operands;

/// The registers of each class that no loop carries values in.
const UNCARRIED: u32 = 2;

/// A loop that the pass is in.
pub(super) struct OpenLoop {
    id: LoopId,
    pub header: u32,
    /// Its last instruction.
    pub last: u32,
    carried: SmallVec<[(Var, Reg); 16]>,
}

/// The values that a loop is to carry, while they are being chosen.
struct Load {
    vars: SmallVec<[Var; 32]>,
    /// How many more it can take of each class: in all, and besides its parameters.
    room: [u32; 2],
    spare: [u32; 2],
}

impl Load {
    fn admit(&mut self, var: Var, class: Class, is_param: bool) {
        let (room, spare) = (&mut self.room[class as usize], &mut self.spare[class as usize]);
        if *room > 0 && (is_param || *spare > 0) && !self.vars.contains(&var) {
            *room -= 1;
            *spare -= u32::from(!is_param);
            self.vars.push(var);
        }
    }
}

impl BlockAllocator<'_> {
    /// Enters the loops that end with the current block.
    pub(super) fn open_loops(&mut self) {
        let (cfg, open) = (self.graph.cfg, self.loops.last().map(|open| open.id));
        let innermost = self.graph.loop_of(self.block);
        if innermost == open {
            return;
        }
        let around = std::iter::successors(innermost, |&id| cfg[id].parent);
        let ending: SmallVec<[LoopId; 4]> = around.take_while(|&id| Some(id) != open).collect();
        for &id in ending.iter().rev() {
            let header = cfg[id].range.start as u32;
            let carried = self.assign(&self.select(id, header), self.survey.needs[id.index()]);
            self.set_homes(false);
            self.loops.push(OpenLoop { id, header, last: self.position, carried });
            self.set_homes(true);
            self.fix_entry(header);
        }
    }

    pub(super) fn close_loop(&mut self) {
        self.set_homes(false);
        self.loops.pop();
        self.set_homes(true);
    }

    fn set_homes(&mut self, are_in_force: bool) {
        self.homes = RegSet::EMPTY;
        for &(var, reg) in self.loops.last().map_or(&[][..], |open| &open.carried) {
            self.vars[var.index()].home = are_in_force.then_some(reg);
            self.homes.insert(reg);
        }
    }

    /// Chooses first among the nominees, then the constants, and then what is live on exit.
    fn select(&self, id: LoopId, header: u32) -> Load {
        let (needs, start) =
            (self.survey.needs[id.index()], self.function.blocks[header as usize].insts.start);
        let counts = Class::ALL.map(|class| self.registers.of(class).len());
        let mut load = Load {
            vars: SmallVec::new(),
            room: counts.map(|count| count.saturating_sub(UNCARRIED)),
            spare: [0, 1].map(|class| counts[class].saturating_sub(needs.pressure[class])),
        };
        let calls = self.survey.calls[self.position as usize];
        if calls.any > start {
            let preserved = |class| (self.registers.of(class) - self.registers.volatile).len();
            load.spare = Class::ALL.map(|class| load.spare[class as usize].min(preserved(class)));
        }
        let offer = |load: &mut Load, index: usize| {
            let Some(status) = self.vars.get(index).filter(|status| status.is_used) else { return };
            // What a call would take on every trip is as well loaded where it is used.
            let is_kept = calls.spilling[usize::from(status.is_reference)] <= start;
            let is_at_hand = match status.is_constant() {
                true => self.function.variables[index].constant.is_some() && !needs.has_call,
                false => status.made_in < header && self.graph.dominates(status.made_in, header),
            };
            if status.made_at == start || (is_at_hand && is_kept) {
                load.admit(Var(index as u32), status.class, status.made_at == start);
            }
        };
        let nominees = self.nominations.nominees_of(&self.nominations.regions_of(header)[0]);
        nominees.iter().for_each(|value| offer(&mut load, value.index()));
        if !nominees.is_empty()
            && !needs.has_call
            && needs.has_constant
            && self.graph.is_innermost(id)
        {
            self.for_constants_of(header, |var| offer(&mut load, var.index()));
        }
        self.nominations
            .live_after(header)
            .iter()
            .for_each(|value| offer(&mut load, value.index()));
        load
    }

    /// Visits the constants that a loop's hot blocks need in registers.
    fn for_constants_of(&self, header: u32, mut visit: impl FnMut(Var)) {
        let function = self.function;
        for block in (header..self.block + 1).filter(|&block| !self.graph.is_cold(block)) {
            for at in function.blocks[block as usize].insts.clone() {
                for arg in real_operands(function.args_of(&function.insts[at as usize])) {
                    if !arg.constraint.slot
                        && arg.constraint.regs == RegSet::ALL
                        && let Some(var) = arg.var().filter(|&var| self.status(var).is_constant())
                    {
                        visit(var);
                    }
                }
            }
        }
    }

    /// Leaves values where the loop around has them, where they are made, or where later code has them.
    fn assign(&self, load: &Load, needs: Needs) -> SmallVec<[(Var, Reg); 16]> {
        let mut carried: SmallVec<[(Var, Reg); 16]> = SmallVec::new();
        let (mut free, volatile) = (RegSet::ALL, self.registers.volatile);
        let mut unplaced = SmallVec::<[Var; 32]>::from_slice(&load.vars);
        let mut unplaced = &mut unplaced[..];
        // There is a round for each of those wishes, and one for the values that are left.
        for round in 0..4 {
            let mut left = 0;
            for index in 0..unplaced.len() {
                let var = unplaced[index];
                let status = self.status(var);
                let wanted = match [status.home, status.birthplace, status.hint].get(round) {
                    Some(wish) => wish.map(RegSet::one),
                    None => Some(RegSet::ALL),
                };
                let chosen = wanted.and_then(|wanted| {
                    let regs = (free & self.registers.of(status.class)).avoiding(needs.fixed);
                    let regs = if needs.has_call { regs.avoiding(volatile) } else { regs };
                    // Others are handed out from the low end.
                    (regs & wanted).avoiding(self.homes).last()
                });
                if let Some(reg) = chosen {
                    free.remove(reg);
                    carried.push((var, reg));
                } else {
                    unplaced[left] = var;
                    left += 1;
                }
            }
            unplaced = &mut unplaced[..left];
        }
        carried
    }

    fn fix_entry(&mut self, header: u32) {
        for position in self.params(header) {
            let param = variable(&self.function.args[position]);
            self.meet(param);
            self.output.locs[position] = match self.status(param).home {
                Some(home) => Loc::Reg(home),
                None if self.status(param).is_used => self.stored(param),
                None => Loc::Const(0),
            };
        }
        let start = self.expectations.len() as u32;
        for &(var, reg) in &self.loops.last().expect("the loop is open").carried {
            if self.vars[var.index()].made_in != header {
                self.expectations.push(Expectation { var, reg, is_loan: false });
            }
        }
        self.entries[header as usize] = start..self.expectations.len() as u32;
    }
}
