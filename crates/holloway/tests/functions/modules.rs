//! Code memory, signatures and text.

use holloway::ffi::{CType, Signature};
use holloway::function::Type::{I32, I64};
use holloway::function::nominate::Loops;
use holloway::function::{ErrorKind, Module, Value};
use holloway_ir::text::{Placeholders, parse};

use crate::{call, triangle, try_define};

/// The bytes of address space that this process has taken.
fn mapped_bytes() -> u64 {
    let size = |line: &str| {
        let mut bounds = line.split(['-', ' ']).map(|it| u64::from_str_radix(it, 16).unwrap());
        let start = bounds.next().unwrap();
        bounds.next().unwrap() - start
    };
    std::fs::read_to_string("/proc/self/maps").unwrap().lines().map(size).sum()
}

#[test]
fn code_memory_is_freed_with_its_last_owner() {
    const MODULES: u64 = 1000;
    const BYTES: usize = 16 << 20;
    let before = mapped_bytes();
    for _ in 0..MODULES {
        let module = Module::with_code_limit(BYTES).unwrap();
        let id = try_define::<(), i32>(&module, |f, _, _| f.ret(&[7.into()])).unwrap();
        let function = module.function::<(), i32>(id).unwrap();
        drop(module);
        assert_eq!(call(&function, ()), 7);
    }
    // Other tests are mapping memory meanwhile.
    assert!(mapped_bytes() < before + MODULES * BYTES as u64 / 2);
}

#[test]
fn a_full_module_refuses_more_and_keeps_what_it_has() {
    let module = Module::with_code_limit(2000).unwrap();
    let first = try_define::<i64, i64>(&module, triangle).unwrap();
    let error = (0..1000).find_map(|_| try_define::<i64, i64>(&module, triangle).err()).unwrap();
    assert_eq!(error.kind(), ErrorKind::TooLarge);
    assert_eq!(call(&module.function::<i64, i64>(first).unwrap(), 4), 10);
}

#[test]
fn a_function_is_had_only_with_its_own_types_and_once_it_is_compiled() {
    let module = Module::new().unwrap();
    let id = module.declare("f", &[I64], &[I32]).unwrap();
    assert_eq!(module.function::<i64, i32>(id).unwrap_err().kind(), ErrorKind::Undefined);
    let define = || {
        let mut f = module.build(id).unwrap();
        f.ret(&[1.into()]);
        f.compile()
    };
    assert_eq!(
        module.build(id).unwrap().compile().unwrap_err().kind(),
        ErrorKind::MissingTerminator
    );
    define().unwrap();
    assert_eq!(define().unwrap_err().kind(), ErrorKind::Redefined);
    assert_eq!(call(&module.function::<u64, u32>(id).unwrap(), 0), 1);
    assert_eq!(
        module.function::<(i64, *mut u8), ()>(id).unwrap_err().to_string(),
        "function `f`: it is declared as (i64) -> (i32), not (i64, pointer) -> ()"
    );
    let other = Module::new().unwrap();
    assert_eq!(other.function::<i64, i32>(id).unwrap_err().kind(), ErrorKind::Foreign);
    assert_eq!(other.build(id).unwrap_err().kind(), ErrorKind::Foreign);
    assert_eq!(other.text(id).unwrap_err().kind(), ErrorKind::Foreign);
}

#[test]
fn text_has_a_function_and_all_that_it_calls() {
    extern "C" fn nothing() {}
    let module = Module::new().unwrap();
    module.declare("unrelated", &[], &[]).unwrap();
    let callee = try_define::<i64, i64>(&module, triangle).unwrap();
    let id = try_define::<(), i64>(&module, |f, _, _| {
        f.call_native(&Signature::new(&[], None), nothing as *const (), &[]);
        let sum = f.call(callee, &[9.into()])[0];
        f.ret(&[sum]);
    });
    let text = module.text(*id.as_ref().unwrap()).unwrap();
    assert_eq!(parse(&text, &mut Placeholders::default()).unwrap().callees.len(), 1);
    assert!(text.contains("(@native0, ") && text.contains("call_i(1, 9, "), "{text}");

    let listing = module.listing(id.unwrap(), &mut Loops::default()).unwrap();
    assert!(listing.contains("@native0") && listing.contains("entry_1"), "{listing}");
}

#[test]
fn optimising_changes_the_code_and_not_the_result() {
    let module = Module::new().unwrap();
    for optimises in [false, true] {
        let id = try_define::<i64, i64>(&module, |f, p, _| {
            if optimises {
                f.optimise();
            }
            let divisor = f.add(3_i64, 4);
            let quotient = f.div(p[0], divisor);
            f.ret(&[quotient]);
        });
        let id = id.unwrap();
        assert_eq!(call(&module.function::<i64, i64>(id).unwrap(), -100), -14);
        let listing = module.listing(id, &mut Loops::default()).unwrap();
        assert_eq!(listing.contains("int_add(3, 4)"), !optimises, "{listing}");
    }
}

#[test]
fn pages_of_code_are_added_between_calls() {
    let module = Module::new().unwrap();
    let mut functions = Vec::new();
    for count in [1, 1, 150, 2] {
        let define =
            |_| module.function::<i64, i64>(try_define::<i64, i64>(&module, triangle).unwrap());
        functions.extend((0..count).map(define).map(Result::unwrap));
        functions.iter().for_each(|function| assert_eq!(call(function, 4), 10));
    }
}

#[test]
fn optimising_makes_no_load_that_the_function_would_not() {
    let module = Module::new().unwrap();
    let id = try_define::<(*const i64, i64), i64>(&module, |f, p, _| {
        f.optimise();
        let (header, body, done) = (f.block(&[I64, I64]), f.block(&[]), f.block(&[]));
        f.goto(header, &[p[1], 0.into()]);
        f.switch_to(header);
        let (left, sum) = (f.params(header)[0], f.params(header)[1]);
        f.branch(left, (body, &[]), (done, &[]));
        f.switch_to(body);
        let invariant = f.load(CType::I64, p[0], 0);
        let next = [f.sub(left, 1), f.add(sum, invariant)];
        f.goto(header, &next);
        f.switch_to(done);
        f.ret(&[sum]);
    });
    let times = module.function::<(*const i64, i64), i64>(id.unwrap()).unwrap();
    assert_eq!(call(&times, (&7, 3)), 21);
    assert_eq!(call(&times, (std::ptr::null(), 0)), 0);
}

#[test]
fn a_refused_function_leaves_nothing_to_the_next() {
    let module = Module::new().unwrap();
    let add = |large: i64, other: Value| {
        try_define::<i64, i64>(&module, |f, p, _| {
            let sum = f.add(p[0], large);
            let sum = f.add(sum, other);
            f.ret(&[sum]);
        })
    };
    assert_eq!(add(1 << 40, 0.5.into()).unwrap_err().kind(), ErrorKind::WrongType);
    for large in [1 << 50, 1 << 60] {
        let function = module.function::<i64, i64>(add(large, 2.into()).unwrap()).unwrap();
        assert_eq!(call(&function, 1), large + 3);
    }
}
