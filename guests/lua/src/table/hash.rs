//! The hash part, for the keys that are neither fields nor items.
//!
//! A removed entry stays, with nil as its value, so that `next` can go on from its key. If that key would keep much
//! alive, it is *buried*: only its whole hash remains.

use std::cell::Cell;

use holloway::gc::{Array, GcCell, Str, Trace};
use holloway::hint::by_words;
use holloway::{Jit, jit};

use super::chains::{self, Index, Link, hash_of, room_for};
use super::items::position;
use super::resize::MAX_ITEMS;
use super::weak::WeakPart;
use super::{ABSENT, Table};
use crate::value::Value;

/// A removed key of up to so many bytes is not worth burying.
const SHORT_STRING: usize = 64;

#[derive(Clone, Copy, Jit, Trace)]
#[repr(transparent)]
pub struct HashPart(Array<Link<Entry>, Head>);

#[derive(Jit, Trace)]
struct Head {
    index: Index,
    /// Counts the keys that came or were buried. While it stays the same, so does the result of each search.
    version: Cell<usize>,
    may_hold_items: Cell<bool>,
    has_buried: Cell<bool>,
    /// All the entries of a weak table. Its hash part has none, so only a search that fails comes here.
    weak: Option<WeakPart>,
}

#[derive(Clone, Jit, Trace)]
pub struct Entry {
    pub key: GcCell<Value>,
    pub value: GcCell<Value>,
}

#[jit]
impl Table {
    /// For a normalised key that is neither a field nor an item.
    #[inline(always)]
    pub(super) fn get_hashed(self, key: Value) -> Value {
        let Some(hash) = self.0.hash.get() else { return Value::Nil };
        let position = hash.find(key);
        if position < hash.0.len() {
            hash.0[position].entry.value.get()
        } else if hash.0.is_empty() {
            by_words(self.get_weakly(key))
        } else {
            Value::Nil
        }
    }

    #[inline(always)]
    pub(super) fn set_hashed(self, key: Value, value: Value) {
        if !self.replace_hashed(key, value) && !value.is_nil() {
            self.add_hashed(key, value);
        }
    }

    /// Stores a value and says so, unless that takes a new entry in the hash part.
    #[inline(always)]
    pub(super) fn replace_hashed(self, key: Value, value: Value) -> bool {
        let Some(hash) = self.0.hash.get() else { return false };
        let position = hash.find(key);
        if position < hash.0.len() {
            if value.is_nil() {
                hash.remove(position, key);
            } else {
                hash.0[position].entry.value.set(value);
                if let Value::Int(key) = key {
                    self.note_hashed_integer(key);
                }
            }
            true
        } else if hash.0.is_empty() {
            self.set_weakly(key, value);
            true
        } else {
            false
        }
    }

    /// The key that follows the items counts as one of them, for the ceiling.
    #[inline(always)]
    fn note_hashed_integer(self, key: i64) {
        if position(key) == self.0.items.get().len() as u64 {
            self.0.ceiling.set(key as u32);
        }
    }

    #[inline(always)]
    pub(super) fn weak_part(self) -> Option<WeakPart> {
        let hash = self.0.hash.get()?;
        hash.0.head().weak
    }
}

impl Table {
    #[inline(never)]
    pub(super) fn add_hashed(self, key: Value, value: Value) {
        match self.0.hash.get() {
            Some(hash) if hash.revive(key, value) => {}
            Some(hash) if hash.used() < hash.0.len() => hash.push(key, value),
            _ => {
                let least_room = self.reconsider_items(key);
                if let Value::Int(key) = key
                    && position(key) < self.0.items.get().len() as u64
                {
                    return self.set_item(key, value);
                }
                self.hash_part_with_room(1, least_room).push(key, value);
            }
        }
        if let Value::Int(key) = key {
            self.note_hashed_integer(key);
            if position(key) == u64::from(self.0.border.get()) {
                self.raise_border();
            }
        }
    }

    /// Gives it a hash part with room for so many more entries, and none that were removed.
    pub(super) fn hash_part_with_room(self, more: usize, least_room: usize) -> HashPart {
        let old = self.0.hash.get();
        let live = || old.iter().flat_map(HashPart::live_links);
        let hash = HashPart::new(room_for((live().count() + more).max(least_room)), None);
        for link in live() {
            hash.push_hashed(link.hash.get(), link.entry.key.get(), link.entry.value.get());
        }
        self.0.hash.set(Some(hash));
        hash
    }
}

#[jit]
impl HashPart {
    /// The position of a key, or [`ABSENT`].
    #[inline(always)]
    fn find(self, key: Value) -> usize {
        let version = self.0.head().version.get();
        match key {
            Value::Int(int) => find_integer(self, version, int),
            Value::Str(text) => find_string(self, version, text),
            Value::Table(table) => find_table(self, version, table),
            _ => find_other(self, version, key),
        }
    }

    #[inline(always)]
    fn remove(self, position: usize, key: Value) {
        let entry = &self.0[position].entry;
        entry.value.set(Value::Nil);
        if is_worth_burying(key) {
            let head = self.0.head();
            entry.key.set(Value::Cursor(epitaph(key)));
            head.has_buried.set(true);
            head.version.set(head.version.get().wrapping_add(1));
        }
    }

    /// How many entries have been used, with those since removed.
    #[inline(always)]
    pub fn used(self) -> usize {
        self.0.head().index.used()
    }

    /// The position of the first entry from `start` on that has a value, or [`ABSENT`].
    #[jit(read_only)]
    pub fn skip_removed(self, start: usize) -> usize {
        (start..self.used()).find(|&at| !self.entry(at).value.get().is_nil()).unwrap_or(ABSENT)
    }

    #[inline(always)]
    pub fn entry(&self, position: usize) -> &Entry {
        &self.0[position].entry
    }
}

impl HashPart {
    fn new(room: usize, weak: Option<WeakPart>) -> HashPart {
        let vacant = Entry { key: GcCell::new(Value::Nil), value: GcCell::new(Value::Nil) };
        HashPart(chains::new(room, vacant, |index| Head {
            index,
            version: Cell::new(0),
            may_hold_items: Cell::new(false),
            has_buried: Cell::new(false),
            weak,
        }))
    }

    pub fn leading_to(weak: WeakPart) -> HashPart {
        HashPart::new(0, Some(weak))
    }

    /// Whether it has had a key that the items could hold.
    pub fn may_hold_items(self) -> bool {
        self.0.head().may_hold_items.get()
    }

    pub fn keys(&self) -> impl Iterator<Item = Value> {
        self.live_links().map(|link| link.entry.key.get())
    }

    fn live_links(&self) -> impl Iterator<Item = &Link<Entry>> {
        self.0[..self.used()].iter().filter(|link| !link.entry.value.get().is_nil())
    }

    /// Adds a key that it does not have. There must be room.
    #[inline(always)]
    pub fn push(self, key: Value, value: Value) {
        self.push_hashed(hash_of(key) as u32, key, value);
    }

    #[inline(always)]
    fn push_hashed(self, hash: u32, key: Value, value: Value) {
        let head = self.0.head();
        self.fill(head.index.push(&self.0, hash), key, value);
        if matches!(key, Value::Int(key) if position(key) < MAX_ITEMS as u64) {
            head.may_hold_items.set(true);
        }
    }

    #[inline(always)]
    fn fill(self, entry: &Entry, key: Value, value: Value) {
        entry.key.set(key);
        entry.value.set(value);
        self.0.head().version.update(|version| version.wrapping_add(1));
    }

    /// Removes a key, and gives its value.
    pub fn take_integer(self, key: i64) -> Value {
        let Some(link) = self.0.get(self.find(Value::Int(key))) else { return Value::Nil };
        let value = link.entry.value.get();
        link.entry.value.set(Value::Nil);
        value
    }

    /// Gives a buried key its entry back, so that one which comes and goes does not lengthen its chain.
    #[inline(always)]
    fn revive(self, key: Value, value: Value) -> bool {
        let grave = self.0.get(self.find_buried(key));
        grave.inspect(|link| self.fill(&link.entry, key, value)).is_some()
    }

    /// The position of a key, even if it has been removed.
    pub fn place_of(self, key: Value) -> Option<usize> {
        let found = |position| Some(position).filter(|&position| position != ABSENT);
        found(self.find(key)).or_else(|| found(self.find_buried(key)))
    }

    #[inline(always)]
    fn find_buried(self, key: Value) -> usize {
        if !self.0.head().has_buried.get() || !is_worth_burying(key) {
            return ABSENT;
        }
        let sought = epitaph(key);
        self.search(key, |other| matches!(other, Value::Cursor(epitaph) if epitaph == sought))
    }

    #[inline(always)]
    fn search(self, key: Value, is_sought: impl Fn(Value) -> bool) -> usize {
        self.0.head().index.find(&self.0, hash_of(key) as u32, |entry| is_sought(entry.key.get()))
    }
}

#[jit]
#[inline(always)]
fn is_worth_burying(key: Value) -> bool {
    match key {
        Value::Str(text) => text.len() > SHORT_STRING,
        Value::Int(_) | Value::Float(_) | Value::Bool(_) | Value::LightUserData(_) => false,
        _ => true,
    }
}

/// The half of a key's hash that its link does not have.
#[jit(elidable)]
pub fn epitaph(key: Value) -> usize {
    (hash_of(key) >> 32) as usize
}

#[jit(elidable)]
#[inline]
fn find_integer(hash: HashPart, _version: usize, key: i64) -> usize {
    hash.search(Value::Int(key), |other| matches!(other, Value::Int(other) if other == key))
}

#[jit(elidable)]
#[inline]
fn find_string(hash: HashPart, _version: usize, key: Str) -> usize {
    hash.search(Value::Str(key), |other| matches!(other, Value::Str(other) if other == key))
}

#[jit(elidable)]
#[inline]
fn find_table(hash: HashPart, _version: usize, key: Table) -> usize {
    hash.search(Value::Table(key), |other| matches!(other, Value::Table(other) if other == key))
}

#[jit(elidable)]
fn find_other(hash: HashPart, _version: usize, key: Value) -> usize {
    hash.search(key, |other| other.equals(key))
}
