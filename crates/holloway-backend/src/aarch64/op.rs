//! The instructions that selection chooses from.
//!
//! Each lists its operands. All are registers, of which one that is read may be the constant 0
//! where selection knows that the instruction has a form for that.

use holloway_ir::Scalar;

use super::encoding::{
    Alu, Binary, Conversion, Direction, Extend, Flags, FloatOp, FloatUnary, Second, Shift, Size,
};

/// The constant parts of an address. Its operands are the base, and any index.
#[derive(Clone, Copy, Debug)]
pub struct Mode {
    /// How the index is extended, and then shifted left.
    pub index: Option<(Extend, u8)>,
    pub offset: i32,
}

#[derive(Clone, Copy, Debug)]
pub enum Op {
    /// `out, left`, and `right` unless that is an immediate.
    Alu(Alu, Size, Second<()>),
    /// The same with no `out`, for the flags.
    Compare(Alu, Size, Second<()>),
    /// `out, left, right`.
    Binary(Binary, Size),
    /// `out, left, right, base`.
    MultiplyAdd { subtracts: bool, size: Size },
    /// `out, left, right`. The flags then say "not equal" if the product has overflowed.
    MultiplyChecked { signed: bool, size: Size },
    /// `out, in`.
    Shift(Shift, Size, u8),
    /// `out, in`.
    Extract { signed: bool, low: u8, length: u8 },
    /// `out`: 1 or 0.
    Set(Flags),
    /// `out, yes, no`, of either class.
    Choose(Flags),

    /// `out, left, right`.
    Float(FloatOp, Size),
    /// `out, in`.
    FloatUnary(FloatUnary, Size),
    /// `out, in`: from this size to the other.
    FloatResize(Size),
    /// `left, right`.
    FloatCompare(Size),
    /// `out, in`.
    Convert { op: Conversion, to: Size, from: Size },

    /// `out` or the value to store, and the address.
    Access(Direction, Scalar, Mode),
    /// `out`: the word at this offset from the thread pointer.
    ThreadWord(i32),
    /// `out`.
    Timestamp,
    /// `card table, address`.
    Barrier,

    /// As for [`Op::Compare`]: if the condition holds, changes `left` by `right` and leaves.
    UndoAndLeaveIf(Flags, Alu, Size, Second<()>),
    /// `object, class`: leaves the trace if the object is null or has another class.
    LeaveUnlessInstance,
}
