//! The life of the command's Lua state.

use std::io::IsTerminal;

use holloway::gc::{Gc, GcCell, Interrupt, Root};

use super::options::{Options, Step};
use super::{VERSION, repl, report, show, signals};
use crate::context::{Context, Depth};
use crate::library::package::{NO_ENVIRONMENT, versioned_variable};
use crate::load::{Loaded, load, load_file};
use crate::metamethods::Event;
use crate::native::{Call, Native};
use crate::protection::Handler;
use crate::state::State;
use crate::unwind::{Outcome, Unwind};
use crate::userdata::UserData;
use crate::value::Value;
use crate::values::{MAX_VALUES, Values};
use crate::{collector, library, stack};

/// Why a step failed, for the user to read.
pub type Message = Vec<u8>;

#[derive(Clone, Copy)]
pub struct Session<'a> {
    pub context: Context,
    interrupt: &'a Interrupt,
}

/// Does all that the options ask, and tells whether it went well.
pub fn run(options: &Options) -> bool {
    let state = State::new();
    let _root = Root::new(state);
    // Tracebacks and `debug` expect a library function to be at the bottom of the stack.
    let main =
        Native::closure(main, &[GcCell::new(Value::UserData(UserData::new(options.clone(), 0)))]);
    let outcome = protect(Context { state, depth: Depth::OUTERMOST }, Handler::Plain, main, &[]);
    let outcome = outcome.inspect_err(|message| report(Some(&options.program), message));
    collector::close(state);
    outcome.is_ok()
}

fn main(call: Call) -> Outcome<Values> {
    let Value::UserData(data) = call.upvalue(0) else { return Ok(Values::none()) };
    let Some(options) = data.content::<Options>().cloned() else { return Ok(Values::none()) };
    let interrupt = interrupt(call.state);
    let outcome = Session { context: call.context(), interrupt: &interrupt }.follow(&options);
    outcome.map(|()| Values::none()).map_err(Unwind::library)
}

fn interrupt(state: Gc<State>) -> Interrupt {
    let state = Root::new(state);
    Interrupt::new(move || {
        stack::context_at_poll(*state).interrupt(Unwind::library("interrupted!"))
    })
}

pub fn protect(
    context: Context,
    handler: Handler,
    function: Value,
    arguments: &[Value],
) -> Result<Values, Message> {
    let protected = context.protect(handler, function, arguments);
    protected.unwrap_or_else(|_| unreachable!("nothing yields here")).map_err(message_of)
}

/// The message handler.
fn add_traceback(call: Call) -> Outcome<Values> {
    let (state, error) = (call.state, call.get(0));
    let message = match error.to_str() {
        Some(message) => message,
        None => {
            let describe = state.metamethod(error, Event::ToString);
            if !describe.is_nil()
                && let text @ Value::Str(_) = call.context().call(describe, &[error])?.first()
            {
                return Ok(Values::one(text));
            }
            format!("(error object is a {} value)", error.kind().name()).as_str().into()
        }
    };
    Ok(Values::one(Value::string(stack::traceback(
        state,
        state.running.get(),
        Some(message.units()),
        1,
    ))))
}

impl Session<'_> {
    fn follow(self, options: &Options) -> Result<(), Message> {
        let state = self.context.state;
        if options.shows_version {
            show(VERSION);
        }
        if options.ignores_environment {
            state.registry.set_field(state.intern(NO_ENVIRONMENT), Value::Bool(true));
        }
        library::ALL.into_iter().for_each(|library| library::install(state, library));
        self.define_arg(options);
        state.collector.set_generational(true);
        match versioned_variable(state, "LUA_INIT") {
            Some((_, code)) if code.starts_with(b"@") => {
                self.execute(self.load_file(Some(&code[1..])))?
            }
            Some((name, code)) => self.execute(self.load(&code, &format!("={name}")))?,
            None => {}
        }
        for step in &options.steps {
            match step {
                Step::Execute(code) => self.execute(self.load(code, "=(command line)"))?,
                Step::Require(module) => self.require(module)?,
                Step::EnableWarnings => state.shows_warnings.set(true),
            }
        }
        if let Some(script) = options.script {
            let is_stdin = options.words[script] == b"-" && options.words[script - 1] != b"--";
            let function = self.load_file((!is_stdin).then_some(&options.words[script]))?;
            self.call(function, &self.script_arguments()?.to_list())?;
        }
        if options.is_interactive {
            repl::run(self)?;
        } else if options.is_idle() && std::io::stdin().is_terminal() {
            show(VERSION);
            repl::run(self)?;
        } else if options.is_idle()
            && let Err(message) = self.execute(self.load_file(None))
        {
            // `lua` does not count this as a failure.
            report(Some(&options.program), &message);
        }
        Ok(())
    }

    /// The script's name gets the index 0, or the command's if there is no script.
    fn define_arg(self, options: &Options) {
        let (state, zero) = (self.context.state, options.script.unwrap_or(0));
        let table = state.new_table();
        for (index, word) in (-(zero as i64)..).zip(&options.words) {
            table.set_item(index, Value::string(word));
        }
        state.globals.set_field(state.intern("arg"), Value::Table(table));
    }

    /// They come from `arg`, which earlier code may have changed.
    fn script_arguments(self) -> Result<Values, Message> {
        let Value::Table(table) = self.global("arg")? else {
            return Err("'arg' is not a table".into());
        };
        let count = self.attempt(|context| context.length(Value::Table(table)))?.to_integer();
        let count = count.ok_or("object length is not an integer")?;
        if count > MAX_VALUES as i64 {
            return Err("stack overflow (too many arguments to script)".into());
        }
        Ok(Values::from_slice(&(1..=count).map(|index| table.get_item(index)).collect::<Vec<_>>()))
    }

    /// The global is named before an `=`. Without one it is the module's name, less any version after a `-`.
    fn require(self, argument: &[u8]) -> Result<(), Message> {
        let (global, module) = match memchr::memchr(b'=', argument) {
            Some(at) => (&argument[..at], &argument[at + 1..]),
            None => {
                (&argument[..memchr::memchr(b'-', argument).unwrap_or(argument.len())], argument)
            }
        };
        let value = self.call(self.global("require")?, &[Value::string(module)])?.first();
        let state = self.context.state;
        let (globals, name) = (Value::Table(state.globals), Value::Str(state.intern(global)));
        self.attempt(|context| context.set_index(globals, name, value).map(|()| value)).map(drop)
    }

    fn execute(self, loaded: Loaded) -> Result<(), Message> {
        self.call(loaded?, &[]).map(drop)
    }

    fn load_file(self, path: Option<&[u8]>) -> Loaded {
        load_file(self.context.state, path, b"bt", Value::Table(self.context.state.globals))
    }

    pub fn load(self, code: &[u8], name: &str) -> Loaded {
        load(
            self.context.state,
            code,
            name.as_bytes(),
            b"bt",
            Value::Table(self.context.state.globals),
        )
    }

    /// Calls a function so that Ctrl-C interrupts it, and an error gets a traceback.
    pub fn call(self, function: Value, arguments: &[Value]) -> Result<Values, Message> {
        let handler = Handler::function(Native::value(add_traceback));
        signals::interruptibly(self.interrupt, || {
            protect(self.context, handler, function, arguments)
        })
    }

    /// Does something that may call a metamethod.
    pub fn attempt(self, action: impl FnOnce(Context) -> Outcome) -> Result<Value, Message> {
        let protected =
            self.context.protect_with(Handler::Plain, |context| action(context).map(Values::one));
        protected.map(Values::first).map_err(message_of)
    }

    pub fn global(self, name: &str) -> Result<Value, Message> {
        let state = self.context.state;
        self.attempt(|context| {
            context.index(Value::Table(state.globals), Value::Str(state.intern(name)))
        })
    }
}

fn message_of(error: Value) -> Message {
    error
        .to_str()
        .map_or_else(|| "(error message not a string)".into(), |text| text.units().to_vec())
}
