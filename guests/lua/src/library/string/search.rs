//! `find`, `match` and `gmatch`.

use holloway::gc::{Gc, GcCell, Str};
use holloway::hint::we_are_jitted;
use holloway::{Jit, jit};

use super::pattern::{Fault, MAX_KEPT_BYTES, Matcher, Patience, Pattern};
use super::start_offset;
use crate::native::{Call, Native};
use crate::state::State;
use crate::unwind::Outcome;
use crate::value::Value;
use crate::values::Values;

/// How many places that start as a plain text does are tried, before a search that costs more to set up.
const PLAIN_TRIES: usize = 8;

/// The upvalues of the function that `gmatch` gives.
const SUBJECT: usize = 0;
const PATTERN: usize = 1;
const OFFSET: usize = 2;
const HAS_MATCHED: usize = 3;

#[derive(Clone, Copy, Jit)]
struct Search {
    state: Gc<State>,
    subject: Str,
    pattern: Str,
    from: usize,
    purpose: Purpose,
}

#[derive(Clone, Copy, Jit)]
enum Purpose {
    /// The bounds of the match, and its captures.
    Find,
    /// Its captures, or else the whole of it.
    Match,
    /// The same, where the last match ended at the start of the search.
    MatchAgain,
}

#[derive(Clone, Copy, Jit)]
struct Found {
    /// Just nil if nothing matched.
    values: Values,
    end: usize,
}

#[jit]
#[inline(never)]
pub fn find(call: Call) -> Outcome<Values> {
    let Some(search) = read_search(call, Purpose::Find)? else {
        return Ok(Values::one(Value::Nil));
    };
    if !call.get(3).is_true() && has_magic(search.pattern) {
        return Ok(run(search)?.values);
    }
    Ok(match find_plain(search.subject, search.pattern, search.from) {
        Some(start) => Values::two(
            Value::Int(start as i64 + 1),
            Value::Int((start + search.pattern.len()) as i64),
        ),
        None => Values::one(Value::Nil),
    })
}

#[jit]
#[inline(never)]
pub fn first_match(call: Call) -> Outcome<Values> {
    match read_search(call, Purpose::Match)? {
        Some(search) => Ok(run(search)?.values),
        None => Ok(Values::one(Value::Nil)),
    }
}

#[jit]
#[inline(never)]
pub fn gmatch(call: Call) -> Outcome<Values> {
    let (subject, pattern) = (call.string(0)?, call.string(1)?);
    let from = start_offset(call.integer_or(2, 1)?, subject.len());
    Ok(Values::one(new_iterator(subject, pattern, from as i64)))
}

#[jit(read_only)]
fn new_iterator(subject: Str, mut pattern: Str, from: i64) -> Value {
    // An anchor would stop the iteration, so here the sign stands for itself.
    if pattern.units().starts_with(b"^") {
        pattern = Str::from("%").concat(pattern);
    }
    let upvalues = [Value::Str(subject), Value::Str(pattern), Value::Int(from), Value::Bool(false)];
    Native::closure(next_match, &upvalues.map(GcCell::new))
}

#[jit]
#[inline(never)]
fn next_match(call: Call) -> Outcome<Values> {
    let (Value::Str(subject), Value::Str(pattern), Value::Int(from)) =
        (call.upvalue(SUBJECT), call.upvalue(PATTERN), call.upvalue(OFFSET))
    else {
        return Ok(Values::none());
    };
    if from as u64 > subject.len() as u64 {
        return Ok(Values::none());
    }
    let purpose =
        if call.upvalue(HAS_MATCHED).is_true() { Purpose::MatchAgain } else { Purpose::Match };
    let found = run(Search { state: call.state, subject, pattern, from: from as usize, purpose })?;
    if matches!(found.values.packed(), Value::Nil) {
        return Ok(Values::none());
    }
    call.function.upvalues[OFFSET].set(Value::Int(found.end as i64));
    call.function.upvalues[HAS_MATCHED].set(Value::Bool(true));
    Ok(found.values)
}

/// There is none if it would start past the end.
#[jit]
#[inline(always)]
fn read_search(call: Call, purpose: Purpose) -> Outcome<Option<Search>> {
    let (subject, pattern) = (call.string(0)?, call.string(1)?);
    let from = start_offset(call.integer_or(2, 1)?, subject.len());
    if from > subject.len() as u64 {
        return Ok(None);
    }
    Ok(Some(Search { state: call.state, subject, pattern, from: from as usize, purpose }))
}

#[jit(elidable)]
#[inline]
fn has_magic(pattern: Str) -> bool {
    let is_magic = |byte: &u8| {
        matches!(byte, b'^' | b'$' | b'*' | b'+' | b'?' | b'.' | b'(' | b'[' | b'%' | b'-')
    };
    pattern.units().iter().any(is_magic)
}

/// It takes linear time.
#[jit(elidable)]
fn find_plain(subject: Str, text: Str, mut from: usize) -> Option<usize> {
    let (subject, text) = (subject.units(), text.units());
    let Some((&first, others)) = text.split_first() else { return Some(from) };
    for _ in 0..PLAIN_TRIES {
        from += memchr::memchr(first, &subject[from..])? + 1;
        if others.is_empty() || subject[from..].starts_with(others) {
            return Some(from - 1);
        }
    }
    Some(from + memchr::memmem::find(&subject[from..], text)?)
}

/// Compiled code first tries a call that cannot poll or fail, across which it keeps what it knows.
#[jit]
#[inline(always)]
fn run(search: Search) -> Outcome<Found> {
    if we_are_jitted()
        && let Some(found) = run_briefly(search)
    {
        return Ok(found);
    }
    run_to_the_end(search)
}

#[jit(read_only)]
fn run_briefly(search: Search) -> Option<Found> {
    if search.pattern.len() > MAX_KEPT_BYTES {
        return None;
    }
    run_with(search, search.state.patterns.get_short(search.pattern), Patience::Brief).ok()
}

fn run_to_the_end(search: Search) -> Outcome<Found> {
    Ok(run_with(search, search.state.patterns.get(search.pattern)?, Patience::Endless)?)
}

#[inline(always)]
fn run_with(search: Search, pattern: Pattern, patience: Patience) -> Result<Found, Fault> {
    let Search { state, subject, from, purpose, .. } = search;
    let mut matcher = Matcher::new(&pattern, &subject, patience);
    let last_end = matches!(purpose, Purpose::MatchAgain).then_some(from);
    let Some(whole) = matcher.search(from, last_end)? else {
        return Ok(Found { values: Values::one(Value::Nil), end: from });
    };
    let (first, last) = (Value::Int(whole.start as i64 + 1), Value::Int(whole.end as i64));
    let end = whole.end;
    let values = match (purpose, matcher.capture_count()) {
        (Purpose::Find, 0) => Values::two(first, last),
        (Purpose::Find, _) => matcher.with_captures(&state, &[first, last], Values::from_slice)?,
        (_, 0) => Values::one(Value::Str(state.string(&subject.units()[whole]))),
        (_, 1) => Values::one(matcher.capture_value(&state, 0)?),
        _ => matcher.with_captures(&state, &[], Values::from_slice)?,
    };
    Ok(Found { values, end })
}
