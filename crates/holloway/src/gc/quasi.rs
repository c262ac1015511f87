//! A field that seldom changes.

use std::cell::Cell;
use std::fmt;
use std::marker::PhantomData;

use holloway_gc::{Trace, Tracer};
use holloway_runtime::watch;

use super::GcCell;
use crate::{Jit, jit};

/// A field that seldom changes. Compiled code takes it as constant where its owner is, and a write
/// throws that code away. After a few such writes it is read like any other cell.
///
/// It suits a guest's globals and a class's methods. Its owner is a constant if that is green or
/// [promoted](crate::promote), or comes from an `elidable` call on constants. Unlike `elidable` it is no
/// promise: every read gives the last value written.
#[derive(Default, Jit)]
#[repr(C)]
pub struct Quasi<T: Copy> {
    value: GcCell<T>,
    watcher: Cell<u32>,
    /// Only this thread's JIT can throw that code away.
    thread_bound: PhantomData<*const ()>,
}

impl<T: Copy> Quasi<T> {
    /// A field with this value.
    #[inline(always)]
    pub const fn new(value: T) -> Quasi<T> {
        Quasi { value: GcCell::new(value), watcher: Cell::new(0), thread_bound: PhantomData }
    }
}

#[jit]
impl<T: Copy + Jit + Trace> Quasi<T> {
    /// Its value.
    #[inline(always)]
    pub fn get(&self) -> T {
        watched(&self.value, &self.watcher)
    }

    /// Changes its value, and throws away any code that took the old one as constant.
    #[inline]
    pub fn set(&self, value: T) {
        if self.watcher.get() & watch::ARMED != 0 {
            watch::fire(&self.watcher);
        }
        self.value.set(value);
    }
}

#[jit(__intrinsic = Watched)]
#[inline(always)]
fn watched<T: Copy + Jit>(cell: &GcCell<T>, _watcher: &Cell<u32>) -> T {
    cell.get()
}

/// No code relies on the copy.
impl<T: Copy> Clone for Quasi<T> {
    fn clone(&self) -> Quasi<T> {
        Quasi::new(self.value.get())
    }
}

// SAFETY: its cell is traced.
unsafe impl<T: Copy + Trace> Trace for Quasi<T> {
    const HOLDS_REFERENCES: bool = T::HOLDS_REFERENCES;
    const HAS_CELLS: bool = T::HOLDS_REFERENCES;

    #[inline(always)]
    fn trace(&mut self, tracer: &mut Tracer) {
        self.value.trace(tracer);
    }
}

impl<T: Copy + fmt::Debug> fmt::Debug for Quasi<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Quasi").field(&self.value.get()).finish()
    }
}
