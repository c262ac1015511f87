//! Random programs give one result, whether their blocks are inlined or real, interpreted or compiled.

use fastrand::Rng;

use crate::harness::{EAGER, METHOD, METHOD_STRESS, OFF, STRESS};

/// Stand for the brackets of a block that the compiler could inline.
const OPEN: &str = "«";
const CLOSE: &str = "»";
const METHODS: usize = 4;

/// `Main` sums up what it sees. Now and then it gives a receiver for which an inlined send falls back.
const PRELUDE: &str = "| sum ticks field slots |
    hide: block = ( ^ block )
    note: x = ( sum := (sum * 31 + x asString hashcode) % 1000000007. ^ x )
    isRare = ( ticks := ticks + 1. ^ ticks % 23 = 0 )
    test: truth = ( ^ self isRare ifTrue: [ Truth new set: truth ] ifFalse: [ truth ] )
    start = ( ^ self isRare ifTrue: [ 1.5 ] ifFalse: [ 1 ] )
    setUp = ( sum := ticks := field := 0. slots := Array new: 3 withAll: 0 )";

const TRUTH: &str = "Truth = Boolean ( | truth |
    set: value = ( truth := value )
    ifTrue: yes ifFalse: no = ( ^ truth ifTrue: yes ifFalse: no ) )";

struct Writer {
    random: Rng,
    /// The variables in scope. All hold numbers.
    variables: Vec<String>,
    /// A method calls only those before it, and the stored block does not call itself.
    method: usize,
    is_in_stored_block: bool,
}

impl Writer {
    fn pick<'a>(&mut self, choices: &[&'a str]) -> &'a str {
        choices[self.random.usize(..choices.len())]
    }

    fn variable(&mut self) -> String {
        self.variables[self.random.usize(..self.variables.len())].clone()
    }

    fn condition(&mut self, depth: u32) -> String {
        let (left, right) = (self.number(depth), self.number(depth));
        let test = format!("({left} % 5 {} ({right} % 4))", self.pick(&["<", ">=", "=", "<>"]));
        match self.random.u32(..6) {
            0 => {
                format!("({test} {} «{}»)", self.pick(&["and:", "or:"]), self.condition(depth / 2))
            }
            1 => format!("(self test: {test})"),
            _ => test,
        }
    }

    /// Statements that end in a number, with a local of their own.
    fn body(&mut self, depth: u32) -> String {
        let local = format!("v{}", self.variables.len());
        let first = self.number(0);
        let mut text = format!("| {local} | {local} := ({local} ifNil: «{first}»). ");
        self.variables.push(local);
        for _ in 0..self.random.u32(..3) {
            text += &format!("{}. ", self.statement(depth));
        }
        text += &self.number(depth);
        self.variables.pop();
        text
    }

    fn with_parameter(&mut self, depth: u32) -> String {
        let parameter = format!("v{}", self.variables.len());
        self.variables.push(parameter.clone());
        let body = self.body(depth);
        self.variables.pop();
        format!(":{parameter} | {body}")
    }

    fn statement(&mut self, depth: u32) -> String {
        let Some(less) = depth.checked_sub(1) else {
            return format!("{} := {}", self.variable(), self.number(0));
        };
        match self.random.u32(..10) {
            0 => format!("{} ifFalse: «{}»", self.condition(less), self.body(less)),
            1 => format!("{} ifTrue: «^ {}»", self.condition(less), self.number(less)),
            2 | 3 => format!("self start to: 4 do: «{}»", self.with_parameter(less)),
            4 => {
                let turns = format!("t{}", self.variables.len());
                let test =
                    format!("({turns} := {turns} + 1) > 3 or: «{} > 900»", self.number(less));
                let body = self.body(less);
                format!("true ifTrue: «| {turns} | {turns} := 0. «{test}» whileFalse: «{body}»»")
            }
            5 => format!("slots do: [{}]", self.with_parameter(less)),
            6 if !self.is_in_stored_block => {
                self.is_in_stored_block = true;
                let body = self.body(less);
                self.is_in_stored_block = false;
                format!("stored := [{body}]")
            }
            7 => format!("slots at: {} put: {}", self.random.u32(1..=3), self.number(less)),
            _ => format!("{} := {}", self.variable(), self.number(depth)),
        }
    }

    fn number(&mut self, depth: u32) -> String {
        let Some(less) = depth.checked_sub(1) else {
            return match self.random.u32(..12) {
                0 => self.pick(&["0.5", "-3", "4611686018427387904"]).to_owned(),
                1 | 2 => self.random.u32(..10).to_string(),
                3 => format!("(slots at: {})", self.random.u32(1..=3)),
                _ => self.variable(),
            };
        };
        match self.random.u32(..10) {
            0 => format!("(self note: {})", self.number(less)),
            1 => format!("({} := {})", self.variable(), self.number(less)),
            2 | 3 => {
                let condition = self.condition(less);
                format!(
                    "({condition} ifTrue: «{}» ifFalse: «{}»)",
                    self.body(less),
                    self.body(less)
                )
            }
            4 if !self.is_in_stored_block => "stored value".to_owned(),
            5 if self.method > 0 => {
                format!("(self m{}: {})", self.random.usize(..self.method), self.number(less))
            }
            6 => format!("({} * 3 % 1009)", self.number(less)),
            _ => {
                format!("({} {} {})", self.number(less), self.pick(&["+", "-"]), self.number(less))
            }
        }
    }
}

fn program(seed: u64) -> String {
    let variables = ["a", "b", "c", "field"].map(str::to_owned).into();
    let mut writer =
        Writer { random: Rng::with_seed(seed), variables, method: 0, is_in_stored_block: false };
    let (mut methods, mut calls) = (String::new(), String::new());
    for method in 0..METHODS {
        writer.method = method;
        let statements: String = (0..3).map(|_| writer.statement(2) + ".\n").collect();
        methods += &format!(
            "m{method}: a = ( | b c stored | b := 2. c := stored := 3.\n{statements}^ {} )\n",
            writer.number(2)
        );
        calls += &format!("self note: (self m{method}: i). ");
    }
    format!(
        "Main = ( {PRELUDE}\n{methods}run = ( self setUp. 1 to: 8 do: [ :i | {calls}]. sum println ) )"
    )
}

/// Set `SEEDS` for a longer search.
#[test]
fn inlining_and_compiling_change_no_result() {
    for seed in 0..std::env::var("SEEDS").map_or(4, |count| count.parse().unwrap()) {
        let program = program(seed);
        let real = program.replace(OPEN, "(self hide: [").replace(CLOSE, "])");
        let inlined = program.replace(OPEN, "[").replace(CLOSE, "]");
        println!("seed {seed}:\n{inlined}");
        let expected = OFF.run_classes(&[("Main", &*real), ("Truth", TRUTH)]).output;
        let (first, second) = if seed % 2 == 0 { (EAGER, STRESS) } else { (STRESS, EAGER) };
        let third = if seed % 2 == 0 { (METHOD, &*real) } else { (METHOD_STRESS, &*inlined) };
        for (mode, source) in [(OFF, &*inlined), (first, &inlined), (second, &real), third] {
            mode.run_classes(&[("Main", source), ("Truth", TRUTH)])
                .was_compiled()
                .prints(&expected);
        }
    }
}
