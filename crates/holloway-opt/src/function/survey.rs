//! Looks through a loop of the source before it is replayed: for what it does to private objects and to
//! memory, for pure operations to hoist, and for what peeling would gain.

use holloway_ir::{Block, Class, Detail, LoopId, Opcode, Operand, Purity, Regions, Type, Value};

use super::Round;
use super::walk::Walk;
use crate::Pass;
use crate::location::{Location, allocation_of, memory_descr, with_constant};
use crate::mapping::{Operands, body};
use crate::simplify::{Circuit, call_descr};
use crate::sweep::reads_header;

/// How many operations a peeled loop may have.
const MAX_PEELED: usize = 400;
/// How many of them each one that it loses pays for.
const PEELED_PER_GAIN: usize = 24;
/// How many times larger than it turns out a loop may look in the first round.
const CLUTTER: usize = 8;
/// Through how many constant steps a pointer is followed back to its object.
const MAX_STEPS: usize = 3;

impl<'s> Walk<'s, '_> {
    fn blocks(&self, id: LoopId) -> impl Iterator<Item = Block> + use<'s> {
        self.cfg.order()[self.cfg[id].range.clone()].iter().copied()
    }

    fn operations(&self, id: LoopId) -> impl Iterator<Item = Value> + use<'s> {
        let source = self.source;
        self.blocks(id).flat_map(|block| body(source, block))
    }

    pub fn is_outside(&self, id: LoopId, operand: Operand) -> bool {
        let is_before =
            |value: Value| (self.loops.homes[value.index()] as usize) < self.cfg[id].range.start;
        self.aliases.root(operand).value().is_none_or(is_before)
    }

    /// The image of an operand, if it is defined before a loop.
    fn outside(&mut self, id: LoopId, operand: Operand) -> Option<Operand> {
        let root = self.aliases.root(operand);
        self.is_outside(id, root).then(|| self.replay.operand(&mut self.builder, root))
    }

    fn address(&mut self, id: LoopId, access: Value) -> Option<[Operand; 2]> {
        let args = self.source.args(access);
        Some([self.outside(id, args[0])?, self.outside(id, args[1])?])
    }

    #[inline]
    fn is_invariant(&self, id: LoopId, operand: Operand) -> bool {
        let is_marked = |value: Value| self.loops.invariant_in[value.index()] == self.loops.surveys;
        self.is_outside(id, operand) || self.aliases.root(operand).value().is_some_and(is_marked)
    }

    fn has_invariant_operands(&self, id: LoopId, at: Value) -> bool {
        self.source.args(at).iter().all(|&arg| self.is_invariant(id, arg))
    }

    /// Whether a block is on the way to the last back edge of the innermost loop that it is in.
    fn is_on_every_round(&self, block: Block) -> bool {
        let header = self.cfg[self.cfg.loop_of(block).expect("it is in a loop")].header;
        let latch = self.cfg.predecessors(header).last().expect("a header has a back edge");
        self.cfg.dominates(block, latch.block)
    }

    /// Ends the privacy of the objects that a loop may do more with than load and store at fixed places.
    pub fn survey_objects(&mut self, id: LoopId, circuit: &mut Circuit) {
        let source = self.source;
        for block in self.blocks(id) {
            for at in body(self.source, block) {
                let (op, args) = (source[at], source.args(at));
                let address =
                    matches!(op.opcode, Opcode::Load | Opcode::Store).then(|| self.address(id, at));
                let leaked = match (op.opcode, address.flatten().filter(|it| it[1].is_constant())) {
                    _ if op.deferred => args,
                    (Opcode::Load, Some([base, _])) if op.ty == Some(Type::Ref) => {
                        self.has_more |= self.builder.foresee_reference(base);
                        &[]
                    }
                    (Opcode::Store, Some(address)) => {
                        self.builder.foresee_store(
                            circuit,
                            memory_descr(source, at),
                            address,
                            source.type_of(args[2]),
                        );
                        &args[2..]
                    }
                    (Opcode::Load, Some(_)) | (Opcode::GuardNonnull, _) => &[],
                    (Opcode::PtrAdd, _) if self.stem(id, at.into()).is_some() => &[],
                    (opcode, _) if opcode.is_comparison() || reads_header(opcode) => &[],
                    _ => args,
                };
                leaked.iter().for_each(|&arg| self.leak(id, arg));
            }
            for edge in source.edges(block).iter().filter(|edge| self.cfg.is_in_loop(edge.to, id)) {
                for (param, &arg) in source.params(edge.to).zip(source.edge_args(block, edge)) {
                    if !self.aliases.is_trivial(param) {
                        self.leak(id, arg);
                    }
                }
            }
        }
    }

    /// The value from before a loop that an operand is, or is a few constant steps from.
    fn stem(&self, id: LoopId, operand: Operand) -> Option<Operand> {
        let base = |&pointer: &Operand| match with_constant(self.source, pointer)? {
            (Opcode::PtrAdd, base, _) => Some(base),
            _ => None,
        };
        let mut bases = std::iter::successors(Some(operand), base).take(1 + MAX_STEPS);
        bases.find(|&it| self.is_outside(id, it))
    }

    fn leak(&mut self, id: LoopId, operand: Operand) {
        if !operand.is_constant()
            && let Some(image) = self.stem(id, operand).and_then(|it| self.outside(id, it))
        {
            self.builder.escape(image);
        }
    }

    /// Forgets what a loop may change, and hoists its invariant pure operations.
    pub fn survey_effects(&mut self, id: LoopId) {
        let (source, context, now) = (self.source, self.builder.context, self.builder.now());
        let mut collects = false;
        for at in self.operations(id) {
            let op = source[at];
            match op.opcode.class() {
                Class::Store if self.builder.remembers() => self.foresee_write(id, at),
                Class::Call => {
                    let effects = &call_descr(source, context.descrs, at).effects;
                    collects |= effects.can_collect;
                    self.builder.suffer(now, effects);
                }
                class @ (Class::Allocate | Class::Effect) => {
                    collects |= class == Class::Allocate;
                    self.builder.suffer_effect(now, op);
                }
                _ => {}
            }
        }
        if context.runs(Pass::Hoist) && context.runs(Pass::Cse) {
            self.hoist(id, collects);
        }
    }

    fn foresee_write(&mut self, id: LoopId, store: Value) {
        let (source, descrs) = (self.source, self.builder.context.descrs);
        // No address that is known before a loop lies in an object that it makes.
        if allocation_of(source, source.args(store)[0])
            .is_some_and(|it| !self.is_outside(id, it.into()))
        {
            return;
        }
        let location = match self.address(id, store) {
            Some([base, _]) if self.builder.is_private(base) => return,
            Some([base, index]) => {
                Location::new(&self.builder.out, &descrs[memory_descr(source, store)], base, index)
            }
            None => Location::of_access(source, descrs, store).detached(),
        };
        self.builder.forget(&location);
    }

    /// Computes the invariant pure operations here, where the loop will find them.
    fn hoist(&mut self, id: LoopId, collects: bool) {
        let source = self.source;
        self.loops.surveys += 1;
        for block in self.blocks(id) {
            if source.is_cold(block) || !self.is_on_every_round(block) {
                continue;
            }
            for at in body(self.source, block) {
                let op = source[at];
                // A pointer that is made before its bounds are checked must not meet the collector.
                let is_movable = op.opcode.class() == Class::Pure
                    && !op.deferred
                    && !(collects && (op.ty == Some(Type::Ref) || op.opcode == Opcode::PtrToInt));
                if is_movable && self.has_invariant_operands(id, at) {
                    self.loops.invariant_in[at.index()] = self.loops.surveys;
                    if !self.is_offset(id, at.into()) {
                        self.compute_ahead(id, at);
                    }
                }
            }
        }
    }

    /// Whether an operand adds a constant, in the loop, to a value from outside it. That folds into an
    /// address or an exit, so it is hoisted only along with an operation that uses it.
    fn is_offset(&self, id: LoopId, operand: Operand) -> bool {
        matches!(with_constant(self.source, operand), Some((Opcode::IntAdd | Opcode::PtrAdd, base, _))
            if self.is_outside(id, base) && !self.is_outside(id, operand))
    }

    fn compute_ahead(&mut self, id: LoopId, at: Value) {
        let (op, mut args) = (self.source[at], Operands::new());
        for &arg in self.source.args(at) {
            let arg = self.aliases.root(arg);
            if let Some(offset) = arg.value().filter(|_| self.is_offset(id, arg)) {
                self.compute_ahead(id, offset);
            }
            args.push(self.replay.operand(&mut self.builder, arg));
        }
        let image =
            self.builder.pure(op.opcode, op.ty.expect("a pure operation has a value"), &args);
        self.replay.bind(at, image);
    }

    /// Whether a first iteration would settle enough of the guards, loads, calls and allocations of a loop.
    pub fn is_worth_peeling(&mut self, id: LoopId) -> bool {
        let (source, descrs) = (self.source, self.builder.context.descrs);
        let clutter = if self.round == Round::First { CLUTTER } else { 1 };
        let size: usize = self.blocks(id).map(|block| source.block_values(block).len()).sum();
        if size > MAX_PEELED * clutter {
            return false;
        }
        let mut written = Regions::NONE;
        for at in self.operations(id) {
            match (source[at].opcode.class(), source[at].detail) {
                (Class::Store | Class::Effect, Detail::Memory(id)) => {
                    written.insert(descrs[id].class)
                }
                (Class::Call, Detail::Call(id)) => written.extend(&descrs[id].effects.writes),
                _ => {}
            }
        }
        self.loops.surveys += 1;
        let mut gain = 0;
        for param in source.params(self.cfg[id].header).filter(|&it| !self.aliases.is_trivial(it)) {
            gain += 4 * usize::from(self.is_always_new(id, param));
            if self.next_values(id, param).all(|(_, next)| self.is_outside(id, next)) {
                self.loops.invariant_in[param.index()] = self.loops.surveys;
            }
        }
        for block in self.blocks(id) {
            if !self.is_on_every_round(block) {
                continue;
            }
            for at in body(self.source, block) {
                let saved = match (source[at].opcode.class(), source[at].detail) {
                    _ if source.args(at).is_empty() || !self.has_invariant_operands(id, at) => {
                        continue;
                    }
                    (Class::Pure, _) => 0,
                    (Class::Checked | Class::Guard, _) => 1,
                    (Class::Load, Detail::Memory(id))
                        if descrs[id].is_immutable
                            || !descrs.touches(&written, descrs[id].class) =>
                    {
                        1
                    }
                    (Class::Call, Detail::Call(id))
                        if descrs[id].effects.purity != Purity::Impure =>
                    {
                        8
                    }
                    _ => continue,
                };
                gain += saved;
                self.loops.invariant_in[at.index()] = self.loops.surveys;
            }
            let last = source.terminator(block);
            gain += usize::from(source.edges(block).len() > 1 && self.settles_test(id, last));
        }
        gain * PEELED_PER_GAIN * clutter >= size
    }

    /// Whether a `branch` or `switch` tests a parameter that every back edge gives a constant.
    fn settles_test(&self, id: LoopId, last: Value) -> bool {
        let tested = self.aliases.root(self.source.args(last)[0]);
        let inputs = tested.value().map_or(&[][..], |tested| self.source.args(tested));
        let is_inside = |&operand: &Operand| !self.is_outside(id, operand);
        self.is_invariant(id, tested)
            && is_inside(&tested)
            && (inputs.is_empty() || inputs.iter().any(is_inside))
    }
}
