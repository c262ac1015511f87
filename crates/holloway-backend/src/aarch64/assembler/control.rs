//! Branches and calls. A branch with no condition is always taken.

use super::Assembler;
use crate::aarch64::AArch64;
use crate::aarch64::encoding::Size::{W, X};
use crate::aarch64::encoding::{Cond, JUMP, TEST_BIT, field, reach};
use crate::aarch64::syntax::{PLACE, complete, show};
use crate::buffer::{Site, list};
use crate::location::Reg;
use crate::target::Condition;

fn encode(cond: Option<Cond>) -> u32 {
    match cond {
        None => JUMP,
        Some(Cond::Flags(flags)) => 0x5400_0000 | flags as u32,
        Some(Cond::Register { reg, size, is_nonzero }) => {
            size.int() | 0x3400_0000 | u32::from(is_nonzero) << 24 | field(reg)
        }
        Some(Cond::Bit { reg, bit, is_set }) => {
            let bit = u32::from(bit);
            (bit / 32) << 31 | TEST_BIT | u32::from(is_set) << 24 | (bit % 32) << 19 | field(reg)
        }
    }
}

/// A branch up to its destination.
fn text(cond: Option<Cond>) -> String {
    let not = |is_so| if is_so { "n" } else { "" };
    match cond {
        None => "b".into(),
        Some(Cond::Flags(flags)) => format!("b.{}", flags.name()),
        Some(Cond::Register { reg, size, is_nonzero }) => {
            format!("cb{}z {},", not(is_nonzero), show(size, reg))
        }
        Some(Cond::Bit { reg, bit, is_set }) => {
            format!("tb{}z {}, #{bit},", not(is_set), show(if bit < 32 { W } else { X }, reg))
        }
    }
}

impl Assembler {
    pub fn nothing(&mut self) {
        self.put(0xd503_201f);
        list!(self, "nop");
    }

    pub fn ret(&mut self) {
        self.put(0xd65f_03c0);
        list!(self, "ret");
    }

    pub fn call(&mut self, function: Reg) {
        self.item = None;
        self.put(0xd63f_0000 | field(function) << 5);
        list!(self, "blr {}", show(X, function));
    }

    pub fn jump_to(&mut self, address: Reg) {
        self.put(0xd61f_0000 | field(address) << 5);
        list!(self, "br {}", show(X, address));
    }

    /// Gives a register the address of a place nearby.
    pub fn address_of(&mut self, to: Reg) -> Site {
        let instruction = 0x1000_0000 | field(to);
        self.define(to, instruction);
        list!(self, "adr {}, {PLACE}", show(X, to));
        self.last_site(instruction)
    }

    /// A branch that has yet to be aimed.
    pub fn branch(&mut self, cond: Option<Cond>) -> Site {
        if self.is_long { self.long_branch(cond) } else { self.short_branch(cond) }
    }

    /// The shortest branch to an earlier position.
    pub fn branch_back(&mut self, cond: Option<Cond>, position: u32) {
        let is_near =
            Site { offset: self.position(), reach: reach(encode(cond)) }.reaches(position);
        let site = if is_near { self.short_branch(cond) } else { self.long_branch(cond) };
        self.aim::<AArch64>(site, position);
    }

    fn short_branch(&mut self, cond: Option<Cond>) -> Site {
        let instruction = encode(cond);
        self.put(instruction);
        list!(self, "{} {PLACE}", text(cond));
        self.last_site(instruction)
    }

    /// An unconditional branch, which is skipped unless the condition holds.
    fn long_branch(&mut self, cond: Option<Cond>) -> Site {
        let skip = cond.map(|cond| self.short_branch(Some(cond.negated())));
        let (site, end) = (self.short_branch(None), self.position());
        skip.into_iter().for_each(|skip| self.aim::<AArch64>(skip, end));
        site
    }
}
