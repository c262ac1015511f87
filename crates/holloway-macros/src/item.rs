//! What `#[jit]` makes of a function, an `impl` block or a trait.

use holloway_syntax::Operator;
use proc_macro2::TokenStream;
use quote::{ToTokens, format_ident, quote};
use syn::spanned::Spanned;
use syn::visit_mut::VisitMut;
use syn::{Error, ImplItem, Item, TraitItem, parse_quote};

use crate::options::Options;
use crate::portal::{Disarm, OnlyPolls};
use crate::twin::{Function, HIDDEN, Owner, has_type_parameters, register};
use crate::{cfg, fragments, lower};

pub fn expand(arguments: TokenStream, tokens: TokenStream) -> TokenStream {
    let tokens = fragments::parenthesise(tokens);
    if let Some(forked) = cfg::fork(&arguments, &tokens) {
        return forked;
    }
    let mut item: Item = match syn::parse2(tokens.clone()) {
        Ok(item) => item,
        // rustc has reported the syntax error already.
        Err(_) => return tokens,
    };
    if tokens.to_string().contains("cfg(false)") {
        cfg::strip(&mut item);
    }
    InlineWhenOptimised.visit_item_mut(&mut item);
    let mut plain = item.clone();
    let beside = match &mut item {
        Item::Fn(function) => free_function(arguments, function),
        Item::Impl(_) | Item::Trait(_) if !arguments.is_empty() => {
            Err(Error::new(arguments.span(), "write this option on the method that it is for"))
        }
        Item::Impl(block) => impl_block(block),
        Item::Trait(definition) => trait_definition(definition),
        _ => Err(Error::new(
            proc_macro2::Span::call_site(),
            "`#[jit]` goes on a function, an `impl` block or a trait; on a type, write `#[derive(Jit)]`",
        )),
    };
    match beside {
        Ok(beside) if cfg!(feature = "twins") => {
            Disarm.visit_item_mut(&mut item);
            quote!(#item #beside)
        }
        // The item stays, so that a refusal brings no errors in its wake.
        outcome => {
            WithoutOptions.visit_item_mut(&mut plain);
            if outcome.is_ok() {
                OnlyPolls.visit_item_mut(&mut plain);
            }
            Disarm.visit_item_mut(&mut plain);
            let error = outcome.err().filter(|error| !error.to_string().is_empty());
            let error = error.map(Error::into_compile_error);
            quote!(#plain #error)
        }
    }
}

/// Without optimisation, each inlined copy of a helper has stack slots of its own. A portal with many would
/// take tens of kilobytes for each guest call.
struct InlineWhenOptimised;

impl VisitMut for InlineWhenOptimised {
    fn visit_attributes_mut(&mut self, attributes: &mut Vec<syn::Attribute>) {
        let is_always = |attribute: &syn::Attribute| {
            attribute.path().is_ident("inline")
                && attribute.parse_args::<syn::Ident>().is_ok_and(|how| how == "always")
        };
        if let Some(position) = attributes.iter().position(is_always) {
            attributes[position] = parse_quote!(#[cfg_attr(not(debug_assertions), inline(always))]);
            attributes.push(parse_quote!(#[cfg_attr(debug_assertions, inline)]));
        }
    }

    fn visit_block_mut(&mut self, _: &mut syn::Block) {}
}

struct WithoutOptions;

impl VisitMut for WithoutOptions {
    fn visit_impl_item_fn_mut(&mut self, method: &mut syn::ImplItemFn) {
        Options::take_from(&mut method.attrs);
    }

    fn visit_trait_item_fn_mut(&mut self, method: &mut syn::TraitItemFn) {
        Options::take_from(&mut method.attrs);
    }
}

fn free_function(arguments: TokenStream, item: &mut syn::ItemFn) -> syn::Result<TokenStream> {
    if item.sig.receiver().is_some() || lower::mentions(item.to_token_stream(), "Self") {
        let message = "write `#[jit]` on the `impl` block of this method";
        return Err(Error::new(item.sig.ident.span(), message));
    }
    let (name, visibility) = (item.sig.ident.clone(), item.vis.clone());
    let is_generic = has_type_parameters(&item.sig.generics);
    let owner =
        Owner { name: None, prefix: quote!(), is_generic: false, is_trait: false, operator: None };
    let function = Function::new(&item.sig, Some(&item.block), arguments, &owner)?;
    let twin = function.twin()?;
    let twin_path = function.twin_path(quote!());
    function.instrument(&mut item.sig, &mut item.block, &twin_path);
    if !is_generic {
        let entry = register(&[function.entry(quote!())], &syn::Generics::default());
        return Ok(quote!(#twin #entry));
    }
    // A generic function has no single entry to register. An enum of the same name goes wherever
    // the function is imported, and callers ask it.
    let finder = function.finder(format_ident!("find"), Some(quote!(self,)), &twin_path);
    Ok(quote! {
        #twin
        #HIDDEN #visibility enum #name { __HollowayTwin }
        impl #name { #HIDDEN #visibility #finder }
    })
}

/// The standard traits whose `impl` blocks can be marked, and the operator of each.
fn standard_trait(name: &str) -> Option<(TokenStream, Option<(Operator, bool)>)> {
    use Operator::*;
    let plain = name.strip_suffix("Assign").unwrap_or(name);
    let operators = [Add, Sub, Mul, Div, Rem, BitAnd, BitOr, BitXor, Shl, Shr, Neg, Not];
    if let Some(operator) = operators.into_iter().find(|operator| format!("{operator:?}") == plain)
    {
        return Some((quote!(ops), Some((operator, plain != name))));
    }
    match name {
        "PartialEq" => Some((quote!(cmp), Some((Eq, false)))),
        "From" | "TryFrom" => Some((quote!(convert), None)),
        "Default" => Some((quote!(default), None)),
        _ => None,
    }
}

/// Other standard traits. Marking one would give an error for each twin that it has no room for.
const NATIVE_TRAITS: &str =
    "Clone Debug Deref DerefMut Display Drop Hash Index IndexMut Iterator Ord PartialOrd";

fn impl_block(block: &mut syn::ItemImpl) -> syn::Result<TokenStream> {
    let self_ty = block.self_ty.clone();
    let is_generic = has_type_parameters(&block.generics);
    let trait_path = block.trait_.as_ref().map(|(_, path, _)| path.clone());
    let last = trait_path.as_ref().and_then(|path| path.segments.last());
    if let Some(last) = last
        && let Some((module, operator)) = standard_trait(&last.ident.to_string())
    {
        return standard_impl(block, quote!(::core::#module::#last), operator);
    }
    if let Some(last) = last
        && NATIVE_TRAITS.split(' ').any(|name| last.ident == name)
    {
        let message =
            "this standard trait cannot be traced: remove `#[jit]`, and it is called natively";
        return Err(Error::new(last.ident.span(), message));
    }
    let qualified = |ty: &dyn ToTokens| match &trait_path {
        Some(path) => quote!(<#ty as #path>::),
        None => quote!(<#ty>::),
    };
    let owner = Owner {
        name: type_name(&block.self_ty),
        prefix: qualified(&quote!(Self)),
        is_generic,
        is_trait: false,
        operator: None,
    };
    let (mut added, mut entries, mut names) = (Vec::new(), Vec::new(), Vec::new());
    for item in &mut block.items {
        let ImplItem::Fn(method) = item else { continue };
        let arguments = Options::take_from(&mut method.attrs);
        let function = Function::new(&method.sig, Some(&method.block), arguments, &owner)?;
        let twin_path = function.twin_path(owner.prefix.clone());
        added.push(function.twin()?);
        if trait_path.is_none() {
            added.extend(function.finders(&method.vis, &twin_path));
        } else if method.sig.receiver().is_some() {
            added.push(function.reached_by_method_call(&twin_path));
        }
        if !is_generic && !has_type_parameters(&method.sig.generics) {
            entries.push(function.entry(qualified(&self_ty)));
        }
        names.push(method.sig.ident.to_string());
        function.instrument(&mut method.sig, &mut method.block, &twin_path);
    }
    if trait_path.is_some() {
        added.push(quote! {
            fn __holloway_inherits(method: &str) -> bool {
                !(&[#(#names),*] as &[&str]).contains(&method)
            }
        });
    }
    block.items.extend(added.into_iter().map(ImplItem::Verbatim));
    Ok(register(&entries, &block.generics))
}

/// A standard trait has no room for twins, so they go in a private trait beside it.
fn standard_impl(
    block: &mut syn::ItemImpl,
    trait_path: TokenStream,
    operator: Option<(Operator, bool)>,
) -> syn::Result<TokenStream> {
    if has_type_parameters(&block.generics) {
        let message = "a generic `impl` of a standard trait cannot be traced: remove `#[jit]`, and it is called natively";
        return Err(Error::new(block.generics.span(), message));
    }
    let self_ty = block.self_ty.clone();
    let mut qualify = QualifyTypes(trait_path.clone());
    // The codewriter takes `!=` to be the opposite of `==`.
    let has_own_ne = block
        .items
        .iter()
        .any(|item| matches!(item, ImplItem::Fn(method) if method.sig.ident == "ne"));
    let operator = operator.filter(|_| !has_own_ne);
    let (mut twins, mut declarations, mut entries) = (Vec::new(), Vec::new(), Vec::new());
    for item in &mut block.items {
        let ImplItem::Fn(method) = item else { continue };
        let arguments = Options::take_from(&mut method.attrs);

        let prefix = quote!(<Self as #trait_path>::);
        let owner = Owner {
            name: type_name(&block.self_ty),
            prefix,
            is_generic: false,
            is_trait: false,
            operator,
        };
        let mut method = method.clone();
        qualify.visit_impl_item_fn_mut(&mut method);
        let function = Function::new(&method.sig, Some(&method.block), arguments, &owner)?;
        function.refuse_merge_point("a standard trait's method")?;
        twins.push(function.twin()?);
        declarations.push(function.twin_signature());
        entries.push(
            function
                .entry_with(quote!(<#self_ty as #trait_path>::), quote!(<#self_ty as __Twins>::)),
        );
    }
    let (generics, _, where_clause) = block.generics.split_for_impl();
    let entries = register(&entries, &block.generics);
    Ok(quote! {
        #HIDDEN
        const _: () = {
            trait __Twins { #(#declarations;)* }
            impl #generics __Twins for #self_ty #where_clause { #(#twins)* }
            #entries
        };
    })
}

/// `Self::Output` needs its trait named once it has left that trait's `impl`.
struct QualifyTypes(TokenStream);

impl VisitMut for QualifyTypes {
    fn visit_type_path_mut(&mut self, ty: &mut syn::TypePath) {
        let segments: Vec<_> = ty.path.segments.iter().collect();
        if let (None, [first, name]) = (&ty.qself, &segments[..])
            && first.ident == "Self"
        {
            let trait_path = &self.0;
            *ty = parse_quote!(<Self as #trait_path>::#name);
        }
        syn::visit_mut::visit_type_path_mut(self, ty);
    }
}

fn type_name(ty: &syn::Type) -> Option<String> {
    let syn::Type::Path(ty) = ty else { return None };
    Some(ty.path.segments.last()?.ident.to_string())
}

fn trait_definition(definition: &mut syn::ItemTrait) -> syn::Result<TokenStream> {
    let (name, (_, arguments, _)) = (&definition.ident, definition.generics.split_for_impl());
    let prefix = quote!(<Self as #name #arguments>::);
    let owner = Owner {
        name: Some(name.to_string()),
        prefix,
        is_generic: true,
        is_trait: true,
        operator: None,
    };
    // A default body has a twin only for a marked `impl` that is known not to override it.
    let mut added = vec![quote! {
        #HIDDEN fn __holloway_inherits(method: &str) -> bool where Self: Sized { false }
    }];
    for item in &mut definition.items {
        let TraitItem::Fn(method) = item else { continue };
        let arguments = Options::take_from(&mut method.attrs);
        let function = Function::new(&method.sig, method.default.as_ref(), arguments, &owner)?;
        function.refuse_merge_point("a trait's default method")?;
        added.extend(function.trait_items()?);
    }
    definition.items.extend(added.into_iter().map(TraitItem::Verbatim));
    Ok(TokenStream::new())
}
