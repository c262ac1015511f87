//! Running commands, as C's `system` and `popen` do.

use std::fs::File;
use std::io;
#[cfg(unix)]
use std::os::fd::OwnedFd as Owned;
#[cfg(windows)]
use std::os::windows::io::OwnedHandle as Owned;
use std::process::{Command, ExitStatus, Stdio};
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::sync::{Arc, LazyLock};

use super::stream::{Access, Stream};
use super::{os_string, streams};

/// A program that catches Ctrl-C sets this in its handler. One that comes while [`execute`] waits is meant
/// for the command alone.
pub static CTRL_C: LazyLock<Arc<AtomicBool>> = LazyLock::new(Arc::default);
/// How many calls of [`execute`] are waiting.
pub static WAITING: AtomicUsize = AtomicUsize::new(0);

#[cfg(unix)]
fn shell(line: &[u8]) -> Command {
    use std::os::unix::process::CommandExt;
    let mut command = Command::new("/bin/sh");
    command.arg0("sh").arg("-c").arg(os_string(line));
    command
}

#[cfg(windows)]
fn shell(line: &[u8]) -> Command {
    use std::os::windows::process::CommandExt;
    let mut command = Command::new("cmd");
    command.arg("/C").raw_arg(os_string(line));
    command
}

pub fn execute(line: &[u8]) -> io::Result<ExitStatus> {
    WAITING.fetch_add(1, SeqCst);
    let status = shell(line).status();
    CTRL_C.store(false, SeqCst);
    WAITING.fetch_sub(1, SeqCst);
    status
}

/// A stream that reads a command's output, or writes its input.
pub fn pipe(line: &[u8], access: Access) -> io::Result<Stream> {
    streams::flush_all();
    let mut child = match access {
        Access::Read => shell(line).stdout(Stdio::piped()).spawn(),
        Access::Write => shell(line).stdin(Stdio::piped()).spawn(),
    }?;
    let end = child.stdout.take().map(Owned::from).or(child.stdin.take().map(Owned::from));
    Ok(Stream::new(end.map(File::from), access, Some(child)))
}

/// How a process ended, in Lua's words, and its status or the signal's number.
pub fn ending(status: ExitStatus) -> (&'static str, i32) {
    #[cfg(unix)]
    if let Some(signal) = std::os::unix::process::ExitStatusExt::signal(&status) {
        return ("signal", signal);
    }
    ("exit", status.code().expect("a process that no signal ended has a status"))
}
