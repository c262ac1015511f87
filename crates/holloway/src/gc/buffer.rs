//! Bytes that can be read and written as any kind of number.

use std::cell::Cell;
use std::fmt;

use super::intrinsics::zeroed;
use super::{Array, Trace};
use crate::{Jit, jit};

/// A reference to a fixed number of raw bytes. It is one word, and compares and hashes by identity.
///
/// Numbers lie in it in the target's byte order, at any alignment.
#[derive(Clone, Copy, Jit, Trace)]
#[repr(transparent)]
pub struct Buffer(Array<Cell<u8>>);

/// What a [`Buffer`] can hold: the integers of 8 to 64 bits, `f32` and `f64`.
pub trait Number: Copy + Jit + sealed::AnyBits {}

mod sealed {
    /// Any bytes of its size are a value of it.
    pub trait AnyBits: Sized {
        const BYTES: usize = size_of::<Self>();
    }
}

macro_rules! numbers {
    ($($ty:ty)*) => {$(
        impl sealed::AnyBits for $ty {}
        impl Number for $ty {}
    )*};
}

numbers!(u8 u16 u32 u64 usize i8 i16 i32 i64 isize f32 f64);

#[jit]
impl Buffer {
    /// So many bytes of 0. It panics as [`Array::filled`] does.
    #[inline]
    pub fn new(length: usize) -> Buffer {
        // SAFETY: 0 is a byte.
        Buffer(unsafe { zeroed::<Cell<u8>>(length) })
    }

    /// Its bytes. For their address to outlast a collection, the buffer must be [`Pinned`](super::Pinned).
    #[inline(always)]
    pub fn cells(&self) -> &[Cell<u8>] {
        &self.0
    }

    /// The number that starts at an offset.
    ///
    /// # Panics
    /// If it does not lie wholly in the buffer.
    #[inline(always)]
    pub fn read<T: Number>(self, offset: usize) -> T {
        // SAFETY: there are that many bytes, and any will do.
        unsafe { self.0[offset..][..T::BYTES].as_ptr().cast::<T>().read_unaligned() }
    }

    /// Puts a number at an offset.
    ///
    /// # Panics
    /// If it would not lie wholly in the buffer.
    #[inline(always)]
    pub fn write<T: Number>(self, offset: usize, number: T) {
        // SAFETY: there are that many bytes, and cells may be written through a shared reference.
        unsafe {
            self.0[offset..][..T::BYTES].as_ptr().cast::<T>().cast_mut().write_unaligned(number)
        }
    }
}

by_identity!([] Buffer);

/// Shows the address and the length alone.
impl fmt::Debug for Buffer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Buffer({:p}; {})", self.0.as_ptr(), self.0.len())
    }
}
