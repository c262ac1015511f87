//! Moves each allocation, with the stores that fill it, to the point where its object escapes.
//!
//! The builder has forwarded the loads from new objects, so what is left of an object that has not
//! escaped is a list of writes. While it is *virtual*, this walk keeps them back. An operation that
//! needs the object *forces* it, and a guard that names it gets a [deferred copy](exits).
//!
//! A forced allocation may collect, so it must not part the store of a tag from that of its payload.
//! The heap is sure to be in order at each guard and at each collection point of the source. So from
//! the first store after one of those, operations are *held* until the next, and allocations go ahead
//! of them. That also brings neighbouring allocations together, to share one bump.

mod blocks;
mod exits;

use holloway_ir::{Class, Descrs, Detail, Opcode, Operand, SnapshotId, StoreGroup, Trace, Value};
use smallvec::SmallVec;

use crate::Pass;
use crate::journal::Journal;
use crate::location::{Extent, Location, memory_descr, object_descr};
use crate::mapping::{Mapping, Operands};
use crate::outline::Rank;
use crate::simplify::{Builder, call_descr};
use crate::sweep::{Fate, Sweep};

/// How many writes to one object are kept back. Each new one scans them.
const MAX_WRITES: usize = 512;

/// A store or copy into a virtual object.
#[derive(Clone)]
struct Write {
    at: Value,
    /// Its bytes, if they are at a constant place.
    extent: Option<Extent>,
    /// The object that the stored value pointed into, if that was virtual.
    target: Option<VirtualId>,
    /// Its deferred copy, once an exit has needed it.
    copy: Option<Value>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
struct VirtualId(u32);

#[derive(Clone)]
struct Virtual {
    /// The allocation, and then the pointers that were derived from it.
    pointers: SmallVec<[Value; 2]>,
    /// How many of those have deferred copies.
    exposed: usize,
    /// In the order of the source, less those that were overwritten.
    writes: Vec<Write>,
    /// Whether two of the writes may overlap, so that their order counts.
    is_ordered: bool,
    is_forced: bool,
    /// The deferred copies of the writes, unless those have changed since.
    group: Option<StoreGroup>,
    /// The virtual objects that the group refers to.
    targets: SmallVec<[VirtualId; 4]>,
    /// The block that last changed it.
    rank: Rank,
}

struct Sink<'s> {
    source: &'s Trace,
    descrs: &'s Descrs,
    sweep: &'s Sweep<'s>,
    out: Trace,
    origins: Vec<Value>,
    mapping: Mapping<'s>,
    virtuals: Vec<Virtual>,
    /// The object that each value of the source points into, if that is or was virtual.
    owners: Vec<Option<VirtualId>>,
    held: Vec<Value>,
    frames: Vec<Option<exits::Frame>>,
    /// The last guard that needed each object.
    visitors: Vec<Option<Value>>,
    restatements: &'s [Value],
    /// The block at hand, and its dominators.
    rank: Rank,
    scopes: Vec<blocks::Scope>,
    changed: Journal<(VirtualId, Virtual)>,
    framed: Journal<SnapshotId>,
    /// The objects to force at the ends of blocks, last first.
    early: Vec<(Rank, Value)>,
}

/// The swept trace with its allocations moved, and which operation each of its own was.
/// Nothing, if no object can be virtual.
pub(crate) fn run(builder: &Builder, sweep: &Sweep) -> Option<(Trace, Vec<Value>)> {
    let (source, descrs) = (sweep.trace, builder.context.descrs);
    let mut can_be_virtual = candidates(builder, sweep)?;
    let (mut out, mut early) = (Trace::sized_like(source), Vec::new());
    if source.is_function() {
        early = blocks::early_forces(builder, sweep, &mut can_be_virtual);
        out.become_function();
        source.blocks().skip(1).for_each(|_| _ = out.new_block());
    }
    (out.target, out.speculative) = (source.target, source.speculative);
    let mut sink = Sink {
        source,
        descrs,
        sweep,
        out,
        origins: Vec::with_capacity(source.len()),
        mapping: Mapping::new(source),
        virtuals: Vec::new(),
        owners: vec![None; source.len()],
        held: Vec::new(),
        frames: vec![None; source.snapshot_count()],
        visitors: Vec::new(),
        restatements: &builder.objects.restatements,
        rank: 0,
        scopes: Vec::new(),
        changed: Journal::default(),
        framed: Journal::default(),
        early,
    };
    for at in source.values().filter(|&at| sweep.keeps(at)) {
        use Opcode::*;
        match source[at].opcode {
            Block => sink.open(at),
            Goto | Branch | Switch | Finish | Jump if source.is_function() => sink.close(at),
            _ if can_be_virtual[at.index()] => sink.start_virtual(at),
            _ => sink.visit(at),
        }
    }
    Some((sink.out, sink.origins))
}

/// Marks the allocations that can be moved, if there are any.
fn candidates(builder: &Builder, sweep: &Sweep) -> Option<Vec<bool>> {
    let (trace, context) = (sweep.trace, builder.context);
    let sure =
        builder.objects.iter().filter(|object| object.is_sure && context.runs(Pass::Virtuals));
    let mut movable = sure.map(|object| object.allocation).filter(|&allocation| {
        sweep.keeps(allocation) && !object_descr(trace, context.descrs, allocation).is_special
    });
    let first = movable.next()?;
    let mut marks = vec![false; trace.len()];
    movable.chain([first]).for_each(|allocation| marks[allocation.index()] = true);
    // What the source had deferred already is copied as it is, so it needs real objects.
    for at in trace.values().filter(|&at| trace[at].deferred) {
        for mut pointer in trace.args(at).iter().map(|arg| arg.value()) {
            while let Some(value) = pointer {
                marks[value.index()] = false;
                let is_derived = trace[value].opcode == Opcode::PtrAdd;
                pointer = is_derived.then(|| trace.args(value)[0].value()).flatten();
            }
        }
    }
    Some(marks)
}

impl Sink<'_> {
    /// An object, to change in this block.
    #[inline]
    fn object(&mut self, id: VirtualId) -> &mut Virtual {
        let object = &mut self.virtuals[id.0 as usize];
        if object.rank != self.rank {
            self.changed.note((id, object.clone()));
            object.rank = self.rank;
        }
        object
    }

    fn is_forced(&self, id: VirtualId) -> bool {
        self.virtuals[id.0 as usize].is_forced
    }

    /// The virtual object that an operand points into.
    #[inline]
    fn owner(&self, operand: Operand) -> Option<VirtualId> {
        self.owners[operand.value()?.index()].filter(|&id| !self.is_forced(id))
    }

    fn start_virtual(&mut self, allocation: Value) {
        self.release();
        self.owners[allocation.index()] = Some(VirtualId(self.virtuals.len() as u32));
        self.virtuals.push(Virtual {
            pointers: SmallVec::from_slice(&[allocation]),
            exposed: 0,
            writes: Vec::new(),
            is_ordered: false,
            is_forced: false,
            group: None,
            targets: SmallVec::new(),
            rank: self.rank,
        });
        self.visitors.push(None);
    }

    fn visit(&mut self, at: Value) {
        let (source, op) = (self.source, self.source[at]);
        let first = source.args(at).first().and_then(|&first| self.owner(first));
        let is_kept_back = match (op.opcode, first) {
            (Opcode::Store, _) if self.sweep.fate(at) == Fate::Deferred => {
                // Each guard makes its own copy, since the value may be forced between two of them.
                self.owner(source.args(at)[2]).is_some()
            }
            (Opcode::Store, None) => self.restatements.binary_search(&at).is_ok(),
            (Opcode::PtrAdd, Some(id)) => {
                self.owners[at.index()] = first;
                self.object(id).pointers.push(at);
                true
            }
            (Opcode::Store, Some(id)) => self.store(id, at),
            (Opcode::CopyItems, Some(id)) => self.copy_items(id, at),
            _ => false,
        };
        if is_kept_back {
            return;
        }
        let sweep = self.sweep;
        sweep.live_args(at).for_each(|arg| self.force(arg));
        let is_in_order = match op.opcode.class() {
            _ if op.deferred => false,
            Class::Call => {
                let effects = &call_descr(source, self.descrs, at).effects;
                effects.can_collect || effects.can_panic
            }
            Class::Guard | Class::Allocate => true,
            Class::Control => op.ty.is_none(),
            _ => false,
        };
        if is_in_order {
            self.release();
        }
        if op.opcode == Opcode::Store || !self.held.is_empty() {
            self.held.push(at);
        } else {
            self.emit(at, sweep.fate(at) == Fate::Deferred);
        }
    }

    /// Keeps back a store to a virtual object, unless it has too many.
    fn store(&mut self, id: VirtualId, at: Value) -> bool {
        let (source, descrs, value) = (self.source, self.descrs, self.source.args(at)[2]);
        let (target, object) = (self.owner(value), self.object(id));
        if object.writes.len() == MAX_WRITES {
            return false;
        }
        let extent = Location::of_access(source, descrs, at).extent_in(object.pointers[0]);
        let mut is_alone = true;
        object.writes.retain(|old| {
            let both = extent.zip(old.extent);
            let is_overwritten = both.is_some_and(|(new, old)| new.covers(old));
            is_alone &= is_overwritten || both.is_some_and(|(new, old)| !new.overlaps(old));
            !is_overwritten
        });
        let is_zero = source.constant(value).is_some_and(|constant| constant.bits() == 0);
        if !(is_alone && is_zero && object_descr(source, descrs, object.pointers[0]).is_cleared) {
            object.writes.push(Write { at, extent, target, copy: None });
        }
        (object.group, object.is_ordered) = (None, object.is_ordered || !is_alone);
        true
    }

    /// Keeps back a copy into a virtual object, if the source cannot change meanwhile.
    fn copy_items(&mut self, id: VirtualId, at: Value) -> bool {
        self.force(self.source.args(at)[2]);
        let is_lasting = self.descrs[memory_descr(self.source, at)].is_immutable;
        let object = self.object(id);
        let is_kept = is_lasting && !object.is_forced && object.writes.len() < MAX_WRITES;
        if is_kept {
            object.writes.push(Write { at, extent: None, target: None, copy: None });
            (object.group, object.is_ordered) = (None, true);
        }
        is_kept
    }

    /// Makes real the object that an operand points into, and all that it refers to.
    #[inline]
    fn force(&mut self, operand: Operand) {
        if let Some(id) = self.owner(operand) {
            self.force_object(id);
        }
    }

    fn force_object(&mut self, first: VirtualId) {
        let mut forced: SmallVec<[VirtualId; 8]> = SmallVec::new();
        let mut wanted: SmallVec<[VirtualId; 8]> = SmallVec::from_slice(&[first]);
        while let Some(id) = wanted.pop() {
            let object = self.object(id);
            if !std::mem::replace(&mut object.is_forced, true) {
                forced.push(id);
                wanted.extend(object.writes.iter().filter_map(|write| write.target));
            }
        }
        forced.sort_unstable_by_key(|id| id.0);
        for id in &forced {
            let pointers = &self.virtuals[id.0 as usize].pointers;
            self.held.extend(&pointers[1..]);
            self.emit(pointers[0], false);
        }
        for id in forced {
            let writes = std::mem::take(&mut self.object(id).writes);
            self.held.extend(writes.iter().map(|write| write.at));
        }
    }

    /// Emits what was held.
    fn release(&mut self) {
        let mut held = std::mem::take(&mut self.held);
        for at in held.drain(..) {
            self.emit(at, self.sweep.fate(at) == Fate::Deferred);
        }
        self.held = held;
    }

    #[inline]
    fn args(&mut self, at: Value) -> Operands {
        let (sweep, mut args) = (self.sweep, Operands::new());
        sweep.live_args(at).for_each(|arg| args.push(self.mapping.operand(&mut self.out, arg)));
        args
    }

    fn emit(&mut self, at: Value, is_deferred: bool) -> Value {
        let op = self.source[at];
        let detail = match op.detail {
            Detail::Exit(exit) => Detail::Exit(self.exit(at, exit)),
            detail => detail,
        };
        let args = self.args(at);
        let copy = self.out.push_copy(op, &args, detail);
        self.out.set_deferred(copy, is_deferred);
        self.mapping.bind(at, copy.into());
        self.origins.push(at);
        copy
    }
}
