//! The way into and out of compiled code, and calls to C, under the System V conventions.

#[cfg_attr(target_arch = "x86", path = "i686.rs")]
#[cfg_attr(target_arch = "x86_64", path = "x86_64.rs")]
mod mode;

use std::arch::{is_x86_feature_detected, naked_asm};
use std::ptr;

pub use self::mode::{call_c, enter, thread_pointer};
use super::saved::SavedRegisters;
use crate::BackendError;
use crate::data::Routine;
use crate::location::Reg;
use crate::stack::routines;
use crate::x86::{Features, X86};

pub type Target = X86<{ WORD as u32 }>;

pub const CAN_CALL_C: bool = true;

/// This processor, with no more than the `allowed` extensions.
pub fn target(allowed: Features) -> Result<Target, BackendError> {
    if !is_x86_feature_detected!("sse2") {
        return Err(BackendError::MissingFeature("SSE2"));
    }
    let features = Features {
        sse41: allowed.sse41 && is_x86_feature_detected!("sse4.1"),
        avx: allowed.avx && is_x86_feature_detected!("avx"),
        bmi2: allowed.bmi2 && is_x86_feature_detected!("bmi2"),
    };
    Ok(X86 { features })
}

/// The processor sees what is written to code by itself.
pub fn synchronise(_: &[u8]) {}

const WORD: usize = size_of::<usize>();
/// The places of the registers that a routine saves, each of 8 bytes. Not all are filled.
const REGISTERS: usize = 32;
/// Its word holds the stack pointer with which a routine returns.
const RSP: Reg = Reg(4);

/// What a routine's caller pushed lies just above them.
pub type Saved = SavedRegisters<REGISTERS>;

impl Saved {
    #[inline]
    fn pushed(self, index: usize) -> *mut usize {
        self.above().wrapping_add(index)
    }

    /// The stack pointer of the frame that called the routine with no argument.
    #[inline]
    pub fn caller(self) -> usize {
        self.pushed(1).expose_provenance()
    }

    /// The place of the routine's argument, if it takes one.
    #[inline]
    pub fn argument(self) -> *mut usize {
        self.pushed(1)
    }

    /// The numbers of a trace and of its exit, and the stack pointer of its frame.
    ///
    /// # Safety
    ///
    /// That exit's stub must have jumped to the routine.
    #[inline]
    pub unsafe fn exit(self) -> (u32, u32, usize) {
        // SAFETY: the stub pushed both numbers.
        let [code, exit] = [0, 1].map(|index| unsafe { self.pushed(index).read() } as u32);
        (code, exit, self.pushed(2).expose_provenance())
    }

    /// Makes the routine return from the call that the frame with this stack pointer is in.
    ///
    /// # Safety
    ///
    /// The routine must be running, and all the frames in between must be compiled ones.
    #[inline]
    pub unsafe fn return_to(self, bottom: usize) {
        // SAFETY: the word is among those that the routine saved.
        unsafe { self.place(RSP).write(return_address(bottom).addr() as u64) }
    }
}

/// The stack pointer of the caller of the frame that has this top.
#[inline]
pub fn caller(top: usize) -> usize {
    top + WORD
}

/// The place of the return address of the call that the frame with this stack pointer is in.
#[inline]
pub fn return_address(bottom: usize) -> *mut usize {
    ptr::with_exposed_provenance_mut(bottom - WORD)
}

/// The stack that a routine takes for its registers.
const ROOM: usize = REGISTERS * 8;

// A call of `leave` puts its return address in the place of the last register, which is never saved.
mode::keeping_registers!(leave => leave, ROOM, no_caller!());
mode::keeping_registers!(leave_called => leave, ROOM - WORD);
mode::keeping_registers!(handle => handle, ROOM);
mode::keeping_registers!(allocate => allocate, ROOM);
mode::keeping_registers!(remember => remember, ROOM);
mode::keeping_registers!(pass_watermark => pass_watermark, ROOM, no_caller!());

pub fn routine(routine: Routine) -> usize {
    let code: unsafe extern "C" fn() = match routine {
        Routine::Leave => leave,
        Routine::Handle => handle,
        Routine::Allocate => allocate,
        Routine::Remember => remember,
    };
    code as usize
}

/// [`Routine::Leave`], for code that calls it.
pub fn called_leave() -> usize {
    leave_called as *const () as usize
}

/// What stands for the return address of a call whose caller has a watermark.
#[inline]
pub fn watermark() -> usize {
    mode::marked_return as *const () as usize
}

#[inline]
pub fn timestamp() -> u64 {
    // SAFETY: every processor with SSE2 has the instruction.
    unsafe { mode::_rdtsc() }
}
