//! Handles to userdata, and borrows of the Rust values in them.

use std::cell::Cell;
use std::ops::{Deref, DerefMut};
use std::rc::Rc;
use std::{any, fmt};

use holloway::gc::{self, Gc};

use super::convert::mismatch;
use super::slots::Reference;
use super::vault::Ticket;
use super::{Error, ErrorKind, FromLua, IntoLua, Lua, Raw, Result, UserData, Value};
use crate::metamethods::set_metatable;
use crate::userdata::UserData as RawUserData;

/// A userdata of any type. Its clones are the same one, and `==` compares identity.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct AnyUserData(pub(super) Reference);

/// A shared borrow of a userdata's value. It can be an argument of a Rust function, and may be kept anywhere.
pub struct UserDataRef<T>(Rc<T>);

/// A mutable borrow of a userdata's value. It can be an argument of a Rust function, and may be kept anywhere.
pub struct UserDataRefMut<T> {
    /// It is the only reference, and is there until this is dropped.
    value: Option<Rc<T>>,
    home: Rc<Home<T>>,
}

/// Works as a `RefCell` whose borrows have no lifetime.
type Home<T> = Cell<Content<T>>;

enum Content<T> {
    /// Each shared borrow has a clone.
    Present(Rc<T>),
    Lent,
    Taken,
}

impl AnyUserData {
    pub(super) fn new<T: UserData>(lua: &Lua, value: T) -> Result<AnyUserData> {
        let metatable = lua.metatable_of::<T>()?.raw_in(lua)?;
        let ticket = Ticket::new(lua, Home::new(Content::Present(Rc::new(value))));
        lua.enter(|context| {
            gc::add_pressure(size_of::<T>());
            let data = Raw::UserData(RawUserData::new(ticket, 1));
            set_metatable(context.state, data, Some(metatable));
            Ok(AnyUserData(lua.hold(data)))
        })
    }

    /// Whether it was made from a `T`.
    pub fn is<T: UserData>(&self) -> bool {
        self.home::<T>().is_ok()
    }

    /// Borrows its value, unless that is borrowed mutably.
    pub fn borrow<T: UserData>(&self) -> Result<UserDataRef<T>> {
        let home = self.home::<T>()?;
        let value = take_out(&home, |_| true)?;
        home.set(Content::Present(value.clone()));
        Ok(UserDataRef(value))
    }

    /// Borrows its value mutably, unless that is borrowed.
    pub fn borrow_mut<T: UserData>(&self) -> Result<UserDataRefMut<T>> {
        let home = self.home::<T>()?;
        Ok(UserDataRefMut { value: Some(take_out(&home, is_unshared)?), home })
    }

    /// Takes its value, unless that is borrowed. From then on, to borrow it or call its methods is an error.
    pub fn take<T: UserData>(&self) -> Result<T> {
        let home = self.home::<T>()?;
        let value = take_out(&home, is_unshared)?;
        home.set(Content::Taken);
        Ok(Rc::into_inner(value).expect("it is not shared"))
    }

    /// The Lua value that it carries, which is nil at first.
    pub fn user_value<V: FromLua>(&self) -> Result<V> {
        let (lua, data) = self.open()?;
        V::from_lua(data.user_values.first().map_or(Value::Nil, |cell| lua.lift(cell.get())), &lua)
    }

    /// Has it carry a Lua value. Unlike a handle in its Rust value, this may lead back to it without a leak.
    pub fn set_user_value(&self, value: impl IntoLua) -> Result<()> {
        let (lua, data) = self.open()?;
        let value = value.into_lua(&lua)?;
        let cell = data
            .user_values
            .first()
            .ok_or_else(|| Error::runtime("this userdata has no user value"))?;
        cell.set(lua.lower(&value)?);
        Ok(())
    }

    fn home<T: UserData>(&self) -> Result<Rc<Home<T>>> {
        let (lua, data) = self.open()?;
        let home = data.content::<Ticket>().and_then(|ticket| ticket.get(&lua));
        home.ok_or_else(|| mismatch(type_name::<T>(), &Value::UserData(self.clone()), &lua))
    }

    fn open(&self) -> Result<(Lua, Gc<RawUserData>)> {
        let lua = self.0.lua()?;
        let Raw::UserData(data) = self.0.raw() else { unreachable!("the handle is to a userdata") };
        Ok((lua, data))
    }
}

/// Leaves the value marked as lent, if it is there and `is_free`.
fn take_out<T>(home: &Home<T>, is_free: fn(&Rc<T>) -> bool) -> Result<Rc<T>> {
    let content = match home.replace(Content::Lent) {
        Content::Present(value) if is_free(&value) => return Ok(value),
        content => content,
    };
    let (kind, complaint) = match content {
        Content::Present(_) => (ErrorKind::Borrowed, "is borrowed already"),
        Content::Lent => (ErrorKind::Borrowed, "is borrowed mutably already"),
        Content::Taken => (ErrorKind::Closed, "was taken from its userdata"),
    };
    home.set(content);
    Err(Error::new(kind, format!("the {} {complaint}", type_name::<T>())))
}

fn is_unshared<T>(value: &Rc<T>) -> bool {
    Rc::strong_count(value) == 1
}

/// Its name without a path or parameters.
pub fn type_name<T>() -> &'static str {
    let path = any::type_name::<T>().split('<').next().unwrap_or_default();
    path.rsplit("::").next().unwrap_or_default()
}

impl<T: UserData> IntoLua for T {
    fn into_lua(self, lua: &Lua) -> Result<Value> {
        lua.create_userdata(self).map(Value::UserData)
    }
}

fn expect_userdata<T>(value: Value, lua: &Lua) -> Result<AnyUserData> {
    match value {
        Value::UserData(data) => Ok(data),
        _ => Err(mismatch(type_name::<T>(), &value, lua)),
    }
}

impl<T: UserData> FromLua for UserDataRef<T> {
    fn from_lua(value: Value, lua: &Lua) -> Result<UserDataRef<T>> {
        expect_userdata::<T>(value, lua)?.borrow()
    }
}

impl<T: UserData> FromLua for UserDataRefMut<T> {
    fn from_lua(value: Value, lua: &Lua) -> Result<UserDataRefMut<T>> {
        expect_userdata::<T>(value, lua)?.borrow_mut()
    }
}

impl<T> Deref for UserDataRef<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.0
    }
}

impl<T> Deref for UserDataRefMut<T> {
    type Target = T;

    fn deref(&self) -> &T {
        self.value.as_ref().expect("it is not dropped")
    }
}

impl<T> DerefMut for UserDataRefMut<T> {
    fn deref_mut(&mut self) -> &mut T {
        self.value.as_mut().and_then(Rc::get_mut).expect("it has the only reference")
    }
}

impl<T> Drop for UserDataRefMut<T> {
    fn drop(&mut self) {
        if let Some(value) = self.value.take() {
            self.home.set(Content::Present(value));
        }
    }
}

impl<T: fmt::Debug> fmt::Debug for UserDataRef<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        T::fmt(self, f)
    }
}

impl<T: fmt::Debug> fmt::Debug for UserDataRefMut<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        T::fmt(self, f)
    }
}
