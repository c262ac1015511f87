//! Functions: short runs of any style, put together by branches, switches and loops.

use holloway_ir::Opcode::*;
use holloway_ir::{Block, Detail, Operand, SnapshotId, Trace, Type};

use super::{Generator, INDEX, INPUTS, ORDERINGS, Style, pick};

/// What can be used at some point.
#[derive(Clone)]
struct Visible {
    state: Vec<Operand>,
    values: Vec<Operand>,
    others: Vec<Operand>,
    caller: Option<SnapshotId>,
}

/// The blocks that leave the innermost loop and that repeat it. Both take the state, and one number.
#[derive(Clone, Copy)]
struct Targets {
    done: Block,
    latch: Block,
}

#[derive(Clone, Copy)]
struct Nest {
    style: Style,
    depth: u32,
    targets: Option<Targets>,
    /// Whether a loop may have two entries.
    is_wild: bool,
}

impl Generator<'_> {
    /// Fills a function whose entry is open.
    pub fn function(mut self, style: Style) -> Trace {
        let nest = Nest {
            style,
            depth: self.rng.u32(1..4),
            targets: None,
            is_wild: self.rng.u8(..6) == 0,
        };
        self.statements(nest);
        self.finish();
        self.trace
    }

    fn finish(&mut self) {
        let mut results = [Type::I64, Type::Ref].map(|ty| self.value(ty)).to_vec();
        results.extend(&self.state[self.rng.usize(..3)..]);
        self.trace.push(Finish, None, &results, Detail::None);
        self.trace.close();
    }

    fn visible(&self) -> Visible {
        let (state, values, others) =
            (self.state.clone(), self.values.clone(), self.others.clone());
        Visible { state, values, others, caller: self.caller }
    }

    /// Opens a block that has no parameters.
    fn resume(&mut self, block: Block, at: &Visible) {
        Visible {
            state: self.state,
            values: self.values,
            others: self.others,
            caller: self.caller,
        } = at.clone();
        let _ = self.trace.open(block, &[]);
    }

    /// Opens a block that takes the state and a number, and gives that.
    fn meet(&mut self, block: Block, dominator: &Visible) -> Operand {
        self.resume(block, dominator);
        self.state = INPUTS.map(|ty| self.trace.output(ty).into()).to_vec();
        self.values.extend(&self.state);
        self.trace.output(Type::I64).into()
    }

    fn passing(&self, number: Operand) -> Vec<Operand> {
        [&self.state[..], &[number]].concat()
    }

    /// Goes to a block with the state and a tag, which is most often a constant.
    fn leave(&mut self, to: Block) {
        let number = self.rng.i64(0..3);
        let tag =
            if self.rng.u8(..4) == 0 { self.condition() } else { self.int(Type::I64, number) };
        self.trace.goto((to, &self.passing(tag)));
    }

    fn condition(&mut self) -> Operand {
        let (a, b) = (self.value(Type::I64), self.operand(Type::I64));
        match self.rng.u8(..3) {
            0 => self.with(IntAnd, a, 3),
            _ => {
                let opcode = pick(self.rng, &ORDERINGS);
                self.push(opcode, Type::I64, &[a, b], Detail::None)
            }
        }
    }

    fn statements(&mut self, nest: Nest) {
        let inner = Nest { depth: nest.depth.saturating_sub(1), ..nest };
        for _ in 0..self.rng.u8(1..4) {
            match self.rng.u8(..if nest.depth == 0 { 5 } else { 12 }) {
                0..=3 => self.few(nest.style),
                4 => self.early_end(nest),
                5..=8 => {
                    let mut tested = self.condition();
                    for _ in 0..self.rng.u8(1..4) {
                        tested = self.choice(inner, tested);
                    }
                }
                _ => self.repetition(inner),
            }
        }
    }

    /// A branch to a block that fails, returns, or ends an iteration.
    fn early_end(&mut self, nest: Nest) {
        let (a, b) = (self.value(Type::I64), self.operand(Type::I64));
        let is_even = self.rng.bool();
        let tested = if is_even { self.condition() } else { self.binary(IntEq, a, b) };
        let ([end, rest], before) = ([(); 2].map(|()| self.trace.new_block()), self.visible());
        let [yes, no] = if is_even && self.rng.bool() { [rest, end] } else { [end, rest] };
        self.trace.branch(tested, (yes, &[]), (no, &[]));
        self.resume(end, &before);
        if self.rng.bool() {
            self.few(nest.style);
        }
        match (self.rng.u8(..5), nest.targets) {
            (0, _) => self.finish(),
            (1 | 2, Some(targets)) => self.leave(targets.done),
            (3, Some(targets)) => self.leave(targets.latch),
            _ => {
                self.guard(GuardAlwaysFails, &[]);
                self.trace.push(Finish, None, &[], Detail::None);
                self.trace.close();
            }
        }
        self.resume(rest, &before);
    }

    /// Arms that meet again. Gives the tag that they pass, or a test of it.
    fn choice(&mut self, nest: Nest, tested: Operand) -> Operand {
        let (join, before) = (self.trace.new_block(), self.visible());
        let arms: Vec<_> = (0..self.rng.u8(2..5)).map(|_| self.trace.new_block()).collect();
        let direct = self.passing(tested);
        let first = if self.rng.u8(..4) == 0 { (join, &direct[..]) } else { (arms[0], &[][..]) };
        if arms.len() == 2 && self.rng.u8(..4) > 0 {
            self.trace.branch(tested, first, (arms[1], &[]));
        } else {
            let cases = (0..).zip(arms[1..].iter().map(|&arm| (arm, &[][..])));
            self.trace.switch(tested, cases, first);
        }
        let makes_nodes = nest.style == Style::Objects && self.rng.u8(..3) == 0;
        for &arm in &arms[usize::from(first.0 == join)..] {
            self.resume(arm, &before);
            if self.rng.u8(..4) > 0 {
                let depth = nest.depth.min(self.rng.u32(..3));
                self.statements(Nest { depth, ..nest });
            }
            if makes_nodes {
                self.box_count();
            }
            self.leave(join);
        }
        let tag = self.meet(join, &before);
        self.values.push(tag);
        let args = [tag, self.int(Type::I64, 1)];
        if self.rng.bool() { tag } else { self.push(IntEq, Type::I64, &args, Detail::None) }
    }

    /// A loop that counts to a small limit.
    fn repetition(&mut self, nest: Nest) {
        let [header, body, latch, done] = [(); 4].map(|()| self.trace.new_block());
        let (start, limit) = (self.rng.i64(0..2), self.with(IntAnd, self.state[INDEX], 3));
        let (start, limit) = (self.int(Type::I64, start), self.with(IntAdd, limit, 1));
        let has_side_entry = nest.is_wild && self.rng.bool();
        let (tested, before) = (self.condition(), self.visible());
        let args = self.passing(start);
        if has_side_entry {
            self.trace.branch(tested, (header, &args), (body, &args));
        } else {
            self.trace.goto((header, &args));
        }
        let counter = self.meet(header, &before);
        self.values.push(counter);
        if self.rng.bool() {
            self.few(nest.style);
        }
        let (goes_on, args) = (self.binary(IntLt, counter, limit), self.passing(counter));
        self.trace.branch(goes_on, (body, &args), (done, &args));
        let dominator = if has_side_entry { before } else { self.visible() };
        let counter = self.meet(body, &dominator);
        let in_body = self.visible();
        self.statements(Nest { targets: Some(Targets { done, latch }), ..nest });
        self.leave(latch);
        self.meet(latch, &in_body);
        if nest.style == Style::Objects && self.rng.bool() {
            self.box_count();
        }
        let is_checked = self.rng.bool();
        let next = self.with(if is_checked { IntAddOvf } else { IntAdd }, counter, 1);
        if is_checked {
            self.guard(GuardNoOverflow, &[]);
        }
        self.trace.goto((header, &self.passing(next)));
        let tag = self.meet(done, &dominator);
        if self.rng.u8(..3) == 0 {
            self.choice(Nest { depth: 0, ..nest }, tag);
        }
    }
}
