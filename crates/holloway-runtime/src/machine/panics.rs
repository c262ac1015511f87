//! Panics. A shim catches one and leaves it pending, so that it never crosses compiled code; here it
//! goes on its way.

use std::panic::resume_unwind;
use std::rc::Rc;

use holloway_codewriter::{Step, reflect};

use super::{End, Machine};
use crate::abort::Abort;
use crate::jit::Jit;
use crate::portal::Portal;

/// Runs the frames' handlers when it is dropped.
struct Cleanup<'a> {
    machine: &'a mut Machine,
    jit: &'a Jit,
    portal: &'a Rc<Portal>,
    /// How many frames stay.
    depth: usize,
}

impl Machine {
    /// Whether the pending panic gets to a `catch` with nothing to drop on its way.
    pub(super) fn is_caught_at_once(&self) -> bool {
        let handler = self.frames.iter().rfind(|frame| frame.insn().target.is_some());
        handler.is_some_and(|frame| frame.code.catches(frame.insn()))
    }

    /// Takes the pending panic to the innermost `catch`, if these frames have one.
    pub(super) fn catch(&mut self, jit: &Jit, portal: &Rc<Portal>) -> bool {
        let is_plain = self.is_caught_at_once();
        // A method leaves each panic to an exit.
        self.stop_profiling(jit);
        if !is_plain {
            self.abort(jit, Abort::Panic);
        }
        let catcher = self.frames.iter().rposition(|frame| frame.code.catches(frame.insn()));
        let Some(depth) = catcher.map(|catcher| catcher + 1) else { return false };
        if !is_plain {
            reflect::catch(|| self.unwind(jit, portal, depth));
        }
        while self.frames.len() > depth {
            self.pop_frame(jit);
        }
        self.top().pc = self.top().insn().target.expect("it catches");
        true
    }

    /// Takes the pending panic out of all but the outermost `depth` frames.
    ///
    /// The frames' locals are dropped while the thread really unwinds. So a destructor sees
    /// `thread::panicking()`, and a lock is poisoned, just as in native code.
    pub fn unwind(&mut self, jit: &Jit, portal: &Rc<Portal>, depth: usize) -> ! {
        let payload = reflect::take_panic();
        let _cleanup = Cleanup { machine: self, jit, portal, depth };
        resume_unwind(payload)
    }
}

impl Drop for Cleanup<'_> {
    fn drop(&mut self) {
        let Cleanup { machine, jit, portal, depth } = self;
        while let Some(top) = machine.frames[*depth..].last_mut() {
            // Each frame stands at the call that the panic came out of.
            if let Some(handler) = top.insn().target {
                top.pc = handler;
                assert_eq!(
                    machine.run_until_panic(jit, portal),
                    End::Panic,
                    "a handler ends by unwinding"
                );
                if machine.top().insn().step != Step::Unwind {
                    // A destructor has panicked too. This aborts the process, as native code would.
                    resume_unwind(reflect::take_panic());
                }
            }
            machine.pop_frame(jit);
        }
    }
}
