//! Calls to C through a signature that is known only at run time.

use holloway::ffi::CType::{self, *};
use holloway::ffi::{self, Signature};
use holloway::{Frozen, promote};

use crate::harness::{Report, compare, on_state};

portal!(fn promoted(state, turn, signature: &Frozen<Signature>, function: *const (), args: &mut [u64]) {
    args[0] = (turn - 50) as u64;
    // SAFETY: each test passes a function with its own signature and arguments.
    let result = unsafe { ffi::call(promote(signature), function, args) };
    state.sum = state.sum.wrapping_mul(3) ^ result as i64 ^ state.factor;
});

portal!(fn varying(state, turn, signature: &Frozen<Signature>, function: *const (), args: &mut [u64]) {
    args[0] = (turn - 50) as u64;
    // SAFETY: as above.
    let result = unsafe { ffi::call(signature, function, args) };
    state.sum = state.sum.wrapping_mul(3) ^ result as i64 ^ state.factor;
});

/// Whether the loop calls a C function, and none of Rust's, which could panic.
fn is_direct(report: &Report) -> bool {
    (report.body().count("call"), report.body().count("guard_no_exception")) == (1, 0)
}

/// Calls a function in a loop, with a first argument that varies, both directly and not.
fn check(function: *const (), params: &[CType], result: Option<CType>, args: &[u64]) {
    let signature = Signature::new(params, result);
    let direct =
        || on_state(|state| promoted(state, 0, 100, &signature, function, &mut args.to_vec()));
    let described =
        || on_state(|state| varying(state, 0, 100, &signature, function, &mut args.to_vec()));
    assert!(is_direct(&compare(direct)));
    assert!(!is_direct(&compare(described)));
}

#[test]
fn arguments_of_every_type_reach_registers_and_the_stack() {
    extern "C" fn mixed(
        a: i8,
        b: f32,
        c: u8,
        d: i16,
        e: f64,
        f: u16,
        g: i32,
        h: u32,
        i: &i64,
        j: i64,
        k: u64,
    ) -> f64 {
        let ints = [a.into(), c.into(), d.into(), f.into(), g.into(), h.into(), *i, j, k as i64];
        ints.into_iter().fold(f64::from(b) - e, |sum, int: i64| sum * 3.0 + int as f64)
    }
    let params = [I8, F32, U8, I16, F64, U16, I32, U32, Pointer, I64, U64];
    let (single, double, cell) = (1.5_f32.to_bits().into(), 0.25_f64.to_bits(), 77_i64);
    let [minus, pointer] = [-9_i64 as u64, &raw const cell as u64];
    let args = [0, single, 200, minus, double, 60_000, minus, u32::MAX.into(), pointer, minus, 5];
    check(mixed as *const (), &params, Some(F64), &args);

    let signature = Signature::new(&params, Some(F64));
    // SAFETY: these are its signature and its arguments.
    let result = unsafe { ffi::call(&signature, mixed as *const (), &args) };
    let expected = mixed(0, 1.5, 200, -9, 0.25, 60_000, -9, u32::MAX, &cell, -9, 5);
    assert_eq!(f64::from_bits(result), expected);
}

#[test]
fn results_of_every_type_are_extended_by_their_own_sign() {
    macro_rules! results {
        ($($ctype:ident $ty:ty),*) => {$({
            extern "C" fn convert(value: i64) -> $ty {
                (value * 1_000_003) as $ty
            }
            check(convert as *const (), &[I64], Some($ctype), &[0]);
        })*};
    }
    results!(I8 i8, U8 u8, I16 i16, U16 u16, I32 i32, U32 u32, I64 i64, U64 u64);
    results!(F32 f32, Pointer *const u8);
}

#[test]
fn a_function_without_a_result_may_write_what_traced_code_reads() {
    extern "C" fn add(amount: i32, to: &mut i64) {
        *to += i64::from(amount);
    }
    portal!(fn run(state, turn, signature: &Frozen<Signature>, function: *const ()) {
        let (before, address) = (state.factor, &mut state.factor as *mut i64);
        // SAFETY: the function is `add`, and nothing else refers to the field.
        let nothing = unsafe { ffi::call(promote(signature), function, &[turn as u64, address as u64]) };
        state.sum += state.factor * 2 - before + nothing as i64;
    });
    let signature = Signature::new(&[I32, Pointer], None);
    assert!(is_direct(&compare(|| on_state(|state| run(
        state,
        0,
        100,
        &signature,
        add as *const ()
    )))));
}

#[test]
#[should_panic = "the count of arguments is not the signature's"]
fn a_wrong_count_of_arguments_is_a_panic() {
    // SAFETY: no call is made.
    unsafe { ffi::call(&Signature::new(&[I32], None), std::ptr::null(), &[]) };
}
