//! Which field of a table holds which name.
//!
//! Tables that got the same names in the same order share a shape, so one guard tells compiled code where all
//! their fields are. A field may hold nil, and so a shape never loses a name.

use std::cell::Cell;

use holloway::gc::{Gc, GcCell, Map, Str, Trace};
use holloway::{Jit, jit};

use super::names::Names;
use super::namespace::Namespace;
use super::{ABSENT, Cells, nil_cells};

/// A table with more names is most likely a dictionary.
const MAX_SHARED_FIELDS: usize = 64;
/// The most transitions that are remembered. They then start afresh, so that unused shapes can die.
const MAX_TRANSITIONS: usize = 1 << 13;

pub type Shape = Gc<Layout>;

/// Only a namespace's shape changes its names.
#[derive(Jit, Trace)]
pub struct Layout {
    pub names: GcCell<Names>,
    pub count: Cell<usize>,
    /// By [`Special`].
    special_slots: [Cell<u32>; 3],
    pub kind: Kind,
    pub users: Users,
    /// The like shape whose tables have been a metatable once more.
    used_again: GcCell<Option<Shape>>,
    pub namespace: Option<Gc<Namespace>>,
    /// The transition that was last taken from here.
    latest: GcCell<Option<Shape>>,
    /// The name that it has more than the shape it came from.
    newest: Str,
    pub family: Gc<Family>,
}

/// Where the strings are that a shape has no name for.
#[derive(Clone, Copy, Jit, Trace)]
pub enum Kind {
    /// There are none.
    Record,
    /// They may be in the hash part.
    Dictionary,
    /// Likewise, and the shape belongs to one table.
    Namespace,
    /// The shape has no names at all.
    Weak,
}

/// How often a table has been made a metatable. A change of its `__mode` must find those that have it.
#[derive(Clone, Copy, Jit, Trace)]
pub enum Users {
    None,
    One,
    Any,
}

/// The keys of a metatable that are asked for so often that a shape knows their slots. They are never in the
/// hash part.
#[derive(Clone, Copy, Jit)]
pub enum Special {
    Index,
    NewIndex,
    Mode,
}

/// What all the shapes of a state share.
#[derive(Jit, Trace)]
pub struct Family {
    /// By [`Special`].
    special_names: [Str; 3],
    /// To the shape with one more name, or for none, to the like dictionary.
    #[jit(opaque)]
    transitions: GcCell<Map<(Shape, Option<Str>), Shape>>,
    weak: GcCell<Option<Shape>>,
}

#[derive(Jit, Trace)]
pub struct Shapes {
    pub(super) empty: Shape,
    pub(super) no_cells: Cells,
}

impl Shapes {
    pub fn new() -> Shapes {
        let special_names = ["__index", "__newindex", "__mode"].map(Str::from);
        let (transitions, weak) = (GcCell::new(Map::new()), GcCell::new(None));
        let family = Gc::lasting(Family { special_names, transitions, weak });
        let empty = Layout { users: Users::None, ..Layout::empty(family, Kind::Record) };
        Shapes { empty: Gc::lasting(empty), no_cells: nil_cells(0) }
    }

    /// The shape with as many of these names as fit.
    pub(super) fn with_names(&self, names: &[Str]) -> Shape {
        names.iter().fold(self.empty, |shape, &name| match shape.slot(name) {
            ABSENT => with_name(shape, name).unwrap_or(shape),
            _ => shape,
        })
    }
}

impl Layout {
    pub fn empty(family: Gc<Family>, kind: Kind) -> Layout {
        Layout {
            names: GcCell::new(Names::none()),
            count: Cell::new(0),
            special_slots: [const { Cell::new(ABSENT as u32) }; 3],
            kind,
            users: Users::Any,
            used_again: GcCell::new(None),
            namespace: None,
            latest: GcCell::new(None),
            newest: family.special_names[0],
            family,
        }
    }

    pub fn like(&self, kind: Kind) -> Layout {
        Layout {
            names: self.names.clone(),
            count: self.count.clone(),
            special_slots: self.special_slots.clone(),
            kind,
            users: self.users,
            used_again: GcCell::new(None),
            namespace: None,
            latest: GcCell::new(None),
            newest: self.newest,
            family: self.family,
        }
    }

    /// The slot of a name, or [`ABSENT`].
    #[inline(always)]
    pub fn slot(&self, name: Str) -> usize {
        let slot = self.names.get().slot(name);
        if slot < self.count.get() { slot } else { ABSENT }
    }

    #[inline(always)]
    pub fn special_slot(&self, special: Special) -> usize {
        self.special_slots[special as usize].get() as usize
    }

    pub fn add(&self, name: Str) {
        let slot = self.count.get();
        self.names.set(self.names.get().extended(slot, name));
        self.count.set(slot + 1);
        if let Some(special) = self.family.special(name) {
            self.special_slots[special].set(slot as u32);
        }
    }
}

impl Family {
    #[inline]
    fn special(&self, name: Str) -> Option<usize> {
        if !name.units().starts_with(b"__") {
            return None;
        }
        self.special_names.iter().position(|&special| special == name)
    }

    fn transition(&self, from: (Shape, Option<Str>), make: impl FnOnce() -> Layout) -> Shape {
        self.transitions.get().get(from).unwrap_or_else(|| {
            if self.transitions.get().len() == MAX_TRANSITIONS {
                self.transitions.set(Map::new());
            }
            let shape = Gc::lasting(make());
            self.transitions.get().set(from, shape);
            shape
        })
    }
}

#[jit]
impl Family {
    #[inline(always)]
    pub fn name(&self, special: Special) -> Str {
        self.special_names[special as usize]
    }
}

#[jit(elidable)]
#[inline]
pub fn is_special(family: Gc<Family>, name: Str) -> bool {
    family.special(name).is_some()
}

/// The slot of a name, or [`ABSENT`]. For a namespace, that answer may be out of date.
#[jit(elidable)]
#[inline(always)]
pub fn slot_of(shape: Shape, name: Str) -> usize {
    shape.slot(name)
}

/// Not for a namespace.
#[jit(elidable)]
#[inline(always)]
pub fn count_of(shape: Shape) -> usize {
    shape.count.get()
}

/// The shape with one more name, unless it has too many. Any equal shape will do, so this passes for elidable.
#[jit(elidable)]
#[inline(always)]
pub fn with_name(shape: Shape, name: Str) -> Option<Shape> {
    match shape.latest.get() {
        Some(next) if next.newest.is(name) => Some(next),
        _ => find_transition(shape, name),
    }
}

#[inline(never)]
fn find_transition(shape: Shape, name: Str) -> Option<Shape> {
    if shape.count.get() >= MAX_SHARED_FIELDS && !is_special(shape.family, name) {
        return None;
    }
    let next = shape.family.transition((shape, Some(name)), || {
        let next = Layout { newest: name, ..shape.like(shape.kind) };
        next.add(name);
        next
    });
    shape.latest.set(Some(next));
    Some(next)
}

/// The shape with the same names, whose tables may have other strings in their hash parts.
#[jit(elidable)]
pub fn as_dictionary(shape: Shape) -> Shape {
    find_dictionary(shape)
}

fn find_dictionary(shape: Shape) -> Shape {
    shape.family.transition((shape, None), || shape.like(Kind::Dictionary))
}

/// The shape with the same names, whose tables are the metatables of one more.
#[jit(elidable)]
#[inline(always)]
pub fn with_user(shape: Shape) -> Shape {
    match shape.used_again.get() {
        Some(next) => next,
        None => add_user(shape),
    }
}

#[cold]
fn add_user(shape: Shape) -> Shape {
    let users = if matches!(shape.users, Users::None) { Users::One } else { Users::Any };
    let next = Gc::lasting(Layout { users, ..shape.like(shape.kind) });
    shape.used_again.set(Some(next));
    next
}

/// The one shape of all weak tables.
pub fn weak_shape(family: Gc<Family>) -> Shape {
    family.weak.get().unwrap_or_else(|| {
        let shape = Gc::lasting(Layout::empty(family, Kind::Weak));
        family.weak.set(Some(shape));
        shape
    })
}
