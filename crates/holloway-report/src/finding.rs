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
    /// The optimiser could not remove an object. With a `holder`, it is an object of that type which escapes.
    Allocation {
        r#type: Option<String>,
        escape: String,
        escape_at: Option<Rc<RustLine>>,
        holder: Option<String>,
    },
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
    /// A function is called often from the interpreter, and no loop has code. The count is of calls.
    NoLoop,
    /// The same, though some loop has code.
    Entries,
    /// A function has no graph.
    Refusal { reason: String },
    /// A local lives in memory.
    Pin { r#type: String },
}

impl Problem {
    /// Whether one change cures it at every line.
    fn has_one_cure(&self) -> bool {
        matches!(self, Problem::Call { callee: Some(_), .. })
    }
}

/// One problem at one line of the interpreter, or the calls of one function.
#[derive(Clone, Debug)]
pub struct Finding {
    /// What is wrong.
    pub problem: Problem,
    /// Where in the interpreter it cost most.
    pub rust: Option<Rc<RustLine>>,
    /// How many more lines have it.
    pub other_lines: usize,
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

/// Costs and counts by where they arose.
struct Tally<T>(BTreeMap<Rc<T>, (f64, u64)>)
where
    T: ?Sized;

impl<T: ?Sized + Ord> Tally<T> {
    fn add(&mut self, place: Option<Rc<T>>, cost_us: f64, count: u64) {
        if let Some(place) = place {
            let sum = self.0.entry(place).or_default();
            *sum = (sum.0 + cost_us, sum.1.saturating_add(count));
        }
    }

    fn dearest_first(self) -> Vec<Rc<T>> {
        let mut places: Vec<_> = self.0.into_iter().collect();
        places.sort_by(|(_, a), (_, b)| b.0.total_cmp(&a.0).then(b.1.cmp(&a.1)));
        places.into_iter().map(|(place, _)| place).collect()
    }
}

struct Sum {
    cost_us: f64,
    count: u64,
    guests: Tally<str>,
    lines: Tally<RustLine>,
}

/// Adds up the sightings of each finding.
#[derive(Default)]
pub struct Ledger(BTreeMap<(Problem, Option<Rc<RustLine>>), Sum>);

impl Ledger {
    pub fn add(&mut self, problem: Problem, Evidence { rust, guest, cost_us, count }: Evidence) {
        let line = rust.clone().filter(|_| !problem.has_one_cure());
        let (guests, lines) = (Tally(BTreeMap::new()), Tally(BTreeMap::new()));
        let sum =
            self.0.entry((problem, line)).or_insert(Sum { cost_us: 0.0, count: 0, guests, lines });
        (sum.cost_us, sum.count) = (sum.cost_us + cost_us, sum.count.saturating_add(count));
        sum.guests.add(guest, cost_us, count);
        sum.lines.add(rust, cost_us, count);
    }

    /// Dearest first.
    pub fn findings(self) -> Vec<Finding> {
        let finding = |((problem, _), Sum { cost_us, count, guests, lines })| {
            let (guest, mut lines) = (guests.dearest_first(), lines.dearest_first().into_iter());
            Finding { problem, rust: lines.next(), other_lines: lines.len(), guest, cost_us, count }
        };
        let mut findings: Vec<_> = self.0.into_iter().map(finding).collect();
        findings.sort_by(|a, b| b.cost_us.total_cmp(&a.cost_us));
        findings
    }
}
