//! Instruction selection: which instructions carry out each operation, under what constraints.

mod float;
mod guard;
mod heap;
mod integer;
mod memory;

use holloway_ir::{Opcode, Operand, Scalar, Type, Value};

use self::memory::Place;
use super::X86;
use super::encoding::{Alu, Cond, FloatOp, Rounding, Shift, Size, Unary};
use super::op::Kind;
use super::registers::{RAX, RDX};
use crate::location::Class;
use crate::mir::{Arg, Constraint, Immediate, Role, Source, Var};
use crate::op::Op as Shared;
use crate::select::{self, FLOAT, INT, Select, overwriting};

const IMM32: Immediate = Immediate::Signed(32);
const INT_RM: Constraint = INT.or_slot();
const INT_OR_IMM: Constraint = INT.or_immediate(IMM32);
/// A float constant is read from the pool.
const FLOAT_RM: Constraint = Constraint::anywhere(Class::Float);
const IN_RAX: Constraint = Constraint::fixed(Class::Int, RAX);
const IN_RDX: Constraint = Constraint::fixed(Class::Int, RDX);

pub(super) type Selector<'a, 't> = select::Selector<'a, 't, X86>;

impl Select for Selector<'_, '_> {
    type Cond = Cond;

    fn value(&mut self, at: Value) {
        use Opcode::*;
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
            IntToPtr if self.size(a) == Size::Dword => self.extend(Scalar::U32, out, a),
            IntTruncate | IntToPtr | PtrToInt | SameAs | FloatToBits | BitsToFloat => {
                self.copy(out, self.cx.class(at), x, self.cx.class(a));
            }
            PtrAdd | NurseryPtrIncrement if self.size(b) == Size::Qword => {
                self.add(size, out, a, b)
            }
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
        let out = Arg::write(at.into(), Constraint::register(self.cx.class(at)));
        let from = self.address(at);
        self.emit_with(Kind::Load(self.cx.memory_descr(at).scalar), &[out], from, INT_RM);
    }

    fn store(&mut self, at: Value) {
        self.store_or_update(at);
    }

    fn timestamp(&mut self, out: Var) {
        let high = Arg::new(Role::Temp, self.cx.new_var(), IN_RDX);
        self.emit(Kind::Timestamp, &[Arg::write(out, IN_RAX), high]);
    }

    fn increment(&mut self, counter: Source) {
        let one = Arg::read(Source::Const(1), INT_OR_IMM);
        self.emit_with(Kind::AluInto(Alu::Add, Size::Qword), &[one], Place::at(counter, 0), INT_RM);
    }

    fn comparison(&mut self, opcode: Opcode, a: Operand, b: Operand) -> Cond {
        match guard::integer_condition(opcode) {
            Some(cond) => self.compare(cond, a, b),
            None => self.compare_floats(opcode, a, b),
        }
    }

    fn nonzero(&mut self, operand: Operand) -> Cond {
        self.test_zero(operand);
        Cond::NotEqual
    }

    fn compare_values(&mut self, opcode: Opcode, ty: Type, a: Source, b: Source) -> Cond {
        self.compare_with(Size::of(ty), Place::Value(a), b);
        guard::integer_condition(opcode).expect("it compares integers")
    }

    fn field_equals(&mut self, base: Source, offset: i32, expected: Source) -> Cond {
        self.compare_with(Size::Qword, Place::at(base, offset), expected);
        Cond::Equal
    }

    fn field_has(&mut self, base: Source, offset: i32, bits: u32) -> Cond {
        let bits = Arg::read(Source::Const(bits.into()), INT_OR_IMM);
        self.emit_with(Kind::Test(Size::Dword), &[bits], Place::at(base, offset), INT_RM);
        Cond::NotEqual
    }

    fn overflow(&mut self, checked: Value) -> Cond {
        match self.cx.trace[checked].opcode {
            Opcode::UintAddOvf | Opcode::UintSubOvf => Cond::Below,
            _ => Cond::Overflow,
        }
    }

    fn set(&mut self, at: Value, cond: Cond) {
        self.emit(Kind::Set(cond), &[Arg::write(at.into(), INT)]);
    }

    fn leave_undoing(&mut self, checked: Value, overflow: Cond) -> bool {
        let Some((old, other)) = self.cx.undoable_operand(checked) else { return false };
        let adds = self.cx.trace[checked].opcode.unchecked() == Some(Opcode::IntAdd);
        let undo = if adds { Alu::Sub } else { Alu::Add };
        let op = Shared::Own(Kind::UndoAndLeaveIf(overflow, undo, self.size(other)).into());
        let result = Source::Var(checked.into());
        let other = Arg::read(self.cx.source(other), INT_RM.or_immediate(IMM32));
        self.cx.emit_exit_with(op, &[Arg::read(result, INT), other], Some((old, result)));
        true
    }

    fn leave_unless_instance(&mut self, object: Source, class: Source) {
        let args = [object, class].map(|source| Arg::read(source, INT));
        self.cx.emit_exit(Shared::Own(Kind::LeaveUnlessInstance.into()), &args);
    }

    fn extend(&mut self, scalar: Scalar, out: Var, operand: Operand) {
        let size = Size::of_scalar(scalar);
        let low = self.cx.low_bytes(operand, size as u32);
        let place = self.place(low, size);
        self.emit_with(Kind::Load(scalar), &[Arg::write(out, INT)], place, INT_RM);
    }

    fn add_words(&mut self, out: Var, left: Source, right: Source) {
        self.sum(Size::Qword, out, left, right);
    }

    fn subtract_words(&mut self, out: Var, left: Source, right: Source) {
        self.alu(Alu::Sub, Size::Qword, out, left, Place::Value(right));
    }

    fn load_field(&mut self, scalar: Scalar, out: Var, base: Source, offset: i32) {
        self.emit_with(
            Kind::Load(scalar),
            &[Arg::write(out, INT)],
            Place::at(base, offset),
            INT_RM,
        );
    }

    fn store_field(&mut self, scalar: Scalar, value: Source, base: Source, offset: i32) {
        self.emit_with(
            Kind::Store(scalar),
            &[Arg::read(value, INT)],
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

impl Selector<'_, '_> {
    fn size(&self, operand: Operand) -> Size {
        Size::of(self.ty(operand))
    }

    fn in_place(&mut self, kind: Kind, register: Constraint, out: Var, input: Source) {
        self.emit(kind, &overwriting(register, out, input));
    }
}
