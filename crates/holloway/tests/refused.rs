//! What `#[jit]` refuses, and what it then says.
//!
//! The files in `refused/` fail to compile, with one error for each function. The rest needs types,
//! so it is found when a graph is built. `TRYBUILD=overwrite` rewrites the expected errors.

use std::collections::HashMap;
use std::ops::{Deref, Index};

use holloway::{Config, Jit, jit, merge_point};

#[cfg(target_arch = "x86_64")]
#[test]
fn each_refusal_is_one_error() {
    trybuild::TestCases::new().compile_fail("tests/refused/*.rs");
}

#[derive(Jit)]
struct Wrapper(Inner);

#[derive(Clone, Copy, PartialEq, Jit)]
struct Inner {
    value: i64,
}

impl Deref for Wrapper {
    type Target = Inner;

    fn deref(&self) -> &Inner {
        &self.0
    }
}

impl Index<u8> for Wrapper {
    type Output = i64;

    fn index(&self, _: u8) -> &i64 {
        &self.0.value
    }
}

impl PartialEq<i64> for Inner {
    fn eq(&self, other: &i64) -> bool {
        self.value == *other
    }
}

#[derive(Jit)]
enum Op {
    Push(i64),
    Pop,
}

#[derive(Jit)]
#[repr(align(64))]
struct Aligned(u8);

use Op::{Pop as Drop, Push as Load};

/// Makes a test of each function: its refusal names it, a line of its own, and the operation.
macro_rules! refused {
    ($($reason:literal fn $name:ident($($params:tt)*) $(-> $result:ty)? { $($body:tt)* })*) => {$(
        #[test]
        fn $name() {
            #[jit]
            #[allow(dead_code, reason = "only its twin is used")]
            fn subject($($params)*) $(-> $result)? { $($body)* }

            let refusal = holloway::__private::jitcode_text(__holloway_twin_subject()).unwrap_err();
            let (place, reason) = refusal.split_once(": `subject` cannot be traced: ").unwrap();
            assert!(place.starts_with(file!()) && reason.contains($reason), "{refusal}");
        }
    )*};
}

refused! {
    "the field `value` of `refused::Wrapper`: reach it through a plain method"
    fn a_field_behind_a_custom_deref(wrapper: &Wrapper) -> i64 { wrapper.value }

    "the `Deref` of `refused::Wrapper`: call a method"
    fn a_custom_deref(wrapper: &Wrapper) -> Inner { **wrapper }

    "a method call on an item of `&refused::Wrapper`: borrow the item first"
    fn a_method_of_a_custom_item(wrapper: &Wrapper) -> i64 { wrapper[0].abs() }

    "the coercion from `&i64` to `&dyn core::fmt::Debug`: make it inside a plain function"
    fn a_coercion_to_a_trait_object(n: &i64) -> &dyn std::fmt::Debug { n }

    "comparing a number with `refused::Inner`: bind the number"
    fn a_custom_comparison_with_a_literal(inner: Inner) -> bool { inner == 1 }

    "the pattern `Drop` on `refused::Op`: write a variant under its own name"
    fn a_renamed_variant_in_a_pattern(op: &Op) -> i64 {
        match op { Drop => 0, Op::Push(n) => *n }
    }

    "using `Load` to make a `refused::Op`: write the struct or variant under its own name"
    fn a_renamed_constructor(n: i64) -> [Op; 2] { [Load(n), Op::Pop] }

    "the pattern `NotFound` on `std::io::error::ErrorKind`: match on it in a plain function"
    fn a_pattern_on_an_opaque_type(kind: std::io::ErrorKind) -> bool {
        matches!(kind, std::io::ErrorKind::NotFound)
    }

    "a constant pattern of type `[u8; 2]`: compare with `==` in a guard"
    fn a_constant_array_as_a_pattern(bytes: [u8; 2]) -> bool {
        const MAGIC: [u8; 2] = [1, 2];
        matches!(bytes, MAGIC)
    }

    "binding the rest of the array `[u8; 3]`: match on a slice of it"
    fn the_rest_of_an_array(bytes: [u8; 3]) -> [u8; 2] {
        let [_, rest @ ..] = bytes;
        rest
    }

    "a pattern with this many alternatives: split the arm"
    fn too_many_alternatives(bytes: [u8; 6], flag: bool) -> bool {
        matches!(bytes, [0 | 2 | 4 | 6, 0 | 2 | 4 | 6, 0 | 2 | 4 | 6, 0 | 2 | 4 | 6, 0 | 2 | 4 | 6, 0 | 2] if flag)
    }

    "a value of the large type `[u8; 4096]`: make it in the caller"
    fn a_large_value(i: usize) -> u8 { [0; 4096][i] }

    "taking the address of a local of type `refused::Aligned`"
    fn an_overaligned_local(n: u8) { std::hint::black_box(&Aligned(n)); }

    "keeping a value that needs dropping, of type `alloc::string::String`"
    fn an_unnamed_parameter_that_needs_dropping(_: String) {}

    "a method call on a temporary that needs dropping, of type `alloc::boxed::Box<i64>`"
    fn a_method_of_a_temporary_box(n: i64) -> i64 { Box::new(n).pow(2) }

    "a `for` loop over an iterator that needs dropping"
    fn an_iterator_that_needs_dropping(items: &mut Vec<i64>) {
        for item in items.drain(..) { std::hint::black_box(item); }
    }

    "a `for` loop over this: bind a reference to it first"
    fn a_map_that_is_not_a_path(maps: &[HashMap<u8, u8>]) {
        for entry in &maps[0] { std::hint::black_box(entry); }
    }
}

#[jit]
fn keep<T: Jit>(value: T) -> usize {
    let _kept = value;
    1
}

const LINE_OF_KEEP: u32 = line!() - 5;

#[jit]
fn portal(n: usize) -> usize {
    merge_point!();
    keep(n.to_string()) + n
}

#[test]
fn a_refused_function_runs_natively_and_is_logged() {
    let (results, log) =
        holloway::testing::observe("function_threshold=1", || [1, 2, 3].map(portal));
    assert_eq!(results, [2, 3, 4]);
    assert!(log.statistics().entries > 0);
    let refusal = log.events("refused")[0];
    assert_eq!((&*refusal["function"], refusal["line"].parse()), ("keep", Ok(LINE_OF_KEEP)));
}

#[test]
#[should_panic(expected = "`keep` cannot be traced: keeping a value that needs dropping")]
fn under_strict_a_refusal_is_a_panic() {
    Config::default().function_threshold(1).strict(true).install();
    for n in 0..3 {
        portal(n);
    }
}
