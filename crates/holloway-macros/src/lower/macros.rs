//! Macro calls. An attribute sees them unexpanded, so only those with a known meaning are accepted.

use holloway_syntax::ExprKind;
use proc_macro2::TokenStream;
use quote::{quote, quote_spanned};
use syn::parse::ParseStream;
use syn::punctuated::Punctuated;
use syn::spanned::Spanned;
use syn::{Expr, Macro, Result, Token, parse_quote};

use super::expr::last_name;
use super::{Context, Lowered, Lowering, invalid, refuse};

/// For a macro whose arguments are expressions: the position of its format string.
pub fn format_position(name: &str) -> Option<usize> {
    match name {
        "format" | "print" | "println" | "eprint" | "eprintln" | "format_args" => Some(0),
        "panic" | "unreachable" | "todo" | "unimplemented" => Some(0),
        "write" | "writeln" | "assert" | "debug_assert" => Some(1),
        "assert_eq" | "assert_ne" | "debug_assert_eq" | "debug_assert_ne" => Some(2),
        _ => None,
    }
}

pub fn is_constant(name: &str) -> bool {
    [
        "cfg",
        "line",
        "column",
        "file",
        "module_path",
        "concat",
        "stringify",
        "env",
        "option_env",
        "include_str",
        "include_bytes",
    ]
    .contains(&name)
}

pub fn arguments(mac: &Macro) -> Result<Punctuated<Expr, Token![,]>> {
    mac.parse_body_with(Punctuated::parse_terminated)
}

/// `matches!`, as the `match` that it stands for.
pub fn expand_matches(mac: &Macro) -> Result<Expr> {
    mac.parse_body_with(|input: ParseStream| {
        let subject: Expr = input.parse()?;
        input.parse::<Token![,]>()?;
        let pattern = syn::Pat::parse_multi_with_leading_vert(input)?;
        let guard = input
            .parse::<Option<Token![if]>>()?
            .map(|_| input.parse::<Expr>())
            .transpose()?
            .into_iter();
        input.parse::<Option<Token![,]>>()?;
        Ok(parse_quote!(match (#subject) { #pattern #(if #guard)* => true, _ => false }))
    })
}

pub fn unknown(mac: &Macro) -> syn::Error {
    let message = format!(
        "`#[jit]` cannot see what `{}!` expands to: write a function instead, or expand it round the whole `#[jit]` item",
        last_name(&mac.path)
    );
    syn::Error::new(mac.path.span(), message)
}

impl Lowering {
    pub(super) fn macro_call(&mut self, mac: &Macro, context: Context) -> Result<Lowered> {
        let (span, name) = (mac.path.span(), last_name(&mac.path));
        match name.as_str() {
            "loop_header" if self.dispatch.is_some() => {
                Ok(Lowered::new(span, ExprKind::LoopHeader, quote!(())))
            }
            "loop_header" => {
                refuse(span, "`loop_header!()` belongs in the loop that starts with `merge_point!`")
            }
            "merge_point" => refuse(
                span,
                "the function must start here, or with a plain `loop` that starts here, which a `for` or a `while` must become: move what comes first into the caller, and pass its variables as parameters",
            ),
            "matches" => self.expr(&expand_matches(mac)?, context),
            "assert" => self.expr(&assertion(mac)?, context),
            "debug_assert" | "debug_assert_eq" | "debug_assert_ne" => {
                let plain = syn::Ident::new(name.trim_start_matches("debug_"), span);
                let call = Macro { path: plain.into(), ..mac.clone() };
                self.expr(&parse_quote!(if ::core::cfg!(debug_assertions) { #call; }), context)
            }
            name if is_constant(name) => self.constant(mac),
            name if name == "vec" || format_position(name).is_some() => {
                self.outline(&parse_quote!(#mac))
            }
            _ => Err(unknown(mac)),
        }
    }
}

/// `assert!` as a branch, so that only a failure leaves the trace.
fn assertion(mac: &Macro) -> Result<Expr> {
    let (span, mut arguments) = (mac.path.span(), arguments(mac)?.into_iter());
    let condition = arguments.next().ok_or_else(|| invalid(span))?;
    let message: Vec<Expr> = arguments.collect();
    let failure: TokenStream = match message.is_empty() {
        true => {
            // These tokens still have their spacing, which those of `condition` have lost.
            let source = &mac.tokens;
            let text = quote!(::core::concat!("assertion failed: ", ::core::stringify!(#source)));
            quote_spanned!(span=> ::std::panic::panic_any(#text))
        }
        false => quote_spanned!(span=> ::core::panic!(#(#message),*)),
    };
    Ok(parse_quote!(if (#condition) {} else { #failure }))
}
