//! The sizes to which small objects are rounded up in the old space.

use super::pages::PAGE;
use crate::object::{ALIGNMENT, MIN_BYTES};

/// A larger object has pages of its own.
const LARGEST_CELL: usize = 8 << 10;
const MIN_SPAN_BYTES: usize = 4 * PAGE;
const MIN_CELLS_IN_SPAN: usize = 8;

/// The size after this one: every size up to 128 bytes, and then four in each doubling.
const fn next_size(bytes: usize) -> usize {
    bytes + if bytes < 128 { ALIGNMENT } else { 1 << (bytes.ilog2() - 2) }
}

const SIZES: [usize; Class::COUNT] = {
    let mut sizes = [MIN_BYTES; Class::COUNT];
    let mut class = 1;
    while class < Class::COUNT {
        sizes[class] = next_size(sizes[class - 1]);
        class += 1;
    }
    assert!(sizes[Class::COUNT - 1] == LARGEST_CELL);
    sizes
};

/// The class of each size, in units of the alignment.
static CLASSES: [Class; LARGEST_CELL / ALIGNMENT + 1] = {
    let mut classes = [Class(0); _];
    let (mut units, mut class) = (0, 0);
    while units < classes.len() {
        if units * ALIGNMENT > SIZES[class] {
            class += 1;
        }
        classes[units] = Class(class as u8);
        units += 1;
    }
    classes
};

/// A size of cell.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Class(u8);

impl Class {
    pub const COUNT: usize = 39;

    /// The smallest that holds an object, if any does.
    #[inline(always)]
    pub fn of(bytes: usize) -> Option<Class> {
        CLASSES.get(bytes / ALIGNMENT).copied()
    }

    #[inline(always)]
    pub fn index(self) -> usize {
        self.0.into()
    }

    #[inline(always)]
    pub fn cell_bytes(self) -> usize {
        SIZES[self.index()]
    }

    pub fn span_bytes(self) -> usize {
        (self.cell_bytes() * MIN_CELLS_IN_SPAN).max(MIN_SPAN_BYTES).next_multiple_of(PAGE)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_cell_holds_its_object_and_wastes_under_a_fifth() {
        for bytes in (MIN_BYTES..=LARGEST_CELL).step_by(ALIGNMENT) {
            let cell = Class::of(bytes).unwrap().cell_bytes();
            assert!(bytes <= cell && (cell - bytes) * 5 < cell, "{bytes} in {cell}");
        }
        assert_eq!(Class::of(LARGEST_CELL + ALIGNMENT), None);
    }
}
