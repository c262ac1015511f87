//! What all the threads of one Lua state share.

use std::cell::Cell;

use holloway::gc::{Array, Gc, GcCell, Map, Quasi, Str, Trace};
use holloway::{Jit, jit};

use crate::collector::Collector;
use crate::coroutine::Thread;
use crate::library::basic;
use crate::library::math::Generator;
use crate::library::string::Patterns;
use crate::metamethods::Event;
use crate::native::{Iterator, Native};
use crate::table::{Shapes, Table};
use crate::value::{Type, Value};

/// The most strings that are kept for sharing. The set then starts afresh, so that it holds no memory for ever.
const MAX_INTERNED: usize = 1 << 15;
/// A longer string is unlikely to be a key.
const MAX_INTERNED_BYTES: usize = 40;

#[derive(Jit, Trace)]
pub struct State {
    pub shapes: Shapes,
    pub globals: Table,
    pub registry: Table,
    pub main_thread: Gc<Thread>,
    pub running: GcCell<Gc<Thread>>,
    /// Whether any thread has a debug hook.
    pub is_hooked: Quasi<bool>,
    pub collector: Gc<Collector>,
    pub shows_warnings: Cell<bool>,
    pub refuses_binary_chunks: Cell<bool>,
    /// The functions that `pairs` and `ipairs` give.
    pub next: Value,
    pub next_item: Value,
    /// By [`Type`].
    pub type_metatables: Array<Quasi<Option<Table>>>,
    /// By [`Type`].
    pub type_names: Array<Str>,
    /// By [`Event`].
    pub event_names: Array<Str>,
    /// Every string of one byte, so that taking a text apart allocates nothing.
    single_bytes: Array<Str>,
    pub empty_string: Str,
    interned: GcCell<Map<Str, Str>>,
    pub patterns: Patterns,
    pub generator: Generator,
}

impl State {
    /// A state without libraries.
    pub fn new() -> Gc<State> {
        let interned = Map::new();
        let intern_all = |texts: &[&[u8]]| {
            let strings: Vec<Str> = texts.iter().map(|text| Str::new(text)).collect();
            strings.iter().for_each(|&string| interned.set(string, string));
            Array::from_slice((), &strings)
        };
        let as_bytes = |names: &[&'static str]| names.iter().map(|name| name.as_bytes()).collect();
        let (types, events): (Vec<_>, Vec<_>) = (as_bytes(&Type::NAMES), as_bytes(Event::NAMES));
        let bytes: Vec<u8> = (0..=u8::MAX).collect();
        let (shapes, main_thread) = (Shapes::new(), Thread::main());
        let (globals, registry) = (Table::namespace(&shapes), Table::new(&shapes));
        registry.set_item(1, Value::Thread(main_thread));
        registry.set_item(2, Value::Table(globals));
        Gc::lasting(State {
            shapes,
            globals,
            registry,
            main_thread,
            running: GcCell::new(main_thread),
            is_hooked: Quasi::new(false),
            collector: Collector::new(),
            shows_warnings: Cell::new(false),
            refuses_binary_chunks: Cell::new(false),
            next: Native::iterator(basic::next, Iterator::Next),
            next_item: Native::iterator(basic::next_item, Iterator::NextItem),
            type_metatables: Array::filled((), types.len(), Quasi::new(None)),
            type_names: intern_all(&types),
            event_names: intern_all(&events),
            single_bytes: intern_all(&bytes.chunks(1).collect::<Vec<_>>()),
            empty_string: intern_all(&[b""])[0],
            interned: GcCell::new(interned),
            patterns: Patterns::new(),
            generator: Generator::new(),
        })
    }

    /// A string that is most likely the same object as an equal one from here, and so is quick to compare.
    pub fn intern(&self, text: impl AsRef<[u8]>) -> Str {
        let (string, interned) = (Str::new(text.as_ref()), self.interned.get());
        if string.len() > MAX_INTERNED_BYTES {
            return string;
        }
        interned.get(string).unwrap_or_else(|| {
            if interned.len() == MAX_INTERNED {
                self.interned.set(Map::new());
            }
            self.interned.get().set(string, string);
            string
        })
    }

    /// The table under a key of the registry, which is made if it is missing.
    pub fn registered_table(&self, key: &str) -> Table {
        let key = self.intern(key);
        if let Value::Table(table) = self.registry.get_field(key) {
            return table;
        }
        let table = self.new_table();
        self.registry.set_field(key, Value::Table(table));
        table
    }
}

#[jit]
impl State {
    #[inline]
    pub fn new_table(&self) -> Table {
        Table::new(&self.shapes)
    }

    #[inline(always)]
    pub fn byte_string(&self, byte: u8) -> Str {
        self.single_bytes[byte as usize]
    }

    /// A string with these bytes, which is not allocated if it is very short.
    #[inline]
    pub fn string(&self, bytes: &[u8]) -> Str {
        match bytes.len() {
            0 => self.empty_string,
            1 => self.byte_string(bytes[0]),
            _ => Str::new(bytes),
        }
    }
}
