//! Data that compiled code may take as constant.

use std::fmt;
use std::ops::Deref;
use std::sync::atomic::{AtomicU64, Ordering};

/// A value that never changes, such as a guest's bytecode.
///
/// A `&Frozen<T>` can be green, or [promoted](crate::promote). Whatever `#[jit]` code then reads
/// through it is folded away, through vectors, boxes and references too, but not through a `Cell`.
///
/// A plain `&T` cannot do this, since other data may later lie at its address. Each `Frozen` has an
/// identity that is never used again, and compiled code is tied to that.
#[repr(C)]
pub struct Frozen<T> {
    identity: u64,
    pub(crate) value: T,
}

impl<T> Frozen<T> {
    /// Freezes a value.
    pub fn new(value: T) -> Frozen<T> {
        static NEXT: AtomicU64 = AtomicU64::new(0);
        Frozen { identity: NEXT.fetch_add(1, Ordering::Relaxed), value }
    }

    /// Thaws it. Like all that `Frozen` offers this is no method, so it hides none of `T`'s.
    pub fn into_inner(frozen: Frozen<T>) -> T {
        frozen.value
    }
}

impl<T> Deref for Frozen<T> {
    type Target = T;

    #[inline]
    fn deref(&self) -> &T {
        &self.value
    }
}

impl<T: fmt::Debug> fmt::Debug for Frozen<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.value.fmt(f)
    }
}
