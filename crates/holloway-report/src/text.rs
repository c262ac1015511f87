//! The report for a terminal.

use std::fmt::{self, Write};

use crate::analysis::{Hot, Report};
use crate::finding::{Finding, Problem};

/// How much of the two lists is shown.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Extent {
    /// The head of each, without the findings that were measured to cost next to nothing.
    Brief,
    /// All of both.
    Whole,
}

const BRIEF_ROWS: usize = 10;
/// With this many samples, what has less than that share of the time is known not to matter.
pub const TRUSTED_TICKS: u64 = 100;
const SLIGHT_SHARE: f64 = 0.01;
const WIDTH: usize = 100;

impl Report {
    /// The report as lines of text. It has no control character of the log's.
    pub fn text(&self, extent: Extent) -> String {
        let mut text = String::new();
        self.write_time(&mut text)
            .and_then(|()| self.write_hot(&mut text, extent))
            .and_then(|()| self.write_findings(&mut text, extent))
            .expect("a string takes any text");
        text
    }

    fn with_share(&self, time_us: f64) -> String {
        format!("{:>9} {:>4.0}%", duration(time_us), 100.0 * time_us / self.time.total.max(1.0))
    }

    fn write_time(&self, out: &mut String) -> fmt::Result {
        let (split, ticks) = (self.time.split(), count(self.time.ticks));
        writeln!(out, "Where the time went: {}, with {ticks} samples", duration(self.time.total))?;
        let calls = split.calls.filter(|&it| it > 0.0);
        let calls = calls.map(|it| format!("{} of it in native calls", duration(it)));
        let (minor, major) = (count(self.collections.0), count(self.collections.1));
        let collections = format!("{minor} minor and {major} major collections");
        for (name, time_us, remark) in [
            ("interpreter", split.interpreter, None),
            ("tracing", Some(split.tracing), None),
            ("compiling", Some(split.compiling), None),
            ("compiled code", split.compiled, calls),
            ("blackhole", split.blackhole, None),
            (
                "collector",
                Some(split.collector),
                (self.collections != (0, 0)).then_some(collections),
            ),
            ("this log", Some(split.logging), None),
        ] {
            let time = time_us.map_or(format!("{:>9}", "?"), |time_us| self.with_share(time_us));
            let line = format!("  {name:<14}{time}  {}", remark.unwrap_or_default());
            writeln!(out, "{}", line.trim_end())?;
        }
        if split.interpreter.is_none() {
            writeln!(
                out,
                "  No sample says how the other {} were shared.",
                duration(split.unclocked)
            )?;
        } else if self.time.ticks < TRUSTED_TICKS {
            writeln!(out, "  With so few samples the shares are rough. Run for a second or more.")?;
        }
        Ok(())
    }

    fn write_hot(&self, out: &mut String, extent: Extent) -> fmt::Result {
        writeln!(out, "\nHot loops and functions")?;
        if self.hot.is_empty() {
            return paragraph(out, "  ", self.why_no_code());
        }
        let shown = if extent == Extent::Brief { BRIEF_ROWS } else { usize::MAX };
        let has_counts = self.hot.iter().any(|hot| hot.entries > 0);
        let has_runs = self.hot.iter().any(|hot| hot.runs.is_some());
        let runs = |runs: &str| if has_runs { format!("{runs:>15}") } else { String::new() };
        let row =
            |out: &mut String,
             [time, kind, bridges, entries, exits, turns, location]: [&str; 7]| {
                let turns = runs(turns);
                writeln!(
                    out,
                    "  {time:>15}  {kind:<8}{bridges:>8}{entries:>12}{exits:>12}{turns}  {location}"
                )
            };
        row(out, ["time share", "kind", "bridges", "entries", "exits", "runs", "location"])?;
        for Hot { location, kind, time_us, bridges, entries, exits, runs } in
            self.hot.iter().take(shown)
        {
            let known = |&it: &u64| if has_counts { count(it) } else { "?".into() };
            let (bridges, [entries, exits]) = (count(*bridges), [entries, exits].map(known));
            let (time, runs) = (
                if self.time.ticks > 0 { self.with_share(*time_us) } else { "?".into() },
                runs.map(count).unwrap_or_default(),
            );
            row(
                out,
                [&time, &printable(kind), &bridges, &entries, &exits, &runs, &printable(location)],
            )?;
        }
        if self.hot.iter().any(|hot| is_unnamed(&hot.location)) {
            let cure = "Give the `merge_point!` a `location = function`, and places are named in the guest's terms.";
            paragraph(out, "  ", cure)?;
        }
        match self.hot.len().saturating_sub(shown) {
            0 => Ok(()),
            more => writeln!(out, "  --all shows {} more.", count(more as u64)),
        }
    }

    pub(crate) fn why_no_code(&self) -> &'static str {
        if self.is_enabled {
            "Nothing was compiled. If the guest did loop for long, see that its interpreter is a `#[jit]` function \
             with a `merge_point!`, that each backward jump has a `loop_header!()`, and that the greens are the \
             same on each turn."
        } else {
            "Nothing was compiled, since the JIT was off."
        }
    }

    /// Whether a finding is worth showing. A refusal costs time in the interpreter, which no sample can trace back to
    /// it. A pin costs what it lends.
    pub(crate) fn what_matters(&self) -> impl Fn(&&Finding) -> bool {
        let is_dear = |finding: &Finding| finding.cost_us >= SLIGHT_SHARE * self.time.total;
        let is_lent = |finding: &&Finding| matches!(&finding.problem, Problem::Allocation { escape, .. } if escape == "lent");
        let pins_matter = self.findings.iter().filter(is_lent).any(is_dear);
        move |finding| match finding.problem {
            Problem::Refusal { .. } | Problem::Abort { .. } => true,
            Problem::Pin { .. } if pins_matter => true,
            _ => self.time.ticks < TRUSTED_TICKS || is_dear(finding),
        }
    }

    /// What to say of a cost of 0.
    fn why_no_cost(&self, finding: &Finding) -> &'static str {
        match finding.problem {
            Problem::Refusal { .. } | Problem::Pin { .. } => "not measured, and may be large",
            _ if self.time.ticks == 0 => "not measured, since the log has no samples",
            _ => "too small to measure",
        }
    }

    fn write_findings(&self, out: &mut String, extent: Extent) -> fmt::Result {
        writeln!(out, "\nFindings, dearest first")?;
        let shown: Vec<_> = match extent {
            Extent::Brief => {
                self.findings.iter().filter(self.what_matters()).take(BRIEF_ROWS).collect()
            }
            Extent::Whole => self.findings.iter().collect(),
        };
        for (number, finding) in (1..).zip(&shown) {
            out.push_str(if number > 1 { "\n" } else { "" });
            paragraph(out, &format!("{number:>3}. "), &finding.title())?;
            let cost = match finding.cost_us {
                0.0 => self.why_no_cost(finding).into(),
                cost_us => format!(
                    "{}, {:.0}% of the time",
                    duration(cost_us),
                    100.0 * cost_us / self.time.total.max(1.0)
                ),
            };
            paragraph(out, "     Cost:  ", &cost)?;
            if let Some((first, others)) = finding.guest.split_first() {
                writeln!(out, "     Guest: {}{}", printable(first), and_more(others.len()))?;
            }
            if let Some(rust) = &finding.rust {
                writeln!(
                    out,
                    "     Rust:  {}{}",
                    printable(&rust.to_string()),
                    and_more(finding.other_lines)
                )?;
            }
            paragraph(out, "     Cure:  ", &finding.advice())?;
        }
        match (shown.len(), self.findings.len() - shown.len()) {
            (0, 0) => writeln!(out, "  None."),
            (_, 0) => Ok(()),
            (0, more) => writeln!(out, "  None costs 1% of the time. --all shows {more}."),
            (_, more) => writeln!(out, "\n  --all shows {more} more, which cost less."),
        }
    }
}

/// Whether a location is a portal's name and its greens as numbers.
fn is_unnamed(location: &str) -> bool {
    let greens = location.strip_suffix(']').and_then(|it| it.split_once('['));
    greens.is_some_and(|(_, greens)| greens.split(", ").all(|it| it.parse::<u64>().is_ok()))
}

fn and_more(others: usize) -> String {
    if others == 0 { String::new() } else { format!(", and {others} more") }
}

/// Fills lines with words, the first after `head` and the others under it.
fn paragraph(out: &mut String, head: &str, text: &str) -> fmt::Result {
    let mut line = head.to_owned();
    for word in printable(text).split(' ') {
        if line.len() > head.len() && line.len() + word.len() > WIDTH {
            writeln!(out, "{}", line.trim_end())?;
            line = " ".repeat(head.len());
        }
        write!(line, "{word} ")?;
    }
    writeln!(out, "{}", line.trim_end())
}

/// Text from a log, with its control characters spelled out, so that it cannot steer a terminal.
pub fn printable(text: &str) -> String {
    let spell = |c: char| if c.is_control() { c.escape_default().to_string() } else { c.into() };
    text.chars().map(spell).collect()
}

fn duration(us: f64) -> String {
    match us {
        ..9_950.0 => format!("{:.1} ms", us / 1e3),
        ..999_500.0 => format!("{:.0} ms", us / 1e3),
        _ => format!("{:.2} s", us / 1e6),
    }
}

/// With commas between the thousands.
pub fn count(number: u64) -> String {
    match number {
        ..1000 => number.to_string(),
        _ => format!("{},{:03}", count(number / 1000), number % 1000),
    }
}
