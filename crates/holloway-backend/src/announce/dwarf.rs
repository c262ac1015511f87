//! How a debugger finds the caller of a compiled frame, as DWARF's call frame information.
//!
//! The return address is at the top of the frame, so all that varies is how far below that the stack
//! pointer is. Compiled code preserves no register: `native::enter` has saved those of its caller.

use std::ops::Range;

/// What a debugger must know of a target. Registers have their numbers in DWARF.
pub struct Description {
    pub elf_machine: u16,
    pub stack_pointer: u8,
    /// The register that stands for the return address.
    pub return_column: u8,
    /// Where a compiled call leaves that address, unless it pushes it.
    pub link: Option<u8>,
    /// How far above the top of a frame the ABI puts its *canonical frame address*.
    pub frame_address: u32,
}

/// The state of a trace's frame at each of its offsets.
#[derive(Default, Debug)]
pub struct Unwinding {
    /// Where the return address has been stored, on a target that has a link register.
    pub stored_from: u32,
    /// In order: an offset, and the bytes from the stack pointer to the top of the frame from there on.
    /// They start at 0.
    pub depths: Vec<(u32, u32)>,
}

const NOP: u8 = 0x00;
const ADVANCE_LOC4: u8 = 0x04;
const OFFSET_EXTENDED: u8 = 0x05;
const RESTORE_EXTENDED: u8 = 0x06;
const REGISTER: u8 = 0x09;
const DEF_CFA: u8 = 0x0c;
const DEF_CFA_OFFSET: u8 = 0x0e;
const VAL_OFFSET: u8 = 0x14;

const WORD: usize = size_of::<usize>();

/// The `.debug_frame` section for some code.
pub fn debug_frame(target: &Description, code: &Range<usize>, unwinding: &Unwinding) -> Vec<u8> {
    [common_entry(target), frame_entry(target, code, unwinding)].map(with_length).concat()
}

/// The rules for a frame of no size whose return address is in place.
fn common_entry(target: &Description) -> Vec<u8> {
    let &Description { stack_pointer, return_column, link, frame_address, .. } = target;
    let mut bytes = u32::MAX.to_ne_bytes().to_vec();
    // Version 1, with no augmentation. Offsets count bytes: up in code (1), and down in frames (-1).
    bytes.extend([1, 0, 1, 0x7f, return_column]);
    let pushed = if link.is_some() { 0 } else { WORD as u32 };
    put(&mut bytes, DEF_CFA, &[stack_pointer.into(), frame_address]);
    put(&mut bytes, OFFSET_EXTENDED, &[return_column.into(), frame_address]);
    put(&mut bytes, VAL_OFFSET, &[stack_pointer.into(), frame_address - pushed]);
    bytes
}

fn frame_entry(target: &Description, code: &Range<usize>, unwinding: &Unwinding) -> Vec<u8> {
    // The common entry starts the section.
    let mut bytes = 0_u32.to_ne_bytes().to_vec();
    bytes.extend([code.start, code.len()].map(usize::to_ne_bytes).as_flattened());
    let mut reached = 0;
    let mut advance = |bytes: &mut Vec<u8>, offset: u32| {
        bytes.push(ADVANCE_LOC4);
        bytes.extend((offset - std::mem::replace(&mut reached, offset)).to_ne_bytes());
    };
    if let Some(link) = target.link.filter(|_| unwinding.stored_from > 0) {
        put(&mut bytes, REGISTER, &[target.return_column.into(), link.into()]);
        advance(&mut bytes, unwinding.stored_from);
        put(&mut bytes, RESTORE_EXTENDED, &[target.return_column.into()]);
    }
    for &(offset, depth) in &unwinding.depths {
        advance(&mut bytes, offset);
        put(&mut bytes, DEF_CFA_OFFSET, &[depth + target.frame_address]);
    }
    bytes
}

/// An instruction, with its operands in LEB128.
fn put(bytes: &mut Vec<u8>, opcode: u8, operands: &[u32]) {
    bytes.push(opcode);
    for &(mut rest) in operands {
        while rest >= 0x80 {
            bytes.push(rest as u8 | 0x80);
            rest >>= 7;
        }
        bytes.push(rest as u8);
    }
}

/// With its length in front, an entry takes whole words.
fn with_length(mut entry: Vec<u8>) -> Vec<u8> {
    const LENGTH_BYTES: usize = size_of::<u32>();
    entry.resize((LENGTH_BYTES + entry.len()).next_multiple_of(WORD) - LENGTH_BYTES, NOP);
    [&(entry.len() as u32).to_ne_bytes()[..], &entry].concat()
}
