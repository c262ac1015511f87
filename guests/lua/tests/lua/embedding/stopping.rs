//! Interrupts and panics, which no script can catch.

use std::cell::Cell;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::rc::Rc;
use std::sync::mpsc::channel;
use std::thread;
use std::time::Duration;

use holloway_lua::ErrorKind::{Interrupted, Runtime};
use holloway_lua::{Error, Function, Lua, Result};

use super::{
    EAGER, OnDrop, assert_fails, counting_drops, define, eval, in_both_tiers, on_thread, run,
    stressed,
};

/// Each of these calls `spin` in a place where an error would be caught or ignored.
const HIDING_PLACES: [&str; 7] = [
    "while true do pcall(spin) end",
    "while true do xpcall(spin, spin) end",
    "while true do xpcall(error, spin) end",
    "while true do coroutine.resume(coroutine.create(spin)) end",
    "while true do pcall(function() local _ <close> = setmetatable({}, { __close = spin }); error() end) end",
    "setmetatable({}, { __gc = spin }); while true do collectgarbage() end",
    "while true do load(spin) end",
];

/// Gives the state a function `alarm`, after which another thread interrupts it.
fn define_alarm(lua: &Lua) -> Result<()> {
    let ((sender, receiver), handle) = (channel(), lua.interrupt_handle());
    thread::spawn(move || receiver.iter().for_each(|()| handle.interrupt()));
    define(lua, "alarm", move |_, ()| Ok(sender.send(()).is_ok()))?;
    run(lua, "function spin() for i = 1, math.huge do if i == 30 then alarm() end end end")
}

fn assert_usable(lua: &Lua) -> Result<()> {
    run(
        lua,
        "assert(select(2, coroutine.running()) and coroutine.status(coroutine.running()) == 'running')
         assert(coroutine.wrap(function() return select(2, pcall(error, 7)) end)() == 7)
         local finalised; setmetatable({}, { __gc = function() finalised = true end }); collectgarbage()
         assert(finalised)",
    )?;
    assert_fails(run(lua, "error('plain')"), Runtime, "test:1: plain");
    Ok(())
}

#[test]
fn no_script_can_swallow_an_interrupt() {
    in_both_tiers(|lua| {
        define_alarm(lua)?;
        for source in HIDING_PLACES {
            assert_fails(run(lua, source), Interrupted, "interrupted");
        }
        assert_usable(lua)
    });
}

/// Runs code that never ends, and interrupts it once it has had time to get going.
fn interrupt_midway(lua: &Lua, endless: impl FnOnce() -> Result<()>) -> Error {
    let handle = lua.interrupt_handle();
    thread::scope(|scope| {
        scope.spawn(move || {
            thread::sleep(Duration::from_millis(20));
            handle.interrupt();
        });
        endless().unwrap_err()
    })
}

#[test]
fn an_interrupt_stops_a_loop_in_every_tier() {
    for jit in ["off", "", &format!("{EAGER},tier=trace"), &format!("{EAGER},tier=method")] {
        on_thread(jit, "", || {
            let lua = Lua::new();
            let spin: Function = eval(&lua, "function(n) while n ~= 0 do n = n // 2 end end")?;
            (0..8).try_for_each(|_| spin.call(i64::MAX))?;
            assert_eq!(holloway::statistics().entries > 0, jit != "off");
            assert_eq!(interrupt_midway(&lua, || spin.call(-1)).kind(), Interrupted);
            spin.call(10)
        });
    }
}

#[test]
fn an_interrupt_stops_whatever_may_never_end() {
    on_thread("off", "", || {
        let lua = Lua::new();
        for source in [
            "::again:: goto again",
            "local function f() return f() end; f()",
            "local function f(n) if n > 0 then f(n - 1); f(n - 1); f(n - 1); f(n - 1); f(n - 1) end end; f(15)",
            "for _ in math.abs, 1 do end",
            "string.find(('a'):rep(50), ('a*'):rep(50) .. 'b')",
            "table.move({}, 1, 1 << 62, 2)",
            "table.sort(setmetatable({}, { __len = function() return 1 << 30 end }), rawequal)",
            "load(math.random)",
        ] {
            assert_eq!(
                interrupt_midway(&lua, || run(&lua, source)).kind(),
                Interrupted,
                "{source}"
            );
        }
        assert_usable(&lua)
    });
}

#[test]
fn an_interrupt_tells_where_it_came() -> Result<()> {
    let lua = Lua::new();
    define(&lua, "stop", |lua, ()| {
        lua.interrupt_handle().interrupt();
        Ok(())
    })?;
    let error = run(&lua, "\nstop()").unwrap_err().to_string();
    assert_eq!(
        error,
        "interrupted\nstack traceback:\n\t[C]: in function 'stop'\n\ttest:2: in main chunk"
    );
    Ok(())
}

#[test]
fn no_rust_function_can_swallow_one() {
    stressed(|lua| {
        define_alarm(lua)?;
        define(lua, "ignore", |_, function: Function| Ok(function.call::<()>(()).is_ok()))?;
        assert_fails(run(lua, "ignore(spin); went_on = true"), Interrupted, "interrupted");
        assert!(!lua.globals().get::<bool>("went_on")?);
        Ok(())
    });
}

#[test]
fn an_interrupt_stops_the_states_under_its_own_but_no_others() {
    stressed(|outer| {
        let (inner, handle) = (Lua::new(), outer.interrupt_handle());
        define_alarm(&inner)?;
        define(&inner, "stop_outer", move |_, ()| {
            handle.interrupt();
            Ok(())
        })?;
        define(outer, "inner", move |_, source: String| run(&inner, &source))?;
        run(outer, "assert(select(2, pcall(inner, 'spin()')) == 'interrupted')")?;
        assert_fails(
            run(outer, "pcall(inner, 'stop_outer(); while true do end')"),
            Interrupted,
            "interrupted",
        );
        run(outer, "inner('for i = 1, 10 do end')")
    });
}

#[test]
fn an_early_interrupt_waits_for_lua_code_unless_it_is_cancelled() -> Result<()> {
    let (lua, other) = (Lua::new(), Lua::new());
    lua.interrupt_handle().interrupt();
    lua.globals().set("x", 1)?;
    run(&other, "x = 2")?;
    assert_fails(run(&lua, "x = 3"), Interrupted, "interrupted");
    lua.interrupt_handle().interrupt();
    lua.interrupt_handle().cancel();
    assert_eq!(eval::<i32>(&lua, "x")?, 1);
    Ok(())
}

#[test]
fn an_interrupt_stops_the_finalisers_of_a_state_that_is_dropped() -> Result<()> {
    let lua = Lua::new();
    define_alarm(&lua)?;
    let drops = Rc::default();
    lua.globals().set("data", counting_drops(&drops))?;
    run(&lua, "last = setmetatable({}, { __gc = spin })")?;
    let handle = lua.interrupt_handle();
    drop(lua);
    handle.interrupt();
    assert_eq!(drops.get(), 1);
    Ok(())
}

/// It prints nothing, unlike `panic!`.
fn panic_quietly() {
    resume_unwind(Box::new("mine"))
}

#[track_caller]
fn assert_panics<T>(body: impl FnOnce() -> T) {
    assert_eq!(catch_unwind(AssertUnwindSafe(body)).err().unwrap().downcast_ref(), Some(&"mine"));
}

fn define_panicking_spin(lua: &Lua) -> Result<()> {
    define(lua, "panic", |_, ()| {
        panic_quietly();
        Ok(())
    })?;
    run(lua, "function spin() for i = 1, 30 do if i == 30 then panic() end end end")
}

#[test]
fn a_panic_goes_on_in_the_caller() {
    in_both_tiers(|lua| {
        define_panicking_spin(lua)?;
        for source in HIDING_PLACES {
            assert_panics(|| run(lua, source));
        }
        // A stale word on the native stack may keep any one of these alive, so the first to die panics.
        let has_panicked = Rc::new(Cell::new(false));
        for has_panicked in std::iter::repeat_n(has_panicked, 8) {
            lua.create_userdata(OnDrop(Box::new(move || {
                if !has_panicked.replace(true) {
                    panic_quietly();
                }
            })))?;
        }
        assert_panics(|| run(lua, "pcall(collectgarbage)"));
        assert_usable(lua)
    });
}

#[test]
fn a_panic_ends_the_coroutines_that_it_passes_and_no_others() {
    in_both_tiers(|lua| {
        define_panicking_spin(lua)?;
        define(lua, "panics", |_, body: Function| {
            Ok(catch_unwind(AssertUnwindSafe(|| body.call::<()>(()))).is_err())
        })?;
        run(
            lua,
            "local closed = 0
             local closable = setmetatable({}, { __close = function() closed = closed + 1 end })
             local inner = coroutine.create(function()
               local _ <close> = closable
               for i = 1, 20 do coroutine.yield() end
               pcall(panic)
             end)
             local middle = coroutine.create(function() while true do coroutine.resume(inner) end end)
             local outer = coroutine.wrap(function()
               local _ <close> = closable
               assert(panics(function() local _ <close> = closable; coroutine.resume(middle) end))
               coroutine.yield(closed)
             end)
             assert(outer() == 0 and coroutine.status(inner) == 'dead' and coroutine.status(middle) == 'dead')
             outer()
             assert(closed == 1 and not coroutine.close(inner) and closed == 2)",
        )?;
        assert_usable(lua)
    });
}
