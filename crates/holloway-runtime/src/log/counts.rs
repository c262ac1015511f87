//! How often code was entered, run and left, since that was last written.

use holloway_backend::{CodeId, ExitId};
use rustc_hash::FxHashMap;
use serde::Serialize;

use crate::compile::Compiled;

#[derive(Default)]
pub(super) struct Counts {
    pub entries: FxHashMap<CodeId, u64>,
    pub exits: FxHashMap<ExitId, u64>,
    /// The runs of each piece of code that have been written.
    runs: Vec<u64>,
}

/// Each row starts with the code's number, and ends with a count.
#[derive(Serialize)]
pub(crate) struct Tally {
    entries: Vec<(usize, u64)>,
    runs: Vec<(usize, u64)>,
    exits: Vec<(usize, usize, u64)>,
}

impl Counts {
    /// What is new since the last, if anything is.
    pub fn take(&mut self, compiled: &[Compiled]) -> Option<Tally> {
        self.runs.resize(compiled.len(), 0);
        let runs = compiled.iter().zip(&mut self.runs).filter_map(|(code, written)| {
            let total = code.runs.as_ref()?.get();
            Some((code.id.index(), total - std::mem::replace(written, total))).filter(|it| it.1 > 0)
        });
        let exit = |(ExitId { code, at }, count)| (code.index(), at.index(), count);
        let mut tally = Tally {
            entries: self.entries.drain().map(|(code, count)| (code.index(), count)).collect(),
            runs: runs.collect(),
            exits: self.exits.drain().map(exit).collect(),
        };
        tally.entries.sort_unstable();
        tally.exits.sort_unstable();
        (tally.entries.len() + tally.runs.len() + tally.exits.len() > 0).then_some(tally)
    }
}
