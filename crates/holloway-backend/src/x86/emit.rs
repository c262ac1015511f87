//! What the shared emitter asks of x86. A frame lies just below its return address.

use holloway_ir::{Abi, Scalar};

use super::X86;
use super::encoding::Size::{Byte, Dword, Qword};
use super::encoding::{Alu, Bitwise, Cond, Rm};
use super::op::{Kind, Op};
use super::registers::{CONVENTION, RAX, RDI, RSP, SCRATCH, is_float};
use crate::buffer::Site;
use crate::data::{DataWord, Routine};
use crate::emit::{self, ArrayBump, Emit, NativeCall, SlowPath, register};
use crate::location::{Class, Loc, Reg, Slot};
use crate::stack::FORCED;

pub(super) type Emitter<'a> = emit::Emitter<'a, X86>;

impl Emit for Emitter<'_> {
    type Own = Op;
    type Cond = Cond;

    fn expand(&mut self, position: usize, op: Op, locs: &[Loc]) {
        self.expand_own(position, op, locs);
    }

    fn expand_slow(&mut self, path: &SlowPath, op: Op, locs: &[Loc]) {
        match op.kind {
            Kind::UndoAndLeaveIf(_, undo, size) => {
                self.alu(undo, size, register(locs[0]), self.rm(locs[1]));
                self.leave_by(path.next_exit - 1, None);
            }
            Kind::Barrier => self.slow_barrier(path, op, locs),
            kind => unreachable!("{kind:?} has no slow path"),
        }
    }

    fn copy(&mut self, to: Loc, from: Loc) {
        match (to, from) {
            _ if to == from => {}
            (Loc::Reg(to), Loc::Reg(from)) => self.asm.copy(to, from),
            (Loc::Reg(to), Loc::Const(bits)) if !is_float(to) => self.asm.constant(to, bits),
            (Loc::Reg(to), Loc::Const(0)) => self.asm.bitwise(Bitwise::Xor, to, to.into()),
            (_, Loc::Reg(from)) => self.asm.store(Qword, self.rm(to), from),
            (Loc::Slot(_) | Loc::Data(_), Loc::Const(bits)) if Dword.wrap(bits) == bits => {
                self.asm.store_immediate(Qword, self.rm(to), bits as i32);
            }
            _ => self.fill(to, self.rm(from)),
        }
    }

    fn extend(&mut self, scalar: Scalar, to: Reg, from: Loc) {
        self.asm.load(scalar, to, self.rm(from));
    }

    fn pad(&mut self) {
        self.asm.nothing();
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
        self.asm.alu(Alu::Cmp, Qword, RSP, self.unit.environment.stack_limit.into());
        Cond::Below
    }

    fn test_forced(&mut self) -> Cond {
        self.asm.test_immediate(Byte, self.unit.environment.anchor.into(), FORCED as i32);
        Cond::NotEqual
    }

    /// They are passed through `rax`, which is never one of them.
    fn load_input(&mut self, to: Reg, index: u32) {
        self.fill(Loc::Reg(to), Rm::at(RAX, (Slot::BYTES * index) as i32));
    }

    fn epilogue(&mut self, id: u32) {
        self.asm.constant(RAX, id.into());
        self.asm.ret();
    }

    fn move_stack(&mut self, bytes: i32) {
        let alu = if bytes < 0 { Alu::Sub } else { Alu::Add };
        self.asm.alu_immediate(alu, Qword, RSP.into(), bytes.abs());
    }

    fn touch_stack(&mut self) {
        self.asm.store(Dword, Rm::at(RSP, 0), RAX);
    }

    /// Every branch reaches its bridge, so no jump is written here.
    fn stub(&mut self, exit: u32, tail: u32) {
        self.asm.push(exit as i32);
        self.asm.branch_back(None, tail);
    }

    fn stub_tail(&mut self, id: u32) {
        self.asm.push(id as i32);
        self.asm.jump_through(Rm::Data(DataWord::routine(Routine::Leave)));
    }

    fn drop_anchor(&mut self) {
        self.asm.store(Qword, self.unit.environment.anchor.into(), RSP);
    }

    fn invoke(&mut self, call: &NativeCall) -> u32 {
        let places = self.pass_arguments(call, 0);
        if call.abi == Abi::CErrno {
            self.asm.constant(RAX, self.unit.environment.helpers.errno);
            self.asm.store_immediate(Dword, Rm::at(RAX, 0), 0);
        }
        if call.abi == Abi::Packed {
            self.asm.copy(RDI, RSP);
        } else {
            // A variadic function is told how many float registers are in use.
            self.asm.constant(RAX, places.taken[Class::Float as usize] as u64);
        }
        self.asm.call(CONVENTION.callee.into());
        self.asm.position()
    }

    fn read_errno(&mut self) {
        let to = CONVENTION.errno;
        self.asm.constant(to, self.unit.environment.helpers.errno);
        self.asm.load(Scalar::I32, to, Rm::at(to, 0));
    }

    fn call_through(&mut self, word: DataWord) {
        self.asm.call(Rm::Data(word));
    }

    fn bump(&mut self, out: Reg, bytes: u32) -> Site {
        self.bump_fixed(out, bytes)
    }

    fn bump_array(&mut self, bump: &ArrayBump) -> [Site; 2] {
        self.bump_varying(bump)
    }
}

impl Emitter<'_> {
    pub(super) fn rm(&self, loc: Loc) -> Rm {
        match loc {
            Loc::Reg(reg) => Rm::Reg(reg),
            Loc::Slot(slot) => Rm::at(RSP, self.slot_offset(slot)),
            Loc::Const(bits) => Rm::Pool(bits),
            Loc::Data(word) => Rm::Data(word),
        }
    }

    /// Copies a word from memory.
    fn fill(&mut self, to: Loc, from: Rm) {
        let reg = to.reg().unwrap_or(SCRATCH);
        self.asm.load(if is_float(reg) { Scalar::F64 } else { Scalar::I64 }, reg, from);
        self.copy(to, Loc::Reg(reg));
    }
}
