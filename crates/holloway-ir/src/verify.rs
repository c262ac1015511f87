//! The rules that every trace obeys. The optimiser and the back end rely on them.

use crate::{
    Abi, CallDescr, Class, Descrs, Detail, Kind, Opcode, Operand, Param, Returns, Scalar,
    SnapshotId, Target, Trace, Type, Value,
};

/// A broken rule.
#[derive(Debug, thiserror::Error)]
#[error("{message}")]
pub struct VerifyError {
    /// The operation at fault.
    pub at: Value,
    /// What is wrong with it.
    pub message: String,
}

type Check = Result<(), String>;

macro_rules! require {
    ($condition:expr, $($message:tt)*) => {
        let holds: bool = $condition;
        if !holds {
            return Err(format!($($message)*));
        }
    };
}

/// Checks a trace. A jump to another trace is left to [`verify_jump`].
pub fn verify(trace: &Trace, descrs: &Descrs) -> Result<(), VerifyError> {
    let mut verifier = Verifier { trace, descrs, at: Value::at(0), label: None };
    for at in trace.values() {
        verifier.at = at;
        verifier.operation().map_err(|message| blame(trace, at, message))?;
    }
    match trace.last().map(|last| trace[last].opcode) {
        Some(Opcode::Jump) if trace.target == Target::Own => verify_jump(trace, trace),
        Some(Opcode::Jump | Opcode::Finish) => Ok(()),
        _ => Err(VerifyError {
            at: verifier.at,
            message: "a trace must end with jump or finish".into(),
        }),
    }
}

/// Checks that the jump that ends `trace` passes what `destination` takes.
pub fn verify_jump(trace: &Trace, destination: &Trace) -> Result<(), VerifyError> {
    let jump = trace.last().expect("the trace ends with a jump");
    let check = || {
        require!(
            trace.target != Target::Label || destination.label().is_some(),
            "the destination has no label"
        );
        let receivers = destination.receivers(trace.target);
        passes(trace, trace.args(jump), receivers.iter().map(|&to| destination.type_of(to.into())))
    };
    check().map_err(|message| blame(trace, jump, message))
}

fn blame(trace: &Trace, at: Value, message: String) -> VerifyError {
    VerifyError { at, message: format!("{}: {message}", trace[at].opcode.name()) }
}

fn passes(trace: &Trace, args: &[Operand], wanted: impl ExactSizeIterator<Item = Type>) -> Check {
    require!(args.len() == wanted.len(), "expected {} values, found {}", wanted.len(), args.len());
    for (position, (&arg, wanted)) in (1..).zip(args.iter().zip(wanted)) {
        let found = trace.type_of(arg);
        require!(found == wanted, "value {position} is {found}, but {wanted} is expected");
    }
    Ok(())
}

struct Verifier<'a> {
    trace: &'a Trace,
    descrs: &'a Descrs,
    at: Value,
    label: Option<Value>,
}

impl Verifier<'_> {
    fn operation(&mut self) -> Check {
        let op = self.trace[self.at];
        let class = op.opcode.class();
        require!(
            !op.deferred || op.opcode.can_be_deferred(),
            "only pure operations, allocations, stores and copies can be deferred"
        );
        let shared = self.operands()?;
        self.result(shared)?;
        self.position()?;
        match (class, op.detail) {
            (Class::Load | Class::Store, Detail::Memory(id)) => {
                let (scalar, ty) = (self.descrs[id].scalar, op.ty.or(shared));
                let ty = ty.expect("an access has a result or a stored value");
                require!(scalar.fits(ty), "{ty} does not fit the descriptor's {}", scalar.name());
            }
            (_, detail) if matches!(op.opcode, Opcode::CopyItems | Opcode::BarrierArray) => {
                require!(matches!(detail, Detail::Memory(_)), "expected a memory descriptor");
            }
            (Class::Allocate, detail) if op.opcode != Opcode::MallocNursery => {
                let Detail::New(id) = detail else {
                    return Err("expected an object descriptor".into());
                };
                let is_array = self.descrs[id].items.is_some();
                require!(
                    op.opcode == Opcode::MallocGc || is_array == (op.opcode != Opcode::New),
                    "the descriptor is {} array's",
                    if is_array { "an" } else { "no" }
                );
            }
            (Class::Call, Detail::Call(id)) => self.call(&self.descrs[id], shared)?,
            (Class::Guard, Detail::Exit(id)) => self.snapshot(id)?,
            (Class::Control, Detail::Exit(id)) if op.opcode == Opcode::Jump => {
                require!(self.trace.speculative, "only a speculative trace's jump has a snapshot");
                self.snapshot(id)?;
            }
            (Class::Load | Class::Store, _) => return Err("expected a memory descriptor".into()),
            (Class::Call, _) => return Err("expected a call descriptor".into()),
            (Class::Guard, _) => return Err("expected the values of its exit, in [ ]".into()),
            (_, detail) => {
                require!(detail == Detail::None, "takes no descriptor or exit");
            }
        }
        if op.opcode == Opcode::Label {
            require!(self.label.is_none(), "a trace has at most one label");
            let outputs = self.trace.outputs(self.at).map(|to| self.trace.type_of(to.into()));
            passes(self.trace, self.trace.args(self.at), outputs)?;
            self.label = Some(self.at);
        }
        Ok(())
    }

    fn visible(&self, value: Value) -> Check {
        require!(value < self.at, "uses a value before its definition");
        require!(Some(value) > self.label, "uses a value that was not passed through the label");
        Ok(())
    }

    fn usable(&self, operand: Operand, may_be_deferred: bool) -> Check {
        let Some(value) = operand.value() else { return Ok(()) };
        self.visible(value)?;
        require!(self.trace[value].ty.is_some(), "uses an operation that has no value");
        require!(may_be_deferred || !self.trace[value].deferred, "uses a deferred value");
        Ok(())
    }

    /// Checks the operands, and gives the operand type.
    fn operands(&self) -> Result<Option<Type>, String> {
        let (op, args) = (self.trace[self.at], self.trace.args(self.at));
        let params = op.opcode.info().params;
        let fixed = params.strip_suffix(&[Param::Rest]).unwrap_or(params).len();
        require!(
            args.len() == fixed || (args.len() > fixed && fixed < params.len()),
            "expected {fixed} operands, found {}",
            args.len()
        );
        args.iter().try_for_each(|&arg| self.usable(arg, op.deferred))?;
        let mut shared = None;
        for (position, (&param, &arg)) in (1..).zip(params.iter().zip(args)) {
            let ty = self.trace.type_of(arg);
            require!(param.admits(ty), "operand {position} cannot be {ty}");
            if param.is_shared() {
                let first = *shared.get_or_insert(ty);
                require!(ty == first, "operand {position} is {ty}, but {first} is expected");
            }
        }
        let last = args.last().and_then(|&arg| self.trace.constant(arg));
        match op.opcode {
            Opcode::IntSignext => {
                let size = i64::from(self.trace.type_of(args[0]).bits() / 8);
                let valid = last.is_some_and(|bytes| (1..=size).contains(&bytes.signed()));
                require!(valid, "the count of bytes must be a constant from 1 to {size}");
            }
            Opcode::ThreadLocalGet => {
                let valid = last.is_some_and(|offset| i32::try_from(offset.signed()).is_ok());
                require!(valid, "the offset must be a constant of 32 bits");
            }
            Opcode::MallocNursery | Opcode::LoadFromGcTable => {
                require!(last.is_some(), "the operand must be a constant");
            }
            _ => {}
        }
        Ok(shared)
    }

    fn result(&self, shared: Option<Type>) -> Check {
        let op = self.trace[self.at];
        let returns = op.opcode.info().returns;
        let Some(ty) = op.ty else {
            require!(returns == Returns::Nothing, "its result needs a name");
            return Ok(());
        };
        let valid = match returns {
            Returns::Nothing => return Err("has no result".into()),
            Returns::Same => Some(ty) == shared,
            Returns::Either(kind) => ty.kind() == kind,
            Returns::Recast(kind) => ty.kind() == kind && Some(ty.bits()) == shared.map(Type::bits),
            Returns::Is(exact) => ty == exact,
            Returns::Free => true,
        };
        require!(valid, "the result cannot be {ty}");
        Ok(())
    }

    /// Checks the operations that must stand in a certain place.
    fn position(&self) -> Check {
        let trace = self.trace;
        let mut earlier = (0..self.at.index()).rev().map(|index| trace[Value::at(index)]);
        match trace[self.at].opcode {
            Opcode::Input => {
                let first = earlier.next().is_none_or(|op| op.opcode == Opcode::Input);
                require!(first, "inputs come first");
            }
            Opcode::Output => {
                let delivered = earlier.next().is_some_and(|op| {
                    matches!(op.opcode, Opcode::Label | Opcode::Output)
                        || op.opcode.class() == Class::Call
                });
                require!(delivered, "must follow a label or a call");
            }
            Opcode::GuardNoOverflow | Opcode::GuardOverflow => {
                let tested = earlier.find(|op| !op.deferred);
                let checked = tested.is_some_and(|op| op.opcode.class() == Class::Checked);
                require!(checked, "must directly follow an operation that checks for overflow");
            }
            Opcode::GuardNoException | Opcode::GuardException => {
                let tested = earlier.find(|op| {
                    !op.deferred && !matches!(op.opcode, Opcode::Output | Opcode::GuardNotForced)
                });
                let call = tested.is_some_and(|op| op.opcode.class() == Class::Call);
                require!(call, "must directly follow a call");
            }
            Opcode::Jump | Opcode::Finish => {
                require!(Some(self.at) == trace.last(), "must be the last operation");
            }
            _ => {}
        }
        Ok(())
    }

    fn call(&self, descr: &CallDescr, shared: Option<Type>) -> Check {
        let (trace, opcode) = (self.trace, self.trace[self.at].opcode);
        let args = &trace.args(self.at)[opcode.info().params.len() - 1..];
        let types =
            |values: &[Operand]| values.iter().map(|&v| trace.type_of(v)).collect::<Vec<_>>();
        fit("argument", &types(args), &descr.params)?;
        let outputs = types(&trace.outputs(self.at).map(Operand::from).collect::<Vec<_>>());
        fit("result", &outputs, &descr.outputs().collect::<Vec<_>>())?;
        require!(
            matches!(descr.abi, Abi::Packed | Abi::Compiled)
                || (descr.results.len() <= 1 && !descr.effects.can_panic),
            "a C function has at most one result and cannot panic"
        );
        require!(
            descr.abi != Abi::Compiled
                || (opcode == Opcode::Call && trace.args(self.at)[0].is_constant()),
            "compiled code is called by its number, and without a condition"
        );
        match opcode {
            Opcode::CondCall => {
                require!(outputs.is_empty(), "the function must return nothing");
            }
            Opcode::CondCallValue => {
                let tested = shared.filter(|ty| ty.kind() != Kind::Float);
                require!(
                    tested.is_some_and(|ty| outputs == [ty]),
                    "the one result must be an integer or a reference, like the first operand"
                );
            }
            _ => {}
        }
        let mut later = trace.values().skip(self.at.index() + 1 + outputs.len());
        let counts =
            |&next: &Value| !trace[next].deferred && trace[next].opcode != Opcode::GuardNotForced;
        let guarded = later.find(counts).is_some_and(|next| {
            matches!(trace[next].opcode, Opcode::GuardNoException | Opcode::GuardException)
        });
        require!(
            guarded || !descr.effects.can_panic,
            "may panic, so guard_no_exception must follow"
        );
        Ok(())
    }

    fn snapshot(&self, id: SnapshotId) -> Check {
        self.trace.exit_values(id).try_for_each(|operand| self.usable(operand, true))?;
        for store in self.trace.pending_stores(id) {
            self.visible(store)?;
            let op = self.trace[store];
            require!(op.deferred && op.ty.is_none(), "can only make deferred stores");
        }
        Ok(())
    }
}

fn fit(what: &str, types: &[Type], scalars: &[Scalar]) -> Check {
    require!(
        types.len() == scalars.len(),
        "expected {} {what}s, found {}",
        scalars.len(),
        types.len()
    );
    for (position, (&ty, scalar)) in (1..).zip(types.iter().zip(scalars)) {
        require!(scalar.fits(ty), "{what} {position} is {ty}, but {} is expected", scalar.name());
    }
    Ok(())
}
