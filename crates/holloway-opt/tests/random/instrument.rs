//! Copies of a trace that show more of what it does.

use std::collections::HashMap;

use holloway_ir::Opcode::*;
use holloway_ir::{
    Abi, CallDescr, Const, Descrs, Detail, Effects, Operand, Scalar, SnapshotId, Trace, Type, Value,
};

use crate::host::{COLLECT, PROBE};

/// A copy in which `exit` makes each new snapshot. It may add operations first. So may `before`.
fn copy(
    trace: &Trace,
    mut before: impl FnMut(&mut Trace, Value),
    mut exit: impl FnMut(
        &mut Trace,
        Value,
        SnapshotId,
        &dyn Fn(&mut Trace, Operand) -> Operand,
    ) -> SnapshotId,
) -> Trace {
    let mut out = Trace::default();
    (out.target, out.speculative) = (trace.target, trace.speculative);
    let mut images: Vec<Operand> = Vec::new();
    if trace.is_function() {
        out.become_function();
        trace.blocks().skip(1).for_each(|_| _ = out.new_block());
    }
    let filled = trace.blocks().filter(|&block| trace.is_filled(block));
    let starts: HashMap<_, _> =
        filled.map(|block| (trace.block_values(block).next(), block)).collect();
    for at in trace.values() {
        let image = |out: &mut Trace, operand: Operand| match operand.value() {
            Some(value) => images[value.index()],
            None => out.intern(trace.constant(operand).expect("not a value")),
        };
        let op = trace[at];
        before(&mut out, at);
        let detail = match op.detail {
            Detail::Exit(id) => Detail::Exit(exit(&mut out, at, id, &image)),
            detail => detail,
        };
        let args: Vec<_> = trace.args(at).iter().map(|&arg| image(&mut out, arg)).collect();
        match (op.opcode, out.open_block()) {
            (Block, _) => _ = out.open(starts[&Some(at)], &[]),
            (Goto | Branch | Switch, Some(block)) => {
                let edges =
                    trace.edges(block).iter().map(|it| (it.case, (it.to, &args[it.arg_range()])));
                out.end(op.opcode, args.first().copied().filter(|_| op.opcode != Goto), edges);
            }
            (opcode, block) => {
                out.push(opcode, op.ty, &args, detail);
                block.filter(|_| opcode == Finish).inspect(|_| _ = out.close());
            }
        }
        let copy = out.last().expect("it was just added");
        out.set_deferred(copy, op.deferred);
        images.push(copy.into());
    }
    out
}

/// Reports the position and values of each exit that could be taken early, whenever it is reached.
pub fn with_probes(trace: &Trace, descrs: &mut Descrs) -> Trace {
    copy(
        trace,
        |_, _| {},
        |out, at, exit, image| {
            let values: Vec<_> = trace.exit_values(exit).map(|value| image(out, value)).collect();
            let position = trace[exit].position;
            if !matches!(
                trace[at].opcode,
                GuardNotForced
                    | GuardOverflow
                    | GuardNoOverflow
                    | GuardException
                    | GuardNoException
            ) {
                let mut args =
                    [PROBE, position].map(|word| out.intern(Const::new(Type::I64, word))).to_vec();
                args.extend(&values);
                let params = args[1..].iter().map(|&arg| Scalar::from(out.type_of(arg))).collect();
                let descr =
                    CallDescr { abi: Abi::C, params, results: Vec::new(), effects: Effects::PURE };
                out.push(Call, None, &args, Detail::Call(descrs.call(descr)));
            }
            out.snapshot(None, position, &values)
        },
    )
}

/// Runs the collector's checks before each allocation that is not deferred.
pub fn with_collections(trace: &Trace, descrs: &mut Descrs) -> Trace {
    let (params, results) = Default::default();
    let id = descrs.call(CallDescr { abi: Abi::C, params, results, effects: Effects::FOREIGN });
    let collect = |out: &mut Trace, at: Value| {
        if matches!(trace[at].opcode, New | NewArray) && !trace[at].deferred {
            let function = out.intern(Const::new(Type::I64, COLLECT));
            out.push(Call, None, &[function], Detail::Call(id));
        }
    };
    copy(trace, collect, |out, _, exit, image| {
        let values: Vec<_> = trace.exit_values(exit).map(|value| image(out, value)).collect();
        let stores: Vec<_> =
            trace.pending_stores(exit).flat_map(|store| image(out, store.into()).value()).collect();
        let frame = out.snapshot(None, trace[exit].position, &values);
        out.snapshot_with_stores(frame, &stores)
    })
}

/// Leaves as machine code does: each exit gives its guard's index, and the inputs of its plan.
pub fn with_raw_exits(trace: &Trace) -> Trace {
    copy(
        trace,
        |_, _| {},
        |out, at, exit, image| {
            let inputs: Vec<_> = trace
                .exit_plan(exit)
                .inputs
                .iter()
                .map(|&input| image(out, input.into()))
                .collect();
            out.snapshot(None, at.index() as u64, &inputs)
        },
    )
}

/// Checks each assumption of a trace with no guards, and finishes with `values`.
pub fn with_checked_assumptions(trace: &Trace, values: &[Operand]) -> Trace {
    let mut out = trace.clone();
    for at in trace.values() {
        let guard = match trace[at].opcode {
            AssumeTrue => GuardTrue,
            AssumeFalse => GuardFalse,
            AssumeClass => GuardNonnullClass,
            _ => continue,
        };
        let exit = out.snapshot(None, at.index() as u64, &[]);
        out.push(guard, None, trace.args(at), Detail::Exit(exit));
    }
    out.push(Finish, None, values, Detail::None);
    out
}
