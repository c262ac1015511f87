//! Runs each Lua file under this folder in each tier. A file checks itself, and ends by printing `ok`.
//!
//! `HOLLOWAY_SCRIPT=WORD` picks the files whose path has that word in it.

use std::cell::Cell;
use std::path::Path;
use std::rc::Rc;
use std::{fs, thread};

use holloway::testing::EAGER;
use holloway::{Statistics, statistics};
use holloway_lua::{Config, Lua, LuaOptions, MultiValue, StdLib, Value, configure_thread};

use crate::harness::{Run, heap_settings, lua, own};

/// An eager JIT takes longer over these than over all the rest, so it gets them only when they are picked.
const BRANCHY: [&str; 3] = ["tables.lua", "shapes.lua", "tampering.lua"];

fn is_branchy(script: &str) -> bool {
    BRANCHY.iter().any(|name| Path::new(script).ends_with(name))
}

fn picked() -> Option<String> {
    std::env::var("HOLLOWAY_SCRIPT").ok()
}

/// Their paths from the package's folder, which is where cargo runs tests.
fn scripts() -> Vec<String> {
    let (mut folders, mut scripts) = (vec![Path::new("tests/lua").to_owned()], Vec::new());
    while let Some(folder) = folders.pop() {
        for path in folder.read_dir().unwrap().map(|entry| entry.unwrap().path()) {
            if path.is_dir() {
                folders.push(path);
            } else if path.extension() == Some("lua".as_ref()) {
                scripts.push(path.to_str().unwrap().to_owned());
            }
        }
    }
    scripts.retain(|script| picked().is_none_or(|word| script.contains(&word)));
    assert!(!scripts.is_empty(), "HOLLOWAY_SCRIPT picks no script");
    scripts.sort();
    scripts
}

fn run_by_command(script: &str, jit: &str) -> Run {
    let run = Run::of(lua(&[script]).current_dir(own("")).env("HOLLOWAY_JIT", jit));
    let last_word = run.output.lines().last().and_then(|line| line.split('\t').next());
    assert!(run.status.success() && last_word == Some("ok"), "{script}: {}", run.errors);
    run
}

/// Gives whether the last thing that it printed was `ok`.
fn run_in_new_state(script: &str) -> holloway_lua::Result<bool> {
    let (lua, is_ok) = (Lua::new_with(StdLib::ALL, LuaOptions::new())?, Rc::new(Cell::new(false)));
    let verdict = is_ok.clone();
    let print = lua.create_function(move |_, values: MultiValue| {
        verdict.set(matches!(values.iter().next(), Some(Value::String(word)) if *word == "ok"));
        Ok(())
    })?;
    lua.globals().set("print", print)?;
    lua.load(fs::read(script).unwrap()).set_name(format!("@{script}")).exec()?;
    Ok(is_ok.get())
}

/// The scripts share a thread, since its JIT then builds the interpreter's graphs only once. Each of them must
/// raise the count that `compiled` gives, and enter compiled code.
fn run_eagerly(tier: &str, compiled: fn(Statistics) -> u64) {
    let failure = move |script: String| {
        let before = statistics();
        let complaint = match run_in_new_state(&script) {
            Err(error) => format!("{error:#}"),
            Ok(false) => "it did not end by printing `ok`".into(),
            Ok(true) if compiled(statistics()) == compiled(before) => "nothing was compiled".into(),
            Ok(true) if statistics().entries == before.entries => "no compiled code ran".into(),
            Ok(true) => return None,
        };
        Some(format!("{script}: {complaint}"))
    };
    let config = Config::default().with(&format!("{EAGER},tier={tier}")).unwrap();
    let run_all = move || {
        configure_thread(config.with_gc(&heap_settings()).unwrap()).unwrap();
        let _keeps_the_heap = Lua::new();
        let chosen = scripts().into_iter().filter(|it| picked().is_some() || !is_branchy(it));
        chosen.filter_map(failure).collect::<Vec<_>>()
    };
    let failures = thread::Builder::new().stack_size(256 << 20).spawn(run_all).unwrap().join();
    let failures = failures.unwrap();
    assert!(failures.is_empty(), "with tier={tier}:\n\n{}", failures.join("\n\n"));
}

#[test]
fn interpreted() {
    scripts().iter().for_each(|script| drop(run_by_command(script, "off")));
}

#[test]
fn traced() {
    run_eagerly("trace", |it| it.traces);
}

#[test]
fn as_methods() {
    run_eagerly("method", |it| it.methods);
}

#[test]
fn in_both_tiers() {
    run_eagerly("auto", |it| it.traces + it.methods);
}

#[test]
fn branchy_ones_at_the_default_thresholds() {
    for script in scripts().iter().filter(|script| is_branchy(script)) {
        assert!(run_by_command(script, "strict").log.statistics().entries > 0, "{script}");
    }
}
