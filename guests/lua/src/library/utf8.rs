//! The `utf8` library. In its lax mode it takes any number below 2^31 for a code point, in up to six bytes.

use holloway::gc::{Gc, GcCell, Str};
use holloway::jit;
use smallvec::SmallVec;

use super::string::{Builder, slice_too_long};
use crate::native::{Builtin, Call, Native};
use crate::state::State;
use crate::table::Table;
use crate::unwind::{Outcome, Unwind};
use crate::value::Value;
use crate::values::{MAX_VALUES, Values};

const INVALID: &str = "invalid UTF-8 code";
const CHARACTER_PATTERN: &[u8] = b"[\0-\x7F\xC2-\xFD][\x80-\xBF]*";
/// The first code point that is too large for a sequence of each length.
const ENDS: [u32; 7] = [0, 1 << 7, 1 << 11, 1 << 16, 1 << 21, 1 << 26, 1 << 31];

pub fn open(state: Gc<State>) -> Table {
    let library = super::module(
        state,
        &[("char", char), ("codepoint", codepoint), ("len", len), ("offset", offset)],
    );
    let steps: [Builtin; 2] = [next_strict, next_lax];
    let codes = Native::closure(codes, &steps.map(|step| GcCell::new(Native::value(step))));
    library.set_field(state.intern("codes"), codes);
    library.set_field(state.intern("charpattern"), Value::string(CHARACTER_PATTERN));
    library
}

#[jit]
#[inline(always)]
fn continues_at(bytes: &[u8], offset: usize) -> bool {
    offset < bytes.len() && bytes[offset] & 0xC0 == 0x80
}

/// The code point at an offset inside a text, and the offset after it.
#[jit]
#[inline(always)]
fn decode(text: Str, offset: usize, is_lax: bool) -> Option<(u32, usize)> {
    let first = text.units()[offset];
    if first < 0x80 {
        Some((first as u32, offset + 1))
    } else {
        decode_sequence(text, offset, is_lax)
    }
}

#[jit(elidable)]
fn decode_sequence(text: Str, offset: usize, is_lax: bool) -> Option<(u32, usize)> {
    let bytes = text.units();
    let length = bytes[offset].leading_ones() as usize;
    if !(2..ENDS.len()).contains(&length) {
        return None;
    }
    let mut code = u32::from(bytes[offset] & (0x7F >> length));
    for next in offset + 1..offset + length {
        if !continues_at(bytes, next) {
            return None;
        }
        code = code << 6 | u32::from(bytes[next] & 0x3F);
    }
    let is_valid = code >= ENDS[length - 1] && (is_lax || std::char::from_u32(code).is_some());
    is_valid.then_some((code, offset + length))
}

fn encode(out: &mut Builder, code: u32) -> Outcome<()> {
    let length = ENDS.partition_point(|&end| end <= code);
    if length == 1 {
        return out.push(&[code as u8]);
    }
    let mut bytes = [5, 4, 3, 2, 1, 0].map(|place| 0x80 | (code >> (6 * place)) as u8 & 0x3F);
    let sequence = &mut bytes[6 - length..];
    sequence[0] |= !(u8::MAX >> length);
    out.push(sequence)
}

/// A position counted from the start. It is 0 for any before that.
#[jit]
#[inline(always)]
fn absolute(position: i64, text: Str) -> i64 {
    if position >= 0 { position } else { (text.len() as i64 + position + 1).max(0) }
}

fn char(call: Call) -> Outcome<Values> {
    let mut out = Builder::new();
    for index in 0..call.count() {
        match i32::try_from(call.integer(index)?) {
            Ok(code @ 0..) => encode(&mut out, code as u32)?,
            _ => return Err(call.bad_argument(index, "value out of range")),
        }
    }
    Ok(Values::one(Value::Str(out.finish(&call.state))))
}

#[jit]
#[inline(never)]
fn codepoint(call: Call) -> Outcome<Values> {
    let text = call.string(0)?;
    let first = absolute(call.integer_or(1, 1)?, text);
    let (last, is_lax) = (absolute(call.integer_or(2, first)?, text), call.get(3).is_true());
    if first < 1 {
        Err(call.bad_argument(1, "out of bounds"))
    } else if last > text.len() as i64 {
        Err(call.bad_argument(2, "out of bounds"))
    } else if first > last {
        Ok(Values::none())
    } else if first == last
        && let Some((code, _)) = decode(text, first as usize - 1, is_lax)
    {
        Ok(Values::one(Value::Int(code as i64)))
    } else {
        decode_all(text, first as usize - 1, last as usize, is_lax)
    }
}

fn decode_all(text: Str, mut offset: usize, end: usize, is_lax: bool) -> Outcome<Values> {
    if end - offset >= MAX_VALUES {
        return Err(slice_too_long());
    }
    let mut codes = SmallVec::<[Value; 16]>::new();
    while offset < end {
        let (code, next) = decode(text, offset, is_lax).ok_or_else(|| Unwind::library(INVALID))?;
        codes.push(Value::Int(code.into()));
        offset = next;
    }
    Ok(Values::from_slice(&codes))
}

fn len(call: Call) -> Outcome<Values> {
    let text = call.string(0)?;
    let (first, last) =
        (absolute(call.integer_or(1, 1)?, text), absolute(call.integer_or(2, -1)?, text));
    if !(1..=text.len() as i64 + 1).contains(&first) {
        return Err(call.bad_argument(1, "initial position out of bounds"));
    } else if last > text.len() as i64 {
        return Err(call.bad_argument(2, "final position out of bounds"));
    }
    let (mut offset, mut count, is_lax) = (first as usize - 1, 0, call.get(3).is_true());
    while offset < last as usize {
        let Some((_, next)) = decode(text, offset, is_lax) else {
            return Ok(Values::two(Value::Nil, Value::Int(offset as i64 + 1)));
        };
        (offset, count) = (next, count + 1);
    }
    Ok(Values::one(Value::Int(count)))
}

fn offset(call: Call) -> Outcome<Values> {
    let (text, count) = (call.string(0)?, call.integer(1)?);
    let (bytes, end) = (text.units(), text.len() as i64 + 1);
    let position = absolute(call.integer_or(2, if count >= 0 { 1 } else { end })?, text);
    if !(1..=end).contains(&position) {
        return Err(call.bad_argument(2, "position out of bounds"));
    }
    let from = position as usize - 1;
    if count != 0 && continues_at(bytes, from) {
        return Err(Unwind::library("initial position is a continuation byte"));
    }
    let is_start = |&offset: &usize| offset == 0 || !continues_at(bytes, offset);
    let skipped = usize::try_from(count.unsigned_abs().saturating_sub(1)).unwrap_or(usize::MAX);
    let found = match count {
        1.. => (from..=bytes.len()).filter(is_start).nth(skipped),
        0 => (0..=from).rfind(is_start),
        ..0 => (0..from).filter(is_start).nth_back(skipped),
    };
    Ok(Values::one(found.map_or(Value::Nil, |offset| Value::Int(offset as i64 + 1))))
}

/// Its upvalues are the strict step and the lax one.
#[jit]
#[inline(never)]
fn codes(call: Call) -> Outcome<Values> {
    let text = call.string(0)?;
    if continues_at(text.units(), 0) {
        return Err(call.bad_argument(0, INVALID));
    }
    Ok(Values::three(call.upvalue(call.get(1).is_true() as usize), Value::Str(text), Value::Int(0)))
}

#[jit]
#[inline(never)]
fn next_strict(call: Call) -> Outcome<Values> {
    next_code(call, false)
}

#[jit]
#[inline(never)]
fn next_lax(call: Call) -> Outcome<Values> {
    next_code(call, true)
}

/// Gives the character after the one that starts at a position.
#[jit]
#[inline]
fn next_code(call: Call, is_lax: bool) -> Outcome<Values> {
    let (text, position) = (call.string(0)?, call.get(1).to_integer().unwrap_or(0) as u64);
    let mut offset = position.min(text.len() as u64) as usize;
    if continues_at(text.units(), offset) {
        offset = next_start(text, offset);
    }
    if offset == text.len() {
        return Ok(Values::none());
    }
    match decode(text, offset, is_lax) {
        Some((code, next)) if !continues_at(text.units(), next) => {
            Ok(Values::two(Value::Int(offset as i64 + 1), Value::Int(code as i64)))
        }
        _ => Err(Unwind::library(INVALID)),
    }
}

#[jit(elidable)]
fn next_start(text: Str, mut offset: usize) -> usize {
    while continues_at(text.units(), offset) {
        offset += 1;
    }
    offset
}
