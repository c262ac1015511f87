//! Global variables, which are found by name as the program runs.

use holloway::gc::{Gc, Map, Quasi};
use holloway::{Jit, jit, promote};

use crate::value::{Name, Value};

#[derive(Jit)]
pub struct Globals {
    table: Map<Name, Global>,
}

type Global = Gc<Quasi<Value>>;

/// No entry is ever replaced or removed, so a name always gives the same cell.
#[jit(elidable)]
fn find(table: Map<Name, Global>, name: Name) -> Global {
    table.get(name).unwrap_or_else(|| {
        let global = Gc::new(Quasi::new(Value::Nil));
        table.set(name, global);
        global
    })
}

#[jit]
impl Globals {
    pub fn new() -> Globals {
        Globals { table: Map::new() }
    }

    /// One that was never set is nil.
    pub fn get(&self, name: &Name) -> Value {
        find(promote(self.table), *name).get()
    }

    pub fn set(&mut self, name: &Name, value: Value) {
        find(promote(self.table), *name).set(value);
    }
}
