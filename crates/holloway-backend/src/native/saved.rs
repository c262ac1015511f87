//! The registers that a routine saves. Each platform adds what lies around them.

use std::mem::MaybeUninit;

use crate::location::Reg;

/// So many registers on the stack, by their numbers.
///
/// The collector writes to them while their routine runs, so they are never borrowed.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct SavedRegisters<const COUNT: usize>(*mut u64);

impl<const COUNT: usize> SavedRegisters<COUNT> {
    #[inline]
    pub fn room() -> MaybeUninit<[u64; COUNT]> {
        MaybeUninit::uninit()
    }

    #[inline]
    pub fn within(room: &mut MaybeUninit<[u64; COUNT]>) -> Self {
        Self(room.as_mut_ptr().cast())
    }

    #[inline]
    pub fn address(self) -> usize {
        self.0.expose_provenance()
    }

    #[inline]
    pub fn place(self, reg: Reg) -> *mut u64 {
        self.0.wrapping_add(reg.index())
    }

    /// The first word above them.
    #[inline]
    pub(super) fn above(self) -> *mut usize {
        self.0.wrapping_add(COUNT).cast()
    }
}
