//! AArch64, under the procedure call standard as Linux has it.
//!
//! A 32-bit value leaves the upper part of its register or slot unspecified, so narrowing is free
//! and widening is often part of the instruction that needs it.
//!
//! | Module | Job |
//! |---|---|
//! | `registers` | the table of registers, and where calls take their arguments |
//! | `op` | the instructions that selection chooses from |
//! | `select` | from operations to those, with their constraints |
//! | `emit`, `expand`, `heap` | from allocated instructions to the assembler |
//! | `assembler`, `encoding`, `immediate`, `syntax` | bytes, and their text |

mod assembler;
mod emit;
mod encoding;
mod expand;
mod heap;
mod immediate;
mod op;
mod registers;
mod select;
mod switch;
mod syntax;
#[cfg(all(test, target_os = "linux"))]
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
use crate::target::{MachineCode, Target, Unit};

/// Any processor of Armv8.0 or later.
pub struct AArch64;

impl Target for AArch64 {
    type Own = op::Op;
    type Cond = encoding::Cond;
    type Assembler = assembler::Assembler;

    const REGISTERS: &'static Registers = &registers::TABLE;
    const CONVENTION: &'static Convention = &registers::CONVENTION;
    const LAYOUT: Layout<'static> =
        Layout { pointer_size: 8, is_big_endian: false, scales: &[1, 2, 4, 8, 16], nursery: None };
    const RESERVED_BYTES: u32 = 8;
    const JUMP_BYTES: u32 = encoding::INSTRUCTION_BYTES;
    const CODE_REACH: usize = 1 << encoding::JUMP_REACH;
    const DESCRIPTION: Description = Description {
        elf_machine: 183,
        stack_pointer: 31,
        return_column: 30,
        link: Some(registers::SCRATCH.0),
        frame_address: 0,
    };

    fn frame_bytes(least: usize) -> usize {
        least.next_multiple_of(16)
    }

    fn select(&self, lowering: &mut Lowering<Op<AArch64>>, at: Value) {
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
        encoding::aim(bytes, site as i32, to);
    }

    fn write_jump(bytes: &mut [u8], distance: i32) {
        bytes.copy_from_slice(&encoding::JUMP.to_le_bytes());
        encoding::aim(bytes, 0, distance);
    }
}
