//! A bit for each place where an object may start.

use std::ops::Range;

use crate::object::MIN_BYTES;

/// The bytes that one word of a bitmap covers.
const WORD_SPAN: usize = MIN_BYTES * u64::BITS as usize;

/// It is indexed by an object's offset in the old space. Two objects never share a bit, since they start
/// at least [`MIN_BYTES`] apart. Ranges are whole pages.
#[derive(Default)]
pub struct Bitmap(Vec<u64>);

#[inline(always)]
fn bit(offset: usize) -> u64 {
    1 << (offset % WORD_SPAN / MIN_BYTES)
}

impl Bitmap {
    pub fn cover(&mut self, bytes: usize) {
        self.0.resize(bytes / WORD_SPAN, 0);
    }

    #[inline(always)]
    pub fn contains(&self, offset: usize) -> bool {
        self.0[offset / WORD_SPAN] & bit(offset) != 0
    }

    /// Sets a bit, and tells whether it was clear.
    #[inline(always)]
    pub fn insert(&mut self, offset: usize) -> bool {
        let word = &mut self.0[offset / WORD_SPAN];
        let was_clear = *word & bit(offset) == 0;
        *word |= bit(offset);
        was_clear
    }

    pub fn clear(&mut self) {
        self.0.fill(0);
    }

    /// Replaces a range with that of another bitmap, which is cleared there. Gives the count of set bits.
    pub fn take_from(&mut self, other: &mut Bitmap, range: Range<usize>) -> usize {
        let words = range.start / WORD_SPAN..range.end / WORD_SPAN;
        let mut count = 0;
        for (mine, theirs) in self.0[words.clone()].iter_mut().zip(&mut other.0[words]) {
            *mine = std::mem::take(theirs);
            count += mine.count_ones() as usize;
        }
        count
    }
}
