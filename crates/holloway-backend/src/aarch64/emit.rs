//! What the shared emitter asks of AArch64.
//!
//! A call's return address is kept in the lowest word of its caller's frame. Compiled code and the
//! routines store it there as they are entered. A native callee does not, so its caller does.

use holloway_ir::{Abi, Scalar};

use super::AArch64;
use super::encoding::Size::X;
use super::encoding::{Address, Alu, Cond, Direction, Flags, is_signed};
use super::op::Op;
use super::registers::{ADDRESS, CONVENTION, FAR, SCRATCH, SP, THREAD, ZR, is_float, x};
use crate::buffer::Site;
use crate::data::{DataWord, Routine};
use crate::emit::{self, Emit, NativeCall, register};
use crate::location::{Loc, Reg, Slot};
use crate::stack::FORCED;
use crate::target::Target;

pub(super) type Emitter<'a> = emit::Emitter<'a, AArch64>;

const WORD: Scalar = Scalar::I64;

impl Emit for Emitter<'_> {
    type Own = Op;
    type Cond = Cond;

    fn copy(&mut self, to: Loc, from: Loc) {
        match (to, from) {
            _ if to == from => {}
            (Loc::Reg(to), Loc::Reg(from)) => self.asm.copy(to, from),
            (Loc::Reg(to), Loc::Const(bits)) => self.asm.constant(to, bits),
            (Loc::Reg(to), _) => self.transfer(Direction::Load, to, from),
            (_, Loc::Reg(from)) => self.transfer(Direction::Store, from, to),
            (_, Loc::Const(0)) => self.transfer(Direction::Store, ZR, to),
            _ => {
                self.copy(Loc::Reg(SCRATCH), from);
                self.transfer(Direction::Store, SCRATCH, to);
            }
        }
    }

    fn extend(&mut self, scalar: Scalar, to: Reg, from: Loc) {
        let bits = 8 * scalar.size(8) as u8;
        match from {
            _ if bits == 64 || is_float(to) => self.copy(Loc::Reg(to), from),
            Loc::Slot(slot) => {
                let offset = self.slot_offset(slot);
                self.asm.load(scalar, to, SP, offset);
            }
            _ => self.asm.extract(is_signed(scalar), to, register(from), 0, bits),
        }
    }

    fn pad(&mut self, bytes: u32) {
        (0..bytes / 4).for_each(|_| self.asm.nothing());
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

    fn bind(&mut self, mut cond: Cond, locs: &[Loc]) -> Cond {
        if let Cond::Register { reg, .. } | Cond::Bit { reg, .. } = &mut cond {
            *reg = register(locs[0]);
        }
        cond
    }

    fn compare_stack(&mut self) -> Cond {
        self.asm.load(WORD, SCRATCH, THREAD, self.unit.environment.stack_limit.0);
        self.asm.alu(Alu::Subs, X, ZR, SP, SCRATCH.into());
        Flags::Below.into()
    }

    fn test_forced(&mut self) -> Cond {
        self.asm.load(WORD, SCRATCH, THREAD, self.unit.environment.anchor.0);
        Cond::Bit { reg: SCRATCH, bit: FORCED.ilog2() as u8, is_set: true }
    }

    /// They are passed through `x0`, which is never one of them.
    fn load_input(&mut self, to: Reg, index: u32) {
        self.asm.load(WORD, to, x(0), (Slot::BYTES * index) as i32);
    }

    fn prologue(&mut self) {
        self.asm.store(WORD, SCRATCH, SP, 0);
    }

    fn epilogue(&mut self, id: u32) {
        self.asm.load(WORD, SCRATCH, SP, 0);
        self.asm.constant(x(0), id.into());
        self.asm.ret();
    }

    fn move_stack(&mut self, bytes: i32) {
        let alu = if bytes < 0 { Alu::Sub } else { Alu::Add };
        self.asm.alu_constant(alu, SP, SP, bytes.unsigned_abs().into());
    }

    fn touch_stack(&mut self) {
        self.asm.store(Scalar::U32, ZR, SP, 0);
    }

    fn stub(&mut self, exit: u32, tail: u32) {
        self.asm.constant(FAR, exit.into());
        self.asm.branch_back(None, tail);
    }

    fn stub_tail(&mut self, id: u32) {
        self.asm.constant(ADDRESS, id.into());
        self.asm.access_data(Direction::Load, SCRATCH, DataWord::routine(Routine::Leave));
        if self.unit.is_debugged { self.asm.call(SCRATCH) } else { self.asm.jump_to(SCRATCH) }
    }

    fn drop_anchor(&mut self) {
        self.asm.copy(SCRATCH, SP);
        self.asm.store(WORD, SCRATCH, THREAD, self.unit.environment.anchor.0);
    }

    /// C wants its stack arguments where the return address is kept, so they get room of their own.
    fn invoke(&mut self, call: &NativeCall) -> u32 {
        let (frame, is_packed) = (self.frame, call.abi == Abi::Packed);
        let mut places = CONVENTION.arguments(call.abi);
        call.args[1..].iter().for_each(|arg| _ = places.next(arg.constraint.class));
        let stack_bytes = if is_packed { 0 } else { places.stack_words * Slot::BYTES };
        let room = AArch64::frame_bytes(stack_bytes as usize) as u32;
        self.resize_frame(frame + room);
        self.pass_arguments(call, if is_packed { AArch64::RESERVED_BYTES } else { 0 });
        if is_packed {
            self.asm.alu_constant(Alu::Add, x(0), SP, AArch64::RESERVED_BYTES.into());
        } else if call.abi == Abi::CErrno {
            self.asm.constant(SCRATCH, self.unit.environment.helpers.errno);
            self.asm.store(Scalar::I32, ZR, SCRATCH, 0);
        }
        let link = call.is_safepoint.then(|| {
            let site = self.asm.address_of(SCRATCH);
            self.asm.store(WORD, SCRATCH, SP, room as i32);
            site
        });
        self.asm.call(CONVENTION.callee);
        link.into_iter().for_each(|site| self.land(site));
        let return_address = self.asm.position();
        self.resize_frame(frame);
        return_address
    }

    fn read_errno(&mut self) {
        let to = CONVENTION.errno;
        self.asm.constant(to, self.unit.environment.helpers.errno);
        self.asm.load(Scalar::I32, to, to, 0);
    }

    fn call_through(&mut self, word: DataWord) {
        self.asm.access_data(Direction::Load, FAR, word);
        self.asm.call(FAR);
    }
}

impl Emitter<'_> {
    /// Loads or stores a word of the frame or of the data pages.
    fn transfer(&mut self, direction: Direction, reg: Reg, place: Loc) {
        match place {
            Loc::Slot(slot) => {
                let address = Address::Offset(SP, self.slot_offset(slot));
                self.asm.access(direction, WORD, reg, address);
            }
            Loc::Data(word) => self.asm.access_data(direction, reg, word),
            Loc::Reg(_) | Loc::Const(_) => unreachable!("{place:?} is not in memory"),
        }
    }
}
