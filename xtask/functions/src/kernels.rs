//! Each kernel, described once, and the same in Rust.

use crate::describe::Op::*;
use crate::describe::{Describe, Item, Ty};
use crate::{ours, theirs};

pub struct Kernel {
    pub name: &'static str,
    pub n: i64,
    /// The memory that it starts with.
    pub input: fn(usize) -> Vec<u64>,
    pub native: fn(&mut [u64], usize) -> i64,
    pub ours: fn(&mut ours::Describer),
    pub theirs: fn(&mut theirs::Describer),
}

macro_rules! kernels {
    ($($name:ident($n:expr, $input:expr),)*) => {
        pub const KERNELS: &[Kernel] = &[$(Kernel {
            name: stringify!($name),
            n: $n,
            input: $input,
            native: $name::native,
            ours: $name::describe,
            theirs: |d| $name::describe(d),
        }),*];
    };
}

kernels! {
    fibonacci(32, |_| Vec::new()),
    sieve(2_000_000, |n| vec![0; n / 8]),
    matrices(180, |n| noise(3 * n * n).into_iter().map(|it| ((it % 100) as f64).to_bits()).collect()),
    mandelbrot(400, |_| Vec::new()),
    sort(100_000, noise),
    hash(8_000_000, |n| noise(n / 8)),
    machine(3_000_000, machine::input),
}

fn noise(count: usize) -> Vec<u64> {
    let mut random = fastrand::Rng::with_seed(1);
    (0..count).map(|_| random.u64(..)).collect()
}

fn bytes(words: &mut [u64]) -> &mut [u8] {
    // SAFETY: these are the same bytes, and any bits are valid in both types.
    unsafe { std::slice::from_raw_parts_mut(words.as_mut_ptr().cast(), size_of_val(words)) }
}

/// By double recursion.
mod fibonacci {
    use super::*;

    pub fn native(_: &mut [u64], n: usize) -> i64 {
        (0..n).fold((0, 1), |(a, b), _| (b, a + b)).0
    }

    pub fn describe(d: &mut impl Describe) {
        let ([data, n], (small, []), (large, [])) = (d.inputs(), d.block([]), d.block([]));
        let is_small = d.with(Lt, n, 2);
        d.branch(is_small, (small, &[]), (large, &[]));
        d.switch_to(small);
        d.ret(n);
        d.switch_to(large);
        let [a, b] = [1, 2].map(|back| {
            let earlier = d.with(Sub, n, back);
            d.recurse([data, earlier])
        });
        let sum = d.op(Add, a, b);
        d.ret(sum);
    }
}

/// Counts the primes below `n`.
mod sieve {
    use super::*;

    pub fn native(data: &mut [u64], n: usize) -> i64 {
        let (crossed, mut count) = (bytes(data), 0);
        for prime in 2..n {
            if crossed[prime] == 0 {
                (2 * prime..n).step_by(prime).for_each(|multiple| crossed[multiple] = 1);
                count += 1;
            }
        }
        count
    }

    pub fn describe<D: Describe>(d: &mut D) {
        let ([crossed, n], first) = (d.inputs(), [d.int(2), d.int(0)]);
        let test = |d: &mut D, [number, _]: [_; 2]| d.op(Lt, number, n);
        let [_, count] = d.repeat(([Ty::Int; 2], first), test, |d, [number, count]| {
            let ((prime, []), (next, [counted])) = (d.block([]), d.block([Ty::Int]));
            let is_crossed = d.load(Item::Byte, crossed, number);
            d.branch(is_crossed, (next, &[count]), (prime, &[]));
            d.switch_to(prime);
            let (double, one) = (d.op(Add, number, number), d.int(1));
            d.each([double, n, number], |d, multiple| d.store(Item::Byte, crossed, multiple, one));
            let more = d.op(Add, count, one);
            d.goto(next, &[more]);
            d.switch_to(next);
            [d.with(Add, number, 1), counted]
        });
        d.ret(count);
    }
}

/// Multiplies two square matrices into a third.
mod matrices {
    use super::*;

    pub fn native(data: &mut [u64], n: usize) -> i64 {
        for (i, j) in (0..n).flat_map(|i| (0..n).map(move |j| (i, j))) {
            let term =
                |k| f64::from_bits(data[i * n + k]) * f64::from_bits(data[n * n + k * n + j]);
            data[2 * n * n + i * n + j] = (0..n).fold(0.0, |sum, k| sum + term(k)).to_bits();
        }
        0
    }

    pub fn describe<D: Describe>(d: &mut D) {
        let ([data, n], zero, one) = (d.inputs(), d.int(0), d.int(1));
        let second = d.op(Mul, n, n);
        let third = d.op(Add, second, second);
        let place = |d: &mut D, start: Option<_>, row, column| {
            let row = d.op(Mul, row, n);
            let column = start.map_or(column, |start| d.op(Add, start, column));
            d.op(Add, row, column)
        };
        d.each([zero, n, one], |d, i| {
            d.each([zero, n, one], |d, j| {
                let nothing = d.float(0.0);
                let sum = d.fold(n, (Ty::Float, nothing), |d, sum, k| {
                    let places = [place(d, None, i, k), place(d, Some(second), k, j)];
                    let [a, b] = places.map(|index| d.load(Item::Float, data, index));
                    let term = d.op(Mul, a, b);
                    d.op(Add, sum, term)
                });
                let index = place(d, Some(third), i, j);
                d.store(Item::Float, data, index, sum);
            });
        });
        d.ret(zero);
    }
}

/// Sums the iterations over a grid of `n` by `n` points.
mod mandelbrot {
    use super::*;

    const LIMIT: i64 = 100;
    const STEP: f64 = 0.005;

    pub fn native(_: &mut [u64], n: usize) -> i64 {
        let iterations = |(row, column): (usize, usize)| {
            let (re, im) = (column as f64 * STEP - 1.5, row as f64 * STEP - 1.0);
            let (mut x, mut y, mut count) = (0.0, 0.0, 0);
            while count < LIMIT && x * x + y * y <= 4.0 {
                (x, y, count) = (x * x - y * y + re, (x + x) * y + im, count + 1);
            }
            count
        };
        (0..n).flat_map(|row| (0..n).map(move |column| (row, column))).map(iterations).sum()
    }

    pub fn describe<D: Describe>(d: &mut D) {
        let ([_, n], zero) = (d.inputs(), d.int(0));
        let coordinate = |d: &mut D, index, start| {
            let (index, step, start) = (d.to_float(index), d.float(STEP), d.float(start));
            let distance = d.op(Mul, index, step);
            d.op(Sub, distance, start)
        };
        let total = d.fold(n, (Ty::Int, zero), |d, total, row| {
            d.fold(n, (Ty::Int, total), |d, total, column| {
                let point = [coordinate(d, column, 1.5), coordinate(d, row, 1.0)];
                let count = iterate(d, point);
                d.op(Add, total, count)
            })
        });
        d.ret(total);
    }

    fn iterate<D: Describe>(d: &mut D, [re, im]: [D::Value; 2]) -> D::Value {
        let (header, [x, y, count]) = d.block([Ty::Float, Ty::Float, Ty::Int]);
        let [test, step, done] = [(); 3].map(|()| d.block([]).0);
        let first = [d.float(0.0), d.float(0.0), d.int(0)];
        d.goto(header, &first);
        d.switch_to(header);
        let has_time = d.with(Lt, count, LIMIT);
        d.branch(has_time, (test, &[]), (done, &[]));
        d.switch_to(test);
        let (xx, yy, four) = (d.op(Mul, x, x), d.op(Mul, y, y), d.float(4.0));
        let norm = d.op(Add, xx, yy);
        let is_near = d.op(Le, norm, four);
        d.branch(is_near, (step, &[]), (done, &[]));
        d.switch_to(step);
        let (real, twice) = (d.op(Sub, xx, yy), d.op(Add, x, x));
        let imaginary = d.op(Mul, twice, y);
        let next = [d.op(Add, real, re), d.op(Add, imaginary, im), d.with(Add, count, 1)];
        d.goto(header, &next);
        d.switch_to(done);
        count
    }
}

/// Shell's sort, of signed integers.
mod sort {
    use super::*;

    pub fn native(data: &mut [u64], _: usize) -> i64 {
        data.sort_unstable_by_key(|&item| item as i64);
        0
    }

    pub fn describe<D: Describe>(d: &mut D) {
        let ([data, n], zero, one) = (d.inputs(), d.int(0), d.int(1));
        let test = |d: &mut D, [span]: [_; 1]| d.op(Lt, one, span);
        d.repeat(([Ty::Int], [n]), test, |d, [span]| {
            // Each gap is 7/16 of the last, and odd, so that they end with 1.
            let scaled = d.with(Mul, span, 7);
            let half = d.with(Shr, scaled, 5);
            let even = d.op(Add, half, half);
            let gap = d.op(Add, even, one);
            d.each([gap, n, one], |d, index| insert(d, data, gap, index));
            [gap]
        });
        d.ret(zero);
    }

    fn insert<D: Describe>(d: &mut D, data: D::Value, gap: D::Value, index: D::Value) {
        let (header, [hole]) = d.block([Ty::Int]);
        let [test, shift, done] = [(); 3].map(|()| d.block([]).0);
        let item = d.load(Item::Int, data, index);
        d.goto(header, &[index]);
        d.switch_to(header);
        let has_room = d.op(Le, gap, hole);
        d.branch(has_room, (test, &[]), (done, &[]));
        d.switch_to(test);
        let before = d.op(Sub, hole, gap);
        let other = d.load(Item::Int, data, before);
        let is_less = d.op(Lt, item, other);
        d.branch(is_less, (shift, &[]), (done, &[]));
        d.switch_to(shift);
        d.store(Item::Int, data, hole, other);
        d.goto(header, &[before]);
        d.switch_to(done);
        d.store(Item::Int, data, hole, item);
    }
}

/// A multiplicative hash of `n` bytes, one at a time, with a final mix.
mod hash {
    use super::*;

    const FACTOR: u64 = 0x9e37_79b9_7f4a_7c15;

    pub fn native(data: &mut [u64], n: usize) -> i64 {
        let mix = |hash: u64| (hash ^ hash >> 29).wrapping_mul(FACTOR);
        let hash = bytes(data).iter().fold(n as u64, |hash, &byte| mix(hash ^ u64::from(byte)));
        mix(mix(hash)) as i64
    }

    pub fn describe<D: Describe>(d: &mut D) {
        let [data, n] = d.inputs();
        let mix = |d: &mut D, hash| {
            let high = d.with(Shr, hash, 29);
            let folded = d.op(Xor, hash, high);
            d.with(Mul, folded, FACTOR as i64)
        };
        let hash = d.fold(n, (Ty::Int, n), |d, hash, index| {
            let byte = d.load(Item::Byte, data, index);
            let joined = d.op(Xor, hash, byte);
            mix(d, joined)
        });
        let once = mix(d, hash);
        let twice = mix(d, once);
        d.ret(twice);
    }
}

/// A state machine that makes one step for each byte, and switches on its state.
mod machine {
    use super::*;

    /// For each state: what it does to the sum, the bit that it tests, and the two next states.
    const STATES: [(crate::describe::Op, i64, [i64; 2]); 8] = [
        (Add, 1, [1, 4]),
        (Xor, 2, [2, 5]),
        (Sub, 4, [3, 0]),
        (Add, 8, [6, 1]),
        (Xor, 16, [5, 7]),
        (Sub, 32, [0, 3]),
        (Add, 64, [7, 2]),
        (Xor, 128, [4, 6]),
    ];

    /// It repeats, so that the time is not all spent on branches that cannot be predicted.
    pub fn input(n: usize) -> Vec<u64> {
        noise(8).into_iter().cycle().take(n / 8).collect()
    }

    pub fn native(data: &mut [u64], _: usize) -> i64 {
        let step = |(state, sum): (i64, i64), &byte: &u8| {
            let ((op, bit, next), byte) = (STATES[state as usize], i64::from(byte));
            let sum = match op {
                Add => (sum << 1).wrapping_add(byte),
                Sub => (sum << 1).wrapping_sub(byte),
                _ => sum << 1 ^ byte,
            };
            (next[usize::from(byte & bit == 0)], sum)
        };
        bytes(data).iter().fold((0, 0), step).1
    }

    pub fn describe<D: Describe>(d: &mut D) {
        let ([data, n], zero) = (d.inputs(), d.int(0));
        let test = |d: &mut D, [index, ..]: [_; 3]| d.op(Lt, index, n);
        let [.., sum] = d.repeat(([Ty::Int; 3], [zero; 3]), test, |d, [index, state, sum]| {
            let (cases, (lost, [])) = (STATES.map(|_| d.block([]).0), d.block([]));
            let (join, [next, summed]) = d.block([Ty::Int; 2]);
            let byte = d.load(Item::Byte, data, index);
            d.switch(state, &cases, lost);
            for (case, (op, bit, next)) in cases.into_iter().zip(STATES) {
                d.switch_to(case);
                let (is_set, [yes, no]) = (d.with(And, byte, bit), next.map(|it| d.int(it)));
                let shifted = d.with(Shl, sum, 1);
                let passed = [d.select(is_set, yes, no), d.op(op, shifted, byte)];
                d.goto(join, &passed);
            }
            d.switch_to(lost);
            d.ret(zero);
            d.switch_to(join);
            [d.with(Add, index, 1), next, summed]
        });
        d.ret(sum);
    }
}
