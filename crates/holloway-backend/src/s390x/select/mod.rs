//! Instruction selection: which instructions carry out each operation, under what constraints.

mod condition;
mod float;
mod integer;
mod memory;

use holloway_ir::{Opcode, Operand, Scalar, Type, Value};

pub(super) use self::condition::{is_signed, outcome};
use super::S390x;
use super::arithmetic::Size::{self, Wide};
use super::arithmetic::{Alu, Shift};
use super::encoding::Cond;
use super::mnemonic::Mnemonic;
use super::op::Kind;
use crate::addressed::Place;
use crate::mir::{Arg, Constraint, Immediate, Source, Var};
use crate::op::Op;
use crate::select::{self, INT, Select};

pub(super) type Selector<'a, 't> = select::Selector<'a, 't, S390x>;

const INT_OR_SLOT: Constraint = INT.or_slot();
const INT_OR_CONSTANT: Constraint = INT.or_immediate(Immediate::Any);

impl Select for Selector<'_, '_> {
    type Cond = Cond;

    fn value(&mut self, at: Value) {
        use Opcode::*;
        let (opcode, args) = (self.cx.trace[at].opcode, self.cx.trace.args(at));
        let (out, size, x) = (Var::from(at), self.size(at.into()), self.cx.source(args[0]));
        let (a, b) = (args[0], args[args.len() - 1]);
        match opcode {
            IntAdd | IntAddOvf => self.binary(Alu::Add, size, out, a, b),
            IntSub | IntSubOvf => self.binary(Alu::Sub, size, out, a, b),
            UintAddOvf => self.binary(Alu::AddUnsigned, size, out, a, b),
            UintSubOvf => self.binary(Alu::SubUnsigned, size, out, a, b),
            IntAnd => self.and(size, out, a, b),
            IntOr => self.binary(Alu::Or, size, out, a, b),
            IntXor => self.binary(Alu::Xor, size, out, a, b),
            IntMul => self.multiply(size, out, a, b),
            IntMulOvf => self.binary(Alu::MultiplyChecked, size, out, a, b),
            IntMulHigh => self.multiply_signed(size, out, a, b),
            UintMulHigh | UintMulOvf => self.multiply_unsigned(opcode, size, out, a, b),
            IntDiv | IntMod | UintDiv | UintMod => self.divide(opcode, size, out, a, b),
            IntLshift => self.shift_left(size, out, a, self.cx.source(b)),
            IntRshift => self.shift(Shift::Arithmetic, size, out, x, self.cx.source(b)),
            UintRshift => self.shift(Shift::Logical, size, out, x, self.cx.source(b)),
            IntNeg => self.unary(size.pick(Mnemonic::Lcr, Mnemonic::Lcgr), INT, out, x),
            IntInvert => self.invert(size, out, x),
            IntForceGeZero => {
                let is_negative = self.compare_values(IntLt, self.ty(a), x, Source::Const(0));
                self.choose(is_negative, INT, out, Source::Const(0), x);
            }
            IntSignext => self.sign_extend(out, a, b),
            IntExtend => self.extend(Scalar::I32, out, a),
            UintExtend => self.extend(Scalar::U32, out, a),
            IntToPtr if self.ty(a) == Type::I32 => self.extend(Scalar::U32, out, a),
            IntTruncate | IntToPtr | PtrToInt | SameAs => {
                self.copy(out, self.cx.class(at), x, self.cx.class(a));
            }
            PtrAdd | NurseryPtrIncrement if self.size(b) == Wide => {
                self.binary(Alu::Add, Wide, out, a, b);
            }
            PtrAdd | NurseryPtrIncrement => {
                let bytes = self.widened(b);
                self.add_words(out, x, bytes);
            }
            Select => {
                let (yes, no) = (self.cx.source(args[1]), self.cx.source(args[2]));
                let cond = self.condition(a);
                self.choose(cond, Constraint::register(self.cx.class(at)), out, yes, no);
            }
            ThreadLocalGet => {
                let offset = self.cx.integer(a).expect("the offset is a constant") as i32;
                self.emit(Kind::ThreadWord(offset), &[Arg::write(out, INT)]);
            }
            _ => self.float_value(at, a, b),
        }
    }

    fn load(&mut self, at: Value) {
        let out = Arg::write(at.into(), Constraint::register(self.cx.class(at)));
        let from = self.address(at);
        self.emit_with(Kind::Load(self.cx.memory_descr(at).scalar), &[out], from, INT);
    }

    fn store(&mut self, at: Value) {
        self.store_or_update(at);
    }

    fn timestamp(&mut self, out: Var) {
        self.emit(Kind::Timestamp, &[Arg::write(out, INT)]);
    }

    fn increment(&mut self, counter: Source) {
        self.emit_with(Kind::AddToMemory(Wide, 1), &[], Place::at(counter, 0), INT);
    }

    fn comparison(&mut self, opcode: Opcode, a: Operand, b: Operand) -> Cond {
        self.compare(opcode, a, b)
    }

    fn nonzero(&mut self, operand: Operand) -> Cond {
        self.test_bits(operand);
        Cond::NOT_EQUAL
    }

    fn compare_values(&mut self, opcode: Opcode, ty: Type, a: Source, b: Source) -> Cond {
        self.compare_places(opcode, Size::of(ty), Place::Value(a), Place::Value(b))
    }

    fn field_equals(&mut self, base: Source, offset: i32, expected: Source) -> Cond {
        self.compare_places(Opcode::IntEq, Wide, Place::at(base, offset), Place::Value(expected))
    }

    fn field_has(&mut self, base: Source, offset: i32, bits: u32) -> Cond {
        let mask = bits.try_into().expect("the bits are in the last byte");
        self.emit_with(Kind::TestByte(mask), &[], Place::at(base, offset + 7), INT);
        Cond::NOT_EQUAL
    }

    fn overflow(&mut self, checked: Value) -> Cond {
        match self.cx.trace[checked].opcode {
            Opcode::UintAddOvf => Cond::CARRY,
            Opcode::UintSubOvf => Cond::BORROW,
            Opcode::UintMulOvf => Cond::NOT_EQUAL,
            _ => Cond::OVERFLOW,
        }
    }

    fn set(&mut self, at: Value, cond: Cond) {
        self.emit(Kind::Set(cond), &[Arg::write(at.into(), INT)]);
    }

    fn leave_undoing(&mut self, checked: Value, overflow: Cond) -> bool {
        let Some((old, other)) = self.cx.undoable_operand(checked) else { return false };
        let adds = self.cx.trace[checked].opcode.unchecked() == Some(Opcode::IntAdd);
        let undo = if adds { Alu::Sub } else { Alu::Add };
        let op = Op::Own(Kind::UndoAndLeaveIf(overflow, undo, self.size(other)).into());
        let result = Source::Var(checked.into());
        let other = Arg::read(self.cx.source(other), INT_OR_CONSTANT.or_slot());
        self.cx.emit_exit_with(op, &[Arg::read(result, INT), other], Some((old, result)));
        true
    }

    fn leave_unless_instance(&mut self, object: Source, class: Source) {
        let args = [object, class].map(|source| Arg::read(source, INT));
        self.cx.emit_exit(Op::Own(Kind::LeaveUnlessInstance.into()), &args);
    }

    fn extend(&mut self, scalar: Scalar, out: Var, operand: Operand) {
        let bytes = scalar.size(8);
        let low = self.place(self.cx.low_bytes(operand, bytes), bytes);
        self.emit_with(Kind::Load(scalar), &[Arg::write(out, INT)], low, INT_OR_SLOT);
    }

    fn lower_single(&mut self, bits: Source) -> Source {
        self.temporary(|s, low| s.shift(Shift::Logical, Wide, low, bits, Source::Const(32)))
    }

    fn add_words(&mut self, out: Var, left: Source, right: Source) {
        self.alu(Alu::Add, Wide, out, left, Place::Value(right));
    }

    fn subtract_words(&mut self, out: Var, left: Source, right: Source) {
        self.alu(Alu::Sub, Wide, out, left, Place::Value(right));
    }

    fn load_field(&mut self, scalar: Scalar, out: Var, base: Source, offset: i32) {
        self.emit_with(Kind::Load(scalar), &[Arg::write(out, INT)], Place::at(base, offset), INT);
    }

    fn store_field(&mut self, scalar: Scalar, value: Source, base: Source, offset: i32) {
        self.store_integer(scalar, value, Place::at(base, offset));
    }

    fn card_barrier(&mut self, at: Value) {
        let address = match self.cx.trace[at].opcode {
            Opcode::Barrier => Place::at(self.cx.source(self.cx.trace.args(at)[0]), 0),
            _ => self.address(at),
        };
        let nursery = self.cx.environment.nursery.as_ref().expect("there is a nursery");
        self.emit_with(
            Kind::Barrier,
            &[Arg::read(Source::Const(nursery.cards), INT)],
            address,
            INT,
        );
    }

    fn clear_inline(&mut self, base: Source, offset: i32, bytes: u32) -> bool {
        self.clear_blocks(base, offset, bytes)
    }

    fn copy_inline(&mut self, to: Source, from: Source, bytes: u32) -> bool {
        self.copy_block(to, from, bytes)
    }

    fn clear_any(&mut self, start: Source, bytes: Source) -> bool {
        self.destroying_pairs(Kind::ClearAny, &[start, bytes]);
        true
    }

    fn copy_any(&mut self, to: Source, from: Source, bytes: Source) -> bool {
        self.destroying_pairs(Kind::CopyAny, &[to, bytes, from]);
        true
    }
}

impl Selector<'_, '_> {
    fn size(&self, operand: Operand) -> Size {
        Size::of(self.ty(operand))
    }

    fn unary(&mut self, form: Mnemonic, register: Constraint, out: Var, input: Source) {
        self.emit(Kind::Unary(form), &[Arg::write(out, register), Arg::read(input, register)]);
    }
}
