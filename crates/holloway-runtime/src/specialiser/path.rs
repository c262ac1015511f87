//! One path through the jitcode, and what a guard on it hands back.

use std::rc::Rc;

use holloway_codewriter::{FunctionId, JitCode, Pc};
use holloway_ir::{Block, Detail, Opcode, SnapshotId, Type};

use super::frames::{GuestFrame, Status};
use super::{At, Flow, Specialiser, Stop};
use crate::jit::Jit;
use crate::log::GuestId;
use crate::position::{Position, Record, Stage, Whose};
use crate::profile::{PointId, Site, Trail};
use crate::scratch::Loans;
use crate::tracked::Tracked;

/// A call of a function of jitcode.
#[derive(Clone)]
pub(super) struct Activation {
    /// Paths that have forked since the call share this, and so all that their callers hold.
    pub id: usize,
    pub function: FunctionId,
    pub code: Rc<JitCode>,
    pub pc: Pc,
    /// Where its registers start, and its memory for locals.
    pub base: usize,
    pub scratch: u32,
    pub loans: Loans,
    pub at_header: bool,
    pub trail: Trail,
    /// The block in which it was called.
    pub entry: Block,
    /// For a portal that has passed a merge point, the first.
    pub start: Option<PointId>,
    /// For the log: the guest's location at its last merge point.
    pub location: Option<GuestId>,
    /// Whether its frame then held an object that the method makes.
    pub gets_new: bool,
    /// The snapshot of its callers and of its own guest frames, while those do not change.
    outer: Option<Option<SnapshotId>>,
}

#[derive(Clone)]
pub(super) struct Path {
    pub block: Block,
    pub activations: Vec<Activation>,
    pub registers: Vec<Tracked>,
    pub frames: Vec<GuestFrame>,
    /// Whether no call since its last `guard_not_invalidated` can invalidate it.
    pub is_known_valid: bool,
    /// Whether it has allocated an object since its last join, and so has seen to the pace of collections.
    pub is_paced: bool,
}

impl Path {
    pub fn new() -> Path {
        let (activations, registers, frames, is_known_valid, is_paced) = Default::default();
        Path { block: Block::ENTRY, activations, registers, frames, is_known_valid, is_paced }
    }

    #[inline]
    pub fn top(&self) -> &Activation {
        self.activations.last().expect("a path is in some function")
    }

    #[inline]
    pub fn top_mut(&mut self) -> &mut Activation {
        self.activations.last_mut().expect("a path is in some function")
    }

    /// The position of the top activation.
    #[inline]
    pub fn depth(&self) -> usize {
        self.activations.len() - 1
    }

    pub fn site(&self) -> Site {
        (self.top().trail, self.top().pc)
    }

    #[inline]
    pub fn give(&mut self, at: At, results: &[Tracked]) {
        for (register, &result) in at.code.results(at.insn).iter().zip(results) {
            self.registers[at.base + register.index()] = result;
        }
        self.top_mut().pc += 1;
    }

    pub fn goto(&mut self, jit: &Jit, code: &JitCode, target: Pc) {
        let top = self.top_mut();
        if target <= top.pc {
            top.trail = jit.profile.borrow_mut().turn(top.trail, code, target);
        }
        top.pc = target;
    }

    /// Notes a change to what the activation at this depth holds.
    pub fn touch(&mut self, depth: usize) {
        self.activations[depth..].iter_mut().for_each(|activation| activation.outer = None);
    }
}

impl Specialiser<'_> {
    pub(super) fn push(&mut self, function: FunctionId, code: Rc<JitCode>, args: &[Tracked]) {
        let path = &mut self.path;
        let callers = path.activations.iter().map(|caller| caller.function);
        let scratch = self.jit.scratch_for(function, &code, callers).expect("its room was checked");
        let caller = path.activations.last().map(|caller| (caller.trail, caller.pc));
        let (trail, base) =
            (self.jit.profile.borrow_mut().call(caller, function), path.registers.len());
        self.recorded.is_conservative |= code.may_hide_references;
        path.registers.extend(args);
        path.registers.resize(base + code.registers.len(), Tracked::constant(Type::I64, 0));
        let (id, entry, loans) = (self.costs.len(), path.block, Loans::NONE);
        let (pc, at_header, start, outer) = Default::default();
        self.costs.push(0);
        path.activations.push(Activation {
            id,
            function,
            code,
            pc,
            base,
            scratch,
            loans,
            at_header,
            location: None,
            gets_new: false,
            trail,
            entry,
            start,
            outer,
        });
    }

    /// Ends the top activation. Of its guest frames, only those among these values live on.
    pub(super) fn pop(&mut self, passed: &[Tracked]) {
        let (depth, path) = (self.path.depth(), &mut self.path);
        let ended = path.activations.pop().expect("a path is in some function");
        path.registers.truncate(ended.base);
        let mut has_inherited = false;
        path.frames.retain_mut(|frame| {
            let is_passed = frame.depth == depth && passed.contains(&frame.object);
            frame.depth -= usize::from(is_passed);
            has_inherited |= is_passed;
            frame.depth < depth
        });
        if has_inherited {
            path.touch(depth - 1);
        }
    }

    /// A snapshot of an activation's registers and these results, after all that lies further out.
    fn snapshot(&mut self, depth: usize, stage: Stage, results: &[Tracked]) -> SnapshotId {
        let parent = self.outer_snapshot(depth);
        let mut values = std::mem::take(&mut self.listed);
        let Activation { ref code, base, pc, at_header, loans, trail, .. } =
            self.path.activations[depth];
        let position = Position { whose: Whose::Specialised(trail), pc, at_header, stage, loans };
        let live = position.live(code).iter().map(|live| self.path.registers[base + live.index()]);
        values.extend(live.map(|held| self.resolve(held)));
        values.extend(results);
        self.add_snapshot(parent, Record::Registers(position), values)
    }

    fn outer_snapshot(&mut self, depth: usize) -> Option<SnapshotId> {
        if let Some(known) = self.path.activations[depth].outer {
            return known;
        }
        let mut outer =
            depth.checked_sub(1).map(|caller| self.snapshot(caller, Stage::Pending, &[]));
        for index in 0..self.path.frames.len() {
            let frame = &self.path.frames[index];
            if frame.depth == depth && frame.status.contains(&Status::InValues) {
                let mut values = std::mem::take(&mut self.listed);
                self.list_unwritten(frame, &mut values);
                outer = Some(self.add_snapshot(outer, Record::Slots(frame.fields.portal), values));
            }
        }
        *self.path.activations[depth].outer.insert(outer)
    }

    /// Keeps the vector, for the values of the next.
    fn add_snapshot(
        &mut self,
        parent: Option<SnapshotId>,
        of: Record,
        mut values: Vec<Tracked>,
    ) -> SnapshotId {
        let id =
            self.with_operands(&values, |function, all| function.snapshot(parent, of.pack(), all));
        values.clear();
        self.listed = values;
        id
    }

    /// A guard whose exit runs the current instruction again.
    pub(super) fn guard(&mut self, opcode: Opcode, args: &[Tracked]) {
        self.guard_at(opcode, args, (Stage::Pending, &[]));
    }

    pub(super) fn guard_at(
        &mut self,
        opcode: Opcode,
        args: &[Tracked],
        after: (Stage, &[Tracked]),
    ) {
        let snapshot = self.snapshot(self.path.depth(), after.0, after.1);
        self.append(opcode, None, args, Detail::Exit(snapshot));
    }

    /// Ends the path with an exit to the current instruction.
    pub(super) fn exit<T>(&mut self) -> Flow<T> {
        self.leave();
        Err(Stop::Ended)
    }

    fn leave(&mut self) {
        self.guard(Opcode::GuardAlwaysFails, &[]);
        self.append(Opcode::Finish, None, &[], Detail::None);
        self.recorded.trace.close();
    }

    /// Fills a block, to which the one that has just ended leads, with such an exit.
    pub(super) fn fill_with_exit(&mut self, block: Block) {
        let ended = self.path.block;
        // What is made for the exit serves the other ways too, so it must not rest on this block's facts.
        self.outer_snapshot(self.path.depth());
        self.open(block, &[]);
        self.recorded.trace.set_cold(block);
        self.leave();
        self.path.block = ended;
    }
}
