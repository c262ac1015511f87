//! Starts a bridge with the work that its guard deferred, and with what is known at that guard.

use holloway_ir::Opcode::{self, *};
use holloway_ir::{Class, Const, Detail, Kind, Operand, Target, Trace, Type, Value};
use smallvec::SmallVec;

use crate::Optimised;
use crate::history::{Field, Window};
use crate::location::split_offset;
use crate::mapping::{Mapping, Operands, exit_of};
use crate::range::{Range, Width, shifted};

/// How many operations deep a failed condition is computed again from the bridge's inputs.
const DEPTH: u32 = 3;
/// How many of the newest windows are matched against the inputs.
const MAX_WINDOWS: usize = 64;
/// How many of the newest fields are.
const MAX_FIELDS: usize = 256;

pub(crate) fn open(parent: &Optimised, guard: Value) -> (Trace, Vec<Operand>) {
    let trace = &parent.trace;
    let exit = exit_of(trace, guard);
    let plan = trace.exit_plan(exit);
    let mut bridge = Bridge { parent, guard, out: Trace::default(), mapping: Mapping::new(trace) };
    (bridge.out.speculative, bridge.out.target) = (trace.speculative, Target::Entry);
    for &input in &plan.inputs {
        let image = bridge.out.input(trace.type_of(input.into()));
        bridge.mapping.bind(input, image.into());
    }
    // An allocation may collect, so none may come between the stores of a tag and its payload.
    for has_value in [true, false] {
        let steps = plan.steps.iter().filter(|&&step| trace[step].ty.is_some() == has_value);
        steps.for_each(|&step| bridge.copy(step));
    }
    bridge.out.provenance = trace[guard].provenance;
    for &input in &plan.inputs {
        let (image, range) = (bridge.operand(input), bridge.range(input));
        bridge.assume_value(image, bridge.origin(input), range);
    }
    bridge.assume_fields(&plan.inputs);
    bridge.assume_windows(&plan.inputs);
    bridge.assume_failure();
    let values = trace.exit_values(exit).map(|value| bridge.operand(value)).collect();
    (bridge.out, values)
}

struct Bridge<'p> {
    parent: &'p Optimised,
    guard: Value,
    out: Trace,
    mapping: Mapping<'p>,
}

impl Bridge<'_> {
    fn operand(&mut self, operand: impl Into<Operand>) -> Operand {
        self.mapping.operand(&mut self.out, operand.into())
    }

    fn copy(&mut self, at: Value) {
        let (trace, op) = (&self.parent.trace, self.parent.trace[at]);
        let args: Operands = trace.args(at).iter().map(|&arg| self.operand(arg)).collect();
        let image = self.out.push_copy(op, &args, op.detail);
        self.mapping.bind(at, image.into());
    }

    fn with(&mut self, opcode: Opcode, a: Operand, number: i64) -> Operand {
        let ty = self.out.type_of(a);
        let b = self.out.intern(Const::int(ty, number));
        let ty = if opcode.is_comparison() { Type::I64 } else { ty };
        self.out.push(opcode, Some(ty), &[a, b], Detail::None).into()
    }

    fn offset(&mut self, base: Operand, offset: i64) -> Operand {
        if offset == 0 { base } else { self.with(IntAdd, base, offset) }
    }

    fn assume(&mut self, opcode: Opcode, a: Operand, b: Operand) {
        let flag = self.out.push(opcode, Some(Type::I64), &[a, b], Detail::None);
        self.out.push(AssumeTrue, None, &[flag.into()], Detail::None);
    }

    fn assume_with(&mut self, opcode: Opcode, a: Operand, number: i64) {
        let flag = self.with(opcode, a, number);
        self.out.push(AssumeTrue, None, &[flag], Detail::None);
    }

    /// The name that a value had when the history was written.
    fn origin(&self, value: Value) -> Value {
        self.parent.origins[value.index()]
    }

    fn range(&self, value: Value) -> Range {
        let Optimised { trace, history, .. } = self.parent;
        let width = Width::of(trace.type_of(value.into()));
        let recorded = |value| history.range_at(self.origin(value), self.origin(self.guard));
        let own = recorded(value).unwrap_or(Range::full(width));
        let (base, offset) = split_offset(trace, value.into());
        let shift = |base| shifted(&base, offset);
        base.value().and_then(recorded).and_then(|base| shift(base).meet(&own)).unwrap_or(own)
    }

    /// States of `image` what was known of the value that the history calls `origin`.
    fn assume_value(&mut self, image: Operand, origin: Value, range: Range) {
        let address = self.parent.history.address_at(origin, self.origin(self.guard));
        match (self.out.type_of(image).kind(), address) {
            (Kind::Int, _) if !range.is_full() => self.assume_range(image, range),
            (Kind::Ref, Some(address)) => self.assume_with(PtrEq, image, address as i64),
            (Kind::Ref, _) if range.truth() == Some(true) => self.assume_with(PtrNe, image, 0),
            _ => {}
        }
    }

    /// States the classes of the inputs, and what is known of their immutable fields.
    fn assume_fields(&mut self, inputs: &[Value]) {
        let (history, now) = (&self.parent.history, self.origin(self.guard));
        for (object, field) in history.fields_at(now).take(MAX_FIELDS) {
            let Some(&input) = inputs.iter().find(|&&input| self.origin(input) == object) else {
                continue;
            };
            let object = self.operand(input);
            match field {
                Field::Class(class) => {
                    let args = [object, self.out.intern(class)];
                    self.out.push(AssumeClass, None, &args, Detail::None);
                }
                Field::Loaded { descr, index, ty, loaded } => {
                    let range = history.range_at(loaded, now);
                    if range.is_some() || history.address_at(loaded, now).is_some() {
                        let args = [object, self.out.intern(index)];
                        let again = self.out.push(Load, Some(ty), &args, Detail::Memory(descr));
                        let range = range.unwrap_or(Range::full(Width::of(ty)));
                        self.assume_value(again.into(), loaded, range);
                    }
                }
            }
        }
    }

    /// States each part of a range that the parts before it do not imply.
    fn assume_range(&mut self, image: Operand, range: Range) {
        let mut stated = Range::full(range.width());
        for (signed, at_least, at_most) in [(true, IntGe, IntLe), (false, UintGe, UintLe)] {
            let ((min, max), old) = (range.bounds(signed), stated.bounds(signed));
            if min > old.0 && max < old.1 && min == 0 {
                self.assume_with(UintLe, image, max as i64);
            } else {
                for (needed, opcode, bound) in
                    [(min > old.0, at_least, min), (max < old.1, at_most, max)]
                {
                    if needed {
                        self.assume_with(opcode, image, bound as i64);
                    }
                }
            }
            stated = stated
                .draft()
                .between(signed, (min, max))
                .settle()
                .expect("it holds all of the range");
        }
        if stated.bits() != range.bits() {
            let known = self.with(IntAnd, image, range.bits().known() as i64);
            self.assume_with(IntEq, known, range.bits().ones as i64);
        }
    }

    /// States the newest window of each pair of inputs.
    fn assume_windows(&mut self, inputs: &[Value]) {
        let parent = self.parent;
        let mut stated: SmallVec<[(Value, Value); 4]> = SmallVec::new();
        for window in parent.history.windows_at(self.origin(self.guard)).take(MAX_WINDOWS) {
            let offset_from = |input: Value, wanted: Operand| {
                let (base, offset) = split_offset(&parent.trace, input.into());
                let is = |value| Operand::from(parent.origins[Value::index(value)]) == wanted;
                if is(input) { Some(0) } else { base.value().is_some_and(is).then_some(offset) }
            };
            let Some(&limit) =
                inputs.iter().find(|&&input| offset_from(input, window.limit) == Some(0))
            else {
                continue;
            };
            for &index in inputs {
                if let Some(offset) = offset_from(index, window.base)
                    && offset.unsigned_abs() < Window::REACH
                    && !stated.contains(&(index, limit))
                {
                    stated.push((index, limit));
                    self.assume_window(index, limit, window.low - offset, window.high - offset);
                }
            }
        }
    }

    fn assume_window(&mut self, base: Value, limit: Value, low: i64, high: i64) {
        let (base, limit) = (self.operand(base), self.operand(limit));
        if high > low {
            self.assume_with(UintGt, limit, high - low);
        }
        let (first, lowered) = (self.offset(base, low), self.offset(limit, low - high));
        self.assume(UintLt, first, lowered);
    }

    fn assume_failure(&mut self) {
        let trace = &self.parent.trace;
        let (opcode, args) = (trace[self.guard].opcode, trace.args(self.guard));
        let is_simple =
            matches!(opcode, GuardTrue | GuardFalse | GuardValue | GuardNonnull | GuardIsnull);
        if !is_simple || !args.iter().all(|&arg| self.is_available(arg, DEPTH)) {
            return;
        }
        let args: Operands = args.iter().map(|&arg| self.recompute(arg)).collect();
        match (opcode, self.out.type_of(args[0]).kind()) {
            (GuardTrue, _) => _ = self.out.push(AssumeFalse, None, &args, Detail::None),
            (GuardFalse, _) => _ = self.out.push(AssumeTrue, None, &args, Detail::None),
            (GuardNonnull, _) => self.assume_with(PtrEq, args[0], 0),
            (GuardIsnull, _) => self.assume_with(PtrNe, args[0], 0),
            (_, Kind::Int) => self.assume(IntNe, args[0], args[1]),
            (_, Kind::Ref) => self.assume(PtrNe, args[0], args[1]),
            // Floats with different bits may still be equal.
            (_, Kind::Float) => {}
        }
    }

    /// Whether the bridge has this operand, or can compute it.
    fn is_available(&self, operand: Operand, depth: u32) -> bool {
        let trace = &self.parent.trace;
        operand.value().is_none_or(|value| {
            self.mapping.image(value).is_some()
                || (depth > 0
                    && trace[value].opcode.class() == Class::Pure
                    && trace.args(value).iter().all(|&arg| self.is_available(arg, depth - 1)))
        })
    }

    fn recompute(&mut self, operand: Operand) -> Operand {
        if let Some(value) = operand.value().filter(|&value| self.mapping.image(value).is_none()) {
            for &arg in self.parent.trace.args(value) {
                self.recompute(arg);
            }
            self.copy(value);
        }
        self.operand(operand)
    }
}
