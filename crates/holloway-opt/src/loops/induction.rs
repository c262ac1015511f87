//! Recognises a counted loop: all that it carries moves in even steps, and one guard can end it.

use holloway_ir::{Class, Kind, Opcode, Operand, Trace, Value};

use super::invariants::{Invariants, Role};
use super::{end_of, is_interruption, writes_new_object};
use crate::location::{Location, memory_descr};
use crate::range::{Extension, Orders, Range, Width};
use crate::simplify::{Builder, Comparison};

/// An input, or a cell at an invariant address, that grows by an invariant step in each iteration.
#[derive(Clone, Debug)]
pub(super) struct Variable {
    /// The input, or the load of the cell.
    pub start: Value,
    /// Its value for the next iteration.
    pub next: Operand,
    /// The step, if it is a constant.
    pub step: Option<i64>,
    /// The bits in which it counts, and what fills the rest.
    pub extension: Extension,
}

/// The condition on which the loop goes on.
#[derive(Clone, Copy, Debug)]
pub(super) enum Condition {
    /// `counter != limit`, where the step is odd.
    Differs,
    /// The counter has not reached the limit or, if `inclusive`, has not passed it.
    Approaches { signed: bool, inclusive: bool },
}

/// The one guard that can fail after the first iteration.
#[derive(Clone, Debug)]
pub(super) struct Test {
    pub guard: Value,
    pub condition: Condition,
    pub counter: Operand,
    pub limit: Operand,
    pub step: i64,
    /// How the counter wraps.
    pub extension: Extension,
    /// Whether the counter is a narrow input, which may hold anything in the first iteration.
    pub starts_wild: bool,
}

#[derive(Clone, Debug)]
pub(super) struct Counted {
    pub variables: Vec<Variable>,
    pub test: Test,
    /// Whether the first iteration must pass the test and run to its end before the skip.
    pub runs_first: bool,
}

/// A value whose low `bits` are those of a variable plus an invariant.
#[derive(Clone, Copy)]
struct Affine {
    variable: Value,
    bits: Width,
    /// The invariant, if it is a constant.
    offset: Option<i64>,
    /// Whether the other bits repeat the sign or are zero, if either is known.
    signed: Option<bool>,
}

impl Affine {
    fn extended(self, Extension { from, signed }: Extension) -> Affine {
        if from <= self.bits {
            return Affine { bits: from, signed: Some(signed), ..self };
        }
        // Zeros stay under any extension, and copies of the sign under a signed one.
        Affine { signed: self.signed.filter(|&was_signed| signed || !was_signed), ..self }
    }

    /// How the low bits give the whole of a value of this width, if they do.
    fn extension(self, width: Width) -> Option<Extension> {
        let signed = if self.bits == width { Some(false) } else { self.signed };
        Some(Extension { from: self.bits, signed: signed? })
    }
}

struct Analysis<'b> {
    body: &'b Trace,
    invariants: &'b Invariants,
    /// Holds the body, and the facts at its end.
    builder: &'b Builder<'b>,
    forms: Vec<Option<Affine>>,
}

impl Counted {
    pub fn find(body: &Trace, invariants: &Invariants, builder: &Builder) -> Option<Counted> {
        let guard = only_varying_guard(body, invariants, builder)?;
        let mut analysis = Analysis { body, invariants, builder, forms: Vec::new() };
        for at in body.values() {
            analysis.forms.push(analysis.form(at));
        }
        let (variables, settles) = analysis.variables()?;
        let test = analysis.test(guard, &variables)?;
        let has_tail = analysis.has_tail(guard, &variables)?;
        Some(Counted { variables, test, runs_first: settles || has_tail })
    }
}

/// The guard that can end the loop, if there is just one and the body's effects can be skipped.
fn only_varying_guard(body: &Trace, invariants: &Invariants, builder: &Builder) -> Option<Value> {
    let mut found = None;
    for at in body.values().filter(|&at| !body[at].deferred) {
        let has_fixed_address =
            || body.args(at)[..2].iter().all(|&arg| is_invariant(invariants, arg));
        let allowed = match body[at].opcode.class() {
            // A private object dies with its iteration.
            _ if writes_new_object(body, at) => true,
            Class::Allocate => builder.is_private(at.into()),
            Class::Call | Class::Effect => false,
            Class::Guard if is_interruption(body[at].opcode) => true,
            Class::Load => invariants.role(at) != Role::Unknown && has_fixed_address(),
            Class::Store => has_fixed_address(),
            Class::Guard => invariants.is_established(body, at) || found.replace(at).is_none(),
            _ => true,
        };
        if !allowed {
            return None;
        }
    }
    found
}

fn is_invariant(invariants: &Invariants, operand: Operand) -> bool {
    operand.value().is_none_or(|value| invariants.role(value) == Role::Invariant)
}

impl Analysis<'_> {
    fn affine(&self, operand: Operand) -> Option<Affine> {
        self.forms[operand.value()?.index()]
    }

    fn width(&self, operand: Operand) -> Width {
        Width::of(self.body.type_of(operand))
    }

    fn location(&self, access: Value) -> Location {
        Location::of_access(self.body, self.builder.context.descrs, access)
    }

    fn stores(&self) -> impl DoubleEndedIterator<Item = Value> {
        self.body
            .values()
            .filter(|&at| self.body[at].opcode == Opcode::Store && !self.body[at].deferred)
            .filter(|&at| !writes_new_object(self.body, at))
    }

    fn form(&self, at: Value) -> Option<Affine> {
        use Opcode::*;
        let (body, op, args) = (self.body, self.body[at], self.body.args(at));
        if op.ty?.kind() != Kind::Int || is_invariant(self.invariants, at.into()) {
            return None;
        }
        let number = |operand| body.constant(operand).map(|constant| constant.signed());
        let plus = |moving, fixed, sign: i64| {
            let form = self.affine(moving).filter(|_| is_invariant(self.invariants, fixed))?;
            let sum = |(offset, step): (i64, i64)| offset.wrapping_add(step.wrapping_mul(sign));
            Some(Affine { offset: form.offset.zip(number(fixed)).map(sum), signed: None, ..form })
        };
        let extended =
            |from, signed| Some(self.affine(args[0])?.extended(Extension { from, signed }));
        let itself =
            Affine { variable: at, bits: self.width(at.into()), offset: Some(0), signed: None };
        match op.opcode.unchecked().unwrap_or(op.opcode) {
            Input => Some(itself),
            Load => {
                let descr = &self.builder.context.descrs[memory_descr(body, at)];
                Some(itself.extended(Extension::of(descr.scalar)?))
            }
            IntAdd => plus(args[0], args[1], 1).or_else(|| plus(args[1], args[0], 1)),
            IntSub => plus(args[0], args[1], -1),
            IntAnd => extended(Width::of_mask(body.constant(args[1])?.unsigned())?, false),
            IntSignext => extended(Width::new(8 * number(args[1])? as u32), true),
            IntTruncate | IntExtend => extended(Width::new(32), true),
            UintExtend => extended(Width::new(32), false),
            _ => None,
        }
    }

    /// The variables, and whether anything carried settles only in the first iteration.
    fn variables(&self) -> Option<(Vec<Variable>, bool)> {
        let body = self.body;
        let (mut variables, mut settles) = (Vec::new(), false);
        for &start in &self.invariants.carried {
            if self.invariants.role(start) == Role::Invariant {
                continue;
            }
            let is_input = body[start].opcode == Opcode::Input;
            let next = if is_input {
                body.args(end_of(body))[start.index()]
            } else {
                let cell = self.location(start);
                body.args(self.stores().rfind(|&store| self.location(store).bytes == cell.bytes)?)
                    [2]
            };
            if is_invariant(self.invariants, next) {
                settles = true;
                continue;
            }
            let form = self.affine(next).filter(|form| form.variable == start)?;
            let (own, width) = (self.affine(start.into())?, self.width(start.into()));
            let extension = match is_input {
                true => form.extension(width)?,
                false => own.extension(width).filter(|_| form.bits == own.bits)?,
            };
            settles |= is_input && extension.from < width;
            let step = form.offset.map(|step| extension.from.signed(step as u64));
            variables.push(Variable { start, next, step, extension });
        }
        Some((variables, settles))
    }

    /// Whether an iteration does more than compute after the test. Gives nothing if what it does
    /// there cannot be skipped.
    fn has_tail(&self, guard: Value, variables: &[Variable]) -> Option<bool> {
        let body = self.body;
        let is_variable = |store| {
            let mut cells =
                variables.iter().filter(|variable| body[variable.start].opcode == Opcode::Load);
            cells.any(|cell| self.location(cell.start).bytes == self.location(store).bytes)
        };
        let mut stores = self.stores().filter(|&store| store > guard);
        if !stores
            .all(|store| is_invariant(self.invariants, body.args(store)[2]) || is_variable(store))
        {
            return None;
        }
        let counts = |&at: &Value| {
            !body[at].deferred
                && body[at].opcode != Opcode::GuardNoPoll
                && !writes_new_object(body, at)
        };
        let mut tail = body.values().skip(guard.index() + 1).filter(counts);
        Some(
            tail.any(|at| {
                matches!(body[at].opcode.class(), Class::Guard | Class::Load | Class::Store)
            }),
        )
    }

    fn test(&self, guard: Value, variables: &[Variable]) -> Option<Test> {
        let claim = self.builder.condition(self.body[guard].opcode, self.body.args(guard))?;
        let Comparison { orders, a: counter, b: limit } =
            if is_invariant(self.invariants, claim.a) { claim.swapped() } else { claim };
        let form = self.affine(counter).filter(|_| is_invariant(self.invariants, limit))?;
        let variable = variables.iter().find(|variable| variable.start == form.variable)?;
        let width = self.width(counter);
        let starts_wild = form.bits > variable.extension.from;
        let extension = match starts_wild {
            true => Some(variable.extension).filter(|_| counter == variable.start.into())?,
            false => form.extension(width)?,
        };
        let step = extension.from.signed(variable.step? as u64);
        let (domain, limits) = (Range::of_extension(width, extension), self.builder.range(limit));
        let condition = if orders == Orders::NE {
            // An odd step visits every value, so the counter meets any limit that it can hold.
            (step % 2 != 0 && limits.is_within(&domain)).then_some(Condition::Differs)?
        } else {
            let rising = if step < 0 { orders.swapped() } else { orders };
            let signed = rising.is_ordering(true);
            let inclusive = rising == Orders::at_most(signed);
            let ((least, greatest), (min, max)) = (domain.bounds(signed), limits.bounds(signed));
            let overshoot = i128::from(step.unsigned_abs()) - i128::from(!inclusive);
            let wraps = if step < 0 { min - overshoot < least } else { max + overshoot > greatest };
            let is_ordered = signed || !extension.signed;
            let approaches = step != 0 && (inclusive || rising == Orders::less(signed));
            (approaches && is_ordered && !wraps)
                .then_some(Condition::Approaches { signed, inclusive })?
        };
        Some(Test { guard, condition, counter, limit, step, extension, starts_wild })
    }
}
