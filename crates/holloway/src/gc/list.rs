//! A growable list.

use std::cell::Cell;
use std::fmt;

use super::intrinsics::{vacate, zeroed};
use super::{Array, Gc, GcCell, Trace};
use crate::{Jit, jit};

const MIN_CAPACITY: usize = 4;

/// A reference to a growable list. It is one word, and compares and hashes by identity.
///
/// What makes or grows one panics as [`Array::filled`] does, and then leaves the list as it was.
#[derive(Clone, Copy, Jit, Trace)]
#[repr(transparent)]
pub struct List<T: Copy + Trace>(Gc<Storage<T>>);

#[derive(Jit, Trace)]
struct Storage<T: Copy + Trace> {
    length: Cell<usize>,
    /// Those from `length` on are vacant, and must not be read.
    cells: GcCell<Array<GcCell<T>>>,
}

#[jit]
impl<T: Copy + Trace + Jit> List<T> {
    /// An empty list.
    #[inline]
    #[expect(clippy::new_without_default, reason = "a default value should not need a heap")]
    pub fn new() -> List<T> {
        Self::with_capacity(0)
    }

    /// An empty list with room for so many items.
    #[inline]
    pub fn with_capacity(capacity: usize) -> List<T> {
        // SAFETY: with a length of 0, all are vacant.
        let cells = unsafe { zeroed::<GcCell<T>>(capacity) };
        List(Gc::new(Storage { length: Cell::new(0), cells: GcCell::new(cells) }))
    }

    /// The count of its items.
    #[inline(always)]
    pub fn len(self) -> usize {
        self.0.length.get()
    }

    /// Whether it has no items.
    #[inline(always)]
    pub fn is_empty(self) -> bool {
        self.len() == 0
    }

    /// The item at an index, if there is one.
    #[inline(always)]
    pub fn get(self, index: usize) -> Option<T> {
        if index >= self.len() {
            return None;
        }
        let cells = self.0.cells.get();
        // SAFETY: the length is at most the capacity.
        Some(unsafe { cells.get_unchecked(index) }.get())
    }

    /// Changes an item.
    ///
    /// # Panics
    /// If there is no such item.
    #[inline(always)]
    pub fn set(self, index: usize, item: T) {
        if index >= self.len() {
            out_of_range(index, self.len());
        }
        let cells = self.0.cells.get();
        // SAFETY: the length is at most the capacity.
        unsafe { cells.get_unchecked(index) }.set(item);
    }

    /// Adds an item at the end.
    #[inline]
    pub fn push(self, item: T) {
        let length = self.len();
        let cells = self.room_for(length + 1);
        cells[length].set(item);
        self.0.length.set(length + 1);
    }

    /// Takes the last item, if there is one.
    #[inline]
    pub fn pop(self) -> Option<T> {
        let last = self.len().checked_sub(1)?;
        let cells = self.0.cells.get();
        // SAFETY: the length is at most the capacity, and the shorter one makes this cell vacant.
        unsafe {
            let cell = cells.get_unchecked(last);
            let item = cell.get();
            self.0.length.set(last);
            vacate(cell);
            Some(item)
        }
    }

    /// Puts an item at an index, and moves those from there on up by one.
    ///
    /// # Panics
    /// If the index is greater than the length.
    pub fn insert(self, index: usize, item: T) {
        let length = self.len();
        if index > length {
            out_of_range(index, length);
        }
        let cells = self.room_for(length + 1);
        GcCell::copy_slice(&cells[index + 1..length + 1], &cells[index..length]);
        cells[index].set(item);
        self.0.length.set(length + 1);
    }

    /// Takes the item at an index, if there is one, and moves those after it down by one.
    pub fn remove(self, index: usize) -> Option<T> {
        let item = self.get(index)?;
        let (cells, last) = (self.0.cells.get(), self.len() - 1);
        GcCell::copy_slice(&cells[index..last], &cells[index + 1..last + 1]);
        self.0.length.set(last);
        // SAFETY: it lies past the new length.
        unsafe { vacate(&cells[last]) };
        Some(item)
    }

    /// Adds the items of a list, which may be this one, at the end.
    pub fn extend(self, other: List<T>) {
        let (length, count) = (self.len(), other.len());
        let total = length.checked_add(count).expect("a list's length fits in a word");
        let (to, from) = (self.room_for(total), other.0.cells.get());
        GcCell::copy_slice(&to[length..total], &from[..count]);
        self.0.length.set(total);
    }

    /// Drops the items from an index on. The room for them stays.
    pub fn truncate(self, length: usize) {
        let (cells, old_length) = (self.0.cells.get(), self.len());
        for index in length..old_length {
            // SAFETY: it lies past the new length.
            unsafe { vacate(&cells[index]) };
        }
        self.0.length.set(length.min(old_length));
    }

    /// The cells, of which there are now at least this many.
    #[inline(always)]
    fn room_for(self, length: usize) -> Array<GcCell<T>> {
        let cells = self.0.cells.get();
        if length > cells.len() { self.grow(length) } else { cells }
    }

    /// A list that the optimiser may remove must not be passed to a call.
    #[jit(look_inside_if = crate::hint::is_virtual(&*self.0))]
    #[cold]
    fn grow(self, length: usize) -> Array<GcCell<T>> {
        let (old, used) = (self.0.cells.get(), self.len());
        let capacity = old.len().saturating_mul(2).max(length).max(MIN_CAPACITY);
        // SAFETY: those that are not vacant are set next.
        let new = unsafe { zeroed::<GcCell<T>>(capacity) };
        GcCell::copy_slice(&new[..used], &old[..used]);
        self.0.cells.set(new);
        new
    }
}

impl<T: Copy + Trace + Jit> List<T> {
    /// Its items, by index. The list may change meanwhile.
    pub fn iter(self) -> impl Iterator<Item = T> {
        (0..).map_while(move |index| self.get(index))
    }
}

constructors!([T: Copy + Trace + Jit] List<T>: new = __holloway_twin_new, with_capacity = __holloway_twin_with_capacity);
by_identity!([T: Copy + Trace] List<T>);

impl<T: Copy + Trace + Jit> FromIterator<T> for List<T> {
    fn from_iter<I: IntoIterator<Item = T>>(items: I) -> List<T> {
        let items = items.into_iter();
        let list = List::with_capacity(items.size_hint().0);
        items.for_each(|item| list.push(item));
        list
    }
}

/// Shows the address and the length alone, since objects may form cycles.
impl<T: Copy + Trace> fmt::Debug for List<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "List({:p}; {})", &*self.0, self.0.length.get())
    }
}

#[cold]
fn out_of_range(index: usize, length: usize) -> ! {
    panic!("index {index} is out of range for a list of {length} items")
}
