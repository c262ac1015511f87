//! What the types that wrap one `Gc` have in common.

/// Makes a wrapper compare and hash as its `Gc` does, and lets it be green.
macro_rules! by_identity {
    ([$($parameter:ident: $first:ident $(+ $bound:ident)*),*] $ty:ty) => {
        impl<$($parameter: $first $(+ $bound)*),*> PartialEq for $ty {
            #[inline(always)]
            fn eq(&self, other: &Self) -> bool {
                self.0 == other.0
            }
        }

        impl<$($parameter: $first $(+ $bound)*),*> Eq for $ty {}

        impl<$($parameter: $first $(+ $bound)*),*> std::hash::Hash for $ty {
            #[inline]
            fn hash<State: std::hash::Hasher>(&self, state: &mut State) {
                self.0.hash(state);
            }
        }

        // SAFETY: its one leaf is its `Gc`.
        unsafe impl<$($parameter: crate::Jit + $first $(+ $bound)*),*> crate::Green for $ty {
            #[inline]
            fn word(&self) -> u64 {
                self.0.word()
            }
        }
    };
}

/// Lets the tracer follow these functions of a generic type where a call leaves its parameters to
/// inference, as `List::new()` does. The macro cannot find them then, but the result's type can.
macro_rules! constructors {
    ([$($generics:tt)*] $ty:ty: $($name:ident = $twin:ident),*) => {
        #[cfg(feature = "jit")]
        impl<$($generics)*> $ty {
            fn __holloway_constructors(add: &mut dyn FnMut(crate::__private::Entry)) {
                $(add(crate::__private::entry(&Self::$name, Self::$name as *const (), Self::$twin));)*
            }
        }
    };
}
