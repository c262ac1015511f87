//! Tells the log where each recorded operation comes from.

use holloway_codewriter::{Action, Hint, Step};

use super::{Context, Frame, Machine};
use crate::log::Observer;
use crate::places::Key;

impl Machine {
    /// Called before each instruction while there is a recording.
    pub(super) fn note_provenance(&mut self, observer: &Observer, context: Context) {
        if context.insn.step == Step::Do(Action::Hint(Hint::MergePoint)) {
            let (portal, args) = (context.jit.portal(self.top().function), self.args(context));
            let key = Key::new(portal.id, &portal.greens, |position| args[position].bits);
            let locate = || context.jit.guest_at(observer, &portal, key);
            self.top().location = Some(self.holding(context.jit, &args, locate));
        }
        let frames = || self.frames.iter().rev();
        let source = frames().find_map(|frame: &Frame| frame.code.sources[frame.pc as usize]);
        let guest = frames().find(|frame| frame.code.is_portal).and_then(|frame| frame.location);
        let trace = self.recorder().trace();
        // The frames that an exit has made have passed no merge point, and neither has a callee yet.
        let guest = guest.or_else(|| observer.guest_of(trace.provenance));
        trace.provenance = observer.provenance(guest, source, Some(context.insn));
    }

    /// Has what a root records before its first instruction come from the start of its portal.
    pub(super) fn note_start(&mut self, observer: &Observer) {
        let top = self.top();
        let source = top.code.sources[top.code.merge_point as usize];
        let recorded = &mut self.recorder().recorded;
        let guest = observer.guest_named(recorded.location.clone());
        recorded.trace.provenance = observer.provenance(Some(guest), source, None);
    }
}
