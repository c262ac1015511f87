//! Keeps the precedence of the expressions that a `macro_rules!` has put into an item.
//!
//! Such a fragment arrives in invisible delimiters, which rustc ignores in a procedural macro's
//! output. With `$e` as `a + b`, the native code for `$e * 2` would come back as `a + b * 2`.

use proc_macro2::{Delimiter, Group, TokenStream, TokenTree};
use syn::Expr;

/// Makes those delimiters visible where they matter.
pub fn parenthesise(tokens: TokenStream) -> TokenStream {
    // A rebuilt stream loses its spacing, which `stringify!` shows.
    if !has_fragment(tokens.clone()) {
        return tokens;
    }
    let rebuild = |token| match token {
        TokenTree::Group(group) if is_loose(&group) => {
            Group::new(Delimiter::Parenthesis, parenthesise(group.stream())).into()
        }
        TokenTree::Group(group) if has_fragment(group.stream()) => {
            let mut rebuilt = Group::new(group.delimiter(), parenthesise(group.stream()));
            rebuilt.set_span(group.span());
            rebuilt.into()
        }
        other => other,
    };
    tokens.into_iter().map(rebuild).collect()
}

fn has_fragment(tokens: TokenStream) -> bool {
    tokens.into_iter().any(|token| {
        matches!(token, TokenTree::Group(group) if is_loose(&group) || has_fragment(group.stream()))
    })
}

/// Whether this is a fragment that its neighbours could pull apart. It may also be a type or a
/// pattern that reads like an expression, where parentheses do no harm.
fn is_loose(group: &Group) -> bool {
    group.delimiter() == Delimiter::None
        && match syn::parse2(group.stream()) {
            // A negative literal may be the end of a range pattern, which takes no parentheses.
            Ok(Expr::Unary(unary)) => !matches!(*unary.expr, Expr::Lit(_)),
            Ok(
                Expr::Binary(_)
                | Expr::Cast(_)
                | Expr::Range(_)
                | Expr::Reference(_)
                | Expr::RawAddr(_)
                | Expr::Struct(_)
                | Expr::Closure(_),
            ) => true,
            _ => false,
        }
}
