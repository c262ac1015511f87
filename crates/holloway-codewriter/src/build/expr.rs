//! Expressions: the dispatch on their kind, and those that make or assign values.

use holloway_ir::{Const, Type};
use holloway_syntax::{Expr, ExprKind, Literal, SiteId};

use super::{Builder, Flow, Value, Want};
use crate::graph::{Action, Arg, Hint};
use crate::names::Called;
use crate::reflect::PointerKind;
use crate::types::{Kind, Ty};

impl Builder<'_> {
    pub(super) fn expr(&mut self, expr: &Expr, want: Want) -> Flow<Value> {
        let outer = std::mem::replace(&mut self.frame().line, expr.line);
        let value = self.evaluate(expr, want).and_then(|value| match want {
            _ if value.ty == Ty::NEVER => self.unreachable(),
            Want::Type(ty) => self.coerce(value, ty),
            Want::Any => Ok(value),
            Want::Nothing => self.discard(&value).map(|()| Value::UNIT),
        });
        self.frame().line = outer;
        value
    }

    fn evaluate(&mut self, expr: &Expr, want: Want) -> Flow<Value> {
        match &expr.kind {
            ExprKind::Typed(site, inner) => {
                let ty = self.site_type(*site);
                self.expr(inner, Want::Type(ty))
            }
            ExprKind::Literal(literal) => match want {
                Want::Type(ty) => self.literal(*literal, ty),
                Want::Nothing => Ok(Value::UNIT),
                Want::Any => panic!("the macro gives a type to every literal"),
            },
            ExprKind::Constant(site) => self.constant(*site),
            ExprKind::Local(_)
            | ExprKind::Field(..)
            | ExprKind::Index { .. }
            | ExprKind::Deref(_) => {
                let place = self.place(expr)?;
                self.read(&place)
            }
            ExprKind::Borrow { place, mutable, raw } => {
                let place = self.place(place)?;
                let safe = if *mutable { PointerKind::Unique } else { PointerKind::Shared };
                Ok(self.borrow(&place, if *raw { PointerKind::Raw } else { safe }))
            }
            ExprKind::Operator { operator, operands, native } if operator.is_comparison() => {
                self.comparison(*operator, operands, *native)
            }
            ExprKind::Operator { operator, operands, native } => {
                self.operator(*operator, operands, native.expect("arithmetic has a site"))
            }
            ExprKind::And(..) | ExprKind::Or(..) | ExprKind::Let(..) => {
                self.truth(|this, otherwise| this.condition(expr, otherwise))
            }
            ExprKind::Assign { place, value } => {
                let value = self.expr(value, Want::Any)?;
                let place = self.keeping(&value, |this| this.place(place))?;
                let value = self.coerce(value, place.ty)?;
                self.write(&place, &value).map(|()| Value::UNIT)
            }
            ExprKind::Compound { operator, place, value, native } => {
                self.compound(*operator, place, value, *native)
            }
            ExprKind::Cast(operand, ty) => {
                let (value, ty) = (self.expr(operand, Want::Any)?, self.site_type(*ty));
                self.cast(value, ty)
            }
            ExprKind::Construct { ty, name, fields, rest } => {
                let ty = self.site_type(*ty);
                self.construct(ty, name.as_deref(), fields, rest.as_deref())
            }
            ExprKind::Repeat(item, ty) => {
                let ty = self.site_type(*ty);
                let (Kind::Array(item_type, count), _) = (self.kind(ty), self.leaf_types(ty)?)
                else {
                    panic!("`[x; n]` is an array")
                };
                let item = self.expr(item, Want::Type(item_type))?;
                if count == 0 {
                    self.discard(&item)?;
                }
                Ok(Value { ty, leaves: item.leaves.repeat(count).into() })
            }
            ExprKind::Native { args, native } => {
                let native = self.site_native(*native);
                let params = self.writer.signature(native).0;
                let args = self.arguments(args, &params)?;
                self.call_native(native, args)
            }
            ExprKind::Call { args, native, item, twin } => {
                self.call(expr, args, *native, *item, *twin)
            }
            ExprKind::Indirect { args, native } => self.call_pointer(args, *native),
            ExprKind::Method(call) => self.method(call),
            ExprKind::Outlined(outlined) => {
                let native = self.site_native(outlined.native);
                self.writer.names.note_call(native, Called::Outlined);
                self.call_outlined(outlined, Vec::new())
            }
            ExprKind::Block { label: None, statements, tail } => {
                self.block(statements, tail.as_deref(), want)
            }
            ExprKind::Block { label: Some(label), statements, tail } => {
                self.breakable((*label, None), want, |this| {
                    this.block(statements, tail.as_deref(), want)
                })
            }
            ExprKind::If { condition, then, otherwise } => {
                self.branch(condition, then, otherwise.as_deref(), want)
            }
            ExprKind::Match(subject, arms) => self.choice(subject, arms, want),
            ExprKind::Loop(label, body) => self.repeat(*label, body, want),
            ExprKind::For(each) => self.for_loop(each),
            ExprKind::Break(label, value) => self.leave(Some(*label), value.as_deref()),
            ExprKind::Continue(label) => self.go_round(*label),
            ExprKind::Return(value) => self.leave(None, value.as_deref()),
            ExprKind::Try(operand, site) => self.attempt(operand, *site),
            ExprKind::LoopHeader => {
                self.emit(Action::Hint(Hint::LoopHeader), &[], &[]);
                Ok(Value::UNIT)
            }
        }
    }

    pub(super) fn literal(&mut self, literal: Literal, ty: Ty) -> Flow<Value> {
        let constant = match (literal, self.writer.types.int(ty), self.kind(ty)) {
            (Literal::Int(value), Some(int), _) => {
                Const::new(int.leaf(), int.scalar().extend(value as u64))
            }
            (Literal::Float { single, .. }, _, Kind::Float(Type::F32)) => {
                Const::new(Type::F32, single.into())
            }
            (Literal::Float { double, .. }, _, Kind::Float(float)) => Const::new(float, double),
            _ => {
                return self.refuse_type(
                    "a number in place of",
                    ty,
                    "bind the number to a variable first",
                );
            }
        };
        Ok(Value::new(ty, [Arg::Const(constant)]))
    }

    pub(super) fn constant(&mut self, site: SiteId) -> Flow<Value> {
        let native = self.site_native(site);
        let ty = self.writer.signature(native).1;
        let count = self.leaf_types(ty)?.len();
        let mut words = vec![0; count.max(1)];
        words[0] = native.target as u64;
        // SAFETY: the shim of a function without parameters takes its target, and there is room for the result.
        let status = unsafe { (native.shim)(words.as_mut_ptr()) };
        assert_eq!(status, 0, "a constant does not panic");
        let packed = self
            .writer
            .packed(&[ty])
            .into_iter()
            .zip(words)
            .map(|(ty, word)| Arg::Const(Const::new(ty, word)));
        Ok(self.unpacked(ty, &packed.collect::<Vec<_>>()))
    }

    /// The value whose scalars, in packed order, these are.
    pub(super) fn unpacked(&self, ty: Ty, packed: &[Arg]) -> Value {
        let mut next =
            Type::ALL.map(|ty| packed.partition_point(|&arg| self.graph.type_of(arg) < ty));
        let mut take = |leaf: Type| {
            next[leaf as usize] += 1;
            packed[next[leaf as usize] - 1]
        };
        Value::new(ty, self.writer.types.leaves(ty).iter().map(|&leaf| take(leaf)))
    }

    /// Builds `body` while `value` waits, to be dropped if `body` jumps out or panics.
    pub(super) fn keeping<T>(
        &mut self,
        value: &Value,
        body: impl FnOnce(&mut Self) -> Flow<T>,
    ) -> Flow<T> {
        let outside = self.waiting.len();
        self.waiting.extend(self.writer.types.needs_drop(value.ty).then(|| value.clone()));
        let result = body(self);
        self.waiting.truncate(outside);
        result
    }

    /// Evaluates expressions in order, each to its type.
    pub(super) fn arguments<'e>(
        &mut self,
        exprs: impl IntoIterator<Item = &'e Expr>,
        types: &[Ty],
    ) -> Flow<Vec<Value>> {
        let outside = self.waiting.len();
        let values = exprs.into_iter().zip(types).map(|(expr, &ty)| {
            let value = self.expr(expr, Want::Type(ty))?;
            self.waiting.extend(self.writer.types.needs_drop(ty).then(|| value.clone()));
            Ok(value)
        });
        let values = values.collect();
        self.waiting.truncate(outside);
        values
    }

    fn construct(
        &mut self,
        ty: Ty,
        name: Option<&str>,
        written: &[(String, Expr)],
        rest: Option<&Expr>,
    ) -> Flow<Value> {
        self.leaf_types(ty)?;
        let (kind, exprs) = (self.kind(ty), written.iter().map(|(_, expr)| expr));
        let is_positional = written.first().is_none_or(|(member, _)| member == "0");
        let found = match &kind {
            Kind::Array(item, count) => {
                let items = self.arguments(exprs, &vec![*item; *count])?;
                return Ok(Value {
                    ty,
                    leaves: items.into_iter().flat_map(|item| item.leaves).collect(),
                });
            }
            // In the form of a call it could be a function, unless it has the struct's own name.
            Kind::Struct(own, fields)
                if !is_positional
                    || rest.is_some()
                    || name.is_none_or(|name| name == *own || name == "Self") =>
            {
                Some((&fields[..], None))
            }
            Kind::Enum(data) => data
                .variants
                .iter()
                .find(|variant| Some(variant.name) == name)
                .map(|variant| (&variant.fields[..], Some(variant))),
            _ => None,
        };
        let position = |fields: &[crate::types::Field], member: &String| {
            fields.iter().position(|field| field.name == member)
        };
        let positions = found.and_then(|(fields, _)| {
            written.iter().map(|(member, _)| position(fields, member)).collect::<Option<Vec<_>>>()
        });
        let (Some((fields, variant)), Some(positions)) = (found, positions) else {
            let operation = format!("using `{}` to make a", name.unwrap_or("this"));
            return self.refuse_type(&operation, ty, "write the struct or variant under its own name, or call a function with a lower-case name");
        };
        let types: Vec<Ty> = positions.iter().map(|&position| fields[position].ty).collect();
        let mut values = vec![None; fields.len()];
        positions
            .into_iter()
            .zip(self.arguments(exprs, &types)?)
            .for_each(|(position, value)| values[position] = Some(value));
        let rest = rest.map(|rest| self.place(rest)).transpose()?;
        let complete = |(index, value): (usize, Option<Value>)| match (value, &rest) {
            (Some(value), _) => Ok(value),
            (None, Some(rest)) => {
                let field = self.field(rest, index);
                self.read(&field)
            }
            (None, None) => self.refuse_type("leaving out a field of", ty, "write them all"),
        };
        let values = values.into_iter().enumerate().map(complete).collect::<Flow<Vec<_>>>()?;
        match variant {
            Some(variant) => self.variant(ty, variant, &values),
            None => Ok(Value {
                ty,
                leaves: values.into_iter().flat_map(|value| value.leaves).collect(),
            }),
        }
    }
}
