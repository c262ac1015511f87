//! Enums in memory.
//!
//! Most that a trace does with a value depends on its variant, so moving a whole enum guards on its tag.
//! An interpreter does that in nearly every line, so it is one instruction, with a table of the variants.

use holloway_ir::{AliasClass, Opcode, Scalar, Tracing, Type};

use super::control::Join;
use super::memory::Memory;
use super::place::{Location, Place};
use super::{Builder, Flow, Leaf, Value};
use crate::graph::{Action, Arg, Hint};
use crate::layout::{EnumAccess, EnumId, Payload};
use crate::reflect::EnumLayout;
use crate::types::{Enum, Kind, POINTER_SIZE, Ty, Variant};

/// An enum that has more variants without fields than this is not specialised on which of them it is.
const MAX_BARE_VARIANTS: usize = 3;

fn is_specialised(data: &Enum) -> bool {
    let bare = data.variants.iter().filter(|variant| variant.fields.is_empty()).count();
    bare < data.variants.len() && bare <= MAX_BARE_VARIANTS
}

impl Builder<'_> {
    /// Reads an enum, if its layout is known.
    pub(super) fn load_enum(
        &mut self,
        ty: Ty,
        data: &Enum,
        memory: &Memory,
    ) -> Flow<Option<Value>> {
        if let Some((memory, pointer)) = self.nullable(data, memory) {
            let address = self.load_scalar(&memory, Scalar::Ref, Type::Ref, pointer);
            let tag = self.op(Opcode::PtrNe, &[address, Arg::address(0)]);
            return Ok(Some(Value::new(ty, [tag, address])));
        }
        let EnumLayout::Tagged(scalar) = data.layout else { return Ok(None) };
        if let Some((id, place)) = self.enum_access((ty, data), scalar, memory) {
            let leaves = self.emit(Action::LoadEnum(id), &place, &self.writer.types.leaves(ty));
            return Ok(Some(Value::new(ty, leaves)));
        }
        let tag = self.load_tag(ty, memory);
        let tag = self.settle_tag(data, tag);
        let mut bare = self.zeroed(ty)?;
        bare.leaves[0] = Leaf::Arg(tag);
        let loaded = self.by_variant(data, tag, bare, |this, variant| {
            let load = |index| {
                let field = this.payload_in_memory(ty, memory, variant, index);
                this.read(&field)
            };
            let fields = (0..variant.fields.len()).map(load).collect::<Flow<Vec<_>>>()?;
            this.variant(ty, variant, &fields)
        });
        loaded.map(Some)
    }

    /// Writes an enum, and gives whether its layout is known.
    pub(super) fn store_enum(&mut self, data: &Enum, memory: &Memory, value: &Value) -> Flow<bool> {
        let (ty, tag) = (value.ty, self.scalar(value));
        // An unused slot is 0, which here means `None`.
        if let Some((memory, pointer)) = self.nullable(data, memory) {
            let address = self.arg(value.leaves[1]);
            self.store_scalar(&memory, Scalar::Ref, address, pointer);
            return Ok(true);
        }
        let EnumLayout::Tagged(scalar) = data.layout else { return Ok(false) };
        if let Some((id, place)) = self.enum_access((ty, data), scalar, memory) {
            let args: Vec<Arg> = place.into_iter().chain(self.args(value)).collect();
            self.emit(Action::StoreEnum(id), &args, &[]);
            return Ok(true);
        }
        let tag = self.settle_tag(data, tag);
        let needs_widening = scalar == Scalar::I64 && Type::WORD == Type::I32;
        let stored =
            if needs_widening { self.convert(Opcode::IntExtend, Type::I64, &[tag]) } else { tag };
        self.store_scalar(memory, scalar, stored, ty);
        self.by_variant(data, tag, Value::UNIT, |this, variant| {
            for (index, field) in this.fields_of(value, variant).into_iter().enumerate() {
                let place = this.payload_in_memory(ty, memory, variant, index);
                this.write(&place, &field)?;
            }
            Ok(Value::UNIT)
        })?;
        Ok(true)
    }

    /// The table for an enum that lies here, with its base and index, if it holds no other enum.
    fn enum_access(
        &mut self,
        (ty, data): (Ty, &Enum),
        tag: Scalar,
        memory: &Memory,
    ) -> Option<(EnumId, [Arg; 2])> {
        let is_near = i32::try_from(memory.offset + self.writer.types.facts(ty).size).is_ok();
        if !is_specialised(data)
            || !is_near
            || tag.size(POINTER_SIZE as u32) as usize > POINTER_SIZE
        {
            return None;
        }
        let (tag, place) = self.access(memory, tag, ty);
        let key = (ty, tag, memory.class, memory.tracing, memory.folds);
        if let Some(&known) = self.writer.enum_ids.get(&key) {
            return Some((known?, place));
        }
        let variants = data.variants.iter().map(|variant| {
            let mut payloads = self.cleared(ty, variant, memory);
            for (index, leaves) in self.writer.types.slots(ty, variant).into_iter().enumerate() {
                let field = self.payload_in_memory(ty, memory, variant, index);
                self.list_payloads(&field, &mut leaves.into_iter(), &mut payloads)?;
            }
            Some((Type::WORD.canonical(variant.tag as u64), payloads))
        });
        let id = variants.collect::<Option<_>>().map(|variants| {
            let leaves = self.writer.types.leaves(ty);
            self.writer.add_enum(EnumAccess { tag, folds: memory.folds, leaves, variants })
        });
        self.writer.enum_ids.insert(key, id);
        Some((id?, place))
    }

    /// Adds the scalars of a place, unless it holds more than those.
    fn list_payloads(
        &mut self,
        place: &Place,
        leaves: &mut impl Iterator<Item = usize>,
        payloads: &mut Vec<Payload>,
    ) -> Option<()> {
        let Location::Memory(memory) = &place.at else { return None };
        let Some(scalars) = self.writer.types.scalars(place.ty) else {
            let parts = self.components(place.ty, memory)?;
            return parts.iter().try_for_each(|part| self.list_payloads(part, leaves, payloads));
        };
        for (index, scalar) in scalars.into_iter().enumerate() {
            let word = memory.within(index * POINTER_SIZE, memory.container);
            let (descr, _) = self.access(&word, scalar, place.ty);
            payloads.push(Payload { descr, leaf: leaves.next(), folds: memory.folds });
        }
        Some(())
    }

    /// A frame's slot forgets its old payload, or a removed frame would keep that alive for its exits.
    fn cleared(&mut self, ty: Ty, variant: &Variant, memory: &Memory) -> Vec<Payload> {
        let types = &self.writer.types;
        let ends = variant.fields.iter().map(|field| field.offset + types.facts(field.ty).size);
        let (end, size) = (ends.max().unwrap_or(1), types.facts(ty).size);
        // The widest payloads end where the enum does, but need not start at a multiple of 8.
        let pieces = (size % 8..size).step_by(8);
        let unfilled = pieces.filter(|&start| start >= POINTER_SIZE && end < start + 8);
        let zero = |offset| {
            let (descr, _) = self.access(&memory.within(offset, 0), Scalar::I64, Ty::UNIT);
            Payload { descr, leaf: None, folds: false }
        };
        unfilled.filter(|_| memory.tracing == Tracing::Traced).map(zero).collect()
    }

    fn settle_tag(&mut self, data: &Enum, tag: Arg) -> Arg {
        if !is_specialised(data) || tag.constant().is_some() {
            return tag;
        }
        self.emit(Action::Hint(Hint::Promote), &[tag], &[Type::WORD])[0]
    }

    /// The memory of an `Option` that is null when it is `None`, and the type of the pointer there.
    fn nullable(&self, data: &Enum, memory: &Memory) -> Option<(Memory, Ty)> {
        let pointer = self.writer.types.nullable(data)?;
        // A wrapped pointer is also reached as its wrapper's field.
        let is_wrapped = pointer != data.variants[1].fields[0].ty;
        Some((memory.within(0, if is_wrapped { 0 } else { memory.container }), pointer))
    }

    fn enum_data(&self, ty: Ty) -> std::rc::Rc<Enum> {
        let Kind::Enum(data) = self.kind(ty) else { panic!("only enums have variants") };
        data
    }

    fn payload_class(&self, ty: Ty, memory: &Memory) -> AliasClass {
        let data = self.enum_data(ty);
        let is_flat = data
            .variants
            .iter()
            .flat_map(|v| &v.fields)
            .all(|field| self.writer.types.scalars(field.ty).is_some());
        let first_field = data.variants.iter().flat_map(|variant| &variant.fields).next();
        let own = first_field
            .filter(|_| is_flat)
            .map(|field| AliasClass { content: 0, container: field.number });
        memory.class.or(own).unwrap_or(AliasClass::ANY)
    }

    pub(super) fn load_tag(&mut self, ty: Ty, memory: &Memory) -> Arg {
        let data = self.enum_data(ty);
        match (self.nullable(&data, memory), data.layout) {
            (Some((memory, pointer)), _) => {
                let address = self.load_scalar(&memory, Scalar::Ref, Type::Ref, pointer);
                self.op(Opcode::PtrNe, &[address, Arg::address(0)])
            }
            (None, EnumLayout::Tagged(scalar)) => {
                let leaf = if scalar == Scalar::I64 { Type::I64 } else { Type::WORD };
                let tag = self.load_scalar(memory, scalar, leaf, ty);
                if leaf == Type::WORD {
                    tag
                } else {
                    self.convert(Opcode::IntTruncate, Type::WORD, &[tag])
                }
            }
            (None, EnumLayout::Hidden { tag, .. }) => {
                let address = self.address(memory);
                self.call_helper(
                    tag as usize,
                    &[address],
                    Type::WORD,
                    Self::looking(),
                    memory.folds,
                )
            }
        }
    }

    pub(super) fn payload_in_memory(
        &mut self,
        ty: Ty,
        memory: &Memory,
        variant: &Variant,
        index: usize,
    ) -> Place {
        let (data, field) = (self.enum_data(ty), &variant.fields[index]);
        let memory = match (self.nullable(&data, memory), data.layout) {
            (Some(_), _) => memory.clone(),
            (None, EnumLayout::Tagged(_)) => Memory {
                class: Some(self.payload_class(ty, memory)),
                ..memory.within(field.offset, 0)
            },
            (None, EnumLayout::Hidden { field, context, .. }) => {
                let args = [self.address(memory), Arg::word(index), Arg::address(context as usize)];
                let base = self.call_helper(
                    field as usize,
                    &args,
                    Type::Ref,
                    Self::looking(),
                    memory.folds,
                );
                Memory {
                    base,
                    index: None,
                    offset: 0,
                    class: Some(self.payload_class(ty, memory)),
                    ..memory.clone()
                }
            }
        };
        Place::in_memory(field.ty, memory)
    }

    /// Builds `case` for each variant with fields, under a test of the tag, and joins what they give.
    fn by_variant(
        &mut self,
        data: &Enum,
        tag: Arg,
        rest: Value,
        mut case: impl FnMut(&mut Self, &Variant) -> Flow<Value>,
    ) -> Flow<Value> {
        let mut join = Join::default();
        for variant in data.variants.iter().filter(|variant| !variant.fields.is_empty()) {
            let next = self.graph.block();
            self.require(Opcode::IntEq, &[tag, Arg::int(Type::WORD, variant.tag as i128)], next);
            let value = case(self, variant);
            self.join(&mut join, value)?;
            self.current = next;
        }
        if data.variants.iter().any(|variant| variant.fields.is_empty()) {
            self.join(&mut join, Ok(rest))?;
        }
        self.finish(join)
    }

    /// The value of an enum that is this variant.
    pub(super) fn variant(&mut self, ty: Ty, variant: &Variant, fields: &[Value]) -> Flow<Value> {
        let mut value = self.zeroed(ty)?;
        value.leaves[0] = Leaf::Arg(Arg::int(Type::WORD, variant.tag as i128));
        for (slots, field) in self.writer.types.slots(ty, variant).into_iter().zip(fields) {
            slots
                .into_iter()
                .zip(&field.leaves)
                .for_each(|(slot, &leaf)| value.leaves[slot] = leaf);
        }
        Ok(value)
    }

    /// The fields of the variant that an enum's value is known to be.
    pub(super) fn fields_of(&self, value: &Value, variant: &Variant) -> Vec<Value> {
        let slots = self.writer.types.slots(value.ty, variant);
        let field = |(slots, field): (Vec<usize>, &crate::types::Field)| Value {
            ty: field.ty,
            leaves: slots.into_iter().map(|slot| value.leaves[slot]).collect(),
        };
        slots.into_iter().zip(&variant.fields).map(field).collect()
    }
}
