//! Any number of values: arguments and results.

use std::collections::VecDeque;
use std::ops::{Deref, DerefMut};

use smallvec::SmallVec;

use super::{FromLua, IntoLua, Lua, Raw, Result, Value};
use crate::unwind::{Outcome, Unwind};
use crate::values::{MAX_VALUES, Values};

/// Any number of values, of any types.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct MultiValue(VecDeque<Value>);

/// Any number of values of one type. It may be the last of a tuple of arguments or results.
///
/// ```
/// # use holloway_lua::{Lua, Variadic};
/// # let lua = Lua::new();
/// let join = lua.create_function(|_, (glue, parts): (String, Variadic<String>)| Ok(parts.join(&glue)))?;
/// assert_eq!(join.call::<String>(("-", "a", "b", 3))?, "a-b-3");
/// # Ok::<(), holloway_lua::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Variadic<T>(Vec<T>);

/// Makes a wrapper act as the collection in it.
macro_rules! collection {
    ($wrapper:ty, [$($parameter:ident)?], $inner:ty, $item:ty) => {
        impl<$($parameter)?> Deref for $wrapper {
            type Target = $inner;

            fn deref(&self) -> &$inner {
                &self.0
            }
        }

        impl<$($parameter)?> DerefMut for $wrapper {
            fn deref_mut(&mut self) -> &mut $inner {
                &mut self.0
            }
        }

        impl<$($parameter)?> From<Vec<$item>> for $wrapper {
            fn from(items: Vec<$item>) -> Self {
                Self(items.into())
            }
        }

        impl<$($parameter)?> FromIterator<$item> for $wrapper {
            fn from_iter<I: IntoIterator<Item = $item>>(items: I) -> Self {
                Self(items.into_iter().collect())
            }
        }

        impl<$($parameter)?> IntoIterator for $wrapper {
            type Item = $item;
            type IntoIter = <$inner as IntoIterator>::IntoIter;

            fn into_iter(self) -> Self::IntoIter {
                self.0.into_iter()
            }
        }
    };
}

collection!(MultiValue, [], VecDeque<Value>, Value);
collection!(Variadic<T>, [T], Vec<T>, T);

impl<T> Default for Variadic<T> {
    fn default() -> Variadic<T> {
        Variadic(Vec::new())
    }
}

/// What can be a list of arguments or results: one value, `()`, a tuple of up to 12, or a [`Variadic`].
pub trait IntoLuaMulti {
    /// Converts it.
    fn into_lua_multi(self, lua: &Lua) -> Result<MultiValue>;
}

/// What a list of arguments or results can become. As in Lua, missing values are nil, and spare ones are dropped.
pub trait FromLuaMulti: Sized {
    /// Converts them.
    fn from_lua_multi(values: MultiValue, lua: &Lua) -> Result<Self>;
}

impl IntoLuaMulti for MultiValue {
    fn into_lua_multi(self, _: &Lua) -> Result<MultiValue> {
        Ok(self)
    }
}

impl FromLuaMulti for MultiValue {
    fn from_lua_multi(values: MultiValue, _: &Lua) -> Result<MultiValue> {
        Ok(values)
    }
}

impl<T: IntoLua> IntoLuaMulti for Variadic<T> {
    fn into_lua_multi(self, lua: &Lua) -> Result<MultiValue> {
        self.into_iter().map(|item| item.into_lua(lua)).collect()
    }
}

impl<T: FromLua> FromLuaMulti for Variadic<T> {
    fn from_lua_multi(values: MultiValue, lua: &Lua) -> Result<Variadic<T>> {
        let convert = |(index, value)| T::from_lua(value, lua).map_err(|error| error.at(index));
        values.into_iter().enumerate().map(convert).collect()
    }
}

impl<T: IntoLua> IntoLuaMulti for T {
    fn into_lua_multi(self, lua: &Lua) -> Result<MultiValue> {
        Ok(MultiValue([self.into_lua(lua)?].into()))
    }
}

impl<T: FromLua> FromLuaMulti for T {
    fn from_lua_multi(mut values: MultiValue, lua: &Lua) -> Result<T> {
        take_first(&mut values, lua)
    }
}

fn take_first<T: FromLua>(values: &mut MultiValue, lua: &Lua) -> Result<T> {
    T::from_lua(values.pop_front().unwrap_or_default(), lua).map_err(|error| error.at(0))
}

impl IntoLuaMulti for () {
    fn into_lua_multi(self, _: &Lua) -> Result<MultiValue> {
        Ok(MultiValue::default())
    }
}

impl FromLuaMulti for () {
    fn from_lua_multi(_: MultiValue, _: &Lua) -> Result<()> {
        Ok(())
    }
}

/// The last of a tuple stands for all the values that are left.
macro_rules! tuple {
    ([$($index:tt $item:ident)*] $last:tt) => {
        impl<$($item: IntoLua,)* Rest: IntoLuaMulti> IntoLuaMulti for ($($item,)* Rest,) {
            fn into_lua_multi(self, lua: &Lua) -> Result<MultiValue> {
                let first: [Value; $last] = [$(self.$index.into_lua(lua)?),*];
                Ok(first.into_iter().chain(self.$last.into_lua_multi(lua)?).collect())
            }
        }

        impl<$($item: FromLua,)* Rest: FromLuaMulti> FromLuaMulti for ($($item,)* Rest,) {
            #[allow(unused_mut, reason = "a tuple of one takes no first values")]
            fn from_lua_multi(mut values: MultiValue, lua: &Lua) -> Result<Self> {
                Ok((
                    $(take_first::<$item>(&mut values, lua).map_err(|error| error.after($index))?,)*
                    Rest::from_lua_multi(values, lua).map_err(|error| error.after($last))?,
                ))
            }
        }
    };
}

tuple!([] 0);
tuple!([0 A] 1);
tuple!([0 A 1 B] 2);
tuple!([0 A 1 B 2 C] 3);
tuple!([0 A 1 B 2 C 3 D] 4);
tuple!([0 A 1 B 2 C 3 D 4 E] 5);
tuple!([0 A 1 B 2 C 3 D 4 E 5 F] 6);
tuple!([0 A 1 B 2 C 3 D 4 E 5 F 6 G] 7);
tuple!([0 A 1 B 2 C 3 D 4 E 5 F 6 G 7 H] 8);
tuple!([0 A 1 B 2 C 3 D 4 E 5 F 6 G 7 H 8 I] 9);
tuple!([0 A 1 B 2 C 3 D 4 E 5 F 6 G 7 H 8 I 9 J] 10);
tuple!([0 A 1 B 2 C 3 D 4 E 5 F 6 G 7 H 8 I 9 J 10 K] 11);

/// Values that all belong to a state.
pub(super) struct Checked<'a>(&'a Lua, &'a MultiValue);

impl Checked<'_> {
    /// The raw values are in a vector only here, where nothing collects.
    pub fn lower(self) -> Outcome<Values> {
        let Checked(lua, values) = self;
        if values.len() > MAX_VALUES {
            return Err(Unwind::runtime("stack overflow"));
        }
        let raw = values.iter().map(|value| lua.lower(value).expect("it was checked"));
        Ok(Values::from_slice(&raw.collect::<SmallVec<[Raw; 8]>>()))
    }
}

impl Lua {
    pub(super) fn check_all<'a>(&'a self, values: &'a MultiValue) -> Result<Checked<'a>> {
        values.iter().try_for_each(|value| self.lower(value).map(drop))?;
        Ok(Checked(self, values))
    }

    pub(super) fn lift_all(&self, values: Values) -> MultiValue {
        (0..values.len()).map(|index| self.lift(values.get(index))).collect()
    }
}
