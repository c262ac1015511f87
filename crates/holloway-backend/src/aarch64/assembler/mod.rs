//! One method for each form of instruction. Each appends its bytes and, if asked, its text.

mod arithmetic;
mod constants;
mod control;
mod memory;

use std::ops::{Deref, DerefMut};

use self::memory::{Item, WordAccess};
use super::encoding::{INSTRUCTION_BYTES, reach};
use crate::buffer::{Buffer, Site};
use crate::location::Reg;

pub struct Assembler {
    buffer: Buffer,
    /// The loads of constants from the pool.
    pool_uses: Vec<(Site, u64)>,
    /// The last instruction, if another could make a pair with it.
    unpaired: Option<WordAccess>,
    /// The sum that is still in the register for addresses.
    item: Option<Item>,
}

impl From<Buffer> for Assembler {
    fn from(buffer: Buffer) -> Assembler {
        Assembler { buffer, pool_uses: Vec::new(), unpaired: None, item: None }
    }
}

impl Deref for Assembler {
    type Target = Buffer;

    fn deref(&self) -> &Buffer {
        &self.buffer
    }
}

impl DerefMut for Assembler {
    fn deref_mut(&mut self) -> &mut Buffer {
        &mut self.buffer
    }
}

impl Assembler {
    /// Follows the code to its new positions, and forgets how it ended.
    pub fn relocate(&mut self, moved: impl Fn(u32) -> u32) {
        self.pool_uses.iter_mut().for_each(|(site, _)| site.offset = moved(site.offset));
        (self.unpaired, self.item) = (None, None);
    }

    /// Appends an instruction that writes no register.
    fn put(&mut self, instruction: u32) {
        self.unpaired = None;
        self.bytes.extend(instruction.to_le_bytes());
    }

    /// Appends one that does.
    fn define(&mut self, to: Reg, instruction: u32) {
        self.item.take_if(|item| item.depends_on(to));
        self.put(instruction);
    }

    /// The last instruction, which names a place.
    fn last_site(&self, instruction: u32) -> Site {
        Site { offset: self.position() - INSTRUCTION_BYTES, reach: reach(instruction) }
    }
}
