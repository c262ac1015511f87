//! `format`.

mod float;
mod literal;
mod specification;

use holloway::gc::Str;
use holloway::hint::we_are_jitted;
use holloway::jit;

use super::{Builder, one_string};
use crate::context::Context;
use crate::metamethods::Event;
use crate::native::Call;
use crate::unwind::{Outcome, Unwind};
use crate::value::{List, Value};
use crate::values::Values;
use specification::Specification;

/// The most bytes between a `%` and its conversion.
const MAX_MODIFIERS: usize = 20;
/// Equal strings up to this length have one address, as if they were interned.
const MAX_SHARED_BYTES: usize = 40;

/// Why a conversion failed. Unlike an error about an argument, one is made without a look at the stack.
enum Fault {
    Raised(Unwind),
    /// The argument is missing, or has no such form.
    Unfit(&'static str),
    NotAnInteger,
    NotANumber,
}

impl From<Unwind> for Fault {
    fn from(unwind: Unwind) -> Fault {
        Fault::Raised(unwind)
    }
}

/// Compiled code first tries a call that cannot run Lua code or fail, across which it keeps what it knows.
#[jit]
#[inline(never)]
pub fn format(call: Call) -> Outcome<Values> {
    let template = call.string(0)?;
    if we_are_jitted()
        && let Some(text) = format_plainly(call.context(), template, call.arguments)
    {
        return one_string(text);
    }
    one_string(format_anything(call, template)?)
}

#[jit(read_only)]
fn format_plainly(context: Context, template: Str, arguments: List) -> Option<Str> {
    let to_text = |value| match context.state.metamethod(value, Event::ToString) {
        Value::Nil => Ok(context.to_text(value)?),
        _ => Err(Fault::Unfit("it has a metamethod")),
    };
    let mut out = Builder::small();
    render(&mut out, template.units(), &arguments, &to_text).ok()?;
    Some(out.finish(&context.state))
}

fn format_anything(call: Call, template: Str) -> Outcome<Str> {
    let mut out = Builder::new();
    match render(&mut out, template.units(), &call.arguments, &|value| {
        Ok(call.context().to_text(value)?)
    }) {
        Ok(()) => Ok(out.finish(&call.state)),
        Err((_, Fault::Raised(unwind))) => Err(unwind),
        Err((index, Fault::Unfit(complaint))) => Err(call.bad_argument(index, complaint)),
        Err((index, Fault::NotAnInteger)) if call.get(index).to_float().is_some() => {
            Err(call.bad_argument(index, "number has no integer representation"))
        }
        Err((index, Fault::NotAnInteger | Fault::NotANumber)) => {
            Err(call.wrong_type(index, "number"))
        }
    }
}

/// What `%s` makes of a value.
type ToText<'a> = &'a dyn Fn(Value) -> Result<Str, Fault>;

/// The template is the first of the arguments. A fault comes with the index of the last one that was read.
fn render(
    out: &mut Builder,
    mut template: &[u8],
    arguments: &[Value],
    to_text: ToText,
) -> Result<(), (usize, Fault)> {
    let mut index = 0;
    let mut render_all = || {
        while let Some(escape) = template.iter().position(|&byte| byte == b'%') {
            let (before, after) = (&template[..escape], &template[escape + 1..]);
            out.push(before)?;
            if let Some(rest) = after.strip_prefix(b"%") {
                out.push(b"%")?;
                template = rest;
                continue;
            }
            index += 1;
            let &value = arguments.get(index).ok_or(Fault::Unfit("no value"))?;
            let is_modifier =
                |byte: &&u8| matches!(byte, b'-' | b'+' | b' ' | b'#' | b'.' | b'0'..=b'9');
            let (modifiers, rest) = after.split_at(after.iter().take_while(is_modifier).count());
            if modifiers.len() > MAX_MODIFIERS {
                return Err(Unwind::library("invalid format (too long)").into());
            }
            convert(out, modifiers, rest.first().copied().unwrap_or(0), value, to_text)?;
            template = &rest[1..];
        }
        Ok(out.push(template)?)
    };
    render_all().map_err(|fault| (index, fault))
}

#[inline]
fn convert(
    out: &mut Builder,
    modifiers: &[u8],
    conversion: u8,
    value: Value,
    to_text: ToText,
) -> Result<(), Fault> {
    let specification = || Specification::parse(modifiers, conversion);
    let integer = || value.to_integer().ok_or(Fault::NotAnInteger);
    let float = || value.to_float().ok_or(Fault::NotANumber);
    Ok(match conversion {
        b'd' | b'i' if modifiers.is_empty() => {
            out.push(itoa::Buffer::new().format(integer()?).as_bytes())
        }
        b'd' | b'i' | b'u' | b'o' | b'x' | b'X' => {
            let integer = integer()?;
            specification()?.write_integer(out, integer)
        }
        b'e' | b'E' | b'f' | b'g' | b'G' => {
            let float = float()?;
            float::write(out, specification()?, float)
        }
        b'a' | b'A' => float::write(out, specification()?, float()?),
        b'c' => specification()?.write_text(out, &[integer()? as u8]),
        b'p' => specification()?.write_text(out, address(value).as_bytes()),
        b's' if modifiers.is_empty() => out.push(to_text(value)?.units()),
        b's' => {
            let text = to_text(value)?;
            if text.units().contains(&0) {
                return Err(Fault::Unfit("string contains zeros"));
            }
            specification()?.write_text(out, text.units())
        }
        b'q' if modifiers.is_empty() => return literal::write(out, value, to_text),
        b'q' => Err(Unwind::library("specifier '%q' cannot have modifiers")),
        _ => {
            let conversion: &[u8] = if conversion == 0 { &[] } else { &[conversion] };
            Err(Unwind::library(
                [b"invalid conversion '%", modifiers, conversion, b"' to 'format'"].concat(),
            ))
        }
    }?)
}

fn address(value: Value) -> String {
    let identity = match value {
        Value::Str(text) if text.len() <= MAX_SHARED_BYTES => Some(text.hash_code() as u64),
        _ => value.identity(),
    };
    identity.map_or("(null)".to_owned(), |identity| format!("{identity:#016x}"))
}
