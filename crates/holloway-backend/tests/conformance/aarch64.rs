//! What is hard on AArch64. Its code is checked on every host, and the results are the host's own.

use holloway_backend::{Backend, ExitId, Features, Linkage, Lister, Options, Part};
use holloway_ir::Type;

use crate::{Compiled, backend, edges, parse, run};

/// The instructions of a trace's operations, without its `finish`.
fn code(text: &str) -> Vec<String> {
    let (module, mut lister) = (parse(text), Lister::for_target("aarch64").unwrap());
    let code = lister.compile(&module.root, &module.descrs, Linkage::default()).unwrap();
    let is_shown = |part| matches!(part, Part::Operation(at) if Some(at) != module.root.last());
    let lines = lister.listing(code).iter().filter(|line| is_shown(line.part));
    lines.map(|line| line.text.clone()).collect()
}

/// Checks the code, in which a line that ends in a space may go on in any way.
#[track_caller]
fn expect_code(text: &str, expected: &str) {
    let (found, expected): (_, Vec<_>) = (code(text), expected.split("; ").collect());
    let fits = |(found, expected): (&String, &&str)| {
        found == expected || (expected.ends_with(' ') && found.starts_with(expected))
    };
    assert!(
        found.len() == expected.len() && found.iter().zip(&expected).all(fits),
        "{text}\n{found:#?}"
    );
}

/// Checks operations that make `i9` of `i0` and `i1`, which arrive in `x19` and `x20`.
#[track_caller]
fn expect(ty: Type, operations: &str, expected: &str) {
    let suffix = if ty == Type::I32 { ":i32" } else { "" };
    let text = format!("[i0{suffix}, i1{suffix}]\n{}\nfinish(i9)", operations.replace("; ", "\n"));
    expect_code(&text, expected);
    let backend = backend(Features::ALL);
    let (compiled, edges) = (Compiled::from_text(&backend, &text), edges(ty));
    for (a, b) in edges.iter().flat_map(|a| edges.iter().map(move |b| (a, b))) {
        compiled.agree(&[a.bits(), b.bits()]);
    }
}

#[test]
fn logical_immediates_are_held_if_they_can_be() {
    for (operation, expected) in [
        ("int_and(i0, 0x5555555555555555)", "and x19, x19, #0x5555555555555555"),
        ("int_or(0x00ff00ff00ff00ff, i0)", "orr x19, x19, #0xff00ff00ff00ff"),
        ("int_xor(i0, -8)", "eor x19, x19, #-8"),
        ("int_and(i0, 5)", "mov w0, #5; and x19, x19, x0"),
        ("int_or(i0, -1)", "mov x0, #-1; orr x19, x19, x0"),
        ("int_add(i0, 0x0f0f0f0f0f0f0f0f)", "mov x0, #0xf0f0f0f0f0f0f0f; add x19, x19, x0"),
        ("int_xor(i0, 0x123456789abc)", "ldr x0, ; eor x19, x19, x0"),
    ] {
        expect(Type::I64, &format!("i9 = {operation}"), expected);
    }
    expect(Type::I32, "i9 = int_and_32(i0, -2147483647)", "and w19, w19, #0x80000001");
}

#[test]
fn sums_and_comparisons_hold_shifted_and_negated_immediates() {
    for (operation, expected) in [
        ("int_add(i0, 4095)", "add x19, x19, #4095"),
        ("int_add(i0, 4096)", "add x19, x19, #4096"),
        ("int_add(i0, 4097)", "mov w0, #4097; add x19, x19, x0"),
        ("int_add(i0, -0xfff000)", "sub x19, x19, #0xfff000"),
        ("int_sub(i0, 0x1000000)", "mov w0, #0x1000000; sub x19, x19, x0"),
        ("uint_lt(i0, -7)", "cmn x19, #7; cset w19, lo"),
        ("int_lt(9, i0)", "cmp x19, #9; cset w19, gt"),
        ("uint_add_ovf(i0, -7); guard_no_overflow() []", "subs x19, x19, #7; b.hs "),
        ("uint_sub_ovf(i0, -7); guard_no_overflow() []", "adds x19, x19, #7; b.lo "),
    ] {
        expect(Type::I64, &format!("i9 = {operation}"), expected);
    }
    expect(Type::I32, "i9 = int_add_32(i0, -4096)", "sub w19, w19, #4096");
}

#[test]
fn shifts_extensions_and_products_are_taken_in() {
    for (operations, expected) in [
        ("i2 = int_lshift(i1, 67); i9 = int_add(i2, i0)", "add x19, x19, x20, lsl #3"),
        ("i2 = int_rshift(i0, 5); i9 = uint_ge(i2, i1)", "cmp x20, x19, asr #5; cset w19, ls"),
        (
            "i2 = int_truncate(i1); i3 = int_extend(i2); i4 = int_mul(i3, 16); i9 = int_sub(i0, i4)",
            "sub x19, x19, w20, sxtw #4",
        ),
        ("i2 = int_mul(i0, i1); i9 = int_sub(i0, i2)", "msub x19, x19, x20, x19"),
        ("i2 = int_invert(i1); i9 = int_and(i2, i0)", "bic x19, x19, x20"),
        ("i2 = int_rshift(i0, 56); i9 = int_and(i2, 255)", "ubfx x19, x19, #56, #8"),
        ("i2 = int_rshift(i0, 57); i9 = int_and(i2, 255)", "asr x0, x19, #57; and x19, x0, #255"),
        ("i9 = int_mul(i0, 17)", "add x19, x19, x19, lsl #4"),
    ] {
        expect(Type::I64, operations, expected);
    }
}

#[test]
fn a_branch_tests_a_register_a_bit_or_a_sign() {
    for (test, expected) in [
        ("i2 = int_ne(i0, 0)", "cbz x19, "),
        ("i2 = int_and(i0, 0x100000000)", "tbz x19, #32, "),
        ("i2 = int_ge(i0, 0)", "tbnz x19, #63, "),
        ("i2 = int_and(i0, 6)", "tst x19, #6; b.eq "),
    ] {
        expect(Type::I64, &format!("{test}; guard_true(i2) []; i9 = same_as(i0)"), expected);
    }
    expect(
        Type::I32,
        "i2 = int_lt_32(i0, 0); guard_true(i2) []; i9 = same_as(i0)",
        "tbz w19, #31, ",
    );
}

#[test]
fn addresses_are_scaled() {
    let memory: Vec<u32> = (0..1 << 14).collect();
    for (index, descr, expected) in [
        ("i1", "i64 scale=8", "ldr x19, [x19, x20, lsl #3]"),
        ("i1:i32", "i16 scale=2", "ldrsh x19, [x19, w20, sxtw #1]"),
        ("i1", "u8 scale=16 offset=8", "add x17, x19, x20, lsl #4; ldrb w19, [x17, #8]"),
        ("i1", "i64 scale=24", "mov w0, #24; madd ; ldr x19, "),
        ("i1", "i64 scale=0 offset=32760", "ldr x19, [x19, #32760]"),
        ("i1", "i64 scale=0 offset=32768", "mov w16, #32768; ldr x19, [x19, x16]"),
        ("i1", "i64 scale=0 offset=-256", "ldur x19, [x19, #-256]"),
        ("i1", "i64 scale=0 offset=257", "mov w16, #257; ldr x19, [x19, x16]"),
    ] {
        let text = format!(
            "memory d = {descr}\n[p0, {index}]\ni2 = raw_load_i(p0, i1, descr=d)\nfinish(i2)"
        );
        expect_code(&text, expected);
        let base = memory[1024..].as_ptr().expose_provenance() as u64;
        Compiled::from_text(&backend(Features::ALL), &text).agree(&[base, -3_i64 as u64]);
    }
}

#[test]
fn a_call_reaches_any_address() {
    let call = |address| format!("call f = c () -> ()\n[]\ncall({address}, descr=f)\nfinish()");
    expect_code(&call("0x7fff12345678"), "ldr x17, ; blr x17");
    expect_code(&call("0x1000"), "mov w17, #4096; blr x17");
}

/// More code than a conditional branch can cross. It clears some bytes from 1001 after `p0`.
fn megabyte() -> String {
    "zero_array(p0, 1001, 256)\n".repeat(4200)
}

/// A test of one bit, of a register and of the flags. Each fails for one value of `i1`.
const GUARDS: &str = "i2 = int_and(i1, 1)\nguard_false(i2) [p0]\nguard_true(i1) [p0]
    i3 = int_ne(i1, 2)\nguard_true(i3) [p0]\n";
const FAILURES: [u64; 3] = [1, 0, 2];

fn link(
    backend: &Backend,
    text: &str,
    origin: Option<ExitId>,
) -> (holloway_backend::CodeId, Vec<ExitId>) {
    let module = parse(text);
    let code =
        backend.compile(&module.root, &module.descrs, Linkage { origin, ..Linkage::default() });
    let code = code.unwrap();
    (code, module.root.guards().map(|(at, _)| ExitId { code, at }).collect())
}

#[test]
fn guards_reach_stubs_and_bridges_at_any_distance() {
    let backend = Backend::for_host(Options::default()).unwrap();
    let mut buffer = [1_u8; 2048];
    let buffer = buffer.as_mut_ptr().expose_provenance() as u64;
    let short = link(&backend, &format!("[p0, i1]\n{GUARDS}finish(-1)"), None);
    // This one has a near bridge at first.
    link(&backend, "[p0]\nfinish(-2)", Some(short.1[2]));
    let text = format!("[p0, i1]\n{GUARDS}{}i4 = int_sub(i1, 4)\njump(p0, i4)", megabyte());
    let long = link(&backend, &text, None);
    assert_eq!(run(&backend, long.0, &[buffer, 10]), (long.1[2], vec![buffer]));
    for (root, guards) in [short, long] {
        for (guard, failure) in guards.into_iter().zip(FAILURES) {
            link(&backend, &format!("[p0]\nfinish({failure})"), Some(guard));
            assert_eq!(run(&backend, root, &[buffer, failure]).1, [failure]);
        }
    }
}

#[test]
fn a_trace_too_long_for_its_branches_gets_long_ones() {
    let filler = "zero_array(p0, 1001, 256)\n".repeat(130);
    let code = code(&format!("[p0, i1]\n{GUARDS}{filler}finish()"));
    let names: Vec<_> = code[..7].iter().map(|line| line.split(' ').next().unwrap()).collect();
    assert_eq!(names, ["tbz", "b", "cbnz", "b", "cmp", "b.ne", "b"]);
}
