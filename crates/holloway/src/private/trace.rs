//! What `#[derive(Trace)]` calls.

use std::marker::PhantomData;

/// Compiles only for a field that can hold no heap reference.
#[inline(always)]
pub fn skipped_field_must_be_send<T: Send + ?Sized>(_: &T) {}

/// Tells whether a type implements `Drop` itself: the inherent constant hides the trait's if it applies.
pub struct Destructor<T>(PhantomData<T>);

#[expect(drop_bounds, reason = "the fields' destructors are not in question")]
impl<T: Drop> Destructor<T> {
    pub const EXISTS: bool = true;
}

pub trait NoDestructor {
    const EXISTS: bool = false;
}

impl<T> NoDestructor for Destructor<T> {}
