//! Calls to C through a signature that is known only at run time.

use holloway_backend::NativeHost;
use holloway_codewriter::CSignature;
use holloway_ir::eval::Host;
use holloway_ir::{CallDescr, Scalar};

use crate::hint::is_constant;
use crate::{Frozen, Jit, jit};

/// Whether [`call`] works on this platform.
pub const IS_SUPPORTED: bool = NativeHost::CAN_CALL_C;

/// The type of a C function's parameter or result, or of a number in memory.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
#[non_exhaustive]
#[expect(missing_docs, reason = "each is the Rust type of that name")]
pub enum CType {
    I8,
    U8,
    I16,
    U16,
    I32,
    U32,
    I64,
    U64,
    F32,
    F64,
    Pointer,
}

impl CType {
    pub(crate) fn scalar(self) -> Scalar {
        use Scalar::*;
        [I8, U8, I16, U16, I32, U32, I64, I64, F32, F64, Ref][self as usize]
    }
}

/// The signature of a C function.
#[derive(Debug, Jit)]
// The tracer finds the description at the start.
#[repr(C)]
pub struct Signature {
    #[jit(opaque)]
    description: CSignature,
    arity: usize,
}

impl Signature {
    /// A function with these parameters, and this result or none.
    pub fn new(params: &[CType], result: Option<CType>) -> Frozen<Signature> {
        let description = CSignature::new(
            params.iter().map(|param| param.scalar()).collect(),
            result.map(CType::scalar),
        );
        Frozen::new(Signature { description, arity: params.len() })
    }

    pub(crate) fn descr(&self) -> &CallDescr {
        &self.description.0
    }
}

/// Calls a C function. Where the signature is a constant of the trace, the call is a direct one.
///
/// Each argument, and the result, is an integer extended by its own sign, an address, or the bits of
/// a float. A function without a result gives 0.
///
/// # Safety
/// `function` has this signature, may be called with these arguments, and does not unwind.
///
/// # Panics
/// If the count of arguments is not the signature's, or [`IS_SUPPORTED`] is false.
#[jit]
pub unsafe fn call(signature: &Frozen<Signature>, function: *const (), args: &[u64]) -> u64 {
    assert!(args.len() == signature.arity, "the count of arguments is not the signature's");
    if is_constant(signature) {
        // SAFETY: the caller vouches for the function, and the count is checked.
        unsafe { call_directly(signature, function, args.as_ptr()) }
    } else {
        // SAFETY: as above.
        unsafe { call_by_description(signature, function, args.as_ptr()) }
    }
}

#[jit(__intrinsic = CallC)]
unsafe fn call_directly(signature: &Signature, function: *const (), args: *const u64) -> u64 {
    // SAFETY: the caller's promises are the same.
    unsafe { call_by_description(signature, function, args) }
}

unsafe fn call_by_description(signature: &Signature, function: *const (), args: *const u64) -> u64 {
    let descr = signature.descr();
    // SAFETY: the caller gives one word for each parameter.
    let args = unsafe { std::slice::from_raw_parts(args, signature.arity) };
    let args: Vec<u64> =
        descr.params.iter().zip(args).map(|(param, &word)| param.extend(word)).collect();
    let mut result = [0];
    // SAFETY: the caller vouches for the function.
    let called = unsafe { NativeHost::new() }.call(
        descr,
        function as u64,
        &args,
        &mut result[..descr.results.len()],
    );
    called.expect("a C function cannot panic");
    descr.results.first().map_or(0, |scalar| scalar.extend(result[0]))
}
