//! An object with a head and a fixed number of items.

use std::fmt;
use std::hash::{Hash, Hasher};
use std::mem::{MaybeUninit, needs_drop};
use std::ops::Deref;
use std::ptr::NonNull;

use holloway_gc::{ArrayPayload, Trace, Tracer, TypeInfo};

/// A reference to an object that holds an `H` and then a slice of `T`. It is one word, and compares and
/// hashes by identity.
///
/// For items that can change, use an `Array<GcCell<V>>`.
#[repr(transparent)]
pub struct Array<T, H = ()>(NonNull<ArrayPayload<T, H>>);

/// Leaves an array traceable if making one of its items panics.
struct Unfinished<T>(*mut T, usize);

impl<T> Drop for Unfinished<T> {
    fn drop(&mut self) {
        // SAFETY: these are the items of an array that no one else has seen.
        unsafe { self.0.write_bytes(0, self.1) }
    }
}

impl<T: Trace, H: Trace> Array<T, H> {
    pub(crate) const INFO: &'static TypeInfo = &TypeInfo::array::<T, H>();

    /// # Safety
    /// Unless it panics, `fill` writes every item.
    #[inline(always)]
    pub(super) unsafe fn build(
        head: H,
        length: usize,
        fill: impl FnOnce(&mut [MaybeUninit<T>]),
    ) -> Array<T, H> {
        // SAFETY: the room is for this head and these items. All are written, or else zeroed.
        unsafe {
            let array = Array::<T, H>(holloway_gc::allocate(Self::INFO, length).cast());
            (&raw mut (*array.0.as_ptr()).head).write(head);
            let unfinished = Unfinished(array.items(), length);
            fill(std::slice::from_raw_parts_mut(array.items().cast(), length));
            std::mem::forget(unfinished);
            if needs_drop::<(T, H)>() {
                holloway_gc::adopt(array.0.cast());
            }
            array
        }
    }
}

impl<T: Trace + Clone, H: Trace> Array<T, H> {
    /// An array of `length` clones of an item.
    ///
    /// # Panics
    /// If the thread has no [`Heap`](super::Heap), or with [`Exhausted::Heap`](super::Exhausted) if the
    /// array is too large for its limit.
    #[inline]
    pub fn filled(head: H, length: usize, item: T) -> Array<T, H> {
        // SAFETY: each item is written.
        unsafe {
            Array::build(head, length, |items| {
                items.iter_mut().for_each(|to| _ = to.write(item.clone()))
            })
        }
    }

    /// An array of clones of these items. It panics as [`Array::filled`] does.
    #[inline]
    pub fn from_slice(head: H, items: &[T]) -> Array<T, H> {
        Array::from_slices(head, items, &[])
    }
}

impl<T, H> Array<T, H> {
    /// What comes before the items.
    #[inline(always)]
    pub fn head(&self) -> &H {
        // SAFETY: by the rooting contract the object is alive, and a borrow on the stack pins it.
        unsafe { &(*self.0.as_ptr()).head }
    }

    /// A number that stays the same when the array moves. No two live objects share one.
    #[inline]
    pub fn identity_hash(array: Array<T, H>) -> u64 {
        // SAFETY: by the rooting contract, the object is alive.
        unsafe { holloway_gc::identity_hash(array.0.cast()) }
    }

    #[inline(always)]
    fn items(&self) -> *mut T {
        // SAFETY: the field lies in the object.
        unsafe { (&raw mut (*self.0.as_ptr()).items).cast() }
    }
}

impl<T, H> Deref for Array<T, H> {
    type Target = [T];

    #[inline(always)]
    fn deref(&self) -> &[T] {
        // SAFETY: by the rooting contract the object is alive, and a borrow on the stack pins it.
        unsafe { std::slice::from_raw_parts(self.items(), (*self.0.as_ptr()).length) }
    }
}

// SAFETY: it is one reference.
unsafe impl<T: 'static, H: 'static> Trace for Array<T, H> {
    const HOLDS_REFERENCES: bool = true;
    const IS_REFERENCE: bool = true;

    #[inline(always)]
    fn trace(&mut self, tracer: &mut Tracer) {
        // SAFETY: it points to a payload.
        unsafe { tracer.reference(&raw mut self.0) }
    }
}

impl<T, H> Clone for Array<T, H> {
    #[inline(always)]
    fn clone(&self) -> Array<T, H> {
        *self
    }
}

impl<T, H> Copy for Array<T, H> {}

impl<T, H> PartialEq for Array<T, H> {
    #[inline(always)]
    fn eq(&self, other: &Array<T, H>) -> bool {
        self.0 == other.0
    }
}

impl<T, H> Eq for Array<T, H> {}

impl<T, H> Hash for Array<T, H> {
    fn hash<S: Hasher>(&self, state: &mut S) {
        state.write_u64(Array::identity_hash(*self));
    }
}

/// Shows the address and the length alone, since objects may form cycles.
impl<T, H> fmt::Debug for Array<T, H> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Array({:p}; {})", self.0, self.len())
    }
}
