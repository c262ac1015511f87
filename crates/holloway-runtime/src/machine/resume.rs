//! Snapshots: the machine's frames as a guard keeps them, and back again.
//!
//! A guard's snapshot stands *before* the instruction that made it, so the blackhole simply runs that
//! instruction again. That is why a guard may fail early without harm.

use std::rc::Rc;

use holloway_codewriter::{Action, FunctionId, Hint, JitCode, Pc, Step, reflect};
use holloway_ir::{Detail, Opcode, Operand, SnapshotId, Trace};
use smallvec::SmallVec;

use super::{Frame, Machine, Tracked};
use crate::jit::Jit;
use crate::position::{Position, Record, Stage, Whose};

impl Jit {
    /// The function that a frame runs, and its jitcode.
    fn running(&self, whose: Whose) -> (FunctionId, Rc<JitCode>) {
        let function = match whose {
            Whose::Traced(function, _) => function,
            Whose::Specialised(trail) => self.profile.borrow().function(trail),
        };
        (function, self.writer.borrow_mut().jitcode(function).expect("it was compiled"))
    }
}

/// Where among a snapshot's values the exposed frames are, outermost first.
pub(crate) fn exposed_values(jit: &Jit, trace: &Trace, snapshot: SnapshotId) -> Vec<usize> {
    let mut start = 0;
    let exposed = trace.frames(snapshot).into_iter().filter_map(|id| {
        let first = start;
        start += trace.frame_values(id).len();
        let Record::Registers(position) = Record::unpack(trace[id].position) else { return None };
        let (_, code) = jit.running(position.whose);
        let register = code.exposed(position.pc)?;
        let index = position.live(&code).iter().position(|&live| live == register);
        Some(first + index.expect("an exposed frame outlives its call"))
    });
    exposed.collect()
}

impl Frame {
    fn position(&self, stage: Stage) -> Position {
        let Frame { function, pc, guest, at_header, loans, .. } = *self;
        Position { whose: Whose::Traced(function, guest), pc, at_header, stage, loans }
    }
}

impl Machine {
    /// The state before the current instruction.
    pub(super) fn snapshot(&mut self) -> Option<SnapshotId> {
        self.snapshot_at(Stage::Pending, &[])
    }

    /// Callers do not change, so their snapshot is made once.
    fn snapshot_at(&mut self, stage: Stage, results: &[Tracked]) -> Option<SnapshotId> {
        let recording = self.recording.as_mut()?;
        let first = self.frames.iter().rposition(|frame| frame.callers.is_some()).unwrap_or(0);
        let (mut snapshot, depth) = (self.frames[first].callers, self.frames.len());
        for (index, frame) in self.frames.iter_mut().enumerate().skip(first) {
            let (stage, results) =
                if index + 1 == depth { (stage, results) } else { (Stage::Pending, &[][..]) };
            let position = frame.position(stage);
            let live = position
                .live(&frame.code)
                .iter()
                .map(|register| self.registers[frame.base + register.index()]);
            let values: SmallVec<[Operand; 16]> = live
                .chain(results.iter().copied())
                .map(|tracked| recording.operand(tracked))
                .collect();
            frame.callers = snapshot;
            snapshot = Some(recording.trace().snapshot(
                snapshot,
                Record::Registers(position).pack(),
                &values,
            ));
        }
        snapshot
    }

    pub(super) fn guard(&mut self, opcode: Opcode, args: &[Tracked]) {
        if let Some(snapshot) = self.snapshot() {
            self.recorder().record(opcode, None, args, Detail::Exit(snapshot));
        }
    }

    /// Lets the call just recorded, which has these results, force the trace.
    pub(super) fn guard_not_forced(&mut self, results: &[Tracked]) {
        let snapshot = self.snapshot_at(Stage::Returned, results).expect("there is a recording");
        self.recorder().record(Opcode::GuardNotForced, None, &[], Detail::Exit(snapshot));
    }

    /// Guards that the call just recorded, with these results, ends as it did this time.
    pub(super) fn guard_outcome(&mut self, has_panicked: bool, results: &[Tracked]) {
        let (opcode, snapshot) = match has_panicked {
            true => (Opcode::GuardException, self.snapshot_at(Stage::Returned, results)),
            false => (Opcode::GuardNoException, self.snapshot_at(Stage::Panicked, &[])),
        };
        let snapshot = snapshot.expect("there is a recording");
        self.recorder().record(opcode, None, &[], Detail::Exit(snapshot));
    }

    /// Guards that a condition is as it is now.
    #[inline]
    pub(super) fn guard_condition(&mut self, condition: Tracked) {
        if !condition.is_constant() {
            self.guard(
                if condition.bits != 0 { Opcode::GuardTrue } else { Opcode::GuardFalse },
                &[condition],
            );
        }
    }

    /// Guards that a value is what it is now. From here on it is a constant, wherever it is held.
    pub(super) fn promote(&mut self, tracked: Tracked) -> Tracked {
        // In a profile it stays a variable, since the site may prove generic.
        let constant = Tracked { value: tracked.value.and(self.red()), ..tracked };
        if self.recording.is_some() && !tracked.is_constant() {
            self.guard(Opcode::GuardValue, &[tracked, constant]);
            self.registers
                .iter_mut()
                .filter(|held| held.value == tracked.value)
                .for_each(|held| *held = constant);
        }
        constant
    }

    /// Rebuilds the frames of a snapshot from the words that its exit gave. Gives whether it also
    /// [lists slots](crate::slots).
    pub fn resume(
        &mut self,
        jit: &Jit,
        trace: &Trace,
        snapshot: SnapshotId,
        words: &[u64],
    ) -> bool {
        let (mut end, mut has_slots) = (0, false);
        self.resumed.clear();
        for id in trace.frames(snapshot) {
            let first = end;
            end += trace.frame_values(id).len();
            let Record::Registers(position) = Record::unpack(trace[id].position) else {
                has_slots = true;
                continue;
            };
            let (function, code) = jit.running(position.whose);
            self.push_frame(jit, function, code.clone(), &[]);
            let frame = self.top();
            Position { pc: frame.pc, at_header: frame.at_header, loans: frame.loans, .. } =
                position;
            match position.whose {
                Whose::Traced(_, guest) => frame.guest = guest,
                Whose::Specialised(trail) => frame.trail = trail,
            }
            // The results count only where the snapshot has values for them.
            let registers = position.live(&code).iter().chain(code.results(frame.insn()));
            let has_panicked = match position.stage {
                Stage::Pending => false,
                Stage::Panicked => true,
                Stage::Returned => reflect::is_panic_pending(),
            };
            frame.pc += Pc::from(position.stage == Stage::Returned && !has_panicked);
            let base = frame.base;
            for ((register, &operand), at) in registers.zip(trace.frame_values(id)).zip(first..) {
                self.registers[base + register.index()] =
                    Tracked::constant(trace.type_of(operand), words[at]);
                self.resumed.push((base + register.index(), at));
            }
            self.is_unwinding = has_panicked;
        }
        has_slots
    }

    /// Whether a bridge may start where the machine has just resumed.
    pub fn can_be_traced(&self) -> bool {
        let is_cold = |top: &Frame| top.insn().step == Step::Do(Action::Hint(Hint::Cold));
        if self.is_unwinding {
            self.is_caught_at_once()
        } else {
            !self.frames.last().is_some_and(is_cold)
        }
    }

    /// Says which operand of a new bridge stands for each resumed register.
    pub(super) fn attach(&mut self, operands: &[Operand]) {
        for &(register, at) in &self.resumed {
            self.registers[register].value = operands[at].value();
        }
    }
}
