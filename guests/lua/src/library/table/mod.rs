//! The `table` library.

mod list;
mod sort;

use holloway::gc::{Array, Gc, GcCell, Root};
use holloway::jit;
use smallvec::SmallVec;

use self::list::{Access, List};
use super::string::Builder;
use crate::native::Call;
use crate::state::State;
use crate::table::Table;
use crate::unwind::{Outcome, Unwind};
use crate::value::Value;
use crate::values::{MAX_VALUES, Values};

pub fn open(state: Gc<State>) -> Table {
    super::module(
        state,
        &[
            ("concat", concat),
            ("insert", insert),
            ("move", move_range),
            ("pack", pack),
            ("remove", remove),
            ("sort", sort::sort),
            ("unpack", unpack),
        ],
    )
}

#[jit]
#[inline(never)]
fn insert(call: Call) -> Outcome<Values> {
    let list = List::argument(call, 0, Access::All)?;
    let end = list.length()?.wrapping_add(1);
    match call.count() {
        2 => list.set(end, call.get(1))?,
        3 => {
            let key = call.integer(1)?;
            if key.wrapping_sub(1) as u64 >= end as u64 {
                return Err(call.bad_argument(1, "position out of bounds"));
            }
            if key < end {
                // Once the last item has moved, the others can go as a block.
                list.set(end, list.get(end - 1)?)?;
                list.copy_from(list, key, key + 1, end - 1 - key, true)?;
            }
            list.set(key, call.get(2))?;
        }
        _ => return Err(Unwind::library("wrong number of arguments to 'insert'")),
    }
    Ok(Values::none())
}

#[jit]
#[inline(never)]
fn remove(call: Call) -> Outcome<Values> {
    let list = List::argument(call, 0, Access::All)?;
    let length = list.length()?;
    let key = call.integer_or(1, length)?;
    if key != length && key.wrapping_sub(1) as u64 > length as u64 {
        return Err(call.bad_argument(1, "position out of bounds"));
    }
    let removed = list.get(key)?;
    if list.plain().is_some() {
        close_gap(list, key, length)?;
    } else {
        close_gap_keeping(list, key, length, removed)?;
    }
    Ok(Values::one(removed))
}

#[jit]
#[inline(always)]
fn close_gap(list: List, key: i64, length: i64) -> Outcome<()> {
    if key < length {
        list.copy_from(list, key + 1, key, length.wrapping_sub(key), false)?;
    }
    list.set(key.max(length), Value::Nil)
}

fn close_gap_keeping(list: List, key: i64, length: i64, removed: Value) -> Outcome<()> {
    let _removed = list.keep(removed);
    close_gap(list, key, length)
}

fn move_range(call: Call) -> Outcome<Values> {
    let (first, last, to) = (call.integer(1)?, call.integer(2)?, call.integer(3)?);
    let target_index = if call.get(4).is_nil() { 0 } else { 4 };
    let source = List::argument(call, 0, Access::Read)?;
    let target = List::argument(call, target_index, Access::Write)?;
    if first <= last {
        let count = last.checked_sub(first).and_then(|span| span.checked_add(1));
        let count = count.ok_or_else(|| call.bad_argument(2, "too many elements to move"))?;
        if to.checked_add(count - 1).is_none() {
            return Err(call.bad_argument(3, "destination wrap around"));
        }
        let overlaps =
            first < to && to <= last && call.context().equal(source.value, target.value)?;
        target.copy_from(source, first, to, count, overlaps)?;
    }
    Ok(Values::one(target.value))
}

fn concat(call: Call) -> Outcome<Values> {
    let list = List::argument(call, 0, Access::ReadAndMeasure)?;
    let length = list.length()?;
    let separator = call.optional_string(1)?.unwrap_or(call.state.empty_string);
    let (first, last) = (call.integer_or(2, 1)?, call.integer_or(3, length)?);
    let mut text = Builder::new();
    for key in first..=last {
        match list.get(key)? {
            Value::Str(part) => text.push(part.units())?,
            Value::Int(int) => text.push(itoa::Buffer::new().format(int).as_bytes())?,
            item => text.push(item.to_str().ok_or_else(|| not_text(item, key))?.units())?,
        }
        if key != last {
            text.push(separator.units())?;
        }
        list::poll_now_and_then(key);
    }
    Ok(Values::one(Value::Str(text.finish(&call.state))))
}

#[cold]
fn not_text(item: Value, key: i64) -> Unwind {
    let kind = item.kind().name();
    Unwind::library(format!("invalid value ({kind}) at index {key} in table for 'concat'"))
}

#[jit]
#[inline(never)]
fn pack(call: Call) -> Outcome<Values> {
    let table = Table::from_items(&call.state.shapes, &call.arguments);
    table.set_field(call.state.byte_string(b'n'), Value::Int(call.count() as i64));
    Ok(Values::one(Value::Table(table)))
}

#[jit]
#[inline(never)]
fn unpack(call: Call) -> Outcome<Values> {
    let (list, first) = (List::new(call.context(), call.get(0)), call.integer_or(1, 1)?);
    let last = if call.get(2).is_nil() { list.length()? } else { call.integer(2)? };
    if first > last {
        return Ok(Values::none());
    }
    // A list of a known length need not be allocated.
    Ok(match last.wrapping_sub(first) {
        0 => Values::one(list.get(first)?),
        1 if list.plain().is_some() => Values::two(list.get(first)?, list.get(last)?),
        2 if list.plain().is_some() => {
            Values::three(list.get(first)?, list.get(first + 1)?, list.get(last)?)
        }
        _ => unpack_many(list, first, last)?,
    })
}

fn unpack_many(list: List, first: i64, last: i64) -> Outcome<Values> {
    if last.abs_diff(first) >= MAX_VALUES as u64 {
        return Err(Unwind::library("too many results to unpack"));
    }
    let cells = Array::filled((), (last - first) as usize + 1, GcCell::new(Value::Nil));
    let _kept = list.plain().is_none().then(|| Root::new(cells));
    for (cell, key) in cells.iter().zip(first..=last) {
        cell.set(list.get(key)?);
    }
    let values: SmallVec<[Value; 16]> = cells.iter().map(GcCell::get).collect();
    Ok(Values::from_slice(&values))
}
