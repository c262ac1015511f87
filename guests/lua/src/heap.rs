//! The heap that all the states of a thread share.

use holloway::Config;
use holloway::gc::Heap;

use crate::interpreter::{Activation, tidy};

/// Makes this thread's heap, or shares the one that it has. It does not install the JIT's settings.
#[expect(unsafe_code, reason = "the one place where this crate accepts the rooting contract")]
pub fn open(config: &Config) -> Heap {
    Activation::declare_exact(tidy);
    // SAFETY: wherever Lua code can run, this crate has its references on the stack, in the heap or in a
    // `Root`. It gives none to its users, whose handles stand for slots under a root.
    unsafe { Heap::new(config) }
}
