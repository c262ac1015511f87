//! Random programs for the dynamically typed guest, in each tier and under collection stress.
//!
//! `HOLLOWAY_CASES` says how many to run, and `HOLLOWAY_SEED` which is the first.

use fastrand::Rng;
use holloway::catch;
use holloway::gc::Array;

use super::guest::Op::{self, *};
use super::guest::{INDEXED, Label, Reg, Value, call, digest, recover, world};
use super::on_heap;
use crate::harness::{TIERS, eager, switch_off};
use crate::limits::passes;
use crate::random::variable;

/// Loops count in the registers from [`INDEXED`] on, up to the number in this one.
const LIMIT: Reg = INDEXED + 2;
const INTEGERS: [i64; 8] = [0, 1, 2, 3, 5, -7, 1 << 33, i64::MAX];
/// Stands for a target that is chosen when the function is complete.
const LATER: Label = Label::MAX;
const KINDS: u8 = 27;

/// Each jump that may go backward, and each call, spends fuel. So every program ends.
struct Generator {
    rng: Rng,
    code: Vec<Op>,
    functions: Vec<Label>,
    /// The kinds of statement in this program. With all of them a frame would seldom stay in values.
    kinds: Vec<u8>,
    /// Where the statements of this function start.
    statements: Vec<Label>,
}

impl Generator {
    /// Any register that a statement may write, or now and then a counter.
    fn source(&mut self) -> Reg {
        self.rng.usize(..LIMIT)
    }

    fn test(&mut self, target: Label) -> Op {
        match self.rng.u8(..3) {
            0 => JumpIfInteger(self.source(), target),
            _ => JumpIfLess(self.source(), self.source(), target),
        }
    }

    fn block(&mut self, depth: usize, loops: usize) {
        for _ in 0..self.rng.usize(1..5) {
            self.statements.push(self.code.len());
            match self.rng.u8(..10) {
                0 | 1 if depth < 3 => self.branch(depth + 1, loops),
                2 | 3 if depth < 3 && INDEXED + loops < LIMIT => self.repeat(depth + 1, loops),
                _ => self.simple(),
            }
        }
    }

    fn branch(&mut self, depth: usize, loops: usize) {
        let test = self.code.len();
        self.code.push(Jump(LATER));
        self.block(depth, loops);
        let skip = self.code.len();
        self.code.push(Jump(LATER));
        if self.rng.bool() {
            self.block(depth, loops);
        }
        (self.code[test], self.code[skip]) = (self.test(skip + 1), Jump(self.code.len()));
    }

    fn repeat(&mut self, depth: usize, loops: usize) {
        self.code.push(Set(INDEXED + loops, 0));
        let start = self.code.len();
        self.block(depth, loops + 1);
        self.code.extend([Spend(LATER), Next(INDEXED + loops, LIMIT, start)]);
    }

    fn simple(&mut self) {
        let [to, other] = [(); 2].map(|()| self.rng.usize(..INDEXED));
        let (a, b, rng) = (self.source(), self.source(), &mut self.rng);
        let function = self.functions[rng.usize(..self.functions.len())];
        let op = match self.kinds[rng.usize(..self.kinds.len())] {
            0 => Set(to, INTEGERS[rng.usize(..INTEGERS.len())]),
            1 => Move(to, a),
            2 => Add(to, a, b),
            3 => Make(to, a, rng.u8(..7)),
            4 => Call(to, a, function),
            5 => Multiply(to, a, b),
            6 => Modulo(to, a, rng.i64(2..7)),
            7 => Change(to),
            8 => Open(to, other),
            9 => Fill(to, a),
            10 => GetAt(to, a),
            11 => SetAt(a, b),
            12 => SwapHead(to),
            13 => SwapRed(to),
            14 => Lend(to, other),
            15 => Renew(rng.usize(..2)),
            16 => Length(to),
            17 => GetGlobal(to),
            18 => SetGlobal(a),
            19 => Promote(a),
            20 => Walk(to),
            21 => Print(a),
            22 => Make(to, to, 5),
            23 => Try(to, a, function),
            24 => Meddle(to),
            25 => Throw(a),
            _ => self.test(LATER),
        };
        if matches!(op, Call(..) | Try(..) | JumpIfLess(..) | JumpIfInteger(..)) {
            self.code.push(Spend(LATER));
        }
        self.code.push(op);
    }

    fn function(&mut self) -> Label {
        let start = self.code.len();
        self.functions.push(start);
        self.statements.clear();
        self.code.push(Set(LIMIT, self.rng.i64(2..12)));
        self.block(0, 0);
        let end = self.code.len();
        for op in &mut self.code[start..] {
            match op {
                Spend(target) => *target = end,
                JumpIfLess(.., target) | JumpIfInteger(_, target) if *target == LATER => {
                    *target = self.statements[self.rng.usize(..self.statements.len())];
                }
                _ => {}
            }
        }
        // A function that prints nothing leaves the optimiser more to remove.
        let printed = if self.rng.bool() { 0..INDEXED } else { 0..0 };
        self.code.extend(printed.map(Print).chain([Return(self.rng.usize(..INDEXED))]));
        start
    }
}

fn settings(rng: &mut Rng) -> String {
    let [threshold, function, bridge] = [1..5, 1..7, 1..4].map(|range| rng.u8(range));
    let mut settings =
        format!("threshold={threshold},function_threshold={function},bridge_threshold={bridge}");
    // A short limit has `auto` move places, so that traces and methods meet.
    if rng.u8(..3) > 0 {
        settings += &format!(",trace_limit={}", rng.u16(15..120));
    }
    let off_in_sixteen = rng.u8(..3);
    let off = passes().filter(|_| rng.u8(..16) < off_in_sixteen);
    settings.extend(off.map(|pass| format!(",{pass}")));
    settings
}

/// Runs one case, and gives the count of methods that it made.
fn check(seed: u64) -> u64 {
    let mut rng = Rng::with_seed(seed);
    let kinds = (0..KINDS).filter(|&kind| kind < 5 || rng.u8(..3) == 0).collect();
    let (settings, (code, functions, statements)) = (settings(&mut rng), Default::default());
    let collector = ["stress=3", "stress=23", "nursery=0,stress=11"][rng.usize(..3)];
    let mut generator = Generator { rng, code, functions, kinds, statements };
    let main = (0..generator.rng.u8(1..4)).map(|_| generator.function()).last().unwrap();
    let ops = generator.code;
    let run = || {
        let (code, world) = (Array::from_slice((), &ops), world());
        let results = (0..24).map(|argument| {
            world.fuel.set(25);
            digest(catch(call, (code, main, world, Value::Integer(argument), 0), recover), 3)
        });
        (results.collect::<Vec<_>>(), world.digest.get())
    };
    switch_off();
    let expected = on_heap("", run);
    let methods = TIERS.map(|tier| {
        let settings = format!("{settings},tier={tier}");
        eager(&settings).install();
        let actual = on_heap(collector, run);
        assert_eq!(actual, expected, "HOLLOWAY_SEED={seed}, under {settings}: {ops:?}");
        holloway::statistics().methods
    });
    methods.iter().sum()
}

#[test]
fn random_dynamic_programs_give_the_same_results() {
    let (first, cases) = (variable("HOLLOWAY_SEED", 0), variable("HOLLOWAY_CASES", 10));
    let announced = (first..first + cases).inspect(|seed| println!("HOLLOWAY_SEED={seed}"));
    let compiled = announced.filter(|&seed| check(seed) > 0).count() as u64;
    assert!(compiled * 2 > cases, "methods were made in only {compiled} of {cases} cases");
}
