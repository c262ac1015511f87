//! Applies the [table] of integer identities.
//!
//! The engine sees the code only through [`Graph`], so that it serves any form of SSA.

mod table;
#[cfg(test)]
mod tests;

use std::sync::LazyLock;

use holloway_ir::{Const, Opcode, Operand, Type};

use crate::range::{Range, Width, forward};

/// The code that rules look at and add to.
pub(crate) trait Graph {
    fn type_of(&self, operand: Operand) -> Type;
    fn constant(&self, operand: Operand) -> Option<Const>;
    fn intern(&mut self, constant: Const) -> Operand;
    fn range(&self, operand: Operand) -> Range;
    /// The operands of the operation that gives `operand`, if it is an `opcode`.
    fn operands_of(&self, operand: Operand, opcode: Opcode) -> Option<&[Operand]>;
    /// Adds an operation, which may be simplified in its turn.
    fn build(&mut self, opcode: Opcode, ty: Type, args: &[Operand]) -> Operand;
}

struct Rule {
    pattern: Term,
    result: Term,
    conditions: &'static [Term],
}

#[derive(Debug)]
enum Term {
    Variable(Variable),
    Literal(i64),
    Width,
    Log2(&'static Term),
    Operation(Opcode, &'static [Term]),
}

#[derive(Clone, Copy, Debug)]
enum Variable {
    X,
    Y,
    Z,
    A,
    B,
}

impl Variable {
    fn is_constant(self) -> bool {
        matches!(self, Variable::A | Variable::B)
    }
}

impl Rule {
    fn root(&self) -> (Opcode, &'static [Term]) {
        match self.pattern {
            Term::Operation(opcode, operands) => (opcode, operands),
            _ => unreachable!("a pattern is an operation"),
        }
    }
}

static BY_OPCODE: LazyLock<[&[Rule]; Opcode::ALL.len()]> = LazyLock::new(|| {
    let mut index = [&table::RULES[..0]; Opcode::ALL.len()];
    for rules in table::RULES.chunk_by(|a, b| a.root().0 == b.root().0) {
        let slot = &mut index[rules[0].root().0 as usize];
        assert!(slot.is_empty(), "the rules of one operation stand together");
        *slot = rules;
    }
    index
});

/// What the first rule that fits makes of an operation.
pub(crate) fn rewrite(
    graph: &mut impl Graph,
    opcode: Opcode,
    ty: Type,
    args: &[Operand],
) -> Option<Operand> {
    let commuted = match *args {
        [a, b] if !b.is_constant() && opcode.swapped() == Some(opcode) => Some([b, a]),
        _ => None,
    };
    let (rule, bindings) = BY_OPCODE[opcode as usize].iter().find_map(|rule| {
        let bindings = fit(graph, rule, args).or_else(|| fit(graph, rule, &commuted?))?;
        Some((rule, bindings))
    })?;
    Some(bindings.build(graph, &rule.result, ty))
}

#[inline]
fn fit(graph: &impl Graph, rule: &Rule, args: &[Operand]) -> Option<Bindings> {
    let mut bindings = Bindings::default();
    if !bindings.bind_all(graph, rule.root().1, args) {
        return None;
    }
    let width = Width::of(graph.type_of(args[0]));
    let holds = |condition| bindings.range(graph, condition, width).truth() == Some(true);
    rule.conditions.iter().all(holds).then_some(bindings)
}

/// The operand that each variable stands for.
#[derive(Default)]
struct Bindings([Option<Operand>; 5]);

impl Bindings {
    fn get(&self, variable: Variable) -> Operand {
        self.0[variable as usize].expect("the pattern binds every variable of its rule")
    }

    #[inline]
    fn bind_all(&mut self, graph: &impl Graph, terms: &[Term], operands: &[Operand]) -> bool {
        terms.iter().zip(operands).all(|(term, &operand)| match *term {
            Term::Variable(variable) => {
                (operand.is_constant() || !variable.is_constant())
                    && *self.0[variable as usize].get_or_insert(operand) == operand
            }
            Term::Literal(number) => graph.constant(operand).is_some_and(|c| c.signed() == number),
            Term::Operation(opcode, terms) => graph
                .operands_of(operand, opcode)
                .is_some_and(|operands| self.bind_all(graph, terms, operands)),
            Term::Width | Term::Log2(_) => unreachable!("a pattern computes nothing"),
        })
    }

    /// The values that a term can have, without building it.
    fn range(&self, graph: &impl Graph, term: &Term, width: Width) -> Range {
        match *term {
            Term::Variable(variable) => graph.range(self.get(variable)),
            Term::Literal(number) => Range::exactly(width, number as u64),
            Term::Width => Range::exactly(width, width.bits().into()),
            Term::Log2(term) => {
                Range::exactly(width, self.range(graph, term, width).unsigned().0.ilog2().into())
            }
            Term::Operation(opcode, terms) => {
                let a = self.range(graph, &terms[0], width);
                let b =
                    terms.get(1).map_or(Range::exactly(width, 0), |b| self.range(graph, b, width));
                match (a.constant(), b.constant()) {
                    (Some(a), Some(b)) => Range::of_constant(fold(opcode, width, a, b)),
                    _ => forward(opcode, width, &a, &b),
                }
            }
        }
    }

    fn build(&self, graph: &mut impl Graph, term: &Term, ty: Type) -> Operand {
        let Term::Operation(opcode, terms) = *term else {
            if let Term::Variable(variable) = *term {
                return self.get(variable);
            }
            let number = self.range(graph, term, Width::of(ty)).signed().0;
            return graph.intern(Const::int(ty, number));
        };
        // Only a result's outermost operation may change the type, and it starts with a variable.
        let first = self.build(graph, &terms[0], ty);
        match terms.get(1) {
            None => graph.build(opcode, ty, &[first]),
            Some(term) => {
                let second = self.build(graph, term, graph.type_of(first));
                let shared = graph.type_of(first);
                graph.build(
                    opcode,
                    if opcode.is_comparison() { ty } else { shared },
                    &[first, second],
                )
            }
        }
    }
}

fn fold(opcode: Opcode, width: Width, a: i64, b: i64) -> Const {
    let ty = if width == Width::of(Type::I32) { Type::I32 } else { Type::I64 };
    let folded = opcode.fold(ty, &[Const::int(ty, a), Const::int(ty, b)]);
    folded.expect("rules use pure operations").0
}
