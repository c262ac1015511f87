//! Meets the constraints of one instruction, in two halves.
//!
//! The first chooses a register for each operand that must have one, and makes the moves that come
//! *after* the instruction: those that put back what it displaces. The second steps over it: results
//! give up their registers, operands claim theirs, and any copies are made *before* it.

use smallvec::SmallVec;

use super::BlockAllocator;
use super::state::Borrower;
use crate::listing::Reason;
use crate::location::{Loc, Reg, RegSet};
use crate::mir::{Arg, Inst, Role, Safepoint, Source, Var};
use crate::regalloc::demands::{self, Demand, real_operands};

pub(super) fn variable(arg: &Arg) -> Var {
    arg.var().expect("what is written is a variable")
}

impl BlockAllocator<'_> {
    pub(super) fn instruction(&mut self, inst: &Inst) {
        let args = real_operands(self.function.args_of(inst));
        let is_bare = args.is_empty() && inst.clobbers.is_empty();
        let results = if is_bare { RegSet::EMPTY } else { self.make_room(inst, args) };
        self.output.steps[self.position as usize].live_after = self.occupied;
        if inst.safepoint != Safepoint::None {
            self.map_references(self.occupied - results);
        }
        for reg in results.iter() {
            self.define(self.occupants[reg.index()], Loc::Reg(reg));
        }
        self.close_step(self.position + 1);
        self.step_over(inst, args);
    }

    /// The first half. Gives the registers of the results.
    pub(super) fn make_room(&mut self, inst: &Inst, args: &[Arg]) -> RegSet {
        let (first, mut demands) = (inst.args().start, std::mem::take(&mut *self.demands));
        let is_narrow = demands::list(args, self.registers, &mut demands);
        if is_narrow {
            let ease = |index: usize, reg| match self.occupant(reg) {
                Some(var) if args[index].var() == Some(var) => 1 << 40,
                _ => self.dispensability(reg),
            };
            self.claims = demands::reserve(args, &mut demands, self.claims, ease);
        }
        if inst.safepoint.keeps_no_reference() {
            for reg in self.occupied.iter() {
                let status = self.status(self.occupants[reg.index()]);
                if status.is_reference && status.made_at != self.position {
                    self.evict(reg);
                }
            }
        }
        let mut results = RegSet::EMPTY;
        let (mut reads, mut has_tied) = (SmallVec::<[usize; 8]>::new(), false);
        for (index, (arg, demand)) in args.iter().zip(&demands).enumerate() {
            if !arg.is_written() {
                match demand.overwritten_by {
                    Some(_) => has_tied = true,
                    None if self.needs_register(arg) => reads.push(index),
                    None => {}
                }
                continue;
            }
            let reg = self.place_written(arg, demand.regs);
            self.output.locs[first + index] = Loc::Reg(reg);
            if arg.role == Role::Write {
                results.insert(reg);
            }
            if let Some(reused) = arg.reuses {
                self.output.locs[first + usize::from(reused)] = Loc::Reg(reg);
            }
        }
        for reg in ((self.claims.written & self.occupied) - results).iter() {
            self.vacate(reg);
        }
        let reads = &mut reads[..];
        if is_narrow {
            reads.sort_by_key(|&index| demands[index].regs.len());
        }
        for (done, &index) in reads.iter().enumerate() {
            let twin = |other: usize| {
                let is_same = args[other].source == args[index].source;
                is_same.then(|| self.output.locs[first + other].reg()).flatten()
            };
            let mut twins: RegSet = reads[..done].iter().copied().filter_map(twin).collect();
            if has_tied {
                let tied = (0..args.len()).filter(|&other| demands[other].overwritten_by.is_some());
                twins |= tied.filter_map(twin).collect();
            }
            let reg = self.place_read(&args[index], demands[index], twins, results);
            self.output.locs[first + index] = Loc::Reg(reg);
        }
        *self.demands = demands;
        results
    }

    /// Whether an operand cannot be read from where it would be without a register.
    #[inline]
    fn needs_register(&self, arg: &Arg) -> bool {
        let Some(var) = arg.var() else { return false };
        match self.function.variables[var.index()].constant {
            Some(Loc::Const(bits)) => !arg.constraint.immediate.admits(bits),
            _ => !arg.constraint.slot,
        }
    }

    fn place_written(&mut self, arg: &Arg, regs: RegSet) -> Reg {
        let (var, held) = (variable(arg), self.status(variable(arg)).reg);
        let usable = regs - self.claims.reserved - self.claims.written;
        let reg = match regs.single().or(held.filter(|&held| usable.contains(held))) {
            Some(reg) => reg,
            None => self.take(usable, RegSet::ALL - self.occupied, var),
        };
        self.claims.written.insert(reg);
        if arg.role == Role::Temp || arg.reuses.is_some() {
            self.claims.locked.insert(reg);
        }
        if held != Some(reg) {
            self.vacate(reg);
            if arg.role == Role::Write {
                self.transfer(var, reg, Reason::Result);
            }
        }
        reg
    }

    /// `twins` are the registers that other operands will read the same variable from.
    fn place_read(&mut self, arg: &Arg, demand: Demand, twins: RegSet, results: RegSet) -> Reg {
        let (var, held) = (variable(arg), self.status(variable(arg)).reg);
        let usable = match arg.role {
            Role::Late => demand.regs - self.claims.written,
            _ => demand.regs,
        };
        let ready = held.filter(|&held| usable.contains(held)).or((twins & usable).first());
        let reg = match (ready, demand.regs.single()) {
            (Some(reg), _) => reg,
            (None, Some(fixed)) => {
                if !results.contains(fixed) {
                    self.vacate(fixed);
                }
                fixed
            }
            (None, None) => {
                let vacant = (RegSet::ALL - self.occupied) | results;
                self.take(usable - self.claims.locked, vacant, var)
            }
        };
        self.claims.locked.insert(reg);
        reg
    }

    /// The second half.
    pub(super) fn step_over(&mut self, inst: &Inst, args: &[Arg]) {
        let first = inst.args().start;
        let mut has_flexible = false;
        for (position, arg) in (first..first + args.len()).zip(args).rev() {
            let Some(var) = arg.var().filter(|_| !arg.is_written()) else {
                has_flexible |= !arg.is_written();
                continue;
            };
            self.vars[var.index()].mentioned_at = self.survey.previous[position];
            match (self.output.locs[position], self.status(var).reg) {
                (Loc::Reg(reg), None) => self.bind(var, reg),
                // It arrives where it is overwritten, and the copy is the one that lives on.
                (Loc::Reg(reg), Some(held)) if held != reg && self.belongs_in(var, reg) => {
                    self.claims.locked.insert(held);
                    self.transfer(var, reg, Reason::Preserve);
                }
                (Loc::Reg(reg), Some(held)) => {
                    self.lent.remove(held);
                    if held != reg {
                        let class = arg.constraint.class;
                        self.emit(Loc::Reg(reg), Loc::Reg(held), class, Reason::Operand);
                    }
                }
                _ => has_flexible = true,
            }
        }
        for (position, arg) in (first..).zip(if has_flexible { args } else { &[] }) {
            if self.output.locs[position].reg().is_none() {
                self.output.locs[position] = self.place_flexible(arg);
            }
        }
        for position in first + args.len()..inst.args().end {
            let arg = &self.function.args[position];
            self.output.locs[position] = self.place_for_exit(position, arg, inst);
        }
        // What must be loaded anyway is best loaded late.
        for var in args.iter().filter_map(Arg::var) {
            if let Some(reg) = self.status(var).reg.filter(|_| self.is_far(var)) {
                self.evict(reg);
            }
        }
    }

    /// Whether the code before is bound to have a variable in a register.
    fn belongs_in(&self, var: Var, reg: Reg) -> bool {
        let status = self.status(var);
        let is_fresh = status.made_in == self.block && !self.is_far(var);
        status.home.or(status.birthplace.filter(|_| is_fresh)) == Some(reg)
    }

    /// An operand that could be in memory gets a register if that costs nobody else one.
    fn place_flexible(&mut self, arg: &Arg) -> Loc {
        let var = match arg.source {
            Source::Const(bits) => return Loc::Const(bits),
            Source::Var(var) => var,
        };
        let mut usable = arg.constraint.regs & self.registers.of(arg.constraint.class);
        if arg.role == Role::Late {
            usable = usable - self.claims.written;
        }
        match self.status(var).reg {
            Some(held) if !usable.contains(held) => return self.in_memory(var),
            None if !self.status(var).is_constant() && !self.is_far(var) => {
                self.bind_if_possible(var, usable - self.claims.locked, arg.prefers);
            }
            _ => {}
        }
        self.read(var)
    }

    /// Gives a variable one of some registers, if any is free or on loan.
    pub(super) fn bind_if_possible(&mut self, var: Var, usable: RegSet, wish: Option<Reg>) {
        let free = self.choose(usable - self.occupied, var, wish);
        if let Some(reg) = free.or_else(|| self.choose(usable & self.lent, var, wish)) {
            if free.is_none() {
                self.evict(reg);
            }
            self.bind(var, reg);
        }
    }

    /// An exit takes a value from wherever it is. It borrows a free register only to save a store.
    fn place_for_exit(&mut self, position: usize, arg: &Arg, inst: &Inst) -> Loc {
        let var = match arg.source {
            Source::Const(bits) => return Loc::Const(bits),
            Source::Var(var) => var,
        };
        let status = self.status(var);
        // What a call keeps has been settled, with its map.
        let is_call = inst.safepoint != Safepoint::None;
        if status.reg.is_none() && !status.is_stored && !is_call && self.is_worth_a_loan(var) {
            let free = self.free(status.class) - self.claims.written - self.claims.locked;
            self.choose(free, var, None).into_iter().for_each(|reg| self.lend(var, reg));
        }
        let kept = match is_call {
            true => self.output.live_after(self.position as usize),
            false => RegSet::ALL,
        };
        match self.status(var).reg.filter(|&reg| (kept - self.claims.written).contains(reg)) {
            Some(reg) => {
                self.borrow(reg, Borrower::Exit(position as u32));
                Loc::Reg(reg)
            }
            None => self.in_memory(var),
        }
    }

    /// Whether a variable could stay in a register all the way from where it is made.
    pub(super) fn is_worth_a_loan(&self, var: Var) -> bool {
        let (status, calls) = (self.status(var), &self.survey.calls[self.position as usize]);
        self.is_available(var)
            && !status.is_constant()
            && calls.spilling[usize::from(status.is_reference)] <= status.made_at
    }
}
