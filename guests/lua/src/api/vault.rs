//! The Rust values that a state holds: closures, and the contents of userdata.
//!
//! The heap takes only what is `Send`, and drops it whenever it finds it dead. So the values stay here, where
//! they go with their state at the latest, and the heap has a [`Ticket`] for each.
//!
//! A ticket may die in the middle of any instruction, or on another thread. Its value waits for a
//! [sweep](Vault::sweep), so that a destructor runs only where the embedder's other code could.

use std::any::Any;
use std::cell::RefCell;
use std::rc::Rc;
use std::sync::mpsc::{Receiver, Sender, channel};

use slab::Slab;

use super::Lua;
use super::tenancy::StateId;

pub struct Vault {
    values: RefCell<Slab<Rc<dyn Any>>>,
    /// The keys of the tickets that were dropped. It is borrowed during a sweep.
    returned: RefCell<Receiver<usize>>,
    returns: Sender<usize>,
}

/// Keeps a value in a vault.
pub struct Ticket {
    state: StateId,
    key: usize,
    returns: Sender<usize>,
}

impl Vault {
    pub fn new() -> Vault {
        let (returns, returned) = channel();
        Vault { values: RefCell::default(), returned: RefCell::new(returned), returns }
    }

    /// Drops the values that have no ticket. Their destructors may use the state, but start no sweep of their own.
    pub fn sweep(&self) {
        let Ok(returned) = self.returned.try_borrow_mut() else { return };
        for key in returned.try_iter() {
            let value = self.values.borrow_mut().remove(key);
            drop(value);
        }
    }
}

impl Ticket {
    pub fn new<T: Any>(lua: &Lua, value: T) -> Ticket {
        let vault = &lua.core.vault;
        let key = vault.values.borrow_mut().insert(Rc::new(value));
        Ticket { state: lua.core.membership.id, key, returns: vault.returns.clone() }
    }

    /// The state whose vault it is for, unless that is gone or belongs to another thread.
    pub fn lua(&self) -> Option<Lua> {
        self.state.find()
    }

    /// Its value, if that has this type and is in this state.
    pub fn get<T: Any>(&self, lua: &Lua) -> Option<Rc<T>> {
        if self.state != lua.core.membership.id {
            return None;
        }
        lua.core.vault.values.borrow()[self.key].clone().downcast().ok()
    }
}

impl Drop for Ticket {
    fn drop(&mut self) {
        // It fails if the state is gone, and then so is the value.
        let _ = self.returns.send(self.key);
    }
}
