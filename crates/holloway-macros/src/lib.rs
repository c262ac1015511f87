//! `#[jit]` and the derives. **Internal**: use them through `holloway`, which documents them.
//!
//! `#[jit]` leaves a function as it is and adds a *twin*: a constant that holds the function's syntax
//! tree and a table of *sites*. A site is a type, or a small closure in the user's own syntax that
//! performs one operation natively. The macro knows no types. It learns them by emitting a copy of
//! the body that never runs, with a probe round each operand, and letting rustc infer the probes.
//!
//! | Module | Job |
//! |---|---|
//! | `item` | what each kind of item expands to |
//! | `twin` | one function's twin, and the ways in which callers find it |
//! | `lower` | a body, to its tree, its sites and its probed copy |
//! | `portal` | the counters in the native code of a function with a merge point |
//! | `options`, `cfg`, `overflow` | the attribute's arguments, and the build's settings |
//! | `fragments` | the precedence of expressions that `macro_rules!` put in |
//! | `derive` | descriptions of structs and enums |
//! | `trace` | `#[derive(Trace)]` |

#![forbid(unsafe_code)]

mod cfg;
mod derive;
mod fragments;
mod item;
mod lower;
mod options;
mod overflow;
mod portal;
mod trace;
mod twin;

use proc_macro::TokenStream;

/// Makes a function, an `impl` block or a trait visible to the JIT.
#[proc_macro_attribute]
pub fn jit(arguments: TokenStream, item: TokenStream) -> TokenStream {
    item::expand(arguments.into(), item.into()).into()
}

/// Describes a struct or an enum to the JIT.
#[proc_macro_derive(Jit, attributes(jit))]
pub fn derive_jit(item: TokenStream) -> TokenStream {
    syn::parse(item).and_then(derive::expand).unwrap_or_else(syn::Error::into_compile_error).into()
}

/// Shows the collector the fields of a struct or an enum.
#[proc_macro_derive(Trace, attributes(trace))]
pub fn derive_trace(item: TokenStream) -> TokenStream {
    syn::parse(item).and_then(trace::expand).unwrap_or_else(syn::Error::into_compile_error).into()
}
