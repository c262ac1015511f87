//! Code memory: one mapping, in which no page is ever writable and executable at once.

use std::io;
use std::ops::Range;

use smallvec::SmallVec;

use crate::compiler::{Update, aim};
use crate::native::{Mapping, PAGE_BYTES, Protection};
use crate::target::{BRANCH_BYTES, Target};

/// Flipping this many bytes of untouched pages is still cheaper than two more system calls.
const MERGE_GAP: usize = 8 * PAGE_BYTES;

/// Free pages are made writable this many bytes at a time. With writable pages next to them, flipping
/// the last pages of code only moves a boundary in the kernel, instead of making two new ones.
const GROWTH: usize = 64 * PAGE_BYTES;

pub struct CodeMemory {
    capacity: usize,
    mapping: Option<Mapping>,
    /// The end of the code that may be running.
    end: usize,
    /// The end of the writable pages that follow it.
    writable_end: usize,
}

fn pages(start: usize, length: usize) -> Range<usize> {
    start / PAGE_BYTES * PAGE_BYTES..(start + length).next_multiple_of(PAGE_BYTES)
}

impl CodeMemory {
    pub fn new(capacity: usize) -> CodeMemory {
        CodeMemory {
            capacity: capacity.next_multiple_of(PAGE_BYTES),
            mapping: None,
            end: 0,
            writable_end: 0,
        }
    }

    pub fn address(&self, offset: u32) -> *const u8 {
        self.mapping.as_ref().expect("code has been installed").at(offset as usize)
    }

    /// Writes new code and patches old branches. After an error, older code runs as it did.
    pub fn install<T: Target>(&mut self, update: Update) -> io::Result<()> {
        let mapping = match &mut self.mapping {
            Some(mapping) => mapping,
            unmapped => unmapped.insert(Mapping::reserve(self.capacity)?),
        };
        let Update { start, bytes, patches, patched_to } = update;
        let end = start as usize + bytes.len();
        assert!(start as usize >= self.end && end <= self.capacity, "new code goes in free space");
        if end > self.writable_end {
            let grown = end.next_multiple_of(GROWTH).min(self.capacity);
            mapping.protect(self.writable_end..grown, Protection::Write)?;
            self.writable_end = grown;
        }

        let mut spans: SmallVec<[Range<usize>; 2]> = SmallVec::new();
        let patched = patches.iter().map(|&site| pages(site as usize, BRANCH_BYTES));
        for span in patched.chain([pages(start as usize, bytes.len())]) {
            match spans.last_mut() {
                Some(last) if span.start <= last.end + MERGE_GAP => last.end = span.end,
                _ => spans.push(span),
            }
        }

        let mut opened = 0;
        let mut outcome = spans.iter().try_for_each(|span| {
            mapping.protect(span.clone(), Protection::Write).inspect(|()| opened += 1)
        });
        if outcome.is_ok() {
            // SAFETY: these ranges are inside the pages that were just made writable. Only this
            // thread runs the code, and it is here.
            unsafe {
                mapping.at(start as usize).copy_from_nonoverlapping(bytes.as_ptr(), bytes.len());
                for &site in patches {
                    let branch = &mut *mapping.at(site as usize).cast::<[u8; BRANCH_BYTES]>();
                    aim::<T>(branch, site, patched_to);
                }
            }
        }
        for span in &spans[..opened] {
            if let Err(error) = mapping.protect(span.clone(), Protection::Execute) {
                // A system that forbids generated code says so at the first trace. Past that, there
                // is no way back into code that is already running.
                assert!(self.end == 0, "compiled code cannot be made executable again: {error}");
                outcome = Err(error);
            }
        }
        outcome.inspect(|()| self.end = end)
    }
}
