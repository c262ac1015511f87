//! The two symbols by which a debugger finds generated code.
//!
//! They are in assembly so that they can be weak, and give way to those of another JIT in the program,
//! and so that link-time optimisation cannot drop a call that seems to do nothing.

use std::arch::global_asm;

macro_rules! define_symbols {
    ($return:literal) => {
        global_asm!(
            ".pushsection .data.__jit_debug_descriptor, \"aw\", @progbits",
            ".weak __jit_debug_descriptor",
            ".type __jit_debug_descriptor, @object",
            ".balign 8",
            "__jit_debug_descriptor:",
            // The version is read before any code runs. Then come no action, and two null pointers.
            ".long 1, 0",
            ".zero {pointers}",
            ".size __jit_debug_descriptor, . - __jit_debug_descriptor",
            ".popsection",
            ".pushsection .text.__jit_debug_register_code, \"ax\", @progbits",
            ".weak __jit_debug_register_code",
            ".type __jit_debug_register_code, @function",
            ".balign 4",
            "__jit_debug_register_code:",
            ".cfi_startproc",
            $return,
            ".cfi_endproc",
            ".size __jit_debug_register_code, . - __jit_debug_register_code",
            ".popsection",
            pointers = const 2 * size_of::<usize>(),
        );
    };
}

cfg_select! {
    target_arch = "s390x" => { define_symbols!("br %r14"); }
    target_arch = "aarch64" => { define_symbols!("hint #34 // bti c\nret"); }
    _ => { define_symbols!("ret"); }
}

// SAFETY: they are as defined above, or as gdb's manual declares them.
unsafe extern "C" {
    static mut __jit_debug_descriptor: [usize; 2 + 8 / size_of::<usize>()];
    safe fn __jit_debug_register_code();
}

pub fn debugger_descriptor() -> *mut () {
    (&raw mut __jit_debug_descriptor).cast()
}

/// Stops at the debugger's breakpoint, if there is one.
pub fn notify_debugger() {
    __jit_debug_register_code();
}
