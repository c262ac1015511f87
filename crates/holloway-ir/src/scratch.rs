//! Tables whose memory is kept from one compilation to the next.
//!
//! A small function needs some seventy short-lived tables, and allocating them would take a fifth of its
//! compile time. So each place that makes one keeps the last for its thread, and fills that again.

use std::cell::Cell;
use std::fmt;
use std::ops::{Deref, DerefMut};
use std::thread::LocalKey;

/// A larger table is freed, since filling it costs far more than allocating it.
const MOST_KEPT_BYTES: usize = 16 << 10;

/// Where a table's memory waits. The vector there is empty.
type Shelf<T> = &'static LocalKey<Cell<Vec<T>>>;

/// An empty [`Scratch`] of some type of item, in the memory of the last that was made here.
#[macro_export]
macro_rules! scratch {
    ($item:ty) => {{
        ::std::thread_local! {
            static SHELF: ::std::cell::Cell<Vec<$item>> = const { ::std::cell::Cell::new(Vec::new()) };
        }
        $crate::Scratch::take(&SHELF)
    }};
}

/// A vector that leaves its memory for the next, if it comes from [`scratch!`](crate::scratch!).
#[derive(Clone)]
pub struct Scratch<T: 'static> {
    items: Vec<T>,
    shelf: Option<Shelf<T>>,
}

impl<T> Scratch<T> {
    #[doc(hidden)]
    #[inline]
    pub fn take(shelf: Shelf<T>) -> Self {
        // A thread that is ending may have no shelves left.
        Scratch { items: shelf.try_with(Cell::take).unwrap_or_default(), shelf: Some(shelf) }
    }

    /// Makes room for so many items.
    #[inline]
    pub fn with_room(mut self, count: usize) -> Self {
        self.items.reserve(count);
        self
    }

    /// Appends some items.
    #[inline]
    pub fn with(mut self, items: impl IntoIterator<Item = T>) -> Self {
        self.items.extend(items);
        self
    }

    /// Appends so many copies of an item.
    #[inline]
    pub fn filled(self, item: T, count: usize) -> Self
    where
        T: Clone,
    {
        self.with((0..count).map(|_| item.clone()))
    }
}

impl<T> Drop for Scratch<T> {
    #[inline]
    fn drop(&mut self) {
        let is_small = self.items.capacity() * size_of::<T>() <= MOST_KEPT_BYTES;
        if let Some(shelf) = self.shelf.filter(|_| is_small) {
            self.items.clear();
            _ = shelf.try_with(|kept| kept.set(std::mem::take(&mut self.items)));
        }
    }
}

impl<T> From<Vec<T>> for Scratch<T> {
    fn from(items: Vec<T>) -> Self {
        Scratch { items, shelf: None }
    }
}

impl<T> Default for Scratch<T> {
    fn default() -> Self {
        Vec::new().into()
    }
}

impl<T> Deref for Scratch<T> {
    type Target = Vec<T>;

    #[inline]
    fn deref(&self) -> &Vec<T> {
        &self.items
    }
}

impl<T> DerefMut for Scratch<T> {
    #[inline]
    fn deref_mut(&mut self) -> &mut Vec<T> {
        &mut self.items
    }
}

impl<'a, T> IntoIterator for &'a Scratch<T> {
    type Item = &'a T;
    type IntoIter = std::slice::Iter<'a, T>;

    #[inline]
    fn into_iter(self) -> Self::IntoIter {
        self.items.iter()
    }
}

impl<T: fmt::Debug> fmt::Debug for Scratch<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.items.fmt(f)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn table() -> Scratch<u8> {
        scratch!(u8)
    }

    #[test]
    fn memory_comes_back_empty_and_to_one_table_at_a_time() {
        drop(table().filled(7, 100));
        let (first, second) = (table(), table());
        assert!(first.is_empty() && first.capacity() >= 100);
        assert_eq!(second.capacity(), 0);
    }

    #[test]
    fn a_large_table_is_not_kept() {
        drop(table().with_room(MOST_KEPT_BYTES + 1));
        assert_eq!(table().capacity(), 0);
    }
}
