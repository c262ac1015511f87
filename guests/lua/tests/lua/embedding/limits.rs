use holloway_lua::ErrorKind::{Memory, Runtime};
use holloway_lua::{FromLua, Function, Lua, Result, Table, UserData, Value, Variadic};

use super::{assert_fails, define, eval, in_both_tiers, on_thread, run};

const LIMIT: usize = 1 << 20;
const NO_MEMORY: &str = "not enough memory";

#[test]
fn a_script_cannot_pass_the_memory_limit() {
    in_both_tiers(|lua| {
        lua.set_memory_limit(Some(LIMIT));
        run(lua, "function hoard() local list; while true do list = { list } end end")?;
        assert_fails(run(lua, "hoard()"), Memory, NO_MEMORY);
        assert_eq!(eval::<String>(lua, "select(2, pcall(hoard))")?, NO_MEMORY);
        lua.gc_collect()?;
        assert!(lua.used_memory() < LIMIT / 2);
        Ok(())
    });
}

#[test]
fn a_state_that_is_full_can_be_emptied() -> Result<()> {
    /// A stale word in the frame that made the string would keep it alive.
    #[inline(never)]
    fn fill(lua: &Lua) -> Result<()> {
        lua.globals().set("hoard", lua.create_string(vec![0; 2 * LIMIT])?)
    }

    let lua = Lua::new();
    fill(&lua)?;
    lua.set_memory_limit(Some(LIMIT));
    assert_fails(lua.gc_collect(), Memory, NO_MEMORY);
    lua.globals().set("hoard", Value::Nil)?;
    lua.gc_collect()?;
    assert!(lua.used_memory() < LIMIT / 2);
    Ok(())
}

#[test]
fn rust_cannot_pass_the_memory_limit() -> Result<()> {
    let lua = Lua::new();
    lua.set_memory_limit(Some(LIMIT));
    assert_fails(lua.create_string(vec![0; LIMIT]), Memory, NO_MEMORY);
    assert_fails(lua.create_sequence_from(0_i64..), Memory, NO_MEMORY);
    assert_fails(lua.load("").call::<()>((0..100_000).collect::<Variadic<_>>()), Memory, NO_MEMORY);
    let kibibyte = [0; 1024];
    assert_fails(
        std::iter::repeat_with(|| lua.create_string(kibibyte)).collect::<Result<Vec<_>>>(),
        Memory,
        NO_MEMORY,
    );
    (0..4 * LIMIT / kibibyte.len()).try_for_each(|_| lua.create_string(kibibyte).map(drop))
}

#[test]
fn dead_userdata_let_go_of_their_handles_before_the_limit_is_reached() -> Result<()> {
    struct Holder(#[expect(dead_code, reason = "it keeps its string alive")] Value);

    impl UserData for Holder {}

    let lua = Lua::new();
    lua.set_memory_limit(Some(LIMIT));
    define(&lua, "hold", |_, value| Ok(Holder(value)))?;
    run(&lua, "for _ = 1, 500 do hold(('x'):rep(10000)) end")?;
    assert!(lua.used_memory() < 2 * LIMIT);
    Ok(())
}

#[test]
fn the_least_limit_of_a_threads_states_holds_for_all() -> Result<()> {
    let (lua, strict) = (Lua::new(), Lua::new());
    lua.set_memory_limit(Some(8 * LIMIT));
    strict.set_memory_limit(Some(LIMIT));
    let allocate = |bytes| lua.load("string.rep('x', ...)").call::<()>(bytes);
    assert_fails(allocate(2 * LIMIT), Memory, NO_MEMORY);
    drop(strict);
    allocate(2 * LIMIT)?;
    assert_fails(allocate(8 * LIMIT), Memory, NO_MEMORY);
    lua.set_memory_limit(None);
    allocate(8 * LIMIT)
}

#[track_caller]
fn assert_overflows<T>(result: Result<T>) {
    let error = result.err().unwrap();
    assert!(error.kind() == Runtime && error.message().ends_with("stack overflow"), "{error}");
}

#[test]
fn recursion_through_rust_ends_in_an_error() {
    struct Tree;

    impl FromLua for Tree {
        fn from_lua(value: Value, lua: &Lua) -> Result<Tree> {
            Vec::<Tree>::from_lua(value, lua).map(|_| Tree)
        }
    }

    on_thread("off", "", || {
        let lua = &Lua::new();
        define(lua, "call", |_, function: Function| function.call::<()>(&function))?;
        define(lua, "nest", |_, ()| nest())?;
        assert_overflows(run(lua, "call(call)"));
        assert_overflows(run(lua, "call(function(self) call(self) end)"));
        assert_overflows(run(lua, "local function f() return 1 + f() end; f()"));
        assert_overflows(run(lua, "nest()"));
        assert_overflows(eval::<Tree>(lua, "local t = {}; t[1] = t; return t"));
        assert_overflows(
            eval::<Table>(lua, "setmetatable({}, { __index = function(t, k) return t[k] end })")?
                .get::<Value>(1),
        );
        Ok(())
    });
}

/// Each state makes another.
fn nest() -> Result<()> {
    let lua = Lua::new_with(holloway_lua::StdLib::NONE, Default::default())?;
    lua.create_function(|_, ()| nest())?.call(())
}
