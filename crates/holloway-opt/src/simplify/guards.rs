//! Guards and assumptions: dropping those that must pass, and ending the trace at one that cannot.

use holloway_ir::Opcode::{self, *};
use holloway_ir::{Class, Detail, Inputs, Kind, Operand, SnapshotId, Type};

use super::learn::DEPTH;
use super::pure::Expression;
use super::{Builder, Comparison, Ended, Flow, Trouble};
use crate::Pass;
use crate::mapping::Operands;
use crate::range::Orders;
use crate::sweep::reads_header;

impl Builder<'_> {
    /// Adds a guard, unless it is needless. `exit` makes its snapshot.
    #[inline]
    pub fn check(
        &mut self,
        opcode: Opcode,
        args: &[Operand],
        exit: impl FnOnce(&mut Self) -> SnapshotId,
    ) -> Flow {
        // Most guards test what has been decided already.
        let is_needless = match (opcode, args) {
            (GuardTrue | GuardFalse, &[flag]) => {
                self.out.constant(flag).is_some_and(|it| (it.bits() != 0) == (opcode == GuardTrue))
            }
            (GuardValue, [a, b]) => a == b,
            _ => false,
        };
        if is_needless && self.context.runs(Pass::Guards) {
            Ok(())
        } else {
            self.add_guard(opcode, args, exit)
        }
    }

    fn add_guard(
        &mut self,
        opcode: Opcode,
        args: &[Operand],
        exit: impl FnOnce(&mut Self) -> SnapshotId,
    ) -> Flow {
        if let Some(class) = self.variable_class(opcode, args) {
            return self.add_guard(GuardValue, &[class, args[1]], exit);
        }
        match self.passes(opcode, args) {
            Some(true) => {}
            Some(false) => {
                let exit = exit(self);
                return Err(self.fail(exit));
            }
            None => {
                let repeated = self.repeat_comparison(opcode, args).map(|flag| [flag]);
                if !self.merge(opcode, args) {
                    let (exit, args) = (exit(self), repeated.as_ref().map_or(args, |flag| flag));
                    self.out.push(opcode, None, args, Detail::Exit(exit));
                    self.objects.last_observer = self.out.last();
                }
                match (opcode, self.trouble) {
                    (GuardNoOverflow, Trouble::Of(checked)) => self.did_not_overflow(checked),
                    (GuardNoException, Trouble::Of(call)) => self.did_return(call),
                    _ => self.learn_guard(opcode, args),
                }
            }
        }
        Ok(())
    }

    /// Makes a guard's comparison again if it is not the last operation, so that its result can stay
    /// in the flags. The earlier one is usually left dead.
    pub fn repeat_comparison(&mut self, opcode: Opcode, args: &[Operand]) -> Option<Operand> {
        let (GuardTrue | GuardFalse, &[flag]) = (opcode, args) else { return None };
        let flag = flag.value().filter(|&flag| Some(flag) != self.out.last())?;
        let op = self.out[flag];
        (op.opcode.is_comparison() && self.context.runs(Pass::Dead)).then(|| {
            let args = Operands::from_slice(self.out.args(flag));
            self.out.push(op.opcode, op.ty, &args, Detail::None).into()
        })
    }

    /// Ends the trace by this exit.
    pub fn fail(&mut self, exit: SnapshotId) -> Ended {
        self.out.push(GuardAlwaysFails, None, &[], Detail::Exit(exit));
        self.out.push(Finish, None, &[], Detail::None);
        Ended
    }

    pub fn marker(&mut self, opcode: Opcode, args: &[Operand]) {
        let needless = match self.condition(opcode, args) {
            Some(claim) => self.decide(claim) == Some(true),
            None if opcode == AssumeClass => self.header_passes(opcode, args) == Some(true),
            None => opcode == Keepalive && args[0].is_constant(),
        };
        if !needless {
            self.out.push(opcode, None, args, Detail::None);
            self.learn_guard(opcode, args);
        }
    }

    /// What a guard or an assumption claims, if that is a comparison of integers or references.
    pub fn condition(&self, opcode: Opcode, args: &[Operand]) -> Option<Comparison> {
        match opcode {
            GuardTrue | AssumeTrue | GuardNonnull => Some(self.nonzero(args[0])),
            GuardFalse | AssumeFalse | GuardIsnull => Some(self.nonzero(args[0]).negated()),
            GuardValue if self.out.type_of(args[0]).kind() != Kind::Float => {
                Some(Comparison { orders: Orders::EQ, a: args[0], b: args[1] })
            }
            _ => None,
        }
    }

    /// Whether a guard is known to pass here, or to fail.
    pub fn passes(&self, opcode: Opcode, args: &[Operand]) -> Option<bool> {
        match (opcode, self.trouble) {
            (GuardAlwaysFails, _) => return Some(false),
            (GuardNoOverflow | GuardNoException, Trouble::Decided(trouble)) => {
                return Some(!trouble);
            }
            (GuardOverflow | GuardException, Trouble::Decided(trouble)) => return Some(trouble),
            (GuardNoOverflow | GuardNoException | GuardOverflow | GuardException, _) => {
                return None;
            }
            _ if !self.context.runs(Pass::Guards) => return None,
            (GuardNotInvalidated, _) => return self.is_validated.then_some(true),
            // No call was left to force the frame.
            (GuardNotForced, _) if !self.follows_call() => return Some(true),
            _ => {}
        }
        if let Some(claim) = self.condition(opcode, args) {
            // A comparison that was only just added has been through `decide` already.
            let fresh = claim.a != args[0] && args[0].value() == self.out.last();
            return if fresh { None } else { self.decide(claim) };
        }
        match *args {
            [] => {
                let nothing = Inputs { ty: Type::I64, result: Type::I64, args: [0; 3] };
                opcode.compute(&nothing).map(|(passes, _)| passes != 0)
            }
            [a, b] if opcode == GuardValue && (a == b || (a.is_constant() && b.is_constant())) => {
                Some(a == b)
            }
            _ if reads_header(opcode) => self.header_passes(opcode, args),
            _ => {
                self.expressions.contains_key(&Expression::new(opcode, None, args)).then_some(true)
            }
        }
    }

    fn follows_call(&self) -> bool {
        let mut earlier = self.out.values().rev().map(|at| self.out[at]);
        let is_trailer = |opcode| matches!(opcode, Output | GuardNoException | GuardException);
        let last = earlier.find(|op| !op.deferred && !is_trailer(op.opcode));
        last.is_some_and(|op| op.opcode.class() == Class::Call)
    }

    /// Adds what holds once a guard or an assumption has passed.
    pub fn learn_guard(&mut self, opcode: Opcode, args: &[Operand]) {
        if let Some(claim) = self.condition(opcode, args) {
            self.learn(claim, DEPTH);
            if opcode != GuardValue
                && let Some(flag) = args[0].value()
                && self.out[flag].opcode.is_comparison()
            {
                let holds = matches!(opcode, GuardTrue | AssumeTrue);
                let constant = self.int(self.out.type_of(args[0]), holds.into());
                self.learn_constant(flag, constant);
            }
            return;
        }
        match (opcode, args) {
            (GuardNotInvalidated, _) => self.is_validated = true,
            (GuardValue, &[a, b]) if b.is_constant() && !a.is_constant() => {
                self.learn_constant(a.value().expect("not a constant"), b);
            }
            _ if reads_header(opcode) || opcode == AssumeClass => self.learn_header(opcode, args),
            (GuardValue, _) => {
                self.expressions.insert(Expression::new(opcode, None, args), args[0]);
            }
            _ => {}
        }
    }
}
