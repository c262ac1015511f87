//! Carries operands and snapshots over from one trace to another.

use holloway_ir::{Detail, Operand, SnapshotId, Trace, Value};
use smallvec::SmallVec;

pub(crate) type Operands = SmallVec<[Operand; 8]>;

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
}

impl<'s> Mapping<'s> {
    pub fn new(source: &'s Trace) -> Self {
        let (values, snapshots) = (vec![None; source.len()], vec![None; source.snapshot_count()]);
        Mapping { source, values, snapshots }
    }

    #[inline]
    pub fn bind(&mut self, value: Value, image: Operand) {
        self.values[value.index()] = Some(image);
    }

    #[inline]
    pub fn image(&self, value: Value) -> Option<Operand> {
        self.values[value.index()]
    }

    #[inline]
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

    /// Gives a copied snapshot these pending stores of the source.
    pub fn add_stores(
        &self,
        to: &mut Trace,
        copy: SnapshotId,
        stores: impl Iterator<Item = Value>,
    ) -> SnapshotId {
        let image = |store| self.image(store).and_then(Operand::value).expect("a store is copied");
        let stores: SmallVec<[Value; 8]> = stores.map(image).collect();
        if stores.is_empty() { copy } else { to.snapshot_with_stores(copy, &stores) }
    }
}
