//! The card table, which tells the collector what parts of the old space were written.
//!
//! A card's byte is not zero if it is a *clean* part of the old space, so that a write there must be
//! remembered. The nursery's cards are always zero. The table is indexed by the low bits of an address,
//! so one outside the heap shares the card of one inside; the slow path tells them apart.

use std::ops::Range;

use crate::os::Mapping;
use crate::trace::Extent;

/// The logarithm of the bytes in a card.
pub const SHIFT: u32 = 8;
pub const BYTES: usize = 1 << SHIFT;
/// How far past a dirty card the items of an array are scanned.
pub const REACH: usize = 128;

const CLEAN: u8 = 1;
const DIRTY: u8 = 0;

pub struct Cards {
    table: Mapping,
    heap_start: usize,
    /// The dirty cards, counted from the heap's start.
    dirty: Vec<u32>,
}

impl Cards {
    /// For a heap whose size is a power of two.
    pub fn new(heap: Extent) -> Option<Cards> {
        let table = Mapping::sparse(heap.bytes >> SHIFT)?;
        Some(Cards { table, heap_start: heap.start, dirty: Vec::new() })
    }

    pub fn table(&self) -> *const u8 {
        self.table.extent().start as *const u8
    }

    pub fn mask(&self) -> usize {
        self.table.extent().bytes - 1
    }

    #[inline(always)]
    fn card(&mut self, address: usize) -> &mut u8 {
        // SAFETY: the mask keeps the index inside the table.
        unsafe { &mut *self.table().cast_mut().add((address >> SHIFT) & self.mask()) }
    }

    /// Starts to watch whole cards for writes.
    pub fn clean(&mut self, range: Range<usize>) {
        for address in range.step_by(BYTES) {
            *self.card(address) = CLEAN;
        }
    }

    #[inline]
    pub fn remember(&mut self, address: usize) {
        if std::mem::replace(self.card(address), DIRTY) == CLEAN {
            self.dirty.push(((address - self.heap_start) >> SHIFT) as u32);
        }
    }

    pub fn remember_range(&mut self, range: Range<usize>) {
        for address in (range.start & !(BYTES - 1)..range.end).step_by(BYTES) {
            self.remember(address);
        }
    }

    pub fn dirty_bytes(&self) -> usize {
        self.dirty.len() << SHIFT
    }

    /// Cleans every dirty card, and gives the addresses that they cover, with neighbours joined.
    pub fn take_dirty(&mut self) -> Vec<Range<usize>> {
        self.dirty.sort_unstable();
        let address = |card: u32| self.heap_start + ((card as usize) << SHIFT);
        let neighbours = self.dirty.chunk_by(|low, high| low + 1 == *high);
        let ranges: Vec<_> =
            neighbours.map(|run| address(run[0])..address(run[0]) + run.len() * BYTES).collect();
        self.dirty.clear();
        for range in &ranges {
            self.clean(range.clone());
        }
        ranges
    }
}
