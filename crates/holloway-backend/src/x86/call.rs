//! Calls, in line and on a slow path.

use holloway_ir::{Abi, Scalar};
use smallvec::SmallVec;

use super::assembler::Site;
use super::emit::Emitter;
use super::encoding::{Cond, Rm, Size};
use super::expand::register;
use super::op::Kind;
use super::registers::{Argument, Arguments, R11, RAX, RDI, RDX, RSP, SCRATCH, TABLE};
use crate::listing::Part;
use crate::location::{Class, Loc, RegSet, Slot};
use crate::mir::Arg;
use crate::moves::{self, Move};

/// A conditional call whose slow path is still to be written.
pub(super) struct SlowCall {
    position: usize,
    site: Site,
    resume: u32,
}

impl<'a> Emitter<'a> {
    fn operands(&self, position: usize) -> (&'a [Arg], &'a [Loc]) {
        let inst = &self.unit.function.insts[position];
        (self.unit.function.args_of(inst), &self.unit.allocation.locs[inst.args()])
    }

    pub(super) fn call(&mut self, position: usize, abi: Abi) {
        let (args, locs) = self.operands(position);
        let results = args.iter().take_while(|arg| arg.is_written()).count();
        self.invoke(abi, &args[results..], &locs[results..]);
    }

    /// Calls the first operand with the rest. Any volatile register may be destroyed.
    fn invoke(&mut self, abi: Abi, args: &[Arg], locs: &[Loc]) {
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
        let mut ordered = std::mem::take(&mut self.ordered_moves);
        let spare = |class| Loc::Reg(if class == Class::Int { RAX } else { SCRATCH });
        moves::resolve(&parallel, spare, &mut ordered);
        ordered.drain(..).for_each(|step| self.copy(step.to, step.from));
        self.ordered_moves = ordered;

        let errno = self.target.helpers.errno;
        if abi == Abi::CErrno {
            self.asm.constant(RAX, errno);
            self.asm.store_immediate(Size::Dword, Rm::at(RAX, 0), 0);
        }
        match abi {
            Abi::Packed | Abi::Compiled => self.asm.copy(RDI, RSP),
            // A variadic function is told how many float registers are in use.
            Abi::C | Abi::CErrno => self.asm.constant(RAX, places.floats.into()),
        }
        self.asm.call(R11);
        if abi == Abi::CErrno {
            self.asm.constant(RDX, errno);
            self.asm.load(Scalar::I32, RDX, Rm::at(RDX, 0));
        }
    }

    pub(super) fn call_if(&mut self, position: usize, cond: Cond) {
        let site = self.asm.branch(Some(cond));
        self.slow_calls.push(SlowCall { position, site, resume: self.asm.position() });
    }

    /// The slow path makes room of its own for the arguments and for the registers that it saves.
    pub(super) fn slow_call(&mut self, SlowCall { position, site, resume }: SlowCall) {
        let Kind::CallIf { abi, value, panicked, .. } = self.unit.ops[position].kind else {
            panic!("only a conditional call has a slow path")
        };
        self.asm.part = Part::SlowPath(self.unit.function.insts[position].origin);
        self.asm.aim(site, self.asm.position());
        let (args, locs) = self.operands(position);
        let callee = 2 * (usize::from(value.is_some()) + usize::from(panicked));
        let results: RegSet = locs[..callee].iter().map(|&loc| register(loc)).collect();
        let saved = (self.unit.allocation.live_after(position) & TABLE.volatile) - results;
        let (frame, call_words) = (self.frame, (args.len() - callee) as u32);
        self.resize_frame(frame + Slot::BYTES * (call_words + saved.len()).next_multiple_of(2));

        for (word, reg) in (call_words..).zip(saved.iter()) {
            self.copy(self.stack_word(word), Loc::Reg(reg));
        }
        self.invoke(abi, &args[callee..], &locs[callee..]);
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
        for (word, reg) in (call_words..).zip(saved.iter()) {
            self.copy(Loc::Reg(reg), self.stack_word(word));
        }
        self.resize_frame(frame);
        self.asm.branch_back(None, resume);
    }
}
