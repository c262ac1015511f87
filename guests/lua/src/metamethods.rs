//! Metatables, and the keys in them that Lua gives a meaning.

use holloway::gc::{Gc, Str};
use holloway::{Jit, jit};

use crate::state::State;
use crate::table::Table;
use crate::unwind::Outcome;
use crate::value::Value;
use crate::{collector, reachable};

macro_rules! events {
    ($($event:ident $name:literal)*) => {
        #[derive(Clone, Copy, PartialEq, Eq, Jit)]
        pub enum Event { $($event,)* }

        impl Event {
            pub const NAMES: &[&str] = &[$($name,)*];
        }
    };
}

events! {
    Index "__index" NewIndex "__newindex" Call "__call" Length "__len" Concat "__concat"
    Equal "__eq" Less "__lt" AtMost "__le"
    Add "__add" Subtract "__sub" Multiply "__mul" Divide "__div" FloorDivide "__idiv"
    Modulo "__mod" Power "__pow" Negate "__unm"
    BitAnd "__band" BitOr "__bor" BitXor "__bxor" ShiftLeft "__shl" ShiftRight "__shr" BitNot "__bnot"
    Close "__close" Collect "__gc" Mode "__mode"
    Name "__name" ToString "__tostring" Pairs "__pairs" Metatable "__metatable"
}

impl Event {
    /// Its key, without the underscores.
    pub fn short_name(self) -> &'static str {
        &Event::NAMES[self as usize][2..]
    }
}

#[jit]
impl State {
    #[inline(always)]
    pub fn event_name(&self, event: Event) -> Str {
        self.event_names[event as usize]
    }

    #[inline]
    pub fn metatable(&self, value: Value) -> Option<Table> {
        match value {
            Value::Table(table) => table.metatable(),
            Value::UserData(data) => data.metatable.get(),
            _ => self.type_metatables[value.kind() as usize].get(),
        }
    }

    /// A store that calls no metamethod, but heeds a change of `__mode`. The running call must be exposed.
    #[inline]
    pub fn raw_set(&self, table: Table, key: Value, value: Value) -> Outcome<()> {
        if let Value::Str(name) = key
            && table.governs_weakness(name)
        {
            self.set_mode(table, name, value);
            return Ok(());
        }
        table.set(key, value)
    }

    /// Nil if the value has none.
    #[inline]
    pub fn metamethod(&self, value: Value, event: Event) -> Value {
        match self.metatable(value) {
            Some(metatable) => metatable.get_field(self.event_name(event)),
            None => Value::Nil,
        }
    }
}

/// Gives a value a metatable, or all values of its type if they share one. It ignores `__metatable`.
#[jit]
#[inline]
pub fn set_metatable(state: Gc<State>, value: Value, metatable: Option<Table>) {
    match value {
        Value::Table(table) => table.set_metatable(metatable),
        Value::UserData(data) => data.metatable.set(metatable),
        _ => return state.type_metatables[value.kind() as usize].set(metatable),
    }
    if let Some(metatable) = metatable
        && !metatable.get_field(state.event_name(Event::Collect)).is_nil()
    {
        collector::watch(state, value);
    }
}

impl State {
    /// No table knows which others have it as their metatable, so this looks for them.
    #[cold]
    fn set_mode(&self, metatable: Table, name: Str, mode: Value) {
        if metatable.get_field(name).equals(mode) {
            return;
        }
        metatable.set_field(name, mode);
        let most = if metatable.has_one_user() { 1 } else { usize::MAX };
        let users = reachable::tables(self).filter(|table| table.metatable() == Some(metatable));
        users.take(most).for_each(Table::review_weakness);
    }

    /// What messages call a value's type. A table or a userdata may have its own `__name`.
    pub fn type_name(&self, value: Value) -> String {
        match (value, self.metamethod(value, Event::Name)) {
            (Value::Table(_) | Value::UserData(_), Value::Str(name)) => name.to_string(),
            _ => value.kind().name().to_owned(),
        }
    }
}
