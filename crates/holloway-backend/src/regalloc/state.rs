//! What is where, and the steps that change that.
//!
//! A value has at most one register and one slot. Since it is written once, a slot that it has been
//! spilled to stays good until it dies, and evicting it a second time costs nothing.

use holloway_ir::scratch;

use super::demands::{Claims, Demand};
use super::liveness::{Life, Liveness, NEVER, early, late};
use super::{Allocation, Step};
use crate::location::{Class, Loc, Reg, RegSet, Registers, Slot};
use crate::mir::{Arg, Function, Inst, Safepoint, Source, Var, Variable};
use crate::moves::Move;
use crate::safepoint::ReferenceMap;

/// Where one variable is now.
#[derive(Clone, Copy, Default)]
pub(super) struct Home {
    pub reg: Option<Reg>,
    pub slot: Option<Slot>,
    pub constant: Option<Loc>,
}

/// A set of slots.
#[derive(Default)]
pub(super) struct Slots(Vec<u64>);

impl Slots {
    pub(super) fn contains(&self, slot: Slot) -> bool {
        self.0.get(slot.index() / 64).is_some_and(|word| word >> (slot.0 % 64) & 1 != 0)
    }

    pub(super) fn insert(&mut self, slot: Slot) {
        self.0.resize(self.0.len().max(slot.index() / 64 + 1), 0);
        self.0[slot.index() / 64] |= 1 << (slot.0 % 64);
    }

    fn remove(&mut self, slot: Slot) {
        if let Some(word) = self.0.get_mut(slot.index() / 64) {
            *word &= !(1 << (slot.0 % 64));
        }
    }

    fn iter(&self) -> impl Iterator<Item = Slot> {
        (0..).step_by(64).zip(&self.0).flat_map(|(first, &word)| {
            let rests = std::iter::successors(Some(word), |rest| Some(rest & rest.wrapping_sub(1)));
            rests.take_while(|&rest| rest != 0).map(move |rest| Slot(first + rest.trailing_zeros()))
        })
    }

    pub(super) fn first_absent(&self) -> Slot {
        let full = self.0.iter().take_while(|&&word| word == u64::MAX).count();
        Slot(64 * full as u32 + self.0.get(full).map_or(0, |word| word.trailing_ones()))
    }
}

pub(super) struct Allocator<'a> {
    pub function: &'a Function,
    pub registers: &'a Registers,
    pub liveness: Liveness,
    pub homes: Vec<Home>,
    occupants: [Option<Var>; Reg::COUNT],
    pub occupied: RegSet,
    pub used_slots: Slots,
    /// Those of them that hold references.
    reference_slots: Slots,
    /// The current instruction.
    pub position: u32,
    pub claims: Claims,
    /// Room for the demands of its operands.
    pub demands: Vec<Demand>,
    /// Where the closing jump puts its operands, once that is known.
    pub destination: Vec<Loc>,
    /// The registers among those, which other values had better leave alone.
    pub goals: RegSet,
    /// Whether the closing jump goes to this trace's label.
    pub loops: bool,
    pub output: Allocation,
}

impl<'a> Allocator<'a> {
    pub(super) fn new(function: &'a Function, registers: &'a Registers) -> Self {
        let home = |variable: &Variable| Home { constant: variable.constant, ..Home::default() };
        Allocator {
            function,
            registers,
            liveness: Liveness::of(function),
            homes: function.variables.iter().map(home).collect(),
            occupants: [None; Reg::COUNT],
            occupied: RegSet::EMPTY,
            used_slots: Slots::default(),
            reference_slots: Slots::default(),
            position: 0,
            claims: Claims::default(),
            demands: Vec::new(),
            destination: Vec::new(),
            goals: RegSet::EMPTY,
            loops: false,
            output: Allocation {
                locs: scratch!(Loc).filled(Loc::Const(0), function.args.len()),
                steps: scratch!(Step).with_room(function.insts.len()),
                ..Allocation::default()
            },
        }
    }

    pub(super) fn begin(&mut self, position: u32) {
        self.position = position;
        self.claims = Claims::default();
    }

    /// Frees what died in an instruction. Its slots could not be reused by the moves before it.
    pub(super) fn end(&mut self, inst: &Inst) {
        for var in self.function.args_of(inst).iter().filter_map(Arg::var) {
            if self.life(var).end <= late(self.position) {
                self.forget(var);
            }
        }
        let start = self.output.steps.last().map_or(0, |previous| previous.moves.end);
        let moves = start..self.output.moves.len() as u32;
        self.output.steps.push(Step { moves, live_after: self.occupied });
        if inst.safepoint != Safepoint::None {
            self.map_references(inst);
        }
    }

    fn map_references(&mut self, inst: &Inst) {
        let written = self.function.args_of(inst).iter().filter(|arg| arg.is_written());
        let results: RegSet =
            written.filter_map(|arg| self.homes[arg.var()?.index()].reg).collect();
        let registers = self.reference_registers() - results;
        let map = ReferenceMap { registers, slots: self.reference_slots.iter().collect() };
        self.output.maps.push((self.position, map));
        for calls in &mut self.liveness.spilling_calls {
            calls.pop_if(|call| *call == self.position);
        }
    }

    /// Whether the collector may change a variable. One that arrived as a constant it never does.
    fn is_reference(&self, var: Var) -> bool {
        self.function.variables[var.index()].is_reference
            && !matches!(self.homes[var.index()].constant, Some(Loc::Const(_)))
    }

    pub(super) fn reference_registers(&self) -> RegSet {
        let holds_one = |&reg: &Reg| self.occupant(reg).is_some_and(|var| self.is_reference(var));
        self.occupied.iter().filter(holds_one).collect()
    }

    /// Whether a call will send a variable to the frame before the instruction at `next_use` reads it.
    pub(super) fn is_bound_for_frame(&self, var: Var, next_use: u32) -> bool {
        let calls = &self.liveness.spilling_calls[usize::from(self.is_reference(var))];
        calls.last().is_some_and(|&call| next_use > call && self.life(var).end > early(call))
    }

    /// The register that a variable is headed for, unless it must go by way of the frame.
    pub(super) fn goal(&self, var: Var) -> Option<Reg> {
        self.life(var).goal?.reg().filter(|_| !self.is_bound_for_frame(var, NEVER))
    }

    pub(super) fn life(&self, var: Var) -> &Life {
        &self.liveness.lives[var.index()]
    }

    pub(super) fn occupant(&self, reg: Reg) -> Option<Var> {
        self.occupants[reg.index()]
    }

    /// The cheapest place to read something from.
    pub(super) fn locate(&self, source: Source) -> Loc {
        match source {
            Source::Const(bits) => Loc::Const(bits),
            Source::Var(var) => match self.homes[var.index()] {
                Home { reg: Some(reg), .. } => Loc::Reg(reg),
                Home { slot: Some(slot), .. } => Loc::Slot(slot),
                Home { constant: Some(constant), .. } => constant,
                _ => panic!("{var:?} is read but is nowhere"),
            },
        }
    }

    /// Records that a variable is in a place that was free.
    pub(super) fn bind(&mut self, var: Var, loc: Loc) {
        match loc {
            Loc::Reg(reg) => {
                assert!(!self.occupied.contains(reg), "{reg:?} is given out twice");
                self.occupants[reg.index()] = Some(var);
                self.occupied.insert(reg);
                self.homes[var.index()].reg = Some(reg);
            }
            Loc::Slot(slot) => {
                self.used_slots.insert(slot);
                if self.is_reference(var) {
                    self.reference_slots.insert(slot);
                }
                self.output.slots = self.output.slots.max(slot.0 + 1);
                self.homes[var.index()].slot = Some(slot);
            }
            Loc::Const(_) | Loc::Data(_) => self.homes[var.index()].constant = Some(loc),
        }
    }

    /// Takes a variable's register from it. The bits stay there until something is written.
    pub(super) fn unbind(&mut self, var: Var) {
        if let Some(reg) = self.homes[var.index()].reg.take() {
            self.occupants[reg.index()] = None;
            self.occupied.remove(reg);
        }
    }

    pub(super) fn forget(&mut self, var: Var) {
        self.unbind(var);
        if let Some(slot) = self.homes[var.index()].slot.take() {
            self.used_slots.remove(slot);
            self.reference_slots.remove(slot);
        }
    }

    pub(super) fn emit(&mut self, to: Loc, from: Loc, class: Class) {
        self.output.moves.push(Move { to, from, class });
    }

    fn class_of(&self, reg: Reg) -> Class {
        if self.registers.of(Class::Int).contains(reg) { Class::Int } else { Class::Float }
    }

    /// The registers to which a value can go to survive the current instruction.
    pub(super) fn refuges(&self, class: Class) -> RegSet {
        let Claims { locked, written, reserved, .. } = self.claims;
        self.registers.of(class) - self.occupied - locked - written - reserved
    }

    /// Empties a register, moving its value to another if one is free and else to the frame.
    pub(super) fn evacuate(&mut self, reg: Reg) {
        let Some(var) = self.occupant(reg) else { return };
        let (class, home, life) = (self.class_of(reg), self.homes[var.index()], self.life(var));
        // The few registers that calls preserve are for values with work to do.
        let idle = home.constant.is_some()
            || (life.next_use == NEVER && (life.crosses_call || home.slot.is_some()))
            || self.is_bound_for_frame(var, life.next_use);
        let Some(refuge) = self.choose(self.refuges(class), var).filter(|_| !idle) else {
            return self.spill(reg);
        };
        self.unbind(var);
        self.emit(Loc::Reg(refuge), Loc::Reg(reg), class);
        self.bind(var, Loc::Reg(refuge));
    }

    /// Empties a register, storing its value unless that can be had elsewhere.
    pub(super) fn spill(&mut self, reg: Reg) {
        let var = self.occupant(reg).expect("the register is occupied");
        self.unbind(var);
        if let Home { slot: None, constant: None, .. } = self.homes[var.index()] {
            let goal = self.life(var).goal.and_then(Loc::slot);
            let goal = goal.filter(|&slot| !self.used_slots.contains(slot));
            let to = Loc::Slot(goal.unwrap_or_else(|| self.used_slots.first_absent()));
            self.output.spills += 1;
            self.emit(to, Loc::Reg(reg), self.class_of(reg));
            self.bind(var, to);
        }
    }

    /// The best of some free registers for a variable.
    pub(super) fn choose(&self, free: RegSet, var: Var) -> Option<Reg> {
        let (life, volatile) = (self.life(var), self.registers.volatile);
        let free = if life.crosses_call { free.avoiding(volatile) } else { free };
        let usable = |reg: &Reg| free.contains(*reg);
        let hinted = self.goal(var).filter(usable).or(life.prefers.filter(usable));
        // A free register that is locked held an operand that has just died, and reusing it often
        // gives a shorter instruction.
        hinted.or_else(|| {
            free.avoiding(self.goals).preferring(self.claims.locked).preferring(volatile).first()
        })
    }

    /// How little is lost by evicting a register's value. A free register beats all others.
    pub(super) fn dispensability(&self, reg: Reg) -> u64 {
        self.occupant(reg).map_or(u64::MAX, |var| {
            let home = self.homes[var.index()];
            let saved = home.slot.is_some() || home.constant.is_some();
            u64::from(self.life(var).next_use) << 1 | u64::from(saved)
        })
    }

    /// One of `candidates`, emptied if none is free.
    pub(super) fn take(&mut self, candidates: RegSet, var: Var) -> Reg {
        self.choose(candidates - self.occupied, var).unwrap_or_else(|| {
            let victim = candidates.iter().max_by_key(|&reg| self.dispensability(reg));
            let victim = victim.expect("an instruction's constraints can be met");
            self.claims.reserved.insert(victim);
            self.evacuate(victim);
            victim
        })
    }
}
