//! The runtime's view of compiled frames, through which a callee reads and forces its callers.

use std::cell::Cell;
use std::ops::ControlFlow;

use super::{Activation, FORCED, Frame, Places, find_activation};
use crate::code::Code;
use crate::safepoint::{Callee, Forcing};
use crate::{Backend, CodeId, ExitId, Words};

/// A compiled frame that is waiting for a call.
pub struct CompiledFrame<'a> {
    activation: &'a Activation<'a>,
    anchor: &'a Cell<usize>,
    frame: Frame<'a>,
    code: &'a Code,
}

impl Backend {
    /// Visits the compiled frames on the stack, innermost first, until `visit` breaks off.
    ///
    /// The innermost frame of each [`run`](Self::run) must be in a compiled call, a call that can
    /// collect, or one that a `guard_not_forced` follows. `visit` must not compile or run code.
    pub fn visit_frames<B>(
        &self,
        mut visit: impl FnMut(&CompiledFrame) -> ControlFlow<B>,
    ) -> Option<B> {
        let compiler = self.compiler.borrow();
        find_activation(self, |activation, anchor| {
            let mut frames = activation.frames(&compiler, anchor.get());
            let visit = |frame: Frame| {
                visit(&CompiledFrame { activation, anchor, frame, code: compiler.code(frame.code) })
            };
            frames.try_for_each(visit).break_value()
        })
    }
}

impl CompiledFrame<'_> {
    /// The trace that it is running.
    pub fn code(&self) -> CodeId {
        self.frame.code
    }

    /// Its stack pointer, by which it can be ordered among native frames.
    pub fn address(&self) -> usize {
        self.frame.bottom
    }

    /// The `guard_not_forced` that follows its call. Without one it cannot be read or forced.
    pub fn guard(&self) -> Option<ExitId> {
        let forcing = self.frame.safepoint.forcing.as_ref()?;
        Some(ExitId { code: self.frame.code, at: self.code.exits.guard(forcing.exit) })
    }

    fn forcing(&self) -> &Forcing {
        self.frame.safepoint.forcing.as_ref().expect("a `guard_not_forced` follows the call")
    }

    /// Sets `words` to the inputs of the guard's exit plan. The outputs of the call are given as 0.
    pub fn read(&self, words: &mut Words) {
        let Forcing { exit, values } = self.forcing();
        let memory = self.activation.backend.memory.borrow();
        let places = Places { registers: None, top: Some(self.frame.top()), data: memory.data() };
        let types = self.code.exits.delivered(*exit).map(|(_, ty)| ty);
        words.clear();
        // SAFETY: the frame is on the stack, and these are the places of its safepoint.
        words.extend(values.iter().copied().zip(types).map(|place| unsafe { places.read(place) }));
    }

    /// Makes the guard fail when the call returns, even if the call panics.
    pub fn force(&self) {
        self.forcing();
        match self.frame.safepoint.callee {
            Callee::Compiled { on_force: Some(offset), .. } => {
                self.activation.divert(self.frame, self.code.start, offset);
            }
            _ => self.anchor.set(self.anchor.get() | FORCED),
        }
    }

    /// Whether it has been forced during this call.
    pub fn is_forced(&self) -> bool {
        self.anchor.get() == self.frame.bottom | FORCED
            || self.activation.is_diverted_by_force(self.frame, self.code.start)
    }
}

impl Activation<'_> {
    pub(super) fn is_diverted_by_force(&self, frame: Frame, code_start: u32) -> bool {
        matches!(frame.safepoint.callee, Callee::Compiled { on_force: Some(offset), .. }
            if self.return_address(frame.bottom) == self.code_address(code_start + offset))
    }
}
