//! Integer arithmetic.

use holloway_ir::{Opcode, Operand, Scalar};

use super::{INT_OR_CONSTANT, INT_OR_SLOT, Selector};
use crate::addressed::Place;
use crate::mir::{Arg, Constraint, Role, Source, Var};
use crate::s390x::arithmetic::Size::{self, Narrow, Wide};
use crate::s390x::arithmetic::{Alu, Shift, run_of_ones};
use crate::s390x::mnemonic::Mnemonic;
use crate::s390x::op::Kind;
use crate::s390x::registers::EVEN;
use crate::select::{INT, Select};

/// Two results, in an even register and the next.
pub(super) fn pair(even: Var, odd: Var) -> [Arg; 2] {
    let first = Arg::write(even, Constraint { regs: EVEN, ..INT });
    [Arg { begins_pair: true, ..first }, Arg::write(odd, INT)]
}

impl Selector<'_, '_> {
    pub(super) fn alu(&mut self, alu: Alu, size: Size, out: Var, left: Source, right: Place) {
        let constraint = match right {
            Place::Value(Source::Const(bits)) if alu.immediate(size, bits).is_none() => INT,
            Place::Value(Source::Const(_)) => INT_OR_CONSTANT,
            _ => INT_OR_SLOT,
        };
        let mut args = [Arg::write(out, INT), Arg::read(left, INT)];
        // The forms that read memory have only one register.
        args[0].reuses = matches!(right, Place::Memory { .. }).then_some(1);
        self.emit_with(Kind::Alu(alu, size), &args, right, constraint);
    }

    pub(super) fn binary(&mut self, alu: Alu, size: Size, out: Var, a: Operand, b: Operand) {
        let (left, right) = if alu.commutes() { self.cx.commuted(a, b) } else { (a, b) };
        let right = self.place(right, size.bytes());
        self.alu(alu, size, out, self.cx.source(left), right);
    }

    /// An operand that is only there as the result of `opcode` on a value and a constant.
    fn by_constant(&self, opcode: Opcode, operand: Operand) -> Option<(Operand, u64)> {
        let (found, &[value, constant]) = self.cx.sole_producer(operand)? else { return None };
        (found == opcode).then_some((value, self.cx.integer(constant)? as u64))
    }

    /// Rotates and masks in one instruction, if the mask allows.
    fn extract(&mut self, out: Var, value: Operand, rotation: u64, mask: u64) -> bool {
        let fits = run_of_ones(mask).is_some();
        if fits {
            let args = [Arg::write(out, INT), Arg::read(self.cx.source(value), INT)];
            self.emit(Kind::Extract { rotation: (rotation % 64) as u8, mask }, &args);
        }
        fits
    }

    pub(super) fn and(&mut self, size: Size, out: Var, a: Operand, b: Operand) {
        let (value, mask) = self.cx.commuted(a, b);
        let Some(mask) = self.cx.integer(mask).map(|mask| size.unsigned().extend(mask as u64))
        else {
            return self.binary(Alu::And, size, out, a, b);
        };
        let (width, all) = (8 * u64::from(size.bytes()), size.unsigned().extend(u64::MAX));
        let shifted = |opcode| self.by_constant(opcode, value).map(|(x, by)| (x, by % width));
        let is_done = match (shifted(Opcode::IntLshift), shifted(Opcode::UintRshift)) {
            (Some((x, by)), _) => self.extract(out, x, by, mask & all << by),
            (_, Some((x, by))) => self.extract(out, x, 64 - by, mask & all >> by),
            _ => false,
        };
        match mask {
            _ if is_done => {}
            0xff => self.extend(Scalar::U8, out, value),
            0xffff => self.extend(Scalar::U16, out, value),
            0xffff_ffff => self.extend(Scalar::U32, out, value),
            _ if self.extract(out, value, 0, mask) => {}
            _ => self.binary(Alu::And, size, out, a, b),
        }
    }

    pub(super) fn invert(&mut self, size: Size, out: Var, value: Source) {
        let negated = self
            .temporary(|s, it| s.unary(size.pick(Mnemonic::Lcr, Mnemonic::Lcgr), INT, it, value));
        self.alu(Alu::Sub, size, out, negated, Place::Value(Source::Const(1)));
    }

    pub(super) fn multiply(&mut self, size: Size, out: Var, a: Operand, b: Operand) {
        let (left, right) = self.cx.commuted(a, b);
        match self.cx.integer(right).map(|factor| factor as u64) {
            Some(factor) if factor.is_power_of_two() => {
                self.shift_left(size, out, left, Source::Const(factor.ilog2().into()));
            }
            _ => self.binary(Alu::Multiply, size, out, a, b),
        }
    }

    /// A pair, of which `out` is one half.
    fn halves(&mut self, out: Var, is_even: bool) -> [Arg; 2] {
        let unused = self.cx.new_var();
        if is_even { pair(out, unused) } else { pair(unused, out) }
    }

    pub(super) fn multiply_signed(&mut self, size: Size, out: Var, a: Operand, b: Operand) {
        let [a, b] = [a, b].map(|operand| self.widened(operand));
        if size == Narrow {
            let product =
                self.temporary(|s, it| s.alu(Alu::Multiply, Wide, it, a, Place::Value(b)));
            return self.shift(Shift::Logical, Wide, out, product, Source::Const(32));
        }
        let [high, low] = self.halves(out, true);
        self.emit(Kind::MultiplySigned, &[high, low, Arg::read(a, INT), Arg::read(b, INT)]);
    }

    pub(super) fn multiply_unsigned(
        &mut self,
        opcode: Opcode,
        size: Size,
        out: Var,
        a: Operand,
        b: Operand,
    ) {
        // A constant has to be loaded somewhere, so it may as well be where it is destroyed.
        let (left, right) = if b.is_constant() { (b, a) } else { self.cx.commuted(a, b) };
        let checked = opcode == Opcode::UintMulOvf;
        let [high, low] = self.halves(out, !checked);
        let [left, right] = [left, right].map(|operand| Arg::read(self.cx.source(operand), INT));
        self.emit(Kind::MultiplyUnsigned { size, checked }, &[high, low.reusing(2), left, right]);
    }

    pub(super) fn divide(&mut self, opcode: Opcode, size: Size, out: Var, a: Operand, b: Operand) {
        let signed = matches!(opcode, Opcode::IntDiv | Opcode::IntMod);
        let total = matches!(self.cx.integer(b), None | Some(0 | -1));
        let [remainder, quotient] =
            self.halves(out, matches!(opcode, Opcode::IntMod | Opcode::UintMod));
        let dividend = Arg::read(self.cx.source(a), INT);
        let divisor = Arg::new(Role::Late, self.cx.source(b), INT);
        let args = [remainder, quotient.reusing(2), dividend, divisor];
        self.emit(Kind::Divide { signed, total, size }, &args);
    }

    pub(super) fn shift(&mut self, shift: Shift, size: Size, out: Var, value: Source, by: Source) {
        let args = [Arg::write(out, INT), Arg::read(value, INT), Arg::read(by, INT_OR_CONSTANT)];
        self.emit(Kind::Shift(shift, size), &args);
    }

    /// The same, with a mask or an unsigned extension of the value folded in.
    pub(super) fn shift_left(&mut self, size: Size, out: Var, value: Operand, by: Source) {
        let masked = match self.cx.sole_producer(value) {
            Some((Opcode::UintExtend, &[narrow])) => Some((narrow, u32::MAX.into())),
            _ => self.by_constant(Opcode::IntAnd, value),
        };
        if let (Some((value, mask)), Source::Const(by), Wide) = (masked, by, size)
            && self.extract(out, value, by, mask << (by % 64))
        {
            return;
        }
        self.shift(Shift::Left, size, out, self.cx.source(value), by);
    }

    pub(super) fn sign_extend(&mut self, out: Var, value: Operand, bytes: Operand) {
        match self.cx.integer(bytes).expect("the count of bytes is a constant") {
            1 => self.extend(Scalar::I8, out, value),
            2 => self.extend(Scalar::I16, out, value),
            4 => self.extend(Scalar::I32, out, value),
            bytes => {
                let (value, unused) = (self.cx.source(value), Source::Const(64 - 8 * bytes as u64));
                let raised = self.temporary(|s, up| s.shift(Shift::Left, Wide, up, value, unused));
                self.shift(Shift::Arithmetic, Wide, out, raised, unused);
            }
        }
    }
}
