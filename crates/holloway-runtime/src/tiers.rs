//! Which compiler a place gets, and the life of a method.
//!
//! A place that is hot is profiled until its runs show nothing new, and then specialised. An exit from
//! the method is profiled too. When exits are frequent and the profile has changed, the method retires,
//! and the next visit makes a better one.

use std::rc::Rc;

use holloway_backend::CodeId;
use rustc_hash::FxHashMap;

use crate::compile::{Compiled, Origin};
use crate::jit::Jit;
use crate::log::Event;
use crate::machine::{End, Machine};
use crate::places::{Callee, PlaceId};
use crate::portal::Portal;
use crate::profile::{PointId, Trail};
use crate::specialiser::{Failure, specialise};
use crate::{Tier, Visit};

/// The bridges that one trace may grow under [`Tier::Auto`], before its place moves to the method tier.
pub(crate) const AUTO_BRIDGE_BUDGET: u32 = 40;
/// How often hot exits may have a place's method made again.
const MAX_RECOMPILES: u32 = 10;
/// Compiling this many operations takes about as long as `bridge_threshold` exits do.
const OPERATIONS_PER_THRESHOLD: usize = 100;

/// Where a place stands between the tiers.
#[derive(Clone, Copy, PartialEq, Eq, Default, Debug)]
pub(crate) enum Standing {
    /// In the tier that the settings start with.
    #[default]
    First,
    /// Tracing has failed it.
    Moved,
    /// The specialiser cannot take it.
    TooLarge,
}

/// What a method was made from.
#[derive(Default)]
pub(crate) struct Method {
    /// The positions whose profile it has used, each with its news at the time.
    pub points: FxHashMap<PointId, u32>,
    /// The exits that a new method would not take.
    pub avoidable_exits: u32,
}

impl Jit {
    pub fn is_for_methods(&self, place: PlaceId) -> bool {
        match self.places.borrow()[place].standing {
            Standing::First => self.config.tier == Tier::Method,
            standing => standing == Standing::Moved,
        }
    }

    /// Profiles or compiles a place that has just become hot, and starts with the machine's words.
    pub fn warm_method(
        &self,
        portal: &Rc<Portal>,
        (place, visit): (PlaceId, Visit),
        machine: &mut Machine,
    ) -> End {
        self.places.borrow_mut().root(place);
        let key = self.places.borrow()[place].key.shapeless();
        let point = self.profile.borrow_mut().point(portal, key);
        if !self.profile.borrow()[point].maturity.is_reached(self.config.patience()) {
            let end = machine.profile_root(self, portal);
            self.places.borrow_mut()[place].heat.settle(false);
            return end;
        }
        let origin = Origin::Place(place, visit);
        let mut hints = std::mem::take(&mut self.places.borrow_mut()[place].hints);
        let (location, specialised) = self.holding(machine.words.iter().copied(), || {
            (self.locate(place), specialise(self, (place, visit), point, &mut hints))
        });
        self.places.borrow_mut()[place].hints = hints;
        let code = match specialised {
            Ok(recorded) => self.compile(recorded.at(location), None),
            Err(failure) => {
                if failure == Failure::TooLarge {
                    self.places.borrow_mut()[place].standing = Standing::TooLarge;
                }
                self.abort(origin, &location, &failure.to_string(), true);
                None
            }
        };
        match code {
            Some(code) => self.run(portal, place, code, machine),
            None => End::MergePoint { at_header: false },
        }
    }

    /// Moves a place to the method tier, if the settings allow that and it has not been there.
    pub fn move_to_methods(&self, id: PlaceId, location: &str, reason: &str) -> bool {
        let mut places = self.places.borrow_mut();
        if self.config.tier != Tier::Auto || places[id].standing != Standing::First {
            return false;
        }
        places[id].standing = Standing::Moved;
        // Traces that inlined it would meet the same trouble.
        let callee = Callee::Guest(places[id].key.shapeless());
        places.lengths.insert(callee, usize::MAX);
        let code = places[id].code;
        drop(places);
        self.log(|| Event::Moved { location, reason });
        self.replace(id, code);
        true
    }

    /// Has the next visit to a place go to its compiler.
    fn replace(&self, place: PlaceId, code: Option<CodeId>) {
        self.retire(code.as_slice());
        self.places.borrow_mut()[place].heat.kindle();
    }

    /// Counts an exit from a method along a trail, and retires the method if it is time for a better one.
    /// Gives whether a better one is to come, that would not take the exit.
    pub fn count_exit(&self, code: CodeId, trail: Trail) -> bool {
        let (mut all, profile) = (self.compiled.borrow_mut(), self.profile.borrow());
        let Compiled { place: id, method: Some(method), optimised, .. } = &mut all[code.index()] else {
            return false;
        };
        let (id, mut places) = (*id, self.places.borrow_mut());
        let has_changed = |point| method.points.get(&point).is_some_and(|&it| it != profile[point].news);
        let place = &mut places[id];
        if place.code != Some(code) {
            return true;
        }
        if place.recompiles == MAX_RECOMPILES || !profile.origin(trail).is_some_and(has_changed) {
            return false;
        }
        method.avoidable_exits += 1;
        // Waiting until the exits have cost what the compiler will lets one recompile serve several.
        let price = (1 + optimised.trace.len() / OPERATIONS_PER_THRESHOLD) as u32 + place.recompiles;
        if method.avoidable_exits >= self.config.bridge_threshold.saturating_mul(price) {
            place.recompiles += 1;
            drop((all, profile, places));
            self.log(|| Event::Outgrown { id: code.index() });
            self.replace(id, Some(code));
        }
        true
    }
}
