//! What a register of jitcode holds while it is traced or specialised.

use holloway_ir::{Const, Inputs, Opcode, Operand, Trace, Type, Value};
use smallvec::SmallVec;

/// Some bits, and what stands for them in the code being made.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub(crate) struct Tracked {
    /// The specialiser has them only for a constant.
    pub bits: u64,
    pub ty: Type,
    /// Nothing for a constant. Where no code is being made it has no meaning.
    pub value: Option<Value>,
}

pub(crate) type Operands = SmallVec<[Tracked; 8]>;

impl Tracked {
    pub fn constant(ty: Type, bits: u64) -> Tracked {
        Tracked { bits, ty, value: None }
    }

    pub fn word(bits: u64) -> Tracked {
        Tracked::constant(Type::WORD, bits)
    }

    pub fn unknown(ty: Type, value: Value) -> Tracked {
        Tracked { bits: 0, ty, value: Some(value) }
    }

    pub fn is_constant(&self) -> bool {
        self.value.is_none()
    }

    pub fn is_zero(&self) -> bool {
        self.is_constant() && self.bits == 0
    }

    /// What a pure or checked operation makes of these bits, and whether it overflows.
    #[inline]
    pub fn fold(opcode: Opcode, result: Type, args: &[Tracked]) -> (Tracked, bool) {
        let bits = |position: usize| args.get(position).map_or(0, |arg| arg.bits);
        // The last operand has the operation's type wherever that matters.
        let inputs =
            Inputs { ty: args[args.len() - 1].ty, result, args: [bits(0), bits(1), bits(2)] };
        let (bits, overflowed) = opcode.compute(&inputs).expect("it depends on its operands alone");
        (Tracked::constant(result, bits), overflowed)
    }

    #[inline]
    pub fn operand(self, trace: &mut Trace) -> Operand {
        match self.value {
            Some(value) => value.into(),
            None => trace.intern(Const::new(self.ty, self.bits)),
        }
    }
}

/// Operands by their position. It is several times as quick as collecting them.
#[inline(always)]
pub(crate) fn gather(count: usize, operand: impl Fn(usize) -> Tracked) -> Operands {
    let mut operands = Operands::from_buf_and_len([Tracked::word(0); 8], count.min(8));
    operands.iter_mut().enumerate().for_each(|(position, it)| *it = operand(position));
    (8..count).for_each(|position| operands.push(operand(position)));
    operands
}

impl From<Const> for Tracked {
    fn from(constant: Const) -> Tracked {
        Tracked::constant(constant.ty(), constant.bits())
    }
}
