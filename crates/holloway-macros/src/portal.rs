//! Portals: functions with a merge point. This adds the polls and the counters to their native code.
//!
//! A portal's parameters are its whole state, and its merge point is its first statement or heads its
//! first loop. So calling the function *is* resuming it, and there is no second entry point to make.

use std::hash::{DefaultHasher, Hash, Hasher};

use proc_macro2::{Span, TokenStream};
use quote::{quote, quote_spanned};
use syn::parse::Parser;
use syn::spanned::Spanned;
use syn::visit_mut::{self, VisitMut};
use syn::{Block, Error, Expr, FnArg, Ident, Lifetime, Pat, Signature, Stmt, parse_quote};

use crate::lower::same_name;

/// The arguments of `merge_point!`.
pub struct MergePoint {
    /// Each green parameter, with its position.
    pub greens: Vec<(u32, Ident)>,
    pub location: Option<syn::Path>,
    /// Whether it heads a loop.
    pub dispatches: bool,
    params: Vec<Ident>,
}

pub fn is_named(mac: &syn::Macro, name: &str) -> bool {
    mac.path.segments.last().is_some_and(|segment| segment.ident == name)
}

fn as_macro<'a>(statement: Option<&'a Stmt>, name: &str) -> Option<&'a syn::Macro> {
    match statement? {
        Stmt::Macro(syn::StmtMacro { mac, .. })
        | Stmt::Expr(Expr::Macro(syn::ExprMacro { mac, .. }), _) => {
            is_named(mac, name).then_some(mac)
        }
        _ => None,
    }
}

/// The position of the first statement that runs.
pub fn first_statement(body: &Block) -> usize {
    body.stmts.iter().take_while(|statement| matches!(statement, Stmt::Item(_))).count()
}

impl MergePoint {
    /// Takes the merge point out of `body`, if it stands where one may.
    pub fn take(signature: &Signature, body: &mut Block) -> syn::Result<Option<MergePoint>> {
        let first = first_statement(body);
        let (statements, position, dispatches) = match body.stmts.get_mut(first) {
            Some(Stmt::Expr(Expr::Loop(dispatch), _)) => (&mut dispatch.body.stmts, 0, true),
            _ => (&mut body.stmts, first, false),
        };
        let Some(mac) = as_macro(statements.get(position), "merge_point") else { return Ok(None) };
        let arguments = mac.tokens.clone();
        statements.remove(position);

        let params =
            signature.inputs.iter().map(parameter_name).collect::<syn::Result<Vec<_>>>()?;
        let mut point = MergePoint { greens: Vec::new(), location: None, dispatches, params };
        let parser = syn::meta::parser(|meta| {
            if meta.path.is_ident("location") {
                point.location = Some(meta.value()?.parse()?);
                Ok(())
            } else if meta.path.is_ident("green") {
                meta.parse_nested_meta(|green| {
                    let position = point.params.iter().position(|name| green.path.is_ident(name));
                    let position = position.ok_or_else(|| {
                        green
                            .error("a green variable must be a parameter: pass it to this function")
                    })?;
                    point.greens.push((position as u32, green.path.require_ident()?.clone()));
                    Ok(())
                })
            } else {
                Err(meta.error(
                    "write `green(a, b)` or `location = function`; all other parameters are red",
                ))
            }
        });
        parser.parse2(arguments)?;
        Ok(Some(point))
    }

    /// Polls at entries and loop headers. Counts them too, and enters the JIT through `twin` when one
    /// is hot.
    pub fn instrument(&self, signature: &mut Signature, body: &mut Block, twin: &TokenStream) {
        let mut hasher = DefaultHasher::new();
        (signature.ident.to_string(), signature.ident.span().unwrap().line()).hash(&mut hasher);
        let (seed, params) = (hasher.finish(), &self.params);
        let visit = |kind: TokenStream| -> Stmt {
            let words = self.greens.iter().map(|(_, green)| {
                quote_spanned!(green.span()=> ::holloway::__private::green_word(&#green))
            });
            let count = cfg!(feature = "twins").then(|| quote! {
                if ::holloway::__private::tick(#seed, [#(#words),*], ::holloway::__private::Visit::#kind) {
                    #[allow(unused_assignments)]
                    match ::holloway::__private::enter(#twin, #seed, ::holloway::__private::Visit::#kind, (#(#params,)*)) {
                        ::core::ops::ControlFlow::Continue(__state) => (#(#params,)*) = __state,
                        ::core::ops::ControlFlow::Break(__result) => return __result,
                    }
                }
            });
            parse_quote!({
                if ::holloway::__private::poll_is_due() {
                    #[allow(unused_imports)]
                    use ::holloway::__private::NotAFrame as _;
                    let __frame = ::holloway::__private::NO_FRAME;
                    #(let __frame = ::holloway::__private::Parameter(&#params).frame_or(__frame);)*
                    ::holloway::__private::poll(__frame, ::holloway::__private::Visit::#kind);
                }
                #count
            })
        };
        let first = first_statement(body);
        if let (true, Stmt::Expr(Expr::Loop(dispatch), _)) =
            (self.dispatches, &mut body.stmts[first])
        {
            let label =
                dispatch.label.get_or_insert_with(|| parse_quote!('__dispatch:)).name.clone();
            let mut jumps = Jumps { label, depth: 0 };
            jumps.visit_block_mut(&mut dispatch.body);
            let (step, count) = (&dispatch.body, visit(quote!(Loop)));
            dispatch
                .attrs
                .push(parse_quote!(#[allow(unused_labels, unreachable_code, unused_assignments)]));
            dispatch.body = parse_quote!({
                #[allow(unused_mut)]
                let mut __at_header = false;
                '__step: #step
                if __at_header { #count }
            });
        }
        body.stmts.insert(first, visit(quote!(Call)));
        signature.inputs.iter_mut().for_each(make_mutable);
    }
}

fn parameter_name(parameter: &FnArg) -> syn::Result<Ident> {
    match parameter {
        FnArg::Receiver(receiver) => Ok(Ident::new("self", receiver.self_token.span)),
        FnArg::Typed(typed) => match &*typed.pat {
            Pat::Ident(name) if name.by_ref.is_none() && name.subpat.is_none() => {
                Ok(name.ident.clone())
            }
            other => Err(Error::new(
                other.span(),
                "give this parameter a plain name, so that the JIT can hand it back",
            )),
        },
    }
}

fn make_mutable(parameter: &mut FnArg) {
    let mutable = Some(syn::Token![mut](Span::call_site()));
    match parameter {
        FnArg::Receiver(receiver) => {
            let (name, ty) = (receiver.self_token, &receiver.ty);
            *parameter = parse_quote!(#mutable #name: #ty);
        }
        FnArg::Typed(typed) => {
            if let Pat::Ident(name) = &mut *typed.pat {
                name.mutability = name.mutability.or(mutable);
            }
        }
    }
}

/// Sends every way round the dispatch loop through the end of its body, where the counter is.
struct Jumps {
    label: Lifetime,
    /// The count of loops inside the dispatch loop.
    depth: usize,
}

impl Jumps {
    fn targets_dispatch(&self, label: &Option<Lifetime>) -> bool {
        label.as_ref().map_or(self.depth == 0, |label| same_name(&label.ident, &self.label.ident))
    }
}

impl VisitMut for Jumps {
    fn visit_stmt_mut(&mut self, statement: &mut Stmt) {
        match statement {
            Stmt::Macro(_) if as_macro(Some(statement), "loop_header").is_some() => {
                *statement = parse_quote!({ #statement __at_header = true; });
            }
            _ => visit_mut::visit_stmt_mut(self, statement),
        }
    }

    fn visit_expr_mut(&mut self, expr: &mut Expr) {
        let is_loop = matches!(expr, Expr::Loop(_) | Expr::While(_) | Expr::ForLoop(_));
        match expr {
            Expr::Closure(_) => return,
            Expr::Macro(hint) if is_named(&hint.mac, "loop_header") => {
                return *expr = parse_quote!({ #hint; __at_header = true });
            }
            Expr::Continue(jump) if self.targets_dispatch(&jump.label) => {
                *expr = parse_quote!(break '__step)
            }
            Expr::Break(jump) if self.targets_dispatch(&jump.label) => {
                jump.label = Some(self.label.clone())
            }
            _ => {}
        }
        self.depth += usize::from(is_loop);
        visit_mut::visit_expr_mut(self, expr);
        self.depth -= usize::from(is_loop);
    }

    fn visit_item_mut(&mut self, _: &mut syn::Item) {}
}

/// Gives portals their polls where there is no JIT, since the heap still needs them.
pub struct OnlyPolls;

impl OnlyPolls {
    fn instrument(signature: &mut Signature, body: &mut Block) {
        if let Ok(Some(point)) = MergePoint::take(signature, &mut body.clone()) {
            point.instrument(signature, body, &TokenStream::new());
        }
    }
}

impl VisitMut for OnlyPolls {
    fn visit_item_fn_mut(&mut self, function: &mut syn::ItemFn) {
        Self::instrument(&mut function.sig, &mut function.block);
    }

    fn visit_impl_item_fn_mut(&mut self, method: &mut syn::ImplItemFn) {
        Self::instrument(&mut method.sig, &mut method.block);
    }
}

/// Makes the hints in native code do nothing. They still name their macros, so that the user's
/// imports count as used.
pub struct Disarm;

impl VisitMut for Disarm {
    fn visit_macro_mut(&mut self, mac: &mut syn::Macro) {
        if is_named(mac, "merge_point") || is_named(mac, "loop_header") {
            let arguments = &mac.tokens;
            mac.tokens = quote!(@disarmed #arguments);
        }
    }
}
