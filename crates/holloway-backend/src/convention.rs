//! Where a native call takes its arguments and leaves its results.

use holloway_ir::Abi;

use crate::location::{Class, Reg};

/// The registers of a target's calls.
#[derive(Debug)]
pub struct Convention {
    /// Those of the first arguments of a C function, by class.
    pub arguments: [&'static [Reg]; 2],
    /// That of its result, by class.
    pub results: [Reg; 2],
    /// Where the callee's address is put.
    pub callee: Reg,
    /// Where `errno` is read to.
    pub errno: Reg,
    /// By class, one that calls destroy, that none passes anything in, and that no copy needs.
    pub spare: [Reg; 2],
}

/// Where a call takes one argument.
#[derive(Clone, Copy)]
pub enum Argument {
    Reg(Reg),
    /// This one of the words that are on the stack.
    Stack(u32),
}

/// Gives out the places of a call's arguments, in order.
pub struct Arguments {
    registers: [&'static [Reg]; 2],
    /// The count of registers that are taken, by class.
    pub taken: [usize; 2],
    pub stack_words: u32,
}

impl Convention {
    pub fn arguments(&self, abi: Abi) -> Arguments {
        let registers = if abi == Abi::Packed { Default::default() } else { self.arguments };
        Arguments { registers, taken: Default::default(), stack_words: 0 }
    }

    pub fn result(&self, class: Class) -> Reg {
        self.results[class as usize]
    }
}

impl Arguments {
    pub fn next(&mut self, class: Class) -> Argument {
        let taken = &mut self.taken[class as usize];
        if let Some(&reg) = self.registers[class as usize].get(*taken) {
            *taken += 1;
            return Argument::Reg(reg);
        }
        self.stack_words += 1;
        Argument::Stack(self.stack_words - 1)
    }
}
