//! One function's twin, and the ways in which callers find it.
//!
//! A caller cannot tell whether its callee is marked, so each way falls back to a native call:
//!
//! - A function without type parameters is in a registry, under the type of its item.
//! - A method has a sibling, the *finder*, that method resolution prefers to the caller's fallback.
//! - A generic function has a finder too, on its type or on an enum that shares its name.
//! - `Type::f` does not say what the type's parameters are, so a constructor is found through its result.
//!
//! A finder is never run. It takes the call's arguments so that rustc infers the same type
//! parameters, and the twin comes back in its result type.

use holloway_syntax::Operator;
use proc_macro2::{Ident, TokenStream};
use quote::{ToTokens, format_ident, quote};
use syn::spanned::Spanned;
use syn::visit::Visit;
use syn::{Block, Error, FnArg, GenericParam, Generics, ReturnType, Signature, Type, parse_quote};

use crate::lower;
use crate::options::Options;
use crate::portal::MergePoint;

/// The attributes of every generated item.
pub const HIDDEN: Hidden = Hidden;

#[derive(Clone, Copy)]
pub struct Hidden;

impl ToTokens for Hidden {
    fn to_tokens(&self, tokens: &mut TokenStream) {
        tokens.extend(quote! {
            #[doc(hidden)]
            #[allow(warnings, unused, nonstandard_style, unreachable_code, dangerous_implicit_autorefs)]
            #[allow(dependency_on_unit_never_type_fallback, clippy::all, clippy::pedantic, clippy::restriction)]
        });
    }
}

/// Where a function is declared.
pub struct Owner {
    /// For the log.
    pub name: Option<String>,
    /// What goes before the function's name to name it from its twin.
    pub prefix: TokenStream,
    pub is_generic: bool,
    pub is_trait: bool,
    pub operator: Option<(Operator, bool)>,
}

pub struct Function<'a> {
    pub signature: Signature,
    /// Without its merge point.
    pub body: Option<Block>,
    pub merge_point: Option<MergePoint>,
    pub options: Options,
    pub owner: &'a Owner,
}

pub fn has_type_parameters(generics: &Generics) -> bool {
    generics.params.iter().any(|parameter| !matches!(parameter, GenericParam::Lifetime(_)))
}

pub fn method_finder(name: &Ident) -> Ident {
    format_ident!("__holloway_method_{name}", span = proc_macro2::Span::call_site())
}

pub fn path_finder(name: &Ident) -> Ident {
    format_ident!("__holloway_path_{name}", span = proc_macro2::Span::call_site())
}

pub fn constructor_finder(name: &Ident) -> Ident {
    format_ident!("__holloway_makes_{name}", span = proc_macro2::Span::call_site())
}

/// Submits entries, whose types may use the lifetimes of `generics`.
pub fn register(entries: &[TokenStream], generics: &Generics) -> TokenStream {
    if entries.is_empty() {
        return TokenStream::new();
    }
    let (generics, _, where_clause) = generics.split_for_impl();
    quote! {
        #HIDDEN
        const _: () = {
            fn __entries #generics (__add: &mut dyn FnMut(::holloway::__private::Entry)) #where_clause {
                #(__add(#entries);)*
            }
            #[::holloway::__private::linkme::distributed_slice(::holloway::__private::REGISTRY)]
            #[linkme(crate = ::holloway::__private::linkme)]
            static __ENTRIES: ::holloway::__private::Registration = __entries;
        };
    }
}

impl<'a> Function<'a> {
    pub fn new(
        signature: &Signature,
        body: Option<&Block>,
        arguments: TokenStream,
        owner: &'a Owner,
    ) -> syn::Result<Self> {
        check_signature(signature)?;
        let options = Options::parse(arguments)?;
        let mut body = body.cloned();
        let merge_point = match &mut body {
            Some(body) => MergePoint::take(signature, body)?,
            None => None,
        };
        let function = Function { signature: signature.clone(), body, merge_point, options, owner };
        if function.options.treatment != holloway_syntax::Treatment::Default {
            function.refuse_merge_point("a function with a `#[jit]` option")?;
        }
        if let (Some(_), Some(constness)) = (&function.merge_point, signature.constness) {
            return Err(Error::new(
                constness.span,
                "remove `const`: a merge point counts at run time",
            ));
        }
        Ok(function)
    }

    pub fn is_generic(&self) -> bool {
        self.owner.is_generic || has_type_parameters(&self.signature.generics)
    }

    pub fn refuse_merge_point(&self, place: &str) -> syn::Result<()> {
        match self.merge_point {
            None => Ok(()),
            Some(_) => {
                let message = format!(
                    "{place} cannot have a merge point: move the loop into a plain `#[jit]` function"
                );
                Err(Error::new(self.signature.ident.span(), message))
            }
        }
    }

    pub fn instrument(&self, signature: &mut Signature, body: &mut Block, twin: &TokenStream) {
        if let Some(point) = &self.merge_point {
            point.instrument(signature, body, twin);
        }
    }

    fn sibling(&self, role: &str) -> Ident {
        format_ident!(
            "__holloway_{role}_{}",
            self.signature.ident,
            span = proc_macro2::Span::call_site()
        )
    }

    /// `::<T, N>`, for the function's own parameters.
    pub fn turbofish(&self) -> TokenStream {
        let names = self.signature.generics.params.iter().filter_map(|parameter| match parameter {
            GenericParam::Type(parameter) => Some(&parameter.ident),
            GenericParam::Const(parameter) => Some(&parameter.ident),
            GenericParam::Lifetime(_) => None,
        });
        quote!(::<#(#names),*>)
    }

    pub fn parameter_types(&self) -> impl Iterator<Item = &Type> {
        self.signature.inputs.iter().map(|input| match input {
            FnArg::Receiver(receiver) => &*receiver.ty,
            FnArg::Typed(typed) => &*typed.ty,
        })
    }

    pub fn result_type(&self) -> Type {
        match &self.signature.output {
            ReturnType::Default => parse_quote!(()),
            ReturnType::Type(_, ty) if matches!(**ty, Type::Never(_)) => {
                parse_quote!(::holloway::__private::Never)
            }
            ReturnType::Type(_, ty) => (**ty).clone(),
        }
    }

    /// `fn name<…>(parameters) -> result where …`, with the function's own generics.
    fn declare(&self, name: Ident, parameters: TokenStream, result: TokenStream) -> TokenStream {
        let mut generics = self.signature.generics.clone();
        if self.owner.is_trait {
            generics.make_where_clause().predicates.push(parse_quote!(Self: ::holloway::Jit));
            generics.make_where_clause().predicates.push(parse_quote!(Self: Sized));
        }
        let (generics, _, where_clause) = generics.split_for_impl();
        quote!(fn #name #generics (#parameters) -> #result #where_clause)
    }

    fn declare_twin(&self, role: &str) -> TokenStream {
        self.declare(self.sibling(role), quote!(), quote!(::holloway::__private::MaybeTwin))
    }

    pub fn twin_signature(&self) -> TokenStream {
        self.declare_twin("twin")
    }

    /// The function that gives the twin.
    pub fn twin(&self) -> syn::Result<TokenStream> {
        let (signature, twin) = (self.twin_signature(), lower::twin(self)?);
        Ok(quote!(#HIDDEN #signature { #twin }))
    }

    pub fn twin_path(&self, prefix: TokenStream) -> TokenStream {
        let (name, turbofish) = (self.sibling("twin"), self.turbofish());
        quote!(#prefix #name #turbofish)
    }

    /// The function's entry in the registry.
    pub fn entry(&self, prefix: TokenStream) -> TokenStream {
        self.entry_with(prefix.clone(), prefix)
    }

    pub fn entry_with(&self, prefix: TokenStream, twin_prefix: TokenStream) -> TokenStream {
        let (name, twin) = (&self.signature.ident, self.twin_path(twin_prefix));
        quote!(::holloway::__private::entry(&#prefix #name, #prefix #name as *const (), #twin))
    }

    /// A finder that takes `receiver` and then the function's own parameters, or those after `self`.
    pub fn finder(
        &self,
        name: Ident,
        receiver: Option<TokenStream>,
        twin: &TokenStream,
    ) -> TokenStream {
        let skipped = usize::from(receiver.is_some() && self.signature.receiver().is_some());
        let types = self.parameter_types().skip(skipped);
        let result = self.result_type();
        let found =
            quote!(::holloway::__private::Found<impl FnOnce() -> ::holloway::__private::MaybeTwin>);
        // The result's type is a parameter here, where it may have lifetimes of its own.
        let parameters = quote!(#receiver #(_: #types,)* _: ::holloway::__private::Probe<#result>);
        let signature = self.declare(name, parameters, found);
        quote!(#signature { ::holloway::__private::Found(#twin) })
    }

    /// The finders of an inherent function.
    pub fn finders(&self, visibility: &syn::Visibility, twin: &TokenStream) -> Vec<TokenStream> {
        let name = &self.signature.ident;

        let by_method = self
            .signature
            .receiver()
            .map(|_| self.finder(method_finder(name), Some(quote!(&self,)), twin));
        let by_path = self.is_generic().then(|| self.finder(path_finder(name), None, twin));
        by_method
            .into_iter()
            .chain(by_path)
            .chain(self.constructor_finder(twin))
            .map(|finder| quote!(#HIDDEN #visibility #finder))
            .collect()
    }

    /// The finder that a generic type's value has for a function that may have made it.
    fn constructor_finder(&self, twin: &TokenStream) -> Option<TokenStream> {
        let Signature { ident, generics, .. } = &self.signature;
        let is_plain = !has_type_parameters(generics) && generics.where_clause.is_none();
        let (name, private) = (constructor_finder(ident), quote!(::holloway::__private));
        (self.owner.is_generic && is_plain && self.signature.receiver().is_none()).then(|| {
            quote! {
                fn #name<__Item>(&self, _: #private::Probe<__Item>)
                    -> #private::Found<impl FnOnce() -> #private::MaybeTwin>
                {
                    #private::Found(|| if #private::is_item::<__Item, _>(&Self::#ident) { #twin() } else { None })
                }
            }
        })
    }

    /// In a trait's `impl`: the twin, unless an inherent method of the same name would be called.
    pub fn reached_by_method_call(&self, twin: &TokenStream) -> TokenStream {
        let (name, prefix) = (&self.signature.ident, &self.owner.prefix);
        let (signature, turbofish) = (self.declare_twin("reached"), self.turbofish());
        quote! {
            #HIDDEN #signature {
                let same = ::holloway::__private::same_item(&Self::#name #turbofish, &#prefix #name #turbofish);
                if same { #twin() } else { None }
            }
        }
    }

    /// What a trait gains for this method. A marked `impl` overrides the first two.
    pub fn trait_items(&self) -> syn::Result<Vec<TokenStream>> {
        let (name, prefix, turbofish) =
            (&self.signature.ident, &self.owner.prefix, self.turbofish());
        let text = name.to_string();
        let inherited = match self.body {
            Some(_) => lower::twin(self)?,
            None => quote!(None),
        };
        let signature = self.twin_signature();
        let mut items = vec![quote! {
            #HIDDEN #signature { if #prefix __holloway_inherits(#text) { #inherited } else { None } }
        }];
        if self.signature.receiver().is_some() {
            let (signature, twin) = (self.declare_twin("reached"), self.twin_path(prefix.clone()));
            let reached = self.sibling("reached");
            let finder = self.finder(
                method_finder(name),
                Some(quote!(&self,)),
                &quote!(#prefix #reached #turbofish),
            );
            items.extend([quote!(#HIDDEN #signature { #twin() }), quote!(#HIDDEN #finder)]);
        }
        Ok(items)
    }
}

fn check_signature(signature: &Signature) -> syn::Result<()> {
    struct FindImpl(Option<proc_macro2::Span>);
    impl Visit<'_> for FindImpl {
        fn visit_type_impl_trait(&mut self, ty: &syn::TypeImplTrait) {
            self.0.get_or_insert(ty.span());
        }
    }
    if let Some(keyword) = signature.asyncness {
        let message = "an `async` function cannot be traced: move its loop into a plain function";
        return Err(Error::new(keyword.span, message));
    }
    let mut found = FindImpl(None);
    found.visit_signature(signature);
    found.0.map_or(Ok(()), |span| {
        Err(Error::new(
            span,
            "name this type: write a concrete type, or a type parameter with a `Jit` bound",
        ))
    })
}
