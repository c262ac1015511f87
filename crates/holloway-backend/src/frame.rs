//! How large a trace's frame is.
//!
//! Slots count down from the top of a frame, so a trace that takes one over can resize it freely.
//! That costs an instruction, though, which is worth avoiding in loops.

use crate::BackendError;
use crate::location::Slot;
use crate::mir::{Function, Safepoint};
use crate::target::{Ending, Target};

/// A loop has this many words to spare, so that most of its bridges leave the stack pointer alone.
const LOOP_WORDS: usize = 15;
/// Well within the margin that the depth check leaves.
const MAX_BYTES: usize = 64 << 10;

/// The bytes of the frame for a function with so many slots.
pub fn size<T: Target>(
    function: &Function,
    slots: u32,
    inherited: Option<u32>,
    ending: Ending,
) -> Result<u32, BackendError> {
    let words = slots as usize + function.call_words as usize;
    // A slow path that collects needs room for its return address, unless its call makes that.
    let is_stop = |safepoint| safepoint != Safepoint::None && T::RESERVED_BYTES >= Slot::BYTES;
    let calls =
        function.insts.iter().any(|inst| !inst.clobbers.is_empty() || is_stop(inst.safepoint));
    let bytes =
        |words: usize| T::frame_bytes(T::RESERVED_BYTES as usize + words * Slot::BYTES as usize);
    let needed = if words == 0 && !calls { 0 } else { bytes(words) };
    if needed > MAX_BYTES {
        return Err(BackendError::FrameTooLarge(needed));
    }
    // A frame that may be one of many on the stack had better be small.
    let may_recurse = || function.insts.iter().any(|inst| inst.safepoint == Safepoint::Compiled);
    let (preferred, next) = match ending {
        Ending::Loop if !may_recurse() => (Some(bytes(LOOP_WORDS) as u32), None),
        Ending::Jump { frame_bytes } => (inherited, Some(frame_bytes)),
        Ending::Loop | Ending::Return => (inherited, None),
    };
    let needed = needed as u32;
    Ok(preferred.into_iter().chain(next).find(|&bytes| bytes >= needed).unwrap_or(needed))
}
