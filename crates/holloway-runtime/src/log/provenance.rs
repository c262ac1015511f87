//! The guest's location and the Rust line behind each operation.
//!
//! A [`Provenance`] is a position in a table that lasts as long as the JIT, since a bridge copies operations of
//! its parent. The first entry says that nothing is known.

use std::hash::Hash;

use holloway_codewriter::{Action, Codewriter, Hint, Insn, ObjectHint, Source, Step};
use holloway_ir::Provenance;
use rustc_hash::FxHashMap;
use serde::Serialize;

use super::Event;
use crate::places::Key;

/// Names one of the guest's locations.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug, Serialize)]
pub(crate) struct GuestId(u32);

#[derive(Clone, Copy, PartialEq, Eq, Hash, Default)]
pub(super) struct Origin {
    pub guest: Option<GuestId>,
    pub source: Option<Source>,
    pub is_promotion: bool,
}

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

pub(super) struct Origins {
    origins: Numbering<Origin>,
    /// Most instructions come from where the one before did.
    last: (Origin, Provenance),
    guests: Numbering<String>,
    lines: Numbering<Source>,
    /// It holds addresses, so it lasts only until the next collection.
    pub located: FxHashMap<Key, GuestId>,
}

impl Default for Origins {
    fn default() -> Self {
        let mut origins = Numbering::default();
        origins.number(Origin::default());
        let (last, guests, lines, located) = Default::default();
        Origins { origins, last, guests, lines, located }
    }
}

impl Origins {
    pub fn guest(&mut self, location: String) -> GuestId {
        GuestId(self.guests.number(location))
    }

    #[inline]
    pub fn provenance(&mut self, origin: Origin) -> Provenance {
        if origin != self.last.0 {
            self.last = (origin, Provenance(self.origins.number(origin)));
        }
        self.last.1
    }

    pub fn origin(&self, provenance: Provenance) -> Origin {
        self.origins.all[provenance.0 as usize]
    }

    pub fn line(&mut self, source: Source) -> u32 {
        self.lines.number(source)
    }

    pub fn site(&mut self, provenance: Provenance) -> Site {
        let Origin { guest, source, .. } = self.origin(provenance);
        Site(guest, source.map(|source| self.line(source)))
    }

    /// Gives `write` the names that have been numbered since it was last called, if there are any.
    pub fn tell(&mut self, writer: &Codewriter, write: impl FnOnce(&Event)) {
        let describe = |&Source { function, line }: &Source| {
            let function = &writer[function];
            RustLine { file: function.file(), line, function: function.name().into() }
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
