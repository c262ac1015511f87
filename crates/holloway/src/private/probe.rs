//! What the probed copy of a function calls. The copy never runs, so only the signatures matter.

use std::marker::PhantomData;

use super::{Address, Flag, Jit, Opaque};

/// Stands for a type that rustc infers.
pub struct Probe<T: ?Sized>(PhantomData<fn() -> *const T>);

impl<T: ?Sized> Probe<T> {
    pub const NEW: Self = Probe(PhantomData);
}

impl<T: ?Sized> Clone for Probe<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T: ?Sized> Copy for Probe<T> {}

pub(super) fn never_runs() -> ! {
    unreachable!("the probed copy of a function never runs")
}

pub fn is<T>(_: Probe<T>, value: T) -> T {
    value
}

pub fn value<T>(_: Probe<T>) -> T {
    never_runs()
}

pub fn at<'a, T: ?Sized>(_: Probe<Address<T>>, _: &T) -> &'a mut T {
    never_runs()
}

pub fn then<T>(value: T, (): ()) -> T {
    value
}

pub fn leave<T>(_: Probe<T>, _: T) -> ! {
    never_runs()
}

pub fn yields<I: IntoIterator>(_: Probe<I::Item>, _: I) {}

pub fn steps<I: Iterator>(_: Probe<I::Item>, _: Probe<Option<I::Item>>, _: &mut Opaque<I>) {}

#[diagnostic::on_unimplemented(
    message = "in `#[jit]` code, `?` works on `Option` and `Result` only",
    note = "write a `match` instead"
)]
pub trait Fallible {
    type Success;
    fn success(self) -> Option<Self::Success>;
}

impl<T> Fallible for Option<T> {
    type Success = T;

    fn success(self) -> Option<T> {
        self
    }
}

impl<T, E> Fallible for Result<T, E> {
    type Success = T;

    fn success(self) -> Option<T> {
        self.ok()
    }
}

/// A value that is kept in a local. Method resolution picks the first `ownership` that applies, and
/// only that of a type which visibly needs dropping leads to an error. The codewriter catches the rest.
pub struct Held<T>(PhantomData<T>);

impl<T> Held<T> {
    pub fn of(_: &T) -> Self {
        Held(PhantomData)
    }
}

impl<T: Copy> Held<T> {
    pub fn ownership(self) -> Inert {
        Inert
    }
}

pub trait Owning {
    type Verdict;

    fn ownership(self) -> Self::Verdict
    where
        Self: Sized,
    {
        never_runs()
    }
}

impl<T: Jit<Drops = Flag<true>>> Owning for Held<T> {
    type Verdict = Dropped<T>;
}

impl<T> Owning for &Held<T> {
    type Verdict = Inert;
}

pub struct Inert;

impl Inert {
    pub fn accept(self) {}
}

pub struct Dropped<T>(PhantomData<T>);

#[diagnostic::on_unimplemented(
    message = "`#[jit]` code cannot keep a `{Self}`, which needs dropping",
    label = "this would be dropped here",
    note = "pass it straight to a call, `return` or `?`; keep it in the caller and pass a reference; or move this code into a plain function"
)]
pub trait CanBeKept {}

impl<T> Dropped<T> {
    pub fn accept(self)
    where
        T: CanBeKept,
    {
    }
}

/// Asks which traits a type has: an inherent constant hides that of [`Lacking`] where its bound holds.
pub struct Traits<T>(PhantomData<T>);

impl<T: Copy> Traits<T> {
    pub const COPY: bool = true;
}

#[expect(drop_bounds, reason = "the question is whether it has a `Drop` of its own")]
impl<T: Drop> Traits<T> {
    pub const DROP: bool = true;
}

pub trait Lacking {
    const COPY: bool = false;
    const DROP: bool = false;
}

impl<T> Lacking for Traits<T> {}
