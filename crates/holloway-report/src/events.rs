//! The lines of a log, as `docs/log.md` describes them. What older releases did not write has a default.

use std::fmt;
use std::rc::Rc;

use serde::{Deserialize, Deserializer};

/// A line of the interpreter.
#[derive(Deserialize, Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Debug)]
pub struct RustLine {
    /// Its file, as rustc was given that.
    pub file: String,
    /// Its number, or 0 if the whole function is meant.
    pub line: u32,
    /// The function that holds it.
    pub function: String,
}

impl fmt::Display for RustLine {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self.line {
            0 => write!(f, "{} in `{}`", self.file, self.function),
            line => write!(f, "{}:{line} in `{}`", self.file, self.function),
        }
    }
}

/// Names a piece of code in its JIT.
pub type Id = u32;
/// Names an operation in its piece.
pub type Position = u32;

/// A guest's location and a Rust line, by their numbers in one JIT.
#[derive(Deserialize, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Default, Debug)]
pub struct Site(pub Option<u32>, pub Option<u32>);

pub struct Line {
    pub jit: u32,
    pub time_us: u64,
    pub event: Event,
}

pub enum Event {
    Start(Start),
    Names(Names),
    Compiled(Box<Compiled>),
    Aborted(Aborted),
    Refused(Refused),
    Pinned(Pinned),
    Moved(Moved),
    Invalidated(Invalidated),
    /// The code has gone out of use, with the event's name to say why.
    Retired(&'static str, Retired),
    Disabled(Disabled),
    Collected(Collected),
    Samples(Samples),
    Counts(Counts),
    Summary(Summary),
    Other,
}

#[derive(Deserialize)]
pub struct Start {
    pub version: u64,
    pub is_enabled: Option<bool>,
}

#[derive(Deserialize)]
pub struct Names {
    pub from: (u32, u32),
    pub guest: Vec<Rc<str>>,
    pub rust: Vec<Rc<RustLine>>,
}

#[derive(Deserialize)]
pub struct Compiled {
    pub id: Id,
    pub kind: Rc<str>,
    pub location: Rc<str>,
    pub parent: Option<(Id, Position)>,
    pub jumps_to: Option<Id>,
    pub code_offset: Option<u32>,
    pub code_bytes: u32,
    #[serde(deserialize_with = "time")]
    pub tracing_us: f64,
    #[serde(deserialize_with = "time")]
    pub optimising_us: f64,
    #[serde(deserialize_with = "time")]
    pub assembling_us: f64,
    pub cpu_us: Option<u64>,
    pub trace: String,
    #[serde(default)]
    pub operations: Vec<(Position, Option<u32>, Option<u32>)>,
    #[serde(default)]
    pub notes: Vec<Note>,
    #[serde(default)]
    pub code: Vec<(u32, Option<Position>, String)>,
}

#[derive(Deserialize)]
#[serde(tag = "note", rename_all = "snake_case")]
pub enum Note {
    Call {
        at: Position,
        callee: Option<String>,
        why: String,
        definition: Option<u32>,
    },
    Allocation {
        at: Position,
        r#type: Option<String>,
        escape: String,
        escape_at: Position,
        holder: Option<Position>,
    },
    Promotion {
        at: Position,
    },
    Forcing {
        at: Position,
    },
    #[serde(other)]
    Other,
}

#[derive(Deserialize)]
pub struct Aborted {
    pub location: Rc<str>,
    pub reason: String,
    #[serde(default)]
    pub cause: String,
    #[serde(default)]
    pub at: Site,
    #[serde(default, deserialize_with = "time")]
    pub cpu_us: f64,
}

#[derive(Deserialize)]
pub struct Refused {
    #[serde(flatten)]
    pub at: RustLine,
    pub reason: String,
}

#[derive(Deserialize)]
pub struct Pinned {
    #[serde(flatten)]
    pub at: RustLine,
    pub r#type: String,
}

#[derive(Deserialize)]
pub struct Moved {
    pub location: Rc<str>,
    pub reason: String,
}

#[derive(Deserialize)]
pub struct Invalidated {
    pub id: Id,
    #[serde(default)]
    pub at: Site,
    pub write: Option<u32>,
}

#[derive(Deserialize)]
pub struct Retired {
    pub id: Id,
}

#[derive(Deserialize)]
pub struct Disabled {
    pub reason: String,
}

#[derive(Deserialize)]
pub struct Collected {
    pub minor: u32,
    pub major: u32,
    #[serde(deserialize_with = "time")]
    pub pause_us: f64,
    pub used_bytes: u64,
}

/// A JIT's CPU time so far, and the parts of that which were clocked.
#[derive(Deserialize, Clone, Copy, Default)]
pub struct Clocks {
    #[serde(deserialize_with = "time")]
    pub cpu_us: f64,
    #[serde(deserialize_with = "time")]
    pub tracing_us: f64,
    #[serde(deserialize_with = "time")]
    pub compiling_us: f64,
    #[serde(deserialize_with = "time")]
    pub logging_us: f64,
    #[serde(deserialize_with = "time")]
    pub collector_us: f64,
}

#[derive(Deserialize)]
pub struct Samples {
    #[serde(flatten)]
    pub clocks: Clocks,
    pub ticks: u32,
    pub interpreter: u32,
    pub entering: u32,
    pub code: Vec<u32>,
    pub calls: Vec<u32>,
    pub collections: Vec<u32>,
    pub exits: Vec<(Id, Position)>,
}

#[derive(Deserialize)]
pub struct Counts {
    pub entries: Vec<(Id, u64)>,
    pub runs: Vec<(Id, u64)>,
    pub exits: Vec<(Id, Position, u64)>,
}

#[derive(Deserialize)]
pub struct Summary {
    pub runs: Vec<u64>,
}

/// A time is a whole number and not negative, or else its line is damaged.
fn time<'de, D: Deserializer<'de>>(from: D) -> Result<f64, D::Error> {
    u64::deserialize(from).map(|time| time as f64)
}

/// Parsing a line twice is quicker than having serde hold all its fields until it meets the name.
pub fn parse(text: &[u8]) -> serde_json::Result<Line> {
    #[derive(Deserialize)]
    struct Head {
        event: String,
        jit: u32,
        time_us: u64,
    }
    use serde_json::from_slice as fields;
    let Head { event, jit, time_us } = fields(text)?;
    let event = match &*event {
        "start" => Event::Start(fields(text)?),
        "names" => Event::Names(fields(text)?),
        "compiled" => Event::Compiled(fields(text)?),
        "aborted" => Event::Aborted(fields(text)?),
        "refused" => Event::Refused(fields(text)?),
        "pinned" => Event::Pinned(fields(text)?),
        "moved" => Event::Moved(fields(text)?),
        "invalidated" => Event::Invalidated(fields(text)?),
        "discarded" => Event::Retired("discarded", fields(text)?),
        "outgrown" => Event::Retired("outgrown", fields(text)?),
        "disabled" => Event::Disabled(fields(text)?),
        "collected" => Event::Collected(fields(text)?),
        "samples" => Event::Samples(fields(text)?),
        "counts" => Event::Counts(fields(text)?),
        "summary" => Event::Summary(fields(text)?),
        _ => Event::Other,
    };
    Ok(Line { jit, time_us, event })
}
