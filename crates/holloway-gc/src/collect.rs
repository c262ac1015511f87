//! The order of a collection's parts, and the work that it leaves to a poll.

use std::time::{Duration, Instant};

use crate::evacuate::Evacuator;
use crate::heap::{self, Heap};
use crate::mark::Marker;
use crate::object::Fate;
use crate::stack::{self, Stack};
use crate::{Exhausted, Handle, Mobility, Pins, Relocator, Tracer, poll, roots};

/// The spans that are swept after a minor collection, beyond those that allocation needed.
const SWEEP_STEP: usize = 4096;

/// A kind of collection. It gives the bytes of the roots that it scanned.
type Collection = fn(&mut Heap, &Stack) -> usize;

/// How far the major collection is.
pub(crate) enum Phase {
    Idle,
    Marking(Marker),
    Sweeping,
}

/// What the thread's heap has done so far.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Statistics {
    /// How often the nursery was emptied.
    pub minor_collections: u64,
    /// How often the old space was marked to the end.
    pub major_collections: u64,
    /// The bytes of all objects that were ever made.
    pub allocated_bytes: u64,
    /// The bytes that were copied out of the nursery, and those that the copies own outside the heap.
    pub promoted_bytes: u64,
    /// The bytes of the objects that are not known to be dead. It is exact after [`collect`], and then
    /// counts all that they own outside the heap too.
    pub used_bytes: usize,
    /// About how much memory the two spaces take from the system.
    pub resident_bytes: usize,
    /// The time that all collections took.
    pub time: Duration,
    /// The time that the longest took.
    pub longest_pause: Duration,
}

/// What the thread's heap has done so far.
///
/// # Panics
/// If the thread has no heap.
pub fn statistics() -> Statistics {
    heap::with(|heap| {
        heap.catch_up();
        Statistics {
            used_bytes: heap.pacer.held() + heap.nursery.new_bytes(),
            resident_bytes: heap.nursery.resident_bytes() + heap.old.resident_bytes(),
            ..heap.statistics
        }
    })
}

/// Frees all that is unreachable, and runs the destructors and finalisers that are then due.
///
/// Nothing that finished calls left on the stack counts as a reference. But any word in the frame of a call
/// that still runs does, even one that it no longer needs: see [`collect_ignoring_stack`].
///
/// # Panics
/// If the thread has no heap, or one of those panics.
#[inline(always)]
pub fn collect() {
    Stack::capture(|stack| collect_on_request(stack, Heap::collect_fully));
}

/// Like [`collect`], but for weak references, ephemerons and finalisers, an object is reachable only if a
/// `Root` or a `Pinned` leads to it. So what happens to them depends on neither stale words nor the JIT.
///
/// What only the stack, a `Frame` or compiled code refers to is still safe to use afterwards.
///
/// # Panics
/// As [`collect`] does.
#[inline(always)]
pub fn collect_ignoring_stack() {
    Stack::capture(|stack| collect_on_request(stack, Heap::collect_by_roots));
}

#[inline(never)]
fn collect_on_request(stack: &Stack, collection: Collection) {
    pause(stack, collection);
    heap::with(|heap| heap.old.release(heap.pacer.budget()));
    run_due_code();
}

/// A minor collection, and a step of the major one if that is due. Destructors and finalisers wait for a poll.
///
/// # Panics
/// If the thread has no heap.
#[cold]
#[inline(never)]
pub fn collect_step() {
    Stack::capture(advance);
}

#[inline(never)]
fn advance(stack: &Stack) {
    pause(stack, Heap::advance);
}

/// The heap's part of a poll.
#[inline(never)]
pub(crate) fn serve(stack: &Stack) {
    let (is_due, has_new_watches) = heap::with(|heap| {
        heap.catch_up();
        (heap.pacer.is_due_before(0), std::mem::take(&mut heap.watches.are_new))
    });
    if has_new_watches {
        roots::hook().inspect(|hook| hook.weak_objects_appeared());
    }
    if is_due {
        advance(stack);
    }
    run_due_code();
    // The guest, or its finalisers, may have let go of enough since the heap was found full.
    let take_exhaustion =
        || crate::has_heap() && heap::with(|heap| std::mem::take(&mut heap.is_exhausted));
    if take_exhaustion() {
        pause(stack, Heap::collect_fully);
        if take_exhaustion() {
            Exhausted::Heap.throw();
        }
    }
}

fn pause(stack: &Stack, collection: Collection) {
    #[inline(never)]
    fn timed(heap: &mut Heap, stack: &Stack, collection: Collection) {
        let start = Instant::now();
        heap.catch_up();
        let root_bytes = collection(heap, stack);
        heap.pacer.restart(root_bytes);
        let time = start.elapsed();
        heap.statistics.time += time;
        heap.statistics.longest_pause = heap.statistics.longest_pause.max(time);
        if heap.is_exhausted || heap.destructors.any_is_due() || heap.watches.any_finaliser_is_due()
        {
            poll::request();
        }
    }
    heap::with(|heap| timed(heap, stack, collection));
    stack::scrub();
}

fn run_due_code() {
    /// Keeps the heap in being, and other finalisers from starting.
    struct Finalising {
        _heap: Handle,
    }

    impl Drop for Finalising {
        fn drop(&mut self) {
            heap::with(|heap| heap.is_finalising = false);
        }
    }

    let handle = Handle::current();
    drop(heap::with(|heap| heap.destructors.take_due()));
    if !heap::with(|heap| std::mem::replace(&mut heap.is_finalising, true)) {
        let _finalising = Finalising { _heap: handle };
        while let Some(finaliser) = heap::with(|heap| heap.watches.next_finaliser()) {
            finaliser.expire();
        }
    }
}

/// What a minor collection tells the rest of a pause.
struct Minor {
    root_bytes: usize,
    marking_budget: usize,
}

impl Heap {
    fn advance(&mut self, stack: &Stack) -> usize {
        let is_marking = matches!(self.phase, Phase::Marking(_));
        if !is_marking && self.pacer.wants_major(!self.watches.is_empty()) {
            self.start_marking();
        }
        let minor = self.collect_young(stack);
        self.mark(minor.marking_budget);
        self.sweep(if self.pacer.is_stressed() { usize::MAX } else { SWEEP_STEP });
        if self.pacer.is_at_ceiling() { self.collect_fully(stack) } else { minor.root_bytes }
    }

    fn collect_fully(&mut self, stack: &Stack) -> usize {
        self.settle(stack);
        self.mark_and_sweep(stack)
    }

    fn collect_by_roots(&mut self, stack: &Stack) -> usize {
        self.settle(stack);
        // This marking only decides which keys are dead. It frees nothing.
        let mut marker = Marker::new(self.nursery.extent().through(self.old.extent()));
        for mobility in [Mobility::Movable, Mobility::Pinned] {
            self.registry.roots(mobility).for_each(|trace| marker.shade_all(&mut self.old, trace));
        }
        self.watches.resolve(&mut marker, &mut self.old);
        self.old.clear_marks();
        self.mark_and_sweep(stack)
    }

    /// Leaves no marks, and only pinned objects young. What was marked earlier may have died since, and
    /// copies made while marking would count as alive even if only garbage refers to them.
    fn settle(&mut self, stack: &Stack) {
        if let Phase::Marking(_) = self.phase {
            self.old.clear_marks();
            self.phase = Phase::Idle;
        }
        self.sweep(usize::MAX);
        if self.pacer.has_nursery() {
            self.collect_young(stack);
        }
    }

    fn mark_and_sweep(&mut self, stack: &Stack) -> usize {
        self.start_marking();
        let minor = self.collect_young(stack);
        self.mark(usize::MAX);
        self.sweep(usize::MAX);
        self.pacer.after_full_collection();
        self.is_exhausted |= self.pacer.is_past_limit();
        minor.root_bytes
    }

    /// Empties the nursery, and shades the roots if marking is under way.
    fn collect_young(&mut self, stack: &Stack) -> Minor {
        let marker = if let Phase::Marking(marker) = &mut self.phase { Some(marker) } else { None };
        let is_marking = marker.is_some();
        let dirty = self.old.take_remembered();
        let mut evacuator = Evacuator::new(&mut self.nursery, &mut self.old, &self.shadows, marker);
        let hook = roots::hook();

        let mut pins = Pins::new(evacuator.wanted());
        hook.as_ref().inspect(|hook| hook.pin(&mut pins));
        pins.stack(stack);
        let scanned_bytes = pins.apply(&mut evacuator);
        let mut tracer = Tracer::new(evacuator.wanted());
        self.registry.roots(Mobility::Pinned).for_each(|trace| trace(&mut tracer));
        tracer.slots.iter().for_each(|slot| evacuator.pin_at(slot.target().address()));

        let mut relocator = Relocator(evacuator);
        hook.as_ref().inspect(|hook| hook.relocate(&mut relocator));
        let Relocator(mut evacuator) = relocator;
        self.registry.roots(Mobility::Movable).for_each(|trace| evacuator.trace_root(trace));
        evacuator.trace_cards(dirty);
        let survivors = evacuator.finish();

        self.destructors.after_minor();
        self.shadows.after_minor(&mut self.old, is_marking);
        survivors.pinned.iter().for_each(|object| object.set_fate(Fate::Undecided));
        self.nursery.reset(&survivors.pinned, self.pacer.budget(), self.pacer.is_stressed());

        self.is_exhausted |= survivors.is_stranded;
        self.statistics.minor_collections += u64::from(self.pacer.has_nursery());
        self.statistics.promoted_bytes += survivors.promoted as u64;
        let pinned = survivors.pinned_bytes;
        Minor {
            root_bytes: scanned_bytes + survivors.root_bytes + self.old.remembered_bytes(),
            marking_budget: self.pacer.after_minor(survivors.promoted, pinned, is_marking),
        }
    }

    fn start_marking(&mut self) {
        self.sweep(usize::MAX);
        self.pacer.start_marking();
        self.phase = Phase::Marking(Marker::new(self.old.extent()));
    }

    /// A step of marking. It must follow a minor collection at once, since it may be the last.
    fn mark(&mut self, budget: usize) {
        if let Phase::Marking(marker) = &mut self.phase
            && marker.step(&mut self.old, budget)
        {
            self.watches.resolve(marker, &mut self.old);
            self.watches.prune(&self.old);
            self.destructors.after_marking(&self.old);
            self.pacer.after_marking(marker.live_bytes());
            self.statistics.major_collections += 1;
            self.old.start_sweeping();
            self.phase = Phase::Sweeping;
        }
    }

    fn sweep(&mut self, spans: usize) {
        if matches!(self.phase, Phase::Sweeping) && self.old.sweep(spans) {
            self.old.release(self.pacer.spare_bytes());
            self.phase = Phase::Idle;
        }
    }
}
