use holloway_lua::ErrorKind::{Borrowed, Conversion, Runtime};
use holloway_lua::{
    Function, Lua, LuaOptions, Result, StdLib, Table, Thread, ThreadStatus, Variadic,
};

use super::{assert_fails, define, eval, plain_and_stressed, run, stressed};

#[test]
fn rust_and_lua_call_each_other() {
    plain_and_stressed(|lua| {
        define(lua, "twice", |_, (function, text): (Function, String)| {
            function.call::<String>(function.call::<String>(text)?)
        })?;
        run(
            lua,
            "for i = 1, 20 do assert(twice(function(s) return s .. i end, 'x') == 'x' .. i .. i) end",
        )
    });
}

#[test]
fn bad_arguments_are_blamed_as_the_library_does() -> Result<()> {
    let lua = Lua::new();
    define(&lua, "f", |_, _: (String, u8, Variadic<Table>)| Ok(()))?;
    define(&lua, "g", |_, function: Function| function.call::<(i32, i32)>(()))?;
    for (call, message) in [
        ("f({})", "bad argument #1 to 'f' (string expected, got table)"),
        ("f('', 300)", "bad argument #2 to 'f' (300 is out of range for u8)"),
        ("f('', 3, {}, io.stdin)", "bad argument #4 to 'f' (table expected, got FILE*)"),
        ("g(function() return 1 end)", "number expected, got nil"),
    ] {
        assert_fails(run(&lua, call), Conversion, &format!("test:1: {message}"));
    }
    Ok(())
}

#[test]
fn a_mutable_function_keeps_state_but_cannot_recurse() {
    stressed(|lua| {
        let mut count = 0;
        let tick = lua.create_function_mut(move |_, inner: Option<Function>| {
            count += 1;
            inner.map_or(Ok(count), |inner| inner.call(()))
        })?;
        assert_fails(
            tick.call::<i32>(&tick),
            Borrowed,
            "a mutable Rust function is running already",
        );
        assert_eq!(tick.call::<i32>(())?, 2);
        Ok(())
    });
}

#[test]
fn a_coroutine_is_resumed_from_rust() {
    plain_and_stressed(|lua| {
        let sums =
            "function(sum) for _ = 1, 10 do sum = sum + coroutine.yield(sum) end return 'done' end";
        let thread = lua.create_thread(eval(lua, sums)?)?;
        for turn in 1..=10 {
            assert_eq!((thread.status(), thread.resume(2)?), (ThreadStatus::Resumable, 2 * turn));
        }
        assert_eq!(
            (thread.resume(0)?, thread.status()),
            ("done".to_owned(), ThreadStatus::Finished)
        );
        assert_fails(thread.resume::<()>(()), Runtime, "cannot resume dead coroutine");
        Ok(())
    });
}

#[test]
fn a_coroutine_is_closed_from_rust() {
    stressed(|lua| {
        let body = "function() local _ <close> = setmetatable({}, { __close = function() error('late', 0) end })
                    coroutine.yield() end";
        let thread = lua.create_thread(eval(lua, body)?)?;
        thread.resume::<()>(())?;
        assert_fails(thread.close(), Runtime, "late");
        assert_eq!(thread.status(), ThreadStatus::Finished);
        let main: Thread = eval(lua, "coroutine.running()")?;
        assert_fails(main.close(), Runtime, "cannot close a running coroutine");
        assert_fails(main.resume::<()>(()), Runtime, "cannot resume non-suspended coroutine");
        Ok(())
    });
}

#[test]
fn nothing_yields_across_a_rust_function() -> Result<()> {
    let lua = Lua::new();
    define(&lua, "call", |_, function: Function| function.call::<()>(()))?;
    let thread = lua.create_thread(eval(&lua, "function() call(coroutine.yield) end")?)?;
    assert_fails(thread.resume::<()>(()), Runtime, "attempt to yield across a C-call boundary");
    assert_eq!(thread.status(), ThreadStatus::Error);
    Ok(())
}

#[test]
fn the_debug_library_cannot_break_a_rust_function() -> Result<()> {
    let lua = Lua::new_with(StdLib::ALL, LuaOptions::new())?;
    define(&lua, "f", |_, ()| Ok(()))?;
    let result = run(&lua, "debug.setupvalue(f, 1, io.stdin); f()");
    assert_fails(result, Runtime, "test:1: attempt to call a Rust function that is gone");
    Ok(())
}
