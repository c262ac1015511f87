//! Lays out a trace: its prologue, its body, its slow paths, its exit stubs and its constants.
//!
//! ```text
//!  top of frame ─▶ the address to leave by
//!                  slot 0
//!                  slot 1 …
//!           rsp ─▶ the words that calls use
//! ```

use holloway_ir::{Scalar, Value};

use super::X86;
use super::assembler::{Assembler, POOL_ENTRY_BYTES, Site};
use super::call::SlowCall;
use super::encoding::{Alu, Bitwise, Cond, Rm, Size};
use super::op::{Kind, Op};
use super::registers::{RAX, RSP, SCRATCH, is_float};
use crate::listing::Part;
use crate::location::{Loc, Reg, Slot};
use crate::mir::Flow;
use crate::moves::Move;
use crate::target::{ExitSite, MachineCode, Unit};

/// A loop starts a cache line.
const LOOP_ALIGNMENT: u32 = 64;
/// The stack grows by no more than this between two touches. It is half a page, so that a frame too
/// small to be probed and the first step of a larger one cannot skip a guard page between them.
const PROBE_BYTES: u32 = 2048;
const WORD: i32 = Slot::BYTES as i32;

pub(super) struct Emitter<'a> {
    pub target: &'a X86,
    pub unit: &'a Unit<'a, Op>,
    pub asm: Assembler,
    /// The size of the frame at this point.
    pub frame: u32,
    /// The register that the zero flag speaks of, if the code still ends at this position.
    pub zero_flag: Option<(Reg, Size, u32)>,
    pub slow_calls: Vec<SlowCall>,
    /// Room in which to order the moves of a call.
    pub ordered_moves: Vec<Move>,
    /// The operation of each exit so far.
    exits: Vec<Value>,
    code: MachineCode,
}

pub fn emit(target: &X86, unit: &Unit<Op>) -> MachineCode {
    let exits = unit.function.insts.iter().filter(|inst| inst.flow == Flow::Exit).count();
    let mut emitter = Emitter {
        target,
        unit,
        asm: Assembler::new(64 + 8 * unit.ops.len(), unit.wants_listing),
        frame: unit.frames.inherited.unwrap_or(0),
        zero_flag: None,
        slow_calls: Vec::new(),
        ordered_moves: Vec::new(),
        exits: Vec::with_capacity(exits),
        code: MachineCode {
            alignment: POOL_ENTRY_BYTES,
            exit_sites: Vec::with_capacity(exits),
            ..MachineCode::default()
        },
    };
    emitter.body();
    for call in std::mem::take(&mut emitter.slow_calls) {
        emitter.slow_call(call);
    }
    emitter.stubs();
    let Emitter { mut asm, code, .. } = emitter;
    asm.pool(code.label.unwrap_or(code.entry));
    MachineCode { bytes: asm.bytes, listing: asm.listing.unwrap_or_default(), ..code }
}

impl Emitter<'_> {
    fn body(&mut self) {
        let Unit { function, ops, allocation, .. } = *self.unit;
        for (position, inst) in function.insts.iter().enumerate() {
            let locs = &allocation.locs[inst.args()];
            if inst.flow != Flow::Entry {
                self.asm.part = Part::Operation(inst.origin);
            }
            for step in allocation.moves_before(position) {
                self.copy(step.to, step.from);
            }
            match inst.flow {
                Flow::Entry => self.entry(locs),
                Flow::Label => {
                    self.code.label = Some(self.asm.position());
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

    /// The label, if this instruction is a jump to it that needs no move.
    fn bare_loop_at(&self, position: usize) -> Option<u32> {
        let is_bare = self.unit.function.insts.get(position)?.flow == Flow::Jump
            && self.unit.frames.destination.is_none()
            && self.unit.allocation.moves_before(position).is_empty();
        self.code.label.filter(|_| is_bare)
    }

    /// A root's prologue fetches the inputs through `rax`, which is never one of their places.
    fn entry(&mut self, inputs: &[Loc]) {
        self.resize_frame(self.unit.frames.own);
        if self.unit.frames.inherited.is_none() {
            for (index, &input) in (0..).zip(inputs) {
                self.fill(input, Rm::at(RAX, WORD * index));
            }
            self.code.entry = self.asm.position();
        }
    }

    fn jump(&mut self) {
        match self.unit.frames.destination {
            None => self.asm.branch_back(None, self.code.label.expect("a loop has a label")),
            Some(frame) => {
                self.resize_frame(frame);
                self.code.only_jumps = self.asm.position() == 0;
                self.code.jump_site = Some(self.asm.branch(None).0);
                self.frame = self.unit.frames.own;
            }
        }
    }

    /// Branches to the latest exit.
    pub(super) fn leave(&mut self, cond: Option<Cond>) {
        let Site(offset) = self.asm.branch(cond);
        self.code.exit_sites.push(ExitSite { exit: self.exits.len() as u32 - 1, offset });
    }

    /// Each stub pushes its exit's number. Their common tail adds the trace's, and the frame's size.
    fn stubs(&mut self) {
        if self.code.exit_sites.is_empty() {
            return;
        }
        self.asm.part = Part::Leave;
        let tail = self.asm.position();
        self.asm.push(self.unit.id as i32);
        self.asm.push(self.frame as i32);
        self.asm.jump_through(Rm::at(RSP, self.frame as i32 + 3 * WORD));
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
            (Loc::Slot(_), Loc::Const(bits)) if Size::Dword.wrap(bits) == bits => {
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
