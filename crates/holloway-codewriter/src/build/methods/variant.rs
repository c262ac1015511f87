//! The methods of `Option` and `Result`. Success is always built inline; a failure that panics,
//! calls a closure or drops something is left to native code.

use holloway_ir::Opcode;
use holloway_syntax::methods;

use super::Invocation;
use crate::build::{Builder, Flow, Value, Want, is_place};
use crate::graph::{Arg, BlockId};
use crate::reflect::{PointerKind, StandardEnum};
use crate::types::{Enum, Kind, Ty};

/// The positions of the variants for success and for failure, which are also their tags.
fn roles(data: &Enum) -> (usize, usize) {
    if data.standard == Some(StandardEnum::Option) { (1, 0) } else { (0, 1) }
}

impl Builder<'_> {
    pub(super) fn variant_method(
        &mut self,
        invocation: &Invocation,
        data: &Enum,
    ) -> Flow<Option<Value>> {
        let Invocation { call, target, result, .. } = invocation;
        let (name, is_option, (success, _)) =
            (call.name.as_str(), data.standard == Some(StandardEnum::Option), roles(data));
        if methods::consumes_variant(name) {
            return self.consuming_method(invocation, data);
        }
        let is_owned =
            !is_place(&call.receiver) && self.writer.types.needs_drop(invocation.receiver.ty);
        Ok(Some(match (name, is_option) {
            ("is_some" | "is_none", true) | ("is_ok" | "is_err", false) => {
                let (tag, wants_success) = (self.tag(target), matches!(name, "is_some" | "is_ok"));
                let answer = self.op(
                    if wants_success { Opcode::IntEq } else { Opcode::IntNe },
                    &[tag, Arg::word(success)],
                );
                if is_owned {
                    let temporary = self.read(target)?;
                    self.discard(&temporary)?;
                }
                Value::new(Ty::BOOL, [answer])
            }
            ("as_ref" | "as_mut", true) if !is_owned => self.optional(*result, |this, none| {
                let tag = this.tag(target);
                this.require_true(tag, none);
                let payload = this.payload(target, &data.variants[success], 0);
                Ok(this.borrow(
                    &payload,
                    if name == "as_ref" { PointerKind::Shared } else { PointerKind::Unique },
                ))
            })?,
            ("take", true) if !self.writer.types.needs_drop(target.ty) => {
                let none = self.variant(target.ty, &data.variants[0], &[])?;
                self.replace(target, &none)?
            }
            _ => return Ok(None),
        }))
    }

    fn consuming_method(&mut self, invocation: &Invocation, data: &Enum) -> Flow<Option<Value>> {
        let Invocation { call, args, result, .. } = invocation;
        let (name, is_option, (success, failure)) =
            (call.name.as_str(), data.standard == Some(StandardEnum::Option), roles(data));
        let exists = match name {
            "ok_or" | "ok_or_else" | "filter" | "is_some_and" | "is_none_or" => is_option,
            "ok" | "map_err" | "is_ok_and" => !is_option,
            _ => name != "err",
        };
        let payload_type = data.variants[success].fields[0].ty;
        let maps = methods::handles_success(name);
        // A function that is not written in place is a value, which only native code can call.
        let takes_function = methods::handles_failure(name) && !args.is_empty();
        let cannot_map =
            maps && (call.closure.is_none() || self.writer.types.needs_drop(payload_type));
        if !exists || takes_function || cannot_map {
            return Ok(None);
        }
        let value = self.target_value(invocation)?;
        let succeed = |this: &mut Self, failed: BlockId| {
            let tag = this.scalar(&value);
            this.require(Opcode::IntEq, &[tag, Arg::word(success)], failed);
            let payload = this.fields_of(&value, &data.variants[success]).remove(0);
            let outcome = match name {
                "unwrap" | "expect" | "unwrap_or" | "unwrap_or_else" | "unwrap_or_default" => {
                    payload
                }
                "copied" => {
                    let place = this.pointee(&payload);
                    let copy = this.read(&place)?;
                    this.rewrap(*result, true, &[copy])?
                }
                "filter" => this.optional(*result, |this, rejected| {
                    let owner = this.owner(&call.closure);
                    let place = this.hold(payload.clone(), owner, false)?;
                    let reference = this.borrow(&place, PointerKind::Shared);
                    let keep = this.apply(invocation, reference, Want::Type(Ty::BOOL))?;
                    let keep = this.scalar(&keep);
                    this.require_true(keep, rejected);
                    this.read(&place)
                })?,
                "map" => {
                    let mapped =
                        this.apply(invocation, payload, Want::Type(this.success_type(*result)))?;
                    this.rewrap(*result, true, &[mapped])?
                }
                _ if maps => this.keeping(args.first().unwrap_or(&Value::UNIT), |this| {
                    this.apply(invocation, payload, Want::Type(*result))
                })?,
                _ => this.rewrap(*result, true, &[payload])?,
            };
            args.iter().try_for_each(|unused| this.discard(unused))?;
            Ok(outcome)
        };
        let fail = |this: &mut Self| {
            let error = this.fields_of(&value, &data.variants[failure]);
            let flag = |value| Value::new(Ty::BOOL, [Arg::word(value)]);
            let outcome = match name {
                "map" | "and_then" | "filter" | "copied" => {
                    return this.rewrap(*result, false, &error);
                }
                "ok_or" => this.rewrap(*result, false, args)?,
                "ok" => this.rewrap(*result, false, &[])?,
                "unwrap_or" | "map_or" | "or" => args[0].clone(),
                "is_some_and" | "is_ok_and" => flag(0),
                "is_none_or" => flag(1),
                _ => return this.method_natively(invocation),
            };
            error.iter().try_for_each(|error| this.discard(error))?;
            Ok(outcome)
        };
        self.either(succeed, fail).map(Some)
    }

    fn success_type(&self, ty: Ty) -> Ty {
        let Kind::Enum(data) = self.kind(ty) else { panic!("expected an `Option` or a `Result`") };
        data.variants[roles(&data).0].fields[0].ty
    }

    /// The success or the failure of an `Option` or a `Result`.
    fn rewrap(&mut self, ty: Ty, succeeded: bool, fields: &[Value]) -> Flow<Value> {
        let Kind::Enum(data) = self.kind(ty) else { panic!("expected an `Option` or a `Result`") };
        let (success, failure) = roles(&data);
        self.variant(ty, &data.variants[if succeeded { success } else { failure }], fields)
    }

    /// Builds a combinator's closure in place.
    fn apply(&mut self, invocation: &Invocation, argument: Value, want: Want) -> Flow<Value> {
        let (patterns, body) = invocation.call.closure.as_ref().expect("checked by the caller");
        self.bind_value(&patterns[0], argument)?;
        self.expr(body, want)
    }
}
