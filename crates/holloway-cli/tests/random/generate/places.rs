//! Loads, stores and copies in the heap.

use holloway_ir::{Opcode, Scalar, Type};

use super::Generator;
use super::shapes::Shape;
use super::values::{Atom, address, int, list};
use crate::kinds::{Content, Field, Kind, MIN_LENGTH, NEXT, PAYLOAD, Tag};

/// A field or an item, and the way to it.
#[derive(Clone)]
pub(super) struct Place {
    base: Atom,
    index: Atom,
    /// Its offset is the descriptor's, which depends on where the base points.
    field: Field,
    scale: u32,
    /// What the names of its descriptors start with.
    name: String,
    class: String,
    /// It is 0 unless the base is a payload.
    owner: u32,
    has_barrier: bool,
    /// What a tag there is likely to be.
    tag: Tag,
}

impl Place {
    pub fn field(object: &Atom, kind: Kind, field: Field) -> Place {
        Place {
            base: object.clone(),
            index: int(Type::I64, 0),
            field,
            scale: 1,
            name: format!("{}_{}", kind.name(), field.name),
            class: kind.class_of(field),
            owner: kind as u32 + 1,
            has_barrier: kind != Kind::Frame,
            tag: Tag::Node,
        }
    }

    pub fn item(array: &Atom, kind: Kind, index: Atom) -> Place {
        let items = kind.items().unwrap();
        Place { index, scale: items.content.size(), ..Place::field(array, kind, items) }
    }

    fn before_end(end: &Atom, kind: Kind, index: Atom) -> Place {
        let item = Place::item(end, kind, index);
        Place {
            name: format!("{}_end", kind.name()),
            field: Field { offset: 0, ..item.field },
            owner: 0,
            ..item
        }
    }

    /// Its class names no container, so it may be any place with that content.
    fn cell(pointer: &Atom, content: Content) -> Place {
        let field = Field { name: "cell", offset: 0, content, is_mutable: true };
        let (name, class) =
            (format!("cell{}", content.number()), format!("{}.0", content.number()));
        Place { name, class, owner: 0, ..Place::field(pointer, Kind::Node, field) }
    }

    pub fn is_traced_cell(&self) -> bool {
        self.field.is_mutable && matches!(self.field.content, Content::Link(_) | Content::Tagged)
    }

    fn operands(&self) -> String {
        list(&[self.base.clone(), self.index.clone()])
    }
}

impl Generator {
    /// Declares an access to the start of a place, or else to its payload.
    fn descriptor(&mut self, place: &Place, payload: Option<Scalar>, is_load: bool) -> String {
        let Place { field: Field { offset, content, is_mutable, .. }, scale, class, .. } = place;
        let (scalar, is_traced) = match (payload, content) {
            (Some(scalar), _) => (scalar, scalar == Scalar::Ref),
            (None, Content::Number(scalar)) => (*scalar, false),
            (None, Content::Class) => (Scalar::Ref, false),
            (None, Content::Link(_)) => (Scalar::Ref, true),
            (None, Content::Tagged) => (Scalar::U8, true),
        };
        let tracing = match (is_traced, place.has_barrier) {
            (false, _) => "",
            (true, false) => " traced",
            (true, true) => " barrier",
        };
        let (get, immutable) =
            if is_load && !is_mutable { ("_get", " immutable") } else { ("", "") };
        let (scalar, offset) = (scalar.name(), offset + payload.map_or(0, |_| PAYLOAD));
        let name = format!("{}_{scalar}{get}", place.name);
        let class = if self.style.has_classes { class } else { "0.0" };
        let owner = if self.style.has_owners { place.owner } else { 0 };
        let class = format!("{class} owner={owner}");
        self.declare(format!(
            "memory {name} = {scalar} scale={scale} offset={offset} class={class}{immutable}{tracing}"
        ));
        name
    }

    pub(super) fn length(&mut self, array: &Atom, kind: Kind) -> Atom {
        let place = Place::field(array, kind, kind.length().unwrap());
        let descr = self.descriptor(&place, None, true);
        self.define(Type::I64, None, format!("raw_load({}, descr={descr})", place.operands()))
    }

    fn index(&mut self, array: &Atom, kind: Kind) -> Atom {
        let ty = self.integer_type();
        match self.rng.u32(..self.style.indices) {
            0 => self.masked(ty, MIN_LENGTH - 1),
            1 => {
                let args = [self.masked(ty, 1), int(ty, self.rng.i64(0..MIN_LENGTH - 1))];
                self.apply(Opcode::IntAdd, ty, &args)
            }
            2 => {
                let args = [self.value(Type::I64), self.length(array, kind)];
                self.apply(Opcode::UintMod, Type::I64, &args)
            }
            3 => {
                let args = [self.length(array, kind), int(Type::I64, self.rng.i64(1..=MIN_LENGTH))];
                self.apply(Opcode::IntSub, Type::I64, &args)
            }
            _ => int(ty, self.rng.i64(0..MIN_LENGTH)),
        }
    }

    /// A place, which is often one that has been touched before.
    fn place(&mut self) -> Place {
        if !self.places.is_empty() && self.rng.bool() {
            let recent = self.places.len().saturating_sub(2 * self.style.reach);
            return self.places[self.rng.usize(recent..self.places.len())].clone();
        }
        let interior = self.recent(|shape| matches!(shape, Shape::Cell(_) | Shape::End(_)));
        match interior.filter(|_| self.one_in(3)).map(|pointer| (pointer.shape, pointer)) {
            Some((Some(Shape::Cell(content)), pointer)) => return Place::cell(&pointer, content),
            Some((Some(Shape::End(kind)), pointer)) => {
                return Place::before_end(
                    &pointer,
                    kind,
                    int(Type::I64, self.rng.i64(-MIN_LENGTH..0)),
                );
            }
            _ => {}
        }
        let kind = self.any_kind();
        let object = self.obtain(Shape::Object(kind));
        match self.rng.choice(kind.fields()) {
            Some(&field) if kind.items().is_none() || self.one_in(5) => {
                Place::field(&object, kind, field)
            }
            _ => Place::item(&object, kind, self.index(&object, kind)),
        }
    }

    fn mutable_place(&mut self) -> Option<Place> {
        (0..4).map(|_| self.place()).find(|place| place.field.is_mutable)
    }

    fn touched(&mut self, place: &Place, tag: Tag) {
        self.places.retain(|it| it.name != place.name || it.operands() != place.operands());
        self.places.push(Place { tag, ..place.clone() });
    }

    pub(super) fn load(&mut self) {
        let place = self.place();
        self.load_from(&place);
    }

    pub(super) fn load_from(&mut self, place: &Place) {
        let load = |this: &mut Self, payload| {
            format!(
                "raw_load({}, descr={})",
                place.operands(),
                this.descriptor(place, payload, true)
            )
        };
        let first = load(self, None);
        match place.field.content {
            Content::Number(scalar) => {
                let ty = self.type_for(scalar);
                self.define(ty, None, first);
            }
            Content::Class => drop(self.define(Type::Ref, None, first)),
            Content::Link(kind) => drop(self.point(Shape::Maybe(kind), first)),
            Content::Tagged => self.together(|this| {
                let ty = this.integer_type();
                let tag = this.define(ty, None, first);
                this.seldom_busy();
                this.guard(Opcode::GuardValue, &[tag, int(ty, place.tag as i64)]);
                if place.tag == Tag::Node {
                    let payload = load(this, Some(Scalar::Ref));
                    this.point(Shape::Object(Kind::Node), payload);
                } else if place.tag == Tag::Number {
                    let payload = load(this, Some(Scalar::I64));
                    this.define(Type::I64, None, payload);
                }
            }),
        }
        self.touched(place, place.tag);
    }

    pub(super) fn store(&mut self) {
        if let Some(place) = self.mutable_place() {
            self.fill(&place, Self::obtain);
        }
    }

    /// Stores anything that fits a place.
    pub(super) fn fill(&mut self, place: &Place, source: fn(&mut Self, Shape) -> Atom) {
        let value = match place.field.content {
            Content::Number(scalar) => {
                let ty = self.type_for(scalar);
                self.exact(ty)
            }
            Content::Class => {
                address(if self.one_in(8) { "@classes+8" } else { "@classes" }.into())
            }
            Content::Link(kind) => source(self, Shape::Maybe(kind)),
            Content::Tagged => {
                let payload = match self.rng.u32(..8) {
                    0 => None,
                    1 | 2 => Some(self.operand(Type::I64)),
                    _ => Some(source(self, Shape::Object(Kind::Node))),
                };
                return self.store_tagged(place, payload.as_ref());
            }
        };
        self.write(place, None, &value);
        self.touched(place, place.tag);
    }

    fn write(&mut self, place: &Place, payload: Option<Scalar>, value: &Atom) {
        let descr = self.descriptor(place, payload, false);
        self.line(format!("raw_store({}, {}, descr={descr})", place.operands(), value.text));
    }

    fn store_tagged(&mut self, place: &Place, payload: Option<&Atom>) {
        let tag = match payload {
            None => Tag::Nothing,
            Some(Atom { ty: Type::Ref, .. }) => Tag::Node,
            Some(_) => Tag::Number,
        };
        let mut parts = vec![(None, int(self.integer_type(), tag as i64))];
        parts.extend(payload.map(|value| (Some(value.ty.into()), value.clone())));
        self.rng.shuffle(&mut parts);
        self.together(|this| {
            parts.iter().for_each(|(part, value)| this.write(place, *part, value))
        });
        self.touched(place, tag);
    }

    /// Stores a reference where it already lies, but where a collection has not seen it.
    pub(super) fn revive(&mut self) {
        let kind = self.pick(&[Kind::Slots, Kind::Frame]);
        let (array, node) =
            (self.obtain(Shape::Object(kind)), self.obtain(Shape::Object(Kind::Node)));
        let place = Place::item(&array, kind, self.index(&array, kind));
        self.store_tagged(&place, Some(&node));
        self.store_tagged(&place, None);
        self.safepoint();
        self.store_tagged(&place, Some(&node));
    }

    /// Makes one object refer to new ones, time and again, with collections between. Chance alone
    /// seldom gives a store that no other barrier covers.
    pub(super) fn age(&mut self) {
        let kind = self.pick(&[Kind::Node, Kind::Nodes, Kind::Slots]);
        let holder = match self.rng.bool() {
            true => self.allocate(kind),
            false => address(format!("@{}", kind.instance(true))),
        };
        let newborn = |this: &mut Self, _| this.allocate(Kind::Node);
        for _ in 0..self.rng.u32(1..4) {
            if self.rng.bool() {
                self.safepoint();
            }
            if kind == Kind::Node {
                self.fill(&Place::field(&holder, kind, NEXT), newborn);
                continue;
            }
            let args = [self.length(&holder, kind), int(Type::I64, MIN_LENGTH)];
            let far = self.apply(Opcode::IntSub, Type::I64, &args);
            let near = self.index(&holder, kind);
            if self.rng.bool() {
                let place = Place::item(&holder, kind, self.pick(&[near, far]));
                self.fill(&place, newborn);
                continue;
            }
            let from = Place::item(&self.allocate(kind), kind, int(Type::I64, 0));
            self.fill(&from, newborn);
            let args = [self.masked(Type::I64, MIN_LENGTH - 1), int(Type::I64, 1)];
            let unknown = self.apply(Opcode::IntAdd, Type::I64, &args);
            let count = self.pick(&[unknown, args[1].clone()]);
            self.copy_items(&Place::item(&holder, kind, far), &from, &count);
        }
    }

    /// Makes a pointer into an object.
    pub(super) fn interior(&mut self) {
        let kind = self.any_kind();
        let (base, index, Field { offset, .. }, scale, shape) = match kind.items() {
            Some(items) if self.one_in(3) => {
                let array = self.obtain(Shape::Object(kind));
                let length = self.length(&array, kind);
                (array, length, items, items.content.size(), Shape::End(kind))
            }
            _ => {
                let Some(Place { base, index, field, scale, .. }) = self.mutable_place() else {
                    return;
                };
                (base, index, field, scale, Shape::Cell(field.content))
            }
        };
        let ty = index.ty;
        let scaled = self.apply(Opcode::IntMul, ty, &[index, int(ty, scale.into())]);
        let bytes = self.apply(Opcode::IntAdd, ty, &[scaled, int(ty, offset.into())]);
        self.point(shape, format!("ptr_add({})", list(&[base, bytes])));
    }

    /// Copies between two arrays of one kind, which may be the same.
    pub(super) fn copy(&mut self) {
        let Some(kind) =
            (0..4).map(|_| self.any_kind()).find(|it| it.items().is_some_and(|it| it.is_mutable))
        else {
            return;
        };
        let [to, from] = [(); 2].map(|()| self.obtain(Shape::Object(kind)));
        let ty = self.integer_type();
        let (count, slack) = match self.rng.i64(-2..=MIN_LENGTH) {
            -2 => {
                let lengths = [self.length(&to, kind), self.length(&from, kind)];
                let is_less = self.apply(Opcode::IntLt, Type::I64, &lengths);
                let least =
                    self.apply(Opcode::Select, Type::I64, &[&[is_less], &lengths[..]].concat());
                (self.apply(Opcode::IntSub, Type::I64, &[least, int(Type::I64, 1)]), 1)
            }
            -1 => (self.masked(ty, MIN_LENGTH - 1), 1),
            count => (int(ty, count), MIN_LENGTH - count),
        };
        let [to, from] = [to, from].map(|array| {
            let index = match slack > 0 && self.one_in(4) {
                true => self.masked(ty, 1),
                false => int(ty, self.rng.i64(0..=slack)),
            };
            Place::item(&array, kind, index)
        });
        self.copy_items(&to, &from, &count);
    }

    pub(super) fn copy_items(&mut self, to: &Place, from: &Place, count: &Atom) {
        let (descr, to, from) = (self.descriptor(to, None, true), to.operands(), from.operands());
        self.line(format!("copy_items({to}, {from}, {}, descr={descr})", count.text));
    }
}
