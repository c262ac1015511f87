//! Calls that the machine makes, but does not follow.

use holloway_codewriter::reflect::Shim;
use holloway_codewriter::{FunctionId, Residual};
use holloway_ir::eval::{Host, Panicked};
use holloway_ir::{Abi, CallDescr, CallId, Detail, Opcode, Purity, Scalar, Type};
use smallvec::{SmallVec, smallvec};

use super::{Frame, Machine, Operands, Tracked, host};
use crate::abort::Abort;
use crate::exposed::{self, Reach};
use crate::jit::Jit;
use crate::log::Activity;
use crate::recipes;

/// Calls the first of `args` with the rest, and gives its results as constants.
pub(crate) fn perform(jit: &Jit, id: CallId, args: &[Tracked]) -> Result<Operands, Panicked> {
    let writer = jit.writer.borrow();
    let descr = &writer.descrs[id];
    let mut results = blank_results(descr);
    let mut words: SmallVec<[u64; 16]> = args[1..].iter().map(|arg| arg.bits).collect();
    if descr.abi == Abi::Packed {
        drop(writer);
        words.resize(words.len().max(results.len()), 0);
        // SAFETY: the codewriter made this call for this shim, and there is room for its results.
        let status = unsafe {
            std::mem::transmute::<usize, Shim>(args[0].bits as usize)(words.as_mut_ptr())
        };
        if status != 0 {
            return Err(Panicked);
        }
    } else {
        let (descr, mut outputs) = (descr.clone(), smallvec![0; results.len()]);
        drop(writer);
        words.iter_mut().zip(&descr.params).for_each(|(word, param)| *word = param.extend(*word));
        host().call(&descr, args[0].bits, &words, &mut outputs)?;
        words = outputs;
        words
            .iter_mut()
            .zip(&descr.results)
            .for_each(|(word, result)| *word = result.extend(*word));
    }
    results
        .iter_mut()
        .zip(words)
        .for_each(|(result, word)| result.bits = result.ty.canonical(word));
    Ok(results)
}

pub(crate) fn blank_results(descr: &CallDescr) -> Operands {
    let leaf = |scalar: Scalar| if scalar == Scalar::I32 { Type::I32 } else { scalar.widest() };
    descr.results.iter().map(|&scalar| Tracked::constant(leaf(scalar), 0)).collect()
}

/// The descriptor and operands of a call of a marked function's native code.
pub(crate) fn native_call(jit: &Jit, function: FunctionId, args: &[Tracked]) -> (CallId, Operands) {
    let Residual { shim, target, descr } = jit.writer.borrow_mut().residual(function);
    jit.report_refusals();
    let [shim, target] = [shim, target].map(|address| Tracked::constant(Type::Ref, address));
    (descr, [shim].into_iter().chain(args.iter().copied()).chain([target]).collect())
}

impl Machine {
    /// Makes and records a call that is not followed. A conditional one's condition comes first.
    pub(super) fn residual(
        &mut self,
        jit: &Jit,
        opcode: Opcode,
        id: CallId,
        args: &[Tracked],
        folds: bool,
    ) -> Result<Operands, Panicked> {
        let is_made = opcode == Opcode::Call || (args[0].bits != 0) == (opcode == Opcode::CondCall);
        let outcome = match opcode {
            Opcode::Call => self.perform(jit, id, args),
            _ if is_made => self.perform(jit, id, &args[1..]),
            Opcode::CondCall => Ok(Operands::new()),
            _ => Ok(smallvec![Tracked { value: None, ..args[0] }]),
        };
        let is_folded = || match opcode {
            Opcode::Call => {
                (folds || jit.writer.borrow().descrs[id].effects.purity == Purity::Elidable)
                    && args.iter().all(Tracked::is_constant)
            }
            _ => !is_made && args[0].is_constant(),
        };
        if self.recording.is_none() && self.profiling.is_none() || outcome.is_ok() && is_folded() {
            return outcome;
        }
        self.record_call(jit, (opcode, id), args, outcome)
    }

    /// Makes a call, which may collect and may reach the machine's exposed frames.
    pub(super) fn perform(
        &mut self,
        jit: &Jit,
        id: CallId,
        args: &[Tracked],
    ) -> Result<Operands, Panicked> {
        let can_collect = jit.writer.borrow().descrs[id].effects.can_collect;
        // Only such a call may run a guest for long.
        let _interpreting = can_collect.then(|| jit.doing(Activity::Interpreting));
        if !can_collect || !holloway_gc::has_heap() {
            return perform(jit, id, args);
        }
        let frames: SmallVec<[_; 4]> = self.exposed().collect();
        let (outcome, reach) =
            self.holding(jit, args, || exposed::during(&frames, || perform(jit, id, args)));
        match reach {
            Reach::Nobody => {}
            Reach::Collector => self.abort(jit, Abort::Surveyed),
            Reach::Guest => {
                self.was_reached = true;
                self.abort(jit, Abort::Forced);
            }
        }
        outcome
    }

    /// Runs guest code, during which these values stay where they are, as does all that the machine holds.
    pub(super) fn holding<R>(
        &mut self,
        jit: &Jit,
        args: &[Tracked],
        guest: impl FnOnce() -> R,
    ) -> R {
        let mut held: SmallVec<[u64; 32]> = args.iter().map(|arg| arg.bits).collect();
        for frame in &self.frames {
            let live = frame.code.live(frame.insn()).iter();
            held.extend(live.map(|register| self.registers[frame.base + register.index()].bits));
        }
        let mut next = self.recording.as_mut();
        while let Some(recording) = next {
            held.extend(recording.trace().addresses());
            next = recording.waiting.as_mut();
        }
        jit.holding(held, guest)
    }

    /// The guest frames that the calls under way expose, outermost first.
    fn exposed(&self) -> impl Iterator<Item = *const u8> {
        let register = |frame: &Frame| Some(frame.base + frame.code.exposed(frame.pc)?.index());
        self.frames.iter().filter_map(register).map(|index| self.registers[index].bits as *const u8)
    }

    /// Records a call that had this outcome, unless it has ended the recording.
    pub(super) fn record_call(
        &mut self,
        jit: &Jit,
        (opcode, id): (Opcode, CallId),
        args: &[Tracked],
        outcome: Result<Operands, Panicked>,
    ) -> Result<Operands, Panicked> {
        if self.recording.is_none() {
            let value = self.red();
            return outcome.map(|mut results| {
                results.iter_mut().for_each(|result| result.value = value);
                results
            });
        }
        let (writer, has_panicked) = (jit.writer.borrow(), outcome.is_err());
        let (descr, recording) = (&writer.descrs[id], self.recorder());
        let mut results = outcome.unwrap_or_else(|Panicked| blank_results(descr));
        recording.record(opcode, None, args, Detail::Call(id));
        results
            .iter_mut()
            .for_each(|result| result.value = Some(recording.trace().output(result.ty)));
        recording.is_known_valid &= !descr.effects.can_invalidate;
        // Whatever may write a quasi-immutable field is unknown code, which may also ask for a frame.
        if descr.effects.can_invalidate && self.exposed().next().is_some() {
            self.guard_not_forced(&results);
        }
        if descr.effects.can_panic {
            self.guard_outcome(has_panicked, &results);
        }
        if has_panicked { Err(Panicked) } else { Ok(results) }
    }

    /// Calls the native code of a marked function.
    pub(super) fn natively(
        &mut self,
        jit: &Jit,
        function: FunctionId,
        args: &[Tracked],
    ) -> Result<Operands, Panicked> {
        let (descr, args) = native_call(jit, function, args);
        self.residual(jit, Opcode::Call, descr, &args, false)
    }

    /// Calls a C function whose signature is a constant, with arguments that lie in an array of words.
    pub(super) fn call_c(&mut self, jit: &Jit, args: &[Tracked]) -> Result<Operands, Panicked> {
        let (id, passed) = recipes::c_arguments(self, jit, args);
        let result = self.residual(jit, Opcode::Call, id, &passed, false)?.pop();
        Ok(smallvec![recipes::c_result(self, result)])
    }
}
