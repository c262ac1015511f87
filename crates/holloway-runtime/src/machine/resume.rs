//! Snapshots: the machine's frames as a guard keeps them, and back again.
//!
//! A guard's snapshot stands *before* the instruction that made it, so the blackhole simply runs that
//! instruction again. That is why a guard may fail early without harm.

use holloway_codewriter::{Action, FunctionId, Hint, JitCode, Pc, Reg, Step, reflect};
use holloway_ir::{Detail, Opcode, Operand, SnapshotId, Trace};
use smallvec::SmallVec;

use super::{Frame, Machine, Tracked};
use crate::counters::{SLOT_BITS, Slot};
use crate::jit::Jit;
use crate::scratch::Loans;

/// How far a frame has got with its instruction.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Stage {
    /// It is yet to run it or, in a caller, waits for its callee.
    Pending,
    /// The call has panicked.
    Panicked,
    /// The call is over. Its results follow the live registers, and count unless a panic is pending.
    Returned,
}

/// Where a frame stands, in the one word that a snapshot has for it.
#[derive(Clone, Copy)]
struct Position {
    function: FunctionId,
    pc: Pc,
    guest: Slot,
    at_header: bool,
    stage: Stage,
    loans: Loans,
}

impl Position {
    /// The width of each field, in their order.
    const BITS: [u32; 6] = [21, 38 - SLOT_BITS, SLOT_BITS, 1, 2, Loans::BITS];

    fn pack(self) -> u64 {
        let Position { function, pc, guest, at_header, stage, loans } = self;
        let fields =
            [function.index(), pc, guest.0.into(), at_header.into(), stage as u32, loans.0.into()];
        fields.into_iter().zip(Self::BITS).rfold(0, |word, (field, bits)| {
            assert!(field >> bits == 0, "a position fits in a word");
            word << bits | u64::from(field)
        })
    }

    fn unpack(mut word: u64) -> Position {
        let [function, pc, guest, at_header, stage, loans] = Self::BITS.map(|bits| {
            let field = word as u32 & ((1 << bits) - 1);
            word >>= bits;
            field
        });
        Position {
            function: FunctionId::at(function),
            pc,
            guest: Slot(guest as u16),
            at_header: at_header != 0,
            stage: [Stage::Pending, Stage::Panicked, Stage::Returned][stage as usize],
            loans: Loans(loans as u8),
        }
    }

    /// A frame that a panic only passes through needs none of its registers.
    fn live(self, code: &JitCode) -> &[Reg] {
        let insn = &code.insns[self.pc as usize];
        if self.stage == Stage::Panicked && insn.target.is_none() { &[] } else { code.live(insn) }
    }
}

/// Where among a snapshot's values the exposed frames are, outermost first.
pub(crate) fn exposed_values(jit: &Jit, trace: &Trace, snapshot: SnapshotId) -> Vec<usize> {
    let mut start = 0;
    let exposed = trace.frames(snapshot).into_iter().filter_map(|id| {
        let position = Position::unpack(trace[id].position);
        let code = jit.writer.borrow_mut().jitcode(position.function).expect("it was traced");
        let first = start;
        start += trace.frame_values(id).len();
        let register = code.exposed(position.pc)?;
        let index = position.live(&code).iter().position(|&live| live == register);
        Some(first + index.expect("an exposed frame outlives its call"))
    });
    exposed.collect()
}

impl Frame {
    fn position(&self, stage: Stage) -> Position {
        let Frame { function, pc, guest, at_header, loans, .. } = *self;
        Position { function, pc, guest, at_header, stage, loans }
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
            snapshot = Some(recording.trace().snapshot(snapshot, position.pack(), &values));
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
        self.resumed.clear();
        for id in trace.frames(snapshot) {
            let position = Position::unpack(trace[id].position);
            let code = jit.writer.borrow_mut().jitcode(position.function).expect("it was traced");
            self.push_frame(jit, position.function, code.clone(), &[]);
            let frame = self.top();
            Position {
                pc: frame.pc,
                guest: frame.guest,
                at_header: frame.at_header,
                loans: frame.loans,
                ..
            } = position;
            // The results count only where the snapshot has values for them.
            let registers = position.live(&code).iter().chain(code.results(frame.insn()));
            let has_panicked = match position.stage {
                Stage::Pending => false,
                Stage::Panicked => true,
                Stage::Returned => reflect::is_panic_pending(),
            };
            frame.pc += Pc::from(position.stage == Stage::Returned && !has_panicked);
            let base = frame.base;
            for ((register, &operand), &bits) in
                registers.zip(trace.frame_values(id)).zip(&mut words)
            {
                self.registers[base + register.index()] =
                    Tracked::constant(trace.type_of(operand), bits);
                self.resumed.push(base + register.index());
            }
            self.is_unwinding = has_panicked;
        }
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
        for (&register, operand) in self.resumed.iter().zip(operands) {
            self.registers[register].value = operand.value();
        }
    }
}
