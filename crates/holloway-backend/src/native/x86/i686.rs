//! The assembly for x86-32.
//!
//! An integer register is saved by way of `xmm7`, which fills all 8 bytes of its place in one store.

use std::arch::{asm, naked_asm};
pub(super) use std::arch::x86::_rdtsc;
use std::mem::transmute;

use holloway_ir::{Abi, CallDescr, Scalar};
use smallvec::SmallVec;

use super::Saved;
use crate::native::linux::errno;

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
        ".irp saved, ebp, ebx, esi, edi",
        "push \\saved",
        ".cfi_adjust_cfa_offset 4",
        ".cfi_rel_offset \\saved, 0",
        ".endr",
        // These align the stack, and leave no stale word on it.
        ".rept 3",
        "push 0",
        ".cfi_adjust_cfa_offset 4",
        ".endr",
        "mov eax, [esp + 40]",
        "mov [eax], esp",
        // The prologue finds its arguments through `eax`.
        "mov eax, [esp + 36]",
        "call dword ptr [esp + 32]",
        "mov ecx, [esp + 44]",
        "movd xmm7, edx",
        "movq [ecx + 16], xmm7",
        "movd xmm7, ebx",
        "movq [ecx + 24], xmm7",
        "movd xmm7, ebp",
        "movq [ecx + 40], xmm7",
        "movd xmm7, esi",
        "movq [ecx + 48], xmm7",
        "movd xmm7, edi",
        "movq [ecx + 56], xmm7",
        ".irp n, 2, 3, 4, 5, 6",
        "movsd [ecx + 128 + 8 * \\n], xmm\\n",
        ".endr",
        "add esp, 12",
        ".cfi_adjust_cfa_offset -12",
        ".irp saved, edi, esi, ebx, ebp",
        "pop \\saved",
        ".cfi_adjust_cfa_offset -4",
        ".cfi_restore \\saved",
        ".endr",
        "ret",
        ".cfi_endproc",
    )
}

/// Defines code that saves every register, calls one of the routines, loads them all again,
/// and returns. The stack need not be aligned.
macro_rules! keeping_registers {
    ($name:ident => $routine:ident, $bytes:expr $(, $first:expr)?) => {
        #[unsafe(naked)]
        unsafe extern "C" fn $name() {
            naked_asm!(
                ".cfi_startproc",
                $($first,)?
                ".cfi_remember_state",
                "sub esp, {bytes}",
                ".cfi_adjust_cfa_offset {bytes}",
                "movd xmm7, eax",
                "movq [esp + 0], xmm7",
                "movd xmm7, ecx",
                "movq [esp + 8], xmm7",
                "movd xmm7, edx",
                "movq [esp + 16], xmm7",
                "movd xmm7, ebx",
                "movq [esp + 24], xmm7",
                "movd xmm7, ebp",
                "movq [esp + 40], xmm7",
                "movd xmm7, esi",
                "movq [esp + 48], xmm7",
                "movd xmm7, edi",
                "movq [esp + 56], xmm7",
                "lea eax, [esp + {bytes}]",
                "mov [esp + 32], eax",
                ".irp n, 0, 1, 2, 3, 4, 5, 6",
                "movsd [esp + 128 + 8 * \\n], xmm\\n",
                ".endr",
                ".cfi_rel_offset ebx, 24",
                ".cfi_rel_offset ebp, 40",
                ".cfi_rel_offset esi, 48",
                ".cfi_rel_offset edi, 56",
                // Native code would keep these on its stack, and so pin what they point to.
                ".irp r, ebp, esi, edi",
                "xor \\r, \\r",
                ".endr",
                "mov ebx, esp",
                ".cfi_def_cfa_register ebx",
                "and esp, -16",
                ".irp word, 0, 0, 0, ebx",
                "push \\word",
                ".endr",
                "call {routine}",
                "mov esp, ebx",
                ".cfi_def_cfa_register esp",
                ".irp n, 0, 1, 2, 3, 4, 5, 6",
                "movsd xmm\\n, [esp + 128 + 8 * \\n]",
                ".endr",
                "mov eax, [esp + 0]",
                "mov ecx, [esp + 8]",
                "mov edx, [esp + 16]",
                "mov ebx, [esp + 24]",
                "mov ebp, [esp + 40]",
                "mov esi, [esp + 48]",
                "mov edi, [esp + 56]",
                "mov esp, [esp + 32]",
                ".cfi_restore_state",
                "ret",
                ".cfi_endproc",
                bytes = const $bytes,
                routine = sym routines::$routine,
            )
        }
    };
}

pub(super) use keeping_registers;

/// No result is in `ecx`. It goes on by a jump, so that the processor's stack of return addresses stays in step.
#[unsafe(naked)]
pub(super) unsafe extern "C" fn marked_return() {
    naked_asm!("push ecx", "call {}", "pop ecx", "jmp ecx", sym super::pass_watermark)
}

/// Calls a function with `count` words on the stack, and leaves its result wherever that is.
#[unsafe(naked)]
unsafe extern "C" fn forward(function: usize, words: *const u32, count: usize) {
    naked_asm!(
        ".cfi_startproc",
        ".cfi_remember_state",
        "push ebp",
        ".cfi_adjust_cfa_offset 4",
        ".cfi_rel_offset ebp, 0",
        "mov ebp, esp",
        ".cfi_def_cfa_register ebp",
        "and esp, -16",
        "mov edx, [ebp + 12]",
        "mov ecx, [ebp + 16]",
        "jmp 3f",
        "2:",
        "push dword ptr [edx + 4 * ecx]",
        "3:",
        "sub ecx, 1",
        "jae 2b",
        "call dword ptr [ebp + 8]",
        "leave",
        ".cfi_restore_state",
        "ret",
        ".cfi_endproc",
    )
}

/// # Safety
///
/// The function must take these words, and return an `R` or what fits in its registers.
unsafe fn call_returning<R>(function: u64, words: &[u32]) -> R {
    type Forward<R> = unsafe extern "C" fn(usize, *const u32, usize) -> R;
    // SAFETY: `forward` returns as the function does.
    unsafe {
        transmute::<Forward<()>, Forward<R>>(forward)(function as usize, words.as_ptr(), words.len())
    }
}

/// Calls a C function whose signature is known only now.
///
/// # Safety
///
/// `function` must have that signature, and be safe to call with these arguments.
pub unsafe fn call_c(descr: &CallDescr, function: u64, args: &[u64], outputs: &mut [u64]) {
    let mut words: SmallVec<[u32; 16]> = SmallVec::new();
    for (param, &arg) in descr.params.iter().zip(args) {
        words.push(param.extend(arg) as u32);
        words.extend((param.size(4) == 8).then_some((arg >> 32) as u32));
    }
    // A multiple of four keeps the stack aligned.
    words.resize(words.len().next_multiple_of(4), 0);
    let errno = (descr.abi == Abi::CErrno).then(errno);
    // SAFETY: the arguments are laid out as the convention wants, and `errno` is this thread's.
    let (result, errno) = unsafe {
        errno.inspect(|errno| errno.write(0));
        let result = match descr.results.first() {
            Some(Scalar::F32) => call_returning::<f32>(function, &words).to_bits().into(),
            Some(Scalar::F64) => call_returning::<f64>(function, &words).to_bits(),
            _ => call_returning::<u64>(function, &words),
        };
        (result, errno.map(|errno| errno.read() as u64))
    };
    let results = descr.results.iter().map(|scalar| scalar.extend(result));
    outputs.iter_mut().zip(results.chain(errno)).for_each(|(output, word)| *output = word);
}

/// The address from which thread-local offsets count.
#[inline]
pub fn thread_pointer() -> Option<u64> {
    let pointer: u32;
    // SAFETY: the first word of the thread's control block is its own address.
    unsafe { asm!("mov {}, gs:[0]", out(reg) pointer, options(nostack, readonly, preserves_flags)) };
    Some(pointer.into())
}
