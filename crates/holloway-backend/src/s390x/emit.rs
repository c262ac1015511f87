//! What the shared emitter asks of s390x.
//!
//! The word at a frame's stack pointer holds the return address of the call that it is in. A compiled
//! callee stores that itself. A native one would keep it where nobody can find it, so its caller does.

use holloway_ir::object::{HEADER_BYTES, HEADER_OFFSET};
use holloway_ir::{Abi, Scalar};

use super::S390x;
use super::arithmetic::Size::Wide;
use super::arithmetic::{Alu, Shift};
use super::assembler::{Input, put};
use super::encoding::{Cond, Memory};
use super::mnemonic::Mnemonic::*;
use super::op::Op;
use super::registers::{ADDRESS, CONVENTION, LINK, SAVE_AREA_BYTES, SCRATCH, STACK, THREAD};
use crate::buffer::Site;
use crate::data::{DataWord, Routine};
use crate::emit::{self, ArrayBump, Bump, Emit, NativeCall};
use crate::environment::ThreadWord;
use crate::location::{Loc, Reg, Slot};
use crate::stack::FORCED;
use crate::target::Target;

pub(super) type Emitter<'a> = emit::Emitter<'a, S390x>;

const RETURN_ADDRESS: Memory = Memory { base: Some(STACK), index: None, displacement: 0 };

impl From<ThreadWord> for Memory {
    fn from(ThreadWord(offset): ThreadWord) -> Memory {
        Memory::at(THREAD, offset)
    }
}

impl From<ThreadWord> for Input {
    fn from(word: ThreadWord) -> Input {
        Input::Word(word.into())
    }
}

impl Emit for Emitter<'_> {
    type Own = Op;
    type Cond = Cond;

    fn copy(&mut self, to: Loc, from: Loc) {
        self.asm.copy(self.input(to), self.input(from));
    }

    fn extend(&mut self, scalar: Scalar, to: Reg, from: Loc) {
        let from = match self.input(from) {
            // A callee has left it, not a register.
            Input::Word(word) if scalar == Scalar::F32 => Input::Memory(word.plus(4)),
            other => other,
        };
        self.asm.load(scalar, to, from);
    }

    fn pad(&mut self, bytes: u32) {
        (0..bytes / 2).for_each(|_| put!(self.asm, Nopr, SCRATCH));
    }

    fn pool(&mut self, anchor: u32) {
        self.asm.pool(anchor);
    }

    fn branch(&mut self, cond: Option<Cond>) -> Site {
        self.asm.branch(cond.unwrap_or(Cond::ALWAYS))
    }

    fn branch_back(&mut self, cond: Option<Cond>, position: u32) {
        self.asm.branch_back(cond.unwrap_or(Cond::ALWAYS), position);
    }

    fn compare_stack(&mut self) -> Cond {
        self.asm.compare(false, Wide, STACK, self.unit.environment.stack_limit.into());
        Cond::LOW
    }

    fn test_forced(&mut self) -> Cond {
        let low_byte = self.asm.locate(Scalar::U8, self.unit.environment.anchor.into());
        self.asm.test_byte(low_byte, FORCED as u8);
        Cond::NOT_EQUAL
    }

    /// They are passed through `r14`, which is never one of them.
    fn load_input(&mut self, to: Reg, index: u32) {
        self.asm.copy(Input::Reg(to), Input::Word(Memory::at(LINK, (Slot::BYTES * index) as i32)));
    }

    fn prologue(&mut self) {
        put!(self.asm, Stg, ADDRESS, RETURN_ADDRESS);
    }

    fn epilogue(&mut self, id: u32) {
        put!(self.asm, Lg, ADDRESS, RETURN_ADDRESS);
        self.asm.constant(SCRATCH, id.into());
        put!(self.asm, Br, ADDRESS);
    }

    fn move_stack(&mut self, bytes: i32) {
        self.asm.load_address(STACK, Memory::at(STACK, bytes));
    }

    fn touch_stack(&mut self) {
        put!(self.asm, St, SCRATCH, RETURN_ADDRESS);
    }

    /// The two numbers go in the halves of `r0`.
    fn stub(&mut self, exit: u32, tail: u32) {
        self.asm.constant(SCRATCH, exit.into());
        self.asm.branch_back(Cond::ALWAYS, tail);
    }

    fn stub_tail(&mut self, id: u32) {
        put!(self.asm, Iihf, SCRATCH, i64::from(id));
        let leave = DataWord::routine(Routine::Leave);
        if self.unit.is_debugged {
            return self.call_through(leave);
        }
        self.asm.relative_to(Lgrl, ADDRESS, Input::Data(leave));
        put!(self.asm, Br, ADDRESS);
    }

    fn drop_anchor(&mut self) {
        self.asm.store(Scalar::Ref, self.unit.environment.anchor.into(), STACK);
    }

    /// The callee's save area, and the arguments that must lie just above it, go below the frame.
    fn invoke(&mut self, call: &NativeCall) -> u32 {
        let (frame, is_packed) = (self.frame, call.abi == Abi::Packed);
        let mut places = CONVENTION.arguments(call.abi);
        call.args[1..].iter().for_each(|arg| _ = places.next(arg.constraint.class));
        let below = SAVE_AREA_BYTES + if is_packed { 0 } else { Slot::BYTES * places.stack_words };
        self.resize_frame(frame + below);
        let words = if is_packed { below + S390x::RESERVED_BYTES } else { SAVE_AREA_BYTES };
        self.pass_arguments(call, words);
        if is_packed {
            self.asm.load_address(CONVENTION.arguments[0][0], Memory::at(STACK, words as i32));
        }
        if call.abi == Abi::CErrno {
            self.asm.constant(ADDRESS, self.unit.environment.helpers.errno);
            self.asm.store_constant(Scalar::I32, Memory::at(ADDRESS, 0), 0);
        }
        let noted = call.is_safepoint.then(|| {
            let site = self.asm.refer(Larl, SCRATCH);
            self.asm.store(Scalar::Ref, RETURN_ADDRESS.plus(below as i32), SCRATCH);
            site
        });
        put!(self.asm, Basr, LINK, CONVENTION.callee);
        let returns = self.asm.position();
        noted.into_iter().for_each(|site| self.land(site));
        self.resize_frame(frame);
        returns
    }

    fn read_errno(&mut self) {
        let to = CONVENTION.errno;
        self.asm.constant(to, self.unit.environment.helpers.errno);
        self.asm.load(Scalar::I32, to, Input::Memory(Memory::at(to, 0)));
    }

    fn call_through(&mut self, word: DataWord) {
        self.asm.relative_to(Lgrl, ADDRESS, Input::Data(word));
        put!(self.asm, Basr, ADDRESS, ADDRESS);
    }
}

impl Bump for Emitter<'_> {
    fn bump(&mut self, out: Reg, bytes: u32) -> Site {
        self.asm.load(Scalar::Ref, out, self.nursery().top.into());
        self.asm.load_address(SCRATCH, Memory::at(out, bytes as i32));
        self.take_up_to(out, SCRATCH)
    }

    fn bump_array(&mut self, bump: &ArrayBump) -> [Site; 2] {
        let ArrayBump { out, temp, length, item, .. } = *bump;
        self.asm.compare(false, Wide, length, Input::Const(bump.longest.into()));
        let long = self.asm.branch(Cond::HIGH);
        self.asm.load(Scalar::Ref, out, self.nursery().top.into());
        if !item.is_power_of_two() {
            self.asm.alu(Alu::Multiply, Wide, temp, length, Input::Const(item.into()));
        } else if item > 1 {
            self.asm.shift(Shift::Left, Wide, temp, length, Input::Const(item.ilog2().into()));
        }
        let index = Some(if item == 1 { length } else { temp });
        self.asm.load_address(temp, Memory { index, ..Memory::at(out, bump.fixed as i32) });
        if bump.rounds {
            self.asm.alu(Alu::And, Wide, temp, temp, Input::Const(!u64::from(HEADER_BYTES - 1)));
        }
        let full = self.take_up_to(out, temp);
        self.asm.store_constant(Scalar::Ref, Memory::at(out, HEADER_OFFSET), bump.header);
        self.asm.store(Scalar::Ref, Memory::at(out, bump.length_offset), length);
        [long, full]
    }
}

impl Emitter<'_> {
    pub(super) fn input(&self, loc: Loc) -> Input {
        match loc {
            Loc::Reg(reg) => Input::Reg(reg),
            Loc::Slot(slot) => Input::Word(Memory::at(STACK, self.slot_offset(slot))),
            Loc::Const(bits) => Input::Const(bits),
            Loc::Data(word) => Input::Data(word),
        }
    }

    /// Moves the nursery's top from `out` to `new_top`, and leaves `out` at the payload.
    fn take_up_to(&mut self, out: Reg, new_top: Reg) -> Site {
        let nursery = self.nursery();
        self.asm.compare(false, Wide, new_top, nursery.end.into());
        let full = self.asm.branch(Cond::HIGH);
        self.asm.store(Scalar::Ref, nursery.top.into(), new_top);
        self.asm.load_address(out, Memory::at(out, HEADER_BYTES as i32));
        full
    }
}
