//! Meets the constraints of one instruction.
//!
//! Pairs are settled first, which leaves each operand with a plain set of registers. Operands that
//! are read and temporaries are then placed, those with the fewest choices first. Last come the
//! results, which may take the registers of operands that die here.

use smallvec::SmallVec;

use super::demands::{self, Demand, real_operands};
use super::liveness::early;
use super::state::{Allocator, Home};
use crate::location::{Loc, Reg, RegSet};
use crate::mir::{Arg, Inst, Role, Safepoint, Source, Var};

impl Allocator<'_> {
    pub(super) fn instruction(&mut self, inst: &Inst) {
        let all = self.function.args_of(inst);
        let args = real_operands(all);
        let first = inst.args().start;
        self.claims.written = inst.clobbers;
        if !args.is_empty() || !inst.clobbers.is_empty() {
            self.operands(args, first, inst.safepoint);
        }
        for (position, arg) in (first..).zip(all).skip(args.len()) {
            self.output.locs[position] = self.locate(arg.source);
            if let Some(Home { reg: Some(_), slot: Some(slot), .. }) =
                arg.var().map(|var| self.homes[var.index()])
            {
                self.output.stored.push((position as u32, slot));
            }
        }
    }

    fn operands(&mut self, args: &[Arg], first: usize, safepoint: Safepoint) {
        let mut held = std::mem::take(&mut self.demands);
        let is_narrow = demands::list(args, self.registers, &mut held);
        let demands = &mut held[..];
        let inputs = (0..args.len()).filter(|&index| args[index].role != Role::Write);
        if !is_narrow {
            for index in inputs {
                self.output.locs[first + index] = self.input(&args[index], demands[index]);
            }
        } else {
            let ease = |index, reg| self.ease(args, index, reg);
            self.claims = demands::reserve(args, demands, self.claims, ease);
            let mut inputs: SmallVec<[usize; 8]> = inputs.collect();
            inputs.sort_by_key(|&index| demands[index].regs.len());
            for index in inputs {
                self.output.locs[first + index] = self.input(&args[index], demands[index]);
            }
        }

        for (position, arg) in (first..).zip(args).filter(|(_, arg)| !arg.is_written()) {
            let Some(var) = arg.var() else { continue };
            self.liveness.lives[var.index()].next_use = self.liveness.next_use_after[position];
            if self.dies_early(var) {
                self.unbind(var);
            }
        }
        if safepoint.keeps_no_reference() {
            self.reference_registers().iter().for_each(|reg| self.spill(reg));
        }
        for reg in (self.claims.written & self.occupied).iter() {
            self.evacuate(reg);
        }
        for index in (0..args.len()).filter(|&index| args[index].role == Role::Write) {
            let reg = match args[index].reuses {
                Some(reused) => self.output.locs[first + usize::from(reused)].reg(),
                None => demands[index].regs.single(),
            };
            let var = args[index].var().expect("a result is a variable");
            let reg = reg.unwrap_or_else(|| self.result(var, &args[index], demands[index].regs));
            self.output.locs[first + index] = Loc::Reg(reg);
            self.bind(var, Loc::Reg(reg));
        }
        self.demands = held;
    }

    fn dies_early(&self, var: Var) -> bool {
        self.life(var).end <= early(self.position)
    }

    /// The next real use of one of this instruction's operands, after it.
    fn following_use(&self, var: Var) -> u32 {
        let positions = self.function.insts[self.position as usize].args();
        let last = positions.rev().find(|&at| self.function.args[at].var() == Some(var));
        self.liveness.next_use_after[last.expect("the variable is an operand")]
    }

    /// How little it would disturb to put one of a pair in a register.
    fn ease(&self, args: &[Arg], index: usize, reg: Reg) -> u64 {
        let input = &args[args[index].reuses.map_or(index, usize::from)];
        match self.occupant(reg) {
            Some(var) if input.var() == Some(var) => 1 << 41,
            _ => self.dispensability(reg).min(1 << 40),
        }
    }

    /// Places a temporary, or an operand that is read.
    #[inline(always)]
    fn input(&mut self, arg: &Arg, demand: Demand) -> Loc {
        let var = match arg.source {
            Source::Const(bits) => return Loc::Const(bits),
            Source::Var(var) => var,
        };
        let overwritten = demand.overwritten_by.is_some();
        let is_fixed = demand.regs.single().is_some();
        let mut usable = demand.regs;
        if !is_fixed && (overwritten || arg.role != Role::Read) {
            usable = usable - self.claims.written;
        }
        let reg = if arg.role == Role::Temp {
            self.take(usable - self.claims.locked, var)
        } else {
            match self.locate(arg.source) {
                Loc::Reg(reg)
                    if usable.contains(reg)
                        && (is_fixed || self.may_stay(var, reg, demand.overwritten_by, usable)) =>
                {
                    reg
                }
                loc if !overwritten && self.can_read_in_place(var, arg, loc) => return loc,
                _ => self.fetch(var, arg, usable - self.claims.locked, demand.overwritten_by),
            }
        };
        self.claims.locked.insert(reg);
        if arg.role == Role::Late {
            self.claims.pinned.insert(reg);
        }
        if overwritten || arg.role == Role::Temp {
            self.claims.written.insert(reg);
        }
        Loc::Reg(reg)
    }

    /// Whether an operand is best used in the register that it has, given the result that would
    /// overwrite it there.
    fn may_stay(&self, var: Var, reg: Reg, result: Option<Var>, usable: RegSet) -> bool {
        let Some(result) = result else { return true };
        let free = usable - self.occupied - self.claims.locked;
        match self.goal(result) {
            _ if self.claims.pinned.contains(reg) => false,
            Some(goal) if goal == reg => true,
            _ if self.life(result).prefers == Some(reg)
                && self.is_bound_for_frame(var, self.following_use(var)) =>
            {
                true
            }
            Some(goal) if free.contains(goal) && !self.life(result).crosses_call => false,
            // With nothing free a copy evicts something, and this value may be the one to go.
            _ if free.is_empty() => {
                let others = (usable - self.claims.locked).iter().filter_map(|r| self.occupant(r));
                let furthest = others.map(|other| self.life(other).next_use).max();
                furthest <= Some(self.following_use(var))
            }
            _ => self.dies_early(var),
        }
    }

    /// Whether an operand that has no register should do without one.
    fn can_read_in_place(&self, var: Var, arg: &Arg, loc: Loc) -> bool {
        match loc {
            Loc::Reg(_) => false,
            Loc::Const(bits) => arg.constraint.immediate.admits(bits),
            Loc::Slot(_) | Loc::Data(_) if !arg.constraint.slot => false,
            Loc::Data(_) => true,
            Loc::Slot(_) => {
                // Loading it pays only if it is read again before the jump, and evicts nothing.
                self.following_use(var) as usize >= self.function.insts.len() - 1
                    || !self.function.insts[self.position as usize].clobbers.is_empty()
                    || self.refuges(arg.constraint.class).is_empty()
            }
        }
    }

    /// Copies an operand to one of `candidates`.
    fn fetch(&mut self, var: Var, arg: &Arg, candidates: RegSet, result: Option<Var>) -> Reg {
        let held = self.homes[var.index()].reg;
        let candidates = held.map_or(candidates, |held| candidates.avoiding(RegSet::one(held)));
        let reg = self.take(candidates.avoiding(self.claims.written), result.unwrap_or(var));
        if held != Some(reg) {
            self.emit(Loc::Reg(reg), self.locate(arg.source), arg.constraint.class);
        }
        // Where the instruction destroys the original, the copy can take its place.
        let (home, written) = (self.homes[var.index()].reg, self.claims.written);
        if result.is_none()
            && home.is_none_or(|home| written.contains(home) && !written.contains(reg))
        {
            self.unbind(var);
            self.bind(var, Loc::Reg(reg));
        }
        reg
    }

    /// Finds a register for a result that has a choice.
    fn result(&mut self, var: Var, arg: &Arg, regs: RegSet) -> Reg {
        let candidates = regs - self.claims.pinned - self.claims.written;
        // A value that is bound for the frame anyway can as well make way for an argument now.
        if let Some(wanted) = self.life(var).prefers.filter(|&reg| candidates.contains(reg))
            && let Some(old) = self.occupant(wanted)
            && self.is_bound_for_frame(old, self.life(old).next_use)
        {
            self.spill(wanted);
        }
        let life = self.life(var);
        // Moving the old value aside now, rather than the new one at the jump, costs the same and
        // lets the last guard close the loop.
        if self.loops
            && !life.crosses_call
            && let Some(goal) = self.goal(var)
            && candidates.contains(goal)
            && self.occupant(goal).is_some_and(|old| self.life(old).goal != life.goal)
            && !self.refuges(arg.constraint.class).is_empty()
        {
            self.claims.reserved.insert(goal);
            self.evacuate(goal);
        }
        let reg = self.take(candidates, var);
        self.claims.written.insert(reg);
        reg
    }
}
