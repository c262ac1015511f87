//! Runs a program in one mode, and keeps what it printed and what the JIT logged.

use std::path::{Path, PathBuf};

use serde_json::Value;
use tempfile::{NamedTempFile, TempDir};

/// The settings of the JIT and of the heap.
#[derive(Clone, Copy, Debug)]
pub struct Mode(pub &'static str, pub &'static str);

pub const OFF: Mode = Mode("off", "");
pub const ON: Mode = Mode("", "");
pub const EAGER: Mode = Mode("threshold=3,function_threshold=3,bridge_threshold=2", "");
pub const NO_NURSERY: Mode = Mode(EAGER.0, "nursery=0");
pub const STRESS: Mode = Mode(EAGER.0, "stress=50");
pub const METHOD: Mode =
    Mode("threshold=3,function_threshold=3,bridge_threshold=2,tier=method", "");
pub const METHOD_STRESS: Mode = Mode(METHOD.0, STRESS.1);
pub const MODES: [Mode; 6] = [OFF, ON, EAGER, NO_NURSERY, STRESS, METHOD_STRESS];

/// A file of this package.
pub fn own(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

pub struct Run {
    mode: Mode,
    /// `None` after a signal.
    pub status: Option<i32>,
    pub output: String,
    pub errors: String,
    pub events: Vec<Value>,
}

impl Mode {
    pub fn run(self, folder: &Path, arguments: &[&str]) -> Run {
        let log = NamedTempFile::new().unwrap();
        let mut command = holloway_testing::command(env!("CARGO_BIN_EXE_holloway-som"));
        command.current_dir(folder).args(arguments).env("HOLLOWAY_LOG", log.path());
        command.env("HOLLOWAY_JIT", format!("strict,{}", self.0));
        // An emulator pays for each page that the limit reserves.
        command.env("HOLLOWAY_GC", format!("limit=256m,{}", self.1));
        let ended = command.output().unwrap();
        let [output, errors] =
            [ended.stdout, ended.stderr].map(|it| String::from_utf8(it).unwrap());
        let log = std::fs::read_to_string(log.path()).unwrap();
        let events = log.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
        Run { mode: self, status: ended.status.code(), output, errors, events }
    }

    /// Runs the first of these classes, each given by its name and its source.
    pub fn run_classes(self, classes: &[(&str, impl AsRef<[u8]>)]) -> Run {
        let folder = TempDir::new().unwrap();
        for (name, source) in classes {
            std::fs::write(folder.path().join(format!("{name}.som")), source).unwrap();
        }
        self.run(folder.path(), &[&format!("{}.som", classes[0].0)])
    }

    /// Runs a class `Main` with these fields and methods.
    pub fn run_main(self, members: &str) -> Run {
        self.run_classes(&[("Main", format!("Main = ( {members} )"))])
    }
}

impl Run {
    #[track_caller]
    pub fn prints(&self, expected: &str) {
        let ended = (self.status, &*self.output, &*self.errors);
        assert_eq!(ended, (Some(0), expected, ""), "in {:?}", self.mode);
    }

    #[track_caller]
    pub fn fails_with(&self, words: &str) {
        assert!(
            self.errors.contains(words),
            "in {:?}, no `{words}` in: {}",
            self.mode,
            self.errors
        );
        assert_eq!(self.status, Some(1), "in {:?}: {}", self.mode, self.errors);
    }

    /// Checks that compiled code ran, if the mode is an eager one.
    #[track_caller]
    pub fn was_compiled(&self) -> &Run {
        if self.mode.0.starts_with(EAGER.0) {
            let summary = self.events.iter().find(|event| event["event"] == "summary");
            let entries = summary.and_then(|summary| summary["statistics"]["entries"].as_u64());
            assert!(entries > Some(0), "in {:?}, no compiled code ran: {}", self.mode, self.errors);
        }
        self
    }
}
