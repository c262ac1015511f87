//! Calls and returns.

use holloway_codewriter::reflect::Shim;
use holloway_codewriter::{Action, CSignature, FunctionId, Residual};
use holloway_ir::eval::{Host, Panicked};
use holloway_ir::{Abi, AliasClass, CallId, Detail, Kind, MemDescr, Opcode, Purity, Scalar, Type};
use smallvec::{SmallVec, smallvec};

use super::{Context, End, Frame, Machine, Next, Operands, Tracked, host};
use crate::counters::Slot;
use crate::jit::Jit;
use crate::places::{Callee, Key};

/// The most frames that a trace may have inlined at once.
const MAX_DEPTH: usize = 48;
/// The most frames of one guest function, and of one helper, among them.
const MAX_GUEST_RECURSION: usize = 2;
const MAX_HELPER_RECURSION: usize = 8;

/// Calls the first of `args` with the rest, and gives its results as constants.
fn perform(jit: &Jit, id: CallId, args: &[Tracked]) -> Result<Operands, Panicked> {
    let writer = jit.writer.borrow();
    let descr = &writer.descrs[id];
    let mut results: Operands =
        descr.results.iter().map(|&scalar| Tracked::constant(leaf(scalar), 0)).collect();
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

fn leaf(scalar: Scalar) -> Type {
    if scalar == Scalar::I32 { Type::I32 } else { scalar.widest() }
}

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
                let is_known = self.recording.is_some() && pointer.is_constant();
                match is_known
                    .then(|| jit.writer.borrow_mut().function_at(pointer.bits as usize, signature))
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
        let mut results = match opcode {
            Opcode::Call => perform(jit, id, args)?,
            _ if is_made => perform(jit, id, &args[1..])?,
            Opcode::CondCall => Operands::new(),
            _ => smallvec![Tracked { value: None, ..args[0] }],
        };
        let Some(recording) = &mut self.recording else { return Ok(results) };
        let writer = jit.writer.borrow();
        let effects = &writer.descrs[id].effects;
        let is_folded = match opcode {
            Opcode::Call => {
                (folds || effects.purity == Purity::Elidable)
                    && args.iter().all(Tracked::is_constant)
            }
            _ => !is_made && args[0].is_constant(),
        };
        if !is_folded {
            recording.record(opcode, None, args, Detail::Call(id));
            results
                .iter_mut()
                .for_each(|result| result.value = Some(recording.trace().output(result.ty)));
            recording.forget(&effects.writes, &writer.descrs);
            if effects.can_panic {
                self.guard(Opcode::GuardNoException, &[]);
            }
        }
        Ok(results)
    }

    /// Calls the native code of a marked function.
    pub(super) fn natively(
        &mut self,
        jit: &Jit,
        function: FunctionId,
        args: &[Tracked],
    ) -> Result<Operands, Panicked> {
        let Residual { shim, target, descr } = jit.writer.borrow_mut().residual(function);
        jit.report_refusals();
        let [shim, target] = [shim, target].map(|address| Tracked::constant(Type::Ref, address));
        let args: Operands =
            [shim].into_iter().chain(args.iter().copied()).chain([target]).collect();
        self.residual(jit, Opcode::Call, descr, &args, false)
    }

    /// Starts a frame for a call, if the tracer should follow it.
    fn inline(&mut self, jit: &Jit, function: FunctionId, args: &[Tracked]) -> bool {
        self.check_length(jit);
        let Some(start) = self.recording.as_ref().map(|recording| recording.length()) else {
            return false;
        };
        let mut writer = jit.writer.borrow_mut();
        let (guest, callee, limit) = match &writer[function].greens {
            Some(greens) => {
                let key = Key::new(function, greens, |position| args[position].bits);
                (Slot::of(1, key.words.iter().copied()), Callee::Guest(key), MAX_GUEST_RECURSION)
            }
            None => (Slot::default(), Callee::Helper(function), MAX_HELPER_RECURSION),
        };
        let is_active = |frame: &&Frame| (frame.function, frame.guest) == (function, guest);
        let is_wanted = (writer[function].is_inlined() || writer[function].greens.is_some())
            && self.frames.len() < MAX_DEPTH
            && self.frames.iter().filter(is_active).count() < limit
            && !jit.places.borrow().never_inlined.contains(&callee);
        let code = is_wanted.then(|| writer.jitcode(function)).flatten();
        let Some(code) = code.filter(|code| self.scratch_for(jit, function, code).is_some()) else {
            return false;
        };
        self.push_frame(jit, function, code, args);
        let frame = self.top();
        (frame.inlined, frame.guest) = (Some((callee, start)), guest);
        true
    }

    /// Returns from the top frame.
    pub(super) fn finish_frame(&mut self, context: Context, results: &[Tracked]) -> Next {
        if self.frames.len() == 1 {
            self.finish_trace(context, results);
            self.words.clear();
            self.words.extend(results.iter().map(|result| result.bits));
            return Next::End(End::Return);
        }
        self.pop_frame();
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

    /// Calls a C function whose signature is a constant, with arguments that lie in an array of words.
    fn call_c(&mut self, jit: &Jit, args: &[Tracked]) -> Result<Operands, Panicked> {
        // SAFETY: the first operand is a live reference to a signature.
        let CSignature(descr) = unsafe { &*(args[0].bits as *const CSignature) };
        let (id, word) = {
            let descrs = &mut jit.writer.borrow_mut().descrs;
            (
                descrs.call(descr.clone()),
                descrs.memory(MemDescr::plain(Scalar::I64, 8, 0, AliasClass::ANY)),
            )
        };
        let mut passed: Operands = smallvec![args[1]];
        for (index, param) in (0..).zip(&descr.params) {
            let place = [args[2], Tracked::constant(Type::WORD, index)];
            let value = self
                .recording
                .as_mut()
                .and_then(|recording| recording.load(place, word, Type::I64));
            let mut arg = Tracked {
                bits: host().load(args[2].bits + 8 * index, Scalar::I64),
                ty: Type::I64,
                value,
            };
            if *param == Scalar::F32 {
                arg = self.derive(Opcode::IntTruncate, Type::I32, &[arg]);
            }
            passed.push(match param.widest().kind() {
                Kind::Int => arg,
                Kind::Float => self.derive(Opcode::BitsToFloat, param.widest(), &[arg]),
                Kind::Ref => self.derive(Opcode::IntToPtr, Type::Ref, &[arg]),
            });
        }
        let result = self.residual(jit, Opcode::Call, id, &passed, false)?.pop();
        Ok(smallvec![match result.map(|result| (result, result.ty)) {
            None => Tracked::constant(Type::I64, 0),
            Some((result, Type::I64)) => result,
            Some((result, Type::I32)) => self.derive(Opcode::IntExtend, Type::I64, &[result]),
            Some((result, Type::Ref)) => self.derive(Opcode::PtrToInt, Type::I64, &[result]),
            Some((result, Type::F64)) => self.derive(Opcode::FloatToBits, Type::I64, &[result]),
            Some((result, Type::F32)) => {
                let bits = self.derive(Opcode::FloatToBits, Type::I32, &[result]);
                self.derive(Opcode::UintExtend, Type::I64, &[bits])
            }
        }])
    }
}
