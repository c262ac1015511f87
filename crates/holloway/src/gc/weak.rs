//! References that do not keep their objects alive.

use std::fmt;
use std::ptr::NonNull;

use holloway_gc::{Pair, Trace, Tracer};

use crate::Jit;

/// A key and a value. The value is kept alive for as long as both the key and the ephemeron are.
///
/// The key is dead once any object that it refers to is unreachable, other than through the values of
/// ephemerons with dead keys. An object that a [finaliser](super::finalise) has yet to see is not dead.
///
/// It is itself a reference to a small object, so its copies share one value.
#[derive(Jit)]
#[jit(opaque)]
#[repr(transparent)]
pub struct Ephemeron<K, V>(NonNull<Pair<K, V>>);

impl<K: Trace + Copy, V: Trace + Copy> Ephemeron<K, V> {
    /// Ties a value to a key.
    ///
    /// # Panics
    /// If the thread has no [`Heap`](super::Heap).
    pub fn new(key: K, value: V) -> Ephemeron<K, V> {
        Ephemeron(Pair::ephemeron(key, value))
    }

    /// The key and the value, until a major collection finds the key dead.
    #[inline]
    pub fn get(&self) -> Option<(K, V)> {
        self.pair().get()
    }

    /// Changes the value. It does nothing if the key was found dead.
    #[inline]
    pub fn set_value(&self, value: V) {
        self.pair().set_value(value);
    }

    #[inline(always)]
    fn pair(&self) -> &Pair<K, V> {
        // SAFETY: by the rooting contract, the object is alive.
        unsafe { self.0.as_ref() }
    }
}

// SAFETY: it is one reference.
unsafe impl<K: 'static, V: 'static> Trace for Ephemeron<K, V> {
    const HOLDS_REFERENCES: bool = true;
    const IS_REFERENCE: bool = true;

    #[inline(always)]
    fn trace(&mut self, tracer: &mut Tracer) {
        // SAFETY: it points to a payload.
        unsafe { tracer.reference(&raw mut self.0) }
    }
}

impl<K, V> Clone for Ephemeron<K, V> {
    #[inline(always)]
    fn clone(&self) -> Ephemeron<K, V> {
        *self
    }
}

impl<K, V> Copy for Ephemeron<K, V> {}

/// Shows the address alone, since objects may form cycles.
impl<K, V> fmt::Debug for Ephemeron<K, V> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Ephemeron({:p})", self.0)
    }
}

/// Holds a value, such as a `Gc` or a guest's `Value`, without keeping its objects alive.
///
/// It is cleared once any of them is unreachable, before a [finaliser](super::finalise) sees it. A value
/// that refers to no object is never cleared.
#[derive(Jit)]
#[jit(opaque)]
#[repr(transparent)]
pub struct Weak<T>(Ephemeron<T, ()>);

impl<T: Trace + Copy> Weak<T> {
    /// A weak reference to a value.
    ///
    /// # Panics
    /// If the thread has no [`Heap`](super::Heap).
    pub fn new(value: T) -> Weak<T> {
        Weak(Ephemeron(Pair::weak(value)))
    }

    /// The value, until a major collection clears it.
    #[inline]
    pub fn get(&self) -> Option<T> {
        self.0.get().map(|(value, ())| value)
    }
}

// SAFETY: it is one reference.
unsafe impl<T: 'static> Trace for Weak<T> {
    const HOLDS_REFERENCES: bool = true;
    const IS_REFERENCE: bool = true;

    #[inline(always)]
    fn trace(&mut self, tracer: &mut Tracer) {
        self.0.trace(tracer);
    }
}

impl<T> Clone for Weak<T> {
    #[inline(always)]
    fn clone(&self) -> Weak<T> {
        *self
    }
}

impl<T> Copy for Weak<T> {}

/// Shows the address alone, since objects may form cycles.
impl<T> fmt::Debug for Weak<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Weak({:p})", self.0.0)
    }
}
