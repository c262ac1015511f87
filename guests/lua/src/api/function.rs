//! Handles to functions.

use super::slots::Reference;
use super::{FromLuaMulti, IntoLuaMulti, Result};
use crate::call::call_with_list;
use crate::library::io::flush_stdout;

/// A function, in Lua or in Rust. Its clones are the same function, and `==` compares identity.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Function(pub(super) Reference);

impl Function {
    /// Calls it. Several arguments or results are a tuple, and none are `()`. It cannot yield.
    pub fn call<R: FromLuaMulti>(&self, arguments: impl IntoLuaMulti) -> Result<R> {
        let lua = self.0.lua()?;
        let arguments = arguments.into_lua_multi(&lua)?;
        let arguments = lua.check_all(&arguments)?;
        let results = lua.enter(|context| {
            let context = context.at(context.depth.nested()?);
            let results = call_with_list((context, self.0.raw(), arguments.lower()?.to_list()))?;
            Ok(lua.lift_all(results))
        });
        flush_stdout();
        R::from_lua_multi(results?, &lua)
    }
}
