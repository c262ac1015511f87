//! Gives each guard the deferred operations that rebuild the virtual objects which it names.
//!
//! A write is copied once, when a guard first needs it, and the copies of one object's writes make a
//! group that lasts until the next write. So a guard costs a word for each object that it reaches, and
//! a word for each write of those that have changed since the guard before.

use holloway_ir::{Operand, SnapshotId, Value};
use smallvec::SmallVec;

use super::{Sink, VirtualId};
use crate::mapping::{Groups, with_groups};

type Reached = SmallVec<[VirtualId; 16]>;

/// The copy of one frame of a snapshot. It serves until an object that it names is forced.
#[derive(Clone)]
pub(super) struct Frame {
    copy: SnapshotId,
    named: SmallVec<[VirtualId; 4]>,
}

impl Sink<'_> {
    pub(super) fn exit(&mut self, guard: Value, exit: SnapshotId) -> SnapshotId {
        let mut reached = Reached::new();
        let frames = self.source.frames(exit).into_iter();
        let copy = frames.fold(None, |parent, frame| Some(self.frame(frame, parent, &mut reached)));
        let mut groups = self.mapping.groups(&mut self.out, exit);
        self.add_dropped_stores(guard, &mut groups, &mut reached);
        while let Some(id) = reached.pop() {
            if self.visitors[id.0 as usize].replace(guard) != Some(guard) {
                self.update_group(id);
                let object = &self.virtuals[id.0 as usize];
                reached.extend_from_slice(&object.targets);
                groups.extend(object.group.filter(|_| !object.writes.is_empty()));
            }
        }
        with_groups(&mut self.out, copy.expect("a snapshot has a frame"), &groups)
    }

    fn frame(
        &mut self,
        id: SnapshotId,
        parent: Option<SnapshotId>,
        reached: &mut Reached,
    ) -> SnapshotId {
        if let Some(Frame { copy, named }) = &self.frames[id.index()]
            && self.out[*copy].parent == parent
            && !named.iter().any(|&id| self.is_forced(id))
        {
            reached.extend_from_slice(named);
            return *copy;
        }
        let (source, mut named) = (self.source, SmallVec::new());
        let mut values: SmallVec<[Operand; 32]> = SmallVec::new();
        for &value in source.frame_values(id) {
            named.extend(self.expose(value));
            values.push(self.mapping.operand(&mut self.out, value));
        }
        reached.extend_from_slice(&named);
        let copy = self.out.snapshot(parent, source[id].position, &values);
        self.frames[id.index()] = Some(Frame { copy, named });
        self.framed.note(id);
        copy
    }

    /// Adds the stores to older objects that the sweep left for this guard to make.
    fn add_dropped_stores(&mut self, guard: Value, groups: &mut Groups, reached: &mut Reached) {
        let (source, sweep) = (self.source, self.sweep);
        let mut stores: SmallVec<[Value; 8]> = SmallVec::new();
        for store in sweep.dropped_at(guard) {
            let value = source.args(store)[2];
            if value.value().is_some_and(|value| self.owners[value.index()].is_some()) {
                reached.extend(self.expose(value));
                self.emit(store, true);
            }
            stores.push(self.mapping.value(store));
        }
        if !stores.is_empty() {
            groups.push(self.out.store_group(stores));
        }
    }

    /// If an operand points into a virtual object, gives that, and sees that it has a deferred copy.
    fn expose(&mut self, operand: Operand) -> Option<VirtualId> {
        let id = self.owner(operand)?;
        while let Some(&pointer) = {
            let object = &self.virtuals[id.0 as usize];
            object.pointers.get(object.exposed)
        } {
            self.emit(pointer, true);
            self.object(id).exposed += 1;
        }
        Some(id)
    }

    fn update_group(&mut self, id: VirtualId) {
        let object = &self.virtuals[id.0 as usize];
        let is_stale = object.targets.iter().any(|&target| self.is_forced(target));
        if object.group.is_some() && !is_stale {
            return;
        }
        // An exit makes its stores in the order of their copies.
        let starts_afresh = is_stale && object.is_ordered;
        let mut writes = std::mem::take(&mut self.object(id).writes);
        let mut targets = SmallVec::new();
        for write in &mut writes {
            if write.target.take_if(|target| self.is_forced(*target)).is_some() || starts_afresh {
                write.copy = None;
            }
            targets.extend(write.target);
            if write.copy.is_none() {
                self.source.args(write.at).iter().for_each(|&arg| _ = self.expose(arg));
                write.copy = Some(self.emit(write.at, true));
            }
        }
        let group = self.out.store_group(writes.iter().filter_map(|write| write.copy));
        let object = self.object(id);
        (object.writes, object.targets, object.group) = (writes, targets, Some(group));
    }
}
