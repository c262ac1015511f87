//! What a new state is to have.

use std::fmt;
use std::ops::{BitOr, Sub};

/// A set of standard libraries. Join sets with `|`, and take one from another with `-`.
///
/// Every state has the basic functions, but `dofile` and `loadfile` come with [`IO`](StdLib::IO).
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct StdLib(u32);

impl StdLib {
    /// Only the basic functions.
    pub const NONE: StdLib = StdLib(0);
    /// `coroutine`.
    pub const COROUTINE: StdLib = StdLib(1);
    /// `table`.
    pub const TABLE: StdLib = StdLib(1 << 1);
    /// `string`, and the metatable of strings.
    pub const STRING: StdLib = StdLib(1 << 2);
    /// `utf8`.
    pub const UTF8: StdLib = StdLib(1 << 3);
    /// `math`.
    pub const MATH: StdLib = StdLib(1 << 4);
    /// `io`, `dofile` and `loadfile`. They reach files and other programs.
    pub const IO: StdLib = StdLib(1 << 5);
    /// `os`. It reaches files and other programs, and can end the process.
    pub const OS: StdLib = StdLib(1 << 6);
    /// `package` and `require`. They read and run files.
    pub const PACKAGE: StdLib = StdLib(1 << 7);
    /// `debug`. It cannot break memory, but it gets past whatever a script is meant not to see or change.
    pub const DEBUG: StdLib = StdLib(1 << 8);
    /// All of them.
    pub const ALL: StdLib = StdLib((1 << 9) - 1);
    /// All but `debug`, as [`Lua::new`](super::Lua::new) has.
    pub const ALL_SAFE: StdLib = StdLib(StdLib::ALL.0 & !StdLib::DEBUG.0);

    const NAMED: [(&str, StdLib); 9] = [
        ("coroutine", StdLib::COROUTINE),
        ("table", StdLib::TABLE),
        ("string", StdLib::STRING),
        ("utf8", StdLib::UTF8),
        ("math", StdLib::MATH),
        ("io", StdLib::IO),
        ("os", StdLib::OS),
        ("package", StdLib::PACKAGE),
        ("debug", StdLib::DEBUG),
    ];

    /// Whether it has all of another set.
    pub fn contains(self, other: StdLib) -> bool {
        self.0 & other.0 == other.0
    }

    pub(super) fn names(self) -> impl Iterator<Item = &'static str> {
        StdLib::NAMED
            .into_iter()
            .filter(move |&(_, library)| self.contains(library))
            .map(|(name, _)| name)
    }
}

impl BitOr for StdLib {
    type Output = StdLib;

    fn bitor(self, other: StdLib) -> StdLib {
        StdLib(self.0 | other.0)
    }
}

impl Sub for StdLib {
    type Output = StdLib;

    fn sub(self, other: StdLib) -> StdLib {
        StdLib(self.0 & !other.0)
    }
}

impl fmt::Debug for StdLib {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_set().entries(self.names()).finish()
    }
}

/// The settings of one state. Those of the JIT and the heap are [the thread's](super::configure_thread).
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct LuaOptions {
    pub(super) refuses_binary_chunks: bool,
}

impl LuaOptions {
    /// The defaults.
    pub fn new() -> LuaOptions {
        LuaOptions::default()
    }

    /// Whether binary chunks may be loaded, by Rust or by a script. By default they may.
    pub fn binary_chunks(self, are_allowed: bool) -> LuaOptions {
        LuaOptions { refuses_binary_chunks: !are_allowed }
    }
}
