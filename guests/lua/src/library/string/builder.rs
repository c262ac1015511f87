//! A string that is put together piece by piece.

use holloway::gc::{Str, make_room};
use smallvec::SmallVec;

use super::SMALL_SIZE;
use crate::state::State;
use crate::unwind::{Outcome, Unwind};

/// Its bytes lie outside the heap, so it fails to grow where they would not fit the heap's limit.
pub struct Builder {
    bytes: SmallVec<[u8; 256]>,
    may_collect: bool,
}

impl Builder {
    /// One that may bring on a collection as it grows.
    #[inline]
    pub fn new() -> Builder {
        Builder { bytes: SmallVec::new(), may_collect: true }
    }

    /// One that fails rather than grow large, and so never collects.
    #[inline]
    pub fn small() -> Builder {
        Builder { bytes: SmallVec::new(), may_collect: false }
    }

    pub fn len(&self) -> usize {
        self.bytes.len()
    }

    #[inline]
    pub fn push(&mut self, bytes: &[u8]) -> Outcome<()> {
        match *bytes {
            [] => {}
            [byte] => self.room_for(1)?.push(byte),
            _ => self.room_for(bytes.len())?.extend_from_slice(bytes),
        }
        Ok(())
    }

    #[inline]
    pub fn repeat(&mut self, byte: u8, count: usize) -> Outcome<()> {
        if count > 0 {
            let bytes = self.room_for(count)?;
            bytes.resize(bytes.len() + count, byte);
        }
        Ok(())
    }

    #[inline]
    pub fn finish(&self, state: &State) -> Str {
        state.string(&self.bytes)
    }

    #[inline]
    fn room_for(&mut self, count: usize) -> Outcome<&mut SmallVec<[u8; 256]>> {
        if count > self.bytes.capacity() - self.bytes.len() {
            self.grow(count)?;
        }
        Ok(&mut self.bytes)
    }

    #[cold]
    fn grow(&mut self, count: usize) -> Outcome<()> {
        let needed = self.bytes.len().saturating_add(count);
        let capacity = needed.max(self.bytes.capacity().saturating_mul(2));
        let fits = capacity <= SMALL_SIZE || self.may_collect && make_room(capacity);
        if fits && self.bytes.try_grow(capacity).is_ok() {
            Ok(())
        } else {
            Err(Unwind::out_of_memory())
        }
    }
}
