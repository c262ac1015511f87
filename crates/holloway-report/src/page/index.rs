//! All that the page's script needs but the code. `script/data.js` reads it.

use serde::Serialize;
use serde_json::{Value, json};

use super::gather::{Entry, Gathered, Mark, activities};
use super::sources::file_and_line;
use super::{Page, Sources};
use crate::analysis::Hot;
use crate::events::RustLine;
use crate::finding::Finding;
use crate::text::TRUSTED_TICKS;

/// The long lists stand apart, since a `Value` of them would take many times their memory.
#[derive(Serialize)]
struct Index<'a, A, C> {
    #[serde(flatten)]
    summary: Value,
    pieces: &'a [Entry],
    marks: &'a [Mark],
    activity: A,
    collections: C,
}

pub fn of<'a>(page: &'a Page, title: &str, sources: &Sources) -> impl Serialize + 'a {
    let Page { report, gathered } = page;
    let Gathered { names, pieces, marks, activity, collections, .. } = gathered;
    let (guests, lines) = (&names.guests.all, &names.lines.all);
    let guest_quotes = sources.quote(guests.iter().map(|it| file_and_line(it)));
    let line_quotes = sources.quote(lines.iter().map(|it| Some((&*it.file, it.line))));
    let guests =
        guests.iter().zip(guest_quotes).map(|(it, text)| json!({"name": it, "text": text}));
    let lines = lines.iter().zip(line_quotes).map(|(it, text)| rust_line(it, text));
    let (split, matters) = (report.time.split(), report.what_matters());
    let summary = json!({
        "title": title,
        "warnings": report.warnings,
        "time": {
            "total": report.time.total,
            "samples": report.time.ticks,
            "isRough": report.time.ticks < TRUSTED_TICKS,
            "activities": activities(&report.time),
            "calls": split.calls,
            "unclocked": split.unclocked,
            "collections": report.collections,
            "end": gathered.end,
        },
        "whyNoCode": report.why_no_code(),
        "hot": Value::from_iter(report.hot.iter().map(hot)),
        "findings": Value::from_iter(report.findings.iter().map(|it| finding(it, matters(&it), page))),
        "guests": Value::from_iter(guests),
        "lines": Value::from_iter(lines),
    });
    Index { summary, pieces, marks, activity, collections }
}

fn rust_line(RustLine { file, line, function }: &RustLine, text: Option<String>) -> Value {
    let name = if *line == 0 { file.clone() } else { format!("{file}:{line}") };
    json!({"name": name, "function": function, "text": text})
}

fn hot(Hot { location, kind, time_us, bridges, entries, exits, runs, .. }: &Hot) -> Value {
    json!({
        "location": location, "kind": kind, "time": time_us,
        "bridges": bridges, "entries": entries, "exits": exits, "runs": runs,
    })
}

fn finding(finding: &Finding, matters: bool, Page { gathered, .. }: &Page) -> Value {
    json!({
        "title": finding.title(),
        "cure": finding.advice(),
        "cost": finding.cost_us,
        "matters": matters,
        "guests": finding.guest,
        "rust": finding.rust.as_ref().map(|it| rust_line(it, None)),
        "place": gathered.places.of(finding),
    })
}
