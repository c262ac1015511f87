//! The ways out of a trace: branches to stubs, and jumps that invalidation writes.

use super::{Emit, Emitter, SlowPath};
use crate::listing::Part;
use crate::target::{ExitSite, Invalidation, Target};

impl<T: Target> Emitter<'_, T>
where
    Self: Emit<Own = T::Own, Cond = T::Cond>,
{
    pub(super) fn next_exit(&self) -> u32 {
        self.code.exits.len() as u32
    }

    /// Branches to the latest exit.
    pub fn leave(&mut self, cond: Option<T::Cond>) {
        self.leave_by(self.next_exit() - 1, cond);
    }

    pub fn leave_by(&mut self, exit: u32, cond: Option<T::Cond>) {
        let site = self.branch(cond);
        self.code.exit_sites.push(ExitSite { exit, site, stub: 0 });
    }

    /// How far the jump of the last invalidation would reach beyond the code so far.
    fn bytes_under_jump(&self) -> u32 {
        let end = self.code.invalidations.last().map_or(0, |last| last.offset + T::JUMP_BYTES);
        end.saturating_sub(self.asm.position())
    }

    /// Notes where to write a jump to the latest exit. Under another such jump there is no need: no
    /// call, and no slow path, comes back there.
    pub(super) fn invalidation(&mut self, position: usize) {
        if self.bytes_under_jump() == 0 {
            self.code.invalidations.push(Invalidation { offset: self.asm.position(), to: 0 });
            self.defer(position, &[]);
        }
    }

    /// The jump comes here, to a branch that a bridge can take over at any time.
    pub(super) fn slow_invalidation(&mut self, path: &SlowPath) {
        let found = self.code.invalidations.binary_search_by_key(&path.resume, |it| it.offset);
        self.code.invalidations[found.expect("it was noted")].to = self.asm.position();
        self.leave_by(path.next_exit - 1, None);
    }

    /// Pads the code, if need be, so that a branch can land here.
    pub(super) fn make_room_to_invalidate(&mut self) {
        self.pad(self.bytes_under_jump());
    }

    /// Each stub notes its exit's number, and their common tail adds the trace's.
    pub(super) fn stubs(&mut self) {
        let mut all = std::mem::take(&mut self.code.exit_sites);
        if all.is_empty() {
            return;
        }
        self.asm.part = Part::Leave;
        let tail = self.asm.position();
        self.stub_tail(self.unit.id);
        all.sort_by_key(|site| site.exit);
        for branches in all.chunk_by_mut(|a, b| a.exit == b.exit) {
            let exit = branches[0].exit;
            for branch in branches {
                branch.stub = self.asm.position();
                self.land(branch.site);
            }
            self.asm.part = Part::Exit(
                self.unit.function.insts[self.code.exits[exit as usize] as usize].origin,
            );
            self.stub(exit, tail);
        }
        self.code.exit_sites = all;
    }
}
