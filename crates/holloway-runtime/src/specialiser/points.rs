//! Merge points: where a method ends, where it inlines, and where its paths may meet.

use holloway_ir::Opcode;
use rustc_hash::FxHashSet;

use super::calls::call_guest;
use super::{At, Flow, Specialiser};
use crate::places::Key;
use crate::portal::Portal;
use crate::profile::{PointId, Profile};
use crate::scratch::Loans;
use crate::tracked::Tracked;

/// The positions of a method for a loop. It leaves by an exit at any other.
pub(super) struct Region {
    pub header: PointId,
    pub body: FxHashSet<PointId>,
}

impl Region {
    /// A loop that has no known body goes as far as the next header.
    fn contains(&self, point: PointId, profile: &Profile) -> bool {
        match self.body.is_empty() {
            true => point == self.header || !profile[point].is_header,
            false => self.body.contains(&point),
        }
    }
}

impl Specialiser<'_> {
    pub(super) fn merge_point(&mut self, at: At) -> Flow {
        // No local outlives a merge point.
        self.path.top_mut().loans = Loans::NONE;
        let (portal, args) = (self.jit.portal(self.path.top().function), self.args(at));
        self.claim_frame(&portal, &args);
        let is_callee = self.path.depth() > 0;
        if portal.greens.iter().any(|green| !args[green.position].is_constant()) {
            return if is_callee { self.finish_by_call(at, None) } else { self.exit() };
        }
        let key = Key::new(portal.id, &portal.greens, |position| args[position].bits);
        let point = self.jit.profile.borrow_mut().point(&portal, key.clone());
        if is_callee && !self.inlines(point) {
            return self.finish_by_call(at, Some(key));
        }
        if !is_callee
            && self.region.is_some_and(|region| !region.contains(point, &self.jit.profile.borrow()))
        {
            return self.exit();
        }
        self.points.insert(point, self.jit.profile.borrow()[point].news);
        let (has_run, is_header, trail) = {
            let point = &self.jit.profile.borrow()[point];
            (point.maturity.has_run(), point.is_header, point.trail)
        };
        if !has_run {
            return self.exit();
        }
        if let Some(observer) = self.jit.site_observer() {
            let locate = || self.jit.locate_guest(observer, &portal, key.clone());
            let ask = || call_guest(self.jit, key.words.clone(), locate);
            self.path.top_mut().location = Some(observer.guest_at(&key).map_or_else(ask, Ok)?);
            self.note_provenance(observer, None);
        }
        let top = self.path.top_mut();
        // An exit from here on must not come straight back.
        let at_header = std::mem::take(&mut top.at_header);
        (top.trail, top.start) = (trail, top.start.or(Some(point)));
        if at_header && holloway_gc::has_heap() {
            self.guard(Opcode::GuardNoPoll, &[]);
        }
        self.arrive(at, key.words, is_header || at_header)
    }

    /// Makes the portal's frame the only one of the top activation whose fields are kept.
    fn claim_frame(&mut self, portal: &Portal, args: &[Tracked]) {
        let depth = self.path.depth();
        let own = portal.frame.as_ref().map(|layout| args[layout.position]);
        for index in (0..self.path.frames.len()).rev() {
            let frame = &mut self.path.frames[index];
            let (object, owner) = (frame.object, frame.depth);
            if Some(object) == own {
                (frame.depth, frame.is_lent) = (depth, false);
                if owner != depth {
                    self.path.touch(owner);
                }
            } else if args.contains(&object) {
                self.lend(object);
                self.forget_frame(index);
            } else if owner == depth {
                self.forget_frame(index);
            }
        }
    }
}
