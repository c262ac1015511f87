//! Guest frames that their callees can reach.
//!
//! Native code and the machine link such a frame into a chain on the native stack. Compiled code does
//! nothing at all: its frames may not even exist. Asking for one *forces* the compiled frame that has it,
//! which makes the objects of its next guard real, and makes that guard fail.

use std::cell::Cell;
use std::collections::BTreeMap;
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
    reach: Cell<Reach>,
}

/// Who has been given a frame, and so may have changed it.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Debug)]
pub enum Reach {
    /// Nobody has.
    Nobody,
    /// Only the collector, which is unlikely to come at the same point again.
    Collector,
    /// The guest's own code.
    Guest,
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

/// Runs `body`, during which [`each_from`] can give these frames. Says too who was given any.
#[inline(always)]
pub fn during<R>(frames: &[*const u8], body: impl FnOnce() -> R) -> (R, Reach) {
    let link = Link { outer: INNERMOST.get(), frames, reach: Cell::new(Reach::Nobody) };
    INNERMOST.set(ptr::from_ref(&link).cast());
    (body(), link.reach.get())
}

/// Visits the exposed frames outward, from the one that has `level` others further in, until `visit`
/// breaks off. That may run any code.
pub fn each_from<B>(level: usize, visit: impl FnMut(*const u8) -> ControlFlow<B>) -> Option<B> {
    walk(level, Reach::Guest, visit)
}

pub(crate) fn walk<B>(
    level: usize,
    reach: Reach,
    visit: impl FnMut(*const u8) -> ControlFlow<B>,
) -> Option<B> {
    let mut walk = Walk { link: INNERMOST.get(), to_skip: level, reach, visit };
    // An older JIT's frames all lie further out than a newer one's.
    let found = thread::living().iter().find_map(|jit| {
        jit.backend.as_ref()?.visit_frames(|frame| {
            walk.links_before(frame.address())?;
            walk.compiled(jit, frame)
        })
    });
    found.or_else(|| walk.links_before(usize::MAX).break_value())
}

/// Merges the chain with the compiled frames, by their addresses on the stack.
struct Walk<F> {
    link: *const Link<'static>,
    to_skip: usize,
    reach: Reach,
    visit: F,
}

impl<B, F: FnMut(*const u8) -> ControlFlow<B>> Walk<F> {
    /// Those of these frames that are not skipped, innermost first.
    fn wanted<'a, T>(&mut self, frames: &'a [T]) -> std::iter::Rev<std::slice::Iter<'a, T>> {
        let skipped = self.to_skip.min(frames.len());
        self.to_skip -= skipped;
        frames[..frames.len() - skipped].iter().rev()
    }

    fn links_before(&mut self, address: usize) -> ControlFlow<B> {
        // SAFETY: these links belong to callers, and each leaves the chain before it is dropped.
        while let Some(link) = unsafe { self.link.as_ref() }.filter(|_| self.link.addr() < address)
        {
            self.link = link.outer;
            for &frame in self.wanted(link.frames) {
                link.reach.set(link.reach.get().max(self.reach));
                (self.visit)(frame)?;
            }
        }
        ControlFlow::Continue(())
    }

    fn compiled(&mut self, jit: &Jit, frame: &CompiledFrame) -> ControlFlow<B> {
        let Some(guard) = frame.guard() else { return ControlFlow::Continue(()) };
        let positions = jit.at_guard(guard, |trace, snapshot| exposed_values(jit, trace, snapshot));
        for &position in self.wanted(&positions) {
            if !frame.is_forced() {
                jit.force(frame, guard);
            }
            let payload = jit.held.forced.borrow()[&frame.address()][position];
            (self.visit)(payload as *const u8)?;
        }
        ControlFlow::Continue(())
    }
}

/// The values of each forced frame's guard, as they were made when it was forced, by the frame's address.
pub(crate) type Forced = BTreeMap<usize, SmallVec<[u64; 16]>>;

impl Jit {
    fn at_guard<R>(&self, guard: ExitId, look: impl FnOnce(&Trace, SnapshotId) -> R) -> R {
        let trace = &self.compiled.borrow()[guard.code.index()].optimised.trace;
        let Detail::Exit(snapshot) = trace[guard.at].detail else {
            unreachable!("a guard has a snapshot")
        };
        look(trace, snapshot)
    }

    fn force(&self, frame: &CompiledFrame, guard: ExitId) {
        let _leaving = self.leaving(guard);
        let words = self.at_guard(guard, |trace, snapshot| {
            let (mut delivered, plan) = (Words::new(), trace.exit_plan(snapshot));
            frame.read(&mut delivered);
            let descrs = &self.writer.borrow().descrs;
            let words = eval::recover(trace, descrs, &mut host(), (snapshot, &plan), &delivered);
            self.write_slots((trace, snapshot), &words);
            words
        });
        self.held.forced.borrow_mut().insert(frame.address(), words);
        frame.force();
    }

    /// The values of the exit that the innermost forced frame has just taken. Its call's results are new.
    pub(crate) fn recover_forced(
        &self,
        trace: &Trace,
        (snapshot, plan): (SnapshotId, &ExitPlan),
        delivered: &[u64],
    ) -> SmallVec<[u64; 16]> {
        let (_, mut words) = self.held.forced.borrow_mut().pop_first().expect("a frame was forced");
        for (word, operand) in words.iter_mut().zip(trace.exit_values(snapshot)) {
            if let Some(Ok(input)) = operand.value().map(|value| plan.inputs.binary_search(&value))
            {
                *word = delivered[input];
            }
        }
        words
    }
}
