//! Instruction selection: which instructions carry out each operation, under what constraints.

mod call;
mod float;
mod guard;
mod heap;
mod integer;
mod memory;

use holloway_ir::{Class as Effects, Opcode, Operand, Scalar, Type, Value};

use self::memory::Place;
use super::X86;
use super::encoding::{Alu, FloatOp, Rounding, Shift, Size, Unary};
use super::op::{Kind, Op};
use super::registers::{RAX, RDX};
use crate::location::Class;
use crate::lower::Lowering;
use crate::mir::{Arg, Constraint, Immediate, Role, Source, Var};

const INT: Constraint = Constraint::register(Class::Int);
const FLOAT: Constraint = Constraint::register(Class::Float);
const IMM32: Immediate = Immediate::Signed(32);
const INT_RM: Constraint = INT.or_slot();
const INT_OR_IMM: Constraint = INT.or_immediate(IMM32);
/// A float constant is read from the pool.
const FLOAT_RM: Constraint = Constraint::anywhere(Class::Float);
const IN_RAX: Constraint = Constraint::fixed(Class::Int, RAX);
const IN_RDX: Constraint = Constraint::fixed(Class::Int, RDX);

struct Selector<'a, 't> {
    target: &'a X86,
    cx: &'a mut Lowering<'t, Op>,
}

pub fn select(target: &X86, lowering: &mut Lowering<Op>, at: Value) {
    let opcode = lowering.trace[at].opcode;
    let mut selector = Selector { target, cx: lowering };
    match opcode.class() {
        Effects::Allocate => selector.allocation(at),
        Effects::Pure if opcode.is_comparison() => {
            let cond = selector.condition(at.into());
            selector.emit(Kind::Set(cond), &[Arg::write(at.into(), INT)]);
        }
        Effects::Pure | Effects::Checked => selector.value(at),
        Effects::Guard => selector.guard(at),
        Effects::Load => selector.load(at),
        Effects::Store => selector.store(at),
        Effects::Call => selector.call(at),
        Effects::Effect => selector.effect(at),
        Effects::Control | Effects::Marker => unreachable!("{} is not selected", opcode.name()),
    }
}

impl Selector<'_, '_> {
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

    fn effect(&mut self, at: Value) {
        let args = self.cx.trace.args(at);
        match self.cx.trace[at].opcode {
            Opcode::CopyMemory => self.copy_memory(args[0], args[1], args[2]),
            Opcode::ZeroArray => self.clear(args[0], args[1], args[2]),
            Opcode::Barrier | Opcode::BarrierArray | Opcode::BarrierRange => self.barrier(at),
            Opcode::ReadTimestamp => {
                let high = Arg::new(Role::Temp, self.cx.new_var(), IN_RDX);
                self.emit(Kind::Timestamp, &[Arg::write(at.into(), IN_RAX), high]);
            }
            Opcode::IncrementDebugCounter => {
                let counter = Place::at(self.cx.source(args[0]), 0);
                let one = Arg::read(Source::Const(1), INT_OR_IMM);
                self.emit_with(Kind::AluInto(Alu::Add, Size::Qword), &[one], counter, INT_RM);
            }
            opcode => unreachable!("{} is not an effect", opcode.name()),
        }
    }

    fn ty(&self, operand: Operand) -> Type {
        self.cx.trace.type_of(operand)
    }

    fn size(&self, operand: Operand) -> Size {
        Size::of(self.ty(operand))
    }

    fn emit(&mut self, kind: Kind, args: &[Arg]) {
        self.cx.emit(kind.into(), args);
    }

    /// A new variable, which `make` writes.
    fn temporary(&mut self, make: impl FnOnce(&mut Self, Var)) -> Source {
        let var = self.cx.new_var();
        make(self, var);
        var.into()
    }

    fn in_place(&mut self, kind: Kind, register: Constraint, out: Var, input: Source) {
        self.emit(kind, &overwriting(register, out, input));
    }

    fn copy(&mut self, out: Var, to: Class, input: Source, from: Class) {
        if to == from {
            return self.in_place(Kind::Nothing, Constraint::register(to), out, input);
        }
        let args = [
            Arg::write(out, Constraint::register(to)),
            Arg::read(input, Constraint::anywhere(from)),
        ];
        self.emit(Kind::Copy, &args);
    }
}

/// The first two operands of a two-address instruction.
fn overwriting(register: Constraint, out: Var, input: Source) -> [Arg; 2] {
    [Arg::write(out, register).reusing(1), Arg::read(input, register)]
}
