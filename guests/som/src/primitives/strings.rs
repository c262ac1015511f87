//! The primitives of `String` and `Symbol`.

use holloway::gc::WideStr;
use holloway::jit;

use super::{Call, Table};
use crate::unwind::{Outcome, Unwind};
use crate::value::Value::{self, Bool, Int};

pub const STRING: Table = &[
    ("=", equals),
    ("length", length),
    ("hashcode", hashcode),
    ("concatenate:", concatenate),
    ("primSubstringFrom:to:", substring),
    ("asSymbol", |call| Ok(Value::Symbol(call.method.universe.intern(call.text(call.receiver)?)))),
    ("isWhiteSpace", |call| is_all(call, char::is_whitespace)),
    ("isLetters", |call| is_all(call, char::is_alphabetic)),
    ("isDigits", |call| is_all(call, |character| character.is_ascii_digit())),
];

pub const SYMBOL: Table = &[("asString", |call| Ok(Value::text(call.text(call.receiver)?)))];

#[jit]
fn equals(call: Call) -> Outcome {
    let text = call.text(call.receiver)?;
    Ok(Bool(matches!(call.first.as_text(), Some(other) if text == other)))
}

#[jit]
fn length(call: Call) -> Outcome {
    Ok(Int(call.text(call.receiver)?.len() as i64))
}

#[jit]
fn hashcode(call: Call) -> Outcome {
    Ok(Int(call.text(call.receiver)?.hash_code() as u32 as i64))
}

#[jit]
fn concatenate(call: Call) -> Outcome {
    Ok(Value::text(call.text(call.receiver)?.concat(call.text(call.first)?)))
}

/// Both ends are included.
#[jit]
fn substring(call: Call) -> Outcome {
    let text = call.text(call.receiver)?;
    let (first, last) = (call.integer(call.first)?, call.integer(call.second)?);
    if first < 1 || last < first - 1 || last > text.len() as i64 {
        return Err(is_no_range(call, first, last, text.len()));
    }
    let part = &text.units()[first as usize - 1..last as usize];
    Ok(if part.len() == 1 { Value::Char(part[0]) } else { Value::String(WideStr::new(part)) })
}

fn is_no_range(call: Call, first: i64, last: i64, length: usize) -> Unwind {
    call.fail(&format!("got the range {first} to {last}, but the length is {length}"))
}

fn is_all(call: Call, test: fn(char) -> bool) -> Outcome {
    let text = call.text(call.receiver)?.to_string();
    Ok(Bool(!text.is_empty() && text.chars().all(test)))
}
