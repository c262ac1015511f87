//! Virtual objects in a function.
//!
//! Each block starts with the objects as its dominator left them, and a join goes on to restate what its
//! edges stored. So an object may be forced on one path and stay virtual on another, as long as the two
//! do not meet while it is alive. If they would, it is forced before they part. That costs no path through
//! the join an allocation, since a real object would be needed there anyway.

use holloway_ir::{Opcode, Operand, Value};
use smallvec::SmallVec;

use super::{MAX_WRITES, Sink};
use crate::journal::Mark;
use crate::mapping::Bindings;
use crate::outline::{Outline, Rank};
use crate::simplify::Builder;
use crate::sweep::{Sweep, last_uses};

/// How many dominators up an object is followed, and in how many blocks it may be forced. Past either it
/// is made where the source made it.
const MAX_CLIMB: usize = 64;
const MAX_SITES: usize = 16;

/// The state at the end of a block, which those that it dominates start from.
pub(super) struct Scope {
    rank: Rank,
    bindings: Bindings,
    virtuals: Mark,
    frames: Mark,
}

impl Sink<'_> {
    /// Moves to the start of a block.
    pub(super) fn open(&mut self, start: Value) {
        self.rank += 1;
        let node = &self.sweep.outline.nodes[self.rank];
        self.scopes.truncate(self.scopes.partition_point(|scope| scope.rank <= node.parent));
        let scope = self.scopes.last().expect("a block comes after its dominator");
        self.mapping.return_to(scope.bindings);
        self.changed.since(scope.virtuals).for_each(|(id, old)| self.virtuals[id.0 as usize] = old);
        self.framed.since(scope.frames).for_each(|frame| self.frames[frame.index()] = None);
        let _ = self.out.open(node.block, &[]);
        self.origins.push(start);
        if self.source.is_cold(node.block) {
            self.out.set_cold(node.block);
        }
    }

    /// Copies the last operation of a block.
    pub(super) fn close(&mut self, last: Value) {
        let (source, sweep) = (self.source, self.sweep);
        while let Some((_, object)) = self.early.pop_if(|(rank, _)| *rank == self.rank) {
            self.force(object.into());
        }
        sweep.live_args(last).for_each(|arg| self.force(arg));
        self.release();
        let edges = source.edges(sweep.outline.nodes[self.rank].block);
        if edges.is_empty() {
            self.emit(last, false);
            self.out.close();
        } else {
            let (opcode, args) = (source[last].opcode, self.args(last));
            let (tested, args) = args.split_at(usize::from(opcode != Opcode::Goto));
            self.out.provenance = source[last].provenance;
            self.out.end(
                opcode,
                tested.first().copied(),
                edges.iter().map(|it| (it.case, (it.to, args))),
            );
            self.origins.push(last);
        }
        let (bindings, virtuals, frames) =
            (self.mapping.mark(), self.changed.mark(), self.framed.mark());
        self.scopes.push(Scope { rank: self.rank, bindings, virtuals, frames });
    }
}

struct Object {
    allocation: Value,
    last_use: u32,
    writes: usize,
    /// The objects that are stored in it, each with the store.
    held: SmallVec<[(usize, Value); 2]>,
    /// The blocks in which it may be forced, and the first operation at which.
    sites: SmallVec<[Rank; 2]>,
    first_forced: Option<Value>,
    is_pinned: bool,
}

/// Something that happens to an object on one path, and that others must not see.
#[derive(Clone, Copy)]
struct Change {
    object: usize,
    at: Value,
    kind: Kind,
}

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    /// A write that no join restates.
    Write,
    /// An operation may need it.
    Use,
    /// It must be real at the end of the block.
    Fork,
}

struct Analysis<'a> {
    sweep: &'a Sweep<'a>,
    outline: &'a Outline,
    objects: Vec<Object>,
    owners: Vec<Option<u32>>,
    changes: Vec<Change>,
}

/// Finds the blocks at whose ends objects must be forced, last first. Unmarks those that cannot move.
pub(super) fn early_forces(
    builder: &Builder,
    sweep: &Sweep,
    is_movable: &mut [bool],
) -> Vec<(Rank, Value)> {
    let (objects, changes) = Default::default();
    let mut analysis = Analysis {
        sweep,
        outline: sweep.outline,
        objects,
        changes,
        owners: vec![None; sweep.trace.len()],
    };
    analysis.gather(builder, is_movable);
    if analysis.changes.is_empty() && builder.objects.unmerged.is_empty() {
        return Vec::new();
    }
    analysis.find_last_uses();
    for unmerged in &builder.objects.unmerged {
        if let Some(object) = analysis.owner(unmerged.allocation.into())
            && analysis.objects[object].last_use as usize >= unmerged.join.index()
        {
            analysis.changes.push(Change { object, at: unmerged.fork, kind: Kind::Fork });
        }
    }
    let mut early = analysis.settle();
    for object in analysis.objects.iter().filter(|object| object.is_pinned) {
        is_movable[object.allocation.index()] = false;
    }
    early.sort_unstable_by(|a, b| b.cmp(a));
    early
}

impl Analysis<'_> {
    fn owner(&self, operand: Operand) -> Option<usize> {
        self.owners[operand.value()?.index()].map(|object| object as usize)
    }

    fn gather(&mut self, builder: &Builder, is_movable: &[bool]) {
        let (sweep, trace) = (self.sweep, self.sweep.trace);
        for at in trace.values().filter(|&at| sweep.keeps(at)) {
            if is_movable[at.index()] {
                self.owners[at.index()] = Some(self.objects.len() as u32);
                let (held, sites) = Default::default();
                self.objects.push(Object {
                    allocation: at,
                    last_use: 0,
                    writes: 0,
                    held,
                    sites,
                    first_forced: None,
                    is_pinned: false,
                });
                continue;
            }
            let args = trace.args(at);
            match (trace[at].opcode, args.first().and_then(|&first| self.owner(first))) {
                (Opcode::PtrAdd, Some(object)) => self.owners[at.index()] = Some(object as u32),
                (Opcode::Store, Some(object)) => {
                    let held = self.owner(args[2]).map(|held| (held, at));
                    self.objects[object].held.extend(held);
                    self.objects[object].writes += 1;
                    if self.objects[object].writes > MAX_WRITES {
                        self.changes.push(Change { object, at, kind: Kind::Use });
                    } else if self.outline.is_irreducible
                        || builder.objects.tracked.binary_search(&at).is_err()
                    {
                        self.changes.push(Change { object, at, kind: Kind::Write });
                    }
                }
                (opcode, first) => {
                    if let (Opcode::CopyItems, Some(object)) = (opcode, first) {
                        self.objects[object].writes += 1;
                    }
                    for arg in sweep.live_args(at) {
                        self.changes.extend(self.owner(arg).map(|object| Change {
                            object,
                            at,
                            kind: Kind::Use,
                        }));
                    }
                }
            }
        }
    }

    /// An object is alive for as long as a pointer into it is, or an object that holds one.
    fn find_last_uses(&mut self) {
        let (sweep, trace) = (self.sweep, self.sweep.trace);
        let uses =
            trace.values().rev().filter(|&at| sweep.keeps(at)).map(|at| (at, at.index() as u32));
        let mut last = last_uses(trace, uses, |at| sweep.live_args(at));
        for (guard, store) in sweep.dropped() {
            if let Some(value) = trace.args(store)[2].value() {
                last[value.index()] = last[value.index()].max(guard.index() as u32);
            }
        }
        for (owner, last) in self.owners.iter().zip(last) {
            if let Some(object) = owner.map(|object| &mut self.objects[object as usize]) {
                object.last_use = object.last_use.max(last);
            }
        }
        let mut holders: Vec<usize> = (0..self.objects.len()).collect();
        holders.sort_unstable_by_key(|&object| self.objects[object].last_use);
        while let Some(holder) = holders.pop() {
            for index in 0..self.objects[holder].held.len() {
                let (held, last_use) =
                    (self.objects[holder].held[index].0, self.objects[holder].last_use);
                if self.objects[held].last_use < last_use {
                    self.objects[held].last_use = last_use;
                    holders.push(held);
                }
            }
        }
    }

    /// For each block, the first join that it does not dominate, and that an edge from a block that it
    /// dominates leads onward to.
    fn first_joins(&self) -> Vec<Option<Value>> {
        let (trace, nodes) = (self.sweep.trace, &self.outline.nodes);
        let mut ranks = vec![0; trace.blocks().len()];
        nodes.iter().enumerate().for_each(|(rank, node)| ranks[node.block.index()] = rank);
        let gotos =
            nodes.iter().enumerate().filter_map(|(from, node)| match trace.edges(node.block) {
                [edge] => Some((ranks[edge.to.index()], from)).filter(|(to, from)| to > from),
                _ => None,
            });
        let mut gotos: Vec<(Rank, Rank)> = gotos.collect();
        gotos.sort_unstable();
        // Each block is given a join once, and is skipped by later climbs.
        let mut skips: Vec<Rank> = nodes.iter().map(|node| node.parent).collect();
        let mut joins = vec![None; nodes.len()];
        for (join, mut rank) in gotos {
            let top = nodes[join].parent;
            while rank > top {
                joins[rank].get_or_insert(nodes[join].start);
                let next = skips[rank];
                (skips[rank], rank) = (next.min(top), next);
            }
        }
        joins
    }

    /// Moves each change up to a block where no other path can see it.
    fn settle(&mut self) -> Vec<(Rank, Value)> {
        let (outline, joins, mut early) = (self.outline, self.first_joins(), Vec::new());
        while let Some(Change { object: number, mut at, kind }) = self.changes.pop() {
            let object = &mut self.objects[number];
            let (home, start) = (outline.rank_of(object.allocation), outline.rank_of(at));
            // What a holder drags along need not be defined where that is forced.
            if object.is_pinned || !outline.dominates(object.allocation, at) {
                continue;
            }
            let is_seen = |rank: Rank| {
                outline.is_irreducible
                    || outline.nodes[rank].header > Some(object.allocation)
                    || joins[rank].is_some_and(|join| join.index() <= object.last_use as usize)
            };
            let climb =
                std::iter::successors(Some(start), |&rank| Some(outline.nodes[rank].parent));
            let site = climb.take(MAX_CLIMB).find(|&rank| rank == home || !is_seen(rank));
            match site.filter(|_| object.sites.len() < MAX_SITES) {
                None => (object.is_pinned, at) = (true, object.allocation),
                Some(site) if site == start && kind == Kind::Write => continue,
                Some(site) if site == start && kind == Kind::Use => {}
                Some(site) => {
                    at = self.sweep.trace.terminator(outline.nodes[site].block);
                    early.push((site, object.allocation));
                }
            }
            let (rank, earlier) = (outline.rank_of(at), object.first_forced);
            let is_new_site = !object.sites.contains(&rank);
            object.sites.extend(is_new_site.then_some(rank));
            object.first_forced = Some(earlier.map_or(at, |earlier| earlier.min(at)));
            let end = self.sweep.trace.terminator(outline.nodes[rank].block);
            for &(held, store) in object.held.iter().filter(|_| is_new_site || Some(at) < earlier) {
                // It is forced with its holder, or else when it is stored in the real one.
                if is_new_site {
                    self.changes.push(Change { object: held, at: end, kind: Kind::Use });
                }
                if store > at && earlier.is_none_or(|earlier| store <= earlier) {
                    self.changes.push(Change { object: held, at: store, kind: Kind::Use });
                }
            }
        }
        early
    }
}
