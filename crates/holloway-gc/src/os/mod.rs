//! What the heap needs of the operating system: address space, and the bounds of the stack.

#[cfg_attr(unix, path = "unix.rs")]
#[cfg_attr(windows, path = "windows.rs")]
mod system;

use std::alloc::{Layout, handle_alloc_error};
use std::ops::Range;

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

    /// A mapping that is all usable, though little of it will be written.
    pub fn sparse(bytes: usize) -> Option<Mapping> {
        let mapping = Mapping::reserve(bytes)?;
        // SAFETY: the range is the mapping.
        unsafe {
            system::avoid_huge_pages(mapping.0.start, bytes);
            system::commit(mapping.0.start, bytes).then_some(mapping)
        }
    }

    #[inline(always)]
    pub fn extent(&self) -> Extent {
        self.0
    }

    /// Its first `bytes`, and the rest.
    pub fn split(&self, bytes: usize) -> (Region, Region) {
        let region = |start, bytes| Region { extent: Extent { start, bytes }, usable: 0 };
        (region(self.0.start, bytes), region(self.0.start + bytes, self.0.bytes - bytes))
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
        let usable = bytes.next_multiple_of(16 * GRAIN).min(self.extent.bytes);
        // SAFETY: the range lies in the mapping.
        let granted =
            unsafe { system::commit(self.extent.start + self.usable, usable - self.usable) };
        if granted {
            self.usable = usable;
        }
        granted
    }

    /// Gives back the memory of the whole grains in a range of offsets. They stay usable.
    ///
    /// # Safety
    /// Nothing there is needed.
    pub unsafe fn release(&self, range: Range<usize>) {
        let grains =
            range.start.next_multiple_of(GRAIN)..range.end.min(self.usable) / GRAIN * GRAIN;
        if !grains.is_empty() {
            // SAFETY: the range lies in the usable part, and the caller vouches for its contents.
            unsafe { system::release(self.extent.start + grains.start, grains.len()) };
        }
    }
}

/// Ends the process as Rust does when `malloc` fails.
pub fn out_of_memory(bytes: usize) -> ! {
    handle_alloc_error(Layout::array::<u8>(bytes).unwrap_or(Layout::new::<u8>()))
}
