//! Identity hashes.
//!
//! An object's identity is its address in the old space. A young object that is asked for it is given its
//! cell there at once, a *shadow*, and moves into that if it survives. So headers need no room for a hash.

use std::collections::hash_map::Entry;
use std::ptr::NonNull;

use rustc_hash::FxHashMap;

use crate::heap::{self, Heap};
use crate::object::{Fate, Object, PLACEHOLDER};
use crate::old::OldSpace;

/// The shadow of each young object that has one.
#[derive(Default)]
pub struct Shadows(FxHashMap<Object, Object>);

impl Shadows {
    /// Notes in their headers which objects have one, for the length of a minor collection.
    pub fn flag_owners(&self) {
        for owner in self.0.keys() {
            owner.set_fate(Fate::Shadowed);
        }
    }

    pub fn of(&self, owner: Object) -> Object {
        self.0[&owner]
    }

    /// Keeps the shadows of pinned objects. Those of dead ones are left to the next major collection.
    pub fn after_minor(&mut self, old: &mut OldSpace, is_marking: bool) {
        self.0.retain(|owner, _| owner.fate() == Fate::Pinned);
        self.0.shrink_to(1 << 10);
        if is_marking {
            for &shadow in self.0.values() {
                old.mark(shadow);
            }
        }
    }
}

impl Heap {
    fn shadow(&mut self, owner: Object) -> Object {
        let entry = match self.shadows.0.entry(owner) {
            Entry::Occupied(entry) => return *entry.get(),
            Entry::Vacant(entry) => entry,
        };
        let bytes = owner.bytes();
        let start = self.old.allocate(bytes).unwrap_or_else(|| crate::os::out_of_memory(bytes));
        self.pacer.count_garbage(bytes);
        // SAFETY: the cell was just taken, and no object is smaller.
        *entry.insert(unsafe { Object::create(start, PLACEHOLDER, 0) })
    }
}

/// A well-mixed number that stays the same for as long as an object lives. No two live objects share one.
///
/// # Safety
/// It is the payload of a live object whose type does not stay young.
#[inline]
pub unsafe fn identity_hash(payload: NonNull<u8>) -> u64 {
    // SAFETY: the caller vouches for it.
    let mut object = unsafe { Object::at(payload) };
    if crate::is_young(object.address()) {
        object = shadow(object);
    }
    let mixed = (object.address() as u64 >> 3).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    mixed ^ (mixed >> 32)
}

#[inline(never)]
fn shadow(owner: Object) -> Object {
    heap::with(|heap| heap.shadow(owner))
}
