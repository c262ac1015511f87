//! The instructions of a function while they are being written.

use rustc_hash::FxHashMap;

use crate::{Function, Op, Register};

/// A place to jump to, which may be yet to come.
#[derive(Clone, Copy)]
pub struct Target(i32);

/// Stands for the line of the next instruction.
const NEXT_LINE: u32 = 0;

#[derive(Default)]
pub struct Code {
    /// Until the end, the offset of a jump is the index of its target.
    ops: Vec<Op>,
    lines: Vec<u32>,
    /// The index of the instruction at each target.
    targets: Vec<Option<u32>>,
    /// Where the latest target was put.
    last_target: u32,
    /// The instructions that stand for a test of a literal, in order. Jumps do not bypass them, for line hooks.
    literal_tests: Vec<u32>,
}

impl Code {
    /// The index of the next instruction.
    pub fn here(&self) -> u32 {
        self.ops.len() as u32
    }

    pub fn emit(&mut self, op: Op, line: u32) {
        self.ops.push(op);
        self.lines.push(line);
    }

    /// Emits an instruction that line hooks must not notice.
    pub fn emit_on_next_line(&mut self, op: Op) {
        self.emit(op, NEXT_LINE);
    }

    /// The line of the last instruction.
    pub fn last_line(&self) -> u32 {
        self.lines.last().copied().unwrap_or(NEXT_LINE)
    }

    pub fn nil(&mut self, first: Register, added: u8, line: u32) {
        if self.last_target < self.here()
            && let Some(Op::Nil { to, count }) = self.ops.last_mut()
            && to.checked_add(*count) == Some(first)
        {
            *count = count.saturating_add(added);
        } else {
            self.emit(Op::Nil { to: first, count: added }, line);
        }
    }

    pub fn target(&mut self) -> Target {
        self.targets.push(None);
        Target(self.targets.len() as i32 - 1)
    }

    /// Puts a target at the next instruction.
    pub fn place(&mut self, target: Target) {
        self.last_target = self.here();
        self.targets[target.0 as usize] = Some(self.here());
    }

    pub fn target_here(&mut self) -> Target {
        let target = self.target();
        self.place(target);
        target
    }

    pub fn is_placed(&self, target: Target) -> bool {
        self.targets[target.0 as usize].is_some()
    }

    /// Emits the jump that `make` makes of an offset.
    pub fn jump_with(&mut self, target: Target, line: u32, make: impl FnOnce(i32) -> Op) {
        self.emit(make(target.0), line);
    }

    pub fn jump(&mut self, target: Target, line: u32) {
        self.jump_with(target, line, |offset| Op::Jump { offset });
    }

    /// Jumps back to a target at which `level` is the first free register.
    pub fn repeat(&mut self, target: Target, level: Register, line: u32) {
        self.jump_with(target, line, |offset| Op::Repeat { live: level - 1, offset });
    }

    /// Ends a `while` loop. A test that leads here from another line gets a `Repeat` on its own line, so that a line
    /// hook does not see the last line of a body that was skipped.
    pub fn end_turn(&mut self, start: Target, level: Register, line: u32) {
        let end = self.here();
        self.repeat(start, level, line);
        let mut copies = FxHashMap::default();
        for pc in self.targets[start.0 as usize].expect("the loop has begun") as usize..end as usize
        {
            let (mut op, test_line) = (self.ops[pc], self.lines[pc]);
            if test_line != line && self.leads_to(op, end) && op.is_test() {
                let target = *copies.entry(test_line).or_insert_with(|| {
                    let target = self.target_here();
                    self.repeat(start, level, test_line);
                    target
                });
                *op.offset_mut().expect("it is a jump") = target.0;
                self.ops[pc] = op;
            }
        }
    }

    /// Whether a jump comes to an instruction, at once or by a few more jumps.
    fn leads_to(&self, mut op: Op, end: u32) -> bool {
        const LONGEST_CHAIN: usize = 100;
        for _ in 0..LONGEST_CHAIN {
            match op.offset_mut().and_then(|index| self.targets[*index as usize]) {
                Some(pc) if pc == end => return true,
                Some(pc)
                    if pc < end
                        && self.may_bypass(pc as usize)
                        && let next @ Op::Jump { .. } = self.ops[pc as usize] =>
                {
                    op = next
                }
                _ => break,
            }
        }
        false
    }

    /// Notes that the next instruction stands for a test of a literal.
    pub fn test_literal(&mut self) {
        self.literal_tests.push(self.here());
    }

    fn may_bypass(&self, pc: usize) -> bool {
        self.literal_tests.binary_search(&(pc as u32)).is_err()
    }

    /// The instructions and their lines, unless there are too many to jump over.
    pub fn finish(mut self) -> Option<(Vec<Op>, Vec<u32>)> {
        if self.ops.len().max(self.targets.len()) > Function::MAX_OPS {
            return None;
        }
        // Going backward, the instruction that a forward jump leads to is final already.
        for pc in (0..self.ops.len()).rev() {
            if self.lines[pc] == NEXT_LINE {
                self.lines[pc] = self.lines[pc + 1];
            }
            let mut op = self.ops[pc];
            let Some(&mut index) = op.offset_mut() else { continue };
            let mut target = self.targets[index as usize].expect("each target is placed") as usize;
            if target > pc && self.may_bypass(target) {
                let next = self.ops[target];
                match (op, next, next.target(target)) {
                    (Op::ForPrepare { .. }, ..) => {}
                    (_, Op::Jump { .. }, Some(further)) => target = further,
                    (Op::Jump { .. }, Op::Repeat { .. }, Some(start)) if start <= pc => {
                        (op, target) = (next, start)
                    }
                    _ => {}
                }
            }
            *op.offset_mut().expect("it is a jump") = target as i32 - pc as i32 - 1;
            self.ops[pc] = op;
        }
        self.ops.shrink_to_fit();
        self.lines.shrink_to_fit();
        Some((self.ops, self.lines))
    }
}
