//! Time and memory.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;

/// The seconds that this thread has run, in the kernel too. Other processes do not add to them.
fn thread_seconds() -> f64 {
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: the pointer leads to a local.
    let status = unsafe { libc::clock_gettime(libc::CLOCK_THREAD_CPUTIME_ID, &mut time) };
    assert_eq!(status, 0, "the thread has a clock");
    time.tv_sec as f64 + time.tv_nsec as f64 / 1e9
}

/// The least seconds that some work has taken.
#[derive(Clone, Copy)]
pub struct Fastest(pub f64);

impl Default for Fastest {
    fn default() -> Self {
        Fastest(f64::INFINITY)
    }
}

impl Fastest {
    pub fn time<R>(&mut self, work: impl FnOnce() -> R) -> R {
        let start = thread_seconds();
        let result = work();
        self.0 = self.0.min(thread_seconds() - start);
        result
    }
}

pub fn geometric_mean(ratios: &[f64]) -> f64 {
    (ratios.iter().map(|ratio| ratio.ln()).sum::<f64>() / ratios.len() as f64).exp()
}

thread_local! {
    /// The bytes that are allocated now, and the most that have been.
    static BYTES: Cell<(isize, isize)> = const { Cell::new((0, 0)) };
}

/// The most bytes that some work has allocated at once.
pub fn peak_bytes(work: impl FnOnce()) -> usize {
    BYTES.set((0, 0));
    work();
    BYTES.get().1 as usize
}

/// The system's allocator, with a count.
pub struct Counting;

fn count(change: isize) {
    BYTES.with(|bytes| bytes.update(|(now, most)| (now + change, most.max(now + change))));
}

// SAFETY: each call is passed on to the system's allocator as it is.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        count(layout.size() as isize);
        // SAFETY: see above.
        unsafe { System.alloc(layout) }
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        count(layout.size() as isize);
        // SAFETY: see above.
        unsafe { System.alloc_zeroed(layout) }
    }

    unsafe fn realloc(&self, pointer: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        count(size as isize - layout.size() as isize);
        // SAFETY: see above.
        unsafe { System.realloc(pointer, layout, size) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        count(-(layout.size() as isize));
        // SAFETY: see above.
        unsafe { System.dealloc(pointer, layout) }
    }
}
