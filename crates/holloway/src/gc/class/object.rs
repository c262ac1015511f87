//! An object of any type that starts with its class.

use std::fmt;

use holloway_gc::Tracer;

use super::Class;
use crate::gc::intrinsics::{is_header_of, promote_header, retype};
use crate::gc::{Gc, Trace};
use crate::{Jit, jit};

/// A reference to an instance of a [`Class<D>`], whose fields may be of any type. It is one word, and
/// compares and hashes by identity.
#[derive(Jit, Trace)]
#[repr(transparent)]
pub struct Object<D: Trace>(Gc<Start<D>>);

/// What all instances start with.
#[derive(Jit, Trace)]
#[repr(C)]
struct Start<D: Trace> {
    class: Class<D>,
}

#[derive(Jit)]
#[repr(C)]
struct Instance<D: Trace, T> {
    start: Start<D>,
    fields: T,
}

// SAFETY: both parts are traced, and the class comes first.
unsafe impl<D: Trace, T: Trace> Trace for Instance<D, T> {
    const HOLDS_REFERENCES: bool = true;
    const HAS_CELLS: bool = T::HAS_CELLS;
    const HAS_CLASS: bool = true;

    #[inline]
    fn trace(&mut self, tracer: &mut Tracer) {
        self.start.trace(tracer);
        self.fields.trace(tracer);
    }
}

#[jit]
impl<D: Trace + Jit> Class<D> {
    /// A new object of this class, with these fields.
    ///
    /// # Panics
    /// If the thread has no [`Heap`](crate::gc::Heap).
    #[inline(always)]
    pub fn instantiate<T: Trace + Jit>(self, fields: T) -> Object<D> {
        // SAFETY: an instance starts with a `Start`, and this one has this class.
        unsafe {
            let object = Object(retype::<Gc<Instance<D, T>>, Gc<Start<D>>>(Gc::new(Instance {
                start: Start { class: self },
                fields,
            })));
            object.assume_class(self);
            object
        }
    }
}

#[jit]
impl<D: Trace + Jit> Object<D> {
    /// Its class. In a trace that is a constant, behind a guard, so each new class needs a bridge.
    #[jit(__intrinsic = PromoteClass)]
    #[inline(always)]
    pub fn class(self) -> Class<D> {
        self.0.class
    }

    /// Whether its class is `class`, or lies below that. One trace serves all classes with the same answer.
    #[inline]
    pub fn is_instance_of(self, class: Class<D>) -> bool {
        if self.has_known_class() {
            self.class().is_subclass_of(class)
        } else {
            self.passes_subclass_guard(class) || self.load_class().is_subclass_of(class)
        }
    }

    /// Its fields, if they are a `T`. A trace guards on the type that they have.
    #[inline]
    pub fn downcast<T: Trace + Jit>(&self) -> Option<&T> {
        // SAFETY: the header tells the object's type, and the borrow is of the object that `self` holds.
        unsafe {
            if !is_header_of::<Instance<D, T>>(promote_header(self.0)) {
                return None;
            }
            let instance = retype::<Gc<Start<D>>, Gc<Instance<D, T>>>(self.0);
            Some(retype::<&T, &T>(&instance.fields))
        }
    }

    /// Tells the tracer its class, so that later tests need no guard. A class that is not a constant
    /// of the trace tells it nothing.
    ///
    /// # Safety
    /// That is exactly its class.
    #[jit(__intrinsic = AssumeClass)]
    #[inline(always)]
    pub unsafe fn assume_class(self, class: Class<D>) {
        debug_assert!(self.0.class == class);
    }

    /// Traces take each object to have one type, so they must not look into one as a `Start`.
    #[inline(always)]
    fn load_class(self) -> Class<D> {
        // SAFETY: the object is alive, and starts with its class.
        unsafe { retype::<Gc<Start<D>>, *const Class<D>>(self.0).read() }
    }

    /// True if the tracer can tell the class without a new guard.
    #[jit(__intrinsic = HasKnownClass)]
    #[inline(always)]
    fn has_known_class(self) -> bool {
        false
    }

    /// True if the tracer could record a `guard_subclass` that passes. False tells nothing.
    #[jit(__intrinsic = GuardSubclass)]
    #[inline(always)]
    fn passes_subclass_guard(self, _class: Class<D>) -> bool {
        false
    }
}

impl<D: Trace> Clone for Object<D> {
    #[inline(always)]
    fn clone(&self) -> Object<D> {
        *self
    }
}

impl<D: Trace> Copy for Object<D> {}

by_identity!([D: Trace] Object<D>);

/// Shows the address alone, since objects may form cycles.
impl<D: Trace> fmt::Debug for Object<D> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Object({:p})", &*self.0)
    }
}
