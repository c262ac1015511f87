//! Bumps and barriers. Their slow paths call routines that keep every register.

use holloway_ir::Scalar;
use holloway_ir::object::{HEADER_BYTES, HEADER_OFFSET};

use super::emit::Emitter;
use super::encoding::Size::{W, X};
use super::encoding::{Address, Alu, Cond, Direction, Extend, Flags, Second, Shift};
use super::registers::{ADDRESS, FAR, SCRATCH, THREAD, ZR};
use crate::buffer::Site;
use crate::data::{DataWord, Routine};
use crate::emit::{ArrayBump, Bump, Emit, SlowPath};
use crate::environment::Nursery;
use crate::location::Reg;

impl Bump for Emitter<'_> {
    fn bump(&mut self, out: Reg, bytes: u32) -> Site {
        self.take(out, |emitter| emitter.asm.alu_constant(Alu::Add, SCRATCH, out, bytes.into()))
    }

    fn bump_array(&mut self, bump: &ArrayBump) -> [Site; 2] {
        let ArrayBump { out, temp, length, item, .. } = *bump;
        self.asm.alu_constant(Alu::Subs, ZR, length, bump.longest.into());
        let large = self.asm.branch(Some(Flags::Above.into()));
        let full = self.take(out, |Emitter { asm, .. }| {
            if item.is_power_of_two() {
                let bytes = Second::Shifted(length, Shift::Left, item.ilog2() as u8);
                asm.alu(Alu::Add, X, SCRATCH, out, bytes);
            } else {
                asm.constant(temp, item.into());
                asm.multiply_add(false, X, [SCRATCH, length, temp, out]);
            }
            asm.alu_constant(Alu::Add, SCRATCH, SCRATCH, bump.fixed.into());
            if bump.rounds {
                let whole_words = Second::Immediate(!u64::from(HEADER_BYTES - 1));
                asm.alu(Alu::And, X, SCRATCH, SCRATCH, whole_words);
            }
        });
        self.asm.constant(temp, bump.header);
        self.asm.store(Scalar::Ref, temp, out, HEADER_OFFSET);
        self.asm.store(Scalar::Ref, length, out, bump.length_offset);
        [large, full]
    }
}

impl Emitter<'_> {
    /// Takes the nursery up to where `advance` says: from `out`, to the scratch register.
    fn take(&mut self, out: Reg, advance: impl FnOnce(&mut Self)) -> Site {
        let &Nursery { top, end, .. } = self.nursery();
        self.asm.load(Scalar::Ref, out, THREAD, top.0);
        self.asm.load(Scalar::Ref, ADDRESS, THREAD, end.0);
        advance(self);
        let asm = &mut self.asm;
        asm.alu(Alu::Subs, X, ZR, SCRATCH, ADDRESS.into());
        let full = asm.branch(Some(Flags::Above.into()));
        asm.store(Scalar::Ref, SCRATCH, THREAD, top.0);
        asm.alu_constant(Alu::Add, out, out, HEADER_BYTES.into());
        full
    }

    pub(super) fn barrier(&mut self, position: usize, cards: Reg, address: Reg) {
        let (&Nursery { card_shift, card_mask, .. }, asm) = (self.nursery(), &mut self.asm);
        asm.extract(false, FAR, address, card_shift, card_mask.count_ones() as u8);
        let card =
            Address::Indexed { base: cards, index: FAR, extend: Extend::Whole, is_scaled: false };
        asm.access(Direction::Load, Scalar::U8, FAR, card);
        let clean = asm.branch(Some(Cond::Register { reg: FAR, size: W, is_nonzero: true }));
        self.defer(position, &[clean]);
    }

    pub(super) fn slow_barrier(&mut self, path: &SlowPath, address: Reg) {
        self.asm.copy(ADDRESS, address);
        self.call_through(DataWord::routine(Routine::Remember));
        self.asm.branch_back(None, path.resume);
    }
}
