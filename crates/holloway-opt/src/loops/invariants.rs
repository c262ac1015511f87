//! Finds what a finished iteration knows of the next one.
//!
//! The body was simplified with no knowledge of its inputs, so the facts at its end hold after *any*
//! iteration. Each operation is tried again on the operands that it would have next time round. What
//! those facts decide is decided for every iteration but the first.

use holloway_ir::{Class, Descrs, Opcode, Operand, Purity, Regions, Trace, Value};

use super::objects::CarriedObjects;
use super::{is_interruption, writes_new_object};
use crate::Pass;
use crate::location::{Location, memory_descr, with_constant};
use crate::replay::{Replay, guard_after};
use crate::simplify::{Builder, call_descr};

/// How many stores of one iteration are told apart by address.
const MAX_STORES: usize = 48;

/// What the end of one iteration says of an operation in the next.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Debug)]
pub(super) enum Role {
    /// Nothing.
    Unknown,
    /// Its value can be computed with no load or call. If it is a guard, it passes.
    Foreseen,
    /// Its value is the same as before. If it is a guard, it passes again.
    Invariant,
}

#[derive(Clone, Debug)]
pub(super) struct Invariants {
    roles: Vec<Role>,
    /// The values that the label hands over: the inputs, then the loaded and the invariant ones.
    pub carried: Vec<Value>,
    /// The inputs that it hands over in parts, after those.
    pub objects: CarriedObjects,
}

impl Invariants {
    pub fn role(&self, at: Value) -> Role {
        self.roles[at.index()]
    }

    /// Whether this is a guard that passes in every iteration but the first, or the checked
    /// operation of one.
    pub fn is_established(&self, body: &Trace, at: Value) -> bool {
        match body[at].opcode.class() {
            Class::Guard => self.role(at) != Role::Unknown,
            Class::Checked => guard_after(body, at).is_some_and(|at| self.is_established(body, at)),
            _ => false,
        }
    }

    /// Whether this is a call that only the first iteration makes.
    pub fn is_hoisted_call(&self, body: &Trace, at: Value) -> bool {
        body[at].opcode.class() == Class::Call && self.role(at) == Role::Invariant
    }

    /// Whether a peeled body would have less to do than the first iteration.
    pub fn save_work(&self, body: &Trace) -> bool {
        let is_saved = |at| self.is_established(body, at) || self.is_hoisted_call(body, at);
        let carries_more = self.carried.last().is_some_and(|&at| body[at].opcode != Opcode::Input);
        carries_more || !self.objects.inputs.is_empty() || body.values().any(is_saved)
    }
}

/// A comparison lives in the flags, and a constant offset folds into an address or an exit.
fn is_cheaper_than_a_register(body: &Trace, at: Value) -> bool {
    let adds_constant =
        matches!(with_constant(body, at.into()), Some((Opcode::IntAdd | Opcode::PtrAdd, ..)));
    body[at].opcode.is_comparison() || adds_constant
}

/// Whether a `guard_not_forced` belongs to this call.
fn is_forcible(body: &Trace, call: Value) -> bool {
    let mut later = body.values().skip(call.index() + 1).map(|at| body[at]);
    let next = later.find(|op| !op.deferred && op.opcode != Opcode::Output);
    next.is_some_and(|op| op.opcode == Opcode::GuardNotForced)
}

/// The memory that the iteration may have written so far.
struct Written {
    locations: Vec<Location>,
    regions: Regions,
}

impl Written {
    fn add(&mut self, location: Location) {
        if self.locations.len() < MAX_STORES {
            self.locations.push(location);
        } else {
            self.regions.insert(location.class);
        }
    }

    fn may_overlap(&self, location: &Location, descrs: &Descrs) -> bool {
        descrs.touches(&self.regions, location.class)
            || self.locations.iter().any(|written| written.may_overlap(location, descrs))
    }
}

pub(super) struct Search<'b> {
    body: &'b Trace,
    /// The value of each operation in the next iteration, where that is foreseen.
    next: Replay<'b>,
    written: Written,
    /// Whether the iteration may run the collector.
    collects: bool,
    pub found: Invariants,
}

impl<'b> Search<'b> {
    /// `builder` holds `body` up to its jump, whose operands are `next_inputs`.
    pub fn run(body: &'b Trace, builder: &mut Builder, next_inputs: &[Operand]) -> Self {
        let mut search = Search {
            body,
            next: Replay::with_inputs(body, next_inputs),
            written: Written { locations: Vec::new(), regions: Regions::NONE },
            collects: builder.may_have_collected(),
            found: Invariants {
                roles: vec![Role::Unknown; body.len()],
                carried: Vec::new(),
                objects: CarriedObjects::default(),
            },
        };
        for at in body.values().filter(|&at| !body[at].deferred) {
            search.visit(builder, at);
        }
        let is_carried = |&at: &Value| match search.found.role(at) {
            _ if body[at].opcode == Opcode::Input => true,
            Role::Unknown => false,
            Role::Foreseen => body[at].opcode == Opcode::Load,
            Role::Invariant => body[at].ty.is_some() && !is_cheaper_than_a_register(body, at),
        };
        search.found.carried = body.values().filter(is_carried).collect();
        search
    }

    /// Lets the private objects that the jump passes travel as their fields. The loads from them need
    /// no carrying of their own then.
    pub fn carry_objects(&mut self, builder: &mut Builder, next_inputs: &[Operand]) {
        let body = self.body;
        let objects = CarriedObjects::find(body, builder, next_inputs);
        if !objects.inputs.is_empty() {
            self.found.carried.retain(|&at| match body[at].opcode {
                Opcode::Input => !objects.inputs.contains(&at),
                Opcode::Load => {
                    let base = self.next.operand(builder, body.args(at)[0]);
                    !builder.is_private(base)
                }
                _ => true,
            });
            self.found.objects = objects;
        }
    }

    /// Also establishes the guards that pass whenever those before them in the same iteration do.
    /// That leaves the builder with facts which need not hold at the end of the body.
    pub fn chain_guards(mut self, builder: &mut Builder) -> Invariants {
        let body = self.body;
        for (guard, _) in body.guards() {
            if self.found.role(guard) == Role::Unknown
                && self.weakest_operand(guard) != Role::Unknown
            {
                let (opcode, args) = (body[guard].opcode, self.next.args(builder, guard));
                if builder.condition(opcode, &args).is_none() {
                    continue;
                }
                match builder.passes(opcode, &args) {
                    Some(true) => self.found.roles[guard.index()] = Role::Foreseen,
                    _ => builder.learn_guard(opcode, &args),
                }
            }
        }
        self.found
    }

    fn weakest_operand(&self, at: Value) -> Role {
        let operands = self.body.args(at).iter().filter_map(|arg| arg.value());
        operands.map(|arg| self.found.role(arg)).min().unwrap_or(Role::Invariant)
    }

    fn visit(&mut self, builder: &mut Builder, at: Value) {
        let (body, descrs) = (self.body, builder.context.descrs);
        let weakest = self.weakest_operand(at);
        let role = match body[at].opcode.class() {
            // No address that is known at the start of an iteration lies in an object that it makes.
            _ if writes_new_object(body, at) => return,
            Class::Store => return self.written.add(Location::of_access(body, descrs, at)),
            Class::Effect if body[at].opcode == Opcode::CopyItems => {
                return self.written.regions.insert(descrs[memory_descr(body, at)].class);
            }
            Class::Effect if matches!(body[at].opcode, Opcode::CopyMemory | Opcode::ZeroArray) => {
                return self.written.regions = Regions::All;
            }
            Class::Call => return self.call(builder, at, weakest),
            Class::Control if body[at].opcode == Opcode::Input => self.compare(builder, at),
            _ if weakest == Role::Unknown => return,
            Class::Pure if body[at].opcode == Opcode::PtrToInt && self.collects => return,
            Class::Pure => self.compute(builder, at, weakest),
            Class::Checked => self.checked(builder, at, weakest),
            Class::Load => self.load(builder, at).min(weakest),
            Class::Guard => return self.guard(builder, at, weakest),
            Class::Allocate | Class::Effect | Class::Marker | Class::Control => return,
        };
        self.found.roles[at.index()] = role;
    }

    /// The role of a value whose next value has been found.
    fn compare(&self, builder: &mut Builder, at: Value) -> Role {
        let same = self.next.operand(builder, at) == builder.facts.resolve(at.into());
        if same { Role::Invariant } else { Role::Foreseen }
    }

    fn compute(&mut self, builder: &mut Builder, at: Value, operands: Role) -> Role {
        match operands {
            Role::Invariant => self.next.bind(at, at.into()),
            _ => self.next.compute(builder, at),
        }
        operands
    }

    fn checked(&mut self, builder: &mut Builder, at: Value, operands: Role) -> Role {
        let guard = guard_after(self.body, at).expect("a check without a guard was dropped");
        let expected = self.body[guard].opcode == Opcode::GuardOverflow;
        let args = self.next.args(builder, at);
        if operands == Role::Invariant
            || builder.overflows(self.body[at].opcode, args[0], args[1]) == Some(expected)
        {
            self.found.roles[guard.index()] = operands;
        }
        self.compute(builder, at, operands)
    }

    fn load(&mut self, builder: &mut Builder, at: Value) -> Role {
        let (body, descrs) = (self.body, builder.context.descrs);
        if !descrs[memory_descr(body, at)].is_immutable
            && self.written.may_overlap(&Location::of_access(body, descrs, at), descrs)
        {
            return Role::Unknown;
        }
        let (args, ty) = (self.next.args(builder, at), body.type_of(at.into()));
        let Some(next) = builder.forward(memory_descr(body, at), ty, args[0], args[1]) else {
            return Role::Unknown;
        };
        self.next.bind(at, next);
        self.compare(builder, at)
    }

    fn guard(&mut self, builder: &mut Builder, at: Value, operands: Role) {
        use Opcode::*;
        let opcode = self.body[at].opcode;
        // These got their role with the operation that they test.
        if matches!(opcode, GuardNoOverflow | GuardOverflow | GuardNoException | GuardException) {
            return;
        }
        // A trace that jumps to the label may outlive this one, so the body watches for itself.
        if is_interruption(opcode) || opcode == GuardNotForced {
            return;
        }
        let args = self.next.args(builder, at);
        let repeated = operands == Role::Invariant && !args.is_empty();
        if repeated || builder.passes(opcode, &args) == Some(true) {
            self.found.roles[at.index()] = operands;
        }
    }

    fn call(&mut self, builder: &Builder, at: Value, operands: Role) {
        let (body, context) = (self.body, builder.context);
        let effects = &call_descr(body, context.descrs, at).effects;
        self.written.regions.extend(&effects.writes);
        let guard = guard_after(body, at);
        if operands == Role::Invariant
            && effects.purity != Purity::Impure
            && context.runs(Pass::Calls)
            && !is_forcible(body, at)
            && guard.is_none_or(|guard| body[guard].opcode == Opcode::GuardNoException)
        {
            for part in body.outputs(at).chain([at]).chain(guard) {
                self.found.roles[part.index()] = Role::Invariant;
            }
            body.outputs(at).for_each(|output| self.next.bind(output, output.into()));
        }
    }
}

/// Extends `needed` to the operands of what it holds, as far back as `expand` allows.
pub(super) fn add_operands(body: &Trace, needed: &mut [bool], expand: impl Fn(Value) -> bool) {
    for at in body.values().rev() {
        if needed[at.index()] && expand(at) {
            if body[at].opcode == Opcode::Output {
                needed[at.index() - 1] = true;
            }
            for arg in body.args(at).iter().filter_map(|arg| arg.value()) {
                needed[arg.index()] = true;
            }
        }
    }
}
