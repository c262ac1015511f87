//! Why a chunk did not load, and how messages name a chunk.

use std::fmt;

/// A chunk that was refused.
#[derive(Clone, PartialEq, Eq, Debug)]
pub struct LoadError {
    /// The whole message, with the chunk's name and the line.
    pub message: Vec<u8>,
}

impl fmt::Display for LoadError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        String::from_utf8_lossy(&self.message).fmt(f)
    }
}

impl std::error::Error for LoadError {}

/// The name of a chunk as messages give it, in at most 59 bytes. It is the `short_src` of `debug.getinfo`.
pub fn short_source(chunk_name: &[u8]) -> Vec<u8> {
    const ROOM: usize = 59;
    const ROOM_FOR_TEXT: usize = ROOM - r#"[string "..."]"#.len();
    match before(0, chunk_name) {
        [b'=', name @ ..] => name[..name.len().min(ROOM)].to_vec(),
        [b'@', path @ ..] if path.len() <= ROOM => path.to_vec(),
        [b'@', path @ ..] => [b"...", &path[path.len() - (ROOM - 3)..]].concat(),
        text => {
            let shown = before(b'\n', &text[..text.len().min(ROOM_FOR_TEXT)]);
            let is_whole = shown.len() == text.len() && text.len() < ROOM_FOR_TEXT;
            [&b"[string \""[..], shown, if is_whole { b"" } else { b"..." }, b"\"]"].concat()
        }
    }
}

/// The bytes up to the first `end`, or all of them.
pub(crate) fn before(end: u8, bytes: &[u8]) -> &[u8] {
    &bytes[..bytes.iter().position(|&byte| byte == end).unwrap_or(bytes.len())]
}
