//! [`Trace`] for the standard library's types.
//!
//! A heap reference is neither `Send` nor `Sync`, so either bound proves that a type holds none.

use std::cell::{Cell, OnceCell, RefCell};
use std::collections::{BTreeMap, HashMap, HashSet, VecDeque};
use std::marker::PhantomData;
use std::rc::Rc;
use std::sync::Arc;

use crate::{Trace, Tracer};

macro_rules! leaves {
    ($([$($generics:tt)*] $ty:ty),* $(,)?) => {$(
        // SAFETY: it holds no reference.
        unsafe impl<$($generics)*> Trace for $ty {
            const HOLDS_REFERENCES: bool = false;

            #[inline(always)]
            fn trace(&mut self, _: &mut Tracer) {}
        }
    )*};
}

leaves! {
    [] (), [] bool, [] char, [] f32, [] f64,
    [] u8, [] u16, [] u32, [] u64, [] u128, [] usize,
    [] i8, [] i16, [] i32, [] i64, [] i128, [] isize,
    [] std::cmp::Ordering,
    [T: ?Sized + 'static] PhantomData<T>,
    [T: ?Sized + Sync] &'static T,
    [T: Send + 'static] Cell<T>,
    [T: Send + 'static] RefCell<T>,
    [T: Send + 'static] OnceCell<T>,
    [T: ?Sized + Send + 'static] Rc<T>,
    [T: ?Sized + Send + 'static] Arc<T>,
    [T: Send + 'static, S: Send + 'static] HashSet<T, S>,
    [R: 'static] fn() -> R,
    [A: 'static, R: 'static] fn(A) -> R,
    [A: 'static, B: 'static, R: 'static] fn(A, B) -> R,
    [A: 'static, B: 'static, C: 'static, R: 'static] fn(A, B, C) -> R,
    [A: 'static, B: 'static, C: 'static, D: 'static, R: 'static] fn(A, B, C, D) -> R,
}

/// For types whose parts lie inside them.
macro_rules! inline {
    ($([$($part:ident)* $(; $($more:tt)*)?] $ty:ty, |$value:pat_param, $tracer:ident| $body:expr;)*) => {$(
        // SAFETY: every part is traced.
        #[allow(non_snake_case, reason = "a tuple's parts are named after their types")]
        unsafe impl<$($part: Trace,)* $($($more)*)?> Trace for $ty {
            const HOLDS_REFERENCES: bool = $($part::HOLDS_REFERENCES)||*;
            const HAS_CELLS: bool = $($part::HAS_CELLS)||*;

            #[inline]
            fn trace(&mut self, $tracer: &mut Tracer) {
                let $value = self;
                $body
            }
        }
    )*};
}

inline! {
    [T; const N: usize] [T; N], |items, tracer| tracer.each(items);
    [T] Option<T>, |option, tracer| tracer.each(option);
    [T E] Result<T, E>, |result, tracer| match result {
        Ok(value) => value.trace(tracer),
        Err(error) => error.trace(tracer),
    };
}

macro_rules! tuples {
    ($(($($part:ident)*))*) => {
        inline! { $([$($part)*] ($($part,)*), |($($part,)*), tracer| { $($part.trace(tracer);)* };)* }
    };
}

tuples! { (A) (A B) (A B C) (A B C D) (A B C D E) (A B C D E F) }

/// For types whose `T`s lie in memory of their own.
macro_rules! containers {
    ($([$($generics:tt)*] $ty:ty, |$value:ident| $is_empty:expr, $items:expr, $bytes:expr;)*) => {$(
        // SAFETY: every item is traced, and none can change. Zero bytes make a container look empty.
        unsafe impl<T: Trace, $($generics)*> Trace for $ty {
            // Asking `T` would make the constants of a recursive type depend on themselves.
            const HOLDS_REFERENCES: bool = true;

            fn trace(&mut self, tracer: &mut Tracer) {
                const {
                    assert!(
                        !T::HAS_CELLS,
                        "a cell that holds references cannot lie in a `Vec`, a `Box` or a map: use an `Array` or a `Gc`"
                    );
                }
                let $value = self;
                if !$is_empty {
                    let bytes = $bytes;
                    tracer.owned($items, bytes);
                }
            }
        }
    )*};
}

containers! {
    [] Box<T>, |boxed| is_zeroed(boxed), [&mut **boxed], size_of::<T>();
    [] Box<[T]>, |items| is_zeroed(items), items.iter_mut(), size_of_val::<[T]>(items);
    [] Vec<T>, |items| items.capacity() == 0, items.iter_mut(), items.capacity() * size_of::<T>();
    [] VecDeque<T>, |items| items.is_empty(), items.iter_mut(), items.capacity() * size_of::<T>();
    [K: Send + 'static, S: Send + 'static] HashMap<K, T, S>,
        |map| map.is_empty(), map.values_mut(), map.capacity() * size_of::<(K, T)>();
    [K: Send + 'static] BTreeMap<K, T>,
        |map| map.is_empty(), map.values_mut(), map.len() * size_of::<(K, T)>();
}

fn is_zeroed<T: ?Sized>(boxed: *const Box<T>) -> bool {
    // SAFETY: a box is laid out as a pointer. The read is volatile, or it would be assumed not null.
    unsafe { boxed.cast::<*const T>().read_volatile() }.is_null()
}

// SAFETY: it holds no reference.
unsafe impl Trace for String {
    const HOLDS_REFERENCES: bool = false;

    fn trace(&mut self, tracer: &mut Tracer) {
        tracer.weigh(self.capacity());
    }
}

// SAFETY: it holds no reference.
unsafe impl Trace for Box<str> {
    const HOLDS_REFERENCES: bool = false;

    fn trace(&mut self, tracer: &mut Tracer) {
        if !is_zeroed(self) {
            tracer.weigh(self.len());
        }
    }
}
