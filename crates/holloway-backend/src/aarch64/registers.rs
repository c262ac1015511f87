//! The registers, numbered as they are encoded, with the float registers after the others.

use crate::convention::Convention;
use crate::location::{Class, Reg, RegSet, Registers};

pub const fn x(number: u8) -> Reg {
    Reg(number)
}

pub const fn d(number: u8) -> Reg {
    Reg(32 + number)
}

/// The zero register and the stack pointer have one encoding, which each instruction reads its own way.
pub const ZR: Reg = x(31);
pub const SP: Reg = Reg(64 + 31);
pub const THREAD: Reg = x(28);
/// Holds an offset that is too large for its instruction, or a page of data, for one access.
pub const FAR: Reg = x(16);
/// Holds the address of an item for as long as it can, and that of a callee.
pub const ADDRESS: Reg = x(17);
/// The link register is free, since a prologue stores it. It carries moves from memory to memory.
pub const SCRATCH: Reg = x(30);

pub fn is_float(reg: Reg) -> bool {
    (d(0).0..=d(31).0).contains(&reg.0)
}

const VOLATILE_INTS: RegSet = RegSet::span(x(0), x(15));

/// `x18` is left to the platform, and `x29` goes on pointing at the last native frame.
pub const TABLE: Registers = Registers {
    allocatable: [VOLATILE_INTS.with(RegSet::span(x(19), x(27))), RegSet::span(d(0), d(31))],
    volatile: VOLATILE_INTS.with(RegSet::span(d(0), d(7))).with(RegSet::span(d(16), d(31))),
    // First those that survive calls.
    inputs: [
        &[x(19), x(20), x(21), x(22), x(23), x(24), x(25), x(26), x(27), x(15), x(14), x(13)],
        &[d(8), d(9), d(10), d(11), d(12), d(13), d(14), d(15), d(31), d(30), d(29), d(28)],
    ],
    wide_integers: Class::Int,
    singles_are_high: false,
};

pub const CONVENTION: Convention = Convention {
    arguments: [
        &[x(0), x(1), x(2), x(3), x(4), x(5), x(6), x(7)],
        &[d(0), d(1), d(2), d(3), d(4), d(5), d(6), d(7)],
    ],
    results: [x(0), d(0)],
    callee: ADDRESS,
    errno: x(1),
    spare: [x(9), d(16)],
};
