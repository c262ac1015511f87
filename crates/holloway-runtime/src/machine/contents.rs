//! What the tracer knows of memory.
//!
//! The optimiser does the thorough job. This only keeps recordings short, and lets a constant that
//! passes through a guest's frame stay a constant. It learns by reading the trace, so it knows as much of
//! what a bridge inherits as of what was recorded.

use holloway_ir::{
    AliasClass, Class, Descrs, Detail, MemDescr, MemId, NewDescr, Opcode, Operand, Regions, Scalar,
    Trace, Type, Value,
};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

/// How many locations that can change it remembers, outside new objects.
const RECENT: usize = 16;

/// What a location holds. The tracer has the bits in any case.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Content {
    Constant,
    Value(Value),
}

impl From<Operand> for Content {
    fn from(operand: Operand) -> Content {
        operand.value().map_or(Content::Constant, Content::Value)
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Access {
    pub place: [Operand; 2],
    pub descr: MemId,
    pub ty: Type,
}

#[derive(Clone, Copy, Default)]
struct Facts {
    /// The new object that it points into, and how far.
    inside: Option<(u32, i32)>,
    /// Whether it points into a heap object.
    is_managed: bool,
    /// The [owner](MemDescr::owner) of the accesses to it, if it is a payload.
    owner: u32,
    is_promoted: bool,
    /// Whether it is an object whose class is a constant.
    has_class: bool,
}

#[derive(Clone, Copy)]
struct Field {
    start: i32,
    scalar: Scalar,
    stored: Operand,
}

impl Field {
    fn end(&self) -> i32 {
        self.start + self.scalar.size(usize::BITS / 8) as i32
    }
}

/// An object that the trace has made.
struct Fresh {
    /// In order, and apart.
    fields: Vec<Field>,
    /// Whether the bytes between the fields are zero.
    is_cleared: bool,
    /// Whether something else may reach it. Then only what never changes is still known.
    has_escaped: bool,
}

impl Fresh {
    fn overlapping(&self, field: &Field) -> std::ops::Range<usize> {
        let first = self.fields.partition_point(|other| other.end() <= field.start);
        let count =
            self.fields[first..].iter().take_while(|other| other.start < field.end()).count();
        first..first + count
    }

    fn store(&mut self, field: Field, is_zero: bool) {
        let replaced = self.overlapping(&field);
        let is_covered = |other: &Field| field.start <= other.start && other.end() <= field.end();
        self.is_cleared &= self.fields[replaced.clone()].iter().all(is_covered);
        self.fields.splice(replaced, Some(field).filter(|_| !(is_zero && self.is_cleared)));
    }

    /// After a store to some item of an array, whose first item is at `start`.
    fn forget_from(&mut self, start: i32) {
        self.fields.retain(|field| field.end() <= start);
        self.is_cleared = false;
    }
}

#[derive(Default)]
pub(super) struct Contents {
    /// One for each operation that it has read.
    facts: Vec<Facts>,
    objects: Vec<Fresh>,
    immutable: FxHashMap<Access, Value>,
    recent: SmallVec<[(Access, Content); RECENT]>,
}

/// A narrow store drops bits. The optimiser knows when there are none to drop.
fn survives(trace: &Trace, stored: Operand, scalar: Scalar) -> bool {
    stored.is_constant() || scalar == Scalar::from(trace.type_of(stored))
}

fn is_zero(trace: &Trace, operand: Operand) -> bool {
    trace.constant(operand).is_some_and(|constant| constant.bits() == 0)
}

impl Contents {
    /// Reads the operations that are new since last time.
    #[inline]
    pub fn catch_up(&mut self, trace: &Trace, descrs: &Descrs) {
        for value in (self.facts.len()..trace.len()).map(Value::at) {
            let facts = if trace[value].deferred { None } else { self.read(trace, descrs, value) };
            self.facts.push(facts.unwrap_or_default());
        }
    }

    fn read(&mut self, trace: &Trace, descrs: &Descrs, at: Value) -> Option<Facts> {
        let (op, args) = (trace[at], trace.args(at));
        match (op.opcode, op.detail) {
            (Opcode::Load, Detail::Memory(descr)) => {
                let access = Access { place: [args[0], args[1]], descr, ty: op.ty? };
                if descrs[descr].is_immutable {
                    self.immutable.insert(access, at);
                } else if self.private(args[0]).is_none() {
                    self.remember(access, Content::Value(at));
                }
            }
            (Opcode::Store, Detail::Memory(descr)) => self.store(trace, descrs, args, descr),
            (_, Detail::New(descr)) => return Some(self.allocate(&descrs[descr], args)),
            (Opcode::PtrAdd, _) => {
                let base = self.facts_of(args[0]);
                let step =
                    trace.constant(args[1]).and_then(|step| i32::try_from(step.signed()).ok());
                let inside = base.inside.and_then(|(id, at)| Some((id, at.checked_add(step?)?)));
                if inside.is_none() {
                    self.escape(args[0]);
                }
                return Some(Facts { inside, is_managed: base.is_managed, ..Facts::default() });
            }
            (Opcode::GuardValue, _) if args[1].is_constant() => {
                self.facts[args[0].value()?.index()].is_promoted = true;
            }
            (Opcode::GuardClass | Opcode::GuardNonnullClass | Opcode::AssumeClass, _) => {
                self.facts[args[0].value()?.index()].has_class = true;
            }
            (Opcode::PtrEq | Opcode::PtrNe, _) => {}
            (opcode, _) if matches!(opcode.class(), Class::Guard | Class::Marker) => {}
            (Opcode::CopyItems | Opcode::CopyMemory, _) => {
                self.escape(args[0]);
                self.recent.clear();
            }
            (_, detail) => {
                if !self.objects.is_empty() {
                    args.iter().for_each(|&arg| self.escape(arg));
                }
                if let Detail::Call(call) = detail {
                    self.forget(&descrs[call].effects.writes, descrs);
                }
            }
        }
        None
    }

    fn allocate(&mut self, descr: &NewDescr, args: &[Operand]) -> Facts {
        let length = descr.items.map(|items| Field {
            start: items.length_offset as i32,
            scalar: Type::WORD.into(),
            stored: args[0],
        });
        self.objects.push(Fresh {
            fields: length.into_iter().collect(),
            is_cleared: descr.is_cleared,
            has_escaped: false,
        });
        let inside = Some((self.objects.len() as u32 - 1, 0));
        Facts { inside, is_managed: true, ..Facts::default() }
    }

    fn store(&mut self, trace: &Trace, descrs: &Descrs, args: &[Operand], id: MemId) {
        let (place, stored, descr) = ([args[0], args[1]], args[2], &descrs[id]);
        self.escape(stored);
        if let Some((object, offset)) = self.facts_of(place[0]).inside {
            let field = self.field(trace, place, descr, stored);
            let object = &mut self.objects[object as usize];
            match field {
                Some(field) => object.store(field, is_zero(trace, stored)),
                // A raw pointer's index may be negative.
                None if descr.class == AliasClass::ANY => object.forget_from(0),
                None => object.forget_from(offset.saturating_add(descr.offset)),
            }
            if !object.has_escaped {
                return;
            }
        }
        self.recent.retain(|(known, _)| !descrs.may_alias(descrs[known.descr].class, descr.class));
        if survives(trace, stored, descr.scalar) {
            self.remember(Access { place, descr: id, ty: trace.type_of(stored) }, stored.into());
        }
    }

    fn remember(&mut self, access: Access, content: Content) {
        if self.recent.len() == RECENT {
            self.recent.remove(0);
        }
        self.recent.push((access, content));
    }

    fn forget(&mut self, written: &Regions, descrs: &Descrs) {
        self.recent.retain(|(known, _)| !descrs.touches(written, descrs[known.descr].class));
    }

    fn escape(&mut self, operand: Operand) {
        if let Some((object, _)) = self.facts_of(operand).inside {
            let object = &mut self.objects[object as usize];
            (object.has_escaped, object.is_cleared) = (true, false);
        }
    }

    fn facts_of(&self, operand: Operand) -> Facts {
        operand.value().map(|value| self.facts[value.index()]).unwrap_or_default()
    }

    fn object(&self, pointer: Operand) -> Option<&Fresh> {
        Some(&self.objects[self.facts_of(pointer).inside?.0 as usize])
    }

    fn private(&self, pointer: Operand) -> Option<&Fresh> {
        self.object(pointer).filter(|object| !object.has_escaped)
    }

    /// Where in its new object an access lies, if that is a constant.
    fn field(
        &self,
        trace: &Trace,
        place: [Operand; 2],
        descr: &MemDescr,
        stored: Operand,
    ) -> Option<Field> {
        let (_, offset) = self.facts_of(place[0]).inside?;
        let start = descr.address(offset as u64, trace.constant(place[1])?.bits());
        Some(Field { start: u16::try_from(start).ok()?.into(), scalar: descr.scalar, stored })
    }

    /// Notes that a value is a heap object's payload.
    pub fn manage(&mut self, value: Value, owner: u32) {
        let facts = &mut self.facts[value.index()];
        (facts.is_managed, facts.owner) = (true, owner);
    }

    /// The same access from the payload of its object, if that is known and is not new. A reference to
    /// a cell has no type that says which object it lies in, or where.
    pub fn anchor(
        &self,
        trace: &Trace,
        [mut base, mut index]: [Operand; 2],
        mut descr: MemDescr,
    ) -> Option<([Operand; 2], MemDescr)> {
        loop {
            let facts =
                Some(self.facts_of(base)).filter(|it| it.is_managed && it.inside.is_none())?;
            if facts.owner != 0 {
                return Some(([base, index], MemDescr { owner: facts.owner, ..descr }));
            }
            let &[outer, step] = trace.args(base.value()?) else { return None };
            let constant = match trace.constant(step) {
                Some(step) => descr.address(step.bits(), 0),
                None => {
                    let constant = descr.address(0, trace.constant(index)?.bits());
                    (index, descr.scale) = (step, 1);
                    constant
                }
            };
            (base, descr.offset) = (outer, (constant as i64).try_into().ok()?);
        }
    }

    pub fn is_managed(&self, value: Value) -> bool {
        self.facts[value.index()].is_managed
    }

    pub fn has_class(&self, value: Value) -> bool {
        self.facts[value.index()].has_class
    }

    /// Whether a value points into a new object that nothing else can reach.
    pub fn is_private(&self, value: Value) -> bool {
        self.private(value.into()).is_some()
    }

    /// What a load would give.
    pub fn known(&self, trace: &Trace, descrs: &Descrs, access: Access) -> Option<Content> {
        let descr = &descrs[access.descr];
        let object = self.object(access.place[0]);
        let object = object.filter(|object| descr.is_immutable || !object.has_escaped);
        let content = object.and_then(|object| {
            let wanted = self.field(trace, access.place, descr, access.place[0])?;
            match &object.fields[object.overlapping(&wanted)] {
                [field] if (field.start, field.scalar) == (wanted.start, wanted.scalar) => {
                    let is_same = trace.type_of(field.stored) == access.ty;
                    (is_same && survives(trace, field.stored, field.scalar))
                        .then(|| field.stored.into())
                }
                fields => (object.is_cleared
                    && fields.iter().all(|field| field.stored.is_constant()))
                .then_some(Content::Constant),
            }
        });
        let content = content.or_else(|| match descr.is_immutable {
            true => self.immutable.get(&access).copied().map(Content::Value),
            false => self.recent.iter().find(|(known, _)| *known == access).map(|known| known.1),
        })?;
        let is_promoted =
            matches!(content, Content::Value(value) if self.facts[value.index()].is_promoted);
        Some(if is_promoted { Content::Constant } else { content })
    }

    /// Whether a store would leave a new object as it is. The collector does not update a reference
    /// whose tag has changed, so storing one again is never for nothing.
    pub fn is_there(
        &self,
        trace: &Trace,
        place: [Operand; 2],
        descr: &MemDescr,
        stored: Operand,
    ) -> bool {
        let Some((object, field)) =
            self.private(place[0]).zip(self.field(trace, place, descr, stored))
        else {
            return false;
        };
        match &object.fields[object.overlapping(&field)] {
            [] => object.is_cleared && is_zero(trace, stored),
            [old] => {
                (old.start, old.scalar, old.stored) == (field.start, field.scalar, stored)
                    && (field.scalar != Scalar::Ref || is_zero(trace, stored))
            }
            _ => false,
        }
    }
}
