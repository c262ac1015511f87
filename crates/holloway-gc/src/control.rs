//! What a guest may change of a living heap.

use std::sync::Arc;

use crate::collect::{self, Request};
use crate::heap::{self, Heap};
use crate::stack::Stack;

/// The most bytes that live objects may take.
///
/// # Panics
/// If the thread has no heap.
pub fn limit() -> usize {
    heap::with(|heap| heap.pacer.limit())
}

/// Changes the [`limit`], to no more than the heap was made with. If more than that is alive, the next poll
/// says so.
///
/// # Panics
/// If the thread has no heap.
pub fn set_limit(bytes: usize) {
    heap::with(|heap| {
        heap.catch_up();
        heap.pacer.set_limit(bytes);
        heap.request_collection_if_due();
    });
}

/// Whether so many more bytes fit under the [`limit`]. Ask before making something large, in the heap or
/// outside it.
///
/// If they do not fit as things stand, **it collects** and looks again, so the rooting contract applies.
/// Destructors and finalisers wait for a poll.
///
/// # Panics
/// If the thread has no heap.
#[inline]
pub fn make_room(bytes: usize) -> bool {
    heap::with(|heap| heap.pacer.has_room(bytes)) || bytes <= limit() && collect_for(bytes)
}

#[cold]
#[inline(never)]
fn collect_for(bytes: usize) -> bool {
    Stack::capture(|stack| collect::pause(stack, Request::Full, None));
    heap::with(|heap| heap.pacer.held().saturating_add(bytes) <= heap.pacer.limit())
}

/// While one exists, no major collection starts or goes on by itself, unless the heap is at its [`limit`].
/// So nothing weak is cleared, and no finaliser becomes due. [`collect`](crate::collect()) still works.
pub struct Postponement {
    _share: Arc<()>,
}

impl Postponement {
    /// # Panics
    /// If the thread has no heap.
    pub fn begin() -> Postponement {
        Postponement { _share: heap::with(|heap| heap.postponements.clone()) }
    }
}

impl Heap {
    pub(crate) fn is_postponed(&self) -> bool {
        Arc::strong_count(&self.postponements) > 1
    }
}
