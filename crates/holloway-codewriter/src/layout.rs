//! Where the scalars of a value lie: to move an enum, to allocate an object, or to take a frame apart.

use std::rc::Rc;

use holloway_ir::{AliasClass, Items, MemDescr, MemId, NewDescr, NewId, Scalar, Tracing, Type};

use crate::Codewriter;
use crate::reflect::EnumLayout;
use crate::types::{Enum, Kind, ManagedArray, POINTER_SIZE, Ty, Variant};

/// One scalar of a value in memory.
#[derive(Debug)]
pub struct Part {
    /// The access, with the index of a slot.
    pub descr: MemId,
    /// The type of the scalar's value.
    pub ty: Type,
    /// If it is the tag of an enum with fields: each value that it can have, and that variant's parts.
    pub variants: Vec<(u64, Vec<Part>)>,
    /// And how to move that enum, if each scalar of a variant is one of its leaves.
    pub whole: Option<Rc<EnumAccess>>,
}

/// Names an [`EnumAccess`].
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub struct EnumId(u32);

/// How to move a whole enum to or from one kind of place.
#[derive(Debug)]
pub struct EnumAccess {
    /// Its tag, which is its first leaf.
    pub tag: MemId,
    /// Whether that is behind a shared reference.
    pub folds: bool,
    /// The types of its leaves. Those that a variant does not use are 0.
    pub leaves: Rc<[Type]>,
    /// Each value of the tag, with that variant's scalars.
    pub variants: Vec<(u64, Vec<Payload>)>,
}

impl EnumAccess {
    /// The scalars of the variant with this tag.
    #[inline]
    pub fn payloads(&self, tag: u64) -> &[Payload] {
        let guess = self.variants.get(tag as usize).filter(|variant| variant.0 == tag);
        let variant = guess.or_else(|| self.variants.iter().find(|variant| variant.0 == tag));
        &variant.expect("a tag is valid").1
    }
}

/// One scalar of a variant.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub struct Payload {
    /// The access.
    pub descr: MemId,
    /// Which leaf it is. Without one it is a word that a store clears.
    pub leaf: Option<usize>,
    /// Whether it is behind a shared reference.
    pub folds: bool,
}

/// A frame that is a parameter of a portal. Traces take it and pass it on as its scalars.
#[derive(Debug)]
pub struct FrameLayout {
    /// Its position among the portal's words.
    pub position: usize,
    /// Its allocation.
    pub new: NewId,
    /// The load of its length.
    pub length: MemId,
    /// Its head.
    pub head: Vec<Part>,
    /// Each of its slots.
    pub slot: Vec<Part>,
}

/// The alias class of all that is in a frame of type `ty`.
pub(crate) fn frame_class(ty: Ty) -> AliasClass {
    AliasClass { content: ty.number(), container: crate::build::ELEMENT }
}

impl Codewriter {
    /// The table of an instruction that moves an enum.
    #[inline]
    pub fn enum_access(&self, id: EnumId) -> &Rc<EnumAccess> {
        &self.enums[id.0 as usize]
    }

    pub(crate) fn add_enum(&mut self, access: EnumAccess) -> EnumId {
        self.enums.push(Rc::new(access));
        EnumId(self.enums.len() as u32 - 1)
    }

    /// The parts of a transparent type, which lies where `at` says.
    fn parts_at(&mut self, ty: Ty, at: MemDescr) -> Vec<Part> {
        let shifted = |offset: usize| MemDescr { offset: at.offset + offset as i32, ..at };
        let tracing = if self.types.holds_managed(ty) { Tracing::Traced } else { Tracing::Ignored };
        if let Some(scalars) = self.types.scalars(ty) {
            let leaves = self.types.leaves(ty);
            let part = |(index, (scalar, &ty))| {
                let descr = MemDescr { scalar, tracing, ..shifted(index * POINTER_SIZE) };
                Part { descr: self.descrs.memory(descr), ty, variants: Vec::new(), whole: None }
            };
            return scalars.into_iter().zip(leaves.iter()).enumerate().map(part).collect();
        }
        let (enum_ty, kind, size) = (ty, self.types.kind(ty), self.types.facts(ty).size);
        let pointer = if let Kind::Enum(data) = &kind { self.types.nullable(data) } else { None };
        let mut all = |members: Vec<(Ty, usize)>| -> Vec<Part> {
            members.into_iter().flat_map(|(ty, at)| self.parts_at(ty, shifted(at))).collect()
        };
        let members = |fields: &[crate::types::Field]| {
            fields.iter().map(|field| (field.ty, field.offset)).collect()
        };
        match kind {
            Kind::Struct(_, fields) => all(members(&fields)),
            Kind::Array(item, count) => {
                all((0..count).map(|index| (item, index * (size / count))).collect())
            }
            Kind::Cell(content, _) => all(vec![(content, 0)]),
            Kind::Enum(data) => match (pointer, data.layout) {
                (Some(pointer), _) => all(vec![(pointer, 0)]),
                (None, EnumLayout::Tagged(scalar)) => {
                    let has_fields = data.variants.iter().any(|variant| !variant.fields.is_empty());
                    let variants = data.variants.iter().filter(|_| has_fields);
                    let variants: Vec<_> = variants
                        .map(|variant| (variant.tag as u64, all(members(&variant.fields))))
                        .collect();
                    let descr = self.descrs.memory(MemDescr { scalar, tracing, ..at });
                    let ty = if scalar == Scalar::I64 { Type::I64 } else { Type::WORD };
                    let whole = self.whole((enum_ty, &data), descr, &variants);
                    vec![Part { descr, ty, variants, whole: whole.filter(|_| ty == Type::WORD) }]
                }
                (None, EnumLayout::Hidden { .. }) => unreachable!("the type is transparent"),
            },
            _ => Vec::new(),
        }
    }

    fn whole(
        &self,
        (ty, data): (Ty, &Enum),
        tag: MemId,
        variants: &[(u64, Vec<Part>)],
    ) -> Option<Rc<EnumAccess>> {
        let payloads = |(variant, (tag, parts)): (&Variant, &(u64, Vec<Part>))| {
            let leaves = self.types.slots(ty, variant).concat();
            let is_flat =
                leaves.len() == parts.len() && parts.iter().all(|part| part.variants.is_empty());
            let payload = |(part, leaf): (&Part, _)| Payload {
                descr: part.descr,
                leaf: Some(leaf),
                folds: false,
            };
            is_flat.then(|| (*tag, parts.iter().zip(leaves).map(payload).collect()))
        };
        let variants: Vec<_> =
            data.variants.iter().zip(variants).map(payloads).collect::<Option<_>>()?;
        let leaves = self.types.leaves(ty);
        (!variants.is_empty()).then(|| Rc::new(EnumAccess { tag, folds: false, leaves, variants }))
    }

    /// The offsets that the collector reads in a value of this type.
    fn traced(&mut self, ty: Ty) -> Vec<(u32, Scalar)> {
        let mut pending = self.parts_at(ty, MemDescr::plain(Scalar::U8, 1, 0, AliasClass::ANY));
        let mut traced = Vec::new();
        while let Some(Part { descr, variants, .. }) = pending.pop() {
            let MemDescr { offset, scalar, tracing, .. } = self.descrs[descr];
            traced.extend((tracing != Tracing::Ignored).then_some((offset as u32, scalar)));
            pending.extend(variants.into_iter().flat_map(|(_, parts)| parts));
        }
        traced.sort_unstable_by_key(|&(offset, _)| offset);
        traced.dedup();
        traced
    }

    pub(crate) fn object_descr(&mut self, ty: Ty, header: u64) -> NewId {
        let (size, traced) = (self.types.facts(ty).size as u32, self.traced(ty));
        let (items, is_cleared, is_special) = (None, false, false);
        self.descrs.object(NewDescr { header, size, traced, items, is_cleared, is_special })
    }

    pub(crate) fn array_descr(&mut self, array: ManagedArray, is_cleared: bool) -> NewId {
        let item = self.item_of(array);
        let items = Some(Items {
            size: self.types.facts(item).size as u32,
            length_offset: array.layout.length as u32,
            are_traced: self.types.holds_managed(item),
        });
        let (header, size) = (array.layout.header, array.layout.items as u32);
        let traced = self.traced(array.head);
        self.descrs.object(NewDescr { header, size, traced, items, is_cleared, is_special: false })
    }

    fn item_of(&self, array: ManagedArray) -> Ty {
        let Kind::Slice(item) = self.types.kind(array.slice) else { panic!("expected a slice") };
        item
    }

    /// The first of a portal's parameters that is a frame that the graph can see through.
    pub(crate) fn frame_layout(&mut self, params: &[Ty]) -> Option<FrameLayout> {
        let (index, frame) = params.iter().enumerate().find_map(|(index, &ty)| {
            let Kind::ManagedArray(array) = self.types.kind(ty) else { return None };
            let is_known = |ty| self.types.is_transparent(ty);
            (array.layout.is_frame && is_known(array.head) && is_known(self.item_of(array)))
                .then_some((index, array))
        })?;
        let (class, item) = (frame_class(params[index]), self.item_of(frame));
        let at = |scale: usize, offset: usize| {
            MemDescr::plain(Type::WORD.into(), scale as u32, offset as i32, class)
        };
        let length = MemDescr { is_immutable: true, ..at(1, frame.layout.length) };
        let new = self.array_descr(frame, true);
        self.names.types.insert(new, params[index]);
        Some(FrameLayout {
            position: self.packed_position(params, index),
            new,
            length: self.descrs.memory(length),
            head: self.parts_at(frame.head, at(1, 0)),
            slot: self.parts_at(item, at(self.types.facts(item).size, frame.layout.items)),
        })
    }
}
