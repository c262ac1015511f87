//! The way into and out of compiled code, and calls to C, under the s390x ELF convention.

use std::arch::{asm, naked_asm};
use std::ptr;

use super::saved::SavedRegisters;
use crate::data::Routine;
use crate::location::Reg;
use crate::s390x::S390x;
use crate::s390x::registers::{SAVE_AREA_BYTES, SCRATCH, STACK};
use crate::stack::routines;
use crate::{BackendError, Features};

pub type Target = S390x;

pub const CAN_CALL_C: bool = true;

/// The facilities that code uses beyond those that Rust does, by their bits in the processor's list.
const FACILITIES: [(u32, &str); 4] = [
    (37, "the floating-point extension facility (z196)"),
    (45, "the distinct-operands facility (z196)"),
    (53, "load/store-on-condition facility 2 (z13)"),
    (58, "miscellaneous-instruction-extensions facility 2 (z14)"),
];

/// This processor, which has no optional extensions.
pub fn target(_: Features) -> Result<S390x, BackendError> {
    let mut list = 0_u64;
    // SAFETY: with 0 in `r0`, the instruction stores only the first word of the list.
    unsafe { asm!("stfle 0({})", in(reg_addr) &raw mut list, inout("r0") 0_u64 => _, options(nostack)) };
    match FACILITIES.iter().find(|(bit, _)| list << bit >> 63 == 0) {
        Some((_, name)) => Err(BackendError::MissingFeature(name)),
        None => Ok(S390x),
    }
}

/// The processor sees what is written to code by itself.
pub fn synchronise(_: &[u8]) {}

/// The words that a routine saves.
const REGISTERS: usize = 32;

/// The frame of a routine's caller lies just above them.
pub type Saved = SavedRegisters<REGISTERS>;

impl Saved {
    /// The stack pointer of the frame that called the routine.
    #[inline]
    pub fn caller(self) -> usize {
        self.above().expose_provenance()
    }

    /// The place of the routine's argument, if it takes one.
    #[inline]
    pub fn argument(self) -> *mut usize {
        self.place(SCRATCH).cast()
    }

    /// The numbers of a trace and of its exit, and the stack pointer of its frame.
    ///
    /// # Safety
    ///
    /// That exit's stub must have jumped to the routine.
    #[inline]
    pub unsafe fn exit(self) -> (u32, u32, usize) {
        // SAFETY: the stub left both numbers in this register.
        let numbers = unsafe { self.place(SCRATCH).read() };
        ((numbers >> 32) as u32, numbers as u32, self.caller())
    }

    /// Makes the routine return from the call that the frame with this stack pointer is in.
    ///
    /// # Safety
    ///
    /// The routine must be running, and all the frames in between must be compiled ones.
    #[inline]
    pub unsafe fn return_to(self, bottom: usize) {
        // SAFETY: the word is among those that the routine saved.
        unsafe { self.place(STACK).write(bottom as u64) }
    }
}

/// The stack pointer of the caller of the frame that has this top.
#[inline]
pub fn caller(top: usize) -> usize {
    top
}

/// The place of the return address of the call that the frame with this stack pointer is in.
#[inline]
pub fn return_address(bottom: usize) -> *mut usize {
    ptr::with_exposed_provenance_mut(bottom)
}

/// Starts a function, and saves the integer registers that it must preserve. Its end restores the state.
macro_rules! open_frame {
    () => {
        ".cfi_startproc
        .cfi_remember_state
        stmg %r6, %r15, 48(%r15)
        .irp n, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15
        .cfi_offset %r\\n, 8 * \\n - 160
        .endr"
    };
}

/// Runs a root trace. If it ends at a `finish`, this gives the number of the trace that has that,
/// and leaves the registers that results can be in at `results`.
///
/// # Safety
///
/// `code` must be a prologue, `args` its inputs, and all that the code then does must be valid.
#[unsafe(naked)]
pub unsafe extern "C" fn enter(
    code: usize,
    args: *const u64,
    base: *mut usize,
    results: Saved,
) -> u32 {
    naked_asm!(
        open_frame!(),
        // The frame has the code's return address, `results`, and eight float registers.
        "aghi %r15, -80",
        ".cfi_def_cfa_offset 160 + 80",
        "stg %r5, 8(%r15)",
        ".irp n, 8, 9, 10, 11, 12, 13, 14, 15",
        "std %f\\n, 8 * \\n - 48(%r15)",
        ".cfi_rel_offset %f\\n, 8 * \\n - 48",
        ".endr",
        "stg %r15, 0(%r4)",
        "ear %r13, %a0",
        "sllg %r13, %r13, 32",
        "ear %r13, %a1",
        "lgr %r14, %r3",
        "basr %r1, %r2",
        "lg %r1, 8(%r15)",
        "stmg %r4, %r12, 32(%r1)",
        ".irp n, 3, 5, 7, 8, 9, 10, 11, 12, 13, 14, 15",
        "std %f\\n, 128 + 8 * \\n(%r1)",
        ".endr",
        "llgfr %r2, %r0",
        ".irp n, 8, 9, 10, 11, 12, 13, 14, 15",
        "ld %f\\n, 8 * \\n - 48(%r15)",
        ".endr",
        "lmg %r6, %r15, 128(%r15)",
        ".cfi_restore_state",
        "br %r14",
        ".cfi_endproc",
    )
}

/// Defines code that saves every register, calls one of the [`routines`], loads them all again,
/// and goes on to the address in `r1`.
macro_rules! keeping_registers {
    ($name:ident => $routine:ident, before: $before:expr, after: $after:literal) => {
        #[unsafe(naked)]
        unsafe extern "C" fn $name() {
            naked_asm!(
                ".cfi_startproc",
                ".cfi_register %r14, %r1",
                ".cfi_val_offset %r15, -{saved}",
                $before,
                ".cfi_remember_state",
                "lay %r15, -{frame}(%r15)",
                ".cfi_def_cfa_offset {saved} + {frame}",
                "stmg %r0, %r14, {saved}(%r15)",
                ".cfi_rel_offset %r14, {saved} + 8",
                "la %r0, {frame}(%r15)",
                "stg %r0, {saved} + 120(%r15)",
                ".irp n, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15",
                "std %f\\n, {saved} + 128 + 8 * \\n(%r15)",
                ".endr",
                // Native code would keep these on its stack, and so pin what they point to.
                ".irp n, 6, 7, 8, 9, 10, 11, 12",
                ".cfi_rel_offset %r\\n, {saved} + 8 * \\n",
                "lghi %r\\n, 0",
                ".endr",
                "la %r2, {saved}(%r15)",
                "brasl %r14, {routine}@PLT",
                ".irp n, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15",
                "ld %f\\n, {saved} + 128 + 8 * \\n(%r15)",
                ".endr",
                "lmg %r0, %r15, {saved}(%r15)",
                ".cfi_restore_state",
                $after,
                "br %r1",
                ".cfi_endproc",
                saved = const SAVE_AREA_BYTES,
                frame = const SAVE_AREA_BYTES as usize + 8 * REGISTERS,
                routine = sym routines::$routine,
            )
        }
    };
}

// Where a routine can see frames, the return address is in the frame, and may be changed there.
keeping_registers!(leave => leave, before: no_caller!(), after: "lg %r1, 0(%r15)");
keeping_registers!(leave_called => leave, before: "", after: ".cfi_offset %r14, -160\nlg %r1, 0(%r15)");
keeping_registers!(handle => handle, before: "stg %r1, 0(%r15)", after: "lg %r1, 0(%r15)");
keeping_registers!(allocate => allocate, before: "stg %r1, 0(%r15)", after: "");
keeping_registers!(remember => remember, before: "", after: "");
keeping_registers!(pass_watermark => pass_watermark, before: no_caller!(), after: "lgr %r1, %r0");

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
    pass_watermark as *const () as usize
}

/// Calls with some bytes on the stack, and with registers from an array, which gets the result.
#[unsafe(naked)]
pub(super) unsafe extern "C" fn call_with(
    function: u64,
    registers: &mut [u64; Reg::COUNT],
    stack: *const u64,
    bytes: usize,
) {
    naked_asm!(
        open_frame!(),
        "lgr %r11, %r15",
        ".cfi_def_cfa_register %r11",
        "lgr %r12, %r3",
        "lgr %r1, %r2",
        "sgr %r15, %r5",
        "aghi %r15, -{saved}",
        "j 3f",
        "2:",
        "lg %r0, 0(%r5, %r4)",
        "stg %r0, {saved}(%r5, %r15)",
        "3:",
        "aghi %r5, -8",
        "jhe 2b",
        "lmg %r2, %r6, 16(%r12)",
        ".irp n, 0, 2, 4, 6",
        "ld %f\\n, 128 + 8 * \\n(%r12)",
        ".endr",
        "basr %r14, %r1",
        "stg %r2, 16(%r12)",
        "std %f0, 128(%r12)",
        "lmg %r6, %r15, 48(%r11)",
        ".cfi_restore_state",
        "br %r14",
        ".cfi_endproc",
        saved = const SAVE_AREA_BYTES,
    )
}

/// The address from which thread-local offsets count.
#[inline]
pub fn thread_pointer() -> Option<u64> {
    let pointer;
    // SAFETY: this only reads the two access registers that hold its halves.
    unsafe {
        asm!(
            "ear {0}, %a0",
            "sllg {0}, {0}, 32",
            "ear {0}, %a1",
            out(reg) pointer,
            options(nomem, nostack, preserves_flags),
        );
    }
    Some(pointer)
}

#[inline]
pub fn timestamp() -> u64 {
    let mut clock = 0;
    // SAFETY: the instruction stores one word.
    unsafe { asm!("stckf 0({})", in(reg_addr) &raw mut clock, options(nostack)) };
    clock
}
