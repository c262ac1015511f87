//! Tells the log where each recorded operation comes from.

use holloway_codewriter::{Action, Hint, Step};

use super::{Context, Machine};
use crate::log::{Observer, site};
use crate::places::Key;

impl Machine {
    /// Called before each instruction while there is a recording.
    pub(super) fn note_provenance(&mut self, observer: &Observer, context: Context) {
        if let Step::Do(Action::Hint(Hint::MergePoint)) = context.insn.step {
            let (portal, args) = (context.jit.portal(self.top().function), self.args(context));
            let key = Key::new(portal.id, &portal.greens, |position| args[position].bits);
            let locate = || context.jit.locate_guest(observer, &portal, key.clone());
            let known = observer.guest_at(&key);
            self.top().location = known.or_else(|| Some(self.holding(context.jit, &args, locate)));
        }
        let frames = || self.frames.iter().rev();
        let guest = frames().find(|frame| frame.code.is_portal).and_then(|frame| frame.location);
        let stack = frames().map(|frame| (frame.function, &*frame.code, frame.pc));
        let trace = self.recording.as_mut().expect("there is a recording").trace();
        // The frames that an exit has made have passed no merge point, and neither has a callee yet.
        let guest = guest.or(site(trace.provenance).0);
        trace.provenance = observer.provenance(guest, stack, Some(context.insn));
    }

    /// Has what a root records before its first instruction come from the start of its portal.
    pub(super) fn note_start(&mut self, observer: &Observer) {
        let (function, code) = (self.top().function, self.top().code.clone());
        let recorded = &mut self.recorder().recorded;
        let guest = Some(observer.guest_named(recorded.location.clone()));
        let start = std::iter::once((function, &*code, code.merge_point));
        recorded.trace.provenance = observer.provenance(guest, start, None);
    }
}
