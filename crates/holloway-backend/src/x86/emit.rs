//! What the shared emitter asks of x86. A frame lies just below its return address.

use holloway_ir::Scalar;

use super::X86;
use super::encoding::Size::{Byte, Dword, Qword};
use super::encoding::{Alu, Bitwise, Cond, Packed, Rm, Size, is_signed};
use super::op::Op;
use super::registers::{RAX, RSP, is_float, scratch};
use crate::buffer::Site;
use crate::data::{DataWord, Routine};
use crate::emit::{self, Emit, NativeCall};
use crate::location::{Class, Loc, Reg, Slot};
use crate::moves::Move;
use crate::stack::FORCED;
use crate::target::Target;

pub(super) type Emitter<'a, const W: u32> = emit::Emitter<'a, X86<W>>;

impl<const W: u32> Emit for Emitter<'_, W> {
    type Own = Op;
    type Cond = Cond;

    fn copy(&mut self, to: Loc, from: Loc) {
        // Without a register to say otherwise, all of a slot may be in use.
        let is_integer = [to, from].iter().any(|loc| loc.reg().is_some_and(|reg| !is_float(reg)));
        self.make_move(Move {
            to,
            from,
            class: if is_integer { Class::Int } else { Class::Float },
        });
    }

    /// Reading more than was just stored would stall the processor.
    fn make_move(&mut self, Move { to, from, class }: Move) {
        let size = if class == Class::Int { Self::WORD } else { Qword };
        match (to, from) {
            _ if to == from => {}
            (Loc::Reg(to), Loc::Reg(from)) => self.asm.copy(to, from),
            (Loc::Reg(to), Loc::Const(bits)) if !is_float(to) => self.asm.constant(to, bits),
            (Loc::Reg(to), Loc::Const(0)) => self.asm.bitwise(Bitwise::Xor, to, to.into()),
            (Loc::Reg(to), _) => self.asm.load(size.scalar(), to, self.rm(from)),
            _ => self.put(size, self.rm(to), from),
        }
    }

    fn extend(&mut self, scalar: Scalar, to: Reg, from: Loc) {
        match (is_float(to), X86::<W>::class_of(scalar), from) {
            (true, Class::Int, _) => self.extend_to_wide(scalar, to, self.rm(from)),
            (true, Class::Float, Loc::Reg(_)) => self.copy(Loc::Reg(to), from),
            _ => self.asm.load(scalar, to, self.rm(from)),
        }
    }

    fn pad(&mut self, bytes: u32) {
        self.asm.padding(bytes);
    }

    fn pool(&mut self, anchor: u32) {
        self.asm.pool(anchor);
    }

    fn branch(&mut self, cond: Option<Cond>) -> Site {
        self.asm.branch(cond)
    }

    fn branch_back(&mut self, cond: Option<Cond>, position: u32) {
        self.asm.branch_back(cond, position);
    }

    fn compare_stack(&mut self) -> Cond {
        self.asm.alu(Alu::Cmp, Self::WORD, RSP, self.unit.environment.stack_limit.into());
        Cond::Below
    }

    fn test_forced(&mut self) -> Cond {
        self.asm.test_immediate(Byte, self.unit.environment.anchor.into(), FORCED as i32);
        Cond::NotEqual
    }

    /// They are passed through `rax`, which is never one of them.
    fn load_input(&mut self, to: Reg, index: u32) {
        let size = if is_float(to) { Qword } else { Self::WORD };
        self.asm.load(size.scalar(), to, Rm::at(RAX, (Slot::BYTES * index) as i32));
    }

    fn epilogue(&mut self, id: u32) {
        self.asm.constant(RAX, id.into());
        self.asm.ret();
    }

    fn move_stack(&mut self, bytes: i32) {
        let alu = if bytes < 0 { Alu::Sub } else { Alu::Add };
        self.asm.alu_immediate(alu, Self::WORD, RSP.into(), bytes.abs());
    }

    fn touch_stack(&mut self) {
        self.asm.store(Dword, Rm::at(RSP, 0), RAX);
    }

    /// Every branch reaches its bridge, so no jump is written here.
    fn stub(&mut self, exit: u32, tail: u32) {
        self.note_depth(0);
        self.asm.push(exit as i32);
        self.note_depth(W);
        self.asm.branch_back(None, tail);
    }

    fn stub_tail(&mut self, id: u32) {
        self.note_depth(W);
        self.asm.push(id as i32);
        self.note_depth(2 * W);
        let leave = Rm::Data(DataWord::routine(Routine::Leave));
        if self.unit.is_debugged { self.asm.call(leave) } else { self.asm.jump_through(leave) }
    }

    fn drop_anchor(&mut self) {
        self.asm.store(Self::WORD, self.unit.environment.anchor.into(), RSP);
    }

    fn invoke(&mut self, call: &NativeCall) -> u32 {
        self.call_native(call);
        self.asm.position()
    }

    fn fetch_result(&mut self, scalar: Scalar) {
        if Self::WORD == Dword {
            self.fetch_wide_result(scalar);
        }
    }

    fn read_errno(&mut self) {
        let to = X86::<W>::CONVENTION.errno;
        self.asm.constant(to, self.unit.environment.helpers.errno);
        self.asm.load(Scalar::I32, to, Rm::at(to, 0));
    }

    fn call_through(&mut self, word: DataWord) {
        self.asm.call(Rm::Data(word));
    }
}

impl<const W: u32> Emitter<'_, W> {
    pub(super) const WORD: Size = Size::word(W);
    pub(super) const SCRATCH: Reg = scratch(W);

    pub(super) fn size_of(scalar: Scalar) -> Size {
        Size::of(scalar, Self::WORD)
    }

    pub(super) fn rm(&self, loc: Loc) -> Rm {
        match loc {
            Loc::Reg(reg) => Rm::Reg(reg),
            Loc::Slot(slot) => Rm::at(RSP, self.slot_offset(slot)),
            Loc::Const(bits) => Rm::Pool(bits),
            Loc::Data(word) => Rm::Data(word),
        }
    }

    /// Stores the low part of what is in any place.
    pub(super) fn put(&mut self, size: Size, to: Rm, from: Loc) {
        match from {
            Loc::Reg(from) => self.asm.store(size, to, from),
            Loc::Const(bits) if size <= Self::WORD && Dword.wrap(bits) == size.wrap(bits) => {
                self.asm.store_immediate(size, to, bits as i32);
            }
            _ => {
                self.asm.load(size.scalar(), Self::SCRATCH, self.rm(from));
                self.asm.store(size, to, Self::SCRATCH);
            }
        }
    }

    /// Makes one of x86-32's 64-bit integers of a narrower one, with no other register.
    fn extend_to_wide(&mut self, scalar: Scalar, to: Reg, from: Rm) {
        let size = Self::size_of(scalar);
        self.asm.load(Scalar::U32, to, from);
        if size < Dword {
            self.asm.packed(Packed::And, to, Rm::Pool((1 << size.bits()) - 1));
        }
        if is_signed(scalar) {
            let sign = Rm::Pool(1 << (size.bits() - 1));
            self.asm.packed(Packed::Xor, to, sign);
            self.asm.packed(Packed::Sub, to, sign);
        }
    }
}
