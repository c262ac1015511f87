//! Instruction selection, as far as it is the same for every target: guards, branches, calls and allocation.
//!
//! A target implements [`Select`] for its [`Selector`], and may give that more methods of its own.

mod branch;
mod call;
mod guard;
mod heap;

use holloway_ir::{Class as Effects, Opcode, Operand, Scalar, Type, Value};
use smallvec::SmallVec;

pub use self::guard::Test;
use crate::location::Class;
use crate::lower::Lowering;
use crate::mir::{Arg, Constraint, Source, Var};
use crate::op::Op;
use crate::target::Target;

pub const INT: Constraint = Constraint::register(Class::Int);
pub const FLOAT: Constraint = Constraint::register(Class::Float);

pub struct Selector<'a, 't, T: Target> {
    pub target: &'a T,
    pub cx: &'a mut Lowering<'t, Op<T>>,
}

/// A condition that a branch tests by itself, and the operands that it reads to do so.
pub type Fused<Cond> = (Cond, SmallVec<[Arg; 2]>);

/// The instructions that a target chooses by itself.
///
/// Whatever gives a condition has just set the flags for it.
pub trait Select {
    type Cond;

    /// A pure or a checked operation that is not a comparison.
    fn value(&mut self, at: Value);
    fn load(&mut self, at: Value);
    fn store(&mut self, at: Value);
    /// `read_timestamp`.
    fn timestamp(&mut self, out: Var);
    /// Adds 1 to the 64 bits at an address.
    fn increment(&mut self, counter: Source);

    /// The condition that a comparison, of integers or of floats, is true.
    fn comparison(&mut self, opcode: Opcode, a: Operand, b: Operand) -> Self::Cond;
    /// The condition that an integer or a reference is not 0.
    fn nonzero(&mut self, operand: Operand) -> Self::Cond;
    /// The condition that an integer comparison is true of values as wide as `ty`.
    fn compare_values(&mut self, opcode: Opcode, ty: Type, a: Source, b: Source) -> Self::Cond;
    /// The condition that the pointer at an offset from `base` is `expected`.
    fn field_equals(&mut self, base: Source, offset: i32, expected: Source) -> Self::Cond;
    /// The condition that the pointer at an offset from `base` has one of some low bits set.
    fn field_has(&mut self, base: Source, offset: i32, bits: u32) -> Self::Cond;
    /// The condition that the checked operation just before has left, if it overflowed.
    fn overflow(&mut self, checked: Value) -> Self::Cond;
    /// Writes 1 if the condition holds, and else 0.
    fn set(&mut self, at: Value, cond: Self::Cond);

    /// The condition that a test is true, if a branch can make that test.
    fn fused(&mut self, _: Test) -> Option<Fused<Self::Cond>> {
        None
    }
    /// Makes the exit of a `guard_no_overflow`, if there is a better one than a branch.
    fn leave_undoing(&mut self, _checked: Value, _overflow: Self::Cond) -> bool {
        false
    }
    /// Makes the exit of a `guard_nonnull_class`.
    fn leave_unless_instance(&mut self, object: Source, class: Source);

    /// The registers from which such an integer can be extended.
    fn narrow_registers(_: Scalar) -> Constraint {
        INT
    }
    /// Extends the low part of an operand, as `scalar` says, to the whole of `out`.
    fn extend(&mut self, scalar: Scalar, out: Var, operand: Operand);
    /// Moves a single's bits to the low half of a word, from where its own register had them.
    fn lower_single(&mut self, bits: Source) -> Source {
        bits
    }
    /// The high half of an integer that is wider than a word.
    fn high_word(&mut self, _: Operand) -> Source {
        unreachable!("every integer fits in a word")
    }
    /// The sum of two words.
    fn add_words(&mut self, out: Var, left: Source, right: Source);
    /// The difference of two words.
    fn subtract_words(&mut self, out: Var, left: Source, right: Source);
    /// Loads an integer or a reference.
    fn load_field(&mut self, scalar: Scalar, out: Var, base: Source, offset: i32);
    /// Stores an integer or a reference.
    fn store_field(&mut self, scalar: Scalar, value: Source, base: Source, offset: i32);

    /// A `cond_call_gc_wb` or a `cond_call_gc_wb_array`. There is a nursery.
    fn card_barrier(&mut self, at: Value);
    /// Clears some bytes, unless a call would be better.
    fn clear_inline(&mut self, base: Source, offset: i32, bytes: u32) -> bool;
    /// Copies some bytes between ranges that may overlap, unless a call would be better.
    fn copy_inline(&mut self, to: Source, from: Source, bytes: u32) -> bool;
    /// Clears any count of bytes, if the processor can do that without a call.
    fn clear_any(&mut self, _start: Source, _bytes: Source) -> bool {
        false
    }
    /// The same, for a copy.
    fn copy_any(&mut self, _to: Source, _from: Source, _bytes: Source) -> bool {
        false
    }
}

impl<T: Target> Selector<'_, '_, T>
where
    Self: Select<Cond = T::Cond>,
{
    /// Chooses instructions for one operation, which is no marker, and is control flow only if it has edges.
    pub fn select(&mut self, at: Value) {
        let opcode = self.cx.trace[at].opcode;
        match opcode.class() {
            Effects::Allocate => self.allocation(at),
            Effects::Pure if opcode.is_comparison() => {
                let cond = self.condition(at.into());
                self.set(at, cond);
            }
            Effects::Pure | Effects::Checked => self.value(at),
            Effects::Guard => self.guard(at),
            Effects::Load => self.load(at),
            Effects::Store => self.store(at),
            Effects::Call => self.call(at),
            Effects::Effect => self.effect(at),
            Effects::Control => self.terminator(at),
            Effects::Marker => unreachable!("{} is not selected", opcode.name()),
        }
    }

    fn effect(&mut self, at: Value) {
        let args = self.cx.trace.args(at);
        match self.cx.trace[at].opcode {
            Opcode::CopyMemory => self.copy_memory(args[0], args[1], args[2]),
            Opcode::ZeroArray => self.clear(args[0], args[1], args[2]),
            Opcode::Barrier | Opcode::BarrierArray | Opcode::BarrierRange => self.barrier(at),
            Opcode::ReadTimestamp => self.timestamp(at.into()),
            Opcode::IncrementDebugCounter => {
                let counter = self.pointer(args[0]);
                self.increment(counter);
            }
            opcode => unreachable!("{} is not an effect", opcode.name()),
        }
    }

    pub fn ty(&self, operand: Operand) -> Type {
        self.cx.trace.type_of(operand)
    }

    /// Appends one of the target's own instructions.
    pub fn emit(&mut self, op: impl Into<T::Own>, args: &[Arg]) {
        self.cx.emit(Op::Own(op.into()), args);
    }

    /// A new variable, which `make` writes.
    pub fn temporary(&mut self, make: impl FnOnce(&mut Self, Var)) -> Source {
        let var = self.cx.new_var();
        make(self, var);
        var.into()
    }

    /// Gives `out` the bits of `input`.
    pub fn copy(&mut self, out: Var, to: Class, input: Source, from: Class) {
        let register = Constraint::register(to);
        if to == from {
            return self.cx.emit(Op::Nothing, &overwriting(register, out, input));
        }
        let args = [Arg::write(out, register), Arg::read(input, Constraint::anywhere(from))];
        self.cx.emit(Op::Copy, &args);
    }

    /// The bits of a float, in the low part of an integer.
    fn float_bits(&mut self, float: Operand) -> Source {
        if let Some(constant) = self.cx.trace.constant(float) {
            return Source::Const(constant.bits());
        }
        let held = self.cx.source(float);
        if self.ty(float) == Type::F64 && T::REGISTERS.wide_integers == Class::Float {
            return held;
        }
        let bits = self.temporary(|s, bits| s.copy(bits, Class::Int, held, Class::Float));
        if self.ty(float) == Type::F32 { self.lower_single(bits) } else { bits }
    }

    /// An integer as `scalar`, extended to a whole word.
    pub fn extended(&mut self, scalar: Scalar, operand: Operand) -> Source {
        let word = T::LAYOUT.pointer_size;
        match self.cx.source(operand) {
            Source::Const(bits) => Source::Const(scalar.extend(bits)),
            whole if scalar.size(word) >= word && self.cx.class(operand) == Class::Int => whole,
            _ => self.temporary(|s, out| s.extend(scalar, out, operand)),
        }
    }

    /// An integer of either width, sign-extended or cut to a whole word.
    pub fn widened(&mut self, operand: Operand) -> Source {
        self.extended(self.ty(operand).into(), operand)
    }

    /// An address, which may be given as a 64-bit integer.
    pub fn pointer(&mut self, operand: Operand) -> Source {
        self.widened(operand)
    }

    /// The integer or reference at an offset from `base`.
    pub fn field(&mut self, scalar: Scalar, base: Source, offset: i32) -> Source {
        self.temporary(|s, out| s.load_field(scalar, out, base, offset))
    }
}

/// The first two operands of a two-address instruction.
pub fn overwriting(register: Constraint, out: Var, input: Source) -> [Arg; 2] {
    [Arg::write(out, register).reusing(1), Arg::read(input, register)]
}
