//! The registers, numbered as they are encoded, with the float registers after the others.

use crate::convention::Convention;
use crate::location::{Class, Reg, RegSet, Registers};

pub const RAX: Reg = Reg(0);
pub const RCX: Reg = Reg(1);
pub const RDX: Reg = Reg(2);
pub const RBX: Reg = Reg(3);
pub const RSP: Reg = Reg(4);
pub const RBP: Reg = Reg(5);
pub const RSI: Reg = Reg(6);
pub const RDI: Reg = Reg(7);
pub const R11: Reg = Reg(11);

pub const fn xmm(number: u8) -> Reg {
    Reg(16 + number)
}

/// The one register that is kept from the allocator. It carries moves from memory to memory.
pub const fn scratch(word_bytes: u32) -> Reg {
    xmm(2 * word_bytes as u8 - 1)
}

/// Those whose low byte x86-32 can name.
pub const WITH_BYTE_FORMS: RegSet = RegSet::span(RAX, RBX);

pub fn is_float(reg: Reg) -> bool {
    reg.0 >= xmm(0).0
}

const FLOATS: RegSet = RegSet::span(xmm(0), xmm(14));

pub const TABLE_64: Registers = Registers {
    allocatable: [RegSet::span(RAX, RBX).with(RegSet::span(RBP, Reg(15))), FLOATS],
    volatile: RegSet::span(RAX, RDX).with(RegSet::span(RSI, R11)).with(FLOATS),
    // First those that survive calls. Those that shifts and divisions need stay free.
    inputs: [
        &[RBX, Reg(14), Reg(15), RBP, Reg(12), Reg(13), R11, Reg(10), Reg(9), Reg(8), RDI, RSI],
        &[
            xmm(14),
            xmm(13),
            xmm(12),
            xmm(11),
            xmm(10),
            xmm(9),
            xmm(8),
            xmm(7),
            xmm(6),
            xmm(5),
            xmm(4),
        ],
    ],
    wide_integers: Class::Int,
    singles_are_high: false,
};

pub const CONVENTION_64: Convention = Convention {
    arguments: [
        &[RDI, RSI, RDX, RCX, Reg(8), Reg(9)],
        &[xmm(0), xmm(1), xmm(2), xmm(3), xmm(4), xmm(5), xmm(6), xmm(7)],
    ],
    results: [RAX, xmm(0)],
    callee: R11,
    errno: RDX,
    spare: [RAX, scratch(8)],
};

const FLOATS_32: RegSet = RegSet::span(xmm(0), xmm(6));

pub const TABLE_32: Registers = Registers {
    allocatable: [RegSet::span(RAX, RBX).with(RegSet::span(RBP, RDI)), FLOATS_32],
    volatile: RegSet::span(RAX, RDX).with(FLOATS_32),
    inputs: [&[RSI, RDI, RBP, RBX, RDX], &[xmm(6), xmm(5), xmm(4), xmm(3), xmm(2)]],
    wide_integers: Class::Float,
    singles_are_high: false,
};

/// All arguments are on the stack. A result in `st0` or `edx:eax` is moved to `xmm0` at once.
pub const CONVENTION_32: Convention = Convention {
    arguments: [&[], &[]],
    results: [RAX, xmm(0)],
    callee: RCX,
    errno: RDX,
    spare: [RAX, scratch(4)],
};
