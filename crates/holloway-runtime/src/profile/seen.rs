//! What one instruction has been seen to do. Each record has a bounded size.

use holloway_ir::Type;
use smallvec::SmallVec;

/// The most values that a promotion is remembered to have had.
const MAX_VALUES: usize = 4;

/// A set of small numbers, such as the tags of an enum. One last member stands for all the others.
#[derive(Clone, Copy, PartialEq, Eq, Default, Debug)]
pub(crate) struct Keys(pub u32);

impl Keys {
    pub const OTHERS: u64 = 31;

    pub fn of(key: u64) -> Keys {
        Keys(1 << key.min(Keys::OTHERS))
    }

    pub fn has(self, key: u64) -> bool {
        self.0 & Keys::of(key).0 != 0
    }

    pub fn with(self, other: Keys) -> Keys {
        Keys(self.0 | other.0)
    }

    pub fn is_empty(self) -> bool {
        self.0 == 0
    }

    /// Whether each member stands only for itself.
    pub fn is_exact(self) -> bool {
        !self.has(Keys::OTHERS)
    }

    pub fn only(self) -> Option<u64> {
        (self.0.is_power_of_two() && self.is_exact()).then(|| self.0.trailing_zeros().into())
    }

    pub fn iter(self) -> impl Iterator<Item = u64> + Clone {
        let rests = std::iter::successors(Some(self.0), |rest| Some(rest & rest.wrapping_sub(1)));
        rests.take_while(|&rest| rest != 0).map(|rest| rest.trailing_zeros().into())
    }
}

impl FromIterator<u64> for Keys {
    fn from_iter<I: IntoIterator<Item = u64>>(keys: I) -> Keys {
        keys.into_iter().map(Keys::of).fold(Keys::default(), Keys::with)
    }
}

/// The ways that a branch or a switch has gone, or the tags that an access has met.
#[derive(Clone, Copy, Default)]
pub(crate) struct Outcomes {
    pub keys: Keys,
    /// The outcome of most runs, if there is one: each other outcome cancels one of its votes.
    favourite: u8,
    votes: u8,
}

impl Outcomes {
    /// Gives whether the key is new.
    #[inline]
    pub fn note(&mut self, key: u64) -> bool {
        let key = key.min(Keys::OTHERS);
        if self.votes == 0 {
            self.favourite = key as u8;
        }
        self.votes = self.votes.saturating_add_signed(if self.is_favourite(key) { 1 } else { -1 });
        let is_new = !self.keys.has(key);
        self.keys = self.keys.with(Keys::of(key));
        is_new
    }

    pub fn is_favourite(&self, key: u64) -> bool {
        key == u64::from(self.favourite)
    }
}

/// The values that a promotion has had.
#[derive(Clone)]
pub(crate) struct Values {
    pub ty: Type,
    /// The first few, each with its count.
    pub counted: SmallVec<[(u64, u32); 2]>,
    /// The count of all the others.
    others: u32,
    /// How many of the first few have died. Their room is not used again, so such a site ends up generic.
    dead: u8,
}

impl Values {
    pub fn new(ty: Type) -> Values {
        Values { ty, counted: SmallVec::new(), others: 0, dead: 0 }
    }

    /// Gives whether code that was made before would not have expected this.
    pub fn note(&mut self, bits: u64) -> bool {
        if let Some((_, count)) = self.counted.iter_mut().find(|(known, _)| *known == bits) {
            *count = count.saturating_add(1);
            return false;
        }
        if self.counted.len() + usize::from(self.dead) < MAX_VALUES {
            self.counted.push((bits, 1));
            return true;
        }
        self.others = self.others.saturating_add(1);
        self.others == 1
    }

    pub fn forget(&mut self, is_alive: impl Fn(u64) -> bool) {
        let count = self.counted.len();
        self.counted.retain(|&mut (bits, _)| is_alive(bits));
        self.dead += (count - self.counted.len()) as u8;
    }

    /// Whether it has had too many for a test of each.
    pub fn is_generic(&self) -> bool {
        self.others > 0
    }

    /// Those that are worth a test, commonest first. At a generic site that takes a quarter of the runs.
    pub fn expected(&self) -> SmallVec<[u64; MAX_VALUES]> {
        let mut counted = self.counted.clone();
        counted.sort_by_key(|&(_, count)| std::cmp::Reverse(count));
        let runs = counted.iter().map(|&(_, count)| count).fold(self.others, u32::saturating_add);
        counted.retain(|&mut (_, count)| !self.is_generic() || count > runs / 4);
        counted.into_iter().map(|(bits, _)| bits).collect()
    }
}

/// Whether profiling something again is likely to show anything new.
#[derive(Clone, Copy, Default)]
pub(crate) struct Maturity {
    runs: u32,
    /// The latest runs that showed nothing new.
    quiet: u32,
}

impl Maturity {
    pub fn begin_run(&mut self) {
        self.runs = self.runs.saturating_add(1);
    }

    pub fn end_run(&mut self, had_news: bool) {
        self.quiet = if had_news { 0 } else { self.quiet.saturating_add(1) };
    }

    pub fn has_run(&self) -> bool {
        self.runs > 0
    }

    pub fn is_reached(&self, patience: u32) -> bool {
        self.quiet >= patience || self.runs >= 4 * patience
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn values(runs: &[u64]) -> Values {
        let mut values = Values::new(Type::I64);
        runs.iter().for_each(|&bits| _ = values.note(bits));
        values
    }

    #[test]
    fn a_few_values_are_all_expected() {
        let few = values(&[5, 6, 6, 7, 8]);
        assert_eq!((&few.expected()[..], few.is_generic()), (&[6, 5, 7, 8][..], false));
    }

    #[test]
    fn among_many_values_only_the_common_ones_are() {
        let many = values(&[1, 2, 3, 4, 5, 2, 2, 6]);
        assert_eq!((&many.expected()[..], many.is_generic()), (&[2][..], true));
    }

    #[test]
    fn large_keys_share_one_member() {
        let keys = Keys::from_iter([2, 40, u64::MAX]);
        assert_eq!(keys.iter().collect::<Vec<_>>(), [2, Keys::OTHERS]);
        assert!(keys.has(1000) && !keys.has(3) && Keys::of(1000).only().is_none());
    }
}
