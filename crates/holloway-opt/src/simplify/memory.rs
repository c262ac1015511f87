//! Forwards what was loaded or stored to later loads, and drops stores that change nothing.

use holloway_ir::{
    AliasClass, Class, Descrs, Detail, Effects, Kind, MemDescr, MemId, Op, Opcode, Operand,
    Regions, Scalar, Tracing, Type, Value,
};

use super::Builder;
use super::objects::Slot;
use crate::Pass;
use crate::history::Field;
use crate::journal::ScopedMap;
use crate::location::{Bytes, Location, POINTER_SIZE, is_tag, with_constant};
use crate::range::{Extension, Range, Width};

/// How many mutable locations are tracked. Every access scans them, so this keeps the pass linear.
const CAPACITY: usize = 48;

/// A location whose contents are the low bits of an operand, since some access.
#[derive(Clone, Copy)]
pub(super) struct Entry {
    pub location: Location,
    pub held: Operand,
    pub since: Value,
}

/// What is known of all memory but the private objects.
#[derive(Default)]
pub(super) struct Memory {
    /// Oldest first.
    pub mutable: Vec<Entry>,
    pub immutable: ScopedMap<Bytes, Operand>,
    /// The last operation that may have changed an enum's tag.
    pub last_retagging: Option<Value>,
    /// The last operation that may have run the collector.
    pub last_collection: Option<Value>,
}

impl Memory {
    /// Forgets what `writer` may have changed in one class.
    pub fn clobber(&mut self, writer: Value, class: AliasClass, descrs: &Descrs) {
        self.mutable.retain(|entry| !descrs.may_alias(class, entry.location.class));
        self.last_retagging = Some(writer);
    }

    fn get(&self, wanted: &Location) -> Option<&Entry> {
        self.mutable.iter().rev().find(|entry| entry.location.bytes == wanted.bytes)
    }

    pub fn insert(&mut self, location: Location, held: Operand, since: Value) {
        if self.mutable.len() == CAPACITY {
            self.mutable.drain(..CAPACITY / 4);
        }
        self.mutable.push(Entry { location, held, since });
    }

    pub fn immutable(&self, location: &Location) -> Option<Operand> {
        self.immutable.get(&location.bytes).copied()
    }

    pub fn set_immutable(&mut self, location: &Location, held: Operand) {
        self.immutable.insert(location.bytes, held);
    }
}

impl Builder<'_> {
    /// An address, with the constant steps of its base moved into a constant index.
    #[inline]
    fn address(&mut self, descr: &MemDescr, base: Operand, index: Operand) -> [Operand; 2] {
        if let Some((Opcode::PtrAdd, inner, step)) = with_constant(&self.out, base)
            && let Some(number) = self.out.constant(index)
            && step.checked_rem(descr.scale.into()) == Some(0)
            && descr.owner == 0
            && self.context.runs(Pass::Rewrite)
        {
            let sum = number.signed().wrapping_add(step / i64::from(descr.scale));
            if let Ok(sum) = i32::try_from(sum) {
                return [inner, self.int(number.ty(), sum.into())];
            }
        }
        [base, index]
    }

    pub fn load(&mut self, id: MemId, ty: Type, base: Operand, index: Operand) -> Operand {
        let descr = &self.context.descrs[id];
        let [base, index] = self.address(descr, base, index);
        let location = Location::new(&self.out, descr, base, index);
        if let Some(known) = self.forward_from(base, &location, descr, ty) {
            return known;
        }
        if let Some([source, index]) = self.source_of_copy(descr, base, index) {
            return self.load(id, ty, source, index);
        }
        self.escape(base);
        let loaded = self.out.push(Opcode::Load, Some(ty), &[base, index], Detail::Memory(id));
        self.note_load(location, id, [base, index], loaded);
        loaded.into()
    }

    /// What a load would give, if that is known without one.
    pub fn forward(
        &mut self,
        id: MemId,
        ty: Type,
        base: Operand,
        index: Operand,
    ) -> Option<Operand> {
        let descr = &self.context.descrs[id];
        self.forward_from(base, &Location::new(&self.out, descr, base, index), descr, ty)
    }

    /// Learns that `loaded` is what a load would give.
    pub fn learn_load(&mut self, id: MemId, base: Operand, index: Operand, loaded: Value) {
        let location = Location::new(&self.out, &self.context.descrs[id], base, index);
        self.note_load(location, id, [base, index], loaded);
    }

    fn note_load(&mut self, location: Location, id: MemId, address: [Operand; 2], loaded: Value) {
        let descr = &self.context.descrs[id];
        if descr.is_immutable {
            self.memory.set_immutable(&location, loaded.into());
            if let Some((object, index)) = address[0].value().zip(self.out.constant(address[1])) {
                let ty = self.out.type_of(loaded.into());
                let field = Field::Loaded { descr: id, index, ty, loaded };
                self.facts.history.record_field(object, field, self.now());
            }
        } else {
            self.memory.insert(location, loaded.into(), self.now());
        }
        self.learn_extension(loaded, Extension::of(descr.scalar));
    }

    /// Gives its range to a new value that came from memory or from a call.
    pub(super) fn learn_extension(&mut self, value: Value, extension: Option<Extension>) {
        if let Some(extension) = extension {
            let width = Width::of(self.out.type_of(value.into()));
            self.record(value, Range::of_extension(width, extension));
        }
    }

    fn forward_from(
        &mut self,
        base: Operand,
        location: &Location,
        descr: &MemDescr,
        ty: Type,
    ) -> Option<Operand> {
        if !self.context.runs(Pass::Loads) {
            return None;
        }
        let held = self.held_by_object(base, location, descr).or_else(|| {
            let fixed = descr.is_immutable.then(|| self.memory.immutable(location)).flatten();
            fixed.or_else(|| {
                let held = self.memory.get(location)?.held;
                if descr.is_immutable {
                    self.memory.set_immutable(location, held);
                }
                Some(held)
            })
        })?;
        self.reinterpret(self.facts.resolve(held), descr.scalar, ty)
    }

    /// What a load gives of bytes that hold the low bits of `held`.
    fn reinterpret(&mut self, held: Operand, scalar: Scalar, ty: Type) -> Option<Operand> {
        let bits_of = |float: Type| if float == Type::F32 { Type::I32 } else { Type::I64 };
        let held_type = self.out.type_of(held);
        match (held_type.kind(), Extension::of(scalar)) {
            (Kind::Int, Some(extension)) => {
                let resized = self.resize(held, ty);
                Some(self.extend(resized, extension))
            }
            (Kind::Int, None) if ty.kind() == Kind::Float => {
                let bits = self.resize(held, bits_of(ty));
                Some(self.pure(Opcode::BitsToFloat, ty, &[bits]))
            }
            (Kind::Float, Some(_)) => {
                let bits = self.pure(Opcode::FloatToBits, bits_of(held_type), &[held]);
                self.reinterpret(bits, scalar, ty)
            }
            _ if held_type == ty => Some(held),
            // Zero is the one number that is the same as a reference and as anything else.
            _ => (held == self.zero_like(held)).then_some(self.zeros[ty as usize]),
        }
    }

    pub fn store(&mut self, id: MemId, base: Operand, index: Operand, value: Operand) {
        let descr = &self.context.descrs[id];
        let [base, index] = self.address(descr, base, index);
        let location = Location::new(&self.out, descr, base, index);
        let stored = self.stored_bits(descr, value);
        let private = self.private_target(base, &location);
        let old = match private.clone() {
            Some((object, extent, slots)) => self.content(object, extent, slots),
            None => self.memory.get(&location).map(|entry| (entry.held, entry.since)),
        };
        if old.is_some_and(|(held, since)| self.is_in_place(descr, stored, held, since)) {
            return;
        }
        let store = self.out.push(Opcode::Store, None, &[base, index, stored], Detail::Memory(id));
        if is_tag(descr) {
            self.memory.last_retagging = Some(store);
        }
        if let Some((object, extent, old)) = private {
            return self.fill(object, old, Slot { extent, held: value, store });
        }
        self.escape(value);
        self.forget(&location);
        self.memory.insert(location, value, store);
    }

    /// Forgets what a store may change.
    #[inline]
    pub fn forget(&mut self, written: &Location) {
        self.memory
            .mutable
            .retain(|entry| !entry.location.may_overlap(written, self.context.descrs));
    }

    /// Whether the contents of any mutable location are known, outside of private objects.
    pub fn remembers(&self) -> bool {
        !self.memory.mutable.is_empty()
    }

    #[inline]
    fn stored_bits(&mut self, descr: &MemDescr, value: Operand) -> Operand {
        let is_computed = !value.is_constant() && self.out.type_of(value).kind() == Kind::Int;
        match is_computed && descr.scalar.size(POINTER_SIZE) < 8 {
            true => self.low_bits(value, Width::new(8 * descr.scalar.size(POINTER_SIZE))),
            false => value,
        }
    }

    /// Whether a location that has had `held` in it `since` some access has no need of a store.
    fn is_in_place(
        &mut self,
        descr: &MemDescr,
        stored: Operand,
        held: Operand,
        since: Value,
    ) -> bool {
        // While a tag says that a reference is not there, the collector does not update it. Once dead
        // stores are gone, such a tag can be older than the reference.
        let is_traced = descr.scalar == Scalar::Ref && descr.tracing != Tracing::Ignored;
        let doubted = self.memory.last_retagging.max(self.objects.last_observer);
        let may_be_stale = is_traced && doubted > Some(since);
        if may_be_stale || !self.context.runs(Pass::Stores) {
            return false;
        }
        let held = self.stored_bits(descr, self.facts.resolve(held));
        held == stored || (held == self.zero_like(held) && stored == self.zero_like(stored))
    }

    /// Forgets what a call may have changed.
    pub fn suffer(&mut self, call: Value, effects: &Effects) {
        if effects.writes != Regions::NONE {
            let descrs = self.context.descrs;
            self.memory
                .mutable
                .retain(|entry| !descrs.touches(&effects.writes, entry.location.class));
            self.memory.last_retagging = Some(call);
        }
        self.is_validated &= !effects.can_invalidate;
        if effects.can_collect {
            self.note_collection(call);
        }
    }

    /// Adds an effect or a lowered allocation, of which little is assumed.
    pub fn effect(&mut self, op: Op, args: &[Operand]) -> Value {
        let effect = self.opaque(op, args);
        self.suffer_effect(effect, op);
        effect
    }

    /// Forgets what an effect or an allocation may have changed.
    pub fn suffer_effect(&mut self, at: Value, op: Op) {
        let descrs = self.context.descrs;
        match (op.opcode, op.detail) {
            (Opcode::ReadTimestamp | Opcode::IncrementDebugCounter, _) => {}
            (Opcode::New | Opcode::NewArray, _) => {}
            (Opcode::CopyItems, Detail::Memory(id)) => {
                self.memory.clobber(at, descrs[id].class, descrs)
            }
            _ => self.memory.clobber(at, AliasClass::ANY, descrs),
        }
        if op.opcode.class() == Class::Allocate {
            self.note_collection(at);
        }
    }
}
