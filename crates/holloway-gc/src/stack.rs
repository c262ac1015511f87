//! The native stack and registers.

use std::arch::asm;

/// The stack pointer.
#[inline(always)]
pub fn pointer() -> usize {
    let pointer;
    // SAFETY: it only copies a register.
    unsafe {
        std::cfg_select! {
            target_arch = "x86_64" => { asm!("mov {}, rsp", out(reg) pointer, options(nomem, nostack, preserves_flags)); }
            target_arch = "x86" => { asm!("mov {}, esp", out(reg) pointer, options(nomem, nostack, preserves_flags)); }
            target_arch = "aarch64" => { asm!("mov {}, sp", out(reg) pointer, options(nomem, nostack, preserves_flags)); }
            target_arch = "s390x" => { asm!("lgr {}, %r15", out(reg) pointer, options(nomem, nostack, preserves_flags)); }
            _ => { compile_error!("the heap knows the registers of x86, x86-64, AArch64 and s390x only"); }
        }
    }
    pointer
}
