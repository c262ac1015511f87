//! From the bytes of a log to its events.

use std::io::{self, BufRead, Read};

use serde::Deserialize;

use crate::events::{self, Event, Line};
use crate::text::printable;

/// The newest version of the log that is understood.
const VERSION: u64 = 1;
/// Far more than the largest method's line takes.
const MAX_LINE_BYTES: u64 = 256 << 20;
/// A log's first line is short, so another kind of file is refused without reading much of it.
const MAX_FIRST_LINE_BYTES: u64 = 64 << 10;
const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();

/// Why there is no report.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The file has no line.
    #[error(
        "the log is empty: a guest writes to it once it installs `Config::from_env()` or `Config::log`"
    )]
    Empty,
    /// Its first line is no event.
    #[error(
        "this is not a log of Holloway's, which is JSON Lines in UTF-8: the first line is no event ({0})"
    )]
    NoLog(String),
    /// Its first line is only the start of one.
    #[error("the log is cut off in its first line")]
    CutAtOnce,
    /// It may mean other things by the same words.
    #[error(
        "the log is of version {0}, and this program reads up to version {VERSION}: use a newer `holloway`"
    )]
    Newer(u64),
    /// A line is beyond reason.
    #[error("line {0} is longer than {limit} MiB", limit = MAX_LINE_BYTES >> 20)]
    LongLine(u64),
    /// The system would not read it.
    #[error(transparent)]
    Io(#[from] io::Error),
}

/// Gives each event to `visit`, and then the warnings about lines that held none.
pub fn read(mut log: impl BufRead, mut visit: impl FnMut(Line)) -> Result<Vec<String>, Error> {
    let (mut bytes, mut has_event, mut cut) = (Vec::new(), false, None);
    let (mut first_damaged, mut damaged) = (None, 0);
    for number in 1.. {
        let limit = if has_event { MAX_LINE_BYTES } else { MAX_FIRST_LINE_BYTES };
        bytes.clear();
        let length = log.by_ref().take(limit).read_until(b'\n', &mut bytes)? as u64;
        let text = bytes.strip_prefix(BYTE_ORDER_MARK).unwrap_or(&bytes).trim_ascii();
        match events::parse(text) {
            _ if length == 0 => break,
            _ if length == limit => {
                return Err(if has_event {
                    Error::LongLine(number)
                } else {
                    Error::NoLog("it is too long".into())
                });
            }
            _ if text.is_empty() => {}
            Ok(Line { event: Event::Start(start), .. }) if start.version > VERSION => {
                return Err(Error::Newer(start.version));
            }
            Ok(line) => {
                has_event = true;
                visit(line);
            }
            Err(error) if !has_event => return Err(explain_first_line(text, &error)),
            Err(_) if !bytes.ends_with(b"\n") => cut = Some(number),
            Err(_) => (first_damaged, damaged) = (first_damaged.or(Some(number)), damaged + 1),
        }
    }
    let damaged = first_damaged.map(|first| match damaged {
        1 => format!("line {first} is damaged, and is left out"),
        _ => format!("{damaged} lines are damaged, and are left out; the first is line {first}"),
    });
    let cut =
        cut.map(|line| format!("the log is cut off in line {line}, and is reported up to there"));
    if has_event { Ok(damaged.into_iter().chain(cut).collect()) } else { Err(Error::Empty) }
}

fn explain_first_line(text: &[u8], error: &serde_json::Error) -> Error {
    /// All that a later version's first line is sure to have.
    #[derive(Deserialize)]
    struct Versioned {
        event: String,
        version: u64,
    }
    match serde_json::from_slice(text) {
        Ok(Versioned { event, version }) if event == "start" && version > VERSION => {
            Error::Newer(version)
        }
        _ if error.is_eof() && text.starts_with(br#"{"event""#) => Error::CutAtOnce,
        _ => Error::NoLog(printable(&error.to_string())),
    }
}
