//! The instructions that selection chooses from.
//!
//! Each lists its operands. `input` always comes last, because it may be [in memory](crate::addressed).
//! `out=in` is a result that overwrites the next operand.

use holloway_ir::Scalar;

use super::arithmetic::{Alu, FloatOp, Shift, Size};
use super::encoding::Cond;
use super::mnemonic::Mnemonic;
use crate::addressed::Addressed;

pub type Op = Addressed<Kind>;

/// How a float becomes a whole number, by the processor's own codes.
#[derive(Clone, Copy, Debug)]
pub enum Rounding {
    Trunc = 5,
    Ceil = 6,
    Floor = 7,
}

#[derive(Clone, Copy, Debug)]
pub enum Kind {
    /// `out, input`: reads a scalar, and extends it by its own sign.
    Load(Scalar),
    /// `register or constant, address`.
    Store(Scalar),
    /// `address`.
    AddToMemory(Size, i8),
    /// `out, register, input`.
    Alu(Alu, Size),
    /// `out, register`, of any classes.
    Unary(Mnemonic),
    /// `out, register, register or constant`.
    Shift(Shift, Size),
    /// `out, register`: rotates to the left, and keeps one run of bits.
    Extract { rotation: u8, mask: u64 },
    /// `high, low=in, register`: the unsigned product, in a pair. It may test the high half.
    MultiplyUnsigned { size: Size, checked: bool },
    /// `high, low, register, register`: the signed product, in a pair.
    MultiplySigned,
    /// `remainder, quotient=in, register`, in a pair. With `total`, by any divisor.
    Divide { signed: bool, total: bool, size: Size },

    /// `register, input`.
    Compare { signed: bool, size: Size },
    /// `input`, which is this scalar.
    CompareConstant { signed: bool, size: Size, scalar: Scalar, bits: u64 },
    /// `register, input`.
    Test(Size),
    /// `address`.
    TestByte(u8),
    /// `out`: 1 or 0.
    Set(Cond),
    /// `out=in, register or small constant`, of either class.
    MoveIf(Cond),

    /// `out=in, input`; or for a comparison, `register, input`.
    Float(FloatOp, Size),
    /// `out, register`.
    Round(Rounding, Size),
    /// `out, register`.
    IntToFloat { signed: bool, int: Size, float: Size },
    /// `out, register`: saturating.
    FloatToInt { signed: bool, int: Size, float: Size },

    /// `address`: so many bytes, which one instruction can take.
    ClearBlock(u32),
    /// `to, from`: likewise.
    CopyBlock(u32),
    /// A pair that is destroyed, and then the start and the length that it holds.
    ClearAny,
    /// Two pairs that are destroyed, and then the destination, the length and the source.
    CopyAny,

    /// `out`: the word at this offset from the thread pointer.
    ThreadWord(i32),
    /// `out`.
    Timestamp,
    /// `card table, address`.
    Barrier,

    /// `register, input`: leaves the trace if the condition holds, but first changes the one by the other.
    UndoAndLeaveIf(Cond, Alu, Size),
    /// `object, class`: leaves the trace if the object is null or has another class.
    LeaveUnlessInstance,
}
