//! Runs a program under chosen settings, and compares the runs.

use std::fmt::Debug;
use std::process::{Command, Output};

use tempfile::NamedTempFile;

use super::Log;
use crate::Config;

/// Settings, in the form of `HOLLOWAY_JIT`, under which a few turns of a loop have it compiled and checked.
/// They are strict: what cannot be compiled is a panic.
pub const EAGER: &str =
    "threshold=3,function_threshold=3,bridge_threshold=2,strict,check,log=brief";

/// Runs `program` with the JIT off, and then in each tier under [`EAGER`] followed by `settings`. Gives its
/// result, and the log of `tier=trace`. If `settings` names a tier, only that one is run, and the log is its own.
///
/// Each run is as by [`observe`].
///
/// # Panics
/// If a tier gives another result than the interpreter, or runs no compiled code. So it always does on a
/// platform without a back end.
#[track_caller]
pub fn compare<T: PartialEq + Debug>(settings: &str, mut program: impl FnMut() -> T) -> (T, Log) {
    compare_runs(settings, |settings| observe(settings, &mut program))
}

/// Like [`compare`], for a guest's command. Its status, output and errors must all agree.
///
/// `command` is called for each run, so that each can have its own standard input. See [`observe_command`].
///
/// ```no_run
/// # use std::process::Command;
/// let (output, log) = holloway::testing::compare_command("", || {
///     let mut command = Command::new("holloway-lua");
///     command.args(["-e", "local sum = 0 for i = 1, 100 do sum = sum + i end print(sum)"]);
///     command
/// });
/// assert_eq!(output.stdout, b"5050\n");
/// log.hot_loop("(command line):1").assert_counts(&[("call", 0)]);
/// ```
#[track_caller]
pub fn compare_command(settings: &str, mut command: impl FnMut() -> Command) -> (Output, Log) {
    compare_runs(settings, |settings| observe_command(settings, &mut command()))
}

#[track_caller]
fn compare_runs<T: PartialEq + Debug>(
    settings: &str,
    mut run: impl FnMut(&str) -> (T, Log),
) -> (T, Log) {
    // In a child, a bad setting would look like a wrong result.
    let _ = config(settings);
    let names_a_tier = settings.to_lowercase().contains("tier");
    let tiers: &[_] =
        if names_a_tier { &[""] } else { &["tier=method", "tier=auto", "tier=trace"] };
    let (expected, mut log) = run("off");
    for tier in tiers {
        let parts = [EAGER, tier, settings].into_iter().filter(|part| !part.is_empty());
        let settings = parts.collect::<Vec<_>>().join(",");
        let actual;
        (actual, log) = run(&settings);
        assert!(
            actual == expected,
            "the JIT changed the result, under `{settings}`\n  \
             off: {expected:?}\n   on: {actual:?}\n\n{log}"
        );
        assert!(
            log.has_entries(),
            "no compiled code ran under `{settings}`. The program needs a loop that goes round a few \
             times, and must leave the settings as it is given them. It gave {actual:?}\n\n{log}"
        );
    }
    (expected, log)
}

/// Runs `program` once under a new JIT with just these `settings`, which are in the form of `HOLLOWAY_JIT`.
///
/// The program must run its guest on this thread, and install no [`Config`] of its own. Afterwards the thread's
/// JIT is off.
///
/// # Panics
/// If a setting is bad.
#[track_caller]
pub fn observe<T>(settings: &str, program: impl FnOnce() -> T) -> (T, Log) {
    let file = log_file();
    config(settings).log(file.path()).install();
    let installed = Installed(settings);
    let result = program();
    drop(installed);
    (result, Log::read(file))
}

/// Like [`observe`], for a guest's command, which must install [`Config::from_env`].
///
/// It sets `HOLLOWAY_JIT` and `HOLLOWAY_LOG`, and calls [`Command::output`].
///
/// # Panics
/// If the command does not start.
#[track_caller]
pub fn observe_command(settings: &str, command: &mut Command) -> (Output, Log) {
    let file = log_file();
    match command.env("HOLLOWAY_JIT", settings).env("HOLLOWAY_LOG", file.path()).output() {
        Ok(output) => (output, Log::read(file)),
        Err(error) => panic!("cannot run {}: {error}", command.get_program().display()),
    }
}

#[track_caller]
fn config(settings: &str) -> Config {
    match Config::default().with(settings) {
        Ok(config) => config,
        Err(error) => panic!("{error}"),
    }
}

fn log_file() -> NamedTempFile {
    NamedTempFile::new().expect("a temporary file can be made for the log")
}

/// The settings of the thread's JIT. Dropping this replaces that JIT, which ends its log.
struct Installed<'a>(&'a str);

impl Drop for Installed<'_> {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("that panic was under the settings `{}`", self.0);
        }
        Config::default().enabled(false).install();
    }
}
