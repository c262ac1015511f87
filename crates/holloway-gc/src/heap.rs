//! The thread's heap.

use std::cell::RefCell;
use std::marker::PhantomData;
use std::mem::ManuallyDrop;

use crate::mutator::LOCAL;
use crate::object::Object;
use crate::os::{Mapping, Region};
use crate::trace::Extent;
use crate::{TypeInfo, roots};

/// What `HOLLOWAY_GC` sets.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Settings {
    /// The bytes allocated between two minor collections. With 0 there is no nursery.
    pub nursery: usize,
    /// The most bytes that live objects may take.
    pub limit: usize,
    /// If not 0, every so many allocations ask for a collection, and what is freed is poisoned.
    pub stress: u32,
}

impl Default for Settings {
    fn default() -> Settings {
        let limit = 1 << if usize::BITS == 64 { 34 } else { 28 };
        Settings { nursery: 4 << 20, limit, stress: 0 }
    }
}

pub(crate) struct Heap {
    handles: usize,
    limit: usize,
    used: usize,
    region: Region,
    _mapping: Mapping,
}

thread_local! {
    static HEAP: RefCell<ManuallyDrop<Option<Box<Heap>>>> =
        const { RefCell::new(ManuallyDrop::new(None)) };
}

pub(crate) fn with<R>(action: impl FnOnce(&mut Heap) -> R) -> R {
    HEAP.with_borrow_mut(|heap| {
        action(heap.as_mut().expect("this thread has no heap: make one with `Heap::new`"))
    })
}

impl Heap {
    pub fn reserve(&mut self, bytes: usize) -> Option<usize> {
        let start = self.region.extent().start + self.used;
        self.region.grow_to(self.used + bytes).then(|| {
            self.used += bytes;
            start
        })
    }

    pub fn allocate(&mut self, info: &'static TypeInfo, length: usize) -> Option<Object> {
        let start = self.reserve(info.bytes(length).filter(|&bytes| bytes <= self.limit)?)?;
        // SAFETY: the room was just taken.
        Some(unsafe { Object::create(start, info, length) })
    }
}

/// Keeps the current thread's heap in being.
pub struct Handle(PhantomData<*const ()>);

impl Handle {
    /// Makes the thread's heap, unless it has one.
    pub fn new(settings: Settings) -> Handle {
        if HEAP.with_borrow(|heap| heap.is_none()) {
            crate::guard_stack();
            let bytes = Settings::default().limit;
            let mapping =
                Mapping::reserve(bytes).unwrap_or_else(|| crate::os::out_of_memory(bytes));
            LOCAL.with(|local| local.heap.set(mapping.extent()));
            let (limit, region) = (settings.limit, mapping.region());
            let heap = Heap { handles: 0, limit, used: 0, region, _mapping: mapping };
            HEAP.set(ManuallyDrop::new(Some(Box::new(heap))));
            roots::hook().inspect(|hook| hook.heap_changed());
        }
        Handle::current()
    }

    /// Another handle to the thread's heap.
    ///
    /// # Panics
    /// If it has none.
    pub fn current() -> Handle {
        with(|heap| heap.handles += 1);
        Handle(PhantomData)
    }
}

impl Drop for Handle {
    fn drop(&mut self) {
        with(|heap| heap.handles -= 1);
        if with(|heap| heap.handles == 0) {
            LOCAL.with(|local| local.heap.set(Extent::EMPTY));
            HEAP.with_borrow_mut(|heap| heap.take());
            roots::hook().inspect(|hook| hook.heap_changed());
        }
    }
}
