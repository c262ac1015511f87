//! Copying and clearing by the processor's own block instructions.
//!
//! `mvc` and `xc` take up to 256 bytes, and `exrl` supplies a length that is not a constant. `mvcle`
//! takes any length, in two pairs of registers. All go from left to right, so a copy that would
//! overwrite its own source goes backward in a loop instead.

use holloway_ir::Scalar;

use super::arithmetic::{Alu, Size::Wide};
use super::assembler::{Assembler, Input, put};
use super::encoding::{BLOCK_BYTES, Cond, Memory, Operand};
use super::mnemonic::Mnemonic::{self, *};
use super::registers::{ADDRESS, SCRATCH};
use crate::buffer::Site;
use crate::location::Reg;

fn blocks(to: Reg, from: Reg, bytes: u32) -> [Operand; 2] {
    [Operand::Block(Memory::at(to, 0), bytes), Memory::at(from, 0).into()]
}

impl Assembler {
    pub fn clear_block(&mut self, start: Memory, bytes: u32) {
        match bytes {
            1 => self.store_constant(Scalar::U8, start, 0),
            2 => self.store_constant(Scalar::U16, start, 0),
            4 => self.store_constant(Scalar::U32, start, 0),
            8 => self.store_constant(Scalar::I64, start, 0),
            _ => self.reach(&[Xc], start, |start| {
                let Operand::Memory(memory) = start else { unreachable!("it is an address") };
                [Operand::Block(memory, bytes), start]
            }),
        }
    }

    /// Gives the condition that then holds if `to` lies within the source.
    fn test_overlap(&mut self, to: Reg, from: Reg, bytes: Input) -> Cond {
        put!(self, Sgrk, SCRATCH, to, from);
        self.compare(false, Wide, SCRATCH, bytes);
        Cond::LOW
    }

    /// Copies up to [`BLOCK_BYTES`], or else takes a branch that is to lead to
    /// [`copy_backward`](Self::copy_backward).
    pub fn copy_block(&mut self, to: Reg, from: Reg, bytes: u32) -> Site {
        let overlaps = self.test_overlap(to, from, Input::Const(bytes.into()));
        let backward = self.branch(overlaps);
        self.put(Mvc, &blocks(to, from, bytes));
        backward
    }

    /// Copies some bytes, last first, and goes to `resume`.
    pub fn copy_backward(&mut self, to: Reg, from: Reg, bytes: Input, resume: u32) {
        self.load(Scalar::I64, ADDRESS, bytes);
        let step = |asm: &mut Self, scalar: Scalar, head: u32| {
            let [to, from] =
                [to, from].map(|it| Memory { index: Some(ADDRESS), ..Memory::at(it, 0) });
            asm.load(scalar, SCRATCH, Input::Memory(from));
            asm.store(scalar, to, SCRATCH);
            asm.branch_back(Cond::ALWAYS, head);
        };
        let words = self.position();
        put!(self, Aghi, ADDRESS, -8);
        let fewer = self.skip(Cond::LOW);
        step(self, Scalar::I64, words);
        self.land(fewer);
        put!(self, Aghi, ADDRESS, 8);
        let bytes = self.position();
        put!(self, Aghi, ADDRESS, -1);
        self.branch_back(Cond::LOW, resume);
        step(self, Scalar::U8, bytes);
    }

    /// Runs a block instruction, or else takes a branch if it cannot have so many bytes.
    fn execute_block(&mut self, form: Mnemonic, to: Reg, from: Reg, bytes: Reg) -> Site {
        self.alu(Alu::Sub, Wide, ADDRESS, bytes, Input::Const(1));
        self.compare(false, Wide, ADDRESS, Input::Const(BLOCK_BYTES.into()));
        let long = self.branch(Cond::HIGH_OR_EQUAL);
        self.execute(ADDRESS, form, blocks(to, from, 1));
        long
    }

    /// Copies between two pairs, of which the first holds the length. Gives the branches to
    /// [`finish_copy`](Self::finish_copy).
    pub fn copy_any(&mut self, to: Reg, from: Reg) -> [Site; 2] {
        let overlaps = self.test_overlap(to, from, Input::Reg(to.partner()));
        [self.branch(overlaps), self.execute_block(Mvc, to, from, to.partner())]
    }

    pub fn finish_copy(&mut self, to: Reg, from: Reg, resume: u32) {
        let bytes = Input::Reg(to.partner());
        let overlaps = self.test_overlap(to, from, bytes);
        let backward = self.skip(overlaps);
        self.load(Scalar::I64, from.partner(), bytes);
        self.move_long(to, from, resume);
        self.land(backward);
        self.copy_backward(to, from, bytes, resume);
    }

    /// Clears what a pair describes. Gives the branch to [`finish_clear`](Self::finish_clear).
    pub fn clear_any(&mut self, start: Reg) -> Site {
        self.execute_block(Xc, start, start, start.partner())
    }

    pub fn finish_clear(&mut self, start: Reg, resume: u32) {
        // The scratch registers are a pair too. A source of no bytes is padded with zeros.
        self.constant(SCRATCH.partner(), 0);
        self.move_long(start, SCRATCH, resume);
    }

    /// The processor may stop part of the way, to be told to go on.
    fn move_long(&mut self, to: Reg, from: Reg, resume: u32) {
        let again = self.position();
        put!(self, Mvcle, to, from, Memory::number(0));
        self.branch_back(Cond::OVERFLOW, again);
        self.branch_back(Cond::ALWAYS, resume);
    }
}
