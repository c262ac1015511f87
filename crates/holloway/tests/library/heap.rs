//! What the tests have in common.

use std::panic::{AssertUnwindSafe, catch_unwind};

use holloway::gc::{Gc, Heap, Trace};
use holloway::{Config, Jit, jit};

use crate::harness::switch_off;

/// Runs `program` on a new heap with these settings.
pub fn on_heap<T>(settings: &str, program: impl FnOnce() -> T) -> T {
    // SAFETY: the tests keep their references on the stack, and none outlives its program.
    let _heap = unsafe { Heap::new(&Config::default().with_gc(settings).unwrap()) };
    program()
}

/// Runs a test of native code, with frequent collections.
pub fn natively(test: impl FnOnce()) {
    switch_off();
    on_heap("stress=5", test);
}

/// A program that runs a body for 100 turns, or so many, with one more red variable if it is given one.
/// It gives the sum that the body keeps.
macro_rules! looping {
    ($turns:literal, $($red:ident: $ty:ty = $first:expr,)? |$turn:ident, $sum:ident| $body:tt) => {{
        #[holloway::jit]
        fn portal(mut $turn: i64, mut $sum: i64 $(, $red: $ty)?) -> i64 {
            loop {
                holloway::merge_point!();
                if $turn == $turns {
                    return $sum;
                }
                $body
                $turn += 1;
                holloway::loop_header!();
            }
        }
        || portal(0, 0 $(, $first)?)
    }};
    ($($rest:tt)*) => {
        looping!(100, $($rest)*)
    };
}

pub fn panic_message<T>(action: impl FnOnce() -> T) -> String {
    let payload = catch_unwind(AssertUnwindSafe(action)).err().expect("it panics");
    let literal = payload.downcast_ref::<&str>().map(|&text| text.to_owned());
    literal.unwrap_or_else(|| *payload.downcast().expect("it has a message"))
}

#[jit]
pub fn next_random(seed: i64) -> i64 {
    seed.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407) >> 33
        & 0xff_ffff
}

/// A guest's value.
#[derive(Clone, Copy, Jit, Trace)]
#[repr(u8)]
pub enum Value {
    Nil,
    Int(i64),
    Boxed(Gc<i64>),
}

#[jit]
impl Value {
    pub fn boxed(number: i64) -> Value {
        Value::Boxed(Gc::new(number))
    }

    pub fn number(self) -> i64 {
        match self {
            Value::Nil => -1,
            Value::Int(number) => number,
            Value::Boxed(number) => *number,
        }
    }
}
