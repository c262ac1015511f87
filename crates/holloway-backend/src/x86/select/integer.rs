//! Integer arithmetic.

use holloway_ir::{Opcode, Operand, Scalar};

use super::{FLOAT, FLOAT_RM, IN_RAX, IN_RDX, INT, INT_RM, Selector, overwriting};
use crate::addressed::Place;
use crate::location::Class;
use crate::mir::{Arg, Constraint, Immediate, Role, Source, Var};
use crate::select::Select;
use crate::x86::encoding::{Alu, Cond, Shift, Size, Unary};
use crate::x86::op::Kind;
use crate::x86::registers::RCX;

impl<const W: u32> Selector<'_, '_, W> {
    pub(super) fn alu(&mut self, alu: Alu, size: Size, out: Var, left: Source, right: Place) {
        let args = overwriting(INT, out, left);
        self.emit_with(Kind::Alu(alu, size), &args, right, INT_RM.or_immediate(Self::IMMEDIATE));
    }

    pub(super) fn binary(&mut self, alu: Alu, size: Size, out: Var, left: Operand, right: Operand) {
        let right = self.place(right, size);
        self.alu(alu, size, out, self.cx.source(left), right);
    }

    pub(super) fn commutative(&mut self, alu: Alu, size: Size, out: Var, a: Operand, b: Operand) {
        let (left, right) = self.cx.commuted(a, b);
        self.binary(alu, size, out, left, right);
    }

    pub(super) fn sum(&mut self, size: Size, out: Var, left: Source, right: Source) {
        let args = [Arg::write(out, INT), Arg::read(left, INT), Arg::read(right, Self::INT_OR_IMM)];
        self.emit(Kind::Add(size), &args);
    }

    pub(super) fn add(&mut self, size: Size, out: Var, a: Operand, b: Operand) {
        for (base, other) in [(a, b), (b, a)] {
            if let (false, Some((index, scale))) =
                (base.is_constant(), self.cx.small_multiple(other))
            {
                return self.lea(size, out, base, index, scale as u8);
            }
        }
        let (left, right) = self.cx.commuted(a, b);
        match self.place(right, size) {
            Place::Value(right) => self.sum(size, out, self.cx.source(left), right),
            memory => self.alu(Alu::Add, size, out, self.cx.source(left), memory),
        }
    }

    fn lea(&mut self, size: Size, out: Var, base: Operand, index: Operand, scale: u8) {
        let (base, index) = (self.cx.source(base), Some((self.cx.source(index), scale)));
        let address = Place::Memory { base, index, displacement: 0 };
        self.emit_with(Kind::Lea(size), &[Arg::write(out, INT)], address, INT);
    }

    pub(super) fn subtract(&mut self, size: Size, out: Var, left: Operand, right: Operand) {
        match self.cx.integer(right) {
            Some(constant) => {
                let negated = Source::Const(size.wrap(constant.wrapping_neg() as u64));
                self.sum(size, out, self.cx.source(left), negated);
            }
            None => self.binary(Alu::Sub, size, out, left, right),
        }
    }

    pub(super) fn and(&mut self, size: Size, out: Var, a: Operand, b: Operand) {
        let (value, mask) = self.cx.commuted(a, b);
        match self.cx.integer(mask) {
            Some(0xff) => self.extend(Scalar::U8, out, value),
            Some(0xffff) => self.extend(Scalar::U16, out, value),
            Some(0xffff_ffff) => self.extend(Scalar::U32, out, value),
            _ => self.binary(Alu::And, size, out, value, mask),
        }
    }

    pub(super) fn multiply(&mut self, size: Size, out: Var, a: Operand, b: Operand, checked: bool) {
        let (left, right) = self.cx.commuted(a, b);
        match self.cx.integer(right) {
            Some(factor @ (2 | 3 | 5 | 9)) if !checked => {
                self.lea(size, out, left, left, factor as u8 - 1)
            }
            Some(factor) if Self::IMMEDIATE.admits(factor as u64) => {
                let left = self.place(left, size);
                self.multiply_by(size, out, left, factor as u64);
            }
            _ => {
                let (args, right) =
                    (overwriting(INT, out, self.cx.source(left)), self.place(right, size));
                self.emit_with(Kind::Multiply(size), &args, right, INT_RM);
            }
        }
    }

    pub(super) fn multiply_by(&mut self, size: Size, out: Var, left: Place, factor: u64) {
        let constant = Source::Const(factor);
        if Self::IMMEDIATE.admits(factor) {
            let args = [Arg::write(out, INT), Arg::read(constant, Self::INT_OR_IMM)];
            self.emit_with(Kind::MultiplyBy(size), &args, left, INT_RM);
        } else {
            self.emit_with(Kind::Multiply(size), &overwriting(INT, out, constant), left, INT_RM);
        }
    }

    /// The results in `rax` and `rdx`, of which `out` is one, and the operand in `rax`.
    fn accumulator(&mut self, out: Var, in_rdx: bool, input: Operand) -> [Arg; 3] {
        let unused = self.cx.new_var();
        let (rax, rdx) = if in_rdx { (unused, out) } else { (out, unused) };
        [Arg::write(rax, IN_RAX), Arg::write(rdx, IN_RDX), Arg::read(self.cx.source(input), IN_RAX)]
    }

    pub(super) fn multiply_wide(
        &mut self,
        opcode: Opcode,
        size: Size,
        out: Var,
        a: Operand,
        b: Operand,
    ) {
        // A constant has to be loaded somewhere, so it may as well be where it is destroyed.
        let (left, right) = if b.is_constant() { (b, a) } else { (a, b) };
        let multiply = if opcode == Opcode::IntMulHigh { Unary::Imul } else { Unary::Mul };
        let args = self.accumulator(out, opcode != Opcode::UintMulOvf, left);
        let right = self.place(right, size);
        self.emit_with(Kind::MultiplyWide(multiply, size), &args, right, INT_RM);
    }

    pub(super) fn divide(&mut self, opcode: Opcode, size: Size, out: Var, a: Operand, b: Operand) {
        let signed = matches!(opcode, Opcode::IntDiv | Opcode::IntMod);
        let total = matches!(self.cx.integer(b), None | Some(0 | -1));
        let [rax, rdx, dividend] =
            self.accumulator(out, matches!(opcode, Opcode::IntMod | Opcode::UintMod), a);
        let divisor = Arg::new(Role::Late, self.cx.source(b), INT);
        self.emit(Kind::Divide { signed, total, size }, &[rax, rdx, dividend, divisor]);
    }

    pub(super) fn shift(
        &mut self,
        shift: Shift,
        size: Size,
        out: Var,
        value: Source,
        count: Source,
    ) {
        if self.target.features.bmi2 && matches!(count, Source::Var(_)) {
            let args = [Arg::write(out, INT), Arg::read(count, INT), Arg::read(value, INT_RM)];
            return self.emit(Kind::ShiftAny(shift, size), &args);
        }
        let constraint = match count {
            Source::Const(_) => INT.or_immediate(Immediate::Any),
            Source::Var(_) => Constraint::fixed(Class::Int, RCX),
        };
        let [result, input] = overwriting(INT, out, value);
        self.emit(
            Kind::Shift(shift, size),
            &[result, input, Arg::new(Role::Late, count, constraint)],
        );
    }

    pub(super) fn at_least_zero(&mut self, size: Size, out: Var, value: Source) {
        self.compare_with(size, Place::Value(value), Source::Const(0));
        self.choose(Cond::GreaterEqual, Class::Int, out, value, Source::Const(0));
    }

    /// `yes` if the flags meet the condition, and else `no`. Floats go by way of their bits,
    /// if those fit in a register.
    pub(super) fn choose(&mut self, cond: Cond, class: Class, out: Var, yes: Source, no: Source) {
        if class == Class::Float && Self::WORD == Size::Dword {
            return self.emit_with(
                Kind::MoveIf(cond),
                &overwriting(FLOAT, out, no),
                yes.into(),
                FLOAT_RM,
            );
        }
        if class == Class::Float {
            let [yes, no] = [yes, no]
                .map(|float| self.temporary(|s, bits| s.copy(bits, Class::Int, float, class)));
            let chosen = self.temporary(|s, chosen| s.choose(cond, Class::Int, chosen, yes, no));
            return self.copy(out, class, chosen, Class::Int);
        }
        self.emit_with(Kind::MoveIf(cond), &overwriting(INT, out, no), Place::Value(yes), INT_RM);
    }

    pub(super) fn sign_extend(&mut self, out: Var, value: Operand, bytes: Operand) {
        match self.cx.integer(bytes).expect("the count of bytes is a constant") {
            1 => self.extend(Scalar::I8, out, value),
            2 => self.extend(Scalar::I16, out, value),
            4 => self.extend(Scalar::I32, out, value),
            bytes => {
                let (value, unused) =
                    (self.cx.source(value), Source::Const(8 * (u64::from(W) - bytes as u64)));
                let raised =
                    self.temporary(|s, up| s.shift(Shift::Left, Self::WORD, up, value, unused));
                self.shift(Shift::Arithmetic, Self::WORD, out, raised, unused);
            }
        }
    }
}
