//! The thread's heap as a whole.

use holloway_gc::Handle;

use crate::Config;

/// The current thread's heap. All its objects are freed when the thread's last `Heap`,
/// [`Root`](super::Root) and [`Pinned`](super::Pinned) are gone.
pub struct Heap {
    _handle: Handle,
}

impl Heap {
    /// Makes the thread's heap. If it has one already, this shares that one and its settings.
    ///
    /// # Safety
    /// This is the rooting contract, for all code on this thread. A collection may happen wherever a
    /// portal runs, and in [`poll`](super::poll), [`collect`](super::collect) and
    /// [`make_room`](super::make_room). It finds the references that lie on the native stack, in the heap
    /// and in [`Root`](super::Root)s, and no others. So:
    ///
    /// - A reference that is kept anywhere else, such as in a local `Vec`, a `Box` or a thread-local,
    ///   is not used after a collection.
    /// - A borrow of memory that an object owns outside the heap, such as a slice of its `Vec`, does not
    ///   keep the object alive. It is not used after a collection unless something else does.
    /// - A `Root` is not borrowed mutably across a collection, which reads it and may update it.
    /// - No reference is used once the heap is freed.
    /// - The thread stays on its own stack while it uses the heap.
    pub unsafe fn new(config: &Config) -> Heap {
        Heap { _handle: Handle::new(config.heap_settings()) }
    }
}

impl Clone for Heap {
    fn clone(&self) -> Heap {
        Heap { _handle: Handle::current() }
    }
}
