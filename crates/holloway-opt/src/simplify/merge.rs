//! Lets the first of several guards on one value check for all of them, in a speculative trace.
//!
//! A covered guard is dropped at once, and the first guard of its group is noted for an
//! [`Amendment`]. The trace is not right until it has been replayed with those in place.

use holloway_ir::Opcode::{self, *};
use holloway_ir::{Const, Operand, SnapshotId, Type, Value};
use rustc_hash::FxHashMap;

use super::{Builder, Comparison, Flow};
use crate::history::Window;
use crate::location::split_offset;
use crate::range::{Orders, Range};

/// What a guard must check in place of its own condition, which this implies.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Amendment {
    /// A value lies between two constants.
    Interval { base: Operand, signed: bool, bounds: (i128, i128) },
    /// A run of indices lies below a limit that is not constant.
    Window(Window),
    /// A reference is not null and, once a later guard has asked, has a constant class.
    Object { object: Operand, class: Option<Operand> },
}

/// Guards can merge when they have the same subject.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Subject {
    Interval { base: Operand, signed: bool },
    Window { base: Operand, limit: Operand },
    Object(Operand),
}

impl Amendment {
    fn subject(&self) -> Subject {
        match *self {
            Amendment::Interval { base, signed, .. } => Subject::Interval { base, signed },
            Amendment::Window(Window { base, limit, .. }) => Subject::Window { base, limit },
            Amendment::Object { object, .. } => Subject::Object(object),
        }
    }

    /// The same check, on the operands of another trace.
    pub fn map(self, mut image: impl FnMut(Operand) -> Operand) -> Amendment {
        match self {
            Amendment::Interval { base, signed, bounds } => {
                Amendment::Interval { base: image(base), signed, bounds }
            }
            Amendment::Window(window) => {
                let (base, limit) = (image(window.base), image(window.limit));
                Amendment::Window(Window { base, limit, ..window })
            }
            Amendment::Object { object, class } => {
                Amendment::Object { object: image(object), class: class.map(image) }
            }
        }
    }
}

struct Group {
    first: Value,
    check: Amendment,
    has_grown: bool,
}

#[derive(Default)]
pub(crate) struct Merges {
    enabled: bool,
    groups: Vec<Group>,
    /// The newest group of each subject.
    open: FxHashMap<Subject, usize>,
}

impl Merges {
    pub fn enable(&mut self) {
        self.enabled = true;
    }

    /// Stops merging, and gives the guards to amend, in order.
    pub fn finish(&mut self) -> Vec<(Value, Amendment)> {
        let grown = std::mem::take(self).groups.into_iter().filter(|group| group.has_grown);
        grown.map(|group| (group.first, group.check)).collect()
    }
}

impl Builder<'_> {
    /// Whether an earlier guard now covers this one. If not, it must be the next operation.
    pub(super) fn merge(&mut self, opcode: Opcode, args: &[Operand]) -> bool {
        if !self.merges.enabled {
            return false;
        }
        let Some(mut check) = self.as_amendment(opcode, args) else { return false };
        if let Some(&index) = self.merges.open.get(&check.subject())
            && let Some(both) = self.combine(self.merges.groups[index].check, check)
        {
            let group = &mut self.merges.groups[index];
            (group.check, group.has_grown) = (both, true);
            return true;
        }
        // What is known already may bridge the gap to a later index.
        if let Amendment::Window(window) = &mut check
            && let Some(known) = self.facts.windows.get(&(window.base, window.limit))
        {
            *window = self.unite(known, window).unwrap_or(*window);
        }
        self.merges.open.insert(check.subject(), self.merges.groups.len());
        self.merges.groups.push(Group { first: self.now(), check, has_grown: false });
        false
    }

    /// A guard's condition, exactly, in a form that can grow.
    fn as_amendment(&self, opcode: Opcode, args: &[Operand]) -> Option<Amendment> {
        match (opcode, args) {
            (GuardNonnull, &[object]) => Some(Amendment::Object { object, class: None }),
            (GuardClass | GuardNonnullClass, &[object, class]) if class.is_constant() => {
                Some(Amendment::Object { object, class: Some(class) })
            }
            (GuardTrue | GuardFalse, _) => {
                let claim = self.condition(opcode, args)?.canonical();
                let is_null = |it: Const| it.ty() == Type::Ref && it.bits() == 0;
                if claim.orders == Orders::NE && self.out.constant(claim.b).is_some_and(is_null) {
                    Some(Amendment::Object { object: claim.a, class: None })
                } else if claim.b.is_constant() {
                    self.as_interval(claim)
                } else {
                    self.implied_window(claim).map(Amendment::Window)
                }
            }
            _ => None,
        }
    }

    fn as_interval(&self, Comparison { orders, a, b }: Comparison) -> Option<Amendment> {
        let is_positive =
            orders == Orders::NE && b == self.zero_like(b) && self.out.type_of(b) != Type::Ref;
        let orders = if is_positive { !Orders::at_most(false) } else { orders };
        let signed = [true, false].into_iter().find(|&signed| orders.is_ordering(signed))?;
        let limit = self.range(b);
        let full = Range::full(limit.width());
        let (min, max) = orders.narrow(&full, &limit)?.bounds(signed);
        let (base, offset) = split_offset(&self.out, a);
        // The values of `base` make one interval, unless they wrap round in both readings.
        [true, false].into_iter().find_map(|signed| {
            let start = Range::exactly(limit.width(), (min as u64).wrapping_sub(offset as u64));
            let start = start.bounds(signed).0;
            let bounds = (start, start + (max - min));
            (bounds.1 <= full.bounds(signed).1).then_some(Amendment::Interval {
                base,
                signed,
                bounds,
            })
        })
    }

    /// The check that passes exactly when both do, if there is one.
    fn combine(&self, first: Amendment, later: Amendment) -> Option<Amendment> {
        use Amendment::{Interval, Object};
        match (first, later) {
            (Interval { base, signed, bounds: a }, Interval { bounds: b, .. }) => {
                let bounds = (a.0.max(b.0), a.1.min(b.1));
                (bounds.0 <= bounds.1).then_some(Interval { base, signed, bounds })
            }
            (Amendment::Window(a), Amendment::Window(b)) => {
                self.unite(&a, &b).map(Amendment::Window)
            }
            (Object { class: None, .. }, Object { .. }) => Some(later),
            _ => None,
        }
    }

    /// Adds the fewest guards that make the check.
    pub fn amend(&mut self, check: Amendment, exit: SnapshotId) -> Flow {
        match check {
            Amendment::Interval { base, signed, bounds } => {
                self.check_interval(base, signed, bounds, exit)
            }
            Amendment::Window(window) => self.check_window(window, exit),
            Amendment::Object { object, class: None } => {
                self.check(GuardNonnull, &[object], |_| exit)
            }
            Amendment::Object { object, class: Some(class) } => {
                self.check(GuardNonnullClass, &[object, class], |_| exit)
            }
        }
    }

    fn require(&mut self, flag: Operand, exit: SnapshotId) -> Flow {
        self.check(GuardTrue, &[flag], |_| exit)
    }

    fn check_interval(
        &mut self,
        base: Operand,
        signed: bool,
        (min, max): (i128, i128),
        exit: SnapshotId,
    ) -> Flow {
        let known = self.range(base).bounds(signed);
        let flag = if known.0 >= min {
            self.binary_with(if signed { IntLe } else { UintLe }, base, max as i64)
        } else if known.1 <= max {
            self.binary_with(if signed { IntGe } else { UintGe }, base, min as i64)
        } else {
            let shifted = self.binary_with(IntAdd, base, -min as i64);
            self.binary_with(UintLe, shifted, (max - min) as i64)
        };
        self.require(flag, exit)
    }

    fn check_window(
        &mut self,
        Window { base, limit, low, high }: Window,
        exit: SnapshotId,
    ) -> Flow {
        let below = |builder: &mut Self, offset, limit| {
            let index = builder.binary_with(IntAdd, base, offset);
            let flag = builder.binary(UintLt, index, limit);
            builder.require(flag, exit)
        };
        if self.range(limit).is_non_negative() {
            // The far end comes first: with what is known near the base, it may imply the other.
            let ends = if high > -low { [high, low] } else { [low, high] };
            return ends.into_iter().try_for_each(|end| below(self, end, limit));
        }
        // The two ends say nothing of the middle here. A loop hoists the first of these checks.
        let roomy = self.binary_with(UintGe, limit, high - low);
        self.require(roomy, exit)?;
        let lowered = self.binary_with(IntAdd, limit, low - high);
        below(self, low, lowered)
    }
}
