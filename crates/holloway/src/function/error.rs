//! What can go wrong.

use std::fmt;

use holloway_backend::BackendError;

use super::{Block, Value};

/// Why a function was not compiled, or a call not finished.
pub struct Error(Box<Details>);

struct Details {
    kind: ErrorKind,
    message: String,
    function: Option<String>,
    block: Option<Block>,
    value: Option<Value>,
}

/// The kinds of [`Error`].
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
#[non_exhaustive]
pub enum ErrorKind {
    /// A value is used where some path has not defined it.
    NotDominated,
    /// A value has the wrong type for its use.
    WrongType,
    /// An edge, a call or a return passes too many values or too few.
    WrongCount,
    /// A block that can be reached has no terminator.
    MissingTerminator,
    /// An operation follows its block's terminator.
    AfterTerminator,
    /// An edge leads to the entry, or a switch has a case twice or one that its type cannot hold.
    BadEdge,
    /// A value or block belongs to another builder, or a function to another module.
    Foreign,
    /// A function was asked for with other types than it was declared with.
    WrongSignature,
    /// A function that is needed has not been compiled.
    Undefined,
    /// A function has been compiled already.
    Redefined,
    /// A limit on a function, on its frame or on a module's code is passed.
    TooLarge,
    /// This platform has no back end, or the system refuses to run generated code.
    Unsupported,
    /// Calls were nested until the thread's stack was nearly full.
    StackOverflow,
}

impl Error {
    /// Which kind it is.
    pub fn kind(&self) -> ErrorKind {
        self.0.kind
    }

    /// The block at fault, if there is one.
    pub fn block(&self) -> Option<Block> {
        self.0.block
    }

    /// The value at fault, if there is one.
    pub fn value(&self) -> Option<Value> {
        self.0.value
    }

    #[cold]
    pub(super) fn new(kind: ErrorKind, message: impl fmt::Display) -> Error {
        let message = message.to_string();
        Error(Box::new(Details { kind, message, function: None, block: None, value: None }))
    }

    /// An error whose message starts with a value's name.
    #[cold]
    pub(super) fn of_value(kind: ErrorKind, value: Value, fault: impl fmt::Display) -> Error {
        let mut error = Error::new(kind, format_args!("{value} {fault}"));
        error.0.value = Some(value);
        error
    }

    pub(super) fn in_block(mut self, block: Block) -> Error {
        self.0.block = Some(block);
        self
    }

    pub(super) fn in_function(mut self, name: &str) -> Error {
        self.0.function = Some(name.to_owned());
        self
    }

    pub(super) fn of_backend(error: BackendError) -> Error {
        use BackendError::*;
        let kind = match error {
            CodeLimit(_) | FrameTooLarge(_) | TableFull(_) => ErrorKind::TooLarge,
            NoBackend | MissingFeature(_) | MemoryRefused(_) | ThreadLocalsOutOfReach => {
                ErrorKind::Unsupported
            }
            _ => panic!("a function that was checked cannot be compiled: {error}"),
        };
        Error::new(kind, error)
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(name) = &self.0.function {
            write!(f, "function `{name}`: ")?;
        }
        if let Some(block) = self.0.block {
            write!(f, "block {block}: ")?;
        }
        f.write_str(&self.0.message)
    }
}

impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?}: {self}", self.kind())
    }
}

impl std::error::Error for Error {}
