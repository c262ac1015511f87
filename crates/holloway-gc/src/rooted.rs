//! Values outside both the stack and the heap, whose references are roots.

use std::ops::{Deref, DerefMut};
use std::ptr::NonNull;

use crate::{Handle, Trace, Tracer, heap};

/// Whether the objects that a root refers to may move.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mobility {
    /// They may, and the root is then updated.
    Movable,
    /// They may not.
    Pinned,
}

/// What comes first in a [`Node`] of any type.
struct Link {
    /// Where it is in the registry.
    index: usize,
    mobility: Mobility,
    trace: unsafe fn(NonNull<Link>, &mut Tracer),
}

#[repr(C)]
struct Node<T> {
    link: Link,
    value: T,
}

/// Every root of a heap.
#[derive(Default)]
pub(crate) struct Registry(Vec<NonNull<Link>>);

impl Registry {
    /// A function that traces each root of one kind.
    pub fn roots(&self, mobility: Mobility) -> impl Iterator<Item = impl FnOnce(&mut Tracer)> {
        // SAFETY: a node is listed only while it exists, and its function is for its type.
        unsafe {
            let links = self.0.iter().filter(move |link| link.as_ref().mobility == mobility);
            links.map(|&link| move |tracer: &mut Tracer| (link.as_ref().trace)(link, tracer))
        }
    }
}

/// A box whose value every collection traces. It keeps the heap in being.
pub struct Rooted<T> {
    node: NonNull<Node<T>>,
    _heap: Handle,
}

impl<T: Trace> Rooted<T> {
    /// # Panics
    /// If the thread has no heap.
    pub fn new(value: T, mobility: Mobility) -> Rooted<T> {
        let handle = Handle::current();
        // SAFETY: the registry passes the link of this node.
        let trace = |link: NonNull<Link>, tracer: &mut Tracer| unsafe {
            (*link.cast::<Node<T>>().as_ptr()).value.trace(tracer);
        };
        heap::with(|heap| {
            let link = Link { index: heap.registry.0.len(), mobility, trace };
            let node = NonNull::from(Box::leak(Box::new(Node { link, value })));
            heap.registry.0.push(node.cast());
            Rooted { node, _heap: handle }
        })
    }
}

impl<T> Drop for Rooted<T> {
    fn drop(&mut self) {
        // SAFETY: listed nodes exist, and this one came from a box that nothing else owns.
        unsafe {
            let index = self.node.as_ref().link.index;
            heap::with(|heap| {
                heap.registry.0.swap_remove(index);
                if let Some(moved) = heap.registry.0.get_mut(index) {
                    moved.as_mut().index = index;
                }
            });
            drop(Box::from_raw(self.node.as_ptr()));
        }
    }
}

impl<T> Deref for Rooted<T> {
    type Target = T;

    #[inline]
    fn deref(&self) -> &T {
        // SAFETY: it owns the node.
        unsafe { &(*self.node.as_ptr()).value }
    }
}

impl<T> DerefMut for Rooted<T> {
    #[inline]
    fn deref_mut(&mut self) -> &mut T {
        // SAFETY: it owns the node.
        unsafe { &mut (*self.node.as_ptr()).value }
    }
}
