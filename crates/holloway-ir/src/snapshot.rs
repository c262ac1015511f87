//! What a failing guard hands back.
//!
//! A snapshot is one interpreter frame and a link to the snapshot of its caller, so the guards of one
//! inlined call share all of their outer frames. The optimised trace is its own resume data: work that
//! only an exit needs stays in it as [deferred](crate::Op::deferred) operations. An exit names its
//! deferred stores by [groups](StoreGroup), so that the guards at which a virtual object has the same
//! contents share those too.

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

/// Names a list of deferred stores, which any number of one trace's exits may make.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub struct StoreGroup(u32);

impl StoreGroup {
    /// The position, for side tables.
    #[inline]
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

/// The arenas of a trace's groups.
#[derive(Clone, Default, Debug)]
pub(crate) struct Groups {
    stores: Vec<Value>,
    /// The stores of each group.
    members: Vec<Span>,
    /// The groups of each exit, one run after another.
    lists: Vec<StoreGroup>,
}

/// One frame's live values.
#[derive(Clone, Copy, Debug)]
pub struct Snapshot {
    /// The calling frame.
    pub parent: Option<SnapshotId>,
    /// Where to resume; only the trace's author knows how to read it. In text, the exit's number.
    pub position: u64,
    values: Span,
    groups: Span,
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
        self.add_snapshot(Snapshot { parent, position, values, groups: Span::default() })
    }

    /// Adds a copy of a guard's snapshot whose exit first makes these deferred stores.
    pub fn snapshot_with_stores(&mut self, base: SnapshotId, stores: &[Value]) -> SnapshotId {
        let group = (!stores.is_empty()).then(|| self.store_group(stores.iter().copied()));
        self.snapshot_with_groups(base, group.as_slice())
    }

    /// Adds a copy of a guard's snapshot whose exit first makes the stores of these groups.
    pub fn snapshot_with_groups(&mut self, base: SnapshotId, groups: &[StoreGroup]) -> SnapshotId {
        let groups = Span::append(&mut self.groups.lists, groups.iter().copied());
        self.add_snapshot(Snapshot { groups, ..self[base] })
    }

    /// Adds a group of deferred stores.
    pub fn store_group(&mut self, stores: impl IntoIterator<Item = Value>) -> StoreGroup {
        self.groups.members.push(Span::append(&mut self.groups.stores, stores));
        StoreGroup(self.groups.members.len() as u32 - 1)
    }

    /// The count of groups, for side tables.
    pub fn group_count(&self) -> usize {
        self.groups.members.len()
    }

    /// The stores of a group.
    #[inline]
    pub fn group(&self, group: StoreGroup) -> &[Value] {
        &self.groups.stores[self.groups.members[group.index()].range()]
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

    /// The groups of deferred stores that this exit makes. Those of its parents do not count.
    #[inline]
    pub fn pending_groups(&self, id: SnapshotId) -> &[StoreGroup] {
        &self.groups.lists[self[id].groups.range()]
    }

    /// The stores of all those groups. The exit makes them in the order of the trace.
    pub fn pending_stores(&self, id: SnapshotId) -> impl Iterator<Item = Value> {
        self.pending_groups(id).iter().flat_map(|&group| self.group(group)).copied()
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
        let mut plan = self.exit_needs(id);
        plan.steps.extend(self.pending_stores(id));
        plan.steps.sort_unstable();
        plan.steps.dedup();
        plan
    }

    /// The inputs of the [plan](Self::exit_plan) alone, which cost less to find.
    pub fn exit_inputs(&self, id: SnapshotId) -> SmallVec<[Value; 8]> {
        self.exit_needs(id).inputs
    }

    /// The plan, but for its stores.
    fn exit_needs(&self, id: SnapshotId) -> ExitPlan {
        let mut plan = ExitPlan::default();
        for frame in std::iter::successors(Some(id), |&frame| self[frame].parent) {
            self.add_needs(&mut plan, self.frame_values(frame));
        }
        self.pending_stores(id).for_each(|store| self.add_needs(&mut plan, self.args(store)));
        let mut visited = 0;
        while let Some(&step) = plan.steps.get(visited) {
            self.add_needs(&mut plan, self.args(step));
            visited += 1;
        }
        plan.inputs.sort_unstable();
        plan.inputs.dedup();
        plan
    }

    #[inline]
    fn add_needs(&self, plan: &mut ExitPlan, operands: &[Operand]) {
        for value in operands.iter().filter_map(|operand| operand.value()) {
            if !self[value].deferred {
                plan.inputs.push(value);
            } else if !plan.steps.contains(&value) {
                plan.steps.push(value);
            }
        }
    }
}

impl Index<SnapshotId> for Trace {
    type Output = Snapshot;

    #[inline]
    fn index(&self, id: SnapshotId) -> &Snapshot {
        &self.snapshots[id.index()]
    }
}
