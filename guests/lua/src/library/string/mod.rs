//! The `string` library, and the metatable of strings.

mod arithmetic;
mod builder;
mod format;
mod pack;
mod pattern;
mod search;
mod substitute;

use holloway::gc::{Array, Gc, Str, make_room};
use holloway::jit;

use crate::metamethods::{Event, set_metatable};
use crate::native::Call;
use crate::state::State;
use crate::table::Table;
use crate::unwind::{Outcome, Unwind};
use crate::value::{List, Value};
use crate::values::{MAX_VALUES, Values};

pub use builder::Builder;
pub use pattern::Patterns;

/// The longest result of `rep` or `packsize`.
const MAX_SIZE: usize = i32::MAX as usize;
/// So many bytes may be allocated without asking whether they fit the heap's limit.
const SMALL_SIZE: usize = 1 << 15;

pub fn open(state: Gc<State>) -> Table {
    let library = super::module(
        state,
        &[
            ("byte", byte),
            ("char", char),
            ("dump", dump),
            ("find", search::find),
            ("format", format::format),
            ("gmatch", search::gmatch),
            ("gsub", substitute::gsub),
            ("len", len),
            ("lower", lower),
            ("match", search::first_match),
            ("pack", pack::pack),
            ("packsize", pack::packsize),
            ("rep", rep),
            ("reverse", reverse),
            ("sub", sub),
            ("unpack", pack::unpack),
            ("upper", upper),
        ],
    );
    let metatable = super::module(state, arithmetic::METAMETHODS);
    metatable.set_field(state.event_name(Event::Index), Value::Table(library));
    set_metatable(state, Value::Str(state.empty_string), Some(metatable));
    library
}

/// The offset at which a range starts, given its first position. It may be past the end.
#[jit]
#[inline(always)]
fn start_offset(position: i64, length: usize) -> u64 {
    if position > 0 {
        position as u64 - 1
    } else if position < 0 {
        (length as i64 + position).max(0) as u64
    } else {
        0
    }
}

/// The bytes between two positions, both included. Negative ones count from the end.
#[jit]
#[inline(always)]
fn between(bytes: &[u8], first: i64, last: i64) -> &[u8] {
    let length = bytes.len() as i64;
    let end = if last >= 0 { last.min(length) } else { (length + last + 1).max(0) };
    &bytes[start_offset(first, bytes.len()).min(end as u64) as usize..end as usize]
}

#[jit]
#[inline(always)]
fn one_string(text: Str) -> Outcome<Values> {
    Ok(Values::one(Value::Str(text)))
}

#[jit]
#[inline(never)]
fn len(call: Call) -> Outcome<Values> {
    Ok(Values::one(Value::Int(call.string(0)?.len() as i64)))
}

#[jit]
#[inline(never)]
fn sub(call: Call) -> Outcome<Values> {
    let (text, first, last) = (call.string(0)?, call.integer(1)?, call.integer_or(2, -1)?);
    let bytes = text.units();
    let offset = first.wrapping_sub(1) as u64;
    if first == last && offset < bytes.len() as u64 {
        return one_string(call.state.byte_string(bytes[offset as usize]));
    }
    one_string(call.state.string(between(bytes, first, last)))
}

#[jit]
#[inline(never)]
fn byte(call: Call) -> Outcome<Values> {
    let (text, first) = (call.string(0)?, call.integer_or(1, 1)?);
    let (bytes, last) = (text.units(), call.integer_or(2, first)?);
    let offset = first.wrapping_sub(1) as u64;
    if first == last && offset < bytes.len() as u64 {
        return Ok(Values::one(code(bytes[offset as usize])));
    }
    let bytes = between(bytes, first, last);
    Ok(match bytes.len() {
        0 => Values::none(),
        1 => Values::one(code(bytes[0])),
        2 => Values::two(code(bytes[0]), code(bytes[1])),
        3 => Values::three(code(bytes[0]), code(bytes[1]), code(bytes[2])),
        4 => {
            let four = [code(bytes[0]), code(bytes[1]), code(bytes[2]), code(bytes[3])];
            Values::from_list(Array::of((), four))
        }
        count if count < MAX_VALUES => codes(bytes),
        _ => return Err(slice_too_long()),
    })
}

#[jit]
#[inline(always)]
fn code(byte: u8) -> Value {
    Value::Int(byte as i64)
}

#[jit(read_only)]
fn codes(bytes: &[u8]) -> Values {
    let codes: smallvec::SmallVec<[Value; 16]> = bytes.iter().map(|&byte| code(byte)).collect();
    Values::from_slice(&codes)
}

#[cold]
pub fn slice_too_long() -> Unwind {
    Unwind::library("stack overflow (string slice too long)")
}

#[jit(look_inside_if = call.count() <= 8)]
#[inline(never)]
fn char(call: Call) -> Outcome<Values> {
    for index in 0..call.count() {
        if call.integer(index)? as u64 > u8::MAX as u64 {
            return Err(call.bad_argument(index, "value out of range"));
        }
    }
    if call.count() == 1 {
        one_string(call.state.byte_string(call.integer(0)? as u8))
    } else {
        one_string(from_codes(call.arguments))
    }
}

#[jit(read_only)]
fn from_codes(codes: List) -> Str {
    Str::build(codes.len(), |bytes| {
        for (byte, code) in bytes.iter_mut().zip(codes.iter()) {
            *byte = code.to_integer().expect("the codes were checked") as u8;
        }
    })
}

#[jit]
#[inline(never)]
fn lower(call: Call) -> Outcome<Values> {
    one_string(in_lower_case(call.state, call.string(0)?))
}

#[jit(read_only)]
fn in_lower_case(state: Gc<State>, text: Str) -> Str {
    map_bytes(state, text, u8::to_ascii_lowercase)
}

#[jit]
#[inline(never)]
fn upper(call: Call) -> Outcome<Values> {
    one_string(in_upper_case(call.state, call.string(0)?))
}

#[jit(read_only)]
fn in_upper_case(state: Gc<State>, text: Str) -> Str {
    map_bytes(state, text, u8::to_ascii_uppercase)
}

fn map_bytes(state: Gc<State>, text: Str, map: impl Fn(&u8) -> u8) -> Str {
    match text.units() {
        [byte] => state.byte_string(map(byte)),
        from => Str::build(from.len(), |to| {
            to.iter_mut().zip(from).for_each(|(to, from)| *to = map(from));
        }),
    }
}

#[jit]
#[inline(never)]
fn reverse(call: Call) -> Outcome<Values> {
    one_string(reversed(call.string(0)?))
}

#[jit(read_only)]
fn reversed(text: Str) -> Str {
    Str::build(text.len(), |bytes| {
        bytes.copy_from_slice(text.units());
        bytes.reverse();
    })
}

#[jit]
#[inline(never)]
fn rep(call: Call) -> Outcome<Values> {
    let (text, count) = (call.string(0)?, call.integer(1)?);
    let separator = call.optional_string(2)?.unwrap_or(call.state.empty_string);
    let period = text.len() as u64 + separator.len() as u64;
    let size = period.saturating_mul(count.max(0) as u64);
    if size == 0 {
        return one_string(call.state.empty_string);
    } else if size > MAX_SIZE as u64 {
        return Err(Unwind::library("resulting string too large"));
    } else if size > SMALL_SIZE as u64 && !make_room(size as usize) {
        return Err(Unwind::out_of_memory());
    }
    one_string(repeated(text, separator, size as usize - separator.len()))
}

/// The first `length` bytes of the two strings in turn, from the first whole `text` on.
#[jit(read_only)]
fn repeated(text: Str, separator: Str, length: usize) -> Str {
    let mut filled = text.len() + separator.len();
    if length == text.len() {
        return text;
    }
    Str::build(length, |bytes| {
        if let ([byte], []) = (text.units(), separator.units()) {
            return bytes.fill(*byte);
        }
        bytes[..text.len()].copy_from_slice(text.units());
        bytes[text.len()..filled].copy_from_slice(separator.units());
        while filled < length {
            let count = filled.min(length - filled);
            bytes.copy_within(..count, filled);
            filled += count;
        }
    })
}

fn dump(call: Call) -> Outcome<Values> {
    let Value::Closure(closure) = call.function(0)? else {
        return Err(Unwind::library("unable to dump given function"));
    };
    let chunk = holloway_lua_compiler::dump(&closure.head().function, call.get(1).is_true());
    one_string(Str::new(&chunk))
}
