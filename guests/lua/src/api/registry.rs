//! The methods and fields of a type of userdata, and the metatable that is made of them.

use std::any::TypeId;
use std::fmt;
use std::marker::PhantomData;

use holloway::gc::GcCell;

use super::callback::{Callback, run_within};
use super::userdata::type_name;
use super::{
    FromLua, FromLuaMulti, IntoLua, IntoLuaMulti, Lua, Raw, Result, Table, UserDataRef,
    UserDataRefMut, Value,
};
use crate::native::{Builtin, Call, Native};
use crate::unwind::{Outcome, Unwind};
use crate::values::Values;

/// A Rust type that Lua can hold. It need not be `Send`, and may hold handles.
///
/// ```
/// use holloway_lua::{Lua, UserData, UserDataRegistry};
///
/// struct Counter(i64);
///
/// impl UserData for Counter {
///     fn register(registry: &mut UserDataRegistry<Counter>) {
///         registry.add_field_method_get("count", |_, this| Ok(this.0));
///         registry.add_method_mut("add", |_, this, step: i64| Ok(this.0 += step));
///         registry.add_meta_method("__tostring", |_, this, ()| Ok(format!("at {}", this.0)));
///     }
/// }
///
/// let lua = Lua::new();
/// lua.globals().set("counter", Counter(1))?;
/// lua.load("counter:add(counter.count); assert(tostring(counter) == 'at 2')").exec()?;
/// # Ok::<(), holloway_lua::Error>(())
/// ```
pub trait UserData: Sized + 'static {
    /// Adds its methods, metamethods and fields. A state calls this when it first makes a userdata of this type.
    fn register(registry: &mut UserDataRegistry<Self>) {
        let _ = registry;
    }
}

/// Gathers the methods, metamethods and fields of a [`UserData`]. Of two with the same name, the later counts.
///
/// A key is looked for among the fields, then among the methods, and then given to `__index`, if there is one. To
/// assign to a key without a setter calls `__newindex`, or else is an error.
pub struct UserDataRegistry<T> {
    members: Vec<(Role, String, Callback)>,
    _type: PhantomData<fn(T)>,
}

#[derive(Clone, Copy, Debug)]
enum Role {
    Method,
    Metamethod,
    Getter,
    Setter,
}

impl<T: UserData> UserDataRegistry<T> {
    /// A method, called as `object:name(…)`, that borrows the value.
    pub fn add_method<A: FromLuaMulti, R: IntoLuaMulti>(
        &mut self,
        name: impl Into<String>,
        method: impl Fn(&Lua, &T, A) -> Result<R> + 'static,
    ) {
        self.add(Role::Method, name, borrowing(method));
    }

    /// A method that borrows the value mutably.
    pub fn add_method_mut<A: FromLuaMulti, R: IntoLuaMulti>(
        &mut self,
        name: impl Into<String>,
        method: impl Fn(&Lua, &mut T, A) -> Result<R> + 'static,
    ) {
        self.add(Role::Method, name, borrowing_mutably(method));
    }

    /// A method that borrows nothing. If it is called with a colon, its first argument is the userdata.
    pub fn add_function<A: FromLuaMulti, R: IntoLuaMulti>(
        &mut self,
        name: impl Into<String>,
        function: impl Fn(&Lua, A) -> Result<R> + 'static,
    ) {
        self.add(Role::Method, name, Callback::new(function));
    }

    /// A metamethod, such as `__len`, that borrows its first operand.
    pub fn add_meta_method<A: FromLuaMulti, R: IntoLuaMulti>(
        &mut self,
        name: impl Into<String>,
        method: impl Fn(&Lua, &T, A) -> Result<R> + 'static,
    ) {
        self.add(Role::Metamethod, name, borrowing(method));
    }

    /// A metamethod that borrows its first operand mutably.
    pub fn add_meta_method_mut<A: FromLuaMulti, R: IntoLuaMulti>(
        &mut self,
        name: impl Into<String>,
        method: impl Fn(&Lua, &mut T, A) -> Result<R> + 'static,
    ) {
        self.add(Role::Metamethod, name, borrowing_mutably(method));
    }

    /// A metamethod that takes its operands as they come, as `__mul` must for `2 * object`.
    pub fn add_meta_function<A: FromLuaMulti, R: IntoLuaMulti>(
        &mut self,
        name: impl Into<String>,
        function: impl Fn(&Lua, A) -> Result<R> + 'static,
    ) {
        self.add(Role::Metamethod, name, Callback::new(function));
    }

    /// What `object.name` gives.
    pub fn add_field_method_get<R: IntoLua>(
        &mut self,
        name: impl Into<String>,
        getter: impl Fn(&Lua, &T) -> Result<R> + 'static,
    ) {
        self.add(Role::Getter, name, borrowing(move |lua, this, ()| getter(lua, this)));
    }

    /// What `object.name = value` does.
    pub fn add_field_method_set<A: FromLua>(
        &mut self,
        name: impl Into<String>,
        setter: impl Fn(&Lua, &mut T, A) -> Result<()> + 'static,
    ) {
        let name = name.into();
        let field = name.clone();
        let convert_and_set = move |lua: &Lua, this: &mut T, value| {
            setter(lua, this, A::from_lua(value, lua).map_err(|error| error.in_field(&field))?)
        };
        self.add(Role::Setter, name, borrowing_mutably(convert_and_set));
    }

    fn add(&mut self, role: Role, name: impl Into<String>, callback: Callback) {
        self.members.push((role, name.into(), callback));
    }
}

impl<T> fmt::Debug for UserDataRegistry<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_map().entries(self.members.iter().map(|(role, name, _)| (name, role))).finish()
    }
}

fn borrowing<T: UserData, A: FromLuaMulti, R: IntoLuaMulti>(
    method: impl Fn(&Lua, &T, A) -> Result<R> + 'static,
) -> Callback {
    Callback::new(move |lua, (this, arguments): (UserDataRef<T>, A)| method(lua, &this, arguments))
}

fn borrowing_mutably<T: UserData, A: FromLuaMulti, R: IntoLuaMulti>(
    method: impl Fn(&Lua, &mut T, A) -> Result<R> + 'static,
) -> Callback {
    Callback::new(move |lua, (mut this, arguments): (UserDataRefMut<T>, A)| {
        method(lua, &mut this, arguments)
    })
}

impl Lua {
    pub(super) fn metatable_of<T: UserData>(&self) -> Result<Table> {
        if let Some(metatable) = self.core.metatables.borrow().get(&TypeId::of::<T>()) {
            return Ok(metatable.clone());
        }
        let mut registry = UserDataRegistry { members: Vec::new(), _type: PhantomData };
        T::register(&mut registry);
        let metatable = self.build_metatable(type_name::<T>(), registry.members)?;
        self.core.metatables.borrow_mut().insert(TypeId::of::<T>(), metatable.clone());
        Ok(metatable)
    }

    fn build_metatable(&self, name: &str, members: Vec<(Role, String, Callback)>) -> Result<Table> {
        let [metatable, methods, getters, setters] = [(); 4].map(|()| self.create_namespace());
        metatable.raw_set("__name", name)?;
        metatable.raw_set("__metatable", false)?;
        let (mut has_getters, mut has_setters) = (false, false);
        for (role, name, callback) in members {
            let table = match role {
                Role::Method => &methods,
                Role::Metamethod => &metatable,
                Role::Getter => &getters,
                Role::Setter => &setters,
            };
            has_getters |= matches!(role, Role::Getter);
            has_setters |= matches!(role, Role::Setter);
            table.raw_set(name, callback.into_function(self)?)?;
        }
        let dispatcher = |code: Builtin, event: &str, accessors: &Table| {
            let fallback = metatable.raw_get::<Value>(event)?;
            let upvalues =
                [accessors.0.raw(), self.lower(&fallback)?, methods.0.raw()].map(GcCell::new);
            metatable.raw_set(event, self.lift(Native::closure(code, &upvalues)))
        };
        if has_getters || metatable.contains_key("__index")? {
            dispatcher(index, "__index", &getters)?;
        } else {
            metatable.raw_set("__index", &methods)?;
        }
        if has_setters {
            dispatcher(new_index, "__newindex", &setters)?;
        }
        Ok(metatable)
    }

    /// A table whose fields compiled code takes as constants.
    fn create_namespace(&self) -> Table {
        Table(self.hold(Raw::Table(crate::table::Table::namespace(&self.state().shapes))))
    }
}

/// The upvalues of [`index`] and [`new_index`].
const ACCESSORS: usize = 0;
const FALLBACK: usize = 1;
const METHODS: usize = 2;

fn index(call: Call) -> Outcome<Values> {
    let (context, object, key) = (call.context(), call.get(0), call.get(1));
    let getter = context.index(call.upvalue(ACCESSORS), key)?;
    if !getter.is_nil() {
        return run_within(call, getter, &[object]);
    }
    match (context.index(call.upvalue(METHODS), key)?, call.upvalue(FALLBACK)) {
        (Raw::Nil, fallback) if !fallback.is_nil() => run_within(call, fallback, &[object, key]),
        (method, _) => Ok(Values::one(method)),
    }
}

fn new_index(call: Call) -> Outcome<Values> {
    let (context, object, key, value) = (call.context(), call.get(0), call.get(1), call.get(2));
    match (context.index(call.upvalue(ACCESSORS), key)?, call.upvalue(FALLBACK)) {
        (Raw::Nil, Raw::Nil) => {
            let (key, owner) = (context.to_text(key)?, call.state.type_name(object));
            Err(Unwind::library(format!("cannot set field '{key}' of a {owner} value")))
        }
        (Raw::Nil, fallback) => run_within(call, fallback, &[object, key, value]),
        (setter, _) => run_within(call, setter, &[object, value]),
    }
}
