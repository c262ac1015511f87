//! The space in which objects are born.

/// The largest object that is born young, unless its type stays young.
pub const OBJECT_LIMIT: usize = 128 << 10;
