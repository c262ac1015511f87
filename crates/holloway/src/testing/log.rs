//! Reads a log, and finds things in it.

use std::fmt::{self, Debug, Display, Formatter};
use std::ops::Index;
use std::path::Path;

use rustc_hash::FxHashMap;
use serde_json::Value;

use super::Operations;
use crate::Statistics;

/// What the JIT did in a run. It prints as a line for each event, with the text of all that was compiled.
pub struct Log {
    events: Vec<Event>,
}

impl Log {
    /// Reads what `HOLLOWAY_LOG` or [`Config::log`](crate::Config::log) wrote, for a test that runs its program
    /// in a way of its own. A last line that a crash cut short is left out.
    ///
    /// # Panics
    /// If the file cannot be read, or is no log.
    #[track_caller]
    pub fn read(path: impl AsRef<Path>) -> Log {
        let read = || -> std::io::Result<_> {
            let bytes = std::fs::read(&path)?;
            let lines = bytes.split_inclusive(|&byte| byte == b'\n');
            lines.filter(|line| line.ends_with(b"\n")).map(Event::parse).collect()
        };
        match read() {
            Ok(events) => Log { events },
            Err(error) => panic!("cannot read the log {}: {error}", path.as_ref().display()),
        }
    }

    /// The events of this name, such as `aborted`, in order. `docs/log.md` lists them.
    pub fn events(&self, name: &str) -> Vec<&Event> {
        self.events.iter().filter(|event| event["event"] == name).collect()
    }

    /// The `compiled` events of one kind: `loop`, `function`, `bridge` or `method`.
    ///
    /// # Panics
    /// If `kind` is none of those.
    #[track_caller]
    pub fn compiled(&self, kind: &str) -> Vec<&Event> {
        const KINDS: [&str; 4] = ["loop", "function", "bridge", "method"];
        assert!(KINDS.contains(&kind), "`{kind}` is no kind of code; the kinds are {KINDS:?}");
        self.events("compiled").into_iter().filter(|event| event["kind"] == kind).collect()
    }

    /// The [loop body](Event::loop_body) of the last trace or method that was made for a guest's loop.
    ///
    /// `location` is the loop's location, or whole words from its start. So `main.lua:1` and `main.lua` both
    /// find `main.lua:1`, but the first does not find `main.lua:12`. The empty text finds any loop.
    ///
    /// # Panics
    /// Unless it finds just one location. The message lists those that there are.
    #[track_caller]
    pub fn hot_loop(&self, location: &str) -> Operations {
        let mut loops = self.events("compiled");
        loops.retain(|event| event.turn().is_some());
        let is_chosen = |event: &&&Event| starts_with_words(&event["location"], location);
        // A whole location wins over those that it starts.
        let exact = loops.iter().rfind(|event| event["location"] == location);
        let chosen: Vec<_> = loops.iter().filter(is_chosen).collect();
        let is_alone =
            |it: &&&Event| chosen.iter().all(|other| other["location"] == it["location"]);
        if let Some(event) = exact.or(chosen.last().copied().filter(is_alone)) {
            return event.loop_body();
        }
        let locations: Vec<_> = loops.iter().map(|event| &event["location"]).collect();
        let count = if chosen.is_empty() { "no" } else { "more than one" };
        panic!(
            "{count} compiled loop is at `{location}`; the loops are at {locations:?}\n\n{self}"
        );
    }

    /// The counts of the last JIT to end.
    ///
    /// # Panics
    /// If the log has no `summary`, as when the process was killed.
    #[track_caller]
    pub fn statistics(&self) -> Statistics {
        let Some(summary) = self.events("summary").pop() else {
            panic!("the log has no summary\n\n{self}")
        };
        summary.statistics()
    }

    /// Whether any thread ran compiled code.
    pub(super) fn has_entries(&self) -> bool {
        self.events("summary").iter().any(|summary| summary.statistics().entries > 0)
    }
}

fn starts_with_words(text: &str, start: &str) -> bool {
    let is_in_word = |letter: char| letter.is_alphanumeric() || letter == '_';
    let splits_a_word = |rest: &str| start.ends_with(is_in_word) && rest.starts_with(is_in_word);
    text.strip_prefix(start).is_some_and(|rest| !splits_a_word(rest))
}

impl Display for Log {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        if self.events.is_empty() {
            return writeln!(f, "The log is empty.");
        }
        self.events.iter().try_for_each(|event| writeln!(f, "{event:?}"))?;
        if self.events("summary").is_empty() {
            writeln!(f, "The log has no summary: the program ended before its JIT did.")?;
        }
        Ok(())
    }
}

impl Debug for Log {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        Display::fmt(self, f)
    }
}

/// One line of a [`Log`].
///
/// `event["reason"]` is a field as text: a string as it is, and any other value as JSON. It panics if the event
/// has no such field.
pub struct Event {
    fields: FxHashMap<String, String>,
    line: String,
}

impl Event {
    fn parse(line: &[u8]) -> std::io::Result<Event> {
        let values: FxHashMap<String, Value> = serde_json::from_slice(line)?;
        let text = |value: Value| value.as_str().map_or_else(|| value.to_string(), str::to_owned);
        let fields = values.into_iter().map(|(name, value)| (name, text(value))).collect();
        let event = Event { fields, line: String::from_utf8_lossy(line).trim_end().to_owned() };
        if !event.fields.contains_key("event") {
            return Err(std::io::Error::other(format!("{} is no event", event.line)));
        }
        Ok(event)
    }

    /// All the operations of a `compiled` event.
    ///
    /// # Panics
    /// If it is another event.
    #[track_caller]
    pub fn operations(&self) -> Operations {
        Operations::all(self.title(), &self["trace"])
    }

    /// The operations that each turn of a compiled loop runs. For a trace these follow any peeled first turn, and
    /// include none of its bridges. For a method they are those of every block that is in a loop.
    ///
    /// # Panics
    /// If the event is neither a trace from a loop nor a method that has one.
    #[track_caller]
    pub fn loop_body(&self) -> Operations {
        let Some(turn) = self.turn() else { panic!("this has no loop: {self:?}") };
        turn
    }

    #[track_caller]
    fn turn(&self) -> Option<Operations> {
        let title = format!("each turn of {}", self.title());
        match &*self["kind"] {
            "loop" => Some(Operations::after_label(title, &self["trace"])),
            "method" => Operations::in_loops(title, &self["trace"]),
            _ => None,
        }
    }

    #[track_caller]
    fn title(&self) -> String {
        format!("{} {} at `{}`", self["kind"], self["id"], self["location"])
    }

    fn statistics(&self) -> Statistics {
        let counts: Value = self["statistics"].parse().expect("it was JSON");
        let mut statistics = Statistics::default();
        for (name, count) in [
            ("traces", &mut statistics.traces),
            ("bridges", &mut statistics.bridges),
            ("methods", &mut statistics.methods),
            ("aborts", &mut statistics.aborts),
            ("entries", &mut statistics.entries),
            ("guard_exits", &mut statistics.guard_exits),
            ("invalidations", &mut statistics.invalidations),
        ] {
            *count = counts[name].as_u64().expect("a summary has each count");
        }
        statistics
    }
}

impl Index<&str> for Event {
    type Output = String;

    #[track_caller]
    fn index(&self, field: &str) -> &String {
        let Some(text) = self.fields.get(field) else { panic!("no `{field}` is in {}", self.line) };
        text
    }
}

impl Debug for Event {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        match &*self["event"] {
            "compiled" => write!(f, "compiled {}:\n{}", self.title(), self["trace"]),
            _ => f.write_str(&self.line),
        }
    }
}
