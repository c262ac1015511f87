//! The values that handles stand for.
//!
//! They lie in pages in the heap, so a minor collection looks only at those that are new. A page is too small
//! for the heap to refuse it, so making a handle never fails.

use std::cell::RefCell;
use std::fmt;
use std::rc::{Rc, Weak};

use holloway::gc::{Array, GcCell, Root};
use slab::Slab;

use super::lua::Core;
use super::tenancy::Host;
use super::{Error, ErrorKind, Lua, Raw, Result};

const PAGE_SLOTS: usize = 1024;

/// Those of one state. Its handles keep this in being after the state itself.
pub struct Slots {
    core: Weak<Core>,
    pages: RefCell<Root<Vec<Array<GcCell<Raw>>>>>,
    /// How many handles share each slot.
    counts: RefCell<Slab<usize>>,
    _host: Rc<Host>,
}

impl Slots {
    pub fn new(host: Rc<Host>, core: Weak<Core>) -> Rc<Slots> {
        let pages = RefCell::new(Root::new(Vec::new()));
        Rc::new(Slots { core, pages, counts: RefCell::default(), _host: host })
    }

    pub fn hold(self: &Rc<Slots>, value: Raw) -> Reference {
        let index = self.counts.borrow_mut().insert(1);
        if index / PAGE_SLOTS == self.pages.borrow().len() {
            let page = Array::filled((), PAGE_SLOTS, GcCell::new(Raw::Nil));
            self.pages.borrow_mut().push(page);
        }
        self.set(index, value);
        Reference { slots: self.clone(), index }
    }

    /// Lets go of all that leads to the state. Strings do not, and so they stay readable.
    pub fn close(&self) {
        for (index, _) in self.counts.borrow().iter() {
            if !matches!(self.get(index), Raw::Str(_)) {
                self.set(index, Raw::Nil);
            }
        }
    }

    fn get(&self, index: usize) -> Raw {
        self.pages.borrow()[index / PAGE_SLOTS][index % PAGE_SLOTS].get()
    }

    fn set(&self, index: usize, value: Raw) {
        self.pages.borrow()[index / PAGE_SLOTS][index % PAGE_SLOTS].set(value);
    }
}

/// Keeps a value alive, wherever it is kept itself.
pub struct Reference {
    slots: Rc<Slots>,
    index: usize,
}

impl Reference {
    /// Nil once the state is gone, unless it is a string.
    pub fn raw(&self) -> Raw {
        self.slots.get(self.index)
    }

    pub fn lua(&self) -> Result<Lua> {
        Lua::upgrade(&self.slots.core).ok_or_else(Error::closed)
    }

    /// The value, if it belongs to this state.
    pub fn raw_in(&self, lua: &Lua) -> Result<Raw> {
        if Rc::ptr_eq(&self.slots, &lua.core.slots) {
            return Ok(self.raw());
        }
        self.lua()?;
        Err(Error::new(ErrorKind::WrongState, "the value belongs to another Lua state"))
    }
}

impl Clone for Reference {
    fn clone(&self) -> Reference {
        self.slots.counts.borrow_mut()[self.index] += 1;
        Reference { slots: self.slots.clone(), index: self.index }
    }
}

impl Drop for Reference {
    fn drop(&mut self) {
        let mut counts = self.slots.counts.borrow_mut();
        counts[self.index] -= 1;
        if counts[self.index] == 0 {
            counts.remove(self.index);
            self.slots.set(self.index, Raw::Nil);
        }
    }
}

/// As `rawequal`. Once the state is gone, a handle equals only its clones.
impl PartialEq for Reference {
    fn eq(&self, other: &Reference) -> bool {
        let is_clone = Rc::ptr_eq(&self.slots, &other.slots) && self.index == other.index;
        is_clone || !self.raw().is_nil() && self.raw().equals(other.raw())
    }
}

impl Eq for Reference {}

/// Shows the address that `tostring` does.
impl fmt::Debug for Reference {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.raw().identity() {
            Some(identity) => write!(f, "{identity:#016x}"),
            None => f.write_str("closed"),
        }
    }
}
