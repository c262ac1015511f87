//! What a target provides: a table of registers, instruction selection and an encoder.

use holloway_ir::Value;

use crate::listing::Line;
use crate::location::Registers;
use crate::lower::Lowering;
use crate::mir::Function;
use crate::regalloc::Allocation;

/// One kind of processor.
pub trait Target {
    /// What an instruction does. The default does nothing.
    type Op: Copy + Default;

    const REGISTERS: &'static Registers;

    /// Chooses instructions for one operation, which is not a label, a jump or a marker.
    fn select(&self, lowering: &mut Lowering<Self::Op>, at: Value);

    /// Encodes a function whose operands all have their places.
    fn emit(&self, unit: &Unit<Self::Op>) -> MachineCode;

    /// Aims the branch at `site` at a point `distance` bytes from it.
    fn aim(site: &mut [u8; BRANCH_BYTES], distance: i32);
}

/// The part of a branch that says where it goes.
pub const BRANCH_BYTES: usize = 4;

/// The addresses outside the trace that code may need.
#[derive(Clone, Copy, Debug)]
pub struct Helpers {
    /// This thread's `errno`.
    pub errno: u64,
    pub memmove: u64,
    /// `floor`, `ceil` and `trunc`, on doubles.
    pub rounding: [u64; 3],
}

impl Helpers {
    /// For code that will not run.
    pub const PLACEHOLDERS: Helpers =
        Helpers { errno: 0xe000, memmove: 0xf000, rounding: [0xf100, 0xf200, 0xf300] };
}

/// The sizes of the frame, in bytes, as a trace starts, runs and ends.
#[derive(Clone, Copy, Debug)]
pub struct Frames {
    /// That of the trace which a bridge leaves. A root has none, and needs a prologue.
    pub inherited: Option<u32>,
    pub own: u32,
    /// That of the other trace to which this one jumps, if it does.
    pub destination: Option<u32>,
}

/// All that an encoder is given.
pub struct Unit<'a, Op> {
    pub function: &'a Function,
    /// What each instruction does.
    pub ops: &'a [Op],
    pub allocation: &'a Allocation,
    pub frames: Frames,
    /// The number by which this trace's exits name it.
    pub id: u32,
    pub wants_listing: bool,
}

/// A branch that goes to an exit's stub until a bridge takes its place.
#[derive(Clone, Copy, Debug)]
pub struct ExitSite {
    /// The exit's position among those of the trace.
    pub exit: u32,
    pub offset: u32,
}

/// Position-independent code. It starts with a root's prologue, or else with a bridge's first step.
#[derive(Default, Debug)]
pub struct MachineCode {
    pub bytes: Vec<u8>,
    /// Where a jump to the inputs arrives.
    pub entry: u32,
    /// Where a jump to the label arrives.
    pub label: Option<u32>,
    /// The label, or else the entry, must be placed at a multiple of this.
    pub alignment: u32,
    /// In the order of their exits.
    pub exit_sites: Vec<ExitSite>,
    /// The branch to another trace, which is not yet aimed.
    pub jump_site: Option<u32>,
    /// Whether that branch is all that the code does.
    pub only_jumps: bool,
    pub listing: Vec<Line>,
}
