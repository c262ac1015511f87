//! Weak references, ephemerons and finalisers.
//!
//! Each is a [`Pair`]: an old object with a key and a value, which the marker does not look into. A key is
//! dead once any object that it refers to is. Minor collections treat pairs as strong, so all is decided
//! at the end of marking, in this order:
//!
//! 1. The value of each reachable ephemeron with a live key is marked, until nothing changes.
//! 2. Weak references with dead keys are cleared.
//! 3. Finalisers with dead keys become due, and their keys are marked after all.
//! 4. Step 1 is repeated, and ephemerons whose keys are still dead are cleared.

use std::cell::Cell;
use std::collections::VecDeque;
use std::ptr::NonNull;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use crate::mark::Marker;
use crate::object::Object;
use crate::old::OldSpace;
use crate::{Trace, Tracer, TypeInfo, heap, poll};

/// A generous guess at the bytes of a pair, with its entry in a table that has room to spare.
const HOLDER_BYTES: usize = 256;

/// The payload of a weak reference, an ephemeron or a finaliser.
pub struct Pair<K, V>(Cell<Option<(K, V)>>);

// SAFETY: key and value are traced, and each change passes the barrier. A pair is never seen zeroed.
unsafe impl<K: Trace, V: Trace> Trace for Pair<K, V> {
    const HOLDS_REFERENCES: bool = true;

    fn trace(&mut self, tracer: &mut Tracer) {
        self.0.get_mut().trace(tracer);
    }
}

impl<K: Trace + Copy> Pair<K, ()> {
    /// Makes a weak reference.
    pub fn weak(key: K) -> NonNull<Self> {
        Pair::create(key, (), Pair::<K, ()>::clear, |watches| &mut watches.weak)
    }
}

impl<K: Trace + Copy, V: Trace + Copy> Pair<K, V> {
    const INFO: &'static TypeInfo = &TypeInfo { is_weak: true, ..TypeInfo::of::<Self>() };

    /// Makes an ephemeron.
    pub fn ephemeron(key: K, value: V) -> NonNull<Self> {
        Pair::create(key, value, Self::clear, |watches| &mut watches.ephemerons)
    }

    fn create(
        key: K,
        value: V,
        expire: unsafe fn(NonNull<u8>),
        list: fn(&mut Watches) -> &mut Vec<Watch>,
    ) -> NonNull<Self> {
        // SAFETY: the room is for a pair, and is filled at once.
        let pair = unsafe {
            let payload = crate::allocate_old(Self::INFO, 0);
            payload.cast().write(Pair(Cell::new(Some((key, value)))));
            Object::at(payload)
        };
        heap::with(|heap| {
            if heap.watches.is_empty() {
                heap.watches.are_new = true;
                poll::request();
            }
            heap.watches.have_changed = true;
            heap.pacer.note_interest(true);
            list(&mut heap.watches).push(Watch { pair, trace_key: Self::trace_key, expire });
        });
        pair.payload().cast()
    }

    unsafe fn trace_key(pair: NonNull<u8>, tracer: &mut Tracer) {
        // SAFETY: the caller passes a pair of this type.
        if let Some((key, _)) = unsafe { pair.cast::<Self>().as_mut() }.0.get_mut() {
            key.trace(tracer);
        }
    }

    unsafe fn clear(pair: NonNull<u8>) {
        // SAFETY: the caller passes a pair of this type.
        unsafe { pair.cast::<Self>().as_ref() }.0.set(None);
    }

    /// The key and the value, unless the key died.
    #[inline]
    pub fn get(&self) -> Option<(K, V)> {
        self.0.get()
    }

    /// Changes the value, unless the key died.
    #[inline]
    pub fn set_value(&self, value: V) {
        self.0.set(self.get().map(|(key, _)| (key, value)));
        crate::barrier(self.0.as_ptr().addr());
    }
}

/// Has `finaliser` called with `value`, once, after an object that the value refers to becomes unreachable.
///
/// The call is made at a poll, or by [`collect`](crate::collect()). It may do anything, and keep the value.
/// Finalisers that become due together run newest first. None runs inside another, or because the heap is
/// freed.
///
/// # Panics
/// If the thread has no heap.
pub fn finalise<T: Trace + Copy>(value: T, finaliser: fn(T)) {
    unsafe fn call<T: Trace + Copy>(pair: NonNull<u8>) {
        // SAFETY: the caller passes a pair of this type.
        let pair = unsafe { pair.cast::<Pair<T, fn(T)>>().as_ref() };
        let (value, finaliser) = pair.0.take().expect("a finaliser is called only once");
        finaliser(value);
    }
    Pair::create(value, finaliser, call::<T>, |watches| &mut watches.finalisers);
}

/// The values of this type whose finalisers have yet to be called, in the order in which they would be if all
/// died now. A guest that is shutting down can so finalise them itself.
///
/// # Panics
/// If the thread has no heap.
pub fn awaiting_finalisers<T: Trace + Copy>() -> Vec<T> {
    heap::with(|heap| {
        let watches = heap.watches.due.iter().chain(heap.watches.finalisers.iter().rev());
        let pairs = watches
            .map(|watch| watch.pair)
            .filter(|pair| pair.info().id == Pair::<T, fn(T)>::INFO.id);
        // SAFETY: it is a pair of this type, and is alive for as long as it is listed.
        let value =
            |pair: Object| unsafe { pair.payload().cast::<Pair<T, fn(T)>>().as_ref() }.get();
        pairs.filter_map(value).map(|(value, _)| value).collect()
    })
}

/// Whether any weak reference, ephemeron or finaliser exists, through which a guest can see a collection.
pub fn has_weak_objects() -> bool {
    crate::has_heap() && heap::with(|heap| !heap.watches.is_empty())
}

/// A pair whose key has not been found dead, and the functions for its type.
#[derive(Clone, Copy)]
pub(crate) struct Watch {
    pair: Object,
    trace_key: unsafe fn(NonNull<u8>, &mut Tracer),
    expire: unsafe fn(NonNull<u8>),
}

impl Watch {
    /// An object of the key that is not marked.
    fn unmarked_key(self, marker: &mut Marker, old: &OldSpace) -> Option<Object> {
        // SAFETY: the function is for this pair's type.
        marker.find_unmarked(old, |tracer| unsafe { (self.trace_key)(self.pair.payload(), tracer) })
    }

    fn shade_contents(self, marker: &mut Marker, old: &mut OldSpace) {
        marker.shade_all(old, |tracer| self.pair.trace(tracer));
    }

    /// Clears the pair, or calls its finaliser.
    pub fn expire(self) {
        // SAFETY: the function is for this pair's type.
        unsafe { (self.expire)(self.pair.payload()) }
    }
}

#[derive(Default)]
pub(crate) struct Watches {
    weak: Vec<Watch>,
    ephemerons: Vec<Watch>,
    finalisers: Vec<Watch>,
    due: VecDeque<Watch>,
    /// Whether there were none, until after the JIT was last told.
    pub are_new: bool,
    /// Whether any was made, or has expired, since the last marking ended.
    pub have_changed: bool,
}

impl Watches {
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    fn len(&self) -> usize {
        self.weak.len() + self.ephemerons.len() + self.finalisers.len()
    }

    pub fn any_finaliser_is_due(&self) -> bool {
        !self.due.is_empty()
    }

    pub fn next_finaliser(&mut self) -> Option<Watch> {
        self.due.pop_front()
    }

    /// Starts the end of a marking.
    pub fn gather(&self, marker: &mut Marker, old: &mut OldSpace) -> Fixpoint {
        self.keep_finalisers(marker, old);
        Fixpoint { ready: self.ephemerons.clone(), ..Fixpoint::default() }
    }

    /// Decides every key, once all that counts as reachable is marked. It gives about how many of the marked bytes
    /// the guest will now let go of: what is to be finalised, and what held the pairs that have expired.
    pub fn resolve(
        &mut self,
        ephemerons: &mut Fixpoint,
        marker: &mut Marker,
        old: &mut OldSpace,
    ) -> usize {
        let (count, reachable) = (self.len(), marker.live_bytes());
        let mut is_dead = |watch: &mut Watch| watch.unmarked_key(marker, old).is_some();
        self.weak.extract_if(.., &mut is_dead).for_each(Watch::expire);
        let dead: Vec<_> = self.finalisers.extract_if(.., is_dead).collect();
        self.due.extend(dead.into_iter().rev());
        self.keep_finalisers(marker, old);
        ephemerons.reach(marker, old);

        let is_dead = |watch: &mut Watch| watch.unmarked_key(marker, old).is_some();
        self.ephemerons.extract_if(.., is_dead).for_each(Watch::expire);
        self.have_changed |= self.len() < count;
        (count - self.len())
            .saturating_mul(HOLDER_BYTES)
            .saturating_add(marker.live_bytes() - reachable)
    }

    /// Forgets the pairs that are about to be swept.
    pub fn prune(&mut self, old: &OldSpace) {
        self.ephemerons.retain(|watch| old.is_marked(watch.pair));
        self.weak.retain(|watch| old.is_marked(watch.pair));
    }

    fn keep_finalisers(&self, marker: &mut Marker, old: &mut OldSpace) {
        for watch in self.finalisers.iter().chain(&self.due) {
            marker.shade(old, watch.pair);
        }
        for watch in &self.due {
            watch.shade_contents(marker, old);
        }
    }
}

/// The ephemerons whose values are not marked yet.
///
/// Each waits for one object, itself or a key, and is looked at again only when that is marked. So a chain
/// of them takes linear time, in whatever order it was made.
#[derive(Default)]
pub(crate) struct Fixpoint {
    ready: Vec<Watch>,
    waiting: FxHashMap<Object, SmallVec<[Watch; 1]>>,
}

impl Fixpoint {
    /// Marks all that is left, with the values of the ephemerons that this brings to life.
    pub fn reach(&mut self, marker: &mut Marker, old: &mut OldSpace) {
        loop {
            marker.finish(old, |object| {
                if !self.waiting.is_empty() {
                    self.ready.extend(self.waiting.remove(&object).into_iter().flatten());
                }
            });
            if self.ready.is_empty() {
                return;
            }
            for watch in self.ready.drain(..) {
                let is_reached = old.is_marked(watch.pair);
                match if is_reached { watch.unmarked_key(marker, old) } else { Some(watch.pair) } {
                    Some(awaited) => self.waiting.entry(awaited).or_default().push(watch),
                    None => watch.shade_contents(marker, old),
                }
            }
        }
    }
}
