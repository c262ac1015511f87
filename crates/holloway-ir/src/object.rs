//! How a heap object is laid out, and the descriptor of an allocation.
//!
//! A reference points at an object's *payload*. Just before that is its header, one word that names its
//! type and never changes. If the header has [`HAS_CLASS`] set, the payload starts with a pointer to the
//! object's class. Classes are numbered in pre-order, and each starts with its own 32-bit number and
//! the count of classes in its subtree, so a subclass test is one range check.

use crate::Scalar;

/// The bytes before a payload, and the alignment of both.
pub const HEADER_BYTES: u32 = 8;
/// Where an object keeps its header, which is as wide as a pointer.
pub const HEADER_OFFSET: i32 = -(HEADER_BYTES as i32);
/// The least that an object takes, with its header.
pub const MIN_BYTES: u32 = 16;
/// An allocation of at most this many bytes never fails. A larger array may be null.
pub const SURE_BYTES: u32 = 64 << 10;
/// The bit of a header that says that the object has a class.
pub const HAS_CLASS: u32 = 1;
/// Where an object keeps the pointer to its class.
pub const CLASS_OFFSET: i32 = 0;
/// Where a class keeps its `u32` pre-order number.
pub const CLASS_NUMBER_OFFSET: i32 = 0;
/// Where a class keeps the `u32` count of itself and its descendants.
pub const CLASS_SUBTREE_OFFSET: i32 = 4;

/// The items of an array, which follow the fixed part of its payload.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub struct Items {
    /// The bytes of each.
    pub size: u32,
    /// Where the fixed part holds their count, as wide as a pointer.
    pub length_offset: u32,
    /// Whether the collector reads any of their bytes.
    pub are_traced: bool,
}

/// What an allocation makes.
///
/// The header and the length are set. The rest has no defined value until it is stored, unless the
/// object `is_cleared`; but what the collector reads is zero until then.
#[derive(Clone, PartialEq, Eq, Hash, Debug)]
pub struct NewDescr {
    /// The header.
    pub header: u64,
    /// The bytes of the payload's fixed part.
    pub size: u32,
    /// The offsets in that part that the collector reads: references, and the tags that govern them.
    pub traced: Vec<(u32, Scalar)>,
    /// The items, if it is an array.
    pub items: Option<Items>,
    /// Whether all that has not been stored reads as zero.
    pub is_cleared: bool,
    /// Whether the collector must place it itself, so that no inline bump will do.
    pub is_special: bool,
}

impl NewDescr {
    /// The bytes that an object takes, with its header. Nothing, if that overflows.
    pub fn bytes(&self, length: u64) -> Option<u64> {
        let items = length.checked_mul(self.items.map_or(0, |items| items.size).into())?;
        let exact = items.checked_add(u64::from(HEADER_BYTES) + u64::from(self.size))?;
        exact.max(MIN_BYTES.into()).checked_next_multiple_of(HEADER_BYTES.into())
    }

    /// Whether an allocation of at most this length cannot fail.
    pub fn is_sure(&self, length: u64) -> bool {
        self.items.is_none() || self.bytes(length).is_some_and(|bytes| bytes <= SURE_BYTES.into())
    }
}
