//! Why a trace was not compiled.

/// Why a trace was not compiled. Code that was compiled earlier is not affected.
#[derive(Debug, thiserror::Error)]
pub enum BackendError {
    /// Nothing here generates code for the platform.
    #[error("there is no back end for {} on {}", std::env::consts::ARCH, std::env::consts::OS)]
    NoBackend,
    /// The processor is too old for its back end.
    #[error("the processor lacks {0}")]
    MissingFeature(&'static str),
    /// The operating system would not map or protect code memory.
    #[error("code memory was refused: {0}")]
    MemoryRefused(std::io::Error),
    /// The code would not fit in this many bytes, with all that came before it.
    #[error("the code limit of {0} bytes is reached")]
    CodeLimit(usize),
    /// The allocation checker found a fault in the back end.
    #[error("the register allocation is wrong: {0}")]
    Checker(String),
    /// The trace needs a frame of this many bytes.
    #[error("a frame of {0} bytes is too large")]
    FrameTooLarge(usize),
    /// The data pages have no room for more of these.
    #[error("the table of {0} is full")]
    TableFull(&'static str),
    /// The thread's own words lie too far from its thread pointer.
    #[error("compiled code cannot reach thread-locals")]
    ThreadLocalsOutOfReach,
    /// A compiled call names an entry that does not exist, or that has other types.
    #[error("there is no entry {0} with the types of the call")]
    NoSuchEntry(u64),
    /// A trace that came lowered asks for what the nursery, if there is one, cannot give.
    #[error("{0} bytes cannot be taken from the nursery")]
    BadBump(u64),
}
