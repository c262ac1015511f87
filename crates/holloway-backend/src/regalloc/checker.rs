//! An independent proof that an allocation is right.
//!
//! The checker runs the code with names in place of numbers. It knows what each register and slot
//! holds, carries that through the moves, and at each instruction asks two things: does each
//! operand's place hold the value that the operand names, and does that place meet the constraints?
//!
//! One pass is a proof for every trip round a loop: the label forgets all but its own values, and
//! the jump is shown to put those where the label has them. Nothing is shared with the allocator but
//! the types of its input and output.

use super::{Allocation, Boundary};
use crate::location::{Loc, Reg, RegSet, Registers};
use crate::mir::{Arg, Flow, Function, Inst, Role, Source};
use crate::moves::Move;

type Check = Result<(), String>;

macro_rules! require {
    ($condition:expr, $($message:tt)*) => {
        let holds: bool = $condition;
        if !holds {
            return Err(format!($($message)*));
        }
    };
}

/// Proves an allocation right, or says what is wrong with it.
pub fn check(
    function: &Function,
    registers: &Registers,
    boundary: Boundary,
    allocation: &Allocation,
) -> Check {
    let mut machine = Machine {
        registers,
        constants: function.constants.clone(),
        regs: [None; Reg::COUNT],
        slots: vec![None; allocation.slots as usize],
        destination: boundary.destination,
    };
    for (position, inst) in function.insts.iter().enumerate() {
        let (args, locs) = (function.args_of(inst), &allocation.locs[inst.args()]);
        let mut step = || {
            allocation.moves_before(position).iter().try_for_each(|step| machine.copy(step))?;
            machine.flow(inst.flow, locs, boundary)?;
            machine.execute(inst, args, locs)
        };
        step().map_err(|fault| format!("at operation {}: {fault}", inst.origin.index()))?;
        // A slow path keeps only the registers that are said to be live.
        machine.destroy(RegSet::ALL - allocation.live_after(position));
    }
    Ok(())
}

struct Machine<'a> {
    registers: &'a Registers,
    constants: Vec<Option<u64>>,
    regs: [Option<Source>; Reg::COUNT],
    slots: Vec<Option<Source>>,
    destination: Option<&'a [Loc]>,
}

impl<'a> Machine<'a> {
    /// One name for each value: a variable that is a constant goes by its bits.
    fn name(&self, source: Source) -> Source {
        match source {
            Source::Var(var) => self.constants[var.index()].map_or(source, Source::Const),
            Source::Const(_) => source,
        }
    }

    fn read(&self, loc: Loc) -> Option<Source> {
        match loc {
            Loc::Reg(reg) => self.regs[reg.index()],
            Loc::Slot(slot) => self.slots.get(slot.index()).copied().flatten(),
            Loc::Const(bits) => Some(Source::Const(bits)),
        }
    }

    fn write(&mut self, loc: Loc, content: Option<Source>) -> Check {
        match loc {
            Loc::Reg(reg) => self.regs[reg.index()] = content,
            Loc::Slot(slot) if slot.index() < self.slots.len() => {
                self.slots[slot.index()] = content
            }
            _ => return Err(format!("{loc:?} is written, but is not in the frame")),
        }
        Ok(())
    }

    fn destroy(&mut self, regs: RegSet) {
        regs.iter().for_each(|reg| self.regs[reg.index()] = None);
    }

    fn copy(&mut self, step: &Move) -> Check {
        for reg in [step.to, step.from].into_iter().filter_map(Loc::reg) {
            let allowed = self.registers.of(step.class).contains(reg);
            require!(allowed, "{step:?} uses a register outside its class");
        }
        self.write(step.to, self.read(step.from))
    }

    /// Checks that the two ends of each edge agree.
    fn flow(&mut self, flow: Flow, locs: &'a [Loc], boundary: Boundary) -> Check {
        match flow {
            Flow::Entry => {
                require!(locs == boundary.entry, "the inputs are not where they arrive");
            }
            Flow::Label => {
                let (passed, received) = locs.split_at(locs.len() / 2);
                require!(passed == received, "the label's values are not where it takes them");
                self.destination.get_or_insert(received);
            }
            Flow::Jump => {
                require!(
                    Some(locs) == self.destination,
                    "the jump misses its destination's places"
                );
            }
            Flow::Plain | Flow::Exit => {}
        }
        Ok(())
    }

    fn execute(&mut self, inst: &Inst, args: &[Arg], locs: &[Loc]) -> Check {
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
        if inst.flow == Flow::Label {
            self.destroy(RegSet::ALL);
            self.slots.fill(None);
        }
        for (arg, loc) in operands().filter(|(arg, _)| arg.is_written()) {
            match (inst.flow, arg.var(), loc) {
                (Flow::Entry, Some(var), Loc::Const(bits)) => {
                    self.constants[var.index()] = Some(bits)
                }
                _ => self.write(loc, Some(arg.source))?,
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
            Loc::Slot(_) => constraint.slot,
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
