//! Instruction selection: which instructions carry out each operation.

mod condition;
mod integer;
mod memory;

use holloway_ir::{Opcode, Operand, Scalar, Type, Value};

pub(super) use self::condition::flags;
use self::memory::Place;
use super::AArch64;
use super::encoding::Size::{W, X};
use super::encoding::{
    Alu, Binary, Cond, Conversion, Direction, Flags, FloatOp, FloatUnary, Second, Shift, Size,
    is_signed,
};
use super::op::Op;
use crate::location::Class;
use crate::mir::{Arg, Constraint, Immediate, Source, Var};
use crate::op::Op as Shared;
use crate::select::{self, FLOAT, Fused, INT, Select, Test};

pub(super) type Selector<'a, 't> = select::Selector<'a, 't, AArch64>;

const ZERO: Source = Source::Const(0);

/// An operand of an instruction that can read the zero register in its place.
fn or_zero(source: Source, constraint: Constraint) -> Arg {
    Arg::read(source, if source == ZERO { INT.or_immediate(Immediate::Any) } else { constraint })
}

impl Select for Selector<'_, '_> {
    type Cond = Cond;

    fn value(&mut self, at: Value) {
        use Opcode::*;
        let (opcode, args) = (self.cx.trace[at].opcode, self.cx.trace.args(at));
        let (a, b) = (args[0], args[args.len() - 1]);
        let (out, size) = (Var::from(at), self.size(at.into()));
        let [x, y] = [a, b].map(|operand| self.cx.source(operand));
        let convert = |op| Op::Convert { op, to: size, from: Size::of(self.cx.trace.type_of(a)) };
        match opcode {
            IntAdd => self.add(size, out, a, b),
            IntSub => self.subtract(size, out, a, b),
            IntAnd => self.and(size, out, a, b),
            IntOr => self.logic([Alu::Orr, Alu::Orn], size, out, a, b),
            IntXor => self.logic([Alu::Eor, Alu::Eon], size, out, a, b),
            IntAddOvf | UintAddOvf => self.commutative(Alu::Adds, size, Some(out), a, b),
            IntSubOvf | UintSubOvf => self.folding(Alu::Subs, size, Some(out), x, b),
            IntMul => self.multiply(size, out, a, b),
            IntMulOvf => self.compute(Op::MultiplyChecked { signed: true, size }, out, [x, y]),
            UintMulOvf => self.compute(Op::MultiplyChecked { signed: false, size }, out, [x, y]),
            IntMulHigh => self.multiply_high([Binary::Smull, Binary::Smulh], size, out, [x, y]),
            UintMulHigh => self.multiply_high([Binary::Umull, Binary::Umulh], size, out, [x, y]),
            // The instructions mean what the operations do, for every divisor.
            IntDiv => self.compute(Op::Binary(Binary::Sdiv, size), out, [x, y]),
            UintDiv => self.compute(Op::Binary(Binary::Udiv, size), out, [x, y]),
            IntMod => self.remainder(Binary::Sdiv, size, out, [x, y]),
            UintMod => self.remainder(Binary::Udiv, size, out, [x, y]),
            IntLshift => self.shift(Shift::Left, size, out, x, y),
            IntRshift => self.shift(Shift::Arithmetic, size, out, x, y),
            UintRshift => self.shift(Shift::Logical, size, out, x, y),
            IntNeg => self.against_zero(Alu::Sub, size, out, x),
            IntInvert => self.against_zero(Alu::Orn, size, out, x),
            IntForceGeZero => {
                let sign = Second::Shifted(x, Shift::Arithmetic, size.bits() as u8 - 1);
                self.alu(Alu::Bic, size, Some(out), x, sign);
            }
            IntSignext => {
                let bytes = self.cx.integer(b).expect("the count of bytes is a constant");
                self.extend_bytes(true, bytes as u32, out, a);
            }
            IntExtend => self.extend(Scalar::I32, out, a),
            UintExtend => self.extend(Scalar::U32, out, a),
            IntToPtr if self.size(a) == W => self.extend(Scalar::U32, out, a),
            IntTruncate | IntToPtr | PtrToInt | SameAs | FloatToBits | BitsToFloat => {
                self.copy(out, self.cx.class(at), x, self.cx.class(a));
            }
            PtrAdd | NurseryPtrIncrement => self.add_to_pointer(out, a, b),
            Select => {
                let (class, flags) = (self.cx.class(at), self.condition(a).flags());
                let register = Constraint::register(class);
                let [yes, no] = [args[1], args[2]].map(|it| match class {
                    Class::Int => or_zero(self.cx.source(it), INT),
                    Class::Float => Arg::read(self.cx.source(it), FLOAT),
                });
                self.emit(Op::Choose(flags), &[Arg::write(out, register), yes, no]);
            }
            ThreadLocalGet => {
                let offset = self.cx.integer(a).expect("the offset is a constant") as i32;
                self.compute(Op::ThreadWord(offset), out, []);
            }

            FloatAdd => self.plain(Op::Float(FloatOp::Add, size), at),
            FloatSub => self.plain(Op::Float(FloatOp::Sub, size), at),
            FloatMul => self.plain(Op::Float(FloatOp::Mul, size), at),
            FloatDiv => self.plain(Op::Float(FloatOp::Div, size), at),
            FloatNeg => self.plain(Op::FloatUnary(FloatUnary::Neg, size), at),
            FloatAbs => self.plain(Op::FloatUnary(FloatUnary::Abs, size), at),
            FloatSqrt => self.plain(Op::FloatUnary(FloatUnary::Sqrt, size), at),
            FloatFloor => self.plain(Op::FloatUnary(FloatUnary::Floor, size), at),
            FloatCeil => self.plain(Op::FloatUnary(FloatUnary::Ceil, size), at),
            FloatTrunc => self.plain(Op::FloatUnary(FloatUnary::Trunc, size), at),
            FloatDemote | FloatPromote => self.plain(Op::FloatResize(self.size(a)), at),
            FloatToInt => self.plain(convert(Conversion::ToInt), at),
            FloatToUint => self.plain(convert(Conversion::ToUint), at),
            IntToFloat => self.plain(convert(Conversion::FromInt), at),
            UintToFloat => self.plain(convert(Conversion::FromUint), at),
            _ => unreachable!("{} gives no plain value", opcode.name()),
        }
    }

    fn load(&mut self, at: Value) {
        let out = Arg::write(at.into(), Constraint::register(self.cx.class(at)));
        let from = self.place(at);
        self.access(Direction::Load, self.cx.memory_descr(at).scalar, out, from);
    }

    fn store(&mut self, at: Value) {
        let scalar = self.cx.memory_descr(at).scalar;
        let value = self.cx.low_bytes(self.cx.trace.args(at)[2], scalar.size(8));
        let value = or_zero(self.cx.source(value), Constraint::register(self.cx.class(value)));
        let to = self.place(at);
        self.access(Direction::Store, scalar, value, to);
    }

    fn timestamp(&mut self, out: Var) {
        self.compute(Op::Timestamp, out, []);
    }

    fn increment(&mut self, counter: Source) {
        let old = self.field(Scalar::I64, counter, 0);
        let new = self.temporary(|s, new| s.add_words(new, old, Source::Const(1)));
        self.store_field(Scalar::I64, new, counter, 0);
    }

    fn comparison(&mut self, opcode: Opcode, a: Operand, b: Operand) -> Cond {
        self.compare(opcode, a, b).into()
    }

    fn nonzero(&mut self, operand: Operand) -> Cond {
        let size = self.size(operand);
        match self.cx.sole_producer(operand) {
            Some((Opcode::IntAnd, &[a, b])) => self.commutative(Alu::Ands, size, None, a, b),
            _ => self.on_values(Alu::Subs, size, None, self.cx.source(operand), ZERO),
        }
        Flags::NotEqual.into()
    }

    fn compare_values(&mut self, opcode: Opcode, ty: Type, a: Source, b: Source) -> Cond {
        self.on_values(Alu::Subs, Size::of(ty), None, a, b);
        condition::flags(opcode).into()
    }

    fn field_equals(&mut self, base: Source, offset: i32, expected: Source) -> Cond {
        let found = self.field(Scalar::Ref, base, offset);
        self.compare_values(Opcode::PtrEq, Type::Ref, found, expected)
    }

    fn field_has(&mut self, base: Source, offset: i32, bits: u32) -> Cond {
        let found = self.field(Scalar::Ref, base, offset);
        self.on_values(Alu::Ands, X, None, found, Source::Const(bits.into()));
        Flags::NotEqual.into()
    }

    fn overflow(&mut self, checked: Value) -> Cond {
        Cond::Flags(match self.cx.trace[checked].opcode {
            Opcode::IntAddOvf | Opcode::IntSubOvf => Flags::Overflow,
            Opcode::UintAddOvf => Flags::AboveEqual,
            Opcode::UintSubOvf => Flags::Below,
            _ => Flags::NotEqual,
        })
    }

    fn set(&mut self, at: Value, cond: Cond) {
        self.compute(Op::Set(cond.flags()), at.into(), []);
    }

    fn fused(&mut self, test: Test) -> Option<Fused<Cond>> {
        self.register_test(test)
    }

    fn leave_undoing(&mut self, checked: Value, overflow: Cond) -> bool {
        let Some((old, other)) = self.cx.undoable_operand(checked) else { return false };
        let adds = self.cx.trace[checked].opcode.unchecked() == Some(Opcode::IntAdd);
        let (size, result) = (self.size(other), Source::Var(checked.into()));
        let (undo, other) =
            integer::holding(if adds { Alu::Sub } else { Alu::Add }, size, self.cx.source(other));
        let (args, other) = integer::operands(None, result, other);
        let op = Op::UndoAndLeaveIf(overflow.flags(), undo, size, other);
        self.cx.emit_exit_with(Shared::Own(op), &args, Some((old, result)));
        true
    }

    fn leave_unless_instance(&mut self, object: Source, class: Source) {
        let args = [object, class].map(|source| Arg::read(source, INT));
        self.cx.emit_exit(Shared::Own(Op::LeaveUnlessInstance), &args);
    }

    fn extend(&mut self, scalar: Scalar, out: Var, operand: Operand) {
        self.extend_bytes(is_signed(scalar), scalar.size(8), out, operand);
    }

    fn add_words(&mut self, out: Var, left: Source, right: Source) {
        self.on_values(Alu::Add, X, Some(out), left, right);
    }

    fn subtract_words(&mut self, out: Var, left: Source, right: Source) {
        self.on_values(Alu::Sub, X, Some(out), left, right);
    }

    fn load_field(&mut self, scalar: Scalar, out: Var, base: Source, offset: i32) {
        self.access(Direction::Load, scalar, Arg::write(out, INT), Place::at(base, offset));
    }

    fn store_field(&mut self, scalar: Scalar, value: Source, base: Source, offset: i32) {
        self.access(Direction::Store, scalar, or_zero(value, INT), Place::at(base, offset));
    }

    fn card_barrier(&mut self, at: Value) {
        let cards = self.cx.environment.nursery.as_ref().expect("there is a nursery").cards;
        let address = match self.cx.trace[at].opcode {
            Opcode::Barrier => self.cx.source(self.cx.trace.args(at)[0]),
            _ => self.address(at),
        };
        self.emit(Op::Barrier, &[Source::Const(cards), address].map(|it| Arg::read(it, INT)));
    }

    fn clear_inline(&mut self, base: Source, offset: i32, bytes: u32) -> bool {
        self.clear_by_stores(base, offset, bytes)
    }

    fn copy_inline(&mut self, to: Source, from: Source, bytes: u32) -> bool {
        self.copy_through_registers(to, from, bytes)
    }
}

impl Selector<'_, '_> {
    fn size(&self, operand: Operand) -> Size {
        Size::of(self.ty(operand))
    }

    /// Appends an instruction that makes an integer of some others.
    fn compute<const N: usize>(&mut self, op: Op, out: Var, inputs: [Source; N]) {
        let mut args = [Arg::write(out, INT); 4];
        args[1..=N].copy_from_slice(&inputs.map(|input| Arg::read(input, INT)));
        self.emit(op, &args[..=N]);
    }

    /// Appends an instruction whose operands are those of an operation.
    fn plain(&mut self, op: Op, at: Value) {
        let operands = self.cx.trace.args(at);
        let mut args = [Arg::write(at.into(), Constraint::register(self.cx.class(at))); 3];
        for (arg, &operand) in args[1..].iter_mut().zip(operands) {
            *arg = Arg::read(self.cx.source(operand), Constraint::register(self.cx.class(operand)));
        }
        self.emit(op, &args[..=operands.len()]);
    }
}
