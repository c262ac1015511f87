//! The words that code reads or writes, and that change too often to lie in code pages.
//!
//! They lie just below the code, so every instruction can reach them by its own address.

use std::fmt;

/// A part of the back end that compiled code calls or jumps to, with every register in use.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Routine {
    /// A guard has failed.
    Leave,
    /// A compiled call is for the handler to make.
    Handle,
    /// A bump has found no room.
    Allocate,
    /// A barrier has found a clean card.
    Remember,
}

impl Routine {
    pub const ALL: [Routine; 4] =
        [Routine::Leave, Routine::Handle, Routine::Allocate, Routine::Remember];
}

/// One word of the data pages.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub struct DataWord(u32);

const FIRST_TRANSFER: u32 = Routine::ALL.len() as u32;
const FIRST_ENTRY: u32 = FIRST_TRANSFER + DataWord::TRANSFERS;
const FIRST_CONSTANT: u32 = FIRST_ENTRY + DataWord::ENTRIES;
const WORDS: u32 = 1 << 20;
const WORD_BYTES: u32 = 8;

impl DataWord {
    /// The address space that all the words take. Only the pages in use take memory.
    pub const BYTES: usize = (WORDS * WORD_BYTES) as usize;
    pub const TRANSFERS: u32 = 1 << 13;
    pub const ENTRIES: u32 = 1 << 18;
    pub const CONSTANTS: u32 = WORDS - FIRST_CONSTANT;

    /// The address of a routine.
    pub fn routine(routine: Routine) -> DataWord {
        DataWord(routine as u32)
    }

    /// An argument or a result that has no register, on its way between two frames.
    pub fn transfer(index: u32) -> DataWord {
        DataWord(FIRST_TRANSFER + index)
    }

    /// Where calls of an entry go.
    pub fn entry(index: u32) -> DataWord {
        DataWord(FIRST_ENTRY + index)
    }

    /// A reference constant that the collector may change.
    pub fn constant(index: u32) -> DataWord {
        DataWord(FIRST_CONSTANT + index)
    }

    /// Its distance from the start of the code.
    #[inline]
    pub fn offset(self) -> i32 {
        -(((self.0 + 1) * WORD_BYTES) as i32)
    }
}

impl fmt::Display for DataWord {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.0 {
            routine @ ..FIRST_TRANSFER => {
                f.write_str(["leave", "handle", "allocate", "remember"][routine as usize])
            }
            word @ FIRST_TRANSFER..FIRST_ENTRY => write!(f, "transfer_{}", word - FIRST_TRANSFER),
            word @ FIRST_ENTRY..FIRST_CONSTANT => write!(f, "entry_{}", word - FIRST_ENTRY),
            word => write!(f, "constant_{}", word - FIRST_CONSTANT),
        }
    }
}
