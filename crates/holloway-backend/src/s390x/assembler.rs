//! Appends instructions, and their text if that is asked for. It keeps the literal pool, and picks
//! the shortest form that reaches an address or holds a constant.

use std::ops::{Deref, DerefMut, Range};

use holloway_ir::{Kind, Scalar};
use rustc_hash::FxHashMap;

use super::S390x;
use super::encoding::{Cond, Memory, Operand, is_long};
use super::mnemonic::Mnemonic::{self, *};
use super::registers::{ADDRESS, SCRATCH, is_float};
use crate::buffer::{Buffer, Site, list};
use crate::data::DataWord;
use crate::listing::Line;
use crate::location::Reg;

/// The size and alignment of a constant in the pool.
const POOL_ENTRY_BYTES: u32 = 8;
/// How far into a relative instruction its distance is.
pub const SITE_OFFSET: u32 = 2;

/// The first byte of every compare-and-branch.
const COMPARE_AND_BRANCH: u8 = 0xec;

/// Stands for where a relative instruction leads, until the code is placed.
const DESTINATION: &str = "<destination>";

/// Appends one instruction, whose operands must fit it.
macro_rules! put {
    ($asm:expr, $mnemonic:expr $(, $operand:expr)*) => {{
        let operands = [$($crate::s390x::encoding::Operand::from($operand)),*];
        $asm.put($mnemonic, &operands)
    }};
}
pub(super) use put;

/// What an instruction reads.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Input {
    Reg(Reg),
    /// Just the bytes that are read.
    Memory(Memory),
    /// The image of a whole register, in which a narrow integer comes last.
    Word(Memory),
    /// The same, in the data pages.
    Data(DataWord),
    /// The same, in the instruction or else in the pool.
    Const(u64),
}

/// A short forward branch that has not yet landed.
#[must_use]
pub struct Skip(u32);

pub struct Assembler {
    buffer: Buffer,
    pool_uses: Vec<(Site, u64)>,
    /// The instructions that `exrl` runs from the pool.
    templates: Vec<(Site, Mnemonic, [Operand; 2])>,
    /// The last comparison that a branch could make by itself.
    pub fusible: Option<Fusible>,
}

/// A comparison, and the form of branch that can take its place.
pub struct Fusible {
    pub span: Range<u32>,
    pub form: Mnemonic,
    pub operands: [Operand; 2],
}

impl From<Buffer> for Assembler {
    fn from(buffer: Buffer) -> Assembler {
        Assembler { buffer, pool_uses: Vec::new(), templates: Vec::new(), fusible: None }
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

/// Fills in where a relative instruction leads.
fn complete(line: &mut Line) {
    let halfwords = match line.bytes[..] {
        [COMPARE_AND_BRANCH, _, a, b, _, _] | [_, _, a, b] => i16::from_be_bytes([a, b]).into(),
        [_, _, a, b, c, d] => i32::from_be_bytes([a, b, c, d]),
        _ => return,
    };
    let destination = line.address.wrapping_add_signed(halfwords.wrapping_mul(2));
    line.text = line.text.replace(DESTINATION, &format!("{destination:#06x}"));
}

impl Assembler {
    fn append(&mut self, bytes: &[u8], text: impl FnOnce() -> String) {
        self.bytes.extend_from_slice(bytes);
        list!(self, "{}", text());
    }

    /// Appends the first of some instructions that the operands fit, and says whether there is one.
    pub fn try_put(&mut self, forms: &[Mnemonic], operands: &[Operand]) -> bool {
        let fitting = forms.iter().find_map(|&form| Some((form, form.encode(operands)?)));
        let Some((form, bytes)) = fitting else { return false };
        self.append(&bytes[..form.length()], || {
            let operands: Vec<_> = operands.iter().map(Operand::to_string).collect();
            format!("{} {}", form.name(), operands.join(", "))
        });
        true
    }

    pub fn put(&mut self, mnemonic: Mnemonic, operands: &[Operand]) {
        assert!(self.try_put(&[mnemonic], operands), "{mnemonic:?} cannot take {operands:?}");
    }

    // Addresses. Those that no form can express go through the register that is kept for them.

    /// Appends one of `forms`, with the operands that `operands` makes of an address.
    pub fn reach<const N: usize>(
        &mut self,
        forms: &[Mnemonic],
        memory: Memory,
        operands: impl Fn(Operand) -> [Operand; N],
    ) {
        if !self.try_put(forms, &operands(memory.into())) {
            self.load_address(ADDRESS, memory);
            self.put(forms[0], &operands(Memory::at(ADDRESS, 0).into()));
        }
    }

    /// Appends one of `forms`, between a register and memory.
    pub fn access(&mut self, forms: &[Mnemonic], reg: Reg, memory: Memory) {
        self.reach(forms, memory, |memory| [reg.into(), memory]);
    }

    /// Computes an address, and leaves the condition code alone.
    pub fn load_address(&mut self, to: Reg, mut memory: Memory) {
        if !is_long(memory.displacement.into()) {
            self.constant(ADDRESS, i64::from(memory.displacement) as u64);
            if let index @ Some(_) = memory.index {
                put!(self, La, ADDRESS, Memory { index, ..Memory::at(ADDRESS, 0) });
            }
            memory = Memory { base: memory.base, index: Some(ADDRESS), displacement: 0 };
        }
        self.access(&[La, Lay], to, memory);
    }

    /// Where to read a scalar that is in no register.
    pub fn locate(&mut self, scalar: Scalar, input: Input) -> Memory {
        let word = match input {
            Input::Reg(reg) => unreachable!("{reg:?} has no address"),
            Input::Memory(memory) => return memory,
            Input::Word(memory) => memory,
            Input::Data(_) | Input::Const(_) => {
                self.relative_to(Larl, ADDRESS, input);
                Memory::at(ADDRESS, 0)
            }
        };
        let is_float = scalar.widest().kind() == Kind::Float;
        word.plus(if is_float { 0 } else { 8 - scalar.size(8) as i32 })
    }

    // Moves. None of them changes the condition code.

    pub fn constant(&mut self, to: Reg, bits: u64) {
        if is_float(to) {
            if bits == 0 {
                return put!(self, Lzdr, to);
            }
            let memory = self.locate(Scalar::F64, Input::Const(bits));
            return put!(self, Ld, to, memory);
        }
        let unsigned = [(Llill, 0), (Llilh, 16), (Llihl, 32), (Llihh, 48), (Llilf, 0), (Llihf, 32)];
        let mut shifted = |&(form, shift): &(Mnemonic, u32)| {
            bits.trailing_zeros() >= shift
                && self.try_put(&[form], &[to.into(), ((bits >> shift) as i64).into()])
        };
        let is_small = i16::try_from(bits as i64).is_ok();
        if (is_small || !unsigned.iter().any(&mut shifted))
            && !self.try_put(&[Lghi, Lgfi], &[to.into(), (bits as i64).into()])
        {
            self.relative_to(Lgrl, to, Input::Const(bits));
        }
    }

    /// Reads a scalar. An integer is extended by its own sign to the whole register.
    pub fn load(&mut self, scalar: Scalar, to: Reg, from: Input) {
        let (between, forms): (_, &[_]) = match scalar {
            Scalar::I8 => (Lgbr, &[Lgb]),
            Scalar::U8 => (Llgcr, &[Llgc]),
            Scalar::I16 => (Lghr, &[Lgh]),
            Scalar::U16 => (Llghr, &[Llgh]),
            Scalar::I32 => (Lgfr, &[Lgf]),
            Scalar::U32 => (Llgfr, &[Llgf]),
            Scalar::I64 | Scalar::Ref => (Lgr, &[Lg]),
            Scalar::F32 => (Ldr, &[Le, Ley]),
            Scalar::F64 => (Ldr, &[Ld, Ldy]),
        };
        match from {
            Input::Reg(from) if from == to && matches!(between, Lgr | Ldr) => {}
            Input::Reg(from) => put!(self, between, to, from),
            Input::Const(bits) if is_float(to) => self.constant(to, bits),
            Input::Const(bits) => self.constant(to, scalar.extend(bits)),
            Input::Data(_) if between == Lgr => self.relative_to(Lgrl, to, from),
            _ => {
                let memory = self.locate(scalar, from);
                self.access(forms, to, memory);
            }
        }
    }

    pub fn store(&mut self, scalar: Scalar, to: Memory, from: Reg) {
        let forms: &[_] = match scalar {
            Scalar::I8 | Scalar::U8 => &[Stc, Stcy],
            Scalar::I16 | Scalar::U16 => &[Sth, Sthy],
            Scalar::I32 | Scalar::U32 => &[St, Sty],
            Scalar::I64 | Scalar::Ref => &[Stg],
            Scalar::F32 => &[Ste, Stey],
            Scalar::F64 => &[Std, Stdy],
        };
        self.access(forms, from, to);
    }

    /// Stores the low bytes of a constant.
    pub fn store_constant(&mut self, scalar: Scalar, to: Memory, bits: u64) {
        let (scalar, forms): (_, &[_]) = match scalar.size(8) {
            1 => (Scalar::U8, &[Mvi, Mviy]),
            2 => (Scalar::I16, &[Mvhhi]),
            4 => (Scalar::I32, &[Mvhi]),
            _ => (Scalar::I64, &[Mvghi]),
        };
        let bits = scalar.extend(bits);
        if !self.try_put(forms, &[to.into(), (bits as i64).into()]) {
            self.constant(SCRATCH, bits);
            self.store(scalar, to, SCRATCH);
        }
    }

    /// Copies a whole register's worth between any two places.
    pub fn copy(&mut self, to: Input, from: Input) {
        let whole = |reg| if is_float(reg) { Scalar::F64 } else { Scalar::I64 };
        match (to, from) {
            _ if to == from => {}
            (Input::Reg(to), Input::Reg(from)) if is_float(to) != is_float(from) => {
                put!(self, if is_float(to) { Ldgr } else { Lgdr }, to, from);
            }
            (Input::Reg(to), _) => self.load(whole(to), to, from),
            (Input::Data(_), Input::Reg(from)) if !is_float(from) => {
                self.relative_to(Stgrl, from, to);
            }
            (_, Input::Reg(from)) => {
                let to = self.locate(Scalar::I64, to);
                self.store(whole(from), to, from);
            }
            (Input::Word(to), Input::Const(bits)) => self.store_constant(Scalar::I64, to, bits),
            _ => {
                self.load(Scalar::I64, SCRATCH, from);
                self.copy(to, Input::Reg(SCRATCH));
            }
        }
    }

    // Relative instructions.

    fn relative(&mut self, form: Mnemonic, first: Operand, text: impl FnOnce() -> String) -> Site {
        let bytes = form.encode(&[first, Operand::Number(0)]).expect("the instruction is relative");
        let site = Site { offset: self.position() + SITE_OFFSET, reach: 32 };
        self.append(&bytes[..form.length()], text);
        site
    }

    /// An instruction that refers to a place in the code, at which it is yet to be aimed.
    pub fn refer(&mut self, form: Mnemonic, reg: Reg) -> Site {
        let reg = Operand::Reg(reg);
        self.relative(form, reg, || format!("{} {reg}, {DESTINATION}", form.name()))
    }

    /// An instruction that refers to a word of the data pages or of the pool.
    pub fn relative_to(&mut self, form: Mnemonic, reg: Reg, word: Input) {
        match word {
            Input::Data(word) => {
                let reg = Operand::Reg(reg);
                let site = self.relative(form, reg, || format!("{} {reg}, {word}", form.name()));
                self.data_sites.push((site.offset, word.offset()));
            }
            Input::Const(bits) => {
                let site = self.refer(form, reg);
                self.pool_uses.push((site, bits));
            }
            _ => unreachable!("{word:?} is at no fixed distance"),
        }
    }

    /// Turns the comparison that was just written, if there is one, into a branch. Its site is odd,
    /// which tells it from those of the long forms.
    fn fuse(&mut self, cond: Cond) -> Option<Site> {
        let Fusible { span, form, operands: [left, right] } = self.fusible.take()?;
        // Integers are never unordered, and the instruction has no bit for that.
        let mask = Operand::from(Cond(cond.0 & !Cond::OVERFLOW.0));
        let bytes = form.encode(&[left, right, mask, Operand::Number(0)])?;
        if span.end != self.position() || cond == Cond::ALWAYS || self.is_long {
            return None;
        }
        self.bytes.truncate(span.start as usize);
        self.listing.as_mut().map(Vec::pop);
        self.append(&bytes, || format!("{} {left}, {right}, {mask}, {DESTINATION}", form.name()));
        Some(Site { offset: span.start + 1, reach: 15 })
    }

    /// A branch that can be aimed, and aimed again. Nothing after it may read the condition code.
    pub fn branch(&mut self, cond: Cond) -> Site {
        self.fuse(cond).unwrap_or_else(|| self.long_branch(cond))
    }

    fn long_branch(&mut self, cond: Cond) -> Site {
        self.relative(Brcl, cond.into(), || format!("jg{} {DESTINATION}", cond.suffix()))
    }

    pub fn aim(&mut self, site: Site, position: u32) {
        self.buffer.aim::<S390x>(site, position);
    }

    /// Runs an instruction from the pool, with the low byte of a register for its length less 1.
    pub fn execute(&mut self, length: Reg, template: Mnemonic, operands: [Operand; 2]) {
        let site = self.refer(Exrl, length);
        self.templates.push((site, template, operands));
    }

    /// A branch over a few instructions, to where it is [landed](Self::land).
    pub fn skip(&mut self, cond: Cond) -> Skip {
        let text = || format!("j{} {DESTINATION}", cond.suffix());
        Skip(self.relative(Brc, cond.into(), text).offset - SITE_OFFSET)
    }

    pub fn land(&mut self, skip: Skip) {
        let halfwords = i16::try_from((self.position() - skip.0) / 2).expect("a skip is short");
        self.aim_short(skip, halfwords);
    }

    fn aim_short(&mut self, Skip(start): Skip, halfwords: i16) {
        self.bytes[(start + SITE_OFFSET) as usize..][..2].copy_from_slice(&halfwords.to_be_bytes());
    }

    /// The shortest branch to an earlier position.
    pub fn branch_back(&mut self, cond: Cond, position: u32) {
        if let Some(site) = self.fuse(cond) {
            return self.aim(site, position);
        }
        match i16::try_from((i64::from(position) - i64::from(self.position())) / 2) {
            Ok(halfwords) => {
                let branch = self.skip(cond);
                self.aim_short(branch, halfwords);
            }
            Err(_) => {
                let site = self.long_branch(cond);
                self.aim(site, position);
            }
        }
    }

    /// Follows the code to its new positions, and forgets how it ended.
    pub fn relocate(&mut self, moved: impl Fn(u32) -> u32) {
        self.pool_uses.iter_mut().for_each(|(site, _)| site.offset = moved(site.offset));
        self.templates.iter_mut().for_each(|(site, ..)| site.offset = moved(site.offset));
        self.fusible = None;
    }

    /// Appends the constants that were used, each once, aligned as `anchor` will be.
    pub fn pool(&mut self, anchor: u32) {
        for (site, template, operands) in std::mem::take(&mut self.templates) {
            self.aim(site, self.position());
            self.put(template, &operands);
        }
        let padding = anchor.wrapping_sub(self.position()) % POOL_ENTRY_BYTES;
        if padding != 0 && !self.pool_uses.is_empty() {
            self.append(&[0; 8][..padding as usize], || format!(".zero {padding}"));
        }
        let mut placed = FxHashMap::default();
        for (site, bits) in std::mem::take(&mut self.pool_uses) {
            let position = *placed.entry(bits).or_insert_with(|| {
                self.append(&bits.to_be_bytes(), || format!(".quad {bits:#x}"));
                self.position() - POOL_ENTRY_BYTES
            });
            self.aim(site, position);
        }
    }
}
