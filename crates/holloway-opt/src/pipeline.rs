//! The order of the walks over one trace.

use holloway_ir::{Class, Detail, Opcode, Target, Trace, Value};

use crate::loops::Loop;
use crate::replay::{Guards, Replay};
use crate::simplify::{Amendment, Builder, Flow};
use crate::sweep::{Purpose, Sweep};
use crate::{Context, Optimised, Pass};

pub(crate) fn run(source: &Trace, context: Context, jump_to: Option<&Optimised>) -> Optimised {
    let last = source.last().expect("a verified trace has an end");
    let repeats = source[last].opcode == Opcode::Jump && source.target == Target::Own;
    let (mut builder, mut own_loop) = match source.label() {
        Some(label) => {
            let mut builder = simplify(source, context, None, label);
            let (own, _) =
                Loop::analyse(simplify_again(source, context, Some(label), last), source);
            if let Some(jump) = builder.reopen() {
                own.emit(&mut builder, &jump.args);
            }
            (builder, Some(Box::new(own)))
        }
        None if repeats => {
            let (own, mut builder) =
                Loop::analyse(simplify_again(source, context, None, last), source);
            if !own.is_plain() {
                let inputs;
                (builder, inputs) = Builder::new(context, source, source.inputs());
                own.emit(&mut builder, &inputs);
            }
            (builder, Some(Box::new(own)))
        }
        None => (simplify(source, context, None, last), None),
    };

    if let Some(jump) = builder.reopen() {
        // The snapshot of the jump has served its purpose, and is not put back.
        match (builder.out.target, jump_to.and_then(|to| to.own_loop.as_deref())) {
            (Target::Label, Some(to)) => to.emit_from_elsewhere(&mut builder, &jump.args),
            (Target::Entry, Some(to)) if to.reenter(&mut builder, &jump, has_guard(source)) => {}
            _ => _ = builder.out.push(Opcode::Jump, None, &jump.args, Detail::None),
        }
    }

    let sweep = Sweep::new(&builder.out, context, Purpose::Result);
    if let Some(own) = &mut own_loop {
        own.note_label(&builder.out, &sweep);
    }
    let (trace, origins) = sweep.copy();
    Optimised { trace, history: builder.facts.history, origins, own_loop }
}

fn has_guard(trace: &Trace) -> bool {
    trace.values().any(|value| trace[value].opcode.class() == Class::Guard)
}

/// Simplifies the part of `source` from its inputs or its label up to `end`, as a trace of its own.
fn simplify<'a>(
    source: &Trace,
    context: Context<'a>,
    label: Option<Value>,
    end: Value,
) -> Builder<'a> {
    let (builder, amendments) = first_walk(source, context, label, end);
    if amendments.is_empty() { builder } else { second_walk(&builder, &amendments) }
}

/// Like [`simplify`], but always leaves out the dead code, for a body that is replayed many times.
fn simplify_again<'a>(
    source: &Trace,
    context: Context<'a>,
    label: Option<Value>,
    end: Value,
) -> Builder<'a> {
    let (builder, amendments) = first_walk(source, context, label, end);
    second_walk(&builder, &amendments)
}

fn first_walk<'a>(
    source: &Trace,
    context: Context<'a>,
    label: Option<Value>,
    end: Value,
) -> (Builder<'a>, Vec<(Value, Amendment)>) {
    let start = label.map_or(0, |label| label.index() + 1);
    let receivers =
        label.map_or(0..source.inputs().len(), |label| start..start + source.args(label).len());
    let (mut builder, inputs) = Builder::new(context, source, receivers.clone().map(Value::at));
    if source.speculative && context.runs(Pass::Merge) {
        builder.merges.enable();
    }
    let mut replay = Replay::new(source);
    replay.bind_all(receivers.map(Value::at), &inputs);
    let step = |at| replay.step(&mut builder, Value::at(at), Guards::Check);
    if (start..end.index()).try_for_each(step).is_ok() {
        replay.close(&mut builder, end);
    }
    let amendments = builder.merges.finish();
    (builder, amendments)
}

/// Replays what is alive of the first walk's result, with its guards amended.
fn second_walk<'a>(first: &Builder<'a>, amendments: &[(Value, Amendment)]) -> Builder<'a> {
    let (source, context) = (&first.out, first.context);
    let end = source.last().expect("the first walk closed its trace");
    let sweep = Sweep::new(source, context, Purpose::Replay);
    let (mut builder, inputs) = Builder::new(context, source, source.inputs());
    let mut replay = Replay::with_inputs(source, &inputs);
    let mut amendments = amendments.iter().peekable();
    let step = |at: Value| -> Flow {
        let Some((_, check)) = amendments.next_if(|(guard, _)| *guard == at) else {
            return replay.step(&mut builder, at, Guards::Check);
        };
        let check = check.map(|operand| replay.operand(&mut builder, operand));
        let exit = replay.exit(&mut builder, at);
        builder.amend(check, exit)
    };
    if source.values().take(end.index()).filter(|&at| sweep.keeps(at)).try_for_each(step).is_ok() {
        replay.close(&mut builder, end);
    }
    builder
}
