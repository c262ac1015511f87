//! The rules that every trace and function obeys. The optimiser and the back end rely on them.

mod fault;
mod function;

use smallvec::SmallVec;

pub use fault::{Fault, Role, VerifyError};
pub(crate) use fault::{NO_TERMINATOR, not_dominated, used_early};
use function::{Place, verify_function};

use crate::{
    Abi, CallDescr, Class, Descrs, Detail, Kind, Opcode, Operand, Param, Returns, Scalar,
    SnapshotId, Target, Trace, Type, Value,
};

type Check = Result<(), Fault>;

macro_rules! require {
    ($condition:expr, $($message:tt)*) => {
        let holds: bool = $condition;
        if !holds {
            return Err(Fault::Other(format!($($message)*)));
        }
    };
}
use require;

/// Checks a trace or a function. A jump to another trace is left to [`verify_jump`].
pub fn verify(trace: &Trace, descrs: &Descrs) -> Result<(), VerifyError> {
    if trace.is_function() {
        return verify_function(trace, descrs);
    }
    let mut verifier = Verifier::new(trace, descrs);
    for at in trace.values() {
        verifier.at = at;
        verifier.operation().map_err(|fault| blame(trace, at, fault))?;
    }
    match trace.last().map(|last| trace[last].opcode) {
        Some(Opcode::Jump) if trace.target == Target::Own => verify_jump(trace, trace),
        Some(Opcode::Jump | Opcode::Finish) => Ok(()),
        _ => Err(VerifyError {
            at: verifier.at,
            opcode: None,
            block: None,
            fault: "a trace must end with jump or finish".into(),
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
        let wanted = receivers.iter().map(|&to| destination.type_of(to.into()));
        passes(trace, Role::Passed, trace.args(jump), wanted)
    };
    check().map_err(|fault| blame(trace, jump, fault))
}

fn blame(trace: &Trace, at: Value, fault: Fault) -> VerifyError {
    VerifyError { at, opcode: Some(trace[at].opcode), block: None, fault }
}

/// The fault of an operand at a position from 1.
fn wrong_type(
    trace: &Trace,
    (role, position): (Role, usize),
    operand: Operand,
    expected: Option<&'static str>,
) -> Fault {
    let (value, found) = (operand.value(), trace.type_of(operand));
    Fault::WrongType { role, position, value, found, expected }
}

fn passes(
    trace: &Trace,
    role: Role,
    args: &[Operand],
    wanted: impl ExactSizeIterator<Item = Type>,
) -> Check {
    require!(args.len() == wanted.len(), "expected {} values, found {}", wanted.len(), args.len());
    for (position, (&arg, wanted)) in (1..).zip(args.iter().zip(wanted)) {
        if trace.type_of(arg) != wanted {
            return Err(wrong_type(trace, (role, position), arg, Some(wanted.name())));
        }
    }
    Ok(())
}

struct Verifier<'a> {
    trace: &'a Trace,
    descrs: &'a Descrs,
    at: Value,
    label: Option<Value>,
    /// Only a function has one.
    place: Option<Place<'a>>,
}

impl<'a> Verifier<'a> {
    fn new(trace: &'a Trace, descrs: &'a Descrs) -> Self {
        Verifier { trace, descrs, at: Value::at(0), label: None, place: None }
    }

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
            passes(self.trace, Role::Passed, self.trace.args(self.at), outputs)?;
            self.label = Some(self.at);
        }
        Ok(())
    }

    fn visible(&self, value: Value) -> Check {
        if let Some(place) = &self.place {
            return place.sees(value, self.at);
        }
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
    fn operands(&self) -> Result<Option<Type>, Fault> {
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
            let wrong = |expected| wrong_type(self.trace, (Role::Operand, position), arg, expected);
            if !param.admits(ty) {
                return Err(wrong(None));
            }
            if param.is_shared() && ty != *shared.get_or_insert(ty) {
                return Err(wrong(shared.map(Type::name)));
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
                    matches!(op.opcode, Opcode::Label | Opcode::Block | Opcode::Output)
                        || op.opcode.class() == Class::Call
                });
                require!(delivered, "must follow a label, a call or the start of a block");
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
            Opcode::Label | Opcode::Jump if self.place.is_some() => {
                return Err("only a trace can have one".into());
            }
            Opcode::Block | Opcode::Goto | Opcode::Branch | Opcode::Switch
                if self.place.is_none() =>
            {
                return Err("only a function can have one".into());
            }
            opcode if opcode.is_terminator() => {
                let last = self.place.map_or(trace.last(), |it| Some(trace.terminator(it.block)));
                require!(Some(self.at) == last, "must be the last operation");
            }
            _ => {}
        }
        Ok(())
    }

    fn call(&self, descr: &CallDescr, shared: Option<Type>) -> Check {
        let (trace, opcode) = (self.trace, self.trace[self.at].opcode);
        let args = &trace.args(self.at)[opcode.info().params.len() - 1..];
        fit(trace, Role::Argument, args.iter().copied(), descr.params.iter().copied())?;
        let outputs = trace.outputs(self.at).map(Operand::from);
        fit(trace, Role::Result, outputs.clone(), descr.outputs())?;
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
                require!(outputs.len() == 0, "the function must return nothing");
            }
            Opcode::CondCallValue => {
                let tested = shared.filter(|ty| ty.kind() != Kind::Float);
                require!(
                    tested.is_some_and(|ty| outputs.clone().map(|it| trace.type_of(it)).eq([ty])),
                    "the one result must be an integer or a reference, like the first operand"
                );
            }
            _ => {}
        }
        let mut later = (self.at.index() + 1 + outputs.len()..trace.len()).map(Value::at);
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

fn fit(
    trace: &Trace,
    role: Role,
    operands: impl ExactSizeIterator<Item = Operand>,
    scalars: impl Iterator<Item = Scalar>,
) -> Check {
    let scalars: SmallVec<[Scalar; 16]> = scalars.collect();
    let (expected, found) = (scalars.len(), operands.len());
    require!(expected == found, "expected {expected} {}s, found {found}", role.noun());
    for (position, (operand, scalar)) in (1..).zip(operands.zip(scalars)) {
        if !scalar.fits(trace.type_of(operand)) {
            return Err(wrong_type(trace, (role, position), operand, Some(scalar.name())));
        }
    }
    Ok(())
}
