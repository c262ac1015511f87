//! What the library's types need of the tracer, beyond the public hints.

use std::mem::transmute_copy;

use holloway_gc::{HEADER_BYTES, Trace, TypeInfo};

use super::{Array, Gc, GcCell};
use crate::{Jit, jit};

/// A pointer as one of another type.
///
/// # Safety
/// Both are thin pointers, and what it points to is only ever used as the type that it has.
#[jit(__intrinsic = Retype)]
#[inline(always)]
pub(super) unsafe fn retype<From: Jit + Copy, To: Jit + Copy>(pointer: From) -> To {
    const { assert!(size_of::<From>() == size_of::<usize>() && size_of::<To>() == size_of::<usize>()) };
    // SAFETY: the caller vouches for the types.
    unsafe { transmute_copy(&pointer) }
}

/// In a trace, the constant that this pointer was while tracing. Nothing guards that it still is.
#[jit(__intrinsic = Sample)]
#[inline(always)]
pub(super) fn sample<T: Jit + Copy>(pointer: T) -> T {
    pointer
}

/// An object's header. In a trace it is a constant, behind `guard_gc_type`.
#[jit(__intrinsic = PromoteHeader)]
#[inline(always)]
pub(super) fn promote_header<T: Jit + Trace>(object: Gc<T>) -> *const u8 {
    // SAFETY: a `Gc` is the address of a payload, which follows its header.
    unsafe { transmute_copy::<Gc<T>, *const *const u8>(&object).byte_sub(HEADER_BYTES).read() }
}

/// Whether the payload of an object with this header is a `T`.
///
/// # Safety
/// It is a header.
#[jit(elidable)]
#[inline]
pub(super) unsafe fn is_header_of<T: Jit + Trace>(header: *const u8) -> bool {
    // SAFETY: the caller vouches for it.
    header.addr() == Gc::<T>::INFO.header()
        || unsafe { TypeInfo::from_header(header.addr()) }.id == Gc::<T>::INFO.id
}

/// An array whose items are all zero bytes, as the collector allows.
///
/// # Safety
/// `T` needs no dropping, and no item is read before it is set, unless zero is a value of its type.
#[jit(__intrinsic = NewZeroed)]
#[inline]
pub(super) unsafe fn zeroed<T: Jit + Trace>(length: usize) -> Array<T> {
    // SAFETY: the caller vouches that zero will do.
    unsafe { Array::build((), length, |items| items.as_mut_ptr().write_bytes(0, length)) }
}

/// Makes a cell let go of the references that it holds.
///
/// # Safety
/// It is not read again before it is set.
#[jit(__intrinsic = Vacate)]
#[inline(always)]
pub(super) unsafe fn vacate<T: Jit + Trace + Copy>(cell: &GcCell<T>) {
    if T::HOLDS_REFERENCES {
        // SAFETY: a cell may be written through a shared reference, and zero needs no barrier.
        unsafe { std::ptr::from_ref(cell).cast_mut().write_bytes(0, 1) }
    }
}
