//! Conditions, and the guards that test them.
//!
//! A comparison is made just before each instruction that tests it, so its outcome goes there in
//! the flags. It gets a register only if something else wants it as a number.

use holloway_ir::{Abi, Opcode, Operand, Scalar, Value, object};

use super::memory::Place;
use super::{IMM32, INT, INT_OR_IMM, INT_RM, Selector};
use crate::location::Class;
use crate::mir::{Arg, Source, Var};
use crate::x86::encoding::{Alu, Cond, Size};
use crate::x86::op::{Kind, Return};

impl Selector<'_, '_> {
    pub(super) fn guard(&mut self, at: Value) {
        use Opcode::*;
        let (opcode, args) = (self.cx.trace[at].opcode, self.cx.trace.args(at));
        let source = |selector: &Self, index: usize| selector.cx.source(args[index]);
        let passes = match opcode {
            GuardTrue | GuardNonnull => self.condition(args[0]),
            GuardFalse | GuardIsnull => self.condition(args[0]).negated(),
            GuardValue => self.same_bits(args[0], args[1]),
            GuardOverflow => self.overflow(),
            GuardNoOverflow => return self.no_overflow(),
            GuardException | GuardNoException => {
                let call = self.cx.tested_operation();
                match self.cx.call_descr(call).abi {
                    Abi::C | Abi::CErrno => return self.decided(opcode == GuardNoException),
                    Abi::Compiled if opcode == GuardException => {
                        return self.leave_on(Return::Usual);
                    }
                    Abi::Compiled => return self.leave_on(Return::Panicked),
                    Abi::Packed => {}
                }
                // The call's own variable holds what it returned.
                self.emit(Kind::TestZero(Size::Dword), &[Arg::read(Var::from(call), INT_RM)]);
                if opcode == GuardNoException { Cond::Equal } else { Cond::NotEqual }
            }
            GuardClass => {
                let class = Place::at(source(self, 0), object::CLASS_OFFSET);
                self.compare_with(Size::Qword, class, source(self, 1));
                Cond::Equal
            }
            GuardNonnullClass => {
                let args = [0, 1].map(|index| Arg::read(source(self, index), INT));
                return self.cx.emit_exit(Kind::LeaveUnlessInstance.into(), &args);
            }
            GuardSubclass => self.subclass(source(self, 0), source(self, 1)),
            GuardGcType => {
                let found = Place::at(source(self, 0), object::HEADER_OFFSET);
                self.compare_with(Size::Qword, found, source(self, 1));
                Cond::Equal
            }
            GuardIsObject => {
                let found = Place::at(source(self, 0), object::HEADER_OFFSET);
                let bit = Arg::read(Source::Const(object::HAS_CLASS.into()), INT_OR_IMM);
                self.emit_with(Kind::Test(Size::Dword), &[bit], found, INT_RM);
                Cond::NotEqual
            }
            GuardAlwaysFails => return self.decided(false),
            GuardNotForced => match self.cx.forcing_call().map(|call| self.cx.call_descr(call).abi)
            {
                None => return self.decided(true),
                Some(Abi::Compiled) => return self.leave_on(Return::Forced),
                Some(_) => {
                    self.emit(Kind::TestForced, &[]);
                    Cond::Equal
                }
            },
            GuardNoPoll => {
                self.emit(Kind::CompareStack, &[]);
                Cond::AboveEqual
            }
            GuardNotInvalidated => return self.cx.emit_exit(Kind::LeaveIfInvalid.into(), &[]),
            GuardNotForced2 | GuardFutureCondition => return self.decided(true),
            _ => unreachable!("{} is not a guard", opcode.name()),
        };
        self.cx.emit_exit(Kind::LeaveIf(passes.negated()).into(), &[]);
    }

    fn leave_on(&mut self, outcome: Return) {
        self.cx.emit_exit(Kind::LeaveOn(outcome).into(), &[]);
    }

    fn decided(&mut self, passes: bool) {
        self.cx.emit_exit(if passes { Kind::Nothing } else { Kind::Leave }.into(), &[]);
    }

    /// The condition that the checked operation before the guard has left in the flags.
    fn overflow(&mut self) -> Cond {
        let checked = self.cx.tested_operation();
        self.cx.want(checked);
        match self.cx.trace[checked].opcode {
            Opcode::UintAddOvf | Opcode::UintSubOvf => Cond::Below,
            _ => Cond::Overflow,
        }
    }

    fn no_overflow(&mut self) {
        let (cond, checked) = (self.overflow(), self.cx.tested_operation());
        let Some((old, other)) = self.cx.undoable_operand(checked) else {
            return self.cx.emit_exit(Kind::LeaveIf(cond).into(), &[]);
        };
        let adds = self.cx.trace[checked].opcode.unchecked() == Some(Opcode::IntAdd);
        let undo = if adds { Alu::Sub } else { Alu::Add };
        let kind = Kind::UndoAndLeaveIf(cond, undo, self.size(other));
        let result = Source::Var(checked.into());
        let other = Arg::read(self.cx.source(other), INT_RM.or_immediate(IMM32));
        self.cx.emit_exit_with(kind.into(), &[Arg::read(result, INT), other], Some((old, result)));
    }

    fn subclass(&mut self, instance: Source, ancestor: Source) -> Cond {
        let class = self.field(Scalar::Ref, instance, object::CLASS_OFFSET);
        let [number, first] =
            [class, ancestor].map(|of| self.field(Scalar::U32, of, object::CLASS_NUMBER_OFFSET));
        let rank = self
            .temporary(|s, rank| s.alu(Alu::Sub, Size::Qword, rank, number, Place::Value(first)));
        let count = self.field(Scalar::U32, ancestor, object::CLASS_SUBTREE_OFFSET);
        self.compare_with(Size::Qword, Place::Value(rank), count);
        Cond::Below
    }

    fn same_bits(&mut self, a: Operand, b: Operand) -> Cond {
        if self.cx.class(a) == Class::Int {
            return self.compare(Cond::Equal, a, b);
        }
        let [left, right] = [a, b].map(|operand| match self.cx.source(operand) {
            constant @ Source::Const(_) => constant,
            float => self.temporary(|s, bits| s.copy(bits, Class::Int, float, Class::Float)),
        });
        self.compare_with(self.size(a), Place::Value(left), right);
        Cond::Equal
    }

    /// Sets the flags, and gives the condition that holds if the operand is not 0.
    pub(super) fn condition(&mut self, operand: Operand) -> Cond {
        use Opcode::*;
        let (mut operand, mut inverted) = (operand, false);
        while let Some((opcode @ (IntIsTrue | IntIsZero), &[tested])) = self.cx.producer(operand) {
            (operand, inverted) = (tested, inverted != (opcode == IntIsZero));
        }
        let cond = match self.cx.producer(operand) {
            Some((opcode, &[a, b])) if opcode.is_comparison() => match integer_condition(opcode) {
                Some(cond) => self.compare(cond, a, b),
                None => self.compare_floats(opcode, a, b),
            },
            _ => self.nonzero(operand),
        };
        if inverted { cond.negated() } else { cond }
    }

    fn nonzero(&mut self, operand: Operand) -> Cond {
        let size = self.size(operand);
        if let Some(load) = self.cx.foldable_load(operand) {
            let (size, memory) =
                (Size::of_scalar(self.cx.memory_descr(load).scalar), self.address(load));
            self.emit_with(Kind::TestZero(size), &[], memory, INT_RM);
        } else if let Some((Opcode::IntAnd, &[a, b])) = self.cx.sole_producer(operand) {
            let (value, mask) = if a.is_constant() { (b, a) } else { (a, b) };
            let (mask, value) =
                (Arg::read(self.cx.source(mask), INT_OR_IMM), self.place(value, size));
            self.emit_with(Kind::Test(size), &[mask], value, INT_RM);
        } else {
            self.emit(Kind::TestZero(size), &[Arg::read(self.cx.source(operand), INT_RM)]);
        }
        Cond::NotEqual
    }

    /// Compares two integers, and gives the condition that then means `a cond b`.
    fn compare(&mut self, cond: Cond, a: Operand, b: Operand) -> Cond {
        let (cond, a, b) = if a.is_constant() { (cond.swapped(), b, a) } else { (cond, a, b) };
        let size = self.size(a);
        match (self.cx.integer(b), cond) {
            (Some(0), Cond::NotEqual) => return self.nonzero(a),
            (Some(0), Cond::Equal) => return self.nonzero(a).negated(),
            (Some(constant), _) => {
                // A narrow load is compared where it lies, if the constant is one of its values.
                if let Some(load) = self.cx.foldable_load(a)
                    && let scalar = self.cx.memory_descr(load).scalar
                    && scalar.size(8) < size as u32
                    && scalar.extend(constant as u64) == constant as u64
                {
                    let memory = self.address(load);
                    self.compare_with(Size::of_scalar(scalar), memory, self.cx.source(b));
                    let has_sign = scalar.extend(u64::MAX) == u64::MAX;
                    return if has_sign { cond } else { cond.unsigned() };
                }
            }
            (None, _) => {}
        }
        match (self.place(a, size), self.cx.source(b)) {
            (Place::Value(left), Source::Var(_)) => {
                let right = self.place(b, size);
                self.emit_with(Kind::Compare(size), &[Arg::read(left, INT)], right, INT_RM);
            }
            (left, right) => self.compare_with(size, left, right),
        }
        cond
    }

    pub(super) fn compare_with(&mut self, size: Size, left: Place, right: Source) {
        let right = match right {
            Source::Const(bits) => Source::Const(size.wrap(bits)),
            Source::Var(_) => right,
        };
        self.emit_with(
            Kind::AluInto(Alu::Cmp, size),
            &[Arg::read(right, INT_OR_IMM)],
            left,
            INT_RM,
        );
    }
}

fn integer_condition(comparison: Opcode) -> Option<Cond> {
    Some(match comparison {
        Opcode::IntEq | Opcode::PtrEq => Cond::Equal,
        Opcode::IntNe | Opcode::PtrNe => Cond::NotEqual,
        Opcode::IntLt => Cond::Less,
        Opcode::IntLe => Cond::LessEqual,
        Opcode::IntGt => Cond::Greater,
        Opcode::IntGe => Cond::GreaterEqual,
        Opcode::UintLt => Cond::Below,
        Opcode::UintLe => Cond::BelowEqual,
        Opcode::UintGt => Cond::Above,
        Opcode::UintGe => Cond::AboveEqual,
        _ => return None,
    })
}
