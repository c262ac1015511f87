//! Strings that never change: of bytes, and of 32-bit units.

use std::cell::Cell;
use std::cmp::Ordering;
use std::fmt;
use std::hash::{BuildHasher, Hash, Hasher};
use std::mem::MaybeUninit;
use std::ops::Range;

use rustc_hash::FxBuildHasher;

use super::intrinsics::sample;
use super::{Array, Trace};
use crate::hint::{conditional_call_value, is_constant, we_are_jitted};
use crate::{Jit, jit};

/// The longest string of a constant length that a trace compares unit by unit. That needs no call, so
/// a string that is made only to be compared is never allocated.
const MAX_UNROLLED: usize = 8;

macro_rules! string {
    ($(#[$doc:meta])* $name:ident, $unit:ty) => {
        $(#[$doc])*
        ///
        /// It is one word. It compares, orders and hashes by its content, and keeps its hash once that is known.
        #[derive(Clone, Copy, Jit, Trace)]
        #[repr(transparent)]
        pub struct $name(Array<$unit, Cell<usize>>);

        impl $name {
            /// A string of `length` units, which `fill` writes in place. They are zero until then.
            #[inline]
            pub fn build(length: usize, fill: impl FnOnce(&mut [$unit])) -> $name {
                // SAFETY: every unit is zeroed before `fill` sees it.
                $name(unsafe {
                    Array::build(Cell::new(0), length, |units| {
                        units.fill(MaybeUninit::new(0));
                        fill(units.assume_init_mut());
                    })
                })
            }

            /// A number that stays the same when the string moves. No two live objects share one, even if
            /// they are equal.
            #[inline]
            pub fn identity_hash(string: $name) -> u64 {
                Array::identity_hash(string.0)
            }
        }

        #[jit]
        impl $name {
            /// A copy of these units. It panics as [`Array::filled`] does, and so do the other ways to make one.
            #[inline]
            pub fn new(units: &[$unit]) -> $name {
                $name(Array::from_slice(Cell::new(0), units))
            }

            /// Its content.
            #[inline(always)]
            pub fn units(&self) -> &[$unit] {
                &self.0
            }

            /// The unit at an index, if there is one.
            #[inline(always)]
            pub fn get(self, index: usize) -> Option<$unit> {
                self.0.get(index).copied()
            }

            /// The count of its units.
            #[inline(always)]
            pub fn len(self) -> usize {
                self.0.len()
            }

            /// Whether it has no units.
            #[inline(always)]
            pub fn is_empty(self) -> bool {
                self.0.is_empty()
            }

            /// Whether the two are one object, and not just equal.
            #[inline(always)]
            pub fn is(self, other: $name) -> bool {
                self.0 == other.0
            }

            /// This string and then another.
            #[inline]
            #[must_use]
            pub fn concat(self, other: $name) -> $name {
                $name(Array::from_slices(Cell::new(0), self.units(), other.units()))
            }

            /// A copy of a part, unless the range is reversed or passes the end.
            #[inline]
            pub fn slice(self, range: Range<usize>) -> Option<$name> {
                Some($name::new(self.0.get(range)?))
            }

            /// A hash of its content. It is never 0, and may differ between targets and releases.
            #[inline]
            pub fn hash_code(self) -> usize {
                if is_constant(self) {
                    $name::cache_hash(self)
                } else {
                    conditional_call_value(self.0.head().get(), $name::cache_hash, self)
                }
            }

            /// An equal string that is a constant of the trace, behind a guard on the content. Each
            /// new content needs a bridge of its own.
            #[jit(unroll_safe)]
            #[inline]
            #[must_use]
            pub fn promote(self) -> $name {
                // A bridge starts at the failed comparison, and goes round to take a sample of its own.
                while we_are_jitted() && !is_constant(self) {
                    let seen = sample(self);
                    // The method tier has no sample to give.
                    if !is_constant(seen) || seen.has_units_of(self) {
                        return seen;
                    }
                }
                self
            }

            #[inline]
            fn has_units_of(self, other: $name) -> bool {
                if !we_are_jitted() && self.is(other) {
                    return true;
                }
                let length = if is_constant(other.len()) { other.len() } else { self.len() };
                if self.len() != other.len() {
                    false
                } else if is_constant(length) && length <= MAX_UNROLLED {
                    $name::agree_on_first(length, self, other)
                } else {
                    $name::agree(self, other)
                }
            }

            #[jit(unroll_safe)]
            fn agree_on_first(count: usize, a: $name, b: $name) -> bool {
                let mut differences = 0;
                for index in 0..count {
                    differences |= a.0[index] ^ b.0[index];
                }
                differences == 0
            }

            /// For strings of one length. Most that differ are told apart without a call of `memcmp`.
            #[jit(elidable)]
            #[inline]
            fn agree(a: $name, b: $name) -> bool {
                if a.is_empty() || a.is(b) {
                    return true;
                }
                let (one, other) = (a.0.head().get(), b.0.head().get());
                a.0[0] == b.0[0]
                    && (a.len() == 1 || (one == other || one == 0 || other == 0) && a.units() == b.units())
            }

            /// Code that misses its write just calls it again, so it may pass for elidable.
            #[jit(elidable)]
            fn cache_hash(string: $name) -> usize {
                let cache = string.0.head();
                if cache.get() == 0 {
                    cache.set((FxBuildHasher.hash_one(string.units()) as usize).max(1));
                }
                cache.get()
            }
        }

        #[jit]
        impl PartialEq for $name {
            #[inline]
            fn eq(&self, other: &$name) -> bool {
                self.has_units_of(*other)
            }
        }

        impl Eq for $name {}

        impl PartialOrd for $name {
            fn partial_cmp(&self, other: &$name) -> Option<Ordering> {
                Some(self.cmp(other))
            }
        }

        impl Ord for $name {
            fn cmp(&self, other: &$name) -> Ordering {
                self.units().cmp(other.units())
            }
        }

        impl Hash for $name {
            #[inline]
            fn hash<S: Hasher>(&self, state: &mut S) {
                state.write_usize(self.hash_code());
            }
        }

        /// Shows U+FFFD in place of what is not Unicode.
        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.pad(&self.decode())
            }
        }

        impl fmt::Debug for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                self.decode().fmt(f)
            }
        }
    };
}

string! {
    /// A string of any bytes.
    Str, u8
}

string! {
    /// A string of any 32-bit units, such as code points.
    WideStr, u32
}

impl Str {
    fn decode(&self) -> std::borrow::Cow<'_, str> {
        String::from_utf8_lossy(self.units())
    }
}

impl WideStr {
    fn decode(&self) -> String {
        let decode = |&unit| char::from_u32(unit).unwrap_or(char::REPLACEMENT_CHARACTER);
        self.units().iter().map(decode).collect()
    }
}

/// As UTF-8.
#[jit]
impl From<&str> for Str {
    #[inline]
    fn from(text: &str) -> Str {
        Str::new(text.as_bytes())
    }
}

/// With a unit for each `char`.
impl From<&str> for WideStr {
    fn from(text: &str) -> WideStr {
        WideStr::new(&text.chars().map(u32::from).collect::<Vec<_>>())
    }
}
