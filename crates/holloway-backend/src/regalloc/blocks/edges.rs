//! The two ends of a block.
//!
//! What a block expects as it starts is its *entry assignment*. A block ends as its successors
//! start, as far as they agree, and each edge makes up the difference by one parallel move.

use std::cmp::Reverse;
use std::ops::Range;

use holloway_ir::{Scratch, scratch};
use smallvec::SmallVec;

use super::BlockAllocator;
use super::instruction::variable;
use crate::listing::Reason;
use crate::location::{Class, Loc, Reg, RegSet};
use crate::mir::{Edge, Inst, Source, Var};
use crate::moves::{self, Move};

/// How many moves one way of a branch may make the other pay for.
const MOST_HOISTED: usize = 2;

/// One register of an entry assignment.
#[derive(Clone, Copy)]
pub(super) struct Expectation {
    pub var: Var,
    pub reg: Reg,
    pub is_loan: bool,
}

/// One thing that must be in place at the far end of an edge.
#[derive(Clone, Copy)]
pub(super) struct Wish {
    to: Loc,
    source: Source,
    class: Class,
    is_loan: bool,
}

/// An edge of the current block, and its part of the wishes.
struct Way {
    edge: usize,
    wishes: Range<usize>,
    has_loans: bool,
}

/// A parallel move, while it is being listed.
pub(super) struct Shuffle {
    /// Those that change anything.
    moves: Scratch<Move>,
    /// The registers that are filled, whether by a move or already.
    filled: RegSet,
}

impl Shuffle {
    pub fn new() -> Shuffle {
        Shuffle { moves: scratch!(Move), filled: RegSet::EMPTY }
    }

    fn clear(&mut self) {
        self.moves.clear();
        self.filled = RegSet::EMPTY;
    }

    #[inline(always)]
    fn push(&mut self, step: Move) {
        if let Loc::Reg(reg) = step.to {
            self.filled.insert(reg);
        }
        if step.to != step.from {
            self.moves.push(step);
        }
    }
}

impl BlockAllocator<'_> {
    /// The positions of a block's parameters among all operands.
    pub(super) fn params(&self, block: u32) -> Range<usize> {
        self.function.insts[self.function.blocks[block as usize].insts.start as usize].args()
    }

    pub(super) fn branch(&mut self, inst: &Inst) {
        let edges = self.function.blocks[self.block as usize].edges.clone();
        self.wishes.clear();
        let mut ways = SmallVec::<[Way; 2]>::new();
        for edge in edges {
            ways.push(self.list_wishes(edge as usize));
        }
        let ways = &mut ways[..];
        let (function, graph) = (self.function, self.graph);
        let is_cold = |edge: usize| graph.is_cold(function.edges[edge].to);
        ways.sort_by_key(|&Way { edge, .. }| {
            (is_cold(edge), Reverse(graph.depth(function.edges[edge].to)))
        });
        if self.loops.is_empty() {
            let hot = ways.iter().filter(|way| !is_cold(way.edge));
            hot.for_each(|way| self.leave_where_made(way.wishes.clone()));
        }
        for (rank, way) in ways.iter().enumerate() {
            self.follow(way.wishes.clone(), rank == 0, rank > 0 && is_cold(way.edge));
        }
        for way in ways.iter().filter(|way| way.has_loans) {
            self.follow_loans(way.wishes.clone());
        }

        // No move can come after a branch, so its operands choose before the edges look for theirs.
        let args = function.args_of(inst);
        if !args.is_empty() {
            self.is_at_branch = true;
            self.make_room(inst, args);
            self.is_at_branch = false;
        }
        let (is_fork, mut hoisted) = (ways.len() == 2, SmallVec::<[Move; MOST_HOISTED]>::new());
        for &Way { edge, ref wishes, .. } in &*ways {
            self.grant(wishes.clone());
            if self.parallel.moves.is_empty() {
                continue;
            }
            if is_fork && hoisted.is_empty() && self.can_hoist(function.edges[edge].to) {
                hoisted.extend(self.parallel.moves.drain(..));
            }
            let start = self.output.moves.len() as u32;
            self.resolve(Reason::Edge);
            self.output.edges[edge] = start..self.output.moves.len() as u32;
        }
        self.loose_moves = self.output.moves.len();
        let mut filled = RegSet::EMPTY;
        for step in &hoisted {
            filled |= step.to.reg().into_iter().collect();
            self.emit(step.to, step.from, step.class, Reason::Edge);
        }
        self.claims.locked |= filled;
        self.output.steps[self.position as usize].live_after = self.occupied | filled;
        // A cold block had better load a value than make the hot code that follows do without.
        if graph.is_cold(self.block) {
            self.lent = RegSet::EMPTY;
        }
        if !args.is_empty() {
            self.step_over(inst, args);
        }
    }

    /// Whether the moves that were listed for an edge are better made before the branch. Where paths
    /// meet they would need a jump of their own, and a copy to a free register costs less than that.
    fn can_hoist(&self, to: u32) -> bool {
        let (graph, taken) = (self.graph, self.occupied | self.claims.locked);

        let is_cheap = |step: &Move| {
            step.from.slot().is_none() && step.to.reg().is_some_and(|reg| !taken.contains(reg))
        };
        to > self.block
            && graph.is_join(to)
            && !graph.is_cold(to)
            && graph.loop_of(to) == graph.loop_of(self.block)
            && self.parallel.moves.len() <= MOST_HOISTED
            && self.parallel.moves.iter().all(is_cheap)
    }

    /// A `finish` is an edge to the caller.
    pub(super) fn finish(&mut self, inst: &Inst) {
        let args = self.function.args_of(inst);
        let places = self.registers.passing_classes(args.iter().map(|arg| arg.constraint.class));
        self.wishes.clear();
        for ((position, arg), to) in inst.args().zip(args).zip(places) {
            self.output.locs[position] = to;
            let (source, class) = (arg.source, arg.constraint.class);
            self.wishes.push(Wish { to, source, class, is_loan: false });
        }
        for (position, arg) in inst.args().zip(args).rev() {
            if let Some(var) = arg.var() {
                self.vars[var.index()].mentioned_at = self.survey.previous[position];
            }
        }
        self.follow(0..args.len(), true, false);
        self.grant(0..args.len());
        self.resolve_backward(Reason::Result);
    }

    fn list_wishes(&mut self, edge: usize) -> Way {
        let (start, Edge { to, args }) = (self.wishes.len(), &self.function.edges[edge]);
        for (position, param) in (args.start as usize..).zip(self.params(*to)) {
            let (arg, to) = (&self.function.args[position], self.output.locs[param]);
            self.output.locs[position] = to;
            if !matches!(to, Loc::Const(_)) {
                let (source, class) = (arg.source, arg.constraint.class);
                self.wishes.push(Wish { to, source, class, is_loan: false });
            }
        }
        let (entry, mut has_loans) = (&self.entries[*to as usize], false);
        let expected = self.expectations[entry.start as usize..entry.end as usize].iter();
        self.wishes.extend(expected.map(|&Expectation { var, reg, is_loan }| {
            has_loans |= is_loan;
            let class = self.vars[var.index()].class;
            Wish { to: Loc::Reg(reg), source: var.into(), class, is_loan }
        }));
        Way { edge, wishes: start..self.wishes.len(), has_loans }
    }

    /// Whether a variable is in the slot that it is wished into: a parameter that is passed to itself.
    #[inline]
    fn is_in_place(&self, var: Var, to: Loc) -> bool {
        to.slot().is_some_and(|slot| self.status(var).slot == Some(slot))
    }

    /// The variable of a wish, if it has no register yet and would be the better for one.
    #[inline(always)]
    fn wanting(&self, wish: &Wish, is_cold: bool) -> Option<Var> {
        match wish.source {
            Source::Var(var) if !wish.is_loan && self.status(var).reg.is_none() => {
                let is_cheap =
                    self.is_in_place(var, wish.to) || (is_cold && self.status(var).is_stored);
                (!is_cheap && !self.is_far(var)).then_some(var)
            }
            _ => None,
        }
    }

    /// Meets first the wishes for values to stay where they are made, since those need no move at all.
    fn leave_where_made(&mut self, wishes: Range<usize>) {
        for index in wishes {
            if let Wish { to: Loc::Reg(reg), source: Source::Var(var), is_loan: false, .. } =
                self.wishes[index]
                && self.status(var).birthplace == Some(reg)
                && self.status(var).reg.is_none()
                && !self.occupied.contains(reg)
                && !self.is_far(var)
            {
                self.bind(var, reg);
            }
        }
    }

    /// Adds an edge's wishes to the exit assignment. The likeliest edge has the first choice.
    fn follow(&mut self, wishes: Range<usize>, is_likeliest: bool, is_cold: bool) {
        let mut rest: SmallVec<[usize; 8]> = SmallVec::new();
        for index in wishes {
            let wish = &self.wishes[index];
            let Some(var) = self.wanting(wish, is_cold) else { continue };
            // A carried value is best left at home, whichever way it goes.
            let suits = |&reg: &Reg| match self.status(var).home {
                Some(home) => home == reg,
                None => is_likeliest || !self.homes.contains(reg),
            };
            match wish.to.reg().filter(suits) {
                Some(reg) if !self.occupied.contains(reg) => self.bind(var, reg),
                _ => rest.push(index),
            }
        }
        for &index in &rest {
            let wish = &self.wishes[index];
            if let Some(var) = self.wanting(wish, is_cold) {
                self.bind_if_possible(var, self.registers.of(wish.class), wish.to.reg());
            }
        }
    }

    fn follow_loans(&mut self, wishes: Range<usize>) {
        for index in wishes {
            if let Wish { to, source: Source::Var(var), class, is_loan: true } = self.wishes[index]
                && self.status(var).reg.is_none()
                && !self.status(var).is_stored
                && self.is_worth_a_loan(var)
                && let Some(reg) = self.choose(self.free(class), var, to.reg())
            {
                self.lend(var, reg);
            }
        }
    }

    /// Lists the moves that meet some wishes, given the exit assignment.
    fn grant(&mut self, wishes: Range<usize>) {
        self.parallel.clear();
        let all = std::mem::take(&mut *self.wishes);
        for wish in &all[wishes] {
            // Most values are where they are wished.
            if let Wish { to: Loc::Reg(reg), source: Source::Var(var), is_loan, .. } = *wish
                && self.status(var).reg == Some(reg)
            {
                self.parallel.filled.insert(reg);
                if !is_loan {
                    self.lent.remove(reg);
                }
                continue;
            }
            let Wish { to, source, class, is_loan } = *wish;
            let from = match source {
                Source::Const(bits) => Loc::Const(bits),
                Source::Var(var) => match self.status(var).reg {
                    _ if self.is_in_place(var, to) => to,

                    // A cold block loads what it has displaced, so that hot code need store nothing.
                    None if is_loan && !self.graph.is_cold(self.block) => {
                        self.recall_loans(var);
                        to
                    }
                    _ if is_loan && self.status(var).is_stored => {
                        self.recall_loans(var);
                        to
                    }
                    _ => self.read(var),
                },
            };
            self.parallel.push(Move { to, from, class });
        }
        *self.wishes = all;
    }

    /// Appends the moves that were listed, in an order in which they can be made.
    fn resolve(&mut self, reason: Reason) {
        if self.parallel.moves.is_empty() {
            return;
        }
        let taken = self.parallel.filled;
        let (registers, frame) = (self.registers, &mut self.frame);
        let spare = |class| match (registers.of(class) - taken).first() {
            Some(reg) => Loc::Reg(reg),
            None => Loc::Slot(frame.spare()),
        };
        let (moves, reasons) = (&mut *self.output.moves, &mut *self.output.reasons);
        moves::resolve(&self.parallel.moves, spare, moves);
        reasons.extend(moves[reasons.len()..].iter().map(|step| match (step.to, step.from) {
            (Loc::Reg(_), Loc::Slot(_)) => Reason::Reload,
            (Loc::Slot(_), _) if reason == Reason::Entry => Reason::Spill,
            _ => reason,
        }));
    }

    /// The same, as part of a step.
    fn resolve_backward(&mut self, reason: Reason) {
        let start = self.output.moves.len();
        self.resolve(reason);
        self.output.moves[start..].reverse();
        self.output.reasons[start..].reverse();
    }

    /// Settles the start of the current block, and leaves no register occupied.
    pub(super) fn entry(&mut self) {
        let is_header = self.loops.last().is_some_and(|open| open.header == self.block);
        if self.block == 0 {
            let inputs = self.params(0);
            self.output.locs[inputs].copy_from_slice(self.arrivals);
            self.conform();
        } else if is_header {
            self.conform();
            self.close_loop();
        } else {
            self.choose_entry();
        }
        self.close_step(self.position + 1);
        self.displaced.clear();
    }

    /// No edge to this block has been made, so it takes its values where it wants them.
    fn choose_entry(&mut self) {
        for reg in self.occupied.iter() {
            if !self.is_available(self.occupants[reg.index()]) {
                self.evict(reg);
            }
        }
        self.store_sheltered();
        self.output.steps[self.position as usize].live_after = self.occupied;
        for position in self.params(self.block) {
            let param = variable(&self.function.args[position]);
            let status = self.status(param);
            // One that only exits want there, and that is stored anyway, is best passed in its slot.
            if let Some(reg) = status.reg.filter(|&reg| status.is_stored && self.lent.contains(reg))
            {
                self.evict(reg);
            }
            let status = self.status(param);
            let slot = status.slot.filter(|_| status.is_stored).map(Loc::Slot);
            let place = status.reg.map(Loc::Reg).or(slot).unwrap_or(Loc::Const(0));
            self.output.locs[position] = place;
            self.define(param, place);
        }
        let start = self.expectations.len() as u32;
        for reg in self.occupied.iter() {
            let var = self.occupants[reg.index()];
            self.expectations.push(Expectation { var, reg, is_loan: self.lent.contains(reg) });
            self.vars[var.index()].reg = None;
        }
        (self.occupied, self.lent) = (RegSet::EMPTY, RegSet::EMPTY);
        self.entries[self.block as usize] = start..self.expectations.len() as u32;
    }

    /// The entry assignment is fixed, by the caller or for the sake of a loop's back edges. So the
    /// block starts with a parallel move from that to what it wants.
    fn conform(&mut self) {
        let mut arriving = RegSet::EMPTY;
        self.parallel.clear();
        for position in self.params(self.block) {
            let (param, place) =
                (variable(&self.function.args[position]), self.output.locs[position]);
            arriving |= place.reg().into_iter().collect();
            self.receive(param, Some(place));
            if let Some(slot) = self.retire(param, place) {
                let class = self.status(param).class;
                self.parallel.push(Move { to: Loc::Slot(slot), from: place, class });
            }
        }
        for reg in self.occupied.iter() {
            let var = self.occupants[reg.index()];
            self.receive(var, self.status(var).home.map(Loc::Reg));
        }
        self.output.steps[self.position as usize].live_after = arriving | self.homes;
        self.resolve_backward(Reason::Entry);
    }

    /// Lists the move that brings a variable to the register that expects it, if there is one.
    fn receive(&mut self, var: Var, arrival: Option<Loc>) {
        let Some(reg) = self.status(var).reg else { return };
        if self.lent.contains(reg) && arrival.and_then(Loc::reg).is_none() {
            self.recall_loans(var);
        } else {
            let from = arrival.unwrap_or_else(|| self.in_memory(var));
            let class = self.status(var).class;
            self.parallel.push(Move { to: Loc::Reg(reg), from, class });
        }
        self.unbind(var);
    }
}
