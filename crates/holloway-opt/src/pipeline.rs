//! The order of the walks over one trace.

use holloway_ir::{Class, Detail, Opcode, Target, Trace, Value};

use crate::loops::Loop;
use crate::replay::{Guards, Replay};
use crate::simplify::{Amendment, Builder, Flow};
use crate::sweep::{Purpose, Sweep};
use crate::{Context, Optimised, Pass, sink};

pub(crate) fn run(source: &Trace, context: Context, jump_to: Option<&Optimised>) -> Optimised {
    let (mut builder, mut own_loop) = build(source, context);
    if let Some(jump) = builder.reopen() {
        // The snapshot of the jump serves the short preamble alone, and is not put back.
        match (builder.out.target, jump_to.and_then(|to| to.own_loop.as_deref())) {
            (Target::Label, Some(to)) => to.emit_from_elsewhere(&mut builder, &jump.args),
            (Target::Entry, Some(to)) if to.reenter(&mut builder, &jump, has_guard(source)) => {}
            _ => _ = builder.out.push(Opcode::Jump, None, &jump.args, Detail::None),
        }
    }
    // The last operations may have come from a loop's first turn, or from the loop that it jumps to.
    let ends = [source, &builder.out].map(|trace| trace.last().expect("a trace has an end"));
    builder.out.set_provenance(ends[1], source[ends[0]].provenance);
    let (trace, origins) = finish(&builder);
    if let Some(own) = &mut own_loop {
        own.note_label(&builder.out, &trace, &origins);
    }
    Optimised { trace, history: builder.facts.history, origins, own_loop: own_loop.map(Box::new) }
}

/// The result, and which of the builder's operations each of its own was.
pub(crate) fn finish(builder: &Builder) -> (Trace, Vec<Value>) {
    let sweep = Sweep::new(builder, Purpose::Result);
    let Some((sunk, origins)) = sink::run(builder, &sweep) else { return sweep.finish() };
    let (trace, steps) = Sweep::of_dead_code(&sunk, builder).finish();
    (trace, steps.into_iter().map(|step| origins[step.index()]).collect())
}

fn has_guard(trace: &Trace) -> bool {
    trace.values().any(|value| trace[value].opcode.class() == Class::Guard)
}

/// Simplifies the source, and its loop if it has one.
fn build<'a>(source: &Trace, context: Context<'a>) -> (Builder<'a>, Option<Loop>) {
    let (label, last) = (source.label(), source.last().expect("a verified trace has an end"));
    let repeats = source[last].opcode == Opcode::Jump && source.target == Target::Own;
    if label.is_none() && !repeats {
        return (FirstWalk::new(source, context, None, last).amended(), None);
    }
    // A body is replayed several times, so it pays to rid it of dead code first.
    let mut iteration = FirstWalk::new(source, context, label, last).swept();
    let own = Loop::analyse(&mut iteration, repeats, label.is_none());
    if label.is_none() && own.is_plain() {
        return (iteration, Some(own));
    }
    let (mut builder, args) = match label {
        None => Builder::new(context, source, source.inputs()),
        Some(label) => {
            let mut prefix = FirstWalk::new(source, context, None, label).amended();
            let Some(jump) = prefix.reopen() else { return (prefix, Some(own)) };
            (prefix, jump.args)
        }
    };
    own.emit(&mut builder, &args);
    (builder, Some(own))
}

/// A part of a source, simplified as a trace of its own, whose merged guards are yet to be amended.
struct FirstWalk<'a> {
    builder: Builder<'a>,
    amendments: Vec<(Value, Amendment)>,
}

impl<'a> FirstWalk<'a> {
    /// Walks from the label, or else from the inputs, up to `end`.
    fn new(source: &Trace, context: Context<'a>, label: Option<Value>, end: Value) -> Self {
        let start = label.map_or(0, |label| label.index() + 1);
        let count = label.map_or_else(|| source.inputs().len(), |label| source.args(label).len());
        let receivers = (start..start + count).map(Value::at);
        let (mut builder, inputs) = Builder::new(context, source, receivers.clone());
        if source.speculative && context.runs(Pass::Merge) {
            builder.merges.enable();
        }
        let mut replay = Replay::new(source);
        replay.bind_all(receivers, &inputs);
        let step = |at| replay.step(&mut builder, Value::at(at), Guards::Check);
        if (start + count..end.index()).try_for_each(step).is_ok() {
            replay.close(&mut builder, end);
        }
        FirstWalk { amendments: builder.merges.finish(), builder }
    }

    fn amended(self) -> Builder<'a> {
        if self.amendments.is_empty() { self.builder } else { self.swept() }
    }

    /// Replays what is alive, with the amendments in place.
    fn swept(self) -> Builder<'a> {
        let (source, context) = (&self.builder.out, self.builder.context);
        let end = source.last().expect("the first walk closed its trace");
        let sweep = Sweep::new(&self.builder, Purpose::Replay);
        let (mut builder, inputs) = Builder::new(context, source, source.inputs());
        let mut replay = Replay::with_inputs(source, &inputs);
        let mut amendments = self.amendments.iter().peekable();
        let step = |at: Value| -> Flow {
            let Some((_, check)) = amendments.next_if(|(guard, _)| *guard == at) else {
                return replay.step(&mut builder, at, Guards::Check);
            };
            let check = check.map(|operand| replay.operand(&mut builder, operand));
            let exit = replay.exit(&mut builder, at);
            builder.out.provenance = source[at].provenance;
            builder.amend(check, exit)
        };
        let mut alive = source.values().take(end.index()).filter(|&at| sweep.keeps(at));
        if alive.try_for_each(step).is_ok() {
            replay.close(&mut builder, end);
        }
        builder
    }
}
