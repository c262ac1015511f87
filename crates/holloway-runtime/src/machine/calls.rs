//! Calls and returns.

use holloway_codewriter::{Action, FunctionId};
use holloway_ir::{CallId, Opcode};

use super::residual::native_call;
use super::{Context, End, Machine, Next, Operands, Tracked};
use crate::jit::Jit;
use crate::scratch::Loans;

impl Machine {
    pub(super) fn call(&mut self, context: Context, action: Action) -> Next {
        let (jit, args) = (context.jit, self.args(context));
        let results = match action {
            Action::Residual { descr, folds } => {
                self.residual(jit, Opcode::Call, descr, &args, folds)
            }
            Action::Call(function) if self.inline(jit, function, &args) => return Next::Reload,
            Action::Call(function) => self.natively(jit, function, &args),
            Action::Indirect { descr, pointer, signature } => {
                let mut passed = Operands::from(&args[1..args.len() - 1]);
                let pointer = passed.remove(pointer.into());
                let is_known =
                    self.recording.is_some() && pointer.is_constant() || self.profiling.is_some();
                let has_type =
                    |at: usize, header| super::objects::has_type(passed[at].bits, header);
                match is_known
                    .then(|| {
                        jit.writer.borrow_mut().function_at(
                            pointer.bits as usize,
                            signature,
                            has_type,
                        )
                    })
                    .flatten()
                {
                    Some(function) if self.inline(jit, function, &passed) => return Next::Reload,
                    Some(function) => self.natively(jit, function, &passed),
                    None => self.residual(jit, Opcode::Call, descr, &args, false),
                }
            }
            Action::CallIf(descr) => self.residual(jit, Opcode::CondCall, descr, &args, false),
            Action::CallUnless(descr) => {
                self.residual(jit, Opcode::CondCallValue, descr, &args, false)
            }
            Action::CallC => self.call_c(jit, &args),
            _ => unreachable!("not a call"),
        };
        let Ok(results) = results else { return Next::Unwind };
        self.set_results(context, &results);
        Next::On
    }

    /// Leaves the rest of the top frame, which is a portal's at its merge point, to a real call. In a
    /// trace that goes straight to the callee's compiled code.
    pub(super) fn finish_by_call(&mut self, context: Context) -> Next {
        let (jit, function) = (context.jit, self.top().function);
        // A compiled callee would use the same memory for its own locals.
        let is_direct =
            self.recording.is_some() && self.frames.iter().all(|frame| frame.loans == Loans::NONE);
        let direct = is_direct.then(|| self.compiled_call(jit, function));
        let args = self.args(context);
        self.pop_frame(jit);
        let outcome = match direct {
            None => self.natively(jit, function, &args),
            Some((compiled, passed)) => {
                // These may not be live in any register, so they go where the collector sees them.
                passed.iter().for_each(|&arg| _ = self.recorder().operand(arg));
                let (descr, args) = native_call(jit, function, &args);
                let outcome = self.perform(jit, descr, &args);
                self.record_call(jit, (Opcode::Call, compiled), &passed, outcome)
            }
        };
        let Ok(results) = outcome else { return Next::Unwind };
        self.deliver(context, &results)
    }

    /// The descriptor and operands of a call of the code for the place at which the top frame stands.
    fn compiled_call(&mut self, jit: &Jit, function: FunctionId) -> (CallId, Operands) {
        let (portal, base) = (jit.portal(function), self.top().base);
        let place = jit.place(&portal, |position| self.registers[base + position].bits);
        jit.compiled_call(place, self.arguments(jit, place))
    }

    /// Returns from the top frame.
    pub(super) fn finish_frame(&mut self, context: Context, results: &[Tracked]) -> Next {
        if self.frames.len() == 1 {
            self.finish_trace(context, results);
            self.words.clear();
            self.words.extend(results.iter().map(|result| result.bits));
            return Next::End(End::Return);
        }
        self.pop_frame(context.jit);
        self.deliver(context, results)
    }

    /// Completes the call at which the top frame stands.
    pub(super) fn deliver(&mut self, context: Context, results: &[Tracked]) -> Next {
        let caller = self.top();
        let (code, base, pc) = (caller.code.clone(), caller.base, caller.pc);
        caller.pc += 1;
        self.set_results(
            Context { code: &code, insn: &code.insns[pc as usize], base, ..context },
            results,
        );
        Next::Reload
    }
}
