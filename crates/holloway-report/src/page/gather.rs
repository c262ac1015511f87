//! Keeps what the analysis would drop: the code, and when things happened.

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use rustc_hash::FxHashMap;
use serde::Serialize;
use serde_json::{Value, json};

use super::embeddable;
use super::names::Names;
use super::places::Places;
use crate::analysis::Witness;
use crate::events::{Aborted, Collected, Compiled, Event, Id, Line, Moved, Note, Position};
use crate::jit::Jit;
use crate::time::Time;

/// A piece without its code. Pieces are numbered through the whole log, and times are in microseconds.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Entry {
    jit: u32,
    id: Id,
    kind: Rc<str>,
    location: usize,
    /// Always an earlier piece, so that no log can make a cycle.
    parent: Option<(usize, Position)>,
    jumps_to: Option<usize>,
    offset: u32,
    bytes: u32,
    when: u64,
    /// Tracing, optimising and assembling.
    stages: [f64; 3],
    /// The guest's location and the Rust line of the guard that it leaves.
    guard: (Option<usize>, Option<usize>),
    entries: u64,
    runs: Option<u64>,
    /// The position; the time running, collecting and in the blackhole; the exits.
    costs: Vec<(Option<Position>, [u64; 3], u64)>,
}

/// Something that happened at one time, other than a compilation or a collection.
#[derive(Serialize, Default)]
pub struct Mark {
    when: u64,
    what: &'static str,
    piece: Option<usize>,
    location: Option<usize>,
    reason: Option<String>,
}

/// The page's numbers for those of one JIT.
#[derive(Default)]
struct Live {
    guests: FxHashMap<u32, usize>,
    lines: FxHashMap<u32, usize>,
    pieces: FxHashMap<Id, usize>,
    sampled_until: u64,
}

#[derive(Default)]
pub struct Gathered {
    pub names: Names,
    pub places: Places,
    pub pieces: Vec<Entry>,
    /// The code of each piece, as an element of the page.
    pub blocks: Vec<String>,
    pub marks: Vec<Mark>,
    /// From, to, the CPU time, and that of each activity.
    pub activity: Vec<(u64, u64, u64, [Option<u64>; 7])>,
    /// When, the JIT, minor, major, the pause, and the bytes in use.
    pub collections: Vec<(u64, u32, u32, u32, f64, u64)>,
    /// The time of the latest line.
    pub end: u64,
    live: BTreeMap<u32, Live>,
    /// The JITs of this run, and when it began. Logs that have been joined are shown one after another.
    run: (BTreeSet<u32>, u64),
    /// What the last line of samples covers.
    interval: (u64, u64),
}

impl Witness for Gathered {
    fn line(&mut self, &Line { jit, time_us, ref event }: &Line) {
        if matches!(event, Event::Start(_)) && !self.run.0.insert(jit) {
            self.run = ([jit].into(), self.end);
        }
        let when = self.run.1.saturating_add(time_us);
        self.end = self.end.max(when);
        let live = self.live.entry(jit).or_insert(Live { sampled_until: when, ..Live::default() });
        let of_piece = |what, id| {
            live.pieces.get(id).map(|&it| Mark { when, what, piece: Some(it), ..Mark::default() })
        };
        let mut of_place = |what, location, reason: &String| {
            let (location, reason) = (Some(self.names.guests.add(location)), Some(reason.clone()));
            Mark { when, what, piece: None, location, reason }
        };
        match event {
            Event::Names(names) => {
                let Names { guests, lines } = &mut self.names;
                let (guest, rust) = (names.guest.iter(), names.rust.iter());
                live.guests.extend((names.from.0..=u32::MAX).zip(guest.map(|it| guests.add(it))));
                live.lines.extend((names.from.1..=u32::MAX).zip(rust.map(|it| lines.add(it))));
            }
            Event::Compiled(compiled) => self.add(jit, when, compiled),
            Event::Aborted(Aborted { location, reason, .. }) => {
                self.marks.push(of_place("aborted", location, reason))
            }
            Event::Moved(Moved { location, reason }) => {
                self.marks.push(of_place("moved", location, reason))
            }
            Event::Invalidated(event) => self.marks.extend(of_piece("invalidated", &event.id)),
            Event::Retired(why, event) => self.marks.extend(of_piece(why, &event.id)),
            &Event::Collected(Collected { minor, major, pause_us, used_bytes }) => {
                self.collections.push((when, jit, minor, major, pause_us, used_bytes))
            }
            Event::Samples(_) => {
                self.interval = (std::mem::replace(&mut live.sampled_until, when), when)
            }
            _ => {}
        }
    }

    fn time(&mut self, time: &Time) {
        self.activity.push((self.interval.0, self.interval.1, whole(time.total), activities(time)));
    }

    fn ended(&mut self, number: u32, jit: &Jit) {
        let live = self.live.remove(&number).expect("a JIT starts with a line");
        self.places.add(jit, |id| live.pieces[&id]);
        for (id, piece) in &jit.pieces {
            let entry = &mut self.pieces[live.pieces[id]];
            (entry.entries, entry.runs) = (piece.entries, piece.runs);
            entry.costs.extend(piece.costs.iter().map(|(&at, cost)| {
                (at, [cost.running(), cost.collector, cost.blackhole].map(whole), cost.exits)
            }));
            if let Some((parent, at)) = piece.parent
                && let Some(site) = jit.pieces.get(&parent).map(|parent| parent.site(at))
            {
                entry.guard = (look_up(&live.guests, site.0), look_up(&live.lines, site.1));
            }
        }
    }
}

impl Gathered {
    fn add(&mut self, jit: u32, when: u64, event: &Compiled) {
        let (live, number) = (self.live.get_mut(&jit).expect("it has a line"), self.pieces.len());
        let parent = event.parent.and_then(|(id, at)| Some((*live.pieces.get(&id)?, at)));
        live.pieces.insert(event.id, number);
        self.blocks.push(block(number, event, live));
        self.pieces.push(Entry {
            jit,
            id: event.id,
            kind: event.kind.clone(),
            location: self.names.guests.add(&event.location),
            parent,
            jumps_to: look_up(&live.pieces, event.jumps_to),
            offset: event.code_offset.unwrap_or(0),
            bytes: event.code_bytes,
            when,
            stages: [event.tracing_us, event.optimising_us, event.assembling_us],
            guard: (None, None),
            entries: 0,
            runs: None,
            costs: Vec::new(),
        });
    }
}

/// Its attributes list the names that it uses, so that a search for one need not parse it.
fn block(number: usize, event: &Compiled, live: &Live) -> String {
    let renumber =
        |&(at, guest, rust)| (at, look_up(&live.guests, guest), look_up(&live.lines, rust));
    let operations: Vec<_> = event.operations.iter().map(renumber).collect();
    let list = |numbers: BTreeSet<usize>| json!(numbers);
    let guests = list(operations.iter().filter_map(|it| it.1).collect());
    let lines = list(operations.iter().filter_map(|it| it.2).collect());
    let notes: Vec<_> = event.notes.iter().filter_map(|it| note(it, live)).collect();
    let code = embeddable(&(&event.trace, operations, notes, &event.code));
    format!(
        "<script type=\"application/json\" id=\"piece-{number}\" data-guests=\"{guests}\" \
         data-lines=\"{lines}\">{code}</script>\n"
    )
}

fn note(note: &Note, live: &Live) -> Option<Value> {
    Some(match note {
        Note::Call { at, callee, why, definition } => {
            let definition = look_up(&live.lines, *definition);
            json!({"at": at, "note": "call", "name": callee, "why": why, "definition": definition})
        }
        Note::Allocation { at, r#type, escape, escape_at, .. } => {
            json!({"at": at, "note": "allocation", "name": r#type, "why": escape, "escapeAt": escape_at})
        }
        Note::Promotion { at } => json!({"at": at, "note": "promotion"}),
        Note::Forcing { at } => json!({"at": at, "note": "forcing"}),
        _ => return None,
    })
}

fn look_up(numbers: &FxHashMap<u32, usize>, number: Option<u32>) -> Option<usize> {
    numbers.get(&number?).copied()
}

fn whole(time_us: f64) -> u64 {
    time_us.round() as u64
}

/// In the order of the script's `ACTIVITIES`.
pub fn activities(time: &Time) -> [Option<u64>; 7] {
    let it = time.split();
    let [tracing, compiling, collector, logging] =
        [it.tracing, it.compiling, it.collector, it.logging].map(Some);
    [it.interpreter, tracing, compiling, it.compiled, it.blackhole, collector, logging]
        .map(|time_us| time_us.map(whole))
}
