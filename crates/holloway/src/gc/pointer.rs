//! A reference to an object.

use std::fmt;
use std::hash::{Hash, Hasher};
use std::mem::needs_drop;
use std::ops::Deref;
use std::ptr::NonNull;

use holloway_gc::{Trace, Tracer, TypeInfo};

/// A reference to a `T` in the heap. It compares and hashes by identity.
///
/// The `T` never changes, except inside a [`GcCell`](super::GcCell) or a [`Quasi`](super::Quasi). All that
/// `Gc` offers is an associated function, so that it hides none of `T`'s methods.
///
/// It is `Copy`, and keeps its object alive only from the native stack, the heap or a [`Root`](super::Root).
/// One in a local `Vec` does not: see [`Heap::new`](super::Heap::new).
#[repr(transparent)]
pub struct Gc<T>(NonNull<T>);

impl<T: Trace> Gc<T> {
    pub(crate) const INFO: &'static TypeInfo = &TypeInfo::of::<T>();

    /// Moves a value to the heap.
    ///
    /// # Panics
    /// If the thread has no [`Heap`](super::Heap).
    #[inline(always)]
    pub fn new(value: T) -> Gc<T> {
        // SAFETY: the room is for a `T`, and is filled at once.
        unsafe { Gc::fill(holloway_gc::allocate(Self::INFO, 0), value) }
    }

    /// Like [`Gc::new`], for what will live long, such as code and classes. It is never moved.
    pub fn lasting(value: T) -> Gc<T> {
        // SAFETY: the room is for a `T`, and is filled at once.
        unsafe { Gc::fill(holloway_gc::allocate_old(Self::INFO, 0), value) }
    }

    #[inline(always)]
    unsafe fn fill(payload: NonNull<u8>, value: T) -> Gc<T> {
        // SAFETY: the caller passes a new object of this type.
        unsafe {
            payload.cast().write(value);
            if needs_drop::<T>() {
                holloway_gc::adopt(payload);
            }
        }
        Gc(payload.cast())
    }
}

impl<T> Gc<T> {
    /// A number that stays the same when the object moves. No two live objects share one.
    #[inline]
    pub fn identity_hash(gc: Gc<T>) -> u64 {
        // SAFETY: by the rooting contract, the object is alive.
        unsafe { holloway_gc::identity_hash(gc.0.cast()) }
    }
}

impl<T> Deref for Gc<T> {
    type Target = T;

    #[inline(always)]
    fn deref(&self) -> &T {
        // SAFETY: by the rooting contract the object is alive, and a borrow on the stack pins it.
        unsafe { self.0.as_ref() }
    }
}

// SAFETY: it is one reference.
unsafe impl<T: 'static> Trace for Gc<T> {
    const HOLDS_REFERENCES: bool = true;
    const IS_REFERENCE: bool = true;

    #[inline(always)]
    fn trace(&mut self, tracer: &mut Tracer) {
        // SAFETY: it points to a payload.
        unsafe { tracer.reference(&raw mut self.0) }
    }
}

impl<T> Clone for Gc<T> {
    #[inline(always)]
    fn clone(&self) -> Gc<T> {
        *self
    }
}

impl<T> Copy for Gc<T> {}

impl<T> PartialEq for Gc<T> {
    #[inline(always)]
    fn eq(&self, other: &Gc<T>) -> bool {
        self.0 == other.0
    }
}

impl<T> Eq for Gc<T> {}

impl<T> Hash for Gc<T> {
    fn hash<S: Hasher>(&self, state: &mut S) {
        state.write_u64(Gc::identity_hash(*self));
    }
}

/// Shows the address alone, since objects may form cycles.
impl<T> fmt::Debug for Gc<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Gc({:p})", self.0)
    }
}
