//! Tables with weak keys or values. All their entries are in one part, which no other table pays for.

use std::cell::Cell;

use holloway::gc::{Array, Ephemeron, GcCell, Trace, Weak};
use holloway::{Jit, jit};

use super::chains::{self, Index, Link, hash_of, room_for};
use super::hash::{HashPart, epitaph};
use super::items::UNKNOWN_BORDER;
use super::shape::{Kind, Layout, weak_shape};
use super::{ABSENT, Table, nil_cells};
use crate::value::Value;

#[derive(Clone, Copy, PartialEq, Eq, Trace)]
pub struct Mode {
    weak_keys: bool,
    weak_values: bool,
}

impl Mode {
    /// What a value of `__mode` asks for, if that is any weakness.
    pub fn spelled_by(mode: Value) -> Option<Mode> {
        let Value::Str(text) = mode else { return None };
        let (weak_keys, weak_values) = (text.units().contains(&b'k'), text.units().contains(&b'v'));
        (weak_keys || weak_values).then_some(Mode { weak_keys, weak_values })
    }
}

#[derive(Clone, Copy, Jit, Trace)]
#[repr(transparent)]
pub struct WeakPart(Array<Link<Entry>, Head>);

#[derive(Jit, Trace)]
#[jit(opaque)]
struct Head {
    index: Index,
    mode: Mode,
    /// Where a live entry was last found.
    witness: Cell<u32>,
}

#[derive(Clone, Jit, Trace)]
#[jit(opaque)]
struct Entry {
    hold: GcCell<Hold>,
    /// With its link's hash, this tells which key it has or had.
    epitaph: Cell<u32>,
}

/// A key and a value. A weak value is cleared before finalisers run, and a weak key only after.
#[derive(Clone, Copy, Trace)]
enum Hold {
    Nothing,
    Strong(Value, Value),
    WeakKey(Ephemeron<Value, Value>),
    /// For a key that refers to no object.
    WeakValue(Value, Weak<Value>),
    /// From the value to the key, which it keeps alive no longer than itself.
    KeyOfWeakValue(Ephemeron<Value, Value>, Weak<Value>),
    WeakBoth(Ephemeron<Value, Weak<Value>>),
}

impl Hold {
    fn new(mode: Mode, key: Value, value: Value) -> Hold {
        match (mode.weak_keys && is_object(key), mode.weak_values && is_object(value)) {
            _ if value.is_nil() => Hold::Nothing,
            (false, false) => Hold::Strong(key, value),
            (true, false) => Hold::WeakKey(Ephemeron::new(key, value)),
            (false, true) if matches!(key, Value::Str(text) if text.len() > LONG_STRING) => {
                Hold::KeyOfWeakValue(Ephemeron::new(value, key), Weak::new(value))
            }
            (false, true) => Hold::WeakValue(key, Weak::new(value)),
            (true, true) => Hold::WeakBoth(Ephemeron::new(key, Weak::new(value))),
        }
    }

    fn get(self) -> Option<(Value, Value)> {
        match self {
            Hold::Nothing => None,
            Hold::Strong(key, value) => Some((key, value)),
            Hold::WeakKey(pair) => pair.get(),
            Hold::WeakValue(key, value) => Some((key, value.get()?)),
            Hold::KeyOfWeakValue(pair, value) => Some((pair.get()?.1, value.get()?)),
            Hold::WeakBoth(pair) => pair.get().and_then(|(key, value)| Some((key, value.get()?))),
        }
    }
}

/// A key of more bytes is worth freeing along with its weak value.
const LONG_STRING: usize = 64;

/// Strings count as values, and so do library functions without upvalues.
fn is_object(value: Value) -> bool {
    match value {
        Value::Table(_) | Value::Closure(_) | Value::UserData(_) | Value::Thread(_) => true,
        Value::Native(function) => !function.upvalues.is_empty(),
        _ => false,
    }
}

impl WeakPart {
    fn new(mode: Mode, room: usize) -> WeakPart {
        let vacant = Entry { hold: GcCell::new(Hold::Nothing), epitaph: Cell::new(0) };
        WeakPart(chains::new(room, vacant, |index| Head { index, mode, witness: Cell::new(0) }))
    }

    pub fn used(self) -> usize {
        self.0.head().index.used()
    }

    pub fn entry(self, position: usize) -> Option<(Value, Value)> {
        self.0[position].entry.hold.get().get()
    }

    /// The position of a key, even if it has been removed.
    pub fn place_of(self, key: Value) -> Option<usize> {
        let (index, hash) = (&self.0.head().index, hash_of(key));
        let position = match self.find(key, hash) {
            ABSENT => index.find(&self.0, hash as u32, |entry| {
                entry.epitaph.get() == (hash >> 32) as u32 && entry.hold.get().get().is_none()
            }),
            position => position,
        };
        (position != ABSENT).then_some(position)
    }

    fn find(self, key: Value, hash: u64) -> usize {
        self.0.head().index.find(&self.0, hash as u32, |entry| {
            entry.hold.get().get().is_some_and(|(other, _)| other.equals(key))
        })
    }

    fn push(self, key: Value, hold: Hold) {
        let entry = self.0.head().index.push(&self.0, hash_of(key) as u32);
        entry.hold.set(hold);
        entry.epitaph.set(epitaph(key) as u32);
    }

    /// No count would do, as the collector clears entries unseen. It mostly takes one look, at the last witness.
    fn is_empty(self) -> bool {
        let witness = &self.0.head().witness;
        let start = witness.get() as usize;
        let live = (start..self.used()).chain(0..start).find(|&at| self.entry(at).is_some());
        live.inspect(|&at| witness.set(at as u32)).is_none()
    }

    /// A copy of its live entries, with room for more.
    fn rebuilt(self) -> WeakPart {
        let holds = || self.0.iter().map(|link| link.entry.hold.get());
        let live = || holds().filter_map(|hold| Some((hold.get()?.0, hold)));
        let part = WeakPart::new(self.0.head().mode, room_for(live().count() + 1));
        live().for_each(|(key, hold)| part.push(key, hold));
        part
    }
}

#[jit]
impl Table {
    #[jit(read_only)]
    #[cold]
    pub(super) fn get_weakly(self, key: Value) -> Value {
        self.find_weakly(key)
    }
}

impl Table {
    fn entries_held_weakly(self) -> WeakPart {
        self.weak_part().expect("only a weak table has a hash part without room")
    }

    fn find_weakly(self, key: Value) -> Value {
        let part = self.entries_held_weakly();
        match part.find(key, hash_of(key)) {
            ABSENT => Value::Nil,
            position => part.entry(position).map_or(Value::Nil, |(_, value)| value),
        }
    }

    #[cold]
    pub(super) fn set_weakly(self, key: Value, value: Value) {
        let mut part = self.entries_held_weakly();
        let mode = part.0.head().mode;
        if let Some(position) = part.place_of(key) {
            let hold = &part.0[position].entry.hold;
            let is_strong = !(value.is_nil() || mode.weak_values && is_object(value));
            match hold.get() {
                Hold::WeakKey(pair) if is_strong && pair.get().is_some() => pair.set_value(value),
                _ => hold.set(Hold::new(mode, key, value)),
            }
            // A cache is large at its peak, and would otherwise stay so until it is full again.
            if value.is_nil() && part.is_empty() {
                self.0.hash.set(Some(HashPart::leading_to(WeakPart::new(mode, 0))));
            }
        } else if !value.is_nil() {
            if part.used() == part.0.len() {
                part = part.rebuilt();
                self.0.hash.set(Some(HashPart::leading_to(part)));
            }
            part.push(key, Hold::new(mode, key, value));
        }
    }

    pub(super) fn set_weakness(self, mode: Option<Mode>) {
        if mode == self.weak_part().map(|part| part.0.head().mode) {
            return;
        }
        let (entries, family) = (self.entries().collect::<Vec<_>>(), self.0.shape.get().family);
        let part = mode.map(|mode| WeakPart::new(mode, room_for(entries.len())));
        let no_cells = nil_cells(0);
        self.leave_namespace();
        self.0.shape.set(match part {
            Some(_) => weak_shape(family),
            None => holloway::gc::Gc::new(Layout::empty(family, Kind::Dictionary)),
        });
        self.0.fields.set(no_cells);
        self.0.items.set(no_cells);
        self.0.border.set(if part.is_some() { UNKNOWN_BORDER } else { 0 });
        self.0.ceiling.set(0);
        self.0.hash.set(part.map(HashPart::leading_to));
        for (key, value) in entries {
            assert!(self.set(key, value).is_ok(), "a table has only valid keys");
        }
    }
}
