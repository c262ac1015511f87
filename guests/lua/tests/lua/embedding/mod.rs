//! The library's public API.

mod bad_input;
mod errors;
mod example;
mod functions;
mod lifetimes;
mod limits;
mod stopping;
mod userdata;
mod values;

use std::cell::Cell;
use std::fmt::Debug;
use std::rc::Rc;
use std::thread;

use holloway::testing::EAGER;
use holloway_lua::{
    Config, ErrorKind, FromLuaMulti, IntoLuaMulti, Lua, Result, UserData, configure_thread,
};

/// Runs a test on a new thread, whose stack has Rust's default size.
fn on_thread(jit: &str, heap: &str, test: impl FnOnce() -> Result<()> + Send) {
    // An emulator pays for each page that the limit reserves.
    let heap = format!("limit=256m,{heap}");
    let config = Config::default().with(jit).unwrap().with_gc(&heap).unwrap();
    let builder =
        thread::Builder::new().name(format!("JIT `{jit}`, heap `{heap}`")).stack_size(2 << 20);
    thread::scope(|scope| {
        builder
            .spawn_scoped(scope, || configure_thread(config).and_then(|()| test()).unwrap())
            .unwrap();
    });
}

/// With the JIT off, and eager.
fn in_both_tiers(test: fn(&Lua) -> Result<()>) {
    for jit in ["off", EAGER] {
        on_thread(jit, "", || test(&Lua::new()));
    }
}

/// With the JIT off, and eager while objects move and die at almost every poll.
fn plain_and_stressed(test: fn(&Lua) -> Result<()>) {
    for (jit, heap) in [("off", ""), (EAGER, "stress=3")] {
        on_thread(jit, heap, || test(&Lua::new()));
    }
}

/// For a test with no hot code, since the JIT is slow to start in a debug build.
fn stressed(test: fn(&Lua) -> Result<()>) {
    on_thread("off", "stress=3", || test(&Lua::new()));
}

fn run(lua: &Lua, source: &str) -> Result<()> {
    lua.load(source).set_name("=test").exec()
}

fn eval<R: FromLuaMulti>(lua: &Lua, source: &str) -> Result<R> {
    lua.load(source).set_name("=test").eval()
}

fn define<A: FromLuaMulti, R: IntoLuaMulti>(
    lua: &Lua,
    name: &str,
    function: impl Fn(&Lua, A) -> Result<R> + 'static,
) -> Result<()> {
    lua.globals().set(name, lua.create_function(function)?)
}

#[track_caller]
fn assert_fails<T: Debug>(result: Result<T>, kind: ErrorKind, message: &str) {
    let error = result.unwrap_err();
    assert_eq!((error.kind(), error.message()), (kind, message));
}

/// A userdata that runs a closure when it is dropped.
struct OnDrop(Box<dyn Fn()>);

impl UserData for OnDrop {}

impl Drop for OnDrop {
    fn drop(&mut self) {
        self.0();
    }
}

fn counting_drops(drops: &Rc<Cell<u32>>) -> OnDrop {
    let drops = drops.clone();
    OnDrop(Box::new(move || drops.set(drops.get() + 1)))
}
