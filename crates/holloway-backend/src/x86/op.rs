//! The instructions that selection chooses from.
//!
//! Each lists its operands. `r/m` always comes last, because it may be [in memory](crate::addressed).
//! `out=in` is a result that overwrites the next operand.

use holloway_ir::Scalar;

use super::encoding::{
    Alu, Cond, FloatOp, Gather, Packed, PackedTest, Rounding, Shift, Size, Unary,
};
use crate::addressed::Addressed;

pub type Op = Addressed<Kind>;

#[derive(Clone, Copy, Debug)]
pub enum Kind {
    /// `out, r/m`: reads a scalar, and extends it by its own sign.
    Load(Scalar),
    /// `register or immediate, r/m`.
    Store(Scalar),
    /// `float register, r/m`: all 16 bytes.
    StoreWide,
    /// `out, address`.
    Lea(Size),
    /// `out, register, register or immediate`. It may leave the flags alone.
    Add(Size),
    /// `out=in, r/m or immediate`.
    Alu(Alu, Size),
    /// `register or immediate, r/m`: changes the second by the first, or compares it with the first.
    AluInto(Alu, Size),
    /// `register, r/m`.
    Compare(Size),
    /// `register or immediate, r/m`.
    Test(Size),
    /// `r/m`: sets the zero flag.
    TestZero(Size),
    /// `out=in, r/m`.
    Multiply(Size),
    /// `out, immediate, r/m`.
    MultiplyBy(Size),
    /// `rax, rdx, rax, r/m`: the double-width product.
    MultiplyWide(Unary, Size),
    /// `rax, rdx, rax, register`: the quotient and the remainder. With `total`, by any divisor.
    Divide { signed: bool, total: bool, size: Size },
    /// `out=in`.
    Unary(Unary, Size),
    /// `out=in, rcx or immediate`.
    Shift(Shift, Size),
    /// `out, count, r/m`.
    ShiftAny(Shift, Size),
    /// `out`: 1 or 0.
    Set(Cond),
    /// `out=in, r/m`, of either class.
    MoveIf(Cond),

    /// `out=in, r/m`, or with AVX `out, register, r/m`.
    Float(FloatOp, Size),
    /// `out=in, register`: all ones if they are equal, and else 0.
    FloatEqual(Size),
    /// `register, r/m`.
    FloatCompare(Size),
    /// `out=in`.
    FloatNegate(Size),
    /// `out=in`.
    FloatAbs(Size),
    /// `out=in`.
    FloatSqrt(Size),
    /// `out=in`.
    FloatRound(Rounding, Size),
    /// `out=in`: from this size to the other.
    FloatResize(Size),
    /// `out, r/m`.
    IntToFloat { int: Size, float: Size },
    /// `out, register`: saturating.
    FloatToInt { int: Size, float: Size },

    /// `out=in, register or constant`, or with AVX `out, register, register or constant`.
    Packed(Packed),
    /// `register, register or constant`.
    PackedTest(PackedTest),
    /// `out, float register`.
    Gather(Gather),

    /// `out`: the word at this offset from the thread pointer.
    ThreadWord(i32),
    /// `rax, rdx`. On x86-64 the first has both halves.
    Timestamp,

    /// `temporary, card table, address`.
    Barrier,

    /// `register, r/m or immediate`: if the condition holds, changes the one by the other and leaves.
    UndoAndLeaveIf(Cond, Alu, Size),
    /// `object, class`: leaves the trace if the object is null or has another class.
    LeaveUnlessInstance,
}
