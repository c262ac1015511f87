//! The guest's location and the Rust line behind each operation.
//!
//! A [`Provenance`] packs the numbers of both, since the tracer makes one for each instruction that it runs. A
//! number that does not fit is left out.

use std::hash::Hash;

use holloway_codewriter::{
    Action, Codewriter, FunctionId, Hint, Insn, JitCode, ObjectHint, Pc, Source, Step,
};
use holloway_ir::Provenance;
use rustc_hash::FxHashMap;
use serde::Serialize;

use super::Event;
use crate::places::Key;

/// Names one of the guest's locations.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug, Serialize)]
pub(crate) struct GuestId(u32);

/// The bits of a provenance, from the lowest: the mark of a promotion, then one more than each number.
const LINE_BITS: u32 = 14;
const GUEST_BITS: u32 = 17;

pub(super) fn pack(Site(guest, line): Site, is_promotion: bool) -> Provenance {
    let field = |number: Option<u32>, bits| number.map(|it| it + 1).filter(|it| it >> bits == 0);
    let (guest, line) = (field(guest.map(|it| it.0), GUEST_BITS), field(line, LINE_BITS));
    Provenance((guest.unwrap_or(0) << LINE_BITS | line.unwrap_or(0)) << 1 | u32::from(is_promotion))
}

pub(crate) fn site(Provenance(word): Provenance) -> Site {
    let (guest, line) = (word >> 1 >> LINE_BITS, word >> 1 & ((1 << LINE_BITS) - 1));
    Site(guest.checked_sub(1).map(GuestId), line.checked_sub(1))
}

pub(super) fn is_promotion(Provenance(word): Provenance) -> bool {
    word & 1 != 0
}

pub(crate) type Instruction<'a> = (FunctionId, &'a JitCode, Pc);

/// A guest's location and a Rust line, as positions in the lists of the `names` events.
#[derive(Clone, Copy, Serialize)]
pub(crate) struct Site(pub Option<GuestId>, pub Option<u32>);

#[derive(Serialize)]
pub(crate) struct RustLine {
    file: &'static str,
    line: u32,
    function: String,
}

/// Numbers things in the order in which they are first met.
struct Numbering<T> {
    all: Vec<T>,
    numbers: FxHashMap<T, u32>,
    /// How many the log has been told of.
    told: usize,
}

impl<T> Default for Numbering<T> {
    fn default() -> Self {
        Numbering { all: Vec::new(), numbers: FxHashMap::default(), told: 0 }
    }
}

impl<T: Clone + Eq + Hash> Numbering<T> {
    fn number(&mut self, item: T) -> u32 {
        *self.numbers.entry(item).or_insert_with_key(|item| {
            self.all.push(item.clone());
            self.all.len() as u32 - 1
        })
    }

    fn take_new(&mut self) -> &[T] {
        &self.all[std::mem::replace(&mut self.told, self.all.len())..]
    }
}

#[derive(Default)]
pub(super) struct Names {
    guests: Numbering<String>,
    lines: Numbering<Source>,
    /// By function and instruction, for those that have been traced.
    numbered: Vec<Vec<Option<u32>>>,
    /// It holds addresses, so it lasts only until the next collection.
    pub located: FxHashMap<Key, GuestId>,
}

impl Names {
    pub fn guest(&mut self, location: String) -> GuestId {
        GuestId(self.guests.number(location))
    }

    pub fn line(&mut self, source: Source) -> u32 {
        self.lines.number(source)
    }

    /// The line of an instruction, unless that is in Holloway's own code.
    #[inline]
    pub fn line_at(&mut self, (function, code, pc): Instruction) -> Option<u32> {
        let (function, source) = (function.index() as usize, code.sources[pc as usize]?);
        let known = self.numbered.get(function).and_then(|lines| *lines.get(pc as usize)?);
        known.or_else(|| {
            self.numbered.resize(self.numbered.len().max(function + 1), Vec::new());
            self.numbered[function].resize(code.sources.len(), None);
            Some(*self.numbered[function][pc as usize].insert(self.lines.number(source)))
        })
    }

    /// Gives `write` the names that have been numbered since it was last called, if there are any.
    pub fn tell(&mut self, writer: &Codewriter, write: impl FnOnce(&Event)) {
        let describe = |&Source { function, line }: &Source| {
            let function = &writer[function];
            RustLine { file: function.file(), line, function: function.path() }
        };
        let from = (self.guests.told, self.lines.told);
        let rust: Vec<_> = self.lines.take_new().iter().map(describe).collect();
        let guest = self.guests.take_new();
        if guest.len() + rust.len() > 0 {
            write(&Event::Names { from, guest, rust: &rust });
        }
    }
}

/// Whether an instruction guards on a value, because its author asked or because it is called.
#[inline]
pub(super) fn promotes(insn: &Insn) -> bool {
    matches!(
        insn.step,
        Step::Do(Action::Hint(
            Hint::Promote
                | Hint::PromoteFrozen
                | Hint::PromoteBytes
                | Hint::Object(ObjectHint::PromoteClass | ObjectHint::PromoteHeader)
        ))
    )
}
