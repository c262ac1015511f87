//! Snapshots: the machine's frames as a guard keeps them, and back again.
//!
//! A guard's snapshot stands *before* the instruction that made it, so the blackhole simply runs that
//! instruction again. That is why a guard may fail early without harm.

use holloway_codewriter::{Action, FunctionId, Hint, JitCode, Pc, Reg, Step};
use holloway_ir::{Detail, Opcode, Operand, SnapshotId, Trace};
use smallvec::SmallVec;

use super::{Frame, Machine, Tracked};
use crate::counters::{SLOT_BITS, Slot};
use crate::jit::Jit;

/// Where a frame stands, in the one word that a snapshot has for it.
#[derive(Clone, Copy)]
struct Position {
    function: FunctionId,
    pc: Pc,
    guest: Slot,
    at_header: bool,
    /// Whether the call here has panicked.
    is_unwinding: bool,
}

impl Position {
    /// The width of each field, in their order.
    const BITS: [u32; 5] = [22, 40 - SLOT_BITS, SLOT_BITS, 1, 1];

    fn pack(self) -> u64 {
        let Position { function, pc, guest, at_header, is_unwinding } = self;
        let fields = [function.index(), pc, guest.0.into(), at_header.into(), is_unwinding.into()];
        fields.into_iter().zip(Self::BITS).rfold(0, |word, (field, bits)| {
            assert!(field >> bits == 0, "a position fits in a word");
            word << bits | u64::from(field)
        })
    }

    fn unpack(mut word: u64) -> Position {
        let [function, pc, guest, at_header, is_unwinding] = Self::BITS.map(|bits| {
            let field = word as u32 & ((1 << bits) - 1);
            word >>= bits;
            field
        });
        Position {
            function: FunctionId::at(function),
            pc,
            guest: Slot(guest as u16),
            at_header: at_header != 0,
            is_unwinding: is_unwinding != 0,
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
        let Frame { function, pc, guest, at_header, .. } = *self;
        Position { function, pc, guest, at_header, is_unwinding }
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
            Position { pc: frame.pc, guest: frame.guest, at_header: frame.at_header, .. } =
                position;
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
        let is_cold = |top: &Frame| top.insn().step == Step::Do(Action::Hint(Hint::Cold));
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
