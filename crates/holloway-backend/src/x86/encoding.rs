//! The parts of an instruction, and how prefixes, opcode and operands are laid out in bytes.

use holloway_ir::Scalar;

use super::registers::{RBP, RSP};
use crate::buffer::family;
use crate::data::DataWord;
use crate::environment::ThreadWord;
use crate::location::Reg;
use crate::target::Condition;

/// The opcode of a long jump.
pub const JUMP: u8 = 0xe9;

/// The width of an operand. Floats use the last two.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Debug)]
pub enum Size {
    Byte = 1,
    Word = 2,
    Dword = 4,
    Qword = 8,
}

impl Size {
    /// The size of a scalar, where pointers are of size `word`.
    pub fn of(scalar: impl Into<Scalar>, word: Size) -> Size {
        match scalar.into().size(word as u32) {
            1 => Size::Byte,
            2 => Size::Word,
            4 => Size::Dword,
            _ => Size::Qword,
        }
    }

    /// That of an address with so many bytes.
    pub const fn word(bytes: u32) -> Size {
        if bytes == 8 { Size::Qword } else { Size::Dword }
    }

    /// The integer of this size that has no sign.
    pub fn scalar(self) -> Scalar {
        match self {
            Size::Byte => Scalar::U8,
            Size::Word => Scalar::U16,
            Size::Dword => Scalar::U32,
            Size::Qword => Scalar::I64,
        }
    }

    pub fn bits(self) -> u32 {
        8 * self as u32
    }

    /// The low bits of `word`, sign-extended.
    pub fn wrap(self, word: u64) -> u64 {
        let unused = 64 - self.bits();
        ((word << unused) as i64 >> unused) as u64
    }
}

pub fn is_signed(scalar: Scalar) -> bool {
    matches!(scalar, Scalar::I8 | Scalar::I16 | Scalar::I32 | Scalar::I64)
}

family!(Alu { Add = 0 "add", Or = 1 "or", And = 4 "and", Sub = 5 "sub", Xor = 6 "xor", Cmp = 7 "cmp", });
family!(Shift { Left = 4 "shl", Logical = 5 "shr", Arithmetic = 7 "sar", });
family!(Unary {
    Not = 2 "not", Neg = 3 "neg", Mul = 4 "mul", Imul = 5 "imul", Div = 6 "div", Idiv = 7 "idiv",
});
family!(FloatOp {
    Sqrt = 0x51 "sqrt", Add = 0x58 "add", Mul = 0x59 "mul", Sub = 0x5c "sub", Div = 0x5e "div",
});
family!(Bitwise { And = 0x54 "andps", Xor = 0x57 "xorps", });
family!(
    /// What SSE does to integers. `Multiply` reads only the low 32 bits of each operand, `Equal` compares
    /// 32 bits at a time, and `Greater` needs SSE4.2.
    Packed {
        Add = 0x0fd4 "paddq", Sub = 0x0ffb "psubq", Multiply = 0x0ff4 "pmuludq",
        And = 0x0fdb "pand", AndNot = 0x0fdf "pandn", Or = 0x0feb "por", Xor = 0x0fef "pxor",
        ShiftLeft = 0x0ff3 "psllq", ShiftRight = 0x0fd3 "psrlq", Interleave = 0x0f62 "punpckldq",
        Equal = 0x0f76 "pcmpeqd", Greater = 0x0f3837 "pcmpgtq",
    }
);
family!(
    /// Sets the zero flag if `a & b` is 0, and the carry flag if `!a & b` is.
    PackedTest { Bits = 0x0f3817 "ptest", Signs = 0x0f380f "vtestpd", }
);
family!(
    /// Collects the top bit of each part of an SSE register.
    Gather { Signs = 0x0f50 "movmskpd", Bytes = 0x0fd7 "pmovmskb", }
);
family!(
    /// A condition on the flags.
    Cond {
        Overflow = 0 "o", NoOverflow = 1 "no", Below = 2 "b", AboveEqual = 3 "ae",
        Equal = 4 "e", NotEqual = 5 "ne", BelowEqual = 6 "be", Above = 7 "a",
        Parity = 10 "p", NoParity = 11 "np", Less = 12 "l", GreaterEqual = 13 "ge",
        LessEqual = 14 "le", Greater = 15 "g",
    }
);

/// A direction of rounding, with the bit that keeps it from raising the inexact flag.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Rounding {
    Floor = 9,
    Ceil = 10,
    Trunc = 11,
}

impl Condition for Cond {
    fn negated(self) -> Cond {
        use Cond::*;
        self.exchanged(&[
            (Overflow, NoOverflow),
            (Below, AboveEqual),
            (Equal, NotEqual),
            (BelowEqual, Above),
            (Parity, NoParity),
            (Less, GreaterEqual),
            (LessEqual, Greater),
        ])
    }
}

impl Cond {
    /// The same comparison, with its operands exchanged.
    pub fn swapped(self) -> Cond {
        use Cond::*;
        self.exchanged(&[
            (Below, Above),
            (BelowEqual, AboveEqual),
            (Less, Greater),
            (LessEqual, GreaterEqual),
        ])
    }

    /// The same comparison, without sign.
    pub fn unsigned(self) -> Cond {
        match self {
            Cond::Less => Cond::Below,
            Cond::LessEqual => Cond::BelowEqual,
            Cond::Greater => Cond::Above,
            Cond::GreaterEqual => Cond::AboveEqual,
            other => other,
        }
    }

    #[inline]
    fn exchanged(self, pairs: &[(Cond, Cond)]) -> Cond {
        let other = |&(a, b)| (self == a).then_some(b).or((self == b).then_some(a));
        pairs.iter().find_map(other).unwrap_or(self)
    }
}

/// The operand that may be in memory.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Rm {
    Reg(Reg),
    /// `base + index * scale + displacement`.
    Memory {
        base: Reg,
        index: Option<(Reg, u8)>,
        displacement: i32,
    },
    /// An aligned constant that follows the code. No immediate may come after it.
    Pool(u64),
    /// A word of the data pages.
    Data(DataWord),
    /// An offset from the thread pointer.
    Thread(i32),
}

impl Rm {
    pub fn at(base: Reg, displacement: i32) -> Rm {
        Rm::Memory { base, index: None, displacement }
    }

    /// The fourth bits of the index and the base, as REX has them.
    fn extension(self) -> u8 {
        match self {
            Rm::Reg(reg) => high(reg),
            Rm::Memory { base, index, .. } => high(base) | index.map_or(0, |(i, _)| high(i) << 1),
            Rm::Pool(_) | Rm::Data(_) | Rm::Thread(_) => 0,
        }
    }
}

impl From<Reg> for Rm {
    fn from(reg: Reg) -> Rm {
        Rm::Reg(reg)
    }
}

impl From<ThreadWord> for Rm {
    fn from(ThreadWord(offset): ThreadWord) -> Rm {
        Rm::Thread(offset)
    }
}

pub fn low(reg: Reg) -> u8 {
    reg.0 & 7
}

pub fn high(reg: Reg) -> u8 {
    reg.0 >> 3 & 1
}

/// The prefix that selects a width or a family, numbered as VEX has it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Prefix {
    None,
    X66,
    Xf3,
    Xf2,
}

/// All of an instruction that comes before its operands.
#[derive(Clone, Copy)]
pub struct Form {
    pub prefix: Prefix,
    pub wide: bool,
    /// Whether a REX prefix is needed even if empty, to name the low byte of `rsp` to `rdi`.
    pub rex: bool,
    /// Up to three bytes, first in the highest.
    pub opcode: u32,
}

impl Form {
    pub fn new(prefix: Prefix, opcode: u32) -> Form {
        Form { prefix, wide: false, rex: false, opcode }
    }

    /// An integer instruction of this size.
    pub fn sized(size: Size, opcode: u32) -> Form {
        Form::new(if size == Size::Word { Prefix::X66 } else { Prefix::None }, opcode).wide(size)
    }

    /// The same, for one whose byte form is the opcode before.
    pub fn any_size(size: Size, opcode: u32) -> Form {
        Form::sized(size, opcode - u32::from(size == Size::Byte))
    }

    /// A scalar float instruction of this size.
    pub fn float(size: Size, opcode: u32) -> Form {
        Form::new(if size == Size::Dword { Prefix::Xf3 } else { Prefix::Xf2 }, opcode)
    }

    pub fn wide(self, size: Size) -> Form {
        Form { wide: size == Size::Qword, ..self }
    }

    /// Notes that the instruction takes this operand at this size.
    pub fn naming(self, size: Size, operand: impl Into<Rm>) -> Form {
        let needs_rex = size == Size::Byte && matches!(operand.into(), Rm::Reg(Reg(4..8)));
        Form { rex: self.rex || needs_rex, ..self }
    }

    /// Appends the legacy encoding. `reg` may be an extension of the opcode instead.
    #[inline]
    pub fn encode(self, bytes: &mut Vec<u8>, word: Size, reg: Reg, rm: Rm) {
        if matches!(rm, Rm::Thread(_)) {
            bytes.push(if word == Size::Qword { 0x64 } else { 0x65 });
        }
        if self.prefix != Prefix::None {
            bytes.push([0, 0x66, 0xf3, 0xf2][self.prefix as usize]);
        }
        let rex = u8::from(self.wide) << 3 | high(reg) << 2 | rm.extension();
        if rex != 0 || self.rex {
            assert!(word == Size::Qword, "x86-32 has no such operand");
            bytes.push(0x40 | rex);
        }
        if self.opcode > 0xffff {
            bytes.push((self.opcode >> 16) as u8);
        }
        if self.opcode > 0xff {
            bytes.push((self.opcode >> 8) as u8);
        }
        bytes.push(self.opcode as u8);
        operands(bytes, word, reg, rm);
    }

    /// Appends the VEX encoding, which has a third operand.
    pub fn encode_vex(self, bytes: &mut Vec<u8>, word: Size, reg: Reg, third: Reg, rm: Rm) {
        let map = if self.opcode >> 8 == 0x0f38 { 2 } else { 1 };
        let tail = (!third.0 & 15) << 3 | self.prefix as u8;
        let inverted = !(high(reg) << 2 | rm.extension()) << 5;
        if map == 1 && !self.wide && rm.extension() == 0 {
            bytes.extend([0xc5, inverted & 0x80 | tail]);
        } else {
            bytes.extend([0xc4, inverted | map, u8::from(self.wide) << 7 | tail]);
        }
        bytes.push(self.opcode as u8);
        operands(bytes, word, reg, rm);
    }
}

/// Appends the ModRM byte, and what it calls for.
#[inline]
fn operands(bytes: &mut Vec<u8>, word: Size, reg: Reg, rm: Rm) {
    /// As the r/m field it calls for a SIB byte, and as the index there it means none.
    const ESCAPE: u8 = 4;
    /// As the base, with no displacement, it means no base. Without a SIB byte, x86-64 then counts
    /// from the end of the instruction.
    const NO_BASE: u8 = 5;
    let fields = |top: u8, middle: u8, bottom: u8| top << 6 | middle << 3 | bottom;
    match rm {
        Rm::Reg(other) => bytes.push(fields(3, low(reg), low(other))),
        Rm::Pool(_) | Rm::Data(_) => bytes.extend([fields(0, low(reg), NO_BASE), 0, 0, 0, 0]),
        Rm::Thread(offset) => {
            match word {
                Size::Qword => {
                    bytes.extend([fields(0, low(reg), ESCAPE), fields(0, ESCAPE, NO_BASE)])
                }
                _ => bytes.push(fields(0, low(reg), NO_BASE)),
            }
            bytes.extend(offset.to_le_bytes());
        }
        Rm::Memory { base, index, displacement } => {
            let mode = match i8::try_from(displacement) {
                Ok(0) if low(base) != low(RBP) => 0,
                Ok(_) => 1,
                Err(_) => 2,
            };
            if index.is_some() || low(base) == low(RSP) {
                let (index, scale) = index.unwrap_or((RSP, 1));
                bytes.push(fields(mode, low(reg), ESCAPE));
                bytes.push(fields(scale.ilog2() as u8, low(index), low(base)));
            } else {
                bytes.push(fields(mode, low(reg), low(base)));
            }
            match mode {
                0 => {}
                1 => bytes.push(displacement as u8),
                _ => bytes.extend(displacement.to_le_bytes()),
            }
        }
    }
}
