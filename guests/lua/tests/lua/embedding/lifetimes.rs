use std::cell::{Cell, RefCell};
use std::rc::Rc;
use std::sync::mpsc::{Sender, channel};
use std::thread;

use holloway_lua::ErrorKind::{Closed, InUse, WrongState};
use holloway_lua::{
    Config, Function, Lua, LuaOptions, Result, StdLib, Table, Thread, ThreadStatus, Value,
    configure_thread,
};
use holloway_testing::Counting;

use super::{
    EAGER, OnDrop, assert_fails, counting_drops, define, eval, on_thread, plain_and_stressed, run,
    stressed,
};

const DROPPED: &str = "the Lua state was dropped";

#[test]
fn handles_keep_their_values_wherever_they_are_kept() {
    on_thread("off", "stress=100", || {
        let lua = Lua::new();
        let mut tables =
            (0..3000).map(|index| lua.create_sequence_from([index])).collect::<Result<Vec<_>>>()?;
        tables = tables.iter().step_by(3).cloned().collect();
        let strings = (0..1000)
            .map(|index| lua.create_string(format!("no. {index}")))
            .collect::<Result<Vec<_>>>()?;
        lua.gc_collect()?;
        for (index, (table, string)) in tables.iter().zip(strings).enumerate() {
            assert_eq!(table.get::<usize>(1)?, 3 * index);
            assert_eq!(string, format!("no. {index}"));
        }
        Ok(())
    });
}

#[test]
fn handles_outlast_their_state() {
    on_thread("off", "stress=3", || {
        let lua = Lua::new();
        let (table, other, function, thread, string): (
            Table,
            Table,
            Function,
            Thread,
            holloway_lua::String,
        ) = eval(&lua, "{}, {}, print, coroutine.create(print), ('ab'):rep(3)")?;
        let mut pairs = lua.globals().pairs::<Value, Value>();
        drop(lua);
        assert_fails(table.get::<Value>(1), Closed, DROPPED);
        assert_fails(function.call::<()>(()), Closed, DROPPED);
        assert_fails(pairs.next().unwrap(), Closed, DROPPED);
        assert!(pairs.next().is_none() && table == table.clone() && table != other);
        assert_eq!(
            (thread.status(), format!("{table:?}")),
            (ThreadStatus::Finished, "Table(closed)".to_owned())
        );
        assert_eq!(string, "ababab");
        assert_fails(Lua::new().globals().set("t", table), Closed, DROPPED);
        Ok(())
    });
}

#[test]
fn dropping_a_state_finalises_it_and_breaks_its_cycles() {
    stressed(|_neighbour| {
        let (lua, drops, log) = (Lua::new(), Rc::default(), Rc::new(RefCell::new(String::new())));
        let (counted, cycle, logged) = (counting_drops(&drops), lua.globals(), log.clone());
        define(&lua, "log", move |_, text: String| {
            let _ = (&counted, &cycle);
            logged.borrow_mut().push_str(&text);
            Ok(())
        })?;
        lua.globals().set("data", counting_drops(&drops))?;
        run(
            &lua,
            "for i = 1, 3 do _G[i] = setmetatable({}, { __gc = function() log(i) end }) end",
        )?;
        drop(lua.clone());
        assert_eq!((log.take(), drops.get()), (String::new(), 0));
        drop(lua);
        assert_eq!((log.take(), drops.get()), ("321".to_owned(), 2));
        Ok(())
    });
}

#[test]
fn a_dropped_state_gives_its_memory_back() {
    on_thread(EAGER, "", || {
        let neighbour = Lua::new();
        let lua = Lua::new();
        run(
            &lua,
            "big = ('x'):rep(1 << 22); for i = 1, 20 do n = #big end; collectgarbage 'stop'",
        )?;
        let _globals = lua.globals();
        drop(lua);
        neighbour.gc_collect()?;
        assert!(neighbour.used_memory() < 1 << 20);
        Ok(())
    });
}

#[test]
fn rust_values_are_dropped_once_they_are_garbage() {
    stressed(|lua| {
        let drops = Rc::new(Cell::new(0));
        let counted = counting_drops(&drops);
        lua.create_function(move |_, ()| Ok(size_of_val(&counted)))?;
        let data = lua.create_userdata(counting_drops(&drops))?;
        data.set_user_value(vec![&data])?;
        lua.gc_collect()?;
        assert_eq!((drops.get(), data.user_value()?), (1, vec![data.clone()]));
        drop(data);
        lua.gc_collect()?;
        assert_eq!(drops.get(), 2);
        Ok(())
    });
}

#[test]
fn a_destructor_may_call_lua_from_under_a_loop() {
    plain_and_stressed(|lua| {
        define(lua, "on_drop", |_, function: Function| {
            Ok(OnDrop(Box::new(move || _ = function.call::<()>(()))))
        })?;
        run(
            lua,
            "local log = {}
             for i = 1, 30 do
               on_drop(function() log[#log + 1] = { i } end)
               if i % 10 == 0 then collectgarbage() end
             end
             assert(#log >= 15)",
        )
    });
}

#[test]
fn a_state_that_is_dropped_under_its_own_code_lasts_until_that_ends() -> Result<()> {
    let owner = Rc::new(RefCell::new(Some(Lua::new())));
    let (lua, inner) = (owner.borrow().clone().unwrap(), owner.clone());
    define(&lua, "disown", move |_, ()| Ok(inner.take().is_some()))?;
    let function: Function = eval(&lua, "function() return disown(), disown() end")?;
    drop(lua);
    assert_eq!(function.call::<(bool, bool)>(())?, (true, false));
    assert_fails(function.call::<()>(()), Closed, DROPPED);
    Ok(())
}

#[test]
fn only_strings_pass_between_states() -> Result<()> {
    let (lua, other) = (Lua::new(), Lua::new());
    let (table, complaint) = (other.globals(), "the value belongs to another Lua state");
    assert_fails(lua.globals().set("t", &table), WrongState, complaint);
    assert_fails(lua.globals().set_metatable(Some(table.clone())), WrongState, complaint);
    assert_fails(lua.load("").call::<()>(&table), WrongState, complaint);
    assert_fails(lua.load("").set_environment(table.clone()).exec(), WrongState, complaint);
    assert_fails(lua.create_thread(table.get("print")?), WrongState, complaint);
    assert_fails(
        lua.create_function(move |_, ()| Ok(table.clone()))?.call::<()>(()),
        WrongState,
        complaint,
    );
    assert_eq!(lua.load("return #...").call::<i32>(other.create_string("text")?)?, 4);
    Ok(())
}

#[test]
fn nested_states_see_only_their_own_calls() {
    stressed(|_| {
        let [outer, inner] =
            [(); 2].map(|()| Lua::new_with(StdLib::ALL, LuaOptions::new()).unwrap());
        let back: Function = eval(&outer, "function() return 'back' end")?;
        define(&inner, "back", move |_, ()| back.call::<String>(()))?;
        let look: Function =
            eval(&inner, "function() return back() .. ' ' .. debug.traceback() end")?;
        define(&outer, "look", move |_, ()| look.call::<String>(()))?;
        let seen =
            eval::<String>(&outer, "local seen; for _ = 1, 10 do seen = look() end; return seen")?;
        assert_eq!(seen, "back stack traceback:\n\ttest:1: in function <test:1>");
        Ok(())
    });
}

#[test]
fn a_second_state_leaves_the_code_of_the_first() {
    on_thread(EAGER, "", || {
        let lua = Lua::new();
        let spin: Function = eval(&lua, "function() for i = 1, 50 do end end")?;
        spin.call::<()>(())?;
        let entries = holloway::statistics().entries;
        drop(Lua::new());
        assert!(entries > 0 && holloway::statistics().entries == entries);
        let complaint = "this thread has a Lua state or a handle already";
        assert_fails(configure_thread(Config::default()), InUse, complaint);
        drop((lua, spin));
        configure_thread(Config::default())
    });
}

#[test]
fn a_new_heap_runs_none_of_the_code_of_an_old_one() {
    on_thread(EAGER, "", || {
        for step in 1..=3 {
            let entries = holloway::statistics().entries;
            let source = format!("local n = 0; for _ = 1, 20 do n = n + {step} end; return n");
            assert_eq!(eval::<i32>(&Lua::new(), &source)?, 20 * step);
            assert!(holloway::statistics().entries > entries);
        }
        Ok(())
    });
}

#[test]
fn states_run_on_several_threads_at_once() {
    let work = |factor: i64| {
        let source = "local t = {}; for i = 1, 30 do t[i] = { i * ... } end; return t[30][1]";
        assert_eq!(Lua::new().load(source).call::<i64>(factor)?, 30 * factor);
        Ok(())
    };
    thread::scope(|scope| {
        for factor in 1..=8 {
            scope.spawn(move || on_thread(EAGER, "stress=20", || work(factor)));
        }
    });
}

#[test]
fn states_work_while_their_thread_ends() {
    struct Late(Lua, Sender<i64>);

    impl Drop for Late {
        fn drop(&mut self) {
            self.1.send(eval(&self.0, "sum(20)").unwrap()).unwrap();
        }
    }

    thread_local! {
        static LATE: Cell<Option<Late>> = const { Cell::new(None) };
    }

    let (sender, receiver) = channel();
    let work = move || {
        // What is first used last is dropped first, so this outlasts all that the JIT and the heap keep.
        LATE.set(None);
        configure_thread(Config::default().with(EAGER).unwrap().stress(10))?;
        let (lua, finalised) = (Lua::new(), sender.clone());
        define(&lua, "send", move |_, number| Ok(finalised.send(number).is_ok()))?;
        run(
            &lua,
            "function sum(n) local t = { 0 }; for i = 1, n do t = { t[1] + i } end; return t[1] end
             last = setmetatable({ sum(20) }, { __gc = function() send(sum(10)) end })",
        )?;
        LATE.set(Some(Late(lua, sender)));
        Result::<()>::Ok(())
    };
    thread::spawn(work).join().unwrap().unwrap();
    let mut received: Vec<_> = receiver.try_iter().collect();
    received.sort_unstable();
    assert_eq!(received, [55, 210]);
}

/// The order in which a thread's variables are dropped follows what it has used before.
#[test]
fn a_state_may_first_get_hot_or_collect_again_while_its_thread_ends() {
    struct Late(Lua, Sender<i64>);

    impl Drop for Late {
        fn drop(&mut self) {
            const SUM: &str = "local t = { 0 }
                for i = 1, 3000 do t = { t[1] + i }; if i % 1000 == 0 then collectgarbage() end end
                return t[1] + (pcall(string.rep, 'x', 1 << 30) and 1 or 0)";
            self.1.send(self.0.load(SUM).eval().unwrap()).unwrap();
        }
    }

    thread_local! {
        static LATE: Cell<Option<Late>> = const { Cell::new(None) };
    }

    for has_collected in [false, true] {
        let (sender, receiver) = channel();
        let work = move || {
            if !has_collected {
                LATE.set(None);
            }
            let lua = Lua::new();
            lua.set_memory_limit(Some(64 << 20));
            let handle = lua.clone();
            LATE.set(Some(Late(lua, sender)));
            if has_collected {
                run(&handle, "setmetatable({}, { __gc = function() end }); collectgarbage()")
                    .unwrap();
            }
        };
        thread::spawn(work).join().unwrap();
        assert_eq!(receiver.recv(), Ok(4_501_500));
    }
}

holloway_testing::assert_bound_to_thread!(
    Lua,
    Function,
    holloway_lua::Table,
    holloway_lua::String,
    holloway_lua::Thread,
    holloway_lua::AnyUserData,
    holloway_lua::Value,
    holloway_lua::MultiValue,
);

#[test]
fn making_and_dropping_states_leaks_nothing() {
    let count = std::env::var("HOLLOWAY_CASES").map_or(10, |it| it.parse().unwrap());
    let one = || {
        let lua = Lua::new();
        let sum = "local t = { 0 }; for i = 1, 20 do t = { t[1] + i } end; return t[1]";
        assert_eq!(lua.load(sum).eval::<i64>().unwrap(), 210);
    };
    on_thread("threshold=3,strict", "", || {
        let bytes_after = |count| {
            (0..count).for_each(|_| one());
            Counting::bytes()
        };
        assert_eq!(bytes_after(3), bytes_after(count));
        assert!(holloway::statistics().traces >= count, "{:?}", holloway::statistics());
        Ok(())
    });
}

#[test]
fn the_shapes_and_strings_of_dropped_chunks_are_freed() {
    const NAMES: u64 = 60;
    /// So many chunks make twice the shapes that a state remembers.
    const FEW: u64 = 280;
    on_thread("threshold=3,strict", "", || {
        let lua = Lua::new();
        let heat_and_drop = |chunk: u64| {
            let fields = String::from_iter((0..NAMES).map(|name| format!("k{chunk}_{name} = 1,")));
            let source = format!(
                "local t, n = {{ {fields} }}, 0; for _ = 1, 20 do n = n + t.k{chunk}_0 end; return n"
            );
            assert_eq!(lua.load(source).eval::<i64>().unwrap(), 20);
            chunk.is_multiple_of(20).then(|| {
                lua.gc_collect().unwrap();
                lua.used_memory()
            })
        };
        let [few, many] =
            [0..FEW, FEW..3 * FEW].map(|chunks| chunks.filter_map(heat_and_drop).max().unwrap());
        assert!(2 * many < 3 * few, "{few} bytes, and then {many}");
        assert!(holloway::statistics().traces >= 3 * FEW, "{:?}", holloway::statistics());
        Ok(())
    });
}

#[test]
fn a_write_whose_invalidation_is_refused_is_not_made() {
    const SCRIPT: &str =
        "local function sum() local n = 0; for _ = 1, 12 do n = n + G end; return n end
        G = 1
        assert(sum() == 12)
        local is_made, why = pcall(rawset, _G, 'G', 2)
        assert(is_made or why == 'not enough memory', why)
        assert(G == (is_made and 2 or 1) and sum() == 12 * G)
        return is_made";
    let is_made = |period| {
        let (sender, receiver) = channel();
        on_thread(&format!("threshold=3,inject=memory:{period}"), "", move || {
            sender.send(Lua::new().load(SCRIPT).eval::<bool>()?).unwrap();
            Ok(())
        });
        receiver.recv().unwrap()
    };
    assert_eq!([1, 2, 100].map(is_made), [true, false, true]);
}
