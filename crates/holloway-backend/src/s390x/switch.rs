//! The tests and the tables of a `switch`.

use holloway_ir::{Opcode, Scalar, Type};

use super::arithmetic::{Alu, Shift, Size};
use super::assembler::{Input, put};
use super::emit::Emitter;
use super::encoding::{Cond, Memory};
use super::mnemonic::Mnemonic::{Br, Larl};
use super::select::{is_signed, outcome};
use crate::emit::Dispatch;
use crate::location::{Loc, Reg};

impl Dispatch<Cond> for Emitter<'_> {
    fn compare(&mut self, opcode: Opcode, ty: Type, left: Reg, right: Loc) -> Cond {
        self.asm.compare(is_signed(opcode), Size::of(ty), left, self.input(right));
        outcome(opcode)
    }

    fn add_unsigned(&mut self, ty: Type, to: Reg, left: Reg, right: Loc) {
        let mut sum = left;
        if right != Loc::Const(0) {
            self.asm.alu(Alu::Add, Size::of(ty), to, left, self.input(right));
            sum = to;
        }
        if sum != to || ty == Type::I32 {
            self.asm.load(Size::of(ty).unsigned(), to, Input::Reg(sum));
        }
    }

    fn jump_by_table(&mut self, index: Reg, [to, table]: [Reg; 2]) -> u32 {
        self.asm.shift(Shift::Left, Size::Wide, to, index, Input::Const(2));
        let site = self.asm.refer(Larl, table);
        let entry = Memory { index: Some(to), ..Memory::at(table, 0) };
        self.asm.load(Scalar::I32, to, Input::Memory(entry));
        self.asm.load_address(to, entry);
        put!(self.asm, Br, to);
        self.land(site);
        self.asm.position()
    }
}
