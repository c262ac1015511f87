//! Peeling: a first iteration that does everything, and a body without what that one settled.

use holloway_ir::{Opcode, Operand, Target, Trace};

use super::invariants::{Invariants, Role, add_operands};
use super::{end_of, jump};
use crate::location::memory_descr;
use crate::mapping::Operands;
use crate::replay::{Guards, Replay};
use crate::simplify::{Builder, Flow};

/// Adds the first iteration, and gives the operands of the label.
pub(super) fn preamble(
    body: &Trace,
    invariants: &Invariants,
    builder: &mut Builder,
    args: &[Operand],
) -> Flow<Operands> {
    let mut replay = Replay::with_inputs(body, args);
    replay.run(builder, end_of(body), Guards::Check)?;
    Ok(hand_over(body, invariants, builder, &replay))
}

/// Adds every later iteration, given the outputs of the label.
pub(super) fn body(
    body: &Trace,
    invariants: &Invariants,
    builder: &mut Builder,
    outputs: &[Operand],
) -> Flow {
    let mut replay = Replay::new(body);
    let (plain, fields) = outputs.split_at(invariants.carried.len());
    replay.bind_all(invariants.carried.iter().copied(), plain);
    let objects = invariants.objects.rebuild(body, builder, fields)?;
    replay.bind_all(invariants.objects.inputs.iter().copied(), &objects);
    for at in body.values().take(end_of(body).index()) {
        if replay.is_bound(at) {
            if body[at].opcode == Opcode::Load {
                let args = replay.args(builder, at);
                let loaded =
                    replay.operand(builder, at).value().expect("nothing is known of it yet");
                builder.learn_load(memory_descr(body, at), args[0], args[1], loaded);
            }
        } else if invariants.is_established(body, at) {
            replay.step(builder, at, Guards::Assume)?;
        } else if !invariants.is_hoisted_call(body, at) {
            replay.step(builder, at, Guards::Check)?;
        }
    }
    let args = hand_over(body, invariants, builder, &replay);
    jump(builder, Target::Own, &args);
    Ok(())
}

/// The carried values of the iteration that follows the `finished` one.
fn hand_over(
    body: &Trace,
    invariants: &Invariants,
    builder: &mut Builder,
    finished: &Replay,
) -> Operands {
    let mut needed = vec![false; body.len()];
    invariants.carried.iter().for_each(|at| needed[at.index()] = true);
    add_operands(body, &mut needed, |at| invariants.role(at) == Role::Foreseen);
    let mut next = Replay::with_inputs(body, &finished.args(builder, end_of(body)));
    for at in body.values().skip(body.inputs().len()).filter(|at| needed[at.index()]) {
        match invariants.role(at) {
            Role::Invariant => next.bind(at, finished.operand(builder, at)),
            _ => next.compute(builder, at),
        }
    }
    let plain = invariants.carried.iter().map(|&at| (&next, at));
    let fields = invariants.objects.fields.iter().map(|&at| (finished, at));
    plain.chain(fields).map(|(replay, at)| replay.operand(builder, at)).collect()
}
