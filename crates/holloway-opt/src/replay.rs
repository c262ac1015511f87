//! Feeds the operations of one trace to a [`Builder`].

use holloway_ir::{Class, Detail, Opcode, Operand, SnapshotId, Trace, Value};

use crate::location::memory_descr;
use crate::mapping::{Mapping, Operands, exit_of, with_groups};
use crate::simplify::{Builder, Flow};

/// What becomes of a guard.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Guards {
    /// It leaves by its own exit.
    Check,
    /// It leaves by this exit of the new trace.
    Divert(SnapshotId),
    /// It is known to pass, so it only adds to the facts.
    Assume,
}

/// The guard that tests how a checked operation or a call went, if there is one.
pub(crate) fn guard_after(trace: &Trace, at: Value) -> Option<Value> {
    use Opcode::*;
    let mut later = (at.index() + 1..trace.len()).map(Value::at);
    let next = later.find(|&next| {
        !trace[next].deferred && !matches!(trace[next].opcode, Output | GuardNotForced)
    })?;
    let tests = matches!(
        trace[next].opcode,
        GuardNoOverflow | GuardOverflow | GuardNoException | GuardException
    );
    tests.then_some(next)
}

/// One pass over some or all of a trace's operations.
pub(crate) struct Replay<'s> {
    source: &'s Trace,
    pub mapping: Mapping<'s>,
}

impl<'s> Replay<'s> {
    pub fn new(source: &'s Trace) -> Self {
        Replay { source, mapping: Mapping::new(source) }
    }

    /// A replay in which the source's inputs are `args`.
    pub fn with_inputs(source: &'s Trace, args: &[Operand]) -> Self {
        let mut replay = Replay::new(source);
        replay.bind_all(source.inputs(), args);
        replay
    }

    pub fn bind(&mut self, value: Value, image: Operand) {
        self.mapping.bind(value, image);
    }

    pub fn bind_all(&mut self, values: impl IntoIterator<Item = Value>, images: &[Operand]) {
        values.into_iter().zip(images).for_each(|(value, &image)| self.bind(value, image));
    }

    pub fn is_bound(&self, value: Value) -> bool {
        self.mapping.image(value).is_some()
    }

    /// The simplest form of an operand of the source.
    #[inline(always)]
    pub fn operand(&self, builder: &mut Builder, operand: impl Into<Operand>) -> Operand {
        let image = self.mapping.operand(&mut builder.out, operand.into());
        builder.facts.resolve(image)
    }

    pub fn args(&self, builder: &mut Builder, at: Value) -> Operands {
        self.source.args(at).iter().map(|&arg| self.operand(builder, arg)).collect()
    }

    /// Copies the snapshot of a guard or a jump.
    pub fn exit(&mut self, builder: &mut Builder, at: Value) -> SnapshotId {
        let (exit, Builder { out, facts, .. }) = (exit_of(self.source, at), builder);
        let copy = self.mapping.snapshot(out, exit, |operand| facts.resolve(operand));
        let groups = self.mapping.groups(out, exit);
        with_groups(out, copy, &groups)
    }

    /// Replays everything before `end`.
    pub fn run(&mut self, builder: &mut Builder, end: Value, guards: Guards) -> Flow {
        (0..end.index()).try_for_each(|at| self.step(builder, Value::at(at), guards))
    }

    /// Replays a pure or checked operation, or a load, for its value alone.
    pub fn compute(&mut self, builder: &mut Builder, at: Value) {
        let args = self.args(builder, at);
        builder.out.provenance = self.source[at].provenance;
        self.compute_from(builder, at, &args);
    }

    #[inline]
    fn compute_from(&mut self, builder: &mut Builder, at: Value, args: &[Operand]) {
        let op = self.source[at];
        let ty = op.ty.expect("the operation has a value");
        let image = match op.opcode {
            Opcode::Load => builder.load(memory_descr(self.source, at), ty, args[0], args[1]),
            opcode => builder.pure(opcode.unchecked().unwrap_or(opcode), ty, args),
        };
        self.bind(at, image);
    }

    /// Replays one operation. Inputs must be bound, and labels and jumps are the caller's business.
    pub fn step(&mut self, builder: &mut Builder, at: Value, guards: Guards) -> Flow {
        // Nearly every list of operands is short, and building a vector for each would be felt.
        let (operands, mut few) = (self.source.args(at), [at.into(); 3]);
        let Some(args) = few.get_mut(..operands.len()) else {
            let args = self.args(builder, at);
            return self.apply(builder, at, &args, guards);
        };
        for (arg, &operand) in args.iter_mut().zip(operands) {
            *arg = self.operand(builder, operand);
        }
        self.apply(builder, at, args, guards)
    }

    fn apply(
        &mut self,
        builder: &mut Builder,
        at: Value,
        args: &[Operand],
        guards: Guards,
    ) -> Flow {
        let (source, op) = (self.source, self.source[at]);
        builder.out.provenance = op.provenance;
        match (op.opcode.class(), op.detail) {
            _ if op.deferred => {
                let copy = builder.opaque(op, args);
                builder.out.set_deferred(copy, true);
                self.bind(at, copy.into());
            }
            (Class::Pure | Class::Load, _) => self.compute_from(builder, at, args),
            (Class::Checked, _) => match guard_after(source, at) {
                Some(_) if guards != Guards::Assume => {
                    self.bind(at, builder.checked(op.opcode, args[0], args[1]));
                }
                guard => {
                    self.compute_from(builder, at, args);
                    if guard.is_some_and(|guard| source[guard].opcode == Opcode::GuardNoOverflow) {
                        let result = self.operand(builder, at);
                        builder.learn_no_overflow(op.opcode, [args[0], args[1]], result);
                    }
                }
            },
            (Class::Guard, _) => match guards {
                Guards::Check => {
                    builder.check(op.opcode, args, |builder| self.exit(builder, at))?
                }
                Guards::Divert(exit) => builder.check(op.opcode, args, |_| exit)?,
                Guards::Assume => builder.learn_guard(op.opcode, args),
            },
            (Class::Store, _) => builder.store(memory_descr(source, at), args[0], args[1], args[2]),
            (Class::Call, Detail::Call(id)) => {
                let types = source.outputs(at).map(|output| source.type_of(output.into()));
                self.bind_all(source.outputs(at), &builder.call(op.opcode, id, args, types));
            }
            (Class::Call, _) => unreachable!("a verified call has a descriptor"),
            (Class::Allocate, Detail::New(id))
                if matches!(op.opcode, Opcode::New | Opcode::NewArray) =>
            {
                self.bind(at, builder.allocate(id, args.first().copied()).into());
            }
            (Class::Effect, Detail::Memory(id)) if op.opcode == Opcode::CopyItems => {
                builder.copy_items(id, args.try_into().expect("a copy has five operands"));
            }
            (Class::Allocate | Class::Effect, _) => self.bind(at, builder.effect(op, args).into()),
            (Class::Marker, _) => builder.marker(op.opcode, args),
            (Class::Control, _) => {
                let is_bound = matches!(op.opcode, Opcode::Input | Opcode::Output);
                assert!(is_bound, "{} cannot be replayed", op.opcode.name());
            }
        }
        Ok(())
    }

    /// Ends the new trace as the operation `end` ends its part of the source. A label becomes a jump.
    pub fn close(&mut self, builder: &mut Builder, end: Value) {
        let (op, args) = (self.source[end], self.args(builder, end));
        let detail = match op.detail {
            Detail::Exit(_) => Detail::Exit(self.exit(builder, end)),
            detail => detail,
        };
        let opcode = if op.opcode == Opcode::Label { Opcode::Jump } else { op.opcode };
        (builder.out.target, builder.out.provenance) = (self.source.target, op.provenance);
        builder.out.push(opcode, None, &args, detail);
    }
}
