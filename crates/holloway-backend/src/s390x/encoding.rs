//! Operands, and the fields of an instruction that hold them.
//!
//! Bits are numbered as in the architecture's manual: from 0, at the left of the first byte.

use std::fmt;

use super::registers::{is_float, number};
use crate::location::{Class, Reg};
use crate::target::Condition;

/// The address `base + index + displacement`. Neither register is `r0`, which stands for none.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub struct Memory {
    pub base: Option<Reg>,
    pub index: Option<Reg>,
    pub displacement: i32,
}

impl Memory {
    pub fn at(base: Reg, displacement: i32) -> Memory {
        Memory { base: Some(base), index: None, displacement }
    }

    /// A number, where an instruction such as a shift takes one in the form of an address.
    pub fn number(displacement: i32) -> Memory {
        Memory { base: None, index: None, displacement }
    }

    pub fn plus(self, bytes: i32) -> Memory {
        Memory { displacement: self.displacement + bytes, ..self }
    }
}

/// Whether a displacement fits the 12 unsigned bits of the short forms.
pub fn is_short(displacement: i64) -> bool {
    (0..1 << 12).contains(&displacement)
}

/// Whether it fits the 20 signed bits of the long ones.
pub fn is_long(displacement: i64) -> bool {
    (-1 << 19..1 << 19).contains(&displacement)
}

/// A set of the four values of the condition code. Its highest bit stands for 0.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub struct Cond(pub u8);

impl Cond {
    pub const EQUAL: Cond = Cond(8);
    pub const LOW: Cond = Cond(4);
    pub const HIGH: Cond = Cond(2);
    /// Also a comparison with NaN.
    pub const OVERFLOW: Cond = Cond(1);
    pub const NOT_EQUAL: Cond = Cond(7);
    pub const LOW_OR_EQUAL: Cond = Cond(12);
    pub const HIGH_OR_EQUAL: Cond = Cond(10);
    /// After an unsigned sum.
    pub const CARRY: Cond = Cond(3);
    /// After an unsigned difference.
    pub const BORROW: Cond = Cond(12);
    pub const ALWAYS: Cond = Cond(15);

    /// The same condition, for a comparison with its operands the other way round.
    pub fn swapped(self) -> Cond {
        Cond(self.0 & 9 | (self.0 & 4) >> 1 | (self.0 & 2) << 1)
    }

    /// What follows `j` or `jg` in the name of a branch.
    pub fn suffix(self) -> &'static str {
        const NAMES: [&str; 16] = [
            "nop", "o", "h", "nle", "l", "nhe", "lh", "ne", "e", "nlh", "he", "nl", "le", "nh",
            "no", "",
        ];
        NAMES[usize::from(self.0)]
    }
}

impl Condition for Cond {
    fn negated(self) -> Cond {
        Cond(self.0 ^ Cond::ALWAYS.0)
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Operand {
    Reg(Reg),
    Number(i64),
    Memory(Memory),
    /// So many bytes at an address.
    Block(Memory, u32),
}

impl From<Reg> for Operand {
    fn from(reg: Reg) -> Operand {
        Operand::Reg(reg)
    }
}

impl From<i64> for Operand {
    fn from(number: i64) -> Operand {
        Operand::Number(number)
    }
}

impl From<Cond> for Operand {
    fn from(cond: Cond) -> Operand {
        Operand::Number(cond.0.into())
    }
}

impl From<Memory> for Operand {
    fn from(memory: Memory) -> Operand {
        Operand::Memory(memory)
    }
}

/// The most bytes that one instruction moves or clears.
pub const BLOCK_BYTES: u32 = 256;

/// The part of an instruction that holds one operand, from bit `at` on.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Field {
    Reg {
        at: u8,
        class: Class,
    },
    Signed {
        at: u8,
        width: u8,
    },
    Unsigned {
        at: u8,
        width: u8,
    },
    /// A base and a displacement. An index comes before them, and the high bits of a long
    /// displacement after.
    Memory {
        at: u8,
        has_index: bool,
        is_long: bool,
    },
    /// A length, a base and a short displacement.
    Block,
}

/// A value of `width` bits, placed in an instruction that is 48 bits long.
fn placed(value: i64, at: u8, width: u8) -> u64 {
    (value as u64 & ((1 << width) - 1)) << (48 - at - width)
}

fn address_register(reg: Option<Reg>, at: u8) -> u64 {
    reg.map_or(0, |reg| {
        assert!((1..16).contains(&reg.0), "{reg:?} cannot be part of an address");
        placed(reg.0.into(), at, 4)
    })
}

impl Field {
    /// The bits that stand for an operand, if it fits.
    #[inline]
    pub fn encode(self, operand: Operand) -> Option<u64> {
        match (self, operand) {
            (Field::Reg { at, class }, Operand::Reg(reg)) => (is_float(reg)
                == (class == Class::Float))
                .then(|| placed(number(reg).into(), at, 4)),
            (Field::Signed { at, width }, Operand::Number(value)) => {
                matches!(value >> (width - 1), 0 | -1).then(|| placed(value, at, width))
            }
            (Field::Unsigned { at, width }, Operand::Number(value)) => {
                (value >> width == 0).then(|| placed(value, at, width))
            }
            (Field::Memory { at, has_index, is_long: long }, Operand::Memory(memory)) => {
                let displacement = i64::from(memory.displacement);
                let reaches = if long { is_long(displacement) } else { is_short(displacement) };
                (reaches && (has_index || memory.index.is_none())).then(|| {
                    let high = if long { placed(displacement >> 12, at + 16, 8) } else { 0 };
                    address_register(memory.index, at - 4)
                        | address_register(memory.base, at)
                        | placed(displacement, at + 4, 12)
                        | high
                })
            }
            (Field::Block, Operand::Block(memory, bytes @ 1..=BLOCK_BYTES)) => {
                let start = Field::Memory { at: 16, has_index: false, is_long: false };
                Some(start.encode(memory.into())? | placed(i64::from(bytes) - 1, 8, 8))
            }
            _ => None,
        }
    }
}

/// In the syntax of GNU `as`.
impl fmt::Display for Operand {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Operand::Reg(reg) => {
                write!(f, "%{}{}", if is_float(reg) { 'f' } else { 'r' }, number(reg))
            }
            // What is this large is likely to be an address or a mask.
            Operand::Number(value @ 0x100_0000..) => write!(f, "{value:#x}"),
            Operand::Number(value) => write!(f, "{value}"),
            Operand::Memory(Memory { base, index, displacement }) => {
                match (index.map(Operand::Reg), base.map(Operand::Reg)) {
                    (None, None) => write!(f, "{displacement}"),
                    (None, Some(base)) => write!(f, "{displacement}({base})"),
                    (Some(index), None) => write!(f, "{displacement}({index},0)"),
                    (Some(index), Some(base)) => write!(f, "{displacement}({index},{base})"),
                }
            }
            Operand::Block(Memory { base, displacement, .. }, bytes) => {
                write!(f, "{displacement}({bytes},{})", Operand::Reg(base.unwrap_or(Reg(0))))
            }
        }
    }
}
