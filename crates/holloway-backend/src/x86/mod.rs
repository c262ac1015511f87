//! x86-64, under the System V convention.
//!
//! A 32-bit value leaves the upper part of its register or slot unspecified, so narrowing is free
//! and only widening costs an instruction.
//!
//! | Module | Job |
//! |---|---|
//! | `registers` | the table of registers, and where calls take their arguments |
//! | `op` | the instructions that selection chooses from |
//! | `select` | from operations to those, with their constraints |
//! | `emit`, `expand`, `call`, `heap` | from allocated instructions to the assembler |
//! | `assembler`, `encoding`, `syntax` | bytes, and their text |

mod assembler;
mod call;
mod emit;
mod encoding;
mod expand;
mod heap;
mod op;
mod registers;
mod select;
mod syntax;
#[cfg(test)]
mod tests;

use holloway_ir::Value;

use crate::location::Registers;
use crate::lower::Lowering;
use crate::rewrite::Layout;
use crate::target::{BRANCH_BYTES, Helpers, MachineCode, Target, Unit};

/// Extensions of x86-64 that code may use.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub struct Features {
    /// Rounding without a call.
    pub sse41: bool,
    /// Float arithmetic that keeps both operands.
    pub avx: bool,
    /// Shifts by any register.
    pub bmi2: bool,
}

impl Features {
    /// Every extension.
    pub const ALL: Features = Features { sse41: true, avx: true, bmi2: true };
    /// Only what every x86-64 processor has.
    pub const NONE: Features = Features { sse41: false, avx: false, bmi2: false };
}

pub struct X86 {
    pub features: Features,
    pub helpers: Helpers,
}

impl Target for X86 {
    type Op = op::Op;

    const REGISTERS: &'static Registers = &registers::TABLE;
    const LAYOUT: Layout<'static> = Layout::x86_64(None);
    const JUMP_BYTES: u32 = 5;

    fn frame_bytes(least: usize) -> usize {
        // With the return address, it keeps the stack aligned.
        (least + 8).next_multiple_of(16) - 8
    }

    fn select(&self, lowering: &mut Lowering<op::Op>, at: Value) {
        select::select(self, lowering, at);
    }

    fn emit(&self, unit: &Unit<op::Op>) -> MachineCode {
        emit::emit(self, unit)
    }

    fn aim(site: &mut [u8; BRANCH_BYTES], distance: i32) {
        // A displacement counts from the end of its instruction.
        *site = (distance - BRANCH_BYTES as i32).to_le_bytes();
    }

    fn write_jump(bytes: &mut [u8], distance: i32) {
        bytes[0] = encoding::JUMP;
        bytes[1..].copy_from_slice(&(distance - Self::JUMP_BYTES as i32).to_le_bytes());
    }
}
