//! Tests that are not constant: one way becomes a guard, and several become forks of the path.

use holloway_codewriter::{ObjectHint, Pc};
use holloway_ir::object::{CLASS_OFFSET, HEADER_OFFSET};
use holloway_ir::{Block, Class, Detail, Kind, Opcode, Type};
use smallvec::SmallVec;

use super::facts::Topic;
use super::path::Path;
use super::{At, Flow, Specialiser};
use crate::compile::Origin;
use crate::profile::{Keys, Outcomes};
use crate::recipes::{self, Cook};
use crate::tracked::Tracked;

/// The most paths that may fork in one guest instruction. After that they are joined, or go generic.
const MAX_FORKS: usize = 48;

/// One way out of a switch.
struct Way {
    target: Pc,
    cases: SmallVec<[i64; 4]>,
    /// Whether it is also for every key that no way lists.
    is_default: bool,
}

impl Specialiser<'_> {
    pub(super) fn outcomes(&self) -> Outcomes {
        self.jit.profile.borrow().outcomes(self.path.site())
    }

    pub(super) fn can_fork(&self, ways: usize) -> bool {
        self.fork_count + ways - 1 <= MAX_FORKS
    }

    /// Leaves a copy of the path to be walked later, in a block that the current one leads to.
    pub(super) fn fork(&mut self, block: Block) -> &mut Path {
        self.fork_count += 1;
        self.forks.push_mut(Path { block, ..self.path.clone() })
    }

    pub(super) fn pin(&mut self, block: Block, held: Tracked, bits: u64) {
        if let Some(value) = held.value {
            self.facts.learn(block, value, Topic::Equal, Tracked::constant(held.ty, bits));
        }
    }

    pub(super) fn guard_value(&mut self, held: Tracked, bits: u64) -> Tracked {
        let constant = Tracked::constant(held.ty, bits);
        self.guard(Opcode::GuardValue, &[held, constant]);
        self.pin(self.path.block, held, bits);
        constant
    }

    /// For a test of one of a few keys against constants: those that fail it, and those that pass.
    fn split(&self, test: Opcode, args: &[Tracked]) -> Option<[Keys; 2]> {
        let (key, constants) = args.split_first()?;
        let is_simple = key.ty.kind() == Kind::Int && constants.iter().all(Tracked::is_constant);
        let keys = is_simple.then(|| self.facts.keys(self.path.block, *key))??;
        let passes = |bits| {
            let args = [Tracked::constant(key.ty, bits), *args.last().expect("there is a key")];
            Tracked::fold(test, Type::WORD, &args[..=constants.len()]).0.bits != 0
        };
        Some([false, true].map(|way| keys.iter().filter(|&bits| passes(bits) == way).collect()))
    }

    /// The answer to a comparison, if it is known.
    fn decide(&self, test: Opcode, args: &[Tracked]) -> Option<bool> {
        if args.iter().all(Tracked::is_constant) {
            return Some(Tracked::fold(test, Type::WORD, args).0.bits != 0);
        }
        let [failing, passing] = self.split(test, args)?;
        (failing.is_empty() || passing.is_empty()).then_some(failing.is_empty())
    }

    pub(super) fn operation(&mut self, at: At, opcode: Opcode, ty: Type) -> Flow {
        let (args, count) = self.few_args(at);
        let (result, overflowed) = match &args[..count] {
            args if args.iter().all(Tracked::is_constant) => Tracked::fold(opcode, ty, args),
            args if opcode.class() == Class::Checked => return self.checked(at, opcode, args),
            &[condition, yes, no] if opcode == Opcode::Select && condition.is_constant() => {
                (if condition.bits != 0 { yes } else { no }, false)
            }
            &[base, step] if opcode == Opcode::PtrAdd => (self.advance(base, step), false),
            args => match opcode.is_comparison().then(|| self.decide(opcode, args)).flatten() {
                Some(holds) => (Tracked::constant(ty, holds.into()), false),
                None => (self.derive(opcode, ty, args), false),
            },
        };
        self.complete(at, result, overflowed)
    }

    fn complete(&mut self, at: At, result: Tracked, overflowed: bool) -> Flow {
        self.give(at, &[result]);
        self.path.top_mut().pc -= Pc::from(overflowed);
        if overflowed { self.jump(at) } else { Ok(()) }
    }

    /// The profile has an outcome only for an operation that has overflowed.
    fn checked(&mut self, at: At, opcode: Opcode, args: &[Tracked]) -> Flow {
        let ty = args[0].ty;
        if self.outcomes().keys.is_empty() || !self.can_fork(2) {
            let result = Tracked::unknown(ty, self.emit(opcode, Some(ty), args, Detail::None));
            self.guard(Opcode::GuardNoOverflow, &[]);
            return self.complete(at, result, false);
        }
        let (result, overflows) = recipes::overflowing(self, opcode, [args[0], args[1]]);
        let ([fits, overflowed], jit) = (self.branch_on(overflows, false), self.jit);
        let fork = self.fork(overflowed);
        fork.give(at, &[result]);
        fork.top_mut().pc -= 1;
        fork.goto(jit, at.code, at.insn.target.expect("it may overflow"));
        self.open(fits, &[]);
        self.complete(at, result, false)
    }

    /// Ends the block. Gives the blocks for a condition that is false, and true.
    fn branch_on(&mut self, mut condition: Tracked, likely: bool) -> [Block; 2] {
        let ways = [(); 2].map(|()| self.new_block(self.path.block));
        if !likely {
            condition = self.derive(Opcode::IntIsZero, Type::WORD, &[condition]);
        }
        let condition = condition.operand(&mut self.recorded.trace);
        let [first, second] = [likely, !likely].map(|way| (ways[usize::from(way)], &[][..]));
        self.recorded.trace.branch(condition, first, second);
        ways
    }

    pub(super) fn branch(&mut self, at: At, test: Opcode) -> Flow {
        let (args, count) = self.few_args(at);
        let args = &args[..count];
        if let Some(holds) = self.decide(test, args) {
            return self.take(at, holds);
        }
        let outcomes = self.outcomes();
        if outcomes.keys.is_empty() {
            return self.exit();
        }
        if outcomes.keys.only().is_none() && self.must_join(2) {
            return self.join_within();
        }
        let likely = outcomes.is_favourite(1);
        let condition = match test {
            Opcode::IntIsTrue => args[0],
            _ => self.derive(test, Type::WORD, args),
        };
        if outcomes.keys.only().is_some() {
            self.guard(if likely { Opcode::GuardTrue } else { Opcode::GuardFalse }, &[condition]);
        } else {
            let (ways, jit) = (self.branch_on(condition, likely), self.jit);
            let other = ways[usize::from(!likely)];
            self.learn_outcome(other, test, args, !likely);
            let target = at.insn.target.filter(|_| likely).unwrap_or(self.path.top().pc + 1);
            self.fork(other).goto(jit, at.code, target);
            self.open(ways[usize::from(likely)], &[]);
        }
        self.learn_outcome(self.path.block, test, args, likely);
        self.take(at, likely)
    }

    fn take(&mut self, at: At, holds: bool) -> Flow {
        if holds { self.goto(at, self.path.top().pc + 1) } else { self.jump(at) }
    }

    fn learn_outcome(&mut self, block: Block, test: Opcode, args: &[Tracked], holds: bool) {
        use Opcode::*;
        if let Some(ways) = self.split(test, args) {
            return self.facts.learn_keys(block, args[0], ways[usize::from(holds)]);
        }
        match (test, holds, args) {
            (IntEq, true, &[held, other]) | (IntNe, false, &[held, other])
                if other.is_constant() =>
            {
                self.pin(block, held, other.bits);
            }
            (IntIsZero, true, &[held]) | (IntIsTrue, false, &[held]) => self.pin(block, held, 0),
            _ => {}
        }
    }

    pub(super) fn switch(&mut self, at: At, table: u16) -> Flow {
        let (key, outcomes) = (self.arg(at, 0), self.outcomes());
        let otherwise = at.insn.target.expect("a switch has a default");
        let target = |case| at.code.case(table, case).unwrap_or(otherwise);
        if key.is_constant() {
            return self.goto(at, target(key.bits as i64));
        }
        let possible = self.facts.keys(self.path.block, key);
        let cases: Vec<i64> = match possible {
            Some(keys) => keys.iter().map(|key| key as i64).collect(),
            None => at.code.keys(table).collect(),
        };
        if possible.is_some() && cases.iter().all(|&case| target(case) == target(cases[0])) {
            return self.goto(at, target(cases[0]));
        }
        let mut ways: Vec<Way> = Vec::new();
        let is_listed = |key| key != Keys::OTHERS && cases.contains(&(key as i64));
        if possible.is_none() && !outcomes.keys.iter().all(is_listed) {
            ways.push(Way { target: otherwise, cases: SmallVec::new(), is_default: true });
        }
        // A key that never came is no news if its target has run.
        let seen = cases.iter().filter(|&&case| outcomes.keys.has(case as u64));
        for target in seen.map(|&case| target(case)) {
            if ways.iter().all(|way| way.target != target) {
                ways.push(Way { target, cases: SmallVec::new(), is_default: false });
            }
        }
        for way in &mut ways {
            way.cases.extend(cases.iter().copied().filter(|&case| target(case) == way.target));
        }
        ways.sort_by_key(|way| !way.cases.iter().any(|&case| outcomes.is_favourite(case as u64)));
        if ways.len() > 1 && self.must_join(ways.len()) {
            return self.join_within();
        }
        if !self.can_fork(ways.len().max(1)) {
            ways.truncate(1);
        }
        match &ways[..] {
            [] => return self.exit(),
            [Way { cases, is_default: false, .. }] if cases.len() == 1 => {
                self.guard_value(key, cases[0] as u64);
            }
            _ => self.fork_ways(at, key, &ways, (&cases, possible.is_some())),
        }
        self.goto(at, ways[0].target)
    }

    /// Goes on with the first way. Those of all the `cases` that no way lists lead to an exit.
    fn fork_ways(&mut self, at: At, key: Tracked, ways: &[Way], (cases, are_all): (&[i64], bool)) {
        let here = self.path.block;
        let blocks: Vec<Block> = ways.iter().map(|_| self.new_block(here)).collect();
        let listed = ways.iter().zip(&blocks);
        let mut edges: Vec<(i64, Block)> = listed
            .flat_map(|(way, &block)| way.cases.iter().map(move |&case| (case, block)))
            .collect();
        let default = ways.iter().position(|way| way.is_default).map(|way| blocks[way]);
        let is_covered = edges.len() == cases.len() && (are_all || default.is_some());
        let exit = (!is_covered).then(|| self.new_block(here));
        if let (Some(exit), Some(_)) = (exit, default) {
            let has_way = |case| ways.iter().any(|way| way.cases.contains(case));
            edges.extend(cases.iter().filter(|case| !has_way(case)).map(|&case| (case, exit)));
        }
        self.switch_on(key, &edges, default.or(exit).unwrap_or(blocks[blocks.len() - 1]));
        exit.into_iter().for_each(|exit| self.fill_with_exit(exit));
        for (position, (way, &block)) in ways.iter().zip(&blocks).enumerate() {
            match way.cases[..] {
                _ if way.is_default => {}
                [only] => self.pin(block, key, only as u64),
                _ => self.facts.learn_keys(
                    block,
                    key,
                    way.cases.iter().map(|&it| it as u64).collect(),
                ),
            }
            if position > 0 {
                let jit = self.jit;
                self.fork(block).goto(jit, at.code, way.target);
            }
        }
        self.open(blocks[0], &[]);
    }

    /// Ends the block with a `switch`.
    pub(super) fn switch_on(&mut self, key: Tracked, edges: &[(i64, Block)], otherwise: Block) {
        let cases = edges.iter().filter(|edge| edge.1 != otherwise);
        let (function, none) = (&mut self.recorded.trace, &[][..]);
        let key = key.operand(function);
        function.switch(key, cases.map(|&(case, to)| (case, (to, none))), (otherwise, none));
    }

    /// Gives the instruction a constant for each value that the profile expects: an inline cache. At a
    /// generic site, the other values go on as they are.
    pub(super) fn promote(&mut self, at: At, held: Tracked) -> Flow {
        if held.is_constant() || self.is_new(held) {
            self.give(at, &[held]);
            return Ok(());
        }
        let Some(values) = self.jit.profile.borrow().values(self.path.site()).cloned() else {
            return self.exit();
        };
        let (mut expected, mut is_generic) = (values.expected(), values.is_generic());
        if !self.can_fork(expected.len() + usize::from(is_generic).max(1)) && expected.len() > 1 {
            (expected, is_generic) = (SmallVec::new(), true);
        }
        if let Some(possible) = self.facts.keys(self.path.block, held) {
            expected.retain(|&mut bits| possible.has(bits));
        }
        let last = if is_generic { None } else { expected.pop() };
        if !is_generic && last.is_none() {
            return self.exit();
        }
        for bits in expected {
            let constant = Tracked::constant(held.ty, bits);
            self.recorded.premises.objects.extend((held.ty == Type::Ref).then_some(bits));
            let is_same = recipes::identical(self, held, constant);
            let [miss, hit] = self.branch_on(is_same, true);
            self.pin(hit, held, bits);
            self.fork(hit).give(at, &[constant]);
            self.open(miss, &[]);
        }
        let result = last.map_or(held, |bits| self.guard_value(held, bits));
        self.give(at, &[result]);
        Ok(())
    }

    /// A `Frozen` that the profile has seen may be gone. Only one that is green in this call is known to
    /// be there still, so any other stays a variable.
    pub(super) fn promote_frozen(&mut self, at: At) -> Flow {
        let [mut address, identity] = [0, 1].map(|position| self.arg(at, position));
        let Origin::Place(place, _) = self.recorded.origin else { unreachable!("it is a root") };
        let seen = self.jit.profile.borrow().values(self.path.site()).cloned();
        let green = seen.filter(|seen| seen.counted.len() == 1).and_then(|seen| {
            let place = &self.jit.places.borrow()[place];
            place.convention.portal.frozen(&place.key).find(|frozen| frozen.1 == seen.counted[0].0)
        });
        if let (Some(_), Some(green)) = (address.value, green) {
            self.guard_value(identity, green.1);
            address = self.guard_value(address, green.0);
        }
        self.give(at, &[address]);
        Ok(())
    }

    pub(super) fn object_hint(&mut self, at: At, hint: ObjectHint) -> Flow {
        let object = self.arg(at, 0);
        let result = match hint {
            ObjectHint::PromoteHeader | ObjectHint::PromoteClass => {
                let is_class = hint == ObjectHint::PromoteClass;
                let word =
                    self.fixed_word(object, if is_class { CLASS_OFFSET } else { HEADER_OFFSET });
                return self.promote(at, word);
            }
            ObjectHint::AssumeClass => {
                let class = self.arg(at, 1);
                if class.is_constant() && !object.is_constant() {
                    self.emit(Opcode::AssumeClass, None, &[object, class], Detail::None);
                    self.learn_word(object, CLASS_OFFSET, class);
                }
                object
            }
            ObjectHint::Sample => object,
            ObjectHint::HasKnownClass => {
                Tracked::word(self.known_word(object, CLASS_OFFSET).is_some().into())
            }
            ObjectHint::GuardSubclass => Tracked::word(0),
        };
        self.give(at, &[result]);
        Ok(())
    }
}
