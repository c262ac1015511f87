//! Calls of native and of compiled code, in line and on a slow path.

use holloway_ir::{Abi, Scalar};
use smallvec::{SmallVec, smallvec};

use super::{Emit, Emitter, SlowPath, register};
use crate::EntryId;
use crate::convention::{Argument, Arguments};
use crate::data::{DataWord, Routine};
use crate::location::{Class, Loc, Reg, RegSet, Slot};
use crate::mir::{self, Arg, Flow, Role};
use crate::moves::{self, Move};
use crate::op::{Op, Return};
use crate::safepoint::{Callee, Forcing, Safepoint};
use crate::target::Target;

/// A call of the first operand with the rest. It may destroy any volatile register.
pub struct NativeCall<'a> {
    pub abi: Abi,
    pub args: &'a [Arg],
    pub locs: &'a [Loc],
    /// Registers to clear, or the callee would save them where they pin what they refer to.
    pub hidden: RegSet,
    /// Whether the callee may look for the return address, in the place that `native` knows.
    pub is_safepoint: bool,
}

impl<'a, T: Target> Emitter<'a, T>
where
    Self: Emit<Own = T::Own, Cond = T::Cond>,
{
    /// An instruction's operands, without those that only a forced frame gives.
    pub(super) fn operands(&self, position: usize) -> (&'a [Arg], &'a [Loc]) {
        let inst = &self.unit.function.insts[position];
        let args = self.unit.function.args_of(inst);
        let count = args.iter().take_while(|arg| arg.role != Role::Exit).count();
        (&args[..count], &self.unit.allocation.locs[inst.args()][..count])
    }

    /// The places of those others.
    pub(super) fn forced_values(&self, position: usize) -> &'a [Loc] {
        let locs = &self.unit.allocation.locs[self.unit.function.insts[position].args()];
        &locs[self.operands(position).0.len()..]
    }

    /// The operands that a call reads.
    fn passed(&self, position: usize) -> (&'a [Arg], &'a [Loc]) {
        let (args, locs) = self.operands(position);
        let results = args.iter().take_while(|arg| arg.is_written()).count();
        (&args[results..], &locs[results..])
    }

    fn is_safepoint(&self, position: usize) -> bool {
        self.unit.function.insts[position].safepoint != mir::Safepoint::None
    }

    /// Records a call, if it is a safepoint.
    pub(super) fn safepoint(
        &mut self,
        position: usize,
        return_address: u32,
        callee: Callee,
        forcing_exit: Option<u32>,
    ) -> Option<&mut Safepoint> {
        if !self.is_safepoint(position) {
            return None;
        }
        // A function's blocks are written before it has maps.
        let references = self.unit.allocation.references(position).cloned().unwrap_or_default();
        let forcing =
            forcing_exit.map(|exit| Forcing { exit, values: self.forced_values(position).into() });
        let (returns, frame_bytes) = (smallvec![return_address], self.frame);
        self.code.safepoints.push(Safepoint { returns, frame_bytes, references, callee, forcing });
        self.code.safepoints.last_mut()
    }

    /// Makes the moves of a call, all at once.
    pub fn shuffle(&mut self, parallel: &[Move]) {
        let mut ordered = std::mem::take(&mut self.ordered_moves);
        let spare = |class| Loc::Reg(T::CONVENTION.spare[class as usize]);
        moves::resolve(parallel, spare, &mut ordered);
        ordered.drain(..).for_each(|step| self.make_move(step));
        self.ordered_moves = ordered;
    }

    pub(super) fn call(
        &mut self,
        position: usize,
        (abi, result): (Abi, Option<Scalar>),
        words: u32,
        can_force: bool,
    ) {
        let is_safepoint = self.is_safepoint(position) || self.unit.is_sampled;
        if is_safepoint {
            self.drop_anchor();
        }
        let (args, locs) = self.passed(position);
        let returns =
            self.invoke(&NativeCall { abi, args, locs, hidden: RegSet::EMPTY, is_safepoint });
        let forcing_exit = can_force.then(|| self.next_exit());
        self.safepoint(position, returns, Callee::Native { words }, forcing_exit);
        self.collect_outputs(abi, result);
    }

    /// Puts the callee and the arguments in their places, and clears the hidden registers. The words
    /// on the stack begin `offset` bytes above its pointer.
    pub fn pass_arguments(&mut self, call: &NativeCall, offset: u32) -> Arguments {
        let NativeCall { abi, args, locs, hidden, .. } = *call;
        let mut places = T::CONVENTION.arguments(abi);
        let mut parallel: SmallVec<[Move; 8]> = SmallVec::new();
        parallel.push(Move {
            to: Loc::Reg(T::CONVENTION.callee),
            from: locs[0],
            class: Class::Int,
        });
        for (arg, &from) in args.iter().zip(locs).skip(1) {
            let class = arg.constraint.class;
            let to = match places.next(class) {
                Argument::Reg(reg) => Loc::Reg(reg),
                Argument::Stack(word) => self.slot_at(offset + Slot::BYTES * word),
            };
            parallel.push(Move { to, from, class });
        }
        self.shuffle(&parallel);
        hidden.iter().for_each(|reg| self.copy(Loc::Reg(reg), Loc::Const(0)));
        places
    }

    pub(super) fn call_if(&mut self, position: usize, cond: T::Cond, can_force: bool) {
        if can_force {
            // The guard reads the anchor even if there was no call.
            self.drop_anchor();
        }
        let site = self.branch(Some(cond));
        self.defer(position, &[site]);
    }

    /// The slow path makes room of its own for the arguments and for the registers that it saves.
    pub(super) fn slow_call(&mut self, path: &SlowPath) {
        let position = path.position;
        let Op::CallIf { abi, value, panicked, can_force, .. } = self.unit.ops[position] else {
            unreachable!("this is a conditional call")
        };
        let (args, locs) = self.operands(position);
        let callee = 2 * (usize::from(value.is_some()) + usize::from(panicked));
        let results: RegSet = locs[..callee].iter().map(|&loc| register(loc)).collect();
        let map = self.unit.allocation.references(position);
        let forced: RegSet =
            self.forced_values(position).iter().filter_map(|it| it.reg()).collect();
        let references = map.map_or(RegSet::EMPTY, |map| map.registers);
        let wanted = T::REGISTERS.volatile | forced | references;
        let saved = (self.unit.allocation.live_after(position) & wanted) - results;
        let (frame, words) = (self.frame, (args.len() - callee - 1).max(1) as u32);
        let least = frame + T::RESERVED_BYTES + Slot::BYTES * (words + saved.len());
        self.resize_frame(T::frame_bytes(least as usize) as u32);
        let homes: SmallVec<[(Reg, Loc); 16]> =
            saved.iter().zip((words..).map(|word| self.stack_word(word))).collect();

        homes.iter().for_each(|&(reg, home)| self.copy(home, Loc::Reg(reg)));
        if map.is_some() {
            self.drop_anchor();
        }
        let returns = self.invoke(&NativeCall {
            abi,
            args: &args[callee..],
            locs: &locs[callee..],
            hidden: references - T::REGISTERS.volatile,
            is_safepoint: map.is_some(),
        });
        let forcing_exit = can_force.then_some(path.next_exit);
        if let Some(safepoint) =
            self.safepoint(position, returns, Callee::Native { words }, forcing_exit)
        {
            homes.iter().for_each(|&(reg, home)| safepoint.note_saved(reg, home));
        }
        self.collect_outputs(abi, value.filter(|_| abi == Abi::C));
        let result = Loc::Reg(T::CONVENTION.result(Class::Int));
        if panicked {
            self.copy(locs[callee - 2], result);
        }
        if let Some(scalar) = value {
            let returned = match abi {
                Abi::C => Loc::Reg(T::CONVENTION.result(T::class_of(scalar))),
                // Its one output is `errno`.
                Abi::CErrno => Loc::Reg(T::CONVENTION.errno),
                Abi::Packed | Abi::Compiled => self.stack_word(0),
            };
            self.extend(scalar, register(locs[0]), returned);
        }
        homes.iter().for_each(|&(reg, home)| self.copy(Loc::Reg(reg), home));
        self.resize_frame(frame);
        self.branch_back(None, path.resume);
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
        let places = T::REGISTERS.passing_classes(classes.clone()).zip(locs).zip(classes);
        let parallel: SmallVec<[Move; 16]> =
            places.map(|((to, &from), class)| Move { to, from, class }).collect();
        self.shuffle(&parallel);
        let poll = checks_depth.then(|| {
            let is_full = self.compare_stack();
            self.branch(Some(is_full))
        });
        self.call_through(DataWord::entry(entry.0));
        let callee = Callee::Compiled { entry, on_panic: None, on_force: None };
        self.safepoint(position, self.asm.position(), callee, can_force.then(|| self.next_exit()));
        if let Some(site) = poll {
            self.defer(position, &[site]);
        }
    }

    /// The handler makes the call, so that it can serve the poll first.
    pub(super) fn slow_poll(&mut self, path: &SlowPath) {
        self.call_through(DataWord::routine(Routine::Handle));
        self.code.safepoints[path.safepoints - 1].returns.push(self.asm.position());
        self.branch_back(None, path.resume);
    }

    /// Where a compiled call returns to if it does not end as usual. This repeats what lies between the
    /// call and the guard, which is nothing unless some results have no register.
    pub(super) fn landing(&mut self, path: &SlowPath, leaves_on: Return) {
        if self.unit.is_debugged {
            // A debugger looks just before a return address, where the frame must be the same.
            self.pad(T::JUMP_BYTES);
        }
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
                self.instruction(position, self.operands(position).1);
            }
        }
        match leaves_on {
            Return::Usual => self.branch_back(None, path.resume),
            Return::Panicked | Return::Forced => self.leave_by(path.next_exit - 1, None),
        }
    }
}
