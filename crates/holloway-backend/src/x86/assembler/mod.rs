//! One method for each form of instruction. Each appends its bytes and, if asked, its text.

mod sse;

use std::fmt::Display;
use std::ops::{Deref, DerefMut};

use holloway_ir::Scalar;
use rustc_hash::FxHashMap;

use super::X86;
use super::encoding::Size::{Byte, Dword, Qword, Word};
use super::encoding::{Alu, Cond, Form, JUMP, Prefix, Rm, Shift, Size, Unary, high, low};
use super::registers::is_float;
use super::syntax::{self, DESTINATION, complete, number, precision};
use crate::buffer::{Buffer, Site, list};
use crate::location::Reg;
use crate::target::BRANCH_BYTES;

/// The size and alignment of a constant in the pool, which suit any SSE instruction.
const POOL_ENTRY_BYTES: u32 = 16;

/// A short forward branch that has not yet landed.
#[must_use]
pub struct Skip(u32);

/// Addresses and integer registers have `W` bytes.
pub struct Assembler<const W: u32> {
    buffer: Buffer,
    pool_uses: Vec<(Site, u64)>,
    /// The register that the zero flag speaks of, if the code still ends at this position.
    pub zero_flag: Option<(Reg, Size, u32)>,
}

impl<const W: u32> From<Buffer> for Assembler<W> {
    fn from(buffer: Buffer) -> Self {
        Assembler { buffer, pool_uses: Vec::new(), zero_flag: None }
    }
}

impl<const W: u32> Deref for Assembler<W> {
    type Target = Buffer;

    fn deref(&self) -> &Buffer {
        &self.buffer
    }
}

impl<const W: u32> DerefMut for Assembler<W> {
    fn deref_mut(&mut self) -> &mut Buffer {
        &mut self.buffer
    }
}

impl<const W: u32> Assembler<W> {
    pub const WORD: Size = Size::word(W);

    fn show(size: Size, operand: impl Into<Rm>) -> impl Display {
        syntax::show(Self::WORD, size, operand.into())
    }

    fn address(operand: Rm) -> impl Display {
        syntax::address(Self::WORD, operand)
    }

    fn encode(&mut self, form: Form, reg: Reg, rm: Rm) {
        form.encode(&mut self.bytes, Self::WORD, reg, rm);
        self.note_place(rm);
    }

    fn encode_vex(&mut self, form: Form, reg: Reg, third: Reg, rm: Rm) {
        form.encode_vex(&mut self.bytes, Self::WORD, reg, third, rm);
        self.note_place(rm);
    }

    /// x86-64 names constants and data words by their distances, and x86-32 by their addresses.
    fn note_place(&mut self, rm: Rm) {
        match rm {
            Rm::Pool(bits) => self.pool_uses.push((self.last_site(), bits)),
            Rm::Data(word) if Self::WORD == Dword => self.locate(self.last_site(), word.offset()),
            Rm::Data(word) => {
                let site = self.last_site().offset;
                self.data_sites.push((site, word.offset()));
            }
            _ => {}
        }
    }

    /// Writes the address that is at an offset from the start of code memory.
    fn locate(&mut self, site: Site, offset: i32) {
        let address = (self.code_base as u32).wrapping_add_signed(offset);
        self.bytes[site.offset as usize..][..BRANCH_BYTES].copy_from_slice(&address.to_le_bytes());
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

    /// Follows the code to its new positions, and forgets how it ended.
    pub fn relocate(&mut self, moved: impl Fn(u32) -> u32) {
        self.pool_uses.iter_mut().for_each(|(site, _)| site.offset = moved(site.offset));
        self.zero_flag = None;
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
            if Self::WORD == Qword {
                self.aim::<X86<W>>(site, position);
            } else {
                self.locate(site, position as i32);
                self.own_addresses.push(site.offset);
            }
        }
    }

    // Moves.

    /// Reads a scalar, extended by its own sign to the whole register.
    pub fn load(&mut self, scalar: Scalar, to: Reg, from: Rm) {
        let (word, read) = (Self::WORD, Size::of(scalar, Self::WORD));
        let (name, size, form) = match scalar {
            Scalar::F32 => ("movss", read, Form::float(read, 0x0f10)),
            _ if is_float(to) && read == Qword => ("movsd", read, Form::float(read, 0x0f10)),
            Scalar::U32 if is_float(to) => ("movd", read, Form::new(Prefix::X66, 0x0f6e)),
            Scalar::I8 => ("movsx", word, Form::sized(word, 0x0fbe)),
            Scalar::U8 => ("movzx", Dword, Form::sized(Dword, 0x0fb6)),
            Scalar::I16 => ("movsx", word, Form::sized(word, 0x0fbf)),
            Scalar::U16 => ("movzx", Dword, Form::sized(Dword, 0x0fb7)),
            Scalar::I32 if word == Qword => ("movsxd", word, Form::sized(word, 0x63)),
            _ => ("mov", read, Form::sized(read, 0x8b)),
        };
        self.encode(form.naming(read, from), to, from);
        list!(self, "{name} {}, {}", Self::show(size, to), Self::show(read, from));
    }

    pub fn store(&mut self, size: Size, to: Rm, from: Reg) {
        if is_float(from) {
            self.encode(Form::float(size, 0x0f11), from, to);
            list!(
                self,
                "movs{} {}, {}",
                precision(size),
                Self::show(size, to),
                Self::show(size, from)
            );
        } else {
            self.encode(Form::any_size(size, 0x89).naming(size, from).naming(size, to), from, to);
            list!(self, "mov {}, {}", Self::show(size, to), Self::show(size, from));
        }
    }

    /// Stores all of a float register, at any alignment.
    pub fn store_wide(&mut self, to: Rm, from: Reg) {
        self.encode(Form::new(Prefix::None, 0x0f11), from, to);
        list!(self, "movups {}, {}", Self::address(to), Self::show(Qword, from));
    }

    pub fn store_immediate(&mut self, size: Size, to: Rm, value: i32) {
        self.encode(Form::any_size(size, 0xc7).naming(size, to), Reg(0), to);
        self.immediate(size, value);
        list!(self, "mov {}, {}", Self::show(size, to), number(value.into()));
    }

    /// Sets an integer register, and leaves the flags alone.
    pub fn constant(&mut self, to: Reg, bits: u64) {
        let bits = bits & u64::MAX >> (64 - Self::WORD.bits());
        let size = if u32::try_from(bits).is_ok() { Dword } else { Qword };
        if let (Qword, Ok(negative)) = (size, i32::try_from(bits as i64)) {
            return self.store_immediate(Qword, to.into(), negative);
        }
        let rex = u8::from(size == Qword) << 3 | high(to);
        self.bytes.extend((rex != 0).then_some(0x40 | rex));
        self.bytes.push(0xb8 | low(to));
        self.bytes.extend(&bits.to_le_bytes()[..size as usize]);
        list!(self, "mov {}, {}", Self::show(size, to), number(bits as i64));
    }

    /// Copies a word between registers of any classes.
    pub fn copy(&mut self, to: Reg, from: Reg) {
        let (word, across) = (Self::WORD, if Self::WORD == Qword { "movq" } else { "movd" });
        let (name, form, reg, rm) = match (is_float(to), is_float(from)) {
            (false, false) => ("mov", Form::sized(word, 0x8b), to, from),
            (true, true) => ("movaps", Form::new(Prefix::None, 0x0f28), to, from),
            (true, false) => (across, Form::new(Prefix::X66, 0x0f6e).wide(word), to, from),
            (false, true) => (across, Form::new(Prefix::X66, 0x0f7e).wide(word), from, to),
        };
        self.encode(form, reg, rm.into());
        list!(self, "{name} {}, {}", Self::show(word, to), Self::show(word, from));
    }

    pub fn lea(&mut self, size: Size, to: Reg, of: Rm) {
        self.encode(Form::sized(size, 0x8d), to, of);
        list!(self, "lea {}, {}", Self::show(size, to), Self::address(of));
    }

    pub fn move_if(&mut self, cond: Cond, to: Reg, from: Rm) {
        self.encode(Form::sized(Self::WORD, 0x0f40 | cond as u32), to, from);
        list!(
            self,
            "cmov{} {}, {}",
            cond.name(),
            Self::show(Self::WORD, to),
            Self::show(Self::WORD, from)
        );
    }

    pub fn set(&mut self, cond: Cond, to: Reg) {
        self.encode(Form::sized(Byte, 0x0f90 | cond as u32).naming(Byte, to), Reg(0), to.into());
        list!(self, "set{} {}", cond.name(), Self::show(Byte, to));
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
        list!(self, "push {}", Self::show(Self::WORD, reg));
    }

    pub fn pop_register(&mut self, reg: Reg) {
        self.bytes.extend((high(reg) != 0).then_some(0x41));
        self.bytes.push(0x58 | low(reg));
        list!(self, "pop {}", Self::show(Self::WORD, reg));
    }

    // Integer arithmetic.

    pub fn alu(&mut self, op: Alu, size: Size, to: Reg, from: Rm) {
        let form = Form::any_size(size, (op as u32) << 3 | 3);
        self.encode(form.naming(size, to).naming(size, from), to, from);
        list!(self, "{} {}, {}", op.name(), Self::show(size, to), Self::show(size, from));
    }

    pub fn alu_into(&mut self, op: Alu, size: Size, to: Rm, from: Reg) {
        let form = Form::any_size(size, (op as u32) << 3 | 1);
        self.encode(form.naming(size, to).naming(size, from), from, to);
        list!(self, "{} {}, {}", op.name(), Self::show(size, to), Self::show(size, from));
    }

    pub fn alu_immediate(&mut self, op: Alu, size: Size, to: Rm, value: i32) {
        let short = size != Byte && i8::try_from(value).is_ok();
        let form = Form::any_size(size, if short { 0x83 } else { 0x81 });
        self.encode(form.naming(size, to), Reg(op as u8), to);
        self.immediate(if short { Byte } else { size }, value);
        list!(self, "{} {}, {}", op.name(), Self::show(size, to), number(value.into()));
    }

    pub fn test(&mut self, size: Size, left: Rm, right: Reg) {
        self.encode(Form::any_size(size, 0x85).naming(size, left).naming(size, right), right, left);
        list!(self, "test {}, {}", Self::show(size, left), Self::show(size, right));
    }

    pub fn test_immediate(&mut self, size: Size, left: Rm, mask: i32) {
        self.encode(Form::any_size(size, 0xf7).naming(size, left), Reg(0), left);
        self.immediate(size, mask);
        list!(self, "test {}, {}", Self::show(size, left), number(mask.into()));
    }

    pub fn unary(&mut self, op: Unary, size: Size, operand: Rm) {
        self.encode(Form::sized(size, 0xf7), Reg(op as u8), operand);
        list!(self, "{} {}", op.name(), Self::show(size, operand));
    }

    pub fn multiply(&mut self, size: Size, to: Reg, by: Rm) {
        self.encode(Form::sized(size, 0x0faf), to, by);
        list!(self, "imul {}, {}", Self::show(size, to), Self::show(size, by));
    }

    pub fn multiply_immediate(&mut self, size: Size, to: Reg, from: Rm, by: i32) {
        let short = i8::try_from(by).is_ok();
        self.encode(Form::sized(size, if short { 0x6b } else { 0x69 }), to, from);
        self.immediate(if short { Byte } else { size }, by);
        list!(
            self,
            "imul {}, {}, {}",
            Self::show(size, to),
            Self::show(size, from),
            number(by.into())
        );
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
            Self::show(size, reg),
            count.map_or("cl".into(), |n| n.to_string())
        );
    }

    pub fn shift_any(&mut self, op: Shift, size: Size, to: Reg, from: Rm, count: Reg) {
        let prefix = match op {
            Shift::Left => Prefix::X66,
            Shift::Logical => Prefix::Xf2,
            Shift::Arithmetic => Prefix::Xf3,
        };
        self.encode_vex(Form::new(prefix, 0x0f38f7).wide(size), to, count, from);
        list!(
            self,
            "{}x {}, {}, {}",
            op.name(),
            Self::show(size, to),
            Self::show(size, from),
            Self::show(size, count)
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

    // Control. A branch with no condition is always taken.

    pub fn nothing(&mut self) {
        self.bytes.push(0x90);
        list!(self, "nop");
    }

    /// So many bytes that do nothing, in few instructions.
    pub fn padding(&mut self, mut bytes: u32) {
        const FORMS: [&[u8]; 3] =
            [&[0x0f, 0x1f, 0x84, 0, 0, 0, 0, 0], &[0x0f, 0x1f, 0x44, 0, 0], &[0x0f, 0x1f, 0]];
        while let Some(form) = FORMS.iter().find(|form| form.len() as u32 <= bytes) {
            self.bytes.extend(*form);
            list!(self, ".nops {}", form.len());
            bytes -= form.len() as u32;
        }
        (0..bytes).for_each(|_| self.nothing());
    }

    pub fn ret(&mut self) {
        self.bytes.push(0xc3);
        list!(self, "ret");
    }

    pub fn call(&mut self, function: Rm) {
        self.encode(Form::sized(Dword, 0xff), Reg(2), function);
        list!(self, "call {}", Self::show(Self::WORD, function));
    }

    /// Gives a register the address of a position just here, and gives that position.
    pub fn own_address(&mut self, to: Reg) -> u32 {
        if Self::WORD == Qword {
            Form::sized(Qword, 0x8d).encode(&mut self.bytes, Qword, to, Rm::Pool(0));
            list!(self, "lea {}, [rip+0]", Self::show(Qword, to));
            return self.position();
        }
        // Processors know that a call of the next instruction has no return to predict.
        self.bytes.extend([0xe8, 0, 0, 0, 0]);
        list!(self, "call {DESTINATION}");
        let position = self.position();
        self.pop_register(to);
        position
    }

    pub fn jump_through(&mut self, pointer: Rm) {
        self.encode(Form::sized(Dword, 0xff), Reg(4), pointer);
        list!(self, "jmp {}", Self::show(Self::WORD, pointer));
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
                self.aim::<X86<W>>(site, position);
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
