//! The way into and out of compiled code, calls to C, and the instruction cache, on AArch64.

use std::arch::{asm, naked_asm};
use std::ptr;

use super::saved::SavedRegisters;
use crate::aarch64::AArch64;
use crate::data::Routine;
use crate::location::Reg;
use crate::stack::routines;
use crate::{BackendError, Features};

pub type Target = AArch64;

pub const CAN_CALL_C: bool = true;

/// Code uses nothing that Rust's own does not.
pub fn target(_: Features) -> Result<AArch64, BackendError> {
    Ok(AArch64)
}

/// Makes this thread fetch some code anew, by the sequence that the architecture asks for: clean the
/// data cache, invalidate the instruction cache, and discard what has been fetched already.
pub fn synchronise(code: &[u8]) {
    /// The bits of the cache type that say that the processor needs no cleaning, or no invalidation.
    const CLEANS_ITSELF: u64 = 1 << 28;
    const INVALIDATES_ITSELF: u64 = 1 << 29;
    let cache_type: u64;
    // SAFETY: Linux lets programs read the register, and gives what is safe for every core.
    unsafe {
        asm!("mrs {}, ctr_el0", out(reg) cache_type, options(nomem, nostack, preserves_flags))
    };
    let lines = |field: u32| {
        let (bytes, range) = (4 << (cache_type >> field & 15), code.as_ptr_range());
        (range.start.addr() / bytes * bytes..range.end.addr()).step_by(bytes)
    };
    // SAFETY: each line holds part of `code`, so it is readable, and its contents do not change.
    unsafe {
        if cache_type & CLEANS_ITSELF == 0 {
            lines(16).for_each(
                |line| asm!("dc cvau, {}", in(reg) line, options(nostack, preserves_flags)),
            );
        }
        asm!("dsb ish", in("x0") code.as_ptr(), options(nostack, preserves_flags));
        if cache_type & INVALIDATES_ITSELF == 0 {
            lines(0).for_each(
                |line| asm!("ic ivau, {}", in(reg) line, options(nostack, preserves_flags)),
            );
            asm!("dsb ish", options(nostack, preserves_flags));
        }
        asm!("isb", options(nostack, preserves_flags));
    }
}

/// The words that a routine saves.
const REGISTERS: usize = 64;
/// A stub leaves the number of its exit in the first and that of its trace in the second.
const EXIT: Reg = Reg(16);
const ARGUMENT: Reg = Reg(17);
/// Its word holds the stack pointer with which a routine returns.
const SP: Reg = Reg(31);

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
        self.place(ARGUMENT).cast()
    }

    /// The numbers of a trace and of its exit, and the stack pointer of its frame.
    ///
    /// # Safety
    ///
    /// That exit's stub must have jumped to the routine.
    #[inline]
    pub unsafe fn exit(self) -> (u32, u32, usize) {
        // SAFETY: the routine has saved both numbers.
        let [code, exit] = [ARGUMENT, EXIT].map(|reg| unsafe { self.place(reg).read() } as u32);
        (code, exit, self.caller())
    }

    /// Makes the routine return from the call that the frame with this stack pointer is in.
    ///
    /// # Safety
    ///
    /// The routine must be running, and all the frames in between must be compiled ones.
    #[inline]
    pub unsafe fn return_to(self, bottom: usize) {
        // SAFETY: the word is among those that the routine saved.
        unsafe { self.place(SP).write(bottom as u64) }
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
        ".cfi_startproc",
        ".cfi_remember_state",
        "hint #34 // bti c",
        // The lowest word is for the return address.
        "sub sp, sp, #176",
        ".cfi_def_cfa_offset 176",
        "str x3, [sp, #8]",
        "stp x19, x20, [sp, #16]",
        "stp x21, x22, [sp, #32]",
        "stp x23, x24, [sp, #48]",
        "stp x25, x26, [sp, #64]",
        "stp x27, x28, [sp, #80]",
        "stp d8, d9, [sp, #96]",
        "stp d10, d11, [sp, #112]",
        "stp d12, d13, [sp, #128]",
        "stp d14, d15, [sp, #144]",
        "stp x29, x30, [sp, #160]",
        ".irp n, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28",
        ".cfi_rel_offset x\\n, 16 + 8 * (\\n - 19)",
        ".endr",
        ".irp n, 8, 9, 10, 11, 12, 13, 14, 15",
        ".cfi_rel_offset d\\n, 96 + 8 * (\\n - 8)",
        ".endr",
        ".cfi_rel_offset x29, 160",
        ".cfi_rel_offset x30, 168",
        "add x29, sp, #160",
        "mrs x28, tpidr_el0",
        "mov x16, sp",
        "str x16, [x2]",
        // The prologue finds its arguments through `x0`.
        "mov x16, x0",
        "mov x0, x1",
        "blr x16",
        "ldr x3, [sp, #8]",
        ".irp n, 13, 14, 15, 19, 20, 21, 22, 23, 24, 25, 26, 27",
        "str x\\n, [x3, #8 * \\n]",
        ".endr",
        ".irp n, 8, 9, 10, 11, 12, 13, 14, 15, 28, 29, 30, 31",
        "str d\\n, [x3, #256 + 8 * \\n]",
        ".endr",
        "ldp x19, x20, [sp, #16]",
        "ldp x21, x22, [sp, #32]",
        "ldp x23, x24, [sp, #48]",
        "ldp x25, x26, [sp, #64]",
        "ldp x27, x28, [sp, #80]",
        "ldp d8, d9, [sp, #96]",
        "ldp d10, d11, [sp, #112]",
        "ldp d12, d13, [sp, #128]",
        "ldp d14, d15, [sp, #144]",
        "ldp x29, x30, [sp, #160]",
        "add sp, sp, #176",
        ".cfi_restore_state",
        "ret",
        ".cfi_endproc",
    )
}

/// Loads or stores, two at a time, every register that can hold a value or an argument.
macro_rules! each_pair {
    ($op:literal) => {
        concat!(
            each_pair!($op, "x", 0: 0 1, 2 3, 4 5, 6 7, 8 9, 10 11, 12 13, 14 15, 16 17),
            each_pair!($op, "x", 0: 19 20, 21 22, 23 24, 25 26, 27 28),
            each_pair!($op, "d", 256: 0 1, 2 3, 4 5, 6 7, 8 9, 10 11, 12 13, 14 15),
            each_pair!($op, "d", 256: 16 17, 18 19, 20 21, 22 23, 24 25, 26 27, 28 29, 30 31),
        )
    };
    ($op:literal, $class:literal, $start:literal: $($low:literal $high:literal),*) => {
        concat!($($op, " ", $class, $low, ", ", $class, $high, ", [sp, #", $start, " + 8 * ", $low, "]\n"),*)
    };
}

/// Defines code that does what comes `first`, saves every register, calls one of the [`routines`],
/// loads them all again, and does what comes `last`.
macro_rules! keeping_registers {
    ($name:ident => $routine:ident, first: [$($first:expr),*], last: [$($last:literal),*]) => {
        #[unsafe(naked)]
        unsafe extern "C" fn $name() {
            naked_asm!(
                ".cfi_startproc",
                "hint #38 // bti jc",
                $($first,)*
                ".cfi_remember_state",
                "sub sp, sp, #{bytes}",
                ".cfi_def_cfa_offset {bytes}",
                each_pair!("stp"),
                "add x0, sp, #{bytes}",
                "stp x30, x0, [sp, #8 * 30]",
                ".cfi_rel_offset x30, 8 * 30",
                // Native code would keep these on its stack, and so pin what they point to.
                ".irp n, 19, 20, 21, 22, 23, 24, 25, 26, 27",
                ".cfi_rel_offset x\\n, 8 * \\n",
                "mov x\\n, #0",
                ".endr",
                "mov x0, sp",
                "bl {routine}",
                each_pair!("ldp"),
                "ldp x30, x16, [sp, #8 * 30]",
                "mov sp, x16",
                ".cfi_restore_state",
                $($last,)*
                ".cfi_endproc",
                bytes = const REGISTERS * size_of::<u64>(),
                routine = sym routines::$routine,
            )
        }
    };
}

keeping_registers!(leave => leave, first: [no_caller!()], last: ["ldr x30, [sp]", "ret"]);
keeping_registers!(leave_called => leave, first: [], last: [".cfi_offset x30, 0", "ldr x30, [sp]", "ret"]);
keeping_registers!(handle => handle, first: ["str x30, [sp]"], last: ["ldr x30, [sp]", "ret"]);
keeping_registers!(allocate => allocate, first: ["str x30, [sp]"], last: ["ret"]);
// A barrier's trace may have no frame, and then the word at the stack pointer is its own return address.
keeping_registers!(remember => remember, first: [], last: ["ret"]);
// It goes on by a jump, so that the processor's stack of return addresses stays in step.
keeping_registers!(pass_watermark => pass_watermark, first: [no_caller!()], last: ["br x17"]);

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
        ".cfi_startproc",
        ".cfi_remember_state",
        "hint #34 // bti c",
        "stp x29, x30, [sp, #-32]!",
        ".cfi_def_cfa_offset 32",
        ".cfi_rel_offset x29, 0",
        ".cfi_rel_offset x30, 8",
        "mov x29, sp",
        ".cfi_def_cfa_register x29",
        "str x1, [x29, #16]",
        "add x2, x2, x3",
        "cbz x3, 3f",
        "2:",
        "ldp x4, x5, [x2, #-16]!",
        "stp x4, x5, [sp, #-16]!",
        "sub x3, x3, #16",
        "cbnz x3, 2b",
        "3:",
        "mov x16, x0",
        "mov x17, x1",
        ".irp n, 0, 1, 2, 3, 4, 5, 6, 7",
        "ldr x\\n, [x17, #8 * \\n]",
        "ldr d\\n, [x17, #256 + 8 * \\n]",
        ".endr",
        "blr x16",
        "ldr x17, [x29, #16]",
        "str x0, [x17]",
        "str d0, [x17, #256]",
        "mov sp, x29",
        "ldp x29, x30, [sp], #32",
        ".cfi_restore_state",
        "ret",
        ".cfi_endproc",
    )
}

/// The address from which thread-local offsets count.
#[inline]
pub fn thread_pointer() -> Option<u64> {
    let pointer;
    // SAFETY: any program may read the register.
    unsafe {
        asm!("mrs {}, tpidr_el0", out(reg) pointer, options(nomem, nostack, preserves_flags))
    };
    Some(pointer)
}

#[inline]
pub fn timestamp() -> u64 {
    let count;
    // SAFETY: Linux lets programs read the virtual counter.
    unsafe { asm!("mrs {}, cntvct_el0", out(reg) count, options(nomem, nostack, preserves_flags)) };
    count
}
