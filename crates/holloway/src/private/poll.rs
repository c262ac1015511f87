//! A portal's poll, which finds the frame among its parameters by their types.

use std::ptr;

use holloway_runtime::Visit;

use crate::gc::Frame;

/// One parameter of a portal. For a frame, an inherent method hides that of [`NotAFrame`].
pub struct Parameter<'a, T>(pub &'a T);

impl<T: Copy, H: Copy> Parameter<'_, Frame<T, H>> {
    #[inline(always)]
    pub fn frame_or(self, _other: *const u8) -> *const u8 {
        self.0.payload()
    }
}

pub trait NotAFrame: Sized {
    #[inline(always)]
    fn frame_or(self, other: *const u8) -> *const u8 {
        other
    }
}

impl<T> NotAFrame for Parameter<'_, T> {}

pub const NO_FRAME: *const u8 = ptr::null();

/// The macro passes [`NO_FRAME`], or what [`Parameter::frame_or`] gave.
#[cold]
#[inline(never)]
#[expect(
    clippy::not_unsafe_ptr_arg_deref,
    reason = "guests may forbid `unsafe` in what the macro makes"
)]
pub fn poll(frame: *const u8, visit: Visit) {
    if frame.is_null() {
        return holloway_gc::poll();
    }
    // SAFETY: it is the payload of a frame that the portal owns.
    unsafe { holloway_runtime::exact::poll(frame, visit) }
}
