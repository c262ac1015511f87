//! Handles to strings.

use std::cell::OnceCell;
use std::fmt;
use std::hash::{Hash, Hasher};

use holloway::gc::{Pinned, Str};

use super::slots::Reference;
use super::{Error, Raw, Result};

/// A longer string is pinned rather than copied. Each pin costs every collection a little.
const MAX_COPIED_BYTES: usize = 4096;

/// A Lua string, which may hold any bytes.
///
/// Unlike other handles, it may be given to any state of its thread, and can be read after its own is dropped.
pub struct String {
    reference: Reference,
    /// The collector moves strings, so bytes that are lent out must lie elsewhere or be pinned.
    lent: OnceCell<Bytes>,
}

enum Bytes {
    Copied(Box<[u8]>),
    Pinned(Pinned<Str>),
}

impl String {
    /// Its bytes.
    pub fn as_bytes(&self) -> &[u8] {
        let lend = || match self.raw() {
            text if text.len() <= MAX_COPIED_BYTES => Bytes::Copied(text.units().into()),
            text => Bytes::Pinned(Pinned::new(text)),
        };
        match self.lent.get_or_init(lend) {
            Bytes::Copied(bytes) => bytes,
            Bytes::Pinned(text) => text.units(),
        }
    }

    /// Its text, if that is UTF-8.
    pub fn to_str(&self) -> Result<&str> {
        utf8(self.as_bytes())
    }

    /// Its text, with U+FFFD for what is not UTF-8.
    pub fn to_string_lossy(&self) -> std::string::String {
        self.raw().to_string()
    }

    pub(super) fn new(reference: Reference) -> String {
        String { reference, lent: OnceCell::new() }
    }

    pub(super) fn raw(&self) -> Str {
        let Raw::Str(text) = self.reference.raw() else {
            unreachable!("a string stays in its slot")
        };
        text
    }
}

pub fn utf8(bytes: &[u8]) -> Result<&str> {
    str::from_utf8(bytes).map_err(|_| Error::conversion("string is not valid UTF-8"))
}

impl Clone for String {
    fn clone(&self) -> String {
        String::new(self.reference.clone())
    }
}

impl AsRef<[u8]> for String {
    fn as_ref(&self) -> &[u8] {
        self.as_bytes()
    }
}

/// Compares bytes, with another Lua string or with a Rust one.
impl<T: AsRef<[u8]> + ?Sized> PartialEq<T> for String {
    fn eq(&self, other: &T) -> bool {
        self.as_bytes() == other.as_ref()
    }
}

impl Eq for String {}

impl Hash for String {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        self.as_bytes().hash(hasher);
    }
}

impl fmt::Debug for String {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.to_str() {
            Ok(text) => text.fmt(f),
            Err(_) => write!(f, "b\"{}\"", self.as_bytes().escape_ascii()),
        }
    }
}
