//! Panics. A shim catches one and leaves it pending, so that it never crosses compiled code; here it
//! goes on its way.

use std::panic::resume_unwind;

use holloway_codewriter::{Step, reflect};

use super::{End, Machine};
use crate::jit::{Jit, Portal};

/// Runs the frames' handlers when it is dropped.
struct Cleanup<'a> {
    machine: &'a mut Machine,
    jit: &'a Jit,
    portal: &'a Portal,
}

impl Machine {
    /// Takes the pending panic out of the portal, after [`End::Panic`].
    ///
    /// The frames' locals are dropped while the thread really unwinds. So a destructor sees
    /// `thread::panicking()`, and a lock is poisoned, just as in native code.
    pub fn unwind(&mut self, jit: &Jit, portal: &Portal) -> ! {
        let payload = reflect::take_panic();
        let _cleanup = Cleanup { machine: self, jit, portal };
        resume_unwind(payload)
    }
}

impl Drop for Cleanup<'_> {
    fn drop(&mut self) {
        let Cleanup { machine, jit, portal } = self;
        while let Some(top) = machine.frames.last_mut() {
            // Each frame stands at the call that the panic came out of.
            if let Some(handler) = top.insn().target {
                top.pc = handler;
                assert_eq!(machine.run(jit, portal), End::Panic, "a handler ends by unwinding");
                if machine.top().insn().step != Step::Unwind {
                    // A destructor has panicked too. This aborts the process, as native code would.
                    resume_unwind(reflect::take_panic());
                }
            }
            machine.pop_frame();
        }
    }
}
