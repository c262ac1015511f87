//! Calls between the traces and functions of a file.

use holloway_ir::eval::{Outcome, Panicked};
use holloway_ir::text::{Module, Tree};
use holloway_ir::{
    Abi, CallDescr, Const, Detail, Opcode, Operand, Scalar, Target, Trace, Type, Value,
};

use crate::Error;

/// What a root takes, and what it gives if anything calls it.
pub(crate) struct Signature {
    pub params: Vec<Type>,
    pub results: Option<Vec<Type>>,
}

impl Signature {
    pub fn results(&self) -> &[Type] {
        self.results.as_deref().unwrap_or_default()
    }
}

fn types(trace: &Trace, operands: impl IntoIterator<Item = Operand>) -> Vec<Type> {
    operands.into_iter().map(|operand| trace.type_of(operand)).collect()
}

/// What each `finish` gives that a run can get to. After a guard that cannot pass, the optimiser closes
/// a trace or a block with an empty one.
fn finishes(trace: &Trace) -> impl Iterator<Item = &[Operand]> {
    let (reached, mut is_cut_off) = (trace.reached(), false);
    let is_live_finish = move |&at: &Value| {
        match trace[at].opcode {
            Opcode::Block => is_cut_off = false,
            Opcode::GuardAlwaysFails => is_cut_off = true,
            _ => {}
        }
        trace[at].opcode == Opcode::Finish && reached[at.index()] && !is_cut_off
    };
    trace.values().filter(is_live_finish).map(|at| trace.args(at))
}

/// The signature of each root, if the traces of a file fit together.
pub(crate) fn signatures(module: &Module) -> Result<Vec<Signature>, Error> {
    let trees: Vec<Tree> = module.trees().collect();
    let mut signatures = Vec::new();
    for Tree { root, .. } in &trees {
        let jumps = root.last().is_some_and(|last| root[last].opcode == Opcode::Jump);
        if jumps && root.target != Target::Own {
            return Err(Error::Link("a trace that is no bridge can only jump to itself".into()));
        }
        let params = types(root, root.inputs().map(Operand::from));
        signatures.push(Signature { params, results: None });
    }
    for trace in trees.iter().flat_map(|tree| tree.traces()) {
        for call in trace.values() {
            let Detail::Call(id) = trace[call].detail else { continue };
            let descr = &module.descrs[id];
            if descr.abi != Abi::Compiled {
                continue;
            }
            let (&callee, args) = trace.args(call).split_first().expect("a call has a callee");
            let number = trace.constant(callee).expect("the callee is a constant").bits();
            let fault = |fault| Error::Link(format!("a call of trace {number} {fault}"));
            let index = usize::try_from(number).ok().filter(|&index| index < trees.len());
            let index = index.ok_or_else(|| fault("names none that the file has"))?;
            let passed = types(trace, args.iter().copied());
            let taken = types(trace, trace.outputs(call).map(Operand::from));
            check(descr, (passed, taken), trees[index], &mut signatures[index]).map_err(fault)?;
        }
    }
    Ok(signatures)
}

fn check(
    descr: &CallDescr,
    (passed, taken): (Vec<Type>, Vec<Type>),
    callee: Tree,
    signature: &mut Signature,
) -> Result<(), &'static str> {
    let are_whole = |scalars: &[Scalar], types: &[Type]| {
        types.iter().map(|&ty| Scalar::from(ty)).eq(scalars.iter().copied())
    };
    let gives_others =
        |trace| finishes(trace).any(|values| types(trace, values.iter().copied()) != taken);
    if !(descr.effects.can_panic && descr.effects.can_collect) {
        Err("must be declared with `panics collects`")
    } else if !(are_whole(&descr.params, &passed) && are_whole(&descr.results, &taken)) {
        Err("must be declared with the very types of its values")
    } else if passed != signature.params {
        Err("does not pass what that takes")
    } else if callee.traces().any(gives_others) {
        Err("does not take what each finish there gives")
    } else if *signature.results.get_or_insert_with(|| taken.clone()) != taken {
        Err("takes other results than an earlier one")
    } else {
        Ok(())
    }
}

/// What a call gives when its callee is left. An exit with other values than the results is a panic.
pub(crate) fn returned(
    outcome: Outcome,
    results: impl Iterator<Item = Type>,
) -> Result<impl Iterator<Item = u64>, Panicked> {
    let (Outcome::Finish(values) | Outcome::Guard { values, .. }) = outcome else {
        unreachable!("a run goes on until it leaves")
    };
    let fits = values.iter().map(|value| value.ty()).eq(results);
    if fits { Ok(values.into_iter().map(Const::bits)) } else { Err(Panicked) }
}
