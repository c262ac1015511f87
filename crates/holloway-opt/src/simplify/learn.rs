//! Adds what a condition implies to the facts, and follows it back through the operations behind it.
//!
//! A fact that contradicts the others is dropped: the code that would use it is never reached.

use holloway_ir::{Class, Kind, Operand, Type, Value};

use super::{Builder, Comparison};
use crate::Pass;
use crate::history::Window;
use crate::range::{Orders, Range, backward, backward_exact};

/// Through how many operations a new fact is followed back.
pub(super) const DEPTH: u32 = 64;

impl Builder<'_> {
    pub(super) fn learn(&mut self, claim: Comparison, depth: u32) {
        let Comparison { orders, a, b } = claim.canonical();
        let (range_a, range_b) = (self.range(a), self.range(b));
        let narrowed = orders.narrow(&range_a, &range_b);
        let depth = if b.is_constant() { depth } else { depth / 2 };
        if let Some(narrowed) = narrowed.filter(|narrowed| *narrowed != range_a) {
            self.tighten(a, narrowed, depth);
        }
        if b.is_constant() {
            let implied = |a| Orders::between(&a, &range_b).implies(orders);
            if self.context.runs(Pass::Ranges) && narrowed.is_some_and(implied) {
                return;
            }
        } else {
            let narrowed = orders.swapped().narrow(&range_b, &range_a);
            if let Some(narrowed) = narrowed.filter(|narrowed| *narrowed != range_b) {
                self.tighten(b, narrowed, depth);
            }
            let orders = orders & Orders::between(&range_a, &range_b);
            if let Some(window) = self.implied_window(Comparison { orders, a, b }) {
                self.learn_window(window);
            }
        }
        if self.context.runs(Pass::Guards) {
            let known = self.facts.orders.get_or_insert((a, b), orders);
            if !known.implies(orders) {
                self.facts.orders.insert((a, b), known & orders);
            }
        }
    }

    pub fn learn_other_than(&mut self, a: Operand, number: i64) {
        let b = self.int(self.out.type_of(a), number);
        self.learn(Comparison { orders: Orders::NE, a, b }, DEPTH);
    }

    fn learn_window(&mut self, window: Window) {
        let key = (window.base, window.limit);
        let widest = match self.facts.windows.get(&key) {
            Some(known) => self.unite(known, &window),
            None => Some(window),
        };
        if let Some(widest) = widest.filter(|_| self.context.runs(Pass::Ranges)) {
            self.facts.windows.insert(key, widest);
            self.facts.history.record_window(widest, self.now());
        }
    }

    /// Learns that an operand lies in `range`.
    pub(super) fn refine(&mut self, operand: Operand, range: Range, depth: u32) {
        let known = self.range(operand);
        if let Some(both) = known.meet(&range).filter(|both| *both != known) {
            self.tighten(operand, both, depth);
        }
    }

    /// Replaces an operand's range by a tighter one.
    pub(super) fn tighten(&mut self, operand: Operand, range: Range, depth: u32) {
        let Some(value) = operand.value() else { return };
        self.record(value, range);
        if depth > 0 && self.context.runs(Pass::Ranges) {
            self.propagate(value, &range, depth - 1);
        }
    }

    pub(super) fn record(&mut self, value: Value, range: Range) {
        if self.context.runs(Pass::Ranges) && !range.is_full() {
            self.facts.history.record_range(value, range, self.now());
        }
        if let Some(number) = range.constant() {
            let constant = self.int(self.out.type_of(value.into()), number);
            self.learn_constant(value, constant);
        }
    }

    pub(super) fn learn_constant(&mut self, value: Value, constant: Operand) {
        if self.context.runs(Pass::Guards) {
            self.facts.set_constant(value, constant);
            if let Some(address) = self.out.constant(constant).filter(|it| it.ty() == Type::Ref) {
                self.facts.history.record_address(value, address.bits(), self.now());
            }
        }
    }

    fn propagate(&mut self, value: Value, range: &Range, depth: u32) {
        let opcode = self.out[value].opcode;
        if let Some(claim) = self.defining_comparison(value) {
            if let Some(holds) = range.truth() {
                self.learn(if holds { claim } else { claim.negated() }, depth);
            }
            return;
        }
        let (a, b) = match (opcode.class(), self.out.args(value)) {
            (Class::Pure | Class::Checked, &[a]) => (a, self.zero_like(a)),
            (Class::Pure | Class::Checked, &[a, b]) => (a, b),
            _ => return,
        };
        if self.out.type_of(a).kind() != Kind::Int {
            return;
        }
        let old = self.ranges(&[a, b]);
        let new = backward(opcode.unchecked().unwrap_or(opcode), range, &old[0], &old[1]);
        let is_exact = opcode.class() == Class::Checked && self.was_checked(opcode, a, b);
        let exact = |[a, b]: [Range; 2]| backward_exact(opcode, range, &a, &b);
        if let Some(new) = if is_exact { new.and_then(exact) } else { new } {
            // The two operands share what is left, so the work is linear in it.
            let depth = if new[0] != old[0] && new[1] != old[1] { depth / 2 } else { depth };
            for (index, operand) in [a, b].into_iter().enumerate() {
                if new[index] != old[index] {
                    self.tighten(operand, new[index], depth);
                }
            }
        }
    }
}
