//! Malformed functions.

use holloway::ffi::{CType, Signature};
use holloway::function::ErrorKind::{self, *};
use holloway::function::Type::{F64, I32, I64, Pointer};
use holloway::function::{Builder, Module, Value};

use crate::try_define;

/// Builds a function of an `i64`, an `f64` and an `i32`, which are `v0` to `v2`, that gives an `i64`.
#[track_caller]
fn refused(kind: ErrorKind, message: &str, describe: impl FnOnce(&mut Builder, &[Value])) {
    let module = Module::new().unwrap();
    let error = try_define::<(i64, f64, i32), i64>(&module, |f, p, _| describe(f, p)).unwrap_err();
    assert_eq!((error.kind(), error.to_string()), (kind, format!("function `f`: {message}")));
}

#[test]
fn a_use_that_its_definition_does_not_dominate() {
    for is_defined_first in [true, false] {
        let mut culprits = None;
        let outcome = try_define::<i64, i64>(&Module::new().unwrap(), |f, p, _| {
            let (side, join) = (f.block(&[]), f.block(&[]));
            let other = f.block(&[]);
            let [yes, no] = if is_defined_first { [side, other] } else { [other, side] };
            f.branch(p[0], (yes, &[]), (no, &[]));
            f.switch_to(other);
            f.goto(join, &[]);
            f.switch_to(side);
            let value = f.neg(p[0]);
            f.goto(join, &[]);
            f.switch_to(join);
            f.ret(&[value]);
            culprits = Some((join, value));
        });
        let error = outcome.unwrap_err();
        assert_eq!(error.block().zip(error.value()), culprits);
        let message =
            "function `f`: block b2: v3 is defined in b1, which does not dominate this use";
        assert_eq!((error.kind(), &*error.to_string()), (NotDominated, message));
    }
    refused(
        NotDominated,
        "block b0: v3 is defined in b1, which does not dominate this use",
        |f, _| {
            let header = f.block(&[I64]);
            let param = f.params(header)[0];
            f.goto(header, &[param]);
            f.switch_to(header);
            f.ret(&[param]);
        },
    );
}

#[test]
fn a_wrong_type() {
    let refused = |message, describe: fn(&mut Builder, &[Value])| {
        refused(WrongType, &format!("block b0: {message}"), describe);
    };
    refused("v2 is i32, but `add` expects i64", |f, p| _ = f.add(p[0], p[2]));
    refused("1 is i32, but `add` expects f64", |f, p| _ = f.add(p[1], 1));
    refused("v1 is f64, but `xor` expects an integer", |f, p| _ = f.xor(p[1], p[1]));
    refused("v0 is i64, but `sqrt` expects a float", |f, p| _ = f.sqrt(p[0]));
    refused("v1 is f64, but `select` expects an integer", |f, p| _ = f.select(p[1], 1, 2));
    refused("v1 is f64, but `convert` expects what can become pointer", |f, p| {
        _ = f.convert(p[1], Pointer)
    });
    refused("v0 is i64, but `load` expects pointer", |f, p| _ = f.load(CType::U8, p[0], 0));
    refused("v2 is i32, but `store` expects i64", |f, p| {
        f.store(CType::I64, std::ptr::null::<i64>(), 0, p[2])
    });
    refused("v1 is f64, but `ret` expects i64", |f, p| f.ret(&[p[1]]));
    refused("v0 is i64, but `goto` expects f64", |f, p| {
        let next = f.block(&[F64]);
        f.goto(next, &[p[0]]);
    });
}

#[test]
fn a_wrong_count() {
    refused(WrongCount, "block b0: `ret` passes 0 values, but the function gives 1", |f, _| {
        f.ret(&[])
    });
    refused(WrongCount, "block b0: `branch` passes 1 value, but b1 takes 2", |f, p| {
        let next = f.block(&[I64, F64]);
        f.branch(p[0], (next, &p[..2]), (next, &p[..1]));
    });
    refused(
        WrongCount,
        "block b0: `call_native` passes 3 values, but the signature takes 1",
        |f, p| {
            f.call_native(&Signature::new(&[CType::I64], None), std::ptr::null::<()>(), p);
        },
    );
    let outcome = try_define::<i64, ()>(&Module::new().unwrap(), |f, _, id| _ = f.call(id, &[]));
    assert!(outcome.unwrap_err().to_string().ends_with("`call` passes 0 values, but `f` takes 1"));
}

#[test]
fn a_missing_terminator_or_one_too_many() {
    refused(MissingTerminator, "block b1: it has no terminator", |f, _| {
        let next = f.block(&[]);
        f.goto(next, &[]);
    });
    refused(AfterTerminator, "block b0: it goes on after its terminator", |f, p| {
        f.ret(&p[..1]);
        f.ret(&p[..1]);
    });
}

#[test]
fn a_bad_edge() {
    refused(BadEdge, "block b0: `goto` leads to the entry", |f, p| f.goto(f.entry(), p));
    for (case, message) in [
        (-1, "is switched on with the case -1 twice"),
        (1 << 32, "is i32, so it cannot be 4294967296"),
    ] {
        refused(BadEdge, &format!("block b0: v2 {message}"), |f, p| {
            let next = f.block(&[]);
            f.switch(p[2], &[(case, next, &[]), (u32::MAX.into(), next, &[])], (next, &[]));
        });
    }
}

#[test]
fn what_belongs_to_another_builder() {
    let module = Module::new().unwrap();
    let id = module.declare("other", &[I64], &[I64]).unwrap();
    let mut other = module.build(id).unwrap();
    let (value, block) = (other.params(other.entry())[0], other.block(&[]));
    refused(Foreign, "block b0: v0 belongs to another builder", |f, _| f.ret(&[value]));
    refused(Foreign, "block b0: b1 belongs to another builder", |f, _| f.goto(block, &[]));
    refused(Foreign, "block b0: b1 belongs to another builder", |f, _| f.switch_to(block));
    refused(Foreign, "block b0: the function belongs to another module", |f, p| {
        let result = f.call(id, &p[..1])[0];
        f.ret(&[result]);
    });
}

#[test]
fn what_is_too_large() {
    let module = Module::new().unwrap();
    assert_eq!(
        module.declare("f", &[I32; Module::MAX_ARITY + 1], &[]).unwrap_err().kind(),
        TooLarge
    );
    refused(TooLarge, "the limit of 8388608 on its size is passed", |f, p| {
        f.block(&vec![I32; Builder::MAX_SIZE]);
        f.ret(&p[..1]);
    });
}
