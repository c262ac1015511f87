//! Three-way comparisons of numbers, and the tests of their results.

use holloway_ir::{Opcode, Type};
use holloway_syntax::Operator;

use super::Invocation;
use crate::build::{Builder, Flow, Value};
use crate::graph::Arg;
use crate::types::{Kind, Ty};

impl Builder<'_> {
    /// Whether this is `Ordering`, whose tags are -1, 0 and 1.
    pub(in crate::build) fn is_ordering(&self, ty: Ty) -> bool {
        self.writer.types.name(ty) == std::any::type_name::<std::cmp::Ordering>()
    }

    /// `cmp` or `partial_cmp`, on a number and a reference to another.
    pub(super) fn order_method(&mut self, invocation: &Invocation) -> Flow<Option<Value>> {
        let Invocation { call, target, args, result, .. } = invocation;
        let ordering = if call.name == "cmp" { Some(*result) } else { self.some_type(*result) };
        let ordering = ordering.filter(|&ty| self.is_ordering(ty));
        let (Some(ordering), [other]) = (ordering, &args[..]) else { return Ok(None) };
        if self.writer.types.referent(other.ty) != Some(target.ty) {
            return Ok(None);
        }
        // The method borrows its receiver, and so sees it as it is after the argument.
        let other = self.pointee(other);
        let (a, b) = (self.read(target)?, self.read(&other)?);
        let [less, greater] = [Operator::Lt, Operator::Gt].map(|test| self.compare(test, &a, &b));
        let order = Value::new(ordering, [self.op(Opcode::IntSub, &[greater, less])]);
        if *result == ordering {
            return Ok(Some(order));
        }
        let ordered = |this: &mut Self, unordered| {
            if let Kind::Float(_) = this.kind(a.ty) {
                for number in [&a, &b] {
                    let is_number = this.compare(Operator::Eq, number, number);
                    this.require_true(is_number, unordered);
                }
            }
            Ok(order)
        };
        self.optional(*result, ordered).map(Some)
    }

    pub(super) fn ordering_method(&mut self, invocation: &Invocation) -> Flow<Option<Value>> {
        let test = match invocation.call.name.as_str() {
            "is_eq" => Opcode::IntEq,
            "is_ne" => Opcode::IntNe,
            "is_lt" => Opcode::IntLt,
            "is_le" => Opcode::IntLe,
            "is_gt" => Opcode::IntGt,
            "is_ge" => Opcode::IntGe,
            _ => return Ok(None),
        };
        let tag = self.tag(&invocation.target);
        Ok(Some(Value::new(Ty::BOOL, [self.op(test, &[tag, Arg::int(Type::WORD, 0)])])))
    }
}
