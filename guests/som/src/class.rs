//! Classes, symbols and the search for a method.

use std::fmt;

use holloway::gc::{Array, Gc, GcCell, Quasi, Trace, WideStr};
use holloway::{Jit, jit};

use crate::bytecode::Method;
use crate::universe::{Core, Universe};
use crate::value::{Items, Value};

/// A unique string. It also holds the global of that name.
#[derive(Jit, Trace)]
pub struct Symbol {
    pub text: WideStr,
    is_bound: Quasi<bool>,
    global: Quasi<Value>,
}

impl Symbol {
    pub fn new(text: WideStr) -> Gc<Symbol> {
        let (is_bound, global) = (Quasi::new(false), Quasi::new(Value::Nil));
        Gc::lasting(Symbol { text, is_bound, global })
    }

    pub fn set_global(&self, value: Value) {
        self.global.set(value);
        self.is_bound.set(true);
    }
}

#[jit]
impl Symbol {
    #[inline(always)]
    pub fn global(&self) -> Option<Value> {
        if self.is_bound.get() { Some(self.global.get()) } else { None }
    }
}

impl fmt::Display for Symbol {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.text.fmt(f)
    }
}

/// A class or a metaclass. Only its `fields` change once it is loaded.
#[derive(Jit, Trace)]
pub struct Class {
    pub universe: Gc<Universe>,
    pub name: Gc<Symbol>,
    /// Those of its instances, with the inherited ones first.
    pub field_names: Vec<Gc<Symbol>>,
    /// Its own, which its metaclass names.
    pub fields: Items,
    /// Whether its instances have a meaning of their own for `==`, `isNil` or the like.
    pub redefines_identity: bool,
    /// `None` in a metaclass.
    #[jit(opaque)]
    pub metaclass: Option<Gc<Class>>,
    #[jit(opaque)]
    pub superclass: GcCell<Option<Gc<Class>>>,
    #[jit(opaque)]
    pub methods: GcCell<Array<Gc<Method>>>,
}

#[jit(elidable)]
#[inline]
pub fn metaclass_of(class: Gc<Class>) -> Gc<Class> {
    class.metaclass.unwrap_or_else(|| class.universe.core(Core::Metaclass))
}

/// The method that a site finds in a class. No trace has this call, as all its arguments are constants.
#[jit(elidable)]
#[inline(always)]
pub fn lookup_at(last: Gc<Found>, class: Gc<Class>, selector: Gc<Symbol>) -> Option<Gc<Method>> {
    match last.0.get() {
        Some((known, method)) if known == class => Some(method),
        _ => lookup(class, selector).inspect(|&method| last.0.set(Some((class, method)))),
    }
}

/// The method for a send to `super` within a class.
#[jit(elidable)]
pub fn lookup_above(class: Gc<Class>, selector: Gc<Symbol>) -> Option<Gc<Method>> {
    lookup(class.superclass.get()?, selector)
}

/// The method that a class has or inherits.
#[inline(never)]
pub fn lookup(class: Gc<Class>, selector: Gc<Symbol>) -> Option<Gc<Method>> {
    let entry = &class.universe.method_cache.entry(class, selector).0;
    match entry.get() {
        Some((known, method)) if known == class && method.selector == selector => Some(method),
        _ => search(class, selector).inspect(|&method| entry.set(Some((class, method)))),
    }
}

#[cold]
fn search(class: Gc<Class>, selector: Gc<Symbol>) -> Option<Gc<Method>> {
    std::iter::successors(Some(class), |class| class.superclass.get()).find_map(|class| {
        class.methods.get().iter().copied().find(|method| method.selector == selector)
    })
}

/// The result of a search, kept for the sake of code that is not compiled.
#[derive(Clone, Default, Jit, Trace)]
#[jit(opaque)]
pub struct Found(GcCell<Option<(Gc<Class>, Gc<Method>)>>);

/// Serves the sites that see several classes.
#[derive(Trace)]
pub struct MethodCache(Array<Found>);

impl MethodCache {
    pub fn new() -> MethodCache {
        MethodCache(Array::filled((), 1024, Found::default()))
    }

    fn entry(&self, class: Gc<Class>, selector: Gc<Symbol>) -> &Found {
        &self.0[(class.name.text.hash_code() ^ selector.text.hash_code()) & (self.0.len() - 1)]
    }
}
