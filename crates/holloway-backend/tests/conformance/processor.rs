//! All that the tests must say in the processor's own language.

use std::arch::{asm, naked_asm};
use std::hint::black_box;

/// Checks that the stack is aligned, and destroys every register that a callee may.
pub fn trample() {
    let aligned = 0_u128;
    assert!(black_box(&raw const aligned).is_aligned());
    // SAFETY: all that is written is declared as clobbered.
    unsafe {
        cfg_select! {
            target_arch = "x86_64" => { asm!(
                ".irp r, rax, rcx, rdx, rsi, rdi, r8, r9, r10, r11", "mov \\r, -77", ".endr",
                ".irp n, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15", "pcmpeqd xmm\\n, xmm\\n", ".endr",
                clobber_abi("C"),
            ); }
            target_arch = "x86" => { asm!(
                ".irp r, eax, ecx, edx", "mov \\r, -77", ".endr",
                ".irp n, 0, 1, 2, 3, 4, 5, 6, 7", "pcmpeqd xmm\\n, xmm\\n", ".endr",
                clobber_abi("C"),
            ); }
            target_arch = "aarch64" => { asm!(
                ".irp n, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17", "mov x\\n, #-77", ".endr",
                ".irp n, 0, 1, 2, 3, 4, 5, 6, 7, 16, 17, 18, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29, 30, 31",
                "fmov d\\n, x0", ".endr",
                clobber_abi("C"),
            ); }
            target_arch = "s390x" => { asm!(
                ".irp n, 0, 1, 2, 3, 4, 5", "lghi %r\\n, -77", ".endr",
                ".irp n, 0, 1, 2, 3, 4, 5, 6, 7", "ldgr %f\\n, %r0", ".endr",
                clobber_abi("C"),
            ); }
        }
    }
}

/// Gives its own return address.
#[unsafe(naked)]
pub extern "C" fn caller() -> usize {
    cfg_select! {
        target_arch = "x86_64" => { naked_asm!("mov rax, [rsp]", "ret") }
        target_arch = "x86" => { naked_asm!("mov eax, [esp]", "ret") }
        target_arch = "aarch64" => { naked_asm!("mov x0, x30", "ret") }
        target_arch = "s390x" => { naked_asm!("lgr %r2, %r14", "br %r14") }
    }
}
