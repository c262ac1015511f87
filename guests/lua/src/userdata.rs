//! Rust values that Lua programs can hold.

use std::any::Any;

use holloway::Jit;
use holloway::gc::{Array, Gc, GcCell, Trace};

use crate::table::Table;
use crate::value::Value;

#[derive(Jit, Trace)]
pub struct UserData {
    /// Change it with [`set_metatable`](crate::metamethods::set_metatable), which heeds `__gc`.
    pub metatable: GcCell<Option<Table>>,
    pub user_values: Array<GcCell<Value>>,
    /// It is dropped some time after the userdata dies.
    #[jit(opaque)]
    #[trace(skip)]
    content: Box<dyn Any + Send>,
}

impl UserData {
    pub fn new(content: impl Any + Send, user_values: usize) -> Gc<UserData> {
        Gc::new(UserData {
            metatable: GcCell::new(None),
            user_values: Array::filled((), user_values, GcCell::new(Value::Nil)),
            content: Box::new(content),
        })
    }

    /// The borrow does not keep the userdata alive, so hold that too while Lua code runs.
    pub fn content<T: Any>(&self) -> Option<&T> {
        self.content.downcast_ref()
    }
}
