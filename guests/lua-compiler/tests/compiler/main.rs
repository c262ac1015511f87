//! The compiler on its own. The Lua programs under guests/lua/tests run what it makes.

mod chunks;
mod errors;
mod limits;
mod listings;
mod names;
mod numbers;
mod verifier;

use std::sync::Arc;

use holloway_lua_compiler::{Function, compile, dump, undump};

/// Compiles a source, and checks that its chunk passes the verifier and gives the same function.
#[track_caller]
fn compiled(source: &str) -> Arc<Function> {
    let function = compile(source.as_bytes(), b"=test").unwrap_or_else(|error| panic!("{error}"));
    assert!(undump(&dump(&function, false), b"=test").unwrap() == function);
    function
}

#[track_caller]
fn error_of(source: &str) -> String {
    compile(source.as_bytes(), b"=test").map(|_| ()).expect_err("it compiles").to_string()
}
