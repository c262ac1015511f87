//! `for` loops. Ranges, slices and their common adapters are counted through; any other iterator
//! is made and stepped natively.

use holloway_syntax::{Access, ExprKind, ForLoop, Sequence};
use proc_macro2::TokenStream;
use quote::quote;
use syn::spanned::Spanned;
use syn::{Expr, Result, UnOp, parse_quote};

use super::expr::{Operands, bare};
use super::{Context, Lowered, Lowering, refuse};

/// A sequence, and the copy of the expression that it stands for.
struct Counted {
    sequence: Sequence,
    copy: TokenStream,
}

/// How far an iterable expression looks like one that can be counted through.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Form {
    /// It is made of ranges, or of values that outlined code could not move.
    Counted,
    /// Only its types can tell.
    Either,
    Native,
}

fn is_path_of_fields(expr: &Expr) -> bool {
    match bare(expr) {
        Expr::Field(field) => is_path_of_fields(&field.base),
        Expr::Unary(syn::ExprUnary { op: UnOp::Deref(_), expr, .. }) => is_path_of_fields(expr),
        other => matches!(other, Expr::Path(_)),
    }
}

/// A closure that an adapter keeps. Its type in a site would differ from its type in the copy.
fn kept_closure(iterable: &Expr) -> Option<&Expr> {
    match bare(iterable) {
        Expr::MethodCall(call) => {
            kept_closure(&call.receiver).or_else(|| call.args.iter().find_map(kept_closure))
        }
        Expr::Call(call) => call.args.iter().find_map(kept_closure),
        other => matches!(other, Expr::Closure(_)).then_some(other),
    }
}

fn form(iterable: &Expr, is_adapted: bool) -> Form {
    let of_elements = |place| if is_path_of_fields(place) { Form::Either } else { Form::Counted };
    match bare(iterable) {
        Expr::Range(syn::ExprRange { start: Some(start), end: Some(end), .. }) => {
            // Only integers are counted, but a native fallback for every range would cost build time.
            let is_letter = |bound| {
                matches!(bare(bound), Expr::Lit(syn::ExprLit { lit: syn::Lit::Char(_), .. }))
            };
            if is_letter(start) || is_letter(end) { Form::Native } else { Form::Counted }
        }
        Expr::Reference(borrow) => of_elements(&borrow.expr),
        Expr::Array(_) if !is_adapted => Form::Counted,
        place if is_path_of_fields(place) && !is_adapted => Form::Counted,
        Expr::MethodCall(call) if call.turbofish.is_none() => {
            match (call.method.to_string().as_str(), call.args.first()) {
                ("iter" | "iter_mut", None) => of_elements(&call.receiver),
                ("rev" | "enumerate" | "copied", None) | ("step_by" | "skip" | "take", Some(_)) => {
                    form(&call.receiver, true)
                }
                ("zip", Some(other)) => form(&call.receiver, true).max(form(other, false)),
                _ => Form::Native,
            }
        }
        _ => Form::Native,
    }
}

impl Lowering {
    pub(super) fn for_loop(&mut self, each: &syn::ExprForLoop) -> Result<Lowered> {
        let iterable = &each.expr;
        let form = if is_path_of_fields(iterable) { Form::Either } else { form(iterable, false) };
        let item = self.probe();
        let mut copy = TokenStream::new();
        let mut sequence = None;
        if form != Form::Native {
            let Counted { sequence: counted, copy: source } = self.sequence(iterable)?;
            copy.extend(quote!(__hw::yields(#item, #source);));
            sequence = Some(counted);
        }
        let mut iterator = None;
        if form != Form::Counted {
            if let Some(closure) = kept_closure(iterable) {
                return refuse(
                    closure.span(),
                    "a `for` loop cannot keep a closure: do its work in the loop's body",
                );
            }
            // As an operand, a local is moved and a bound may jump. Outlined code can do neither.
            let start = parse_quote!(__hw::iterate(#iterable));
            let is_operand =
                is_path_of_fields(iterable) || matches!(bare(iterable), Expr::Range(_));
            let Lowered { tree: start, copy: source } =
                if is_operand { self.iterate(iterable)? } else { self.outline(&start)? };
            let (state, next) = (self.probe(), self.probe());
            copy.extend(quote!(__hw::steps(#item, #next, __hw::is(#state, &mut #source));));
            iterator = Some((
                start,
                self.native(each.span(), &[state], &next, quote!(|__state| __state.step()))?,
            ));
        }
        let (name, label) = (&each.label, self.open_loop(&each.label));
        let pattern = self.pattern(&each.pat)?;
        let body = self.block(&each.body, None, Context::Known)?;
        let (binding, checks, body_copy) = (&pattern.copy, &pattern.checks, &body.copy);
        let copy = quote!(({ #copy #name while true { let #binding = __hw::value(#item); #checks #body_copy } }));
        let item = self.type_site(&item);
        let tree =
            ForLoop { label, pattern: pattern.tree, item, sequence, iterator, body: body.tree };
        Ok(Lowered::new(each.span(), ExprKind::For(Box::new(tree)), copy))
    }

    /// Evaluates `iterable` in the graph, and makes its iterator natively.
    fn iterate(&mut self, iterable: &Expr) -> Result<Lowered> {
        let Operands { trees: args, copies, probes, .. } = self.operands([iterable])?;
        let (result, copy) = self.probed(&quote!(__hw::iterate(#(#copies)*)));
        let native = self.native(iterable.span(), &probes, &result, quote!(__hw::iterate))?;
        Ok(Lowered::new(iterable.span(), ExprKind::Native { args, native }, copy))
    }

    /// Lowers an expression whose [`form`] is not native.
    fn sequence(&mut self, iterable: &Expr) -> Result<Counted> {
        let (sequence, copy) = match bare(iterable) {
            Expr::Range(syn::ExprRange { start: Some(start), limits, end: Some(end), .. }) => {
                let (start, end) =
                    (self.expr(start, Context::Unknown)?, self.expr(end, Context::Known)?);
                let (low, high, inclusive) =
                    (start.copy, end.copy, matches!(limits, syn::RangeLimits::Closed(_)));
                (
                    Sequence::Range { start: start.tree, end: end.tree, inclusive },
                    quote!((#low #limits #high)),
                )
            }
            Expr::Reference(syn::ExprReference { mutability, expr, .. }) => {
                let Lowered { tree, copy } = self
                    .held(expr, if mutability.is_some() { Access::Write } else { Access::Read })?;
                (Sequence::Elements(tree), quote!((&#mutability #copy)))
            }
            Expr::MethodCall(call) => return self.adapter(call),
            value => {
                let Lowered { tree, copy } = self.expr(value, Context::Unknown)?;
                (Sequence::Value(tree), copy)
            }
        };
        Ok(Counted { sequence, copy })
    }

    fn adapter(&mut self, call: &syn::ExprMethodCall) -> Result<Counted> {
        let (method, name) = (&call.method, call.method.to_string());
        if name.starts_with("iter") {
            let Lowered { tree, copy } = self
                .held(&call.receiver, if name == "iter" { Access::Read } else { Access::Write })?;
            return Ok(Counted {
                sequence: Sequence::Elements(tree),
                copy: quote!(#copy.#method()),
            });
        }
        let Counted { sequence, copy } = self.sequence(&call.receiver)?;
        let inner = Box::new(sequence);
        let (sequence, argument) = match (name.as_str(), call.args.first()) {
            ("rev", _) => (Sequence::Reversed(inner), None),
            ("enumerate", _) => (Sequence::Enumerated(inner), None),
            (_, None) => (Sequence::Copied(inner), None),
            ("zip", Some(other)) => {
                let other = self.sequence(other)?;
                (Sequence::Zipped(inner, Box::new(other.sequence)), Some(other.copy))
            }
            (name, Some(count)) => {
                let count = self.expr(count, Context::Unknown)?;
                let adapt = match name {
                    "step_by" => Sequence::Stepped,
                    "skip" => Sequence::Skipped,
                    _ => Sequence::Taken,
                };
                (adapt(inner, count.tree), Some(count.copy))
            }
        };
        Ok(Counted { sequence, copy: quote!(#copy.#method(#argument)) })
    }
}
