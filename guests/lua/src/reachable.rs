//! A search through all that a program can reach.

use std::collections::VecDeque;
use std::ops::ControlFlow;

use holloway::gc::{Gc, GcCell};
use rustc_hash::FxHashSet;

use crate::coroutine::Thread;
use crate::interpreter::Activation;
use crate::state::State;
use crate::table::Table;
use crate::value::Value;

/// The values that are yet to be looked into. Nothing may collect while it has any.
#[derive(Default)]
struct Search {
    queue: VecDeque<Value>,
    /// The tables that it has come to, but not yet given.
    found: VecDeque<Table>,
    seen: FxHashSet<u64>,
}

/// Each table once, starting with those that are nearest to the running call.
pub fn tables(state: &State) -> impl Iterator<Item = Table> {
    let mut search = Search::default();
    Activation::each_exposed(|frame| {
        search.add((0..frame.len()).map(|slot| frame.get(slot)));
        ControlFlow::<()>::Continue(())
    });
    search.add([Value::Table(state.globals), Value::Table(state.registry)]);
    search.add(state.type_metatables.iter().filter_map(|it| it.get()).map(Value::Table));
    std::iter::from_fn(move || search.next_table())
}

fn contents(cells: &[GcCell<Value>]) -> impl Iterator<Item = Value> {
    cells.iter().map(GcCell::get)
}

impl Search {
    fn add(&mut self, values: impl IntoIterator<Item = Value>) {
        for value in values {
            match value {
                Value::Cell(cell) => self.add([cell.get()]),
                Value::Many(list) => self.add(list.to_vec()),
                Value::Str(_) | Value::LightUserData(_) => {}
                _ if value.identity().is_some_and(|it| self.seen.insert(it)) => {
                    self.queue.push_back(value);
                    if let Value::Table(table) = value {
                        self.found.push_back(table);
                    }
                }
                _ => {}
            }
        }
    }

    fn next_table(&mut self) -> Option<Table> {
        while self.found.is_empty() {
            match self.queue.pop_front()? {
                Value::Table(table) => {
                    self.add(table.metatable().map(Value::Table));
                    self.add(table.entries().flat_map(|(key, value)| [key, value]));
                }
                Value::Closure(closure) => self.add(closure.iter().map(|it| it.get().get())),
                Value::Native(function) => self.add(contents(&function.upvalues)),
                Value::UserData(data) => {
                    self.add(data.metatable.get().map(Value::Table));
                    self.add(contents(&data.user_values));
                }
                Value::Thread(thread) => self.add_thread(thread),
                _ => unreachable!("nothing else is queued"),
            }
        }
        self.found.pop_front()
    }

    fn add_thread(&mut self, thread: Gc<Thread>) {
        self.add([thread.payload.get()]);
        self.add(thread.hook.get().map(|hook| hook.function));
        for call in std::iter::successors(thread.waiting.get(), |call| call.caller.get()) {
            self.add(contents(&call.slots));
        }
    }
}
