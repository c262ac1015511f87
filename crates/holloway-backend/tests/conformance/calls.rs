//! Calls under each convention, from compiled code and from the native host.

use holloway_backend::Features;
use holloway_ir::eval::Outcome;
use holloway_ir::{Abi, CallDescr, Const, Descrs, Detail, Effects, Opcode, Scalar, Type};

use crate::processor::trample;
use crate::{Builder, Compiled, Place, backend, edges, words};

fn address(function: *const ()) -> u64 {
    function.expose_provenance() as u64
}

fn digest(words: &[u64]) -> u64 {
    trample();
    words.iter().fold(1, |sum: u64, &word| sum.rotate_left(5).wrapping_mul(31) ^ word)
}

/// Takes its integers as whole words, to see how they were extended.
#[rustfmt::skip]
extern "C" fn many(
    a: isize, b: f64, c: usize, d: f32, e: isize, f: usize, g: u64, h: usize, i: f64, j: f64, k: f64,
    l: f64, m: f64, n: f64, o: isize, p: f32, q: usize, r: f64, s: isize,
) -> u64 {
    let ([a, e, o, s], [c, f, h, q]) = ([a, e, o, s].map(|it| it as u64), [c, f, h, q].map(|it| it as u64));
    let floats = [b, i, j, k, l, m, n, r].map(f64::to_bits);
    digest(&[&[a, c, e, f, g, h, o, q, s, d.to_bits().into(), p.to_bits().into()], &floats[..]].concat())
}

#[test]
fn c_takes_any_mix_of_arguments_from_anywhere() {
    use Scalar::*;
    let params = [
        I8, F64, U8, F32, I16, U32, I64, Ref, F64, F64, F64, F64, F64, F64, I32, F32, U16, F64, I8,
    ];
    let (backend, mut rng) = (backend(Features::ALL), fastrand::Rng::with_seed(2));
    for _ in 0..200 {
        let mut descrs = Descrs::default();
        let effects = Effects::FOREIGN;
        let descr = descrs.call(CallDescr {
            abi: Abi::C,
            params: params.into(),
            results: vec![I64],
            effects,
        });
        let mut types = params.map(|scalar| {
            if scalar.fits(Type::I32) && rng.bool() { Type::I32 } else { scalar.widest() }
        });
        types.reverse();
        let places = [Place::Register, Place::Slot, Place::Constant];
        let mut builder = Builder::new(&types.map(|ty| (ty, rng.choice(places).unwrap())));
        let values = types.map(|ty| rng.choice(edges(ty)).unwrap());
        let mut args = builder.operands(&values);
        args.push(builder.trace.intern(Const::new(Type::Ref, address(many as _))));
        args.reverse();
        builder.trace.push(Opcode::Call, None, &args, Detail::Call(descr));
        let mut results = if rng.bool() { builder.bystanders() } else { Vec::new() };
        results.insert(0, builder.trace.output(Type::I64).into());
        let outcome =
            Compiled::new(&backend, builder.finish(&results), descrs).agree(&builder.args(&values));

        let passed =
            params.iter().zip(values.iter().rev()).map(|(param, value)| param.extend(value.bits()));
        let passed: Vec<u64> = passed.collect();
        let order = [0, 2, 4, 5, 6, 7, 14, 16, 18, 3, 15, 1, 8, 9, 10, 11, 12, 13, 17];
        assert_eq!(words(&outcome)[0], digest(&order.map(|position| passed[position])));
    }
}

#[test]
fn results_are_extended() {
    extern "C" fn integer() -> u64 {
        0x1122_3344_8899_aabb
    }
    extern "C" fn single() -> f32 {
        -1.5
    }
    let backend = backend(Features::ALL);
    for scalar in Scalar::ALL.into_iter().filter(|scalar| scalar.widest() == Type::I64) {
        let text = format!(
            "call f = c () -> ({})\n[p0]\ni1 = call(p0, descr=f)\nfinish(i1)",
            scalar.name()
        );
        let outcome = Compiled::from_text(&backend, &text).agree(&[address(integer as _)]);
        assert_eq!(words(&outcome), [scalar.extend(integer())]);
    }
    let compiled = Compiled::from_text(
        &backend,
        "call f = c () -> (f32)\n[p0]\nf1 = call(p0, descr=f)\nfinish(f1)",
    );
    assert_eq!(words(&compiled.agree(&[address(single as _)])), [(-1.5_f32).to_bits().into()]);
}

#[test]
fn errno_is_captured_and_starts_at_zero() {
    let text = "call f = c_errno (ref, ref, i32) -> (i64)\n[p0, p1]
        i2, i3 = call(p0, p1, null, 10, descr=f)\nguard_no_exception() []\nfinish(i2, i3)";
    let backend = backend(Features::ALL);
    let compiled = Compiled::from_text(&backend, text);
    let strtol = |text: &std::ffi::CStr| {
        words(&compiled.agree(&[address(libc::strtoll as _), address(text.as_ptr().cast())]))
    };
    assert_eq!(strtol(c"99999999999999999999"), [i64::MAX as u64, libc::ERANGE as u64]);
    assert_eq!(strtol(c"12"), [12, 0]);
}

#[test]
fn a_variadic_function_gets_its_floats() {
    let text = "call f = c (ref, ref, ref, f64, i32) -> (i32)\n[p0, p1, p2]
        i3 = call(p0, p1, 8, p2, 2.5, -4, descr=f)\nfinish(i3)";
    let mut buffer = [0_u8; 8];
    let args =
        [libc::snprintf as _, buffer.as_mut_ptr() as _, c"%g %d".as_ptr().cast()].map(address);
    assert_eq!(words(&Compiled::from_text(&backend(Features::ALL), text).run(&args)), [6]);
    assert_eq!(&buffer, b"2.5 -4\0\0");
}

/// `(i32, f64) -> (i64, f64, i8)`, which reports a panic on 13.
unsafe extern "C" fn packed(words: &mut [u64; 3]) -> u32 {
    trample();
    let (int, float) = (words[0] as i32, f64::from_bits(words[1]));
    *words = [(2 * int) as u64, (float + 1.0).to_bits(), -3_i64 as u64];
    (int == 13).into()
}

#[test]
fn packed_calls_give_several_results_and_report_panics() {
    let backend = backend(Features::ALL);
    for (guard, fails_on) in [("guard_no_exception", 13), ("guard_exception", 4)] {
        let text = format!(
            "call f = packed (i32, f64) -> (i64, f64, i8) panics\n[p0, i1, f2]
            i3, f4, i5:i32 = call(p0, i1, f2, descr=f)\n{guard}() [i1, f2]\nfinish(i3, f4, i5, f2)"
        );
        let compiled = Compiled::from_text(&backend, &text);
        for int in [4, 13] {
            let outcome = compiled.agree(&[address(packed as _), int, 0.5_f64.to_bits()]);
            assert_eq!(matches!(outcome, Outcome::Guard { .. }), int == fails_on);
        }
    }
}

#[test]
fn conditional_calls_keep_every_register() {
    extern "C" fn c(a: u64, b: f64) -> u64 {
        digest(&[a, b.to_bits()])
    }
    extern "C" fn word(words: &mut [u64; 2]) -> u32 {
        let panics = words[0] == 1005;
        words[0] = digest(words);
        panics.into()
    }
    let backend = backend(Features::ALL);
    let live = (2..17).map(|n| format!("i{n}, f{n}")).collect::<Vec<_>>().join(", ");
    for (abi, function) in [("c", address(c as _)), ("packed", address(word as _))] {
        for (results, call, kept) in
            [("", "cond_call(i20", "0"), ("i64", "i21 = cond_call_value(i1", "i21")]
        {
            let text = format!(
                "call f = {abi} (i64, f64) -> ({results})\n[p0, i1, {live}]\ni20 = int_gt(i1, 0)
                {call}, p0, i3, f9, descr=f)\nguard_no_exception() [{live}]\nfinish({kept}, {live})"
            );
            let compiled = Compiled::from_text(&backend, &text);
            for (tested, first) in [(0, 1000), (1, 1000), (0, 1003), (1, 1003)] {
                compiled.agree(
                    &[function, tested].into_iter().chain(first..first + 30).collect::<Vec<_>>(),
                );
            }
        }
    }
}
