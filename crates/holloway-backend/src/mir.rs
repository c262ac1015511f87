//! Machine-level instructions, as the allocator sees them: lists of constrained operands.
//!
//! What an instruction does is the target's business, and is kept beside this list. Each acts in
//! three steps: it reads its [`Role::Read`] operands; it destroys its clobbers and temporaries and
//! writes its results; and last it reads its late operands, or leaves through its exit.
//!
//! The moves that an allocator puts between two instructions never change the condition flags.

use std::ops::Range;

use holloway_ir::{Scratch, Value};

use crate::decision::Step;
use crate::location::{Class, Loc, Reg, RegSet};

/// A virtual register. It is written once.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub struct Var(pub u32);

impl Var {
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

impl From<Value> for Var {
    /// The first variables are the trace's own values.
    fn from(value: Value) -> Var {
        Var(value.index() as u32)
    }
}

/// What an operand names.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Source {
    Var(Var),
    Const(u64),
}

impl From<Var> for Source {
    fn from(var: Var) -> Source {
        Source::Var(var)
    }
}

/// The constants that an instruction can hold in itself.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Immediate {
    None,
    /// Those that this many bits give, when sign-extended.
    Signed(u8),
    Any,
}

impl Immediate {
    pub fn admits(self, bits: u64) -> bool {
        match self {
            Immediate::None => false,
            Immediate::Signed(width) => matches!(bits as i64 >> (width - 1), 0 | -1),
            Immediate::Any => true,
        }
    }
}

/// Where an operand may be.
#[derive(Clone, Copy, Debug)]
pub struct Constraint {
    pub class: Class,
    /// Which of the class's registers will do.
    pub regs: RegSet,
    /// Whether a frame slot will do, for an operand that is read.
    pub slot: bool,
    pub immediate: Immediate,
}

impl Constraint {
    pub const fn register(class: Class) -> Constraint {
        Constraint { class, regs: RegSet::ALL, slot: false, immediate: Immediate::None }
    }

    pub const fn anywhere(class: Class) -> Constraint {
        Constraint::register(class).or_slot().or_immediate(Immediate::Any)
    }

    pub const fn fixed(class: Class, reg: Reg) -> Constraint {
        Constraint { regs: RegSet::one(reg), ..Constraint::register(class) }
    }

    pub const fn or_slot(self) -> Constraint {
        Constraint { slot: true, ..self }
    }

    pub const fn or_immediate(self, immediate: Immediate) -> Constraint {
        Constraint { immediate, ..self }
    }
}

/// What an instruction does with an operand, and when.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Role {
    /// Read before anything is written, so a result may take its register.
    Read,
    /// Read until the instruction ends, so it cannot be evicted by the results.
    Late,
    /// Wanted only if the instruction leaves the trace. It gives no claim to a register.
    Exit,
    /// A result.
    Write,
    /// A register that the instruction has to itself.
    Temp,
}

/// One operand of an instruction.
#[derive(Clone, Copy, Debug)]
pub struct Arg {
    pub source: Source,
    pub role: Role,
    pub constraint: Constraint,
    /// For a two-address result: the position of the operand whose register it overwrites.
    pub reuses: Option<u8>,
    /// Whether the next operand must be in this one's [partner](Reg::partner).
    pub begins_pair: bool,
    /// The register that would save the instruction a move.
    pub prefers: Option<Reg>,
}

impl Arg {
    pub fn new(role: Role, source: impl Into<Source>, constraint: Constraint) -> Arg {
        let source = source.into();
        Arg { source, role, constraint, reuses: None, begins_pair: false, prefers: None }
    }

    pub fn read(source: impl Into<Source>, constraint: Constraint) -> Arg {
        Arg::new(Role::Read, source, constraint)
    }

    pub fn write(var: Var, constraint: Constraint) -> Arg {
        Arg::new(Role::Write, var, constraint)
    }

    pub fn reusing(self, position: u8) -> Arg {
        Arg { reuses: Some(position), ..self }
    }

    pub fn var(&self) -> Option<Var> {
        if let Source::Var(var) = self.source { Some(var) } else { None }
    }

    pub fn is_written(&self) -> bool {
        matches!(self.role, Role::Write | Role::Temp)
    }
}

/// An instruction's part in the flow of control.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Flow {
    /// Writes the trace's inputs, in places that were decided beforehand, or a block's parameters.
    Entry,
    /// Reads some values, and then writes as many in the same places. Nothing else survives it.
    Label,
    /// Reads its operands in the places where the label, another trace or the caller takes them.
    Jump,
    /// One of the target's instructions.
    Plain,
    /// One of the target's instructions, which may leave the trace.
    Exit,
    /// Ends a block by taking one of its edges. It has no results, but may have temporaries.
    Branch,
}

/// Whether the collector may run during an instruction, after its clobbers and before its results.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Safepoint {
    None,
    /// On a slow path that saves the registers, so references may stay in them.
    SlowPath,
    /// In a native callee, so references must be in the frame.
    Native,
    /// In a native callee that may also read the frame.
    Forcing,
    /// In a compiled call.
    Compiled,
}

impl Safepoint {
    pub fn keeps_no_register(self) -> bool {
        matches!(self, Safepoint::Forcing | Safepoint::Compiled)
    }

    pub fn keeps_no_reference(self) -> bool {
        !matches!(self, Safepoint::None | Safepoint::SlowPath)
    }
}

/// One instruction.
#[derive(Clone, Debug)]
pub struct Inst {
    pub flow: Flow,
    /// The operation that it was made for.
    pub origin: Value,
    pub clobbers: RegSet,
    pub safepoint: Safepoint,
    args: Range<u32>,
}

impl Inst {
    /// The positions of its operands in [`Function::args`].
    pub fn args(&self) -> Range<usize> {
        self.args.start as usize..self.args.end as usize
    }
}

/// What is known of a variable before it has a place.
#[derive(Clone, Copy, Default, Debug)]
pub struct Variable {
    /// A constant, or a word of the table of constants. Such a variable is never written or spilled:
    /// it is fetched anew where needed.
    pub constant: Option<Loc>,
    /// Whether the collector may change it.
    pub is_reference: bool,
}

/// A run of instructions: a [`Flow::Entry`] first, and a [`Flow::Branch`] or [`Flow::Jump`] last.
#[derive(Clone, Debug)]
pub struct Block {
    /// Positions in [`Function::insts`].
    pub insts: Range<u32>,
    /// Positions in [`Function::edges`], the likelier first.
    pub edges: Range<u32>,
}

/// A way out of a block.
#[derive(Clone, Debug)]
pub struct Edge {
    /// A position in [`Function::blocks`].
    pub to: u32,
    /// Positions in [`Function::args`], which no instruction has: one for each parameter of `to`.
    pub args: Range<u32>,
}

/// The instructions of one trace or function.
#[derive(Default, Debug)]
pub struct Function {
    pub insts: Scratch<Inst>,
    pub args: Scratch<Arg>,
    /// One for each block of `Cfg::order`, in that order, which is also that of their instructions.
    /// A trace has none.
    pub blocks: Scratch<Block>,
    pub edges: Scratch<Edge>,
    /// The steps of all its switches.
    pub decisions: Vec<Step>,
    pub variables: Scratch<Variable>,
    /// The words at the bottom of the frame that calls use for arguments and results.
    pub call_words: u32,
}

impl Function {
    pub fn new_var(&mut self, constant: Option<u64>) -> Var {
        self.variables.push(Variable { constant: constant.map(Loc::Const), is_reference: false });
        Var(self.variables.len() as u32 - 1)
    }

    /// Appends an instruction whose operands are those from `first_arg` on.
    pub fn close_inst(&mut self, flow: Flow, origin: Value, clobbers: RegSet, first_arg: usize) {
        let args = first_arg as u32..self.args.len() as u32;
        self.insts.push(Inst { flow, origin, clobbers, safepoint: Safepoint::None, args });
    }

    pub fn args_along(&self, edge: &Edge) -> &[Arg] {
        &self.args[edge.args.start as usize..edge.args.end as usize]
    }

    pub fn args_of(&self, inst: &Inst) -> &[Arg] {
        &self.args[inst.args()]
    }
}
