//! The methods of cells, raw pointers and ranges.

use holloway_ir::{Opcode, Tracing, Type};
use holloway_syntax::Operator;

use super::Invocation;
use crate::build::{Builder, Flow, Value};
use crate::graph::Arg;
use crate::types::{Kind, Ty};

impl Builder<'_> {
    pub(super) fn cell_method(
        &mut self,
        invocation: &Invocation,
        tracing: Tracing,
    ) -> Flow<Option<Value>> {
        let place = self.cell_content(&invocation.target);
        // Only its own method knows whether a store of what the graph cannot see needs the barrier.
        let can_store = tracing == Tracing::Ignored || self.writer.types.is_transparent(place.ty);
        match (invocation.call.name.as_str(), &invocation.args[..]) {
            _ if self.writer.types.needs_drop(place.ty) => Ok(None),
            ("set" | "replace", _) if !can_store => Ok(None),
            ("get", []) => self.read(&place).map(Some),
            ("set", [value]) => self.write(&place, value).map(|()| Some(Value::UNIT)),
            ("replace", [value]) => self.replace(&place, value).map(Some),
            _ => Ok(None),
        }
    }

    pub(super) fn pointer_method(
        &mut self,
        invocation: &Invocation,
        to: Ty,
    ) -> Flow<Option<Value>> {
        if self.writer.types.is_unsized(to) || self.writer.types.needs_drop(to) {
            return Ok(None);
        }
        let (pointer, result) = (self.target_value(invocation)?, invocation.result);
        let (address, place) = (self.scalar(&pointer), self.pointee(&pointer));
        Ok(Some(match (invocation.call.name.as_str(), &invocation.args[..]) {
            ("is_null", []) => {
                Value::new(result, [self.op(Opcode::PtrEq, &[address, Arg::address(0)])])
            }
            ("cast" | "cast_mut" | "cast_const", []) => Value::new(result, [address]),
            ("read" | "read_unaligned", []) => self.read(&place)?,
            ("write" | "write_unaligned", [value]) => {
                self.write(&place, value).map(|()| Value::UNIT)?
            }
            (
                name @ ("add" | "sub" | "offset" | "wrapping_add" | "wrapping_sub"
                | "wrapping_offset"),
                [count],
            ) => {
                let (count, size) = (self.scalar(count), self.writer.types.facts(to).size as i128);
                let bytes = self.op_with(
                    Opcode::IntMul,
                    count,
                    if name.ends_with("sub") { -size } else { size },
                );
                Value::new(result, [self.convert(Opcode::PtrAdd, Type::Ref, &[address, bytes])])
            }
            _ => return Ok(None),
        }))
    }

    pub(super) fn range_method(&mut self, invocation: &Invocation) -> Flow<Option<Value>> {
        let (range, name) = (&invocation.target, invocation.call.name.as_str());
        let (Kind::Struct("Range", fields), "contains", [item]) =
            (self.kind(range.ty), name, &invocation.args[..])
        else {
            return Ok(None);
        };
        if !self.writer.types.is_number(fields[0].ty)
            || self.writer.types.referent(item.ty) != Some(fields[0].ty)
        {
            return Ok(None);
        }
        let item = self.pointee(item);
        let item = self.read(&item)?;
        let within = |this: &mut Self, outside| {
            for (index, operator) in [Operator::Ge, Operator::Lt].into_iter().enumerate() {
                let end = this.field(range, index);
                let end = this.read(&end)?;
                let holds = this.compare(operator, &item, &end);
                this.require_true(holds, outside);
            }
            Ok(())
        };
        self.truth(within).map(Some)
    }
}
