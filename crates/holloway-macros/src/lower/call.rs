//! Calls of functions and methods, and the probes that look for their twins.

use holloway_syntax::{Access, ExprKind, MethodCall, Outlined, Passing, Pattern, SiteId, methods};
use proc_macro2::{Delimiter, Group, Ident, TokenStream};
use quote::{ToTokens, format_ident, quote};
use syn::spanned::Spanned;
use syn::{
    AngleBracketedGenericArguments, Expr, GenericArgument, PathArguments, Result, parse_quote,
};

use super::expr::{Operands, bare, is_capitalised, is_screaming, last_name, spanned_group};
use super::{Context, Lowered, Lowering, argument_names, mentions};
use crate::twin::{constructor_finder, method_finder, path_finder};

pub fn is_primitive(name: &Ident) -> bool {
    const NAMES: &str = "u8 u16 u32 u64 u128 usize i8 i16 i32 i64 i128 isize f32 f64 bool char str";
    NAMES.split(' ').any(|primitive| name == primitive)
}

/// Whether an argument's value cannot be held by a graph, so that its whole call runs natively.
fn is_native_argument(argument: &Expr) -> bool {
    match bare(argument) {
        Expr::Closure(_) => true,
        Expr::Macro(call) => last_name(&call.mac.path) == "format_args",
        Expr::Reference(borrow) => {
            matches!(bare(&borrow.expr), Expr::Macro(_) | Expr::Closure(_))
                || is_native_chain(&borrow.expr)
        }
        Expr::MethodCall(call) => methods::starts_native_chain(&call.method.to_string()),
        _ => false,
    }
}

/// Whether a chain of calls passes through an iterator or a guard.
fn is_native_chain(receiver: &Expr) -> bool {
    match bare(receiver) {
        Expr::MethodCall(call) => {
            methods::starts_native_chain(&call.method.to_string())
                || matches!(bare(&call.receiver), Expr::Range(_)) && call.method != "contains"
                || is_native_chain(&call.receiver)
        }
        Expr::Field(syn::ExprField { base, .. })
        | Expr::Index(syn::ExprIndex { expr: base, .. })
        | Expr::Unary(syn::ExprUnary { op: syn::UnOp::Deref(_), expr: base, .. }) => {
            is_native_chain(base)
        }
        Expr::Macro(call) => ["format", "vec"].contains(&last_name(&call.mac.path).as_str()),
        _ => false,
    }
}

/// Arguments in the user's own parentheses, from which a panic takes its line.
fn parenthesised(arguments: TokenStream, parentheses: syn::token::Paren) -> Group {
    spanned_group(Delimiter::Parenthesis, arguments, parentheses.span.join())
}

/// What a finder is called with: values of the arguments' types, and a probe of the result's.
struct Inference {
    turbofish: Option<AngleBracketedGenericArguments>,
    arguments: TokenStream,
    arity: usize,
    result: Ident,
}

impl Inference {
    fn new(
        turbofish: Option<&AngleBracketedGenericArguments>,
        probes: &[Ident],
        result: &Ident,
    ) -> Self {
        let arguments = quote!(#(__hw::value(#probes),)*);
        Inference {
            turbofish: turbofish.cloned(),
            arguments,
            arity: probes.len(),
            result: result.clone(),
        }
    }

    /// Calls `finder`. Its result type is tied to the call's by a coercion, as the call's own may be.
    fn ask(&self, finder: TokenStream) -> TokenStream {
        let Inference { turbofish, arguments, result, .. } = self;
        quote!({
            let __returns = __hw::Probe::NEW;
            let __found = #finder #turbofish (#arguments __returns);
            __hw::is(#result, __hw::value(__returns));
            __found
        })
    }
}

impl Lowering {
    /// The signature of a function that accepts whatever this call passes, and a key for it.
    fn catch_all(
        &self,
        name: &Ident,
        receiver: TokenStream,
        call: &Inference,
        extra: usize,
    ) -> (String, TokenStream) {
        let is_const = |argument: &GenericArgument| match argument {
            GenericArgument::Type(syn::Type::Path(ty)) => {
                ty.path.segments.last().is_some_and(|last| {
                    let name = &last.ident;
                    self.const_parameters.contains(name)
                        || is_screaming(name) && name.to_string().len() > 2
                })
            }
            other => matches!(other, GenericArgument::Const(_)),
        };
        let arguments = call.turbofish.iter().flat_map(|turbofish| &turbofish.args);
        let generics = arguments
            .filter(|a| !matches!(a, GenericArgument::Lifetime(_)))
            .enumerate()
            .map(|(index, argument)| {
                let name = format_ident!("__G{index}");
                let ty = match argument {
                    GenericArgument::Const(Expr::Lit(syn::ExprLit {
                        lit: syn::Lit::Bool(_),
                        ..
                    })) => quote!(bool),
                    _ => quote!(usize),
                };
                if is_const(argument) { quote!(const #name: #ty) } else { quote!(#name: ?Sized) }
            });
        let parameters = (0..call.arity + extra).map(|_| quote!(_: impl Sized));
        let signature = quote!(fn #name<#(#generics),*>(#receiver #(#parameters),*));
        (signature.to_string(), signature)
    }

    /// Declares a trait with one catch-all function, in a module so that it is in scope only on request.
    /// rustc still offers it to plain code that lacks a method of that name, so its own name is a warning.
    fn catch_all_trait(
        &mut self,
        name: &Ident,
        receiver: TokenStream,
        call: &Inference,
        role: Role,
    ) -> TokenStream {
        let (key, signature) =
            self.catch_all(name, receiver, call, usize::from(role != Role::Decoy));
        let position =
            self.items.iter().position(|(known, _)| *known == key).unwrap_or(self.items.len());
        let module = format_ident!("__catch_all{position}");
        let (result, implementor) = match role {
            Role::MethodFinder => (quote!(Missing), quote!(<T: ?Sized> InternalDoNotImport for &T)),
            Role::PathFinder => (quote!(Missing), quote!(<T: ?Sized> InternalDoNotImport for T)),
            Role::Decoy => (quote!(Yes), quote!(<T: ?Sized> InternalDoNotImport for T)),
        };
        self.item(key, || {
            quote! {
                mod #module {
                    pub trait InternalDoNotImport { #signature -> ::holloway::__private::#result { loop {} } }
                    impl #implementor {}
                }
            }
        });
        quote!(use #module::InternalDoNotImport as _;)
    }

    pub(super) fn call(&mut self, call: &syn::ExprCall) -> Result<Lowered> {
        let span = call.span();
        if call.args.iter().any(is_native_argument) {
            return self.outline(&Expr::Call(call.clone()));
        }
        let path = match bare(&call.func) {
            Expr::Path(path) if self.local_named(&call.func).is_none() => path,
            _ => return self.indirect_call(call),
        };
        if is_capitalised(&path.path.segments.last().expect("a path has a segment").ident) {
            return self.positional(
                span,
                Some(last_name(&path.path)),
                &call.args,
                |items| quote!(#path(#(#items),*)),
            );
        }
        let (item, callee) = self.probed(&path.to_token_stream());
        let Operands { trees: args, copies, probes, spans } = self.operands(&call.args)?;
        let result = self.probe();
        let names = argument_names(spans);
        let arguments = parenthesised(quote!(#(#names),*), call.paren_token);
        let closure = quote!(|#(#names),*| unsafe { #path #arguments });
        let native = self.native(span, &probes, &result, closure)?;
        let (twin, search) = self.search_by_path(path, &item, &probes, &result).unzip();
        let kind = ExprKind::Call { args, native, item: self.site("item", &[&item], None), twin };
        let copy = quote!(__hw::then(__hw::is(#result, #callee(#(#copies),*)), { #search }));
        Ok(Lowered::new(span, kind, copy))
    }

    fn indirect_call(&mut self, call: &syn::ExprCall) -> Result<Lowered> {
        let callee = self.expr(&call.func, Context::Unknown)?;
        let (pointer, callee_copy) = self.probed(&callee.copy);
        let Operands { mut trees, copies, mut probes, spans } = self.operands(&call.args)?;
        let (result, copy) = self.probed(&quote!(#callee_copy(#(#copies),*)));
        trees.insert(0, callee.tree);
        probes.insert(0, pointer);
        let names = argument_names(spans);
        let closure = quote!(|__function, #(#names),*| unsafe { __function(#(#names),*) });
        let native = self.native(call.span(), &probes, &result, closure)?;
        Ok(Lowered::new(call.span(), ExprKind::Indirect { args: trees, native }, copy))
    }

    /// Looks for the finder of a generic function, where the path's form allows it.
    fn search_by_path(
        &mut self,
        path: &syn::ExprPath,
        item: &Ident,
        probes: &[Ident],
        result: &Ident,
    ) -> Option<(SiteId, TokenStream)> {
        let mut plain = path.path.clone();
        let last = plain.segments.last_mut().expect("a path has a segment");
        let name = last.ident.clone();
        let turbofish = match std::mem::take(&mut last.arguments) {
            PathArguments::AngleBracketed(turbofish) => Some(turbofish),
            _ => None,
        };
        let call = Inference::new(turbofish.as_ref(), probes, result);
        let qualifier = path.path.segments.iter().rev().nth(1);
        let is_standard =
            ["std", "core", "alloc"].iter().any(|root| path.path.segments[0].ident == root);
        let search = match qualifier {
            _ if path.qself.is_some() || is_standard => return None,
            Some(ty) if ty.ident == "Self" || !ty.arguments.is_none() => {
                let finder = path_finder(&name);
                let import = self.catch_all_trait(&finder, quote!(), &call, Role::PathFinder);
                plain.segments.last_mut().expect("checked above").ident = finder;
                let ask = call.ask(quote!(#plain));
                quote!({ #import #ask })
            }
            Some(ty) if is_primitive(&ty.ident) => return None,
            // It could be a trait, or a type whose parameters only the real call determines.
            Some(ty) if is_capitalised(&ty.ident) => {
                let finder = constructor_finder(&name);
                let bare = Inference::new(None, &[], result);
                let import =
                    self.catch_all_trait(&finder, quote!(&self,), &bare, Role::MethodFinder);
                let made = quote!(unsafe { __hw::value(#item)(#(__hw::value(#probes)),*) });
                let (probe, search) = self.probed(&quote!({ #import (&#made).#finder(#item) }));
                self.last_questions.extend(quote!(#search;));
                return Some((self.site("twin", &[&probe], None), TokenStream::new()));
            }
            _ => {
                let (key, signature) =
                    self.catch_all(&format_ident!("find"), quote!(self,), &call, 1);
                let position = self
                    .items
                    .iter()
                    .position(|(known, _)| *known == key)
                    .unwrap_or(self.items.len());
                let absent = format_ident!("__Absent{position}");
                self.item(key, || {
                    quote! {
                        enum #absent { __HollowayTwin }
                        impl #absent { #signature -> __hw::Missing { loop {} } }
                    }
                });
                // Each inner import hides the outer one only if the callee brings a name of that kind.
                let companion = quote!(({
                    use #absent::{self as __Callee, __HollowayTwin};
                    { use #plain as __Callee; { use __Callee::*; __HollowayTwin } }
                }));
                call.ask(quote!(#companion.find))
            }
        };
        let (probe, search) = self.probed(&search);
        Some((self.site("twin", &[&probe], None), quote!(#search;)))
    }

    pub(super) fn method_call(&mut self, call: &syn::ExprMethodCall) -> Result<Lowered> {
        let (span, method, turbofish) = (call.method.span(), &call.method, &call.turbofish);
        let name = method.to_string();
        let whole = Expr::MethodCall(call.clone());
        let is_combinator = methods::handles_success(&name) || methods::handles_failure(&name);
        let function = call.args.last().map(bare).filter(|last| {
            is_combinator
                && (matches!(last, Expr::Closure(_))
                    || matches!(last, Expr::Path(_)) && !self.is_place(last))
        });
        let plain_args = call.args.iter().take(call.args.len() - usize::from(function.is_some()));
        let on_range = matches!(bare(&call.receiver), Expr::Range(_)) && name != "contains";
        if on_range || is_native_chain(&call.receiver) || plain_args.clone().any(is_native_argument)
        {
            return self.outline(&whole);
        }

        let is_local = self.local_named(&call.receiver).is_some();
        let is_converted = is_local && methods::converts(&name);
        let is_consumed = is_converted || is_local && methods::consumes_variant(&name);
        // What these return points into the array, which rustc therefore promotes to a static.
        let is_promoted = self.is_constant_array(&call.receiver)
            && ["get", "first", "last", "as_slice", "as_ptr"].contains(&name.as_str());
        let passing = if is_promoted || self.is_place(&call.receiver) && !is_consumed {
            Passing::Address
        } else {
            Passing::Value
        };
        let access = if is_promoted { Access::Read } else { Access::Unknown };
        let receiver = self.expr(&call.receiver, Context::Place(access))?;
        let (receiver_probe, receiver_copy) = (self.probe(), &receiver.copy);
        let this = Ident::new("__this", call.receiver.span());
        let (receiver_copy, native_receiver, place) = match passing {
            Passing::Value => (
                quote!(__hw::is(#receiver_probe, #receiver_copy)),
                quote!(#this),
                quote!(__hw::Place::of_value(#receiver_probe)),
            ),
            Passing::Address => (
                quote!((*__hw::at(#receiver_probe, &#receiver_copy))),
                spanned_group(Delimiter::Parenthesis, quote!(*#this.0), this.span())
                    .into_token_stream(),
                quote!(__hw::Place::of_address(#receiver_probe)),
            ),
        };
        let Operands { trees: args, mut copies, probes, spans } = self.operands(plain_args)?;
        let names = argument_names(spans);
        let result = self.probe();
        let inference = Inference::new(turbofish.as_ref(), &probes, &result);

        let mut params = [vec![receiver_probe], probes].concat();
        let (mut captures, mut addresses, mut native_function, mut closure, mut ties) =
            (vec![], vec![], None, None, None);
        if let Some(function) = function {
            let captured = self.capture(function)?;
            let inlined = self.inline_closure(&name, function);
            let native = &captured.native;
            copies.push(inlined.as_ref().map_or_else(|| quote!(#native), |(_, copy)| copy.clone()));
            closure = inlined.map(|(closure, _)| closure);
            params.extend(captured.probes);
            (captures, addresses, ties) = (captured.locals, captured.params, Some(captured.ties));
            native_function = Some(captured.native);
        }
        let mutability = (!is_converted).then(|| quote!(mut));
        let arguments = parenthesised(quote!(#(#names,)* #native_function), call.paren_token);
        let native = quote!(|#mutability #this, #(#names,)* #(#addresses),*| unsafe {
            #native_receiver.#method #turbofish #arguments
        });
        let call_site = Outlined {
            captures,
            read_only: false,
            native: self.native(span, &params, &result, native)?,
        };
        let mut tree = MethodCall {
            name,
            receiver: receiver.tree,
            passing,
            args,
            call: call_site,
            twin: None,
            standard: None,
            named: None,
            transparent: Vec::new(),
            closure,
        };
        let search = self.search_by_method(
            &mut tree,
            method,
            place,
            function.is_none().then_some(&inference),
        );
        let mut copy = quote!(__hw::is(#result, #receiver_copy.#method #turbofish (#(#copies),*)));
        if let Some(ties) = ties {
            copy = quote!({ #ties unsafe { #copy } });
        }
        Ok(Lowered::new(
            span,
            ExprKind::Method(Box::new(tree)),
            quote!(__hw::then(#copy, { #search })),
        ))
    }

    /// Asks rustc what it knows of the receiver: whether its type has a finder, whether the type is a
    /// standard one, and whether a container on the way to it has a method of this name of its own.
    fn search_by_method(
        &mut self,
        tree: &mut MethodCall,
        method: &Ident,
        place: TokenStream,
        call: Option<&Inference>,
    ) -> TokenStream {
        let is_built_in = methods::is_built_in(&tree.name);
        let mut search = quote! {
            let __outer = #place.referent().referent();
            let __inner = __outer.content();
        };
        let mut question = |this: &mut Self, answer: TokenStream| {
            let (probe, answer) = this.probed(&answer);
            search.extend(quote!(#answer;));
            probe
        };
        if is_built_in {
            let probe = question(self, quote!(__inner.is_standard()));
            tree.standard = Some(self.site("holds", &[&probe], None));
        }
        // Every type has these by value, so no container is ever looked through to reach them.
        let is_universal = method == "into" || method == "try_into";
        let Some(call) = call.filter(|_| !is_universal) else { return search };
        let finder = method_finder(method);
        let import = self.catch_all_trait(&finder, quote!(&self,), call, Role::MethodFinder);
        let ask = call.ask(quote!(__inner.sized().#finder));
        let found = question(self, quote!({ #import #ask }));
        tree.twin = Some(self.site("twin", &[&found], None));
        if self.is_generic {
            let probe = question(self, quote!(__inner.is_named()));
            tree.named = Some(self.site("holds", &[&probe], None));
        }

        // The decoy has the lowest priority that a container's own method can have.
        let import = self.catch_all_trait(method, quote!(&mut self,), call, Role::Decoy);
        let containers = match is_built_in {
            // A vector has several of each, and nothing in the question would choose one.
            true if method == "as_ref" || method == "as_mut" => vec![quote!(__outer.pointer())],
            true => vec![quote!(__outer.pointer()), quote!(__inner.sequence())],
            false => vec![quote!(__hw::value(#found).or_nothing(__outer.pointer()))],
        };
        let Inference { turbofish, arguments, .. } = call;
        for container in containers {
            let probe =
                question(self, quote!({ #import (*#container).#method #turbofish (#arguments) }));
            tree.transparent.push(self.site("holds", &[&probe], None));
        }
        search
    }

    /// The closure of a combinator as a tree, with its copy, if it keeps to the subset.
    fn inline_closure(
        &mut self,
        combinator: &str,
        function: &Expr,
    ) -> Option<((Vec<Pattern>, holloway_syntax::Expr), TokenStream)> {
        if !methods::handles_success(combinator) {
            return None;
        }
        let closure: syn::ExprClosure = match function {
            Expr::Closure(closure) => closure.clone(),
            path => parse_quote!(|__item| #path(__item)),
        };
        let body = closure.body.to_token_stream();
        let jumps = mentions(body.clone(), "return") || body.to_string().contains('?');
        if jumps || !matches!(closure.output, syn::ReturnType::Default) {
            return None;
        }
        let saved = (self.probes, self.sites.len(), self.scope.mark(), self.last_questions.clone());
        let lowered = (|| {
            let patterns = closure
                .inputs
                .iter()
                .map(|input| self.pattern(input))
                .collect::<Result<Vec<_>>>()?;
            Ok::<_, syn::Error>((patterns, self.expr(&closure.body, Context::Unknown)?))
        })();
        self.scope.restore(saved.2);
        let Ok((patterns, Lowered { tree, copy })) = lowered else {
            (self.probes, self.last_questions) = (saved.0, saved.3);
            self.sites.truncate(saved.1);
            return None;
        };
        // No drop checks: a payload that needs dropping goes to the native closure instead.
        let inputs = &closure.inputs;
        let copy = quote!(|#inputs| #copy);
        Some(((patterns.into_iter().map(|pattern| pattern.tree).collect(), tree), copy))
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Role {
    MethodFinder,
    PathFinder,
    Decoy,
}
