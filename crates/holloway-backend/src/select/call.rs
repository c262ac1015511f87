//! Calls.

use holloway_ir::{Abi, CallDescr, Opcode, Operand, Scalar, Value};
use smallvec::SmallVec;

use super::{INT, Select, Selector};
use crate::EntryId;
use crate::convention::Argument;
use crate::location::{Class, Loc, Reg, RegSet};
use crate::mir::{Arg, Constraint, Safepoint, Source, Var};
use crate::op::Op;
use crate::target::{Condition, Target};

type Args = SmallVec<[Arg; 12]>;

fn anywhere(source: Source, class: Class, prefers: Option<Reg>) -> Arg {
    Arg { prefers, ..Arg::read(source, Constraint::anywhere(class)) }
}

/// Adds the callee and the arguments, and gives the count of those that go on the stack.
fn pass<T: Target>(args: &mut Args, abi: Abi, callee: Source, passed: &[(Source, Class)]) -> u32 {
    let mut places = T::CONVENTION.arguments(abi);
    args.push(anywhere(callee, Class::Int, Some(T::CONVENTION.callee)));
    args.extend(passed.iter().map(|&(source, class)| match places.next(class) {
        Argument::Reg(reg) => anywhere(source, class, Some(reg)),
        Argument::Stack(_) => anywhere(source, class, None),
    }));
    places.stack_words
}

impl<T: Target> Selector<'_, '_, T>
where
    Self: Select<Cond = T::Cond>,
{
    /// Where a C function leaves its result.
    pub fn returned(class: Class) -> Constraint {
        Constraint::fixed(class, T::CONVENTION.result(class))
    }

    pub(super) fn call(&mut self, at: Value) {
        let (descr, operands) = (self.cx.call_descr(at), self.cx.trace.args(at));
        match self.cx.trace[at].opcode {
            Opcode::Call if descr.abi == Abi::Compiled => self.compiled_call(at, operands),
            Opcode::Call => self.plain_call(at, descr, operands),
            _ => self.conditional_call(at, descr, operands[0], &operands[1..]),
        }
    }

    /// Calls a C function of the back end's own, which may give a float.
    pub fn call_helper(&mut self, address: u64, passed: &[(Source, Class)], out: Option<Var>) {
        self.call_function(address, passed, out.map(|out| (out, Scalar::F64)), Safepoint::None);
    }

    /// Calls a C function whose result needs no extension.
    pub fn call_function(
        &mut self,
        address: u64,
        passed: &[(Source, Class)],
        out: Option<(Var, Scalar)>,
        safepoint: Safepoint,
    ) {
        let written = |(var, scalar)| Arg::write(var, Self::returned(T::class_of(scalar)));
        let mut args: Args = out.map(written).into_iter().collect();
        let words = pass::<T>(&mut args, Abi::C, Source::Const(address), passed);
        self.cx.reserve_call_words(words);
        let result = out.map(|(_, scalar)| scalar);
        let call = Op::Call { abi: Abi::C, result, words, can_force: false };
        self.cx.emit_call(call, &args, T::REGISTERS.volatile, safepoint);
    }

    fn compiled_call(&mut self, at: Value, operands: &[Operand]) {
        let trace = self.cx.trace;
        let types = trace.outputs(at).map(|output| trace.type_of(output.into()));
        let results: SmallVec<[(Value, Loc); 8]> =
            trace.outputs(at).zip(T::REGISTERS.passing(types)).collect();
        let mut args = Args::new();
        for &(output, loc) in results.iter().filter(|(output, _)| self.cx.is_wanted(*output)) {
            let fixed = loc.reg().map(|reg| Constraint::fixed(self.cx.class(output), reg));
            args.extend(fixed.map(|fixed| Arg::write(output.into(), fixed)));
        }
        let places =
            T::REGISTERS.passing(operands[1..].iter().map(|&operand| trace.type_of(operand)));
        for (&operand, loc) in operands[1..].iter().zip(places) {
            args.push(anywhere(self.cx.source(operand), self.cx.class(operand), loc.reg()));
        }
        let call = Op::CallCompiled {
            entry: EntryId(self.cx.integer(operands[0]).expect("an entry is a constant") as u32),
            checks_depth: self.cx.checks_depth(),
            can_force: self.cx.can_be_forced(),
        };
        self.cx.emit_call(call, &args, RegSet::ALL, Safepoint::Compiled);
        for (output, loc) in results {
            if let (Loc::Data(word), true) = (loc, self.cx.is_wanted(output)) {
                let out = Arg::write(output.into(), Constraint::register(self.cx.class(output)));
                self.cx.emit(Op::Transferred(word), &[out]);
            }
        }
    }

    /// Extends the arguments as C wants them, and passes them.
    fn arguments(&mut self, args: &mut Args, descr: &CallDescr, operands: &[Operand]) -> u32 {
        let mut passed: SmallVec<[(Source, Class); 12]> = SmallVec::new();
        let mut places = T::CONVENTION.arguments(descr.abi);
        for (&scalar, &operand) in descr.params.iter().zip(&operands[1..]) {
            let class = self.cx.class(operand);
            let is_on_stack = matches!(places.next(class), Argument::Stack(_));
            passed.push(match class {
                // There it is in the low half of its word.
                _ if is_on_stack && scalar == Scalar::F32 && T::REGISTERS.singles_are_high => {
                    let bits = self.float_bits(operand);
                    (self.temporary(|s, low| s.copy(low, class, bits, Class::Int)), class)
                }
                // There it takes no more room than a pointer.
                _ if is_on_stack && scalar == Scalar::F32 && T::LAYOUT.pointer_size == 4 => {
                    (self.float_bits(operand), Class::Int)
                }
                _ if T::class_of(scalar) == Class::Int && descr.abi != Abi::Packed => {
                    (self.extended(scalar, operand), Class::Int)
                }
                _ => (self.cx.source(operand), class),
            });
        }
        pass::<T>(args, descr.abi, self.pointer(operands[0]), &passed)
    }

    fn plain_call(&mut self, at: Value, descr: &CallDescr, operands: &[Operand]) {
        let mut outputs = self.cx.trace.outputs(at);
        let mut args = Args::new();
        let mut narrow: SmallVec<[(Scalar, Var, Value); 2]> = SmallVec::new();
        let mut receive = |s: &mut Self, scalar: Scalar, reg: Reg, needs_extension: bool| {
            let (output, class) = (outputs.next().expect("it has an output"), T::class_of(scalar));
            let mut var = Var::from(output);
            let is_short = 8 * scalar.size(8) < s.ty(output.into()).bits();
            if (needs_extension && is_short) || class != s.cx.class(output) {
                var = s.cx.new_var();
                narrow.push((scalar, var, output));
            }
            Arg::write(var, Constraint::fixed(class, reg))
        };
        let (result, mut result_words) = (descr.results.first().copied(), 0);
        if descr.abi == Abi::Packed {
            args.push(Arg::write(at.into(), Self::returned(Class::Int)));
            result_words = descr.results.len() as u32;
        } else if let Some(scalar) = result {
            // Where no float is passed in a register, one comes back by way of the frame.
            result_words = T::CONVENTION.arguments[Class::Float as usize].is_empty().into();
            args.push(receive(self, scalar, T::CONVENTION.result(T::class_of(scalar)), true));
        }
        if descr.abi == Abi::CErrno {
            args.push(receive(self, Scalar::I32, T::CONVENTION.errno, false));
        }
        let words = self.arguments(&mut args, descr, operands).max(result_words);
        self.cx.reserve_call_words(words);
        let call = Op::Call { abi: descr.abi, result, words, can_force: self.cx.can_be_forced() };
        self.cx.emit_call(call, &args, T::REGISTERS.volatile, self.cx.call_safepoint());

        for (scalar, raw, output) in narrow {
            let out = Arg::write(output.into(), Constraint::register(self.cx.class(output)));
            self.cx.emit(
                Op::Extend(scalar),
                &[out, Arg::read(raw, Self::narrow_registers(scalar).or_slot())],
            );
        }
        // Only a packed call has outputs left.
        for ((word, &scalar), output) in (0..).zip(&descr.results).zip(outputs) {
            if self.cx.is_wanted(output) {
                let out = Arg::write(output.into(), Constraint::register(self.cx.class(output)));
                self.cx.emit(Op::CallResult(word, scalar), &[out]);
            }
        }
    }

    fn conditional_call(
        &mut self,
        at: Value,
        descr: &CallDescr,
        tested: Operand,
        operands: &[Operand],
    ) {
        let mut args = Args::new();
        let mut result = |out: Var, if_skipped: Source, place: Constraint| {
            let reused = args.len() as u8 + 1;
            args.extend([Arg::write(out, place).reusing(reused), Arg::read(if_skipped, place)]);
        };
        if let Some(output) = self.cx.trace.outputs(at).next() {
            result(
                output.into(),
                self.cx.source(tested),
                Constraint::register(self.cx.class(output)),
            );
        }
        let panicked = descr.abi == Abi::Packed && self.cx.is_wanted(at);
        if panicked {
            result(at.into(), Source::Const(0), INT);
        }
        self.arguments(&mut args, descr, operands);
        let (nonzero, value) = (self.condition(tested), descr.outputs().next());
        let cond = if value.is_some() { nonzero.negated() } else { nonzero };
        let can_force = self.cx.can_be_forced();
        let call = Op::CallIf { cond, abi: descr.abi, value, panicked, can_force };
        self.cx.emit_call(call, &args, RegSet::EMPTY, self.cx.call_safepoint());
    }
}
