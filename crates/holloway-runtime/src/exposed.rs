//! Guest frames that their callees can reach.
//!
//! Native code and the machine link such a frame into a chain on the native stack. Compiled code does
//! nothing at all: its frames may not even exist. Asking for one *forces* the compiled frame that has it,
//! which makes the objects of its next guard real, and makes that guard fail.

use std::cell::Cell;
use std::ops::ControlFlow;
use std::ptr;

use holloway_backend::{CompiledFrame, ExitId, Words};
use holloway_ir::{Detail, ExitPlan, SnapshotId, Trace, eval};
use smallvec::SmallVec;

use crate::jit::Jit;
use crate::machine::{exposed_values, host};
use crate::thread;

struct Link<'a> {
    outer: *const Link<'static>,
    /// The innermost is last.
    frames: &'a [*const u8],
    was_reached: Cell<bool>,
}

thread_local! {
    static INNERMOST: Cell<*const Link<'static>> = const { Cell::new(ptr::null()) };
}

impl Drop for Link<'_> {
    #[inline(always)]
    fn drop(&mut self) {
        INNERMOST.set(self.outer);
    }
}

/// Runs `body`, during which [`find`] can give these frames. Says too whether it gave any.
#[inline(always)]
pub fn during<R>(frames: &[*const u8], body: impl FnOnce() -> R) -> (R, bool) {
    let link = Link { outer: INNERMOST.get(), frames, was_reached: Cell::new(false) };
    INNERMOST.set(ptr::from_ref(&link).cast());
    (body(), link.was_reached.get())
}

/// The exposed frame that has `level` others further in.
pub fn find(mut level: usize) -> Option<*const u8> {
    // SAFETY: a link leaves the chain before it is dropped.
    let links = std::iter::successors(unsafe { INNERMOST.get().as_ref() }, |link| unsafe {
        link.outer.as_ref()
    });
    let mut links = links.peekable();
    let mut search_links = |level: &mut usize, before: usize| {
        while let Some(link) = links.next_if(|&link| ptr::from_ref(link).addr() < before) {
            if let Some(&frame) = link.frames.iter().nth_back(*level) {
                link.was_reached.set(true);
                return ControlFlow::Break(frame);
            }
            *level -= link.frames.len();
        }
        ControlFlow::Continue(())
    };
    // An older JIT's frames all lie further out than a newer one's.
    let mut found = None;
    thread::each_jit(|jit| {
        found = found.or_else(|| {
            jit.backend.as_ref()?.visit_frames(|frame| {
                search_links(&mut level, frame.address())?;
                jit.search(frame, &mut level)
            })
        });
    });
    found.or_else(|| search_links(&mut level, usize::MAX).break_value())
}

/// The values of a forced frame's guard, as they were made when it was forced.
pub(crate) struct Forced {
    address: usize,
    pub words: SmallVec<[u64; 16]>,
}

impl Jit {
    /// Gives the exposed frame at `level` if this compiled frame has it, and else counts those it has.
    fn search(&self, frame: &CompiledFrame, level: &mut usize) -> ControlFlow<*const u8> {
        let Some(ExitId { code, at }) = frame.guard() else { return ControlFlow::Continue(()) };
        let trace = &self.compiled.borrow()[code.index()].optimised.trace;
        let Detail::Exit(snapshot) = trace[at].detail else {
            unreachable!("a guard has a snapshot")
        };
        let exposed = exposed_values(self, trace, snapshot);
        let Some(&position) = exposed.iter().nth_back(*level) else {
            *level -= exposed.len();
            return ControlFlow::Continue(());
        };
        let mut forced = self.held.forced.borrow_mut();
        let index = forced.partition_point(|outer| outer.address > frame.address());
        if !frame.is_forced() {
            let (mut delivered, plan) = (Words::new(), trace.exit_plan(snapshot));
            frame.read(&mut delivered);
            let descrs = &self.writer.borrow().descrs;
            let words = eval::recover(trace, descrs, &mut host(), (snapshot, &plan), &delivered);
            self.write_slots((trace, snapshot), &words);
            forced.insert(index, Forced { address: frame.address(), words });
            frame.force();
        }
        ControlFlow::Break(forced[index].words[position] as *const u8)
    }

    /// The values of the exit that the innermost forced frame has just taken. Its call's results are new.
    pub(crate) fn recover_forced(
        &self,
        trace: &Trace,
        (snapshot, plan): (SnapshotId, &ExitPlan),
        delivered: &[u64],
    ) -> SmallVec<[u64; 16]> {
        let mut words = self.held.forced.borrow_mut().pop().expect("a frame was forced").words;
        for (word, operand) in words.iter_mut().zip(trace.exit_values(snapshot)) {
            if let Some(Ok(input)) = operand.value().map(|value| plan.inputs.binary_search(&value))
            {
                *word = delivered[input];
            }
        }
        words
    }
}
