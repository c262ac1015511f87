//! The streams of the process: the three standard ones, and all that may hold output.

use std::fs::File;
use std::io::{self, ErrorKind};
use std::ops::ControlFlow;
use std::sync::{Arc, LazyLock, Mutex, MutexGuard, PoisonError, Weak};

use super::stream::{Access, Buffering, Stream};

/// A stream that [`flush_all`] can find.
#[derive(Clone)]
pub struct Shared(Arc<Mutex<Stream>>);

pub static STDIN: LazyLock<Shared> = LazyLock::new(|| standard(io::stdin(), Access::Read));
pub static STDOUT: LazyLock<Shared> = LazyLock::new(|| standard(io::stdout(), Access::Write));
pub static STDERR: LazyLock<Shared> = LazyLock::new(|| {
    let stream = standard(io::stderr(), Access::Write);
    stream.lock().set_buffering(Buffering::None).expect("a new stream has nothing to write");
    stream
});

static NEED_CLOSING: Mutex<Vec<Weak<Mutex<Stream>>>> = Mutex::new(Vec::new());

impl Shared {
    pub fn new(stream: Stream) -> Shared {
        let needs_closing = stream.needs_closing();
        let shared = Arc::new(Mutex::new(stream));
        if needs_closing {
            let mut all = lock(&NEED_CLOSING);
            if all.len() == all.capacity() {
                all.retain(|stream| stream.strong_count() > 0);
            }
            all.push(Arc::downgrade(&shared));
        }
        Shared(shared)
    }

    /// No Lua code may run while this is held.
    pub fn lock(&self) -> MutexGuard<'_, Stream> {
        lock(&self.0)
    }

    pub fn is_standard(&self) -> bool {
        [&STDIN, &STDOUT, &STDERR].iter().any(|standard| Arc::ptr_eq(&standard.0, &self.0))
    }

    /// Shows `take` what comes next, until it breaks off. It says how many bytes it has taken, and is shown
    /// none at the end of the file. `idle` is called now and then while they are slow to come.
    pub fn scan<T>(
        &self,
        idle: impl Fn(),
        mut take: impl FnMut(&[u8]) -> (usize, ControlFlow<T>),
    ) -> io::Result<T> {
        loop {
            let mut stream = self.lock();
            if !stream.has_unread_input() && Arc::ptr_eq(&self.0, &STDIN.0) {
                show_prompt();
            }
            match stream.peek().map(&mut take) {
                Ok((taken, flow)) => {
                    stream.consume(taken);
                    if let ControlFlow::Break(result) = flow {
                        return Ok(result);
                    }
                }
                Err(error) if error.kind() == ErrorKind::Interrupted => {
                    drop(stream);
                    idle();
                }
                Err(error) => return Err(error),
            }
        }
    }
}

/// A terminal shows an unfinished line before the program waits for the answer.
fn show_prompt() {
    let mut stdout = STDOUT.lock();
    if stdout.is_line_buffered() {
        let _ = stdout.flush();
    }
}

/// Writes out what any stream holds, as C does when a process ends or opens a pipe.
pub fn flush_all() {
    let streams: Vec<_> = lock(&NEED_CLOSING).iter().filter_map(Weak::upgrade).collect();
    for stream in streams {
        let _ = lock(&stream).flush();
    }
}

/// Running out of memory unwinds through a reader, but leaves its stream whole.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

#[cfg(unix)]
fn standard(stream: impl std::os::fd::AsFd, access: Access) -> Shared {
    let file = stream.as_fd().try_clone_to_owned().ok().map(File::from);
    Shared::new(Stream::new(file, access, None))
}

#[cfg(windows)]
fn standard(stream: impl std::os::windows::io::AsHandle, access: Access) -> Shared {
    let file = stream.as_handle().try_clone_to_owned().ok().map(File::from);
    Shared::new(Stream::new(file, access, None))
}
