//! Trace text prints and parses back, and bad text names its line and its fault.

use holloway_ir::text::{Module, Placeholders, parse, print};

fn module(text: &str) -> Module {
    parse(text, &mut Placeholders::default()).unwrap_or_else(|error| panic!("{error}\n{text}"))
}

const CANONICAL: &str = "\
buffer tape = 64
memory d0 = u8 offset=-1 class=1.2
memory d1 = f32 scale=4
call d2 = packed (i64, f64) -> (i32, ref) reads=[1.2] writes=[] panics
call d3 = c_errno (u8) -> (f64) elidable

[i0, i1:i32, f2, f3:f32, p4]
i5 = int_add_ovf(i0, -9223372036854775808)
guard_no_overflow() [i0, 7:i32, nan, -0.0:f32, null]
i6:i32 = int_lt_32(i1, -5)
guard_value(i6, 1:i32, exit=9) []
i7 = raw_load_i(@tape+3, i0, descr=d0)
f8:f32 = raw_load_f(p4, 0, descr=d1)
f9 = float_mul_32(f8, 0.1)
f10 = float_add(f2, nan.0xfff8000000000001)
i11, p12 = call_i(@first, i7, 1e100, descr=d2)
guard_no_exception() [i0]
f13, i14 = call_f(@second, 255, descr=d3)
i15, p16 = label(i5, p12)
deferred i17 = int_add(i15, 1)
deferred s18 = raw_store(p16, i17, 0, descr=d0)
guard_true(i15) [i17] {s18}
jump(0, p16)

bridge 3 [i0]
p1 = same_as_r(@tape)
jump(i0, p1, target=label)
";

const WITH_A_HEAP: &str = "\
object node = 24 traced=[8:u8, 16:ref] cleared has_class
object d1 = 8 items=16 length=0 traced_items young
instance first = node old
instance frame = d1 length=3
object d0 = 8 header=0x40 special
memory d2 = ref scale=16 offset=16 traced
call d3 = compiled (ref) -> (i64) panics collects

[p0]
p1 = new(descr=node)
p2 = new(descr=d0)
guard_gc_type(p0, @node) [@first]
raw_store(@frame, 1, p1, descr=d2)
i3 = call_i(1, @frame+56, descr=d3)
guard_no_exception() []
finish(@node:i64)

trace 1 [p0]
guard_nonnull(p0) []
finish(1)

bridge 2 []
jump(@first)
";

const FUNCTIONS: &str = "\
memory d0 = i64
call d1 = compiled (i32) -> (f32) panics collects

function [i0, p1]
deferred s2 = raw_store(p1, 0, i0, descr=d0)
goto b1(i0, 0.5:f32)

block b1 [i3, f4:f32]
i5:i32 = int_lt(i3, 10)
branch(i5) b2, b3(f4)

block b2
guard_true(i3) [i3] {s2}
f6:f32 = call_f(1, i5, descr=d1)
guard_no_exception() []
switch(i5) -1: b1(1, f6), 7: b1(i3, f4), else: b3(f6)

block b3 [f7:f32] cold
finish(f7)

bridge 0 [i0]
jump(i0, null)

function 1 [i0:i32]
finish(1.0:f32)

trace 2 []
finish()
";

#[test]
fn canonical_text_prints_as_it_was_written() {
    assert_eq!(print(&module(CANONICAL)), CANONICAL);
    assert_eq!(print(&module(WITH_A_HEAP)), WITH_A_HEAP);
    assert_eq!(print(&module(FUNCTIONS)), FUNCTIONS);
}

#[test]
fn line_ends_marks_comments_and_spacing_change_nothing() {
    for text in [CANONICAL, FUNCTIONS] {
        let spaced = text.replace(", ", " ,\t").replace("block ", "\tblock\t").replace(": ", " :");
        let saved = format!("\u{feff}# caf\u{e9}\n{}", spaced.replace('\n', " # x\r\n"));
        assert_eq!(print(&module(&saved)), text);
        assert_eq!(print(&module(text.replace('\n', "\r\n").trim_end())), text);
    }
}

#[test]
fn blocks_stand_in_any_order_and_guards_are_numbered_as_they_stand() {
    let text = "function 0 [i0]\ngoto first()\n\
        block unused\nguard_true(i1) []\ngoto second(0)\n\
        block second [i2:i32]\nguard_true(i1) []\ni3 = same_as(i1)\nfinish(i3)\n\
        block first []\ni1 = int_truncate(i0)\nguard_false(i1) []\n\
        switch(i1) 0xffffffff: second(1), else: second(i1)";
    let expected = "function [i0]\ngoto b1\n\n\
        block b1\ni1 = int_truncate(i0)\nguard_false(i1, exit=2) []\n\
        switch(i1) -1: b2(1:i32), else: b2(i1)\n\n\
        block b2 [i2:i32]\nguard_true(i1) []\ni3 = same_as_i(i1)\nfinish(i3)\n";
    assert_eq!(print(&module(text)), expected);
}

#[test]
fn a_value_may_be_called_function() {
    assert!(!module("[f0]\nfunction = float_neg(f0)\nfinish(function)").root.is_function());
}

#[test]
fn a_malformed_function_names_its_line_block_and_value() {
    // Each follows `function [i0, f1]`, with a semicolon for a line's end.
    let cases = [
        ("", "line 1: block `entry`: must end with goto, branch, switch or finish"),
        ("goto a; block a; i2 = int_neg(i0); block b; finish()", "line 4: block `a`: must end"),
        ("finish(); finish()", "line 3: block `entry`: expected another block"),
        ("goto a", "line 2: block `entry`: block `a` is not defined"),
        ("goto a; block a; goto a; block a", "line 5: block `a` is defined twice"),
        ("goto entry(i0, f1)", "line 2: block `entry`: goto: no edge may lead to the entry"),
        ("goto a(1); block a [i0]; finish()", "line 3: `i0` is defined twice"),
        ("goto a; block a; finish(i7)", "line 4: block `a`: `i7` is not defined"),
        ("i2 = int_neg(i2); finish()", "line 2: block `entry`: `i2` is used before its definition"),
        (
            "branch(i0) a, b; block a; i2 = int_neg(i0); goto b; block b; finish(i2)",
            "line 7: block `b`: finish: `i2` is defined in block `a`, which does not dominate this use",
        ),
        (
            "branch(i0) a(1), b; block b; guard_true(i0) [i2]; finish(); block a [i2]; goto b",
            "line 4: block `b`: `i2` is defined in block `a`, which does not dominate this use",
        ),
        (
            "goto a(i0); block a; finish()",
            "line 2: block `entry`: goto: block `a` takes 0 arguments, but is given 1",
        ),
        (
            "branch(i0) a(i0), a(f1); block a [i2]; finish()",
            "line 2: block `entry`: branch: argument 1 for block `a`, `f1`, is f64, but i64 is expected",
        ),
        (
            "goto a; block a; i2 = int_add(i0, f1); finish()",
            "line 4: block `a`: int_add: operand 2, `f1`, cannot be f64",
        ),
        (
            "branch(f1) a, a; block a; goto a",
            "line 2: block `entry`: branch: operand 1, `f1`, cannot",
        ),
        (
            "switch(i0) 1: a, 0x1: a, else: a; block a; goto a",
            "line 2: block `entry`: switch: has case 1 twice",
        ),
        ("switch(i0) 1: a", "line 2: block `entry`: expected `,` and a case, or `, else:`"),
        (
            "switch(0:i32) 4294967296: a, else: a; block a; goto a",
            "line 2: block `entry`: `4294967296` is not",
        ),
        ("branch(i0) a", "line 2: block `entry`: expected `,`"),
        ("jump(i0, f1)", "line 2: block `entry`: a function has no jump"),
        (
            "finish(); block a; i2 = int_neg(); finish()",
            "line 4: block `a`: int_neg: expected 1 operands",
        ),
        (
            "i2 = int_add_ovf(i0, 1); goto a; block a; guard_overflow() []; finish()",
            "line 5: block `a`: guard_overflow: must directly follow",
        ),
        (
            "deferred i2 = int_neg(i0); goto a(i2); block a [i3]; finish()",
            "line 3: block `entry`: goto: uses a deferred",
        ),
        (
            "finish(); block a; guard_true(i0) []; finish(); bridge 0 []",
            "line 6: there is no exit 0",
        ),
        ("guard_true(i0) []; finish(); bridge 0 []; goto a", "line 5: a trace has no `goto`"),
        ("guard_true(i0) []; finish(); bridge 0 []; jump(1)", "line 5: jump: expected 2 values"),
    ];
    for (body, expected) in cases {
        let text = format!("function [i0, f1]\n{}", body.replace("; ", "\n"));
        let error = parse(&text, &mut Placeholders::default()).expect_err(body).to_string();
        assert!(error.starts_with(expected), "{body:?} gave {error:?}");
    }
}

#[test]
fn pypys_form_of_label_renames_its_values() {
    let text = "[i0]\nlabel(i0, descr=<Token0>)\ni1 = int_add(i0, 1)\njump(i1)";
    assert_eq!(print(&module(text)), "[i0]\ni1 = label(i0)\ni2 = int_add(i1, 1)\njump(i2)\n");
}

#[test]
fn pypys_integer_operations_and_guards_parse() {
    let binary = "int_add int_sub int_mul int_and int_or int_xor int_lshift int_rshift uint_rshift \
        uint_mul_high int_signext int_floordiv int_mod uint_floordiv int_lt int_le int_eq int_ne int_gt \
        int_ge uint_lt uint_le uint_gt uint_ge int_add_ovf int_sub_ovf int_mul_ovf";
    let unary = "int_neg int_invert int_is_zero int_is_true int_force_ge_zero same_as_i";
    let guards = "guard_true(i0) guard_false(i0) guard_value(i0,3) guard_nonnull(p0) guard_isnull(p0) \
        guard_class(p0,8) guard_nonnull_class(p0,8) guard_subclass(p0,8) guard_gc_type(p0,1) \
        guard_is_object(p0) guard_not_forced() guard_not_forced_2() guard_not_invalidated() \
        guard_future_condition() guard_always_fails() guard_overflow() guard_no_overflow()";
    let lines = (binary.split_whitespace().map(|name| format!("i2 = {name}(i0, 2)")))
        .chain(unary.split_whitespace().map(|name| format!("i2 = {name}(i0)")))
        .chain(guards.split_whitespace().map(|guard| format!("{guard} []")));
    for line in lines {
        let printed =
            print(&module(&format!("[i0, p0]\ni1 = int_add_ovf(i0, 1)\n{line}\nfinish()")));
        let name = line.split('(').next().unwrap().trim_start_matches("i2 = ");
        assert!(printed.lines().nth(2).unwrap().contains(&format!("{name}(")), "{printed}");
    }
}

#[test]
fn bad_text_names_its_line_and_fault() {
    let cases = [
        ("", "line 1: expected a trace"),
        ("i0 = int_add(1, 2)", "line 1: expected the inputs"),
        ("[i0]", "line 1: a trace must end with jump or finish"),
        ("[]", "line 1: a trace must end with jump or finish"),
        ("[i0, i0]", "line 1: `i0` is defined twice"),
        ("[x]", "line 1: `x` cannot name a value"),
        ("[i0]\ni1 = int_frob(i0)", "line 2: unknown operation `int_frob`"),
        ("[i0]\n\ni1 = int_add(i0, i9)", "line 3: `i9` is not defined"),
        ("[i0]\ni1 = int_add(i0\nfinish()", "line 2: expected `,` or `)`"),
        ("[i0]\ni1 = int_add(i0)\nfinish()", "line 2: int_add: expected 2 operands, found 1"),
        ("[i0]\nint_add(i0, 1)\nfinish()", "line 2: int_add: its result needs a name"),
        ("[i0, f1]\ni2 = int_add(i0, f1)\nfinish()", "line 2: int_add: operand 2 cannot be f64"),
        ("[i0:i32]\ni1 = int_add(i0, 1)", "line 2: int_add takes i64, not i32"),
        ("[i0]\nf1 = int_add(i0, 1)", "line 2: `f1` is i64, so its name must start with i"),
        ("[i0]\ni1 = int_add(i0, 1.5)", "line 2: `1.5` is not a valid i64"),
        ("[]\nfinish(18446744073709551616)", "line 2: `18446744073709551616` is not a valid i64"),
        ("[i0]\nguard_true(i0)\nfinish()", "line 2: guard_true: expected the values of its exit"),
        ("[i0]\nguard_overflow() []\nfinish()", "line 2: guard_overflow: must directly follow"),
        ("[i0]\ni1 = int_signext(i0, i0)\nfinish()", "line 2: int_signext: the count of bytes"),
        ("[i0]\njump(i0, i0)", "line 2: jump: expected 1 values, found 2"),
        ("[i0, f1]\njump(f1, i0)", "line 2: jump: value 1 is f64, but i64 is expected"),
        ("[i0]\nfinish()\nfinish()", "line 2: finish: must be the last operation"),
        ("[i0, i1]\nlabel(i0)\njump(i1)", "line 3: jump: uses a value that was not passed"),
        (
            "[i0]\ni1 = raw_load_i(i0, 0)\nfinish()",
            "line 2: raw_load: expected a memory descriptor",
        ),
        ("[i0]\ni1 = raw_load_i(i0, 0, descr=d)", "line 2: `d` is not a declared descriptor"),
        ("call d = packed () panics\n[]\ncall_n(@f, descr=d)\nfinish()", "line 3: call: may panic"),
        ("object a = 8 items=8 length=0\ninstance b = a length=9999999999", "line 2: buffers may"),
        ("object a = 8 header=8\ninstance b = a", "line 2: `a` is not an object declared without"),
        ("object a = 8\ninstance b = a length=1", "line 2: expected the end of the line"),
        ("object a = 8 young\ninstance b = a old", "line 2: `a` stays young"),
        ("object a = 8 header=8 young", "line 1: `has_class` and `young` describe a header"),
        ("object a = 3 has_class", "line 1: a field lies past"),
        ("buffer a = 8\nobject a = 8", "line 2: `a` is declared twice"),
        ("[]\nfinish()\ntrace 2 []", "line 3: roots are numbered in order, so this is number 1"),
        (
            "[]\nguard_true(1) []\nfinish()\ntrace 1 []\nfinish()\nbridge 0 []",
            "line 6: there is no exit",
        ),
        ("buffer b = 99999999999", "line 1: buffers may take"),
        ("[i0]\nfinish()\nbridge 0 []", "line 3: there is no exit 0"),
        ("[i0]\nguard_true(i0) [i0]\nfinish()\nbridge 0 [f0]", "line 4: the inputs do not match"),
    ];
    for (text, expected) in cases {
        let error = parse(text, &mut Placeholders::default()).expect_err(text).to_string();
        assert!(error.starts_with(expected), "{text:?} gave {error:?}");
    }
}

#[test]
fn damaged_text_is_refused_or_prints_to_a_fixed_point() {
    let cuts = |text: &'static str| (0..text.len()).map(move |cut| (text, cut));
    for (text, cut) in cuts(CANONICAL).chain(cuts(WITH_A_HEAP)).chain(cuts(FUNCTIONS)) {
        for length in [1, 4, 11] {
            let damaged = [&text[..cut], text.get(cut + length..).unwrap_or("")].concat();
            if let Ok(accepted) = parse(&damaged, &mut Placeholders::default()) {
                let printed = print(&accepted);
                assert_eq!(print(&module(&printed)), printed);
            }
        }
    }
}
