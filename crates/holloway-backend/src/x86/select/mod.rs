//! Instruction selection: which instructions carry out each operation, under what constraints.

mod float;
mod guard;
mod heap;
mod integer;
mod memory;
mod wide;
mod wide_conditions;

use holloway_ir::{Opcode, Operand, Scalar, Type, Value};

pub(super) use self::guard::integer_condition;
use super::X86;
use super::encoding::{Alu, Cond, FloatOp, Packed, Rounding, Shift, Size, Unary};
use super::op::Kind;
use super::registers::{RAX, RDX, WITH_BYTE_FORMS};
use crate::addressed::Place;
use crate::location::Class;
use crate::mir::{Arg, Constraint, Immediate, Source, Var};
use crate::op::Op as Shared;
use crate::select::{self, FLOAT, INT, Select, overwriting};
use crate::target::Target;

const INT_RM: Constraint = INT.or_slot();
/// A float constant is read from the pool.
const FLOAT_RM: Constraint = Constraint::anywhere(Class::Float);
const IN_RAX: Constraint = Constraint::fixed(Class::Int, RAX);
const IN_RDX: Constraint = Constraint::fixed(Class::Int, RDX);

pub(super) type Selector<'a, 't, const W: u32> = select::Selector<'a, 't, X86<W>>;

impl<const W: u32> Select for Selector<'_, '_, W> {
    type Cond = Cond;

    fn value(&mut self, at: Value) {
        use Opcode::*;
        if Self::WORD == Size::Dword && self.wide_value(at) {
            return;
        }
        let (opcode, args) = (self.cx.trace[at].opcode, self.cx.trace.args(at));
        let (out, size, x) = (Var::from(at), self.size(at.into()), self.cx.source(args[0]));
        let (a, b) = (args[0], args[args.len() - 1]);
        match opcode {
            IntAdd => self.add(size, out, a, b),
            IntSub => self.subtract(size, out, a, b),
            IntAnd => self.and(size, out, a, b),
            IntOr => self.commutative(Alu::Or, size, out, a, b),
            IntXor => self.commutative(Alu::Xor, size, out, a, b),
            IntAddOvf | UintAddOvf => self.commutative(Alu::Add, size, out, a, b),
            IntSubOvf | UintSubOvf => self.binary(Alu::Sub, size, out, a, b),
            IntMul | IntMulOvf => self.multiply(size, out, a, b, opcode == IntMulOvf),
            IntMulHigh | UintMulHigh | UintMulOvf => self.multiply_wide(opcode, size, out, a, b),
            IntDiv | IntMod | UintDiv | UintMod => self.divide(opcode, size, out, a, b),
            IntLshift => self.shift(Shift::Left, size, out, x, self.cx.source(b)),
            IntRshift => self.shift(Shift::Arithmetic, size, out, x, self.cx.source(b)),
            UintRshift => self.shift(Shift::Logical, size, out, x, self.cx.source(b)),
            IntNeg => self.in_place(Kind::Unary(Unary::Neg, size), INT, out, x),
            IntInvert => self.in_place(Kind::Unary(Unary::Not, size), INT, out, x),
            IntForceGeZero => self.at_least_zero(size, out, x),
            IntSignext => self.sign_extend(out, a, b),
            IntExtend => self.extend(Scalar::I32, out, a),
            UintExtend => self.extend(Scalar::U32, out, a),
            IntToPtr if self.size(a) < Self::WORD => self.extend(Scalar::U32, out, a),
            IntTruncate | IntToPtr | PtrToInt | SameAs | FloatToBits | BitsToFloat => {
                self.copy(out, self.cx.class(at), x, self.cx.class(a));
            }
            PtrAdd | NurseryPtrIncrement if self.size(b) == Self::WORD => self.add(size, out, a, b),
            PtrAdd | NurseryPtrIncrement => {
                let bytes = self.widened(b);
                self.sum(size, out, x, bytes);
            }
            Select => {
                let (yes, no) = (self.cx.source(args[1]), self.cx.source(args[2]));
                let cond = self.condition(a);
                self.choose(cond, self.cx.class(at), out, yes, no);
            }
            ThreadLocalGet => {
                let offset = self.cx.integer(a).expect("the offset is a constant") as i32;
                self.emit(Kind::ThreadWord(offset), &[Arg::write(out, INT)]);
            }

            FloatAdd => self.arithmetic(FloatOp::Add, size, out, self.cx.commuted(a, b)),
            FloatMul => self.arithmetic(FloatOp::Mul, size, out, self.cx.commuted(a, b)),
            FloatSub => self.arithmetic(FloatOp::Sub, size, out, (a, b)),
            FloatDiv => self.arithmetic(FloatOp::Div, size, out, (a, b)),
            FloatNeg => self.in_place(Kind::FloatNegate(size), FLOAT, out, x),
            FloatAbs => self.in_place(Kind::FloatAbs(size), FLOAT, out, x),
            FloatSqrt => self.in_place(Kind::FloatSqrt(size), FLOAT, out, x),
            FloatFloor => self.round(Rounding::Floor, size, out, x),
            FloatCeil => self.round(Rounding::Ceil, size, out, x),
            FloatTrunc => self.round(Rounding::Trunc, size, out, x),
            FloatDemote | FloatPromote => {
                self.in_place(Kind::FloatResize(self.size(a)), FLOAT, out, x)
            }
            FloatToInt => self.float_to_int(size, out, self.size(a), x),
            FloatToUint => self.float_to_uint(size, out, self.size(a), x),
            IntToFloat => self.int_to_float(size, out, self.size(a), x),
            UintToFloat => self.uint_to_float(size, out, a),
            _ => unreachable!("{} gives no plain value", opcode.name()),
        }
    }

    fn load(&mut self, at: Value) {
        self.load_extended(at);
    }

    fn store(&mut self, at: Value) {
        self.store_or_update(at);
    }

    fn timestamp(&mut self, out: Var) {
        let low = if Self::WORD == Size::Qword { out } else { self.cx.new_var() };
        let high = self.cx.new_var();
        self.emit(Kind::Timestamp, &[Arg::write(low, IN_RAX), Arg::write(high, IN_RDX)]);
        if low != out {
            self.join(out, [low, high]);
        }
    }

    fn increment(&mut self, counter: Source) {
        if Self::WORD == Size::Dword {
            let old = self.field(Scalar::I64, counter, 0);
            let new = self.packed(Packed::Add, old, Source::Const(1));
            return self.store_field(Scalar::I64, new, counter, 0);
        }
        let one = Arg::read(Source::Const(1), Self::INT_OR_IMM);
        self.emit_with(Kind::AluInto(Alu::Add, Size::Qword), &[one], Place::at(counter, 0), INT_RM);
    }

    fn comparison(&mut self, opcode: Opcode, a: Operand, b: Operand) -> Cond {
        match integer_condition(opcode) {
            Some(cond) => self.compare(cond, a, b),
            None => self.compare_floats(opcode, a, b),
        }
    }

    fn nonzero(&mut self, operand: Operand) -> Cond {
        self.test_zero(operand)
    }

    fn compare_values(&mut self, opcode: Opcode, ty: Type, a: Source, b: Source) -> Cond {
        let (cond, size) =
            (integer_condition(opcode).expect("it compares integers"), Self::size_of(ty));
        if size > Self::WORD {
            return self.compare_wide(cond, a, b);
        }
        self.compare_with(size, Place::Value(a), b);
        cond
    }

    fn field_equals(&mut self, base: Source, offset: i32, expected: Source) -> Cond {
        self.compare_with(Self::WORD, Place::at(base, offset), expected);
        Cond::Equal
    }

    fn field_has(&mut self, base: Source, offset: i32, bits: u32) -> Cond {
        let bits = Arg::read(Source::Const(bits.into()), Self::INT_OR_IMM);
        self.emit_with(Kind::Test(Size::Dword), &[bits], Place::at(base, offset), INT_RM);
        Cond::NotEqual
    }

    fn overflow(&mut self, checked: Value) -> Cond {
        match self.cx.trace[checked].opcode {
            _ if self.is_wide(checked.into()) => self.wide_overflow(checked),
            Opcode::UintAddOvf | Opcode::UintSubOvf => Cond::Below,
            _ => Cond::Overflow,
        }
    }

    fn set(&mut self, at: Value, cond: Cond) {
        let set = |s: &mut Self, out| {
            s.emit(Kind::Set(cond), &[Arg::write(out, Self::holder(Size::Byte))])
        };
        if !self.is_wide(at.into()) {
            return set(self, at.into());
        }
        let flag = self.temporary(set);
        self.widen(at.into(), flag.into(), false);
    }

    fn leave_undoing(&mut self, checked: Value, overflow: Cond) -> bool {
        let undoable = self.cx.undoable_operand(checked).filter(|_| !self.is_wide(checked.into()));
        let Some((old, other)) = undoable else { return false };
        let adds = self.cx.trace[checked].opcode.unchecked() == Some(Opcode::IntAdd);
        let undo = if adds { Alu::Sub } else { Alu::Add };
        let op = Shared::Own(Kind::UndoAndLeaveIf(overflow, undo, self.size(other)).into());
        let result = Source::Var(checked.into());
        let other = Arg::read(self.cx.source(other), INT_RM.or_immediate(Self::IMMEDIATE));
        self.cx.emit_exit_with(op, &[Arg::read(result, INT), other], Some((old, result)));
        true
    }

    fn leave_unless_instance(&mut self, object: Source, class: Source) {
        let args = [object, class].map(|source| Arg::read(source, INT));
        self.cx.emit_exit(Shared::Own(Kind::LeaveUnlessInstance.into()), &args);
    }

    fn narrow_registers(scalar: Scalar) -> Constraint {
        Self::holder(Self::size_of(scalar).min(Self::WORD))
    }

    fn extend(&mut self, scalar: Scalar, out: Var, operand: Operand) {
        let size = Self::size_of(scalar).min(Self::WORD);
        let low = self.cx.low_bytes(operand, size as u32);
        if size == Self::WORD && self.cx.foldable_load(low).is_none() {
            return self.copy(out, Class::Int, self.cx.source(low), self.cx.class(low));
        }
        let (scalar, place) =
            (if size == Self::WORD { Scalar::Ref } else { scalar }, self.place(low, size));
        self.emit_with(
            Kind::Load(scalar),
            &[Arg::write(out, INT)],
            place,
            Self::holder(size).or_slot(),
        );
    }

    fn high_word(&mut self, operand: Operand) -> Source {
        let high = self.packed(Packed::ShiftRight, self.cx.source(operand), wide::HALF);
        self.temporary(|s, word| s.copy(word, Class::Int, high, Class::Float))
    }

    fn add_words(&mut self, out: Var, left: Source, right: Source) {
        self.sum(Self::WORD, out, left, right);
    }

    fn subtract_words(&mut self, out: Var, left: Source, right: Source) {
        self.alu(Alu::Sub, Self::WORD, out, left, Place::Value(right));
    }

    fn load_field(&mut self, scalar: Scalar, out: Var, base: Source, offset: i32) {
        self.emit_with(
            Kind::Load(scalar),
            &[Arg::write(out, Constraint::register(X86::<W>::class_of(scalar)))],
            Place::at(base, offset),
            INT_RM,
        );
    }

    fn store_field(&mut self, scalar: Scalar, value: Source, base: Source, offset: i32) {
        self.emit_with(
            Kind::Store(scalar),
            &[Arg::read(value, Self::holder(Self::size_of(scalar)))],
            Place::at(base, offset),
            INT_RM,
        );
    }

    fn card_barrier(&mut self, at: Value) {
        self.test_card(at);
    }

    fn clear_inline(&mut self, base: Source, offset: i32, bytes: u32) -> bool {
        self.clear_by_stores(base, offset, bytes as i32)
    }

    fn copy_inline(&mut self, to: Source, from: Source, bytes: u32) -> bool {
        self.copy_through_registers(to, from, bytes)
    }
}

impl<const W: u32> Selector<'_, '_, W> {
    const WORD: Size = Size::word(W);
    /// x86-64 extends an immediate from 32 bits, and x86-32 needs no more than those.
    const IMMEDIATE: Immediate = if W == 8 { Immediate::Signed(32) } else { Immediate::Any };
    const INT_OR_IMM: Constraint = INT.or_immediate(Self::IMMEDIATE);

    fn size_of(scalar: impl Into<Scalar>) -> Size {
        Size::of(scalar, Self::WORD)
    }

    fn size(&self, operand: Operand) -> Size {
        Self::size_of(self.ty(operand))
    }

    /// The registers in which an instruction can name an integer of this size.
    fn holder(size: Size) -> Constraint {
        match (Self::WORD, size) {
            (Size::Dword, Size::Byte) => Constraint { regs: WITH_BYTE_FORMS, ..INT },
            (Size::Dword, Size::Qword) => FLOAT,
            _ => INT,
        }
    }

    fn in_place(&mut self, kind: Kind, register: Constraint, out: Var, input: Source) {
        self.emit(kind, &overwriting(register, out, input));
    }
}
