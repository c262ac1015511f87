//! Moves an expression into a native site. It reaches the function's locals by address.

use holloway_syntax::{ExprKind, LocalId, Outlined};
use proc_macro2::{Delimiter, Ident, Span, TokenStream};
use quote::{ToTokens, format_ident, quote};
use syn::spanned::Spanned;
use syn::visit_mut::{self, VisitMut};
use syn::{Error, Expr, Macro, Result, parse_quote};

use super::expr::{bare, last_name, spanned_group};
use super::scope::{Scope, copied_name, same_name};
use super::{Lowered, Lowering, macros, pattern};

/// An expression, made ready to stand in a closure.
pub struct Captured {
    pub locals: Vec<LocalId>,
    /// The closure's parameters, each the address of a local, and their probes.
    pub params: Vec<Ident>,
    pub probes: Vec<Ident>,
    /// Statements for the copy, which tie those probes.
    pub ties: TokenStream,
    /// The expression, over the addresses.
    pub native: Expr,
    /// The same, for the copy.
    pub copy: TokenStream,
}

impl Lowering {
    pub(super) fn capture(&mut self, expr: &Expr) -> Result<Captured> {
        let mut rewrite = Rewrite {
            scope: &self.scope,
            found: Vec::new(),
            bound: Vec::new(),
            closures: 0,
            loops: 0,
            error: None,
        };
        let mut native = expr.clone();
        rewrite.visit_expr_mut(&mut native);
        let Rewrite { found, error, .. } = rewrite;
        error.map_or(Ok(()), Err)?;
        let (locals, names): (Vec<_>, Vec<_>) = found.into_iter().unzip();
        let params: Vec<_> = locals.iter().map(|&local| address_name(local)).collect();
        let probes: Vec<_> = locals.iter().map(|_| self.probe()).collect();
        let ties = quote!(#(__hw::at(#probes, &#names); let #params = __hw::value(#probes);)*);
        let copy = quote!(({ #ties unsafe { #native } }));
        Ok(Captured { locals, params, probes, ties, native, copy })
    }

    pub(super) fn outline(&mut self, expr: &Expr) -> Result<Lowered> {
        let Captured { locals, params, probes, native, copy, .. } = self.capture(expr)?;
        let (result, copy) = self.probed(&copy);
        let closure = quote!(|#(#params),*| unsafe { #native });
        let native = self.native(expr.span(), &probes, &result, closure)?;
        let outlined = Outlined { captures: locals, read_only: only_formats(expr), native };
        Ok(Lowered::new(expr.span(), ExprKind::Outlined(outlined), copy))
    }
}

/// Whether this only formats variables and their fields, and so changes none of them.
fn only_formats(expr: &Expr) -> bool {
    fn is_plain(expr: &Expr) -> bool {
        match expr {
            Expr::Field(field) => is_plain(&field.base),
            Expr::Binary(sum) => {
                matches!(sum.op, syn::BinOp::Add(_) | syn::BinOp::Sub(_))
                    && is_plain(&sum.left)
                    && is_plain(&sum.right)
            }
            other => matches!(other, Expr::Lit(_) | Expr::Path(_)),
        }
    }
    let Expr::Macro(call) = expr else { return false };
    macros::format_position(&last_name(&call.mac.path)) == Some(0)
        && macros::arguments(&call.mac).is_ok_and(|arguments| arguments.iter().all(is_plain))
}

fn address_name(local: LocalId) -> Ident {
    format_ident!("__local{}", local.0)
}

/// The variables that a format string names, as in `{x}` and `{:width$}`.
fn format_captures(format: &str) -> Vec<String> {
    let is_name = |c: char| c.is_alphanumeric() || c == '_';
    let mut names = Vec::new();
    for field in format.replace("{{", "").split('{').skip(1) {
        let field = field.split('}').next().unwrap_or(field);
        let (argument, spec) = field.split_once(':').unwrap_or((field, ""));
        let counts =
            spec.rsplit('$').skip(1).filter_map(|before| before.rsplit(|c| !is_name(c)).next());
        let counts = counts.map(|count| count.trim_start_matches('0'));
        let named = [argument.trim()].into_iter().chain(counts);
        names.extend(
            named
                .filter(|name| {
                    name.starts_with(|c: char| !c.is_ascii_digit()) && name.chars().all(is_name)
                })
                .map(str::to_owned),
        );
    }
    names.sort();
    names.dedup();
    names
}

struct Rewrite<'a> {
    scope: &'a Scope,
    found: Vec<(LocalId, Ident)>,
    /// The names that the expression binds itself.
    bound: Vec<Ident>,
    closures: usize,
    loops: usize,
    error: Option<Error>,
}

impl Rewrite<'_> {
    fn refuse(&mut self, span: Span, message: &str) {
        self.error.get_or_insert_with(|| Error::new(span, message));
    }

    /// The place that stands for `name`, if it is a local of the function.
    fn place(&mut self, name: &Ident) -> Option<Expr> {
        let local = self
            .scope
            .find(name)
            .filter(|_| !self.bound.iter().any(|bound| same_name(bound, name)))?;
        if !self.found.iter().any(|(known, _)| *known == local) {
            self.found.push((local, copied_name(name)));
        }
        let address = address_name(local);
        Some(Expr::Verbatim(
            spanned_group(Delimiter::Parenthesis, quote!(*#address.0), name.span())
                .into_token_stream(),
        ))
    }

    fn scoped(&mut self, visit: impl FnOnce(&mut Self)) {
        let mark = self.bound.len();
        visit(self);
        self.bound.truncate(mark);
    }

    fn rewrite_macro(&mut self, mac: &mut Macro) -> Result<()> {
        let name = last_name(&mac.path);
        if name == "vec" {
            let tokens = &mac.tokens;
            let mut array: Expr = syn::parse2(quote!([#tokens]))?;
            self.visit_expr_mut(&mut array);
            mac.tokens = syn::parse2::<proc_macro2::Group>(array.into_token_stream())?.stream();
        } else if let Some(position) = macros::format_position(&name) {
            let mut arguments = macros::arguments(mac)?;
            let mut named = Vec::new();
            for argument in &mut arguments {
                match argument {
                    Expr::Assign(pair) => {
                        named.push(pair.left.to_token_stream().to_string());
                        self.visit_expr_mut(&mut pair.right);
                    }
                    other => self.visit_expr_mut(other),
                }
            }
            if let Some(Expr::Lit(syn::ExprLit { lit: syn::Lit::Str(format), .. })) =
                arguments.get(position).map(bare).cloned()
            {
                for name in format_captures(&format.value())
                    .into_iter()
                    .filter(|name| !named.contains(name))
                {
                    let name = Ident::new(&name, format.span());
                    arguments.extend(
                        self.place(&name).map(|place| -> Expr { parse_quote!(#name = #place) }),
                    );
                }
            }
            mac.tokens = arguments.into_token_stream();
        } else if !macros::is_constant(&name) {
            return Err(macros::unknown(mac));
        }
        Ok(())
    }
}

impl VisitMut for Rewrite<'_> {
    fn visit_expr_mut(&mut self, expr: &mut Expr) {
        const JUMP: &str = "this is part of an expression that runs natively, so it cannot jump out: compute it first, with `let`";
        let (span, is_loop) =
            (expr.span(), matches!(expr, Expr::Loop(_) | Expr::While(_) | Expr::ForLoop(_)));
        self.loops += usize::from(is_loop);
        match expr {
            Expr::Path(syn::ExprPath { qself: None, path, .. }) => {
                if let Some(place) = path.get_ident().and_then(|name| self.place(name)) {
                    *expr = place;
                }
            }
            Expr::Macro(call) if last_name(&call.mac.path) == "matches" => {
                match macros::expand_matches(&call.mac) {
                    Ok(mut expanded) => {
                        self.visit_expr_mut(&mut expanded);
                        *expr = parse_quote!((#expanded));
                    }
                    Err(error) => self.error = Some(error),
                }
            }
            Expr::Return(_) | Expr::Try(_) if self.closures == 0 => self.refuse(span, JUMP),
            Expr::Break(syn::ExprBreak { label, .. })
            | Expr::Continue(syn::ExprContinue { label, .. })
                if self.closures == 0 && (self.loops == 0 || label.is_some()) =>
            {
                self.refuse(span, JUMP);
            }
            Expr::Closure(closure) => {
                if let Some(keyword) = closure.capture {
                    self.refuse(
                        keyword.span,
                        "remove `move`, or make this closure in a plain function",
                    );
                }
                self.closures += 1;
                self.scoped(|this| visit_mut::visit_expr_closure_mut(this, closure));
                self.closures -= 1;
            }
            Expr::Let(test) => {
                self.visit_expr_mut(&mut test.expr);
                self.visit_pat_mut(&mut test.pat);
            }
            Expr::If(branch) => {
                self.scoped(|this| {
                    this.visit_expr_mut(&mut branch.cond);
                    this.visit_block_mut(&mut branch.then_branch);
                });
                branch.else_branch.iter_mut().for_each(|(_, other)| self.visit_expr_mut(other));
            }
            Expr::While(repeat) => {
                self.scoped(|this| visit_mut::visit_expr_while_mut(this, repeat))
            }
            Expr::ForLoop(each) => self.scoped(|this| {
                this.visit_expr_mut(&mut each.expr);
                this.visit_pat_mut(&mut each.pat);
                this.visit_block_mut(&mut each.body);
            }),
            _ => visit_mut::visit_expr_mut(self, expr),
        }
        self.loops -= usize::from(is_loop);
    }

    fn visit_block_mut(&mut self, block: &mut syn::Block) {
        self.scoped(|this| visit_mut::visit_block_mut(this, block));
    }

    fn visit_arm_mut(&mut self, arm: &mut syn::Arm) {
        self.scoped(|this| visit_mut::visit_arm_mut(this, arm));
    }

    fn visit_local_mut(&mut self, local: &mut syn::Local) {
        local.init.iter_mut().for_each(|init| self.visit_local_init_mut(init));
        self.visit_pat_mut(&mut local.pat);
    }

    fn visit_pat_ident_mut(&mut self, binding: &mut syn::PatIdent) {
        self.bound.extend(pattern::is_binding(binding).then(|| binding.ident.clone()));
        visit_mut::visit_pat_ident_mut(self, binding);
    }

    fn visit_field_value_mut(&mut self, field: &mut syn::FieldValue) {
        field.colon_token.get_or_insert_default();
        self.visit_expr_mut(&mut field.expr);
    }

    fn visit_macro_mut(&mut self, mac: &mut Macro) {
        if let Err(error) = self.rewrite_macro(mac) {
            self.error.get_or_insert(error);
        }
    }

    fn visit_item_mut(&mut self, item: &mut syn::Item) {
        self.refuse(item.span(), "move this item out of the function");
    }
}
