//! Code together with the data that it has captured.

use std::fmt;

use holloway_gc::Tracer;

use super::intrinsics::{promote_header, retype};
use super::{Gc, Trace};
use crate::{Jit, jit};

/// The heap's counterpart of a `dyn Fn(&mut S, A) -> R`: a function, and an object of any type that it
/// takes first. It is two words. `S` is for the interpreter's state.
///
/// A trace guards on the function and inlines it, if it is marked and not generic.
#[derive(Jit)]
pub struct Function<S, A, R> {
    code: fn(Gc<Erased>, &mut S, A) -> R,
    captured: Gc<Erased>,
}

/// Stands for the type that `code` really takes.
#[derive(Jit, Trace)]
struct Erased;

impl<S, A, R> Function<S, A, R> {
    /// Binds a function to its first argument.
    #[inline(always)]
    pub fn new<C: Jit + Trace>(code: fn(Gc<C>, &mut S, A) -> R, captured: Gc<C>) -> Self {
        // SAFETY: all thin pointers are passed alike, and this one is only ever given to this code.
        unsafe { Function { code: retype(code), captured: retype(captured) } }
    }
}

#[jit]
impl<S: Jit, A: Jit, R: Jit> Function<S, A, R> {
    /// Calls it.
    #[inline(always)]
    pub fn call(self, state: &mut S, argument: A) -> R {
        // Functions of different types may share their code, so the tracer picks by the object too.
        promote_header(self.captured);
        (self.code)(self.captured, state, argument)
    }
}

impl<S, A, R> Clone for Function<S, A, R> {
    #[inline(always)]
    fn clone(&self) -> Self {
        *self
    }
}

impl<S, A, R> Copy for Function<S, A, R> {}

// SAFETY: its one reference is traced.
unsafe impl<S: 'static, A: 'static, R: 'static> Trace for Function<S, A, R> {
    const HOLDS_REFERENCES: bool = true;

    #[inline(always)]
    fn trace(&mut self, tracer: &mut Tracer) {
        self.captured.trace(tracer);
    }
}

impl<S, A, R> fmt::Debug for Function<S, A, R> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Function").field(&self.code).field(&self.captured).finish()
    }
}
