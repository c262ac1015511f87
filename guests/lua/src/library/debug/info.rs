//! `debug.getinfo`.

use holloway::gc::Gc;
use holloway_lua_compiler::short_source;

use super::{level_number, optional_thread};
use crate::blame::callee_name;
use crate::native::Call;
use crate::prototype::Code;
use crate::stack::{self, Role, Site, Transfer, source_name};
use crate::state::State;
use crate::table::Table;
use crate::unwind::Outcome;
use crate::value::Value;
use crate::values::Values;

pub fn get(call: Call) -> Outcome<Values> {
    let (state, (thread, at)) = (call.state, optional_thread(call));
    let options = call.optional_string(at + 1)?;
    let options = options.as_ref().map_or(b"flnSrtu".as_slice(), |options| options.units());
    if options.starts_with(b">") {
        return Err(call.bad_argument(at + 1, "invalid option '>'"));
    }
    let (mut function, mut level, mut site, mut transfer) =
        (call.get(at), None, None, Transfer::default());
    if !function.is_function() {
        let number = level_number(call.integer(at)?);
        let Some((found, above)) =
            stack::at_level(state, thread, number, |it, above| (it.site(), above))
        else {
            return Ok(Values::one(Value::Nil));
        };
        (function, level, site) = (found.function, Some(number), Some(found));
        if let Some(Role::Hook(transferred)) = above {
            transfer = transferred;
        }
    }
    let code = if let Value::Closure(closure) = function { Some(*closure.head()) } else { None };
    let info = Info { state, table: state.new_table() };
    for option in options {
        match option {
            b'S' => info.add_source(code),
            b'u' => info.add_signature(function),
            b'f' => info.add("func", function),
            b'L' => {
                info.add("activelines", code.map_or(Value::Nil, |code| active_lines(state, code)))
            }
            b'l' => {
                info.add("currentline", Value::Int(site.and_then(Site::line).map_or(-1, i64::from)))
            }
            b't' => info.add("istailcall", Value::Bool(site.is_some_and(Site::is_tail_call))),
            b'n' => {
                let name =
                    level.and_then(|level| callee_name(stack::caller_of(state, thread, level)?));
                info.add("namewhat", Value::string(name.as_ref().map_or("", |name| name.kind)));
                info.add("name", name.map_or(Value::Nil, |name| Value::string(name.text)));
            }
            b'r' => {
                info.add("ftransfer", Value::Int(transfer.first as i64));
                info.add("ntransfer", Value::Int(transfer.count as i64));
            }
            _ => return Err(call.bad_argument(at + 1, "invalid option")),
        }
    }
    Ok(Values::one(Value::Table(info.table)))
}

struct Info {
    state: Gc<State>,
    table: Table,
}

impl Info {
    fn add(&self, key: &str, value: Value) {
        self.table.set_field(self.state.intern(key), value);
    }

    fn add_source(&self, code: Option<Code>) {
        let (what, source, first_line, last_line) = match code.as_ref().map(|code| &code.function) {
            Some(function) => {
                let what = if function.first_line == 0 { "main" } else { "Lua" };
                (what, source_name(function), function.first_line.into(), function.last_line.into())
            }
            None => ("C", b"=[C]".as_slice(), -1, -1),
        };
        self.add("what", Value::string(what));
        self.add("source", Value::string(source));
        self.add("short_src", Value::string(short_source(source)));
        self.add("linedefined", Value::Int(first_line));
        self.add("lastlinedefined", Value::Int(last_line));
    }

    fn add_signature(&self, function: Value) {
        let (upvalues, parameters, has_varargs) = match function {
            Value::Closure(it) => (it.len(), it.head().parameters, it.head().has_varargs),
            Value::Native(it) => (it.upvalues.len(), 0, true),
            _ => unreachable!("each level has a function"),
        };
        self.add("nups", Value::Int(upvalues as i64));
        self.add("nparams", Value::Int(parameters as i64));
        self.add("isvararg", Value::Bool(has_varargs));
    }
}

fn active_lines(state: Gc<State>, code: Code) -> Value {
    let lines = state.new_table();
    for &line in code.function.debug.iter().flat_map(|debug| &debug.lines) {
        lines.set_item(line.into(), Value::Bool(true));
    }
    Value::Table(lines)
}
