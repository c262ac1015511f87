//! Blocks, statements, branches, loops and jumps.

use holloway_syntax::{Access, Arm, ExprKind, LabelId, Statement};
use proc_macro2::TokenStream;
use quote::{ToTokens, quote};
use syn::spanned::Spanned;
use syn::{BinOp, Block, Expr, Item, Pat, Result, Stmt};

use super::expr::bare;
use super::{Context, Lowered, Lowering, invalid, refuse};

impl Lowering {
    /// The function's own block. Its items move out, to where the sites can see them too.
    pub(super) fn body(&mut self, body: &Block) -> Result<Lowered> {
        let mut body = body.clone();
        for statement in
            body.stmts.extract_if(.., |s| matches!(s, Stmt::Item(Item::Use(_) | Item::Const(_))))
        {
            let item = statement.into_token_stream();
            self.item(item.to_string(), || item);
        }
        self.block(&body, None, Context::Known)
    }

    pub(super) fn control(&mut self, expr: &Expr, context: Context) -> Result<Lowered> {
        let (span, mark) = (expr.span(), self.scope.mark());
        let lowered = match expr {
            Expr::Block(syn::ExprBlock { label: None, block, .. }) => {
                return self.block(block, None, value_context(context));
            }
            Expr::Unsafe(block) => {
                let Lowered { tree, copy } =
                    self.block(&block.block, None, value_context(context))?;
                return Ok(Lowered { tree, copy: quote!((unsafe { #copy })) });
            }
            Expr::Block(syn::ExprBlock { label, block, .. }) => {
                let id = self.scope.open(label, false);
                let Lowered { tree, copy } = self.block(block, Some(id), Context::Known)?;
                Lowered { tree, copy: quote!((#label { #copy })) }
            }
            Expr::If(branch) => self.branch(branch)?,
            Expr::Match(choice) => self.choice(choice)?,
            Expr::Loop(syn::ExprLoop { label, body, .. }) => {
                let id = self.open_loop(label);
                let (body, copy) = self.block(body, None, Context::Known)?.split();
                Lowered::new(span, ExprKind::Loop(id, body), quote!((#label loop { #copy })))
            }
            Expr::While(repeat) => self.while_loop(repeat)?,
            Expr::ForLoop(each) => self.for_loop(each)?,
            Expr::Break(_) | Expr::Continue(_) | Expr::Return(_) => return self.jump(expr),
            Expr::Try(attempt) => return self.attempt(attempt),
            Expr::Let(_) | Expr::Infer(_) => return Err(invalid(span)),
            _ => {
                return refuse(
                    span,
                    "this kind of expression cannot be traced: move it into a plain function",
                );
            }
        };
        self.scope.restore(mark);
        Ok(self.typed(lowered, context))
    }

    pub(super) fn open_loop(&mut self, label: &Option<syn::Label>) -> LabelId {
        let id = self.scope.open(label, true);
        self.has_loops |= Some(id) != self.dispatch;
        id
    }

    pub(super) fn block(
        &mut self,
        block: &Block,
        label: Option<LabelId>,
        context: Context,
    ) -> Result<Lowered> {
        let mark = self.scope.mark();
        let (mut statements, mut tail, mut copy) = (Vec::new(), None, TokenStream::new());
        for (index, statement) in block.stmts.iter().enumerate() {
            let is_last = index + 1 == block.stmts.len();
            let (lowered, is_tail) = match statement {
                Stmt::Local(local) => {
                    statements.push(self.declaration(local, &mut copy)?);
                    continue;
                }
                Stmt::Item(item) => {
                    let message = "move this item out of the function; only `use` and `const` may stay, in its outermost block";
                    return refuse(item.span(), message);
                }
                Stmt::Expr(expr, None) if is_last => (self.expr(expr, context)?, true),
                Stmt::Macro(call) if is_last && call.semi_token.is_none() => {
                    (self.macro_call(&call.mac, context)?, true)
                }
                Stmt::Expr(expr, None) => {
                    // Without a semicolon it must be a unit, which inference may depend on.
                    let Lowered { tree, copy } = self.expr(expr, Context::Known)?;
                    (Lowered { tree, copy: quote!(let () = #copy) }, false)
                }
                Stmt::Expr(expr, Some(_)) => (self.expr(expr, Context::Known)?, false),
                Stmt::Macro(call) => (self.macro_call(&call.mac, Context::Known)?, false),
            };
            copy.extend(lowered.copy);
            if is_tail {
                tail = Some(Box::new(lowered.tree));
            } else {
                copy.extend(quote!(;));
                statements.push(Statement::Expr(lowered.tree));
            }
        }
        self.scope.restore(mark);
        Ok(Lowered::new(
            block.span(),
            ExprKind::Block { label, statements, tail },
            quote!(({ #copy })),
        ))
    }

    fn declaration(&mut self, local: &syn::Local, copy: &mut TokenStream) -> Result<Statement> {
        let (pattern, ty) = match &local.pat {
            Pat::Type(typed) => (&*typed.pat, Some(&typed.ty)),
            pattern => (pattern, None),
        };
        let annotation = ty.map(|ty| quote!(: #ty));
        let Some(init) = &local.init else {
            let Pat::Ident(syn::PatIdent { ident, by_ref: None, subpat: None, .. }) = pattern
            else {
                return refuse(
                    pattern.span(),
                    "declare each variable with a `let` of its own, or give this one its value",
                );
            };
            let (probe, check) = (self.probe(), super::expr::drop_check(ident));
            copy.extend(quote!(let #ident #annotation = __hw::value(#probe); #check));
            return Ok(Statement::Declare(self.scope.declare(ident, true), self.type_site(&probe)));
        };
        let is_simple = matches!(
            pattern,
            Pat::Wild(_) | Pat::Ident(syn::PatIdent { by_ref: None, subpat: None, .. })
        );
        let value = if let Some(ty) = ty {
            let Lowered { tree, copy } = self.expr(&init.expr, Context::Known)?;
            if !is_simple && self.is_place(&init.expr) {
                return refuse(
                    ty.span(),
                    "remove this type, or bind the value to a plain name first",
                );
            }
            // A wildcard leaves a place alone, so it must stay one.
            let is_unread = matches!(pattern, Pat::Wild(_)) && self.is_place(&init.expr);
            let copy = quote!(__hw::is(__hw::Probe::<#ty>::NEW, #copy));
            self.typed(
                Lowered { tree, copy },
                if is_unread { Context::Known } else { Context::Unknown },
            )
        } else if is_simple {
            self.expr(&init.expr, Context::Unknown)?
        } else {
            self.held(&init.expr, Access::Unknown)?
        };
        let otherwise =
            init.diverge.as_ref().map(|(_, block)| self.expr(block, Context::Known)).transpose()?;
        let (otherwise, otherwise_copy) = otherwise.map(|o| (o.tree, o.copy)).unzip();
        let otherwise_copy = otherwise_copy.into_iter();
        let pattern = self.pattern(pattern)?;
        let (binding, checks, value_copy) = (&pattern.copy, &pattern.checks, &value.copy);
        copy.extend(quote!(let #binding = #value_copy #(else { #otherwise_copy })*; #checks));
        Ok(Statement::Let { pattern: pattern.tree, value: value.tree, otherwise })
    }

    /// The copy of a condition is statements, since `let` chains need a recent edition. They leave
    /// its bindings in scope.
    fn condition(&mut self, condition: &Expr) -> Result<Lowered> {
        let span = condition.span();
        match bare(condition) {
            Expr::Binary(syn::ExprBinary { left, op: BinOp::And(_), right, .. }) => {
                let (left, left_copy) = self.condition(left)?.split();
                let (right, right_copy) = self.condition(right)?.split();
                Ok(Lowered::new(span, ExprKind::And(left, right), quote!(#left_copy #right_copy)))
            }
            Expr::Let(test) => {
                let (value, value_copy) = self.held(&test.expr, Access::Unknown)?.split();
                let pattern = self.pattern(&test.pat)?;
                let (binding, checks) = (&pattern.copy, &pattern.checks);
                let copy = quote!(let #binding = #value_copy else { loop {} }; #checks);
                Ok(Lowered::new(span, ExprKind::Let(Box::new(pattern.tree), value), copy))
            }
            other => {
                let Lowered { tree, copy } = self.expr(other, Context::Known)?;
                Ok(Lowered { tree, copy: quote!(let _: bool = #copy;) })
            }
        }
    }

    fn branch(&mut self, branch: &syn::ExprIf) -> Result<Lowered> {
        let mark = self.scope.mark();
        let (condition, condition_copy) = self.condition(&branch.cond)?.split();
        let (then, then_copy) = self.block(&branch.then_branch, None, Context::Known)?.split();
        self.scope.restore(mark);
        let otherwise = branch
            .else_branch
            .as_ref()
            .map(|(_, other)| self.expr(other, Context::Known))
            .transpose()?;
        let (otherwise, otherwise_copy) = otherwise.map(Lowered::split).unzip();
        let copy = quote!((if true { #condition_copy #then_copy } else { #otherwise_copy }));
        Ok(Lowered::new(branch.span(), ExprKind::If { condition, then, otherwise }, copy))
    }

    fn choice(&mut self, choice: &syn::ExprMatch) -> Result<Lowered> {
        let (subject, subject_copy) = self.held(&choice.expr, Access::Unknown)?.split();
        let (mut arms, mut copies) = (Vec::new(), Vec::new());
        for arm in &choice.arms {
            let mark = self.scope.mark();
            let pattern = self.pattern(&arm.pat)?;
            let guard = arm.guard.as_ref().map(|(_, guard)| self.condition(guard)).transpose()?;
            let (guard, guard_copy) = guard.map(|guard| (guard.tree, guard.copy)).unzip();
            let Lowered { tree: body, copy } = self.expr(&arm.body, Context::Known)?;
            self.scope.restore(mark);
            let (binding, checks) = (&pattern.copy, &pattern.checks);
            copies.push(quote!(#binding => { #checks #guard_copy #copy }));
            arms.push(Arm { pattern: pattern.tree, guard, body });
        }
        // The last arm keeps a missing case from being reported twice.
        let copy = quote!((match #subject_copy { #(#copies)* _ => loop {} }));
        Ok(Lowered::new(choice.span(), ExprKind::Match(subject, arms), copy))
    }

    fn while_loop(&mut self, repeat: &syn::ExprWhile) -> Result<Lowered> {
        let (span, label) = (repeat.span(), &repeat.label);
        let id = self.open_loop(label);
        let (condition, condition_copy) = self.condition(&repeat.cond)?.split();
        let (then, body_copy) = self.block(&repeat.body, None, Context::Known)?.split();
        let node = |kind| Lowered::new(span, kind, TokenStream::new()).split().0;
        let otherwise = Some(node(ExprKind::Break(id, None)));
        let body = node(ExprKind::If { condition, then, otherwise });
        let copy = quote!((#label while true { #condition_copy #body_copy }));
        Ok(Lowered::new(span, ExprKind::Loop(id, body), copy))
    }

    fn jump(&mut self, jump: &Expr) -> Result<Lowered> {
        let span = jump.span();
        let operand = match jump {
            Expr::Break(syn::ExprBreak { expr, .. })
            | Expr::Return(syn::ExprReturn { expr, .. }) => expr.as_deref(),
            _ => None,
        };
        let (value, copy) = operand
            .map(|value| self.expr(value, Context::Known))
            .transpose()?
            .map(Lowered::split)
            .unzip();
        let target = |label| self.scope.target(label).ok_or_else(|| invalid(span));
        Ok(match jump {
            Expr::Break(syn::ExprBreak { label, .. }) => Lowered::new(
                span,
                ExprKind::Break(target(label)?, value),
                quote!((break #label #copy)),
            ),
            Expr::Continue(syn::ExprContinue { label, .. }) => {
                Lowered::new(span, ExprKind::Continue(target(label)?), quote!((continue #label)))
            }
            _ => {
                let (result, copy) = (&self.result, copy.unwrap_or_else(|| quote!(())));
                Lowered::new(span, ExprKind::Return(value), quote!(__hw::leave(#result, #copy)))
            }
        })
    }

    fn attempt(&mut self, attempt: &syn::ExprTry) -> Result<Lowered> {
        // Nothing else says what `Err(e)?` would give on success.
        let is_failure = matches!(bare(&attempt.expr), Expr::Call(call) if call.func.to_token_stream().to_string() == "Err");
        let mut operands = self.operands([&*attempt.expr])?;
        let (result, question, operand) =
            (self.result.clone(), attempt.question_token, &operands.copies[0]);
        let closure = quote!(|__failed| { __failed #question; ::core::unreachable!() });
        let native = self.native(attempt.span(), &operands.probes, &result, closure)?;
        let success = if is_failure { quote!(() => loop {}) } else { quote!(__value => __value) };
        let copy = quote!((match (match __hw::Fallible::success(#operand) { Some(__value) => __value, None => loop {} }) { #success }));
        Ok(Lowered::new(
            attempt.span(),
            ExprKind::Try(Box::new(operands.trees.remove(0)), native),
            copy,
        ))
    }
}

/// A block yields a value, even where a place is wanted.
fn value_context(context: Context) -> Context {
    if context == Context::Known { context } else { Context::Unknown }
}
