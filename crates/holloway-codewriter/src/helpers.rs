//! Native functions that graphs call in place of standard methods.

use holloway_ir::{Abi, CallDescr, Effects, Scalar};

use crate::reflect;

/// The signature of a C function, as a guest supplies it at run time.
#[derive(Clone, Debug)]
pub struct CSignature(pub CallDescr);

impl CSignature {
    /// A function that may do anything but panic.
    pub fn new(params: Vec<Scalar>, result: Option<Scalar>) -> CSignature {
        let effects = Effects { can_panic: false, ..Effects::WORST };
        CSignature(CallDescr {
            abi: Abi::C,
            params,
            results: result.into_iter().collect(),
            effects,
        })
    }
}

macro_rules! by_name {
    ($wanted:expr, $ty:ty => $result:ty, $($name:ident($($arg:ident),*) = $value:expr,)*) => {
        match $wanted {
            $(stringify!($name) => {
                extern "C" fn helper($($arg: $ty),*) -> $result {
                    $value
                }
                Some(helper as *const () as usize)
            })*
            _ => None,
        }
    };
}

macro_rules! float_helpers {
    ($function:ident, $ty:ty) => {
        pub fn $function(name: &str) -> Option<usize> {
            by_name! { name, $ty => $ty,
                rem(x, y) = x % y,
                min(x, y) = x.min(y),
                max(x, y) = x.max(y),
                powf(x, y) = x.powf(y),
                atan2(x, y) = x.atan2(y),
                round(x) = x.round(),
                sin(x) = x.sin(),
                cos(x) = x.cos(),
                tan(x) = x.tan(),
                exp(x) = x.exp(),
                ln(x) = x.ln(),
                log2(x) = x.log2(),
                log10(x) = x.log10(),
            }
        }
    };
}

float_helpers!(single, f32);
float_helpers!(double, f64);

pub fn bit_count(name: &str) -> Option<usize> {
    by_name! { name, u64 => u32,
        count_ones(x) = x.count_ones(),
        leading_zeros(x) = x.leading_zeros(),
        trailing_zeros(x) = x.trailing_zeros(),
    }
}

/// Hides from the tracer that an address is constant, so that nothing behind it is folded.
pub extern "C" fn launder(address: *const u8) -> *const u8 {
    address
}

/// Whether two runs of `length` bytes are equal.
///
/// # Safety
/// Both can be read.
pub unsafe extern "C" fn same_bytes(a: *const u8, b: *const u8, length: usize) -> usize {
    // SAFETY: the caller vouches for both.
    unsafe {
        (std::slice::from_raw_parts(a, length) == std::slice::from_raw_parts(b, length)).into()
    }
}

/// Panics as `step_by(0)` does.
pub extern "C" fn zero_step(_: *mut u64) -> u32 {
    reflect::catch(|| drop((0..1).step_by(std::hint::black_box(0))))
}
