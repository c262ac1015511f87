//! Drops a store that is overwritten before anything can read it.
//!
//! The guards between the two make it on their way out, as a pending store. That moves it after every
//! store before the guard, so none of those may overlap it.

use holloway_ir::{Class, Descrs, Opcode, Tracing, Value};

use super::{Fate, Purpose, Sweep};
use crate::location::{Location, memory_descr};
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
}

impl Sweep<'_> {
    pub(super) fn drop_overwritten_stores(&mut self, descrs: &Descrs, purpose: Purpose) {
        let trace = self.trace;
        let mut later: Vec<Overwrite> = Vec::new();
        // The guards passed so far, each with its count of pending stores.
        let mut guards: Vec<(Value, u8)> = Vec::new();
        for at in trace.values().rev() {
            let op = trace[at];
            match op.opcode.class() {
                Class::Store if !op.deferred => {
                    let location = Location::of_access(trace, descrs, at);
                    if let Some(same) =
                        later.iter().position(|store| store.location.is_same(&location))
                    {
                        let between = later.swap_remove(same).guards;
                        if descrs[memory_descr(trace, at)].tracing == Tracing::Ignored {
                            self.drop_store(at, &mut guards[between..], purpose);
                        }
                    }
                    later.retain(|store| {
                        store.guards == guards.len()
                            || !store.location.may_overlap(&location, descrs)
                    });
                    if later.len() == CAPACITY {
                        later.drain(..CAPACITY / 4);
                    }
                    later.push(Overwrite { location, guards: guards.len() });
                }
                _ if later.is_empty() => {}
                Class::Load => {
                    let location = Location::of_access(trace, descrs, at);
                    later.retain(|store| !store.location.may_overlap(&location, descrs));
                }
                Class::Call => {
                    let effects = &call_descr(trace, descrs, at).effects;
                    later.retain(|Overwrite { location, .. }| {
                        !descrs.touches(&effects.reads, location.class)
                            && !descrs.touches(&effects.writes, location.class)
                    });
                }
                Class::Guard => {
                    let has_stores = trace.pending_stores(exit_of(trace, at)).next().is_some();
                    if has_stores || reads_header(op.opcode) {
                        later.clear();
                    }
                    guards.push((at, 0));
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

/// Whether a guard reads an object's header.
pub(crate) fn reads_header(opcode: Opcode) -> bool {
    use Opcode::*;
    matches!(opcode, GuardClass | GuardNonnullClass | GuardSubclass | GuardGcType | GuardIsObject)
}
