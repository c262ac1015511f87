//! Carries operands and snapshots over from one trace to another.

use holloway_ir::{Detail, Operand, SnapshotId, StoreGroup, Trace, Value};
use smallvec::SmallVec;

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
}

impl<'s> Mapping<'s> {
    pub fn new(source: &'s Trace) -> Self {
        let (values, snapshots) = (vec![None; source.len()], vec![None; source.snapshot_count()]);
        Mapping { source, values, snapshots, groups: vec![None; source.group_count()] }
    }

    #[inline]
    pub fn bind(&mut self, value: Value, image: Operand) {
        self.values[value.index()] = Some(image);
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
        while let Some(frame) = next.filter(|frame| self.snapshots[frame.index()].is_none()) {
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
