//! Which object a reference is, and what the guards on its header find.
//!
//! An object keeps its class and its header, so both are filed with the immutable loads.

use holloway_ir::Opcode::{self, *};
use holloway_ir::object::{CLASS_OFFSET, HAS_CLASS, HEADER_OFFSET};
use holloway_ir::{Operand, Type, Value};

use super::Builder;
use super::pure::Expression;
use crate::Pass;
use crate::history::Field;
use crate::location::{Extent, Location, allocation_of, object_descr};
use crate::range::Orders;

impl Builder<'_> {
    /// How two references stand, as far as the trace's own allocations tell.
    pub(super) fn identity_orders(&self, a: Operand, b: Operand) -> Orders {
        let is_apart = |place: Option<(Value, i32)>, other: Operand| {
            place.is_some_and(|(allocation, _)| {
                let is_older = other.value() < Some(allocation);
                let is_elsewhere = allocation_of(&self.out, other) != Some(allocation);
                is_older || (is_elsewhere && self.is_private(allocation.into()))
            })
        };
        match (self.place(a), self.place(b)) {
            (Some(a), Some(b)) if a == b => Orders::EQ,
            (Some(_), Some(_)) => Orders::NE,
            (in_a, in_b) if is_apart(in_a, b) || is_apart(in_b, a) => Orders::NE,
            _ => Orders::ANY,
        }
    }

    /// The allocation that a reference surely points into, and how far.
    fn place(&self, reference: Operand) -> Option<(Value, i32)> {
        let object = self.object(reference)?;
        let allocation = object.allocation;
        let start = self.word(reference, 0).extent_in(allocation)?.start;
        let is_inside = (0..=object.least_size).contains(&start);
        let exists = object.is_sure || self.range(allocation.into()).truth() == Some(true);
        (is_inside && exists).then_some((allocation, start))
    }

    fn word(&self, object: Operand, offset: i32) -> Location {
        Location::of_word(&self.out, object, offset, self.zeros[Type::I64 as usize])
    }

    fn known_word(&self, object: Operand, offset: i32) -> Option<Operand> {
        let location = self.word(object, offset);
        let held = self.object(object).and_then(|fresh| {
            fresh.slot(location.extent_in(fresh.allocation)?).map(|slot| slot.held)
        });
        Some(self.facts.resolve(held.or_else(|| self.memory.immutable(&location))?))
    }

    fn header(&self, object: Operand) -> Option<u64> {
        match self.object(object).filter(|fresh| object == fresh.allocation.into()) {
            Some(fresh) => {
                Some(object_descr(&self.out, self.context.descrs, fresh.allocation).header)
            }
            None => Some(self.out.constant(self.known_word(object, HEADER_OFFSET)?)?.bits()),
        }
    }

    /// The value that a new object has for a class, if a guard may as well test that.
    pub(super) fn variable_class(&self, opcode: Opcode, args: &[Operand]) -> Option<Operand> {
        let (GuardClass | GuardNonnullClass, &[object, wanted]) = (opcode, args) else {
            return None;
        };
        let fresh = self.object(object).filter(|fresh| object == fresh.allocation.into())?;
        let class = self.facts.resolve(fresh.slot(Extent::word(CLASS_OFFSET))?.held);
        let is_comparable = self.out.type_of(class) == self.out.type_of(wanted);
        (is_comparable && !class.is_constant() && self.context.runs(Pass::Guards)).then_some(class)
    }

    /// Whether a guard that reads a header is known to pass, or to fail.
    pub(super) fn header_passes(&self, opcode: Opcode, args: &[Operand]) -> Option<bool> {
        let bits = |operand| Some(self.out.constant(operand)?.bits());
        let has_class = || {
            let known = self.known_word(args[0], CLASS_OFFSET)?;
            let numbers = bits(known).zip(bits(args[1]));
            numbers.map(|(known, wanted)| known == wanted).or((known == args[1]).then_some(true))
        };
        let decided = match opcode {
            GuardGcType => self.header(args[0]).zip(bits(args[1])).map(|(a, b)| a == b),
            GuardIsObject => self.header(args[0]).map(|header| header as u32 & HAS_CLASS != 0),
            GuardSubclass => has_class().filter(|&is_same| is_same),
            _ => has_class(),
        };
        decided
            .or_else(|| self.expressions.contains_key(&self.as_fact(opcode, args)).then_some(true))
    }

    /// Whether a class lies below another does not depend on which of its objects is asked.
    fn as_fact(&self, opcode: Opcode, args: &[Operand]) -> Expression {
        match self.known_word(args[0], CLASS_OFFSET).filter(|_| opcode == GuardSubclass) {
            Some(class) => Expression::new(opcode, Some(Type::Ref), &[class, args[1]]),
            None => Expression::new(opcode, None, args),
        }
    }

    pub(super) fn learn_header(&mut self, opcode: Opcode, args: &[Operand]) {
        let object = args[0];
        self.learn(self.nonzero(object), 0);
        match opcode {
            GuardSubclass | GuardIsObject => {
                self.expressions.insert(self.as_fact(opcode, args), object);
            }
            GuardGcType => self.memory.set_immutable(&self.word(object, HEADER_OFFSET), args[1]),
            _ => {
                self.memory.set_immutable(&self.word(object, CLASS_OFFSET), args[1]);
                if let Some((object, class)) = object.value().zip(self.out.constant(args[1])) {
                    self.facts.history.record_field(object, Field::Class(class), self.now());
                }
            }
        }
    }
}
