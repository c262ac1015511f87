//! The objects that the trace allocates, and what they hold.
//!
//! An object is *private* until a reference to it is stored in one that is not, or is given to an
//! operation that is not understood. Until then nothing else can reach it, so its contents are known
//! exactly, whatever is called or stored meanwhile. The allocation and its stores stay where they are:
//! moving them is the job of [`crate::sink`], once the trace is complete.

use std::ops::{Index, Range};

use holloway_ir::object::HEADER_OFFSET;
use holloway_ir::{Const, Detail, MemDescr, NewDescr, NewId, Opcode, Operand, Scalar, Type, Value};
use smallvec::SmallVec;

use super::Builder;
use crate::Pass;
use crate::journal::{Journal, Mark};
use crate::location::{Extent, Location, allocation_of, object_descr};

/// How many stored scalars of one object are tracked.
const MAX_SLOTS: usize = 512;
/// How many most objects have at most.
const USUAL_SLOTS: usize = 16;
/// How many of them are still known when it has escaped, besides the immutable ones.
const MAX_PUBLISHED: usize = 16;
/// How many objects may be private at the end of a block. Each path lists them.
const MAX_PRIVATE: usize = 24;

/// Some bytes of an object, which hold the low bits of an operand.
#[derive(Clone, Copy)]
pub(crate) struct Slot {
    pub extent: Extent,
    pub held: Operand,
    pub store: Value,
}

#[derive(Clone)]
pub(crate) struct Object {
    pub allocation: Value,
    /// Whether the allocation cannot fail.
    pub is_sure: bool,
    /// The bytes that its payload is sure to have.
    pub least_size: i32,
    pub is_private: bool,
    /// Whether its slots are all that was written to it while it was private.
    pub is_plain: bool,
    /// In order of their offsets, and apart. After its escape, they hold for immutable loads alone.
    pub slots: Vec<Slot>,
    /// The copies from immutable memory that filled it.
    pub copies: SmallVec<[Value; 2]>,
}

impl Object {
    /// The positions of the slots that share a byte with `extent`.
    #[inline]
    pub fn overlapping(&self, extent: Extent) -> Range<usize> {
        let first = self.slots.partition_point(|slot| slot.extent.end <= extent.start);
        let later = self.slots[first..].iter();
        first..first + later.take_while(|slot| slot.extent.start < extent.end).count()
    }

    pub fn slot(&self, extent: Extent) -> Option<&Slot> {
        self.slots[self.overlapping(extent)].first().filter(|slot| slot.extent == extent)
    }

    /// Whether nothing has been written to these bytes.
    pub fn is_untouched(&self, extent: Extent) -> bool {
        self.is_private && self.is_plain && extent.start >= 0 && self.overlapping(extent).is_empty()
    }
}

/// One state of an object. Once a path has it, it is copied before it is changed.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Version(u32);

/// An object that some path to a join stored to, and whose contents the join could not merge.
pub(crate) struct Unmerged {
    pub allocation: Value,
    /// The last operation of the join's dominator.
    pub fork: Value,
    pub join: Value,
}

#[derive(Default)]
pub(crate) struct Objects {
    all: Vec<Object>,
    /// Where among those each allocation's object is.
    positions: Vec<u32>,
    moves: Journal<(Value, u32)>,
    /// How many of the versions a path may have.
    frozen: usize,
    /// Oldest first. Some may have escaped since they were listed.
    private: Vec<Value>,
    /// The newest object that a loop counts on to stay private.
    pinned: Option<Value>,
    /// The last store to each object on any path, by its allocation.
    last_stores: Vec<Option<Value>>,
    /// The last guard or collection point, either of which may look at a private object.
    pub(super) last_observer: Option<Value>,
    /// The stores that were overwritten before anything could look at them.
    pub overwritten: Vec<Value>,
    /// In a function, the stores to private objects. Joins take account of those.
    pub tracked: Vec<Value>,
    /// The stores by which joins do so. They change nothing in a real object.
    pub restatements: Vec<Value>,
    pub unmerged: Vec<Unmerged>,
}

impl Index<Version> for Objects {
    type Output = Object;

    #[inline]
    fn index(&self, version: Version) -> &Object {
        &self.all[version.0 as usize]
    }
}

impl Objects {
    /// Each object, in one or more of its states.
    pub fn iter(&self) -> impl Iterator<Item = &Object> {
        self.all.iter()
    }

    #[inline]
    pub(super) fn version(&self, allocation: Value) -> Version {
        Version(self.positions[allocation.index()])
    }

    #[inline]
    pub fn of(&self, allocation: Value) -> &Object {
        &self[self.version(allocation)]
    }

    /// Where an object can be changed without changing it for another path.
    #[inline]
    fn thaw(&mut self, allocation: Value) -> usize {
        let position = &mut self.positions[allocation.index()];
        if (*position as usize) < self.frozen {
            let old = std::mem::replace(position, self.all.len() as u32);
            self.moves.note((allocation, old));
            self.all.push(self.all[old as usize].clone());
        }
        *position as usize
    }

    pub(super) fn of_mut(&mut self, allocation: Value) -> &mut Object {
        let position = self.thaw(allocation);
        &mut self.all[position]
    }

    pub fn private(&self) -> impl Iterator<Item = Value> {
        self.private.iter().copied().filter(|&allocation| self.of(allocation).is_private)
    }

    pub fn has_private(&self) -> bool {
        self.private().next().is_some()
    }

    /// Lists the versions of the private objects, and keeps all versions as they are.
    pub(super) fn freeze(&mut self, versions: &mut Vec<Version>) {
        versions.clear();
        versions.extend(self.private().map(|allocation| self.version(allocation)));
        self.frozen = self.all.len();
    }

    /// The state of an object that a loop counts on.
    pub(super) fn pin(&mut self, allocation: Value) -> Version {
        (self.frozen, self.pinned) = (self.all.len(), self.pinned.max(Some(allocation)));
        self.version(allocation)
    }

    pub(super) fn find(&self, versions: &[Version], allocation: Value) -> Option<Version> {
        let found = versions.binary_search_by_key(&allocation, |&version| self[version].allocation);
        found.ok().map(|index| versions[index])
    }

    pub(super) fn mark(&mut self) -> Mark {
        self.moves.mark()
    }

    pub(super) fn return_to(&mut self, mark: Mark, private: &[Version]) {
        self.moves
            .since(mark)
            .for_each(|(allocation, old)| self.positions[allocation.index()] = old);
        self.private.clear();
        self.private.extend(private.iter().map(|version| self.all[version.0 as usize].allocation));
    }

    /// Ends the privacy of an object at a join whose dominator ends before `boundary`.
    pub(super) fn abandon(&mut self, allocation: Value, boundary: Value, join: Value) {
        self.of_mut(allocation).is_private = false;
        if self.last_stores.get(allocation.index()).is_some_and(|&last| last >= Some(boundary)) {
            self.unmerged.push(Unmerged {
                allocation,
                fork: Value::at(boundary.index() - 1),
                join,
            });
        }
    }

    fn track(&mut self, allocation: Value, store: Value) {
        self.last_stores.resize(self.positions.len(), None);
        self.last_stores[allocation.index()] = Some(store);
        self.tracked.push(store);
    }
}

impl Builder<'_> {
    /// Gives up the private objects that are least likely to matter, if there are too many.
    pub(super) fn limit_private_objects(&mut self) {
        let Objects { private, all, positions, .. } = &mut self.objects;
        private.retain(|allocation| all[positions[allocation.index()] as usize].is_private);
        let Some(excess) = private.len().checked_sub(MAX_PRIVATE).filter(|&it| it > 0) else {
            return;
        };
        let (objects, mut ranked) = (&self.objects, SmallVec::<[Value; 32]>::new());
        ranked.extend_from_slice(&objects.private);
        ranked.sort_by_key(|&it| (Some(it) <= objects.pinned, !objects.of(it).slots.is_empty()));
        ranked[..excess].iter().for_each(|&allocation| self.escape(allocation.into()));
    }

    /// Adds a `new`, or with a length a `new_array`.
    pub fn allocate(&mut self, id: NewId, length: Option<Operand>) -> Value {
        let descr = &self.context.descrs[id];
        let opcode = if length.is_some() { Opcode::NewArray } else { Opcode::New };
        let allocation = self.out.push(opcode, Some(Type::Ref), length.as_slice(), Detail::New(id));
        // A narrow length that looks negative is too large in either reading.
        let (least, most) = length.map_or((0, 0), |length| self.range(length).unsigned());
        let items = least.saturating_mul(descr.items.map_or(0, |items| items.size).into());
        let least_size = items.saturating_add(descr.size.into()).try_into().unwrap_or(i32::MAX);
        self.objects.positions.resize(allocation.index() + 1, self.objects.all.len() as u32);
        self.objects.all.push(Object {
            allocation,
            is_sure: descr.is_sure(most),
            least_size,
            // The collector itself may hand out a reference to a special object.
            is_private: !descr.is_special,
            is_plain: true,
            slots: Vec::with_capacity(USUAL_SLOTS),
            copies: SmallVec::new(),
        });
        if self.out.is_function() {
            self.objects.private.push(allocation);
        }
        self.note_collection(allocation);
        if descr.is_sure(most) {
            self.learn(self.nonzero(allocation.into()), 0);
        }
        allocation
    }

    pub(super) fn note_collection(&mut self, at: Value) {
        (self.objects.last_observer, self.memory.last_collection) = (Some(at), Some(at));
    }

    pub fn may_have_collected(&self) -> bool {
        self.memory.last_collection.is_some()
    }

    /// The new object that a reference points into.
    #[inline]
    pub fn object(&self, reference: Operand) -> Option<&Object> {
        if self.objects.all.is_empty() {
            return None;
        }
        allocation_of(&self.out, reference).map(|allocation| self.objects.of(allocation))
    }

    pub fn is_private(&self, reference: Operand) -> bool {
        self.object(reference).is_some_and(|object| object.is_private)
    }

    pub fn escape_all(&mut self, operands: &[Operand]) {
        operands.iter().for_each(|&operand| self.escape(operand));
    }

    /// Ends the privacy of what a reference points into, and of all that it leads to.
    #[inline]
    pub fn escape(&mut self, reference: Operand) {
        if self.is_private(reference) {
            self.publish(reference);
        }
    }

    fn publish(&mut self, first: Operand) {
        let mut escaping: SmallVec<[Operand; 16]> = SmallVec::from_slice(&[first]);
        while let Some(reference) = escaping.pop() {
            let Some(allocation) = allocation_of(&self.out, reference) else { continue };
            if self.objects.of(allocation).is_private {
                let object = self.objects.of_mut(allocation);
                object.is_private = false;
                escaping.extend(object.slots.iter().map(|slot| slot.held));
                for slot in object.slots.iter().take(MAX_PUBLISHED) {
                    let location = Location::of_access(&self.out, self.context.descrs, slot.store);
                    self.memory.insert(location, slot.held, slot.store);
                }
            }
        }
    }

    /// What a new object holds at a location, if its own record says.
    pub(super) fn held_by_object(
        &mut self,
        base: Operand,
        location: &Location,
        descr: &MemDescr,
    ) -> Option<Operand> {
        let object = self.object(base)?;
        let extent = location.extent_in(object.allocation)?;
        let made = object_descr(&self.out, self.context.descrs, object.allocation);
        let constant = |bits| Const::new(descr.scalar.widest(), bits);
        let known = if extent == Extent::word(HEADER_OFFSET) {
            constant(made.header)
        } else if let Some(length) = length_extent(made).filter(|length| length.overlaps(extent)) {
            let count = self.out.args(object.allocation)[0];
            return (length == extent).then(|| self.resize(count, Type::WORD));
        } else if object.is_untouched(extent) {
            // Either it is zero, or it has no defined value.
            constant(0)
        } else {
            let is_current = object.is_private || descr.is_immutable;
            return object.slot(extent).filter(|_| is_current).map(|slot| slot.held);
        };
        Some(self.out.intern(known))
    }

    /// The private object that a store goes into, where, and over which slots. One that it cannot be
    /// tracked in escapes.
    #[inline]
    pub(super) fn private_target(
        &mut self,
        base: Operand,
        location: &Location,
    ) -> Option<(Value, Extent, Range<usize>)> {
        let object = self.object(base).filter(|object| object.is_private)?;
        let extent = location.extent_in(object.allocation).filter(|extent| extent.start >= 0);
        let target = extent.map(|extent| (object.allocation, extent, object.overlapping(extent)));
        let target = target.filter(|_| object.slots.len() < MAX_SLOTS);
        if target.is_none() {
            self.publish(base);
        }
        target
    }

    /// What a private object holds in some bytes, and since when, given the slots that overlap them.
    #[inline]
    pub(super) fn content(
        &self,
        allocation: Value,
        extent: Extent,
        slots: Range<usize>,
    ) -> Option<(Operand, Value)> {
        let object = self.objects.of(allocation);
        match object.slots[slots] {
            [slot] => (slot.extent == extent).then_some((slot.held, slot.store)),
            [] if object.is_plain && self.starts_as_zero(allocation, extent) => {
                Some((self.zeros[Type::I64 as usize], self.now()))
            }
            _ => None,
        }
    }

    /// Whether some bytes of a new object are zero without a store.
    pub(super) fn starts_as_zero(&self, allocation: Value, extent: Extent) -> bool {
        let made = object_descr(&self.out, self.context.descrs, allocation);
        let is_traced = |&(offset, scalar): &(u32, Scalar)| {
            scalar == Scalar::Ref && Extent::word(offset as i32) == extent
        };
        made.is_cleared || made.traced.iter().any(is_traced)
    }

    /// Notes a store to a private object, in place of the `old` slots that it overlaps.
    #[inline]
    pub(super) fn fill(&mut self, allocation: Value, old: Range<usize>, slot: Slot) {
        let position = self.objects.thaw(allocation);
        if self.out.is_function() {
            self.objects.track(allocation, slot.store);
        }
        let clears = self.out.constant(slot.held).is_some_and(|held| held.bits() == 0)
            && object_descr(&self.out, self.context.descrs, allocation).is_cleared;
        let Objects { all, last_observer, overwritten, .. } = &mut self.objects;
        let object = &mut all[position];
        let mut remnants: SmallVec<[Operand; 2]> = SmallVec::new();
        for old in &object.slots[old.clone()] {
            if !slot.extent.covers(old.extent) {
                remnants.push(old.held);
            } else if Some(old.store) > *last_observer && self.context.runs(Pass::Stores) {
                overwritten.push(old.store);
            }
        }
        object.is_plain &= remnants.is_empty();
        match &mut object.slots[old.clone()] {
            // The bytes are as new, so a narrower store that follows leaves no remnant.
            _ if clears && object.is_plain => _ = object.slots.drain(old),
            [] => object.slots.insert(old.start, slot),
            [same] => *same = slot,
            _ => _ = object.slots.splice(old, [slot]),
        }
        self.escape_all(&remnants);
    }
}

pub(super) fn length_extent(descr: &NewDescr) -> Option<Extent> {
    descr.items.map(|items| Extent::word(items.length_offset as i32))
}
