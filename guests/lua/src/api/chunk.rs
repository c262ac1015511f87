//! Code that is about to be loaded.

use std::fmt;

use super::{Error, ErrorKind, FromLuaMulti, Function, IntoLuaMulti, Lua, Raw, Result, Table};
use crate::load::load;

/// Source text or a binary chunk, from [`Lua::load`].
#[must_use = "a chunk does nothing until it is run"]
pub struct Chunk<'a> {
    lua: &'a Lua,
    source: Vec<u8>,
    name: Option<String>,
    environment: Option<Table>,
}

impl<'a> Chunk<'a> {
    pub(super) fn new(lua: &'a Lua, source: &[u8]) -> Chunk<'a> {
        Chunk { lua, source: source.to_vec(), name: None, environment: None }
    }

    /// Names it for messages, as Lua's `load` does: `@` starts the name of a file, and `=` a name to be shown as it is.
    /// Any other is shown as `[string "…"]`. The default is the source itself.
    pub fn set_name(self, name: impl Into<String>) -> Chunk<'a> {
        Chunk { name: Some(name.into()), ..self }
    }

    /// Gives it a table for its global variables, in place of the state's.
    pub fn set_environment(self, environment: Table) -> Chunk<'a> {
        Chunk { environment: Some(environment), ..self }
    }

    /// Runs it.
    pub fn exec(self) -> Result<()> {
        self.call(())
    }

    /// Gives its values if it is a list of expressions. If not, runs it and gives what it returns.
    pub fn eval<R: FromLuaMulti>(self) -> Result<R> {
        match self.compile(&[b"return ", self.source.as_slice()].concat()) {
            Err(error) if error.kind() == ErrorKind::Syntax => self.call(()),
            expression => expression?.call(()),
        }
    }

    /// Runs it with these values as `...`, and gives what it returns.
    pub fn call<R: FromLuaMulti>(self, arguments: impl IntoLuaMulti) -> Result<R> {
        self.into_function()?.call(arguments)
    }

    /// Compiles it without running it.
    pub fn into_function(self) -> Result<Function> {
        self.compile(&self.source)
    }

    fn compile(&self, source: &[u8]) -> Result<Function> {
        let lua = self.lua;
        let name = self.name.as_ref().map_or(self.source.as_slice(), String::as_bytes);
        let environment =
            self.environment.as_ref().map_or(Ok(lua.state().globals), |table| table.raw_in(lua))?;
        let loaded = lua.enter(|context| {
            Ok(load(context.state, source, name, b"bt", Raw::Table(environment)))
        })?;
        match loaded {
            Ok(function) => Ok(Function(lua.hold(function))),
            Err(message) => {
                Err(Error::from_message(ErrorKind::Syntax, String::from_utf8_lossy(&message)))
            }
        }
    }
}

impl fmt::Debug for Chunk<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Chunk").field("name", &self.name).finish_non_exhaustive()
    }
}
