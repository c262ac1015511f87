//! The collector's view of compiled frames.
//!
//! A frame cannot change until a call returns to it. So that deep recursion does not make each minor
//! collection walk the whole stack, every so many frames get a *watermark*: their callee's return
//! address is swapped for that of a routine that takes the mark away again. Beyond the innermost mark,
//! only the slots that were left holding young objects need another visit.

use std::cell::Cell;
use std::ptr;

use holloway_gc::{Pins, Relocator};

use super::{Activation, FORCED, Frame, find_activation, slot_address};
use crate::location::Slot;
use crate::safepoint::Callee;
use crate::{Backend, native};

/// Passing a mark costs about as much as walking this many frames once.
const FRAMES_BETWEEN_MARKS: usize = 32;

struct Mark {
    /// The stack pointer of the marked frame.
    bottom: usize,
    return_address: usize,
}

#[derive(Default)]
pub(super) struct Watermarks {
    /// Outermost first.
    marks: Vec<Mark>,
    /// The addresses of the slots that held young objects after the last collection.
    young: Vec<usize>,
}

impl Watermarks {
    /// Where the call that a marked frame is in really returns to.
    pub(super) fn return_address(&mut self, bottom: usize) -> &mut usize {
        let found = self.marks.binary_search_by(|mark| bottom.cmp(&mark.bottom));
        &mut self.marks[found.expect("the frame is marked")].return_address
    }

    /// Takes away the innermost mark, and gives its return address.
    pub(super) fn pass(&mut self) -> usize {
        self.marks.pop().expect("a frame is marked").return_address
    }
}

impl Backend {
    /// The first phase of a collection: leaves compiled frames out of the conservative scan, but for
    /// the words that they have passed to native code, and those of conservative traces.
    pub fn pin(&self, pins: &mut Pins) {
        find_activation(self, |activation, anchor| {
            activation.pin(anchor.get(), pins);
            None::<()>
        });
    }

    /// The second phase: updates the references in compiled frames, and the constants of all traces.
    pub fn relocate(&self, relocator: &mut Relocator<'_>) {
        let memory = self.memory.borrow();
        if memory.is_mapped() {
            self.constants.borrow_mut().relocate(memory.data(), relocator);
        }
        find_activation(self, |activation, anchor: &Cell<usize>| {
            activation.relocate(anchor.get(), relocator);
            None::<()>
        });
    }
}

impl Activation<'_> {
    fn pin(&self, anchor: usize, pins: &mut Pins) {
        let compiler = self.backend.compiler.borrow();
        let innermost = self.frame(&compiler, anchor & !FORCED);
        let mut start = match innermost.safepoint.callee {
            Callee::Native { words } => innermost.bottom + (words * Slot::BYTES) as usize,
            // What the routine saved is in the map or else dead, as is any frame that it has left.
            _ => self.saved.get().expect("a routine is running").address(),
        };
        if compiler.has_conservative_frames {
            for frame in self.frames(&compiler, anchor) {
                if frame.is_conservative {
                    if frame.bottom != innermost.bottom && start < frame.bottom {
                        pins.skip(start..frame.bottom);
                    }
                    start = native::caller(frame.top());
                }
            }
        }
        if start < self.base.get() {
            pins.skip(start..self.base.get());
        }
    }

    fn relocate(&self, anchor: usize, relocator: &mut Relocator<'_>) {
        let compiler = self.backend.compiler.borrow();
        let (marked, mut young) = {
            let Watermarks { marks, young } = &mut *self.watermarks.borrow_mut();
            (marks.last().map_or(usize::MAX, |mark| mark.bottom), std::mem::take(young))
        };
        let end = if relocator.is_marking() { usize::MAX } else { marked };
        let mut visit = |address: usize| {
            let place = ptr::with_exposed_provenance_mut::<usize>(address);
            // SAFETY: this is used only on the places in the map of a frame that has not run since.
            let moved = relocator.relocate(unsafe { place.read() });
            // SAFETY: likewise.
            unsafe { place.write(moved) };
            relocator.is_young(moved)
        };
        young.retain(|&slot| slot >= end && visit(slot));

        let mut unmarked = Vec::new();
        let frames = self.frames(&compiler, anchor).take_while(|frame| frame.bottom < end);
        for (depth, frame) in (1_usize..).zip(frames) {
            if depth.is_multiple_of(FRAMES_BETWEEN_MARKS) && frame.bottom < marked {
                unmarked.push(frame);
            }
            if frame.is_conservative {
                continue;
            }
            let references = &frame.safepoint.references;
            for reg in references.registers.iter() {
                visit(self.saved.get().expect("a routine is running").place(reg).addr());
            }
            let slots = references.slots.iter().map(|&slot| slot_address(frame.top(), slot));
            young.extend(slots.filter(|&slot| visit(slot)));
        }

        let mut watermarks = self.watermarks.borrow_mut();
        watermarks.young = young;
        for Frame { bottom, .. } in unmarked.into_iter().rev() {
            // SAFETY: all but the innermost frame are in compiled calls, and the routine at this
            // address goes on to the old one with the results untouched.
            let return_address =
                unsafe { native::return_address(bottom).replace(native::watermark()) };
            watermarks.marks.push(Mark { bottom, return_address });
        }
    }
}
