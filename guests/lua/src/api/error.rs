//! What can go wrong.

use std::error::Error as StdError;
use std::fmt;
use std::sync::Arc;

use super::vault::Ticket;

/// The result of most calls, and of the Rust functions that Lua calls.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// An error from Lua, from this API, or from a Rust function that Lua called.
///
/// It is `Send` and `Sync`. It shows as its message and then its traceback. To get the value that a script
/// raised, such as a table, convert it with [`IntoLua`](super::IntoLua).
#[derive(Clone)]
pub struct Error(Box<Details>);

#[derive(Clone)]
struct Details {
    kind: ErrorKind,
    message: String,
    traceback: Option<String>,
    origin: Origin,
    /// Which of several values could not be converted.
    position: Option<usize>,
}

/// The kinds of [`Error`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ErrorKind {
    /// A chunk does not compile, or is a binary one that is damaged or not allowed.
    Syntax,
    /// Lua code failed or raised an error, or calls were nested too deeply.
    Runtime,
    /// The memory limit was reached.
    Memory,
    /// An [`InterruptHandle`](super::InterruptHandle) stopped the call.
    Interrupted,
    /// A value has the wrong type, or is out of range.
    Conversion,
    /// A userdata is borrowed in a way that conflicts, or a mutable function was called from within itself.
    Borrowed,
    /// A handle was given to a state other than its own.
    WrongState,
    /// A handle's state was dropped, or a userdata's value was taken.
    Closed,
    /// [`configure_thread`](super::configure_thread) came too late.
    InUse,
    /// It was made by [`Error::external`].
    External,
}

#[derive(Clone)]
pub enum Origin {
    /// Its message is yet to get the position of a caller in Lua.
    Rust,
    External(Arc<dyn StdError + Send + Sync>),
    /// Its message is all that Lua raised.
    Message,
    /// The ticket is for the [`Value`](super::Value) that Lua raised.
    Value(Arc<Ticket>),
}

impl Error {
    /// An error that Lua sees as a string, with the position of the caller before it.
    pub fn runtime(message: impl fmt::Display) -> Error {
        Error::new(ErrorKind::Runtime, message)
    }

    /// The error of a [`FromLua`](super::FromLua) or an [`IntoLua`](super::IntoLua). For an argument, the message
    /// is put in the brackets of `bad argument #1 to 'f' (…)`.
    pub fn conversion(message: impl fmt::Display) -> Error {
        Error::new(ErrorKind::Conversion, message)
    }

    /// Wraps an error of your own. Lua sees a userdata that it can print, join to a string and raise again, and
    /// [`downcast_ref`](Error::downcast_ref) gives the original back.
    pub fn external(error: impl Into<Box<dyn StdError + Send + Sync>>) -> Error {
        match error.into().downcast::<Error>() {
            Ok(error) => *error,
            Err(error) => Error::with_origin(
                ErrorKind::External,
                error.to_string(),
                Origin::External(error.into()),
            ),
        }
    }

    /// Its kind.
    pub fn kind(&self) -> ErrorKind {
        self.0.kind
    }

    /// Its message, without the traceback.
    pub fn message(&self) -> &str {
        &self.0.message
    }

    /// The calls that were open where it arose, as `debug.traceback` lists them.
    pub fn traceback(&self) -> Option<&str> {
        self.0.traceback.as_deref()
    }

    /// What was given to [`Error::external`], if it has this type.
    pub fn downcast_ref<E: StdError + 'static>(&self) -> Option<&E> {
        let Origin::External(error) = self.origin() else { return None };
        error.downcast_ref()
    }

    pub(super) fn new(kind: ErrorKind, message: impl fmt::Display) -> Error {
        Error::with_origin(kind, message.to_string(), Origin::Rust)
    }

    pub(super) fn from_message(kind: ErrorKind, message: impl Into<String>) -> Error {
        Error::with_origin(kind, message.into(), Origin::Message)
    }

    pub(super) fn with_origin(kind: ErrorKind, message: String, origin: Origin) -> Error {
        Error(Box::new(Details { kind, message, traceback: None, origin, position: None }))
    }

    pub(super) fn closed() -> Error {
        Error::new(ErrorKind::Closed, "the Lua state was dropped")
    }

    pub(super) fn origin(&self) -> &Origin {
        &self.0.origin
    }

    pub(super) fn position(&self) -> Option<usize> {
        self.0.position
    }

    /// Says that it is about a value that had so many more before it.
    pub(super) fn after(mut self, values: usize) -> Error {
        self.0.position = Some(self.0.position.unwrap_or(0) + values);
        self
    }

    /// Says which value it is about.
    pub(super) fn at(mut self, position: usize) -> Error {
        self.0.position = Some(position);
        self
    }

    pub(super) fn in_field(self, name: &str) -> Error {
        match self.kind() {
            ErrorKind::Conversion => {
                Error::conversion(format!("bad value for field '{name}' ({})", self.message()))
            }
            _ => self,
        }
    }

    /// An earlier traceback is from further in, and so tells more. One that lists no call tells nothing.
    pub(super) fn or_traceback(mut self, traceback: Option<String>) -> Error {
        self.0.traceback = self.0.traceback.or(traceback.filter(|text| text.contains('\n')));
        self
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.message())?;
        self.traceback().map_or(Ok(()), |traceback| write!(f, "\n{traceback}"))
    }
}

/// This is what `unwrap` and `main` print, so it keeps the lines of the traceback.
impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?}: {self}", self.kind())
    }
}

impl StdError for Error {
    fn source(&self) -> Option<&(dyn StdError + 'static)> {
        let Origin::External(error) = self.origin() else { return None };
        error.source()
    }
}

impl From<std::io::Error> for Error {
    fn from(error: std::io::Error) -> Error {
        Error::external(error)
    }
}
