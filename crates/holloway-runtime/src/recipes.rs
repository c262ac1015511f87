//! Runs of operations that the tracer and the specialiser both make.

use holloway_codewriter::CSignature;
use holloway_gc::compiled::{IDLE_RUNS, idle};
use holloway_ir::{
    Abi, AliasClass, CallDescr, CallId, Detail, Effects, Kind, MemDescr, MemId, Opcode, Purity,
    Scalar, Type,
};

use crate::jit::Jit;
use crate::tracked::{Operands, Tracked};

/// No type or field has these numbers.
const RUNS_CLASS: AliasClass = AliasClass { content: u32::MAX, container: u32::MAX };

/// Whatever makes operations.
pub(crate) trait Cook {
    /// A pure operation that jitcode does not spell out.
    fn derive(&mut self, opcode: Opcode, ty: Type, args: &[Tracked]) -> Tracked;

    /// A load of what may change.
    fn read(&mut self, jit: &Jit, place: [Tracked; 2], access: (MemId, Type)) -> Tracked;

    /// An operation without a value, that only the compiled code needs to perform.
    fn record_only(&mut self, opcode: Opcode, args: &[Tracked], detail: Detail);
}

/// Counts a run of some code, and tells the collector now and then.
pub(crate) fn count_run(cook: &mut impl Cook, jit: &Jit) {
    let address = |of: *const ()| Tracked::constant(Type::Ref, of as u64);
    let (counter, call) = {
        let descrs = &mut jit.writer.borrow_mut().descrs;
        let effects = Effects { purity: Purity::Impure, ..Effects::PURE };
        let call = CallDescr { abi: Abi::C, params: Vec::new(), results: Vec::new(), effects };
        let counter = MemDescr::plain(Scalar::from(Type::WORD), 1, 0, RUNS_CLASS);
        (descrs.memory(counter), descrs.call(call))
    };
    let [base, index] = [address(jit.pacing.runs.as_ptr().cast()), Tracked::word(0)];
    let runs = cook.read(jit, [base, index], (counter, Type::WORD));
    let runs = cook.derive(Opcode::IntAdd, Type::WORD, &[runs, Tracked::word(1)]);
    cook.record_only(Opcode::Store, &[base, index, runs], Detail::Memory(counter));
    let phase = cook.derive(Opcode::UintMod, Type::WORD, &[runs, Tracked::word(IDLE_RUNS as u64)]);
    let is_due = cook.derive(Opcode::IntIsZero, Type::WORD, &[phase]);
    cook.record_only(Opcode::CondCall, &[is_due, address(idle as *const ())], Detail::Call(call));
}

/// The descriptor and operands of a call of C, from a signature, a function and an array of words.
pub(crate) fn c_arguments(cook: &mut impl Cook, jit: &Jit, args: &[Tracked]) -> (CallId, Operands) {
    // SAFETY: the first operand is a live reference to a signature.
    let CSignature(descr) = unsafe { &*(args[0].bits as *const CSignature) };
    let (id, word) = {
        let descrs = &mut jit.writer.borrow_mut().descrs;
        let word = MemDescr::plain(Scalar::I64, 8, 0, AliasClass::ANY);
        (descrs.call(descr.clone()), descrs.memory(word))
    };
    let mut passed = Operands::from(&args[1..2]);
    for (index, param) in (0..).zip(&descr.params) {
        let mut arg = cook.read(jit, [args[2], Tracked::word(index)], (word, Type::I64));
        if *param == Scalar::F32 {
            arg = cook.derive(Opcode::IntTruncate, Type::I32, &[arg]);
        }
        passed.push(match param.widest().kind() {
            Kind::Int => arg,
            Kind::Float => cook.derive(Opcode::BitsToFloat, param.widest(), &[arg]),
            Kind::Ref => cook.derive(Opcode::IntToPtr, Type::Ref, &[arg]),
        });
    }
    (id, passed)
}

/// The result of that call, as a word.
pub(crate) fn c_result(cook: &mut impl Cook, result: Option<Tracked>) -> Tracked {
    let Some(result) = result else { return Tracked::constant(Type::I64, 0) };
    match result.ty {
        Type::I64 => result,
        Type::I32 => cook.derive(Opcode::IntExtend, Type::I64, &[result]),
        Type::Ref => cook.derive(Opcode::PtrToInt, Type::I64, &[result]),
        Type::F64 => cook.derive(Opcode::FloatToBits, Type::I64, &[result]),
        Type::F32 => {
            let bits = cook.derive(Opcode::FloatToBits, Type::I32, &[result]);
            cook.derive(Opcode::UintExtend, Type::I64, &[bits])
        }
    }
}

/// Whether two values have the same bits.
pub(crate) fn identical(cook: &mut impl Cook, a: Tracked, b: Tracked) -> Tracked {
    let bits = if a.ty.bits() == 32 { Type::I32 } else { Type::I64 };
    let (test, args) = match a.ty.kind() {
        Kind::Int => (Opcode::IntEq, [a, b]),
        Kind::Ref => (Opcode::PtrEq, [a, b]),
        Kind::Float => {
            (Opcode::IntEq, [a, b].map(|it| cook.derive(Opcode::FloatToBits, bits, &[it])))
        }
    };
    cook.derive(test, Type::WORD, &args)
}

/// The value of a checked operation and whether it overflows, by pure operations.
pub(crate) fn overflowing(
    cook: &mut impl Cook,
    opcode: Opcode,
    [a, b]: [Tracked; 2],
) -> (Tracked, Tracked) {
    use Opcode::*;
    let number = |bits: u32| Tracked::constant(a.ty, bits.into());
    let mut compute = |opcode, x, y| cook.derive(opcode, a.ty, &[x, y]);
    let result = compute(opcode.unchecked().expect("it is checked"), a, b);
    let (test, args) = match opcode {
        // A sum overflows if its sign is that of neither term. For a difference, `a` is the sum.
        IntAddOvf | IntSubOvf => {
            let [sum, x, y] = if opcode == IntAddOvf { [result, a, b] } else { [a, result, b] };
            let (first, second) = (compute(IntXor, sum, x), compute(IntXor, sum, y));
            (IntLt, [compute(IntAnd, first, second), number(0)])
        }
        IntMulOvf => (
            IntNe,
            [compute(IntMulHigh, a, b), compute(IntRshift, result, number(a.ty.bits() - 1))],
        ),
        UintAddOvf => (UintLt, [result, a]),
        UintSubOvf => (UintLt, [a, b]),
        _ => (IntNe, [compute(UintMulHigh, a, b), number(0)]),
    };
    (result, cook.derive(test, Type::WORD, &args))
}

#[cfg(test)]
mod tests {
    use holloway_ir::{Class, Const};

    use super::*;
    use crate::machine::Machine;

    #[test]
    fn overflow_is_found_as_the_checked_operations_find_it() {
        let checked = Opcode::ALL.iter().filter(|opcode| opcode.class() == Class::Checked);
        for (&opcode, ty) in checked.flat_map(|opcode| [(opcode, Type::I32), (opcode, Type::I64)]) {
            let (top, half) = (1 << (ty.bits() - 1), 1 << (ty.bits() / 2));
            let edges = [0, 1, 2, half - 1, half, top - 1, top, top + 1, u64::MAX];
            let edges = edges.map(|bits| Const::new(ty, bits));
            for args in edges.into_iter().flat_map(|a| edges.map(|b| [a, b])) {
                let (result, flag) =
                    overflowing(&mut Machine::default(), opcode, args.map(Into::into));
                let found = (Const::new(ty, result.bits), flag.bits != 0);
                assert_eq!(Some(found), opcode.fold(ty, &args), "{opcode:?} of {args:?}");
            }
        }
    }
}
