//! All that depends on the platform that this crate is built for.

mod saved;

/// Ends a backtrace at a routine that no call leads to, by naming a return address that has no value.
#[allow(unused_macros, reason = "a platform without a back end has no routines")]
macro_rules! no_caller {
    () => {
        ".cfi_return_column 0\n.cfi_undefined 0"
    };
}

cfg_select! {
    feature = "absent" => {
        mod unsupported;
        pub use unsupported::*;
    }
    all(target_os = "linux", any(all(target_arch = "x86_64", target_pointer_width = "64"), target_arch = "x86")) => {
        mod debugger;
        mod linux;
        mod x86;
        pub use debugger::*;
        pub use linux::{Mapping, helpers, page_bytes};
        pub use x86::*;
    }
    all(target_arch = "s390x", target_os = "linux") => {
        mod call;
        mod debugger;
        mod linux;
        mod s390x;
        pub use call::call_c;
        pub use debugger::*;
        pub use linux::{Mapping, helpers, page_bytes};
        pub use s390x::*;
    }
    all(target_arch = "aarch64", target_os = "linux", target_endian = "little", target_pointer_width = "64") => {
        mod aarch64;
        mod call;
        mod debugger;
        mod linux;
        pub use aarch64::*;
        pub use call::call_c;
        pub use debugger::*;
        pub use linux::{Mapping, helpers, page_bytes};
    }
    _ => {
        mod unsupported;
        pub use unsupported::*;
    }
}

/// What can be done with a page of code memory, besides reading it.
#[derive(Clone, Copy)]
pub enum Protection {
    Write,
    Execute,
}
