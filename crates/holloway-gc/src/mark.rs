//! The major collection's marking, which can stop and go on at any object.
//!
//! It ignores young objects: whatever is young after a minor collection is pinned, and was scanned as a
//! root. See `evacuate` for how it learns of what the program changes between its steps.

use crate::Tracer;
use crate::object::{MIN_BYTES, Object};
use crate::old::OldSpace;

pub struct Marker {
    /// Objects that are marked, and yet to be scanned.
    gray: Vec<Object>,
    /// Arrays that are scanned up to an item.
    unfinished: Vec<(Object, usize)>,
    tracer: Tracer,
    bytes: usize,
}

impl Marker {
    pub fn new(old: &OldSpace) -> Marker {
        let tracer = Tracer::new(old.extent());
        Marker { gray: Vec::new(), unfinished: Vec::new(), tracer, bytes: 0 }
    }

    /// The bytes of the objects that were scanned, with what they own outside the heap.
    pub fn live_bytes(&self) -> usize {
        self.bytes.saturating_add(self.tracer.weight)
    }

    #[inline(always)]
    pub fn shade(&mut self, old: &mut OldSpace, object: Object) {
        if old.mark(object) {
            self.gray.push(object);
        }
    }

    /// Shades all that an object refers to, even if it does so weakly.
    pub fn shade_targets(&mut self, old: &mut OldSpace, object: Object) {
        object.trace(&mut self.tracer);
        self.shade_slots(old);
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
        let mut work = 0;
        while work < budget {
            work += MIN_BYTES;
            if let Some(object) = self.gray.pop() {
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
