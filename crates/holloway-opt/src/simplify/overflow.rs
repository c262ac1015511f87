//! Overflow checks that ranges or earlier checks decide, and what a passed check teaches.

use holloway_ir::{Detail, Opcode, Operand, Value};

use super::learn::DEPTH;
use super::pure::Expression;
use super::{Builder, Comparison, Trouble};
use crate::Pass;
use crate::range::{Orders, backward_exact, forward_exact, forward_exact_with_itself, overflows};

impl Builder<'_> {
    /// The result of a checked operation. Its guard must be the next thing added.
    pub fn checked(&mut self, opcode: Opcode, a: Operand, b: Operand) -> Operand {
        let wrapping = opcode.unchecked().expect("the operation is checked");
        if let Some(overflows) = self.overflows(opcode, a, b) {
            self.trouble = Trouble::Decided(overflows);
            return self.binary(wrapping, a, b);
        }
        let ty = self.out.type_of(a);
        let args = if a.is_constant() && opcode.swapped().is_some() { [b, a] } else { [a, b] };
        let result = self.out.push(opcode, Some(ty), &args, Detail::None);
        self.expressions.insert(Expression::new(wrapping, Some(ty), &args), result.into());
        self.trouble = Trouble::Of(result);
        result.into()
    }

    /// Whether a checked operation is known to overflow, or not to.
    pub fn overflows(&self, opcode: Opcode, a: Operand, b: Operand) -> Option<bool> {
        if self.context.runs(Pass::Guards) && self.was_checked(opcode, a, b) {
            return Some(false);
        }
        let constant = a.is_constant() && b.is_constant();
        if !self.context.runs(if constant { Pass::Fold } else { Pass::Ranges }) {
            return None;
        }
        overflows(opcode, &self.range(a), &self.range(b)).or_else(|| match opcode {
            Opcode::UintSubOvf => self.decide(Comparison { orders: Orders::less(false), a, b }),
            Opcode::IntSubOvf => (a == b).then_some(false),
            _ => None,
        })
    }

    /// Whether an earlier check showed that this one would find no overflow.
    pub(super) fn was_checked(&self, opcode: Opcode, a: Operand, b: Operand) -> bool {
        self.expressions.contains_key(&Expression::new(opcode, None, &[a, b]))
    }

    pub(super) fn did_not_overflow(&mut self, checked: Value) {
        let args = self.out.args(checked).try_into().expect("a checked operation has two operands");
        self.learn_no_overflow(self.out[checked].opcode, args, checked.into());
    }

    pub fn learn_no_overflow(&mut self, opcode: Opcode, args: [Operand; 2], result: Operand) {
        let [a, b] = args;
        let mut safe = |opcode, args: [Operand; 2]| {
            self.expressions.insert(Expression::new(opcode, None, &args), result);
        };
        safe(opcode, args);
        // Undoing an exact operation is exact.
        let undo = match opcode {
            Opcode::IntAddOvf => Some(Opcode::IntSubOvf),
            Opcode::UintAddOvf => Some(Opcode::UintSubOvf),
            Opcode::IntSubOvf => Some(Opcode::IntAddOvf),
            Opcode::UintSubOvf => Some(Opcode::UintAddOvf),
            _ => None,
        };
        undo.inspect(|&undo| safe(undo, [result, b]));
        match opcode {
            Opcode::IntAddOvf => safe(Opcode::IntSubOvf, [result, a]),
            Opcode::UintAddOvf => safe(Opcode::UintSubOvf, [result, a]),
            Opcode::IntSubOvf => safe(Opcode::IntSubOvf, [a, result]),
            Opcode::UintSubOvf => {
                self.learn(Comparison { orders: !Orders::less(false), a, b }, DEPTH);
            }
            _ => {}
        }
        let [range_a, range_b] = self.ranges(&args);
        let exact = match a == b {
            true => forward_exact_with_itself(opcode, &range_a),
            false => forward_exact(opcode, &range_a, &range_b),
        };
        let Some(exact) = exact else { return };
        self.refine(result, exact, 0);
        if let Some([range_a, range_b]) = backward_exact(opcode, &exact, &range_a, &range_b) {
            self.refine(a, range_a, DEPTH);
            self.refine(b, range_b, DEPTH);
        }
    }
}
