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
//! | `emit`, `expand`, `heap` | from allocated instructions to the assembler |
//! | `assembler`, `encoding`, `syntax` | bytes, and their text |

mod assembler;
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

use crate::convention::Convention;
use crate::location::Registers;
use crate::lower::Lowering;
use crate::op::Op;
use crate::rewrite::Layout;
use crate::target::{BRANCH_BYTES, MachineCode, Target, Unit};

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
}

impl Target for X86 {
    type Own = op::Op;
    type Cond = encoding::Cond;
    type Assembler = assembler::Assembler;

    const REGISTERS: &'static Registers = &registers::TABLE;
    const CONVENTION: &'static Convention = &registers::CONVENTION;
    const LAYOUT: Layout<'static> = Layout::x86_64(None);
    const RESERVED_BYTES: u32 = 0;
    const JUMP_BYTES: u32 = 5;
    const CODE_REACH: usize = 1 << 30;

    fn frame_bytes(least: usize) -> usize {
        // With the return address, it keeps the stack aligned.
        (least + 8).next_multiple_of(16) - 8
    }

    fn select(&self, lowering: &mut Lowering<Op<X86>>, at: Value) {
        select::Selector { target: self, cx: lowering }.select(at);
    }

    fn emit(&self, unit: &Unit<X86>) -> MachineCode {
        emit::Emitter::emit(self, unit)
    }

    fn aim(bytes: &mut [u8], site: u32, to: i32) {
        // A displacement counts from the end of its instruction.
        let displacement = to - site as i32 - BRANCH_BYTES as i32;
        bytes[..BRANCH_BYTES].copy_from_slice(&displacement.to_le_bytes());
    }

    fn write_jump(bytes: &mut [u8], distance: i32) {
        bytes[0] = encoding::JUMP;
        bytes[1..].copy_from_slice(&(distance - Self::JUMP_BYTES as i32).to_le_bytes());
    }
}
