//! A buffered file that can be both read and written, like C's `FILE`.

use std::fs::File;
use std::io::{self, IsTerminal, Read, Seek, SeekFrom, Write};
use std::process::{Child, ExitStatus};

use rustix::io::Errno;

/// Programs can see when output comes out, so this is the size that glibc uses.
const OUTPUT_BYTES: usize = 4 << 10;
pub const INPUT_BYTES: usize = 16 << 10;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Buffering {
    None,
    Full,
    Line,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Access {
    Read,
    /// Whether it can be read too is for the system to say.
    Write,
}

/// At most one of its two buffers holds anything, unless the file cannot seek.
pub struct Stream {
    /// Nothing once it is closed.
    file: Option<File>,
    /// The process at the other end of a pipe.
    child: Option<Child>,
    access: Access,
    /// Nothing until it is first written or is chosen.
    buffering: Option<Buffering>,
    output: Vec<u8>,
    input: Box<[u8]>,
    unread: std::ops::Range<usize>,
}

impl Stream {
    pub fn new(file: Option<File>, access: Access, child: Option<Child>) -> Stream {
        let (output, input) = (Vec::new(), Box::default());
        Stream { file, child, access, buffering: None, output, input, unread: 0..0 }
    }

    pub fn is_closed(&self) -> bool {
        self.file.is_none()
    }

    pub fn is_line_buffered(&self) -> bool {
        self.buffering == Some(Buffering::Line)
    }

    pub fn has_unread_input(&self) -> bool {
        !self.unread.is_empty()
    }

    /// Whether closing it does more than free its descriptor.
    pub fn needs_closing(&self) -> bool {
        self.access == Access::Write || self.child.is_some()
    }

    fn file(&self) -> io::Result<&File> {
        self.file.as_ref().ok_or_else(|| Errno::BADF.into())
    }

    /// The bytes that come next, which are none at the end of the file. It fails as
    /// [`io::ErrorKind::Interrupted`] if they are slow to come, and should then be called again.
    pub fn peek(&mut self) -> io::Result<&[u8]> {
        if self.unread.is_empty() {
            self.write_out()?;
            if self.input.is_empty() {
                self.input = vec![0; INPUT_BYTES].into();
            }
            let mut file = self.file.as_ref().ok_or(Errno::BADF)?;
            if self.access == Access::Read {
                await_input(file)?;
            }
            // What it does not take must be left for other processes.
            let room = if self.buffering == Some(Buffering::None) { 1 } else { INPUT_BYTES };
            self.unread = 0..file.read(&mut self.input[..room])?;
        }
        Ok(&self.input[self.unread.clone()])
    }

    pub fn consume(&mut self, count: usize) {
        self.unread.start += count;
    }

    pub fn write(&mut self, bytes: &[u8]) -> io::Result<()> {
        if self.access == Access::Read || self.is_closed() {
            return Err(Errno::BADF.into());
        }
        self.give_back_input();
        let file = &self.file;
        let buffering = *self.buffering.get_or_insert_with(|| match file {
            Some(file) if file.is_terminal() => Buffering::Line,
            _ => Buffering::Full,
        });
        let due = match buffering {
            Buffering::None => bytes.len(),
            Buffering::Line => memchr::memrchr(b'\n', bytes).map_or(0, |last| last + 1),
            Buffering::Full => 0,
        };
        if due > 0 {
            self.buffer(&bytes[..due])?;
            self.write_out()?;
        }
        self.buffer(&bytes[due..])
    }

    fn buffer(&mut self, bytes: &[u8]) -> io::Result<()> {
        if self.output.len() + bytes.len() > OUTPUT_BYTES {
            self.write_out()?;
            if bytes.len() >= OUTPUT_BYTES {
                return self.file()?.write_all(bytes);
            }
        }
        self.output.extend_from_slice(bytes);
        Ok(())
    }

    /// Output that the system refuses is dropped, so each failure is reported once.
    fn write_out(&mut self) -> io::Result<()> {
        if self.output.is_empty() {
            return Ok(());
        }
        let written = self.file().and_then(|mut file| file.write_all(&self.output));
        self.output.clear();
        written
    }

    /// Moves the file back to where the program has read to, if it can seek.
    fn give_back_input(&mut self) {
        let back = SeekFrom::Current(-(self.unread.len() as i64));
        if self.has_unread_input() && self.file().and_then(|mut file| file.seek(back)).is_ok() {
            self.unread = 0..0;
        }
    }

    pub fn flush(&mut self) -> io::Result<()> {
        self.give_back_input();
        self.write_out()
    }

    pub fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        self.flush()?;
        self.file()?.seek(to)
    }

    pub fn set_buffering(&mut self, buffering: Buffering) -> io::Result<()> {
        self.buffering = Some(buffering);
        self.write_out()
    }

    /// Gives the status of the process, if it is a pipe to one.
    pub fn close(&mut self) -> io::Result<Option<ExitStatus>> {
        let flushed = self.write_out();
        (self.file, self.output, self.input, self.unread) = Default::default();
        let status = self.child.take().map(|mut child| child.wait()).transpose()?;
        flushed.map(|()| status)
    }
}

impl Drop for Stream {
    fn drop(&mut self) {
        // There is no one left to tell of a failure.
        let _ = self.write_out();
    }
}

/// Gives up after a moment, so that a program which waits for input can be interrupted.
#[cfg(unix)]
fn await_input(file: &File) -> io::Result<()> {
    use rustix::event::{PollFd, PollFlags, Timespec, poll};
    const PATIENCE: Timespec = Timespec { tv_sec: 0, tv_nsec: 100_000_000 };
    match poll(&mut [PollFd::new(file, PollFlags::IN)], Some(&PATIENCE))? {
        0 => Err(io::ErrorKind::Interrupted.into()),
        _ => Ok(()),
    }
}

#[cfg(not(unix))]
fn await_input(_: &File) -> io::Result<()> {
    Ok(())
}
