//! Expressions that have no value.

use holloway_codewriter::reflect::{Facts, Shape, TypeInfo};

use super::{Jit, describe, put};

/// Names the result of a function pointer, which is how stable Rust can name `!`.
pub trait Returning {
    /// The result.
    type Output;
}

impl<T> Returning for fn() -> T {
    type Output = T;
}

/// `!`
pub type Never = <fn() -> ! as Returning>::Output;

/// What an expression may yield: a [`Jit`] type or `!`. Were `!` itself `Jit`, rustc would take every
/// `impl` in another crate to overlap with that one.
#[diagnostic::on_unimplemented(
    message = "`#[jit]` code cannot hold a `{Self}`",
    label = "`{Self}` is used here",
    note = "add `#[derive(Jit)]` to it, or `: Jit` if it is a type parameter; mark a field of a foreign type `#[jit(opaque)]`; or move what uses it into a plain function"
)]
pub trait Yield {
    /// Its description.
    fn describe() -> TypeInfo;

    /// Moves it into an array of words.
    ///
    /// # Safety
    /// There is room for its leaves.
    unsafe fn put(self, words: *mut u64);
}

impl<T: Jit> Yield for T {
    fn describe() -> TypeInfo {
        describe::<T>()
    }

    #[inline]
    unsafe fn put(self, words: *mut u64) {
        // SAFETY: the caller's promise is the same.
        unsafe { put(self, words) }
    }
}

impl Yield for Never {
    fn describe() -> TypeInfo {
        TypeInfo {
            id: typeid::of::<Never>(),
            name: "!",
            shape: Shape::Never,
            facts: Facts::default(),
        }
    }

    unsafe fn put(self, _: *mut u64) {}
}
