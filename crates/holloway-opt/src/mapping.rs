//! Carries operands and snapshots over from one trace to another.

use holloway_ir::{Block, Detail, Operand, SnapshotId, StoreGroup, Trace, Value};
use smallvec::SmallVec;

use crate::journal::{Journal, Mark};

pub(crate) type Operands = SmallVec<[Operand; 8]>;
pub(crate) type Groups = SmallVec<[StoreGroup; 16]>;

/// The snapshot of a guard.
pub(crate) fn exit_of(trace: &Trace, guard: Value) -> SnapshotId {
    match trace[guard].detail {
        Detail::Exit(exit) => exit,
        _ => panic!("expected a guard, found {}", trace[guard].opcode.name()),
    }
}

/// What each value and snapshot of a source trace has become.
pub(crate) struct Mapping<'s> {
    pub source: &'s Trace,
    values: Vec<Option<Operand>>,
    snapshots: Vec<Option<SnapshotId>>,
    groups: Vec<Option<StoreGroup>>,
    /// The images that have been replaced, and the snapshots that have been copied, in this scope.
    rebound: Journal<(Value, Operand)>,
    copied: Journal<SnapshotId>,
    /// How many copies of snapshots are too old to be reused.
    outdated: usize,
}

/// A state of a [`Mapping`]. A value that had no image then may keep a later one.
#[derive(Clone, Copy)]
pub(crate) struct Bindings([Mark; 2]);

impl<'s> Mapping<'s> {
    pub fn new(source: &'s Trace) -> Self {
        let (values, snapshots) = (vec![None; source.len()], vec![None; source.snapshot_count()]);
        let (groups, (rebound, copied)) = (vec![None; source.group_count()], Default::default());
        Mapping { source, values, snapshots, groups, rebound, copied, outdated: 0 }
    }

    pub fn mark(&mut self) -> Bindings {
        Bindings([self.rebound.mark(), self.copied.mark()])
    }

    pub fn return_to(&mut self, Bindings([rebound, copied]): Bindings) {
        self.rebound.since(rebound).for_each(|(value, old)| self.values[value.index()] = Some(old));
        self.copied.since(copied).for_each(|frame| self.snapshots[frame.index()] = None);
    }

    /// Has every snapshot copied afresh, since its values are about to stand for others.
    pub fn outdate_snapshots(&mut self, to: &Trace) {
        self.outdated = to.snapshot_count();
    }

    #[inline]
    pub fn bind(&mut self, value: Value, image: Operand) {
        if let Some(old) = self.values[value.index()].replace(image) {
            self.rebound.note((value, old));
        }
    }

    #[inline]
    pub fn image(&self, value: Value) -> Option<Operand> {
        self.values[value.index()]
    }

    /// The copy of an operation that was not simplified away.
    pub fn value(&self, value: Value) -> Value {
        self.image(value).and_then(Operand::value).expect("the operation was copied")
    }

    #[inline(always)]
    pub fn operand(&self, to: &mut Trace, operand: Operand) -> Operand {
        match operand.value() {
            Some(value) => self.image(value).expect("a value is copied before its uses"),
            None => to.import(self.source, operand),
        }
    }

    /// Copies a snapshot, and those of its parents that have no copy yet.
    pub fn snapshot(
        &mut self,
        to: &mut Trace,
        id: SnapshotId,
        resolve: impl Fn(Operand) -> Operand,
    ) -> SnapshotId {
        let source = self.source;
        let mut missing: SmallVec<[SnapshotId; 8]> = SmallVec::new();
        let mut next = Some(id);
        let is_missing = |frame: &SnapshotId| {
            self.snapshots[frame.index()].is_none_or(|copy| copy.index() < self.outdated)
        };
        while let Some(frame) = next.filter(is_missing) {
            missing.push(frame);
            next = source[frame].parent;
        }
        let mut copy = next.and_then(|frame| self.snapshots[frame.index()]);
        let mut values: SmallVec<[Operand; 32]> = SmallVec::new();
        for &frame in missing.iter().rev() {
            values.clear();
            for &value in source.frame_values(frame) {
                values.push(resolve(self.operand(to, value)));
            }
            copy = Some(to.snapshot(copy, source[frame].position, &values));
            self.snapshots[frame.index()] = copy;
            self.copied.note(frame);
        }
        copy.expect("a snapshot has a frame")
    }

    /// The copies of the groups of stores that an exit makes.
    #[inline]
    pub fn groups(&mut self, to: &mut Trace, exit: SnapshotId) -> Groups {
        let (source, values) = (self.source, &self.values);
        let image = |store: &Value| {
            values[store.index()].and_then(Operand::value).expect("a store is copied")
        };
        let copy = |&group: &StoreGroup| {
            *self.groups[group.index()]
                .get_or_insert_with(|| to.store_group(source.group(group).iter().map(image)))
        };
        source.pending_groups(exit).iter().map(copy).collect()
    }
}

/// A snapshot with the frames of `base` that makes these stores.
#[inline]
pub(crate) fn with_groups(
    trace: &mut Trace,
    base: SnapshotId,
    groups: &[StoreGroup],
) -> SnapshotId {
    if groups.is_empty() { base } else { trace.snapshot_with_groups(base, groups) }
}

/// The operations of a block, but for its start, its parameters and its last.
#[inline]
pub(crate) fn body(function: &Trace, block: Block) -> impl ExactSizeIterator<Item = Value> + use<> {
    let last = function.terminator(block).index();
    let start = last + 1 - function.block_values(block).len() + usize::from(block != Block::ENTRY);
    (start + function.params(block).len()..last).map(Value::at)
}
