//! Expressions as jumps, and the values of `and`, `or` and comparisons.

use smallvec::SmallVec;

use super::Generator;
use super::code::Target;
use super::expressions::Operand;
use crate::syntax::tree::{Comparison, Expression, Kind, Literal, Unary};
use crate::{Op, Register};

/// A run of `or`s or of `and`s.
struct Run<'a> {
    stops_at: bool,
    /// The operands before the last.
    leading: SmallVec<[&'a Expression<'a>; 4]>,
    last: &'a Expression<'a>,
}

impl<'a> Run<'a> {
    fn of(expression: &Expression<'a>) -> Option<Run<'a>> {
        let Kind::Logical { stops_at, left: mut first, right: last } = expression.kind else {
            return None;
        };
        let mut leading = SmallVec::new();
        while let Kind::Logical { stops_at: inner, left, right } = first.kind
            && inner == stops_at
        {
            leading.push(right);
            first = left;
        }
        leading.push(first);
        leading.reverse();
        Some(Run { stops_at, leading, last })
    }
}

/// What a comparison becomes when its operands change sides.
fn mirror(operator: Comparison) -> Comparison {
    match operator {
        Comparison::Equal | Comparison::Unequal => operator,
        Comparison::Less => Comparison::Greater,
        Comparison::AtMost => Comparison::AtLeast,
        Comparison::Greater => Comparison::Less,
        Comparison::AtLeast => Comparison::AtMost,
    }
}

impl<'a> Generator<'a> {
    /// Jumps if the truth of an expression is `when`.
    pub fn branch(&mut self, expression: &Expression<'a>, when: bool, target: Target) {
        let (mark, line) = (self.top, expression.line());
        match expression.kind {
            Kind::Literal(literal) => {
                if !literal.is_true() {
                    self.code.test_literal();
                }
                if literal.is_true() == when {
                    self.code.jump(target, line);
                }
            }
            Kind::Unary { operator: Unary::Not, operand } => self.branch(operand, !when, target),
            Kind::Compare { left, .. } => {
                let left = self.operand(left);
                self.compare(expression, left, when, target);
            }
            _ if let Some(run) = Run::of(expression) => {
                let past = self.code.target();
                for operand in run.leading {
                    self.branch(
                        operand,
                        run.stops_at,
                        if run.stops_at == when { target } else { past },
                    );
                }
                self.branch(run.last, when, target);
                self.code.place(past);
            }
            _ => {
                let test = self.in_register(expression);
                self.code.jump_with(target, line, |offset| Op::JumpIf { test, when, offset });
            }
        }
        self.top = mark;
    }

    /// Computes an `and` or an `or`.
    pub fn logical(&mut self, expression: &Expression<'a>, to: Register) {
        let run = Run::of(expression).expect("it is an `and` or an `or`");
        let end = self.code.target();
        for operand in run.leading {
            self.yield_if(operand, run.stops_at, to, end);
        }
        self.evaluate(run.last, to);
        self.code.place(end);
    }

    /// If the truth of an expression is `when`, puts its value in `to` and jumps. Otherwise a local `to` is kept.
    fn yield_if(&mut self, expression: &Expression<'a>, when: bool, to: Register, end: Target) {
        let (mark, line, past) = (self.top, expression.line(), self.code.target());
        let value = match expression.kind {
            Kind::Literal(literal) => {
                (literal.is_true() == when).then_some(Operand::Literal(literal))
            }
            Kind::Compare { .. } | Kind::Unary { operator: Unary::Not, .. } => {
                self.branch(expression, !when, past);
                Some(Operand::Literal(Literal::Boolean(when)))
            }
            _ if let Some(run) = Run::of(expression) => {
                for operand in run.leading {
                    if run.stops_at == when {
                        self.yield_if(operand, when, to, end)
                    } else {
                        self.branch(operand, !when, past)
                    }
                }
                self.yield_if(run.last, when, to, end);
                None
            }
            _ => {
                let test = if usize::from(to) == mark {
                    self.push(expression)
                } else {
                    self.in_register(expression)
                };
                let (when, target) = if test == to { (when, end) } else { (!when, past) };
                self.code.jump_with(target, line, |offset| Op::JumpIf { test, when, offset });
                (test != to).then_some(Operand::Register(test))
            }
        };
        if let Some(value) = value {
            self.load(value, to, line);
            self.code.jump(end, line);
        }
        self.code.place(past);
        self.top = mark;
    }

    pub fn comparison_value(&mut self, comparison: &Expression<'a>, left: Operand, to: Register) {
        let (line, holds, end) = (comparison.line(), self.code.target(), self.code.target());
        self.compare(comparison, left, true, holds);
        self.code.emit(Op::Boolean { to, value: false }, line);
        self.code.jump(end, line);
        self.code.place(holds);
        self.code.emit(Op::Boolean { to, value: true }, line);
        self.code.place(end);
    }

    /// Finishes a comparison whose left operand is ready, and jumps if its result is `when`.
    fn compare(&mut self, comparison: &Expression<'a>, left: Operand, when: bool, target: Target) {
        let Kind::Compare { operator, left: left_source, right } = comparison.kind else {
            unreachable!("it is a comparison")
        };
        let line = comparison.line();
        let left = self.pin(left, left_source.line());
        let (operator, left, right) = match (left, self.pinned_operand(right)) {
            (Operand::Literal(_), right) => (mirror(operator), right, left),
            (_, right) => (operator, left, right),
        };
        let left = self.register(left, line);
        let when = when != (operator == Comparison::Unequal);
        let is_equality = matches!(operator, Comparison::Equal | Comparison::Unequal);
        if is_equality && right == Operand::Literal(Literal::Nil) {
            self.code.jump_with(target, line, |offset| Op::JumpIfNil { test: left, when, offset });
        } else if let Operand::Literal(literal) = right
            && (is_equality || matches!(literal, Literal::Number(_)))
            && let Ok(constant) = self.pools.constant(literal).try_into()
        {
            self.code.jump_with(target, line, |offset| match operator {
                Comparison::Equal | Comparison::Unequal => {
                    Op::JumpIfEqualConstant { left, constant, when, offset }
                }
                Comparison::Less => Op::JumpIfLessConstant { left, constant, when, offset },
                Comparison::AtMost => Op::JumpIfAtMostConstant { left, constant, when, offset },
                Comparison::Greater => Op::JumpIfGreaterConstant { left, constant, when, offset },
                Comparison::AtLeast => Op::JumpIfAtLeastConstant { left, constant, when, offset },
            });
        } else {
            let right = self.register(right, line);
            self.code.jump_with(target, line, |offset| match operator {
                Comparison::Equal | Comparison::Unequal => {
                    Op::JumpIfEqual { left, right, when, offset }
                }
                Comparison::Less => Op::JumpIfLess { left, right, when, offset },
                Comparison::AtMost => Op::JumpIfAtMost { left, right, when, offset },
                Comparison::Greater => Op::JumpIfLess { left: right, right: left, when, offset },
                Comparison::AtLeast => Op::JumpIfAtMost { left: right, right: left, when, offset },
            });
        }
    }
}
