//! Lowers a function's body to its tree, its sites and its probed copy.
//!
//! For `let n = f(x) + 1;` the copy is `let n = is(p0, is(p1, is(p2, f)(is(p3, x))) + is(p4, 1));`,
//! where `is` is the identity and ties each probe to its operand's type. The copy stands in
//! unreachable code, so it is checked for types but not for borrows, and it compiles to nothing.

mod call;
mod constant;
mod control;
mod expr;
mod macros;
mod outline;
mod pattern;
mod scope;
mod sequence;

use holloway_syntax as tree;
use holloway_syntax::{ExprKind, LabelId, SiteId};
use proc_macro2::{Ident, Literal, Span, TokenStream, TokenTree};
use quote::{format_ident, quote, quote_spanned};
use syn::{Error, FnArg, Result};

use self::scope::Scope;
pub use self::scope::same_name;
use crate::overflow;
use crate::twin::Function;

/// The most values that one native site can take.
const MAX_ARITY: usize = 16;

/// An expression's tree, and its probed copy.
struct Lowered {
    tree: tree::Expr,
    copy: TokenStream,
}

impl Lowered {
    fn new(span: Span, kind: ExprKind, copy: TokenStream) -> Lowered {
        Lowered { tree: tree::Expr { line: span.unwrap().line() as u32, kind }, copy }
    }

    fn split(self) -> (Box<tree::Expr>, TokenStream) {
        (Box::new(self.tree), self.copy)
    }
}

/// What the codewriter will know of an expression's type when it reaches it.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Context {
    /// Its type is given, or its value is not used.
    Known,
    /// Nothing, so a literal or a branching expression needs a probe.
    Unknown,
    /// It is used as a place.
    Place(tree::Access),
}

struct Lowering {
    /// Where a type that cannot be described is reported. One span for all gives one error.
    blame: Span,
    probes: usize,
    sites: Vec<TokenStream>,
    /// Items that the copy and the sites need, each with a key that keeps it unique.
    items: Vec<(String, TokenStream)>,
    /// What can be asked only once rustc has seen the whole body, and so knows every type.
    last_questions: TokenStream,
    scope: Scope,
    /// The probe of the function's result.
    result: Ident,
    const_parameters: Vec<Ident>,
    dispatch: Option<LabelId>,
    has_loops: bool,
    is_generic: bool,
}

/// Whether `tokens` hold the identifier `name`.
pub fn mentions(tokens: TokenStream, name: &str) -> bool {
    tokens.into_iter().any(|token| match token {
        TokenTree::Ident(ident) => ident == name,
        TokenTree::Group(group) => mentions(group.stream(), name),
        _ => false,
    })
}

fn refuse<T>(span: Span, message: &str) -> Result<T> {
    Err(Error::new(span, message))
}

/// Gives up on code that is not Rust. rustc reports that in the native function, so this has no text.
fn invalid(span: Span) -> Error {
    Error::new(span, "")
}

/// An expression for the function's twin.
pub fn twin(function: &Function) -> Result<TokenStream> {
    let signature = &function.signature;
    let mut lowering = Lowering {
        blame: signature.ident.span(),
        probes: 1,
        sites: Vec::new(),
        items: Vec::new(),
        last_questions: TokenStream::new(),
        scope: Scope::default(),
        result: probe_name(0),
        const_parameters: signature.generics.const_params().map(|p| p.ident.clone()).collect(),
        dispatch: None,
        has_loops: false,
        is_generic: function.is_generic(),
    };
    let (tree, copy) = lowering.function(function)?;
    let tree = Literal::byte_string(&tree.to_bytes());
    let probes = (0..lowering.probes).map(probe_name);
    let (sites, items) = (&lowering.sites, lowering.items.iter().map(|(_, item)| item));
    let may_check = overflow::may_be_checked();
    Ok(quote! {
        use ::holloway::__private::{self as __hw, Fallback as _, Owning as _};
        #(#items)*
        Some(const {
            #(let #probes = __hw::Probe::NEW;)*
            '__copy: {
                break '__copy;
                #copy
            }
            &__hw::Twin {
                tree: #tree,
                file: ::core::file!(),
                identity: || __hw::type_id_of(&|| ()),
                may_check_overflow: #may_check,
                sites: &[#(#sites),*],
            }
        })
    })
}

fn probe_name(index: usize) -> Ident {
    format_ident!("__p{index}")
}

impl Lowering {
    fn function(&mut self, function: &Function) -> Result<(tree::Function, TokenStream)> {
        let (signature, owner) = (&function.signature, function.owner);
        let body = function.body.as_ref().filter(|_| function.options.has_graph());
        let (result, result_type) = (self.result.clone(), function.result_type());
        let mut copy = quote!(let _: __hw::Probe<#result_type> = #result;);
        let (mut params, mut probes) = (Vec::new(), Vec::new());
        for (input, ty) in signature.inputs.iter().zip(function.parameter_types()) {
            let probe = self.probe();
            copy.extend(quote!(let _: __hw::Probe<#ty> = #probe;));
            if body.is_some() {
                let pattern = match input {
                    FnArg::Typed(typed) => self.pattern(&typed.pat)?,
                    FnArg::Receiver(receiver) => self.receiver(receiver),
                };
                let (binding, checks) = (&pattern.copy, &pattern.checks);
                copy.extend(quote!(let #binding = __hw::value(#probe); #checks));
                params.push(pattern.tree);
            }
            probes.push(probe);
        }

        let (name, prefix, turbofish) = (&signature.ident, &owner.prefix, function.turbofish());
        let names = argument_names(probes.iter().map(|_| Span::call_site()));
        let call = quote!(|#(#names),*| unsafe { #prefix #name #turbofish (#(#names),*) });
        let native = self.native(name.span(), &probes, &result, call)?;

        let portal = match &function.merge_point {
            None => None,
            Some(point) => Some(tree::Portal {
                greens: point.greens.iter().map(|(position, _)| *position).collect(),
                location: self.location(point, &probes, &mut copy)?,
                dispatch: point.dispatches.then_some(LabelId(0)),
            }),
        };
        self.dispatch = portal.as_ref().and_then(|portal| portal.dispatch);
        let mut part = |lowered: Lowered, probe: TokenStream| {
            let expr = lowered.copy;
            copy.extend(quote!(__hw::is(#probe, #expr);));
            lowered.tree
        };
        let condition = function.options.look_inside_if.as_ref();
        let condition =
            condition.map(|condition| self.expr(condition, Context::Known)).transpose()?;
        let look_inside_if =
            condition.map(|condition| part(condition, quote!(__hw::Probe::<bool>::NEW)));
        let body =
            body.map(|body| self.body(body)).transpose()?.map(|body| part(body, quote!(#result)));

        copy.extend(std::mem::take(&mut self.last_questions));

        let function = tree::Function {
            name: name.to_string(),
            line: name.span().unwrap().line() as u32,
            treatment: function.options.treatment,
            native,
            params,
            locals: self.scope.take_locals(),
            body,
            look_inside_if,
            has_loops: self.has_loops,

            owner: owner.name.clone(),
            is_default: owner.is_trait,
            is_library: std::env::var_os("CARGO_CRATE_NAME").is_some_and(|name| name == "holloway"),
            operator: owner.operator,
            portal,
        };
        Ok((function, copy))
    }

    fn location(
        &mut self,
        point: &crate::portal::MergePoint,
        params: &[Ident],
        copy: &mut TokenStream,
    ) -> Result<Option<SiteId>> {
        let Some(function) = &point.location else { return Ok(None) };
        let (text, unit) = (self.probe(), self.probe());
        copy.extend(
            quote!(__hw::is(#text, &mut ::std::string::String::new()); __hw::is(#unit, ());),
        );
        let greens = point.greens.iter().map(|(position, _)| params[*position as usize].clone());
        let probes: Vec<_> = greens.chain([text]).collect();
        let names = argument_names(point.greens.iter().map(|(_, green)| green.span()));
        let closure =
            quote!(|#(#names,)* __text| __hw::describe_location(__text, #function(#(#names),*)));
        self.native(self.blame, &probes, &unit, closure).map(Some)
    }

    fn probe(&mut self) -> Ident {
        self.probes += 1;
        probe_name(self.probes - 1)
    }

    /// Wraps a probe round `copy`.
    fn probed(&mut self, copy: &TokenStream) -> (Ident, TokenStream) {
        let probe = self.probe();
        let copy = quote!(__hw::is(#probe, #copy));
        (probe, copy)
    }

    /// Adds a site, made by the function `constructor` from probes and perhaps a closure.
    fn site(
        &mut self,
        constructor: &str,
        probes: &[&Ident],
        closure: Option<TokenStream>,
    ) -> SiteId {
        let constructor = Ident::new(constructor, self.blame);
        let closure = closure.into_iter();
        self.sites.push(
            quote_spanned!(self.blame=> __hw::Probes((#(#probes,)*)).#constructor(#(#closure)*)),
        );
        SiteId(self.sites.len() as u32 - 1)
    }

    fn type_site(&mut self, probe: &Ident) -> SiteId {
        self.site("ty", &[probe], None)
    }

    /// Adds a site that runs `closure`, whose parameters and result have the types of these probes.
    fn native(
        &mut self,
        span: Span,
        params: &[Ident],
        result: &Ident,
        closure: TokenStream,
    ) -> Result<SiteId> {
        if params.len() > MAX_ARITY {
            return refuse(
                span,
                &format!("this takes more than {MAX_ARITY} values: group some in a struct"),
            );
        }
        let probes: Vec<_> = params.iter().chain([result]).collect();
        Ok(self.site(&format!("native{}", params.len()), &probes, Some(closure)))
    }

    fn item(&mut self, key: String, item: impl FnOnce() -> TokenStream) {
        if !self.items.iter().any(|(known, _)| *known == key) {
            self.items.push((key, item()));
        }
    }
}

/// Names for a closure's parameters. They carry the operands' spans, so a panic names the user's line.
fn argument_names(spans: impl IntoIterator<Item = Span>) -> Vec<Ident> {
    spans
        .into_iter()
        .enumerate()
        .map(|(index, span)| format_ident!("__a{index}", span = span))
        .collect()
}
