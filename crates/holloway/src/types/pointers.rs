//! References, raw pointers, boxes and function pointers, and what they can point to.

use std::mem::transmute_copy;

use holloway_codewriter::reflect::{Facts, Leaves, PointerKind, Shape, Type, TypeInfo, Words};

use super::{Flag, Green, Jit, Pointee, describe, heap};
use crate::Frozen;
use crate::gc::{Array, Frame, Gc, Trace};

// Rust does not promise the order of a wide pointer's words, so check what the graph relies on.
const _: () = {
    // SAFETY: a `&[u8]` is two words, and only the one that is a length is read as a number.
    let Wide(_, length) = unsafe { std::mem::transmute::<&[u8], Wide>(&[0; 3]) };
    assert!(length == 3);
};

#[repr(C)]
struct Wide(*const u8, usize);

const fn pointer_leaves<P>() -> Leaves {
    let extent =
        if size_of::<P>() > size_of::<usize>() { Leaves::one(Type::WORD) } else { Leaves::NONE };
    Leaves::one(Type::Ref).and(extent)
}

macro_rules! pointers {
    ($([$($generics:tt)*] $ty:ty, $drops:literal, $shape:expr;)*) => {$(
        // SAFETY: the leaves are the pointer's one or two words.
        #[allow(coherence_leak_check, reason = "function pointers differ by where their lifetimes are bound")]
        unsafe impl<$($generics)*> Jit for $ty {
            const LEAVES: Leaves = pointer_leaves::<Self>();
            const IS_ALWAYS_INLINE: bool = true;
            type Drops = Flag<$drops>;

            fn shape() -> Shape {
                $shape
            }

            #[inline]
            unsafe fn split_leaves(&self, words: &mut Words) {
                // SAFETY: `Self` is a pointer.
                unsafe { split_pointer(self, words) }
            }

            #[inline]
            unsafe fn join(words: &mut Words) -> Self {
                // SAFETY: `Self` is a pointer, and the caller vouches for the words.
                unsafe { join_pointer(words) }
            }
        }
    )*};
}

#[inline]
unsafe fn split_pointer<P>(pointer: &P, words: &mut Words) {
    // SAFETY: a pointer starts with its address, and a wide one has a second word.
    unsafe {
        words.put(Type::Ref, transmute_copy::<P, *const u8>(pointer).expose_provenance() as u64);
        if size_of::<P>() > size_of::<usize>() {
            words.put(Type::WORD, transmute_copy::<P, Wide>(pointer).1 as u64);
        }
    }
}

#[inline]
unsafe fn join_pointer<P>(words: &mut Words) -> P {
    let address = std::ptr::with_exposed_provenance(words.take(Type::Ref) as usize);
    let extent =
        if size_of::<P>() > size_of::<usize>() { words.take(Type::WORD) as usize } else { 0 };
    // SAFETY: the caller vouches that these are the words of a `P`.
    unsafe { transmute_copy(&Wide(address, extent)) }
}

/// The address of a place of any type, as a native site takes it.
#[repr(transparent)]
pub struct Address<T: ?Sized>(pub *mut T);

pointers! {
    [T: Pointee + ?Sized] &T, false, Shape::Pointer(PointerKind::Shared, T::describe);
    [T: Pointee + ?Sized] &mut T, false, Shape::Pointer(PointerKind::Unique, T::describe);
    [T: Pointee + ?Sized] *const T, false, Shape::Pointer(PointerKind::Raw, T::describe);
    [T: Pointee + ?Sized] *mut T, false, Shape::Pointer(PointerKind::Raw, T::describe);
    [T: Pointee + ?Sized] Box<T>, true, Shape::Boxed(T::describe);
    [T: Jit + Trace] Gc<T>, false, heap::object::<T>();
    [T: Jit + Trace, H: Jit + Trace] Array<T, H>, false, heap::array::<T, H>(Self::INFO);
    [T: Jit + Trace + Copy, H: Jit + Trace + Copy] Frame<T, H>, false, heap::array::<T, H>(Self::INFO);
    [T: ?Sized] Address<T>, false, Shape::Address { is_wide: size_of::<Self>() > size_of::<usize>() };
}

/// A function pointer whose parameter is a reference is a type of its own, so each mix is listed: the
/// first three parameters may be references.
macro_rules! functions {
    ([$($generics:tt)*] [$($params:tt)*] [] [$($rest:ident)*]) => {
        pointers! { [$($generics)* $($rest,)* R] fn($($params)* $($rest),*) -> R, false, Shape::Function; }
    };
    ([$($generics:tt)*] [$($params:tt)*] [$next:ident $($later:ident)*] $rest:tt) => {
        functions!([$($generics)* $next,] [$($params)* $next,] [$($later)*] $rest);
        functions!([$($generics)* $next: ?Sized,] [$($params)* &$next,] [$($later)*] $rest);
        functions!([$($generics)* $next: ?Sized,] [$($params)* &mut $next,] [$($later)*] $rest);
    };
}

functions!([] [] [] []);
functions!([] [] [A] []);
functions!([] [] [A B] []);
functions!([] [] [A B C] []);
functions!([] [] [A B C] [D]);

fn describe_unsized<T: ?Sized>(shape: Shape) -> TypeInfo {
    TypeInfo {
        id: typeid::of::<T>(),
        name: std::any::type_name::<T>(),
        shape,
        facts: Facts::default(),
    }
}

macro_rules! pointees {
    ($([$($generics:tt)*] $ty:ty, $shape:expr;)*) => {$(
        impl<$($generics)*> Pointee for $ty {
            fn describe() -> TypeInfo {
                describe_unsized::<Self>($shape)
            }
        }
    )*};
}

pointees! {
    [T: Jit] [T], Shape::Slice(describe::<T>);
    [] str, Shape::Str(describe::<u8>);
    [] dyn std::io::Write + '_, Shape::Dynamic;
    [] dyn std::io::Read + '_, Shape::Dynamic;
    [] dyn std::io::BufRead + '_, Shape::Dynamic;
    [] dyn std::fmt::Write + '_, Shape::Dynamic;
    [] dyn std::fmt::Display + '_, Shape::Dynamic;
    [] dyn std::fmt::Debug + '_, Shape::Dynamic;
    [] dyn std::any::Any, Shape::Dynamic;
    [] dyn std::error::Error + '_, Shape::Dynamic;
    [] dyn std::error::Error + Send + Sync + '_, Shape::Dynamic;
}

// A raw pointer is not green: promoting one would make a reference constant without its identity.
// SAFETY: a thin pointer's leaf is its address.
unsafe impl<T: Jit> Green for &Frozen<T> {
    #[inline]
    fn word(&self) -> u64 {
        std::ptr::from_ref(*self).expose_provenance() as u64
    }
}
