//! Conditions, and the guards that test them.
//!
//! A comparison is made just before each instruction that tests it, so its outcome goes there in
//! the flags. It gets a register only if something else wants it as a number.

use holloway_ir::{Abi, Kind, Opcode, Operand, Scalar, Type, Value, object};

use super::{Fused, Select, Selector};
use crate::mir::Source;
use crate::op::{Op, Return};
use crate::target::{Condition, Target};

/// What decides a condition.
#[derive(Clone, Copy)]
pub enum Test {
    /// A comparison, which is not with the constant 0 for equality.
    Compare(Opcode, Operand, Operand),
    Nonzero(Operand),
}

impl<T: Target> Selector<'_, '_, T>
where
    Self: Select<Cond = T::Cond>,
{
    pub(super) fn guard(&mut self, at: Value) {
        use Opcode::*;
        let (opcode, args) = (self.cx.trace[at].opcode, self.cx.trace.args(at));
        let object = |selector: &Self| selector.cx.source(args[0]);
        let passes = match opcode {
            GuardTrue | GuardNonnull => return self.require(self.test(args[0]), true),
            GuardFalse | GuardIsnull => return self.require(self.test(args[0]), false),
            GuardValue if self.ty(args[0]).kind() == Kind::Float => {
                self.same_bits(args[0], args[1])
            }
            GuardValue => return self.require(self.comparing(IntEq, args[0], args[1]), true),
            GuardOverflow | GuardNoOverflow => {
                let checked = self.cx.tested_operation();
                self.cx.want(checked);
                let overflow = self.overflow(checked);
                if opcode == GuardOverflow {
                    overflow
                } else if self.leave_undoing(checked, overflow) {
                    return;
                } else {
                    overflow.negated()
                }
            }
            GuardException | GuardNoException => {
                let call = self.cx.tested_operation();
                match self.cx.call_descr(call).abi {
                    Abi::C | Abi::CErrno => return self.decided(opcode == GuardNoException),
                    Abi::Compiled if opcode == GuardException => {
                        return self.exit(Op::LeaveOn(Return::Usual));
                    }
                    Abi::Compiled => return self.exit(Op::LeaveOn(Return::Panicked)),
                    Abi::Packed => {}
                }
                // The call's own variable holds what it returned.
                let test = if opcode == GuardNoException { IntEq } else { IntNe };
                self.compare_values(test, Type::I32, Source::Var(call.into()), Source::Const(0))
            }
            GuardClass | GuardNonnullClass | GuardSubclass | GuardGcType => {
                let (object, expected) = (object(self), self.pointer(args[1]));
                match opcode {
                    GuardClass => self.field_equals(object, object::CLASS_OFFSET, expected),
                    GuardGcType => self.field_equals(object, object::HEADER_OFFSET, expected),
                    GuardSubclass => self.subclass(object, expected),
                    _ => return self.leave_unless_instance(object, expected),
                }
            }
            GuardIsObject => self.field_has(object(self), object::HEADER_OFFSET, object::HAS_CLASS),
            GuardAlwaysFails => return self.decided(false),
            GuardNotForced => {
                return match self.cx.forcing_call().map(|call| self.cx.call_descr(call).abi) {
                    None => self.decided(true),
                    Some(Abi::Compiled) => self.exit(Op::LeaveOn(Return::Forced)),
                    Some(_) => self.exit(Op::LeaveIfForced),
                };
            }
            GuardNoPoll => return self.exit(Op::LeaveIfPolled),
            GuardNotInvalidated => return self.exit(Op::LeaveIfInvalid),
            GuardNotForced2 | GuardFutureCondition => return self.decided(true),
            _ => unreachable!("{} is not a guard", opcode.name()),
        };
        self.exit(Op::LeaveIf(passes.negated()));
    }

    fn exit(&mut self, op: Op<T>) {
        self.cx.emit_exit(op, &[]);
    }

    fn decided(&mut self, passes: bool) {
        self.exit(if passes { Op::Nothing } else { Op::Leave });
    }

    /// Leaves the trace unless a test, which may be inverted, has the `wanted` outcome.
    fn require(&mut self, (test, inverted): (Test, bool), wanted: bool) {
        let (fails, args) = self.branch_condition((test, inverted != wanted));
        self.cx.emit_exit(Op::LeaveIf(fails), &args);
    }

    /// The condition that a test, which may be inverted, is true, for a branch that comes next.
    pub(super) fn branch_condition(&mut self, (test, inverted): (Test, bool)) -> Fused<T::Cond> {
        let (holds, args) =
            self.fused(test).unwrap_or_else(|| (self.make(test), Default::default()));
        (if inverted { holds.negated() } else { holds }, args)
    }

    fn subclass(&mut self, instance: Source, ancestor: Source) -> T::Cond {
        let class = self.field(Scalar::Ref, instance, object::CLASS_OFFSET);
        let [number, first] =
            [class, ancestor].map(|of| self.field(Scalar::U32, of, object::CLASS_NUMBER_OFFSET));
        let rank = self.temporary(|s, rank| s.subtract_words(rank, number, first));
        let count = self.field(Scalar::U32, ancestor, object::CLASS_SUBTREE_OFFSET);
        self.compare_values(Opcode::UintLt, Type::Ref, rank, count)
    }

    fn same_bits(&mut self, a: Operand, b: Operand) -> T::Cond {
        let [left, right] = [a, b].map(|operand| self.float_bits(operand));
        let ty = if self.ty(a) == Type::F32 { Type::I32 } else { Type::I64 };
        self.compare_values(Opcode::IntEq, ty, left, right)
    }

    /// What makes an operand other than 0, and whether it does so by being false.
    pub(super) fn test(&self, operand: Operand) -> (Test, bool) {
        let (mut operand, mut inverted) = (operand, false);
        loop {
            let (test, is_negation) = match self.cx.producer(operand) {
                Some((opcode @ (Opcode::IntIsTrue | Opcode::IntIsZero), &[tested])) => {
                    (Test::Nonzero(tested), opcode == Opcode::IntIsZero)
                }
                Some((opcode, &[a, b])) if opcode.is_comparison() => self.comparing(opcode, a, b),
                _ => return (Test::Nonzero(operand), inverted),
            };
            inverted ^= is_negation;
            match test {
                Test::Nonzero(tested) => operand = tested,
                Test::Compare(..) => return (test, inverted),
            }
        }
    }

    fn comparing(&self, opcode: Opcode, a: Operand, b: Operand) -> (Test, bool) {
        use Opcode::{IntEq, IntNe, PtrEq, PtrNe};
        let (value, other) = if a.is_constant() { (b, a) } else { (a, b) };
        match opcode {
            IntEq | IntNe | PtrEq | PtrNe if self.cx.integer(other) == Some(0) => {
                (Test::Nonzero(value), matches!(opcode, IntEq | PtrEq))
            }
            _ => (Test::Compare(opcode, a, b), false),
        }
    }

    fn make(&mut self, test: Test) -> T::Cond {
        match test {
            Test::Compare(opcode, a, b) => self.comparison(opcode, a, b),
            Test::Nonzero(operand) => self.nonzero(operand),
        }
    }

    /// Sets the flags, and gives the condition that holds if the operand is not 0.
    pub fn condition(&mut self, operand: Operand) -> T::Cond {
        let (test, inverted) = self.test(operand);
        let cond = self.make(test);
        if inverted { cond.negated() } else { cond }
    }
}
