//! The way into and out of compiled code, and calls to C, under the System V convention.

use std::arch::{asm, is_x86_feature_detected, naked_asm};
use std::mem::offset_of;

use holloway_ir::{Abi, CallDescr};
use smallvec::SmallVec;

use super::linux::errno;
use crate::location::{Class, Loc};
use crate::target::Helpers;
use crate::x86::{Features, X86};

pub const CAN_CALL_C: bool = true;

/// This processor, with no more than the `allowed` extensions.
pub fn target(allowed: Features) -> Option<X86> {
    extern "C" fn floor(x: f64) -> f64 {
        x.floor()
    }
    extern "C" fn ceil(x: f64) -> f64 {
        x.ceil()
    }
    extern "C" fn trunc(x: f64) -> f64 {
        x.trunc()
    }
    let features = Features {
        sse41: allowed.sse41 && is_x86_feature_detected!("sse4.1"),
        avx: allowed.avx && is_x86_feature_detected!("avx"),
        bmi2: allowed.bmi2 && is_x86_feature_detected!("bmi2"),
    };
    let helpers = Helpers {
        errno: errno() as u64,
        memmove: libc::memmove as *const () as u64,
        rounding: [floor, ceil, trunc].map(|function| function as *const () as u64),
    };
    Some(X86 { features, helpers })
}

/// What lies on the stack, just below the frame, while an exit is handled.
#[repr(C)]
pub struct ExitState {
    /// By register number. The places of `rsp` and `xmm15` are not filled.
    registers: [std::mem::MaybeUninit<u64>; 32],
    /// The address just above slot 0.
    frame_top: *const u64,
    // The exit's stub pushed these three.
    frame_bytes: u64,
    code: u64,
    exit: u64,
}

impl ExitState {
    pub fn code(&self) -> u32 {
        self.code as u32
    }

    pub fn exit(&self) -> u32 {
        self.exit as u32
    }

    /// # Safety
    ///
    /// The exit must have a value in that place.
    pub unsafe fn read(&self, loc: Loc) -> u64 {
        match loc {
            // SAFETY: every register that can hold a value was saved.
            Loc::Reg(reg) => unsafe { self.registers[reg.index()].assume_init() },
            // SAFETY: the frame is still on the stack, and has this slot.
            Loc::Slot(slot) => unsafe { self.frame_top.sub(slot.index() + 1).read() },
            Loc::Const(bits) => bits,
        }
    }
}

/// Runs a root trace, and calls `on_exit` while its last frame still stands.
///
/// # Safety
///
/// `code` must be a prologue, `args` its inputs, and all that the code then does must be valid.
pub unsafe fn enter<F: FnMut(&ExitState)>(code: *const u8, args: *const u64, on_exit: &mut F) {
    unsafe extern "C" fn handle<F: FnMut(&ExitState)>(closure: *mut (), state: &ExitState) {
        // SAFETY: the trampoline hands back the pointer that it was given below.
        unsafe { (*closure.cast::<F>())(state) }
    }
    // SAFETY: the caller vouches for the code, and the handler matches the closure.
    unsafe { trampoline(args, code, std::ptr::from_mut(on_exit).cast(), handle::<F>) }
}

/// Compiled code finds its arguments through `rax`, and the address to leave by just above its frame.
#[unsafe(naked)]
unsafe extern "C" fn trampoline(
    args: *const u64,
    code: *const u8,
    closure: *mut (),
    handler: unsafe extern "C" fn(*mut (), &ExitState),
) {
    naked_asm!(
        ".irp saved, rbp, rbx, r12, r13, r14, r15",
        "push \\saved",
        ".endr",
        "push rcx",
        "push rdx",
        "lea rax, [rip + 2f]",
        "push rax",
        "mov rax, rdi",
        "jmp rsi",
        "2:",
        "sub rsp, {frame_bytes}",
        "mov [rsp], rax",
        "mov [rsp + 8], rcx",
        "mov [rsp + 16], rdx",
        "mov [rsp + 24], rbx",
        "mov [rsp + 40], rbp",
        "mov [rsp + 48], rsi",
        "mov [rsp + 56], rdi",
        ".irp n, 8, 9, 10, 11, 12, 13, 14, 15",
        "mov [rsp + 8 * \\n], r\\n",
        ".endr",
        ".irp n, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14",
        "movsd [rsp + 128 + 8 * \\n], xmm\\n",
        ".endr",
        "mov rbx, [rsp + {frame_bytes}]",
        "lea rbx, [rsp + rbx + {size}]",
        "mov [rsp + {frame_top}], rbx",
        "mov rdi, [rbx + 8]",
        "mov rsi, rsp",
        "call [rbx + 16]",
        "lea rsp, [rbx + 24]",
        ".irp saved, r15, r14, r13, r12, rbx, rbp",
        "pop \\saved",
        ".endr",
        "ret",
        frame_top = const offset_of!(ExitState, frame_top),
        frame_bytes = const offset_of!(ExitState, frame_bytes),
        size = const size_of::<ExitState>(),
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
    // SAFETY: the arguments are where the convention wants them, the stack pointer is put back from
    // a register that the callee preserves, and `errno` is this thread's.
    let errno = unsafe {
        errno.inspect(|errno| errno.write(0));
        asm!(
            "mov r12, rsp",
            "jmp 3f",
            "2:",
            "push qword ptr [r10 + 8 * r13]",
            "3:",
            "sub r13, 1",
            "jae 2b",
            "call r11",
            "mov rsp, r12",
            in("r10") stack.as_ptr(), in("r11") function, out("r12") _, inout("r13") stack.len() => _,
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

#[inline]
pub fn timestamp() -> u64 {
    // SAFETY: every x86-64 processor has the instruction.
    unsafe { std::arch::x86_64::_rdtsc() }
}
