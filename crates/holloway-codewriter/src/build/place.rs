//! Places: where a value lies, and the ways from one place to another.

use holloway_ir::{AliasClass, Effects, Opcode, Purity, Type};
use holloway_syntax::{Access, Expr, ExprKind, SiteId};

use super::memory::Memory;
use super::{Builder, Flow, Leaf, Leaves, Owner, Value, Want};
use crate::Pin;
use crate::graph::{Action, Arg, BlockId, Hint};
use crate::helpers;
use crate::reflect::PointerKind;
use crate::types::{Int, Kind, Ty, Variant};

#[derive(Clone, PartialEq, Debug)]
pub(super) struct Place {
    pub ty: Ty,
    pub at: Location,
}

#[derive(Clone, PartialEq, Debug)]
pub(super) enum Location {
    /// In variables, as part of a local or a temporary.
    Held {
        holder: Holder,
        leaves: Leaves,
    },
    Memory(Memory),
}

/// A whole local or temporary.
#[derive(Clone, Copy, PartialEq, Debug)]
pub(super) struct Holder {
    pub owner: Owner,
    pub ty: Ty,
    pub mutable: bool,
}

impl Place {
    pub fn in_memory(ty: Ty, memory: Memory) -> Place {
        Place { ty, at: Location::Memory(memory) }
    }

    /// The part of a held place that these of its leaves make up.
    fn held_part(&self, ty: Ty, positions: impl IntoIterator<Item = usize>) -> Option<Place> {
        let Location::Held { holder, leaves } = &self.at else { return None };
        let leaves = positions.into_iter().map(|position| leaves[position]).collect();
        Some(Place { ty, at: Location::Held { holder: *holder, leaves } })
    }
}

/// The items of a slice, an array or a string.
#[derive(Clone)]
pub(super) struct Items {
    pub place: Place,
    pub item: Ty,
    pub length: Arg,
}

impl Builder<'_> {
    /// Gives a value a place of its own.
    pub(super) fn hold(&mut self, value: Value, owner: Owner, mutable: bool) -> Flow<Place> {
        if self.writer.types.needs_drop(value.ty) {
            return self.refuse_type(
                "keeping a value that needs dropping, of type",
                value.ty,
                "pass it straight on, or move this code into a plain function",
            );
        }
        self.hold_unchecked(value, owner, mutable)
    }

    pub(super) fn hold_unchecked(
        &mut self,
        value: Value,
        owner: Owner,
        mutable: bool,
    ) -> Flow<Place> {
        if self.lessons.pinned.contains(&owner) {
            return self.spill(&value);
        }
        let copy = |leaf: &Leaf| {
            if let Leaf::Arg(arg) = *leaf { Leaf::Arg(self.copy(arg)) } else { *leaf }
        };
        let leaves = value.leaves.iter().map(copy).collect();
        Ok(Place {
            ty: value.ty,
            at: Location::Held { holder: Holder { owner, ty: value.ty, mutable }, leaves },
        })
    }

    /// Notes that a held place needs an address. What this attempt builds from here on is thrown away.
    pub(super) fn pin(&mut self, place: &Place) {
        let Location::Held { holder, .. } = place.at else { return };
        if self.lessons.pinned.insert(holder.owner) {
            let (id, line) = (self.frame().id, self.frame().line);
            let (function, ty) = (&self.writer[id], self.writer.types.name(holder.ty));
            let pin = Pin { function: function.name().into(), file: function.twin.file, line, ty };
            self.writer.pins.push(pin);
        }
        self.lessons.pinned_holds_references |= self.can_keep_reference(holder.ty);
        self.spoiled = true;
    }

    /// The memory of a place, which must have some.
    pub(super) fn memory(&mut self, place: &Place) -> Memory {
        match &place.at {
            Location::Memory(memory) => memory.clone(),
            Location::Held { .. } => {
                self.pin(place);
                Memory::at(self.copy(Arg::address(0)), None)
            }
        }
    }

    pub(super) fn read(&mut self, place: &Place) -> Flow<Value> {
        match &place.at {
            Location::Held { leaves, .. } => {
                let copy = |leaf: &Leaf| {
                    if let Leaf::Arg(arg) = *leaf { Leaf::Arg(self.copy(arg)) } else { *leaf }
                };
                Ok(Value { ty: place.ty, leaves: leaves.iter().map(copy).collect() })
            }
            Location::Memory(memory) => self.load(place.ty, memory),
        }
    }

    pub(super) fn read_scalar(&mut self, place: &Place) -> Flow<Arg> {
        self.read(place).map(|value| self.scalar(&value))
    }

    pub(super) fn write(&mut self, place: &Place, value: &Value) -> Flow<()> {
        match &place.at {
            Location::Held { leaves, .. } => self.assign_leaves(leaves, value),
            Location::Memory(memory) => self.store(memory, value),
        }
    }

    pub(super) fn assign_leaves(&mut self, variables: &[Leaf], value: &Value) -> Flow<()> {
        for (&variable, &leaf) in variables.iter().zip(&value.leaves) {
            let (variable, arg) = (self.arg(variable), self.arg(leaf));
            self.set(variable, arg);
        }
        Ok(())
    }

    /// The place that an expression names, or a temporary with its value.
    pub(super) fn place(&mut self, expr: &Expr) -> Flow<Place> {
        self.frame().line = expr.line;
        match &expr.kind {
            ExprKind::Local(local) => Ok(self.frame().locals[local.0 as usize]
                .clone()
                .expect("a local is bound before its use")),
            ExprKind::Field(base, name) => {
                let mut place = self.place(base)?;
                loop {
                    if let Kind::Struct(_, fields) = self.kind(place.ty)
                        && let Some(index) = fields.iter().position(|field| field.name == name)
                    {
                        return Ok(self.field(&place, index));
                    }
                    if self.writer.types.deref(place.ty).is_none() {
                        return self.refuse_type(
                            &format!("the field `{name}` of"),
                            place.ty,
                            "reach it through a plain method",
                        );
                    }
                    place = self.deref(&place)?;
                }
            }
            ExprKind::Deref(pointer) => {
                let pointer = self.place(pointer)?;
                self.deref(&pointer)
            }
            ExprKind::Index { base, index, access, native } => {
                self.index(base, index, *access, *native)
            }
            _ => {
                let (value, owner) = (self.expr(expr, Want::Any)?, self.owner(expr));
                self.hold(value, owner, true)
            }
        }
    }

    pub(super) fn field(&mut self, place: &Place, index: usize) -> Place {
        let Kind::Struct(_, fields) = self.kind(place.ty) else {
            panic!("only structs have fields")
        };
        let field = &fields[index];
        if let Location::Memory(memory) = &place.at {
            return Place::in_memory(field.ty, memory.within(field.offset, field.number));
        }
        let count = |ty| self.writer.types.leaves(ty).len();
        let first: usize = fields[..index].iter().map(|earlier| count(earlier.ty)).sum();
        place.held_part(field.ty, first..first + count(field.ty)).expect("not in memory")
    }

    /// A field of the variant that an enum is known to be.
    pub(super) fn payload(&mut self, place: &Place, variant: &Variant, index: usize) -> Place {
        match &place.at {
            Location::Memory(memory) => self.payload_in_memory(place.ty, memory, variant, index),
            Location::Held { .. } => {
                let slots = self.writer.types.slots(place.ty, variant).swap_remove(index);
                place.held_part(variant.fields[index].ty, slots).expect("not in memory")
            }
        }
    }

    pub(super) fn tag(&mut self, place: &Place) -> Arg {
        match &place.at {
            Location::Memory(memory) => self.load_tag(place.ty, memory),
            Location::Held { leaves, .. } => {
                let tag = self.arg(leaves[0]);
                self.copy(tag)
            }
        }
    }

    /// What a `Cell` holds.
    pub(super) fn cell_content(&self, place: &Place) -> Place {
        let Kind::Cell(ty, tracing) = self.kind(place.ty) else { panic!("expected a cell") };
        match &place.at {
            Location::Memory(memory) => {
                let tracing = tracing.max(memory.tracing);
                Place::in_memory(ty, Memory { folds: false, tracing, ..memory.clone() })
            }
            held => Place { ty, at: held.clone() },
        }
    }

    /// What a pointer points to.
    pub(super) fn pointee(&mut self, pointer: &Value) -> Place {
        let (Kind::Pointer(_, ty) | Kind::Boxed(ty)) = self.kind(pointer.ty) else {
            panic!("expected a pointer")
        };
        // Variants share slots, so on a path that never runs the borrow may be of another type.
        if let Leaf::Borrow(borrow) = pointer.leaves[0]
            && self.borrows[borrow].0.ty == ty
        {
            return self.borrows[borrow].0.clone();
        }
        let args = self.args(pointer);
        let memory = Memory::at(args[0], args.get(1).copied());
        let is_raw = matches!(self.kind(pointer.ty), Kind::Pointer(PointerKind::Raw, _));
        Place::in_memory(
            ty,
            if is_raw {
                Memory { is_raw, folds: false, class: Some(AliasClass::ANY), ..memory }
            } else {
                memory
            },
        )
    }

    pub(super) fn deref(&mut self, place: &Place) -> Flow<Place> {
        match self.kind(place.ty) {
            Kind::Pointer(..) | Kind::Boxed(_) => {
                let pointer = self.read(place)?;
                Ok(self.pointee(&pointer))
            }
            Kind::Managed(ty, _) => Ok(Place::in_memory(ty, self.object(place)?)),
            Kind::ManagedArray(array) if !array.layout.is_frame => self.array_items(place, array),
            Kind::Frozen(ty, offset) => {
                Ok(Place::in_memory(ty, self.memory(place).within(offset, 0)))
            }
            Kind::Counted(ty, shim) => {
                let (memory, reference) =
                    (self.memory(place), self.writer.types.pointer(PointerKind::Shared, ty));
                let pointer = self.read_natively(shim, place.ty, &memory, reference)?;
                Ok(self.pointee(&pointer))
            }
            Kind::Growable(slice, layout) => {
                let data = self.load_header(place, layout.pointer, Type::Ref);
                let length = self.load_header(place, layout.length, Type::WORD);
                Ok(Place::in_memory(slice, Memory::at(data, Some(length))))
            }
            _ => self.refuse_type(
                "the `Deref` of",
                place.ty,
                "call a method that returns the reference",
            ),
        }
    }

    /// Follows references until it meets something else.
    pub(super) fn peel(&mut self, mut place: Place) -> Flow<Place> {
        while self.writer.types.referent(place.ty).is_some() {
            place = self.deref(&place)?;
        }
        Ok(place)
    }

    pub(super) fn borrow(&mut self, place: &Place, kind: PointerKind) -> Value {
        let ty = self.writer.types.pointer(kind, place.ty);
        if matches!(place.at, Location::Held { .. }) && kind != PointerKind::Raw {
            self.borrows.push((place.clone(), kind == PointerKind::Unique));
            return Value { ty, leaves: [Leaf::Borrow(self.borrows.len() - 1)][..].into() };
        }
        let memory = self.memory(place);
        let mut address = self.address(&memory);
        if memory.is_raw && kind != PointerKind::Raw {
            // Such a reference may view memory as another type, and what it points to may change later.
            self.writer.descrs.distrust_classes();
            let effects = Effects { purity: Purity::Impure, ..Effects::PURE };
            address = self.call_helper(
                helpers::launder as *const () as usize,
                &[address],
                Type::Ref,
                effects,
                false,
            );
        }
        Value::new(ty, [address].into_iter().chain(memory.extent))
    }

    /// Whether auto-deref leads from `ty` to items, and their type.
    pub(super) fn item_type(&self, ty: Ty) -> Option<Ty> {
        std::iter::successors(Some(ty), |&ty| self.writer.types.deref(ty)).find_map(|ty| match self
            .kind(ty)
        {
            Kind::Slice(item) | Kind::Array(item, _) => Some(item),
            _ => None,
        })
    }

    /// The items that auto-deref finds from `place`.
    pub(super) fn items(&mut self, mut place: Place) -> Flow<Items> {
        loop {
            let (item, length) = match self.kind(place.ty) {
                Kind::Array(item, count) => (item, Arg::word(count)),
                Kind::Slice(item) | Kind::Str(item) => {
                    let memory = self.memory(&place);
                    let length = memory.extent.unwrap_or(Arg::word(0));
                    let slice = Action::Hint(Hint::Slice);
                    let base = self.emit(slice, &[memory.base, length], &[Type::Ref])[0];
                    place = Place::in_memory(place.ty, Memory { base, ..memory });
                    (item, length)
                }
                _ => {
                    place = self.deref(&place)?;
                    continue;
                }
            };
            return Ok(Items { place, item, length });
        }
    }

    /// An item whose index is known to be in range.
    pub(super) fn item(&mut self, items: &Items, index: Arg) -> Place {
        if let (Arg::Const(index), Arg::Const(length)) = (index, items.length)
            && index.unsigned() < length.unsigned()
            && matches!(items.place.at, Location::Held { .. })
        {
            let count = self.writer.types.leaves(items.item).len();
            let first = index.unsigned() as usize * count;
            return items.place.held_part(items.item, first..first + count).expect("held");
        }
        let memory = self.memory(&items.place);
        Place::in_memory(items.item, self.element(&memory, index, items.item))
    }

    /// The items from `start` to `end`, which are known to be in range, as a place of type `slice`.
    pub(super) fn subslice(&mut self, items: &Items, slice: Ty, start: Arg, end: Arg) -> Place {
        let memory = self.memory(&items.place);
        let extent = Some(self.op(Opcode::IntSub, &[end, start]));
        Place::in_memory(slice, Memory { extent, ..self.element(&memory, start, items.item) })
    }

    fn index(&mut self, base: &Expr, index: &Expr, access: Access, site: SiteId) -> Flow<Place> {
        let (base, native) = (self.place(base)?, self.site_native(site));
        let (params, result) = self.writer.signature(native);
        let ty = self.writer.types.referent(result).expect("indexing gives a reference");
        let natively = |this: &mut Self, index: Value| {
            let address = this.borrow(
                &base,
                if access == Access::Write { PointerKind::Unique } else { PointerKind::Shared },
            );
            this.call_native(native, vec![address, index])
        };
        let is_position = self.writer.types.int(params[1]) == Some(Int::USIZE);
        let is_range =
            matches!(self.kind(ty), Kind::Slice(item) if Some(item) == self.item_type(base.ty));
        if self.item_type(base.ty).is_some() && is_position {
            let (index, fail) = (self.expr(index, Want::Type(params[1]))?, self.graph.block());
            let (items, position) = (self.items(base.clone())?, self.scalar(&index));
            self.require(Opcode::UintLt, &[position, items.length], fail);
            self.failure(fail, |this| natively(this, index))?;
            return Ok(self.item(&items, position));
        }
        let index = self.expr(index, Want::Type(params[1]))?;
        if is_range && self.is_half_open_range(index.ty) {
            let (items, fail) = (self.items(base.clone())?, self.graph.block());
            let (start, end) = self.checked_range(&index, items.length, fail);
            self.failure(fail, |this| natively(this, index))?;
            return Ok(self.subslice(&items, ty, start, end));
        }
        if access == Access::Unknown && !self.is_standard_collection(base.ty) {
            return self.refuse_type(
                "a pattern or a method call on an item of",
                base.ty,
                "borrow the item first, with `&` or `&mut`",
            );
        }
        let reference = natively(self, index)?;
        Ok(self.pointee(&reference))
    }

    /// Whether auto-deref leads to a standard type, whose `Index` and `IndexMut` agree.
    fn is_standard_collection(&self, ty: Ty) -> bool {
        let types = &self.writer.types;
        std::iter::successors(Some(ty), |&ty| types.deref(ty)).any(|ty| match self.kind(ty) {
            Kind::Slice(_) | Kind::Array(..) | Kind::Str(_) => true,
            Kind::Opaque(_) => {
                ["alloc::", "std::"].iter().any(|root| types.name(ty).starts_with(root))
            }
            _ => false,
        })
    }

    pub(super) fn is_half_open_range(&self, ty: Ty) -> bool {
        let name = self.writer.types.name(ty);
        matches!(self.kind(ty), Kind::Struct("Range" | "RangeFrom" | "RangeTo" | "RangeFull", _))
            && name.starts_with("core::")
    }

    /// The ends of a half-open range, after checking that they lie within `length`.
    pub(super) fn checked_range(
        &mut self,
        range: &Value,
        length: Arg,
        fail: BlockId,
    ) -> (Arg, Arg) {
        let Kind::Struct(_, fields) = self.kind(range.ty) else { panic!("a range is a struct") };
        let ends = self.args(range);
        let end_named = |name| {
            fields.iter().position(|field| field.name == name).map(|position| ends[position])
        };
        let (start, end) =
            (end_named("start").unwrap_or(Arg::word(0)), end_named("end").unwrap_or(length));
        self.require(Opcode::UintLe, &[start, end], fail);
        self.require(Opcode::UintLe, &[end, length], fail);
        (start, end)
    }

    /// Applies whichever of Rust's coercions leads to `to`.
    pub(super) fn coerce(&mut self, value: Value, to: Ty) -> Flow<Value> {
        if value.ty == to {
            return Ok(value);
        }
        if let (Kind::Pointer(from_kind, from), Kind::Pointer(kind, wanted)) =
            (self.kind(value.ty), self.kind(to))
        {
            if from == wanted && (kind != PointerKind::Raw || !value.has_borrow()) {
                return Ok(Value { ty: to, ..value });
            }
            let mut place = self.pointee(&value);
            loop {
                if let (Kind::Array(item, count), Kind::Slice(wanted_item)) =
                    (self.kind(place.ty), self.kind(wanted))
                    && item == wanted_item
                {
                    place = Place::in_memory(
                        wanted,
                        Memory { extent: Some(Arg::word(count)), ..self.memory(&place) },
                    );
                }
                if place.ty == wanted {
                    return Ok(self.borrow(&place, kind));
                }
                if from_kind == PointerKind::Raw || self.writer.types.deref(place.ty).is_none() {
                    break;
                }
                place = self.deref(&place)?;
            }
        }
        let from = self.writer.types.name(value.ty);
        self.refuse_type(
            &format!("the coercion from `{from}` to"),
            to,
            "make it inside a plain function",
        )
    }
}
