//! The native stack and registers.

use std::ops::Range;

/// The stack pointer.
#[inline(always)]
pub fn pointer() -> usize {
    let pointer;
    // SAFETY: it only copies a register.
    #[allow(unused_unsafe, reason = "other processors need no assembly")]
    unsafe {
        std::cfg_select! {
            target_arch = "x86_64" => { std::arch::asm!("mov {}, rsp", out(reg) pointer, options(nomem, nostack, preserves_flags)); }
            target_arch = "x86" => { std::arch::asm!("mov {}, esp", out(reg) pointer, options(nomem, nostack, preserves_flags)); }
            target_arch = "aarch64" => { std::arch::asm!("mov {}, sp", out(reg) pointer, options(nomem, nostack, preserves_flags)); }
            target_arch = "s390x" => { std::arch::asm!("lgr {}, %r15", out(reg) pointer, options(nomem, nostack, preserves_flags)); }
            _ => { pointer = below_caller(); }
        }
    }
    pointer
}

/// An address just below the caller's frame.
#[allow(dead_code, reason = "for processors whose registers are not known here")]
#[inline(never)]
fn below_caller() -> usize {
    let local = 0_usize;
    std::hint::black_box(&raw const local).addr()
}

/// Room for the registers that a callee must preserve, or for C's `jmp_buf`.
const PRESERVED_WORDS: usize = std::cfg_select! {
    all(windows, target_arch = "x86_64") => { 28 }
    any(target_arch = "x86_64", target_arch = "x86", target_arch = "aarch64", target_arch = "s390x") => { 20 }
    _ => { 256 }
};

/// Where a collection's conservative roots are.
#[repr(C, align(16))]
pub struct Stack {
    registers: [usize; PRESERVED_WORDS],
    pointer: usize,
}

impl Stack {
    /// Calls `action` with the registers and the stack of the caller.
    ///
    /// It is inlined so that no frame of the collector is scanned. The parts of a frame that have not been
    /// written yet hold words from earlier calls, which would keep garbage alive.
    #[inline(always)]
    pub fn capture<R>(action: impl FnOnce(&Stack) -> R) -> R {
        let mut stack = Stack { registers: [0; _], pointer: 0 };
        let to = stack.registers.as_mut_ptr();
        // SAFETY: it only writes the array. Since it clobbers what a call does, all that the caller still
        // needs is by then on the stack, or in the registers that are stored.
        unsafe {
            std::cfg_select! {
                all(windows, target_arch = "x86_64") => { std::arch::asm!(
                    ".irp r, rbx, rbp, rsi, rdi, r12, r13, r14, r15", "mov [rax], \\r", "add rax, 8", ".endr",
                    ".irp n, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15", "movups [rax], xmm\\n", "add rax, 16", ".endr",
                    in("rax") to, clobber_abi("C"),
                ); }
                target_arch = "x86_64" => { std::arch::asm!(
                    ".irp r, rbx, rbp, r12, r13, r14, r15", "mov [rax], \\r", "add rax, 8", ".endr",
                    in("rax") to, clobber_abi("C"),
                ); }
                target_arch = "x86" => { std::arch::asm!(
                    ".irp r, ebx, ebp, esi, edi", "mov [eax], \\r", "add eax, 4", ".endr",
                    in("eax") to, clobber_abi("C"),
                ); }
                target_arch = "aarch64" => { std::arch::asm!(
                    ".irp n, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29", "str x\\n, [x0], #8", ".endr",
                    ".irp n, 8, 9, 10, 11, 12, 13, 14, 15", "str d\\n, [x0], #8", ".endr",
                    in("x0") to, clobber_abi("C"),
                ); }
                target_arch = "s390x" => { std::arch::asm!(
                    "stmg %r6, %r13, 0(%r2)",
                    ".irp n, 8, 9, 10, 11, 12, 13, 14, 15", "std %f\\n, 8 * \\n(%r2)", ".endr",
                    in("r2") to, clobber_abi("C"),
                ); }
                // It stores those registers too. Nothing ever jumps back to it.
                _ => {
                    unsafe extern "C" { fn _setjmp(buffer: *mut usize) -> std::ffi::c_int; }
                    _setjmp(to);
                }
            }
        }
        stack.pointer = pointer();
        action(&stack)
    }

    pub fn registers(&self) -> &[usize] {
        &self.registers
    }

    pub fn in_use(&self) -> Range<usize> {
        let bounds = crate::poll::stack_bounds().filter(|bounds| bounds.contains(&self.pointer));
        self.pointer
            ..bounds.expect("the heap cannot collect on a stack other than the thread's").end
    }
}

/// Zeroes the stack that finished calls have used, so that later frames do not inherit its addresses.
#[inline(never)]
pub fn scrub() {
    std::hint::black_box(&mut [0_u8; 16 << 10]);
}
