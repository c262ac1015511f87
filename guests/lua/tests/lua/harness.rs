//! Runs the command, and keeps what it printed and what the JIT logged.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus};
use std::time::{Duration, Instant};

use holloway::testing::{EAGER, Log};
use tempfile::TempDir;

pub const PROGRAM: &str = env!("CARGO_BIN_EXE_holloway-lua");
/// What takes longer than this is taken to hang. An emulator on a busy machine needs much of it.
pub const PATIENCE: Duration = Duration::from_secs(300);

/// A file of this package.
pub fn own(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

/// This user's, after a limit: an emulator pays for each page that the limit reserves.
pub fn heap_settings() -> String {
    format!("limit=256m,{}", std::env::var("HOLLOWAY_GC").unwrap_or_default())
}

/// Shields a command from this user's settings, but for those of the heap.
pub fn isolate(command: &mut Command) -> &mut Command {
    for name in ["LUA_INIT", "LUA_PATH", "LUA_CPATH"] {
        command.env_remove(name).env_remove(format!("{name}_5_4"));
    }
    command
        .env("HOLLOWAY_GC", heap_settings())
        .env("HOLLOWAY_JIT", EAGER)
        .env_remove("HOLLOWAY_LOG")
}

/// The command with these arguments, and an eager JIT.
pub fn lua(arguments: &[&str]) -> Command {
    let mut command = holloway_testing::command(PROGRAM);
    isolate(&mut command).args(arguments);
    command
}

/// Waits for a process, and kills it if it hangs.
pub fn finish(child: &mut Child) -> ExitStatus {
    let start = Instant::now();
    loop {
        if let Some(status) = child.try_wait().unwrap() {
            return status;
        } else if start.elapsed() > PATIENCE {
            child.kill().unwrap();
        }
        std::thread::sleep(Duration::from_millis(5));
    }
}

#[derive(Debug)]
pub struct Run {
    pub status: ExitStatus,
    pub output: String,
    /// The command's path is shortened to `lua`.
    pub errors: String,
    pub log: Log,
}

impl Run {
    pub fn of(command: &mut Command) -> Run {
        Run::with_input(command, "")
    }

    pub fn with_input(command: &mut Command, input: impl AsRef<[u8]>) -> Run {
        let folder = TempDir::new().unwrap();
        let [stdin, stdout, stderr, log] =
            ["in", "out", "err", "log"].map(|it| folder.path().join(it));
        fs::write(&stdin, input).unwrap();
        fs::write(&log, "").unwrap();
        command.stdin(File::open(stdin).unwrap()).env("HOLLOWAY_LOG", &log);
        command.stdout(File::create(&stdout).unwrap()).stderr(File::create(&stderr).unwrap());
        let status = finish(&mut command.spawn().unwrap());
        let [output, errors] =
            [stdout, stderr].map(|it| String::from_utf8_lossy(&fs::read(it).unwrap()).into_owned());
        Run { status, output, errors: errors.replace(PROGRAM, "lua"), log: Log::read(log) }
    }

    #[track_caller]
    pub fn ends(&self, status: i32, output: &str, errors: &str) {
        assert_eq!(
            (self.status.code(), &*self.output, &*self.errors),
            (Some(status), output, errors)
        );
    }

    #[track_caller]
    pub fn prints(&self, output: &str) {
        self.ends(0, output, "");
    }

    /// Checks how the complaint starts.
    #[track_caller]
    pub fn fails_with(&self, start: &str) {
        assert!(self.errors.starts_with(start), "no `{start}` at the start of: {}", self.errors);
        assert_eq!(self.status.code(), Some(1), "{}", self.errors);
    }
}
