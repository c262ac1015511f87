//! Turns one allocated instruction into machine instructions.

use holloway_ir::{Scalar, object};

use super::emit::Emitter;
use super::encoding::{Alu, Bitwise, Cond, FloatOp, Rm, Shift, Size, Unary};
use super::op::{Kind, Op};
use super::registers::{RAX, RDX, is_float};
use crate::addressed::Located;
use crate::emit::{Emit, Expand, SlowPath, register};
use crate::location::{Loc, Reg};
use crate::target::Condition;

fn immediate(loc: Loc) -> Option<i32> {
    if let Loc::Const(bits) = loc { Some(bits as i32) } else { None }
}

impl<const W: u32> Expand<Op> for Emitter<'_, W> {
    fn expand(&mut self, position: usize, op: Op, locs: &[Loc]) {
        let reg = |index: usize| register(locs[index]);
        let rm = |emitter: &Self, index: usize| emitter.operand(op, &locs[index..]);
        let sign_bit = |size: Size| 1_u64 << (size.bits() - 1);
        match op.kind {
            Kind::Load(scalar) => self.asm.load(scalar, reg(0), rm(self, 1)),
            Kind::Store(scalar) => match immediate(locs[0]) {
                Some(value) => self.asm.store_immediate(Self::size_of(scalar), rm(self, 1), value),
                None => self.asm.store(Self::size_of(scalar), rm(self, 1), reg(0)),
            },
            Kind::StoreWide => self.asm.store_wide(rm(self, 1), reg(0)),
            Kind::Lea(size) => self.asm.lea(size, reg(0), rm(self, 1)),
            Kind::Add(size) => self.add(size, reg(0), reg(1), locs[2]),
            Kind::Alu(alu, size) => self.alu(alu, size, reg(0), rm(self, 2)),
            Kind::AluInto(alu, size) => match (immediate(locs[0]), rm(self, 1)) {
                // For every condition, this sets the flags as a comparison with 0 would.
                (Some(0), Rm::Reg(left)) if alu == Alu::Cmp => {
                    self.asm.test(size, left.into(), left)
                }
                (Some(value), to) => self.asm.alu_immediate(alu, size, to, value),
                (None, to) => self.asm.alu_into(alu, size, to, reg(0)),
            },
            Kind::Compare(size) => self.asm.alu(Alu::Cmp, size, reg(0), rm(self, 1)),
            Kind::Test(size) => match immediate(locs[0]) {
                Some(mask) => self.asm.test_immediate(size, rm(self, 1), mask),
                None => self.asm.test(size, rm(self, 1), reg(0)),
            },
            Kind::TestZero(size) => match rm(self, 0) {
                Rm::Reg(reg) if self.has_zero_flag(reg, size) => {}
                Rm::Reg(reg) => self.asm.test(size, reg.into(), reg),
                memory => self.asm.alu_immediate(Alu::Cmp, size, memory, 0),
            },
            Kind::Multiply(size) => self.asm.multiply(size, reg(0), rm(self, 2)),
            Kind::MultiplyBy(size) => {
                let factor = immediate(locs[1]).expect("the factor is an immediate");
                self.asm.multiply_immediate(size, reg(0), rm(self, 2), factor);
            }
            Kind::MultiplyWide(multiply, size) => self.asm.unary(multiply, size, rm(self, 3)),
            Kind::Divide { signed, total, size } => self.divide(signed, total, size, reg(3)),
            Kind::Unary(unary, size) => self.asm.unary(unary, size, reg(0).into()),
            Kind::Shift(shift, size) => {
                let count = immediate(locs[2]).map(|count| (count as u32 % size.bits()) as u8);
                self.asm.shift(shift, size, reg(0), count);
            }
            Kind::ShiftAny(shift, size) => {
                self.asm.shift_any(shift, size, reg(0), rm(self, 2), reg(1))
            }
            Kind::Set(cond) => {
                self.asm.set(cond, reg(0));
                self.asm.load(Scalar::U8, reg(0), reg(0).into());
            }
            Kind::MoveIf(cond) if is_float(reg(0)) => {
                let keep = self.asm.skip(Some(cond.negated()));
                self.copy(locs[0], locs[2]);
                self.asm.land(keep);
            }
            Kind::MoveIf(cond) => self.asm.move_if(cond, reg(0), rm(self, 2)),

            Kind::Float(float, size) if self.target.features.avx => {
                self.asm.float_avx(float, size, reg(0), reg(1), rm(self, 2));
            }
            Kind::Float(float, size) => self.asm.float(float, size, reg(0), rm(self, 2)),
            Kind::FloatEqual(size) => self.asm.float_equal(size, reg(0), reg(2)),
            Kind::FloatCompare(size) => self.asm.float_compare(size, reg(0), rm(self, 1)),
            Kind::FloatNegate(size) => {
                self.asm.bitwise(Bitwise::Xor, reg(0), Rm::Pool(sign_bit(size)))
            }
            Kind::FloatAbs(size) => {
                self.asm.bitwise(Bitwise::And, reg(0), Rm::Pool(sign_bit(size) - 1))
            }
            Kind::FloatSqrt(size) => self.asm.float(FloatOp::Sqrt, size, reg(0), reg(0).into()),
            Kind::FloatRound(mode, size) => self.asm.round(mode, size, reg(0)),
            Kind::FloatResize(size) => self.asm.float_resize(size, reg(0)),
            Kind::IntToFloat { int, float } => {
                // The conversion keeps the rest of the register, and would wait for its last writer.
                self.asm.bitwise(Bitwise::Xor, reg(0), reg(0).into());
                self.asm.int_to_float(float, reg(0), int, rm(self, 1));
            }
            Kind::FloatToInt { int, float } => self.saturate(int, reg(0), float, reg(1)),

            Kind::Packed(packed) if self.target.features.avx => {
                self.asm.packed_avx(packed, reg(0), reg(1), rm(self, 2));
            }
            Kind::Packed(packed) => self.asm.packed(packed, reg(0), rm(self, 2)),
            Kind::PackedTest(test) => self.asm.packed_test(test, reg(0), rm(self, 1)),
            Kind::Gather(gather) => self.asm.gather(gather, reg(0), reg(1)),

            Kind::ThreadWord(offset) => self.asm.load(Scalar::Ref, reg(0), Rm::Thread(offset)),
            Kind::Timestamp if Self::WORD == Size::Dword => self.asm.read_timestamp(),
            Kind::Timestamp => {
                self.asm.read_timestamp();
                self.asm.shift(Shift::Left, Size::Qword, RDX, Some(32));
                self.asm.alu(Alu::Or, Size::Qword, RAX, RDX.into());
            }

            Kind::Barrier => self.barrier(position, reg(0), self.rm(locs[1]), rm(self, 2)),

            Kind::UndoAndLeaveIf(cond, ..) => {
                let site = self.asm.branch(Some(cond));
                self.defer(position, &[site]);
            }
            Kind::LeaveUnlessInstance => {
                self.asm.test(Self::WORD, reg(0).into(), reg(0));
                self.leave(Some(Cond::Equal));
                self.asm.alu(Alu::Cmp, Self::WORD, reg(1), Rm::at(reg(0), object::CLASS_OFFSET));
                self.leave(Some(Cond::NotEqual));
            }
        }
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
}

impl<const W: u32> Emitter<'_, W> {
    /// The `r/m` operand with which `locs` start.
    pub(super) fn operand(&self, op: Op, locs: &[Loc]) -> Rm {
        match op.memory(locs) {
            Some(Located { base, index, displacement }) => Rm::Memory { base, index, displacement },
            None => self.rm(locs[0]),
        }
    }

    pub(super) fn alu(&mut self, alu: Alu, size: Size, to: Reg, operand: Rm) {
        match operand {
            // Only constants that fit the instruction are admitted here.
            Rm::Pool(bits) => self.asm.alu_immediate(alu, size, to.into(), bits as i32),
            _ => self.asm.alu(alu, size, to, operand),
        }
        self.asm.zero_flag = Some((to, size, self.asm.position()));
    }

    /// Whether the zero flag speaks of a register, by every way to this point.
    fn has_zero_flag(&self, reg: Reg, size: Size) -> bool {
        let here = self.asm.position();
        self.asm.zero_flag == Some((reg, size, here)) && self.code.head != Some(here)
    }

    pub(super) fn add(&mut self, size: Size, to: Reg, left: Reg, right: Loc) {
        match right {
            _ if to == left => self.alu(Alu::Add, size, to, self.rm(right)),
            Loc::Reg(right) if to == right => self.alu(Alu::Add, size, to, left.into()),
            Loc::Const(bits) => self.asm.lea(size, to, Rm::at(left, bits as i32)),
            _ => {
                let index = Some((register(right), 1));
                self.asm.lea(size, to, Rm::Memory { base: left, index, displacement: 0 });
            }
        }
    }

    /// The processor traps on a divisor of 0, and on `MIN / -1`. For those divisors `d`, the
    /// quotient is `x * d` and the remainder is `x & !d`.
    fn divide(&mut self, signed: bool, total: bool, size: Size, divisor: Reg) {
        let asm = &mut self.asm;
        let done = total.then(|| {
            asm.lea(size, RDX, Rm::at(divisor, signed.into()));
            asm.alu_immediate(Alu::Cmp, size, RDX.into(), signed.into());
            let ordinary = asm.skip(Some(Cond::Above));
            asm.copy(RDX, divisor);
            asm.unary(Unary::Not, size, RDX.into());
            asm.alu(Alu::And, size, RDX, RAX.into());
            asm.multiply(size, RAX, divisor.into());
            let done = asm.skip(None);
            asm.land(ordinary);
            done
        });
        if signed {
            asm.spread_sign(size);
        } else {
            asm.alu(Alu::Xor, Size::Dword, RDX, RDX.into());
        }
        asm.unary(if signed { Unary::Idiv } else { Unary::Div }, size, divisor.into());
        if let Some(done) = done {
            asm.land(done);
        }
    }

    /// The conversion gives `MIN` for all that is out of range, and only `MIN - 1` overflows.
    fn saturate(&mut self, int: Size, to: Reg, float: Size, from: Reg) {
        let asm = &mut self.asm;
        asm.float_to_int(int, to, float, from);
        asm.alu_immediate(Alu::Cmp, int, to.into(), 1);
        let in_range = asm.skip(Some(Cond::NoOverflow));
        asm.float_compare(float, from, Rm::Pool(0));
        let not_positive = asm.skip(Some(Cond::BelowEqual));
        asm.unary(Unary::Not, int, to.into());
        asm.land(not_positive);
        let ordered = asm.skip(Some(Cond::NoParity));
        asm.constant(to, 0);
        asm.land(ordered);
        asm.land(in_range);
    }
}
