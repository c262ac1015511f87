//! References to the heap: what is known of each, and how to come by one.

use holloway_ir::{Const, Opcode, Type};

use super::Generator;
use super::values::{Atom, address};
use crate::kinds::{Content, Field, Kind, MIN_LENGTH};

/// What a reference points to.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub(super) enum Shape {
    Object(Kind),
    /// An object, or null.
    Maybe(Kind),
    /// A mutable field or item, of any object.
    Cell(Content),
    /// The end of an array.
    End(Kind),
    /// Null, or any object. An array may be short.
    Opaque,
}

impl Shape {
    fn admits(self, other: Shape) -> bool {
        match (self, other) {
            (Shape::Maybe(wanted), Shape::Object(kind)) => wanted == kind,
            (Shape::Opaque, Shape::Object(_) | Shape::Maybe(_)) => true,
            _ => self == other,
        }
    }
}

fn cells(kind: Kind) -> impl Iterator<Item = Field> {
    kind.fields().iter().copied().chain(kind.items()).filter(|field| field.is_mutable)
}

pub(super) fn null() -> Atom {
    Const::new(Type::Ref, 0).into()
}

impl Generator {
    pub(super) fn any_shape(&mut self) -> Shape {
        let kind = self.any_kind();
        match (self.rng.u32(..12), self.rng.choice(cells(kind).collect::<Vec<_>>())) {
            (0 | 1, _) => Shape::Maybe(kind),
            (2, Some(field)) => Shape::Cell(field.content),
            (3, _) if kind.items().is_some() => Shape::End(kind),
            _ => Shape::Object(kind),
        }
    }

    /// An instance, and the offset in it that has a shape.
    pub(super) fn instance(&mut self, shape: Shape) -> (String, u32) {
        match shape {
            Shape::Object(kind) | Shape::Maybe(kind) => (kind.instance(self.rng.bool()), 0),
            Shape::Opaque => (self.any_kind().instance(self.rng.bool()), 0),
            Shape::End(kind) => {
                let Field { offset, content, .. } = kind.items().unwrap();
                (kind.instance(false), offset + MIN_LENGTH as u32 * content.size())
            }
            Shape::Cell(content) => {
                let all =
                    Kind::ALL.into_iter().flat_map(|kind| cells(kind).map(move |it| (kind, it)));
                let fitting: Vec<_> = all.filter(|(_, field)| field.content == content).collect();
                let (kind, field) = self.pick(&fitting);
                (kind.instance(self.rng.bool()), field.offset)
            }
        }
    }

    pub(super) fn fixture(&mut self, shape: Shape) -> Atom {
        let (name, offset) = self.instance(shape);
        let text = if offset == 0 { format!("@{name}") } else { format!("@{name}+{offset}") };
        Atom { shape: Some(shape), ..address(text) }
    }

    /// A recent value whose shape is wanted.
    pub(super) fn recent(&mut self, wanted: impl Fn(Shape) -> bool) -> Option<Atom> {
        let fitting = self.scope.iter().rev().filter(|value| value.shape.is_some_and(&wanted));
        self.rng.choice(fitting.take(self.style.reach).collect::<Vec<_>>()).cloned()
    }

    pub(super) fn any_reference(&mut self) -> Option<Atom> {
        let shape = (self.has_heap() && self.one_in(12)).then(|| self.any_shape());
        shape.map(|shape| self.fixture(shape)).or_else(|| self.recent(|_| true))
    }

    /// A value or a constant of a shape. It writes no line.
    pub(super) fn reference(&mut self, shape: Shape) -> Atom {
        if matches!(shape, Shape::Maybe(_) | Shape::Opaque) && self.one_in(12) {
            return Atom { shape: Some(shape), ..null() };
        }
        let recent = self.recent(|other| shape.admits(other));
        recent.filter(|_| !self.one_in(self.style.locality)).unwrap_or_else(|| self.fixture(shape))
    }

    /// The same, but it may make one.
    pub(super) fn obtain(&mut self, shape: Shape) -> Atom {
        let (Shape::Object(kind) | Shape::Maybe(kind)) = shape else {
            return self.reference(shape);
        };
        let is_lacking = self.recent(|other| shape.admits(other)).is_none();
        if self.one_in(if is_lacking { 2 } else { 6 }) {
            return self.allocate(kind);
        }
        match self.recent(|other| other == Shape::Maybe(kind)) {
            Some(maybe) if shape != Shape::Maybe(kind) && self.one_in(3) => {
                self.checked(maybe, kind)
            }
            _ => self.reference(shape),
        }
    }

    /// An object, for what may be null.
    fn checked(&mut self, maybe: Atom, kind: Kind) -> Atom {
        let shape = Shape::Object(kind);
        if !self.one_in(3) {
            let exists = self.apply(Opcode::PtrNe, Type::I64, &[maybe.clone(), null()]);
            let other = self.reference(shape);
            return self
                .point(shape, format!("select({}, {}, {})", exists.text, maybe.text, other.text));
        }
        self.together(|this| {
            if kind == Kind::Node && this.one_in(3) {
                this.guard(Opcode::GuardNonnullClass, &[maybe.clone(), address("@classes".into())]);
            } else {
                this.guard(Opcode::GuardNonnull, std::slice::from_ref(&maybe));
            }
            this.point(shape, format!("same_as({})", maybe.text))
        })
    }

    /// Defines a reference.
    pub(super) fn point(&mut self, shape: Shape, operation: String) -> Atom {
        self.define(Type::Ref, None, operation);
        let value = self.scope.last_mut().unwrap();
        value.shape = Some(shape);
        value.clone()
    }
}
