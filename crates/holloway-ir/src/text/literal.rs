//! Numbers as text. Every constant prints in a form that reads back to the same bits.

use crate::{Const, Kind, Type};

const NAN_BITS_PREFIX: &str = "nan.0x";

/// Reads a constant of type `ty`. An integer may be decimal or `0x` hexadecimal, signed or unsigned.
pub fn parse_number(text: &str, ty: Type) -> Result<Const, String> {
    let constant = match ty.kind() {
        Kind::Float => parse_float(text, ty),
        Kind::Ref if text.eq_ignore_ascii_case("null") => Some(Const::new(ty, 0)),
        Kind::Int | Kind::Ref => parse_integer(text)
            .filter(|value| (-(1 << (ty.bits() - 1))..1 << ty.bits()).contains(value))
            .map(|value| Const::new(ty, value as u64)),
    };
    constant.ok_or_else(|| format!("`{}` is not a valid {ty}", text.escape_debug()))
}

fn parse_integer(text: &str) -> Option<i128> {
    let digits = text.strip_prefix(['-', '+']).unwrap_or(text);
    let magnitude = match digits.strip_prefix("0x").or(digits.strip_prefix("0X")) {
        Some(hex) => u64::from_str_radix(hex, 16).ok()?,
        None => digits.parse().ok()?,
    };
    Some(if text.starts_with('-') { -i128::from(magnitude) } else { magnitude.into() })
}

fn parse_float(text: &str, ty: Type) -> Option<Const> {
    let bits = match (text.strip_prefix(NAN_BITS_PREFIX), ty) {
        (Some(hex), _) => u64::from_str_radix(hex, 16).ok()?,
        (None, Type::F32) => text.parse::<f32>().ok()?.to_bits().into(),
        (None, _) => text.parse::<f64>().ok()?.to_bits(),
    };
    Some(Const::new(ty, bits))
}

/// The type of a literal that nothing else decides.
pub(super) fn natural_type(text: &str) -> Type {
    let digits = text.trim_start_matches(['-', '+']).to_ascii_lowercase();
    if digits == "null" {
        Type::Ref
    } else if !digits.starts_with("0x") && digits.contains(['.', 'e', 'n']) {
        Type::F64
    } else {
        Type::I64
    }
}

/// A constant as a person reads it: integers signed, and every NaN as `nan`.
pub fn format_number(constant: Const) -> String {
    match constant.ty() {
        Type::I32 | Type::I64 => constant.signed().to_string(),
        Type::Ref if constant.bits() == 0 => "null".into(),
        Type::Ref => format!("{:#x}", constant.bits()),
        _ if constant.to_f64().is_nan() => "nan".into(),
        Type::F32 => format!("{:?}", constant.to_f64() as f32),
        Type::F64 => format!("{:?}", constant.to_f64()),
    }
}

/// Like [`format_number`], but keeps the bits of an unusual NaN.
pub(super) fn format_exactly(constant: Const) -> String {
    let text = format_number(constant);
    if text == "nan" && parse_number(&text, constant.ty()) != Ok(constant) {
        return format!("{NAN_BITS_PREFIX}{:x}", constant.bits());
    }
    text
}
