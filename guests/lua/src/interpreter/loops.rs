//! The two kinds of `for`.
//!
//! A loop over integers keeps the last value of its variable in place of its limit, so it cannot overflow.

use holloway::jit;

use super::frame::{Activation, clear};
use crate::native::Iterator;
use crate::value::Value;

/// Says whether a numeric loop has a first turn, unless its values are unfit.
#[jit]
#[inline(always)]
pub fn begin(frame: &Activation, base: usize) -> Option<bool> {
    let (start, limit, step) = (frame.get(base), frame.get(base + 1), frame.get(base + 2));
    if let (Value::Int(first), Value::Int(step)) = (start, step) {
        if step == 0 {
            return None;
        }
        let limit = match limit {
            Value::Int(limit) => limit,
            _ => match integer_limit(limit.to_float()?, step) {
                Some(limit) => limit,
                None => return Some(false),
            },
        };
        if if step > 0 { first > limit } else { first < limit } {
            return Some(false);
        }
        frame.set(base + 1, Value::Int(last_value(first, limit, step)));
        frame.set(base + 3, start);
        return Some(true);
    }
    let (first, limit, step) = (start.to_float()?, limit.to_float()?, step.to_float()?);
    if step == 0.0 {
        return None;
    }
    frame.set(base, Value::Float(first));
    frame.set(base + 1, Value::Float(limit));
    frame.set(base + 2, Value::Float(step));
    frame.set(base + 3, Value::Float(first));
    // As in PUC Lua, a NaN does not prevent the first turn.
    let is_empty = if step > 0.0 { limit < first } else { first < limit };
    Some(!is_empty)
}

/// The furthest integer that does not pass a limit, if there is any.
#[jit]
fn integer_limit(limit: f64, step: i64) -> Option<i64> {
    if step > 0 {
        if limit >= i64::MIN as f64 { Some(limit.floor() as i64) } else { None }
    } else if limit.is_nan() {
        Some(i64::MIN)
    } else if limit < i64::MAX as f64 {
        Some(limit.ceil() as i64)
    } else {
        None
    }
}

#[jit]
#[inline(always)]
fn last_value(first: i64, limit: i64, step: i64) -> i64 {
    if step == 1 || step == -1 {
        limit
    } else if step > 0 {
        limit.wrapping_sub((limit.wrapping_sub(first) as u64 % step as u64) as i64)
    } else {
        limit.wrapping_add((first.wrapping_sub(limit) as u64 % step.unsigned_abs()) as i64)
    }
}

/// Steps a numeric loop, and says whether it goes on. `known_step` is 0 unless the source spells it out.
#[jit]
#[inline(always)]
pub fn advance(frame: &Activation, base: usize, known_step: i8) -> bool {
    let next = match (frame.get(base), frame.get(base + 1)) {
        (Value::Int(index), Value::Int(last)) if known_step > 0 => {
            if index >= last {
                return false;
            }
            Value::Int(index.wrapping_add(known_step as i64))
        }
        (Value::Int(index), Value::Int(last)) if known_step < 0 => {
            if index <= last {
                return false;
            }
            Value::Int(index.wrapping_add(known_step as i64))
        }
        (Value::Int(index), Value::Int(last)) => match frame.get(base + 2) {
            Value::Int(step) if index != last => Value::Int(index.wrapping_add(step)),
            _ => return false,
        },
        (Value::Float(index), Value::Float(limit)) => {
            let Value::Float(step) = frame.get(base + 2) else { return false };
            let next = index + step;
            let goes_on = if step > 0.0 { next <= limit } else { next >= limit };
            if !goes_on {
                return false;
            }
            Value::Float(next)
        }
        _ => return false,
    };
    frame.set(base, next);
    frame.set(base + 3, next);
    true
}

/// Takes a step of `pairs` or `ipairs` without a call, if it can.
#[jit]
#[inline(always)]
pub fn iterate_table(frame: &Activation, base: usize, variables: usize) -> bool {
    let (Value::Native(function), Value::Table(table)) = (frame.get(base), frame.get(base + 1))
    else {
        return false;
    };
    let (key, value) = match function.iterator {
        Iterator::Next => {
            // Nothing is to be closed, so that slot is free to save a search for the key.
            let cursor = match frame.get(base + 3) {
                Value::Cursor(cursor) => cursor,
                Value::Nil if frame.get(base + 2).is_nil() => 0,
                _ => return false,
            };
            let Some((cursor, key, value)) = table.next_entry(cursor) else {
                frame.set(base + 4, Value::Nil);
                return true;
            };
            frame.set(base + 3, Value::Cursor(cursor));
            (key, value)
        }
        Iterator::NextItem => {
            let Value::Int(last) = frame.get(base + 2) else { return false };
            let value = table.get_item(last.wrapping_add(1));
            if value.is_nil() {
                frame.set(base + 4, Value::Nil);
                return table.index_handler().is_nil();
            }
            (Value::Int(last.wrapping_add(1)), value)
        }
        Iterator::Other => return false,
    };
    frame.set(base + 4, key);
    if variables > 1 {
        frame.set(base + 5, value);
        clear(frame, base + 6, base + 4 + variables);
    }
    true
}
