//! The assembly for x86-64.

use std::arch::{asm, naked_asm};
pub(super) use std::arch::x86_64::_rdtsc;

use holloway_ir::{Abi, CallDescr};
use smallvec::SmallVec;

use super::Saved;
use crate::location::Class;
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
        ".irp saved, rbp, rbx, r12, r13, r14, r15, rcx",
        "push \\saved",
        ".cfi_adjust_cfa_offset 8",
        ".cfi_rel_offset \\saved, 0",
        ".endr",
        "mov [rdx], rsp",
        // The prologue finds its arguments through `rax`.
        "mov rax, rsi",
        "call rdi",
        "pop rcx",
        ".cfi_adjust_cfa_offset -8",
        ".cfi_restore rcx",
        "mov [rcx + 24], rbx",
        "mov [rcx + 40], rbp",
        "mov [rcx + 48], rsi",
        "mov [rcx + 56], rdi",
        ".irp n, 8, 9, 10, 11, 12, 13, 14, 15",
        "mov [rcx + 8 * \\n], r\\n",
        ".endr",
        ".irp n, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14",
        "movsd [rcx + 128 + 8 * \\n], xmm\\n",
        ".endr",
        ".irp saved, r15, r14, r13, r12, rbx, rbp",
        "pop \\saved",
        ".cfi_adjust_cfa_offset -8",
        ".cfi_restore \\saved",
        ".endr",
        "ret",
        ".cfi_endproc",
    )
}

/// Defines code that saves every register, calls one of the [`routines`], loads them all again,
/// and returns. The stack need not be aligned.
macro_rules! keeping_registers {
    ($name:ident => $routine:ident, $bytes:expr $(, $first:expr)?) => {
        #[unsafe(naked)]
        unsafe extern "C" fn $name() {
            naked_asm!(
                ".cfi_startproc",
                $($first,)?
                ".cfi_remember_state",
                "sub rsp, {bytes}",
                ".cfi_adjust_cfa_offset {bytes}",
                "mov [rsp], rax",
                "mov [rsp + 8], rcx",
                "mov [rsp + 16], rdx",
                "mov [rsp + 24], rbx",
                "lea rax, [rsp + {bytes}]",
                "mov [rsp + 32], rax",
                "mov [rsp + 40], rbp",
                "mov [rsp + 48], rsi",
                "mov [rsp + 56], rdi",
                ".irp n, 8, 9, 10, 11, 12, 13, 14, 15",
                "mov [rsp + 8 * \\n], r\\n",
                ".endr",
                ".irp n, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14",
                "movsd [rsp + 128 + 8 * \\n], xmm\\n",
                ".endr",
                ".cfi_rel_offset rbx, 24",
                ".cfi_rel_offset rbp, 40",
                ".irp n, 12, 13, 14, 15",
                ".cfi_rel_offset r\\n, 8 * \\n",
                ".endr",
                // Native code would keep these on its stack, and so pin what they point to.
                ".irp r, ebp, r12d, r13d, r14d, r15d",
                "xor \\r, \\r",
                ".endr",
                "mov rbx, rsp",
                ".cfi_def_cfa_register rbx",
                "mov rdi, rsp",
                "and rsp, -16",
                "call {routine}",
                "mov rsp, rbx",
                ".cfi_def_cfa_register rsp",
                ".irp n, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14",
                "movsd xmm\\n, [rsp + 128 + 8 * \\n]",
                ".endr",
                ".irp n, 8, 9, 10, 11, 12, 13, 14, 15",
                "mov r\\n, [rsp + 8 * \\n]",
                ".endr",
                "mov rax, [rsp]",
                "mov rcx, [rsp + 8]",
                "mov rdx, [rsp + 16]",
                "mov rbx, [rsp + 24]",
                "mov rbp, [rsp + 40]",
                "mov rsi, [rsp + 48]",
                "mov rdi, [rsp + 56]",
                "mov rsp, [rsp + 32]",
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

/// No result is in `rcx`. It goes on by a jump, so that the processor's stack of return addresses stays in step.
#[unsafe(naked)]
pub(super) unsafe extern "C" fn marked_return() {
    naked_asm!("push rcx", "call {}", "pop rcx", "jmp rcx", sym super::pass_watermark)
}

/// Calls `r11` with the `r12` words at `r10` on the stack. No register of an argument or a result changes.
#[unsafe(naked)]
unsafe extern "C" fn forward() {
    naked_asm!(
        ".cfi_startproc",
        ".cfi_remember_state",
        "push rbp",
        ".cfi_adjust_cfa_offset 8",
        ".cfi_rel_offset rbp, 0",
        "mov rbp, rsp",
        ".cfi_def_cfa_register rbp",
        "jmp 3f",
        "2:",
        "push qword ptr [r10 + 8 * r12]",
        "3:",
        "sub r12, 1",
        "jae 2b",
        "call r11",
        "leave",
        ".cfi_restore_state",
        "ret",
        ".cfi_endproc",
    )
}

/// Calls a C function whose signature is known only now.
///
/// # Safety
///
/// `function` must have that signature, and be safe to call with these arguments.
#[inline]
pub unsafe fn call_c(descr: &CallDescr, function: u64, args: &[u64], outputs: &mut [u64]) {
    let (mut ints, mut floats) = ([0_u64; 6], [0_u64; 8]);
    let mut stack: SmallVec<[u64; 8]> = SmallVec::new();
    let mut registers = [ints.iter_mut(), floats.iter_mut()];
    for (param, &word) in descr.params.iter().zip(args) {
        match registers[Class::of(param.widest()) as usize].next() {
            Some(register) => *register = param.extend(word),
            None => stack.push(param.extend(word)),
        }
    }
    // An even count keeps the stack aligned.
    stack.resize(stack.len().next_multiple_of(2), 0);
    let (int, float): (u64, u64);
    let errno = (descr.abi == Abi::CErrno).then(errno);
    // SAFETY: the arguments are where the convention and `forward` want them, and `errno` is this thread's.
    let errno = unsafe {
        errno.inspect(|errno| errno.write(0));
        asm!(
            "call {}",
            sym forward,
            in("r10") stack.as_ptr(), in("r11") function, inout("r12") stack.len() => _,
            in("rdi") ints[0], in("rsi") ints[1], in("rdx") ints[2],
            in("rcx") ints[3], in("r8") ints[4], in("r9") ints[5],
            inout("rax") floats.len() as u64 => int, inout("xmm0") floats[0] => float,
            in("xmm1") floats[1], in("xmm2") floats[2], in("xmm3") floats[3], in("xmm4") floats[4],
            in("xmm5") floats[5], in("xmm6") floats[6], in("xmm7") floats[7],
            clobber_abi("C"),
        );
        errno.map(|errno| errno.read() as u64)
    };
    let results = descr.results.iter().map(|result| match Class::of(result.widest()) {
        Class::Int => result.extend(int),
        Class::Float => result.extend(float),
    });
    outputs.iter_mut().zip(results.chain(errno)).for_each(|(output, word)| *output = word);
}

/// The address from which thread-local offsets count.
#[inline]
pub fn thread_pointer() -> Option<u64> {
    let pointer;
    // SAFETY: the first word of the thread's control block is its own address.
    unsafe { asm!("mov {}, fs:[0]", out(reg) pointer, options(nostack, readonly, preserves_flags)) };
    Some(pointer)
}
