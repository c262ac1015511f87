//! Turning a panic into a value.

use std::any::Any;
use std::panic::{AssertUnwindSafe, catch_unwind};

use holloway_codewriter::reflect;

use crate::gc::Exhausted;
use crate::hint::we_are_jitted;
use crate::{Jit, jit};

type Recover<R> = fn(Box<dyn Any + Send>) -> R;

/// Gives `function(argument)` or, if that panics, what `recover` makes of the panic's payload.
///
/// This is how a guest turns an [`Exhausted`] heap or stack into an error of its
/// own. Unlike [`catch_unwind`], the tracer sees through it, and in compiled code it costs nothing
/// until a panic comes.
#[jit]
#[inline]
pub fn catch<A: Jit, R: Jit>(
    function: fn(A) -> R,
    argument: A,
    recover: fn(Box<dyn Any + Send>) -> R,
) -> R {
    if !we_are_jitted() {
        catch_natively(function, argument, recover)
    } else if begin_catch() {
        function(argument)
    } else {
        recover_pending(recover)
    }
}

#[inline]
fn catch_natively<A, R>(function: fn(A) -> R, argument: A, recover: Recover<R>) -> R {
    catch_unwind(AssertUnwindSafe(|| function(argument)))
        .unwrap_or_else(|panic| recover(scrubbing(panic)))
}

/// Gives true. Should the next call panic, a trace comes back here and gives false.
#[jit(__intrinsic = BeginCatch)]
fn begin_catch() -> bool {
    true
}

fn recover_pending<R>(recover: Recover<R>) -> R {
    recover(scrubbing(reflect::take_panic()))
}

/// Later calls would inherit words from those that filled the heap, and so keep it full.
#[cold]
fn scrubbing(panic: Box<dyn Any + Send>) -> Box<dyn Any + Send> {
    if panic.downcast_ref() == Some(&Exhausted::Heap) {
        holloway_gc::scrub_stack();
    }
    panic
}
