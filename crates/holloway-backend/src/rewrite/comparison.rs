//! Keeps a comparison next to the guard that tests it, so that its outcome can stay in the flags.
//!
//! If the guard hands the outcome back, then its failure decides it. A `same_as` of that constant
//! takes the comparison's place in the order of values, and in the exit.

use holloway_ir::{Const, Detail, Opcode, Value};

use super::Rewriter;

impl Rewriter<'_> {
    /// The guard that a comparison follows. A deferred operation may need it where it is.
    fn guard_of(&self, comparison: Value) -> Option<Value> {
        let uses = self.uses[comparison];
        uses.guard.filter(|_| self.source[comparison].opcode.is_comparison() && !uses.by_deferred)
    }

    pub(super) fn comparison(&mut self, at: Value) {
        let Some(guard) = self.guard_of(at) else { return self.out.copy(at) };
        let Detail::Exit(exit) = self.source[guard].detail else { panic!("a guard has an exit") };
        let other_uses = self.uses[at].count as usize - 1;
        let handed_back = match other_uses {
            0 => 0,
            _ => self.source.exit_values(exit).filter(|&value| value == at.into()).count(),
        };
        if handed_back > 0 {
            let ty = self.source.type_of(at.into());
            let outcome = Const::int(ty, (self.source[guard].opcode == Opcode::GuardFalse).into());
            let outcome = self.out.trace.intern(outcome);
            // A guard has no value, so until it is written its image can be this.
            let stand_in = self.out.push(Opcode::SameAs, Some(ty), &[outcome], Detail::None);
            self.out.bind(guard, stand_in);
        }
        if other_uses > handed_back {
            self.out.copy(at);
        }
    }

    pub(super) fn test(&mut self, guard: Value) {
        let op = self.source[guard];
        let tested = self.source.args(guard)[0].value();
        let Some(tested) = tested.filter(|&tested| self.guard_of(tested) == Some(guard)) else {
            return self.out.copy(guard);
        };
        let Detail::Exit(exit) = op.detail else { panic!("a guard has an exit") };
        let adjacent = self.out.image(tested).filter(|&it| Some(it) == self.out.trace.last());
        let outcome = adjacent.unwrap_or_else(|| self.out.repeat(tested));
        let replaced = self.out.image(guard).map(|stand_in| (tested, stand_in));
        let exit = self.out.exit(exit, replaced);
        self.out.effect(op.opcode, &[outcome.into()], Detail::Exit(exit));
    }
}
