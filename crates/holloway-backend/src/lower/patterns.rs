//! Shapes in a trace that most targets can do in fewer instructions.

use holloway_ir::{CallDescr, Const, Detail, MemDescr, NewId, Opcode, Operand, Value};

use super::Lowering;

/// The address `base + index * scale + offset`, in wrapping arithmetic.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub struct Access {
    pub base: Operand,
    /// Never a constant. It is sign-extended if it is narrow.
    pub index: Option<Operand>,
    pub scale: u64,
    pub offset: u64,
}

impl<'a, Op: Copy + Default> Lowering<'a, Op> {
    pub fn integer(&self, operand: Operand) -> Option<i64> {
        self.trace.constant(operand).map(Const::signed)
    }

    /// The operation that gives an operand.
    pub(super) fn definition(&self, operand: Operand) -> Option<(Opcode, &'a [Operand])> {
        operand.value().map(|value| (self.trace[value].opcode, self.trace.args(value)))
    }

    /// The same, unless folding that operation into the current one would bring its work into a loop.
    pub fn producer(&self, operand: Operand) -> Option<(Opcode, &'a [Operand])> {
        self.definition(operand).filter(|_| operand.value().is_some_and(|v| !self.is_invariant(v)))
    }

    /// The same, if folding that operation into its user leaves nothing of it.
    pub fn sole_producer(&self, operand: Operand) -> Option<(Opcode, &'a [Operand])> {
        self.producer(operand)
            .filter(|_| operand.value().is_some_and(|v| self.usage.is_used_once(v)))
    }

    /// The load that gives an operand, if it can as well be made by the current operation. It is
    /// never one of another block.
    pub fn foldable_load(&self, operand: Operand) -> Option<Value> {
        operand.value().filter(|&load| {
            self.trace[load].opcode == Opcode::Load
                && self.usage.is_used_once(load)
                && self.usage.no_write_between(load, self.at)
        })
    }

    pub fn memory_descr(&self, access: Value) -> &'a MemDescr {
        let Detail::Memory(id) = self.trace[access].detail else { panic!("not a load or store") };
        &self.descrs[id]
    }

    pub fn call_descr(&self, call: Value) -> &'a CallDescr {
        let Detail::Call(id) = self.trace[call].detail else { panic!("not a call") };
        &self.descrs[id]
    }

    pub fn object_id(&self, allocation: Value) -> NewId {
        let Detail::New(id) = self.trace[allocation].detail else { panic!("not an allocation") };
        id
    }

    /// The checked operation or the call that the current guard tests.
    pub fn tested_operation(&self) -> Value {
        let mut earlier = (0..self.at.index()).rev().map(Value::at);
        let tested =
            |&at: &Value| self.is_step(at) && self.trace[at].opcode != Opcode::GuardNotForced;
        earlier.find(tested).expect("the guard follows what it tests")
    }

    /// If the current guard tests a sum or a difference, and is the last to want one of its operands:
    /// that operand, and the other. The result can then overwrite it, to be undone if the guard fails.
    pub fn undoable_operand(&self, checked: Value) -> Option<(Value, Operand)> {
        // The undoing changes only a register, and a function may have stored the result already.
        let (&[a, b], None) = (self.trace.args(checked), self.cfg) else { return None };
        let orders = match self.trace[checked].opcode.unchecked()? {
            Opcode::IntAdd => &[(a, b), (b, a)][..],
            Opcode::IntSub => &[(a, b)][..],
            _ => return None,
        };
        let is_delivered =
            |value| self.usage.exit_inputs(self.at).any(|at| self.usage.exit_input(at) == value);
        let undoable = |&(old, other): &(Operand, Operand)| {
            let old = old.value().filter(|&old| !self.is_wanted(old) && is_delivered(old))?;
            let is_kept = other.value().is_none_or(|other| !self.usage.is_used_once(other));
            (is_kept && a != b && !is_delivered(checked)).then_some((old, other))
        };
        orders.iter().find_map(undoable)
    }

    /// The operands of a commutative operation, in the order that suits a two-address instruction:
    /// on the left what it can overwrite, and on the right a constant or a load.
    pub fn commuted(&self, left: Operand, right: Operand) -> (Operand, Operand) {
        let rank = |operand: Operand| match operand.value() {
            None => 3,
            Some(_) if self.foldable_load(operand).is_some() => 2,
            Some(value) => u8::from(self.lives_on(value)),
        };
        if rank(left) > rank(right) { (right, left) } else { (left, right) }
    }

    /// An operand with the same low `bytes` bytes, without the masks and casts that keep them.
    pub fn low_bytes(&self, mut operand: Operand, bytes: u32) -> Operand {
        let mask = u64::MAX >> (64 - 8 * bytes);
        let covers = |operand| self.integer(operand).is_some_and(|bits| bits as u64 & mask == mask);
        loop {
            operand = match self.sole_producer(operand) {
                Some((Opcode::IntAnd, &[value, kept])) if covers(kept) => value,
                Some((Opcode::IntSignext, &[value, kept]))
                    if self.integer(kept) >= Some(bytes.into()) =>
                {
                    value
                }
                Some((Opcode::IntTruncate | Opcode::IntExtend | Opcode::UintExtend, &[value]))
                    if bytes <= 4 =>
                {
                    value
                }
                _ => return operand,
            };
        }
    }

    /// The address of a load or store, with the arithmetic that feeds it folded in.
    pub fn access(&self, at: Value) -> Access {
        let (descr, args) = (self.memory_descr(at), self.trace.args(at));
        let (mut base, displacement) = self.without_constant_addend(args[0]);
        let (index, steps) = self.without_constant_addend(args[1]);
        let steps = steps.wrapping_add(self.integer(index).unwrap_or(0) as u64);
        let offset = descr.address(displacement, steps);
        let mut scale = u64::from(descr.scale);
        let mut index = (!index.is_constant() && scale != 0).then_some(index);
        if index.is_none()
            && let Some((Opcode::PtrAdd | Opcode::IntAdd, &[start, bytes])) =
                self.sole_producer(base)
            && !bytes.is_constant()
        {
            (base, index, scale) = (start, Some(bytes), 1);
        }
        if let Some((unscaled, factor)) = index.and_then(|index| self.small_multiple(index))
            && self.fills_word(unscaled)
            && scale == 1
        {
            (index, scale) = (Some(unscaled), factor);
        }
        Access { base, index, scale, offset }
    }

    /// An operand that is only there as 2, 4 or 8 times another.
    pub fn small_multiple(&self, operand: Operand) -> Option<(Operand, u64)> {
        let (opcode, &[value, by]) = self.sole_producer(operand)? else { return None };
        match (opcode, self.integer(by)?) {
            _ if value.is_constant() => None,
            (Opcode::IntLshift, count @ 1..=3) => Some((value, 1 << count)),
            (Opcode::IntMul, factor @ (2 | 4 | 8)) => Some((value, factor as u64)),
            _ => None,
        }
    }

    /// Whether arithmetic on an operand wraps as that on addresses does.
    fn fills_word(&self, operand: Operand) -> bool {
        self.trace.type_of(operand).bits() >= self.word().bits()
    }

    /// Splits a full-width operand into a value and a small constant that was added to it.
    fn without_constant_addend(&self, operand: Operand) -> (Operand, u64) {
        let split = || {
            let (opcode, &[value, addend]) = self.definition(operand)? else { return None };
            let addend = i64::from(i32::try_from(self.integer(addend)?).ok()?);
            let addend = match opcode {
                Opcode::IntAdd | Opcode::PtrAdd => addend,
                Opcode::IntSub => -addend,
                _ => return None,
            };
            // Where the sum has taken over from the value, folding would only keep both alive.
            let taken_over = self.is_wanted(operand.value()?) && !self.is_wanted(value.value()?);
            (!taken_over && self.fills_word(value)).then_some((value, addend as u64))
        };
        split().unwrap_or((operand, 0))
    }
}
