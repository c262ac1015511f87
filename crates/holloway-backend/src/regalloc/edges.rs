//! The entry, the label and the jump: the points where many values have places at once.

use smallvec::{SmallVec, smallvec};

use super::Boundary;
use super::liveness::NEVER;
use super::state::{Allocator, Home, Slots};
use crate::location::{Class, Loc, RegSet, Slot};
use crate::mir::{Arg, Flow, Inst, Var};
use crate::moves::{self, Move};

/// Registers that a loop is taken to need for constants, copies and temporaries.
const HEADROOM: u32 = 1;

fn variable(arg: &Arg) -> Var {
    arg.var().expect("a value that is received is a variable")
}

impl<'a> Allocator<'a> {
    pub(super) fn entry(&mut self, inst: &Inst, boundary: Boundary) {
        assert_eq!(inst.args().len(), boundary.entry.len(), "each input has a place");
        for (position, &loc) in inst.args().zip(boundary.entry) {
            self.bind(variable(&self.function.args[position]), loc);
            self.output.locs[position] = loc;
        }
        for &(input, slot) in boundary.stored {
            self.bind(variable(&self.function.args_of(inst)[input as usize]), Loc::Slot(slot));
        }
        if let Some(destination) = boundary.destination {
            self.aim_at(destination);
        }
    }

    pub(super) fn label(&mut self, inst: &Inst, boundary: Boundary) {
        let args = self.function.args_of(inst);
        let (passed, received) = args.split_at(args.len() / 2);
        self.loops = boundary.destination.is_none() && self.closing_jump().is_some();
        let places = self.places_at_label(passed, received);
        self.shuffle(inst, passed, &places);

        for var in passed.iter().filter_map(Arg::var) {
            self.forget(var);
        }
        for constant in self.occupied.iter() {
            self.unbind(self.occupant(constant).expect("the register is occupied"));
        }
        for ((position, arg), &loc) in inst.args().skip(passed.len()).zip(received).zip(&places) {
            self.bind(variable(arg), loc);
            self.output.locs[position] = loc;
        }
        if self.loops {
            self.aim_at(&places);
            self.hoist_constants();
        }
    }

    /// Gives the registers that a loop can spare to the constants that it needs first.
    fn hoist_constants(&mut self) {
        let body = &self.function.insts[self.position as usize + 1..];
        if body.iter().any(|inst| !inst.clobbers.is_empty()) {
            return;
        }
        let mut spare = Class::ALL.map(|class| {
            let needed = self.liveness.loop_pressure[class as usize] + HEADROOM;
            self.registers.of(class).len().saturating_sub(needed)
        });
        let args = body.iter().flat_map(|inst| self.function.args_of(inst));
        let fixed: RegSet = args.clone().filter_map(|arg| arg.constraint.regs.single()).collect();
        for arg in args.filter(|arg| !arg.constraint.slot && arg.constraint.regs == RegSet::ALL) {
            let (Some(var), class) = (arg.var(), arg.constraint.class) else { continue };
            if let Home { constant: Some(from), reg: None, .. } = self.homes[var.index()]
                && spare[class as usize] > 0
                && let Some(reg) = (self.refuges(class) - self.goals - fixed).iter().last()
            {
                spare[class as usize] -= 1;
                self.bind(var, Loc::Reg(reg));
                self.goals.insert(reg);
                let life = &mut self.liveness.lives[var.index()];
                (life.end, life.goal) = (NEVER, Some(Loc::Reg(reg)));
                self.output.hoisted.push(Move { to: Loc::Reg(reg), from, class });
            }
        }
    }

    pub(super) fn jump(&mut self, inst: &Inst) {
        let destination = std::mem::take(&mut self.destination);
        let first = self.output.moves.len();
        self.shuffle(inst, self.function.args_of(inst), &destination);
        for index in 0..self.output.hoisted.len() {
            let load = self.output.hoisted[index];
            let held = load.to.reg().and_then(|reg| self.occupant(reg));
            let is_intact = held
                .is_some_and(|var| self.homes[var.index()].constant == Some(load.from))
                && self.output.moves[first..].iter().all(|step| step.to != load.to);
            self.output.moves.extend((!is_intact).then_some(load));
        }
    }

    fn closing_jump(&self) -> Option<&'a [Arg]> {
        let last = self.function.insts.last().filter(|last| last.flow == Flow::Jump);
        last.map(|jump| self.function.args_of(jump))
    }

    /// Tells the jump's operands, and those whose registers they inherit, where they are headed.
    fn aim_at(&mut self, destination: &[Loc]) {
        let passed = self.closing_jump().expect("a trace with a destination ends in a jump");
        assert_eq!(passed.len(), destination.len(), "the jump passes what is taken");
        for (arg, &goal) in passed.iter().zip(destination) {
            let mut next = arg.var();
            while let Some(var) = next.filter(|&var| self.life(var).goal.is_none()) {
                self.liveness.lives[var.index()].goal = Some(goal);
                next = self.life(var).successor_of;
            }
        }
        self.goals = destination.iter().filter_map(|loc| loc.reg()).collect();
        self.destination = destination.to_vec();
    }

    /// Moves `passed`, the first operands of `inst`, to `places`, all at once.
    fn shuffle(&mut self, inst: &Inst, passed: &[Arg], places: &[Loc]) {
        let mut parallel: SmallVec<[Move; 16]> = SmallVec::new();
        for ((position, arg), &to) in inst.args().zip(passed).zip(places) {
            let saved = arg.var().and_then(|var| self.homes[var.index()].slot).map(Loc::Slot);
            let from = if saved == Some(to) { to } else { self.locate(arg.source) };
            parallel.push(Move { to, from, class: arg.constraint.class });
            self.output.locs[position] = to;
            self.output.slots = self.output.slots.max(to.slot().map_or(0, |slot| slot.0 + 1));
        }
        let taken: RegSet = places.iter().filter_map(|loc| loc.reg()).collect();
        let (registers, goals, fresh) = (self.registers, self.goals, Slot(self.output.slots));
        let spare = |class| match (registers.of(class) - taken).avoiding(goals).first() {
            Some(reg) => Loc::Reg(reg),
            None => {
                self.output.slots = fresh.0 + 1;
                Loc::Slot(fresh)
            }
        };
        moves::resolve(&parallel, spare, &mut self.output.moves);
    }

    /// Decides where the label takes its values. They stay where they are when they can.
    fn places_at_label(&mut self, passed: &[Arg], received: &[Arg]) -> Vec<Loc> {
        let mut by_urgency: SmallVec<[usize; 16]> = (0..received.len()).collect();
        by_urgency.sort_by_key(|&index| self.life(variable(&received[index])).next_use);
        let allowed = self.registers_at_label(passed, received, &by_urgency);
        let home = |index: usize| passed[index].var().map(|var| self.homes[var.index()]);

        let mut places = vec![None; received.len()];
        let mut taken = RegSet::EMPTY;
        for may_move in [false, true] {
            for &index in &by_urgency {
                let free = allowed[index] - taken;
                let reg = match may_move {
                    false => {
                        home(index).and_then(|home| home.reg).filter(|&reg| free.contains(reg))
                    }
                    true => self.choose(free, variable(&received[index])),
                };
                if let (None, Some(reg)) = (places[index], reg) {
                    places[index] = Some(Loc::Reg(reg));
                    taken.insert(reg);
                }
            }
        }
        let (mut slots, mut spills) = (Slots::default(), 0);
        for may_move in [false, true] {
            for (index, place) in places.iter_mut().enumerate().filter(|(_, at)| at.is_none()) {
                let slot = match may_move {
                    false => home(index).and_then(|home| home.slot).filter(|&s| !slots.contains(s)),
                    true => Some(slots.first_absent()),
                };
                *place = slot.inspect(|&slot| slots.insert(slot)).map(Loc::Slot);
                spills += u32::from(may_move);
            }
        }
        self.output.spills += spills;
        places.into_iter().map(|place| place.expect("there is always a slot")).collect()
    }

    /// The registers that each of the label's values may have.
    ///
    /// Where the loop is short of registers, values that it only carries along get none, and next
    /// those that it never changes. They are then stored once, not on each trip. So it is too if a
    /// call would send them to the frame.
    fn registers_at_label(
        &self,
        passed: &[Arg],
        received: &[Arg],
        by_urgency: &[usize],
    ) -> SmallVec<[RegSet; 16]> {
        let preserved = |class| self.registers.of(class) - self.registers.volatile;
        let mut shortfall = Class::ALL.map(|class| {
            let needed = self.liveness.loop_pressure[class as usize] + HEADROOM;
            needed.saturating_sub(self.registers.of(class).len())
        });
        let mut preserved_shortfall = Class::ALL.map(|class| {
            let of_class = received.iter().filter(|arg| arg.constraint.class == class);
            let crossing = of_class.filter(|arg| self.life(variable(arg)).crosses_call).count();
            (crossing as u32).saturating_sub(preserved(class).len())
        });
        let again = self.closing_jump().filter(|_| self.loops);

        let mut allowed = smallvec![RegSet::EMPTY; received.len()];
        for &index in by_urgency.iter().rev() {
            let (var, class) = (variable(&received[index]), received[index].constraint.class);
            let life = self.life(var);
            let carried = life.next_use as usize >= self.function.insts.len() - 1;
            let unchanged = again.is_some_and(|again| again[index].var() == Some(var));
            let (all, kept) =
                (&mut shortfall[class as usize], &mut preserved_shortfall[class as usize]);
            let crowded = *all > 0 || (life.crosses_call && *kept > 0);
            let in_frame = self.locate(passed[index].source).slot().is_some();
            if ((crowded || life.must_spill) && (carried || unchanged))
                || (carried && in_frame)
                || self.is_bound_for_frame(var, life.next_use)
            {
                *all = all.saturating_sub(1);
                *kept = kept.saturating_sub(life.crosses_call.into());
            } else if life.crosses_call {
                allowed[index] = preserved(class);
            } else {
                allowed[index] = self.registers.of(class);
            }
        }
        allowed
    }
}
