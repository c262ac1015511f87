//! The tests and the tables of a `switch`.

use holloway_ir::{Opcode, Scalar, Type};

use super::emit::Emitter;
use super::encoding::{Address, Alu, Cond, Direction, Extend, Second, Size};
use super::immediate;
use super::registers::{FAR, ZR};
use super::select::flags;
use crate::emit::{Dispatch, register};
use crate::location::{Loc, Reg};

impl Dispatch<Cond> for Emitter<'_> {
    fn compare(&mut self, opcode: Opcode, ty: Type, left: Reg, right: Loc) -> Cond {
        if (opcode, right) == (Opcode::IntEq, Loc::Const(0)) {
            return Cond::Register { reg: left, size: Size::of(ty), is_nonzero: false };
        }
        self.with_any([Alu::Subs, Alu::Adds], Size::of(ty), ZR, left, right);
        flags(opcode).into()
    }

    fn add_unsigned(&mut self, ty: Type, to: Reg, left: Reg, right: Loc) {
        self.with_any([Alu::Add, Alu::Sub], Size::of(ty), to, left, right);
    }

    fn jump_by_table(&mut self, index: Reg, [to, table]: [Reg; 2]) -> u32 {
        let site = self.asm.address_of(table);
        let entry = Address::Indexed { base: table, index, extend: Extend::Whole, is_scaled: true };
        self.asm.access(Direction::Load, Scalar::I32, to, entry);
        self.asm.alu(Alu::Add, Size::X, to, to, table.into());
        self.asm.jump_to(to);
        self.land(site);
        self.asm.position()
    }
}

impl Emitter<'_> {
    /// An operation with any operand, or its opposite with a negated constant.
    fn with_any(&mut self, [op, opposite]: [Alu; 2], size: Size, to: Reg, left: Reg, right: Loc) {
        let fits = |bits: u64| immediate::arithmetic(bits).is_some();
        let (op, right) = match right {
            Loc::Const(bits) if fits(bits) => (op, Second::Immediate(bits)),
            Loc::Const(bits) if fits(bits.wrapping_neg()) => {
                (opposite, Second::Immediate(bits.wrapping_neg()))
            }
            Loc::Const(bits) => {
                self.asm.constant(FAR, bits);
                (op, FAR.into())
            }
            _ => (op, register(right).into()),
        };
        self.asm.alu(op, size, to, left, right);
    }
}
