//! Pseudo-random numbers, from Blackman and Vigna's xoshiro256**.

use std::cell::Cell;
use std::hash::{BuildHasher, RandomState};

use holloway::gc::Trace;
use holloway::{Jit, jit};

use super::one_float;
use crate::native::Call;
use crate::unwind::{Outcome, Unwind};
use crate::value::Value;
use crate::values::Values;

/// How many numbers are thrown away, to spread a seed over the whole state.
const WARM_UP: usize = 16;
/// The distance between the floats that it gives: 2^-53.
const FLOAT_STEP: f64 = f64::EPSILON / 2.0;

#[derive(Jit, Trace)]
pub struct Generator(Cell<u64>, Cell<u64>, Cell<u64>, Cell<u64>);

impl Generator {
    pub fn new() -> Generator {
        let generator = Generator(Cell::new(0), Cell::new(0), Cell::new(0), Cell::new(0));
        generator.seed(unpredictable_seed());
        generator
    }

    fn seed(&self, (first, second): (i64, i64)) {
        self.0.set(first as u64);
        self.1.set(0xFF);
        self.2.set(second as u64);
        self.3.set(0);
        for _ in 0..WARM_UP {
            self.next();
        }
    }
}

#[jit]
impl Generator {
    #[inline]
    fn next(&self) -> u64 {
        let (a, b) = (self.0.get(), self.1.get());
        let (c, d) = (self.2.get() ^ a, self.3.get() ^ b);
        self.0.set(a ^ d);
        self.1.set(b ^ c);
        self.2.set(c ^ (b << 17));
        self.3.set(d.rotate_left(45));
        b.wrapping_mul(5).rotate_left(7).wrapping_mul(9)
    }

    /// Each number from 0 to `most` is as likely as any other.
    #[inline]
    fn up_to(&self, most: u64) -> u64 {
        let mask = if most == 0 { 0 } else { u64::MAX >> most.leading_zeros() };
        loop {
            let number = self.next() & mask;
            if number <= most {
                return number;
            }
        }
    }
}

fn unpredictable_seed() -> (i64, i64) {
    let entropy = RandomState::new();
    (entropy.hash_one(0) as i64, entropy.hash_one(1) as i64)
}

#[jit]
#[inline(never)]
pub fn random(call: Call) -> Outcome<Values> {
    let generator = &call.state.generator;
    let (least, most) = match call.count() {
        0 => return one_float((generator.next() >> 11) as i64 as f64 * FLOAT_STEP),
        1 => match call.integer(0)? {
            0 => (0, -1),
            most => interval(call, 1, most)?,
        },
        2 => interval(call, call.integer(0)?, call.integer(1)?)?,
        _ => return Err(Unwind::library("wrong number of arguments")),
    };
    let offset = generator.up_to(most.wrapping_sub(least) as u64);
    Ok(Values::one(Value::Int(least.wrapping_add(offset as i64))))
}

#[jit]
#[inline(always)]
fn interval(call: Call, least: i64, most: i64) -> Outcome<(i64, i64)> {
    if least <= most { Ok((least, most)) } else { Err(call.bad_argument(0, "interval is empty")) }
}

pub fn randomseed(call: Call) -> Outcome<Values> {
    let seed = if call.count() == 0 {
        unpredictable_seed()
    } else {
        (call.integer(0)?, call.integer_or(1, 0)?)
    };
    call.state.generator.seed(seed);
    Ok(Values::two(Value::Int(seed.0), Value::Int(seed.1)))
}
