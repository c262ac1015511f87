//! When to trace, and when to try again.

/// A blacklist lasts at most 2 to this power thresholds.
const MAX_BACKOFF: u32 = 16;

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

    /// Makes the next visit hot.
    pub fn kindle(&mut self) {
        (self.count, self.failures) = (u32::MAX.into(), 0);
    }

    /// Ends a trace that gave no code. Without a `penalty` the next visit tries again.
    pub fn settle(&mut self, penalty: bool) {
        self.is_tracing = false;
        if penalty {
            (self.count, self.failures) = (0, self.failures + 1);
        }
    }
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
}
