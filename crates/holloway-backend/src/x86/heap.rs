//! Bumps and barriers. Their slow paths call routines that keep every register.

use holloway_ir::NewId;
use holloway_ir::object::{HEADER_BYTES, HEADER_OFFSET, MIN_BYTES};

use super::emit::{Emitter, SlowPath};
use super::encoding::Size::{Byte, Dword, Qword};
use super::encoding::{Alu, Cond, Rm, Shift};
use super::expand::register;
use super::op::Kind;
use crate::data::{DataWord, Routine};
use crate::environment::Nursery;
use crate::location::Reg;
use crate::safepoint::Callee;

const HEADER: i32 = HEADER_BYTES as i32;

impl<'a> Emitter<'a> {
    fn nursery(&self) -> &'a Nursery {
        self.unit.environment.nursery.as_ref().expect("selection has seen a nursery")
    }

    pub(super) fn bump(&mut self, position: usize, out: Reg, bytes: u32) {
        let (Nursery { top, end, .. }, asm) = (self.nursery(), &mut self.asm);
        asm.load(Qword.scalar(), out, (*top).into());
        asm.alu_immediate(Alu::Add, Qword, out.into(), bytes as i32);
        asm.alu(Alu::Cmp, Qword, out, (*end).into());
        let full = asm.branch(Some(Cond::Above));
        asm.store(Qword, (*top).into(), out);
        asm.alu_immediate(Alu::Sub, Qword, out.into(), bytes as i32 - HEADER);
        self.defer(position, &[full]);
    }

    pub(super) fn bump_array(&mut self, position: usize, id: NewId, [out, temp, length]: [Reg; 3]) {
        let (descr, &Nursery { top, end, object_limit, .. }) =
            (&self.unit.descrs[id], self.nursery());
        let items = descr.items.expect("only an array has a length");
        let fixed = (HEADER_BYTES + descr.size).max(MIN_BYTES);
        let asm = &mut self.asm;
        let longest = (object_limit - fixed) / items.size.max(1);
        asm.alu_immediate(Alu::Cmp, Qword, length.into(), longest as i32);
        let large = asm.branch(Some(Cond::Above));

        asm.load(Qword.scalar(), out, top.into());
        let index = if matches!(items.size, 1 | 2 | 4 | 8) {
            (length, items.size as u8)
        } else {
            asm.multiply_immediate(Dword, temp, length.into(), items.size as i32);
            (temp, 1)
        };
        let slack = if (fixed | items.size).is_multiple_of(HEADER_BYTES) { 0 } else { HEADER - 1 };
        let displacement = fixed as i32 + slack;
        asm.lea(Qword, temp, Rm::Memory { base: out, index: Some(index), displacement });
        if slack != 0 {
            asm.alu_immediate(Alu::And, Qword, temp.into(), -HEADER);
        }
        asm.alu(Alu::Cmp, Qword, temp, end.into());
        let full = asm.branch(Some(Cond::Above));
        asm.store(Qword, top.into(), temp);

        asm.alu_immediate(Alu::Add, Qword, out.into(), HEADER);
        asm.constant(temp, descr.header);
        asm.store(Qword, Rm::at(out, HEADER_OFFSET), temp);
        asm.store(Qword, Rm::at(out, items.length_offset as i32), length);
        self.defer(position, &[large, full]);
    }

    /// The routine learns from the safepoint what is wanted, and where.
    pub(super) fn slow_bump(&mut self, path: &SlowPath) {
        let locs = self.operands(path.position).1;
        let result = register(locs[0]);
        let callee = match self.unit.ops[path.position].kind {
            Kind::Bump(bytes) => Callee::Reserve { bytes, result },
            Kind::BumpArray(id) => {
                let header = self.unit.descrs[id].header;
                Callee::Allocate { header, length: register(locs[2]), result }
            }
            _ => unreachable!("this is a bump"),
        };
        self.asm.call(Rm::Data(DataWord::routine(Routine::Allocate)));
        self.safepoint(path.position, callee, None);
        self.asm.branch_back(None, path.resume);
    }

    /// `cards` is the register that holds the address of the table, or else that address.
    pub(super) fn barrier(&mut self, position: usize, temp: Reg, cards: Rm, address: Rm) {
        let (&Nursery { card_shift, card_mask, .. }, asm) = (self.nursery(), &mut self.asm);
        let index_bits = u32::from(card_shift) + card_mask.count_ones();
        // A narrow move drops the high bits for nothing.
        let size = if index_bits <= 32 { Dword } else { Qword };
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

    pub(super) fn slow_barrier(&mut self, path: &SlowPath) {
        let locs = self.operands(path.position).1;
        let temp = register(locs[0]);
        self.asm.lea(Qword, temp, self.operand(self.unit.ops[path.position], &locs[2..]));
        self.asm.push_register(temp);
        self.asm.call(Rm::Data(DataWord::routine(Routine::Remember)));
        self.asm.pop_register(temp);
        self.asm.branch_back(None, path.resume);
    }
}
