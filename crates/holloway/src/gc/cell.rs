//! A field of an object that can change.

use std::cell::Cell;
use std::fmt;

use holloway_gc::{Trace, Tracer};

/// A field or an item that can change. It is a `Cell` that tells the collector of each write.
///
/// Compiled code loads it even where its owner is a constant. For what seldom changes, see [`Quasi`](super::Quasi).
#[derive(Clone, Default)]
#[repr(transparent)]
pub struct GcCell<T: Copy>(Cell<T>);

impl<T: Copy> GcCell<T> {
    /// A cell with this value.
    #[inline(always)]
    pub const fn new(value: T) -> GcCell<T> {
        GcCell(Cell::new(value))
    }

    /// Its value.
    #[inline(always)]
    pub fn get(&self) -> T {
        super::words::read(&self.0)
    }
}

impl<T: Copy + Trace> GcCell<T> {
    /// Changes its value.
    #[inline(always)]
    pub fn set(&self, value: T) {
        super::words::write(&self.0, value);
        if T::HOLDS_REFERENCES {
            // The cell lies in one item or head, and the collector scans those whole.
            holloway_gc::barrier(self.0.as_ptr().addr());
        }
    }
}

// SAFETY: the value is traced, and each change passes the barrier.
unsafe impl<T: Copy + Trace> Trace for GcCell<T> {
    const HOLDS_REFERENCES: bool = T::HOLDS_REFERENCES;
    const HAS_CELLS: bool = T::HOLDS_REFERENCES;

    #[inline(always)]
    fn trace(&mut self, tracer: &mut Tracer) {
        self.0.get_mut().trace(tracer);
    }
}

impl<T: Copy + fmt::Debug> fmt::Debug for GcCell<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("GcCell").field(&self.get()).finish()
    }
}
