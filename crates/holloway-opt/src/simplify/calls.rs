//! Calls: reusing the results of pure ones, deciding conditional ones, and the effects of the rest.

use std::hash::BuildHasher;

use holloway_ir::{CallDescr, CallId, Descrs, Detail, Opcode, Operand, Purity, Trace, Type, Value};
use rustc_hash::FxBuildHasher;

use super::{Builder, Trouble};
use crate::Pass;
use crate::journal::ScopedMap;
use crate::mapping::Operands;
use crate::range::Extension;

/// The calls that need not be repeated, by the hash of their operands.
pub(super) type Calls = ScopedMap<u64, Value>;

/// The descriptor of a call.
pub(crate) fn call_descr<'a>(trace: &Trace, descrs: &'a Descrs, call: Value) -> &'a CallDescr {
    match trace[call].detail {
        Detail::Call(id) => &descrs[id],
        _ => unreachable!("a verified call has a descriptor"),
    }
}

impl Builder<'_> {
    /// The outputs of a call. Its guard, if it has one, must be the next thing added.
    pub fn call(
        &mut self,
        opcode: Opcode,
        id: CallId,
        args: &[Operand],
        types: impl Iterator<Item = Type> + Clone,
    ) -> Operands {
        self.trouble = Trouble::Decided(false);
        if opcode != Opcode::Call && self.context.runs(Pass::Calls) {
            match (opcode, self.decide(self.nonzero(args[0]))) {
                (_, None) => {}
                (Opcode::CondCall, Some(false)) => return Operands::new(),
                (Opcode::CondCallValue, Some(true)) => return args[..1].into(),
                _ => return self.call(Opcode::Call, id, &args[1..], types),
            }
        }
        if let Some(earlier) = self.earlier_call(opcode, id, args) {
            let outputs = self.out.outputs(earlier).map(Operand::from);
            if outputs.clone().map(|output| self.out.type_of(output)).eq(types.clone()) {
                return outputs.collect();
            }
        }
        self.escape_all(args);
        let call = self.out.push(opcode, None, args, Detail::Call(id));
        let outputs = types.map(|ty| self.out.output(ty).into()).collect();
        let effects = &self.context.descrs[id].effects;
        self.suffer(call, effects);
        if effects.can_panic {
            self.trouble = Trouble::Of(call);
        } else {
            self.did_return(call);
        }
        outputs
    }

    fn earlier_call(&self, opcode: Opcode, id: CallId, args: &[Operand]) -> Option<Value> {
        let call = *self.calls.get(&FxBuildHasher.hash_one(args))?;
        let op = self.out[call];
        (op.opcode == opcode && op.detail == Detail::Call(id) && self.out.args(call) == args)
            .then_some(call)
    }

    /// Until a call is known not to have panicked, its outputs may hold anything.
    pub(super) fn did_return(&mut self, call: Value) {
        let descr = call_descr(&self.out, self.context.descrs, call);
        if descr.effects.purity != Purity::Impure && self.context.runs(Pass::Calls) {
            self.calls.insert(FxBuildHasher.hash_one(self.out.args(call)), call);
        }
        if self.out[call].opcode == Opcode::Call {
            for (output, scalar) in self.out.outputs(call).zip(descr.outputs()) {
                self.learn_extension(output, Extension::of(scalar));
            }
        }
    }
}
