//! Going through a table's entries: the items in order, then the fields, then the hash part.
//!
//! A *cursor* is the position of an entry within its part, plus where that part's cursors start.

use holloway::hint::by_words;
use holloway::jit;

use super::items::position;
use super::resize::MAX_ITEMS;
use super::{ABSENT, Table, normalise};
use crate::value::Value;

const FIELDS: usize = MAX_ITEMS;
const HASHED: usize = FIELDS + (1 << 16);

/// The cursor to go on from, a key and its value.
type Step = (usize, Value, Value);

#[jit]
impl Table {
    /// The first entry at a cursor or after it. The first cursor is 0.
    #[inline(always)]
    pub fn next_entry(self, cursor: usize) -> Option<Step> {
        let items = self.0.items.get();
        if cursor < items.len() {
            let value = items[cursor].get();
            if !value.is_nil() {
                return Some((cursor + 1, Value::Int(cursor as i64 + 1), value));
            }
        }
        let (cursor, key, value) = self.next_scattered(cursor)?;
        Some((cursor, by_words(key), by_words(value)))
    }

    /// It has no loop, so that the tracer follows it. Each gap is passed by a call.
    #[inline(never)]
    fn next_scattered(self, mut cursor: usize) -> Option<Step> {
        if cursor < FIELDS {
            if cursor < self.0.ceiling.get().max(self.0.border.get()) as usize {
                let (items, index) = (self.0.items.get(), self.skip_items(cursor));
                if index < items.len() {
                    return Some((index + 1, Value::Int(index as i64 + 1), items[index].get()));
                }
            }
            cursor = FIELDS;
        }
        if cursor < HASHED {
            if let Some(step) = self.next_field(cursor - FIELDS) {
                return Some(step);
            }
            cursor = HASHED;
        }
        self.next_hashed(cursor - HASHED)
    }

    #[inline(always)]
    fn next_field(self, mut slot: usize) -> Option<Step> {
        let (shape, fields) = (self.0.shape.get(), self.0.fields.get());
        if slot >= shape.count.get() {
            return None;
        }
        let mut value = fields[slot].get();
        if value.is_nil() {
            slot = self.skip_fields(slot);
            value = fields.get(slot)?.get();
        }
        Some((FIELDS + slot + 1, Value::Str(shape.names.get().name(slot)), value))
    }

    #[inline(always)]
    fn next_hashed(self, mut position: usize) -> Option<Step> {
        let hash = self.0.hash.get()?;
        if position >= hash.used() {
            self.weak_part()?;
            return self.next_held_weakly(position);
        }
        let mut value = hash.entry(position).value.get();
        if value.is_nil() {
            position = hash.skip_removed(position);
            if position == ABSENT {
                return None;
            }
            value = hash.entry(position).value.get();
        }
        Some((HASHED + position + 1, hash.entry(position).key.get(), value))
    }

    #[jit(read_only)]
    fn skip_items(self, start: usize) -> usize {
        let items = self.0.items.get();
        (start..self.extent()).find(|&index| !items[index].get().is_nil()).unwrap_or(ABSENT)
    }

    #[jit(read_only)]
    fn skip_fields(self, start: usize) -> usize {
        let fields = self.0.fields.get();
        (start..fields.len()).find(|&slot| !fields[slot].get().is_nil()).unwrap_or(ABSENT)
    }

    #[jit(read_only)]
    #[cold]
    fn next_held_weakly(self, start: usize) -> Option<Step> {
        let part = self.weak_part()?;
        for position in start..part.used() {
            if let Some((key, value)) = part.entry(position) {
                return Some((HASHED + position + 1, key, value));
            }
        }
        None
    }

    /// The cursor to go on from after a key, unless the table does not know it. For nil it is the first.
    #[inline]
    pub fn cursor_after(self, key: Value) -> Option<usize> {
        match normalise(key) {
            Value::Nil => Some(0),
            Value::Int(key) if position(key) < self.0.items.get().len() as u64 => {
                Some(key as usize)
            }
            key => self.search_for_cursor(key),
        }
    }

    #[jit(read_only)]
    fn search_for_cursor(self, key: Value) -> Option<usize> {
        if let Value::Str(name) = key {
            let slot = self.0.shape.get().slot(name);
            if slot != ABSENT {
                return Some(FIELDS + slot + 1);
            }
        }
        let position = match self.weak_part() {
            // It forgets its keys when the last is removed.
            Some(part) if part.used() == 0 => 0,
            Some(part) => part.place_of(key)?,
            None => self.0.hash.get()?.place_of(key)?,
        };
        Some(HASHED + position + 1)
    }
}

impl Table {
    pub fn entries(self) -> impl Iterator<Item = (Value, Value)> {
        std::iter::successors(self.next_entry(0), move |&(cursor, ..)| self.next_entry(cursor))
            .map(|(_, key, value)| (key, value))
    }
}
