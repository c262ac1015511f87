//! Metatables, and the keys in them that Lua gives a meaning.

use holloway::gc::{Gc, Str};
use holloway::{Jit, jit};

use crate::collector;
use crate::state::State;
use crate::table::Table;
use crate::value::Value;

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
    /// What messages call a value's type. A table or a userdata may have its own `__name`.
    pub fn type_name(&self, value: Value) -> String {
        match (value, self.metamethod(value, Event::Name)) {
            (Value::Table(_) | Value::UserData(_), Value::Str(name)) => name.to_string(),
            _ => value.kind().name().to_owned(),
        }
    }
}
