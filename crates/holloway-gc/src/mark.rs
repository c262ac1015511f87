//! The major collection's marking, which can stop and go on at any object.
//!
//! As a rule it ignores young objects: whatever is young after a minor collection is pinned, and was scanned
//! as a root. See `evacuate` for how it learns of what the program changes between its steps.

use rustc_hash::FxHashSet;

use crate::Tracer;
use crate::object::{MIN_BYTES, Object};
use crate::old::OldSpace;
use crate::prefetch::Lookahead;
use crate::trace::Extent;

pub struct Marker {
    /// Objects that are marked, and yet to be scanned.
    gray: Vec<Object>,
    /// Arrays that are scanned up to an item.
    unfinished: Vec<(Object, usize)>,
    /// The marks of young objects, if they are within its scope.
    young: FxHashSet<Object>,
    tracer: Tracer,
    bytes: usize,
}

impl Marker {
    /// Whatever lies outside `scope` counts as marked and scanned.
    pub fn new(scope: Extent) -> Marker {
        let (gray, unfinished, young) = Default::default();
        Marker { gray, unfinished, young, tracer: Tracer::new(scope), bytes: 0 }
    }

    /// From now on it marks young objects too. They must not move before it has finished.
    pub fn widen(&mut self, scope: Extent) {
        self.tracer.wanted = scope;
    }

    pub fn is_marked(&self, old: &OldSpace, object: Object) -> bool {
        if old.extent().contains(object.address()) {
            old.is_marked(object)
        } else {
            !self.tracer.wanted.contains(object.address()) || self.young.contains(&object)
        }
    }

    /// The bytes of the objects that were scanned, with what they own outside the heap.
    pub fn live_bytes(&self) -> usize {
        self.bytes.saturating_add(self.tracer.weight)
    }

    #[inline(always)]
    pub fn shade(&mut self, old: &mut OldSpace, object: Object) {
        let is_old = old.extent().contains(object.address());
        if if is_old { old.mark(object) } else { self.mark_young(object) } {
            self.gray.push(object);
        }
    }

    #[cold]
    fn mark_young(&mut self, object: Object) -> bool {
        self.young.insert(object)
    }

    /// Shades all that `trace` shows it.
    pub fn shade_all(&mut self, old: &mut OldSpace, trace: impl FnOnce(&mut Tracer)) {
        trace(&mut self.tracer);
        self.shade_slots(old);
    }

    /// Likewise, for a value whose weight is counted elsewhere.
    pub fn shade_again(&mut self, old: &mut OldSpace, trace: impl FnOnce(&mut Tracer)) {
        let weight = self.tracer.weight;
        self.shade_all(old, trace);
        self.tracer.weight = weight;
    }

    /// Some object that `trace` shows it, and that is not marked.
    pub fn find_unmarked(
        &mut self,
        old: &OldSpace,
        trace: impl FnOnce(&mut Tracer),
    ) -> Option<Object> {
        trace(&mut self.tracer);
        let mut targets = self.tracer.slots.iter().map(|slot| slot.target());
        let found = targets.find(|&object| !self.is_marked(old, object));
        self.tracer.slots.clear();
        found
    }

    #[inline(always)]
    fn shade_slots(&mut self, old: &mut OldSpace) {
        while let Some(slot) = self.tracer.slots.pop() {
            self.shade(old, slot.target());
        }
    }

    /// Scans about so many bytes, and tells whether nothing is left.
    pub fn step(&mut self, old: &mut OldSpace, budget: usize) -> bool {
        self.run(old, budget, |_| {})
    }

    /// Scans all that is left, and reports each object.
    pub fn finish(&mut self, old: &mut OldSpace, reached: impl FnMut(Object)) {
        self.run(old, usize::MAX, reached);
    }

    fn run(&mut self, old: &mut OldSpace, budget: usize, mut reached: impl FnMut(Object)) -> bool {
        let (mut work, mut lookahead) = (0, Lookahead::new());
        while work < budget {
            work += MIN_BYTES;
            if let Some(object) = lookahead.pop(&mut self.gray, Object::start) {
                reached(object);
                self.bytes += object.bytes();
                let info = object.info();
                if (info.holds_references || info.needs_drop) && !info.is_weak {
                    work += info.size + self.scan(old, object, 0);
                }
            } else if let Some((array, next)) = self.unfinished.pop() {
                work += self.scan(old, array, next);
            } else {
                return true;
            }
        }
        lookahead.give_back(&mut self.gray);
        false
    }

    /// Scans one chunk from an item on, and gives the bytes of its items.
    #[inline(always)]
    fn scan(&mut self, old: &mut OldSpace, object: Object, first: usize) -> usize {
        let length = object.length();
        let chunk = object.first_chunk(first..length);
        if chunk.end < length {
            self.unfinished.push((object, chunk.end));
        }
        let bytes = (chunk.end - first) * object.info().item_size;
        object.trace_part(chunk, &mut self.tracer);
        self.shade_slots(old);
        bytes
    }
}
