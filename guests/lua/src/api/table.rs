//! Handles to tables.

use super::slots::Reference;
use super::{Error, FromLua, IntoLua, Lua, Raw, Result};
use crate::context::Context;
use crate::metamethods::set_metatable;
use crate::table::Table as RawTable;
use crate::unwind::Outcome;

/// A Lua table. Its clones are the same table, and `==` compares identity.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Table(pub(super) Reference);

impl Table {
    /// `table[key]`, which may call `__index`.
    pub fn get<V: FromLua>(&self, key: impl IntoLua) -> Result<V> {
        self.read(key, |context, table, key| context.index(Raw::Table(table), key))
    }

    /// `table[key] = value`, which may call `__newindex`.
    pub fn set(&self, key: impl IntoLua, value: impl IntoLua) -> Result<()> {
        self.write(key, value, |context, table, key, value| {
            context.set_index(Raw::Table(table), key, value)
        })
    }

    /// `rawget`.
    pub fn raw_get<V: FromLua>(&self, key: impl IntoLua) -> Result<V> {
        self.read(key, |_, table, key| Ok(table.get(key)))
    }

    /// `rawset`.
    pub fn raw_set(&self, key: impl IntoLua, value: impl IntoLua) -> Result<()> {
        self.write(key, value, |context, table, key, value| {
            context.state.raw_set(table, key, value)
        })
    }

    /// Whether [`get`](Table::get) gives anything but nil.
    pub fn contains_key(&self, key: impl IntoLua) -> Result<bool> {
        Ok(!self.get::<super::Value>(key)?.is_nil())
    }

    /// `table[#table + 1] = value`, with their metamethods.
    pub fn push(&self, value: impl IntoLua) -> Result<()> {
        self.set(self.len()?.wrapping_add(1), value)
    }

    /// `#table`, which may call `__len`.
    #[expect(clippy::len_without_is_empty, reason = "a table of length 0 may have any other keys")]
    pub fn len(&self) -> Result<i64> {
        let (lua, table) = self.open()?;
        let length = lua.enter(|context| context.length(Raw::Table(table)))?;
        length.to_integer().ok_or_else(|| Error::runtime("object length is not an integer"))
    }

    /// `rawlen`.
    pub fn raw_len(&self) -> Result<i64> {
        Ok(self.open()?.1.border())
    }

    /// Its metatable, whatever `__metatable` says.
    pub fn metatable(&self) -> Result<Option<Table>> {
        let (lua, table) = self.open()?;
        Ok(table.metatable().map(|metatable| Table(lua.hold(Raw::Table(metatable)))))
    }

    /// Sets or removes its metatable, whatever `__metatable` says.
    pub fn set_metatable(&self, metatable: Option<Table>) -> Result<()> {
        let (lua, table) = self.open()?;
        let raw = metatable.as_ref().map(|metatable| metatable.raw_in(&lua)).transpose()?;
        lua.enter(|context| {
            set_metatable(context.state, Raw::Table(table), raw);
            Ok(())
        })
    }

    /// Its keys and values, in the order of `next`. It heeds no metamethod.
    ///
    /// Values may be changed or removed meanwhile. If a key is added, others may be missed or come twice.
    pub fn pairs<K: FromLua, V: FromLua>(
        &self,
    ) -> impl Iterator<Item = Result<(K, V)>> + use<K, V> {
        let mut cursor = 0;
        self.walk(move |lua, table| {
            let (next, key, value) = table.next_entry(cursor)?;
            cursor = next;
            let (key, value) = (lua.lift(key), lua.lift(value));
            Some(K::from_lua(key, lua).and_then(|key| Ok((key, V::from_lua(value, lua)?))))
        })
    }

    /// Its values under the keys from 1 on, up to the first nil. It heeds no metamethod.
    pub fn sequence_values<V: FromLua>(&self) -> impl Iterator<Item = Result<V>> + use<V> {
        let mut keys = 1..;
        self.walk(move |lua, table| {
            let value = Some(table.get_item(keys.next()?)).filter(|value| !value.is_nil())?;
            Some(V::from_lua(lua.lift(value), lua))
        })
    }

    /// Each step enters the state, so a conversion that recurses through a cycle of tables ends in an error.
    /// An error of the state's, unlike one of a conversion, is the last item.
    fn walk<T, F>(&self, mut step: F) -> impl Iterator<Item = Result<T>> + use<T, F>
    where
        F: FnMut(&Lua, RawTable) -> Option<Result<T>>,
    {
        let mut rest = Some(self.clone());
        std::iter::from_fn(move || {
            let this = rest.take()?;
            match this
                .open()
                .and_then(|(lua, table)| lua.enter(|_| Ok(table)).map(|table| (lua, table)))
            {
                Ok((lua, table)) => step(&lua, table).inspect(|_| rest = Some(this)),
                Err(error) => Some(Err(error)),
            }
        })
    }

    fn read<V: FromLua>(
        &self,
        key: impl IntoLua,
        read: fn(Context, RawTable, Raw) -> Outcome,
    ) -> Result<V> {
        let (lua, table) = self.open()?;
        let key = key.into_lua(&lua)?;
        let key = lua.lower(&key)?;
        V::from_lua(lua.enter(|context| Ok(lua.lift(read(context, table, key)?)))?, &lua)
    }

    fn write(
        &self,
        key: impl IntoLua,
        value: impl IntoLua,
        write: fn(Context, RawTable, Raw, Raw) -> Outcome<()>,
    ) -> Result<()> {
        let (lua, table) = self.open()?;
        let (key, value) = (key.into_lua(&lua)?, value.into_lua(&lua)?);
        let (key, value) = (lua.lower(&key)?, lua.lower(&value)?);
        lua.enter(|context| write(context, table, key, value))
    }

    fn open(&self) -> Result<(Lua, RawTable)> {
        let lua = self.0.lua()?;
        self.raw_in(&lua).map(|table| (lua, table))
    }

    pub(super) fn raw_in(&self, lua: &Lua) -> Result<RawTable> {
        let Raw::Table(table) = self.0.raw_in(lua)? else {
            unreachable!("the handle is to a table")
        };
        Ok(table)
    }
}
