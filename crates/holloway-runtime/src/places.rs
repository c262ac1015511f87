//! What is known of each position in the guest program: how hot it is, and its code.

use holloway_backend::CodeId;
use holloway_codewriter::{FunctionId, GreenLeaf};
use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;

use crate::counters::{self, SLOTS, Slot};

/// The counters decay each time that this many places have become hot.
const DECAY_PERIOD: u32 = 256;
/// A blacklist lasts at most 2 to this power thresholds.
const MAX_BACKOFF: u32 = 16;

/// A portal, and the values of its green variables.
#[derive(Clone, PartialEq, Eq, Hash, Debug)]
pub(crate) struct Key {
    pub portal: FunctionId,
    /// One word for each green, and then the identity of each that is a `Frozen`.
    pub words: SmallVec<[u64; 4]>,
}

impl Key {
    /// `word` gives the portal's parameters by position.
    pub fn new(portal: FunctionId, greens: &[GreenLeaf], word: impl Fn(usize) -> u64) -> Key {
        let identities = greens.iter().filter(|green| green.is_frozen).map(|green| {
            // SAFETY: the parameter is a live `&Frozen`, which starts with its identity.
            unsafe { (word(green.position) as *const u64).read() }
        });
        Key {
            portal,
            words: greens.iter().map(|green| word(green.position)).chain(identities).collect(),
        }
    }
}

/// The way to being traced, for a place or a guard.
#[derive(Clone, Copy, Default, Debug)]
pub(crate) struct Heat {
    count: u64,
    /// Each doubles the wait, so a blacklist expires, ever more slowly.
    failures: u32,
    is_tracing: bool,
}

impl Heat {
    /// Counts visits. If this gives true, a trace must begin, and [`settle`](Self::settle) follow.
    pub fn warm(&mut self, visits: u32, threshold: u32) -> bool {
        self.count += u64::from(visits);
        let is_hot = !self.is_tracing
            && self.count >= u64::from(threshold) << self.failures.min(MAX_BACKOFF);
        self.is_tracing |= is_hot;
        is_hot
    }

    /// Ends a trace that gave no code. Without a `penalty` the next visit tries again.
    pub fn settle(&mut self, penalty: bool) {
        self.is_tracing = false;
        if penalty {
            (self.count, self.failures) = (0, self.failures + 1);
        }
    }
}

#[derive(Default)]
pub(crate) struct Place {
    pub heat: Heat,
    pub code: Option<CodeId>,
    /// Whether a trace from here has come back here.
    pub is_loop: bool,
    /// To throw away a trace that did not, and to replace one that was compiled all the same.
    pub retries: Chances,
    pub retraces: Chances,
}

/// Two chances at something.
#[derive(Default)]
pub(crate) struct Chances {
    spent: u8,
}

impl Chances {
    /// Takes one, if one is left.
    pub fn spend(&mut self) -> bool {
        let is_left = self.spent < 2;
        self.spent += u8::from(is_left);
        is_left
    }
}

/// Something that the tracer can be told not to follow.
#[derive(Clone, PartialEq, Eq, Hash, Debug)]
pub(crate) enum Callee {
    Guest(Key),
    Helper(FunctionId),
}

pub(crate) struct Places {
    known: FxHashMap<Key, Place>,
    /// Which counters stand for some place with code, and so must go on overflowing.
    saturated: Vec<bool>,
    became_hot: u32,
    pub never_inlined: FxHashSet<Callee>,
}

/// What to do at a merge point.
pub(crate) enum Verdict {
    Interpret,
    Trace,
    Run(CodeId),
}

impl Places {
    pub fn new() -> Places {
        Places {
            known: FxHashMap::default(),
            saturated: Vec::new(),
            became_hot: 0,
            never_inlined: FxHashSet::default(),
        }
    }

    pub fn code(&self, key: &Key) -> Option<CodeId> {
        self.known.get(key)?.code
    }

    pub fn place(&mut self, key: &Key) -> &mut Place {
        self.known.entry(key.clone()).or_default()
    }

    /// Decides on a visit whose counter has overflowed.
    pub fn visit(&mut self, key: &Key, slot: Slot, threshold: u32) -> Verdict {
        if let Some(code) = self.code(key) {
            return Verdict::Run(code);
        }
        let is_shared = self.saturated.get(usize::from(slot.0)) == Some(&true);
        if !self
            .place(key)
            .heat
            .warm(if is_shared { 1 } else { counters::limit(threshold) }, threshold)
        {
            if !is_shared {
                slot.reset();
            }
            return Verdict::Interpret;
        }
        // The counter stays full, so that a trace given up without a penalty is retried at once.
        self.became_hot += 1;
        if self.became_hot.is_multiple_of(DECAY_PERIOD) {
            counters::decay();
        }
        Verdict::Trace
    }

    pub fn install(&mut self, key: &Key, slot: Slot, code: CodeId) {
        self.place(key).code = Some(code);
        self.saturated.resize(SLOTS, false);
        self.saturated[usize::from(slot.0)] = true;
        slot.saturate();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn visits_until_hot(heat: &mut Heat) -> usize {
        (1..).find(|_| heat.warm(1, 10)).unwrap()
    }

    #[test]
    fn a_blacklist_expires_after_twice_the_last_wait() {
        let mut heat = Heat::default();
        for wait in [10, 20, 40] {
            assert_eq!(visits_until_hot(&mut heat), wait);
            assert!(!heat.warm(100, 10), "one trace at a time");
            heat.settle(true);
        }
    }

    #[test]
    fn counters_decay_as_other_places_become_hot() {
        counters::start(&crate::Config::default().threshold(100));
        let (warm, mut places) = (Slot(0), Places::new());
        assert!((0..80).all(|_| !warm.tick(crate::Visit::Loop)));
        for word in 0..DECAY_PERIOD {
            let key = Key { portal: FunctionId::at(0), words: [word.into()][..].into() };
            assert!(matches!(places.visit(&key, Slot(1), 100), Verdict::Trace));
        }
        assert_eq!((1..).find(|_| warm.tick(crate::Visit::Loop)), Some(40));
    }
}
