//! Each message here is what `lua5.4` gives.

use holloway_lua_compiler::short_source;

use crate::error_of;

#[track_caller]
fn check(cases: &[(&str, &str)]) {
    for (source, message) in cases {
        assert_eq!(error_of(source), format!("test:{message}"), "{source}");
    }
}

#[test]
fn bad_tokens() {
    check(&[
        ("x = [==[a\n]=]", "2: unfinished long string (starting at line 1) near <eof>"),
        ("--[[\r\n\n\r", "3: unfinished long comment (starting at line 1) near <eof>"),
        ("x = [=a", "1: invalid long string delimiter near '[='"),
        ("x = 'a\\65\nb'", "1: unfinished string near ''aA'"),
        ("x = 'a\\", "1: unfinished string near <eof>"),
        ("x = 1e+", "1: malformed number near '1e+'"),
        ("x = 1..2", "1: malformed number near '1..2'"),
        ("x = 3x_y", "1: malformed number near '3x'"),
        ("x = '\\4001'", "1: decimal escape too large near ''\\4001'"),
        ("x = '\\u{80000000}'", "1: UTF-8 value too large near ''\\u{80000000'"),
        ("x = '\\q'", "1: invalid escape sequence near ''\\q'"),
        ("x = '\\x1g'", "1: hexadecimal digit expected near ''\\x1g'"),
        ("x = '\\u1'", "1: missing '{' near ''\\u1'"),
        ("x = '\\u{1x'", "1: missing '}' near ''\\u{1x'"),
        ("x = \u{7f}", "1: unexpected symbol near '<\\127>'"),
        ("a\0b", "1: syntax error"),
    ]);
}

#[test]
fn bad_grammar() {
    check(&[
        ("return 1 [=[\na\r\nb]=]", "3: <eof> expected near '[=[a\nb]=]'"),
        ("if x then\nuntil", "2: 'end' expected (to close 'if' at line 1) near 'until'"),
        ("x = {a = 1 b}", "1: '}' expected near 'b'"),
        ("local 0x10", "1: <name> expected near '0x10'"),
        ("for a b", "1: '=' or 'in' expected near 'b'"),
        ("a:b 1", "1: function arguments expected near '1'"),
        ("function f(a,) end", "1: <name> or '...' expected near ')'"),
        ("function f() return ... end", "1: cannot use '...' outside a vararg function near '...'"),
        ("(a.b) = 1", "1: syntax error near '='"),
        ("a() = 1", "1: syntax error near '='"),
        ("(f())", "1: syntax error near <eof>"),
        ("a, b", "1: '=' expected near <eof>"),
    ]);
}

#[test]
fn bad_scopes() {
    check(&[
        ("while x do local function f() break end end", "1: break outside loop at line 1"),
        ("goto x\ndo ::x:: end\n", "3: no visible label 'x' for <goto> at line 1"),
        (
            "goto x; local a <const> = 1; ::x:: f()",
            "1: <goto x> at line 1 jumps into the scope of local 'a'",
        ),
        ("::x::\ndo ::x:: end", "2: label 'x' already defined on line 1"),
        ("local x <final>", "1: unknown attribute 'final'"),
        ("local x <close>, y <close>", "1: multiple to-be-closed variables in local list"),
        ("local x <const> = 1; function x() end", "1: attempt to assign to const variable 'x'"),
        (
            "local x <close>; function f() return function() x = 1 end end",
            "1: attempt to assign to const variable 'x'",
        ),
    ]);
}

#[test]
fn the_names_of_chunks_are_cut_short() {
    let short = |name: &str| String::from_utf8(short_source(name.as_bytes())).unwrap();
    let run = |count| "x".repeat(count);
    assert_eq!(short(&format!("={}y", run(59))), run(59));
    assert_eq!(short(&format!("@{}", run(59))), run(59));
    assert_eq!(short(&format!("@{}y", run(59))), format!("...{}y", run(55)));
    assert_eq!(short(&run(44)), format!("[string \"{}\"]", run(44)));
    assert_eq!(short(&run(45)), format!("[string \"{}...\"]", run(45)));
    assert_eq!(short("a\nb"), "[string \"a...\"]");
}
