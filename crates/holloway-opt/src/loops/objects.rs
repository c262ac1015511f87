//! Lets an object that one iteration makes for the next cross the label as its fields.
//!
//! Only the jump refers to such an object, so a copy of it will do. The body starts by making that copy
//! from the label's outputs, and then neither it nor the original need ever be allocated.

use holloway_ir::{Class, Opcode, Operand, Trace, Value};
use rustc_hash::FxHashMap;

use super::end_of;
use crate::Pass;
use crate::location::{Location, allocation_of, memory_descr};
use crate::mapping::Operands;
use crate::replay::{Guards, Replay};
use crate::simplify::{Builder, Flow};

/// How many stored scalars one input may stand for.
const MAX_SLOTS: usize = 64;

/// All the values here are the body's.
#[derive(Clone, Default, Debug)]
pub(super) struct CarriedObjects {
    /// The inputs that refer to the objects.
    pub inputs: Vec<Value>,
    /// The allocations, and then the pointers and stores that give them their final contents.
    recipe: Vec<Value>,
    /// The other values that the recipe uses, which the label hands over.
    pub fields: Vec<Value>,
}

impl CarriedObjects {
    /// `builder` holds `body` up to its jump, whose operands are `next_inputs`. All that it then takes
    /// for private among those, and all that they lead to, is carried.
    pub fn find(body: &Trace, builder: &mut Builder, next_inputs: &[Operand]) -> CarriedObjects {
        let context = builder.context;
        if !(context.runs(Pass::Virtuals) && context.runs(Pass::Loads)) {
            return CarriedObjects::default();
        }
        for (input, &next) in body.inputs().zip(next_inputs) {
            if builder.is_private(next)
                && (!is_small(builder, next) || escapes(body, builder, input, next_inputs))
            {
                builder.escape(next);
            }
        }
        let is_carried = |input: &Value| builder.is_private(next_inputs[input.index()]);
        let mut found = CarriedObjects {
            inputs: body.inputs().filter(is_carried).collect(),
            ..Default::default()
        };
        let mut wanted: Vec<Operand> =
            found.inputs.iter().map(|at| next_inputs[at.index()]).collect();
        while let Some(operand) = wanted.pop() {
            let Some(value) = operand.value() else { continue };
            if !builder.is_private(operand) {
                found.fields.push(value);
            } else if !found.recipe.contains(&value) {
                found.recipe.push(value);
                wanted.extend(body.args(value));
                if body[value].opcode.class() == Class::Allocate {
                    for slot in &builder.objects.of(value).slots {
                        found.recipe.push(slot.store);
                        wanted.extend(body.args(slot.store));
                    }
                }
            }
        }
        found.recipe.sort_unstable_by_key(|&at| (body[at].opcode.class() != Class::Allocate, at));
        found.fields.sort_unstable();
        found.fields.dedup();
        found
    }

    /// Makes the objects from their fields, and gives the operand for each of the inputs.
    pub fn rebuild(
        &self,
        body: &Trace,
        builder: &mut Builder,
        fields: &[Operand],
    ) -> Flow<Operands> {
        if self.inputs.is_empty() {
            return Ok(Operands::new());
        }
        let mut replay = Replay::new(body);
        replay.bind_all(self.fields.iter().copied(), fields);
        self.recipe.iter().try_for_each(|&at| replay.step(builder, at, Guards::Check))?;
        let passed = body.args(end_of(body));
        Ok(self.inputs.iter().map(|input| replay.operand(builder, passed[input.index()])).collect())
    }

    /// The fields of the objects among another trace's `args`, if those have the very same shape, and
    /// nothing else that is `passed` refers to them.
    pub fn take_apart(
        &self,
        body: &Trace,
        builder: &mut Builder,
        args: &[Operand],
        passed: &[Operand],
    ) -> Option<Operands> {
        let (ours, mut found) = (body.args(end_of(body)), FxHashMap::default());
        let mut pairs: Vec<_> =
            self.inputs.iter().map(|at| (ours[at.index()], args[at.index()])).collect();
        while let Some((own, other)) = pairs.pop() {
            let other = builder.facts.resolve(other);
            let is_alike = match own.value() {
                None => body.constant(own) == builder.out.constant(other),
                Some(own) => match found.insert(own, other) {
                    Some(earlier) => earlier == other,
                    None if self.fields.contains(&own) => {
                        body.type_of(own.into()) == builder.out.type_of(other)
                    }
                    None => self.pair_slots(body, builder, own, other, &mut pairs).is_some(),
                },
            };
            if !is_alike {
                return None;
            }
        }
        let fields =
            self.fields.iter().map(|field| found.remove(field)).collect::<Option<Operands>>()?;
        builder.escape_all(passed);
        builder.escape_all(&fields);
        let mut objects: Operands = found.into_values().collect();
        objects.sort_unstable();
        let are_distinct = objects.windows(2).all(|pair| pair[0] != pair[1]);
        (are_distinct && objects.iter().all(|&object| builder.is_private(object))).then_some(fields)
    }

    /// Pairs the contents of one of the objects with those of `other`, if that is laid out alike.
    fn pair_slots(
        &self,
        body: &Trace,
        builder: &Builder,
        own: Value,
        other: Operand,
        pairs: &mut Vec<(Operand, Operand)>,
    ) -> Option<()> {
        let (out, descrs, object) = (&builder.out, builder.context.descrs, builder.object(other)?);
        let is_whole = other == object.allocation.into() && object.is_plain;
        (is_whole && body[own].detail == out[object.allocation].detail).then_some(())?;
        pairs.extend(
            body.args(own).iter().copied().zip(out.args(object.allocation).iter().copied()),
        );
        let mut unpaired = object.slots.len();
        for &store in self.recipe.iter().filter(|&&at| body[at].opcode == Opcode::Store) {
            if let Some(extent) = Location::of_access(body, descrs, store).extent_in(own) {
                let theirs = object.slot(extent)?.store;
                let scalar = |trace, store| descrs[memory_descr(trace, store)].scalar;
                (scalar(body, store) == scalar(out, theirs)).then_some(())?;
                pairs.push((body.args(store)[2], out.args(theirs)[2]));
                unpaired -= 1;
            }
        }
        (unpaired == 0).then_some(())
    }
}

/// Whether a private object, and each that it leads to, has a constant size and few, known contents.
fn is_small(builder: &Builder, first: Operand) -> bool {
    let (mut wanted, mut seen, mut slots) = (vec![first], Vec::new(), 0);
    while let Some(reference) = wanted.pop() {
        let private = builder.object(reference).filter(|object| object.is_private);
        if let Some(object) = private.filter(|object| !seen.contains(&object.allocation)) {
            seen.push(object.allocation);
            slots += 1 + object.slots.len();
            let is_fixed = builder.out.args(object.allocation).iter().all(|arg| arg.is_constant());
            if slots > MAX_SLOTS || !(object.is_sure && object.is_plain && is_fixed) {
                return false;
            }
            wanted.extend(object.slots.iter().map(|slot| slot.held));
        }
    }
    true
}

/// Whether the iteration plainly needs an input to be a real object, so that carrying its fields would
/// only put the allocation off.
fn escapes(body: &Trace, builder: &Builder, input: Value, next_inputs: &[Operand]) -> bool {
    let input = Operand::from(input);
    let is_temporary = |holder| {
        builder.is_private(holder)
            && allocation_of(body, holder).is_some_and(|it| !next_inputs.contains(&it.into()))
    };
    body.values().filter(|&at| body.args(at).contains(&input)).any(|at| match body[at].opcode {
        Opcode::Store => body.args(at)[2] == input && !is_temporary(body.args(at)[0]),
        opcode => opcode == Opcode::Jump || opcode.class() == Class::Call,
    })
}
