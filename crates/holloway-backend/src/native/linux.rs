//! What the operating system and the C library give, on any processor.

use std::io;
use std::ops::Range;
use std::sync::LazyLock;

use super::Protection;
use crate::environment::Helpers;
use crate::helper::Helper;

pub fn page_bytes() -> usize {
    // SAFETY: the function has no preconditions.
    static BYTES: LazyLock<usize> = LazyLock::new(|| unsafe { libc::sysconf(libc::_SC_PAGESIZE) } as usize);
    *BYTES
}

/// A range of addresses. Its pages take no memory, and cannot be used, until they are protected.
pub struct Mapping {
    base: *mut u8,
    length: usize,
    /// The pages whose addresses stay taken when it is dropped.
    kept: Range<usize>,
}

const FLAGS: i32 = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_NORESERVE;

impl Mapping {
    pub fn reserve(length: usize) -> io::Result<Mapping> {
        // SAFETY: a new mapping, at an address of the system's choosing, disturbs nothing.
        let base = unsafe { libc::mmap(std::ptr::null_mut(), length, libc::PROT_NONE, FLAGS, -1, 0) };
        if base == libc::MAP_FAILED {
            return Err(io::Error::last_os_error());
        }
        Ok(Mapping { base: base.cast(), length, kept: 0..0 })
    }

    pub fn reserve_for_ever(&mut self, pages: Range<usize>) {
        assert!(pages.end <= self.length, "the pages are in the mapping");
        self.kept = pages;
    }

    pub fn at(&self, offset: usize) -> *mut u8 {
        self.base.wrapping_add(offset)
    }

    pub fn protect(&self, pages: Range<usize>, protection: Protection) -> io::Result<()> {
        assert!(pages.end <= self.length, "the pages are in the mapping");
        let access = match protection {
            Protection::Write => libc::PROT_READ | libc::PROT_WRITE,
            Protection::Execute => libc::PROT_READ | libc::PROT_EXEC,
        };
        // SAFETY: the pages are this mapping's, and no reference points into them.
        match unsafe { libc::mprotect(self.at(pages.start).cast(), pages.len(), access) } {
            0 => Ok(()),
            _ => Err(io::Error::last_os_error()),
        }
    }
}

impl Drop for Mapping {
    fn drop(&mut self) {
        let Range { start, end } = self.kept;
        for pages in [0..start, end..self.length].into_iter().filter(|pages| !pages.is_empty()) {
            // SAFETY: the mapping is ours, and running code borrows its owner.
            unsafe { libc::munmap(self.at(pages.start).cast(), pages.len()) };
        }
        if start < end {
            let flags = FLAGS | libc::MAP_FIXED;
            // SAFETY: likewise. New pages in their place free their memory.
            unsafe { libc::mmap(self.at(start).cast(), end - start, libc::PROT_NONE, flags, -1, 0) };
        }
    }
}

/// The address of this thread's `errno`.
pub fn errno() -> *mut i32 {
    // SAFETY: the function has no preconditions.
    unsafe { libc::__errno_location() }
}

pub fn helpers() -> Helpers {
    extern "C" fn floor(x: f64) -> f64 {
        x.floor()
    }
    extern "C" fn ceil(x: f64) -> f64 {
        x.ceil()
    }
    extern "C" fn trunc(x: f64) -> f64 {
        x.trunc()
    }
    Helpers {
        errno: errno() as u64,
        memmove: libc::memmove as *const () as u64,
        memset: libc::memset as *const () as u64,
        rounding: [floor, ceil, trunc].map(|function| function as *const () as u64),
        wide: Helper::address,
    }
}
