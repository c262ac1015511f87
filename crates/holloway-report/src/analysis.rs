//! Takes a log's events in, and gives the report.
//!
//! Only what differs is kept: the code of the JITs that have not ended, and sums by location.

use std::collections::{BTreeMap, BTreeSet};
use std::io::BufRead;
use std::rc::Rc;

use crate::diagnosis::{diagnose, diagnose_abort, is_real};
use crate::events::{Event, Line, Pinned, Refused, RustLine};
use crate::finding::{Evidence, Finding, Ledger, Problem};
use crate::jit::Jit;
use crate::reader::{self, Error};
use crate::text::printable;
use crate::time::Time;

/// What a log comes to.
pub struct Report {
    /// What was wrong with the log, or stopped the JIT.
    pub warnings: Vec<String>,
    /// Hottest first.
    pub hot: Vec<Hot>,
    /// Dearest first.
    pub findings: Vec<Finding>,
    pub(crate) time: Time,
    /// Minor and major.
    pub(crate) collections: (u64, u64),
    pub(crate) is_enabled: bool,
}

/// The code of one kind for one location, with its bridges.
#[derive(Default, Debug)]
pub struct Hot {
    /// The guest's name for where it starts.
    pub location: Rc<str>,
    /// `loop`, `function` or `method`.
    pub kind: Rc<str>,
    /// Microseconds in it, and in the native code that it calls.
    pub time_us: f64,
    /// How many bridges grew from it.
    pub bridges: u64,
    /// How often it was entered from the interpreter.
    pub entries: u64,
    /// How often it was left by a guard.
    pub exits: u64,
    /// How often it started or went round, if that was counted.
    pub runs: Option<u64>,
}

#[derive(Default)]
pub struct Analysis {
    jits: BTreeMap<u32, Jit>,
    time: Time,
    collections: (u64, u64),
    is_enabled: bool,
    hot: BTreeMap<(Rc<str>, Rc<str>), Hot>,
    ledger: Ledger,
    disabled: BTreeSet<String>,
}

/// Is told of what an [`Analysis`] meets, and would not keep.
pub trait Witness {
    /// Comes before the analysis takes the line.
    fn line(&mut self, _line: &Line) {}

    /// The time that the last line, which was of samples, covers.
    fn time(&mut self, _time: &Time) {}

    /// The JIT with this number has ended, or the log has.
    fn ended(&mut self, _number: u32, _jit: &Jit) {}
}

impl Witness for () {}

impl Report {
    /// Reads a log to its end.
    pub fn read(log: impl BufRead) -> Result<Report, Error> {
        Report::read_with(log, &mut ())
    }

    pub(crate) fn read_with(log: impl BufRead, witness: &mut dyn Witness) -> Result<Report, Error> {
        let mut analysis = Analysis::default();
        let mut warnings = reader::read(log, |line| analysis.take(line, witness))?;
        if warnings.is_empty() && !analysis.jits.is_empty() {
            let cause = "the program crashed, was killed or still runs";
            warnings.push(format!(
                "the log is cut off before its summary, and is reported up to there: {cause}"
            ));
        }
        while let Some(&number) = analysis.jits.keys().next() {
            analysis.end(number, witness);
        }
        let Analysis { time, collections, is_enabled, hot, ledger, disabled, .. } = analysis;
        warnings.extend(
            disabled
                .iter()
                .map(|reason| format!("the JIT stopped compiling: {}", printable(reason))),
        );
        let mut hot: Vec<_> = hot.into_values().collect();
        let counts = |hot: &Hot| (hot.runs, hot.entries);
        hot.sort_by(|a, b| b.time_us.total_cmp(&a.time_us).then(counts(b).cmp(&counts(a))));
        let findings = ledger.findings().into_iter().filter(is_real).collect();
        Ok(Report { warnings, hot, findings, time, collections, is_enabled })
    }
}

impl Analysis {
    fn take(&mut self, line: Line, witness: &mut dyn Witness) {
        // Logs that have been joined use the same numbers again.
        if let Event::Start(_) = line.event {
            self.end(line.jit, witness);
        }
        witness.line(&line);
        let jit = self.jits.entry(line.jit).or_insert_with(|| Jit::starting_at(line.time_us));
        jit.span_us.1 = jit.span_us.1.max(line.time_us);
        match line.event {
            Event::Start(start) => self.is_enabled |= start.is_enabled != Some(false),
            Event::Names(names) => jit.name(names),
            Event::Compiled(compiled) => jit.add(*compiled),
            Event::Aborted(aborted) => diagnose_abort(jit, aborted, &mut self.ledger),
            Event::Refused(Refused { at, reason }) => self.note(Problem::Refusal { reason }, at),
            Event::Pinned(Pinned { at, r#type }) => self.note(Problem::Pin { r#type }, at),
            Event::Invalidated(invalidated) => jit.invalidate(invalidated),
            Event::Disabled(disabled) => drop(self.disabled.insert(disabled.reason)),
            Event::Collected(collected) => {
                self.collections.0 += u64::from(collected.minor);
                self.collections.1 += u64::from(collected.major);
            }
            Event::Samples(samples) => {
                let time = jit.sample(&samples);
                witness.time(&time);
                self.time.add(&time);
            }
            Event::Counts(counts) => jit.count(counts),
            Event::Summary(summary) => {
                jit.set_runs(&summary.runs);
                self.end(line.jit, witness);
            }
            Event::Moved(_) | Event::Retired(..) | Event::Other => {}
        }
    }

    /// Adds a problem of the interpreter's own, which has no measured cost.
    fn note(&mut self, problem: Problem, at: RustLine) {
        let evidence = Evidence { rust: Some(at.into()), guest: None, cost_us: 0.0, count: 1 };
        self.ledger.add(problem, evidence);
    }

    fn end(&mut self, number: u32, witness: &mut dyn Witness) {
        let Some(jit) = self.jits.remove(&number) else { return };
        witness.ended(number, &jit);
        jit.unsampled().inspect(|time| self.time.add(time));
        diagnose(&jit, &mut self.ledger);
        for piece in jit.pieces.values() {
            let (root, total) = (jit.pieces.get(&piece.root).unwrap_or(piece), piece.total());
            let (location, kind) = (root.location.clone(), root.kind.clone());
            let hot = self.hot.entry((location.clone(), kind.clone()));
            let hot = hot.or_insert(Hot { location, kind, ..Hot::default() });
            hot.time_us += total.running();
            hot.entries = hot.entries.saturating_add(piece.entries);
            hot.exits = hot.exits.saturating_add(total.exits);
            match (piece.parent, piece.runs) {
                (Some(_), _) => hot.bridges += 1,
                (None, Some(runs)) => hot.runs = Some(hot.runs.unwrap_or(0).saturating_add(runs)),
                (None, None) => {}
            }
        }
    }
}
