//! Loops. One iteration is simplified alone and analysed, and then replayed as its shape asks.
//!
//! | Module | Job |
//! |---|---|
//! | `invariants` | what each iteration hands the next |
//! | `objects` | the new objects among that, which travel as their fields |
//! | `peel` | a preamble, and a body that relies on it |
//! | `reenter` | the short preamble, by which other traces reach that body |
//! | `induction`, `counted` | finding a counted loop, and skipping to its end |

mod counted;
mod induction;
mod invariants;
mod objects;
mod peel;
mod reenter;

use holloway_ir::{Detail, Opcode, Operand, Target, Trace, Value};
use induction::Counted;
use invariants::{Invariants, Search};

use crate::Pass;
use crate::location::allocation_of;
use crate::mapping::Operands;
use crate::replay::{Guards, Replay};
use crate::simplify::{Builder, Flow, Jump};

#[derive(Clone, Debug)]
enum Shape {
    /// No iteration can help the next.
    Plain,
    Peeled(Invariants),
    Counted(Counted),
}

/// The part of a trace from its label on, or all of a loop that has none.
#[derive(Clone, Debug)]
pub(crate) struct Loop {
    /// One iteration, as a trace of its own.
    body: Trace,
    shape: Shape,
    /// Whether the source jumps back.
    repeats: bool,
    /// Whether the inputs of the source are those of the body.
    starts_trace: bool,
    /// Which of the label's outputs are alive in the result, if that has the label.
    live_outputs: Option<Vec<bool>>,
}

impl Loop {
    /// Analyses the iteration that `builder` holds. That may leave dead code before its jump.
    pub fn analyse(builder: &mut Builder, repeats: bool, starts_trace: bool) -> Loop {
        let (body, context) = (builder.out.clone(), builder.context);
        let mut shape = Shape::Plain;
        if repeats
            && (context.runs(Pass::Peel) || context.runs(Pass::Counted))
            && let Some(jump) = builder.reopen()
        {
            let mut search = Search::run(&body, builder, &jump.args);
            if context.runs(Pass::Counted)
                && let Some(counted) = Counted::find(&body, &search.found, builder)
            {
                shape = Shape::Counted(counted);
            } else if context.runs(Pass::Peel) {
                search.carry_objects(builder, &jump.args);
                let invariants = search.chain_guards(builder);
                if invariants.save_work(&body) {
                    shape = Shape::Peeled(invariants);
                }
            }
            builder.out.push(Opcode::Jump, None, &jump.args, Detail::None);
        }
        Loop { body, shape, repeats, starts_trace, live_outputs: None }
    }

    pub fn repeats(&self) -> bool {
        self.repeats
    }

    pub fn relocate(&mut self, moved: impl FnMut(u64) -> u64) {
        self.body.relocate(moved);
    }

    pub fn is_plain(&self) -> bool {
        matches!(self.shape, Shape::Plain)
    }

    /// Ends the builder's trace with this loop, entered with `args`.
    pub fn emit(&self, builder: &mut Builder, args: &[Operand]) {
        // The trace is complete whether or not a guard ends it early.
        let _: Flow = self.approach(builder, args).and_then(|args| {
            let outputs = builder.label(&args);
            if let Shape::Peeled(invariants) = &self.shape {
                return peel::body(&self.body, invariants, builder, &outputs);
            }
            let mut replay = Replay::with_inputs(&self.body, &outputs);
            replay.run(builder, end_of(&self.body), Guards::Check)?;
            replay.close(builder, end_of(&self.body));
            Ok(())
        });
    }

    /// Ends another trace, whose source jumps to the label of this one's source.
    pub fn emit_from_elsewhere(&self, builder: &mut Builder, args: &[Operand]) {
        let Some(live) = &self.live_outputs else { return self.emit(builder, args) };
        if let Ok(args) = self.approach(builder, args) {
            let args: Operands = alive(&args, live).collect();
            jump(builder, Target::Label, &args);
        }
    }

    /// Adds what comes before the label, and gives the label's operands.
    fn approach(&self, builder: &mut Builder, args: &[Operand]) -> Flow<Operands> {
        match &self.shape {
            Shape::Plain => Ok(args.into()),
            Shape::Peeled(invariants) => peel::preamble(&self.body, invariants, builder, args),
            Shape::Counted(counted) => Err(counted.emit(&self.body, builder, args)),
        }
    }

    /// Tries to end another trace, which jumps to this one's inputs, with a jump to the label.
    pub fn reenter(&self, builder: &mut Builder, jump: &Jump, may_add_guards: bool) -> bool {
        let (Shape::Peeled(invariants), Some(live), Some(exit)) =
            (&self.shape, &self.live_outputs, jump.exit)
        else {
            return false;
        };
        let entry = reenter::Entry { body: &self.body, invariants, live, exit, may_add_guards };
        self.starts_trace && builder.context.runs(Pass::Reenter) && entry.take(builder, &jump.args)
    }

    /// Notes what the `result` has left of the label that was `built`.
    pub fn note_label(&mut self, built: &Trace, result: &Trace, origins: &[Value]) {
        self.live_outputs = built.label().zip(result.label()).map(|(before, after)| {
            let mut live = result.outputs(after).map(|output| origins[output.index()]).peekable();
            built.outputs(before).map(|output| live.next_if_eq(&output).is_some()).collect()
        });
    }
}

fn end_of(body: &Trace) -> Value {
    body.last().expect("a body is closed")
}

/// Whether a guard tests the thread or the code, and none of the trace's values.
fn is_interruption(opcode: Opcode) -> bool {
    matches!(opcode, Opcode::GuardNoPoll | Opcode::GuardNotInvalidated)
}

fn writes_new_object(body: &Trace, at: Value) -> bool {
    matches!(body[at].opcode, Opcode::Store | Opcode::CopyItems)
        && allocation_of(body, body.args(at)[0]).is_some()
}

fn alive<T: Copy>(items: &[T], live: &[bool]) -> impl Iterator<Item = T> {
    items.iter().zip(live).filter(|&(_, &is_live)| is_live).map(|(&item, _)| item)
}

fn jump(builder: &mut Builder, target: Target, args: &[Operand]) {
    builder.out.target = target;
    builder.out.push(Opcode::Jump, None, args, Detail::None);
}
