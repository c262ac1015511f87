//! The columns of the operation table.

use crate::{Const, Kind, Opcode, Type};

/// What an operand may be.
///
/// An operation has one *operand type*, shared by all of its `Int`, `Float` and `Any` operands.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Param {
    /// The operand type, which is an integer.
    Int,
    /// The operand type, which is a float.
    Float,
    /// The operand type, whichever it is.
    Any,
    /// An integer of either width, apart from the operand type. Offsets are signed.
    Loose,
    /// A reference, or an address in an `i64`.
    Address,
    /// Exactly this type.
    Is(Type),
    /// The remaining operands, typed by the descriptor or the destination if there is one.
    Rest,
}

impl Param {
    /// Whether this operand has the operation's operand type.
    pub fn is_shared(self) -> bool {
        matches!(self, Param::Int | Param::Float | Param::Any)
    }

    /// Whether an operand of type `ty` may stand here.
    pub fn admits(self, ty: Type) -> bool {
        match self {
            Param::Int | Param::Loose => ty.kind() == Kind::Int,
            Param::Float => ty.kind() == Kind::Float,
            Param::Address => matches!(ty, Type::Ref | Type::I64),
            Param::Is(exact) => ty == exact,
            Param::Any | Param::Rest => true,
        }
    }
}

/// The type of an operation's own value.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Returns {
    /// None. Calls and labels deliver theirs through the `output` operations that follow.
    Nothing,
    /// The operand type.
    Same,
    /// Either width of this kind, as each use of the operation chooses.
    Either(Kind),
    /// This kind, as wide as the operand type.
    Recast(Kind),
    /// Exactly this type.
    Is(Type),
    /// Whatever the descriptor or the producer allows.
    Free,
}

/// What an operation does besides giving a value, which decides what may be done to it.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Class {
    /// A total function of its operands.
    Pure,
    /// Like `Pure`, and sets the overflow state for a guard that directly follows.
    Checked,
    /// Leaves the trace unless its condition holds.
    Guard,
    /// Reads memory, as its descriptor says.
    Load,
    /// Writes memory, as its descriptor says.
    Store,
    /// Calls a function, with the effects that its descriptor gives.
    Call,
    /// Makes a heap object, and may run the collector first.
    Allocate,
    /// Has an effect of its own, and must stay in order.
    Effect,
    /// Tells the optimiser or a reader something. It makes no code.
    Marker,
    /// Inputs, outputs, labels and the end of the trace.
    Control,
}

/// The operands of one execution, in canonical form.
#[derive(Clone, Copy, Debug)]
pub struct Inputs {
    /// The operand type.
    pub ty: Type,
    /// The result type.
    pub result: Type,
    /// The operands; those past the operation's count are ignored.
    pub args: [u64; 3],
}

impl Inputs {
    pub(crate) fn s(&self, index: usize) -> i64 {
        self.args[index] as i64
    }

    pub(crate) fn u(&self, index: usize) -> u64 {
        Const::new(self.ty, self.args[index]).unsigned()
    }

    pub(crate) fn f(&self, index: usize) -> f64 {
        Const::new(self.ty, self.args[index]).to_f64()
    }

    /// Shift counts wrap at the operand's width.
    pub(crate) fn count(&self) -> u32 {
        self.args[1] as u32 & (self.ty.bits() - 1)
    }

    pub(crate) fn sign_bit(&self) -> u64 {
        1 << (self.ty.bits() - 1)
    }

    /// Doubles have over twice the digits of singles, so rounding twice is exact for `+ - * / sqrt`.
    pub(crate) fn round(&self, value: f64) -> u64 {
        Const::float(self.result, value).bits()
    }

    pub(crate) fn signed_result(&self, exact: i128) -> (u64, bool) {
        (exact as u64, Const::new(self.ty, exact as u64).signed() as i128 != exact)
    }

    pub(crate) fn unsigned_result(&self, exact: u128) -> (u64, bool) {
        (exact as u64, exact >> self.ty.bits() != 0)
    }
}

/// What an operation computes.
#[derive(Clone, Copy, Debug)]
pub enum Meaning {
    /// A value, not yet in canonical form.
    Value(fn(&Inputs) -> u64),
    /// A wrapped value, and whether it overflowed.
    Checked(fn(&Inputs) -> (u64, bool)),
    /// Whether a guard passes, or a comparison gives 1.
    Test(fn(&Inputs) -> bool),
    /// It depends on more than the operands: see [`crate::eval`].
    Stateful,
}

/// One row of the table.
#[derive(Debug)]
pub struct OpInfo {
    /// The name in trace text, without suffixes.
    pub name: &'static str,
    /// The operands.
    pub params: &'static [Param],
    /// The result.
    pub returns: Returns,
    /// The effects.
    pub class: Class,
    /// The meaning.
    pub meaning: Meaning,
}

impl Opcode {
    /// The effects.
    #[inline]
    pub fn class(self) -> Class {
        self.info().class
    }

    /// The name in trace text, without suffixes.
    #[inline]
    pub fn name(self) -> &'static str {
        self.info().name
    }

    /// Whether it ends a trace or a block.
    #[inline]
    pub fn is_terminator(self) -> bool {
        use Opcode::{Branch, Finish, Goto, Jump, Switch};
        matches!(self, Jump | Finish | Goto | Branch | Switch)
    }

    /// Whether this is a pure operation that gives 0 or 1.
    #[inline]
    pub fn is_comparison(self) -> bool {
        self.class() == Class::Pure && matches!(self.info().meaning, Meaning::Test(_))
    }

    /// Whether an exit can perform this in place of the trace.
    pub fn can_be_deferred(self) -> bool {
        matches!(self.class(), Class::Pure | Class::Store)
            || matches!(self, Opcode::New | Opcode::NewArray | Opcode::CopyItems)
    }

    /// Whether only the GC rewrite makes this.
    pub fn is_lowered(self) -> bool {
        use Opcode::*;
        matches!(self, MallocNursery | NurseryPtrIncrement | MallocNurseryVarsize | MallocGc)
            || matches!(self, Barrier | BarrierArray | BarrierRange | ZeroArray | LoadFromGcTable)
    }

    /// The index of the first operand that has the operand type, or else 0.
    #[inline]
    pub fn typing_operand(self) -> usize {
        self.info().params.iter().position(|param| param.is_shared()).unwrap_or(0)
    }

    /// The canonical result and whether it overflowed, if the operands alone decide them.
    /// A guard gives 1 when it passes.
    #[inline]
    pub fn compute(self, inputs: &Inputs) -> Option<(u64, bool)> {
        let (word, overflowed) = match self.info().meaning {
            Meaning::Value(value) => (value(inputs), false),
            Meaning::Checked(checked) => checked(inputs),
            Meaning::Test(test) => (test(inputs).into(), false),
            Meaning::Stateful => return None,
        };
        Some((inputs.result.canonical(word), overflowed))
    }

    /// [`compute`](Self::compute), on constants.
    #[inline]
    pub fn fold(self, result: Type, args: &[Const]) -> Option<(Const, bool)> {
        let mut inputs = Inputs { ty: args.get(self.typing_operand())?.ty(), result, args: [0; 3] };
        for (word, arg) in inputs.args.iter_mut().zip(args) {
            *word = arg.bits();
        }
        let (word, overflowed) = self.compute(&inputs)?;
        Some((Const::new(result, word), overflowed))
    }

    /// The operation that gives the same result with its two operands exchanged.
    #[inline]
    pub fn swapped(self) -> Option<Opcode> {
        use Opcode::*;
        const MIRRORS: [(Opcode, Opcode); 6] = [
            (IntLt, IntGt),
            (IntLe, IntGe),
            (UintLt, UintGt),
            (UintLe, UintGe),
            (FloatLt, FloatGt),
            (FloatLe, FloatGe),
        ];
        match self {
            IntAdd | IntMul | IntAnd | IntOr | IntXor | IntMulHigh | UintMulHigh | IntAddOvf
            | IntMulOvf | UintAddOvf | UintMulOvf | IntEq | IntNe | PtrEq | PtrNe | FloatAdd
            | FloatMul | FloatEq | FloatNe => Some(self),
            _ => partner(&MIRRORS, self),
        }
    }

    /// The comparison that holds exactly when this one does not. NaN leaves `<` on floats without one.
    pub fn negated(self) -> Option<Opcode> {
        use Opcode::*;
        const OPPOSITES: [(Opcode, Opcode); 8] = [
            (IntLt, IntGe),
            (IntLe, IntGt),
            (UintLt, UintGe),
            (UintLe, UintGt),
            (IntEq, IntNe),
            (PtrEq, PtrNe),
            (FloatEq, FloatNe),
            (IntIsZero, IntIsTrue),
        ];
        partner(&OPPOSITES, self)
    }

    /// The operation that gives a checked one's value without the check.
    #[inline]
    pub fn unchecked(self) -> Option<Opcode> {
        use Opcode::*;
        match self {
            IntAddOvf | UintAddOvf => Some(IntAdd),
            IntSubOvf | UintSubOvf => Some(IntSub),
            IntMulOvf | UintMulOvf => Some(IntMul),
            _ => None,
        }
    }
}

fn partner(pairs: &[(Opcode, Opcode)], opcode: Opcode) -> Option<Opcode> {
    pairs.iter().find_map(|&(a, b)| (opcode == a).then_some(b).or((opcode == b).then_some(a)))
}
