//! The card table, which tells the collector what parts of the old space were written.

/// The logarithm of the bytes in a card.
pub const SHIFT: u32 = 9;
/// How far past a dirty card the items of a large array are scanned.
pub const REACH: usize = 256;
