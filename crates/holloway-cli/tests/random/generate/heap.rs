//! Allocations, tests of references, and calls that touch the heap.

use fastrand::Rng;
use holloway_ir::{Opcode, Type};

use super::Generator;
use super::places::Place;
use super::shapes::Shape;
use super::values::{Atom, address, int, list};
use crate::kinds::{Content, Kind, LARGE_LENGTH, MIN_LENGTH, NEXT, VALUE};

type Action = fn(&mut Generator);

/// Each kind of operation, and the most weight that a file may give it.
const ACTIONS: [(Action, usize); 12] = [
    (|generator| drop(generator.allocate_any()), 4),
    (Generator::load, 8),
    (Generator::store, 8),
    (Generator::interior, 2),
    (Generator::copy, 2),
    (Generator::revive, 1),
    (Generator::age, 4),
    (Generator::identity, 2),
    (Generator::type_test, 1),
    (Generator::safepoint, 3),
    (Generator::native_call, 2),
    (Generator::odd_array, 1),
];

/// How one file uses the heap. Each leaves much out, so that what it does use meets often. If every
/// file did everything, hardly an object would stay virtual.
#[derive(Default)]
pub(super) struct Style {
    /// The share of its operations that are on the heap.
    pub eighths: u32,
    /// How many recent references are chosen from.
    pub reach: usize,
    /// One in so many references is a constant.
    pub locality: u32,
    /// Four in so many indices and lengths are not small constants.
    pub indices: u32,
    /// What its descriptors tell of aliasing.
    pub has_classes: bool,
    pub has_owners: bool,
    /// Whether each edge of a function passes new objects, as an interpreter passes boxed numbers.
    pub boxes: bool,
    kinds: Vec<Kind>,
    cleared: Vec<Kind>,
    actions: Vec<Action>,
    has_large: bool,
}

impl Style {
    pub fn new(rng: &mut Rng) -> Style {
        let mut actions: Vec<Action> = vec![Generator::load, Generator::store];
        for (action, most) in ACTIONS {
            actions.extend(vec![action; if rng.bool() { rng.usize(1..=most) } else { 0 }]);
        }
        let mut kinds = vec![Kind::Node];
        kinds.extend((0..rng.usize(..5)).map(|_| rng.choice(Kind::ALL).unwrap()));
        let is_cleared =
            |kind: &Kind| matches!(kind, Kind::Shorts | Kind::Text) || rng.u32(..3) == 0;
        Style {
            cleared: Kind::ALL.into_iter().filter(is_cleared).collect(),
            eighths: rng.u32(3..=8),
            reach: rng.choice([1, 2, 4, 20]).unwrap(),
            locality: rng.choice([3, 8, 100]).unwrap(),
            indices: rng.choice([5, 12, 200]).unwrap(),
            has_classes: rng.u32(..3) != 0,
            has_owners: rng.u32(..3) != 0,
            boxes: rng.u32(..3) == 0,
            has_large: rng.u32(..5) == 0,
            kinds,
            actions,
        }
    }
}

impl Generator {
    pub(super) fn has_heap(&self) -> bool {
        self.style.eighths > 0
    }

    pub(super) fn any_kind(&mut self) -> Kind {
        *self.rng.choice(&self.style.kinds).unwrap()
    }

    /// The types, and two instances of each.
    pub(super) fn heap_declarations(&mut self) -> Vec<String> {
        let mut lines = Vec::new();
        for kind in Kind::ALL.into_iter().take(if self.has_heap() { usize::MAX } else { 0 }) {
            lines.push(kind.declaration(self.style.cleared.contains(&kind)));
            for is_second in [false, true] {
                let length = match kind.items() {
                    None => String::new(),
                    Some(_) if is_second => format!(" length={}", self.longer(kind)),
                    Some(_) => format!(" length={MIN_LENGTH}"),
                };
                let old = if is_second && kind != Kind::Frame { " old" } else { "" };
                lines.push(format!(
                    "instance {} = {}{length}{old}",
                    kind.instance(is_second),
                    kind.name()
                ));
            }
        }
        lines
    }

    /// A length past the reach of one barrier, or past the nursery's limit.
    fn longer(&mut self, kind: Kind) -> i64 {
        let is_large = self.style.has_large && self.style.kinds.contains(&kind) && self.rng.bool();
        match kind {
            Kind::Nodes if is_large => LARGE_LENGTH,
            Kind::Slots if is_large => LARGE_LENGTH / 2,
            _ => self.pick(&[MIN_LENGTH + 1, 40, 300]),
        }
    }

    pub(super) fn heap_operation(&mut self) {
        self.rng.choice(&self.style.actions).unwrap()(self);
    }

    pub(super) fn allocate_any(&mut self) -> Atom {
        let kind = self.any_kind();
        self.allocate(kind)
    }

    pub(super) fn allocate(&mut self, kind: Kind) -> Atom {
        let (length, source) = match kind.items() {
            Some(_) => self.new_length(kind),
            None => (int(Type::I64, 0), None),
        };
        let object = Atom { shape: Some(Shape::Object(kind)), ..self.fresh(Type::Ref, None) };
        let (name, descr) = (&object.text, kind.name());
        let late = self.together(|this| {
            if kind.items().is_none() {
                this.line(format!("{name} = new(descr={descr})"));
            } else {
                this.line(format!("{name} = new_array({}, descr={descr})", length.text));
                if length.guess.is_none_or(|guess| guess.signed() > 300) && !this.one_in(4) {
                    this.guard(Opcode::GuardNonnull, std::slice::from_ref(&object));
                }
            }
            this.initialise(&object, kind, source)
        });
        self.scope.push(object.clone());
        if !late.is_empty() {
            // It is seen before it is complete.
            match self.rng.u32(..4) {
                0 => self.safepoint(),
                1 => self.load_from(&late[0]),
                _ => self.fork(),
            }
            late.iter().for_each(|place| self.fill(place, Self::reference));
        }
        object
    }

    /// A length for a new array, and perhaps an array with so many first items to copy.
    fn new_length(&mut self, kind: Kind) -> (Atom, Option<(Atom, Atom)>) {
        let ty = self.integer_type();
        let length = match self.rng.u32(..self.style.indices + 2) {
            0 | 1 => {
                let args = [self.masked(ty, 7), int(ty, MIN_LENGTH)];
                self.apply(Opcode::IntAdd, ty, &args)
            }
            2 => int(ty, self.longer(kind)),
            3 => {
                let args = [self.masked(ty, 1), int(ty, self.longer(kind)), int(ty, MIN_LENGTH)];
                self.apply(Opcode::Select, ty, &args)
            }
            4 => {
                let source = self.reference(Shape::Object(kind));
                let args = [self.length(&source, kind), int(Type::I64, self.rng.i64(0..3))];
                return (
                    self.apply(Opcode::IntAdd, Type::I64, &args),
                    Some((source, args[0].clone())),
                );
            }
            _ => int(ty, self.rng.i64(MIN_LENGTH..MIN_LENGTH + 3)),
        };
        let count = int(ty, self.rng.i64(1..=MIN_LENGTH));
        (length, self.one_in(6).then(|| (self.reference(Shape::Object(kind)), count)))
    }

    /// Stores all that would else be undefined, and most of the rest. Now and then it leaves the
    /// references for later, and gives their places.
    fn initialise(
        &mut self,
        object: &Atom,
        kind: Kind,
        source: Option<(Atom, Atom)>,
    ) -> Vec<Place> {
        let is_cleared = self.style.cleared.contains(&kind);
        let mut places = Vec::new();
        for &field in kind.fields() {
            let is_needed = match field.content {
                Content::Class => true,
                Content::Number(_) => !is_cleared,
                Content::Link(_) | Content::Tagged => false,
            };
            if is_needed || !self.one_in(4) {
                places.push(Place::field(object, kind, field));
            }
        }
        let item = |array, index| Place::item(array, kind, int(Type::I64, index));
        if let Some((source, count)) = &source {
            self.copy_items(&item(object, 0), &item(source, 0), count);
        } else if kind.items().is_some() {
            let stored = (0..MIN_LENGTH).filter(|_| !self.one_in(4));
            places.extend(stored.map(|index| item(object, index)));
        }
        if self.rng.bool() {
            self.rng.shuffle(&mut places);
        }
        let waits = self.one_in(8);
        let late = places.extract_if(.., |place| waits && place.is_traced_cell()).collect();
        places.iter().for_each(|place| self.fill(place, Self::reference));
        late
    }

    /// An array that is empty, or short, or too long to exist.
    fn odd_array(&mut self) {
        let kind = self.pick(&[Kind::Nodes, Kind::Shorts, Kind::Frame]);
        let lengths = [0, 1, -1, 1 << 61, i64::MAX].map(|length| int(Type::I64, length));
        let args = [self.masked(Type::I64, 1), self.pick(&lengths), self.pick(&lengths)];
        let length = if self.rng.bool() {
            args[1].clone()
        } else {
            self.apply(Opcode::Select, Type::I64, &args)
        };
        let array =
            self.point(Shape::Opaque, format!("new_array({}, descr={})", length.text, kind.name()));
        if self.rng.bool() {
            let is_null = length.guess.is_some_and(|guess| guess.bits() > 1);
            self.either_guard(is_null, [Opcode::GuardNonnull, Opcode::GuardIsnull], &[array]);
        }
    }

    fn identity(&mut self) {
        let Some(first) = self.any_reference() else { return };
        let shape = first.shape.unwrap();
        let pair = [first, self.reference(shape)];
        match self.rng.u32(..8) {
            0 => self.line(format!("keepalive({})", pair[0].text)),
            1 if self.one_in(3) => {
                self.busy.push(self.guards);
                self.guard(Opcode::GuardValue, &pair);
            }
            2 | 3 => {
                let condition = self.condition();
                self.point(shape, format!("select({}, {})", condition.text, list(&pair)));
            }
            _ => {
                let (opcode, ty) =
                    (self.pick(&[Opcode::PtrEq, Opcode::PtrNe]), self.integer_type());
                let outcome = self.apply(opcode, ty, &pair);
                if self.rng.bool() {
                    let holds = (pair[0].text == pair[1].text) == (opcode == Opcode::PtrEq);
                    self.either_guard(holds, [Opcode::GuardFalse, Opcode::GuardTrue], &[outcome]);
                }
            }
        }
    }

    fn type_test(&mut self) {
        use Opcode::*;
        let (kind, other) = (self.any_kind(), self.any_kind());
        let object = self.obtain(Shape::Object(kind));
        let class = address(if self.one_in(12) { "@classes+8" } else { "@classes" }.into());
        let header = address(format!("@{}", if self.one_in(16) { other } else { kind }.name()));
        self.seldom_busy();
        match self.pick(&[GuardClass, GuardSubclass, GuardIsObject, GuardGcType]) {
            GuardIsObject if kind == Kind::Node || self.one_in(16) => {
                self.guard(GuardIsObject, &[object])
            }
            opcode @ (GuardClass | GuardSubclass) if kind == Kind::Node => {
                self.guard(opcode, &[object, class])
            }
            _ => self.guard(GuardGcType, &[object, header]),
        }
    }

    /// A point at which the heap is collected, and nothing else happens to it.
    pub(super) fn safepoint(&mut self) {
        const EFFECTS: &str = "reads=[] writes=[] collects";
        let depth = self.rng.u32(..8);
        match self.rng.u32(..6) {
            0 => drop(self.allocate(Kind::Anchor)),
            1 => {
                self.declare(format!("call hold = packed (ref, i64) -> (ref) {EFFECTS}"));
                let shape = self.any_shape();
                let held = self.reference(shape).text;
                self.point(shape, format!("call(@hold, {held}, {depth}, descr=hold)"));
            }
            other => {
                self.declare(format!("call collect = c (i64) {EFFECTS}"));
                let call = match other {
                    2 => format!("cond_call({}, ", self.condition().text),
                    _ => "call(".into(),
                };
                self.line(format!("{call}@collect, {depth}, descr=collect)"));
            }
        }
    }

    fn native_call(&mut self) {
        let node = Shape::Object(Kind::Node);
        let [next, value] = [NEXT, VALUE].map(|field| Kind::Node.class_of(field));
        let first = self.obtain(node).text;
        match self.rng.u32(..3) {
            0 => {
                self.declare(format!("call link = c (ref, ref) reads=[] writes=[{next}]"));
                let second = self.obtain(Shape::Maybe(Kind::Node)).text;
                self.line(format!("call(@link, {first}, {second}, descr=link)"));
            }
            1 => {
                self.declare(format!(
                    "call sum = c (ref) -> (i64) reads=[{next}, {value}] writes=[]"
                ));
                self.define(Type::I64, None, format!("call(@sum, {first}, descr=sum)"));
            }
            _ => {
                self.declare("call prepend = c (ref, ref, ref) -> (ref) reads=[] writes=[]".into());
                self.point(
                    node,
                    format!("call(@prepend, @node, @classes, {first}, descr=prepend)"),
                );
            }
        }
    }
}
