//! The collector's view of compiled frames.
//!
//! A frame cannot change until a call returns to it. So that deep recursion does not make each minor
//! collection walk the whole stack, every so many frames get a *watermark*: their callee's return
//! address is swapped for that of a routine that takes the mark away again. Beyond the innermost mark,
//! only the young objects that slots were left holding need another visit.

use std::cell::Cell;
use std::ptr;

use holloway_gc::{Pins, Relocator};
use smallvec::SmallVec;

use super::{Activation, FORCED, find_activation, slot_address};
use crate::location::Slot;
use crate::safepoint::{Callee, ReferenceMap};
use crate::target::Target;
use crate::{Backend, native};

/// Passing a mark costs about as much as walking this many frames once.
const FRAMES_BETWEEN_MARKS: usize = 32;

struct Mark {
    /// The stack pointer of the marked frame.
    bottom: usize,
    return_address: usize,
}

/// A reference that was still young after a collection. It may be in every frame of a deep stack.
struct Young {
    reference: usize,
    /// The addresses of the slots that hold it, outermost first.
    slots: SmallVec<[usize; 2]>,
}

#[derive(Default)]
pub(super) struct Watermarks {
    /// Outermost first.
    marks: Vec<Mark>,
    /// Those that the marked frames hold.
    young: Vec<Young>,
}

fn place(address: usize) -> *mut usize {
    ptr::with_exposed_provenance_mut(address)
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

    /// The stack pointer of the innermost marked frame, or else the highest address.
    fn innermost(&self) -> usize {
        self.marks.last().map_or(usize::MAX, |mark| mark.bottom)
    }

    /// Updates the young references from `start` outward, which is a marked frame, and forgets the rest.
    fn relocate_beyond(&mut self, start: usize, relocator: &mut Relocator<'_>) {
        self.young.retain_mut(|Young { reference, slots }| {
            slots.truncate(slots.partition_point(|&slot| slot >= start));
            if slots.is_empty() {
                return false;
            }
            let moved = relocator.relocate(*reference);
            if std::mem::replace(reference, moved) != moved {
                // SAFETY: the frames have not run since these slots were found in their maps.
                slots.iter().for_each(|&slot| unsafe { place(slot).write(moved) });
            }
            relocator.is_young(moved)
        });
    }

    /// Marks more frames, given innermost first, and notes young references with their slots.
    fn extend(&mut self, bottoms: &[usize], mut young: Vec<(usize, usize)>) {
        for &bottom in bottoms.iter().rev() {
            // SAFETY: all but the innermost frame are in compiled calls, and the routine at this
            // address goes on to the old one with the results untouched.
            let return_address =
                unsafe { native::return_address(bottom).replace(native::watermark()) };
            self.marks.push(Mark { bottom, return_address });
        }
        young.sort_unstable();
        self.young.extend(young.chunk_by(|a, b| a.0 == b.0).map(|same| Young {
            reference: same[0].0,
            slots: same.iter().rev().map(|&(_, slot)| slot).collect(),
        }));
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
            Callee::Native { words } => {
                innermost.bottom + (native::Target::RESERVED_BYTES + words * Slot::BYTES) as usize
            }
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
        let marked = self.watermarks.borrow().innermost();
        let end = if relocator.is_marking() { usize::MAX } else { marked };
        self.watermarks.borrow_mut().relocate_beyond(end, relocator);

        // A debugger cannot unwind past a mark.
        let may_mark = !compiler.options.audience.gdb;
        let (mut young, mut unmarked) = (Vec::new(), Vec::new());
        let frames = self.frames(&compiler, anchor).take_while(|frame| frame.bottom < end);
        for (depth, frame) in (1_usize..).zip(frames) {
            if depth.is_multiple_of(FRAMES_BETWEEN_MARKS) && frame.bottom < marked && may_mark {
                unmarked.push(frame.bottom);
            }
            if frame.is_conservative {
                continue;
            }
            let ReferenceMap { registers, slots } = &frame.safepoint.references;
            let saved = |reg| self.saved.get().expect("a routine is running").place(reg).addr();
            let slots = slots.iter().map(|&slot| slot_address(frame.top(), slot));
            for address in registers.iter().map(saved).chain(slots) {
                // SAFETY: the map says that a reference is there.
                let moved = relocator.relocate(unsafe { place(address).read() });
                // SAFETY: likewise.
                unsafe { place(address).write(moved) };
                if relocator.is_young(moved) && (!unmarked.is_empty() || address >= marked) {
                    young.push((moved, address));
                }
            }
        }
        self.watermarks.borrow_mut().extend(&unmarked, young);
    }
}
