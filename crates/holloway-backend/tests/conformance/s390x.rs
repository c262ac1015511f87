//! What is hard on s390x. Each case runs on this processor, whichever it is, and its s390x code is read.

use holloway_backend::{Backend, Features, Line, Linkage, Lister, Part};
use holloway_ir::Opcode;
use holloway_ir::eval::Outcome;

use crate::{Compiled, backend, names, parse, run, words};

struct Case<'a> {
    compiled: Compiled<'a>,
    lines: Vec<Line>,
    spills: u32,
}

impl<'a> Case<'a> {
    fn new(backend: &'a Backend, text: &str) -> Case<'a> {
        let compiled = Compiled::from_text(backend, text);
        let mut lister = Lister::for_target("s390x").unwrap();
        let code = lister.compile(&compiled.trace, &compiled.descrs, Linkage::default()).unwrap();
        Case {
            compiled,
            lines: lister.listing(code).into(),
            spills: lister.statistics(code).spills,
        }
    }

    fn lines(&self, is_chosen: impl Fn(Part) -> bool) -> Vec<&str> {
        self.lines.iter().filter(|line| is_chosen(line.part)).map(|line| &*line.text).collect()
    }

    /// The code of the operations of one kind, with the moves before them.
    fn code(&self, opcode: Opcode) -> Vec<&str> {
        let trace = &self.compiled.trace;
        self.lines(|part| matches!(part, Part::Operation(at) if trace[at].opcode == opcode))
    }

    /// The same, as just the names of the instructions.
    fn mnemonics(&self, opcode: Opcode) -> String {
        let names = self.code(opcode).into_iter().map(|line| line.split(' ').next().unwrap());
        names.collect::<Vec<_>>().join(" ")
    }

    /// Runs code and evaluator on the same bytes, the middle of which the first argument points at.
    #[track_caller]
    fn agree_on_memory(&self, reach: usize, args: &[u64]) -> Outcome {
        let pattern: Vec<u8> = (0..251).map(|byte| byte ^ 0x80).collect();
        let [found, expected] = [Compiled::run, Compiled::evaluate].map(|run| {
            let mut buffer = pattern.repeat(2 * reach / pattern.len() + 1);
            let middle = buffer.as_mut_ptr().wrapping_add(reach).expose_provenance() as u64;
            (run(&self.compiled, &[&[middle], args].concat()), buffer)
        });
        assert!(found == expected, "on {args:?}: {:#?}", self.lines(|_| true));
        found.0
    }
}

/// Nine inputs, in `r12` down to `r4`, and `extra` more values, in `r2`, `r3` and `r14`. All that are
/// `kept` outlive the operation.
fn crowded(extra: usize, operation: &str, kept: impl Iterator<Item = usize>) -> String {
    let more: String = (9..9 + extra).map(|n| format!("i{n} = int_add(i0, {n})\n")).collect();
    let kept: String = kept.map(|n| format!(", i{n}")).collect();
    format!(
        "[{}]\n{more}i20 = {operation}\nguard_always_fails() [i20{kept}]\nfinish()",
        names(0..9)
    )
}

#[test]
fn a_pair_is_found_however_full_the_registers_are() {
    let backend = backend(Features::ALL);
    let all_but = |count: usize, dead: &'static [usize]| (0..count).filter(|n| !dead.contains(n));
    let cases: [(_, _, &[_]); 6] = [
        // The dividend dies in the odd half of a pair whose other half is free.
        (crowded(0, "uint_mod(i1, i0)", all_but(9, &[1, 2])), 0, &["dlgr %r10, %r12"]),
        // A whole pair is free.
        (crowded(0, "uint_mod(i2, i0)", all_but(9, &[])), 0, &["lgr %r3, %r10", "dlgr %r2, %r12"]),
        // The divisor is in the other half, and moves out of the way.
        (
            crowded(1, "uint_mod(i1, i2)", all_but(10, &[1])),
            0,
            &["lgr %r3, %r10", "dlgr %r10, %r3"],
        ),
        // No register is free, and the other half is live.
        (crowded(3, "uint_mod(i1, i0)", all_but(12, &[1])), 1, &["stg %r10", "dlgr %r10, %r12"]),
        // Both halves are live, and one holds the dividend.
        (
            crowded(3, "uint_mod(i1, i0)", all_but(12, &[])),
            2,
            &["stg %r10", "stg %r11", "dlgr %r10"],
        ),
        // Both are live, and neither holds an operand.
        (crowded(3, "int_mul_high(i0, i0)", all_but(12, &[])), 2, &["stg", "stg", "mgrk"]),
    ];
    for (text, spills, expected) in cases {
        let case = Case::new(&backend, &text);
        let code = [case.code(Opcode::UintMod), case.code(Opcode::IntMulHigh)].concat();
        let is_about_pairs =
            |line: &&&str| ["lgr", "stg", "dlgr", "mgrk"].iter().any(|it| line.starts_with(it));
        let found: Vec<_> = code.iter().filter(is_about_pairs).collect();
        let is_expected = found.len() == expected.len()
            && found.iter().zip(expected).all(|(line, start)| line.starts_with(start));
        assert!(is_expected && case.spills == spills, "{text}\n{code:#?}");
        for first in [0, 7, u64::MAX] {
            case.compiled.agree(&[first, 1 << 63, 1000, 3, 4, 5, 6, 7, 8]);
        }
    }
}

#[test]
fn each_operation_on_a_pair_takes_its_operands_from_any_registers() {
    let backend = backend(Features::ALL);
    let args = [-1_i64, i64::MIN, 0, 77, -5, 1 << 40, 3, 9, -1 << 33].map(|arg| arg as u64);
    for name in ["int_floordiv", "uint_mod", "int_mul_high", "uint_mul_high"] {
        for (a, b) in (0..12).flat_map(|a| (0..12).map(move |b| (a, b))) {
            let kept = (0..12).filter(|&n| (n != a || b % 2 == 0) && (n != b || a % 3 == 0));
            let text = crowded(3, &format!("{name}(i{a}, i{b})"), kept);
            Case::new(&backend, &text).compiled.agree(&args);
        }
    }
}

#[test]
fn each_constant_takes_the_shortest_load() {
    let backend = backend(Features::ALL);
    let loads = [
        (-0x8000_i64, "lghi"),
        (0x7fff, "lghi"),
        (0x8000, "llill"),
        (0xffff, "llill"),
        (0x1_0000, "llilh"),
        (0x1_0001, "llilf"),
        (0xffff_ffff, "llilf"),
        (-0x8001, "lgfi"),
        (-0x8000_0000, "lgfi"),
        (1 << 32, "llihl"),
        (i64::MIN, "llihh"),
        (0x1_0001 << 32, "llihf"),
        (-0x8000_0001, "lgrl"),
        (0x1_0000_0001, "lgrl"),
    ];
    for (constant, load) in loads {
        let case = Case::new(&backend, &format!("[]\nfinish({constant})"));
        assert_eq!(case.mnemonics(Opcode::Finish), format!("{load} lg lghi br"), "{constant}");
        assert_eq!(words(&case.compiled.agree(&[])), [constant as u64]);
    }
}

#[test]
fn the_pool_holds_each_constant_once_and_aligned() {
    let text = "[i0, f1, f2:f32]\ni3 = int_xor(i0, 0x123456789)\ni4 = int_lt(i3, 0x123456789)
        f5 = float_add(f1, 1.5)\nf6:f32 = float_mul_32(f2, 1.5)\nfinish(i4, f5, f6)";
    let backend = backend(Features::ALL);
    let case = Case::new(&backend, text);
    let pool: Vec<_> = case.lines.iter().filter(|line| line.text.starts_with(".quad")).collect();
    let expected = [0x1_2345_6789, 1.5_f64.to_bits(), u64::from(1.5_f32.to_bits()) << 32];
    assert_eq!(
        pool.iter().map(|it| &it.bytes[..]).collect::<Vec<_>>(),
        expected.map(u64::to_be_bytes)
    );
    assert!(pool.iter().all(|line| line.address.is_multiple_of(8)));
    assert_eq!(
        case.code(Opcode::IntLt)[0].split(", ").last(),
        Some(&*format!("{:#06x}", pool[0].address))
    );
    case.compiled.agree(&[1, 2.0_f64.to_bits(), 3.0_f32.to_bits().into()]);
}

#[test]
fn each_edge_of_each_immediate() {
    use Opcode::*;
    let backend = backend(Features::ALL);
    // For each operation: the constants at which its code changes, and that code.
    let cases: [(Opcode, &[(i64, &str)]); 8] = [
        (IntAdd, &[(0x7fff, "aghi"), (0x8000, "agfi"), (-0x8000, "aghi"), (-0x8001, "agfi")]),
        (IntAdd, &[(0x7fff_ffff, "agfi"), (1 << 31, "llilh agrk"), (-1 << 31, "agfi")]),
        (
            IntSubOvf,
            &[(0x8000, "aghi"), (-0x8000, "agfi"), (1 << 31, "agfi"), (-1 << 31, "lgfi sgrk")],
        ),
        (UintAddOvf, &[(0xffff_ffff, "algfi"), (1 << 32, "llihl algrk"), (-1, "lghi algrk")]),
        (
            IntMul,
            &[
                (0x7fff, "mghi"),
                (0x8001, "msgfi"),
                (-1 << 31, "msgfi"),
                (0x8000_0001, "llilf msgr"),
            ],
        ),
        (
            IntOr,
            &[
                (0xffff, "oill"),
                (0x1_0000, "oilf"),
                (1 << 32, "oihf"),
                (0x1_0000_0001, "lgrl ogrk"),
            ],
        ),
        (
            IntAnd,
            &[
                (0xffff, "llghr"),
                (0x1_ffff, "risbgz"),
                (-6, "nill"),
                (-0x1_0002, "nilf"),
                (5, "lghi ngrk"),
            ],
        ),
        (
            IntLt,
            &[
                (0x7fff, "cghi"),
                (0x8000, "cgfi"),
                (-0x8001, "cgfi"),
                (1 << 31, "cgrl"),
                (0, "ltgr"),
            ],
        ),
    ];
    let unsigned: [(_, &[_]); 1] =
        [(UintLt, &[(0xffff_ffff, "clgfi"), (1 << 32, "clgrl"), (-1, "clgrl")])];
    for (opcode, edges) in cases.into_iter().chain(unsigned) {
        for &(constant, expected) in edges {
            let guard = if opcode.unchecked().is_some() { "guard_no_overflow() []\n" } else { "" };
            let text = format!("[i0]\ni1 = {}(i0, {constant})\n{guard}finish(i1)", opcode.name());
            let case = Case::new(&backend, &text);
            assert_eq!(case.mnemonics(opcode).trim_end_matches(" lghi locghi"), expected, "{text}");
            for arg in [constant - 1, constant, -constant, i64::MAX, i64::MIN, -1] {
                case.compiled.agree(&[arg as u64]);
            }
        }
    }
}

#[test]
fn each_edge_of_each_displacement() {
    let backend = backend(Features::ALL);
    let (short, long) = ("st mvhi mvi adb", "sty lghi sty mviy lay adb");
    let far = "st lghi st lghi stc adb";
    let edges = [
        (0, short),
        (4095, short),
        (4096, long),
        (-1, long),
        ((1 << 19) - 1, long),
        (-1 << 19, long),
        (1 << 19, far),
        ((-1 << 19) - 1, far),
    ];
    for (offset, expected) in edges {
        let operations = [
            ("i32", "raw_store(p0, AT, i1, descr=m)\nfinish()", Opcode::Store),
            ("i32", "raw_store(p0, AT, -2, descr=m)\nfinish()", Opcode::Store),
            ("u8", "raw_store(p0, AT, -2, descr=m)\nfinish()", Opcode::Store),
            (
                "f64",
                "f3 = raw_load(p0, AT, descr=m)\nf4 = float_add(f2, f3)\nfinish(f4)",
                Opcode::FloatAdd,
            ),
        ];
        let found = operations.map(|(scalar, body, opcode)| {
            let body = body.replace("AT", &offset.to_string());
            let case = Case::new(&backend, &format!("memory m = {scalar}\n[p0, i1, f2]\n{body}"));
            case.agree_on_memory((1 << 19) + 16, &[0x1122_3344, 0]);
            // A far offset is loaded into an index.
            case.mnemonics(opcode).replace("llilh ", "").replace("lgfi ", "")
        });
        assert_eq!(found.join(" "), expected, "at {offset}");
    }
}

#[test]
fn slots_beyond_a_short_displacement() {
    let floats = |op: &str| {
        (1..700).map(|n| format!("f{n} = {op}\n").replace('N', &n.to_string())).collect::<String>()
    };
    let sums: String =
        (1..700).map(|n| format!("f{} = float_sub(f{}, f{n})\n", 1000 + n, 999 + n)).collect();
    let text = format!("[f1000]\n{}{sums}finish(f1699)", floats("float_mul(f1000, N.5)"));
    let backend = backend(Features::ALL);
    let case = Case::new(&backend, &text);
    assert!(case.mnemonics(Opcode::FloatMul).contains("stdy"));
    assert!(case.mnemonics(Opcode::FloatSub).contains("lay sdb"));
    case.compiled.agree(&[3.0_f64.to_bits()]);
}

#[test]
fn a_trace_too_long_for_short_branches_reaches_its_head_its_pool_and_its_stubs() {
    let steps: String =
        (3..12_000).map(|n| format!("i{n} = int_xor(i{}, {})\n", n - 1, 0x1_0000 + n)).collect();
    let text = format!(
        "[i0, i1]\nguard_true(i0) [i1]\ni2 = int_mul(i1, 0x123456789)\n{steps}\
        i20000 = int_sub(i0, 1)\njump(i20000, i11999)"
    );
    let backend = backend(Features::ALL);
    let case = Case::new(&backend, &text);
    let target =
        |line: &Line| u32::from_str_radix(line.text.rsplit_once("0x").unwrap().1, 16).unwrap();
    for start in ["jge ", "lgrl ", "jg "] {
        let line = case.lines.iter().find(|line| line.text.starts_with(start)).unwrap();
        assert!(target(line).abs_diff(line.address) > 1 << 16, "{line:?}");
    }
    let delivered = words(&case.compiled.agree(&[3, 5]));

    let (guard, _) = run(&backend, case.compiled.code, &[0, 0]);
    let bridge = parse("[i0]\ni1 = int_invert(i0)\nfinish(i1)");
    let linkage = Linkage { origin: Some(guard), ..Linkage::default() };
    backend.compile(&bridge.root, &bridge.descrs, linkage).unwrap();
    assert_eq!(run(&backend, case.compiled.code, &[3, 5]).1, [!delivered[0]]);
}

#[test]
fn the_low_bytes_of_a_word_are_its_last() {
    let backend = backend(Features::ALL);
    let cases = [
        ("i2 = int_and(i1, 255)", Opcode::IntAnd, "llgc %r12, 7(%r12)"),
        ("i2 = int_signext(i1, 2)", Opcode::IntSignext, "lgh %r12, 6(%r12)"),
        ("i2 = int_and(i1, 0xffffffff)", Opcode::IntAnd, "llgf %r12, 4(%r12)"),
        ("i3 = int_and(i1, 0x8100)\ni2 = int_is_true(i3)", Opcode::IntIsTrue, "tm 6(%r12), 129"),
    ];
    for (operation, opcode, expected) in cases {
        let text =
            format!("memory m = i64\n[p0]\ni1 = raw_load(p0, 0, descr=m)\n{operation}\nfinish(i2)");
        let case = Case::new(&backend, &text);
        assert_eq!(case.code(opcode)[0], expected);
        case.agree_on_memory(16, &[]);
    }

    let stores = "memory b = u8\nmemory h = i16\nmemory w = i32\nmemory m = i64\n[p0, i1]
        raw_store(p0, 0, i1, descr=b)\nraw_store(p0, 1, i1, descr=h)\nraw_store(p0, 3, i1, descr=w)
        i2 = raw_load(p0, 0, descr=m)\nfinish(i2)";
    let case = Case::new(&backend, stores);
    assert_eq!(case.mnemonics(Opcode::Store), "stc sth st");
    let stored = words(&case.agree_on_memory(16, &[0x0102_0304]))[0].to_ne_bytes();
    let expected = [&[4][..], &0x0304_u16.to_ne_bytes(), &0x0102_0304_u32.to_ne_bytes()].concat();
    assert_eq!(stored[..7], expected);
}

#[test]
fn a_narrow_integer_is_last_in_its_slot_and_a_single_first() {
    let floats: String = (20..31).map(|n| format!("f{n}:f32, ")).collect();
    let text = format!(
        "[i0:i32, {}, i9:i32, {floats}f31:f32]\ni40:i32 = int_sub_32(i0, i9)
        f41:f32 = float_sub_32(f20, f31)\nfinish(i40, f41)",
        names(1..9)
    );
    let backend = backend(Features::ALL);
    let case = Case::new(&backend, &text);
    assert_eq!(case.code(Opcode::IntSub), ["s %r12, 20(%r15)"]);
    assert_eq!(case.code(Opcode::FloatSub), ["seb %f15, 8(%r15)"]);
    let singles = (0..12).map(|n| (n as f32).to_bits().into());
    case.compiled.agree(&(0..10).chain(singles).collect::<Vec<_>>());
}

#[test]
fn narrow_arguments_and_results_are_last_in_their_words() {
    #[rustfmt::skip]
    extern "C" fn c(
        _: u8, _: u8, _: u8, _: u8, _: u8, byte: i8, half: u16,
        _: f32, _: f32, _: f32, last: f32, single: f32,
    ) -> f32 {
        f32::from(byte) + f32::from(half) + last * single
    }
    extern "C" fn packed(words: &mut [u64; 2]) -> u32 {
        *words = [words[0] & 0xffff, (2.0 * f32::from_bits(words[1] as u32)).to_bits().into()];
        0
    }
    let backend = backend(Features::ALL);
    let single = |x: f32| u64::from(x.to_bits());
    let text = "call f = c (u8, u8, u8, u8, u8, i8, u16, f32, f32, f32, f32, f32) -> (f32)
        [p0, i1, f2:f32]\nf3 = call(p0, 0, 0, 0, 0, 0, i1, i1, f2, f2, f2, 3.0:f32, f2, descr=f)\nfinish(f3)";
    let case = Case::new(&backend, text);
    assert!(case.mnemonics(Opcode::Call).starts_with("lgbr llghr lgdr srlg ldgr"));
    let outcome = case.compiled.agree(&[c as *const () as u64, 0x1_01ff, single(0.5)]);
    assert_eq!(words(&outcome), [single(511.5)]);

    let text = "call f = packed (i32, f32) -> (i16, f32)\n[p0, i1:i32, f2:f32]
        i3, f4 = call(p0, i1, f2, descr=f)\nfinish(i3, f4)";
    let case = Case::new(&backend, text);
    assert!(case.code(Opcode::Call).ends_with(&["lgh %r12, 14(%r15)", "le %f15, 20(%r15)"]));
    let outcome = case.compiled.run(&[packed as *const () as u64, 0x1_fffe, single(0.5)]);
    assert_eq!(words(&outcome), [-2_i64 as u64, single(1.0)]);
}

#[test]
fn a_condition_goes_straight_to_its_branch() {
    let text = "memory m = u8\n[p0, i1, f2]\ni3 = raw_load(p0, 0, descr=m)\nguard_value(i3, 144) []
        i4 = float_lt(f2, 0.0)\nguard_false(i4) []\ni5 = int_and(i1, 0x30000)\nguard_false(i5) []
        i6 = int_mul_ovf(i1, i1)\nguard_no_overflow() []\nfinish(i6)";
    let backend = backend(Features::ALL);
    let case = Case::new(&backend, text);
    let found =
        [Opcode::GuardValue, Opcode::GuardFalse, Opcode::IntMulOvf, Opcode::GuardNoOverflow];
    assert_eq!(
        found.map(|it| case.mnemonics(it)),
        ["cli jgne", "lzdr cdbr jgl tmlh jgne", "msgrkc", "jgo"]
    );
    for (int, float) in [(3, f64::NAN), (3, -1.0), (1 << 17, 0.0), (1 << 32, 0.0)] {
        case.agree_on_memory(16, &[int, float.to_bits()]);
    }
}

#[test]
fn a_compare_and_branch_takes_small_constants_and_reaches_a_bridge_at_any_distance() {
    let backend = backend(Features::ALL);
    let steps: String =
        (1..6000).map(|n| format!("i{n} = int_xor(i{}, 0x10001)\n", n - 1)).collect();
    let filler = format!("[i0]\n{steps}finish(i5999)");
    let cases = [
        ("int_gt(i0, 127)", "cgij"),
        ("int_gt(i0, 128)", "cghi jgnh"),
        ("int_gt(i0, -128)", "cgij"),
        ("int_gt(i0, -129)", "cghi jgnh"),
        ("uint_gt(i0, 255)", "clgij"),
        ("uint_gt(i0, 256)", "clgfi jgnh"),
        ("int_gt(i0, i1)", "cgrj"),
    ];
    let cases = cases.map(|(comparison, expected)| {
        let text = format!("[i0, i1]\ni2 = {comparison}\nguard_true(i2) [i0]\nfinish(0)");
        let case = Case::new(&backend, &text);
        assert_eq!(case.mnemonics(Opcode::GuardTrue), expected);
        for arg in [-129_i64, -128, -127, 127, 128, 129, 255, 256, 257] {
            case.compiled.agree(&[arg as u64, 128]);
        }
        case
    });
    let bridge = parse("[i0]\ni1 = int_add(i0, 1)\nfinish(i1)");
    for case in [&cases[0], &cases[4], &cases[6]] {
        let (guard, _) = run(&backend, case.compiled.code, &[5, 5]);
        let linkage = Linkage { origin: Some(guard), ..Linkage::default() };
        backend.compile(&bridge.root, &bridge.descrs, linkage).unwrap();
        assert_eq!(run(&backend, case.compiled.code, &[5, 5]).1, [6]);
        // The next bridge is further from its guard.
        Compiled::from_text(&backend, &filler);
    }
}

#[test]
fn accesses_share_a_scaled_index() {
    let text = "memory m = i64 scale=8\n[p0, i1]\ni2 = raw_load(p0, i1, descr=m)
        i3 = int_add(i1, 1)\nraw_store(p0, i3, i2, descr=m)\nfinish()";
    let backend = backend(Features::ALL);
    let case = Case::new(&backend, text);
    assert_eq!([Opcode::Load, Opcode::Store].map(|it| case.mnemonics(it)), ["sllg lg", "stg"]);
    case.agree_on_memory(64, &[-3_i64 as u64]);
}

#[test]
fn blocks_of_any_length_are_copied_and_cleared_without_a_call() {
    let backend = backend(Features::ALL);
    // With every register in use, the pairs have to be made room for.
    let live = names(3..14);
    let case = |operation: &str| {
        let text = format!(
            "[p0, i1, i2, {live}]\np20 = ptr_add(p0, i1)\n{operation}\nfinish(i1, i2, {live})"
        );
        Case::new(&backend, &text)
    };
    let [copy, clear] = ["copy_memory(p20, p0, i2)", "zero_array(p20, 0, i2)"].map(case);
    for (case, template) in [(&copy, "mvc "), (&clear, "xc ")] {
        let all = case.lines(|_| true);
        let count = |start| all.iter().filter(|line| line.starts_with(start)).count();
        assert_eq!(["exrl ", template, "mvcle ", "basr "].map(count), [1, 1, 1, 0]);
    }
    for bytes in [0, 1, 17, 255, 256, 257, 2048, 2049, 9000] {
        let fixed = ["copy_memory(p20, p0, N)", "zero_array(p20, 0, N)"];
        let [fixed_copy, fixed_clear] = fixed.map(|it| case(&it.replace('N', &bytes.to_string())));
        assert_eq!(
            fixed_copy.mnemonics(Opcode::CopyMemory).ends_with("mvc"),
            (17..=256).contains(&bytes)
        );
        assert_eq!(
            fixed_clear.mnemonics(Opcode::ZeroArray).contains("xc"),
            (17..=2048).contains(&bytes)
        );
        for distance in [-bytes, -1, 0, 1, 9, bytes - 1, bytes] {
            let args: Vec<u64> =
                [distance, bytes].into_iter().chain(3..14).map(|it: i64| it as u64).collect();
            for case in [&copy, &clear, &fixed_copy, &fixed_clear] {
                case.agree_on_memory(18_100, &args);
            }
        }
    }
}
