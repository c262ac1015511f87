//! The standard library. Each module's `open` gives its table.

pub mod basic;
pub mod coroutine;
pub mod debug;
pub mod io;
pub mod math;
pub mod os;
pub mod package;
pub mod string;
pub mod table;
pub mod utf8;

use holloway::gc::Gc;

use crate::native::{Builtin, Native};
use crate::state::State;
use crate::table::Table;
use crate::value::Value;

/// The key of `package.loaded` in the registry.
pub const LOADED: &str = "_LOADED";

pub type Open = fn(Gc<State>) -> Table;

pub const ALL: [(&str, Open); 10] = [
    ("_G", basic::open),
    ("package", package::open),
    ("coroutine", coroutine::open),
    ("table", table::open),
    ("io", io::open),
    ("os", os::open),
    ("string", string::open),
    ("math", math::open),
    ("utf8", utf8::open),
    ("debug", debug::open),
];

/// Makes a library a global and a loaded module.
pub fn install(state: Gc<State>, (name, open): (&str, Open)) {
    let (name, library) = (state.intern(name), Value::Table(open(state)));
    state.registered_table(LOADED).set_field(name, library);
    state.globals.set_field(name, library);
}

/// A table of functions that compiled code takes as constants.
pub fn module(state: Gc<State>, functions: &[(&str, Builtin)]) -> Table {
    let table = Table::namespace(&state.shapes);
    define(state, table, functions);
    table
}

pub fn define(state: Gc<State>, table: Table, functions: &[(&str, Builtin)]) {
    for &(name, code) in functions {
        table.set_field(state.intern(name), Native::value(code));
    }
}
