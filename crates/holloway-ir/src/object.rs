//! The object header, as the class guards read it.
//!
//! An object starts with a 32-bit type number. If that has [`HAS_CLASS`] set, a reference to its
//! class follows at [`CLASS_OFFSET`]. Classes are numbered in pre-order, and each starts with its own
//! 32-bit number and the count of classes in its subtree, so a subclass test is one range check.

/// Where an object keeps its `u32` type number.
pub const TYPE_OFFSET: i32 = 0;
/// The bit of a type number that says that the object has a class.
pub const HAS_CLASS: u32 = 1;
/// Where an object keeps the reference to its class.
pub const CLASS_OFFSET: i32 = 8;
/// Where a class keeps its `u32` pre-order number.
pub const CLASS_NUMBER_OFFSET: i32 = 0;
/// Where a class keeps the `u32` count of itself and its descendants.
pub const CLASS_SUBTREE_OFFSET: i32 = 4;
