//! Drops a store that is overwritten before anything can read it.
//!
//! The guards between the two make it on their way out, as a pending store. That moves it after every
//! store before the guard, so none of those may overlap it.
//!
//! The collector must find each enum's payload to be what its tag says. So where it may look between
//! the two stores, the first goes only if it is not traced, or is a reference that replaces another.
//! The stores to the trace's own objects are left to [`crate::sink`].

use std::cell::LazyCell;

use holloway_ir::{Class, Descrs, Opcode, Trace, Tracing, Value};

use super::{Fate, Purpose, Sweep};
use crate::location::{Location, allocation_of, is_tag, memory_descr};
use crate::mapping::exit_of;
use crate::simplify::call_descr;

/// How many later stores are tracked.
const CAPACITY: usize = 48;
/// How many guards one store may be pending at.
const MAX_GUARDS: usize = 32;
/// How many stores may be pending at one guard.
const MAX_PENDING: u8 = 8;

/// A later store, whose location nothing reads before it.
struct Overwrite {
    location: Location,
    /// The count of guards after it.
    guards: usize,
    /// The count of collection points after it.
    collections: usize,
}

impl Sweep<'_> {
    pub(super) fn drop_overwritten_stores(&mut self, purpose: Purpose) {
        let (trace, descrs) = (self.trace, self.context.descrs);
        let (mut collections, retagged) = (0, LazyCell::new(|| retagged_stretches(trace, descrs)));
        let mut later: Vec<Overwrite> = Vec::new();
        // The guards passed so far, each with its count of pending stores.
        let mut guards: Vec<(Value, u8)> = Vec::new();
        for at in trace.values().rev() {
            let op = trace[at];
            match op.opcode.class() {
                _ if self.fates[at.index()] != Fate::Runs => {}
                Class::Store if allocation_of(trace, trace.args(at)[0]).is_some() => {
                    let location = LazyCell::new(|| Location::of_access(trace, descrs, at));
                    later.retain(|store| {
                        store.guards == guards.len()
                            || !store.location.may_overlap(&location, descrs)
                    });
                }
                Class::Store => {
                    let location = Location::of_access(trace, descrs, at);
                    if let Some(same) =
                        later.iter().position(|store| store.location.bytes == location.bytes)
                    {
                        let (next, descr) =
                            (later.swap_remove(same), &descrs[memory_descr(trace, at)]);
                        let is_seen =
                            (next.guards, next.collections) != (guards.len(), collections);
                        if !is_seen || descr.tracing == Tracing::Ignored || !retagged[at.index()] {
                            self.drop_store(at, &mut guards[next.guards..], purpose);
                        }
                    }
                    later.retain(|store| {
                        store.guards == guards.len()
                            || !store.location.may_overlap(&location, descrs)
                    });
                    if later.len() == CAPACITY {
                        later.drain(..CAPACITY / 4);
                    }
                    later.push(Overwrite { location, guards: guards.len(), collections });
                }
                _ if later.is_empty() => {}
                Class::Load => {
                    let location = Location::of_access(trace, descrs, at);
                    later.retain(|store| !store.location.may_overlap(&location, descrs));
                }
                Class::Allocate => collections += 1,
                Class::Call => {
                    let effects = &call_descr(trace, descrs, at).effects;
                    collections += usize::from(effects.can_collect);
                    later.retain(|Overwrite { location, .. }| {
                        !descrs.touches(&effects.reads, location.class)
                            && !descrs.touches(&effects.writes, location.class)
                    });
                }
                Class::Guard => {
                    let has_stores = !trace.pending_groups(exit_of(trace, at)).is_empty();
                    if has_stores || reads_header(op.opcode) {
                        later.clear();
                    }
                    guards.push((at, 0));
                }
                Class::Effect if op.opcode == Opcode::CopyItems => {
                    let class = descrs[memory_descr(trace, at)].class;
                    later.retain(|store| !descrs.may_alias(class, store.location.class));
                }
                Class::Effect | Class::Control if op.ty.is_none() => later.clear(),
                _ => {}
            }
        }
        self.pending.sort_unstable();
    }

    fn drop_store(&mut self, store: Value, between: &mut [(Value, u8)], purpose: Purpose) {
        if between.is_empty() {
            self.fates[store.index()] = Fate::Dead;
        } else if purpose == Purpose::Result
            && between.len() <= MAX_GUARDS
            && between.iter().all(|&(_, count)| count < MAX_PENDING)
        {
            self.fates[store.index()] = Fate::Deferred;
            for (guard, count) in between {
                self.pending.push((*guard, store));
                *count += 1;
            }
        }
    }
}

/// For each operation, whether an older object gets a tag between the guards or collection points on
/// either side of it.
fn retagged_stretches(trace: &Trace, descrs: &Descrs) -> Vec<bool> {
    let (mut retagged, mut has_tag) = (Vec::with_capacity(trace.len()), false);
    for at in trace.values().filter(|&at| !trace[at].deferred) {
        let is_end = match trace[at].opcode.class() {
            Class::Store => {
                has_tag |= is_tag(&descrs[memory_descr(trace, at)])
                    && allocation_of(trace, trace.args(at)[0]).is_none();
                false
            }
            Class::Call => call_descr(trace, descrs, at).effects.can_collect,
            class => matches!(class, Class::Guard | Class::Allocate),
        };
        if is_end {
            retagged.resize(at.index(), std::mem::take(&mut has_tag));
        }
    }
    retagged.resize(trace.len(), has_tag);
    retagged
}

/// Whether a guard reads an object's header.
pub(crate) fn reads_header(opcode: Opcode) -> bool {
    use Opcode::*;
    matches!(opcode, GuardClass | GuardNonnullClass | GuardSubclass | GuardGcType | GuardIsObject)
}
