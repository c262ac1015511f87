//! What a log has said so far of one JIT.

use std::collections::BTreeMap;
use std::rc::Rc;

use rustc_hash::FxHashMap;

use crate::events::{
    Clocks, Compiled, Counts, Id, Invalidated, Names, Position, RustLine, Samples, Site,
};
use crate::piece::{Cost, Piece};
use crate::time::Time;

/// The writes that have invalidated code which folded a field at one site.
#[derive(Default)]
pub struct Writes {
    pub count: u64,
    last: Option<u32>,
    /// The time that it took to make that code.
    pub making_us: f64,
}

#[derive(Default)]
pub struct Jit {
    pub guests: FxHashMap<u32, Rc<str>>,
    pub lines: FxHashMap<u32, Rc<RustLine>>,
    pub pieces: BTreeMap<Id, Piece>,
    /// By where each starts in code memory.
    starts: BTreeMap<u32, Id>,
    /// With the location of the code that the first of them invalidated.
    pub writes: BTreeMap<(Site, Rc<str>), Writes>,
    /// What its samples come to.
    pub time: Time,
    /// Those of its last samples, if it has had any.
    clocks: Option<Clocks>,
    /// For a log without: the times of its first and last lines, and of its tracing and compiling.
    pub span_us: (u64, u64),
    stages_us: (f64, f64),
}

impl Jit {
    pub fn starting_at(time_us: u64) -> Jit {
        Jit { span_us: (time_us, time_us), ..Jit::default() }
    }

    pub fn guest(&self, Site(guest, _): Site) -> Option<Rc<str>> {
        self.guests.get(&guest?).cloned()
    }

    pub fn rust(&self, Site(_, rust): Site) -> Option<Rc<RustLine>> {
        self.lines.get(&rust?).cloned()
    }

    pub fn name(&mut self, Names { from, guest, rust }: Names) {
        self.guests.extend((from.0..=u32::MAX).zip(guest));
        self.lines.extend((from.1..=u32::MAX).zip(rust));
    }

    pub fn add(&mut self, event: Compiled) {
        let parent = event.parent.and_then(|(parent, _)| self.pieces.get(&parent));
        let (id, root) = (event.id, parent.map_or(event.id, |parent| parent.root));
        self.starts.extend(event.code_offset.map(|start| (start, id)));
        self.stages_us.0 += event.tracing_us;
        self.stages_us.1 += event.optimising_us + event.assembling_us;
        self.pieces.insert(id, Piece::new(event, root));
    }

    pub fn invalidate(&mut self, Invalidated { id, at, write }: Invalidated) {
        let Some(piece) = self.pieces.get(&id) else { return };
        // Without a site, the code's own location is all that tells one field from another.
        let location = self.guest(at).unwrap_or_else(|| piece.location.clone());
        let writes = self.writes.entry((at, location)).or_default();
        writes.count += u64::from(write.is_none() || write != writes.last);
        (writes.last, writes.making_us) = (write, writes.making_us + piece.making_us);
    }

    fn cost(&mut self, id: Id, at: Position) -> Option<&mut Cost> {
        Some(self.pieces.get_mut(&id)?.costs.entry(Some(at)).or_default())
    }

    fn cost_at_offset(&mut self, offset: u32) -> Option<&mut Cost> {
        let (start, id) = self.starts.range(..=offset).next_back()?;
        let piece = self.pieces.get_mut(id).filter(|piece| offset - start < piece.code_bytes)?;
        Some(piece.cost_at_offset(offset - start))
    }

    /// Charges each sample to its operation, and gives the time that the line covers.
    pub fn sample(&mut self, samples: &Samples) -> Time {
        let time = Time::of(samples, self.clocks.replace(samples.clocks).unwrap_or_default());
        self.time.add(&time);
        let each = time.total / time.ticks.max(1) as f64;
        for &offset in &samples.code {
            self.cost_at_offset(offset).into_iter().for_each(|cost| cost.code += each);
        }
        for &offset in &samples.calls {
            self.cost_at_offset(offset).into_iter().for_each(|cost| cost.calls += each);
        }
        for &offset in &samples.collections {
            self.cost_at_offset(offset).into_iter().for_each(|cost| cost.collector += each);
        }
        for &(id, at) in &samples.exits {
            self.cost(id, at).into_iter().for_each(|cost| cost.blackhole += each);
        }
        time
    }

    pub fn count(&mut self, Counts { entries, runs, exits }: Counts) {
        let add = |sum: &mut u64, count| *sum = sum.saturating_add(count);
        for (id, count) in entries {
            self.pieces.entry(id).and_modify(|piece| add(&mut piece.entries, count));
        }
        for (id, count) in runs {
            self.pieces.entry(id).and_modify(|piece| add(piece.runs.get_or_insert(0), count));
        }
        for (id, at, count) in exits {
            self.cost(id, at).into_iter().for_each(|cost| add(&mut cost.exits, count));
        }
    }

    pub fn set_runs(&mut self, runs: &[u64]) {
        for (id, &runs) in (0..).zip(runs) {
            self.pieces.entry(id).and_modify(|piece| piece.runs = Some(runs));
        }
    }

    /// The time that no line of samples has told of.
    pub fn unsampled(&self) -> Option<Time> {
        let (span, (tracing, compiling)) = (self.span_us.1 - self.span_us.0, self.stages_us);
        self.clocks.is_none().then(|| Time::unsampled(span as f64, tracing, compiling))
    }
}
