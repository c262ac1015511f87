//! Turns one allocated instruction into machine instructions.

use holloway_ir::{Scalar, object};

use super::emit::Emitter;
use super::encoding::Size::{W, X};
use super::encoding::{Address, Alu, Binary, Cond, Extend, Flags, Second, Shift, Size, width};
use super::op::{Mode, Op};
use super::registers::{SCRATCH, THREAD, ZR};
use crate::emit::{Expand, SlowPath};
use crate::location::{Loc, Reg};

fn register(loc: Loc) -> Reg {
    if loc == Loc::Const(0) { ZR } else { crate::emit::register(loc) }
}

impl Expand<Op> for Emitter<'_> {
    fn expand(&mut self, position: usize, op: Op, locs: &[Loc]) {
        let (asm, reg) = (&mut self.asm, |index: usize| register(locs[index]));
        match op {
            Op::Alu(alu, size, right) => asm.alu(alu, size, reg(0), reg(1), right.map(|()| reg(2))),
            Op::Compare(alu, size, right) => asm.alu(alu, size, ZR, reg(0), right.map(|()| reg(1))),
            Op::Binary(binary, size) => asm.binary(binary, size, reg(0), reg(1), reg(2)),
            Op::MultiplyAdd { subtracts, size } => {
                asm.multiply_add(subtracts, size, [0, 1, 2, 3].map(reg))
            }
            Op::MultiplyChecked { signed, size } => {
                self.multiply_checked(signed, size, [0, 1, 2].map(reg))
            }
            Op::Shift(shift, size, count) => asm.shift(shift, size, reg(0), reg(1), count),
            Op::Extract { signed, low, length } => asm.extract(signed, reg(0), reg(1), low, length),
            Op::Set(flags) => asm.set(flags, reg(0)),
            Op::Choose(flags) => asm.choose(flags, reg(0), reg(1), reg(2)),

            Op::Float(float, size) => asm.float(float, size, reg(0), reg(1), reg(2)),
            Op::FloatUnary(unary, size) => asm.float_unary(unary, size, reg(0), reg(1)),
            Op::FloatResize(size) => asm.float_resize(size, reg(0), reg(1)),
            Op::FloatCompare(size) => asm.float_compare(size, reg(0), reg(1)),
            Op::Convert { op, to, from } => asm.convert(op, (to, reg(0)), (from, reg(1))),

            Op::Access(direction, scalar, mode) => {
                let address = self.address(scalar, mode, &locs[1..]);
                self.asm.access(direction, scalar, reg(0), address);
            }
            Op::ThreadWord(offset) => asm.load(Scalar::Ref, reg(0), THREAD, offset),
            Op::Timestamp => asm.read_timestamp(reg(0)),
            Op::Barrier => self.barrier(position, reg(0), reg(1)),

            Op::UndoAndLeaveIf(flags, ..) => {
                let site = asm.branch(Some(flags.into()));
                self.defer(position, &[site]);
            }
            Op::LeaveUnlessInstance => {
                self.leave(Some(Cond::Register { reg: reg(0), size: X, is_nonzero: false }));
                self.asm.load(Scalar::Ref, SCRATCH, reg(0), object::CLASS_OFFSET);
                self.asm.alu(Alu::Subs, X, ZR, SCRATCH, reg(1).into());
                self.leave(Some(Flags::NotEqual.into()));
            }
        }
    }

    fn expand_slow(&mut self, path: &SlowPath, op: Op, locs: &[Loc]) {
        let reg = |index: usize| register(locs[index]);
        match op {
            Op::UndoAndLeaveIf(_, undo, size, other) => {
                self.asm.alu(undo, size, reg(0), reg(0), other.map(|()| reg(1)));
                self.leave_by(path.next_exit - 1, None);
            }
            Op::Barrier => self.slow_barrier(path, reg(1)),
            _ => unreachable!("{op:?} has no slow path"),
        }
    }
}

impl Emitter<'_> {
    /// An access has an index or an offset, not both, and scales only by its own size.
    fn address(&mut self, scalar: Scalar, Mode { index, offset }: Mode, locs: &[Loc]) -> Address {
        let base = register(locs[0]);
        let Some((extend, count)) = index else { return Address::Offset(base, offset) };
        let index = register(locs[1]);
        if offset == 0 && [0, width(scalar)].contains(&count.into()) {
            return Address::Indexed { base, index, extend, is_scaled: count != 0 };
        }
        Address::Offset(self.asm.item(base, Second::scaled(index, extend, count)), offset)
    }

    /// A product overflows if its high half is not the extension of its low half.
    fn multiply_checked(&mut self, signed: bool, size: Size, [to, left, right]: [Reg; 3]) {
        let asm = &mut self.asm;
        match (size, signed) {
            (W, true) => {
                asm.binary(Binary::Smull, X, to, left, right);
                asm.alu(Alu::Subs, X, ZR, to, Second::Extended(to, Extend::Signed, 0));
            }
            (W, false) => {
                asm.binary(Binary::Umull, X, to, left, right);
                asm.alu(Alu::Subs, X, ZR, to, Second::Extended(to, Extend::Unsigned, 0));
            }
            (X, _) => {
                asm.binary(
                    if signed { Binary::Smulh } else { Binary::Umulh },
                    X,
                    SCRATCH,
                    left,
                    right,
                );
                asm.binary(Binary::Mul, X, to, left, right);
                let sign = Second::Shifted(to, Shift::Arithmetic, 63);
                asm.alu(
                    Alu::Subs,
                    X,
                    ZR,
                    SCRATCH,
                    if signed { sign } else { Second::Immediate(0) },
                );
            }
        }
    }
}
