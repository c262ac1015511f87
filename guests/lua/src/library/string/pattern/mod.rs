//! Lua's patterns. Each is compiled once to a list of items, which a backtracking matcher runs.
//!
//! A pattern has no alternatives, so its captures open and close in one order, which is known beforehand. A
//! malformed part is an item like any other: it is an error only if a match gets that far.

mod compile;
mod matcher;
mod set;

use holloway::Jit;
use holloway::gc::{Array, GcCell, Str, Trace, make_room};

use crate::unwind::{Outcome, Unwind};
use set::{Scanner, Set};

pub use matcher::{Capture, Matcher, Patience};

const MAX_CAPTURES: usize = 32;
/// A longer pattern is compiled for each use.
pub const MAX_KEPT_BYTES: usize = 512;
const CACHE_SLOTS: usize = 256;

pub type Pattern = Array<Item, Outline>;

/// What is known of a pattern as a whole.
#[derive(Trace)]
pub struct Outline {
    source: Str,
    is_anchored: bool,
    /// Finds the next byte that a match can start with, unless a match may be empty.
    #[trace(skip)]
    start: Option<Scanner>,
    captures: usize,
    /// The captures that are `()`, a bit each.
    positions: u32,
    /// Those that lack their `)`.
    unfinished: u32,
}

#[derive(Clone, Copy, Trace)]
pub struct Item(#[trace(skip)] Step);

#[derive(Clone, Copy)]
#[repr(u8)]
enum Step {
    /// The bytes of this part of the source.
    Text {
        start: usize,
        end: usize,
    },
    One(Set),
    Optional(Set),
    /// `*` or `+`, which runs up to what `stop` finds. It gives bytes back only if that may help.
    Longest {
        set: Set,
        stop: Scanner,
        is_required: bool,
        may_give_back: bool,
    },
    Shortest(Set),
    Open(u8),
    Close(u8),
    Position(u8),
    BackReference(u8),
    Balanced {
        open: u8,
        close: u8,
    },
    Frontier(Set),
    End,
    Malformed(Fault),
}

/// Why a match could not be decided.
#[derive(Clone, Copy)]
pub enum Fault {
    EndsWithEscape,
    UnclosedSet,
    FrontierWithoutSet,
    BalanceWithoutPair,
    NoSuchCapture(u8),
    NothingToClose,
    UnfinishedCapture,
    TooManyCaptures,
    TooComplex,
    /// It takes too long for [`Patience::Brief`].
    GaveUp,
}

impl From<Fault> for Unwind {
    #[cold]
    fn from(fault: Fault) -> Unwind {
        Unwind::library(match fault {
            Fault::EndsWithEscape => "malformed pattern (ends with '%')",
            Fault::UnclosedSet => "malformed pattern (missing ']')",
            Fault::FrontierWithoutSet => "missing '[' after '%f' in pattern",
            Fault::BalanceWithoutPair => "malformed pattern (missing arguments to '%b')",
            Fault::NoSuchCapture(number) => {
                return Unwind::library(format!("invalid capture index %{number}"));
            }
            Fault::NothingToClose => "invalid pattern capture",
            Fault::UnfinishedCapture => "unfinished capture",
            Fault::TooManyCaptures => "too many captures",
            Fault::TooComplex | Fault::GaveUp => "pattern too complex",
        })
    }
}

/// The patterns that were compiled lately. Each may lie in either slot of the pair that its hash picks.
#[derive(Jit, Trace)]
#[jit(opaque)]
pub struct Patterns(Array<GcCell<Option<Pattern>>>);

impl Patterns {
    pub fn new() -> Patterns {
        Patterns(Array::filled((), CACHE_SLOTS, GcCell::new(None)))
    }

    /// It may collect, to make room for a long pattern.
    #[inline]
    pub fn get(&self, source: Str) -> Outcome<Pattern> {
        if source.len() <= MAX_KEPT_BYTES {
            Ok(self.get_short(source))
        } else if make_room(source.len().saturating_mul(2 * size_of::<Item>())) {
            Ok(compile::compile(source))
        } else {
            Err(Unwind::out_of_memory())
        }
    }

    /// For a source of at most [`MAX_KEPT_BYTES`].
    #[inline]
    pub fn get_short(&self, source: Str) -> Pattern {
        let slot = source.hash_code() % CACHE_SLOTS;
        let (newer, older) = (&self.0[slot & !1], &self.0[slot | 1]);
        let found_in =
            |slot: &GcCell<Option<Pattern>>| slot.get().filter(|it| it.head().source == source);
        found_in(newer).or_else(|| found_in(older)).unwrap_or_else(|| {
            let pattern = compile::compile(source);
            older.set(newer.get());
            newer.set(Some(pattern));
            pattern
        })
    }
}
