//! What a target provides: a table of registers, instruction selection and an encoder.

use std::ops::DerefMut;

use holloway_ir::{Descrs, Scalar, Value};

use crate::BackendError;
use crate::announce::{Description, Unwinding};
use crate::buffer::{Buffer, Site};
use crate::convention::Convention;
use crate::emit::function::{Compiled, Guidance};
use crate::environment::Environment;
use crate::listing::Line;
use crate::location::{Class, Registers};
use crate::lower::Lowering;
use crate::mir::Function;
use crate::op::Op;
use crate::regalloc::Allocation;
use crate::rewrite::Layout;
use crate::safepoint::Safepoint;

/// One kind of processor.
pub trait Target: Sized {
    /// The instructions that only this target has.
    type Own: Copy;
    type Cond: Condition;
    type Assembler: From<Buffer> + DerefMut<Target = Buffer>;

    const REGISTERS: &'static Registers;
    const CONVENTION: &'static Convention;
    /// What the rewrite knows of the target.
    const LAYOUT: Layout<'static>;
    /// The bytes at the bottom of a frame that are its callee's. Where a call leaves its return
    /// address in a register, they hold that.
    const RESERVED_BYTES: u32;
    /// The length of a jump that can reach any point of code memory.
    const JUMP_BYTES: u32;
    /// The most code memory that such a jump can cover.
    const CODE_REACH: usize;
    const DESCRIPTION: Description;

    /// The class of the registers that hold a scalar before it is extended.
    fn class_of(scalar: Scalar) -> Class {
        match scalar {
            Scalar::I64 => Self::REGISTERS.wide_integers,
            _ => Class::of(scalar.widest()),
        }
    }

    /// The smallest frame that has so many bytes and from which a call can be made.
    fn frame_bytes(least: usize) -> usize;

    /// [`Selector::select`](crate::select::Selector::select), for this target.
    fn select(&self, lowering: &mut Lowering<Op<Self>>, at: Value);

    /// [`Emitter::emit`](crate::emit::Emitter::emit), for this target.
    fn emit(unit: &Unit<Self>) -> MachineCode;

    /// [`compile`](crate::emit::function::compile), for this target.
    fn compile(unit: &Unit<Self>, guidance: &Guidance) -> Result<Compiled, BackendError>;

    /// Tells an assembler that all it has written has been moved, and to what positions.
    fn relocate(assembler: &mut Self::Assembler, moved: impl Fn(u32) -> u32);

    /// Aims the branch or data access at address `site`, with which `bytes` start, at address `to`.
    /// Addresses count from the start of the code, which starts a page.
    fn aim(bytes: &mut [u8], site: u32, to: i32);

    /// Fills [`JUMP_BYTES`](Self::JUMP_BYTES) with a jump to a point `distance` bytes from the first.
    fn write_jump(bytes: &mut [u8], distance: i32);
}

/// What a branch can test.
pub trait Condition: Copy {
    fn negated(self) -> Self;
}

/// The most that aiming a branch changes, from its site on.
pub const BRANCH_BYTES: usize = 4;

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
pub struct Unit<'a, T: Target> {
    pub target: &'a T,
    pub function: &'a Function,
    /// What each instruction does.
    pub ops: &'a [Op<T>],
    pub allocation: &'a Allocation,
    pub descrs: &'a Descrs,
    pub environment: &'a Environment,
    pub frames: Frames,
    pub ending: Ending,
    /// The number by which this trace's exits name it.
    pub id: u32,
    /// The number that its first `finish` gives to native code.
    pub first_finish: u32,
    pub wants_listing: bool,
    pub is_sampled: bool,
    /// Whether a debugger must be able to unwind the frame at any instruction.
    pub is_debugged: bool,
}

/// A branch that goes to an exit's stub until a bridge takes its place.
#[derive(Clone, Copy, Debug)]
pub struct ExitSite {
    /// The exit's position among those of the trace.
    pub exit: u32,
    pub site: Site,
    /// Where its stub is. A jump is written there if the branch cannot reach the bridge.
    pub stub: u32,
}

/// A `guard_not_invalidated`. No branch lands inside the jump that may be written here.
#[derive(Clone, Copy, Debug)]
pub struct Invalidation {
    pub offset: u32,
    /// Where that jump goes.
    pub to: u32,
}

/// Code that has yet to be placed. It starts with a root's prologue, or else with a bridge's first step.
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
    /// The instruction of each exit.
    pub exits: Vec<u32>,
    /// Each `finish` that has an epilogue, in the order of their numbers.
    pub finishes: Vec<Value>,
    /// In the order of their exits.
    pub exit_sites: Vec<ExitSite>,
    /// The branch to another trace, which is not yet aimed.
    pub jump_site: Option<u32>,
    /// Whether that branch is all that the code does.
    pub only_jumps: bool,
    /// The accesses to the data pages, which are not yet aimed, and the addresses to aim them at.
    pub data_sites: Vec<(u32, i32)>,
    /// Where it holds 32-bit little-endian addresses of its own parts, as if it started code memory.
    pub own_addresses: Vec<u32>,
    pub invalidations: Vec<Invalidation>,
    pub safepoints: Vec<Safepoint>,
    pub listing: Vec<Line>,
    /// It is complete only if the code [is debugged](Unit::is_debugged).
    pub unwinding: Unwinding,
}

impl MachineCode {
    /// The point that is run most often.
    pub fn anchor(&self) -> u32 {
        self.head.unwrap_or(self.call_entry)
    }
}
