//! What the JIT did and why: counts, and a file of JSON Lines. `docs/log.md` is the reference.

use std::fs::File;
use std::io::{self, Write};
use std::path::PathBuf;
use std::sync::Mutex;
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::Instant;

use serde::Serialize;

const VERSION: u32 = 1;

/// What one thread's JIT has done since its settings were installed.
#[derive(Clone, Copy, Default, PartialEq, Eq, Debug, Serialize)]
#[non_exhaustive]
pub struct Statistics {
    /// Traces compiled from a guest loop or function.
    pub traces: u64,
    /// Traces compiled from a failing guard.
    pub bridges: u64,
    /// Guest functions and loops that the method tier compiled.
    pub methods: u64,
    /// Traces and methods that gave no code.
    pub aborts: u64,
    /// Runs of compiled code.
    pub entries: u64,
    /// Runs that ended at a guard.
    pub guard_exits: u64,
    /// Traces, bridges and methods that a write to a quasi-immutable field has made stale.
    pub invalidations: u64,
}

#[derive(Serialize)]
#[serde(tag = "event", rename_all = "snake_case")]
pub(crate) enum Event<'a> {
    Start { version: u32 },
    Compiled(Box<Compilation<'a>>),
    Aborted { location: &'a str, reason: &'a str },
    Refused { function: &'a str, file: &'a str, line: u32, reason: &'a str },
    Pinned { function: &'a str, file: &'a str, line: u32, r#type: &'a str },
    Exhausted { id: usize },
    Moved { location: &'a str, reason: &'a str },
    Outgrown { id: usize },
    Invalidated { id: usize },
    Discarded { id: usize },
    Disabled { reason: &'a str },
    Summary { statistics: Statistics, runs: Vec<u64> },
}

#[derive(Serialize)]
pub(crate) struct Compilation<'a> {
    pub id: usize,
    pub kind: &'static str,
    pub location: &'a str,
    /// For a bridge: the trace that it leaves, and the guard's position in it.
    pub parent: Option<(usize, usize)>,
    pub jumps_to: Option<usize>,
    pub recorded_operations: usize,
    pub code_bytes: usize,
    pub tracing_us: u64,
    pub optimising_us: u64,
    pub assembling_us: u64,
    pub trace: String,
}

#[derive(Debug)]
enum State {
    Unopened,
    Open(File),
    Failed,
}

/// A log that several threads may share. Each event is one write, so a crash loses none.
#[derive(Debug)]
pub(crate) struct LogFile {
    path: PathBuf,
    state: Mutex<State>,
    start: Instant,
    threads: AtomicU32,
}

impl LogFile {
    pub fn new(path: PathBuf) -> LogFile {
        LogFile {
            path,
            state: Mutex::new(State::Unopened),
            start: Instant::now(),
            threads: AtomicU32::new(0),
        }
    }

    /// Announces a JIT, and gives its number.
    pub fn join(&self) -> u32 {
        let jit = self.threads.fetch_add(1, Ordering::Relaxed);
        self.write(jit, &Event::Start { version: VERSION });
        jit
    }

    pub fn write(&self, jit: u32, event: &Event) {
        #[derive(Serialize)]
        struct Line<'a> {
            #[serde(flatten)]
            event: &'a Event<'a>,
            jit: u32,
            time_us: u64,
        }
        let line = Line { event, jit, time_us: self.start.elapsed().as_micros() as u64 };
        let mut text = serde_json::to_vec(&line).expect("every event is JSON");
        text.push(b'\n');
        let mut state = self.state.lock().unwrap_or_else(std::sync::PoisonError::into_inner);
        if let Err(error) = self.append(&mut state, &text) {
            *state = State::Failed;
            let _ = writeln!(
                io::stderr(),
                "holloway: cannot write the log {}: {error}",
                self.path.display()
            );
        }
    }

    fn append(&self, state: &mut State, text: &[u8]) -> io::Result<()> {
        if let State::Unopened = state {
            *state = State::Open(File::create(&self.path)?);
        }
        if let State::Open(file) = state { file.write_all(text) } else { Ok(()) }
    }
}
