//! What is hard on x86-32. Each trace is run on this machine, and its x86-32 code is read on any.

use holloway_backend::{Features, Linkage, Lister, Part};
use holloway_ir::Type;
use holloway_ir::eval::Outcome;

use crate::processor::trample;
use crate::world::World;
use crate::{Compiled, backend, edges, parse, product, words};

const LEVELS: [(&str, Features); 3] = [
    ("i686", Features::NONE),
    ("i686-v2", Features { sse41: true, ..Features::NONE }),
    ("i686-v3", Features::ALL),
];

/// The instructions of a trace but for its stubs and constants, and the bytes of its frame.
fn code(target: &str, text: &str) -> (Vec<String>, u32) {
    let (module, mut lister) = (parse(text), Lister::for_target(target).unwrap());
    let code = lister.compile(&module.root, &module.descrs, Linkage::default()).unwrap();
    let lines = lister.listing(code).iter();
    let body = lines.filter(|line| matches!(line.part, Part::Operation(_) | Part::SlowPath(_)));
    (body.map(|line| line.text.clone()).collect(), lister.statistics(code).frame_bytes)
}

fn mnemonics(target: &str, text: &str) -> String {
    let (lines, _) = code(target, text);
    lines.iter().map(|line| line.split(' ').next().unwrap()).collect::<Vec<_>>().join(" ")
}

fn list(count: usize, item: impl Fn(usize) -> String) -> String {
    (0..count).map(item).collect::<Vec<_>>().join(", ")
}

fn lines(count: usize, line: impl Fn(usize) -> String) -> String {
    (0..count).map(|number| line(number) + "\n").collect()
}

#[test]
fn bytes_go_through_the_registers_that_have_them() {
    // The inputs arrive in `esi`, `edi`, `ebp` and `ebx`. The first three have no byte forms, and the
    // products take all the other registers that do.
    let uses = [
        ("raw_store(p0, 1, i1, descr=byte)\ni9 = same_as(i2)", "mov byte ptr [esi+1], "),
        (
            "i7:i32 = raw_load(p0, 1, descr=byte)\ni8 = int_add_32(i7, i1)
            raw_store(p0, 1, i8, descr=byte)\ni9 = same_as(i2)",
            "add byte ptr [esi+1], ",
        ),
        ("i9:i32 = int_lt_32(i1, i2)", "setl "),
        ("i9 = int_signext_32(i1, 1)", "movsx "),
        ("i9 = int_and_32(i2, 255)", "movzx "),
    ];
    let backend = backend(Features::ALL);
    for (operation, instruction) in uses {
        let text = format!(
            "memory byte = u8\n[p0, i1:i32, i2:i32, i3:i32]\n{}{operation}\nfinish(i9, p0, i3, {})",
            lines(3, |n| format!("i1{n} = int_mul_32(i3, 1{n})")),
            list(3, |n| format!("i1{n}")),
        );
        let (code, _) = code("i686", &text);
        let line = code.iter().find(|line| line.starts_with(instruction));
        let named = line.and_then(|line| line.rsplit(' ').next());
        assert!(matches!(named, Some("al" | "bl" | "cl" | "dl")), "{code:#?}");

        let (compiled, mut bytes) = (Compiled::from_text(&backend, &text), [0_u8; 2]);
        let args = [bytes.as_mut_ptr().expose_provenance() as u64, 0x1181, 0x22f2, 5];
        let [found, expected] = [Compiled::run, Compiled::evaluate].map(|run| {
            bytes.fill(7);
            (run(&compiled, &args), std::hint::black_box(bytes))
        });
        assert_eq!(found, expected, "{text}");
    }
}

#[test]
fn a_byte_that_a_call_returns_is_extended_from_a_register_that_has_bytes() {
    // The loop leaves the result no such register, so it must move after it is extended, not before.
    let text = "call peek = c_errno (ref, u32) -> (u8)
        memory byte = i8
        function [i0, p1, i2, i3, i4]
        i5:i32, i6 = call(4096, p1, i2, descr=peek)
        goto head(i0)
        block head [i7]
        i8 = int_sub(i7, 1)
        increment_debug_counter(8192:ref)
        i9 = int_truncate(i2)
        i10 = uint_mod_32(i9, 6)
        i11 = int_mul_32(i10, 2)
        i12 = int_add_32(i11, -2)
        switch(i12) 2: store, 4: head(i8), else: count
        block count
        increment_debug_counter(8192:ref)
        finish()
        block store
        i13 = int_and_32(i5, 3)
        raw_store(p1, i13, 1, descr=byte)
        finish()";
    let (code, _) = code("i686", text);
    assert!(
        code.iter().any(|line| line.starts_with("movzx") && line.ends_with(", al")),
        "{code:#?}"
    );
}

#[test]
fn wide_arithmetic_is_in_line_when_every_register_is_taken() {
    let checked = "int_add_ovf int_sub_ovf int_mul_ovf uint_add_ovf uint_sub_ovf uint_mul_ovf";
    let tests = "int_eq int_ne int_lt int_le int_gt int_ge uint_lt uint_le uint_gt uint_ge";
    let plain = "int_add int_sub int_mul int_and int_or int_xor int_lshift int_rshift uint_rshift
        int_mul_high uint_mul_high";
    let groups =
        [(checked, "guard_no_overflow()"), (tests, "guard_true(i9)"), (plain, "guard_true(i9)")];
    let crowd = lines(8, |n| format!("iw{n} = int_xor(i0, 1{n})\nin{n} = int_mul_32(i2, 1{n})"));
    let kept = list(8, |n| format!("iw{n}, in{n}"));
    let values: Vec<u64> = edges(Type::I64).iter().map(|edge| edge.bits()).collect();
    let rows = product([values.clone(), values, vec![3]]);
    for (target, features) in LEVELS {
        let backend = backend(features);
        for (operations, guard) in groups {
            for operation in operations.split_whitespace() {
                let text = format!(
                    "[i0, i1, i2:i32]\n{crowd}i9 = {operation}(i0, i1)\n{guard} [i0, i1, {kept}]
                    finish(i9, {kept})"
                );
                let (code, frame_bytes) = code(target, &text);
                assert!(frame_bytes > 0, "{text} leaves a register free");
                assert!(!code.iter().any(|line| line.starts_with("call")), "{code:#?}");
                let compiled = Compiled::from_text(&backend, &text);
                rows.iter().for_each(|args| _ = compiled.agree(args));
            }
        }
    }
}

#[test]
fn the_steps_of_a_counted_loop_are_short() {
    let steps = [
        ("i2 = int_add_ovf(i0, 1)\nguard_no_overflow() []\nfinish(i2)", "vpaddq vtestpd jae"),
        ("i2 = int_lt(i0, i1)\nguard_true(i2) []\nfinish()", "vpcmpgtq vtestpd je"),
        ("i2 = int_lt(i0, 0)\nguard_false(i2) []\nfinish()", "vtestpd jne"),
        ("guard_value(i0, i1) []\nfinish()", "vpxor ptest jne"),
        (
            "i2 = uint_le(i0, 4294967295)\nguard_true(i2) []\ni3 = int_truncate(i0)\nfinish(i3)",
            "ptest jne movd",
        ),
    ];
    for (step, start) in steps {
        let found = mnemonics("i686-v3", &format!("[i0, i1]\n{step}"));
        assert!(found.starts_with(start), "{step}: {found}");
    }
}

#[test]
fn conversions_are_in_line_but_for_those_that_saturate_or_round_twice() {
    let conversions = [
        ("[i0:i32]\ni1 = int_extend(i0)\nfinish(i1)", false),
        ("[i0:i32]\ni1 = uint_extend(i0)\nfinish(i1)", false),
        ("[i0:i32]\nf1 = cast_uint_to_float_32(i0)\nfinish(f1)", false),
        ("[i0]\nf1 = cast_int_to_float(i0)\nfinish(f1)", false),
        ("[i0]\nf1 = cast_uint_to_float(i0)\nfinish(f1)", false),
        ("[i0]\nf1:f32 = cast_int_to_float(i0)\nfinish(f1)", true),
        ("[f0]\ni1 = cast_float_to_int(f0)\nfinish(i1)", true),
    ];
    for (text, calls) in conversions {
        assert_eq!(mnemonics("i686", text).contains("call"), calls, "{text}");
    }
}

#[test]
fn wide_values_cross_calls_on_the_stack_and_come_back_in_other_registers() {
    extern "C" fn double(a: i32, b: i64, c: f32, d: f64) -> f64 {
        trample();
        f64::from(a) + b as f64 + f64::from(c) + d
    }
    extern "C" fn wide(x: f64) -> i64 {
        trample();
        x as i64
    }
    let text = "call f = c (i32, i64, f32, f64) -> (f64)\ncall g = c (f64) -> (i64)
        [p0, p1, i2:i32, i3, f4:f32, f5]\nf6 = call(p0, i2, i3, f4, f5, descr=f)
        f7 = call(p0, i2, i3, f4, f5, descr=f)\ni8 = call(p1, f6, descr=g)\nfinish(i8, i3, f5)";
    let code = code("i686", text).0.join("\n");
    for place in
        ["dword ptr [esp],", "qword ptr [esp+4],", "dword ptr [esp+12],", "qword ptr [esp+16],"]
    {
        assert!(code.contains(place), "{place}\n{code}");
    }
    assert_eq!(code.matches("fstp qword").count(), 2, "even a result that is not wanted is popped");
    assert!(code.contains("movd xmm0, eax\nmovd xmm7, edx\npunpckldq xmm0, xmm7"), "{code}");

    let backend = backend(Features::ALL);
    let compiled = Compiled::from_text(&backend, text);
    let [double, wide] = [double as *const (), wide as _].map(|it| it.expose_provenance() as u64);
    let args = [double, wide, -2_i64 as u64, 1 << 40, 0.5_f32.to_bits().into(), 8.5_f64.to_bits()];
    // A result that was left behind would fill the x87 stack in eight runs.
    for _ in 0..10 {
        assert_eq!(words(&compiled.agree(&args)), [(1 << 40) + 7, args[3], args[5]]);
    }
}

#[test]
fn wide_values_cross_jumps_guards_and_compiled_calls() {
    // They share their registers, of which there are too few, and all change places on each trip.
    let values = |from: usize| list(6, |n| format!("i{0}, f{0}", (n + from) % 6));
    let (all, turned) = (values(0), values(1));
    let text = format!(
        "[icount:i32, {all}]\nguard_true(icount) [{all}]\nileft = int_sub_32(icount, 1)
        jump(ileft, {turned})"
    );
    let (code, _) = code("i686", &text);
    let in_frame: Vec<_> = code.iter().filter(|line| line.contains("[esp")).collect();
    assert!(
        !in_frame.is_empty() && in_frame.iter().all(|line| line.starts_with("movsd")),
        "{code:#?}"
    );

    let bits: Vec<u64> = (1..=12).map(|n| 0x0123_4567_89ab_cdef * n).collect();
    let args = [&[2], &bits[..]].concat();
    let expected = [&bits[4..], &bits[..4]].concat();
    let outcome = Compiled::from_text(&backend(Features::ALL), &text).agree(&args);
    assert!(matches!(outcome, Outcome::Guard { .. }));
    assert_eq!(words(&outcome), expected);

    let (world, types) = (World::new(), [Type::I64, Type::F64].repeat(6));
    let (_, root) = world.function(&[&[Type::I32], &types[..]].concat(), &types, &text);
    let (names, results) = (list(6, |_| "i64, f64".into()), list(6, |n| format!("ir{n}, fr{n}")));
    let caller = world.root(&format!(
        "call f = compiled (i32, {names}) -> ({names})\n[icount:i32, {all}]
        {results} = call(0, icount, {all}, descr=f)\nfinish({results})"
    ));
    world.react(|_, _, _| Ok(()));
    assert_eq!(world.run(&caller, &args).1, expected, "by way of the handler");
    world.bridge(root.guards[0], &format!("[{all}]\nfinish({all})"), None);
    assert_eq!(world.run(&caller, &args).1, expected, "by way of a bridge");
}

#[test]
fn the_stack_is_aligned_at_every_call() {
    extern "C" fn check() {
        trample();
    }
    let backend = backend(Features::ALL);
    for (count, call) in (0..10).flat_map(|count| [(count, "call("), (count, "cond_call(i0, ")]) {
        let text = format!(
            "call f = c ({})\n[p0, i0:i32]\n{}{call}p0{}, descr=f)\nfinish({})",
            list(count, |_| "i32".into()),
            lines(count, |n| format!("in{n} = int_mul_32(i0, 1{n})")),
            ", i0".repeat(count),
            list(count, |n| format!("in{n}")),
        );
        let (code, frame_bytes) = code("i686", &text);
        let lowered = code.iter().filter_map(|line| line.strip_prefix("sub esp, "));
        let depth = frame_bytes + lowered.map(|bytes| bytes.parse::<u32>().unwrap()).sum::<u32>();
        assert_eq!(depth % 16, 12, "with the return address it makes a multiple of 16\n{code:#?}");
        Compiled::from_text(&backend, &text).agree(&[check as *const () as u64, 1]);
    }
}
