//! What native code does all the time: allocation and the write barrier. Neither ever collects.

use std::cell::Cell;
use std::ptr::NonNull;
use std::sync::atomic::AtomicUsize;

use crate::object::Object;
use crate::trace::Extent;
use crate::{Exhausted, TypeInfo, cards, heap};

/// The words that fast paths read. They have no destructor, so reaching them needs no check.
pub(crate) struct Local {
    /// Where the next young object goes.
    pub top: Cell<usize>,
    /// How far `top` may move without the slow path.
    pub end: Cell<usize>,
    pub stack_limit: AtomicUsize,
    pub cards: Cell<*const u8>,
    pub card_mask: Cell<usize>,
    pub stack: Cell<Extent>,
    pub heap: Cell<Extent>,
    pub nursery: Cell<Extent>,
}

/// The card table of a thread that needs no barrier.
pub(crate) const NO_CARDS: &u8 = &0;

thread_local! {
    pub(crate) static LOCAL: Local = const {
        Local {
            top: Cell::new(0),
            end: Cell::new(0),
            stack_limit: AtomicUsize::new(0),
            cards: Cell::new(NO_CARDS),
            card_mask: Cell::new(0),
            stack: Cell::new(Extent::EMPTY),
            heap: Cell::new(Extent::EMPTY),
            nursery: Cell::new(Extent::EMPTY),
        }
    };
}

/// Takes room from the nursery's current run.
#[inline(always)]
pub(crate) fn bump(bytes: usize) -> Option<usize> {
    LOCAL.with(|local| {
        let start = local.top.get();
        (bytes <= local.end.get() - start).then(|| {
            local.top.set(start + bytes);
            start
        })
    })
}

/// Makes an object, with its header and an array's length, and gives its payload.
///
/// Until the next collection, stores to it need no barrier.
///
/// # Safety
/// Before the next collection the payload is initialised, or its references and enum tags are zero.
///
/// # Panics
/// If the thread has no heap, or with [`Exhausted::Heap`] if a large object does not fit the limit.
#[inline(always)]
pub unsafe fn allocate(info: &'static TypeInfo, length: usize) -> NonNull<u8> {
    if !info.needs_drop
        && let Some(start) = info.bytes(length).and_then(bump)
    {
        // SAFETY: the room was just taken.
        return unsafe { Object::create(start, info, length) }.payload();
    }
    allocate_slowly(info, length)
}

#[cold]
#[inline(never)]
fn allocate_slowly(info: &'static TypeInfo, length: usize) -> NonNull<u8> {
    let object = heap::with(|heap| heap.allocate(info, length));
    object.unwrap_or_else(|| Exhausted::Heap.throw()).payload()
}

/// Like [`allocate`], but the object never moves.
///
/// # Safety
/// As for [`allocate`]. The type does not stay young.
pub unsafe fn allocate_old(info: &'static TypeInfo, length: usize) -> NonNull<u8> {
    let object = heap::with(|heap| heap.allocate(info, length));
    object.unwrap_or_else(|| Exhausted::Heap.throw()).payload()
}

/// Like [`allocate`], but it takes a header, zeroes the payload, and gives null if there is no room.
///
/// # Safety
/// The header came from [`TypeInfo::header`].
pub unsafe fn try_allocate(header: usize, length: usize) -> *mut u8 {
    // SAFETY: the caller vouches for the header.
    let info = unsafe { TypeInfo::from_header(header) };
    let object = heap::with(|heap| heap.allocate(info, length));
    object.map_or(std::ptr::null_mut(), |object| object.payload().as_ptr())
}

/// Says that a new object whose type needs dropping is now initialised. The heap counts the memory that
/// it owns, and drops it when it dies.
///
/// # Safety
/// It is the payload of such an object, and this is the only call for it.
pub unsafe fn adopt(_payload: NonNull<u8>) {}

/// Must go with each store of a reference, with no collection between the two. The address may lie
/// outside the heap.
#[inline(always)]
pub fn barrier(address: usize) {
    let card = LOCAL.with(|local| {
        // SAFETY: the mask keeps the index inside the table.
        unsafe { local.cards.get().add((address >> cards::SHIFT) & local.card_mask.get()).read() }
    });
    if card != 0 {
        crate::compiled::remember(address);
    }
}

/// The barrier for stores to all of `address..address + bytes`, which lies in one object.
#[inline]
pub fn barrier_range(address: usize, bytes: usize) {
    if !is_young(address) {
        crate::compiled::remember_range(address, bytes);
    }
}

/// Whether this thread has a heap.
#[inline]
pub fn has_heap() -> bool {
    LOCAL.with(|local| local.heap.get().bytes != 0)
}

/// Whether an address lies in the range that this thread's heap has reserved.
#[inline]
pub fn contains(address: usize) -> bool {
    LOCAL.with(|local| local.heap.get().contains(address))
}

/// Whether an address lies in the nursery, so that an object there may yet move.
#[inline]
pub fn is_young(address: usize) -> bool {
    LOCAL.with(|local| local.nursery.get().contains(address))
}

/// A well-mixed number that stays the same for as long as an object lives. No two live objects share one.
///
/// # Safety
/// It is the payload of a live object whose type does not stay young.
#[inline]
pub unsafe fn identity_hash(payload: NonNull<u8>) -> u64 {
    let mixed = (payload.addr().get() as u64 >> 3).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    mixed ^ (mixed >> 32)
}

/// Whether any weak reference, ephemeron or finaliser exists, through which a guest can see a collection.
pub fn has_weak_objects() -> bool {
    false
}
