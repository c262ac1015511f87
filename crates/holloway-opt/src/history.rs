//! What is known of each integer, and since when.
//!
//! A guard may grow a bridge long after its trace was optimised. The bridge may rely on what was known
//! before that guard, and on nothing learnt later, so facts are appended and never overwritten.

use holloway_ir::{Operand, Value};

use crate::range::Range;

/// `base + k <u limit`, for every `k` from `low` to `high`.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub(crate) struct Window {
    pub base: Operand,
    pub limit: Operand,
    pub low: i64,
    pub high: i64,
}

impl Window {
    /// Offsets are less than this in size, so that none of their sums wraps at either width.
    pub const REACH: u64 = 1 << 28;

    pub fn covers(&self, other: &Window) -> bool {
        self.low <= other.low && other.high <= self.high
    }

    /// The least window that covers both, if the two imply it.
    ///
    /// Across a gap they do only if the limit is `modest`, at most the greatest signed integer.
    /// Otherwise the indices in the gap could pass the limit and wrap round.
    pub fn union(&self, other: &Window, modest: bool) -> Option<Window> {
        let touches = self.low <= other.high + 1 && other.low <= self.high + 1;
        let (low, high) = (self.low.min(other.low), self.high.max(other.high));
        (touches || modest).then_some(Window { low, high, ..*self })
    }
}

#[derive(Clone, Copy, Debug)]
struct Entry {
    range: Range,
    /// The first operation at which it holds.
    since: Value,
    /// The entry that this one tightens.
    previous: Option<u32>,
}

#[derive(Clone, Debug)]
pub(crate) struct History {
    /// The newest entry of each value.
    newest: Vec<Option<u32>>,
    entries: Vec<Entry>,
    windows: Vec<(Value, Window)>,
}

impl History {
    pub fn with_capacity(values: usize) -> History {
        let entries = Vec::with_capacity(values / 2);
        History { newest: vec![None; values], entries, windows: Vec::new() }
    }

    pub fn record_range(&mut self, value: Value, range: Range, since: Value) {
        if self.newest.len() <= value.index() {
            self.newest.resize(value.index() + 1, None);
        }
        let previous = self.newest[value.index()].replace(self.entries.len() as u32);
        self.entries.push(Entry { range, since, previous });
    }

    pub fn record_window(&mut self, window: Window, since: Value) {
        self.windows.push((since, window));
    }

    #[inline]
    fn newest_entry(&self, value: Value) -> Option<&Entry> {
        Some(&self.entries[(*self.newest.get(value.index())?)? as usize])
    }

    /// The newest range of a value, and since when it holds.
    #[inline]
    pub fn range(&self, value: Value) -> Option<(&Range, Value)> {
        self.newest_entry(value).map(|entry| (&entry.range, entry.since))
    }

    /// The range that a value had on reaching the operation `at`.
    pub fn range_at(&self, value: Value, at: Value) -> Option<Range> {
        let older = |entry: &&Entry| entry.previous.map(|index| &self.entries[index as usize]);
        let mut entries = std::iter::successors(self.newest_entry(value), older);
        entries.find(|entry| entry.since <= at).map(|entry| entry.range)
    }

    /// The windows known on reaching the operation `at`, newest first.
    pub fn windows_at(&self, at: Value) -> impl Iterator<Item = &Window> {
        let known = self.windows.partition_point(|&(since, _)| since <= at);
        self.windows[..known].iter().rev().map(|(_, window)| window)
    }
}
