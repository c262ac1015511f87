//! Turns probes into sites, at compile time.

use holloway_codewriter::reflect::{Describe, Native, Site, catch};

use super::resolve::{Search, Yes};
use super::{Jit, Probe, describe};
use crate::types::{Yield, take};

/// The probes of a site: its parameters', then its result's.
pub struct Probes<T>(pub T);

impl<T> Probes<(Probe<T>,)> {
    pub const fn ty(self) -> Site
    where
        T: Yield,
    {
        Site::Type(T::describe)
    }

    pub const fn item(self) -> Site {
        Site::Item(|| (typeid::of::<T>(), std::any::type_name::<T>()))
    }

    pub const fn twin(self) -> Site
    where
        T: Search,
    {
        Site::Twin(T::twin)
    }

    /// Whether the probed question was answered with a yes. Anything else is a no.
    pub const fn holds(self) -> Site {
        Site::Holds(|| typeid::of::<T>() == typeid::of::<Yes>())
    }
}

/// One shim serves every site with the same signature, which keeps the code for a site to its closure.
macro_rules! natives {
    ([$($arg:ident $Arg:ident)*] $name:ident $($next:ident $Next:ident $($rest:tt)*)?) => {
        impl<$($Arg,)* R> Probes<($(Probe<$Arg>,)* Probe<R>,)> {
            pub const fn $name(self, target: fn($($Arg),*) -> R) -> Site
            where
                $($Arg: Jit,)*
                R: Yield,
            {
                unsafe extern "C" fn shim<$($Arg: Jit,)* R: Yield>(words: *mut u64) -> u32 {
                    // SAFETY: the graph passes the arguments and then `target`, with room for the result.
                    catch(|| unsafe {
                        let ($($arg,)* target,) = take::<($($Arg,)* *const (),)>(words);
                        std::mem::transmute::<*const (), fn($($Arg),*) -> R>(target)($($arg),*).put(words);
                    })
                }
                let signature = const { &[$(describe::<$Arg> as Describe,)* R::describe as Describe] };
                Site::Native(Native { signature, shim: shim::<$($Arg,)* R>, target: target as *const () })
            }
        }
        natives!(@next [$($arg $Arg)*] $($next $Next $($rest)*)?);
    };
    (@next $done:tt) => {};
    (@next [$($done:tt)*] $next:ident $Next:ident $($rest:tt)*) => { natives!([$($done)* $next $Next] $($rest)*); };
}

natives!([] native0 a A native1 b B native2 c C native3 d D native4 e E native5 f F native6 g G native7 h H
    native8 i I native9 j J native10 k K native11 l L native12 m M native13 n N native14 o O native15 p P native16);
