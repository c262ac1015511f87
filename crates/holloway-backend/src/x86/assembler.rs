//! One method for each form of instruction. Each appends its bytes and, if asked, its text.

use std::ops::{Deref, DerefMut};

use holloway_ir::Scalar;
use rustc_hash::FxHashMap;

use super::X86;
use super::encoding::Size::{Byte, Dword, Qword, Word};
use super::encoding::{
    Alu, Bitwise, Cond, FloatOp, Form, JUMP, Prefix, Rm, Rounding, Shift, Size, Unary, high, low,
};
use super::registers::is_float;
use super::syntax::{DESTINATION, address, complete, number, precision, show};
use crate::buffer::{Buffer, Site, list};
use crate::location::Reg;
use crate::target::BRANCH_BYTES;

/// The size and alignment of a constant in the pool, which suit any SSE instruction.
const POOL_ENTRY_BYTES: u32 = 16;

/// A short forward branch that has not yet landed.
#[must_use]
pub struct Skip(u32);

pub struct Assembler {
    buffer: Buffer,
    pool_uses: Vec<(Site, u64)>,
    /// The register that the zero flag speaks of, if the code still ends at this position.
    pub zero_flag: Option<(Reg, Size, u32)>,
}

impl From<Buffer> for Assembler {
    fn from(buffer: Buffer) -> Assembler {
        Assembler { buffer, pool_uses: Vec::new(), zero_flag: None }
    }
}

impl Deref for Assembler {
    type Target = Buffer;

    fn deref(&self) -> &Buffer {
        &self.buffer
    }
}

impl DerefMut for Assembler {
    fn deref_mut(&mut self) -> &mut Buffer {
        &mut self.buffer
    }
}

impl Assembler {
    fn encode(&mut self, form: Form, reg: Reg, rm: Rm) {
        form.encode(&mut self.bytes, reg, rm);
        self.note_relative(rm);
    }

    fn note_relative(&mut self, rm: Rm) {
        match rm {
            Rm::Pool(bits) => self.pool_uses.push((self.last_site(), bits)),
            Rm::Data(word) => {
                let site = self.last_site().offset;
                self.data_sites.push((site, word.offset()));
            }
            _ => {}
        }
    }

    fn last_site(&self) -> Site {
        Site { offset: self.position() - BRANCH_BYTES as u32, reach: 31 }
    }

    fn immediate(&mut self, size: Size, value: i32) {
        // A displacement counts from the end of its instruction, which is now further on.
        if let Some((site, to)) = self.buffer.data_sites.last_mut()
            && *site as usize + BRANCH_BYTES == self.buffer.bytes.len()
        {
            *to -= (size as i32).min(4);
        }
        match size {
            Byte => self.bytes.push(value as u8),
            Word => self.bytes.extend((value as u16).to_le_bytes()),
            Dword | Qword => self.bytes.extend(value.to_le_bytes()),
        }
    }

    /// Appends the constants that were used, aligned as `anchor` will be.
    pub fn pool(&mut self, anchor: u32) {
        let padding = anchor.wrapping_sub(self.position()) % POOL_ENTRY_BYTES;
        if padding != 0 && !self.pool_uses.is_empty() {
            self.buffer.bytes.resize(self.buffer.bytes.len() + padding as usize, 0);
            list!(self, ".zero {padding}");
        }
        let mut placed = FxHashMap::default();
        for (site, bits) in std::mem::take(&mut self.pool_uses) {
            let position = *placed.entry(bits).or_insert_with(|| {
                self.bytes.extend(u128::from(bits).to_le_bytes());
                list!(self, ".octa {bits:#x}");
                self.position() - POOL_ENTRY_BYTES
            });
            self.aim::<X86>(site, position);
        }
    }

    // Moves.

    /// Reads a scalar, extended by its own sign to the whole register.
    pub fn load(&mut self, scalar: Scalar, to: Reg, from: Rm) {
        let (name, size, form) = match scalar {
            Scalar::I8 => ("movsx", Qword, Form::sized(Qword, 0x0fbe)),
            Scalar::U8 => ("movzx", Dword, Form::sized(Dword, 0x0fb6)),
            Scalar::I16 => ("movsx", Qword, Form::sized(Qword, 0x0fbf)),
            Scalar::U16 => ("movzx", Dword, Form::sized(Dword, 0x0fb7)),
            Scalar::I32 => ("movsxd", Qword, Form::sized(Qword, 0x63)),
            Scalar::U32 => ("mov", Dword, Form::sized(Dword, 0x8b)),
            Scalar::I64 | Scalar::Ref => ("mov", Qword, Form::sized(Qword, 0x8b)),
            Scalar::F32 => ("movss", Dword, Form::float(Dword, 0x0f10)),
            Scalar::F64 => ("movsd", Qword, Form::float(Qword, 0x0f10)),
        };
        let read = Size::of_scalar(scalar);
        self.encode(form.naming(read, from), to, from);
        list!(self, "{name} {}, {}", show(size, to), show(read, from));
    }

    pub fn store(&mut self, size: Size, to: Rm, from: Reg) {
        if is_float(from) {
            self.encode(Form::float(size, 0x0f11), from, to);
            list!(self, "movs{} {}, {}", precision(size), show(size, to), show(size, from));
        } else {
            self.encode(Form::any_size(size, 0x89).naming(size, from).naming(size, to), from, to);
            list!(self, "mov {}, {}", show(size, to), show(size, from));
        }
    }

    /// Stores all of a float register, at any alignment.
    pub fn store_wide(&mut self, to: Rm, from: Reg) {
        self.encode(Form::new(Prefix::None, 0x0f11), from, to);
        list!(self, "movups {}, {}", address(to), show(Qword, from));
    }

    pub fn store_immediate(&mut self, size: Size, to: Rm, value: i32) {
        self.encode(Form::any_size(size, 0xc7).naming(size, to), Reg(0), to);
        self.immediate(size, value);
        list!(self, "mov {}, {}", show(size, to), number(value.into()));
    }

    /// Sets an integer register, and leaves the flags alone.
    pub fn constant(&mut self, to: Reg, bits: u64) {
        let size = if u32::try_from(bits).is_ok() { Dword } else { Qword };
        if let (Qword, Ok(negative)) = (size, i32::try_from(bits as i64)) {
            return self.store_immediate(Qword, to.into(), negative);
        }
        let rex = u8::from(size == Qword) << 3 | high(to);
        self.bytes.extend((rex != 0).then_some(0x40 | rex));
        self.bytes.push(0xb8 | low(to));
        self.bytes.extend(&bits.to_le_bytes()[..size as usize]);
        list!(self, "mov {}, {}", show(size, to), number(bits as i64));
    }

    /// Copies a word between registers of any classes.
    pub fn copy(&mut self, to: Reg, from: Reg) {
        let across = |opcode| Form::new(Prefix::X66, opcode).wide(Qword);
        let (name, form, reg, rm) = match (is_float(to), is_float(from)) {
            (false, false) => ("mov", Form::sized(Qword, 0x8b), to, from),
            (true, true) => ("movaps", Form::new(Prefix::None, 0x0f28), to, from),
            (true, false) => ("movq", across(0x0f6e), to, from),
            (false, true) => ("movq", across(0x0f7e), from, to),
        };
        self.encode(form, reg, rm.into());
        list!(self, "{name} {}, {}", show(Qword, to), show(Qword, from));
    }

    pub fn lea(&mut self, size: Size, to: Reg, of: Rm) {
        self.encode(Form::sized(size, 0x8d), to, of);
        list!(self, "lea {}, {}", show(size, to), address(of));
    }

    pub fn move_if(&mut self, cond: Cond, to: Reg, from: Rm) {
        self.encode(Form::sized(Qword, 0x0f40 | cond as u32), to, from);
        list!(self, "cmov{} {}, {}", cond.name(), show(Qword, to), show(Qword, from));
    }

    pub fn set(&mut self, cond: Cond, to: Reg) {
        self.encode(Form::sized(Byte, 0x0f90 | cond as u32).naming(Byte, to), Reg(0), to.into());
        list!(self, "set{} {}", cond.name(), show(Byte, to));
    }

    pub fn push(&mut self, value: i32) {
        let short = i8::try_from(value).is_ok();
        self.bytes.push(if short { 0x6a } else { 0x68 });
        self.immediate(if short { Byte } else { Dword }, value);
        list!(self, "push {value}");
    }

    pub fn push_register(&mut self, reg: Reg) {
        self.bytes.extend((high(reg) != 0).then_some(0x41));
        self.bytes.push(0x50 | low(reg));
        list!(self, "push {}", show(Qword, reg));
    }

    pub fn pop_register(&mut self, reg: Reg) {
        self.bytes.extend((high(reg) != 0).then_some(0x41));
        self.bytes.push(0x58 | low(reg));
        list!(self, "pop {}", show(Qword, reg));
    }

    // Integer arithmetic.

    pub fn alu(&mut self, op: Alu, size: Size, to: Reg, from: Rm) {
        let form = Form::any_size(size, (op as u32) << 3 | 3);
        self.encode(form.naming(size, to).naming(size, from), to, from);
        list!(self, "{} {}, {}", op.name(), show(size, to), show(size, from));
    }

    pub fn alu_into(&mut self, op: Alu, size: Size, to: Rm, from: Reg) {
        let form = Form::any_size(size, (op as u32) << 3 | 1);
        self.encode(form.naming(size, to).naming(size, from), from, to);
        list!(self, "{} {}, {}", op.name(), show(size, to), show(size, from));
    }

    pub fn alu_immediate(&mut self, op: Alu, size: Size, to: Rm, value: i32) {
        let short = size != Byte && i8::try_from(value).is_ok();
        let form = Form::any_size(size, if short { 0x83 } else { 0x81 });
        self.encode(form.naming(size, to), Reg(op as u8), to);
        self.immediate(if short { Byte } else { size }, value);
        list!(self, "{} {}, {}", op.name(), show(size, to), number(value.into()));
    }

    pub fn test(&mut self, size: Size, left: Rm, right: Reg) {
        self.encode(Form::any_size(size, 0x85).naming(size, left).naming(size, right), right, left);
        list!(self, "test {}, {}", show(size, left), show(size, right));
    }

    pub fn test_immediate(&mut self, size: Size, left: Rm, mask: i32) {
        self.encode(Form::any_size(size, 0xf7).naming(size, left), Reg(0), left);
        self.immediate(size, mask);
        list!(self, "test {}, {}", show(size, left), number(mask.into()));
    }

    pub fn unary(&mut self, op: Unary, size: Size, operand: Rm) {
        self.encode(Form::sized(size, 0xf7), Reg(op as u8), operand);
        list!(self, "{} {}", op.name(), show(size, operand));
    }

    pub fn multiply(&mut self, size: Size, to: Reg, by: Rm) {
        self.encode(Form::sized(size, 0x0faf), to, by);
        list!(self, "imul {}, {}", show(size, to), show(size, by));
    }

    pub fn multiply_immediate(&mut self, size: Size, to: Reg, from: Rm, by: i32) {
        let short = i8::try_from(by).is_ok();
        self.encode(Form::sized(size, if short { 0x6b } else { 0x69 }), to, from);
        self.immediate(if short { Byte } else { size }, by);
        list!(self, "imul {}, {}, {}", show(size, to), show(size, from), number(by.into()));
    }

    /// Shifts by a constant, or else by `cl`.
    pub fn shift(&mut self, op: Shift, size: Size, reg: Reg, count: Option<u8>) {
        let opcode = if count.is_some() { 0xc1 } else { 0xd3 };
        self.encode(Form::sized(size, opcode), Reg(op as u8), reg.into());
        self.bytes.extend(count);
        list!(
            self,
            "{} {}, {}",
            op.name(),
            show(size, reg),
            count.map_or("cl".into(), |n| n.to_string())
        );
    }

    pub fn shift_any(&mut self, op: Shift, size: Size, to: Reg, from: Rm, count: Reg) {
        let prefix = match op {
            Shift::Left => Prefix::X66,
            Shift::Logical => Prefix::Xf2,
            Shift::Arithmetic => Prefix::Xf3,
        };
        Form::new(prefix, 0x0f38f7).wide(size).encode_vex(&mut self.bytes, to, count, from);
        self.note_relative(from);
        list!(
            self,
            "{}x {}, {}, {}",
            op.name(),
            show(size, to),
            show(size, from),
            show(size, count)
        );
    }

    /// Fills `rdx` with the sign of `rax`.
    pub fn spread_sign(&mut self, size: Size) {
        self.bytes.extend((size == Qword).then_some(0x48));
        self.bytes.push(0x99);
        list!(self, "{}", if size == Qword { "cqo" } else { "cdq" });
    }

    pub fn read_timestamp(&mut self) {
        self.bytes.extend([0x0f, 0x31]);
        list!(self, "rdtsc");
    }

    // Floats.

    pub fn float(&mut self, op: FloatOp, size: Size, to: Reg, from: Rm) {
        self.encode(Form::float(size, 0x0f00 | op as u32), to, from);
        list!(self, "{}s{} {}, {}", op.name(), precision(size), show(size, to), show(size, from));
    }

    pub fn float_avx(&mut self, op: FloatOp, size: Size, to: Reg, left: Reg, right: Rm) {
        Form::float(size, 0x0f00 | op as u32).encode_vex(&mut self.bytes, to, left, right);
        self.note_relative(right);
        let (to, left, right) = (show(size, to), show(size, left), show(size, right));
        list!(self, "v{}s{} {to}, {left}, {right}", op.name(), precision(size));
    }

    pub fn bitwise(&mut self, op: Bitwise, to: Reg, from: Rm) {
        self.encode(Form::new(Prefix::None, 0x0f00 | op as u32), to, from);
        list!(self, "{} {}, {}", op.name(), show(Qword, to), address(from));
    }

    pub fn float_compare(&mut self, size: Size, left: Reg, right: Rm) {
        let prefix = if size == Dword { Prefix::None } else { Prefix::X66 };
        self.encode(Form::new(prefix, 0x0f2e), left, right);
        list!(self, "ucomis{} {}, {}", precision(size), show(size, left), show(size, right));
    }

    pub fn float_equal(&mut self, size: Size, to: Reg, from: Reg) {
        self.encode(Form::float(size, 0x0fc2), to, from.into());
        self.bytes.push(0);
        list!(self, "cmpeqs{} {}, {}", precision(size), show(size, to), show(size, from));
    }

    pub fn round(&mut self, mode: Rounding, size: Size, reg: Reg) {
        let opcode = if size == Dword { 0x0f3a0a } else { 0x0f3a0b };
        self.encode(Form::new(Prefix::X66, opcode), reg, reg.into());
        self.bytes.push(mode as u8);
        list!(self, "rounds{} {1}, {1}, {2}", precision(size), show(size, reg), mode as u8);
    }

    /// Converts a float of this size to the other.
    pub fn float_resize(&mut self, size: Size, reg: Reg) {
        self.encode(Form::float(size, 0x0f5a), reg, reg.into());
        list!(
            self,
            "{} {1}, {1}",
            if size == Dword { "cvtss2sd" } else { "cvtsd2ss" },
            show(size, reg)
        );
    }

    pub fn int_to_float(&mut self, float: Size, to: Reg, int: Size, from: Rm) {
        self.encode(Form::float(float, 0x0f2a).wide(int), to, from);
        list!(self, "cvtsi2s{} {}, {}", precision(float), show(float, to), show(int, from));
    }

    pub fn float_to_int(&mut self, int: Size, to: Reg, float: Size, from: Reg) {
        self.encode(Form::float(float, 0x0f2c).wide(int), to, from.into());
        list!(self, "cvtts{}2si {}, {}", precision(float), show(int, to), show(float, from));
    }

    // Control. A branch with no condition is always taken.

    pub fn nothing(&mut self) {
        self.bytes.push(0x90);
        list!(self, "nop");
    }

    pub fn ret(&mut self) {
        self.bytes.push(0xc3);
        list!(self, "ret");
    }

    pub fn call(&mut self, function: Rm) {
        self.encode(Form::sized(Dword, 0xff), Reg(2), function);
        list!(self, "call {}", show(Qword, function));
    }

    pub fn jump_through(&mut self, pointer: Rm) {
        self.encode(Form::sized(Dword, 0xff), Reg(4), pointer);
        list!(self, "jmp {}", show(Qword, pointer));
    }

    /// A branch that can be aimed, and aimed again, anywhere in code memory.
    pub fn branch(&mut self, cond: Option<Cond>) -> Site {
        match cond {
            Some(cond) => self.bytes.extend([0x0f, 0x80 | cond as u8, 0, 0, 0, 0]),
            None => self.bytes.extend([JUMP, 0, 0, 0, 0]),
        }
        list!(self, "j{} {DESTINATION}", cond.map_or("mp", Cond::name));
        self.last_site()
    }

    fn short_branch(&mut self, cond: Option<Cond>, displacement: i8) {
        self.bytes.extend([cond.map_or(0xeb, |cond| 0x70 | cond as u8), displacement as u8]);
        list!(self, "j{} {DESTINATION}", cond.map_or("mp", Cond::name));
    }

    /// The shortest branch to an earlier position.
    pub fn branch_back(&mut self, cond: Option<Cond>, position: u32) {
        match i8::try_from(i64::from(position) - i64::from(self.position() + 2)) {
            Ok(displacement) => self.short_branch(cond, displacement),
            Err(_) => {
                let site = self.branch(cond);
                self.aim::<X86>(site, position);
            }
        }
    }

    /// A branch over a few instructions, to where it is [landed](Self::land).
    pub fn skip(&mut self, cond: Option<Cond>) -> Skip {
        self.short_branch(cond, 0);
        Skip(self.position())
    }

    pub fn land(&mut self, Skip(end): Skip) {
        let distance = i8::try_from(self.position() - end).expect("a skip is short");
        self.bytes[end as usize - 1] = distance as u8;
    }
}
