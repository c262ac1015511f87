//! What is wrong with a guest, and what that cost.

use std::collections::BTreeMap;
use std::rc::Rc;

use crate::events::RustLine;

/// Something that makes a guest slower than it need be. The words are the log's.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Debug)]
#[expect(missing_docs, reason = "the fields are those of the log")]
pub enum Problem {
    /// Compiled code calls native code.
    Call { callee: Option<String>, why: String, definition: Option<Rc<RustLine>> },
    /// The optimiser could not remove an object.
    Allocation { r#type: Option<String>, escape: String, escape_at: Option<Rc<RustLine>> },
    /// A promoted value keeps changing. The count is of bridges.
    Promotion,
    /// The code for this location has grown many bridges, most of them from a promotion or else from a branch.
    Storm { root: Rc<str>, is_promotion: bool },
    /// Traces were given up.
    Abort { cause: String, reason: String },
    /// A callee keeps asking for a frame. The count is of times.
    Forcing,
    /// A `Quasi` keeps changing. The count is of writes.
    Invalidation,
    /// A guard keeps failing, and gets no bridge. The count is of times.
    Exits,
    /// A function has no graph.
    Refusal { reason: String },
    /// A local lives in memory.
    Pin { r#type: String },
}

/// One problem at one line of the interpreter.
#[derive(Clone, Debug)]
pub struct Finding {
    /// What is wrong.
    pub problem: Problem,
    /// Where in the interpreter.
    pub rust: Option<Rc<RustLine>>,
    /// Where in the guest, dearest first.
    pub guest: Vec<Rc<str>>,
    /// The microseconds that were measured to go to it.
    pub cost_us: f64,
    /// How often it happened, in the problem's own unit.
    pub count: u64,
}

/// One sighting of a problem.
pub struct Evidence {
    pub rust: Option<Rc<RustLine>>,
    pub guest: Option<Rc<str>>,
    pub cost_us: f64,
    pub count: u64,
}

#[derive(Default)]
struct Sum {
    cost_us: f64,
    count: u64,
    guests: BTreeMap<Rc<str>, (f64, u64)>,
}

/// Adds up the sightings of each problem at each line.
#[derive(Default)]
pub struct Ledger(BTreeMap<(Problem, Option<Rc<RustLine>>), Sum>);

impl Ledger {
    pub fn add(&mut self, problem: Problem, Evidence { rust, guest, cost_us, count }: Evidence) {
        let sum = self.0.entry((problem, rust)).or_default();
        (sum.cost_us, sum.count) = (sum.cost_us + cost_us, sum.count.saturating_add(count));
        if let Some(guest) = guest {
            let here = sum.guests.entry(guest).or_default();
            *here = (here.0 + cost_us, here.1.saturating_add(count));
        }
    }

    /// Dearest first.
    pub fn findings(self) -> Vec<Finding> {
        let finding = |((problem, rust), Sum { cost_us, count, guests })| {
            let mut guests: Vec<_> = guests.into_iter().collect();
            guests.sort_by(|(_, a), (_, b)| b.0.total_cmp(&a.0).then(b.1.cmp(&a.1)));
            let guest = guests.into_iter().map(|(guest, _)| guest).collect();
            Finding { problem, rust, guest, cost_us, count }
        };
        let mut findings: Vec<_> = self.0.into_iter().map(finding).collect();
        findings.sort_by(|a, b| b.cost_us.total_cmp(&a.cost_us));
        findings
    }
}
