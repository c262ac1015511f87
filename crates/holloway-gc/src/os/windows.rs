//! Windows.

use std::ops::Range;

const MEM_COMMIT: u32 = 0x1000;
const MEM_RESERVE: u32 = 0x2000;
const MEM_RELEASE: u32 = 0x8000;
const MEM_RESET: u32 = 0x8_0000;
const PAGE_NOACCESS: u32 = 1;
const PAGE_READWRITE: u32 = 4;

#[link(name = "kernel32")]
unsafe extern "system" {
    fn VirtualAlloc(start: *mut u8, bytes: usize, kind: u32, protection: u32) -> *mut u8;
    fn VirtualFree(start: *mut u8, bytes: usize, kind: u32) -> i32;
    fn GetCurrentThreadStackLimits(low: *mut usize, high: *mut usize);
}

pub fn reserve(bytes: usize) -> Option<usize> {
    // SAFETY: the system picks the address, so nothing is replaced.
    let start = unsafe { VirtualAlloc(std::ptr::null_mut(), bytes, MEM_RESERVE, PAGE_NOACCESS) };
    (!start.is_null()).then(|| start.expose_provenance())
}

pub unsafe fn commit(start: usize, bytes: usize) -> bool {
    // SAFETY: the caller owns the range.
    unsafe { !VirtualAlloc(start as _, bytes, MEM_COMMIT, PAGE_READWRITE).is_null() }
}

pub unsafe fn release(start: usize, bytes: usize) {
    // SAFETY: the caller owns the range, and needs nothing in it.
    unsafe { VirtualAlloc(start as _, bytes, MEM_RESET, PAGE_READWRITE) };
}

pub unsafe fn avoid_huge_pages(_start: usize, _bytes: usize) {}

pub unsafe fn free(start: usize, _bytes: usize) {
    // SAFETY: the caller owns the range.
    unsafe { VirtualFree(start as _, 0, MEM_RELEASE) };
}

/// The addresses that the current thread's stack may take.
pub fn stack_bounds() -> Option<Range<usize>> {
    let (mut low, mut high) = (0, 0);
    // SAFETY: it writes the two words and nothing else.
    unsafe { GetCurrentThreadStackLimits(&mut low, &mut high) };
    Some(low..high)
}
