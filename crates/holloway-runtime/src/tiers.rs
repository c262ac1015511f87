//! Which compiler a place gets, and the life of a method.
//!
//! A place that is hot is profiled until its runs show nothing new, and then specialised. An exit from
//! the method is profiled too. When exits are frequent and the profile has changed, the method retires,
//! and the next visit makes a better one.

use std::cell::Cell;
use std::rc::Rc;

use holloway_backend::CodeId;

use crate::compile::Origin;
use crate::jit::Jit;
use crate::log::Event;
use crate::machine::{End, Machine};
use crate::places::{Callee, PlaceId};
use crate::portal::Portal;
use crate::profile::{PointId, Profile};
use crate::specialiser::{Failure, specialise};
use crate::{Tier, Visit};

/// The bridges that one trace may grow under [`Tier::Auto`], before its place moves to the method tier.
pub(crate) const AUTO_BRIDGE_BUDGET: u32 = 40;
/// How often hot exits may have a place's method made again.
const MAX_RECOMPILES: u32 = 10;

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
pub(crate) struct Method {
    /// The positions whose profile it has used, and the sum of their news at the time.
    points: Vec<PointId>,
    news: u64,
    /// Since it was last compared with the profile.
    exits: Cell<u32>,
}

fn news(points: &[PointId], profile: &Profile) -> u64 {
    points.iter().map(|&point| u64::from(profile[point].news)).sum()
}

impl Method {
    pub fn new(points: Vec<PointId>, profile: &Profile) -> Method {
        Method { news: news(&points, profile), points, exits: Cell::new(0) }
    }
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
        let (location, specialised) = self.holding(machine.words.iter().copied(), || {
            (self.locate(place), specialise(self, (place, visit), point))
        });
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

    /// Whether making the method that is this code again would help, and is still allowed.
    pub fn can_improve(&self, code: CodeId) -> bool {
        let compiled = &self.compiled.borrow()[code.index()];
        let (Some(method), place) = (&compiled.method, &self.places.borrow()[compiled.place])
        else {
            return false;
        };
        place.code == Some(code)
            && place.recompiles < MAX_RECOMPILES
            && news(&method.points, &self.profile.borrow()) != method.news
    }

    /// Counts an exit from a method, and retires that if it is time for a better one.
    pub fn count_exit(&self, code: CodeId) {
        let all = self.compiled.borrow();
        let (place, Some(method)) = (all[code.index()].place, &all[code.index()].method) else {
            return;
        };
        let recompiles = self.places.borrow()[place].recompiles;
        method.exits.set(method.exits.get() + 1);
        if method.exits.get() < self.config.bridge_threshold.saturating_mul(1 + recompiles) {
            return;
        }
        method.exits.set(0);
        drop(all);
        if self.can_improve(code) && !self.is_full.get() {
            self.log(|| Event::Outgrown { id: code.index() });
            self.places.borrow_mut()[place].recompiles += 1;
            self.replace(place, Some(code));
        }
    }
}
