//! Arithmetic in the SSE registers.

use super::Assembler;
use crate::buffer::list;
use crate::location::Reg;
use crate::x86::encoding::Size::{Dword, Qword};
use crate::x86::encoding::{
    Bitwise, FloatOp, Form, Gather, Packed, PackedTest, Prefix, Rm, Rounding, Size,
};
use crate::x86::syntax::{complete, precision};

impl<const W: u32> Assembler<W> {
    pub fn float(&mut self, op: FloatOp, size: Size, to: Reg, from: Rm) {
        self.encode(Form::float(size, 0x0f00 | op as u32), to, from);
        list!(
            self,
            "{}s{} {}, {}",
            op.name(),
            precision(size),
            Self::show(size, to),
            Self::show(size, from)
        );
    }

    pub fn float_avx(&mut self, op: FloatOp, size: Size, to: Reg, left: Reg, right: Rm) {
        self.encode_vex(Form::float(size, 0x0f00 | op as u32), to, left, right);
        let (to, left, right) =
            (Self::show(size, to), Self::show(size, left), Self::show(size, right));
        list!(self, "v{}s{} {to}, {left}, {right}", op.name(), precision(size));
    }

    pub fn bitwise(&mut self, op: Bitwise, to: Reg, from: Rm) {
        self.encode(Form::new(Prefix::None, 0x0f00 | op as u32), to, from);
        list!(self, "{} {}, {}", op.name(), Self::show(Qword, to), Self::address(from));
    }

    pub fn float_compare(&mut self, size: Size, left: Reg, right: Rm) {
        let prefix = if size == Dword { Prefix::None } else { Prefix::X66 };
        self.encode(Form::new(prefix, 0x0f2e), left, right);
        list!(
            self,
            "ucomis{} {}, {}",
            precision(size),
            Self::show(size, left),
            Self::show(size, right)
        );
    }

    pub fn float_equal(&mut self, size: Size, to: Reg, from: Reg) {
        self.encode(Form::float(size, 0x0fc2), to, from.into());
        self.bytes.push(0);
        list!(
            self,
            "cmpeqs{} {}, {}",
            precision(size),
            Self::show(size, to),
            Self::show(size, from)
        );
    }

    pub fn round(&mut self, mode: Rounding, size: Size, reg: Reg) {
        let opcode = if size == Dword { 0x0f3a0a } else { 0x0f3a0b };
        self.encode(Form::new(Prefix::X66, opcode), reg, reg.into());
        self.bytes.push(mode as u8);
        list!(self, "rounds{} {1}, {1}, {2}", precision(size), Self::show(size, reg), mode as u8);
    }

    /// Converts a float of this size to the other.
    pub fn float_resize(&mut self, size: Size, reg: Reg) {
        self.encode(Form::float(size, 0x0f5a), reg, reg.into());
        list!(
            self,
            "{} {1}, {1}",
            if size == Dword { "cvtss2sd" } else { "cvtsd2ss" },
            Self::show(size, reg)
        );
    }

    pub fn int_to_float(&mut self, float: Size, to: Reg, int: Size, from: Rm) {
        self.encode(Form::float(float, 0x0f2a).wide(int), to, from);
        list!(
            self,
            "cvtsi2s{} {}, {}",
            precision(float),
            Self::show(float, to),
            Self::show(int, from)
        );
    }

    pub fn float_to_int(&mut self, int: Size, to: Reg, float: Size, from: Reg) {
        self.encode(Form::float(float, 0x0f2c).wide(int), to, from.into());
        list!(
            self,
            "cvtts{}2si {}, {}",
            precision(float),
            Self::show(int, to),
            Self::show(float, from)
        );
    }

    /// Stores `st0`, and takes it off the x87 stack.
    pub fn pop_x87(&mut self, size: Size, to: Rm) {
        self.encode(Form::new(Prefix::None, if size == Dword { 0xd9 } else { 0xdd }), Reg(3), to);
        list!(self, "fstp {}", Self::show(size, to));
    }

    // Integers in SSE registers.

    pub fn packed(&mut self, op: Packed, to: Reg, from: Rm) {
        self.encode(Form::new(Prefix::X66, op as u32), to, from);
        list!(self, "{} {}, {}", op.name(), Self::show(Qword, to), Self::address(from));
    }

    pub fn packed_avx(&mut self, op: Packed, to: Reg, left: Reg, right: Rm) {
        self.encode_vex(Form::new(Prefix::X66, op as u32), to, left, right);
        let (to, left) = (Self::show(Qword, to), Self::show(Qword, left));
        list!(self, "v{} {to}, {left}, {}", op.name(), Self::address(right));
    }

    pub fn packed_test(&mut self, test: PackedTest, left: Reg, right: Rm) {
        let form = Form::new(Prefix::X66, test as u32);
        match test {
            PackedTest::Bits => self.encode(form, left, right),
            PackedTest::Signs => self.encode_vex(form, left, Reg(0), right),
        }
        list!(self, "{} {}, {}", test.name(), Self::show(Qword, left), Self::address(right));
    }

    pub fn gather(&mut self, gather: Gather, to: Reg, from: Reg) {
        self.encode(Form::new(Prefix::X66, gather as u32), to, from.into());
        list!(self, "{} {}, {}", gather.name(), Self::show(Dword, to), Self::show(Qword, from));
    }
}
