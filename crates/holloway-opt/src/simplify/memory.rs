//! Forwards what was loaded or stored to later loads, and drops stores that change nothing.

use holloway_ir::{
    Descrs, Detail, Kind, MemId, Op, Opcode, Operand, Regions, Tracing, Type, Value,
};

use super::Builder;
use crate::Pass;
use crate::location::Location;
use crate::range::{Extension, Range, Width};

/// How many locations are tracked. Every access scans them, so this keeps the pass linear.
const CAPACITY: usize = 48;

/// Locations whose contents are the low bits of a known operand, oldest first.
#[derive(Default)]
pub(super) struct Memory(Vec<(Location, Operand)>);

impl Memory {
    pub fn clear(&mut self) {
        self.0.clear();
    }

    pub fn clobber(&mut self, regions: &Regions, descrs: &Descrs) {
        self.0.retain(|(location, _)| !descrs.touches(regions, location.class));
    }

    fn get(&self, wanted: &Location) -> Option<Operand> {
        self.0.iter().rev().find(|(location, _)| location.is_same(wanted)).map(|&(_, held)| held)
    }

    fn insert(&mut self, location: Location, held: Operand) {
        if self.0.len() == CAPACITY {
            self.0.drain(..CAPACITY / 4);
        }
        self.0.push((location, held));
    }
}

impl Builder<'_> {
    fn location(&self, id: MemId, base: Operand, index: Operand) -> Location {
        Location::new(&self.out, &self.context.descrs[id], base, index)
    }

    pub fn load(&mut self, id: MemId, ty: Type, base: Operand, index: Operand) -> Operand {
        let location = self.location(id, base, index);
        self.forward_from(&location, id, ty).unwrap_or_else(|| {
            let loaded = self.out.push(Opcode::Load, Some(ty), &[base, index], Detail::Memory(id));
            self.note_load(location, id, loaded);
            loaded.into()
        })
    }

    /// What a load would give, if that is known without one.
    pub fn forward(
        &mut self,
        id: MemId,
        ty: Type,
        base: Operand,
        index: Operand,
    ) -> Option<Operand> {
        self.forward_from(&self.location(id, base, index), id, ty)
    }

    /// Learns that `loaded` is what a load would give.
    pub fn learn_load(&mut self, id: MemId, base: Operand, index: Operand, loaded: Value) {
        self.note_load(self.location(id, base, index), id, loaded);
    }

    fn note_load(&mut self, location: Location, id: MemId, loaded: Value) {
        self.memory.insert(location, loaded.into());
        self.learn_extension(loaded, Extension::of(self.context.descrs[id].scalar));
    }

    /// Gives its range to a new value that came from memory or from a call.
    pub(super) fn learn_extension(&mut self, value: Value, extension: Option<Extension>) {
        if let Some(extension) = extension {
            let width = Width::of(self.out.type_of(value.into()));
            self.record(value, Range::of_extension(width, extension));
        }
    }

    fn forward_from(&mut self, location: &Location, id: MemId, ty: Type) -> Option<Operand> {
        let held = self.memory.get(location).filter(|_| self.context.runs(Pass::Loads))?;
        let held = self.facts.resolve(held);
        let held_type = self.out.type_of(held);
        match Extension::of(self.context.descrs[id].scalar) {
            Some(extension) if held_type.kind() == Kind::Int => {
                let resized = self.resize(held, ty);
                Some(self.extend(resized, extension))
            }
            _ => (held_type == ty).then_some(held),
        }
    }

    pub fn store(&mut self, id: MemId, base: Operand, index: Operand, value: Operand) {
        let (descrs, location) = (self.context.descrs, self.location(id, base, index));
        let held = self.memory.get(&location).map(|held| self.facts.resolve(held));
        let mut stored_bits = |operand| match Extension::of(descrs[id].scalar) {
            Some(extension) => self.low_bits(operand, extension.from),
            None => operand,
        };
        let (stored, held) = (stored_bits(value), held.map(stored_bits));
        let is_traced_reference =
            descrs[id].tracing != Tracing::Ignored && descrs[id].scalar.widest() == Type::Ref;
        if held == Some(stored) && !is_traced_reference && self.context.runs(Pass::Stores) {
            return;
        }
        self.memory.0.retain(|(other, _)| !other.may_overlap(&location, descrs));
        self.memory.insert(location, value);
        self.out.push(Opcode::Store, None, &[base, index, stored], Detail::Memory(id));
    }

    pub fn effect(&mut self, op: Op, args: &[Operand]) -> Value {
        if matches!(op.opcode, Opcode::CopyMemory | Opcode::CopyItems | Opcode::ZeroArray) {
            self.memory.clear();
        }
        self.out.push(op.opcode, op.ty, args, op.detail)
    }
}
