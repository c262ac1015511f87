//! What a failing guard hands back.
//!
//! A snapshot is one interpreter frame and a link to the snapshot of its caller, so the guards of one
//! inlined call share all of their outer frames. The optimised trace is its own resume data: work that
//! only an exit needs stays in it as [deferred](crate::Op::deferred) operations.

use std::ops::Index;

use smallvec::SmallVec;

use crate::trace::Span;
use crate::{Operand, Trace, Value};

/// Names a [`Snapshot`] of one trace. A parent's name is less than its child's.
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord, Debug)]
pub struct SnapshotId(u32);

impl SnapshotId {
    /// The position, for side tables.
    #[inline]
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

/// One frame's live values.
#[derive(Clone, Copy, Debug)]
pub struct Snapshot {
    /// The calling frame.
    pub parent: Option<SnapshotId>,
    /// Where to resume; only the trace's author knows how to read it. In text, the exit's number.
    pub position: u64,
    values: Span,
    stores: Span,
}

/// How to carry out an exit.
#[derive(Clone, Default, Debug)]
pub struct ExitPlan {
    /// The values that machine code must deliver: distinct, in ascending order, none deferred.
    pub inputs: SmallVec<[Value; 8]>,
    /// The deferred operations to run on them, in order.
    pub steps: SmallVec<[Value; 8]>,
}

impl Trace {
    /// Adds a snapshot of one frame.
    #[inline]
    pub fn snapshot(
        &mut self,
        parent: Option<SnapshotId>,
        position: u64,
        values: &[Operand],
    ) -> SnapshotId {
        let values = self.span(values.iter().copied());
        self.add_snapshot(Snapshot { parent, position, values, stores: Span::default() })
    }

    /// Adds a copy of a guard's snapshot whose exit first makes these deferred stores.
    pub fn snapshot_with_stores(&mut self, base: SnapshotId, stores: &[Value]) -> SnapshotId {
        let stores = self.span(stores.iter().map(|&store| store.into()));
        self.add_snapshot(Snapshot { stores, ..self[base] })
    }

    #[inline]
    fn add_snapshot(&mut self, snapshot: Snapshot) -> SnapshotId {
        self.snapshots.push(snapshot);
        SnapshotId(self.snapshots.len() as u32 - 1)
    }

    /// The count of snapshots, for side tables.
    pub fn snapshot_count(&self) -> usize {
        self.snapshots.len()
    }

    /// The values of this frame alone.
    #[inline]
    pub fn frame_values(&self, id: SnapshotId) -> &[Operand] {
        &self.operands[self[id].values.range()]
    }

    /// The deferred stores that this exit makes. Those of its parents do not count.
    pub fn pending_stores(&self, id: SnapshotId) -> impl Iterator<Item = Value> {
        let stores = &self.operands[self[id].stores.range()];
        stores.iter().map(|store| store.value().expect("a pending store is an operation"))
    }

    /// This frame and its callers, outermost first.
    #[inline]
    pub fn frames(&self, id: SnapshotId) -> SmallVec<[SnapshotId; 8]> {
        let mut frames = SmallVec::new();
        std::iter::successors(Some(id), |&frame| self[frame].parent)
            .for_each(|frame| frames.push(frame));
        frames.reverse();
        frames
    }

    /// All that the exit hands back, outermost frame first.
    pub fn exit_values(&self, id: SnapshotId) -> impl Iterator<Item = Operand> {
        self.frames(id).into_iter().flat_map(|frame| self.frame_values(frame).iter().copied())
    }

    /// Splits what an exit needs into values to deliver and deferred operations to run.
    pub fn exit_plan(&self, id: SnapshotId) -> ExitPlan {
        let mut plan = ExitPlan::default();
        let mut wanted: SmallVec<[Value; 16]> = self.pending_stores(id).collect();
        for frame in std::iter::successors(Some(id), |&frame| self[frame].parent) {
            wanted.extend(self.frame_values(frame).iter().filter_map(|operand| operand.value()));
        }
        while let Some(value) = wanted.pop() {
            if !self[value].deferred {
                plan.inputs.push(value);
            } else if let Err(position) = plan.steps.binary_search(&value) {
                plan.steps.insert(position, value);
                wanted.extend(self.args(value).iter().filter_map(|operand| operand.value()));
            }
        }
        plan.inputs.sort_unstable();
        plan.inputs.dedup();
        plan
    }
}

impl Index<SnapshotId> for Trace {
    type Output = Snapshot;

    #[inline]
    fn index(&self, id: SnapshotId) -> &Snapshot {
        &self.snapshots[id.index()]
    }
}
