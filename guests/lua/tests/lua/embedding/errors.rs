use std::num::ParseIntError;
use std::thread;

use holloway_lua::ErrorKind::{External, Runtime};
use holloway_lua::{Error, Function, IntoLua, Lua, Result, Table, Value};

use super::{assert_fails, define, eval, run, stressed};

const FAILING: &str = "function inner() error('no') end\nfunction outer() inner() end";
const TRACEBACK: &str = "stack traceback:
\t[C]: in function 'error'
\ttest:1: in function 'inner'
\ttest:2: in function 'outer'";

#[test]
fn an_error_has_the_traceback_of_where_it_arose() {
    stressed(|lua| {
        run(lua, FAILING)?;
        let outer: Function = lua.globals().get("outer")?;
        assert_eq!(
            outer.call::<()>(()).unwrap_err().to_string(),
            format!("test:1: no\n{TRACEBACK}")
        );
        assert_eq!(
            lua.create_thread(outer)?.resume::<()>(()).unwrap_err().traceback(),
            Some(TRACEBACK)
        );

        define(lua, "call", |_, function: Function| function.call::<()>(()))?;
        let expected =
            format!("test:1: no\n{TRACEBACK}\n\t[C]: in function 'call'\n\ttest:1: in main chunk");
        assert_eq!(run(lua, "call(outer)").unwrap_err().to_string(), expected);
        Ok(())
    });
}

#[test]
fn an_external_error_survives_a_trip_through_lua() {
    stressed(|lua| {
        define(lua, "parse", |_, text: String| text.parse::<i32>().map_err(Error::external))?;
        let rethrow = "local _, first = pcall(parse, 'x'); pcall(parse, '')
                       assert(tostring(first) == 'invalid digit found in string')
                       assert('<' .. first .. '>' == '<invalid digit found in string>')
                       error(first)";
        for source in ["parse('x')", "coroutine.wrap(parse)('x')", rethrow] {
            let error = run(lua, source).unwrap_err();
            assert_eq!(error.downcast_ref::<ParseIntError>(), "x".parse::<i32>().err().as_ref());
            assert!(error.kind() == External && error.traceback().is_some());
        }
        assert_eq!(eval::<(bool, Error)>(lua, "pcall(parse, '')")?.1.kind(), External);
        Ok(())
    });
}

#[test]
fn a_raised_value_survives_a_trip_through_rust() {
    stressed(|lua| {
        define(lua, "call", |_, function: Function| function.call::<()>(()))?;
        run(
            lua,
            r"for _, value in ipairs { {}, 7, 'text', '\xff', false, print } do
                assert(select(2, pcall(call, function() error(value, 0) end)) == value)
              end",
        )?;
        let error = run(lua, "error { code = 7 }").unwrap_err();
        assert_eq!(error.message(), "(error object is a table value)");
        lua.gc_collect()?;
        let Value::Table(table) = error.into_lua(lua)? else { panic!("a table was raised") };
        assert_eq!(table.get::<i32>("code")?, 7);
        Ok(())
    });
}

#[test]
fn messages_come_from_tostring_or_get_a_position() -> Result<()> {
    let lua = Lua::new();
    let raise = |body| {
        run(
            &lua,
            &format!("error(setmetatable({{}}, {{ __tostring = function(self) {body} end }}))"),
        )
    };
    assert_fails(raise("return 'mine'"), Runtime, "mine");
    assert_fails(raise("error(self)"), Runtime, "(error object is a table value)");
    define(&lua, "refuse", |_, ()| Err::<(), _>(Error::runtime("no")))?;
    assert_eq!(eval::<String>(&lua, "select(2, pcall(function()\nrefuse() end))")?, "test:2: no");
    Ok(())
}

#[test]
fn an_error_that_is_dropped_on_another_thread_lets_go_of_its_value() -> Result<()> {
    let lua = Lua::new();
    let weak: Table = eval(&lua, "setmetatable({}, { __mode = 'v' })")?;
    let error =
        lua.load("local weak = ...; weak[1] = {}; error(weak[1])").call::<()>(&weak).unwrap_err();
    lua.gc_collect()?;
    assert!(weak.contains_key(1)?);
    let elsewhere = thread::spawn(|| error.into_lua(&Lua::new()).unwrap().type_name());
    assert_eq!(elsewhere.join().unwrap(), "string");
    lua.gc_collect()?;
    assert!(!weak.contains_key(1)?);
    Ok(())
}
