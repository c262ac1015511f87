use std::collections::{BTreeMap, HashMap};

use holloway_lua::ErrorKind::{Conversion, Runtime, Syntax};
use holloway_lua::{
    FromLua, Function, IntoLua, Lua, LuaOptions, MultiValue, Result, StdLib, Table, Value, Variadic,
};

use super::{assert_fails, eval, run, stressed};

#[test]
fn numbers_convert_exactly_or_not_at_all() -> Result<()> {
    let lua = Lua::new();
    assert_eq!(eval::<(u8, i64, f64, i32)>(&lua, "255, 2^53, 3, '0x10'")?, (255, 1 << 53, 3.0, 16));
    assert_eq!(
        eval::<(i128, f32)>(&lua, "math.mininteger, 1/0")?,
        (i64::MIN.into(), f32::INFINITY)
    );
    assert_fails(eval::<u8>(&lua, "256"), Conversion, "256 is out of range for u8");
    assert_fails(eval::<usize>(&lua, "-1"), Conversion, "-1 is out of range for usize");
    assert_fails(eval::<f32>(&lua, "1e300"), Conversion, "1e300 is out of range for f32");
    for inexact in ["1.5", "2^63", "0/0"] {
        assert_fails(
            eval::<i64>(&lua, inexact),
            Conversion,
            "number has no integer representation",
        );
    }
    assert_fails(eval::<f64>(&lua, "'x'"), Conversion, "number expected, got string");
    assert_fails(
        u64::MAX.into_lua(&lua),
        Conversion,
        "18446744073709551615 is out of range for a Lua integer",
    );
    assert_eq!(Value::Integer(1), Value::Number(1.0));
    assert_ne!(Value::Integer(i64::MAX), Value::Number(i64::MAX as f64));
    Ok(())
}

#[test]
fn strings_are_bytes_that_stay_put_while_they_are_borrowed() {
    stressed(|lua| {
        for length in [0, 1, 100, 10_000] {
            let expected: Vec<u8> = (0..length).map(|index| index as u8).collect();
            let string = lua.create_string(&expected)?;
            let bytes = string.as_bytes();
            lua.gc_collect()?;
            run(lua, "local _ = ('x'):rep(20000)")?;
            assert_eq!(bytes, expected);
            assert_eq!(lua.load("return #...").call::<usize>(&string)?, length);
        }
        assert_eq!(eval::<(String, Box<str>)>(lua, "'é', 1.0")?, ("é".to_owned(), "1.0".into()));
        assert_fails(eval::<String>(lua, r"'\xff'"), Conversion, "string is not valid UTF-8");
        assert_fails(eval::<String>(lua, "nil"), Conversion, "string expected, got nil");
        assert_eq!(format!("{:?}", eval::<Value>(lua, r"'a\xff'")?), r#"String(b"a\xff")"#);
        Ok(())
    });
}

#[test]
fn collections_make_a_round_trip() {
    stressed(|lua| {
        let same: Function = eval(lua, "function(...) return ... end")?;
        let lists: Vec<Vec<String>> =
            (0..9).map(|n| (0..n).map(|m| format!("item {m}")).collect()).collect();
        assert_eq!(same.call::<Vec<Vec<String>>>(lists.clone())?, lists);
        let map = HashMap::from([("a".to_owned(), [1, 2]), ("b".to_owned(), [3, 4])]);
        assert_eq!(same.call::<HashMap<String, [u8; 2]>>(map.clone())?, map);
        let tree = BTreeMap::from([(1, true), (7, false)]);
        assert_eq!(same.call::<BTreeMap<i64, bool>>(tree.clone())?, tree);
        assert_eq!(
            same.call::<(Option<i32>, Option<i32>, bool)>((None::<i32>, 2))?,
            (None, Some(2), false)
        );
        assert_fails(same.call::<[i32; 2]>(&[1, 2, 3][..]), Conversion, "2 items expected, got 3");
        assert_eq!(same.call::<MultiValue>((Value::Nil, Value::Nil))?.len(), 2);
        Ok(())
    });
}

#[test]
fn values_survive_conversions_that_collect() {
    #[derive(Debug, PartialEq)]
    struct Collecting(String);

    impl IntoLua for Collecting {
        fn into_lua(self, lua: &Lua) -> Result<Value> {
            lua.gc_collect()?;
            vec![self.0].into_lua(lua)
        }
    }

    impl FromLua for Collecting {
        fn from_lua(value: Value, lua: &Lua) -> Result<Collecting> {
            lua.gc_collect()?;
            Table::from_lua(value, lua)?.get(1).map(Collecting)
        }
    }

    stressed(|lua| {
        let many =
            || (0..12).map(|index| Collecting(format!("text {index}"))).collect::<Variadic<_>>();
        let same = lua.create_function(|_, values: Variadic<Collecting>| Ok(values))?;
        assert_eq!(same.call::<Variadic<Collecting>>(many())?, many());
        Ok(())
    });
}

#[test]
fn tables_heed_metamethods_unless_the_access_is_raw() {
    stressed(|lua| {
        let table = lua.create_sequence_from(["a", "b"])?;
        let metatable: Table = eval(
            lua,
            "{ __index = function(_, key) return key end, __len = function() return 9 end,
               __newindex = function(t, key, value) rawset(t, key, value .. '!') end }",
        )?;
        table.set_metatable(Some(metatable.clone()))?;
        assert_eq!(table.metatable()?, Some(metatable));
        assert_eq!((table.get("x")?, table.raw_get("x")?), (Some("x".to_owned()), None::<String>));
        assert_eq!((table.len()?, table.raw_len()?), (9, 2));
        table.push("c")?;
        table.raw_set(20, "d")?;
        let pairs: BTreeMap<i64, String> = table.pairs().collect::<Result<_>>()?;
        assert_eq!(format!("{pairs:?}"), r#"{1: "a", 2: "b", 10: "c!", 20: "d"}"#);
        assert_eq!(table.sequence_values().collect::<Result<Vec<String>>>()?, ["a", "b"]);
        table.set_metatable(None)?;
        assert!(!table.contains_key("x")?);
        assert_fails(table.set(Value::Nil, 1), Runtime, "table index is nil");
        assert_fails(table.raw_set(f64::NAN, 1), Runtime, "table index is NaN");
        Ok(())
    });
}

#[test]
fn a_table_can_be_emptied_while_it_is_walked() {
    stressed(|lua| {
        let table: Table = eval(lua, "{ 1, 2, x = 3, y = 4, [{}] = 5, [1.5] = 6 }")?;
        let mut sum = 0;
        for pair in table.pairs::<Value, i64>() {
            let (key, value) = pair?;
            table.set(key, Value::Nil)?;
            sum += value;
        }
        assert_eq!((sum, table.pairs::<Value, Value>().count()), (21, 0));
        Ok(())
    });
}

#[test]
fn chunks_have_names_environments_and_arguments() -> Result<()> {
    let lua = Lua::new();
    assert_eq!(lua.load("local x = 2; return x * 3").eval::<i32>()?, 6);
    assert_eq!(lua.load("local a, b = ...; return b, a").call::<(i32, i32)>((1, 2))?, (2, 1));
    let environment = lua.create_table_from([("x", 1)])?;
    lua.load("y = x + 1").set_environment(environment.clone()).exec()?;
    assert_eq!((environment.get("y")?, lua.globals().get("y")?), (Some(2), None::<i32>));
    assert_fails(
        lua.load("x =").set_name("@a.lua").exec(),
        Syntax,
        "a.lua:1: unexpected symbol near <eof>",
    );
    assert_fails(lua.load("error('no')").eval::<()>(), Runtime, r#"[string "error('no')"]:1: no"#);
    Ok(())
}

#[test]
fn a_state_has_the_libraries_that_it_asks_for() -> Result<()> {
    let present = |lua: Lua| {
        let names =
            "coroutine table string utf8 math io dofile loadfile os package require debug pcall"
                .split(' ');
        names
            .filter(|&name| lua.globals().contains_key(name).unwrap())
            .collect::<Vec<_>>()
            .join(" ")
    };
    let with = |libraries| Lua::new_with(libraries, LuaOptions::new()).map(present);
    assert_eq!(with(StdLib::NONE)?, "pcall");
    assert_eq!(with(StdLib::MATH | StdLib::IO)?, "math io dofile loadfile pcall");
    assert_eq!(
        with(StdLib::ALL - StdLib::IO - StdLib::OS)?,
        "coroutine table string utf8 math package require debug pcall"
    );
    assert_eq!(
        present(Lua::new()),
        "coroutine table string utf8 math io dofile loadfile os package require pcall"
    );
    run(&Lua::new(), "package.path, package.cpath = '', ''; assert(not pcall(require, 'debug'))")
}

#[test]
fn binary_chunks_can_be_refused_to_rust_and_to_scripts() -> Result<()> {
    let lua = Lua::new();
    let chunk: holloway_lua::String = eval(&lua, "string.dump(load 'return 7')")?;
    assert_eq!(lua.load(&chunk).eval::<i32>()?, 7);
    let strict = Lua::new_with(StdLib::ALL_SAFE, LuaOptions::new().binary_chunks(false))?;
    let refusal = "attempt to load a binary chunk (mode is 't')";
    assert_fails(strict.load(&chunk).exec(), Syntax, refusal);
    assert_eq!(
        strict.load("return select(2, load(..., 'x', 'b'))").call::<String>(chunk)?,
        refusal
    );
    Ok(())
}
