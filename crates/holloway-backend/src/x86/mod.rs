//! x86-64 and x86-32, under the System V conventions.
//!
//! A 32-bit value leaves the upper part of its register or slot unspecified, so narrowing is free
//! and only widening costs an instruction. x86-32 keeps 64-bit integers in the SSE registers.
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
mod switch;
mod syntax;
#[cfg(test)]
mod tests;

use holloway_ir::Value;

use crate::BackendError;
use crate::announce::Description;
use crate::convention::Convention;
use crate::emit::function::{self, Compiled, Guidance};
use crate::location::Registers;
use crate::lower::Lowering;
use crate::op::Op;
use crate::rewrite::Layout;
use crate::target::{BRANCH_BYTES, MachineCode, Target, Unit};

/// Extensions of x86 that code may use.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub struct Features {
    /// Rounding without a call, and tests of the bits in an SSE register.
    pub sse41: bool,
    /// SSE arithmetic that keeps both operands, and comparisons of 64-bit integers there.
    pub avx: bool,
    /// Shifts by any register.
    pub bmi2: bool,
}

impl Features {
    /// Every extension.
    pub const ALL: Features = Features { sse41: true, avx: true, bmi2: true };
    /// Only SSE2, which every x86-64 processor has.
    pub const NONE: Features = Features { sse41: false, avx: false, bmi2: false };
}

/// The processor, in the mode in which addresses and integer registers have `W` bytes.
pub struct X86<const W: u32> {
    pub features: Features,
}

impl<const W: u32> Target for X86<W> {
    type Own = op::Op;
    type Cond = encoding::Cond;
    type Assembler = assembler::Assembler<W>;

    const REGISTERS: &'static Registers =
        if W == 8 { &registers::TABLE_64 } else { &registers::TABLE_32 };
    const CONVENTION: &'static Convention =
        if W == 8 { &registers::CONVENTION_64 } else { &registers::CONVENTION_32 };
    const LAYOUT: Layout<'static> = Layout { pointer_size: W, ..Layout::x86_64(None) };
    /// What is left over below the last slot. It holds the argument of a packed call.
    const RESERVED_BYTES: u32 = 8 - W;
    const JUMP_BYTES: u32 = 5;
    /// x86-32 reaches everywhere, but its threads have few addresses to share.
    const CODE_REACH: usize = if W == 8 { 1 << 30 } else { 64 << 20 };
    const DESCRIPTION: Description = {
        let (elf_machine, stack_pointer, return_column) =
            if W == 8 { (62, 7, 16) } else { (3, 4, 8) };
        Description { elf_machine, stack_pointer, return_column, link: None, frame_address: W }
    };

    fn frame_bytes(least: usize) -> usize {
        // With the return address, it keeps the stack aligned.
        (least + W as usize).next_multiple_of(16) - W as usize
    }

    fn select(&self, lowering: &mut Lowering<Op<Self>>, at: Value) {
        select::Selector { target: self, cx: lowering }.select(at);
    }

    fn emit(unit: &Unit<Self>) -> MachineCode {
        emit::Emitter::emit(unit)
    }

    fn compile(unit: &Unit<Self>, guidance: &Guidance) -> Result<Compiled, BackendError> {
        function::compile(unit, guidance)
    }

    fn relocate(assembler: &mut Self::Assembler, moved: impl Fn(u32) -> u32) {
        assembler.relocate(moved);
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
