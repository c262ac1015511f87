//! The runtime's view of compiled frames, through which a callee reads and forces its callers.

use std::cell::Cell;
use std::ops::ControlFlow;

use super::{Activation, FORCED, Frame, Places, find_activation};
use crate::code::Code;
use crate::safepoint::{Callee, Forcing};
use crate::{Backend, CodeId, ExitId, Words, native};

/// A compiled frame that is waiting for a call.
pub struct CompiledFrame<'a> {
    activation: &'a Activation<'a>,
    anchor: &'a Cell<usize>,
    bottom: usize,
}

impl Backend {
    /// Visits the compiled frames on the stack, innermost first, until `visit` breaks off. It may
    /// compile and run code.
    ///
    /// The innermost frame of each [`run`](Self::run) must be in a compiled call, a call that can
    /// collect, or one that a `guard_not_forced` follows.
    pub fn visit_frames<B>(
        &self,
        mut visit: impl FnMut(&CompiledFrame) -> ControlFlow<B>,
    ) -> Option<B> {
        find_activation(self, |activation, anchor| {
            let mut frame = CompiledFrame { activation, anchor, bottom: anchor.get() & !FORCED };
            while frame.bottom != activation.base.get() {
                if let ControlFlow::Break(found) = visit(&frame) {
                    return Some(found);
                }
                frame.bottom = frame.with(|frame, _| native::caller(frame.top()));
            }
            None
        })
    }
}

fn forcing(frame: Frame<'_>) -> &Forcing {
    frame.safepoint.forcing.as_ref().expect("a `guard_not_forced` follows the call")
}

impl CompiledFrame<'_> {
    /// Its safepoint is looked up each time, since more code may have been compiled.
    fn with<R>(&self, look: impl FnOnce(Frame, &Code) -> R) -> R {
        let compiler = self.activation.backend.compiler.borrow();
        let frame = self.activation.frame(&compiler, self.bottom);
        look(frame, compiler.code(frame.code))
    }

    /// The trace that it is running.
    pub fn code(&self) -> CodeId {
        self.with(|frame, _| frame.code)
    }

    /// Its stack pointer, by which it can be ordered among native frames.
    pub fn address(&self) -> usize {
        self.bottom
    }

    /// The `guard_not_forced` that follows its call. Without one it cannot be read or forced.
    pub fn guard(&self) -> Option<ExitId> {
        self.with(|frame, code| {
            let forcing = frame.safepoint.forcing.as_ref()?;
            Some(ExitId { code: frame.code, at: code.exits.guard(forcing.exit) })
        })
    }

    /// Sets `words` to the inputs of the guard's exit plan. The outputs of the call are given as 0.
    pub fn read(&self, words: &mut Words) {
        self.with(|frame, code| {
            let Forcing { exit, values } = forcing(frame);
            let memory = self.activation.backend.memory.borrow();
            let places = Places { registers: None, top: Some(frame.top()), data: memory.data() };
            let types = code.exits.delivered(*exit).map(|(_, ty)| ty);
            words.clear();
            // SAFETY: the frame is on the stack, and these are the places of its safepoint.
            words.extend(
                values.iter().copied().zip(types).map(|place| unsafe { places.read(place) }),
            );
        });
    }

    /// Makes the guard fail when the call returns, even if the call panics.
    pub fn force(&self) {
        self.with(|frame, code| {
            forcing(frame);
            match frame.safepoint.callee {
                Callee::Compiled { on_force: Some(offset), .. } => {
                    self.activation.divert(frame, code.start, offset);
                }
                _ => self.anchor.set(self.anchor.get() | FORCED),
            }
        });
    }

    /// Whether it has been forced during this call.
    pub fn is_forced(&self) -> bool {
        self.anchor.get() == self.bottom | FORCED
            || self.with(|frame, code| self.activation.is_diverted_by_force(frame, code.start))
    }
}

impl Activation<'_> {
    pub(super) fn is_diverted_by_force(&self, frame: Frame, code_start: u32) -> bool {
        matches!(frame.safepoint.callee, Callee::Compiled { on_force: Some(offset), .. }
            if self.return_address(frame.bottom) == self.code_address(code_start + offset))
    }
}
