//! `#[cfg]` inside an item, which reaches an attribute macro undecided.
//!
//! The macro hands the item back twice, under the condition and under its negation. rustc expands
//! only the copy that applies, so the work stays linear in the count of conditions.

use proc_macro2::{Delimiter, Group, TokenStream, TokenTree};
use quote::{ToTokens, quote};
use syn::visit_mut::{self, VisitMut};

/// Both copies of `item`, if it has an undecided condition.
pub fn fork(arguments: &TokenStream, item: &TokenStream) -> Option<TokenStream> {
    let condition = first_condition(item.clone())?;
    let text = condition.to_string();
    let with = decide(item.clone(), &text, &quote!());
    let without = decide(item.clone(), &text, &quote!(#[cfg(false)]));
    Some(quote! {
        #[cfg(#condition)] #[::holloway::jit(#arguments)] #with
        #[cfg(not(#condition))] #[::holloway::jit(#arguments)] #without
    })
}

/// The condition, if `tokens` start with `#[cfg(condition)]`.
fn condition_at(tokens: &[TokenTree]) -> Option<TokenStream> {
    let [TokenTree::Punct(hash), TokenTree::Group(attribute), ..] = tokens else { return None };
    let is_attribute = hash.as_char() == '#' && attribute.delimiter() == Delimiter::Bracket;
    let list: syn::MetaList = is_attribute.then(|| syn::parse2(attribute.stream()).ok())??;
    list.path.is_ident("cfg").then_some(list.tokens)
}

fn first_condition(tokens: TokenStream) -> Option<TokenStream> {
    let tokens: Vec<_> = tokens.into_iter().collect();
    (0..tokens.len()).find_map(|index| match &tokens[index] {
        TokenTree::Group(group) => first_condition(group.stream()),
        _ => condition_at(&tokens[index..]).filter(|condition| condition.to_string() != "false"),
    })
}

fn decide(tokens: TokenStream, condition: &str, replacement: &TokenStream) -> TokenStream {
    let tokens: Vec<_> = tokens.into_iter().collect();
    let mut decided = TokenStream::new();
    let mut rest = &tokens[..];
    while let [first, tail @ ..] = rest {
        if condition_at(rest).is_some_and(|found| found.to_string() == condition) {
            decided.extend(replacement.clone());
            rest = &tail[1..];
            continue;
        }
        match first {
            TokenTree::Group(group) if first_condition(group.stream()).is_some() => {
                let mut inner =
                    Group::new(group.delimiter(), decide(group.stream(), condition, replacement));
                inner.set_span(group.span());
                inner.to_tokens(&mut decided);
            }
            other => other.to_tokens(&mut decided),
        }
        rest = tail;
    }
    decided
}

/// Removes all that [`fork`] switched off.
pub fn strip(item: &mut syn::Item) {
    Strip.visit_item_mut(item);
}

fn is_on(node: &impl ToTokens) -> bool {
    let tokens: Vec<_> = node.to_token_stream().into_iter().collect();
    let is_attribute =
        |pair: &&[TokenTree]| matches!(&pair[0], TokenTree::Punct(p) if p.as_char() == '#');
    tokens.chunks(2).take_while(is_attribute).all(|attribute| condition_at(attribute).is_none())
}

struct Strip;

macro_rules! strip_lists {
    ($($visit:ident $node:ident $list:ident,)*) => {$(
        fn $visit(&mut self, node: &mut syn::$node) {
            if !node.$list.iter().all(is_on) {
                node.$list = std::mem::take(&mut node.$list).into_iter().filter(is_on).collect();
            }
            visit_mut::$visit(self, node);
        }
    )*};
}

impl VisitMut for Strip {
    strip_lists! {
        visit_item_impl_mut ItemImpl items,
        visit_item_trait_mut ItemTrait items,
        visit_signature_mut Signature inputs,
        visit_block_mut Block stmts,
        visit_expr_match_mut ExprMatch arms,
        visit_expr_struct_mut ExprStruct fields,
        visit_expr_array_mut ExprArray elems,
        visit_expr_tuple_mut ExprTuple elems,
        visit_expr_call_mut ExprCall args,
        visit_expr_method_call_mut ExprMethodCall args,
        visit_pat_struct_mut PatStruct fields,
    }
}
