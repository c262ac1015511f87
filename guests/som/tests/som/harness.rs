//! Runs a program in one mode, and keeps what it printed and what the JIT logged.

use std::path::{Path, PathBuf};
use std::process::{Command, Output};

use holloway::testing::{self, Log};
use tempfile::TempDir;

/// The settings of the JIT and of the heap. Those that start with a tier are eager.
#[derive(Clone, Copy, Debug)]
pub struct Mode(pub &'static str, pub &'static str);

pub const OFF: Mode = Mode("off", "");
pub const ON: Mode = Mode("", "");
pub const EAGER: Mode = Mode("tier=auto", "");
pub const NO_NURSERY: Mode = Mode(EAGER.0, "nursery=0");
pub const STRESS: Mode = Mode(EAGER.0, "stress=50");
pub const METHOD: Mode = Mode("tier=method", "");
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
    pub log: Log,
}

fn som(folder: &Path, heap: &str) -> Command {
    let mut command = holloway_testing::command(env!("CARGO_BIN_EXE_holloway-som"));
    // An emulator pays for each page that the limit reserves.
    command.current_dir(folder).env("HOLLOWAY_GC", format!("limit=256m,{heap}"));
    command
}

/// A folder of classes, each given by its name and its source.
fn folder_with(classes: &[(&str, impl AsRef<[u8]>)]) -> TempDir {
    let folder = TempDir::new().unwrap();
    for (name, source) in classes {
        std::fs::write(folder.path().join(format!("{name}.som")), source).unwrap();
    }
    folder
}

impl Mode {
    fn is_eager(self) -> bool {
        self.0.starts_with("tier=")
    }

    fn ended(self, (ended, log): (Output, Log)) -> Run {
        let [output, errors] =
            [ended.stdout, ended.stderr].map(|it| String::from_utf8(it).unwrap());
        Run { mode: self, status: ended.status.code(), output, errors, log }
    }

    pub fn run(self, folder: &Path, arguments: &[&str]) -> Run {
        let base = if self.is_eager() { testing::EAGER } else { "strict" };
        let settings = format!("{base},{}", self.0);
        self.ended(testing::observe_command(&settings, som(folder, self.1).args(arguments)))
    }

    /// Runs the first of these classes.
    pub fn run_classes(self, classes: &[(&str, impl AsRef<[u8]>)]) -> Run {
        self.run(folder_with(classes).path(), &[&format!("{}.som", classes[0].0)])
    }

    /// Like [`run_main`](Self::run_main), and checks that the interpreter alone does the same.
    #[track_caller]
    pub fn compare_main(self, members: &str) -> Run {
        let folder = folder_with(&[("Main", format!("Main = ( {members} )"))]);
        self.ended(testing::compare_command(self.0, || {
            let mut command = som(folder.path(), self.1);
            command.arg("Main.som");
            command
        }))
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
        if self.mode.is_eager() {
            let entries = self.log.statistics().entries;
            assert!(entries > 0, "in {:?}, no compiled code ran: {}", self.mode, self.errors);
        }
        self
    }
}
