//! What a script may do to bring down its process, through the API and through the command.

use holloway_lua::{Lua, Result};

use super::{EAGER, on_thread, run};
use crate::harness::{self, Run};

const PRELUDE: &str = r#"
local function fails(expected, ...)
  local ok, why = pcall(...)
  assert(not ok and why:find(expected, 1, true), why)
end
local function refuses(expected, ...) fails(expected, assert, load(...)) end
"#;

const RECURSION: &str = r#"
local function endless(body) fails("stack overflow", body, body) end
local function object(event, method) return setmetatable({}, { [event] = method }) end
endless(function(f) return 1 + f(f) end)
endless(function() return object("__index", function(t, key) return t[key] end).x end)
endless(function() return tostring(object("__tostring", tostring)) end)
endless(function(f) local _ <close> = object("__close", function() f(f) end) end)
endless(function(f) error(select(2, pcall(f, f)), 0) end)
endless(function(f) coroutine.wrap(f)(f) end)
local function replace() string.gsub("a", ".", replace) end
local function compare() table.sort({ 1, 2 }, compare) end
local function read() error(select(2, load(read)), 0) end
endless(replace) endless(compare) endless(read)
assert(select(2, xpcall(error, error)) == "error in error handling")
"#;

const EXCESS: &str = r#"
for _, opening in ipairs { "do ", "x = f(function() ", "a, " } do refuses("C stack overflow", opening:rep(1000)) end
for _, opening in ipairs { "(", "f{x=", "- ", "a..", "a[" } do
  refuses("C stack overflow", "return " .. opening:rep(1000))
end
fails("pattern too complex", string.match, ("a"):rep(300), (".?"):rep(300))
fails("too many captures", string.match, "a", ("("):rep(300))
fails("resulting string too large", string.rep, "ab", 1 << 62)
fails("too many results", table.unpack, {}, 1, 1e9)
local long = ("x"):rep(1 << 16)
fails("not enough memory", string.rep, long, 1 << 10)
fails("not enough memory", string.gsub, long, ".", long)
fails("not enough memory", string.pack, "c1000000000", "")
refuses("not enough memory", function() return long end)
"#;

const HOARDING: &str = r#"
local function hoards(body) fails("not enough memory", body) end
hoards(function() local text = "x"; while true do text = text .. text end end)
hoards(function() local list = {}; for i = 1, math.huge do list[i] = i end end)
hoards(coroutine.wrap(function() local chain; while true do chain = { chain } end end))
assert(#("x"):rep(1 << 18) == 1 << 18)
"#;

const CHUNKS: &str = r#"
local chunk = string.dump(load "local a = ...; return function() return a + 1 end", true)
for at = 2, #chunk do
  refuses("truncated chunk", chunk:sub(1, at - 1))
  refuses("bad binary format", chunk:sub(1, at - 1) .. string.char(chunk:byte(at) ~ 4) .. chunk:sub(at + 1))
end
refuses("bad binary format", "\27Lua\x54\0" .. chunk:sub(7))
refuses("LuaJIT", "\27LJ\2" .. chunk:sub(5))
assert(load(chunk)(1)() == 2)
"#;

const SMALL_HEAP: &str = "limit=1m";

fn embedded(script: &str, jit: &str) {
    on_thread(jit, SMALL_HEAP, || run(&Lua::new(), &format!("{PRELUDE}{script}")));
}

fn as_command(script: &str, jit: &str, heap: &str) {
    let mut command = harness::lua(&["-e", &format!("{PRELUDE}{script}")]);
    Run::of(command.env("HOLLOWAY_JIT", jit).env("HOLLOWAY_GC", heap)).prints("");
}

/// A thread of Rust's runs out of stack, and the command mostly comes to Lua's limits first.
#[test]
fn endless_recursion_is_an_error() {
    embedded(RECURSION, "off");
    embedded(RECURSION, EAGER);
    as_command(RECURSION, "off", "limit=256m");
}

#[test]
fn what_is_too_deep_or_too_large_is_an_error() {
    embedded(EXCESS, "off");
    as_command(EXCESS, "off", SMALL_HEAP);
}

#[test]
fn exhausted_memory_is_an_error() {
    embedded(HOARDING, "off");
    as_command(HOARDING, EAGER, SMALL_HEAP);
}

#[test]
fn a_damaged_chunk_is_refused() {
    embedded(CHUNKS, "off");
}

#[test]
fn the_library_recurses_safely_at_the_end_of_the_stack() {
    const SCRIPT: &str = "
        local source, chunk = ...
        local function work()
          local loaded = load(source) or load(chunk)
          collectgarbage()
          return loaded and string.dump(loaded), ('a'):rep(199):match(('a?'):rep(199))
        end
        local function under(calls, body) if calls == 0 then body() else under(calls - 1, body) end end
        local deepest, step = 0, 1 << 17
        while step > 0 do
          if pcall(under, deepest + step, os.clock) then deepest = deepest + step end
          step = step // 2
        end
        local done = 0
        for calls = deepest - 4, deepest do done = done + (pcall(under, calls, work) and 1 or 0) end
        assert(done > 0)";
    let source = "local function f() ".repeat(195) + &"end ".repeat(195);
    let dump = || -> Result<Vec<u8>> {
        let chunk: holloway_lua::String =
            Lua::new().load("return string.dump(load(...))").call(&source)?;
        Ok(chunk.as_bytes().to_vec())
    };
    let chunk = std::thread::scope(|scope| {
        let roomy = std::thread::Builder::new().stack_size(8 << 20);
        roomy.spawn_scoped(scope, dump).unwrap().join().unwrap().unwrap()
    });
    on_thread("off", "", || {
        let lua = Lua::new();
        lua.load(SCRIPT).call((&source, lua.create_string(&chunk)?))
    });
}
