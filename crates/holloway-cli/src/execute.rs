//! Runs a file, compiled or in the evaluator.

use holloway_backend::{Backend, BackendError, CodeId, ExitId, NativeHost, Options, Statistics};
use holloway_ir::eval::{self, Host, Outcome};
use holloway_ir::text::Module;
use holloway_ir::{Const, Descrs, Detail, Operand, Target};
use holloway_opt::Passes;

use crate::program::{self, Unit};

/// A file as machine code.
pub struct Compiled<'a> {
    descrs: &'a Descrs,
    backend: Backend,
    units: Vec<Unit>,
    codes: Vec<CodeId>,
}

impl<'a> Compiled<'a> {
    /// Optimises and compiles a root trace and its bridges.
    pub fn new(module: &'a Module, passes: Passes, options: Options) -> Result<Self, BackendError> {
        let (descrs, backend) = (&module.descrs, Backend::for_host(options)?);
        let units = program::units(module.trees().next().unwrap(), &module.descrs, passes);
        let codes =
            program::compile_all(&units, |trace, linkage| backend.compile(trace, descrs, linkage))?;
        Ok(Compiled { descrs, backend, units, codes })
    }

    /// Runs until a `finish`, or a guard that has no bridge.
    ///
    /// # Safety
    ///
    /// Every access and call that the file makes on these arguments must be valid.
    pub unsafe fn run(&self, args: &[u64]) -> Outcome {
        let mut delivered = Vec::new();
        // SAFETY: the caller vouches for the file, and the parser has checked its jumps and bridges.
        let (ExitId { code, at }, mut host) =
            unsafe { (self.backend.run(self.codes[0], args, &mut delivered), NativeHost::new()) };
        let trace = self.units[code.index()].trace();
        let typed = |(operand, word): (Operand, u64)| Const::new(trace.type_of(operand), word);
        let Detail::Exit(snapshot) = trace[at].detail else {
            return Outcome::Finish(
                trace.args(at).iter().copied().zip(delivered).map(typed).collect(),
            );
        };
        let exit = (snapshot, &trace.exit_plan(snapshot));
        let words = eval::recover(trace, self.descrs, &mut host, exit, &delivered);
        let values = trace.exit_values(snapshot).zip(words).map(typed).collect();
        Outcome::Guard { position: trace[snapshot].position, values }
    }

    /// Figures about the root and each compiled bridge.
    pub fn statistics(&self) -> impl Iterator<Item = Statistics> {
        self.codes.iter().map(|&code| self.backend.statistics(code))
    }
}

/// Runs a file as it is written, until a `finish`, or a guard that has no bridge.
///
/// `on_enter` is told of each trace that is entered: 0 is the root, and the bridges follow.
pub fn evaluate(
    module: &Module,
    host: &mut impl Host,
    args: &[u64],
    mut on_enter: impl FnMut(usize),
) -> Outcome {
    let (mut number, mut target, mut args) = (0_usize, Target::Entry, args.to_vec());
    loop {
        on_enter(number);
        let trace =
            number.checked_sub(1).map_or(&module.root, |bridge| &module.bridges[bridge].trace);
        let outcome = eval::enter(trace, target, &module.descrs, host, &args, &mut { u64::MAX });
        let values = match &outcome {
            Outcome::Jump(values) => {
                (number, target) = (0, trace.target);
                values
            }
            Outcome::Guard { position, values } => {
                let later =
                    module.bridges[number..].iter().position(|bridge| bridge.exit == *position);
                let Some(distance) = later else { return outcome };
                (number, target) = (number + distance + 1, Target::Entry);
                values
            }
            Outcome::Finish(_) | Outcome::OutOfFuel => return outcome,
        };
        args = values.iter().map(|value| value.bits()).collect();
    }
}
