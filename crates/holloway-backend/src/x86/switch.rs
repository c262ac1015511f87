//! The tests and the tables of a `switch`.

use holloway_ir::{Opcode, Scalar, Type};

use super::emit::Emitter;
use super::encoding::{Alu, Cond, Rm, Size, high};
use super::select::integer_condition;
use crate::emit::{Dispatch, register};
use crate::location::{Loc, Reg};

impl<const W: u32> Dispatch<Cond> for Emitter<'_, W> {
    fn compare(&mut self, opcode: Opcode, ty: Type, left: Reg, right: Loc) -> Cond {
        let size = Self::size_of(ty.into());
        match right {
            Loc::Const(0) => self.asm.test(size, left.into(), left),
            Loc::Const(bits) => self.asm.alu_immediate(Alu::Cmp, size, left.into(), bits as i32),
            _ => self.asm.alu(Alu::Cmp, size, left, register(right).into()),
        }
        integer_condition(opcode).expect("it compares integers")
    }

    fn add_unsigned(&mut self, ty: Type, to: Reg, left: Reg, right: Loc) {
        self.add(Self::size_of(ty.into()), to, left, right);
    }

    fn jump_by_table(&mut self, index: Reg, [to, here]: [Reg; 2]) -> u32 {
        let base = self.asm.own_address(here);
        // The three instructions below lie between here and the table.
        let bytes = if Self::WORD == Size::Qword { 10 + u32::from(high(to)) } else { 8 };
        let table = self.asm.position() + bytes;
        let displacement = (table - base) as i32;
        self.asm.load(
            Scalar::I32,
            to,
            Rm::Memory { base: here, index: Some((index, 4)), displacement },
        );
        self.asm.alu(Alu::Add, Self::WORD, to, here.into());
        self.asm.jump_through(to.into());
        assert_eq!(self.asm.position(), table, "the table starts where it is read");
        base
    }
}
