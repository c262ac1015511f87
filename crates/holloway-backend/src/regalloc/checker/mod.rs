//! An independent proof that an allocation is right.
//!
//! The checker runs the code with names in place of numbers. It knows what each register and slot
//! holds, carries that through the moves, and at each instruction asks two things: does each
//! operand's place hold the value that the operand names, and does that place meet the constraints?
//!
//! At a safepoint it plays the collector: each place in the map must hold a reference, and any other
//! copy of a reference is forgotten. So a map that lacks a place fails where that place is next read.
//!
//! For a trace, one pass is a proof for every trip round its loop: the label forgets all but its own
//! values, and the jump is shown to put those where the label has them. For a function, `graph` runs
//! the same machine over the blocks until it learns no more. Nothing is shared with either allocator
//! but the types of its input and output.

use std::ops::Range;

use holloway_ir::Type;
use rustc_hash::FxHashMap;

use super::{Allocation, Boundary};
use crate::data::DataWord;
use crate::location::{Class, Loc, Reg, RegSet, Registers, Slot};
use crate::mir::{Arg, Flow, Function, Inst, Role, Safepoint, Source, Var, Variable};
use crate::moves::Move;
use crate::safepoint::ReferenceMap;

type Check = Result<(), String>;

macro_rules! require {
    ($condition:expr, $($message:tt)*) => {
        let holds: bool = $condition;
        if !holds {
            return Err(format!($($message)*));
        }
    };
}

mod graph;
#[cfg(test)]
mod tests;

/// Proves an allocation right, or says what is wrong with it.
pub fn check(
    function: &Function,
    registers: &Registers,
    boundary: Boundary,
    allocation: &Allocation,
) -> Check {
    let mut machine = Machine {
        function,
        registers,
        boundary,
        allocation,
        variables: function.variables.to_vec(),
        regs: [None; Reg::COUNT],
        slots: vec![None; allocation.slots as usize],
        transfers: FxHashMap::default(),
    };
    if function.blocks.is_empty() {
        machine.run(0..function.insts.len())
    } else {
        machine.run_blocks()
    }
}

/// One name for each value. A variable that is a constant goes by where it comes from.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
enum Name {
    Var(Var),
    Const(u64),
    Table(DataWord),
    /// One that differs by the path taken. It is of no use, but the collector may be shown it.
    AnyReference,
}

struct Machine<'a> {
    function: &'a Function,
    registers: &'a Registers,
    /// Its destination becomes the label's places, if it has none.
    boundary: Boundary<'a>,
    allocation: &'a Allocation,
    variables: Vec<Variable>,
    regs: [Option<Name>; Reg::COUNT],
    slots: Vec<Option<Name>>,
    /// The data words that have been written. All others are the table's.
    transfers: FxHashMap<DataWord, Option<Name>>,
}

impl<'a> Machine<'a> {
    fn run(&mut self, positions: Range<usize>) -> Check {
        for position in positions {
            let origin = self.function.insts[position].origin.index();
            self.step(position).map_err(|fault| format!("at operation {origin}: {fault}"))?;
            // A slow path keeps only the registers that are said to be live.
            self.destroy(RegSet::ALL - self.allocation.live_after(position));
        }
        Ok(())
    }

    fn step(&mut self, position: usize) -> Check {
        let (function, allocation) = (self.function, self.allocation);
        let inst = &function.insts[position];
        let (args, locs) = (function.args_of(inst), &allocation.locs[inst.args()]);
        allocation.moves_before(position).iter().try_for_each(|step| self.copy(step))?;
        if inst.flow == Flow::Entry && position != 0 {
            return self.parameters(args, locs);
        }
        self.flow(inst.flow, args, locs)?;
        self.execute(inst, args, locs, allocation.references(position))?;
        for &(input, slot) in self.boundary.stored.iter().filter(|_| inst.flow == Flow::Entry) {
            self.write(Loc::Slot(slot), self.read(locs[input as usize]))?;
        }
        allocation.hoisted.iter().try_for_each(|step| self.hoist(inst.flow, step))?;
        let mut stored = allocation.stored_among(inst.args()).iter();
        stored
            .try_for_each(|&(at, slot)| self.holds((&function.args[at as usize], Loc::Slot(slot))))
    }

    /// The edges have written a block's parameters. One with a constant for its place is nowhere.
    fn parameters(&self, args: &[Arg], locs: &[Loc]) -> Check {
        for index in (0..args.len()).filter(|&index| !matches!(locs[index], Loc::Const(_))) {
            self.constraints(Flow::Entry, args, locs, index)?;
            self.holds((&args[index], locs[index]))?;
        }
        Ok(())
    }

    fn name(&self, source: Source) -> Name {
        match source {
            Source::Var(var) => match self.variables[var.index()].constant {
                Some(Loc::Const(bits)) => Name::Const(bits),
                Some(Loc::Data(word)) => Name::Table(word),
                _ => Name::Var(var),
            },
            Source::Const(bits) => Name::Const(bits),
        }
    }

    fn read(&self, loc: Loc) -> Option<Name> {
        match loc {
            Loc::Reg(reg) => self.regs[reg.index()],
            Loc::Slot(slot) => self.slots.get(slot.index()).copied().flatten(),
            Loc::Const(bits) => Some(Name::Const(bits)),
            Loc::Data(word) => {
                self.transfers.get(&word).copied().unwrap_or(Some(Name::Table(word)))
            }
        }
    }

    fn write(&mut self, loc: Loc, content: Option<Name>) -> Check {
        match loc {
            Loc::Reg(reg) => self.regs[reg.index()] = content,
            Loc::Slot(slot) if slot.index() < self.slots.len() => {
                self.slots[slot.index()] = content
            }
            Loc::Data(word) => _ = self.transfers.insert(word, content),
            _ => return Err(format!("{loc:?} is written, but is not in the frame")),
        }
        Ok(())
    }

    fn is_reference(&self, name: Name) -> bool {
        match name {
            Name::Var(var) => self.variables[var.index()].is_reference,
            Name::Table(_) | Name::AnyReference => true,
            Name::Const(_) => false,
        }
    }

    fn holds_reference(&self, loc: Loc) -> bool {
        self.read(loc).is_some_and(|name| self.is_reference(name))
    }

    fn collect(&mut self, safepoint: Safepoint, map: Option<&ReferenceMap>) -> Check {
        let Some(ReferenceMap { registers, slots }) = map else {
            return Err("a safepoint has no map".into());
        };
        require!(
            safepoint == Safepoint::SlowPath || registers.is_empty(),
            "the map has registers that the collector cannot reach"
        );
        let mapped = registers.iter().map(Loc::Reg).chain(slots.iter().copied().map(Loc::Slot));
        let mut updated = Vec::new();
        for loc in mapped {
            require!(self.holds_reference(loc), "the map has {loc:?}, which holds no reference");
            updated.push((loc, self.read(loc)));
        }
        let all_slots = (0..self.slots.len() as u32).map(|index| Loc::Slot(Slot(index)));
        for loc in RegSet::ALL.iter().map(Loc::Reg).chain(all_slots) {
            if self.holds_reference(loc) {
                self.write(loc, None)?;
            }
        }
        updated.into_iter().try_for_each(|(loc, name)| self.write(loc, name))
    }

    fn destroy(&mut self, regs: RegSet) {
        regs.iter().for_each(|reg| self.regs[reg.index()] = None);
    }

    fn forget_all(&mut self) {
        self.destroy(RegSet::ALL);
        self.slots.fill(None);
    }

    fn copy(&mut self, step: &Move) -> Check {
        for reg in [step.to, step.from].into_iter().filter_map(Loc::reg) {
            let allowed = self.registers.of(step.class).contains(reg);
            require!(allowed, "{step:?} uses a register outside its class");
        }
        self.write(step.to, self.read(step.from))
    }

    /// Loads a constant after the label, and checks that the jump has it in the same place.
    fn hoist(&mut self, flow: Flow, step: &Move) -> Check {
        match (flow, step.from) {
            (_, Loc::Reg(_) | Loc::Slot(_)) => Err(format!("{step:?} hoists no constant")),
            (Flow::Label, _) => self.copy(step),
            (Flow::Jump, _) if self.read(step.to) != self.read(step.from) => {
                Err(format!("the jump misses {step:?}"))
            }
            _ => Ok(()),
        }
    }

    /// Checks that the two ends of each edge agree.
    fn flow(&mut self, flow: Flow, args: &[Arg], locs: &'a [Loc]) -> Check {
        match flow {
            Flow::Entry => {
                require!(locs == self.boundary.entry, "the inputs are not where they arrive");
            }
            Flow::Label => {
                let (passed, received) = locs.split_at(locs.len() / 2);
                require!(passed == received, "the label's values are not where it takes them");
                self.boundary.destination.get_or_insert(received);
            }
            Flow::Jump if !self.function.blocks.is_empty() => {
                let types = args.iter().map(|arg| match arg.constraint.class {
                    Class::Int => Type::I32,
                    Class::Float => Type::F64,
                });
                let is_passed = self.registers.passing(types).eq(locs.iter().copied());
                require!(is_passed, "the results are not where the caller takes them");
            }
            Flow::Jump => {
                require!(
                    Some(locs) == self.boundary.destination,
                    "the jump misses its destination's places"
                );
            }
            Flow::Plain | Flow::Exit | Flow::Branch => {}
        }
        Ok(())
    }

    fn execute(
        &mut self,
        inst: &Inst,
        args: &[Arg],
        locs: &[Loc],
        map: Option<&ReferenceMap>,
    ) -> Check {
        let operands = || args.iter().zip(locs.iter().copied());
        for index in 0..args.len() {
            self.constraints(inst.flow, args, locs, index)?;
        }
        // A temporary may be written before anything is read.
        for (_, loc) in operands().filter(|(arg, _)| arg.role == Role::Temp) {
            self.write(loc, None)?;
        }
        operands().filter(|(arg, _)| !arg.is_written()).try_for_each(|it| self.holds(it))?;

        self.destroy(inst.clobbers);
        if inst.safepoint != Safepoint::None {
            // A slow path may use the registers of its results before it calls.
            for (_, loc) in operands().filter(|(arg, _)| arg.is_written()) {
                self.write(loc, None)?;
            }
            self.collect(inst.safepoint, map)?;
        }
        if inst.flow == Flow::Label {
            self.forget_all();
        }
        for (arg, loc) in operands().filter(|(arg, _)| arg.is_written()) {
            match (inst.flow, arg.var(), loc) {
                (Flow::Entry, Some(var), Loc::Const(_) | Loc::Data(_)) => {
                    self.variables[var.index()].constant = Some(loc)
                }
                _ => self.write(loc, Some(self.name(arg.source)))?,
            }
        }
        // This also shows that no two results or temporaries share a place.
        operands().filter(|(arg, _)| arg.role != Role::Read).try_for_each(|it| self.holds(it))
    }

    fn holds(&self, (arg, loc): (&Arg, Loc)) -> Check {
        let (wanted, found) = (self.name(arg.source), self.read(loc));
        require!(found == Some(wanted), "{loc:?} should hold {wanted:?}, but holds {found:?}");
        Ok(())
    }

    fn constraints(&self, flow: Flow, args: &[Arg], locs: &[Loc], index: usize) -> Check {
        let (arg, loc) = (&args[index], locs[index]);
        let constraint = arg.constraint;
        let admitted = match loc {
            Loc::Reg(reg) => (constraint.regs & self.registers.of(constraint.class)).contains(reg),
            Loc::Slot(_) | Loc::Data(_) => constraint.slot,
            Loc::Const(bits) => constraint.immediate.admits(bits),
        };
        require!(admitted, "operand {index} of {flow:?} may not be in {loc:?}");
        if let Some(reused) = arg.reuses {
            require!(locs[usize::from(reused)] == loc, "result {index} must overwrite {reused}");
        }
        if arg.begins_pair {
            let partner = loc.reg().map(|first| Loc::Reg(first.partner()));
            require!(partner == Some(locs[index + 1]), "operand {index} does not begin a pair");
        }
        Ok(())
    }
}
