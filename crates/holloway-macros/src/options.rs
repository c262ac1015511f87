//! The arguments of `#[jit(...)]`.

use holloway_syntax::{Intrinsic, Treatment};
use proc_macro2::TokenStream;
use syn::parse::Parser;

/// How one function is to be treated.
pub struct Options {
    pub treatment: Treatment,
    pub look_inside_if: Option<syn::Expr>,
}

const TREATMENTS: [(&str, Treatment); 5] = [
    ("unroll_safe", Treatment::Unroll),
    ("dont_look_inside", Treatment::Opaque),
    ("read_only", Treatment::ReadOnly),
    ("loop_invariant", Treatment::LoopInvariant),
    ("elidable", Treatment::Elidable),
];

impl Options {
    pub fn parse(arguments: TokenStream) -> syn::Result<Options> {
        let mut options = Options { treatment: Treatment::Default, look_inside_if: None };
        let parser = syn::meta::parser(|meta| {
            if options.treatment != Treatment::Default {
                return Err(meta.error("a function takes one `#[jit]` option: remove this one"));
            }
            if meta.path.is_ident("look_inside_if") {
                options.look_inside_if = Some(meta.value()?.parse()?);
                options.treatment = Treatment::Unroll;
            } else if meta.path.is_ident("__intrinsic") {
                let name: syn::Ident = meta.value()?.parse()?;
                let found = Intrinsic::named(&name.to_string());
                options.treatment =
                    Treatment::Intrinsic(found.ok_or_else(|| meta.error("unknown"))?);
            } else {
                let found = TREATMENTS.iter().find(|(name, _)| meta.path.is_ident(name));
                let names = TREATMENTS.map(|(name, _)| name).join(", ");
                let unknown =
                    || meta.error(format!("unknown option: write {names} or look_inside_if = …"));
                options.treatment = found.ok_or_else(unknown)?.1;
            }
            Ok(())
        });
        parser.parse2(arguments)?;
        Ok(options)
    }

    /// Removes a method's own `#[jit(...)]`, and gives its arguments.
    pub fn take_from(attributes: &mut Vec<syn::Attribute>) -> TokenStream {
        let is_jit =
            |a: &mut syn::Attribute| a.path().segments.last().is_some_and(|s| s.ident == "jit");
        let lists =
            attributes.extract_if(.., is_jit).filter_map(|attribute| match attribute.meta {
                syn::Meta::List(list) => Some(list.tokens),
                _ => None,
            });
        quote::quote!(#(#lists),*)
    }

    /// Whether the body becomes a graph, and so must keep to the subset.
    pub fn has_graph(&self) -> bool {
        matches!(self.treatment, Treatment::Default | Treatment::Unroll)
    }
}
