//! Blocks, branches, loops and jumps, and the values that meet where paths join.

use holloway_ir::{Opcode, Type};
use holloway_syntax::{Arm, Expr, ExprKind, LabelId, Pattern, SiteId, Statement};

use super::{Builder, Flow, Leaf, Stop, Target, Value, Want, is_place, reached};
use crate::graph::{Arg, BlockId, Exit};
use crate::reflect::StandardEnum;
use crate::types::{Kind, Ty};

/// Paths that will meet: the last block of each, still open, and its value.
#[derive(Default)]
pub(super) struct Join(Vec<(BlockId, Value)>);

impl Builder<'_> {
    /// Adds the current path to a join, unless it has diverged.
    pub(super) fn join(&mut self, join: &mut Join, value: Flow<Value>) -> Flow<()> {
        join.0.extend(reached(value)?.map(|value| (self.current, value)));
        Ok(())
    }

    /// Adds the current path to the join of one of the frame's targets.
    pub(super) fn arrive(&mut self, target: usize, value: Flow<Value>) -> Flow<()> {
        let mut join = std::mem::take(&mut self.frame().targets[target].join);
        self.join(&mut join, value)?;
        self.frame().targets[target].join = join;
        Ok(())
    }

    /// Goes on where the paths meet. A scalar on which they agree needs no variable.
    pub(super) fn finish(&mut self, Join(paths): Join) -> Flow<Value> {
        let mut merged = paths.first().ok_or(Stop::Diverged)?.1.clone();
        for (position, leaf) in merged.leaves.iter_mut().enumerate() {
            if paths.iter().all(|(_, value)| value.leaves[position] == *leaf) {
                continue;
            }
            let ty = if let Leaf::Arg(arg) = *leaf { self.graph.type_of(arg) } else { Type::Ref };
            let variable = Arg::Var(self.graph.var(ty));
            for (block, value) in &paths {
                self.current = *block;
                let arg = self.arg(value.leaves[position]);
                self.set(variable, arg);
            }
            *leaf = Leaf::Arg(variable);
        }
        let next = self.graph.block();
        for (block, _) in paths {
            self.current = block;
            self.goto(next);
        }
        self.current = next;
        Ok(merged)
    }

    /// Builds two paths and joins them. The first starts here, and is given where the second starts.
    pub(super) fn either(
        &mut self,
        first: impl FnOnce(&mut Self, BlockId) -> Flow<Value>,
        second: impl FnOnce(&mut Self) -> Flow<Value>,
    ) -> Flow<Value> {
        let (mut join, otherwise) = (Join::default(), self.graph.block());
        let value = first(self, otherwise);
        self.join(&mut join, value)?;
        self.current = otherwise;
        let value = second(self);
        self.join(&mut join, value)?;
        self.finish(join)
    }

    /// Builds `body` as something that `break` can leave.
    pub(super) fn breakable(
        &mut self,
        (label, again): (LabelId, Option<BlockId>),
        want: Want,
        body: impl FnOnce(&mut Self) -> Flow<Value>,
    ) -> Flow<Value> {
        let target = Target {
            label: Some(label),
            again,
            want,
            join: Join::default(),
            waiting: self.waiting.len(),
        };
        self.frame().targets.push(target);
        let value = body(self);
        let mut join = self.frame().targets.pop().expect("pushed above").join;
        self.join(&mut join, value)?;
        self.finish(join)
    }

    pub(super) fn block(
        &mut self,
        statements: &[Statement],
        tail: Option<&Expr>,
        want: Want,
    ) -> Flow<Value> {
        statements.iter().try_for_each(|statement| self.statement(statement))?;
        match tail {
            Some(tail) => self.expr(tail, want),
            None => self.unit(want),
        }
    }

    /// Where something else is wanted, rustc has proved that the path ends before here.
    fn unit(&mut self, want: Want) -> Flow<Value> {
        if matches!(want, Want::Type(ty) if ty != Ty::UNIT) {
            self.unreachable()
        } else {
            Ok(Value::UNIT)
        }
    }

    fn statement(&mut self, statement: &Statement) -> Flow<()> {
        match statement {
            Statement::Expr(expr) => self.expr(expr, Want::Nothing).map(drop),
            Statement::Declare(local, ty) => {
                let ty = self.site_type(*ty);
                let (value, owner) = (self.zeroed(ty)?, self.owner(statement));
                // Zeros need not be a valid value, so they must not reach memory through native code.
                let place = match self.lessons.pinned.contains(&owner) {
                    true => self.reserve(ty)?,
                    false => self.hold(value, owner, true)?,
                };
                self.frame().locals[local.0 as usize] = Some(place);
                Ok(())
            }
            Statement::Let { pattern: Pattern::Wild, value, .. } if is_place(value) => {
                self.place(value).map(drop)
            }
            Statement::Let { pattern: Pattern::Wild, value, .. } => {
                self.expr(value, Want::Nothing).map(drop)
            }
            Statement::Let { pattern, value, otherwise } => {
                let (place, fail) = (self.place(value)?, self.graph.block());
                self.test(pattern, None, &place, fail)?;
                otherwise.as_ref().map_or(Ok(()), |otherwise| {
                    self.failure(fail, |this| this.expr(otherwise, Want::Nothing))
                })
            }
        }
    }

    /// Goes on if a condition holds, with its bindings made, and else to `otherwise`.
    pub(super) fn condition(&mut self, condition: &Expr, otherwise: BlockId) -> Flow<()> {
        match &condition.kind {
            ExprKind::And(left, right) => {
                self.condition(left, otherwise)?;
                self.condition(right, otherwise)
            }
            ExprKind::Or(left, right) => {
                let first =
                    |this: &mut Self, second| this.condition(left, second).map(|()| Value::UNIT);
                self.either(first, |this| this.condition(right, otherwise).map(|()| Value::UNIT))
                    .map(drop)
            }
            ExprKind::Let(pattern, value) => {
                let place = self.place(value)?;
                self.test(pattern, None, &place, otherwise)
            }
            _ => {
                let flag = self.expr(condition, Want::Type(Ty::BOOL))?;
                let flag = self.scalar(&flag);
                self.require_true(flag, otherwise);
                Ok(())
            }
        }
    }

    /// A `bool` that says whether `test` goes on.
    pub(super) fn truth(
        &mut self,
        test: impl FnOnce(&mut Self, BlockId) -> Flow<()>,
    ) -> Flow<Value> {
        let flag = |value| Value::new(Ty::BOOL, [Arg::word(value)]);
        self.either(|this, otherwise| test(this, otherwise).map(|()| flag(1)), |_| Ok(flag(0)))
    }

    pub(super) fn branch(
        &mut self,
        condition: &Expr,
        then: &Expr,
        otherwise: Option<&Expr>,
        want: Want,
    ) -> Flow<Value> {
        self.either(
            |this, other| this.condition(condition, other).and_then(|()| this.expr(then, want)),
            |this| match otherwise {
                Some(otherwise) => this.expr(otherwise, want),
                None => Ok(Value::UNIT),
            },
        )
    }

    pub(super) fn choice(&mut self, subject: &Expr, arms: &[Arm], want: Want) -> Flow<Value> {
        let subject = self.place(subject)?;
        let subject = self.examine(subject, arms.iter().map(|arm| &arm.pattern))?;
        let mut join = Join::default();
        for Arm { pattern, guard, body } in arms {
            let next = self.graph.block();
            let value = self
                .test_subject(pattern, guard.as_ref(), &subject, next)
                .and_then(|()| self.expr(body, want));
            self.join(&mut join, value)?;
            self.current = next;
        }
        self.finish(join)
    }

    pub(super) fn repeat(&mut self, label: LabelId, body: &Expr, want: Want) -> Flow<Value> {
        let head = self.graph.block();
        let is_dispatch =
            self.frame().tree.portal.as_ref().is_some_and(|portal| portal.dispatch == Some(label));
        if !is_dispatch {
            self.goto(head);
            self.current = head;
        }
        self.breakable((label, Some(head)), want, |this| {
            if reached(this.expr(body, Want::Nothing))?.is_some() {
                this.goto(head);
            }
            if is_dispatch {
                this.current = head;
                this.dispatch_again()?;
            }
            Err(Stop::Diverged)
        })
    }

    fn target(&mut self, label: Option<LabelId>) -> usize {
        self.frame()
            .targets
            .iter()
            .rposition(|target| target.label == label)
            .expect("the macro resolved the label")
    }

    /// Drops the waiting values that a jump to `target` leaves behind.
    fn abandon(&mut self, target: usize) -> Flow<()> {
        let (all, outside) = (self.waiting.clone(), self.frame().targets[target].waiting);
        while self.waiting.len() > outside {
            let value = self.waiting.pop().expect("checked above");
            self.discard(&value)?;
        }
        self.waiting = all;
        Ok(())
    }

    /// `break`, or without a label `return`.
    pub(super) fn leave(&mut self, label: Option<LabelId>, value: Option<&Expr>) -> Flow<Value> {
        let target = self.target(label);
        let want = self.frame().targets[target].want;
        let value = value.map_or(Ok(Value::UNIT), |value| self.expr(value, want))?;
        self.leave_with(target, value)
    }

    fn leave_with(&mut self, target: usize, value: Value) -> Flow<Value> {
        self.abandon(target)?;
        self.arrive(target, Ok(value))?;
        Err(Stop::Diverged)
    }

    pub(super) fn go_round(&mut self, label: LabelId) -> Flow<Value> {
        let target = self.target(Some(label));
        self.abandon(target)?;
        let head = self.frame().targets[target].again.expect("only loops continue");
        self.goto(head);
        Err(Stop::Diverged)
    }

    /// Ends the block after a call, so that a panic in it drops the waiting values.
    pub(super) fn clean_up_on_panic(&mut self) -> Flow<()> {
        if let Some(catcher) = self.catcher.take() {
            self.fork(Exit::Panic, &[], catcher);
            return Ok(());
        }
        if self.waiting.is_empty() {
            return Ok(());
        }
        let (handler, waiting) = (self.graph.block(), std::mem::take(&mut self.waiting));
        self.fork(Exit::Panic, &[], handler);
        let resume = std::mem::replace(&mut self.current, handler);
        waiting.iter().rev().try_for_each(|value| self.discard(value))?;
        self.end(Exit::Unwind, &[], &[]);
        (self.current, self.waiting) = (resume, waiting);
        Ok(())
    }

    /// The `?` operator.
    pub(super) fn attempt(&mut self, operand: &Expr, site: SiteId) -> Flow<Value> {
        let native = self.site_native(site);
        let (params, result) = self.writer.signature(native);
        let value = self.expr(operand, Want::Type(params[0]))?;
        let (Kind::Enum(from), Kind::Enum(to)) = (self.kind(value.ty), self.kind(result)) else {
            panic!("`?` works on enums")
        };
        let (success, failure) =
            if from.standard == Some(StandardEnum::Option) { (1, 0) } else { (0, 1) };
        let (tag, failed) = (self.scalar(&value), self.graph.block());
        self.require(Opcode::IntEq, &[tag, Arg::word(success)], failed);
        self.failure(failed, |this| {
            let error = this.fields_of(&value, &from.variants[failure]);
            let is_same = error
                .iter()
                .zip(&to.variants[failure].fields)
                .all(|(error, field)| error.ty == field.ty);
            let returned = match is_same {
                true => this.variant(result, &to.variants[failure], &error)?,
                false => this.call_native(native, vec![value.clone()])?,
            };
            this.leave_with(0, returned)
        })?;
        if matches!(tag, Arg::Const(tag) if tag.bits() == failure as u64) {
            return self.unreachable();
        }
        Ok(self.fields_of(&value, &from.variants[success]).remove(0))
    }
}
