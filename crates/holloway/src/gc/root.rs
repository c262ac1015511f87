//! References that are kept outside both the stack and the heap.

use std::fmt;
use std::ops::{Deref, DerefMut};

use holloway_gc::{Mobility, Rooted, Trace};

/// A value whose references the collector keeps alive and up to date, wherever the `Root` is kept.
///
/// It can be any traced value, such as a `Gc<T>` or a `Vec` of them. It keeps the heap in being too. Every
/// collection traces all of it, so much data is better kept in the heap, under one root.
///
/// Do not hold a mutable borrow of it across a collection, such as over a call of a portal.
///
/// ```
/// use holloway::gc::{self, Gc, Heap, Root};
///
/// // SAFETY: the only references are in a `Root`.
/// let _heap = unsafe { Heap::new(&holloway::Config::default()) };
/// let mut numbers = Root::new(Vec::new()); // the collector would not look in a bare `Vec`
/// numbers.push(Gc::new(7));
/// gc::collect();
/// assert_eq!(*numbers[0], 7);
/// ```
pub struct Root<T: Trace>(Rooted<T>);

impl<T: Trace> Root<T> {
    /// Roots a value.
    ///
    /// # Panics
    /// If the thread has no [`Heap`](super::Heap).
    pub fn new(value: T) -> Root<T> {
        Root(Rooted::new(value, Mobility::Movable))
    }
}

impl<T: Trace> Deref for Root<T> {
    type Target = T;

    #[inline]
    fn deref(&self) -> &T {
        &self.0
    }
}

impl<T: Trace> DerefMut for Root<T> {
    #[inline]
    fn deref_mut(&mut self) -> &mut T {
        &mut self.0
    }
}

impl<T: Trace + Clone> Clone for Root<T> {
    fn clone(&self) -> Root<T> {
        Root::new(T::clone(self))
    }
}

impl<T: Trace + fmt::Debug> fmt::Debug for Root<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Root").field(&**self).finish()
    }
}

/// A [`Root`] whose objects do not move while it exists, so that foreign code may keep their addresses.
///
/// The objects that those refer to may still move.
pub struct Pinned<T: Trace>(Rooted<T>);

impl<T: Trace> Pinned<T> {
    /// Pins the objects that a value refers to.
    ///
    /// # Panics
    /// If the thread has no [`Heap`](super::Heap).
    pub fn new(value: T) -> Pinned<T> {
        Pinned(Rooted::new(value, Mobility::Pinned))
    }
}

impl<T: Trace> Deref for Pinned<T> {
    type Target = T;

    #[inline]
    fn deref(&self) -> &T {
        &self.0
    }
}

impl<T: Trace + fmt::Debug> fmt::Debug for Pinned<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Pinned").field(&**self).finish()
    }
}
