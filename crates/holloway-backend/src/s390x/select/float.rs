//! Float arithmetic, comparisons and conversions.

use holloway_ir::{Opcode, Operand, Value};

use super::Selector;
use crate::location::Class;
use crate::mir::{Arg, Constraint, Source, Var};
use crate::s390x::arithmetic::Size::{self, Wide};
use crate::s390x::arithmetic::{FloatOp, Shift};
use crate::s390x::mnemonic::Mnemonic;
use crate::s390x::op::{Kind, Rounding};
use crate::select::{FLOAT, overwriting};

impl Selector<'_, '_> {
    pub(super) fn float_value(&mut self, at: Value, a: Operand, b: Operand) {
        use Mnemonic::{Lcdfr, Ldebr, Ledbr, Lpdfr, Sqdbr, Sqebr};
        use Opcode::*;
        let (opcode, out, class) = (self.cx.trace[at].opcode, Var::from(at), self.cx.class(at));
        let (size, x, from) = (self.size(at.into()), self.cx.source(a), self.size(a));
        let kind = match opcode {
            FloatAdd => return self.arithmetic(FloatOp::Add, size, out, self.cx.commuted(a, b)),
            FloatMul => return self.arithmetic(FloatOp::Mul, size, out, self.cx.commuted(a, b)),
            FloatSub => return self.arithmetic(FloatOp::Sub, size, out, (a, b)),
            FloatDiv => return self.arithmetic(FloatOp::Div, size, out, (a, b)),
            FloatToBits | BitsToFloat if size == Wide => {
                return self.copy(out, class, x, self.cx.class(a));
            }
            FloatToBits => {
                let high = self.temporary(|s, high| s.copy(high, Class::Int, x, Class::Float));
                return self.shift(Shift::Logical, Wide, out, high, Source::Const(32));
            }
            BitsToFloat => {
                let high =
                    self.temporary(|s, it| s.shift(Shift::Left, Wide, it, x, Source::Const(32)));
                return self.copy(out, Class::Float, high, Class::Int);
            }
            // The sign is the first bit at either width.
            FloatNeg => Kind::Unary(Lcdfr),
            FloatAbs => Kind::Unary(Lpdfr),
            FloatSqrt => Kind::Unary(size.pick(Sqebr, Sqdbr)),
            FloatDemote => Kind::Unary(Ledbr),
            FloatPromote => Kind::Unary(Ldebr),
            FloatFloor => Kind::Round(Rounding::Floor, size),
            FloatCeil => Kind::Round(Rounding::Ceil, size),
            FloatTrunc => Kind::Round(Rounding::Trunc, size),
            FloatToInt | FloatToUint => {
                Kind::FloatToInt { signed: opcode == FloatToInt, int: size, float: from }
            }
            IntToFloat | UintToFloat => {
                Kind::IntToFloat { signed: opcode == IntToFloat, int: from, float: size }
            }
            _ => unreachable!("{} gives no plain value", opcode.name()),
        };
        let input = Arg::read(x, Constraint::register(self.cx.class(a)));
        self.emit(kind, &[Arg::write(out, Constraint::register(class)), input]);
    }

    fn arithmetic(&mut self, op: FloatOp, size: Size, out: Var, (a, b): (Operand, Operand)) {
        self.float(op, size, &overwriting(FLOAT, out, self.cx.source(a)), b);
    }

    pub(super) fn compare_floats(&mut self, size: Size, a: Operand, b: Operand) {
        self.float(FloatOp::Compare, size, &[Arg::read(self.cx.source(a), FLOAT)], b);
    }

    /// Reading the pool takes two instructions, so a constant had better stay in a register.
    fn float(&mut self, op: FloatOp, size: Size, leading: &[Arg], last: Operand) {
        let constraint = if last.is_constant() { FLOAT } else { FLOAT.or_slot() };
        let last = self.place(last, size.bytes());
        self.emit_with(Kind::Float(op, size), leading, last, constraint);
    }
}
