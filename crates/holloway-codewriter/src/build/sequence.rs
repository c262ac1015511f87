//! `for` loops. A sequence that can be counted through is known by its last position and by a rule
//! from positions to items, which each adapter changes.

use holloway_ir::{Abi, CallDescr, Effects, Opcode, Type};
use holloway_syntax::{Expr, ForLoop, Sequence};

use super::place::{Items, Place};
use super::{Builder, Flow, Value, Want, reached};
use crate::graph::{Action, Arg};
use crate::helpers;
use crate::names::Called;
use crate::reflect::PointerKind;
use crate::types::{Int, Kind, Ty};

/// Positions have 64 bits on every target, so that any range fits.
const POSITION: Int = Int { bits: 64, signed: false };

struct Counter {
    is_empty: Arg,
    /// The last position. A count could not hold the length of `0..=u64::MAX`.
    last: Arg,
    rule: Rule,
}

enum Rule {
    Range {
        start: Arg,
        ty: Ty,
    },
    Items(Items),
    /// The inner rule, at `origin + position * stride`.
    Moved {
        inner: Box<Rule>,
        origin: Arg,
        stride: Arg,
    },
    Enumerated(Box<Rule>),
    Zipped(Box<Rule>, Box<Rule>),
}

impl Builder<'_> {
    pub(super) fn for_loop(&mut self, each: &ForLoop) -> Flow<Value> {
        let item_type = self.site_type(each.item);
        let counter = each
            .sequence
            .as_ref()
            .map(|sequence| self.try_counter(sequence))
            .transpose()?
            .flatten();
        let (head, done) = (self.graph.block(), self.graph.block());
        let item = match (counter, &each.iterator) {
            (Some(Counter { is_empty, last, rule }), _) => {
                let (next, is_done) = (self.copy(Arg::int(Type::I64, 0)), self.copy(is_empty));
                self.goto(head);
                self.current = head;
                self.require(Opcode::IntIsZero, &[is_done], done);
                let position = self.copy(next);
                let (was_last, following) = (
                    self.op(Opcode::IntEq, &[position, last]),
                    self.op_with(Opcode::IntAdd, position, 1),
                );
                self.set(is_done, was_last);
                self.set(next, following);
                self.item_at(&rule, position, item_type)?
            }
            (None, Some((start, step))) => {
                let iterator = self.expr(start, Want::Any)?;
                if self.writer.types.needs_drop(iterator.ty) {
                    return self.refuse("a `for` loop over an iterator that needs dropping: loop over `.iter()`, or use `while let` with `.pop()`");
                }
                let state = self.spill(&iterator)?;
                self.goto(head);
                self.current = head;
                let (native, state) =
                    (self.site_native(*step), self.borrow(&state, PointerKind::Unique));
                self.writer.names.note_call(native, Called::Step);
                let next = self.call_native(native, vec![state])?;
                let (Kind::Enum(option), tag) = (self.kind(next.ty), self.scalar(&next)) else {
                    panic!("an iterator gives options")
                };
                self.require_true(tag, done);
                self.fields_of(&next, &option.variants[1]).remove(0)
            }
            (None, None) => return self.refuse(
                "a `for` loop over this: bind a reference to it first, and loop over its `.iter()`",
            ),
        };
        self.breakable((each.label, Some(head)), Want::Nothing, |this| {
            this.bind_value(&each.pattern, item)?;
            if reached(this.expr(&each.body, Want::Nothing))?.is_some() {
                this.goto(head);
            }
            this.current = done;
            Ok(Value::UNIT)
        })
    }

    /// Leaves no code behind if it fails, since the native iterator evaluates the same operands.
    fn try_counter(&mut self, sequence: &Sequence) -> Flow<Option<Counter>> {
        let (before, trial) = (self.current, self.graph.block());
        self.goto(trial);
        self.current = trial;
        let counter = self.counter(sequence)?;
        if counter.is_none() {
            self.current = before;
        }
        Ok(counter)
    }

    fn counter(&mut self, sequence: &Sequence) -> Flow<Option<Counter>> {
        let inner = match sequence {
            Sequence::Range { start, end, inclusive } => {
                let start = self.expr(start, Want::Any)?;
                let end = self.expr(end, Want::Type(start.ty))?;
                return Ok(self.range_counter(&start, &end, *inclusive));
            }
            Sequence::Elements(place) => {
                let place = self.place(place)?;
                return self.item_counter(place);
            }
            Sequence::Value(value) => return self.value_counter(value),
            Sequence::Reversed(inner)
            | Sequence::Enumerated(inner)
            | Sequence::Copied(inner)
            | Sequence::Zipped(inner, _) => inner,
            Sequence::Stepped(inner, _)
            | Sequence::Skipped(inner, _)
            | Sequence::Taken(inner, _) => inner,
        };
        let Some(Counter { mut is_empty, mut last, rule }) = self.counter(inner)? else {
            return Ok(None);
        };
        let (inner, constant) = (Box::new(rule), |value| Arg::int(Type::I64, value));
        let rule = match sequence {
            Sequence::Reversed(_) => Rule::Moved { inner, origin: last, stride: constant(-1) },
            Sequence::Enumerated(_) => Rule::Enumerated(inner),
            Sequence::Zipped(_, other) => {
                let Some(other) = self.counter(other)? else { return Ok(None) };
                (is_empty, last) = self.shorter((is_empty, last), (other.is_empty, other.last));
                Rule::Zipped(inner, Box::new(other.rule))
            }
            Sequence::Stepped(_, stride) => {
                let stride = self.count(stride)?;
                self.require_step(stride)?;
                last = self.op(Opcode::UintDiv, &[last, stride]);
                Rule::Moved { inner, origin: constant(0), stride }
            }
            Sequence::Skipped(_, count) => {
                let count = self.count(count)?;
                let is_past = self.op(Opcode::UintGt, &[count, last]);
                (is_empty, last) = (
                    self.op(Opcode::IntOr, &[is_empty, is_past]),
                    self.op(Opcode::IntSub, &[last, count]),
                );
                Rule::Moved { inner, origin: count, stride: constant(1) }
            }
            Sequence::Taken(_, count) => {
                let count = self.count(count)?;
                let limit =
                    (self.op(Opcode::IntIsZero, &[count]), self.op_with(Opcode::IntSub, count, 1));
                (is_empty, last) = self.shorter((is_empty, last), limit);
                *inner
            }
            // Whether an item is a reference or a copy shows in its type.
            _ => *inner,
        };
        Ok(Some(Counter { is_empty, last, rule }))
    }

    fn shorter(&mut self, a: (Arg, Arg), b: (Arg, Arg)) -> (Arg, Arg) {
        let is_first = self.op(Opcode::UintLt, &[a.1, b.1]);
        (self.op(Opcode::IntOr, &[a.0, b.0]), self.select(is_first, a.1, b.1))
    }

    fn count(&mut self, count: &Expr) -> Flow<Arg> {
        let count = self.expr(count, Want::Any)?;
        let count = self.scalar(&count);
        Ok(self.resize(count, Int::USIZE, Type::I64))
    }

    fn require_step(&mut self, stride: Arg) -> Flow<()> {
        let zero = self.graph.block();
        self.require_true(stride, zero);
        self.failure(zero, |this| {
            let descr = this.writer.descrs.call(CallDescr {
                abi: Abi::Packed,
                params: vec![],
                results: vec![],
                effects: Effects::WORST,
            });
            this.emit_call(
                Action::Residual { descr, folds: false },
                &[Arg::address(helpers::zero_step as *const () as usize)],
                Ty::NEVER,
            )
        })
    }

    fn range_counter(&mut self, start: &Value, end: &Value, inclusive: bool) -> Option<Counter> {
        use holloway_syntax::Operator::{Ge, Gt};
        let Kind::Int(int) = self.kind(start.ty) else { return None };
        let is_empty = self.compare(if inclusive { Gt } else { Ge }, start, end);
        let [low, high] = [start, end]
            .map(|bound| self.scalar(bound))
            .map(|bound| self.resize(bound, int, Type::I64));
        let span = self.op(Opcode::IntSub, &[high, low]);
        let last = self.op_with(Opcode::IntSub, span, (!inclusive).into());
        Some(Counter { is_empty, last, rule: Rule::Range { start: low, ty: start.ty } })
    }

    fn item_counter(&mut self, place: Place) -> Flow<Option<Counter>> {
        if self.item_type(place.ty).is_none() {
            return Ok(None);
        }
        let items = self.items(place)?;
        let length = self.resize(items.length, Int::USIZE, Type::I64);
        let (is_empty, last) =
            (self.op(Opcode::IntIsZero, &[length]), self.op_with(Opcode::IntSub, length, 1));
        Ok(Some(Counter { is_empty, last, rule: Rule::Items(items) }))
    }

    fn value_counter(&mut self, expr: &Expr) -> Flow<Option<Counter>> {
        // The loop owns a copy, which later assignments leave alone.
        let (value, owner) = (self.expr(expr, Want::Any)?, self.owner(&expr.kind));
        let place = self.hold(value, owner, true)?;
        if !matches!(self.kind(place.ty), Kind::Struct("Range", _))
            || !self.is_half_open_range(place.ty)
        {
            return self.item_counter(place);
        }
        let [start, end] = [0, 1].map(|index| self.field(&place, index));
        let (start, end) = (self.read(&start)?, self.read(&end)?);
        Ok(self.range_counter(&start, &end, false))
    }

    fn item_at(&mut self, rule: &Rule, position: Arg, ty: Ty) -> Flow<Value> {
        let (first, second) = match rule {
            Rule::Range { start, ty } => {
                let (number, int) = (
                    self.op(Opcode::IntAdd, &[*start, position]),
                    self.writer.types.int(*ty).expect("a range of integers"),
                );
                return Ok(Value::new(*ty, [self.resize(number, POSITION, int.leaf())]));
            }
            Rule::Items(items) => {
                let index = self.resize(position, POSITION, Type::WORD);
                let item = self.item(items, index);
                return match self.kind(ty) {
                    Kind::Pointer(kind, to) if to == item.ty => Ok(self.borrow(&item, kind)),
                    _ if ty == item.ty => self.read(&item),
                    _ => self.refuse_type(
                        "a `for` loop whose items are",
                        ty,
                        "copy them in the loop's body",
                    ),
                };
            }
            Rule::Moved { inner, origin, stride } => {
                let distance = self.op(Opcode::IntMul, &[position, *stride]);
                let position = self.op(Opcode::IntAdd, &[*origin, distance]);
                return self.item_at(inner, position, ty);
            }
            Rule::Enumerated(inner) => (None, inner),
            Rule::Zipped(first, second) => (Some(first), second),
        };
        let Kind::Struct(_, fields) = self.kind(ty) else { panic!("the item is a pair") };
        let first = match first {
            Some(first) => self.item_at(first, position, fields[0].ty)?,
            None => Value::new(fields[0].ty, [self.resize(position, POSITION, Type::WORD)]),
        };
        let second = self.item_at(second, position, fields[1].ty)?;
        Ok(Value { ty, leaves: first.leaves.into_iter().chain(second.leaves).collect() })
    }
}
