//! Each rule, alone, against the meanings in the table of operations.

use fastrand::Rng;

use super::*;
use crate::range::tests::word;

const ROUNDS: usize = 3000;

struct Sample {
    words: [u64; 5],
    /// The type that each variable has where it is first met.
    types: [Option<Type>; 5],
}

impl Sample {
    /// The value of a term, unless it is ill-formed for these constants.
    fn value(&mut self, term: &Term, ty: Type) -> Option<Const> {
        Some(match *term {
            Term::Variable(variable) => Const::new(
                *self.types[variable as usize].get_or_insert(ty),
                self.words[variable as usize],
            ),
            Term::Literal(number) => Const::int(ty, number),
            Term::Width => Const::int(ty, ty.bits().into()),
            Term::Log2(term) => Const::int(ty, self.value(term, ty)?.unsigned().ilog2().into()),
            Term::Operation(opcode, terms) => {
                let (operand, result) = match opcode {
                    Opcode::IntExtend | Opcode::UintExtend => (Type::I32, Type::I64),
                    Opcode::IntTruncate => (Type::I64, Type::I32),
                    _ => (ty, ty),
                };
                let args: Vec<_> =
                    terms.iter().map(|term| self.value(term, operand)).collect::<Option<_>>()?;
                let sizes = 1..=i64::from(ty.bits() / 8);
                if opcode == Opcode::IntSignext && !sizes.contains(&args[1].signed()) {
                    return None;
                }
                opcode.fold(result, &args)?.0
            }
        })
    }
}

#[test]
fn every_rule_holds_at_both_widths() {
    let mut rng = Rng::with_seed(1);
    for (rule, ty) in table::RULES.iter().flat_map(|rule| [(rule, Type::I32), (rule, Type::I64)]) {
        let mut applied = 0;
        for _ in 0..ROUNDS {
            let mut sample =
                Sample { words: std::array::from_fn(|_| word(&mut rng)), types: [None; 5] };
            let Some(expected) = sample.value(&rule.pattern, ty) else { continue };
            let shared = sample.types[0].unwrap_or(ty);
            let mut exactly = |term: &Term| {
                Range::of_constant(sample.value(term, shared).expect("a condition is well-formed"))
            };
            if rule.conditions.iter().all(|condition| condition.holds(&mut exactly)) {
                let found = sample.value(&rule.result, expected.ty());
                assert_eq!(
                    found,
                    Some(expected),
                    "{:?} on {:?} as {ty}",
                    rule.pattern,
                    sample.words
                );
                applied += 1;
            }
        }
        assert!(applied > 0, "no sample met {:?} as {ty}", rule.pattern);
    }
}
