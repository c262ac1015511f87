//! Writes random files of trace text that end, and that stay inside the world and their own objects.
//!
//! The first two values of every trace, label and exit are the fuel, which each jump lessens, and
//! the address of `data`. The generator also works out what values it can for the first trip, and
//! turns most guards so that they pass then. Otherwise few runs would get far.
//!
//! | Module | Job |
//! |---|---|
//! | `values`, `shapes` | choosing operands: numbers, and references to the heap |
//! | `scalar` | operations on numbers and on the buffers |
//! | `calls` | the traces that are called, and their calls |
//! | `outline`, `function` | the graph of a function, and its blocks and edges |
//! | `places`, `heap` | loads and stores in the heap, and its other operations |

mod calls;
mod function;
mod heap;
mod outline;
mod places;
mod scalar;
mod shapes;
mod values;

use std::collections::BTreeSet;

use fastrand::Rng;
use holloway_ir::{Const, Opcode, Scalar, Type};

use self::calls::Callee;
use self::heap::Style;
use self::places::Place;
use self::values::{Atom, declared, int, list};
use crate::world::BUFFERS;

/// Ends a line without which a run might not end, or might leave the world.
pub const ESSENTIAL: &str = "# keep";
/// Ends a line that is as needed as the one above it, and no more.
pub const BOUND: &str = "# and";
/// The exit of every `guard_no_poll`. Its values are the arguments with which to go on.
pub const POLL: u64 = 1_000_000;
const FIXED: usize = 2;

/// What a file may have, besides traces that work on numbers and buffers.
#[derive(Clone, Copy, Default)]
pub struct Contents {
    pub has_heap: bool,
    pub has_functions: bool,
}

pub struct Case {
    pub text: String,
    /// The arguments of each run.
    pub runs: Vec<Vec<Argument>>,
}

#[derive(Clone, Debug)]
pub enum Argument {
    Bits(u64),
    /// An instance, and an offset in it.
    Inside(String, u32),
}

#[derive(Default)]
struct Generator {
    rng: Rng,
    declarations: BTreeSet<String>,
    lines: Vec<String>,
    names: usize,
    /// The values in scope, starting with the fuel and `data`.
    scope: Vec<Atom>,
    /// How far back operands are taken from. A long reach keeps many values alive.
    reach: usize,
    /// The name and the scalar of each descriptor of `data`.
    descriptors: Vec<(String, Scalar)>,
    guards: u64,
    /// The exits that may get a bridge, and their values.
    exits: Vec<(u64, Vec<Atom>)>,
    /// The numbers of those that are likely to be taken.
    busy: Vec<u64>,
    style: Style,
    has_functions: bool,
    /// One in so many of the guards that could be left out is written.
    guard_rarity: u32,
    /// The names of the values that a branch has tested.
    conditions: BTreeSet<String>,
    /// The places in the heap that this scope has touched.
    places: Vec<Place>,
    callees: Vec<Callee>,
    /// Values like those that this trace must give, if it is called.
    results: Option<Vec<Atom>>,
}

pub fn case(mut rng: Rng, data: u64, Contents { has_heap, has_functions }: Contents) -> Case {
    let reach = rng.choice([3, 8, 60, 200]).unwrap();
    let style = if has_heap { Style::new(&mut rng) } else { Style::default() };
    // Guesses hold on only one of a function's paths, so its guards fail far more often.
    let guard_rarity = if has_functions { rng.choice([1, 4, 50]).unwrap() } else { 1 };
    let mut generator =
        Generator { rng, reach, style, has_functions, guard_rarity, ..Generator::default() };
    generator.file(Const::new(Type::Ref, data).into())
}

impl Generator {
    fn line(&mut self, line: String) {
        self.lines.push(line);
    }

    fn declare(&mut self, declaration: String) {
        self.declarations.insert(declaration);
    }

    /// Writes lines of which some without the others would not be valid.
    fn together<R>(&mut self, write: impl FnOnce(&mut Self) -> R) -> R {
        let first = self.lines.len();
        let result = write(self);
        for line in self.lines.iter_mut().skip(first + 1).filter(|line| !line.ends_with(BOUND)) {
            *line = format!("{line} {BOUND}");
        }
        result
    }

    fn one_in(&mut self, count: u32) -> bool {
        self.rng.u32(..count) == 0
    }

    fn pick<T: Clone>(&mut self, items: &[T]) -> T {
        items[self.rng.usize(..items.len())].clone()
    }

    fn file(&mut self, data: Atom) -> Case {
        let mut fixtures: Vec<String> = BUFFERS.lines().map(String::from).collect();
        fixtures.extend(self.heap_declarations());
        self.declare_accesses();
        let called = self.called_traces(&data);
        let fuel = int(Type::I64, self.rng.i64(if self.has_functions { 4..32 } else { 2..12 }));
        let first = [vec![fuel, data], self.samples(&[1, 3, 6, 14, 36])].concat();
        self.tree(0, &first);

        let mut runs = vec![first.iter().map(|arg| self.argument(arg)).collect::<Vec<_>>(); 4];
        for run in &mut runs[1..] {
            for _ in 0..2 {
                let changed = self.rng.usize(FIXED..run.len());
                let other = self.constant(first[changed].ty).into();
                run[changed] = self.argument(&Atom { shape: first[changed].shape, ..other });
            }
        }
        let fixtures = fixtures.into_iter().map(|line| format!("{line} {ESSENTIAL}"));
        let lines = fixtures.chain(self.declarations.clone()).chain(self.lines.drain(..));
        Case { text: lines.chain(called).collect::<Vec<_>>().join("\n"), runs }
    }

    /// One of these counts of constants, of any types.
    fn samples(&mut self, counts: &[usize]) -> Vec<Atom> {
        let count = self.pick(counts);
        let sample = |_| {
            if self.has_heap() && self.rng.bool() {
                let shape = self.any_shape();
                return self.fixture(shape);
            }
            let ty = self.any_type();
            self.constant(ty).into()
        };
        (0..count).map(sample).collect()
    }

    fn argument(&mut self, sample: &Atom) -> Argument {
        match sample.shape.map(|shape| self.instance(shape)) {
            Some((name, offset)) => Argument::Inside(name, offset),
            None => Argument::Bits(sample.guess.unwrap().bits()),
        }
    }

    /// A root and its bridges.
    fn tree(&mut self, number: usize, first: &[Atom]) {
        let entry = self.receive(first);
        let is_function = self.has_functions && !self.one_in(if number == 0 { 12 } else { 3 });
        let heading = match number {
            _ if is_function => format!("function {number} "),
            0 => String::new(),
            _ => format!("trace {number} "),
        };
        self.line(format!("{heading}[{}] {ESSENTIAL}", declared(&entry)));
        let mut label = None;
        if is_function {
            self.blocks();
        } else {
            label = self.straight_line(&entry);
        }

        for _ in 0..self.rng.usize(..if self.results.is_some() { 3 } else { 9 }) {
            if self.exits.is_empty() {
                break;
            }
            let busy = self.exits.iter().rposition(|(number, _)| self.busy.contains(number));
            let chosen = busy.filter(|_| !self.one_in(4));
            let (number, values) =
                self.exits.remove(chosen.unwrap_or(self.rng.usize(..self.exits.len())));
            let own = self.receive(&values);
            self.line(format!("bridge {number} [{}]", declared(&own)));
            self.operations();
            match (&label, self.rng.u32(..8)) {
                (_, 0) => self.end(&own, "self", false),
                (Some(label), 1..5) => self.end(label, "label", false),
                _ => self.end(&entry, "entry", true),
            }
        }
        self.exits.clear();
    }

    /// The operations of a root trace. Gives the outputs of its label, if it has one.
    fn straight_line(&mut self, entry: &[Atom]) -> Option<Vec<Atom>> {
        self.operations();
        let label = self.one_in(4).then(|| {
            let passed = self.handed_over();
            let received = self.receive(&passed);
            self.line(format!("{} = label({})", declared(&received), list(&passed)));
            self.operations();
            received
        });
        self.end(label.as_deref().unwrap_or(entry), "self", label.is_none());
        label
    }

    /// Starts a new scope, with new names for these values.
    fn receive(&mut self, values: &[Atom]) -> Vec<Atom> {
        self.scope = values.iter().map(|value| self.renamed(value)).collect();
        self.places.clear();
        self.scope.clone()
    }

    /// Some values, for an exit or a label. It writes no line.
    fn handed_over(&mut self) -> Vec<Atom> {
        let mut values = self.scope[..FIXED].to_vec();
        for _ in 0..self.pick(&[0, 2, 4, 9, self.reach.min(30)]) {
            let reference = self.any_reference().filter(|_| self.rng.bool());
            let ty = self.any_type();
            values.push(reference.unwrap_or_else(|| self.operand(ty)));
        }
        values
    }

    /// Values that can stand for these. It writes no line.
    fn like(&mut self, samples: &[Atom]) -> Vec<Atom> {
        let like = |sample: &Atom| match sample.shape {
            Some(shape) => self.reference(shape),
            None => self.operand(sample.ty),
        };
        samples.iter().map(like).collect()
    }

    /// The values with which a run or a call ends well.
    fn last_values(&mut self) -> Vec<Atom> {
        match self.results.clone() {
            Some(results) => self.like(&results),
            None => [self.handed_over(), self.handed_over()].concat(),
        }
    }

    fn finish(&mut self) {
        let values = self.last_values();
        self.line(format!("finish({})", list(&values)));
    }

    /// Counts a trip. Gives the fuel that is left, and whether there is any.
    fn burn_fuel(&mut self) -> (Atom, Atom) {
        let fuel =
            self.apply(Opcode::IntSub, Type::I64, &[self.scope[0].clone(), int(Type::I64, 1)]);
        self.line("increment_debug_counter(@trips)".into());
        (fuel.clone(), self.apply(Opcode::IntGt, Type::I64, &[fuel, int(Type::I64, 0)]))
    }

    fn guard_fuel(&mut self, more: &Atom) {
        let (exit, values) = (self.guards, list(&self.last_values()));
        self.line(format!("guard_true({}, exit={exit}) [{values}] {ESSENTIAL}", more.text));
        self.guards += 1;
    }

    fn end(&mut self, receivers: &[Atom], target: &str, is_entry: bool) {
        if self.one_in(if self.results.is_some() { 2 } else { 8 }) {
            return self.finish();
        }
        let (fuel, more) = self.burn_fuel();
        self.guard_fuel(&more);
        let mut passed = vec![fuel, self.scope[1].clone()];
        for receiver in &receivers[FIXED..] {
            let unchanged =
                self.scope.iter().any(|value| value.text == receiver.text) && self.rng.bool();
            passed.push(match receiver.shape {
                _ if unchanged => receiver.clone(),
                Some(shape) => self.obtain(shape),
                None => self.operand(receiver.ty),
            });
        }
        let passed = list(&passed);
        if is_entry && self.results.is_none() && self.rng.bool() {
            self.line(format!("guard_no_poll(exit={POLL}) [{passed}]"));
        }
        self.line(format!("jump({passed}, target={target})"));
    }

    fn operations(&mut self) {
        let count = self.pick(&[1, 4, 12, 25, 50]) / if self.results.is_some() { 2 } else { 1 };
        let fork = self.rng.usize(..=count + count / 2);
        for step in 0..count {
            if step == fork {
                self.fork();
            }
            self.operation();
        }
    }

    fn operation(&mut self) {
        if !self.callees.is_empty() && self.one_in(16) {
            self.call_trace();
        } else if self.rng.u32(..8) < self.style.eighths {
            self.heap_operation();
        } else {
            self.scalar_operation();
        }
    }

    /// In a trace that is called, most exits return. The others lead to a bridge or to a panic.
    fn guard(&mut self, opcode: Opcode, args: &[Atom]) {
        let (name, exit) = (opcode.name(), self.guards);
        let returns =
            self.results.is_some() && !self.one_in(if self.busy.contains(&exit) { 2 } else { 8 });
        let values = if returns { self.last_values() } else { self.handed_over() };
        let comma = if args.is_empty() { "" } else { ", " };
        self.line(format!("{name}({}{comma}exit={exit}) [{}]", list(args), list(&values)));
        self.exits.extend((!returns).then_some((exit, values)));
        self.guards += 1;
    }

    /// The next guard may well fail, but most such guards do not.
    fn seldom_busy(&mut self) {
        if self.one_in(6) {
            self.busy.push(self.guards);
        }
    }

    /// The first guard if `holds` is false and the second if it is true, with rare exceptions.
    fn either_guard(&mut self, holds: bool, guards: [Opcode; 2], args: &[Atom]) {
        let turned = self.one_in(16);
        self.busy.extend(turned.then_some(self.guards));
        self.guard(guards[usize::from(holds != turned)], args);
    }
}
