//! `%q`: a value as the source text that gives it back.

use super::specification::Specification;
use super::{Fault, ToText, float};
use crate::library::string::Builder;
use crate::unwind::Outcome;
use crate::value::Value;

pub fn write(out: &mut Builder, value: Value, to_text: ToText) -> Result<(), Fault> {
    Ok(match value {
        Value::Str(text) => quote(out, text.units()),
        // In decimal it would be read as a float, and then negated.
        Value::Int(i64::MIN) => out.push(b"0x8000000000000000"),
        Value::Int(integer) => out.push(itoa::Buffer::new().format(integer).as_bytes()),
        Value::Float(f64::INFINITY) => out.push(b"1e9999"),
        Value::Float(f64::NEG_INFINITY) => out.push(b"-1e9999"),
        Value::Float(float) if float.is_nan() => out.push(b"(0/0)"),
        Value::Float(float) => float::write(out, Specification::parse(b"", b'a')?, float),
        Value::Nil | Value::Bool(_) => out.push(to_text(value)?.units()),
        _ => return Err(Fault::Unfit("value has no literal form")),
    }?)
}

fn quote(out: &mut Builder, mut text: &[u8]) -> Outcome<()> {
    out.push(b"\"")?;
    while let Some(at) =
        text.iter().position(|&byte| byte.is_ascii_control() || byte == b'"' || byte == b'\\')
    {
        let (plain, byte, rest) = (&text[..at], text[at], &text[at + 1..]);
        out.push(plain)?;
        out.push(b"\\")?;
        match byte {
            b'"' | b'\\' | b'\n' => out.push(&[byte])?,
            _ if rest.first().is_some_and(u8::is_ascii_digit) => {
                out.push(&[byte / 100, byte / 10 % 10, byte % 10].map(|digit| b'0' + digit))?;
            }
            _ => out.push(itoa::Buffer::new().format(byte).as_bytes())?,
        }
        text = rest;
    }
    out.push(text)?;
    out.push(b"\"")
}
