//! Methods, and the instructions of the register machine that runs them.
//!
//! A frame holds the receiver, the arguments, a block's captured variables or a method's
//! [home](Home), the locals, and then temporaries. A block is its own frame's receiver, and captures
//! `self` like any other variable.

use std::fmt;
use std::sync::Arc;

use holloway::gc::{Frame, Gc, GcCell, Trace};
use holloway::{Jit, jit};

use crate::class::{Class, Found, Symbol};
use crate::primitives::Primitive;
use crate::shortcuts::{Binary, Unary};
use crate::syntax::{self, BodyId};
use crate::universe::Universe;
use crate::value::Value;

/// A slot of a frame.
pub type Register = u8;
/// The position of an instruction.
pub type Label = u16;
/// A position in one of the tables of [`Code`], or among an object's fields.
pub type Index = u16;

pub const REGISTERS: usize = 256;

/// A register or, from [`REGISTERS`] up, a literal.
#[derive(Clone, Copy, PartialEq, Jit)]
pub struct Operand(u16);

impl Operand {
    pub fn register(register: Register) -> Operand {
        Operand(register.into())
    }

    pub fn literal(index: Index) -> Operand {
        Operand(index.wrapping_add(REGISTERS as u16))
    }

    pub fn as_register(self) -> Option<Register> {
        self.0.try_into().ok()
    }
}

#[rustfmt::skip]
#[derive(Clone, Copy, Jit)]
#[repr(u8)]
pub enum Op {
    Move { to: Register, from: Operand },
    NewCell { to: Register, from: Operand },
    GetCell { to: Register, cell: Register },
    SetCell { cell: Register, from: Operand },
    GetField { to: Register, object: Register, field: Index },
    SetField { object: Register, field: Index, from: Operand },
    /// If the global has no value, `receiver` is asked for one.
    Global { to: Register, receiver: Register, name: Index },
    NewBlock { to: Register, block: Index },
    Send { to: Register, site: Index },

    // A shortcut stands before a send. If it knows the answer for these operands, it skips the send.
    Unary { operator: Unary, to: Register, receiver: Operand },
    Binary { operator: Binary, to: Register, left: Operand, right: Operand },
    AtPut { to: Register, array: Operand, index: Operand, value: Operand },

    // These begin an inlined send. If the receiver does not suit, they turn to its `Fallback`.
    If { is: bool, receiver: Operand, otherwise: Label, inlined: Index },
    IfNil { is: bool, receiver: Operand, otherwise: Label, inlined: Index },
    ExpectInteger { receiver: Operand, inlined: Index },

    /// Leaves a loop unless the condition is as given.
    While { is: bool, condition: Operand, exit: Label },
    Jump { target: Label },
    /// The only jump backward.
    Repeat { back_edge: Index },
    Return { from: Operand },
    /// A `^` in a block. If the method has returned already, `receiver` is told.
    ReturnFromHome { from: Operand, home: Register, receiver: Register },
}

/// A method, or the code of a block.
#[derive(Jit, Trace)]
pub struct Method {
    pub universe: Gc<Universe>,
    pub holder: Gc<Class>,
    pub selector: Gc<Symbol>,
    pub arity: usize,
    pub is_block: bool,
    pub kind: Kind,
    pub code: Code,
    #[jit(opaque)]
    pub origin: Origin,
}

/// What a send does with a method. The simplest methods need no frame.
#[derive(Clone, Copy, Jit, Trace)]
#[repr(u8)]
pub enum Kind {
    Bytecode,
    Constant(Value),
    Getter(Index),
    Setter(Index),
    /// The primitives `value`, `value:` and so on.
    RunBlock,
    Primitive(#[trace(skip)] Primitive),
}

#[derive(Default, Jit, Trace)]
pub struct Code {
    #[trace(skip)]
    pub ops: Vec<Op>,
    pub frame_size: usize,
    /// Whether a block may return from this method. Its home then follows its arguments.
    pub has_home: bool,
    /// For a block, the registers that it copies from the frame that makes it.
    pub captures: Vec<Register>,
    /// Whether a block needs itself, to say that it has escaped.
    pub keeps_block: bool,
    pub literals: Vec<Value>,
    pub globals: Vec<Gc<Symbol>>,
    pub blocks: Vec<Gc<Method>>,
    pub sites: Vec<Site>,
    #[trace(skip)]
    pub back_edges: Vec<BackEdge>,
    #[jit(opaque)]
    #[trace(skip)]
    pub inlined: Vec<Inlined>,
}

/// A place that sends a message.
#[derive(Jit, Trace)]
pub struct Site {
    pub selector: Gc<Symbol>,
    pub is_super: bool,
    pub last_found: Gc<Found>,
    /// The receiver, then the arguments.
    #[trace(skip)]
    pub operands: Vec<Operand>,
    /// The registers that may hold something, and are not read after the send.
    pub dead: Vec<Register>,
    pub number: Context,
}

/// Names the last few sites that handed a method its block, or is [`NO_CONTEXT`].
///
/// All callers of `do:` share its loop. As a green value, this gives each of them its own trace of
/// that loop, in which the block is always the same.
pub type Context = u64;

pub const NO_CONTEXT: Context = 0;

#[derive(Jit)]
pub struct BackEdge {
    pub header: Label,
    /// The registers that are not read before they are next written.
    pub dead: Vec<Register>,
}

/// A send whose blocks were compiled in place, such as `ifTrue:` or `to:do:`.
pub struct Inlined {
    /// Its last block, which identifies it.
    pub block: BodyId,
    pub point: Point,
    /// Where `self` is, if its blocks might need that to return once they are real.
    pub receiver: Option<Register>,
    /// Where its result goes, and the instruction after it.
    pub to: Option<Register>,
    pub end: Label,
}

/// The state of a frame when a send has all its operands but the blocks.
#[derive(Clone)]
pub struct Point {
    pub operands: Vec<Operand>,
    /// The registers of the variables that live in cells.
    pub cells: Vec<Register>,
}

/// What it takes to compile a method again.
#[derive(Trace)]
pub struct Origin {
    #[trace(skip)]
    pub tree: Arc<syntax::Method>,
    /// The sends that are not to be inlined, each by its last block.
    #[trace(skip)]
    pub kept: Vec<BodyId>,
    pub fallbacks: GcCell<Option<Gc<Fallback>>>,
}

/// A version of some code in which one more send is really sent.
#[derive(Trace)]
pub struct Fallback {
    #[trace(skip)]
    pub block: BodyId,
    pub method: Gc<Method>,
    /// Where it makes the blocks for that send.
    pub pc: usize,
    #[trace(skip)]
    pub point: Point,
    pub next: Option<Gc<Fallback>>,
}

/// Stands for one activation of a method. It holds nil while that runs, and a block's `^` passes its
/// result through it.
pub type Home = Gc<GcCell<Value>>;

#[jit]
impl Method {
    pub fn is_primitive(&self) -> bool {
        matches!(self.kind, Kind::RunBlock | Kind::Primitive(_))
    }
}

#[jit]
impl Site {
    /// The context of a method that gets a block here. It has room for three sites.
    #[inline(always)]
    pub fn extend(&self, context: Context) -> Context {
        (context << 22) ^ self.number
    }
}

#[jit]
impl Code {
    #[inline(always)]
    pub fn read(&self, frame: &Frame<Value>, operand: Operand) -> Value {
        let number = operand.0 as usize;
        if number < REGISTERS { frame.get(number) } else { self.literals[number - REGISTERS] }
    }
}

impl fmt::Display for Method {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let prefix = if self.is_block { "a block in " } else { "" };
        write!(f, "{prefix}{}>>{}", *self.holder.name, *self.selector)
    }
}
