//! What the heap needs of the operating system: address space, and the bounds of the stack.

#[cfg_attr(unix, path = "unix.rs")]
#[cfg_attr(windows, path = "windows.rs")]
mod system;

use std::alloc::{Layout, handle_alloc_error};

pub use system::stack_bounds;

use crate::trace::Extent;

/// A multiple of the page size of every system.
pub const GRAIN: usize = 64 << 10;

/// A range of addresses, of which a growing part at the start can be used. Memory starts as zeros, and
/// takes no room until it is written.
pub struct Mapping(Extent);

impl Mapping {
    pub fn reserve(bytes: usize) -> Option<Mapping> {
        system::reserve(bytes).map(|start| Mapping(Extent { start, bytes }))
    }

    pub fn extent(&self) -> Extent {
        self.0
    }

    /// The whole as one region.
    pub fn region(&self) -> Region {
        Region::new(self.0)
    }
}

impl Drop for Mapping {
    fn drop(&mut self) {
        // SAFETY: this is the range that was reserved, and its owner is done with it.
        unsafe { system::free(self.0.start, self.0.bytes) }
    }
}

/// A part of a [`Mapping`] that is made usable from its start, as it is needed.
pub struct Region {
    extent: Extent,
    usable: usize,
}

impl Region {
    pub fn new(extent: Extent) -> Region {
        Region { extent, usable: 0 }
    }

    #[inline(always)]
    pub fn extent(&self) -> Extent {
        self.extent
    }

    /// Makes the first `bytes` usable, if there are so many and the system agrees.
    #[inline]
    #[must_use]
    pub fn grow_to(&mut self, bytes: usize) -> bool {
        bytes <= self.usable || self.grow(bytes)
    }

    #[cold]
    fn grow(&mut self, bytes: usize) -> bool {
        if bytes > self.extent.bytes {
            return false;
        }
        let usable = bytes.next_multiple_of(64 * GRAIN).min(self.extent.bytes);
        // SAFETY: the range lies in the mapping.
        let granted =
            unsafe { system::commit(self.extent.start + self.usable, usable - self.usable) };
        if granted {
            self.usable = usable;
        }
        granted
    }
}

/// Ends the process as Rust does when `malloc` fails.
pub fn out_of_memory(bytes: usize) -> ! {
    handle_alloc_error(Layout::array::<u8>(bytes).unwrap_or(Layout::new::<u8>()))
}
