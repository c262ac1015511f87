//! Instructions on registers.

use super::Assembler;
use crate::aarch64::encoding::Size::{W, X};
use crate::aarch64::encoding::{
    Alu, Binary, Conversion, Extend, Flags, FloatOp, FloatUnary, Second, Shift, Size, field, fields,
};
use crate::aarch64::immediate;
use crate::aarch64::registers::{SP, ZR, is_float, x};
use crate::aarch64::syntax::{all, complete, second, show};
use crate::buffer::list;
use crate::location::Reg;

/// Fills a field that has no register.
const NONE: Reg = x(0);

impl Assembler {
    /// Copies a word between registers of any classes.
    pub fn copy(&mut self, to: Reg, from: Reg) {
        let (name, instruction) = match (is_float(to), is_float(from)) {
            _ if from == SP => ("mov", 0x9100_0000 | fields(to, from, NONE)),
            (false, false) => ("mov", 0xaa00_0000 | fields(to, ZR, from)),
            (true, true) => ("fmov", 0x1e60_4000 | fields(to, from, NONE)),
            (true, false) => ("fmov", 0x9e67_0000 | fields(to, from, NONE)),
            (false, true) => ("fmov", 0x9e66_0000 | fields(to, from, NONE)),
        };
        self.define(to, instruction);
        list!(self, "{name} {}", all(X, [to, from]));
    }

    /// Only a shifted register can go with the zero register on the left.
    pub fn alu(&mut self, op: Alu, size: Size, to: Reg, left: Reg, right: Second) {
        let right = match right {
            Second::Shifted(reg, Shift::Left, 0) if left == SP => {
                Second::Extended(reg, Extend::Whole, 0)
            }
            other => other,
        };
        let (variant, held) = (op as u32 & 0x6000_0000, "the instruction holds the constant");
        let form = match right {
            Second::Immediate(bits) if op.is_arithmetic() => {
                0x1100_0000 | variant | immediate::arithmetic(bits).expect(held) << 10
            }
            Second::Immediate(bits) => {
                0x1200_0000 | variant | immediate::logical(size, bits).expect(held) << 10
            }
            Second::Shifted(reg, shift, count) => {
                op as u32 | (shift as u32) << 22 | field(reg) << 16 | u32::from(count) << 10
            }
            Second::Extended(reg, extend, count) => {
                op as u32
                    | 1 << 21
                    | field(reg) << 16
                    | (extend as u32) << 13
                    | u32::from(count) << 10
            }
        };
        self.define(to, size.int() | form | fields(to, left, NONE));
        list!(self, "{}, {}", alu_text(op, size, to, left), second(size, right));
    }

    /// A product that widens, or gives a high half, has the size of its result.
    pub fn binary(&mut self, op: Binary, size: Size, to: Reg, left: Reg, right: Reg) {
        self.define(to, size.int() | op as u32 | fields(to, left, right));
        let read = if matches!(op, Binary::Smull | Binary::Umull) { W } else { size };
        list!(self, "{} {}, {}", op.name(), show(size, to), all(read, [left, right]));
    }

    /// Adds a product to `base`, or subtracts it.
    pub fn multiply_add(&mut self, subtracts: bool, size: Size, [to, left, right, base]: [Reg; 4]) {
        let operands = fields(to, left, right) | field(base) << 10;
        self.define(to, size.int() | 0x1b00_0000 | u32::from(subtracts) << 15 | operands);
        let name = if subtracts { "msub" } else { "madd" };
        list!(self, "{name} {}", all(size, [to, left, right, base]));
    }

    fn bitfield(
        &mut self,
        signed: bool,
        size: Size,
        [to, from]: [Reg; 2],
        rotation: u32,
        top: u32,
    ) {
        let opcode = if signed { 0x1300_0000 } else { 0x5300_0000 } | (size as u32) << 22;
        self.define(to, size.int() | opcode | rotation << 16 | top << 10 | fields(to, from, NONE));
    }

    pub fn shift(&mut self, op: Shift, size: Size, to: Reg, from: Reg, count: u8) {
        let (bits, count) = (size.bits(), u32::from(count));
        match op {
            Shift::Left => {
                self.bitfield(false, size, [to, from], (bits - count) % bits, bits - 1 - count)
            }
            _ => self.bitfield(op == Shift::Arithmetic, size, [to, from], count, bits - 1),
        }
        list!(self, "{} {}, #{count}", op.name(), all(size, [to, from]));
    }

    /// Extends so many bits, from the `low` one up, to the whole register.
    pub fn extract(&mut self, signed: bool, to: Reg, from: Reg, low: u8, length: u8) {
        let (low, length) = (u32::from(low), u32::from(length));
        if (signed, low, length) == (false, 0, 32) {
            self.define(to, 0x2a00_0000 | fields(to, ZR, from));
            list!(self, "mov {}", all(W, [to, from]));
            return;
        }
        self.bitfield(signed, X, [to, from], low, low + length - 1);
        if let (true, 0, 8 | 16 | 32) = (signed, low, length) {
            let letter = ['b', 'h', 'w'][length as usize / 16];
            list!(self, "sxt{letter} {}, {}", show(X, to), show(W, from));
        } else {
            let letter = if signed { 's' } else { 'u' };
            list!(self, "{letter}bfx {}, #{low}, #{length}", all(X, [to, from]));
        }
    }

    pub fn set(&mut self, flags: Flags, to: Reg) {
        self.define(to, 0x1a80_0400 | (flags.negated() as u32) << 12 | fields(to, ZR, ZR));
        list!(self, "cset {}, {}", show(W, to), flags.name());
    }

    /// Chooses between two words of either class.
    pub fn choose(&mut self, flags: Flags, to: Reg, yes: Reg, no: Reg) {
        let (name, opcode) =
            if is_float(to) { ("fcsel", 0x1e60_0c00) } else { ("csel", 0x9a80_0000) };
        self.define(to, opcode | (flags as u32) << 12 | fields(to, yes, no));
        list!(self, "{name} {}, {}", all(X, [to, yes, no]), flags.name());
    }

    pub fn read_timestamp(&mut self, to: Reg) {
        self.define(to, 0xd53b_e040 | field(to));
        list!(self, "mrs {}, cntvct_el0", show(X, to));
    }

    pub fn float(&mut self, op: FloatOp, size: Size, to: Reg, left: Reg, right: Reg) {
        self.define(to, 0x1e20_0800 | size.float() | (op as u32) << 12 | fields(to, left, right));
        list!(self, "{} {}", op.name(), all(size, [to, left, right]));
    }

    pub fn float_unary(&mut self, op: FloatUnary, size: Size, to: Reg, from: Reg) {
        self.define(to, 0x1e20_4000 | size.float() | (op as u32) << 15 | fields(to, from, NONE));
        list!(self, "{} {}", op.name(), all(size, [to, from]));
    }

    /// Converts a float of this size to the other.
    pub fn float_resize(&mut self, size: Size, to: Reg, from: Reg) {
        let other = if size == W { X } else { W };
        self.define(to, 0x1e22_4000 | size.float() | (other as u32) << 15 | fields(to, from, NONE));
        list!(self, "fcvt {}, {}", show(other, to), show(size, from));
    }

    /// The zero register on the right stands for 0.0.
    pub fn float_compare(&mut self, size: Size, left: Reg, right: Reg) {
        let opcode = 0x1e20_2000 | size.float();
        if right == ZR {
            self.put(opcode | 8 | field(left) << 5);
            list!(self, "fcmp {}, #0.0", show(size, left));
        } else {
            self.put(opcode | fields(NONE, left, right));
            list!(self, "fcmp {}", all(size, [left, right]));
        }
    }

    pub fn convert(
        &mut self,
        op: Conversion,
        (to_size, to): (Size, Reg),
        (from_size, from): (Size, Reg),
    ) {
        let (int, float) = if is_float(to) { (from_size, to_size) } else { (to_size, from_size) };
        let opcode = int.int() | 0x1e20_0000 | float.float() | (op as u32) << 16;
        self.define(to, opcode | fields(to, from, NONE));
        list!(self, "{} {}, {}", op.name(), show(to_size, to), show(from_size, from));
    }
}

/// An instruction up to its last operand, by the name that it has when one register is zero.
fn alu_text(op: Alu, size: Size, to: Reg, left: Reg) -> String {
    match (op, to, left) {
        (Alu::Subs, ZR, _) => format!("cmp {}", show(size, left)),
        (Alu::Adds, ZR, _) => format!("cmn {}", show(size, left)),
        (Alu::Ands, ZR, _) => format!("tst {}", show(size, left)),
        (Alu::Sub, _, ZR) => format!("neg {}", show(size, to)),
        (Alu::Orn, _, ZR) => format!("mvn {}", show(size, to)),
        (Alu::Orr, _, ZR) => format!("mov {}", show(size, to)),
        _ => format!("{} {}", op.name(), all(size, [to, left])),
    }
}
