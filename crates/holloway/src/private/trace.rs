//! What `#[derive(Trace)]` calls.

use std::marker::PhantomData;
use std::ptr::NonNull;

use holloway_gc::{Trace, Tracer};

/// Traces a variant's last field, unless it is a plain reference: that is left in `last`.
///
/// The references of most enums lie at one offset. With one place that notes them all, their `match` comes
/// down to a test of the tag, which is small enough to be inlined and easier to predict than a jump.
#[inline(always)]
pub fn trace_last<T: Trace>(field: &mut T, tracer: &mut Tracer, last: &mut LastReference) {
    if T::IS_REFERENCE { last.0 = Some(NonNull::from(field).cast()) } else { field.trace(tracer) }
}

/// A reference in the value being traced, that is yet to be noted.
#[derive(Default)]
pub struct LastReference(Option<NonNull<NonNull<u8>>>);

impl LastReference {
    /// # Safety
    /// The field that it was given still exists.
    #[inline(always)]
    pub unsafe fn trace(self, tracer: &mut Tracer) {
        if let Some(slot) = self.0 {
            // SAFETY: the field's type says that it is a reference.
            unsafe { tracer.reference(slot.as_ptr()) }
        }
    }
}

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
