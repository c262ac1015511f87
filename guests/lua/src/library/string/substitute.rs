//! `gsub`.

use super::Builder;
use super::pattern::{Capture, Fault, Matcher, Patience};
use crate::native::Call;
use crate::unwind::{Outcome, Unwind};
use crate::value::Value;
use crate::values::Values;

pub fn gsub(call: Call) -> Outcome<Values> {
    let (subject, source) = (call.string(0)?, call.string(1)?);
    let (bytes, limit) = (subject.units(), call.integer_or(3, i64::MAX)?);
    let replacement = call.get(2).to_str().map_or(call.get(2), Value::Str);
    if !matches!(replacement, Value::Str(_) | Value::Table(_)) && !replacement.is_function() {
        return Err(call.wrong_type(2, "string/function/table"));
    }
    let pattern = call.state.patterns.get(source)?;
    let mut matcher = Matcher::new(&pattern, &subject, Patience::Endless);
    let mut out = Builder::new();
    // How much of the subject `out` stands for, once anything has been replaced.
    let mut copied = None;
    let (mut count, mut last_end) = (0, None);
    while count < limit
        && let Some(found) = matcher.search(last_end.unwrap_or(0), last_end)?
    {
        (count, last_end) = (count + 1, Some(found.end));
        let (before, whole) = (&bytes[copied.unwrap_or(0)..found.start], &bytes[found]);
        if let Value::Str(template) = replacement {
            out.push(before)?;
            expand(&mut out, template.units(), &matcher, whole)?;
            copied = last_end;
        } else if let value = look_up(call, replacement, &matcher, whole)?
            && value.is_true()
        {
            let text = value.to_str().ok_or_else(|| bad_replacement(value))?;
            out.push(before)?;
            out.push(text.units())?;
            copied = last_end;
        }
        if matcher.is_anchored() {
            break;
        }
    }
    let result = match copied {
        Some(copied) => out.push(&bytes[copied..]).map(|()| out.finish(&call.state))?,
        None => subject,
    };
    Ok(Values::two(Value::Str(result), Value::Int(count)))
}

/// What a table or a function has for a match.
fn look_up(call: Call, replacement: Value, matcher: &Matcher, whole: &[u8]) -> Outcome {
    let (context, state) = (call.context(), &*call.state);
    let ask = |arguments: &[Value]| context.call(replacement, arguments).map(Values::first);
    let first = match matcher.capture_count() {
        0 => Value::Str(state.string(whole)),
        2.. if replacement.is_function() => return matcher.with_captures(state, &[], ask)?,
        _ => matcher.capture_value(state, 0)?,
    };
    if replacement.is_function() { ask(&[first]) } else { context.index(replacement, first) }
}

/// Writes a template, with captures in place of `%0` to `%9`.
fn expand(out: &mut Builder, mut template: &[u8], matcher: &Matcher, whole: &[u8]) -> Outcome<()> {
    while let Some(escape) = template.iter().position(|&byte| byte == b'%') {
        out.push(&template[..escape])?;
        match template.get(escape + 1) {
            Some(b'%') => out.push(b"%")?,
            Some(b'0') => out.push(whole)?,
            Some(b'1') if matcher.capture_count() == 0 => out.push(whole)?,
            Some(digit @ b'1'..=b'9') => write_capture(out, matcher, digit - b'0')?,
            _ => return Err(Unwind::library("invalid use of '%' in replacement string")),
        }
        template = &template[escape + 2..];
    }
    out.push(template)
}

fn write_capture(out: &mut Builder, matcher: &Matcher, number: u8) -> Outcome<()> {
    if usize::from(number) > matcher.capture_count() {
        return Err(Fault::NoSuchCapture(number).into());
    }
    match matcher.capture(usize::from(number) - 1)? {
        Capture::Text(text) => out.push(text),
        Capture::Position(position) => out.push(itoa::Buffer::new().format(position).as_bytes()),
    }
}

#[cold]
fn bad_replacement(value: Value) -> Unwind {
    Unwind::library(format!("invalid replacement value (a {})", value.kind().name()))
}
