//! The registers, numbered as they are encoded, with the float registers after the others.

use crate::convention::Convention;
use crate::location::{Class, Reg, RegSet, Registers};

/// Holds a value within one instruction's expansion. It cannot be part of an address.
pub const SCRATCH: Reg = Reg(0);
/// Holds an address within one instruction's expansion, and links compiled calls.
pub const ADDRESS: Reg = Reg(1);
/// The thread pointer, which would otherwise take three instructions to read.
pub const THREAD: Reg = Reg(13);
/// Links calls of native code. Between those it is like any other.
pub const LINK: Reg = Reg(14);
pub const STACK: Reg = Reg(15);

pub const fn float(number: u8) -> Reg {
    Reg(16 + number)
}

pub fn is_float(reg: Reg) -> bool {
    reg.0 >= float(0).0
}

/// A register's number within its class.
pub fn number(reg: Reg) -> u8 {
    reg.0 % float(0).0
}

const fn set(regs: &[Reg]) -> RegSet {
    match regs {
        [] => RegSet::EMPTY,
        [first, rest @ ..] => RegSet::one(*first).with(set(rest)),
    }
}

/// The registers that can begin a pair.
pub const EVEN: RegSet = set(&[Reg(2), Reg(4), Reg(6), Reg(8), Reg(10)]);

pub const TABLE: Registers = Registers {
    allocatable: [
        RegSet::span(Reg(2), Reg(12)).with(RegSet::one(LINK)),
        RegSet::span(float(0), float(15)),
    ],
    // A callee preserves `r6`, but it may have to carry an argument.
    volatile: RegSet::span(Reg(2), Reg(6))
        .with(RegSet::one(LINK))
        .with(RegSet::span(float(0), float(7))),
    // First those that survive calls. One pair stays free.
    inputs: [
        &[Reg(12), Reg(11), Reg(10), Reg(9), Reg(8), Reg(7), Reg(6), Reg(5), Reg(4)],
        &[
            float(15),
            float(14),
            float(13),
            float(12),
            float(11),
            float(10),
            float(9),
            float(8),
            float(7),
            float(5),
            float(3),
        ],
    ],
    wide_integers: Class::Int,
    singles_are_high: true,
};

pub const CONVENTION: Convention = Convention {
    arguments: [
        &[Reg(2), Reg(3), Reg(4), Reg(5), Reg(6)],
        &[float(0), float(2), float(4), float(6)],
    ],
    results: [Reg(2), float(0)],
    callee: LINK,
    errno: Reg(3),
    // Only copies between registers form cycles, and they need no scratch register.
    spare: [SCRATCH, float(1)],
};

/// The bytes above its stack pointer in which a native function may save registers.
pub const SAVE_AREA_BYTES: u32 = 160;
