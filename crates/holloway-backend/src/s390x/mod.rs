//! s390x, from the z14 on, under the ELF convention.
//!
//! A 32-bit integer lies in the low half of its register, and so in the last bytes of its slot. A
//! single lies in the high half, and the first bytes. The other half is unspecified.
//!
//! | Module | Job |
//! |---|---|
//! | `registers` | the table of registers, and where calls take their arguments |
//! | `op` | the instructions that selection chooses from |
//! | `select` | from operations to those, with their constraints |
//! | `emit`, `expand` | from allocated instructions to the assembler |
//! | `assembler`, `arithmetic`, `block` | the choice among forms, and the literal pool |
//! | `mnemonic`, `encoding` | bytes, and their text |

mod arithmetic;
mod assembler;
mod block;
mod emit;
mod encoding;
mod expand;
mod mnemonic;
mod op;
pub mod registers;
mod select;
mod switch;
#[cfg(test)]
mod tests;

use holloway_ir::Value;

use self::assembler::SITE_OFFSET;
use self::encoding::Cond;
use self::mnemonic::Mnemonic;
use crate::BackendError;
use crate::announce::Description;
use crate::convention::Convention;
use crate::emit::function::{self, Compiled, Guidance};
use crate::location::{Registers, Slot};
use crate::lower::Lowering;
use crate::op::Op;
use crate::rewrite::Layout;
use crate::target::{BRANCH_BYTES, MachineCode, Target, Unit};

pub struct S390x;

impl Target for S390x {
    type Own = op::Op;
    type Cond = Cond;
    type Assembler = assembler::Assembler;

    const REGISTERS: &'static Registers = &registers::TABLE;
    const CONVENTION: &'static Convention = &registers::CONVENTION;
    const LAYOUT: Layout<'static> =
        Layout { pointer_size: 8, is_big_endian: true, scales: &[1], nursery: None };
    /// The return address alone. Only a native call makes the save area that its callee expects.
    const RESERVED_BYTES: u32 = Slot::BYTES;
    const JUMP_BYTES: u32 = 6;
    const CODE_REACH: usize = 1 << 30;
    const DESCRIPTION: Description = Description {
        elf_machine: 22,
        stack_pointer: registers::STACK.0,
        return_column: registers::LINK.0,
        link: Some(registers::ADDRESS.0),
        frame_address: registers::SAVE_AREA_BYTES,
    };

    fn frame_bytes(least: usize) -> usize {
        least.next_multiple_of(Slot::BYTES as usize)
    }

    fn select(&self, lowering: &mut Lowering<Op<S390x>>, at: Value) {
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
        // A distance counts halfwords from the start of its instruction.
        if site.is_multiple_of(2) {
            let halfwords = (to - (site - SITE_OFFSET) as i32) / 2;
            bytes[..BRANCH_BYTES].copy_from_slice(&halfwords.to_be_bytes());
        } else {
            // This is the second byte of a compare-and-branch.
            let halfwords =
                i16::try_from((to - (site - 1) as i32) / 2).expect("the branch reaches");
            bytes[1..3].copy_from_slice(&halfwords.to_be_bytes());
        }
    }

    fn write_jump(bytes: &mut [u8], distance: i32) {
        let operands = [Cond::ALWAYS.into(), i64::from(distance / 2).into()];
        bytes.copy_from_slice(&Mnemonic::Brcl.encode(&operands).expect("any distance fits"));
    }
}
