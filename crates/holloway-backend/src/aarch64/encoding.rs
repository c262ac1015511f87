//! The fields of instructions, and how those that name a place are aimed.

use holloway_ir::{Scalar, Type};

use crate::buffer::family;
use crate::location::Reg;
use crate::target::Condition;

pub const INSTRUCTION_BYTES: u32 = 4;
/// An unconditional branch, and the power of 2 that it reaches.
pub const JUMP: u32 = 0x1400_0000;
pub const JUMP_REACH: u8 = 27;
pub const TEST_BIT: u32 = 0x3600_0000;
pub const PAGE_ADDRESS: u32 = 0x9000_0000;

/// The width of a register's operand: 32 or 64 bits. For floats, a single or a double.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Size {
    W,
    X,
}

impl Size {
    pub fn of(ty: Type) -> Size {
        if ty.bits() == 32 { Size::W } else { Size::X }
    }

    pub fn bits(self) -> u32 {
        32 << self as u32
    }

    /// The low bits of `word`, and zeros.
    pub fn cut(self, word: u64) -> u64 {
        word & u64::MAX >> (64 - self.bits())
    }

    /// Its field in an instruction on integers.
    pub fn int(self) -> u32 {
        (self as u32) << 31
    }

    /// Its field in an instruction on floats.
    pub fn float(self) -> u32 {
        (self as u32) << 22
    }
}

/// The power of 2 that is a scalar's size.
pub fn width(scalar: Scalar) -> u32 {
    scalar.size(8).ilog2()
}

pub fn is_signed(scalar: Scalar) -> bool {
    matches!(scalar, Scalar::I8 | Scalar::I16 | Scalar::I32)
}

/// The fields of the destination and of the first two sources.
pub fn fields(to: Reg, first: Reg, second: Reg) -> u32 {
    field(to) | field(first) << 5 | field(second) << 16
}

pub fn field(reg: Reg) -> u32 {
    u32::from(reg.0) % 32
}

family!(
    /// Those that end in `s` set the flags. The last three invert their second operand.
    Alu {
        Add = 0x0b00_0000 "add", Adds = 0x2b00_0000 "adds", Sub = 0x4b00_0000 "sub", Subs = 0x6b00_0000 "subs",
        And = 0x0a00_0000 "and", Orr = 0x2a00_0000 "orr", Eor = 0x4a00_0000 "eor", Ands = 0x6a00_0000 "ands",
        Bic = 0x0a20_0000 "bic", Orn = 0x2a20_0000 "orn", Eon = 0x4a20_0000 "eon",
    }
);
family!(Shift { Left = 0 "lsl", Logical = 1 "lsr", Arithmetic = 2 "asr", });
family!(Direction { Store = 0 "st", Load = 1 "ld", });
family!(
    /// What is taken of a register: its low half without or with a sign, or all of it.
    Extend { Unsigned = 2 "uxtw", Whole = 3 "lsl", Signed = 6 "sxtw", }
);
family!(
    /// The rest of the instructions that take two integers. A product's `l` widens, and `h` is its high half.
    Binary {
        Udiv = 0x1ac0_0800 "udiv", Sdiv = 0x1ac0_0c00 "sdiv", Lsl = 0x1ac0_2000 "lsl", Lsr = 0x1ac0_2400 "lsr",
        Asr = 0x1ac0_2800 "asr", Mul = 0x1b00_7c00 "mul", Smull = 0x1b20_7c00 "smull", Smulh = 0x1b40_7c00 "smulh",
        Umull = 0x1ba0_7c00 "umull", Umulh = 0x1bc0_7c00 "umulh",
    }
);
family!(FloatOp { Mul = 0 "fmul", Div = 1 "fdiv", Add = 2 "fadd", Sub = 3 "fsub", });
family!(FloatUnary {
    Abs = 1 "fabs", Neg = 2 "fneg", Sqrt = 3 "fsqrt", Ceil = 9 "frintp", Floor = 10 "frintm", Trunc = 11 "frintz",
});
family!(
    /// Those to integers round toward zero and saturate, and give 0 for NaN.
    Conversion {
        FromInt = 0x02 "scvtf", FromUint = 0x03 "ucvtf", ToInt = 0x18 "fcvtzs", ToUint = 0x19 "fcvtzu",
    }
);
family!(
    /// A condition on the flags.
    Flags {
        Equal = 0 "eq", NotEqual = 1 "ne", AboveEqual = 2 "hs", Below = 3 "lo", Minus = 4 "mi", Plus = 5 "pl",
        Overflow = 6 "vs", NoOverflow = 7 "vc", Above = 8 "hi", BelowEqual = 9 "ls",
        GreaterEqual = 10 "ge", Less = 11 "lt", Greater = 12 "gt", LessEqual = 13 "le",
    }
);

impl Alu {
    pub fn is_arithmetic(self) -> bool {
        matches!(self, Alu::Add | Alu::Adds | Alu::Sub | Alu::Subs)
    }

    /// What does the same, flags and all, with the negation of a small constant other than 0.
    pub fn opposite(self) -> Alu {
        match self {
            Alu::Add => Alu::Sub,
            Alu::Adds => Alu::Subs,
            Alu::Sub => Alu::Add,
            Alu::Subs => Alu::Adds,
            _ => unreachable!("{self:?} is not arithmetic"),
        }
    }
}

impl Flags {
    pub fn negated(self) -> Flags {
        use Flags::*;
        const OPPOSITES: [Flags; 14] = [
            NotEqual,
            Equal,
            Below,
            AboveEqual,
            Plus,
            Minus,
            NoOverflow,
            Overflow,
            BelowEqual,
            Above,
            Less,
            GreaterEqual,
            LessEqual,
            Greater,
        ];
        OPPOSITES[self as usize]
    }

    /// The same comparison of integers, with its operands exchanged.
    pub fn swapped(self) -> Flags {
        use Flags::*;
        match self {
            Below => Above,
            Above => Below,
            BelowEqual => AboveEqual,
            AboveEqual => BelowEqual,
            Less => Greater,
            Greater => Less,
            LessEqual => GreaterEqual,
            GreaterEqual => LessEqual,
            other => other,
        }
    }
}

/// What a branch can test. Selection leaves a register to be [bound](crate::emit::Emit::bind).
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Cond {
    Flags(Flags),
    Register { reg: Reg, size: Size, is_nonzero: bool },
    Bit { reg: Reg, bit: u8, is_set: bool },
}

impl Cond {
    /// That of a condition which is not a branch's own.
    pub fn flags(self) -> Flags {
        let Cond::Flags(flags) = self else { unreachable!("only a guard tests a register") };
        flags
    }
}

impl From<Flags> for Cond {
    fn from(flags: Flags) -> Cond {
        Cond::Flags(flags)
    }
}

impl Condition for Cond {
    fn negated(self) -> Cond {
        match self {
            Cond::Flags(flags) => Cond::Flags(flags.negated()),
            Cond::Register { reg, size, is_nonzero } => {
                Cond::Register { reg, size, is_nonzero: !is_nonzero }
            }
            Cond::Bit { reg, bit, is_set } => Cond::Bit { reg, bit, is_set: !is_set },
        }
    }
}

/// The second operand of an [`Alu`] instruction. Only arithmetic can extend it.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Second<R = Reg> {
    /// One that the instruction can hold.
    Immediate(u64),
    Shifted(R, Shift, u8),
    /// It is then shifted left, by 4 at most.
    Extended(R, Extend, u8),
}

impl<R> From<R> for Second<R> {
    fn from(register: R) -> Second<R> {
        Second::Shifted(register, Shift::Left, 0)
    }
}

impl<R> Second<R> {
    /// An index that is extended and then shifted left. A whole one can be shifted by any count.
    pub fn scaled(index: R, extend: Extend, count: u8) -> Second<R> {
        match extend {
            Extend::Whole => Second::Shifted(index, Shift::Left, count),
            Extend::Unsigned | Extend::Signed => Second::Extended(index, extend, count),
        }
    }

    pub fn map<S>(self, change: impl FnOnce(R) -> S) -> Second<S> {
        match self {
            Second::Immediate(bits) => Second::Immediate(bits),
            Second::Shifted(reg, shift, count) => Second::Shifted(change(reg), shift, count),
            Second::Extended(reg, extend, count) => Second::Extended(change(reg), extend, count),
        }
    }
}

/// What one load or store can address.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Address {
    Offset(Reg, i32),
    /// The index may be scaled by the size of the access.
    Indexed {
        base: Reg,
        index: Reg,
        extend: Extend,
        is_scaled: bool,
    },
}

/// The lowest bit and the length of the field that counts the instructions to a place.
fn distance_field(instruction: u32) -> (u32, u32) {
    match instruction {
        _ if instruction & 0xfc00_0000 == JUMP => (0, 26),
        _ if instruction & 0x7e00_0000 == TEST_BIT => (5, 14),
        _ => (5, 19),
    }
}

/// The power of 2 that an instruction which names a place reaches.
pub fn reach(instruction: u32) -> u8 {
    distance_field(instruction).1 as u8 + 1
}

/// The bytes from an instruction to the place that it names.
pub fn distance(instruction: u32) -> i32 {
    let (low, length) = distance_field(instruction);
    (instruction << (32 - low - length)) as i32 >> (32 - length) << 2
}

fn read(bytes: &[u8]) -> u32 {
    u32::from_le_bytes(*bytes.first_chunk().expect("an instruction is there"))
}

fn set_field(bytes: &mut [u8], (low, length): (u32, u32), value: i32) {
    let mask = ((1 << length) - 1) << low;
    let instruction = read(bytes) & !mask | (value as u32) << low & mask;
    bytes[..4].copy_from_slice(&instruction.to_le_bytes());
}

/// Aims a branch, an `adr`, a load of a constant, or an `adrp` and the access that follows it.
pub fn aim(bytes: &mut [u8], site: i32, to: i32) {
    let instruction = read(bytes);
    if instruction & 0x9f00_0000 == PAGE_ADDRESS {
        let pages = (to >> 12) - (site >> 12);
        set_field(bytes, (29, 2), pages);
        set_field(bytes, (5, 19), pages >> 2);
        set_field(&mut bytes[4..], (10, 12), (to & 0xfff) / 8);
    } else {
        assert!(to.abs_diff(site) >> reach(instruction) == 0, "the place is within reach");
        set_field(bytes, distance_field(instruction), (to - site) >> 2);
    }
}
