//! What messages call the function of a source's last call.

use holloway_lua_compiler::{Function, Op, dump, undump};

use crate::compiled;

fn callee_in(function: &Function) -> String {
    let function = function.children.first().map_or(function, |child| child);
    let mut calls = function.ops.iter().enumerate().rev();
    let (pc, base) = calls
        .find_map(|(pc, op)| if let Op::Call { base, .. } = op { Some((pc, *base)) } else { None })
        .unwrap();
    function
        .name_of(pc, base)
        .map_or(String::new(), |name| format!("{} {}", name.kind, name.text.escape_ascii()))
}

#[test]
fn callees_have_names() {
    for (source, name, stripped_name) in [
        ("local a; a()", "local a", ""),
        ("local a = b; a(1)", "local a", "field b"),
        ("local a; function f() a() end", "upvalue a", "upvalue ?"),
        ("function f(a) a(function() return a end) end", "local a", ""),
        ("a(b and c)", "global a", "field a"),
        ("local _ENV = {}; a()", "global a", "field a"),
        ("_ENV[k]()", "global ?", "field ?"),
        ("a._ENV.b()", "field b", "field b"),
        ("a[1]()", "field integer index", "field integer index"),
        ("a[256]()", "field ?", "field ?"),
        ("a:b()", "method b", "method b"),
        ("('a')()", "constant a", "constant a"),
        ("if a then else b() end", "global b", "field b"),
        ("(a or b)()", "", ""),
        ("a()()", "", ""),
        ("(a .. b)()", "", ""),
    ] {
        let function = compiled(source);
        assert_eq!(callee_in(&function), name, "{source}");
        assert_eq!(
            callee_in(&undump(&dump(&function, true), b"").unwrap()),
            stripped_name,
            "{source}"
        );
    }
}
