//! What is known at the end of the new trace so far, and the questions that can be asked of it.

use holloway_ir::{Opcode, Operand, Type, Value};

use super::Builder;
use crate::Pass;
use crate::history::{History, Window};
use crate::journal::{Journal, Mark, ScopedMap};
use crate::location::split_offset;
use crate::range::{Orders, Range, Width, shifted};

/// The claim that two integers or references stand in one of these orders.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Comparison {
    pub orders: Orders,
    pub a: Operand,
    pub b: Operand,
}

impl Comparison {
    pub fn negated(self) -> Comparison {
        Comparison { orders: !self.orders, ..self }
    }

    pub fn swapped(self) -> Comparison {
        Comparison { orders: self.orders.swapped(), a: self.b, b: self.a }
    }

    /// The same claim, in the one form that it shares with its mirror image. A constant comes last.
    pub fn canonical(self) -> Comparison {
        if self.a > self.b { self.swapped() } else { self }
    }
}

pub(crate) struct Facts {
    pub history: History,
    /// The constant that a value has turned out to be.
    constants: Vec<Option<Operand>>,
    pinned: Journal<(Value, Option<Operand>)>,
    /// What ranges cannot say of a pair of operands, by their canonical order.
    pub(super) orders: ScopedMap<(Operand, Operand), Orders>,
    /// The widest window of each base and limit.
    pub(super) windows: ScopedMap<(Operand, Operand), Window>,
}

impl Facts {
    /// No facts, with room for those of so many values.
    pub(super) fn with_capacity(values: usize) -> Facts {
        let (pinned, orders, windows) = Default::default();
        Facts {
            history: History::with_capacity(values),
            constants: vec![None; values],
            pinned,
            orders,
            windows,
        }
    }

    /// The constant that an operand is known to be, or else the operand.
    #[inline]
    pub fn resolve(&self, operand: Operand) -> Operand {
        operand.value().and_then(|value| *self.constants.get(value.index())?).unwrap_or(operand)
    }

    pub(super) fn set_constant(&mut self, value: Value, constant: Operand) {
        if self.constants.len() <= value.index() {
            self.constants.resize(value.index() + 1, None);
        }
        self.pinned.note((value, self.constants[value.index()].replace(constant)));
    }

    pub(super) fn mark(&mut self) -> [Mark; 4] {
        [self.history.mark(), self.pinned.mark(), self.orders.mark(), self.windows.mark()]
    }

    pub(super) fn return_to(&mut self, [history, pinned, orders, windows]: [Mark; 4]) {
        self.history.return_to(history);
        self.pinned.since(pinned).for_each(|(value, old)| self.constants[value.index()] = old);
        self.orders.return_to(orders);
        self.windows.return_to(windows);
    }
}

impl Builder<'_> {
    /// The values that an integer or a reference can have.
    #[inline]
    pub fn range(&self, operand: Operand) -> Range {
        let operand = self.facts.resolve(operand);
        match operand.value() {
            Some(value) => self.range_of_value(value),
            None => Range::of_constant(self.out.constant(operand).expect("not a value")),
        }
    }

    /// Signed bounds of a value, if a glance finds any. They need not be the best that are known.
    #[inline]
    pub(super) fn rough_bounds(&self, value: Value) -> Option<(i64, i64)> {
        let (base, offset) = split_offset(&self.out, value.into());
        let range = self.facts.history.range(base.value()?)?.0;
        let (min, max) = range.signed();
        let (min, max) = (min.checked_add(offset)?, max.checked_add(offset)?);
        (min >= 0 && max <= range.width().signed_max()).then_some((min, max))
    }

    fn range_of_value(&self, value: Value) -> Range {
        let (history, operand) = (&self.facts.history, value.into());
        let own = history.range(value);
        // What is learnt of `base + j` is kept with `base`, where `base + k` finds it.
        let (base, offset) = split_offset(&self.out, operand);
        let base = base.value().filter(|&base| base != value).and_then(|base| history.range(base));
        match (own, base) {
            (None, None) => Range::full(Width::of(self.out.type_of(operand))),
            (None, Some((base, _))) => shifted(base, offset),
            (Some((own, since)), Some((base, learnt))) if learnt > since => {
                shifted(base, offset).meet(own).unwrap_or(*own)
            }
            (Some((own, _)), _) => *own,
        }
    }

    /// The ranges of an operation's first two operands. A missing one counts as 0.
    #[inline]
    pub(super) fn ranges(&self, args: &[Operand]) -> [Range; 2] {
        let a = self.range(args[0]);
        [a, args.get(1).map_or_else(|| Range::exactly(a.width(), 0), |&b| self.range(b))]
    }

    /// What an operation claims when it gives 1, if it compares integers or references.
    #[inline]
    pub(super) fn comparison(&self, opcode: Opcode, args: &[Operand]) -> Option<Comparison> {
        let orders = Orders::of(opcode)?;
        let b = args.get(1).copied().unwrap_or_else(|| self.zero_like(args[0]));
        Some(Comparison { orders, a: args[0], b })
    }

    pub(super) fn defining_comparison(&self, value: Value) -> Option<Comparison> {
        self.comparison(self.out[value].opcode, self.out.args(value))
    }

    /// The claim that an operand is not 0.
    #[inline]
    pub(super) fn nonzero(&self, operand: Operand) -> Comparison {
        let defined = operand.value().and_then(|value| self.defining_comparison(value));
        defined.unwrap_or_else(|| Comparison {
            orders: Orders::NE,
            a: operand,
            b: self.zero_like(operand),
        })
    }

    /// Whether a claim is known to be true, or to be false.
    pub(super) fn decide(&self, claim: Comparison) -> Option<bool> {
        let Comparison { orders: tested, a, b } = claim.canonical();
        if a == b {
            return Orders::EQ.decide(tested);
        }
        let mut orders = Orders::between(&self.range(a), &self.range(b));
        if let Some(outcome) = orders.decide(tested) {
            return Some(outcome);
        }
        if let Some(&known) = self.facts.orders.get(&(a, b)) {
            orders = orders & known;
        }
        if self.out.type_of(a) == Type::Ref {
            return (orders & self.identity_orders(a, b)).decide(tested);
        }
        if !b.is_constant() && self.context.runs(Pass::Ranges) {
            orders = orders & self.offset_orders(a, b);
            orders = orders & self.window_orders(a, b) & self.window_orders(b, a).swapped();
        }
        orders.decide(tested)
    }

    /// `base + j` and `base + k` stand as `j` and `k` do, unless a sum wraps.
    fn offset_orders(&self, a: Operand, b: Operand) -> Orders {
        let ((base, j), (other, k)) = (split_offset(&self.out, a), split_offset(&self.out, b));
        if base != other || j == k {
            return Orders::ANY;
        }
        let range = self.range(base);
        [true, false].into_iter().fold(Orders::NE, |orders, signed| {
            let ((min, max), limits) =
                (range.bounds(signed), Range::full(range.width()).bounds(signed));
            let wraps =
                min + i128::from(j.min(k)) < limits.0 || max + i128::from(j.max(k)) > limits.1;
            match (wraps, j < k) {
                (true, _) => orders,
                (false, true) => orders & Orders::less(signed),
                (false, false) => orders & Orders::less(signed).swapped(),
            }
        })
    }

    fn window_orders(&self, index: Operand, limit: Operand) -> Orders {
        if !self.facts.windows.is_empty()
            && let Some(wanted) = self.window(index, limit)
            && let Some(known) = self.facts.windows.get(&(wanted.base, wanted.limit))
        {
            if known.covers(&wanted) {
                return Orders::less(false);
            }
            if known.covers(&Window { low: wanted.low - 1, high: wanted.high - 1, ..wanted }) {
                return Orders::at_most(false);
            }
        }
        Orders::ANY
    }

    /// The window that says the same as `index <u limit`, for two values.
    pub(super) fn window(&self, index: Operand, limit: Operand) -> Option<Window> {
        let (base, low) = split_offset(&self.out, index);
        if index.is_constant() || limit.is_constant() || low.unsigned_abs() >= Window::REACH {
            return None;
        }
        // Below `whole - n` there is room for `n` more, unless that difference wraps.
        let (whole, offset) = split_offset(&self.out, limit);
        let room = offset.unsigned_abs();
        Some(if offset < 0 && room < Window::REACH && self.range(whole).unsigned().0 >= room {
            Window { base, limit: whole, low, high: low - offset }
        } else {
            Window { base, limit, low, high: low }
        })
    }

    /// The window that a claim implies.
    pub(super) fn implied_window(&self, claim: Comparison) -> Option<Window> {
        let below = |claim: &Comparison| claim.orders.implies(Orders::less(false));
        let claim = [claim, claim.swapped()].into_iter().find(below)?;
        self.window(claim.a, claim.b)
    }

    /// The least window that covers two with the same base and limit, if they imply it.
    pub(super) fn unite(&self, a: &Window, b: &Window) -> Option<Window> {
        a.union(b, false).or_else(|| a.union(b, self.range(a.limit).is_non_negative()))
    }
}
