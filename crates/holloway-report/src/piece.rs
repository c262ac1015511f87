//! One loop, function, bridge or method, and what each of its operations cost.

use std::rc::Rc;

use rustc_hash::FxHashMap;

use crate::events::{Compiled, Id, Note, Position, Site};

/// Microseconds, by the samples, and a count.
#[derive(Clone, Copy, Default)]
pub struct Cost {
    /// In its own instructions.
    pub code: f64,
    /// In the native code that it calls.
    pub calls: f64,
    /// In the collections that it started.
    pub collector: f64,
    /// In the blackhole, after it failed.
    pub blackhole: f64,
    /// How often it failed without a bridge.
    pub exits: u64,
}

impl Cost {
    pub fn running(&self) -> f64 {
        self.code + self.calls
    }

    fn add(self, more: &Cost) -> Cost {
        Cost {
            code: self.code + more.code,
            calls: self.calls + more.calls,
            collector: self.collector + more.collector,
            blackhole: self.blackhole + more.blackhole,
            exits: self.exits.saturating_add(more.exits),
        }
    }
}

pub struct Piece {
    pub kind: Rc<str>,
    pub location: Rc<str>,
    pub parent: Option<(Id, Position)>,
    /// The piece from which it descends by bridges, or itself.
    pub root: Id,
    pub code_bytes: u32,
    /// The time that it took to trace and compile.
    pub making_us: f64,
    pub notes: Vec<Note>,
    /// In the order of their positions.
    pub sites: Vec<(Position, Site)>,
    /// Where the code of each operation starts, by offset from the piece's start.
    starts: Vec<(u32, Option<Position>)>,
    /// Only for the operations that have any. Code that belongs to none has no position.
    pub costs: FxHashMap<Option<Position>, Cost>,
    pub entries: u64,
    /// If they were counted.
    pub runs: Option<u64>,
}

impl Piece {
    pub fn new(event: Compiled, root: Id) -> Piece {
        let mut starts: Vec<_> = event.code.iter().map(|&(offset, at, _)| (offset, at)).collect();
        starts.dedup_by_key(|&mut (_, at)| at);
        starts.shrink_to_fit();
        let sites = event.operations.iter().map(|&(at, guest, rust)| (at, Site(guest, rust)));
        Piece {
            kind: event.kind,
            location: event.location,
            parent: event.parent,
            root,
            code_bytes: event.code_bytes,
            making_us: event
                .cpu_us
                .map(|it| it as f64)
                .unwrap_or(event.tracing_us + event.optimising_us + event.assembling_us),
            notes: event.notes,
            sites: sites.collect(),
            starts,
            costs: FxHashMap::default(),
            entries: 0,
            runs: None,
        }
    }

    pub fn site(&self, at: Position) -> Site {
        let found = self.sites.binary_search_by_key(&at, |&(position, _)| position);
        found.map(|index| self.sites[index].1).unwrap_or_default()
    }

    pub fn cost(&self, at: Position) -> Cost {
        self.costs.get(&Some(at)).copied().unwrap_or_default()
    }

    pub fn total(&self) -> Cost {
        self.costs.values().fold(Cost::default(), Cost::add)
    }

    /// That of the operation whose code lies so far from the piece's start.
    pub fn cost_at_offset(&mut self, offset: u32) -> &mut Cost {
        let before = &self.starts[..self.starts.partition_point(|&(start, _)| start <= offset)];
        self.costs.entry(before.last().and_then(|&(_, at)| at)).or_default()
    }
}
