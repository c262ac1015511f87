//! What the one word of a snapshot says: where a frame of jitcode stands.

use holloway_codewriter::{FunctionId, JitCode, Pc, Reg};

use crate::counters::{SLOT_BITS, Slot};
use crate::profile::Trail;
use crate::scratch::Loans;

/// How far a frame has got with its instruction.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Stage {
    /// It is yet to run it or, in a caller, waits for its callee.
    Pending,
    /// The call has panicked.
    Panicked,
    /// The call is over. Its results follow the live registers, and count unless a panic is pending.
    Returned,
}

/// Which function a frame runs.
#[derive(Clone, Copy)]
pub(crate) enum Whose {
    /// With, for an inlined guest function, a hash of which that is.
    Traced(FunctionId, Slot),
    /// The trail names the function, and lets the profile go on from the exit.
    Specialised(Trail),
}

#[derive(Clone, Copy)]
pub(crate) struct Position {
    pub whose: Whose,
    pub pc: Pc,
    pub at_header: bool,
    pub stage: Stage,
    pub loans: Loans,
}

/// What one snapshot of a chain holds.
#[derive(Clone, Copy)]
pub(crate) enum Record {
    Registers(Position),
    /// The [unwritten slots](crate::slots) of a guest frame, of the type that this portal takes.
    Slots(FunctionId),
}

/// The widths of the kind, the position but for `whose`, and the two halves of that.
const BITS: [u32; 7] = [2, 1, 2, Loans::BITS, 24, SLOT_BITS, 33 - SLOT_BITS];

impl Record {
    pub fn pack(self) -> u64 {
        let fields = match self {
            Record::Slots(portal) => [2, 0, 0, 0, 0, 0, portal.index()],
            Record::Registers(Position { whose, pc, at_header, stage, loans }) => {
                let [kind, low, high] = match whose {
                    Whose::Traced(function, guest) => [0, guest.0.into(), function.index()],
                    Whose::Specialised(Trail(it)) => [1, it % (1 << SLOT_BITS), it >> SLOT_BITS],
                };
                [kind, at_header.into(), stage as u32, loans.0.into(), pc, low, high]
            }
        };
        fields.into_iter().zip(BITS).rfold(0, |word, (field, bits)| {
            assert!(field >> bits == 0, "a position fits in a word");
            word << bits | u64::from(field)
        })
    }

    #[inline]
    pub fn unpack(mut word: u64) -> Record {
        let [kind, at_header, stage, loans, pc, low, high] = BITS.map(|bits| {
            let field = word as u32 & ((1 << bits) - 1);
            word >>= bits;
            field
        });
        let whose = match kind {
            0 => Whose::Traced(FunctionId::at(high), Slot(low as u16)),
            1 => Whose::Specialised(Trail(high << SLOT_BITS | low)),
            _ => return Record::Slots(FunctionId::at(high)),
        };
        let stage = [Stage::Pending, Stage::Panicked, Stage::Returned][stage as usize];
        let (at_header, loans) = (at_header != 0, Loans(loans as u8));
        Record::Registers(Position { whose, pc, at_header, stage, loans })
    }
}

impl Position {
    /// A frame that a panic only passes through needs none of its registers.
    pub fn live(self, code: &JitCode) -> &[Reg] {
        let insn = &code.insns[self.pc as usize];
        if self.stage == Stage::Panicked && insn.target.is_none() { &[] } else { code.live(insn) }
    }
}
