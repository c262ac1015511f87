//! Random guest programs, with the JIT off and under random settings.
//!
//! `HOLLOWAY_CASES` says how many to run, and `HOLLOWAY_SEED` which is the first.

use std::panic::{AssertUnwindSafe, catch_unwind};

use fastrand::Rng;
use holloway::Frozen;

use crate::harness::{TIERS, eager, switch_off};
use crate::limits::passes;
use crate::machine::{Area, FLOATS, FloatOp, IntOp, Label, Memory, Op, Reg, Test, call};
use crate::panics::message;

/// Statements write only the registers below this, which is a temporary.
const TEMPORARY: Reg = 4;
/// The counter of the outer loop. That of the inner loop is next.
const COUNTER: Reg = 5;
/// How many more levels the function may recurse.
const DEPTH: Reg = 7;

const INTS: [i64; 14] =
    [0, 1, -1, 2, 3, 7, 63, 255, -128, 1 << 31, -(1 << 31), (1 << 32) - 1, i64::MAX, i64::MIN];
const FLOAT_VALUES: [f64; 9] =
    [0.0, -0.0, 1.0, -2.5, 0.1, 9.3e18, f64::MIN_POSITIVE, f64::INFINITY, f64::NAN];
const INT_OPS: [IntOp; 19] = {
    use IntOp::*;
    [
        Add,
        Add,
        Subtract,
        Subtract,
        Multiply,
        And,
        Xor,
        ShiftLeft,
        ShiftRight,
        CheckedAdd,
        CheckedMultiply,
        Divide,
        UnsignedRemainder,
        Multiply32,
        Narrow,
        Minimum,
        Classify,
        Mix,
        Choose,
    ]
};
const FLOAT_OPS: [FloatOp; 6] = {
    use FloatOp::*;
    [Add, Multiply, Divide, Root, Floor, Single]
};
const TESTS: [Test; 5] = [Test::Less, Test::Below, Test::Equal, Test::NotEqual, Test::FloatLess];

/// Writes programs that always end: loops count, and a function calls only earlier ones, or itself
/// to a bounded depth.
struct Generator {
    rng: Rng,
    code: Vec<Op>,
    /// Each finished function, and a bound on the instructions that a call of it runs.
    functions: Vec<(Label, usize)>,
    /// That bound for the function so far, and how often the current block runs in it.
    cost: usize,
    repeats: usize,
}

impl Generator {
    /// No call is made that could take a function's cost past this.
    const BUDGET: usize = 6_000;

    fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.rng.usize(..choices.len())]
    }

    fn emit(&mut self, op: Op) {
        self.code.push(op);
        self.cost += self.repeats;
    }

    fn source(&mut self) -> Reg {
        self.rng.usize(..DEPTH)
    }

    fn constant(&mut self) -> i64 {
        if self.rng.bool() { self.rng.i64(-3..12) } else { self.pick(&INTS) }
    }

    /// A register, or as often a constant in the temporary.
    fn operand(&mut self) -> Reg {
        if self.rng.bool() {
            return self.source();
        }
        let constant = self.constant();
        self.emit(Op::Set(TEMPORARY, constant));
        TEMPORARY
    }

    /// A base and an offset, which are seldom out of range.
    fn address(&mut self) -> (Reg, i64) {
        let base = match self.rng.u8(..40) {
            0 => self.source(),
            1..20 => COUNTER + self.rng.usize(..2),
            _ => {
                let source = self.source();
                self.emit(Op::Set(TEMPORARY, 15));
                self.emit(Op::Int(IntOp::And, TEMPORARY, source, TEMPORARY));
                TEMPORARY
            }
        };
        (base, self.rng.i64(0..4))
    }

    /// Jumps over what `body` writes, if the test holds.
    fn skip_if(&mut self, test: Test, a: Reg, b: Reg, body: impl FnOnce(&mut Self)) {
        let jump = self.code.len();
        self.emit(Op::Cold);
        body(self);
        self.code[jump] = Op::Jump(test, a, b, self.code.len());
    }

    fn counted_loop(&mut self, loops: usize) {
        let (counter, turns, upward) = (COUNTER + loops, self.rng.i64(1..14), self.rng.bool());
        self.emit(Op::Set(counter, if upward { 0 } else { turns }));
        let start = self.code.len();
        self.repeats *= turns as usize;
        self.block(loops + 1);
        self.emit(Op::Step(counter, if upward { 1 } else { -1 }));
        self.emit(Op::Set(TEMPORARY, if upward { turns } else { 0 }));
        let test = if upward { self.pick(&[Test::Less, Test::Below]) } else { Test::NotEqual };
        self.emit(Op::Jump(test, counter, TEMPORARY, start));
        self.repeats /= turns as usize;
    }

    fn statement(&mut self, loops: usize) {
        let (to, a) = (self.rng.usize(..TEMPORARY), self.source());
        let [x, y, z] = [(); 3].map(|()| self.rng.usize(..FLOATS));
        let area = self.pick(&[Area::Words, Area::Bytes]);
        let op = match self.rng.u8(..64) {
            0..2 => Op::Set(to, self.constant()),
            2..8 => Op::Step(to, self.constant()),
            8..22 => Op::Int(self.pick(&INT_OPS), to, a, self.operand()),
            22..23 => Op::SetFloat(x, self.pick(&FLOAT_VALUES)),
            23..27 => Op::Float(self.pick(&FLOAT_OPS), x, y, z),
            27..29 => Op::ToFloat(x, a),
            29..31 => Op::ToInt(to, x),
            31..43 => {
                let (base, offset) = self.address();
                self.pick(&[Op::Load(area, to, base, offset), Op::Store(area, a, base, offset)])
            }
            43..44 => Op::Print(a),
            44..45 => Op::Promote(a),
            45..52 => {
                let (test, b) = (self.pick(&TESTS), self.operand());
                return self.skip_if(test, a, b, |this| match this.rng.u8(..12) {
                    0 => this.emit(Op::Return(to)),
                    1 => this.emit(Op::Cold),
                    _ => this.block(loops),
                });
            }
            52..58 if loops < 2 => return self.counted_loop(loops),
            _ => match self.rng.choice(&self.functions) {
                Some(&(function, cost)) if self.cost + cost * self.repeats < Self::BUDGET => {
                    self.cost += cost * self.repeats;
                    Op::Call(to, a, function)
                }
                _ => Op::Step(to, 1),
            },
        };
        self.emit(op);
    }

    fn block(&mut self, loops: usize) {
        (0..self.rng.usize(1..6)).for_each(|_| self.statement(loops));
    }

    fn function(&mut self) -> Label {
        let (start, recurses) = (self.code.len(), self.rng.u8(..3) == 0);
        self.cost = 0;
        self.emit(Op::Set(TEMPORARY, 3));
        self.emit(Op::Int(IntOp::And, DEPTH, 0, TEMPORARY));
        self.block(0);
        if recurses {
            self.emit(Op::Set(TEMPORARY, 0));
            self.skip_if(Test::Equal, DEPTH, TEMPORARY, |this| {
                this.emit(Op::Step(DEPTH, -1));
                this.emit(Op::Call(1, DEPTH, start));
            });
        }
        self.block(0);
        self.emit(Op::ToInt(TEMPORARY, 0));
        (1..=TEMPORARY).for_each(|register| self.emit(Op::Int(IntOp::Xor, 0, 0, register)));
        self.emit(Op::Return(0));
        self.functions.push((start, self.cost * if recurses { 4 } else { 1 }));
        start
    }

    fn settings(&mut self) -> String {
        let rng = &mut self.rng;
        let mut settings = format!(
            "threshold={},function_threshold={},bridge_threshold={}",
            rng.u8(1..6),
            rng.u8(1..9),
            rng.u8(1..4)
        );
        if rng.u8(..3) == 0 {
            settings += &format!(",trace_limit={}", rng.u16(20..400));
        }
        let off_in_eight = rng.u8(..3);
        settings
            .extend(passes().filter(|_| rng.u8(..8) < off_in_eight).map(|pass| format!(",{pass}")));
        settings
    }
}

/// Runs one case, and gives whether compiled code ran in it.
fn check(seed: u64) -> bool {
    let rng = Rng::with_seed(seed);
    let mut generator = Generator { rng, code: vec![], functions: vec![], cost: 0, repeats: 1 };
    let functions = generator.rng.usize(1..5);
    let main = (0..functions).map(|_| generator.function()).last().unwrap();
    let arguments = [(); 12].map(|()| generator.constant());
    let (settings, code) = (generator.settings(), Frozen::new(generator.code));
    let run = || {
        let mut memory = Memory::new();
        let results = arguments.map(|argument| {
            catch_unwind(AssertUnwindSafe(|| call(&code, main, argument, &mut memory)))
                .map_err(message)
        });
        (results, memory)
    };
    switch_off();
    let expected = run();
    let has_run = TIERS.map(|tier| {
        let settings = format!("{settings},tier={tier}");
        eager(&settings).install();
        assert_eq!(run(), expected, "HOLLOWAY_SEED={seed}, under {settings}: {code:?}");
        holloway::statistics().entries > 0
    });
    has_run == [true; 3]
}

pub fn variable(name: &str, default: u64) -> u64 {
    std::env::var(name).map_or(default, |text| text.parse().expect("the variable is a number"))
}

#[test]
fn random_programs_give_the_same_results() {
    let (first, cases) = (variable("HOLLOWAY_SEED", 0), variable("HOLLOWAY_CASES", 60));
    let compiled = (first..first + cases).filter(|&seed| check(seed)).count() as u64;
    assert!(compiled * 2 > cases, "compiled code ran in only {compiled} of {cases} cases");
}
