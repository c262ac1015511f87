//! Changes that can be taken back, so that what a block learns holds only in those that it dominates.
//!
//! Nothing is noted before the first [`Mark`], so a trace pays one test for each change.

use std::collections::hash_map::Entry;
use std::hash::Hash;
use std::ops::Deref;

use rustc_hash::{FxBuildHasher, FxHashMap};

/// How many notes a small function needs room for.
const USUAL_NOTES: usize = 24;

/// A point in a journal.
#[derive(Clone, Copy)]
pub(crate) struct Mark(u32);

/// What it takes to undo each change.
#[derive(Clone, Debug)]
pub(crate) struct Journal<T> {
    notes: Vec<T>,
    is_kept: bool,
}

impl<T> Default for Journal<T> {
    fn default() -> Self {
        Journal { notes: Vec::new(), is_kept: false }
    }
}

impl<T> Journal<T> {
    #[inline]
    pub fn note(&mut self, note: T) {
        if self.is_kept {
            if self.notes.capacity() == 0 {
                self.notes.reserve(USUAL_NOTES);
            }
            self.notes.push(note);
        }
    }

    #[inline]
    pub fn mark(&mut self) -> Mark {
        self.is_kept = true;
        Mark(self.notes.len() as u32)
    }

    /// Takes out the notes since a mark, newest first.
    #[inline]
    pub fn since(&mut self, mark: Mark) -> impl Iterator<Item = T> {
        let count = self.notes.len() - mark.0 as usize;
        (0..count).map_while(|_| self.notes.pop())
    }
}

/// A map that can return to an earlier state.
pub(crate) struct ScopedMap<K, V> {
    map: FxHashMap<K, V>,
    journal: Journal<(K, Option<V>)>,
}

impl<K, V> Default for ScopedMap<K, V> {
    fn default() -> Self {
        ScopedMap { map: FxHashMap::default(), journal: Journal::default() }
    }
}

impl<K, V> Deref for ScopedMap<K, V> {
    type Target = FxHashMap<K, V>;

    #[inline]
    fn deref(&self) -> &Self::Target {
        &self.map
    }
}

impl<K: Copy + Eq + Hash, V: Copy> ScopedMap<K, V> {
    pub fn with_capacity(capacity: usize) -> Self {
        let map = FxHashMap::with_capacity_and_hasher(capacity, FxBuildHasher);
        ScopedMap { map, journal: Journal::default() }
    }

    #[inline]
    pub fn insert(&mut self, key: K, value: V) {
        self.journal.note((key, self.map.insert(key, value)));
    }

    #[inline]
    pub fn get_or_insert(&mut self, key: K, value: V) -> V {
        match self.map.entry(key) {
            Entry::Occupied(entry) => *entry.get(),
            Entry::Vacant(entry) => {
                self.journal.note((key, None));
                *entry.insert(value)
            }
        }
    }

    /// The keys that have been set since the first mark, newest first.
    pub fn latest_keys(&self) -> impl Iterator<Item = K> {
        self.journal.notes.iter().rev().map(|note| note.0)
    }

    /// Forgets everything, marks included.
    pub fn clear(&mut self) {
        self.map.clear();
        self.journal = Journal::default();
    }

    #[inline]
    pub fn mark(&mut self) -> Mark {
        self.journal.mark()
    }

    #[inline]
    pub fn return_to(&mut self, mark: Mark) {
        for (key, old) in self.journal.since(mark) {
            match old {
                Some(old) => self.map.insert(key, old),
                None => self.map.remove(&key),
            };
        }
    }
}
