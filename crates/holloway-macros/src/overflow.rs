//! Whether the crate being compiled checks arithmetic for overflow.

use proc_macro2::TokenStream;
use quote::quote;

/// An expression that is false only if overflow certainly wraps.
///
/// `cfg(overflow_checks)` is unstable, but a macro runs inside the compiler and can read its flags.
/// Where they cannot be read, true is safe: on overflow the graph then runs the native operation.
pub fn may_be_checked() -> TokenStream {
    let flags: Vec<_> =
        std::env::args_os().map(|flag| flag.to_string_lossy().into_owned()).collect();
    let readable = flags.iter().any(|flag| flag == "--crate-name")
        && !flags.iter().any(|flag| flag.starts_with('@'));
    let stated = flags.iter().rev().find_map(|flag| {
        let flag = flag.replace('_', "-");
        let option = flag.trim_start_matches("--codegen=").trim_start_matches("-C");
        let value = option.strip_prefix("overflow-checks")?;
        Some(!matches!(value, "=off" | "=no" | "=n" | "=false"))
    });
    match stated {
        _ if !readable => quote!(true),
        Some(checked) => quote!(#checked),
        None => quote!(::core::cfg!(debug_assertions)),
    }
}
