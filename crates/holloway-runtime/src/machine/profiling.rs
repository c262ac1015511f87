//! The machine as a profiler. It follows calls as the tracer does, and notes what it decides.

use std::rc::Rc;

use holloway_codewriter::{FunctionId, Pc};

use super::{Context, End, Machine, Next, Tracked};
use crate::jit::Jit;
use crate::places::Key;
use crate::portal::Portal;
use crate::profile::Site;
use crate::specialiser::MAX_INLINED_DEPTH;

/// The most jumps backward in one run, of which each guest instruction makes one.
const MAX_TURNS: u32 = 20_000;

/// One run that is being profiled.
#[derive(Default)]
pub(super) struct Profiling {
    turns: u32,
    /// The last question about a value that was answered with a guess.
    guess: Option<Site>,
}

impl Machine {
    /// Profiles from the merge point whose parameters are the machine's words.
    pub fn profile_root(&mut self, jit: &Jit, portal: &Rc<Portal>) -> End {
        self.start(jit, portal);
        self.top().trail = jit.profile.borrow_mut().call(None, portal.id);
        self.start_profiling();
        self.run(jit, portal)
    }

    /// Each frame must have its trail, as after an exit from a method.
    pub fn start_profiling(&mut self) {
        self.profiling = Some(Profiling::default());
    }

    fn site(&mut self) -> Site {
        (self.top().trail, self.top().pc)
    }

    #[inline]
    pub(super) fn note_outcome(&mut self, jit: &Jit, key: u64) {
        if self.profiling.is_some() {
            jit.profile.borrow_mut().note_outcome(self.site(), key);
        }
    }

    #[inline]
    pub(super) fn note_value(&mut self, jit: &Jit, promoted: Tracked) {
        if self.profiling.is_some() {
            jit.profile.borrow_mut().note_value(self.site(), promoted.ty, promoted.bits);
        }
    }

    pub(super) fn note_turn(&mut self, context: Context, target: Pc) {
        let (mut profile, top) = (context.jit.profile.borrow_mut(), self.top());
        top.trail = profile.turn(top.trail, context.code, target);
        let Some(run) = &mut self.profiling else { return };
        run.turns += 1;
        if run.turns > MAX_TURNS {
            // It may be this guess that has led into a long loop.
            run.guess.into_iter().for_each(|site| profile.note_outcome(site, 0));
            self.profiling = None;
        }
    }

    /// Whether a value is constant or virtual, only the specialiser can tell. Yes leads to the code that needs a profile.
    pub(super) fn guess(&mut self, jit: &Jit) -> bool {
        let site = self.site();
        let Some(run) = &mut self.profiling else { return false };
        run.guess = Some(site);
        !jit.profile.borrow().outcomes(site).keys.has(0)
    }

    /// Starts a frame for a call, if the specialiser might follow it.
    pub(super) fn follow(&mut self, jit: &Jit, function: FunctionId, args: &[Tracked]) -> bool {
        let callers = self.frames.iter().map(|frame| (frame.function, &*frame.code));
        let Some(code) = jit.code_to_follow(function, callers) else { return false };
        let trail = jit.profile.borrow_mut().call(Some(self.site()), function);
        self.push_frame(jit, function, code, args);
        self.top().trail = trail;
        true
    }

    /// Goes on from a merge point, or leaves an inner frame to a call. Nothing, if the run ends here.
    pub(super) fn profile_point(&mut self, context: Context) -> Option<Next> {
        let Context { jit, base, .. } = context;
        let depth = self.frames.iter().filter(|frame| frame.code.is_portal).count();
        let portal = jit.portal(self.top().function);
        let key = Key::new(portal.id, &portal.greens, |at| self.registers[base + at].bits);
        let (mut profile, top) = (jit.profile.borrow_mut(), self.top());
        let point = profile.point(&portal, key);
        let is_mature = profile[point].maturity.is_reached(jit.config.patience());
        let is_call = depth > 1 && profile.last_point(top.trail).is_none();
        let is_followed =
            !is_call || !(is_mature || profile[point].is_large || depth > MAX_INLINED_DEPTH);
        if is_followed {
            profile.arrive(point, top.trail, top.at_header);
            top.trail = profile[point].trail;
        }
        drop(profile);
        // Only native code can poll.
        let stops = top.at_header && (depth > 1 || is_mature || holloway_gc::poll_is_due());
        if is_followed && !stops {
            top.at_header = false;
            return Some(Next::On);
        }
        (depth > 1).then(|| self.finish_by_call(context))
    }
}
