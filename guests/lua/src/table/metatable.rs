//! A table's metatable, and the keys of one that every access asks for.

use holloway::gc::Str;
use holloway::hint::{by_words, is_constant, we_are_jitted};
use holloway::jit;

use super::Table;
use super::shape::{Kind, Special, Users, slot_of, with_user};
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
            Some(metatable) => {
                metatable.count_user();
                metatable.special(Special::Mode)
            }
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

    #[inline(always)]
    fn count_user(self) {
        let shape = self.known_shape();
        if !matches!(shape.users, Users::Any) {
            self.0.shape.set(with_user(shape));
        }
    }

    /// Whether a store under this name may change how weak other tables are.
    #[inline(always)]
    pub fn governs_weakness(self, name: Str) -> bool {
        if is_constant(name) && !is_mode(name) {
            return false;
        }
        !matches!(self.0.shape.get().users, Users::None) && is_mode(name)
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

    /// Whether it has been made a metatable just once.
    pub fn has_one_user(self) -> bool {
        matches!(self.0.shape.get().users, Users::One)
    }

    /// Becomes as weak as the `__mode` of its metatable now says.
    pub fn review_weakness(self) {
        self.heed_mode(self.handler(Special::Mode));
    }
}

#[jit(elidable)]
#[inline]
fn is_mode(name: Str) -> bool {
    name.units() == b"__mode"
}
