//! Interrupts and panics, which no script can catch.

use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::mpsc::channel;
use std::thread;

use holloway_lua::ErrorKind::{Interrupted, Runtime};
use holloway_lua::{Function, Lua, Result};

use super::{EAGER, OnDrop, assert_fails, define, eval, in_both_tiers, on_thread, run};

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

#[test]
fn an_interrupt_stops_a_compiled_loop_and_tells_where() {
    on_thread(EAGER, "", || {
        let lua = Lua::new();
        define(&lua, "alarm", |lua, ()| {
            let handle = lua.interrupt_handle();
            thread::spawn(move || {
                thread::sleep(std::time::Duration::from_millis(100));
                handle.interrupt();
            });
            Ok(())
        })?;
        let spin: Function = eval(&lua, "function(n)\nwhile n ~= 0 do n = n - 1 end end")?;
        spin.call::<()>(50)?;
        let entries = holloway::statistics().entries;
        run(&lua, "alarm()")?;
        let error = spin.call::<()>(-1).unwrap_err();
        assert_eq!(
            error.to_string(),
            "interrupted\nstack traceback:\n\ttest:2: in function <test:1>"
        );
        assert!(holloway::statistics().entries > entries);
        Ok(())
    });
}

#[test]
fn no_rust_function_can_swallow_one() {
    in_both_tiers(|lua| {
        define_alarm(lua)?;
        define(lua, "ignore", |_, function: Function| Ok(function.call::<()>(()).is_ok()))?;
        assert_fails(run(lua, "ignore(spin); went_on = true"), Interrupted, "interrupted");
        assert!(!lua.globals().get::<bool>("went_on")?);
        Ok(())
    });
}

#[test]
fn an_interrupt_stops_the_states_under_its_own_but_no_others() {
    in_both_tiers(|outer| {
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
    run(&lua, "last = setmetatable({}, { __gc = spin })")?;
    let handle = lua.interrupt_handle();
    drop(lua);
    handle.interrupt();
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
        lua.create_userdata(OnDrop(Box::new(panic_quietly)))?;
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
