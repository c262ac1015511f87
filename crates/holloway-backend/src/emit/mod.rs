//! Lays out a trace: its prologue, its body, its slow paths, its exit stubs and its constants.
//!
//! A target implements [`Emit`] for its [`Emitter`], and may give that more methods of its own.
//!
//! ```text
//!   top of frame ─▶ slot 0
//!                   slot 1 …
//!                   the words that calls use
//!  stack pointer ─▶ what the target reserves, if anything
//! ```

mod call;
mod exit;
pub mod function;
mod heap;
mod switch;

use holloway_ir::{Abi, Scalar, Scratch, Value, scratch};
use smallvec::SmallVec;

pub use self::call::NativeCall;
pub use self::heap::{ArrayBump, Bump};
pub use self::switch::Dispatch;
use crate::buffer::{Buffer, Site};
use crate::data::DataWord;
use crate::listing::{Part, Reason};
use crate::location::{Loc, Reg, Slot};
use crate::mir::{Arg, Flow};
use crate::moves::Move;
use crate::op::{Op, Return};
use crate::target::{Condition, Ending, MachineCode, Target, Unit};

/// Any code starts at a multiple of this, which suits every constant.
const ALIGNMENT: u32 = 16;
/// A loop starts a cache line.
const LOOP_ALIGNMENT: u32 = 64;
/// The stack grows by no more than this between two touches. It is half a page, so that a frame too
/// small to be probed and the first step of a larger one cannot skip a guard page between them.
const PROBE_BYTES: u32 = 2048;

/// The code that a target writes by itself. Only what gives a condition, what calls, bumps, and
/// the target's own instructions may change the flags.
pub trait Emit: Expand<Self::Own> + Dispatch<Self::Cond> + Bump {
    type Own;
    type Cond;

    /// Copies a word between any two places.
    fn copy(&mut self, to: Loc, from: Loc);
    /// The same, where it helps to know the class of what is copied.
    fn make_move(&mut self, step: Move) {
        self.copy(step.to, step.from);
    }
    /// Reads the scalar in the low bits of a register or a slot, and extends it by its own sign.
    fn extend(&mut self, scalar: Scalar, to: Reg, from: Loc);
    /// So many bytes of instructions that do nothing.
    fn pad(&mut self, bytes: u32);
    /// Appends the constants that were used. The code will be placed so that `anchor` is aligned.
    fn pool(&mut self, anchor: u32);

    /// A branch that has yet to be aimed. With no condition it reaches all of code memory.
    fn branch(&mut self, cond: Option<Self::Cond>) -> Site;
    /// The shortest branch to an earlier position.
    fn branch_back(&mut self, cond: Option<Self::Cond>, position: u32);
    /// Gives a [fused](crate::select::Fused) condition the places of its operands.
    fn bind(&mut self, cond: Self::Cond, _: &[Loc]) -> Self::Cond {
        cond
    }
    /// The condition that the stack pointer is past its limit.
    fn compare_stack(&mut self) -> Self::Cond;
    /// The condition that the anchor says that its frame was forced.
    fn test_forced(&mut self) -> Self::Cond;

    /// Loads a register with this one of the words that `native::enter` was given.
    fn load_input(&mut self, to: Reg, index: u32);
    /// Puts the return address in its place, before a root makes its frame.
    fn prologue(&mut self) {}
    /// Returns, once the frame is gone, and tells native code the number of the `finish`.
    fn epilogue(&mut self, id: u32);
    /// Adds to the stack pointer. Whatever changes that must then call [`Emitter::note_depth`].
    fn move_stack(&mut self, bytes: i32);
    /// Writes anything at the stack pointer.
    fn touch_stack(&mut self);
    /// Notes an exit's number and goes on to `tail`. Where branches are short, a jump fits over it.
    fn stub(&mut self, exit: u32, tail: u32);
    /// Notes the trace's number, and goes on to the routine that leaves. Debugged code calls that, so
    /// that its frame can be found from there. Other code jumps, since the call would never return.
    fn stub_tail(&mut self, id: u32);

    /// Stores the stack pointer in the anchor.
    fn drop_anchor(&mut self);
    /// Passes the arguments, clears `errno` if need be, and calls. Gives the return address, which
    /// is no nearer to the start of all this than a jump is long.
    fn invoke(&mut self, call: &NativeCall) -> u32;
    /// Puts a C function's result in the convention's register, if it came back in some other way.
    fn fetch_result(&mut self, _: Scalar) {}
    /// Reads `errno` to the convention's register for it.
    fn read_errno(&mut self);
    /// Calls the address in a word of the data pages, and changes no register that holds a value.
    fn call_through(&mut self, word: DataWord);
}

/// How a target writes its own instructions.
pub trait Expand<Own> {
    /// One that is at this position in the function.
    fn expand(&mut self, position: usize, op: Own, locs: &[Loc]);
    /// The slow path that one has asked for with [`Emitter::defer`].
    fn expand_slow(&mut self, path: &SlowPath, op: Own, locs: &[Loc]);
}

/// The rare case of an instruction, which is written after the body.
pub struct SlowPath {
    pub position: usize,
    /// The branches to it.
    sites: SmallVec<[Site; 2]>,
    /// The end of the instruction.
    pub resume: u32,
    /// The counts of exits and of safepoints up to there.
    pub next_exit: u32,
    safepoints: usize,
}

pub struct Emitter<'a, T: Target> {
    pub target: &'a T,
    pub unit: &'a Unit<'a, T>,
    pub asm: T::Assembler,
    /// The size of the frame at this point.
    pub frame: u32,
    /// While a function's frame has no size yet: what stands for it. Otherwise 0.
    provisional_frame: u32,
    slow_paths: Vec<SlowPath>,
    /// Room in which to order the moves of a call.
    ordered_moves: Vec<Move>,
    /// What leads along the edges of a function, each with its edge.
    pointers: Scratch<(u32, function::Pointer)>,
    pub code: MachineCode,
}

pub fn register(loc: Loc) -> Reg {
    loc.reg().expect("the constraint asks for a register")
}

impl<'a, T: Target> Emitter<'a, T>
where
    Self: Emit<Own = T::Own, Cond = T::Cond>,
{
    /// Encodes a trace, with long branches only if it proves too long for short ones.
    pub fn emit(unit: &'a Unit<'a, T>) -> MachineCode {
        let code = [false, true].into_iter().find_map(|is_long| {
            let mut emitter = Self::new(unit, is_long);
            emitter.body();
            emitter.complete()
        });
        code.expect("long branches reach any point of a trace")
    }

    fn new(unit: &'a Unit<'a, T>, is_long: bool) -> Self {
        let count = unit.function.insts.iter().filter(|inst| inst.flow == Flow::Exit).count();
        let code_base = unit.environment.code_base;
        let buffer = Buffer {
            is_long,
            code_base,
            ..Buffer::new(
                64 + 8 * (unit.ops.len() + 2 * unit.function.blocks.len()),
                unit.wants_listing,
            )
        };
        let (exits, exit_sites) = (Vec::with_capacity(count), Vec::with_capacity(count));
        Emitter {
            target: unit.target,
            unit,
            asm: buffer.into(),
            frame: unit.frames.inherited.unwrap_or(0),
            provisional_frame: 0,
            slow_paths: Vec::new(),
            ordered_moves: Vec::new(),
            pointers: scratch!((u32, function::Pointer)).with_room(unit.function.edges.len()),
            code: MachineCode { alignment: ALIGNMENT, exits, exit_sites, ..MachineCode::default() },
        }
    }

    /// Writes all that comes after the body. Gives nothing if a branch has proved too short.
    fn complete(mut self) -> Option<MachineCode> {
        self.make_room_to_invalidate();
        for path in std::mem::take(&mut self.slow_paths) {
            self.slow_path(&path);
        }
        self.stubs();
        self.asm.part = Part::Constants;
        self.pool(self.code.anchor());
        let Buffer { bytes, listing, data_sites, own_addresses, falls_short, .. } =
            std::mem::replace(&mut *self.asm, Buffer::new(0, false));
        let listing = listing.unwrap_or_default();
        (!falls_short).then_some(MachineCode {
            bytes,
            listing,
            data_sites,
            own_addresses,
            ..self.code
        })
    }

    fn body(&mut self) {
        let Unit { function, allocation, .. } = *self.unit;
        for (position, inst) in function.insts.iter().enumerate() {
            let locs = &allocation.locs[inst.args()];
            if inst.flow != Flow::Entry {
                self.asm.part = Part::Operation(inst.origin);
            }
            self.moves_before(position);
            match inst.flow {
                Flow::Entry => self.entry(function.args_of(inst), locs),
                Flow::Label => {
                    self.make_room_to_invalidate();
                    self.code.label = Some(self.asm.join());
                    allocation.hoisted.iter().for_each(|&step| self.make_move(step));
                    self.code.head = Some(self.asm.join());
                    self.code.alignment = LOOP_ALIGNMENT;
                }
                Flow::Jump => self.jump(inst.origin),
                Flow::Branch => unreachable!("a trace has no blocks"),
                Flow::Plain => self.instruction(position, locs),
                Flow::Exit => {
                    self.code.exits.push(position as u32);
                    match (self.failure(position, locs), self.bare_loop_at(position + 1)) {
                        // The guard's own branch closes the loop.
                        (Some(fails), Some(head)) => {
                            self.branch_back(Some(fails.negated()), head);
                            return self.leave(None);
                        }
                        (Some(fails), None) => self.leave(Some(fails)),
                        (None, _) => self.instruction(position, locs),
                    }
                }
            }
        }
    }

    /// If an instruction is a plain branch to its exit: the condition for that.
    fn failure(&mut self, position: usize, locs: &[Loc]) -> Option<T::Cond> {
        match self.unit.ops[position] {
            Op::LeaveIf(cond) => Some(self.bind(cond, locs)),
            Op::LeaveIfPolled => Some(self.compare_stack()),
            Op::LeaveIfForced => Some(self.test_forced()),
            _ => None,
        }
    }

    fn instruction(&mut self, position: usize, locs: &[Loc]) {
        match self.unit.ops[position] {
            Op::Nothing => {}
            Op::Own(op) => self.expand(position, op, locs),
            Op::Copy => self.copy(locs[0], locs[1]),
            Op::Extend(scalar) => self.extend(scalar, register(locs[0]), locs[1]),
            Op::Bump(bytes) => {
                let full = self.bump(register(locs[0]), bytes);
                self.defer(position, &[full]);
            }
            Op::BumpArray(id) => {
                let sites = self.bump_array(&self.array_bump(id, locs));
                self.defer(position, &sites);
            }

            Op::Goto | Op::Branch(_) | Op::Switch(_) => unreachable!("it ends a block"),

            Op::Leave => self.leave(None),
            Op::LeaveIf(_) | Op::LeaveIfPolled | Op::LeaveIfForced => {
                unreachable!("the walk writes such a branch itself")
            }
            Op::LeaveOn(outcome) => {
                if outcome == Return::Usual {
                    self.leave(None);
                }
                self.defer(position, &[]);
            }
            Op::LeaveIfInvalid => self.invalidation(position),

            Op::Call { abi, result, words, can_force } => {
                self.call(position, (abi, result), words, can_force)
            }
            Op::CallCompiled { entry, checks_depth, can_force } => {
                self.call_compiled(position, entry, checks_depth, can_force);
            }
            Op::Transferred(word) => self.copy(locs[0], Loc::Data(word)),
            Op::CallResult(word, scalar) => {
                self.extend(scalar, register(locs[0]), self.stack_word(word));
            }
            Op::CallIf { cond, can_force, .. } => self.call_if(position, cond, can_force),
        }
    }

    fn moves_before(&mut self, position: usize) {
        self.make_moves(self.unit.allocation.explain_step(position));
    }

    #[inline]
    fn make_moves(&mut self, (moves, reasons): (&[Move], &[Reason])) {
        for (index, &step) in moves.iter().enumerate() {
            let listed = self.asm.line_count() as usize;
            self.make_move(step);
            let lines = self.asm.listing.iter_mut().flat_map(|lines| lines.iter_mut().skip(listed));
            lines.for_each(|line| line.reason = reasons.get(index).copied());
        }
    }

    /// Gives the instruction that was just written a slow path.
    pub fn defer(&mut self, position: usize, sites: &[Site]) {
        if !sites.is_empty() {
            self.make_room_to_invalidate();
        }
        self.slow_paths.push(SlowPath {
            position,
            sites: sites.into(),
            resume: self.asm.join(),
            next_exit: self.next_exit(),
            safepoints: self.code.safepoints.len(),
        });
    }

    fn slow_path(&mut self, path: &SlowPath) {
        self.asm.part = Part::SlowPath(self.unit.function.insts[path.position].origin);
        self.asm.join();
        path.sites.iter().for_each(|&site| self.land(site));
        match self.unit.ops[path.position] {
            Op::Own(op) => self.expand_slow(path, op, self.operands(path.position).1),
            Op::CallIf { .. } => self.slow_call(path),
            Op::CallCompiled { .. } => self.slow_poll(path),
            Op::LeaveOn(outcome) => self.landing(path, outcome),
            Op::Bump(_) | Op::BumpArray(_) => self.slow_bump(path),
            Op::LeaveIfInvalid => self.slow_invalidation(path),
            _ => unreachable!("the instruction has no slow path"),
        }
    }

    /// Aims a branch at the next instruction.
    pub fn land(&mut self, site: Site) {
        let position = self.asm.join();
        self.asm.aim::<T>(site, position);
    }

    /// The head of the loop, if this instruction is a jump to it that needs no move.
    fn bare_loop_at(&self, position: usize) -> Option<u32> {
        let is_bare = self.unit.function.insts.get(position)?.flow == Flow::Jump
            && self.unit.ending == Ending::Loop
            && self.unit.allocation.moves_before(position).is_empty();
        self.code.head.filter(|_| is_bare)
    }

    /// Native code enters a root first, a compiled call next, and a jump last.
    fn entry(&mut self, args: &[Arg], inputs: &[Loc]) {
        if self.unit.frames.inherited.is_some() {
            self.note_depth(0);
            return self.resize_frame(self.unit.frames.own);
        }
        for (index, input) in (0..).zip(inputs) {
            input.reg().into_iter().for_each(|reg| self.load_input(reg, index));
        }
        self.code.call_entry = self.asm.join();
        self.prologue();
        self.code.unwinding.stored_from = self.asm.position();
        self.resize_frame(self.unit.frames.own);
        for (arg, &to) in args.iter().zip(inputs) {
            if let Loc::Slot(slot) = to {
                let from = Loc::Data(DataWord::transfer(slot.0));
                self.make_move(Move { to, from, class: arg.constraint.class });
            }
        }
        self.code.jump_entry = self.asm.join();
    }

    fn jump(&mut self, at: Value) {
        match self.unit.ending {
            Ending::Loop => self.branch_back(None, self.code.head.expect("a loop has a label")),
            Ending::Jump { frame_bytes } => {
                self.resize_frame(frame_bytes);
                self.code.only_jumps = self.asm.position() == 0 && self.code.exits.is_empty();
                self.code.jump_site = Some(self.branch(None).offset);
            }
            Ending::Return => {
                self.code.finishes.push(at);
                self.finish(self.unit.first_finish);
            }
        }
        self.resume_frame();
    }

    fn finish(&mut self, number: u32) {
        self.resize_frame(0);
        self.epilogue(number);
        self.resume_frame();
    }

    /// What follows a jump or a return is reached with the trace's own frame.
    fn resume_frame(&mut self) {
        self.frame = self.unit.frames.own;
        self.note_depth(0);
    }

    /// Notes for a debugger that from here on the stack pointer is so many bytes below the frame.
    pub fn note_depth(&mut self, pushed: u32) {
        if self.unit.is_debugged {
            let depth = self.frame - self.provisional_frame + pushed;
            self.code.unwinding.depths.push((self.asm.position(), depth));
        }
    }

    pub fn resize_frame(&mut self, bytes: u32) {
        if bytes < self.frame {
            self.move_stack((self.frame - bytes) as i32);
            self.frame = bytes;
            self.note_depth(0);
        }
        while self.frame < bytes {
            let step = (bytes - self.frame).min(PROBE_BYTES);
            self.move_stack(-(step as i32));
            self.frame += step;
            self.note_depth(0);
            if bytes - self.provisional_frame >= PROBE_BYTES {
                self.touch_stack();
            }
        }
    }

    /// How far above the stack pointer a slot is.
    pub fn slot_offset(&self, slot: Slot) -> i32 {
        self.frame as i32 - (Slot::BYTES * (slot.0 + 1)) as i32
    }

    /// The slot that is this many bytes above the stack pointer.
    pub fn slot_at(&self, offset: u32) -> Loc {
        Loc::Slot(Slot((self.frame - offset) / Slot::BYTES - 1))
    }

    /// This one of the words that calls use.
    pub fn stack_word(&self, word: u32) -> Loc {
        self.slot_at(T::RESERVED_BYTES + Slot::BYTES * word)
    }

    fn collect_outputs(&mut self, abi: Abi, result: Option<Scalar>) {
        if let Some(scalar) = result.filter(|_| abi != Abi::Packed) {
            self.fetch_result(scalar);
        }
        if abi == Abi::CErrno {
            self.read_errno();
        }
    }
}
