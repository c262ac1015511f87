//! Lua: its own tests, real programs, and the Are We Fast Yet benchmarks, beside PUC Lua and LuaJIT.

mod bench;
mod logging;
mod real;
mod suite;

use std::ffi::OsStr;
use std::path::Path;
use std::process::Command;

pub use self::logging::bench_log;
pub use bench::bench;
pub use suite::suite;

const PACKAGE: &str = "holloway-lua";
const PUC_LUA: &str = "lua5.4";
const ON: &str = "strict";
const OFF: &str = "off";

/// A command for any Lua, which this user's settings do not reach.
fn lua(program: impl AsRef<OsStr>) -> Command {
    let mut command = Command::new(program);
    command.arg("-E");
    command
}

fn guest(binary: &Path, jit: &str) -> Command {
    let mut command = lua(binary);
    command.env("HOLLOWAY_JIT", jit).env_remove("HOLLOWAY_GC").env_remove("HOLLOWAY_LOG");
    command
}
