//! Branches, loops and jumps.

use std::collections::BTreeMap;

use holloway::{Jit, jit};

#[derive(Default, Debug, Jit)]
struct Tally {
    calls: usize,
    items: [i64; 4],
    map: BTreeMap<u8, i64>,
}

#[jit]
impl Tally {
    fn count(&mut self) -> usize {
        self.calls += 1;
        self.calls
    }
}

#[jit]
fn mix(hash: i64, item: i64) -> i64 {
    hash.wrapping_mul(31).wrapping_add(item).wrapping_add(1)
}

fn filled(tally: &mut Tally) {
    tally.map.extend([(1, 10), (2, 20), (3, 30)]);
}

agree! {
    inline fn short_circuits(a: bool, b: bool) [tally: Tally] -> bool {
        (a && tally.count() > 0) || (b || tally.count() > 1) && !a
    }

    inline fn loops_with_values(n: i64 = 0..5) -> i64 {
        let mut i = 0;
        let found = loop {
            i += 1;
            if i % 2 == 0 {
                continue;
            }
            if i > n {
                break i * 10;
            }
        };
        while i > 0 && i != 3 {
            i -= 1;
        }
        found + i
    }

    inline fn labels(n: i64 = 0..6) -> i64 {
        let mut hash = 0;
        'rows: for i in 0..n {
            let mut j = 0;
            'columns: while j < n {
                j += 1;
                match i + j {
                    2 => continue 'columns,
                    4 => continue 'rows,
                    7 => break 'rows,
                    _ => hash = mix(hash, j),
                }
            }
        }
        'block: {
            if n == 2 {
                break 'block -1;
            }
            if n == 3 {
                return -2;
            }
            hash
        }
    }

    inline fn while_let(items: &'static [i64]) -> i64 {
        let (mut rest, mut hash) = (items, 0);
        while let [first, tail @ ..] = rest && *first != 8 {
            (hash, rest) = (mix(hash, *first), tail);
        }
        hash
    }

    inline fn ranges_at_the_limits(a: i8 = [-128, -1, 125, 127], n: i8 = [0, 2, -1]) -> i64 {
        let (b, mut hash) = (a.saturating_add(n), 0);
        for i in a..b { hash = mix(hash, i.into()) }
        for i in a..=b { hash = mix(hash, i.into()) }
        for i in (a..=b).rev() { hash = mix(hash, i.into()) }
        for i in u64::MAX - 1..=u64::MAX { hash = mix(hash, i as i64) }
        hash
    }

    inline fn range_adapters(end: u32 = [0, 1, 7], n: usize = 0..4) -> i64 {
        let mut hash = 0;
        for i in (0..end).skip(n).rev() { hash = mix(hash, i.into()) }
        for i in (0..end).rev().take(n) { hash = mix(hash, i.into()) }
        for i in (1..=end).step_by(n + 1) { hash = mix(hash, i.into()) }
        for (i, j) in (0..end).step_by(2).enumerate().rev() { hash = mix(hash, i as i64 * 9 + j as i64) }
        hash
    }

    inline fn slice_adapters(a: &'static [i64], b: &'static [i64]) -> i64 {
        let mut hash = 0;
        for item in a { hash = mix(hash, *item) }
        for (i, &item) in b.iter().enumerate().skip(1) { hash = mix(hash, item * i as i64) }
        for (x, y) in a.iter().copied().zip(b).rev() { hash = mix(hash, x - y) }
        hash
    }

    inline fn arrays_and_stored_ranges(a: i64 = 0..3) [tally: Tally] -> i64 {
        let (mut local, range, mut hash) = ([a, 2, 3], a..3, 0);
        for item in local {
            local[2] = 50;
            hash = mix(hash, item);
        }
        for item in &mut local { *item += 1 }
        for (to, from) in tally.items.iter_mut().zip(&local) { *to = *from }
        for i in range { hash = mix(hash, i) }
        hash
    }

    inline fn bounds_are_evaluated_once(n: usize = 0..3) [tally: Tally] -> usize {
        let mut end = n;
        for _ in tally.count()..end + 2 {
            end += 1;
        }
        end
    }

    mixed fn native_iterators(text: &'static str, items: &'static [i64]) -> i64 {
        let mut hash = 0;
        for letter in text.chars() {
            if letter == 'u' {
                break;
            }
            hash = mix(hash, letter as i64);
        }
        for pair in items.windows(2) { hash = mix(hash, pair[0] - pair[1]) }
        for item in items.iter().chain(items) { hash = mix(hash, *item) }
        hash.wrapping_add(items.iter().map(|item| item ^ hash).max().unwrap_or(0))
    }

    mixed fn a_native_iterator_evaluates_its_parts_once(n: usize = 0..3) [tally: Tally] -> i64 {
        filled(tally);
        let mut hash = 0;
        for (i, (_, value)) in (0..tally.count() + n).zip(&tally.map) {
            hash = mix(hash, value + i as i64);
        }
        hash
    }

    mixed fn loops_over_other_values(n: u8 = 0..3) [tally: Tally] -> i64 {
        filled(tally);
        let (map, inclusive, mut hash) = (&tally.map, 1..=n, 0);
        for (key, value) in map { hash = mix(hash, i64::from(*key) + value) }
        for i in inclusive { hash = mix(hash, i.into()) }
        for letter in 'a'..(b'a' + n) as char { hash = mix(hash, letter as i64) }
        hash
    }
}

#[test]
fn a_zero_step_panics() {
    #[jit(unroll_safe)]
    fn count(step: usize) -> usize {
        let mut count = 0;
        for _ in (0..4).step_by(step) {
            count += 1;
        }
        count
    }

    #[jit]
    fn portal(step: usize) -> usize {
        holloway::merge_point!();
        count(step)
    }

    holloway::Config::default().function_threshold(1).strict(true).install();
    assert_eq!([2, 2, 2].map(portal), [2; 3]);
    let panic = crate::harness::outcome(|| portal(0)).unwrap_err();
    assert!(panic.contains("step != 0"), "{panic}");
    assert!(holloway::statistics().guard_exits > 0);
}
