//! Calls of built and of native functions.

use std::cell::Cell;
use std::rc::Rc;

use holloway::ffi::{CType, Signature};
use holloway::function::Type::{F64, I32, I64};
use holloway::function::{ErrorKind, Function, Module, Value};
use holloway::gc::Interrupt;

use crate::{call, straight, triangle, try_call, try_define};

fn new_triangle() -> Function<i64, i64> {
    let module = Module::new().unwrap();
    module.function(try_define::<i64, i64>(&module, triangle).unwrap()).unwrap()
}

#[test]
fn functions_call_one_another_before_they_are_compiled() {
    let module = Module::new().unwrap();
    let [even, odd] = ["even", "odd"].map(|name| module.declare(name, &[I32], &[I32]).unwrap());
    let define = |id, other, at_zero: i32| {
        let mut f = module.build(id).unwrap();
        let (n, more, done) = (f.params(f.entry())[0], f.block(&[]), f.block(&[]));
        f.branch(n, (more, &[]), (done, &[]));
        f.switch_to(done);
        f.ret(&[at_zero.into()]);
        f.switch_to(more);
        let less = f.sub(n, 1);
        let answer = f.call(other, &[less])[0];
        f.ret(&[answer]);
        f.compile().unwrap();
    };
    define(even, odd, 1);
    let is_even = module.function::<i32, i32>(even).unwrap();
    assert_eq!(call(&is_even, 0), 1);
    let error = try_call(&is_even, 1).unwrap_err();
    assert_eq!(error.to_string(), "function `odd`: it has not been compiled");

    define(odd, even, 0);
    assert_eq!([10, 11].map(|n| call(&is_even, n)), [1, 0]);
}

#[test]
fn a_call_passes_and_returns_more_values_than_there_are_registers() {
    let (module, types) = (Module::new().unwrap(), [I64, F64].repeat(Module::MAX_ARITY / 2));
    let reversed: Vec<_> = types.iter().copied().rev().collect();
    let reverse = module.declare("reverse", &types, &reversed).unwrap();
    let mut f = module.build(reverse).unwrap();
    let results: Vec<_> = f.params(f.entry()).iter().copied().rev().collect();
    f.ret(&results);
    f.compile().unwrap();

    let id = try_define::<(), f64>(&module, |f, _, _| {
        let args: Vec<_> = (0..).zip(&types).map(|(number, &ty)| f.convert(number, ty)).collect();
        let results = f.call(reverse, &args).to_vec();
        let sum = (0..).zip(results).fold(0.0.into(), |sum, (weight, result)| {
            let result = f.convert(result, F64);
            let term = f.mul(result, f64::from(weight));
            f.add(sum, term)
        });
        f.ret(&[sum]);
    });
    let expected = (0..).zip((0..types.len()).rev()).map(|(weight, it)| weight * it).sum::<usize>();
    assert_eq!(call(&module.function::<(), f64>(id.unwrap()).unwrap(), ()), expected as f64);
}

#[test]
fn a_native_function_takes_and_gives_narrow_integers() {
    extern "C" fn mix(a: i8, b: u16, c: f32, d: i64, out: &mut f64) -> i8 {
        *out = f64::from(a) + f64::from(b) + f64::from(c) + d as f64;
        a
    }
    let params = [CType::I8, CType::U16, CType::F32, CType::I64, CType::Pointer];
    let function = straight::<(i32, *mut f64), i32>(|f, p| {
        let args = [p[0], p[0], 0.5_f32.into(), 1000.into(), p[1]];
        f.call_native(&Signature::new(&params, Some(CType::I8)), mix as *const (), &args)
            .into_iter()
            .collect()
    });
    let mut sum = 0.0;
    assert_eq!(call(&function, (0x1_00ff, &raw mut sum)), -1);
    assert_eq!(sum, -1.0 + 255.0 + 0.5 + 1000.0);
}

#[test]
fn endless_recursion_is_an_error_and_the_function_still_works() {
    let recurse = || {
        let triangle = new_triangle();
        for _ in 0..2 {
            assert_eq!(try_call(&triangle, -1).unwrap_err().kind(), ErrorKind::StackOverflow);
            assert_eq!(call(&triangle, 100), 5050);
        }
    };
    std::thread::Builder::new().stack_size(512 << 10).spawn(recurse).unwrap().join().unwrap();
}

#[test]
fn so_is_endless_recursion_through_native_code() {
    type Descend = Function<*const (), i32>;
    extern "C" fn again(function: &Descend) -> i32 {
        try_call(function, std::ptr::from_ref(function).cast()).map_or(0, |depth| depth + 1)
    }
    let function: Descend = straight(|f, p| {
        let signature = Signature::new(&[CType::Pointer], Some(CType::I32));
        f.call_native(&signature, again as *const (), p).into_iter().collect()
    });
    assert!(again(&function) > 100);
}

#[test]
fn a_native_function_compiles_into_the_module_that_is_running() {
    extern "C" fn compile_and_call(module: &Module, n: i64) -> i64 {
        call(&module.function(try_define::<i64, i64>(module, triangle).unwrap()).unwrap(), n)
    }
    let module = Module::new().unwrap();
    let id = try_define::<i64, i64>(&module, |f, p, _| {
        let signature = Signature::new(&[CType::Pointer, CType::I64], Some(CType::I64));
        let mut through = |n: Value| {
            f.call_native(
                &signature,
                compile_and_call as *const (),
                &[(&raw const module).into(), n],
            )
            .unwrap()
        };
        let once = through(p[0]);
        let twice = through(once);
        f.ret(&[twice]);
    });
    assert_eq!(call(&module.function::<i64, i64>(id.unwrap()).unwrap(), 4), 55);
}

#[test]
fn an_interrupt_waits_for_a_guest_and_costs_no_stack() {
    #[holloway::jit]
    fn guest(n: i64) -> i64 {
        loop {
            holloway::merge_point!();
            if n == 0 {
                return 0;
            }
        }
    }
    let served = Rc::new(Cell::new(false));
    let flag = served.clone();
    let interrupt = Interrupt::new(move || flag.set(true));
    let triangle = new_triangle();
    interrupt.raise();
    assert_eq!(call(&triangle, 5000), 12_502_500);
    assert!(!served.get());
    guest(0);
    assert!(served.get());
}
