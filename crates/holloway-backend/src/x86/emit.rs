//! Lays out a trace: its prologue, its body, its slow paths, its exit stubs and its constants.
//!
//! ```text
//!  top of frame ─▶ the return address
//!                  slot 0
//!                  slot 1 …
//!           rsp ─▶ the words that calls use
//! ```

use holloway_ir::{Scalar, Value};
use smallvec::SmallVec;

use super::X86;
use super::assembler::{Assembler, POOL_ENTRY_BYTES, Site};
use super::encoding::{Alu, Bitwise, Cond, Rm, Size};
use super::expand::register;
use super::op::{Kind, Op};
use super::registers::{RAX, RSP, SCRATCH, is_float};
use crate::data::{DataWord, Routine};
use crate::listing::Part;
use crate::location::{Loc, Reg, Slot};
use crate::mir::Flow;
use crate::moves::Move;
use crate::target::{Ending, ExitSite, Invalidation, MachineCode, Target, Unit};

/// A loop starts a cache line.
const LOOP_ALIGNMENT: u32 = 64;
/// The stack grows by no more than this between two touches. It is half a page, so that a frame too
/// small to be probed and the first step of a larger one cannot skip a guard page between them.
const PROBE_BYTES: u32 = 2048;
const WORD: i32 = Slot::BYTES as i32;

/// The rare case of an instruction, which is written after the body.
pub(super) struct SlowPath {
    pub position: usize,
    /// The branches to it.
    sites: SmallVec<[Site; 2]>,
    /// The end of the instruction.
    pub resume: u32,
    /// The counts of exits and of safepoints up to there.
    pub next_exit: u32,
    pub safepoints: usize,
}

pub(super) struct Emitter<'a> {
    pub target: &'a X86,
    pub unit: &'a Unit<'a, Op>,
    pub asm: Assembler,
    /// The size of the frame at this point.
    pub frame: u32,
    /// The register that the zero flag speaks of, if the code still ends at this position.
    pub zero_flag: Option<(Reg, Size, u32)>,
    slow_paths: Vec<SlowPath>,
    /// Room in which to order the moves of a call.
    pub ordered_moves: Vec<Move>,
    /// The operation of each exit so far.
    exits: Vec<Value>,
    pub code: MachineCode,
}

pub fn emit(target: &X86, unit: &Unit<Op>) -> MachineCode {
    let exits = unit.function.insts.iter().filter(|inst| inst.flow == Flow::Exit).count();
    let mut emitter = Emitter {
        target,
        unit,
        asm: Assembler::new(64 + 8 * unit.ops.len(), unit.wants_listing),
        frame: unit.frames.inherited.unwrap_or(0),
        zero_flag: None,
        slow_paths: Vec::new(),
        ordered_moves: Vec::new(),
        exits: Vec::with_capacity(exits),
        code: MachineCode {
            alignment: POOL_ENTRY_BYTES,
            exit_sites: Vec::with_capacity(exits),
            ..MachineCode::default()
        },
    };
    emitter.body();
    emitter.make_room_to_invalidate();
    for path in std::mem::take(&mut emitter.slow_paths) {
        emitter.slow_path(&path);
    }
    emitter.stubs();
    let Emitter { mut asm, code, .. } = emitter;
    asm.pool(code.anchor());
    let Assembler { bytes, listing, data_sites, .. } = asm;
    MachineCode { bytes, listing: listing.unwrap_or_default(), data_sites, ..code }
}

impl Emitter<'_> {
    fn body(&mut self) {
        let Unit { function, ops, allocation, .. } = *self.unit;
        for (position, inst) in function.insts.iter().enumerate() {
            let locs = &allocation.locs[inst.args()];
            if inst.flow != Flow::Entry {
                self.asm.part = Part::Operation(inst.origin);
            }
            self.moves_before(position);
            match inst.flow {
                Flow::Entry => self.entry(locs),
                Flow::Label => {
                    self.make_room_to_invalidate();
                    self.code.label = Some(self.asm.position());
                    allocation.hoisted.iter().for_each(|step| self.copy(step.to, step.from));
                    self.code.head = Some(self.asm.position());
                    self.code.alignment = LOOP_ALIGNMENT;
                    self.zero_flag = None;
                }
                Flow::Jump => self.jump(),
                Flow::Plain => self.expand(position, ops[position], locs),
                Flow::Exit => {
                    self.exits.push(inst.origin);
                    match (ops[position].kind, self.bare_loop_at(position + 1)) {
                        // The guard's own branch closes the loop.
                        (Kind::LeaveIf(cond), Some(head)) => {
                            self.asm.branch_back(Some(cond.negated()), head);
                            return self.leave(None);
                        }
                        _ => self.expand(position, ops[position], locs),
                    }
                }
            }
        }
    }

    pub(super) fn moves_before(&mut self, position: usize) {
        for step in self.unit.allocation.moves_before(position) {
            self.copy(step.to, step.from);
        }
    }

    /// Gives the instruction that was just written a slow path.
    pub(super) fn defer(&mut self, position: usize, sites: &[Site]) {
        self.slow_paths.push(SlowPath {
            position,
            sites: sites.into(),
            resume: self.asm.position(),
            next_exit: self.next_exit(),
            safepoints: self.code.safepoints.len(),
        });
    }

    fn slow_path(&mut self, path: &SlowPath) {
        self.asm.part = Part::SlowPath(self.unit.function.insts[path.position].origin);
        path.sites.iter().for_each(|&site| self.asm.aim(site, self.asm.position()));
        match self.unit.ops[path.position].kind {
            Kind::CallIf { .. } => self.slow_call(path),
            Kind::CallCompiled { .. } => self.slow_poll(path),
            Kind::LeaveOn(outcome) => self.landing(path, outcome),
            Kind::Bump(_) | Kind::BumpArray(_) => self.slow_bump(path),
            Kind::UndoAndLeaveIf(_, undo, size) => {
                let locs = self.operands(path.position).1;
                self.alu(undo, size, register(locs[0]), self.rm(locs[1]));
                self.leave_by(path.next_exit - 1, None);
            }
            Kind::LeaveIfInvalid => {
                // The jump comes here, to a branch that a bridge can take over at any time.
                let mut all = self.code.invalidations.iter_mut();
                all.find(|it| it.offset == path.resume).expect("it was noted").to =
                    self.asm.position();
                self.leave_by(path.next_exit - 1, None);
            }
            Kind::Barrier => self.slow_barrier(path),
            kind => unreachable!("{kind:?} has no slow path"),
        }
    }

    /// The head of the loop, if this instruction is a jump to it that needs no move.
    fn bare_loop_at(&self, position: usize) -> Option<u32> {
        let is_bare = self.unit.function.insts.get(position)?.flow == Flow::Jump
            && self.unit.ending == Ending::Loop
            && self.unit.allocation.moves_before(position).is_empty();
        self.code.head.filter(|_| is_bare)
    }

    /// Native code enters a root first, and passes the inputs that have registers through `rax`, which
    /// is never one of them. A compiled call enters next, and a jump last.
    fn entry(&mut self, inputs: &[Loc]) {
        if self.unit.frames.inherited.is_some() {
            return self.resize_frame(self.unit.frames.own);
        }
        for (index, &input) in (0..).zip(inputs).filter(|(_, input)| input.reg().is_some()) {
            self.fill(input, Rm::at(RAX, WORD * index));
        }
        self.code.call_entry = self.asm.position();
        self.resize_frame(self.unit.frames.own);
        for slot in inputs.iter().filter_map(|input| input.slot()) {
            self.copy(Loc::Slot(slot), Loc::Data(DataWord::transfer(slot.0)));
        }
        self.code.jump_entry = self.asm.position();
    }

    fn jump(&mut self) {
        match self.unit.ending {
            Ending::Loop => {
                self.asm.branch_back(None, self.code.head.expect("a loop has a label"));
            }
            Ending::Jump { frame_bytes } => {
                self.resize_frame(frame_bytes);
                self.code.only_jumps = self.asm.position() == 0 && self.exits.is_empty();
                self.code.jump_site = Some(self.asm.branch(None).0);
            }
            Ending::Return => {
                self.resize_frame(0);
                // This tells native code which `finish` it was.
                self.asm.constant(RAX, self.unit.id.into());
                self.asm.ret();
            }
        }
        self.frame = self.unit.frames.own;
    }

    pub(super) fn next_exit(&self) -> u32 {
        self.exits.len() as u32
    }

    /// Branches to the latest exit.
    pub(super) fn leave(&mut self, cond: Option<Cond>) {
        self.leave_by(self.next_exit() - 1, cond);
    }

    pub(super) fn leave_by(&mut self, exit: u32, cond: Option<Cond>) {
        let Site(offset) = self.asm.branch(cond);
        self.code.exit_sites.push(ExitSite { exit, offset });
    }

    /// Whether the jump of the last invalidation would reach beyond the code so far.
    fn is_under_jump(&self) -> bool {
        let last = self.code.invalidations.last();
        last.is_some_and(|last| self.asm.position() < last.offset + X86::JUMP_BYTES)
    }

    /// Notes where to write a jump to the latest exit. Under another such jump there is no need: every
    /// call, and every branch to a slow path, is too long to end there.
    pub(super) fn invalidation(&mut self, position: usize) {
        if !self.is_under_jump() {
            self.code.invalidations.push(Invalidation { offset: self.asm.position(), to: 0 });
            self.defer(position, &[]);
        }
    }

    /// Pads the code, if need be, so that a branch can land here.
    fn make_room_to_invalidate(&mut self) {
        while self.is_under_jump() {
            self.asm.nothing();
        }
    }

    /// Each stub pushes its exit's number, and their common tail adds the trace's.
    fn stubs(&mut self) {
        if self.code.exit_sites.is_empty() {
            return;
        }
        self.asm.part = Part::Leave;
        let tail = self.asm.position();
        self.asm.push(self.unit.id as i32);
        self.asm.jump_through(Rm::Data(DataWord::routine(Routine::Leave)));
        self.code.exit_sites.sort_by_key(|site| site.exit);
        for sites in self.code.exit_sites.chunk_by(|a, b| a.exit == b.exit) {
            let (exit, stub) = (sites[0].exit, self.asm.position());
            sites.iter().for_each(|site| self.asm.aim(Site(site.offset), stub));
            self.asm.part = Part::Exit(self.exits[exit as usize]);
            self.asm.push(exit as i32);
            self.asm.branch_back(None, tail);
        }
    }

    pub(super) fn resize_frame(&mut self, bytes: u32) {
        if bytes < self.frame {
            self.asm.alu_immediate(Alu::Add, Size::Qword, RSP.into(), (self.frame - bytes) as i32);
        }
        while self.frame < bytes {
            let step = (bytes - self.frame).min(PROBE_BYTES);
            self.asm.alu_immediate(Alu::Sub, Size::Qword, RSP.into(), step as i32);
            self.frame += step;
            if bytes >= PROBE_BYTES {
                self.asm.store(Size::Dword, Rm::at(RSP, 0), RAX);
            }
        }
        self.frame = bytes;
    }

    /// The slot that is this many words above the stack pointer.
    pub(super) fn stack_word(&self, word: u32) -> Loc {
        Loc::Slot(Slot(self.frame / Slot::BYTES - 1 - word))
    }

    pub(super) fn rm(&self, loc: Loc) -> Rm {
        match loc {
            Loc::Reg(reg) => Rm::Reg(reg),
            Loc::Slot(slot) => Rm::at(RSP, self.frame as i32 - WORD * (slot.0 as i32 + 1)),
            Loc::Const(bits) => Rm::Pool(bits),
            Loc::Data(word) => Rm::Data(word),
        }
    }

    /// Copies a word between any two places, and leaves the flags alone.
    pub(super) fn copy(&mut self, to: Loc, from: Loc) {
        match (to, from) {
            _ if to == from => {}
            (Loc::Reg(to), Loc::Reg(from)) => self.asm.copy(to, from),
            (Loc::Reg(to), Loc::Const(bits)) if !is_float(to) => self.asm.constant(to, bits),
            (Loc::Reg(to), Loc::Const(0)) => self.asm.bitwise(Bitwise::Xor, to, to.into()),
            (_, Loc::Reg(from)) => self.asm.store(Size::Qword, self.rm(to), from),
            (Loc::Slot(_) | Loc::Data(_), Loc::Const(bits)) if Size::Dword.wrap(bits) == bits => {
                self.asm.store_immediate(Size::Qword, self.rm(to), bits as i32);
            }
            _ => self.fill(to, self.rm(from)),
        }
    }

    /// Copies a word from memory.
    fn fill(&mut self, to: Loc, from: Rm) {
        let reg = to.reg().unwrap_or(SCRATCH);
        self.asm.load(if is_float(reg) { Scalar::F64 } else { Scalar::I64 }, reg, from);
        self.copy(to, Loc::Reg(reg));
    }
}
