//! A thread's calls as text.

use std::ops::ControlFlow::Continue;

use holloway::gc::{Gc, Str};
use holloway_lua_compiler::short_source;

use super::{Caller, Entry, Site, source_name, walk};
use crate::blame::callee_name;
use crate::coroutine::Thread;
use crate::library::LOADED;
use crate::state::State;
use crate::table::Table;
use crate::value::Value;

/// How many levels a long traceback shows at its start, and at its end.
const FIRST_LEVELS: usize = 10;
const LAST_LEVELS: usize = 11;

/// The message, and then a line for each call of a thread from `level` outward.
pub fn traceback(
    state: Gc<State>,
    thread: Gc<Thread>,
    message: Option<&[u8]>,
    level: usize,
) -> Vec<u8> {
    let mut text = message.map_or(Vec::new(), |message| [message, b"\n"].concat());
    text.extend(b"stack traceback:");
    let calls = calls_with_callers(state, thread);
    let mut calls = calls.get(level..).unwrap_or_default();
    // As in PUC Lua, the note takes the place of at least two levels, and gives their count less one.
    let skipped = calls.len().saturating_sub(FIRST_LEVELS + 1 + LAST_LEVELS);
    if skipped > 0 {
        add_lines(&mut text, state, &calls[..FIRST_LEVELS]);
        text.extend(format!("\n\t...\t(skipping {skipped} levels)").bytes());
        calls = &calls[calls.len() - LAST_LEVELS..];
    }
    add_lines(&mut text, state, calls);
    text
}

fn calls_with_callers(state: Gc<State>, thread: Gc<Thread>) -> Vec<(Site, Option<Caller>)> {
    let mut calls: Vec<(Site, Option<Caller>)> = Vec::new();
    walk(state, thread, |entry: Entry| {
        let entry = Caller::from(entry);
        if let Some((callee, caller @ None)) = calls.last_mut()
            && !callee.is_tail_call()
        {
            *caller = Some(entry);
        }
        if let Caller::Call(site) = entry {
            calls.push((site, None));
        }
        Continue::<()>(())
    });
    calls
}

fn add_lines(text: &mut Vec<u8>, state: Gc<State>, calls: &[(Site, Option<Caller>)]) {
    for &(site, caller) in calls {
        let code = site.instruction().map(|(code, _)| code);
        let source = code.map_or(b"[C]".to_vec(), |code| short_source(source_name(&code.function)));
        let line = site.line().map_or(String::new(), |line| format!("{line}:"));
        let quoted = |kind: &str, name: &[u8]| [kind.as_bytes(), b" '", name, b"'"].concat();
        let function = if let Some(name) = global_name(state, site.function) {
            quoted("function", &name)
        } else if let Some(name) = caller.and_then(callee_name) {
            quoted(name.kind, &name.text)
        } else {
            match code.map(|code| code.function.first_line) {
                Some(0) => b"main chunk".to_vec(),
                Some(line) => [b"function <", &source[..], format!(":{line}>").as_bytes()].concat(),
                None => b"?".to_vec(),
            }
        };
        text.extend([b"\n\t", &source[..], b":", line.as_bytes(), b" in ", &function].concat());
        if site.is_tail_call() {
            text.extend(b"\n\t(...tail calls...)");
        }
    }
}

/// The name of a function that is a loaded module or a field of one, such as `print` or `string.rep`.
pub fn global_name(state: Gc<State>, function: Value) -> Option<Vec<u8>> {
    let modules = state.registered_table(LOADED);
    let mut name = fields(modules).find_map(|(module_name, module)| match module {
        Value::Table(module) => {
            let (name, _) = fields(module).find(|(_, value)| value.equals(function))?;
            Some([module_name.units(), b".", name.units()].concat())
        }
        _ => module.equals(function).then(|| module_name.units().to_vec()),
    })?;
    if name.starts_with(b"_G.") {
        name.drain(.."_G.".len());
    }
    Some(name)
}

/// The entries of a table whose keys are strings.
fn fields(table: Table) -> impl Iterator<Item = (Str, Value)> {
    let entries =
        std::iter::successors(table.next_entry(0), move |entry| table.next_entry(entry.0));
    entries.filter_map(
        |(_, key, value)| if let Value::Str(key) = key { Some((key, value)) } else { None },
    )
}
