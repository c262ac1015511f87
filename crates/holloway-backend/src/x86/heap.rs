//! Bumps and barriers. Their slow paths call routines that keep every register.

use holloway_ir::object::{HEADER_BYTES, HEADER_OFFSET};

use super::emit::Emitter;
use super::encoding::Size::{Byte, Dword};
use super::encoding::{Alu, Cond, Rm, Shift};
use super::op::Op;
use crate::buffer::Site;
use crate::data::{DataWord, Routine};
use crate::emit::{ArrayBump, Bump, SlowPath, register};
use crate::environment::Nursery;
use crate::location::{Loc, Reg};

const HEADER: i32 = HEADER_BYTES as i32;

impl<const W: u32> Bump for Emitter<'_, W> {
    fn bump(&mut self, out: Reg, bytes: u32) -> Site {
        let (Nursery { top, end, .. }, asm) = (self.nursery(), &mut self.asm);
        asm.load(Self::WORD.scalar(), out, (*top).into());
        asm.alu_immediate(Alu::Add, Self::WORD, out.into(), bytes as i32);
        asm.alu(Alu::Cmp, Self::WORD, out, (*end).into());
        let full = asm.branch(Some(Cond::Above));
        asm.store(Self::WORD, (*top).into(), out);
        asm.alu_immediate(Alu::Sub, Self::WORD, out.into(), bytes as i32 - HEADER);
        full
    }

    fn bump_array(&mut self, bump: &ArrayBump) -> [Site; 2] {
        let ArrayBump { out, temp, length, longest, item, .. } = *bump;
        let (&Nursery { top, end, .. }, asm) = (self.nursery(), &mut self.asm);
        asm.alu_immediate(Alu::Cmp, Self::WORD, length.into(), longest as i32);
        let large = asm.branch(Some(Cond::Above));

        asm.load(Self::WORD.scalar(), out, top.into());
        let index = if matches!(item, 1 | 2 | 4 | 8) {
            (length, item as u8)
        } else {
            asm.multiply_immediate(Dword, temp, length.into(), item as i32);
            (temp, 1)
        };
        let displacement = bump.fixed as i32;
        asm.lea(Self::WORD, temp, Rm::Memory { base: out, index: Some(index), displacement });
        if bump.rounds {
            asm.alu_immediate(Alu::And, Self::WORD, temp.into(), -HEADER);
        }
        asm.alu(Alu::Cmp, Self::WORD, temp, end.into());
        let full = asm.branch(Some(Cond::Above));
        asm.store(Self::WORD, top.into(), temp);

        asm.alu_immediate(Alu::Add, Self::WORD, out.into(), HEADER);
        asm.constant(temp, bump.header);
        asm.store(Self::WORD, Rm::at(out, HEADER_OFFSET), temp);
        asm.store(Self::WORD, Rm::at(out, bump.length_offset), length);
        [large, full]
    }
}

impl<const W: u32> Emitter<'_, W> {
    /// `cards` is the register that holds the address of the table, or else that address.
    pub(super) fn barrier(&mut self, position: usize, temp: Reg, cards: Rm, address: Rm) {
        let (&Nursery { card_shift, card_mask, .. }, asm) = (self.nursery(), &mut self.asm);
        let index_bits = u32::from(card_shift) + card_mask.count_ones();
        // A narrow move drops the high bits for nothing.
        let size = if index_bits <= 32 { Dword } else { Self::WORD };
        match address {
            Rm::Memory { base, index: None, displacement: 0 } => {
                asm.load(size.scalar(), temp, base.into());
            }
            _ => asm.lea(size, temp, address),
        }
        asm.shift(Shift::Logical, size, temp, Some(card_shift));
        if index_bits != 32 {
            asm.alu_immediate(Alu::And, Dword, temp.into(), card_mask as i32);
        }
        let card = match cards {
            Rm::Reg(base) => Rm::Memory { base, index: Some((temp, 1)), displacement: 0 },
            Rm::Pool(table) => Rm::at(temp, table as i32),
            _ => unreachable!("the table's address is in a register or the instruction"),
        };
        asm.alu_immediate(Alu::Cmp, Byte, card, 0);
        let clean = asm.branch(Some(Cond::NotEqual));
        self.defer(position, &[clean]);
    }

    pub(super) fn slow_barrier(&mut self, path: &SlowPath, op: Op, locs: &[Loc]) {
        let temp = register(locs[0]);
        self.asm.lea(Self::WORD, temp, self.operand(op, &locs[2..]));
        self.asm.push_register(temp);
        self.note_depth(W);
        self.asm.call(Rm::Data(DataWord::routine(Routine::Remember)));
        self.asm.pop_register(temp);
        self.note_depth(0);
        self.asm.branch_back(None, path.resume);
    }
}
