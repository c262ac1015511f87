//! Classes with single inheritance, and objects that carry one.

mod object;
mod rank;

use std::fmt;
use std::iter::successors;

pub use self::object::Object;
use self::rank::Rank;
use super::{Gc, Trace};
use crate::hint::is_constant;
use crate::{Jit, jit};

/// A reference to a class. It is one word, and compares and hashes by identity.
///
/// `D` is what the guest keeps for each class, such as its name and its methods. Making a class takes
/// time in proportion to the thread's count of them.
#[derive(Jit, Trace)]
#[repr(transparent)]
pub struct Class<D: Trace>(Gc<Node<D>>);

#[derive(Jit, Trace)]
#[repr(C)]
struct Node<D: Trace> {
    rank: Rank,
    parent: Option<Class<D>>,
    data: D,
}

impl<D: Trace> Class<D> {
    /// A class below `parent`, or without one the root of a new hierarchy.
    ///
    /// # Panics
    /// If the thread has no [`Heap`](super::Heap).
    pub fn new(parent: Option<Class<D>>, data: D) -> Class<D> {
        let class = Class(Gc::lasting(Node { rank: Rank::new(), parent, data }));
        let ancestors = successors(parent.as_ref(), |class| class.0.parent.as_ref());
        // SAFETY: the class is new, and a lasting object never moves.
        unsafe { class.0.rank.enter(ancestors.map(|class| &class.0.rank)) };
        class
    }
}

#[jit]
impl<D: Trace + Jit> Class<D> {
    /// What the guest keeps for it.
    #[inline(always)]
    pub fn data(&self) -> &D {
        &self.0.data
    }

    /// The class just above it.
    #[inline(always)]
    pub fn parent(self) -> Option<Class<D>> {
        self.0.parent
    }

    /// Whether it is `ancestor`, or lies below that.
    #[inline]
    pub fn is_subclass_of(self, ancestor: Class<D>) -> bool {
        if is_constant((self, ancestor)) {
            self.always_lies_in(ancestor)
        } else {
            self.lies_in(ancestor)
        }
    }

    #[inline(always)]
    fn lies_in(self, ancestor: Class<D>) -> bool {
        let (own, range) = (&self.0.rank, &ancestor.0.rank);
        own.number.get().wrapping_sub(range.number.get()) < range.subtree.get()
    }

    /// The numbers change, but the answer does not.
    #[jit(elidable)]
    fn always_lies_in(self, ancestor: Class<D>) -> bool {
        self.lies_in(ancestor)
    }
}

impl<D: Trace> Clone for Class<D> {
    #[inline(always)]
    fn clone(&self) -> Class<D> {
        *self
    }
}

impl<D: Trace> Copy for Class<D> {}

by_identity!([D: Trace] Class<D>);

/// Shows the address alone, since objects may form cycles.
impl<D: Trace> fmt::Debug for Class<D> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Class({:p})", &*self.0)
    }
}
