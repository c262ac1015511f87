//! The heap's references and cells.

use std::mem::{offset_of, transmute_copy};

use holloway_codewriter::reflect::{ArrayInfo, ArrayLayout, Leaves, Shape, Words};
use holloway_gc::{ArrayPayload, Trace, TypeInfo};

use super::{Green, Jit, Pointee, describe};
use crate::gc::{Array, Gc, GcCell};

pub(super) fn object<T: Jit + Trace>() -> Shape {
    Shape::Managed(describe::<T>, Gc::<T>::INFO.header() as u64)
}

pub(super) fn array<T: Jit, H: Jit>(info: &'static TypeInfo) -> Shape {
    let layout = ArrayLayout {
        header: info.header() as u64,
        length: offset_of!(ArrayPayload<T, H>, length),
        items: offset_of!(ArrayPayload<T, H>, items),
        is_frame: info.stays_young,
    };
    Shape::ManagedArray(ArrayInfo { head: describe::<H>, slice: <[T]>::describe, layout })
}

macro_rules! green {
    ($([$($generics:tt)*] $ty:ty;)*) => {$(
        // SAFETY: its one leaf is its address.
        unsafe impl<$($generics)*> Green for $ty {
            #[inline]
            fn word(&self) -> u64 {
                // SAFETY: it is a transparent wrapper of a thin pointer.
                unsafe { transmute_copy::<Self, *const u8>(self) }.expose_provenance() as u64
            }
        }
    )*};
}

green! {
    [T: Jit + Trace] Gc<T>;
    [T: Jit + Trace, H: Jit + Trace] Array<T, H>;
}

// SAFETY: it is a transparent wrapper, with the leaves of its content.
unsafe impl<T: Jit + Copy> Jit for GcCell<T> {
    const LEAVES: Leaves = T::LEAVES;
    const MAY_BE_COPY: bool = false;
    const IS_ALWAYS_INLINE: bool = true;
    type Drops = T::Drops;

    fn shape() -> Shape {
        Shape::HeapCell(describe::<T>)
    }

    unsafe fn split_leaves(&self, words: &mut Words) {
        // SAFETY: the caller vouches for the words.
        unsafe { self.get().split_leaves(words) }
    }

    unsafe fn join(words: &mut Words) -> Self {
        // SAFETY: the caller vouches for the words.
        GcCell::new(unsafe { T::join(words) })
    }
}
