//! The interactive mode.

use std::io::IsTerminal;

use rustyline::DefaultEditor;
use rustyline::error::ReadlineError;

use super::session::{Message, Session, protect};
use super::{report, show, signals};
use crate::host::streams::{self, STDIN};
use crate::library::io::{flush_stdout, read_line, write_stdout};
use crate::load::Loaded;
use crate::protection::Handler;
use crate::value::Value;
use crate::values::Values;

const CHUNK_NAME: &str = "=stdin";

/// Where lines come from.
enum Console {
    Terminal(Box<DefaultEditor>),
    /// The stream behind `io.stdin`, so that a statement can read the lines after it.
    Stream,
}

impl Console {
    fn open() -> Console {
        let editor = std::io::stdin().is_terminal().then(DefaultEditor::new).and_then(Result::ok);
        editor.map_or(Console::Stream, |editor| Console::Terminal(Box::new(editor)))
    }

    /// Nothing at the end of the input.
    fn read(&mut self, prompt: &[u8]) -> Option<Vec<u8>> {
        let Console::Terminal(editor) = self else {
            write_stdout(prompt);
            flush_stdout();
            let line = read_line(&STDIN, false).ok()??.units().to_vec();
            // The output is a transcript, as it is from `lua` with readline.
            write_stdout(&[&line[..], b"\n"].concat());
            flush_stdout();
            return Some(line);
        };
        flush_stdout();
        match editor.readline(&*String::from_utf8_lossy(prompt)) {
            Ok(line) => Some(line.into_bytes()),
            Err(ReadlineError::Interrupted) => {
                streams::flush_all();
                signals::die_of_ctrl_c()
            }
            Err(ReadlineError::Eof) => None,
            Err(error) => {
                report(None, format!("cannot read the terminal: {error}").as_bytes());
                *self = Console::Stream;
                self.read(prompt)
            }
        }
    }

    fn remember(&mut self, statement: &[u8]) {
        if let Console::Terminal(editor) = self {
            // A history that is only in memory cannot fail.
            let _ = editor.add_history_entry(String::from_utf8_lossy(statement));
        }
    }
}

/// Reads, evaluates and prints until the input ends. Only an error in making a prompt ends it sooner.
pub fn run(session: Session) -> Result<(), Message> {
    let mut console = Console::open();
    while let Some(loaded) = read_statement(session, &mut console)? {
        match loaded.and_then(|function| session.call(function, &[])) {
            Ok(results) if results.len() == 0 => {}
            Ok(results) => print(session, results)?,
            Err(message) => report(None, &message),
        }
    }
    show("\n");
    Ok(())
}

fn prompt(session: Session, variable: &str, default: &str) -> Result<Vec<u8>, Message> {
    let value = session.global(variable)?;
    if value.is_nil() {
        return Ok(default.into());
    }
    let text = session.attempt(|context| context.to_text(value).map(Value::Str))?;
    Ok(text.to_str().map(|text| text.units().to_vec()).unwrap_or_default())
}

/// An expression on one line, or as many lines as make a statement.
fn read_statement(session: Session, console: &mut Console) -> Result<Option<Loaded>, Message> {
    let Some(mut text) = console.read(&prompt(session, "_PROMPT", "> ")?) else { return Ok(None) };
    if let Some(expression) = text.strip_prefix(b"=") {
        text = [b"return ", expression].concat();
    }
    let mut loaded = session.load(&[b"return ", &text[..], b";"].concat(), CHUNK_NAME);
    if loaded.is_err() {
        loaded = session.load(&text, CHUNK_NAME);
    }
    while loaded.as_ref().is_err_and(|message| message.ends_with(b"<eof>"))
        && let Some(line) = console.read(&prompt(session, "_PROMPT2", ">> ")?)
    {
        text.push(b'\n');
        text.extend(line);
        loaded = session.load(&text, CHUNK_NAME);
    }
    console.remember(&text);
    Ok(Some(loaded))
}

fn print(session: Session, results: Values) -> Result<(), Message> {
    let print = session.global("print")?;
    if let Err(message) = protect(session.context, Handler::Plain, print, &results.to_list()) {
        report(None, &[b"error calling 'print' (", &message[..], b")"].concat());
    }
    Ok(())
}
