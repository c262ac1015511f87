//! Hides the cache misses of walking a graph, which are otherwise most of a collection's time.

/// How many entries are fetched ahead.
const DEPTH: usize = 8;
const CACHE_LINE: usize = 64;

/// Starts to bring the line at any address into the cache.
#[inline(always)]
pub fn line(address: usize) {
    std::cfg_select! {
        target_arch = "x86_64" => {
            use std::arch::x86_64::{_MM_HINT_T0, _mm_prefetch};
            // SAFETY: a prefetch never faults.
            unsafe { _mm_prefetch(address as *const i8, _MM_HINT_T0) }
        }
        target_arch = "aarch64" => {
            // SAFETY: a prefetch never faults.
            unsafe { std::arch::asm!("prfm pldl1keep, [{}]", in(reg) address, options(nomem, nostack, preserves_flags)) }
        }
        _ => { let _ = address; }
    }
}

/// A short queue in front of a work list. An entry's object is on its way while the entry waits there.
pub struct Lookahead<T> {
    ring: [Option<T>; DEPTH],
    /// The counts of entries that have entered, and left.
    entered: usize,
    left: usize,
}

impl<T: Copy> Lookahead<T> {
    pub fn new() -> Lookahead<T> {
        Lookahead { ring: [None; DEPTH], entered: 0, left: 0 }
    }

    /// The next entry, unless both the queue and the list are empty. `start` says where its object is.
    #[inline(always)]
    pub fn pop(&mut self, list: &mut Vec<T>, start: impl Fn(T) -> usize) -> Option<T> {
        while self.entered - self.left < DEPTH
            && let Some(entry) = list.pop()
        {
            line(start(entry));
            line(start(entry) + CACHE_LINE);
            self.ring[self.entered % DEPTH] = Some(entry);
            self.entered += 1;
        }
        let entry = self.ring[self.left % DEPTH].take()?;
        self.left += 1;
        Some(entry)
    }

    /// Puts back the entries that still wait.
    pub fn give_back(self, list: &mut Vec<T>) {
        list.extend(self.ring.into_iter().flatten());
    }
}
