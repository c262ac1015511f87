//! The instructions that every target has.
//!
//! Each lists its operands. `out=in` is a result that overwrites the next operand.

use holloway_ir::{Abi, NewId, Scalar, Type};

use crate::EntryId;
use crate::data::DataWord;
use crate::target::Target;

/// How a compiled call comes back.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Return {
    Usual,
    Panicked,
    Forced,
}

/// A `switch`, whose operands are the low word, the high one if it `is_split`, and two temporaries
/// if any of its steps needs them.
#[derive(Clone, Copy)]
pub struct Switch {
    /// The type of each word.
    pub ty: Type,
    pub is_split: bool,
    /// Its steps, among [`Function::decisions`](crate::mir::Function::decisions).
    pub start: u32,
    pub end: u32,
}

/// What an instruction does.
#[derive(Default)]
pub enum Op<T: Target> {
    #[default]
    Nothing,
    /// One of the target's own.
    Own(T::Own),
    /// `out, anything`, of any classes.
    Copy,
    /// `out, register or slot`: reads the scalar in the low bits, and extends it by its own sign.
    Extend(Scalar),

    /// `out`: takes so many bytes of the nursery.
    Bump(u32),
    /// `out, temporary, length`.
    BumpArray(NewId),

    /// Takes the block's one edge.
    Goto,
    /// Takes the first edge if the condition holds, and else the second. Any operands are the condition's.
    Branch(T::Cond),
    Switch(Switch),

    /// Leaves the trace.
    Leave,
    /// Leaves the trace if the condition holds. Any operands are the condition's.
    LeaveIf(T::Cond),
    /// Leaves the trace if the stack pointer is past its limit.
    LeaveIfPolled,
    /// Leaves the trace if the last native call has forced the frame.
    LeaveIfForced,
    /// Leaves the trace if the last compiled call came back in this way.
    LeaveOn(Return),
    /// Leaves the trace once it has been invalidated.
    LeaveIfInvalid,

    /// Results, then the callee and the arguments, which may be anywhere.
    /// So many `words` of the frame are the callee's.
    Call {
        abi: Abi,
        result: Option<Scalar>,
        words: u32,
        can_force: bool,
    },
    /// The results that have registers, then the arguments, which may be anywhere.
    CallCompiled {
        entry: EntryId,
        checks_depth: bool,
        can_force: bool,
    },
    /// `out`: one of the other results.
    Transferred(DataWord),
    /// `out`: this word of a packed call's results.
    CallResult(u32, Scalar),
    /// `value` and `panicked`, each as `out=in` if present, then the callee and the arguments.
    /// It calls only if the condition holds, and keeps every register.
    CallIf {
        cond: T::Cond,
        abi: Abi,
        value: Option<Scalar>,
        panicked: bool,
        can_force: bool,
    },
}

impl<T: Target> Clone for Op<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T: Target> Copy for Op<T> {}
