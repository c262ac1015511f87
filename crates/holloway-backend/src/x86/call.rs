//! Calls of native and of compiled code, in line and on a slow path.

use holloway_ir::{Abi, Scalar, Type};
use smallvec::{SmallVec, smallvec};

use super::X86;
use super::emit::{Emitter, SlowPath};
use super::encoding::{Alu, Cond, Rm, Size};
use super::expand::register;
use super::op::{Kind, Return};
use super::registers::{Argument, Arguments, R11, RAX, RDI, RDX, RSP, SCRATCH, TABLE};
use crate::EntryId;
use crate::data::{DataWord, Routine};
use crate::location::{Class, Loc, Reg, RegSet, Slot};
use crate::mir::{Arg, Flow, Role};
use crate::moves::{self, Move};
use crate::safepoint::{Callee, Forcing, Safepoint};
use crate::target::Target;

impl<'a> Emitter<'a> {
    /// An instruction's operands, without those that only a forced frame gives.
    pub(super) fn operands(&self, position: usize) -> (&'a [Arg], &'a [Loc]) {
        let inst = &self.unit.function.insts[position];
        let args = self.unit.function.args_of(inst);
        let count = args.iter().take_while(|arg| arg.role != Role::Exit).count();
        (&args[..count], &self.unit.allocation.locs[inst.args()][..count])
    }

    /// The places of those others.
    fn forced_values(&self, position: usize) -> &'a [Loc] {
        let locs = &self.unit.allocation.locs[self.unit.function.insts[position].args()];
        &locs[self.operands(position).0.len()..]
    }

    /// The operands that a call reads.
    fn passed(&self, position: usize) -> (&'a [Arg], &'a [Loc]) {
        let (args, locs) = self.operands(position);
        let results = args.iter().take_while(|arg| arg.is_written()).count();
        (&args[results..], &locs[results..])
    }

    /// Records the call that was just written, if it is a safepoint. `exit` is the next one.
    pub(super) fn safepoint(
        &mut self,
        position: usize,
        callee: Callee,
        forcing_exit: Option<u32>,
    ) -> Option<&mut Safepoint> {
        let references = self.unit.allocation.references(position)?.clone();
        let forcing =
            forcing_exit.map(|exit| Forcing { exit, values: self.forced_values(position).into() });
        let (returns, frame_bytes) = (smallvec![self.asm.position()], self.frame);
        self.code.safepoints.push(Safepoint { returns, frame_bytes, references, callee, forcing });
        self.code.safepoints.last_mut()
    }

    fn shuffle(&mut self, parallel: &[Move]) {
        let mut ordered = std::mem::take(&mut self.ordered_moves);
        let spare = |class| Loc::Reg(if class == Class::Int { RAX } else { SCRATCH });
        moves::resolve(parallel, spare, &mut ordered);
        ordered.drain(..).for_each(|step| self.copy(step.to, step.from));
        self.ordered_moves = ordered;
    }

    fn drop_anchor(&mut self) {
        self.asm.store(Size::Qword, self.unit.environment.anchor.into(), RSP);
    }

    pub(super) fn call(&mut self, position: usize, abi: Abi, words: u32, can_force: bool) {
        if self.unit.allocation.references(position).is_some() {
            self.drop_anchor();
        }
        self.invoke(abi, self.passed(position), RegSet::EMPTY);
        self.safepoint(position, Callee::Native { words }, can_force.then(|| self.next_exit()));
        self.read_errno(abi);
    }

    /// Calls the first operand with the rest. Any volatile register may be destroyed. The `hidden`
    /// ones are cleared, or the callee would save them where they pin what they refer to.
    fn invoke(&mut self, abi: Abi, (args, locs): (&[Arg], &[Loc]), hidden: RegSet) {
        let mut places = Arguments::new(abi);
        let mut parallel: SmallVec<[Move; 8]> = SmallVec::new();
        parallel.push(Move { to: Loc::Reg(R11), from: locs[0], class: Class::Int });
        for (arg, &from) in args.iter().zip(locs).skip(1) {
            let class = arg.constraint.class;
            let to = match places.next(class) {
                Argument::Reg(reg) => Loc::Reg(reg),
                Argument::Stack(word) => self.stack_word(word),
            };
            parallel.push(Move { to, from, class });
        }
        self.shuffle(&parallel);
        hidden.iter().for_each(|reg| self.asm.constant(reg, 0));
        if abi == Abi::CErrno {
            self.asm.constant(RAX, self.target.helpers.errno);
            self.asm.store_immediate(Size::Dword, Rm::at(RAX, 0), 0);
        }
        if abi == Abi::Packed {
            self.asm.copy(RDI, RSP);
        } else {
            // A variadic function is told how many float registers are in use.
            self.asm.constant(RAX, places.floats.into());
        }
        self.asm.call(R11.into());
    }

    fn read_errno(&mut self, abi: Abi) {
        if abi == Abi::CErrno {
            self.asm.constant(RDX, self.target.helpers.errno);
            self.asm.load(Scalar::I32, RDX, Rm::at(RDX, 0));
        }
    }

    pub(super) fn call_if(&mut self, position: usize, cond: Cond, can_force: bool) {
        if can_force {
            // The guard reads the anchor even if there was no call.
            self.drop_anchor();
        }
        let site = self.asm.branch(Some(cond));
        self.defer(position, &[site]);
    }

    /// The slow path makes room of its own for the arguments and for the registers that it saves.
    pub(super) fn slow_call(&mut self, path: &SlowPath) {
        let position = path.position;
        let Kind::CallIf { abi, value, panicked, can_force, .. } = self.unit.ops[position].kind
        else {
            unreachable!("this is a conditional call")
        };
        let (args, locs) = self.operands(position);
        let callee = 2 * (usize::from(value.is_some()) + usize::from(panicked));
        let results: RegSet = locs[..callee].iter().map(|&loc| register(loc)).collect();
        let map = self.unit.allocation.references(position);
        let forced: RegSet =
            self.forced_values(position).iter().filter_map(|it| it.reg()).collect();
        let references = map.map_or(RegSet::EMPTY, |map| map.registers);
        let wanted = TABLE.volatile | forced | references;
        let saved = (self.unit.allocation.live_after(position) & wanted) - results;
        let (frame, words) = (self.frame, (args.len() - callee - 1).max(1) as u32);
        let least = frame + Slot::BYTES * (words + saved.len());
        self.resize_frame(X86::frame_bytes(least as usize) as u32);
        let homes: SmallVec<[(Reg, Loc); 16]> =
            saved.iter().zip((words..).map(|word| self.stack_word(word))).collect();

        homes.iter().for_each(|&(reg, home)| self.copy(home, Loc::Reg(reg)));
        if map.is_some() {
            self.drop_anchor();
        }
        self.invoke(abi, (&args[callee..], &locs[callee..]), references - TABLE.volatile);
        let forcing_exit = can_force.then_some(path.next_exit);
        if let Some(safepoint) = self.safepoint(position, Callee::Native { words }, forcing_exit) {
            homes.iter().for_each(|&(reg, home)| safepoint.note_saved(reg, home));
        }
        self.read_errno(abi);
        if panicked {
            self.copy(locs[callee - 2], Loc::Reg(RAX));
        }
        if let Some(scalar) = value {
            let returned = match abi {
                Abi::C => RAX.into(),
                // Its one output is `errno`.
                Abi::CErrno => RDX.into(),
                Abi::Packed | Abi::Compiled => Rm::at(RSP, 0),
            };
            self.asm.load(scalar, register(locs[0]), returned);
        }
        homes.iter().for_each(|&(reg, home)| self.copy(Loc::Reg(reg), home));
        self.resize_frame(frame);
        self.asm.branch_back(None, path.resume);
    }

    pub(super) fn compare_stack(&mut self) {
        self.asm.alu(Alu::Cmp, Size::Qword, RSP, self.unit.environment.stack_limit.into());
    }

    pub(super) fn call_compiled(
        &mut self,
        position: usize,
        entry: EntryId,
        checks_depth: bool,
        can_force: bool,
    ) {
        let (args, locs) = self.passed(position);
        let classes = args.iter().map(|arg| arg.constraint.class);
        let types = classes.clone().map(|it| if it == Class::Int { Type::I64 } else { Type::F64 });
        let places = TABLE.passing(types).zip(locs).zip(classes);
        let parallel: SmallVec<[Move; 16]> =
            places.map(|((to, &from), class)| Move { to, from, class }).collect();
        self.shuffle(&parallel);
        let poll = checks_depth.then(|| {
            self.compare_stack();
            self.asm.branch(Some(Cond::Below))
        });
        self.asm.call(Rm::Data(DataWord::entry(entry.0)));
        let callee = Callee::Compiled { entry, on_panic: None, on_force: None };
        self.safepoint(position, callee, can_force.then(|| self.next_exit()));
        if let Some(site) = poll {
            self.defer(position, &[site]);
        }
    }

    /// The handler makes the call, so that it can serve the poll first.
    pub(super) fn slow_poll(&mut self, path: &SlowPath) {
        self.asm.call(Rm::Data(DataWord::routine(Routine::Handle)));
        self.code.safepoints[path.safepoints - 1].returns.push(self.asm.position());
        self.asm.branch_back(None, path.resume);
    }

    /// Where a compiled call returns to if it does not end as usual. This repeats what lies between the
    /// call and the guard, which is nothing unless some results have no register.
    pub(super) fn landing(&mut self, path: &SlowPath, leaves_on: Return) {
        let address = self.asm.position();
        let safepoint = &mut self.code.safepoints[path.safepoints - 1];
        let Callee::Compiled { on_panic, on_force, .. } = &mut safepoint.callee else {
            unreachable!("the guard follows a compiled call")
        };
        if leaves_on == Return::Forced {
            *on_force = Some(address);
            safepoint.returns.push(address);
        } else {
            *on_panic = Some(address);
        }
        let (unit, guard) = (self.unit, path.position);
        let is_call = |&position: &usize| !unit.function.insts[position].clobbers.is_empty();
        for position in (0..guard).rfind(is_call).expect("there is a call") + 1..=guard {
            self.moves_before(position);
            if unit.function.insts[position].flow == Flow::Plain {
                self.expand(position, unit.ops[position], self.operands(position).1);
            }
        }
        match leaves_on {
            Return::Usual => self.asm.branch_back(None, path.resume),
            Return::Panicked | Return::Forced => self.leave_by(path.next_exit - 1, None),
        }
    }
}
