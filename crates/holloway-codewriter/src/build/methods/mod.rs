//! Method calls. rustc has said which of three things a call is: a marked method, a standard method
//! that the graph may know, or something else, which runs natively.

mod array;
mod number;
mod order;
mod pointer;
mod slice;
mod variant;

use holloway_syntax::{Expr, ExprKind, MethodCall, Passing, methods};

use super::place::Place;
use super::{Builder, Flow, Value, Want, is_place};
use crate::FunctionId;
use crate::graph::BlockId;
use crate::names::Called;
use crate::reflect::PointerKind;
use crate::types::{Kind, Ty};

/// A method call whose receiver and arguments have been evaluated.
struct Invocation<'a> {
    call: &'a MethodCall,
    /// The receiver as written, and what auto-deref makes of it.
    receiver: Place,
    target: Place,
    /// The target's value before the arguments ran, where a method could take it by value.
    early: Option<Value>,
    /// The receiver's value before the arguments ran, if it is a reference that they could change.
    early_reference: Option<Value>,
    /// The receiver's value, where the native site takes that.
    passed: Option<Value>,
    args: Vec<Value>,
    result: Ty,
    /// Whether the graph knows the method, so that a native call is only its slow path.
    is_known: bool,
}

/// Whether evaluating this surely assigns nothing.
fn is_inert(expr: &Expr) -> bool {
    match &expr.kind {
        ExprKind::Literal(_) | ExprKind::Constant(_) | ExprKind::Local(_) => true,
        ExprKind::Typed(_, inner)
        | ExprKind::Field(inner, _)
        | ExprKind::Deref(inner)
        | ExprKind::Cast(inner, _) => is_inert(inner),
        ExprKind::Borrow { place, .. } => is_inert(place),
        ExprKind::Construct { fields, rest: None, .. } => {
            fields.iter().all(|(_, field)| is_inert(field))
        }
        _ => false,
    }
}

impl Builder<'_> {
    pub(super) fn method(&mut self, call: &MethodCall) -> Flow<Value> {
        let native = self.site_native(call.call.native);
        let (params, result) = self.writer.signature(native);
        let (receiver, owned) = self.receiver(call)?;
        let owned = owned.unwrap_or(Value::UNIT);
        let arguments =
            |this: &mut Self| this.keeping(&owned, |this| this.arguments(&call.args, &params[1..]));
        if let Some((function, this)) = self.marked_method(call, &receiver)? {
            let args = [this].into_iter().chain(arguments(self)?).collect();
            let value = self.call_function(function, args, call)?;
            return self.coerce(value, result);
        }

        let standard = self.standard_target(call, &receiver)?;
        let target = match &standard {
            Some(target) => target.clone(),
            None => self.peel(receiver.clone())?,
        };
        let is_variant =
            matches!(self.kind(receiver.ty), Kind::Enum(data) if data.standard.is_some());
        if self.writer.types.needs_drop(owned.ty)
            && !is_variant
            && !matches!(self.kind(owned.ty), Kind::Growable(..))
        {
            return self.refuse_type(
                "a method call on a temporary that needs dropping, of type",
                owned.ty,
                "move the whole expression into a plain function",
            );
        }
        let is_reference = self.writer.types.referent(receiver.ty).is_some();
        // The site of an `into` method cannot borrow its copy uniquely, so only a cell could change it.
        let is_copied = is_reference
            || self.writer.types.is_number(receiver.ty)
            || methods::converts(&call.name) && !self.writer.types.may_have_cell(receiver.ty);
        if call.passing == Passing::Value && is_place(&call.receiver) && !is_variant && !is_copied {
            return self.refuse_type(
                &format!("the method `{}` on a local of type", call.name),
                receiver.ty,
                "call it on a reference to the local",
            );
        }
        let passed = (call.passing == Passing::Value).then(|| self.read(&receiver)).transpose()?;
        let facts = self.writer.types.facts(target.ty);
        let may_be_taken = facts.may_be_copy
            && !facts.needs_drop
            && facts.size > 0
            && self.leaf_types(target.ty).is_ok()
            && !self.writer.types.may_have_cell(target.ty);
        let may_assign = !call.args.iter().all(is_inert);
        let early = (may_be_taken && may_assign).then(|| self.read(&target)).transpose()?;
        let early_reference = (is_reference && may_assign && passed.is_none())
            .then(|| self.read(&receiver))
            .transpose()?;
        let args = arguments(self)?;
        let early_reference = match early_reference {
            // A borrow of a local changes only by pinning that, so no copy of it need be kept.
            Some(before)
                if before.has_borrow() && before.leaves == self.read(&receiver)?.leaves =>
            {
                None
            }
            before => before,
        };
        let invocation = Invocation {
            call,
            receiver,
            target,
            early,
            early_reference,
            passed,
            args,
            result,
            is_known: true,
        };
        let known = if standard.is_some() { self.standard_method(&invocation)? } else { None };
        match known {
            Some(value) => self.coerce(value, result),
            None => self.method_natively(&Invocation { is_known: false, ..invocation }),
        }
    }

    /// The receiver's place, and its value if it is a temporary.
    fn receiver(&mut self, call: &MethodCall) -> Flow<(Place, Option<Value>)> {
        if is_place(&call.receiver) {
            return Ok((self.place(&call.receiver)?, None));
        }
        let (value, owner) = (self.expr(&call.receiver, Want::Any)?, self.owner(&call.receiver));
        Ok((self.hold_unchecked(value.clone(), owner, true)?, Some(value)))
    }

    /// The marked method that is called, and its `self`.
    fn marked_method(
        &mut self,
        call: &MethodCall,
        receiver: &Place,
    ) -> Flow<Option<(FunctionId, Value)>> {
        let Some(id) = self.site_twin(call.twin) else { return Ok(None) };
        // Except on a type parameter, an inherent method could hide a trait's default unseen.
        let is_hidden =
            self.writer[id].tree.is_default && call.named.is_none_or(|site| self.site_holds(site));
        if is_hidden || !call.transparent.first().is_some_and(|&site| self.site_holds(site)) {
            return Ok(None);
        }
        let (wanted, types) = (self.writer[id].params[0], &self.writer.types);
        let mut steps = std::iter::successors(Some(receiver.ty), |&ty| {
            types.referent(ty).or(types.content(ty))
        });
        let Some(depth) = steps.position(|ty| ty == wanted || Some(ty) == types.referent(wanted))
        else {
            return Ok(None);
        };
        let place = (0..depth).try_fold(receiver.clone(), |place, _| self.deref(&place))?;
        let this = match self.kind(wanted) {
            Kind::Pointer(kind, _) if place.ty != wanted => {
                if !is_place(&call.receiver) && self.writer.types.needs_drop(receiver.ty) {
                    return self.refuse_type(
                        "borrowing a temporary that needs dropping, of type",
                        receiver.ty,
                        "move the whole expression into a plain function",
                    );
                }
                self.borrow(&place, kind)
            }
            _ => self.read(&place)?,
        };
        Ok(Some((id, this)))
    }

    /// The standard type that the call goes to, if no other method comes first on the way there.
    fn standard_target(&mut self, call: &MethodCall, receiver: &Place) -> Flow<Option<Place>> {
        let is_transparent = call.transparent.first().is_none_or(|&site| self.site_holds(site));
        if !is_transparent || !call.standard.is_some_and(|site| self.site_holds(site)) {
            return Ok(None);
        }
        let place = self.peel(receiver.clone())?;
        let is_container = self.writer.types.content(place.ty).is_some();
        let is_dropped = !is_place(&call.receiver) && self.writer.types.needs_drop(receiver.ty);
        if is_container && (call.transparent.is_empty() || is_dropped) {
            return Ok(None);
        }
        if is_container { self.deref(&place).map(Some) } else { Ok(Some(place)) }
    }

    fn standard_method(&mut self, invocation: &Invocation) -> Flow<Option<Value>> {
        let Invocation { call, target, args, result, .. } = invocation;
        match self.kind(target.ty) {
            _ if call.name.ends_with("cmp") && self.writer.types.is_number(target.ty) => {
                self.order_method(invocation)
            }
            Kind::Enum(_) if self.is_ordering(target.ty) => self.ordering_method(invocation),
            Kind::Int(_) | Kind::Float(_) | Kind::Bool | Kind::Char => {
                let number = self.target_value(invocation)?;
                if call.name == "into"
                    && invocation.receiver.ty == target.ty
                    && self.writer.types.is_number(*result)
                {
                    return self.cast(number, *result).map(Some);
                }
                if call.name == "abs"
                    && self.writer.types.int(target.ty).is_some_and(|int| int.signed)
                {
                    return self
                        .absolute(&number, |this| this.method_natively(invocation))
                        .map(Some);
                }
                if let Some(value) = self.dividing_method(&call.name, &number, args, |this| {
                    this.method_natively(invocation)
                })? {
                    return Ok(Some(value));
                }
                self.number_method(&call.name, &number, args, *result)
            }
            Kind::Enum(data) => self.variant_method(invocation, &data),
            Kind::Cell(_, tracing) => self.cell_method(invocation, tracing),
            Kind::ManagedArray(array) => self.array_method(invocation, array),
            Kind::Pointer(PointerKind::Raw, to) => self.pointer_method(invocation, to),
            Kind::Struct(..) | Kind::Opaque(_) => self.range_method(invocation),
            // A temporary vector must be dropped, which only its native call does.
            _ if !is_place(&call.receiver)
                && self.writer.types.needs_drop(invocation.receiver.ty) =>
            {
                Ok(None)
            }
            _ => self.sequence_method(invocation),
        }
    }

    /// The target, as a method that takes it by value sees it.
    fn target_value(&mut self, invocation: &Invocation) -> Flow<Value> {
        invocation.early.clone().map_or_else(|| self.read(&invocation.target), Ok)
    }

    fn method_natively(&mut self, invocation: &Invocation) -> Flow<Value> {
        let Invocation { call, receiver, target, early, early_reference, passed, args, .. } =
            invocation;
        let native = self.site_native(call.call.native);
        self.writer.names.note_call(native, Called::Method(target.ty, call.name.clone()));
        let call_with = |this: &mut Self, receiver: Value| {
            this.call_outlined(
                &call.call,
                [receiver].into_iter().chain(args.iter().cloned()).collect(),
            )
        };
        let call_on = |this: &mut Self, place: &Place| {
            // No known method changes a reference itself, and to copy one back would pin what it borrows.
            let is_kept = invocation.is_known && this.writer.types.referent(place.ty).is_some();
            let address =
                this.borrow(place, if is_kept { PointerKind::Shared } else { PointerKind::Unique });
            call_with(this, address)
        };
        let as_written = |this: &mut Self| match (passed, early_reference) {
            (Some(passed), _) => call_with(this, passed.clone()),
            (None, None) => call_on(this, receiver),
            (None, Some(before)) => this.either(
                |this, changed| {
                    this.require_unchanged(before, receiver, changed)
                        .and_then(|()| call_on(this, receiver))
                },
                |this| this.spill(before).and_then(|copy| call_on(this, &copy)),
            ),
        };
        let Some(early) = early.as_ref().filter(|_| passed.is_none() || receiver.ty != target.ty)
        else {
            return as_written(self);
        };
        // The site reads its receiver after the arguments ran. If they changed it, the borrow checker
        // has shown that the method takes it by value, so it gets the value from before.
        let unchanged = |this: &mut Self, changed| {
            this.require_unchanged(early, target, changed).and_then(|()| as_written(this))
        };
        self.either(unchanged, |this| {
            let mut place = this.spill(early)?;
            let mut references: Vec<Ty> =
                std::iter::successors(Some(receiver.ty), |&ty| this.writer.types.referent(ty))
                    .collect();
            references.pop();
            for ty in references.into_iter().rev() {
                let reference = Value { ty, ..this.borrow(&place, PointerKind::Unique) };
                place = this.spill(&reference)?;
            }
            let receiver = if passed.is_some() {
                this.read(&place)?
            } else {
                this.borrow(&place, PointerKind::Unique)
            };
            call_with(this, receiver)
        })
    }

    /// Goes on if `place` still has the bits of `before`.
    fn require_unchanged(&mut self, before: &Value, place: &Place, changed: BlockId) -> Flow<()> {
        let after = self.read(place)?;
        for (&before, &after) in before.leaves.iter().zip(&after.leaves).filter(|(a, b)| a != b) {
            let (before, after) = (self.arg(before), self.arg(after));
            let same = self.identical(before, after);
            self.require_true(same, changed);
        }
        Ok(())
    }

    /// `Some(value)`, or `None` if `value` goes to the block that it is given.
    fn optional(
        &mut self,
        ty: Ty,
        value: impl FnOnce(&mut Self, BlockId) -> Flow<Value>,
    ) -> Flow<Value> {
        let Kind::Enum(option) = self.kind(ty) else { panic!("expected an `Option`") };
        let some = |this: &mut Self, none| {
            value(this, none).and_then(|value| this.variant(ty, &option.variants[1], &[value]))
        };
        self.either(some, |this| this.variant(ty, &option.variants[0], &[]))
    }

    /// The type inside an `Option`.
    fn some_type(&self, ty: Ty) -> Option<Ty> {
        let Kind::Enum(option) = self.kind(ty) else { return None };
        Some(option.variants.get(1)?.fields.first()?.ty)
    }
}
