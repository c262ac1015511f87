//! The state that a whole program shares.

use std::cell::{Cell, RefCell};
use std::time::Instant;

use holloway::gc::{Gc, GcCell, Map, Quasi, Trace, WideStr};
use holloway::{Jit, jit, promote};

use crate::bytecode::Context;
use crate::class::{Class, MethodCache, Symbol, metaclass_of};
use crate::class_path::ClassPath;
use crate::loader::{LoadError, load};
use crate::value::Value;

/// A class that the machine itself must know. Each is named as in SOM.
#[derive(Clone, Copy, Debug, Jit)]
pub enum Core {
    Metaclass,
    Nil,
    True,
    False,
    Integer,
    Double,
    String,
    Symbol,
    Array,
    Method,
    Primitive,
    Block,
    Block1,
    Block2,
    Block3,
    System,
}

impl Core {
    const ALL: [Core; 16] = {
        use Core::*;
        [
            Metaclass, Nil, True, False, Integer, Double, String, Symbol, Array, Method, Primitive,
            Block, Block1, Block2, Block3, System,
        ]
    };
}

#[derive(Jit, Trace)]
pub struct Universe {
    /// Whether any class [redefines identity](Class::redefines_identity).
    pub has_redefined_identity: Quasi<bool>,
    #[jit(opaque)]
    pub method_cache: MethodCache,
    #[jit(opaque)]
    core: [GcCell<Option<Gc<Class>>>; Core::ALL.len()],
    symbols: Map<WideStr, Gc<Symbol>>,
    sites: Cell<Context>,
    #[jit(opaque)]
    #[trace(skip)]
    pub host: Host,
}

/// What a program knows of the world outside.
pub struct Host {
    pub class_path: ClassPath,
    /// Why the last class that was asked for could not be found.
    pub missing: RefCell<Option<LoadError>>,
    pub started: Instant,
    pub random: RefCell<fastrand::Rng>,
}

impl Universe {
    /// Loads the core classes, and gives the object `system`.
    pub fn boot(class_path: ClassPath) -> Result<(Gc<Universe>, Value), LoadError> {
        let (missing, random) = Default::default();
        let universe = Gc::lasting(Universe {
            has_redefined_identity: Quasi::new(false),
            method_cache: MethodCache::new(),
            core: Default::default(),
            symbols: Map::new(),
            sites: Cell::new(0),
            host: Host { class_path, missing, started: Instant::now(), random },
        });
        load(universe, "Object")?;
        for core in Core::ALL {
            universe.core[core as usize].set(Some(load(universe, &format!("{core:?}"))?));
        }
        let system = Value::Object(crate::primitives::instantiate(universe.core(Core::System)));
        let (truth, falsehood) = (Value::Bool(true), Value::Bool(false));
        for (name, value) in
            [("system", system), ("nil", Value::Nil), ("true", truth), ("false", falsehood)]
        {
            universe.symbol(name).set_global(value);
        }
        Ok((universe, system))
    }

    pub fn symbol(&self, text: &str) -> Gc<Symbol> {
        self.intern(text.into())
    }

    pub fn intern(&self, text: WideStr) -> Gc<Symbol> {
        self.symbols.get(text).unwrap_or_else(|| {
            let symbol = Symbol::new(text);
            self.symbols.set(text, symbol);
            symbol
        })
    }

    /// A number for a new site.
    pub fn number_site(&self) -> Context {
        self.sites.update(|count| count + 1);
        self.sites.get()
    }
}

#[jit]
impl Universe {
    #[jit(elidable)]
    #[inline(always)]
    pub fn core(&self, core: Core) -> Gc<Class> {
        self.core[core as usize].get().expect("no code runs before the core classes are loaded")
    }

    /// The class of a value, which is a constant in a trace.
    #[inline(always)]
    pub fn class_of(&self, value: Value) -> Gc<Class> {
        let core = match value {
            Value::Object(object) => return promote(*object.head()),
            Value::Class(class) => return metaclass_of(promote(class)),
            Value::Nil => Core::Nil,
            Value::Bool(true) => Core::True,
            Value::Bool(false) => Core::False,
            Value::Int(_) | Value::Big(_) => Core::Integer,
            Value::Double(_) => Core::Double,
            Value::Char(_) | Value::String(_) => Core::String,
            Value::Symbol(_) => Core::Symbol,
            Value::Array(_) => Core::Array,
            Value::Block(block) => match promote(*block.head()).arity {
                0 => Core::Block1,
                1 => Core::Block2,
                2 => Core::Block3,
                _ => Core::Block,
            },
            Value::Method(method) if method.is_primitive() => Core::Primitive,
            Value::Method(_) => Core::Method,
            Value::Cell(_) => unreachable!("a program never holds a cell"),
        };
        self.core(core)
    }

    /// Whether `==`, `isNil` and the like mean for this value what they do for any object.
    #[inline(always)]
    pub fn has_plain_identity(&self, value: Value) -> bool {
        !self.has_redefined_identity.get() || !self.class_of(value).redefines_identity
    }
}
