//! `#[derive(Trace)]`: the code that shows the collector each field of a value.

use proc_macro2::TokenStream;
use quote::{format_ident, quote};
use syn::{Data, DataEnum, DeriveInput, Error, Expr, Fields, Lit, Result, Type, parse_quote};

fn is_skipped(attributes: &[syn::Attribute]) -> Result<bool> {
    let mut skip = false;
    for attribute in attributes.iter().filter(|attribute| attribute.path().is_ident("trace")) {
        attribute.parse_nested_meta(|meta| {
            skip = meta.path.is_ident("skip");
            if skip { Ok(()) } else { Err(meta.error("unknown option: write `skip`")) }
        })?;
    }
    Ok(skip)
}

/// The match arm for a struct or a variant. It adds the types of the traced fields to `traced`.
fn arm<'a>(
    path: TokenStream,
    fields: &'a Fields,
    traced: &mut Vec<&'a Type>,
) -> Result<TokenStream> {
    let members = fields.members();
    let bindings: Vec<_> = (0..fields.len()).map(|index| format_ident!("field{index}")).collect();
    let mut body = TokenStream::new();
    for (index, (field, binding)) in fields.iter().zip(&bindings).enumerate() {
        let ty = &field.ty;
        body.extend(if is_skipped(&field.attrs)? {
            quote!(::holloway::__private::skipped_field_must_be_send::<#ty>(#binding);)
        } else if index + 1 == fields.len() {
            traced.push(ty);
            quote! {
                if <#ty as ::holloway::gc::Trace>::IS_REFERENCE {
                    last = ::holloway::__private::LastReference::at(#binding);
                } else {
                    <#ty as ::holloway::gc::Trace>::trace(#binding, tracer);
                }
            }
        } else {
            traced.push(ty);
            quote!(<#ty as ::holloway::gc::Trace>::trace(#binding, tracer);)
        });
    }
    Ok(quote!(#path { #(#members: ref mut #bindings),* } => { #body }))
}

/// The collector may meet an object that compiled code has only zeroed so far.
fn check_zero_tag(data: &DataEnum) -> Result<()> {
    let is_zero = |value: &Expr| {
        matches!(value, Expr::Lit(literal)
            if matches!(&literal.lit, Lit::Int(number) if number.base10_digits() == "0"))
    };
    let mut values = data.variants.iter().filter_map(|variant| variant.discriminant.as_ref());
    match data.variants.first().and_then(|first| first.discriminant.as_ref()) {
        Some((_, first)) if !values.any(|(_, value)| is_zero(value)) => Err(Error::new_spanned(
            first,
            "a traced enum with fields needs a variant whose discriminant is `0`",
        )),
        _ => Ok(()),
    }
}

pub fn expand(item: DeriveInput) -> Result<TokenStream> {
    if is_skipped(&item.attrs)? {
        return Err(Error::new_spanned(&item.ident, "`#[trace(skip)]` goes on a field"));
    }
    let mut traced = Vec::new();
    let arms = match &item.data {
        Data::Struct(data) => vec![arm(quote!(Self), &data.fields, &mut traced)?],
        Data::Enum(data) => {
            let arms = data.variants.iter().map(|variant| {
                let name = &variant.ident;
                arm(quote!(Self::#name), &variant.fields, &mut traced)
            });
            let arms = arms.collect::<Result<_>>()?;
            if !traced.is_empty() {
                check_zero_tag(data)?;
            }
            arms
        }
        Data::Union(data) => {
            return Err(Error::new_spanned(data.union_token, "a union cannot be traced"));
        }
    };

    let mut generics = item.generics.clone();
    for parameter in generics.type_params_mut() {
        parameter.bounds.push(parse_quote!(::holloway::gc::Trace));
    }
    let (parameters, arguments, bounds) = generics.split_for_impl();
    let name = &item.ident;
    let has_nothing = traced.is_empty();
    let is_reference = match (&item.data, &traced[..]) {
        (Data::Struct(_), [only]) => quote! {
            <#only as ::holloway::gc::Trace>::IS_REFERENCE
                && ::core::mem::size_of::<Self>() == ::core::mem::size_of::<#only>()
        },
        _ => quote!(false),
    };
    Ok(quote! {
        #[automatically_derived]
        unsafe impl #parameters ::holloway::gc::Trace for #name #arguments #bounds {
            const HOLDS_REFERENCES: bool = {
                #[allow(unused_imports)]
                use ::holloway::__private::NoDestructor as _;
                let holds = false #(|| <#traced as ::holloway::gc::Trace>::HOLDS_REFERENCES)*;
                ::core::assert!(
                    !(holds && <::holloway::__private::Destructor<Self>>::EXISTS),
                    "a type that implements `Drop` must hold no heap reference: mark its containers `#[trace(skip)]`, or use a finaliser"
                );
                holds
            };
            const HAS_CELLS: bool = false #(|| <#traced as ::holloway::gc::Trace>::HAS_CELLS)*;
            const IS_REFERENCE: bool = #is_reference;

            #[inline]
            #[allow(unused_variables, unused_mut, unused_assignments, unreachable_code)]
            fn trace(&mut self, tracer: &mut ::holloway::gc::Tracer) {
                if !#has_nothing {
                    let mut last = ::holloway::__private::LastReference::NONE;
                    match *self { #(#arms)* }
                    unsafe { last.trace(tracer) }
                }
            }
        }
    })
}
