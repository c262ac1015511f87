//! The `package` library, and `require`.

use std::path::MAIN_SEPARATOR_STR;

use holloway::gc::{self, Gc, GcCell, Root, Str};
use memchr::memmem;

use super::LOADED;
use crate::host::{self, c_string, os_string};
use crate::load::load_file;
use crate::native::{Builtin, Call, Native};
use crate::state::State;
use crate::table::Table;
use crate::unwind::{Outcome, Unwind};
use crate::value::Value;
use crate::values::Values;

/// If this key of the registry is true, no environment variable is heeded.
pub const NO_ENVIRONMENT: &str = "LUA_NOENV";
const PRELOAD: &str = "_PRELOAD";
const NO_C_MODULES: &str = "C modules are not supported";

const LUA_PATH: &str = if cfg!(windows) {
    r".\?.lua;.\?\init.lua"
} else {
    "/usr/local/share/lua/5.4/?.lua;/usr/local/share/lua/5.4/?/init.lua;\
     /usr/local/lib/lua/5.4/?.lua;/usr/local/lib/lua/5.4/?/init.lua;\
     /usr/share/lua/5.4/?.lua;/usr/share/lua/5.4/?/init.lua;./?.lua;./?/init.lua"
};
const C_PATH: &str = if cfg!(windows) {
    r".\?.dll"
} else {
    "/usr/local/lib/lua/5.4/?.so;/usr/lib/lua/5.4/?.so;/usr/local/lib/lua/5.4/loadall.so;./?.so"
};

pub fn open(state: Gc<State>) -> Table {
    let package = super::module(state, &[("loadlib", load_library), ("searchpath", search_path)]);
    let with_package = |code| Native::closure(code, &[GcCell::new(Value::Table(package))]);
    let searchers = state.new_table();
    let all: [Builtin; 4] = [search_preloaded, search_lua, search_c, search_c_root];
    for (index, searcher) in (1..).zip(all) {
        searchers.set_item(index, with_package(searcher));
    }
    for (name, value) in [
        ("config", Value::string(format!("{MAIN_SEPARATOR_STR}\n;\n?\n!\n-\n"))),
        ("path", initial_path(state, "LUA_PATH", LUA_PATH)),
        ("cpath", initial_path(state, "LUA_CPATH", C_PATH)),
        ("loaded", Value::Table(state.registered_table(LOADED))),
        ("preload", Value::Table(state.registered_table(PRELOAD))),
        ("searchers", Value::Table(searchers)),
    ] {
        package.set_field(state.intern(name), value);
    }
    state.globals.set_field(state.intern("require"), with_package(require));
    package
}

/// The name and the value of an environment variable, in its form for this version if that is set.
pub fn versioned_variable(state: Gc<State>, name: &str) -> Option<(String, Vec<u8>)> {
    if state.registry.get_field(state.intern(NO_ENVIRONMENT)).is_true() {
        return None;
    }
    let mut names = [format!("{name}_5_4"), name.to_owned()].into_iter();
    names.find_map(|name| host::variable(name.as_bytes()).map(|value| (name, value)))
}

/// The first `;;` in the variable stands for the default.
fn initial_path(state: Gc<State>, variable: &str, default: &str) -> Value {
    let Some((_, path)) = versioned_variable(state, variable) else {
        return Value::string(default);
    };
    let Some(at) = memmem::find(&path, b";;") else { return Value::string(path) };
    let parts = [&path[..at], default.as_bytes(), &path[at + 2..]];
    Value::string(parts.into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join(&b';'))
}

/// Makes sure that a text which a program controls fits in memory.
fn extend(text: &mut Vec<u8>, parts: &[&[u8]]) -> Outcome<()> {
    for part in parts {
        if !gc::make_room(text.len() + part.len()) {
            return Err(Unwind::out_of_memory());
        }
        text.extend_from_slice(part);
    }
    Ok(())
}

fn replace(text: &[u8], old: &[u8], new: &[u8]) -> Outcome<Vec<u8>> {
    let (mut result, mut done) = (Vec::new(), 0);
    if !old.is_empty() {
        for at in memmem::find_iter(text, old) {
            extend(&mut result, &[&text[done..at], new])?;
            done = at + old.len();
        }
    }
    extend(&mut result, &[&text[done..]])?;
    Ok(result)
}

/// The first file that can be read, or else a list of all that were tried.
fn search(
    name: &[u8],
    path: &[u8],
    separator: &[u8],
    replacement: &[u8],
) -> Outcome<Result<Str, Str>> {
    let files = replace(c_string(path), b"?", &replace(c_string(name), separator, replacement)?)?;
    let is_readable = |file: &&[u8]| std::fs::File::open(os_string(file)).is_ok();
    if let Some(file) = files.split(|&byte| byte == b';').find(is_readable) {
        return Ok(Ok(Str::new(file)));
    }
    Ok(Err(Str::new(
        &[b"no file '", &replace(&files, b";", b"'\n\tno file '")?[..], b"'"].concat(),
    )))
}

fn search_path(call: Call) -> Outcome<Values> {
    let (name, path) = (call.string(0)?, call.string(1)?);
    let separator = call.optional_string(2)?.unwrap_or_else(|| ".".into());
    let replacement = call.optional_string(3)?.unwrap_or_else(|| MAIN_SEPARATOR_STR.into());
    Ok(match search(name.units(), path.units(), separator.units(), replacement.units())? {
        Ok(file) => Values::one(Value::Str(file)),
        Err(tried) => Values::two(Value::Nil, Value::Str(tried)),
    })
}

fn load_library(call: Call) -> Outcome<Values> {
    call.string(0)?;
    call.string(1)?;
    Ok(Values::three(Value::Nil, Value::string(NO_C_MODULES), Value::string("absent")))
}

/// A field of the table `package`, which is the function's upvalue.
fn setting(call: Call, name: &str) -> Outcome {
    call.context().index(call.upvalue(0), Value::Str(call.state.intern(name)))
}

fn search_preloaded(call: Call) -> Outcome<Values> {
    let (name, preload) = (call.string(0)?, Value::Table(call.state.registered_table(PRELOAD)));
    Ok(match call.context().index(preload, Value::Str(name))? {
        Value::Nil => Values::one(Value::string(
            [b"no field package.preload['", name.units(), b"']"].concat(),
        )),
        loader => Values::two(loader, Value::string(":preload:")),
    })
}

/// What a searcher gives for the file that `stem` leads to, by the path in the setting `path`.
fn search_with(
    call: Call,
    stem: &[u8],
    path: &str,
    load: impl FnOnce(&[u8]) -> Result<Value, Vec<u8>>,
) -> Outcome<Values> {
    let complain = || Unwind::library(format!("'package.{path}' must be a string"));
    let path = setting(call, path)?.to_str().ok_or_else(complain)?;
    let file = match search(stem, path.units(), b".", MAIN_SEPARATOR_STR.as_bytes())? {
        Ok(file) => file,
        Err(tried) => return Ok(Values::one(Value::Str(tried))),
    };
    let name = call.string(0)?;
    let loader = load(file.units()).map_err(|reason| {
        let (name, file) = (name.units(), file.units());
        Unwind::library(
            [b"error loading module '", name, b"' from file '", file, b"':\n\t", &reason].concat(),
        )
    })?;
    Ok(Values::two(loader, Value::Str(file)))
}

fn search_lua(call: Call) -> Outcome<Values> {
    let load =
        |file: &[u8]| load_file(call.state, Some(file), b"bt", Value::Table(call.state.globals));
    search_with(call, call.string(0)?.units(), "path", load)
}

fn search_c(call: Call) -> Outcome<Values> {
    search_with(call, call.string(0)?.units(), "cpath", |_| Err(NO_C_MODULES.into()))
}

/// The module `a.b` may lie in the library of `a`.
fn search_c_root(call: Call) -> Outcome<Values> {
    let name = call.string(0)?;
    let Some(dot) = memchr::memchr(b'.', name.units()) else { return Ok(Values::none()) };
    search_with(call, &name.units()[..dot], "cpath", |_| Err(NO_C_MODULES.into()))
}

/// A module's loader, and what its searcher says is to be passed to it.
fn find_loader(call: Call, name: Str) -> Outcome<(Value, Value)> {
    let Value::Table(searchers) = setting(call, "searchers")? else {
        return Err(Unwind::library("'package.searchers' must be a table"));
    };
    let mut message = [b"module '", c_string(name.units()), b"' not found:"].concat();
    for searcher in (1..).map(|index| searchers.get_item(index)).take_while(|it| !it.is_nil()) {
        let found = call.context().call(searcher, &[Value::Str(name)])?;
        if found.first().is_function() {
            return Ok((found.first(), found.get(1)));
        } else if let Some(reason) = found.first().to_str() {
            extend(&mut message, &[b"\n\t", reason.units()])?;
        }
    }
    Err(Unwind::library(message))
}

fn require(call: Call) -> Outcome<Values> {
    let (context, name) = (call.context(), call.string(0)?);
    let (loaded, key) = (Value::Table(call.state.registered_table(LOADED)), Value::Str(name));
    let module = context.index(loaded, key)?;
    if module.is_true() {
        return Ok(Values::one(module));
    }
    let (loader, origin) = find_loader(call, name)?;
    // It is a result, though the loader need not keep it.
    let _origin = Root::new(origin);
    let result = context.call(loader, &[key, origin])?.first();
    if !result.is_nil() {
        context.set_index(loaded, key, result)?;
    }
    let mut module = context.index(loaded, key)?;
    if module.is_nil() {
        module = Value::Bool(true);
        context.set_index(loaded, key, module)?;
    }
    Ok(Values::two(module, origin))
}
