//! Questions about a method's receiver, which rustc answers while it checks the probed copy.
//!
//! Each is a method of [`Place`]. An inherent method applies to some types, and hides the one of
//! [`Fallback`], which applies to all. The answer is the result's type.

use std::cell::Cell;
use std::marker::PhantomData;
use std::rc::Rc;
use std::sync::Arc;

use super::probe::never_runs;
use super::{Address, Flag, MaybeTwin, Probe};
use crate::Frozen;
use crate::gc::{Array, Frame, Gc, GcCell};

pub type Yes = Flag<true>;

/// A type without methods, on which a question always gets its fallback.
pub struct Nothing;

pub struct Place<T: ?Sized>(PhantomData<*const T>);

impl<T: ?Sized> Clone for Place<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T: ?Sized> Copy for Place<T> {}

impl<T: ?Sized> Place<T> {
    pub fn of_address(_: Probe<Address<T>>) -> Self {
        never_runs()
    }

    pub fn of_value(_: Probe<T>) -> Self {
        never_runs()
    }
}

impl<T> Place<T> {
    /// A finder cannot be called on a trait object.
    pub fn sized<'a>(self) -> &'a T {
        never_runs()
    }
}

macro_rules! answers {
    ($([$($generics:tt)*] $ty:ty { $($method:ident -> $result:ty),* })*) => {$(
        impl<$($generics)*> Place<$ty> {
            $(#[allow(clippy::extra_unused_lifetimes, reason = "some answers are references")]
            pub fn $method<'a>(self) -> $result {
                never_runs()
            })*
        }
    )*};
}

answers! {
    [T: ?Sized] &T { referent -> Place<T> }
    [T: ?Sized] &mut T { referent -> Place<T> }
    [T] Frozen<T> { content -> Place<T>, pointer -> &'a mut Frozen<T> }
    [T: ?Sized] Box<T> { content -> Place<T>, pointer -> &'a mut Box<T> }
    [T: ?Sized] Rc<T> { content -> Place<T>, pointer -> &'a mut Rc<T> }
    [T: ?Sized] Arc<T> { content -> Place<T>, pointer -> &'a mut Arc<T> }
    [T] Gc<T> { content -> Place<T>, pointer -> &'a mut Gc<T> }
    [T, H] Array<T, H> { sequence -> &'a mut Array<T, H> }
    [T] Vec<T> { sequence -> &'a mut Vec<T> }
    [T, const N: usize] [T; N] { sequence -> &'a mut [T; N] }
}

impl<T: Standard + ?Sized> Place<T> {
    pub fn is_standard(self) -> Yes {
        never_runs()
    }
}

impl<T: Named + ?Sized> Place<T> {
    pub fn is_named(self) -> Yes {
        never_runs()
    }
}

pub trait Fallback<T: ?Sized> {
    fn referent(&self) -> Place<T> {
        never_runs()
    }

    fn content(&self) -> Place<T> {
        never_runs()
    }

    fn pointer<'a>(&self) -> &'a mut Nothing {
        never_runs()
    }

    fn sequence<'a>(&self) -> &'a mut Nothing {
        never_runs()
    }

    fn sized<'a>(&self) -> &'a Nothing {
        never_runs()
    }

    fn is_standard(&self) -> Flag<false> {
        never_runs()
    }

    fn is_named(&self) -> Flag<false> {
        never_runs()
    }
}

impl<T: ?Sized> Fallback<T> for Place<T> {}

/// The types whose methods the codewriter may know. A type parameter is never visibly one of them, so
/// a method that comes from its bounds is not mistaken for a standard one.
pub trait Standard {}

/// The types that may have inherent methods, which a type parameter never has.
pub trait Named {}

impl<T: Standard + ?Sized> Named for T {}

macro_rules! standard {
    ($([$($generics:tt)*] $($ty:ty),*;)*) => { $(standard!(@each [$($generics)*] $($ty),*);)* };
    (@each $generics:tt $($ty:ty),*) => { $(standard!(@one $generics $ty);)* };
    (@one [$($generics:tt)*] $ty:ty) => { impl<$($generics)*> Standard for $ty {} };
}

standard! {
    [] u8, u16, u32, u64, usize, i8, i16, i32, i64, isize, f32, f64, bool, char, str, String, std::cmp::Ordering;
    [T] [T], Vec<T>, Option<T>, Cell<T>, *const T, *mut T, std::ops::Range<T>;
    [T, E] Result<T, E>, Array<T, E>;
    [T: Copy] GcCell<T>;
    [T: Copy, H: Copy] Frame<T, H>;
    [T, const N: usize] [T; N];
}

/// What a finder returns: the function that gives the twin.
pub struct Found<F>(pub F);

/// What the fallback for a finder returns.
pub struct Missing;

impl<F> Found<F> {
    pub fn or_nothing<T>(self, container: &mut T) -> &mut T {
        container
    }
}

impl Missing {
    pub fn or_nothing<T>(self, _: &mut T) -> &mut Nothing {
        never_runs()
    }
}

pub trait Search {
    fn twin() -> MaybeTwin;
}

impl Search for Missing {
    fn twin() -> MaybeTwin {
        None
    }
}

impl<F: FnOnce() -> MaybeTwin> Search for Found<F> {
    fn twin() -> MaybeTwin {
        const { assert!(size_of::<F>() == 0) };
        // SAFETY: `F` is the type of a function item, which has one value and no bytes.
        unsafe { std::mem::zeroed::<F>()() }
    }
}
