//! Tests patterns against places, and makes their bindings.

use holloway_ir::{Opcode, Type};
use holloway_syntax::{Bound, Expr, ExprKind, LocalId, Member, Operator, Pattern};

use super::control::Join;
use super::place::{Location, Place};
use super::{Builder, Flow, Leaf, Value};
use crate::graph::{Arg, BlockId};
use crate::reflect::PointerKind;
use crate::types::{Field, Kind, Ty};

/// The most alternatives that one pattern's `|`s may multiply out to.
const MAX_ALTERNATIVES: usize = 1024;

/// What a `match` looks at.
pub(super) struct Subject {
    place: Place,
    /// Its tag or number, read once so that the arms' tests can become a switch, and where that lay.
    key: Option<(Place, Arg)>,
}

/// How a plain name binds: by value, or by the kind of reference that was looked through.
type Mode = Option<PointerKind>;

/// One attempt to match.
struct Trial<'a> {
    subject: &'a Subject,
    fail: BlockId,
    /// Which case to take at each `|`, in the order met; with none, any case may match.
    choices: Option<std::slice::Iter<'a, usize>>,
    bindings: Vec<(LocalId, Place, Mode)>,
}

fn children(pattern: &Pattern) -> Vec<&Pattern> {
    match pattern {
        Pattern::Bind { inner, .. } | Pattern::Deref(inner) => vec![inner],
        Pattern::Fields { fields, .. } => fields.iter().map(|(_, field)| field).collect(),
        Pattern::Slice { items, .. } | Pattern::Or(items) => items.iter().collect(),
        Pattern::Wild | Pattern::Equal(_) | Pattern::Range { .. } => Vec::new(),
    }
}

/// The locals that a pattern binds. Each case of a `|` binds the same ones.
fn bound_by(pattern: &Pattern) -> Vec<LocalId> {
    match pattern {
        Pattern::Bind { local, inner, .. } => [vec![*local], bound_by(inner)].concat(),
        Pattern::Or(cases) => bound_by(&cases[0]),
        _ => children(pattern).into_iter().flat_map(bound_by).collect(),
    }
}

fn bound_by_condition(condition: &Expr) -> Vec<LocalId> {
    match &condition.kind {
        ExprKind::Let(pattern, _) => bound_by(pattern),
        ExprKind::And(left, right) => {
            [bound_by_condition(left), bound_by_condition(right)].concat()
        }
        _ => Vec::new(),
    }
}

/// Every way to choose among a pattern's `|`s, in the order that Rust tries them.
fn alternatives(pattern: &Pattern) -> Option<Vec<Vec<usize>>> {
    let mut all = if matches!(pattern, Pattern::Or(_)) { Vec::new() } else { vec![Vec::new()] };
    for (position, child) in children(pattern).into_iter().enumerate() {
        let inner = alternatives(child)?;
        if let Pattern::Or(_) = pattern {
            all.extend(inner.iter().map(|rest| [&[position], &rest[..]].concat()));
        } else {
            all = all
                .iter()
                .flat_map(|first| inner.iter().map(move |rest| [&first[..], rest].concat()))
                .collect();
        }
        if all.len() > MAX_ALTERNATIVES {
            return None;
        }
    }
    Some(all)
}

impl Builder<'_> {
    /// Binds a pattern that cannot fail.
    pub(super) fn bind_value(&mut self, pattern: &Pattern, value: Value) -> Flow<()> {
        let owner = self.owner(pattern);
        let (place, never) = (self.hold(value, owner, true)?, self.graph.block());
        self.test(pattern, None, &place, never)
    }

    /// Binds a portal's parameter to its own variables, so that the way round the loop copies nothing.
    pub(super) fn bind_state(&mut self, pattern: &Pattern, value: Value) -> Flow<()> {
        let Pattern::Bind { local, .. } = *pattern else {
            panic!("a portal's parameters are names")
        };
        self.bind(local, value.clone())?;
        let place = self.frame().locals[local.0 as usize].as_mut().expect("just bound");
        if let Location::Held { leaves, .. } = &mut place.at {
            *leaves = value.leaves;
        }
        let place = place.clone();
        self.state.push(place);
        Ok(())
    }

    pub(super) fn examine<'a>(
        &mut self,
        place: Place,
        mut patterns: impl Iterator<Item = &'a Pattern>,
    ) -> Flow<Subject> {
        let is_keyed = patterns.any(|pattern| {
            matches!(pattern, Pattern::Fields { .. } | Pattern::Equal(_) | Pattern::Or(_))
        });
        let inner = if is_keyed { self.peel(place.clone())? } else { place.clone() };
        let key = match self.kind(inner.ty) {
            Kind::Enum(_) if is_keyed => Some(self.tag(&inner)),
            Kind::Int(_) | Kind::Char if is_keyed => Some(self.read_scalar(&inner)?),
            _ => None,
        };
        Ok(Subject { place, key: key.map(|key| (inner, key)) })
    }

    pub(super) fn test(
        &mut self,
        pattern: &Pattern,
        guard: Option<&Expr>,
        place: &Place,
        fail: BlockId,
    ) -> Flow<()> {
        self.test_subject(pattern, guard, &Subject { place: place.clone(), key: None }, fail)
    }

    /// Goes on, with the bindings made, if the pattern matches and the guard holds.
    pub(super) fn test_subject(
        &mut self,
        pattern: &Pattern,
        guard: Option<&Expr>,
        subject: &Subject,
        fail: BlockId,
    ) -> Flow<()> {
        // A guard runs again for each alternative that matches, with that alternative's bindings.
        let ways = match guard.is_some() || !bound_by(pattern).is_empty() {
            true => alternatives(pattern).map_or_else(
                || self.refuse("a pattern with this many alternatives: split the arm"),
                Ok,
            )?,
            false => Vec::new(),
        };
        if ways.len() <= 1 {
            return self
                .try_way(pattern, guard, subject, ways.first().map(Vec::as_slice), fail)
                .map(drop);
        }
        let (mut join, mut bound) = (Join::default(), Vec::new());
        for choices in &ways {
            let next = self.graph.block();
            let all =
                self.try_way(pattern, guard, subject, Some(choices), next).and_then(|locals| {
                    let places: Vec<_> = locals
                        .iter()
                        .map(|local| {
                            self.frame().locals[local.0 as usize].clone().expect("just bound")
                        })
                        .collect();
                    let values =
                        places.iter().map(|place| self.read(place)).collect::<Flow<Vec<_>>>()?;
                    bound = locals
                        .into_iter()
                        .zip(values.iter().map(|value| (value.ty, value.leaves.len())))
                        .collect();
                    Ok(Value {
                        ty: Ty::UNIT,
                        leaves: values.into_iter().flat_map(|value| value.leaves).collect(),
                    })
                });
            self.join(&mut join, all)?;
            self.current = next;
        }
        self.goto(fail);
        let mut leaves = self.finish(join)?.leaves.into_iter();
        bound.into_iter().try_for_each(|(local, (ty, count))| {
            self.bind(local, Value { ty, leaves: leaves.by_ref().take(count).collect() })
        })
    }

    /// Tries one alternative, and gives the locals that it and the guard bound, in order.
    fn try_way(
        &mut self,
        pattern: &Pattern,
        guard: Option<&Expr>,
        subject: &Subject,
        choices: Option<&[usize]>,
        fail: BlockId,
    ) -> Flow<Vec<LocalId>> {
        let mut trial =
            Trial { subject, fail, choices: choices.map(<[usize]>::iter), bindings: Vec::new() };
        self.matches(pattern, subject.place.clone(), None, &mut trial)?;
        trial.bindings.sort_by_key(|(local, ..)| local.0);
        for (local, place, mode) in &trial.bindings {
            let value = match mode {
                Some(kind) => self.borrow(place, *kind),
                None => self.read(place)?,
            };
            self.bind(*local, value)?;
        }
        guard.map_or(Ok(()), |guard| self.condition(guard, fail))?;
        let mut locals: Vec<_> = trial.bindings.into_iter().map(|(local, ..)| local).collect();
        locals.extend(guard.into_iter().flat_map(bound_by_condition));
        Ok(locals)
    }

    fn bind(&mut self, local: LocalId, value: Value) -> Flow<()> {
        let tree = self.frame().tree.clone();
        let declared = &tree.locals[local.0 as usize];
        let owner = self.owner(declared);
        self.frame().locals[local.0 as usize] = Some(self.hold(value, owner, declared.mutable)?);
        Ok(())
    }

    fn matches(
        &mut self,
        pattern: &Pattern,
        mut place: Place,
        mut mode: Mode,
        trial: &mut Trial,
    ) -> Flow<()> {
        match pattern {
            Pattern::Wild => return Ok(()),
            Pattern::Bind { local, by_ref, inner } => {
                let explicit = by_ref
                    .map(|mutable| if mutable { PointerKind::Unique } else { PointerKind::Shared });
                // Before edition 2024, `mut` goes back to binding by value.
                let is_mutable = self.frame().tree.locals[local.0 as usize].mutable;
                trial.bindings.push((
                    *local,
                    place.clone(),
                    explicit.or(mode.filter(|_| !is_mutable)),
                ));
                return self.matches(inner, place, mode, trial);
            }
            Pattern::Deref(inner) => {
                let place = self.deref(&place)?;
                return self.matches(inner, place, None, trial);
            }
            Pattern::Or(cases) => return self.matches_any(cases, &place, mode, trial),
            _ => {}
        }
        let is_subject = place == trial.subject.place;
        while let Kind::Pointer(kind @ (PointerKind::Shared | PointerKind::Unique), to) =
            self.kind(place.ty)
        {
            mode = Some(if mode == Some(PointerKind::Shared) { PointerKind::Shared } else { kind });
            place = match &trial.subject.key {
                Some((keyed, _)) if is_subject && keyed.ty == to => keyed.clone(),
                _ => self.deref(&place)?,
            };
        }
        let key =
            trial.subject.key.as_ref().filter(|(keyed, _)| *keyed == place).map(|(_, key)| *key);
        match pattern {
            Pattern::Fields { name, fields } => {
                self.matches_fields(name.as_deref(), fields, (&place, key), mode, trial)
            }
            Pattern::Slice { items, rest } => self.matches_slice(items, *rest, place, mode, trial),
            Pattern::Equal(bound) => {
                let constant = self.bound(bound, place.ty)?;
                self.equals(&place, key, &constant, trial.fail)
            }
            Pattern::Range { low, high, inclusive } => {
                let value = self.read(&place)?;
                for (bound, operator) in [
                    (low, Operator::Ge),
                    (high, if *inclusive { Operator::Le } else { Operator::Lt }),
                ] {
                    let Some(bound) = bound else { continue };
                    let bound = self.bound(bound, place.ty)?;
                    let holds = self.compare(operator, &value, &bound);
                    self.require_true(holds, trial.fail);
                }
                Ok(())
            }
            _ => unreachable!("handled above"),
        }
    }

    fn matches_any(
        &mut self,
        cases: &[Pattern],
        place: &Place,
        mode: Mode,
        trial: &mut Trial,
    ) -> Flow<()> {
        if let Some(choices) = &mut trial.choices {
            let case = &cases[*choices.next().expect("one choice for each `|`")];
            return self.matches(case, place.clone(), mode, trial);
        }
        let (mut join, fail) = (Join::default(), trial.fail);
        for case in cases {
            trial.fail = self.graph.block();
            let matched = self.matches(case, place.clone(), mode, trial).map(|()| Value::UNIT);
            self.join(&mut join, matched)?;
            self.current = trial.fail;
        }
        self.goto(fail);
        trial.fail = fail;
        self.finish(join).map(drop)
    }

    fn matches_fields(
        &mut self,
        name: Option<&str>,
        patterns: &[(Member, Pattern)],
        (place, key): (&Place, Option<Arg>),
        mode: Mode,
        trial: &mut Trial,
    ) -> Flow<()> {
        let position = |fields: &[Field], member: &Member| match member {
            Member::Named(name) => fields.iter().position(|field| field.name == name),
            Member::FromEnd(count) => fields.len().checked_sub(*count as usize),
        };
        let operation = format!("the pattern `{}` on", name.unwrap_or("(..)"));
        let instead = "write a variant under its own name, a constant in capitals, and a binding in lower case";
        let kind = self.kind(place.ty);
        let (fields, variant) = match &kind {
            // With no fields written it could be a constant, unless it has the struct's own name.
            Kind::Struct(own, fields)
                if !patterns.is_empty()
                    || name.is_none_or(|name| name == *own || name == "Self") =>
            {
                (&fields[..], None)
            }
            Kind::Enum(data) => {
                let Some(variant) = data.variants.iter().find(|variant| Some(variant.name) == name)
                else {
                    return self.refuse_type(&operation, place.ty, instead);
                };
                let tag = key.unwrap_or_else(|| self.tag(place));
                self.require(
                    Opcode::IntEq,
                    &[tag, Arg::int(Type::WORD, variant.tag as i128)],
                    trial.fail,
                );
                (&variant.fields[..], Some(variant))
            }
            Kind::Opaque(_) => {
                return self.refuse_type(&operation, place.ty, "match on it in a plain function");
            }
            _ => return self.refuse_type(&operation, place.ty, instead),
        };
        for (member, pattern) in
            patterns.iter().filter(|(_, pattern)| !matches!(pattern, Pattern::Wild))
        {
            let Some(index) = position(fields, member) else {
                return self.refuse_type(&operation, place.ty, instead);
            };
            let field = match variant {
                Some(variant) => self.payload(place, variant, index),
                None => self.field(place, index),
            };
            self.matches(pattern, field, mode, trial)?;
        }
        Ok(())
    }

    fn matches_slice(
        &mut self,
        patterns: &[Pattern],
        rest: Option<u32>,
        place: Place,
        mode: Mode,
        trial: &mut Trial,
    ) -> Flow<()> {
        let (ty, items) = (place.ty, self.items(place)?);
        let fixed = patterns.len() - usize::from(rest.is_some());
        self.require(
            if rest.is_some() { Opcode::UintGe } else { Opcode::IntEq },
            &[items.length, Arg::word(fixed)],
            trial.fail,
        );
        let rest = rest.map_or(patterns.len(), |rest| rest as usize);
        for (position, pattern) in
            patterns.iter().enumerate().filter(|(_, pattern)| !matches!(pattern, Pattern::Wild))
        {
            let from_end = |this: &mut Self, count: usize| match items.length {
                Arg::Const(length) => Arg::word(length.unsigned() as usize - count),
                length => this.op_with(Opcode::IntSub, length, count as i128),
            };
            let part = if position < rest {
                self.item(&items, Arg::word(position))
            } else if position > rest {
                let index = from_end(self, patterns.len() - position);
                self.item(&items, index)
            } else if let Kind::Slice(_) = self.kind(ty) {
                let end = from_end(self, fixed - rest);
                self.subslice(&items, ty, Arg::word(rest), end)
            } else {
                return self.refuse_type(
                    "binding the rest of the array",
                    ty,
                    "match on a slice of it",
                );
            };
            self.matches(pattern, part, mode, trial)?;
        }
        Ok(())
    }

    fn bound(&mut self, bound: &Bound, ty: Ty) -> Flow<Value> {
        match bound {
            Bound::Literal(literal) => self.literal(*literal, ty),
            Bound::Constant(site) => self.constant(*site),
        }
    }

    /// Goes on if a place holds what a constant does, compared part by part as patterns are.
    fn equals(
        &mut self,
        place: &Place,
        key: Option<Arg>,
        constant: &Value,
        fail: BlockId,
    ) -> Flow<()> {
        if self.writer.types.referent(constant.ty).is_some() {
            let (place, pointee) = (self.peel(place.clone())?, self.pointee(constant));
            if !matches!(self.kind(pointee.ty), Kind::Str(_))
                && self.item_type(pointee.ty).is_none_or(|item| {
                    self.writer.types.facts(item).size != 1 || !self.writer.types.is_number(item)
                })
            {
                return self.refuse_type(
                    "a constant pattern of type",
                    constant.ty,
                    "compare with `==` in a guard",
                );
            }
            let (left, right) = (self.items(place)?, self.items(pointee)?);
            self.require_same_bytes(&left, &right, fail)?;
            return Ok(());
        }
        let parts: Vec<(Place, Value)> = match self.kind(place.ty) {
            _ if self.writer.types.is_number(place.ty) => {
                let value =
                    key.map_or_else(|| self.read(place), |key| Ok(Value::new(place.ty, [key])))?;
                let holds = self.compare(Operator::Eq, &value, constant);
                self.require_true(holds, fail);
                return Ok(());
            }
            Kind::Enum(data) => {
                let Leaf::Arg(wanted @ Arg::Const(tag)) = constant.leaves[0] else {
                    panic!("a constant's tag is constant")
                };
                let variant = data
                    .variants
                    .iter()
                    .find(|variant| variant.tag as i64 == tag.signed())
                    .expect("a valid tag");
                let actual = key.unwrap_or_else(|| self.tag(place));
                self.require(Opcode::IntEq, &[actual, wanted], fail);
                let fields = self.fields_of(constant, variant).into_iter().enumerate();
                fields.map(|(index, field)| (self.payload(place, variant, index), field)).collect()
            }
            Kind::Struct(_, fields) => {
                let mut leaves = constant.leaves.iter().copied();
                let part = |(index, field): (usize, &Field)| {
                    let leaves =
                        leaves.by_ref().take(self.writer.types.leaves(field.ty).len()).collect();
                    (self.field(place, index), Value { ty: field.ty, leaves })
                };
                fields.iter().enumerate().map(part).collect()
            }
            _ => {
                return self.refuse_type(
                    "a constant pattern of type",
                    constant.ty,
                    "compare with `==` in a guard",
                );
            }
        };
        parts.iter().try_for_each(|(place, constant)| self.equals(place, None, constant, fail))
    }
}
