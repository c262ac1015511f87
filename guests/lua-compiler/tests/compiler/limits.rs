//! Sources that are long or deep. A test's thread has a stack of 2 MB.

use holloway_lua_compiler::{Op, compile};

use crate::{compiled, error_of};

fn list(prefix: &str, count: usize, separator: &str) -> String {
    (0..count).map(|index| format!("{prefix}{index}")).collect::<Vec<_>>().join(separator)
}

#[test]
fn chains_take_neither_stack_nor_registers() {
    for (start, link, end) in [
        ("return a", "+a", ""),
        ("return a", ".b", ""),
        ("a", "()", ""),
        ("a", ":m()[a]", "=1"),
        ("return a", "<a", ""),
        ("return a", " or a and a", ""),
        ("if a", " and a", " then end"),
        ("while a do if a then\n", "elseif a then a()\n", "end end"),
        ("return {", "a,", "}"),
    ] {
        let function = compiled(&format!("{start}{}{end}", link.repeat(10_000)));
        assert!(function.ops.len() > 10_000 && function.frame_size <= 53, "{link}");
    }
}

#[test]
fn nesting_is_bounded() {
    for (start, open, middle, close) in [
        ("return ", "(", "a", ")"),
        ("return ", "{", "", "}"),
        ("return ", "a or a and a < a + -(", "a", ").b"),
        ("return ", "not ", "a", ""),
        ("return ", "a[", "a", "]"),
        ("return ", "a(", "a", ")"),
        ("return ", "a..", "a", ""),
        ("a", ",a", "=1", ""),
        ("", "do ", "", " end"),
        ("", "if a then ", "", " end"),
        ("", "repeat ", "", " until a"),
        ("", "function a() ", "a()", " end"),
        ("", "local function a() ", "", " end"),
        ("", "a = function() ", "", " end"),
    ] {
        let nest = |depth| format!("{start}{}{middle}{}", open.repeat(depth), close.repeat(depth));
        let depths: Vec<_> = (0..=201).collect();
        let first_refused =
            depths.partition_point(|&depth| compile(nest(depth).as_bytes(), b"").is_ok());
        assert!(first_refused > 30, "{open}");
        compiled(&nest(first_refused - 1));
        assert_eq!(error_of(&nest(first_refused)), "C stack overflow");
        assert_eq!(error_of(&nest(10_000)), "C stack overflow");
    }
}

#[test]
fn a_function_has_200_locals() {
    compiled(&format!(
        "return function({0}, ...) return function() return {0} end end",
        list("a", 200, ",")
    ));
    assert_eq!(
        error_of(&format!("\nlocal function f({}) end", list("a", 201, ","))),
        "test:2: too many local variables (limit is 200) in function at line 2 near ')'"
    );
    assert_eq!(
        error_of(&format!("local {}; for k in a do end", list("a", 196, ","))),
        "test:1: too many local variables (limit is 200) in main function near 'in'"
    );
}

#[test]
fn a_function_has_255_upvalues() {
    let source = |count: usize| {
        let (outer, inner) = (list("a", 150, ","), list("b", count - 150, ","));
        let sum = format!("{outer},{inner}").replace(',', "+");
        format!(
            "local {outer} return function() local {inner}\nreturn function() return {sum} end end"
        )
    };
    assert_eq!(compiled(&source(255)).children[0].children[0].captures.len(), 255);
    assert_eq!(
        error_of(&source(256)),
        "test:2: too many upvalues (limit is 255) in function at line 2 near 'end'"
    );
}

#[test]
fn a_function_has_254_registers() {
    assert_eq!(compiled(&format!("f({})", list("", 253, ","))).frame_size, 256);
    for count in 254..520 {
        let error = error_of(&format!("\nf({}, {{a, a:b(a..a)}}, ...)", list("", count, ",")));
        assert_eq!(
            error,
            format!(
                "test:2: function or expression needs too many registers near {}",
                if count == 254 { "'{'" } else { "'254'" }
            )
        );
    }
}

#[test]
fn a_far_constant_is_compared_in_a_register() {
    let function = compiled(&format!("local a = {{{}}} if a == 0.5 then end", list("", 256, ",")));
    assert!(function.ops.iter().any(|op| matches!(op, Op::JumpIfEqual { .. })));
}
