//! What `#[derive(Trace)]` calls.

use std::marker::PhantomData;
use std::ptr::NonNull;

use holloway_gc::Tracer;

/// The last field of the value being traced, if that is a plain reference.
///
/// The references of most enums lie at one offset. With one place that notes them all, their `match` comes
/// down to a test of the tag, which is small enough to be inlined and easier to predict than a jump.
pub struct LastReference(Option<NonNull<NonNull<u8>>>);

impl LastReference {
    pub const NONE: LastReference = LastReference(None);

    #[inline(always)]
    pub fn at<T>(field: &mut T) -> LastReference {
        LastReference(Some(NonNull::from(field).cast()))
    }

    /// # Safety
    /// The field still exists, and its type has `Trace::IS_REFERENCE`.
    #[inline(always)]
    pub unsafe fn trace(self, tracer: &mut Tracer) {
        if let Some(slot) = self.0 {
            // SAFETY: the caller vouches that it is a reference.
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
