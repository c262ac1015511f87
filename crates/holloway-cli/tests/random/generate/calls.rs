//! Traces that are called, and their calls.

use holloway_ir::{Opcode, Type};

use super::values::{Atom, declared, int, list};
use super::{ESSENTIAL, FIXED, Generator};

/// Under so many frames the back end stops visiting those that have not run since the last collection.
const DEEP: i64 = 70;

/// A trace that others may call, with values like those that it takes and gives.
#[derive(Clone)]
pub(super) struct Callee {
    number: usize,
    params: Vec<Atom>,
    results: Vec<Atom>,
    /// Whether it calls itself once for each unit of fuel, instead of looping.
    recurses: bool,
}

impl Generator {
    /// The lines of all traces but the first. Each calls only those after it, so the last is made first.
    pub(super) fn called_traces(&mut self, data: &Atom) -> Vec<String> {
        let mut lines = Vec::new();
        for number in (1..=self.pick(&[0, 0, 1, 2, 3])).rev() {
            let params =
                [vec![int(Type::I64, 2), data.clone()], self.samples(&[0, 2, 4, 18])].concat();
            let mut results = self.samples(&[0, 1, 1, 3, 18]);
            // No exit that starts with the fuel and `data` may be taken for a return.
            if let [_, Atom { ty: Type::Ref, .. }, ..] = results[..] {
                results[0] = int(Type::I32, 0);
            }
            self.results = Some(results.clone());
            let recurses = number == 1 && self.callees.is_empty() && self.has_heap();
            let callee = Callee { number, params, results, recurses };
            if recurses {
                self.recursion(&callee);
            } else {
                self.tree(number, &callee.params);
            }
            lines.splice(..0, self.lines.drain(..));
            self.callees.push(callee);
        }
        self.results = None;
        lines
    }

    /// Each level holds new objects through the call, and the deepest collects.
    fn recursion(&mut self, callee: &Callee) {
        let entry = self.receive(&callee.params);
        self.line(format!("trace {} [{}] {ESSENTIAL}", callee.number, declared(&entry)));
        self.allocate_any();
        let fuel = self.apply(Opcode::IntSub, Type::I64, &[entry[0].clone(), int(Type::I64, 1)]);
        let (exit, values) = (self.guards, self.handed_over());
        self.line(format!(
            "guard_true({}, exit={exit}) [{}] {ESSENTIAL}",
            fuel.text,
            list(&values)
        ));
        self.guards += 1;
        self.call_with(callee, fuel);
        (0..3).for_each(|_| self.heap_operation());
        self.finish();

        let own = self.receive(&values);
        self.line(format!("bridge {exit} [{}]", declared(&own)));
        (0..3).for_each(|_| self.safepoint());
        self.finish();
        self.exits.clear();
    }

    pub(super) fn call_trace(&mut self) {
        let callee = self.pick(&self.callees.clone());
        let fuel = if callee.recurses && self.one_in(3) { DEEP } else { self.rng.i64(1..3) };
        self.call_with(&callee, int(Type::I64, fuel));
    }

    fn call_with(&mut self, Callee { number, params, results, .. }: &Callee, fuel: Atom) {
        let [given, taken] = [params, results]
            .map(|all| all.iter().map(|value| value.ty.name()).collect::<Vec<_>>().join(", "));
        self.declare(format!(
            "call trace{number} = compiled ({given}) -> ({taken}) panics collects"
        ));
        let args = list(&[vec![fuel, self.scope[1].clone()], self.like(&params[FIXED..])].concat());
        let outputs: Vec<Atom> =
            results.iter().map(|result| Atom { guess: None, ..self.renamed(result) }).collect();
        let (left, equals) = (declared(&outputs), if outputs.is_empty() { "" } else { " = " });
        self.together(|this| {
            this.line(format!("{left}{equals}call({number}, {args}, descr=trace{number})"));
            this.seldom_busy();
            this.guard(Opcode::GuardNoException, &[]);
        });
        self.scope.extend(outputs);
    }
}
