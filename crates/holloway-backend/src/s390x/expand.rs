//! Turns one allocated instruction into machine instructions.

use holloway_ir::{Scalar, object};

use super::arithmetic::FloatOp;
use super::arithmetic::Size::{self, Narrow, Wide};
use super::assembler::{Input, put};
use super::emit::Emitter;
use super::encoding::{Cond, Memory};
use super::mnemonic::Mnemonic::*;
use super::op::{Kind, Op, Rounding};
use super::registers::{ADDRESS, SCRATCH, STACK, is_float};
use crate::addressed::Located;
use crate::data::{DataWord, Routine};
use crate::emit::{Emit, Expand, SlowPath, register};
use crate::environment::{Nursery, ThreadWord};
use crate::location::{Loc, Reg, Slot};
use crate::target::Condition;

/// The address with which `locs` start.
fn memory(op: Op, locs: &[Loc]) -> Memory {
    let Located { base, index, displacement } = op.memory(locs).expect("the operand is in memory");
    Memory { base: Some(base), index: index.map(|(index, _)| index), displacement }
}

impl Expand<Op> for Emitter<'_> {
    fn expand(&mut self, position: usize, op: Op, locs: &[Loc]) {
        let reg = |index: usize| register(locs[index]);
        let last = |emitter: &Self, index: usize| emitter.last(op, &locs[index..]);
        match op.kind {
            Kind::Load(scalar) => self.asm.load(scalar, reg(0), last(self, 1)),
            Kind::Store(scalar) => match locs[0] {
                Loc::Const(bits) => self.asm.store_constant(scalar, memory(op, &locs[1..]), bits),
                _ => self.asm.store(scalar, memory(op, &locs[1..]), reg(0)),
            },
            Kind::AddToMemory(size, addend) => {
                self.asm.add_to_memory(size, memory(op, locs), addend)
            }
            Kind::Alu(alu, size) => self.asm.alu(alu, size, reg(0), reg(1), last(self, 2)),
            Kind::Unary(form) => put!(self.asm, form, reg(0), reg(1)),
            Kind::Shift(shift, size) => self.asm.shift(shift, size, reg(0), reg(1), last(self, 2)),
            Kind::Extract { rotation, mask } => self.asm.extract(reg(0), reg(1), rotation, mask),
            Kind::MultiplyUnsigned { size, checked } => {
                put!(self.asm, size.pick(Mlr, Mlgr), reg(0), reg(3));
                if checked {
                    self.asm.compare(true, size, reg(0), Input::Const(0));
                }
            }
            Kind::MultiplySigned => put!(self.asm, Mgrk, reg(0), reg(2), reg(3)),
            Kind::Divide { signed, total, size } => {
                let trivial = total.then(|| {
                    let would_trap = self.asm.test_divisor(signed, size, reg(3));
                    self.asm.branch(would_trap)
                });
                self.asm.divide(signed, size, reg(0), reg(3));
                trivial.into_iter().for_each(|site| self.defer(position, &[site]));
            }

            Kind::Compare { signed, size } => self.asm.compare(signed, size, reg(0), last(self, 1)),
            Kind::CompareConstant { signed, size, scalar, bits } => match last(self, 0) {
                Input::Reg(left) => self.asm.compare(signed, size, left, Input::Const(bits)),
                left => {
                    let memory = self.asm.locate(scalar, left);
                    self.asm.compare_memory(signed, size, (scalar, memory), bits);
                }
            },
            Kind::Test(size) => self.asm.test(size, reg(0), last(self, 1)),
            Kind::TestByte(mask) => self.asm.test_byte(memory(op, locs), mask),
            Kind::Set(cond) => {
                self.asm.constant(reg(0), 0);
                self.move_if(cond, reg(0), Loc::Const(1));
            }
            Kind::MoveIf(cond) => self.move_if(cond, reg(0), locs[2]),

            Kind::Float(FloatOp::Compare, size) => {
                self.asm.float(FloatOp::Compare, size, reg(0), last(self, 1));
            }
            Kind::Float(float, size) => self.asm.float(float, size, reg(0), last(self, 2)),
            Kind::Round(mode, size) => {
                put!(self.asm, size.pick(Fiebr, Fidbr), reg(0), mode as i64, reg(1));
            }
            Kind::IntToFloat { signed: true, int, float } => {
                let form = float.pick(int.pick(Cefbr, Cegbr), int.pick(Cdfbr, Cdgbr));
                put!(self.asm, form, reg(0), reg(1));
            }
            Kind::IntToFloat { signed: false, int, float } => {
                let form = float.pick(int.pick(Celfbr, Celgbr), int.pick(Cdlfbr, Cdlgbr));
                put!(self.asm, form, reg(0), 0, reg(1), 0);
            }
            Kind::FloatToInt { signed, int, float } => {
                self.float_to_int(signed, (int, reg(0)), (float, reg(1)));
            }

            Kind::ClearBlock(bytes) => self.asm.clear_block(memory(op, locs), bytes),
            Kind::CopyBlock(bytes) => {
                let backward = self.asm.copy_block(reg(0), reg(1), bytes);
                self.defer(position, &[backward]);
            }
            Kind::ClearAny => {
                let long = self.asm.clear_any(reg(0));
                self.defer(position, &[long]);
            }
            Kind::CopyAny => {
                let sites = self.asm.copy_any(reg(0), reg(2));
                self.defer(position, &sites);
            }

            Kind::ThreadWord(offset) => {
                self.asm.load(Scalar::Ref, reg(0), ThreadWord(offset).into())
            }
            Kind::Timestamp => {
                // The clock can only be stored, and a signal may overwrite what is below the stack pointer.
                let word = Memory::at(STACK, 0);
                self.move_stack(-(Slot::BYTES as i32));
                self.note_depth(Slot::BYTES);
                put!(self.asm, Stckf, word);
                put!(self.asm, Lg, reg(0), word);
                self.move_stack(Slot::BYTES as i32);
                self.note_depth(0);
            }
            Kind::Barrier => self.barrier(position, reg(0), memory(op, &locs[1..])),

            Kind::UndoAndLeaveIf(cond, ..) => {
                let site = self.asm.branch(cond);
                self.defer(position, &[site]);
            }
            Kind::LeaveUnlessInstance => {
                self.asm.compare(true, Wide, reg(0), Input::Const(0));
                self.leave(Some(Cond::EQUAL));
                put!(self.asm, Cg, reg(1), Memory::at(reg(0), object::CLASS_OFFSET));
                self.leave(Some(Cond::NOT_EQUAL));
            }
        }
    }

    fn expand_slow(&mut self, path: &SlowPath, op: Op, locs: &[Loc]) {
        let (reg, resume) = (|index: usize| register(locs[index]), path.resume);
        match op.kind {
            Kind::Divide { .. } => {
                self.asm.divide_trivially(reg(0), reg(3));
                self.branch_back(None, resume);
            }
            Kind::CopyBlock(bytes) => {
                self.asm.copy_backward(reg(0), reg(1), Input::Const(bytes.into()), resume);
            }
            Kind::ClearAny => self.asm.finish_clear(reg(0), resume),
            Kind::CopyAny => self.asm.finish_copy(reg(0), reg(2), resume),
            Kind::Barrier => {
                self.asm.load_address(SCRATCH, memory(op, &locs[1..]));
                self.call_through(DataWord::routine(Routine::Remember));
                self.branch_back(None, resume);
            }
            Kind::UndoAndLeaveIf(_, undo, size) => {
                self.asm.alu(undo, size, reg(0), reg(0), self.input(locs[1]));
                self.leave_by(path.next_exit - 1, None);
            }
            kind => unreachable!("{kind:?} has no slow path"),
        }
    }
}

impl Emitter<'_> {
    /// The last operand, with which `locs` start.
    fn last(&self, op: Op, locs: &[Loc]) -> Input {
        if op.memory(locs).is_some() {
            Input::Memory(memory(op, locs))
        } else {
            self.input(locs[0])
        }
    }

    fn move_if(&mut self, cond: Cond, to: Reg, from: Loc) {
        match from {
            Loc::Const(bits) => put!(self.asm, Locghi, to, bits as i64, cond),
            _ if is_float(to) => {
                let kept = self.asm.skip(cond.negated());
                self.copy(Loc::Reg(to), from);
                self.asm.land(kept);
            }
            _ => put!(self.asm, Locgr, to, register(from), cond),
        }
    }

    /// The processor saturates, and gives the least integer for a NaN.
    fn float_to_int(&mut self, signed: bool, (int, to): (Size, Reg), (float, from): (Size, Reg)) {
        let toward_zero = Rounding::Trunc as i64;
        if !signed {
            let form = float.pick(int.pick(Clfebr, Clgebr), int.pick(Clfdbr, Clgdbr));
            return put!(self.asm, form, to, toward_zero, from, 0);
        }
        let form = float.pick(int.pick(Cfebr, Cgebr), int.pick(Cfdbr, Cgdbr));
        put!(self.asm, form, to, toward_zero, from);
        self.asm.float(FloatOp::Compare, float, from, Input::Reg(from));
        self.move_if(Cond::OVERFLOW, to, Loc::Const(0));
    }

    fn barrier(&mut self, position: usize, cards: Reg, address: Memory) {
        let &Nursery { card_shift, card_mask, .. } = self.nursery();
        let address = match address {
            Memory { base: Some(base), index: None, displacement: 0 } => base,
            _ => {
                self.asm.load_address(ADDRESS, address);
                ADDRESS
            }
        };
        self.asm.extract(ADDRESS, address, 64 - card_shift, card_mask.into());
        let card = Memory { index: Some(ADDRESS), ..Memory::at(cards, 0) };
        self.asm.compare_memory(true, Narrow, (Scalar::U8, card), 0);
        let clean = self.asm.branch(Cond::NOT_EQUAL);
        self.defer(position, &[clean]);
    }
}
