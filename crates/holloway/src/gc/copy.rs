//! Copies of many items at once. In a trace each is one operation, which the optimiser can see through.

use std::mem::MaybeUninit;

use holloway_gc::Trace;

use super::{Array, Frame, GcCell};

impl<T: Trace + Clone, H: Trace> Array<T, H> {
    /// An array of clones of the items of `first`, then of `second`. It panics as [`Array::filled`] does.
    #[inline]
    pub fn from_slices(head: H, first: &[T], second: &[T]) -> Array<T, H> {
        let length = first.len().checked_add(second.len());
        let length = length.unwrap_or_else(|| super::Exhausted::Heap.throw());
        // SAFETY: the two parts make up all the items.
        unsafe {
            Array::build(head, length, |items| {
                let (start, rest) = items.split_at_mut(first.len());
                start.write_clone_of_slice(first);
                rest.write_clone_of_slice(second);
            })
        }
    }
}

impl<T: Copy + Trace, H: Trace> Array<T, H> {
    /// An array of these items. Unlike a slice of them, they need no address, so compiled code can keep them
    /// in registers. It panics as [`Array::filled`] does.
    #[inline(always)]
    pub fn of<const N: usize>(head: H, items: [T; N]) -> Array<T, H> {
        Array::from_slice(head, &items)
    }

    /// An array of the values in these slots of a frame, such as those that a closure captures. Where
    /// `slots` is constant, compiled code keeps the frame in registers.
    ///
    /// # Panics
    /// If the frame lacks one of the slots, or as [`Array::filled`] does.
    #[inline]
    pub fn gather<F: Copy>(head: H, frame: &Frame<T, F>, slots: &[u8]) -> Array<T, H> {
        let fill = |items: &mut [MaybeUninit<T>]| {
            for (item, &slot) in items.iter_mut().zip(slots) {
                item.write(frame.get(slot.into()));
            }
        };
        // SAFETY: there is a slot for each item.
        unsafe { Array::build(head, slots.len(), fill) }
    }
}

impl<T: Copy + Trace> GcCell<T> {
    /// Gives the cells of `to` the values that those of `from` have. The two may overlap.
    ///
    /// # Panics
    /// If their lengths differ.
    #[inline]
    #[track_caller]
    pub fn copy_slice(to: &[GcCell<T>], from: &[GcCell<T>]) {
        assert!(to.len() == from.len(), "cannot copy {} cells to {}", from.len(), to.len());
        // SAFETY: both are this long, and cells may be written through a shared reference.
        unsafe { to.as_ptr().cast_mut().copy_from(from.as_ptr(), to.len()) }
        if T::HOLDS_REFERENCES && !to.is_empty() {
            holloway_gc::barrier_range(to.as_ptr().addr(), size_of_val(to));
        }
    }
}
