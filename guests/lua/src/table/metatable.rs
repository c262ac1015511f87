//! A table's metatable, and the keys of one that every access asks for.

use holloway::hint::{by_words, we_are_jitted};
use holloway::jit;

use super::Table;
use super::shape::{Kind, Special, slot_of};
use super::{ABSENT, weak::Mode};
use crate::value::Value;

#[jit]
impl Table {
    #[inline(always)]
    pub fn metatable(self) -> Option<Table> {
        match self.constant_namespace() {
            Some(namespace) => namespace.metatable.get(),
            None => self.0.metatable.get(),
        }
    }

    /// The table becomes as weak as the metatable's `__mode` now says.
    #[inline]
    pub fn set_metatable(self, metatable: Option<Table>) {
        self.0.metatable.set(metatable);
        let mode = match metatable {
            Some(metatable) => metatable.special(Special::Mode),
            None => Value::Nil,
        };
        let shape = self.0.shape.get();
        if let Some(namespace) = shape.namespace {
            namespace.metatable.set(metatable);
        }
        if !mode.is_nil() || matches!(shape.kind, Kind::Weak) {
            self.heed_mode(mode);
        }
    }

    /// The `__index` of its metatable.
    #[inline(always)]
    pub fn index_handler(self) -> Value {
        self.handler(Special::Index)
    }

    /// The `__newindex` of its metatable.
    #[inline(always)]
    pub fn new_index_handler(self) -> Value {
        self.handler(Special::NewIndex)
    }

    /// Its own `__index` field.
    #[inline(always)]
    pub fn own_index_handler(self) -> Value {
        self.special(Special::Index)
    }

    #[inline(always)]
    fn handler(self, special: Special) -> Value {
        match self.metatable() {
            Some(metatable) => metatable.special(special),
            None => Value::Nil,
        }
    }

    #[inline(always)]
    fn special(self, special: Special) -> Value {
        let shape = self.known_shape();
        let slot = if !we_are_jitted() {
            shape.special_slot(special)
        } else if matches!(shape.kind, Kind::Namespace) {
            return self.get_field(shape.family.name(special));
        } else {
            slot_of(shape, shape.family.name(special))
        };
        if slot != ABSENT {
            self.0.fields.get()[slot].get()
        } else if matches!(shape.kind, Kind::Weak) {
            by_words(self.get_weakly(Value::Str(shape.family.name(special))))
        } else {
            Value::Nil
        }
    }
}

impl Table {
    fn heed_mode(self, mode: Value) {
        self.set_weakness(Mode::spelled_by(mode));
    }

    /// For `setmetatable(t, t); t.__mode = "k"`. No table knows which others have it as their metatable.
    #[cold]
    pub(super) fn heed_own_mode(self) {
        if self.0.metatable.get() == Some(self) {
            self.heed_mode(self.special(Special::Mode));
        }
    }
}
