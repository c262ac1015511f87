//! Float arithmetic, comparisons and conversions.

use holloway_ir::{Const, Opcode, Operand, Scalar, Type};

use super::{FLOAT, FLOAT_RM, INT, INT_RM, Selector, overwriting};
use crate::addressed::Place;
use crate::location::Class;
use crate::mir::{Arg, Source, Var};
use crate::x86::encoding::Size::{Dword, Qword};
use crate::x86::encoding::{Alu, Cond, FloatOp, Rounding, Shift, Size};
use crate::x86::op::Kind;

impl<const W: u32> Selector<'_, '_, W> {
    pub(super) fn float(&mut self, op: FloatOp, size: Size, out: Var, left: Source, right: Place) {
        let mut args = overwriting(FLOAT, out, left);
        if self.target.features.avx {
            args[0].reuses = None;
        }
        self.emit_with(Kind::Float(op, size), &args, right, FLOAT_RM);
    }

    pub(super) fn arithmetic(
        &mut self,
        op: FloatOp,
        size: Size,
        out: Var,
        (a, b): (Operand, Operand),
    ) {
        let right = self.place(b, size);
        self.float(op, size, out, self.cx.source(a), right);
    }

    /// Sets the flags. Each of these gives one plain condition that is right for NaN too.
    pub(super) fn compare_floats(&mut self, opcode: Opcode, a: Operand, b: Operand) -> Cond {
        let size = self.size(a);
        let (cond, left, right) = match opcode {
            Opcode::FloatGt => (Cond::Above, a, b),
            Opcode::FloatGe => (Cond::AboveEqual, a, b),
            Opcode::FloatLt => (Cond::Above, b, a),
            Opcode::FloatLe => (Cond::AboveEqual, b, a),
            _ => {
                let (a, b) = (self.cx.source(a), Place::Value(self.cx.source(b)));
                let mask = self.temporary(|s, mask| {
                    s.emit_with(Kind::FloatEqual(size), &overwriting(FLOAT, mask, a), b, FLOAT);
                });
                let bits = self.temporary(|s, bits| s.copy(bits, Class::Int, mask, Class::Float));
                self.emit(Kind::TestZero(Dword), &[Arg::read(bits, INT_RM)]);
                return if opcode == Opcode::FloatEq { Cond::NotEqual } else { Cond::Equal };
            }
        };
        let (left, right) = (Arg::read(self.cx.source(left), FLOAT), self.place(right, size));
        self.emit_with(Kind::FloatCompare(size), &[left], right, FLOAT_RM);
        cond
    }

    pub(super) fn round(&mut self, mode: Rounding, size: Size, out: Var, value: Source) {
        if self.target.features.sse41 {
            self.in_place(Kind::FloatRound(mode, size), FLOAT, out, value);
        } else if size == Qword {
            let helper =
                self.cx.environment.helpers.rounding[mode as usize - Rounding::Floor as usize];
            self.call_helper(helper, &[(value, Class::Float)], Some(out));
        } else {
            // A single is a double too, and so is the integer next to it.
            let wide =
                self.temporary(|s, wide| s.in_place(Kind::FloatResize(Dword), FLOAT, wide, value));
            let rounded = self.temporary(|s, rounded| s.round(mode, Qword, rounded, wide));
            self.in_place(Kind::FloatResize(Qword), FLOAT, out, rounded);
        }
    }

    pub(super) fn float_to_int(&mut self, int: Size, out: Var, float: Size, value: Source) {
        self.emit(
            Kind::FloatToInt { int, float },
            &[Arg::write(out, INT), Arg::read(value, FLOAT)],
        );
    }

    /// A float as an integer from 0 to `i64::MAX`.
    fn natural(&mut self, float: Size, value: Source) -> Source {
        let signed = self.temporary(|s, signed| s.float_to_int(Qword, signed, float, value));
        self.temporary(|s, natural| s.at_least_zero(Qword, natural, signed))
    }

    pub(super) fn float_to_uint(&mut self, int: Size, out: Var, float: Size, value: Source) {
        let low = self.natural(float, value);
        if int == Dword {
            let most = Source::Const(u32::MAX.into());
            self.compare_with(Qword, Place::Value(low), most);
            return self.choose(Cond::Below, Class::Int, out, low, most);
        }
        // No float equals `i64::MAX`, so that result means 2^63 or more: convert the excess instead.
        let ty = if float == Dword { Type::F32 } else { Type::F64 };
        let half = Place::Value(Source::Const(Const::float(ty, 2_f64.powi(63)).bits()));
        let excess = self.temporary(|s, excess| s.float(FloatOp::Sub, float, excess, value, half));
        let excess = self.natural(float, excess);
        let high = self.temporary(|s, high| s.sum(Qword, high, excess, Source::Const(1 << 63)));
        self.compare_with(Qword, Place::Value(low), Source::Const(i64::MAX as u64));
        self.choose(Cond::Equal, Class::Int, out, high, low);
    }

    pub(super) fn int_to_float(&mut self, float: Size, out: Var, int: Size, value: Source) {
        self.emit(
            Kind::IntToFloat { int, float },
            &[Arg::write(out, FLOAT), Arg::read(value, INT_RM)],
        );
    }

    pub(super) fn uint_to_float(&mut self, float: Size, out: Var, operand: Operand) {
        if self.size(operand) == Dword {
            let value = self.extended(Scalar::U32, operand);
            return self.int_to_float(float, out, Qword, value);
        }
        // From 2^63 up, convert half and double it. The lost bit is kept, so that it rounds once.
        let (value, one) = (self.cx.source(operand), Source::Const(1));
        let half = self.temporary(|s, half| s.shift(Shift::Logical, Qword, half, value, one));
        let lost = self.temporary(|s, lost| s.alu(Alu::And, Qword, lost, value, Place::Value(one)));
        let half = self.temporary(|s, odd| s.alu(Alu::Or, Qword, odd, half, Place::Value(lost)));
        let [small, half] =
            [value, half].map(|int| self.temporary(|s, to| s.int_to_float(float, to, Qword, int)));
        let large = self
            .temporary(|s, large| s.float(FloatOp::Add, float, large, half, Place::Value(half)));
        self.compare_with(Qword, Place::Value(value), Source::Const(0));
        self.choose(Cond::Less, Class::Float, out, large, small);
    }
}
