//! Snapshots: the machine's frames as a guard keeps them, and back again.
//!
//! A guard's snapshot stands *before* the instruction that made it, so the blackhole simply runs that
//! instruction again. That is why a guard may fail early without harm.

use holloway_codewriter::{Action, FunctionId, Hint, JitCode, Pc, Reg, Step};
use holloway_ir::{Detail, Opcode, Operand, SnapshotId, Trace};
use smallvec::SmallVec;

use super::{Frame, Machine, Tracked};
use crate::jit::Jit;

/// Where a frame stands, in the one word that a snapshot has for it.
#[derive(Clone, Copy)]
struct Position {
    function: FunctionId,
    pc: Pc,
    at_header: bool,
    /// Whether the call here has panicked.
    is_unwinding: bool,
}

impl Position {
    fn pack(self) -> u64 {
        u64::from(self.function.index()) << 34
            | u64::from(self.pc) << 2
            | u64::from(self.at_header) << 1
            | u64::from(self.is_unwinding)
    }

    fn unpack(word: u64) -> Position {
        Position {
            function: FunctionId::at((word >> 34) as u32),
            pc: (word >> 2) as Pc,
            at_header: word & 2 != 0,
            is_unwinding: word & 1 != 0,
        }
    }

    /// A frame that a panic only passes through needs none of its registers.
    fn live(self, code: &JitCode) -> &[Reg] {
        let insn = &code.insns[self.pc as usize];
        if self.is_unwinding && insn.target.is_none() { &[] } else { code.live(insn) }
    }
}

impl Frame {
    fn position(&self, is_unwinding: bool) -> Position {
        Position { function: self.function, pc: self.pc, at_header: self.at_header, is_unwinding }
    }
}

impl Machine {
    /// The state at the current instruction. Callers do not change, so theirs is made once.
    pub(super) fn snapshot(&mut self, is_unwinding: bool) -> Option<SnapshotId> {
        let recording = self.recording.as_mut()?;
        let first = self.frames.iter().rposition(|frame| frame.callers.is_some()).unwrap_or(0);
        let (mut snapshot, depth) = (self.frames[first].callers, self.frames.len());
        for (index, frame) in self.frames.iter_mut().enumerate().skip(first) {
            let position = frame.position(is_unwinding && index + 1 == depth);
            let live = position
                .live(&frame.code)
                .iter()
                .map(|register| self.registers[frame.base + register.index()]);
            let values: SmallVec<[Operand; 16]> =
                live.map(|tracked| recording.operand(tracked)).collect();
            frame.callers = snapshot;
            snapshot = Some(recording.trace().snapshot(snapshot, position.pack(), &values));
        }
        snapshot
    }

    pub(super) fn guard(&mut self, opcode: Opcode, args: &[Tracked]) {
        let snapshot = self.snapshot(opcode == Opcode::GuardNoException);
        if let (Some(recording), Some(snapshot)) = (&mut self.recording, snapshot) {
            recording.record(opcode, None, args, Detail::Exit(snapshot));
        }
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
        let constant = Tracked { value: None, ..tracked };
        if self.recording.is_some() && !tracked.is_constant() {
            self.guard(Opcode::GuardValue, &[tracked, constant]);
            self.registers
                .iter_mut()
                .filter(|held| held.value == tracked.value)
                .for_each(|held| *held = constant);
        }
        constant
    }

    /// Rebuilds the frames of a snapshot from the words that its exit gave.
    pub fn resume(&mut self, jit: &Jit, trace: &Trace, snapshot: SnapshotId, words: &[u64]) {
        let mut words = words.iter();
        for id in trace.frames(snapshot) {
            let position = Position::unpack(trace[id].position);
            let code = jit.writer.borrow_mut().jitcode(position.function).expect("it was traced");
            self.push_frame(jit, position.function, code.clone(), &[]);
            let frame = self.top();
            (frame.pc, frame.at_header) = (position.pc, position.at_header);
            let base = frame.base;
            for ((register, &operand), &bits) in
                position.live(&code).iter().zip(trace.frame_values(id)).zip(&mut words)
            {
                self.registers[base + register.index()] =
                    Tracked::constant(trace.type_of(operand), bits);
            }
            self.is_unwinding = position.is_unwinding;
        }
    }

    /// Whether a bridge may start where the machine has just resumed.
    pub fn can_be_traced(&self) -> bool {
        let is_cold = |top: &Frame| {
            top.code.insns[top.pc as usize].step == Step::Do(Action::Hint(Hint::Cold))
        };
        !self.is_unwinding && !self.frames.last().is_some_and(is_cold)
    }

    /// Says which operand of a new bridge stands for each resumed register.
    pub(super) fn attach(&mut self, operands: &[Operand]) {
        let live = self.frames.iter().flat_map(|frame| {
            frame
                .position(false)
                .live(&frame.code)
                .iter()
                .map(|register| frame.base + register.index())
        });
        for (register, operand) in live.zip(operands) {
            self.registers[register].value = operand.value();
        }
    }
}
