//! What a target provides: a table of registers, instruction selection and an encoder.

use holloway_ir::{Descrs, Value};

use crate::environment::Environment;
use crate::listing::Line;
use crate::location::Registers;
use crate::lower::Lowering;
use crate::mir::Function;
use crate::regalloc::Allocation;
use crate::rewrite::Layout;
use crate::safepoint::Safepoint;

/// One kind of processor.
pub trait Target {
    /// What an instruction does. The default does nothing.
    type Op: Copy + Default;

    const REGISTERS: &'static Registers;
    /// What the rewrite knows of the target.
    const LAYOUT: Layout<'static>;
    /// The length of a jump that can reach any point of its trace.
    const JUMP_BYTES: u32;

    /// The smallest frame that has so many bytes and from which a call can be made.
    fn frame_bytes(least: usize) -> usize;

    /// Chooses instructions for one operation, which is neither control flow nor a marker.
    fn select(&self, lowering: &mut Lowering<Self::Op>, at: Value);

    /// Encodes a function whose operands all have their places.
    fn emit(&self, unit: &Unit<Self::Op>) -> MachineCode;

    /// Aims the branch or data access at `site` at a point `distance` bytes from it.
    fn aim(site: &mut [u8; BRANCH_BYTES], distance: i32);

    /// Fills [`JUMP_BYTES`](Self::JUMP_BYTES) with a jump to a point `distance` bytes from the first.
    fn write_jump(bytes: &mut [u8], distance: i32);
}

/// The part of a branch that says where it goes.
pub const BRANCH_BYTES: usize = 4;

/// The addresses outside the trace that code may need.
#[derive(Clone, Copy, Debug)]
pub struct Helpers {
    /// This thread's `errno`.
    pub errno: u64,
    pub memmove: u64,
    pub memset: u64,
    /// `floor`, `ceil` and `trunc`, on doubles.
    pub rounding: [u64; 3],
}

impl Helpers {
    /// For code that will not run.
    pub const PLACEHOLDERS: Helpers = Helpers {
        errno: 0xe000,
        memmove: 0xf000,
        memset: 0xf080,
        rounding: [0xf100, 0xf200, 0xf300],
    };
}

/// The sizes of the frame, in bytes, as a trace starts and as it runs.
#[derive(Clone, Copy, Debug)]
pub struct Frames {
    /// That of the trace which a bridge leaves. A root has none, and needs a prologue.
    pub inherited: Option<u32>,
    pub own: u32,
}

/// Where the instruction that closes a trace goes.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Ending {
    /// To the trace's own label.
    Loop,
    /// To another trace, which has such a frame.
    Jump { frame_bytes: u32 },
    /// To the caller.
    Return,
}

/// All that an encoder is given.
pub struct Unit<'a, Op> {
    pub function: &'a Function,
    /// What each instruction does.
    pub ops: &'a [Op],
    pub allocation: &'a Allocation,
    pub descrs: &'a Descrs,
    pub environment: &'a Environment,
    pub frames: Frames,
    pub ending: Ending,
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

/// A `guard_not_invalidated`. No branch lands inside the jump that may be written here.
#[derive(Clone, Copy, Debug)]
pub struct Invalidation {
    pub offset: u32,
    /// Where that jump goes.
    pub to: u32,
}

/// Position-independent code. It starts with a root's prologue, or else with a bridge's first step.
#[derive(Default, Debug)]
pub struct MachineCode {
    pub bytes: Vec<u8>,
    /// Where a compiled call arrives.
    pub call_entry: u32,
    /// Where a jump to the inputs arrives.
    pub jump_entry: u32,
    /// Where another trace's jump to the label arrives.
    pub label: Option<u32>,
    /// Where this one's does.
    pub head: Option<u32>,
    /// The [anchor](Self::anchor) must be placed at a multiple of this.
    pub alignment: u32,
    /// In the order of their exits.
    pub exit_sites: Vec<ExitSite>,
    /// The branch to another trace, which is not yet aimed.
    pub jump_site: Option<u32>,
    /// Whether that branch is all that the code does.
    pub only_jumps: bool,
    /// The accesses to the data pages, which are not yet aimed, and the addresses to aim them at.
    pub data_sites: Vec<(u32, i32)>,
    pub invalidations: Vec<Invalidation>,
    pub safepoints: Vec<Safepoint>,
    pub listing: Vec<Line>,
}

impl MachineCode {
    /// The point that is run most often.
    pub fn anchor(&self) -> u32 {
        self.head.unwrap_or(self.call_entry)
    }
}
