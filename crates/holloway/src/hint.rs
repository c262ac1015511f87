//! Hints to the tracer. In native code each costs nothing, and does just what its body says.

use crate::{Green, Jit, jit};

/// Makes a value a constant of the trace, behind a guard.
///
/// Use it on what seldom varies and has much to fold, such as a shape or a size. Each new value
/// needs a bridge of its own.
#[jit(__intrinsic = Promote)]
#[inline(always)]
pub fn promote<T: Green>(value: T) -> T {
    value
}

/// Like [`promote`], but guards on the text rather than its address. The result may be a copy.
#[jit(__intrinsic = PromoteStr)]
#[inline(always)]
pub fn promote_str(text: &str) -> &str {
    text
}

/// True in compiled code and false in the interpreter. Both answers must lead to the same result,
/// since a guard may fail at any point after it.
#[jit(__intrinsic = WeAreJitted)]
#[inline(always)]
pub fn we_are_jitted() -> bool {
    false
}

/// True if the tracer knows the value as a constant. Both answers must lead to the same result.
#[jit(__intrinsic = IsConstant)]
#[inline(always)]
pub fn is_constant<T: Jit + Copy>(_value: T) -> bool {
    false
}

/// True if this refers to a local or a new object of traced code, whose contents the optimiser can follow.
/// Both answers must lead to the same result.
#[jit(__intrinsic = IsVirtual)]
#[inline(always)]
pub fn is_virtual<T: crate::__private::Pointee + ?Sized>(_value: &T) -> bool {
    false
}

/// Gives its argument. Put it round a value of two words that comes from a call, where that joins a quicker
/// path. Otherwise rustc may send both paths through memory, and stall on one wide load after two stores.
#[jit]
#[inline(always)]
pub fn by_words<T: Jit + Copy>(value: T) -> T {
    if we_are_jitted() { value } else { read_words(value) }
}

#[inline(always)]
fn read_words<T: Copy>(value: T) -> T {
    crate::gc::words::read(&std::cell::Cell::new(value))
}

/// Lets the optimiser drop later tests of this pointer for null.
///
/// # Safety
/// It is not null.
#[jit(__intrinsic = AssumeNonNull)]
#[inline(always)]
pub unsafe fn assume_non_null<T: Jit>(_pointer: *const T) {}

/// Keeps a value in a register or on the stack up to this point.
#[jit(__intrinsic = KeepAlive)]
#[inline(always)]
pub fn keep_alive<T: Jit + Copy>(value: T) {
    std::hint::black_box(value);
}

/// Says that what follows is rare. It is never compiled: a trace that gets here hands back to the
/// interpreter.
#[jit(__intrinsic = ColdPath)]
#[cold]
pub fn cold_path() {}

/// Leaves `jit_debug(label, value)` in the trace, where the log shows it. It makes no code.
#[jit(__intrinsic = DebugMarker)]
#[inline(always)]
pub fn debug_marker(_label: u32, _value: i64) {}

/// Marks in the trace where a guest function begins, for profilers.
#[jit(__intrinsic = EnterFunction)]
#[inline(always)]
pub fn enter_function(_function: u64) {}

/// Marks in the trace where a guest function ends, for profilers.
#[jit(__intrinsic = LeaveFunction)]
#[inline(always)]
pub fn leave_function(_function: u64) {}

/// Calls `function` if the condition holds. Unlike an `if` this makes no guard, so no bridge grows.
#[jit(__intrinsic = ConditionalCall)]
#[inline(always)]
pub fn conditional_call<A: Jit>(condition: bool, function: fn(A), argument: A) {
    if condition {
        function(argument);
    }
}

/// Gives `cached` unless it is 0, and else what `function` returns. It makes no guard.
#[jit(__intrinsic = ConditionalCallValue)]
#[inline(always)]
pub fn conditional_call_value<A: Jit>(
    cached: usize,
    function: fn(A) -> usize,
    argument: A,
) -> usize {
    if cached == 0 { function(argument) } else { cached }
}

/// The processor's cycle counter, read without a call.
#[jit(__intrinsic = Timestamp)]
#[inline]
pub fn timestamp() -> u64 {
    use holloway_ir::eval::Host;
    // SAFETY: reading the counter touches no memory.
    unsafe { holloway_backend::NativeHost::new() }.timestamp()
}
