//! Nominators whose advice is bad. Code must be right all the same.

use fastrand::Rng;
use holloway_backend::nominate::{Loops, NoNominees, Nominations, Nominator};
use holloway_ir::{Block, Cfg, Trace, Value};

/// Who advises the allocator.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Adviser {
    None,
    Loops,
    Random,
    Hostile,
}

impl Adviser {
    pub const ALL: [Adviser; 4] = [Self::None, Self::Loops, Self::Random, Self::Hostile];

    pub fn name(self) -> &'static str {
        ["no nominees", "loop nominees", "random nominees", "hostile nominees"][self as usize]
    }

    pub fn maker(self) -> fn() -> Box<dyn Nominator> {
        match self {
            Adviser::None => || Box::new(NoNominees),
            Adviser::Loops => || Box::new(Loops::default()),
            Adviser::Random => || Box::new(Random(Rng::with_seed(0))),
            Adviser::Hostile => || Box::new(Hostile(Rng::with_seed(0))),
        }
    }
}

/// Names values that could be live, so that its advice is taken.
struct Random(Rng);

impl Nominator for Random {
    fn nominate(&mut self, function: &Trace, cfg: &Cfg, block: Block, out: &mut Nominations) {
        let Random(rng) = self;
        let dominators = std::iter::successors(Some(block), |&block| cfg.idom(block));
        let mut values: Vec<Value> = dominators.flat_map(|it| function.block_values(it)).collect();
        values.retain(|&value| function[value].ty.is_some());
        for (index, at) in function.block_values(block).enumerate() {
            if index > 0 && rng.u32(..6) != 0 {
                continue;
            }
            if index > 0 {
                out.region(at);
            }
            rng.shuffle(&mut values);
            let count = rng.choice([0, 3, 12, usize::MAX]).unwrap();
            values.iter().take(count).for_each(|&value| out.nominate(value));
        }
        values.into_iter().filter(|_| rng.bool()).for_each(|value| out.live_on_exit(value));
    }
}

/// Names anything, in any order and over and over: what is dead, or not yet defined, or in another
/// block, or has no value, or does not exist.
struct Hostile(Rng);

impl Nominator for Hostile {
    fn nominate(&mut self, function: &Trace, _: &Cfg, block: Block, out: &mut Nominations) {
        let Hostile(rng) = self;
        for _ in 0..rng.choice([0, 5, 40, 300]).unwrap() {
            let value = match rng.u32(..16) {
                0 => Value::at(function.len() + rng.choice([0, 1, 1 << 30]).unwrap()),
                1..6 => rng.choice(function.block_values(block)).unwrap(),
                _ => Value::at(rng.usize(..function.len())),
            };
            for _ in 0..rng.u32(1..3) {
                match rng.u32(..8) {
                    0 => out.region(value),
                    1 | 2 => out.live_on_exit(value),
                    _ => out.nominate(value),
                }
            }
        }
    }
}
