//! References that are kept outside both the stack and the heap.

use std::ops::{Deref, DerefMut};

use holloway_gc::{Handle, Trace};

/// A value whose references the collector keeps alive and up to date, wherever the `Root` is kept.
///
/// It can be any traced value, such as a `Gc<T>` or a `Vec` of them. It keeps the heap in being too.
pub struct Root<T: Trace> {
    value: Box<T>,
    _heap: Handle,
}

impl<T: Trace> Root<T> {
    /// Roots a value.
    pub fn new(value: T) -> Root<T> {
        Root { value: Box::new(value), _heap: Handle::current() }
    }
}

impl<T: Trace> Deref for Root<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.value
    }
}

impl<T: Trace> DerefMut for Root<T> {
    fn deref_mut(&mut self) -> &mut T {
        &mut self.value
    }
}
