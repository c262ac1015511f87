//! The methods of the heap's arrays and frames.

use holloway_ir::Opcode;

use super::Invocation;
use crate::build::place::Place;
use crate::build::{Builder, Flow, Value};
use crate::reflect::PointerKind;
use crate::types::ManagedArray;

impl Builder<'_> {
    pub(super) fn array_method(
        &mut self,
        invocation: &Invocation,
        array: ManagedArray,
    ) -> Flow<Option<Value>> {
        if array.layout.is_frame {
            return self.frame_method(invocation, array);
        }
        if invocation.call.name != "head" {
            return self.sequence_method(invocation);
        }
        let head = Place::in_memory(array.head, self.object(&invocation.target)?);
        Ok(Some(self.borrow(&head, PointerKind::Shared)))
    }

    fn frame_method(
        &mut self,
        invocation: &Invocation,
        frame: ManagedArray,
    ) -> Flow<Option<Value>> {
        let Invocation { call, target, args, result, .. } = invocation;
        let item = self.item_type(frame.slice).expect("a slice has items");
        if ![frame.head, item].iter().all(|&ty| self.writer.types.is_transparent(ty)) {
            return Ok(None);
        }
        let head = |this: &mut Self| {
            Ok(Place::in_memory(frame.head, Self::inside(target.ty, frame, this.object(target)?)))
        };
        let slot = |this: &mut Self, index: &Value, beyond| {
            let index = this.scalar(index);
            this.frame_slot(target, index, beyond)
        };
        Ok(Some(match (call.name.as_str(), &args[..]) {
            ("len", []) => Value::new(*result, [self.measure(target, frame)?.1]),
            ("is_empty", []) => {
                let (_, length) = self.measure(target, frame)?;
                Value::new(*result, [self.op(Opcode::IntIsZero, &[length])])
            }
            ("head", []) => head(self).and_then(|head| self.read(&head))?,
            ("set_head", [value]) => {
                head(self).and_then(|head| self.write(&head, value)).map(|()| Value::UNIT)?
            }
            ("get", [index]) => self.mostly(invocation, |this, beyond| {
                let slot = slot(this, index, beyond)?;
                this.read(&slot)
            })?,
            ("set", [index, value]) => self.mostly(invocation, |this, beyond| {
                let slot = slot(this, index, beyond)?;
                this.write(&slot, value).map(|()| Value::UNIT)
            })?,
            _ => return Ok(None),
        }))
    }
}
