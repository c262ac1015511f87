//! Whole functions. The builder does the work, as it does for a trace; this module leads it through
//! the blocks.
//!
//! | Module | Job |
//! |---|---|
//! | `walk` | the order of the blocks, and the scope of each |
//! | `edges` | following an edge, and counting those that a block still waits for |
//! | `forks` | deciding a `branch` or a `switch`, and turning it into a guard |
//! | `threading` | sending an edge past a join whose test it decides |
//! | `copies` | walking a block more than once, for threading and peeling |
//! | `lengths` | one check of a length for a whole straight run |
//! | `params` | the parameters that always get the same value |
//! | `loops`, `survey`, `counters` | entering a loop, what it may do, and the ranges of its parameters |

mod copies;
mod counters;
mod edges;
mod forks;
mod lengths;
mod loops;
mod params;
mod survey;
mod threading;
mod walk;

use holloway_ir::{Cfg, Trace};
use walk::Walk;

use crate::history::History;
use crate::simplify::Builder;
use crate::sweep::{Purpose, Sweep};
use crate::{Context, Optimised, Passes, pipeline};

/// One walk may leave work for another, since it learns of a loop's back edges, and of the edges that
/// it has threaded, only after it has passed their destinations.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Round {
    /// It clears away what the function's author left lying about.
    First,
    /// It peels, now that the true sizes of the loops are known.
    Second,
    Last,
}

pub(crate) fn run(source: &Trace, context: Context) -> Optimised {
    if context.passes == Passes::NONE {
        let origins = source.values().collect();
        return Optimised {
            trace: source.clone(),
            history: History::default(),
            origins,
            own_loop: None,
        };
    }
    let (mut builder, mut has_more) = simplify(source, context, Round::First);
    for round in [Round::Second, Round::Last] {
        if has_more {
            let (swept, _) = Sweep::new(&builder, Purpose::Replay).copy();
            (builder, has_more) = simplify(&swept, context, round);
        }
    }
    let (trace, origins) = pipeline::finish(&builder);
    builder.facts.history.reveal();
    Optimised { trace, history: builder.facts.history, origins, own_loop: None }
}

/// Also gives whether another round would gain.
fn simplify<'a>(source: &Trace, context: Context<'a>, round: Round) -> (Builder<'a>, bool) {
    let cfg = Cfg::new(source);
    let walk = |trusts_loops| Walk::new(source, &cfg, context, round, trusts_loops).run();
    walk(true).or_else(|_| walk(false)).unwrap_or_else(|_| unreachable!("nothing was foreseen"))
}
