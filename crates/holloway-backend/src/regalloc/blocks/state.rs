//! What later code expects in each register, and the steps that change that.
//!
//! Each step turns the expectations after a point into those before it, and makes the move that
//! leads from the second to the first. So the moves are made in the reverse of their order.

use super::{BlockAllocator, NONE};
use crate::listing::Reason;
use crate::location::{Class, Loc, Reg, RegSet, Slot};
use crate::mir::{Var, Variable};
use crate::moves::Move;

/// All that is known of one variable.
#[derive(Clone, Copy)]
pub(super) struct Status {
    /// The instruction that writes it, and its block. A constant has neither.
    pub made_at: u32,
    pub made_in: u32,
    /// The latest instruction, up to the current one, that makes it or has a real use for it.
    pub mentioned_at: u32,
    /// The last instruction at which it may be live. It is 0 until the pass has met the variable.
    pub live_until: u32,
    pub nominated_in: u32,
    /// The first of its [`Loan`]s.
    pub loans: u32,
    /// The last block that was asked to store it.
    pub sheltered_in: u32,
    pub slot: Option<Slot>,
    pub reg: Option<Reg>,
    /// The register in which the innermost loop carries it.
    pub home: Option<Reg>,
    /// The register that it must be made in.
    pub birthplace: Option<Reg>,
    /// The register that it had last.
    pub hint: Option<Reg>,
    pub class: Class,
    pub is_used: bool,
    pub is_reference: bool,
    /// Whether it goes to its slot as soon as it is made.
    pub is_stored: bool,
}

impl Status {
    pub(super) fn new(variable: &Variable) -> Status {
        Status {
            made_at: NONE,
            made_in: NONE,
            mentioned_at: 0,
            live_until: 0,
            nominated_in: 0,
            loans: NONE,
            sheltered_in: NONE,
            slot: None,
            reg: None,
            home: None,
            birthplace: None,
            hint: None,
            class: Class::Int,
            is_used: false,
            is_reference: variable.is_reference,
            is_stored: false,
        }
    }

    pub(super) fn is_constant(&self) -> bool {
        self.made_at == NONE
    }
}

/// A table, and no code, that says a value is in a register. If something needs the register more,
/// the table is changed and nothing is loaded.
#[derive(Clone, Copy)]
pub(super) struct Loan {
    to: Borrower,
    next: u32,
}

#[derive(Clone, Copy)]
pub(super) enum Borrower {
    /// The operand of an exit, by its position.
    Exit(u32),
    /// One of the reference maps so far.
    Map(u32, Reg),
}

impl BlockAllocator<'_> {
    #[inline]
    pub(super) fn status(&self, var: Var) -> &Status {
        &self.vars[var.index()]
    }

    pub(super) fn occupant(&self, reg: Reg) -> Option<Var> {
        self.occupied.contains(reg).then(|| self.occupants[reg.index()])
    }

    pub(super) fn free(&self, class: Class) -> RegSet {
        self.registers.of(class) - self.occupied
    }

    pub(super) fn is_nominee(&self, var: Var) -> bool {
        self.status(var).nominated_in == self.region
    }

    /// Whether a variable can come to this block in a register. It cannot come from outside a loop
    /// that does not carry it.
    #[inline]
    pub(super) fn is_available(&self, var: Var) -> bool {
        let status = self.status(var);
        status.home.is_some()
            || (!status.is_constant()
                && self.loops.last().is_none_or(|open| status.made_in >= open.header))
    }

    /// Whether a variable would have to be loaded for its use here, even if it were given a register.
    #[inline]
    pub(super) fn is_far(&self, var: Var) -> bool {
        let status = self.status(var);
        let call =
            self.survey.calls[self.position as usize].spilling[usize::from(status.is_reference)];
        let is_lost = status.made_at < call && status.mentioned_at <= call;
        match status.home {
            Some(_) => is_lost && call > self.block_start,
            None => is_lost || (status.mentioned_at < self.block_start && !self.is_available(var)),
        }
    }

    /// Has later code expect a variable in a register that was free.
    #[inline]
    pub(super) fn bind(&mut self, var: Var, reg: Reg) {
        debug_assert!(!self.occupied.contains(reg), "{reg:?} is given out twice");
        self.meet(var);
        self.occupants[reg.index()] = var;
        self.occupied.insert(reg);
        let status = &mut self.vars[var.index()];
        (status.reg, status.hint) = (Some(reg), Some(reg));
    }

    /// The same, though nothing will read it there.
    pub(super) fn lend(&mut self, var: Var, reg: Reg) {
        self.bind(var, reg);
        self.lent.insert(reg);
    }

    #[inline]
    pub(super) fn unbind(&mut self, var: Var) {
        if let Some(reg) = self.vars[var.index()].reg.take() {
            self.occupied.remove(reg);
            self.lent.remove(reg);
        }
    }

    /// Where an instruction or a move can read a variable now.
    #[inline]
    pub(super) fn read(&mut self, var: Var) -> Loc {
        let Some(reg) = self.status(var).reg else { return self.in_memory(var) };
        self.lent.remove(reg);
        Loc::Reg(reg)
    }

    /// Notes that a table names a register, if that is only on loan.
    pub(super) fn borrow(&mut self, reg: Reg, to: Borrower) {
        if self.lent.contains(reg) {
            let first = &mut self.vars[self.occupants[reg.index()].index()].loans;
            let next = std::mem::replace(first, self.loans.len() as u32);
            self.loans.push(Loan { to, next });
        }
    }

    /// Makes the tables that have borrowed a register for a variable do without.
    pub(super) fn recall_loans(&mut self, var: Var) {
        let mut link = std::mem::replace(&mut self.vars[var.index()].loans, NONE);
        while let Some(&Loan { to, next }) = self.loans.get(link as usize) {
            match to {
                Borrower::Exit(arg) => self.output.locs[arg as usize] = self.stored(var),
                Borrower::Map(map, reg) => self.frame.maps[map as usize].1.registers.remove(reg),
            }
            link = next;
        }
    }

    /// Makes a move that comes before all those made so far.
    pub(super) fn emit(&mut self, to: Loc, from: Loc, class: Class, reason: Reason) {
        self.output.moves.push(Move { to, from, class });
        self.output.reasons.push(reason);
    }

    /// Gives the moves made since the last step to the instruction that they come before.
    #[inline(always)]
    pub(super) fn close_step(&mut self, position: u32) {
        let (start, end) = (self.loose_moves, self.output.moves.len());
        if start < end {
            self.output.moves[start..].reverse();
            self.output.reasons[start..].reverse();
            self.output.steps[position as usize].moves = start as u32..end as u32;
            self.loose_moves = end;
        }
    }

    /// Frees a register, by loading it here.
    pub(super) fn evict(&mut self, reg: Reg) {
        let var = self.occupants[reg.index()];
        if self.is_at_branch {
            // The edges have yet to look for their values.
        } else if self.lent.contains(reg) {
            self.recall_loans(var);
        } else {
            let from = self.in_memory(var);
            self.emit(Loc::Reg(reg), from, self.status(var).class, Reason::of_load(from));
        }
        self.unbind(var);
        if self.is_nominee(var) {
            self.displaced.push(var);
        }
    }

    /// Has a variable arrive in a register that is free, and copies it to the one that it had.
    pub(super) fn transfer(&mut self, var: Var, from: Reg, reason: Reason) {
        let Status { reg, class, .. } = *self.status(var);
        if let Some(to) = reg.filter(|_| !self.is_at_branch) {
            self.emit(Loc::Reg(to), Loc::Reg(from), class, reason);
        }
        self.unbind(var);
        self.bind(var, from);
    }

    /// Frees a register that the current instruction needs. Its value waits in another if it can.
    pub(super) fn vacate(&mut self, reg: Reg) {
        let Some(var) = self.occupant(reg) else { return };
        let taken = self.claims.locked | self.claims.written | self.claims.reserved;
        let is_idle = self.lent.contains(reg) || self.status(var).is_constant() || self.is_far(var);
        match self.choose(self.free(self.status(var).class) - taken, var, None) {
            Some(refuge) if !is_idle => self.transfer(var, refuge, Reason::Preserve),
            _ => self.evict(reg),
        }
    }

    /// The best of some free registers for a variable.
    #[inline]
    pub(super) fn choose(&self, free: RegSet, var: Var, wish: Option<Reg>) -> Option<Reg> {
        let status = self.status(var);
        if let Some(home) = status.home.filter(|&home| free.contains(home)) {
            return Some(home);
        }
        let (volatile, calls) =
            (self.registers.volatile, &self.survey.calls[self.position as usize]);
        let crosses_call = calls.any > status.made_at
            && calls.spilling[usize::from(status.is_reference)] < calls.any;
        let free = if crosses_call { free.avoiding(volatile) } else { free }.avoiding(self.homes);
        let usable = |reg: &Reg| free.contains(*reg);
        // An operand that dies where its result is made often gives a shorter instruction.
        let usual = || free.preferring(self.claims.written).preferring(volatile).first();
        [wish, status.birthplace, status.hint].into_iter().flatten().find(usable).or_else(usual)
    }

    /// How little is lost by taking a register from its value: loans go first and nominees last, and
    /// otherwise the value that was mentioned longest ago.
    pub(super) fn dispensability(&self, reg: Reg) -> u64 {
        let Some(var) = self.occupant(reg) else { return 4 << 32 };
        let status = self.status(var);
        let is_operand = status.mentioned_at == self.position;
        let is_favoured = self.is_nominee(var) && self.is_available(var) && !status.is_constant();
        let rank = match () {
            _ if is_operand => 0,
            _ if self.lent.contains(reg) => 3,
            _ if is_favoured && !self.is_far(var) => 1,
            _ => 2,
        };
        rank << 32 | u64::from(u32::MAX - status.mentioned_at)
    }

    /// One of some registers for a variable. If none of them is `vacant`, one is vacated.
    pub(super) fn take(&mut self, candidates: RegSet, vacant: RegSet, var: Var) -> Reg {
        self.choose(candidates & vacant, var, None).unwrap_or_else(|| {
            let victim = candidates.iter().max_by_key(|&reg| self.dispensability(reg));
            let victim = victim.expect("an instruction's constraints can be met");
            self.vacate(victim);
            victim
        })
    }

    /// Lends the registers that have come free to the nominees that lost theirs, so that an earlier
    /// use, or the end of an earlier block, finds them there.
    #[inline]
    pub(super) fn restore_nominees(&mut self) {
        for index in (0..self.displaced.len()).rev() {
            let var = self.displaced[index];
            let Status { reg, made_at, class, .. } = *self.status(var);
            let is_live = made_at < self.position && self.is_available(var) && !self.is_far(var);
            if reg.is_none() && is_live && self.is_nominee(var) {
                let Some(reg) = self.choose(self.free(class), var, None) else { continue };
                self.lend(var, reg);
            }
            self.displaced.swap_remove(index);
        }
    }
}
