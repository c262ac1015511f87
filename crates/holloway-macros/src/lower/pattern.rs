//! Patterns. Syntax cannot tell a binding from a variant or a constant, so Rust's naming rules do.

use holloway_syntax::{Bound, Member, Pattern};
use proc_macro2::{Ident, TokenStream};
use quote::{ToTokens, quote, quote_spanned};
use syn::punctuated::Punctuated;
use syn::spanned::Spanned;
use syn::visit_mut::{self, VisitMut};
use syn::{Expr, Pat, Result, parse_quote, parse_quote_spanned};

use super::constant::scalar_literal;
use super::expr::{drop_check, is_capitalised, is_screaming, last_name, member_name};
use super::scope::{Mark, copied_name};
use super::{Lowering, refuse};

pub struct LoweredPattern {
    pub tree: Pattern,
    pub copy: TokenStream,
    /// Statements for the copy to run once the pattern has matched.
    pub checks: TokenStream,
}

pub fn is_binding(pattern: &syn::PatIdent) -> bool {
    let is_decorated =
        pattern.by_ref.is_some() || pattern.mutability.is_some() || pattern.subpat.is_some();
    is_decorated || !is_capitalised(&pattern.ident)
}

/// Writes each binding as `name @ _`, which rustc refuses if `name` is really a constant.
struct ExplicitBindings;

impl VisitMut for ExplicitBindings {
    fn visit_pat_mut(&mut self, pattern: &mut Pat) {
        visit_mut::visit_pat_mut(self, pattern);
        if let Pat::Ident(name) = pattern
            && name.subpat.is_none()
            && is_binding(name)
        {
            // The span gives the pattern the user's edition, on which binding modes depend.
            *pattern = parse_quote_spanned!(name.ident.span()=> (#name @ _));
        }
    }

    fn visit_field_pat_mut(&mut self, field: &mut syn::FieldPat) {
        field.colon_token.get_or_insert_default();
        visit_mut::visit_field_pat_mut(self, field);
    }
}

impl Lowering {
    /// Lowers a pattern, and brings its bindings into scope.
    pub(super) fn pattern(&mut self, pattern: &Pat) -> Result<LoweredPattern> {
        let mut checks = TokenStream::new();
        let tree = self.subpattern(pattern, self.scope.mark(), &mut checks)?;
        let mut copy = pattern.clone();
        ExplicitBindings.visit_pat_mut(&mut copy);
        Ok(LoweredPattern { tree, copy: quote_spanned!(pattern.span()=> (#copy)), checks })
    }

    pub(super) fn receiver(&mut self, receiver: &syn::Receiver) -> LoweredPattern {
        let name = Ident::new("self", receiver.self_token.span);
        let local = self
            .scope
            .declare(&name, receiver.reference.is_none() && receiver.mutability.is_some());
        let tree = Pattern::Bind { local, by_ref: None, inner: Box::new(Pattern::Wild) };
        let mut copy = copied_name(&name);
        copy.set_span(copy.span().located_at(name.span()));
        LoweredPattern { tree, checks: drop_check(&copy), copy: copy.into_token_stream() }
    }

    fn subpattern(
        &mut self,
        pattern: &Pat,
        start: Mark,
        checks: &mut TokenStream,
    ) -> Result<Pattern> {
        Ok(match pattern {
            Pat::Wild(_) | Pat::Rest(_) => Pattern::Wild,
            Pat::Paren(inner) => self.subpattern(&inner.pat, start, checks)?,
            Pat::Type(typed) => self.subpattern(&typed.pat, start, checks)?,
            Pat::Reference(inner) => {
                Pattern::Deref(Box::new(self.subpattern(&inner.pat, start, checks)?))
            }
            Pat::Ident(binding) if is_binding(binding) => {
                let (name, mutable) = (&binding.ident, binding.mutability.is_some());
                // The alternatives of an or-pattern bind the same local.
                let local = self.scope.find_since(start, name).unwrap_or_else(|| {
                    checks.extend(drop_check(name));
                    self.scope.declare(name, mutable && binding.by_ref.is_none())
                });
                let inner =
                    binding.subpat.as_ref().map(|(_, inner)| self.subpattern(inner, start, checks));
                let inner = Box::new(inner.transpose()?.unwrap_or(Pattern::Wild));
                Pattern::Bind { local, by_ref: binding.by_ref.map(|_| mutable), inner }
            }
            Pat::Ident(syn::PatIdent { ident, .. }) => self.named(&parse_quote!(#ident), checks)?,
            Pat::Path(path) => self.named(path, checks)?,
            Pat::Lit(literal) => Pattern::Equal(self.bound(&Expr::Lit(literal.clone()), checks)?),
            Pat::Range(range) => Pattern::Range {
                low: range.start.as_ref().map(|end| self.bound(end, checks)).transpose()?,
                high: range.end.as_ref().map(|end| self.bound(end, checks)).transpose()?,
                inclusive: matches!(range.limits, syn::RangeLimits::Closed(_)),
            },
            Pat::Tuple(tuple) => self.tuple_fields(None, &tuple.elems, start, checks)?,
            Pat::TupleStruct(tuple) => {
                self.tuple_fields(Some(last_name(&tuple.path)), &tuple.elems, start, checks)?
            }
            Pat::Struct(record) => {
                let fields = record.fields.iter().map(|field| {
                    Ok((
                        Member::Named(member_name(&field.member)),
                        self.subpattern(&field.pat, start, checks)?,
                    ))
                });
                Pattern::Fields {
                    name: Some(last_name(&record.path)),
                    fields: fields.collect::<Result<_>>()?,
                }
            }
            Pat::Slice(slice) => {
                let items = slice.elems.iter().map(|item| self.subpattern(item, start, checks));
                let rest = slice.elems.iter().position(is_rest).map(|position| position as u32);
                Pattern::Slice { items: items.collect::<Result<_>>()?, rest }
            }
            Pat::Or(choice) => Pattern::Or(
                choice
                    .cases
                    .iter()
                    .map(|case| self.subpattern(case, start, checks))
                    .collect::<Result<_>>()?,
            ),
            other => {
                return refuse(
                    other.span(),
                    "write this pattern out: `#[jit]` cannot see what it expands to",
                );
            }
        })
    }

    fn named(&mut self, path: &syn::ExprPath, checks: &mut TokenStream) -> Result<Pattern> {
        if is_screaming(&path.path.segments.last().expect("a path has a segment").ident) {
            return self.bound(&Expr::Path(path.clone()), checks).map(Pattern::Equal);
        }
        Ok(Pattern::Fields { name: Some(last_name(&path.path)), fields: Vec::new() })
    }

    fn bound(&mut self, expr: &Expr, checks: &mut TokenStream) -> Result<Bound> {
        if let Some(literal) = scalar_literal(expr) {
            return Ok(Bound::Literal(literal));
        }
        let (probe, copy) = self.probed(&expr.to_token_stream());
        checks.extend(quote!(#copy;));
        self.native(expr.span(), &[], &probe, quote!(|| #expr)).map(Bound::Constant)
    }

    fn tuple_fields(
        &mut self,
        name: Option<String>,
        items: &Punctuated<Pat, syn::Token![,]>,
        start: Mark,
        checks: &mut TokenStream,
    ) -> Result<Pattern> {
        let rest = items.iter().position(is_rest).unwrap_or(items.len());
        let fields =
            items.iter().enumerate().filter(|(index, _)| *index != rest).map(|(index, item)| {
                let member = match index < rest {
                    true => Member::Named(index.to_string()),
                    false => Member::FromEnd((items.len() - index) as u32),
                };
                Ok((member, self.subpattern(item, start, checks)?))
            });
        Ok(Pattern::Fields { name, fields: fields.collect::<Result<_>>()? })
    }
}

fn is_rest(pattern: &Pat) -> bool {
    match pattern {
        Pat::Ident(binding) => binding.subpat.as_ref().is_some_and(|(_, inner)| is_rest(inner)),
        other => matches!(other, Pat::Rest(_)),
    }
}
