//! The methods of the heap's arrays and frames.

use holloway_ir::{Opcode, Type};

use super::Invocation;
use crate::build::memory::HEADER;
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
        let object = self.object(target)?;
        let inside = Self::inside(target.ty, frame, object.clone());
        let head = Place::in_memory(frame.head, inside.clone());
        let length = object.within(frame.layout.length, HEADER);
        let length = self.load_scalar(&length, Type::WORD.into(), Type::WORD, target.ty);
        let slot = |this: &mut Self, index: &Value, beyond| {
            let index = this.scalar(index);
            this.require(Opcode::UintLt, &[index, length], beyond);
            let slots = inside.within(frame.layout.items, 0);
            Place::in_memory(item, this.element(&slots, index, item))
        };
        Ok(Some(match (call.name.as_str(), &args[..]) {
            ("len", []) => Value::new(*result, [length]),
            ("is_empty", []) => Value::new(*result, [self.op(Opcode::IntIsZero, &[length])]),
            ("head", []) => self.read(&head)?,
            ("set_head", [value]) => self.write(&head, value).map(|()| Value::UNIT)?,
            ("get", [index]) => self.mostly(invocation, |this, beyond| {
                let slot = slot(this, index, beyond);
                this.read(&slot)
            })?,
            ("set", [index, value]) => self.mostly(invocation, |this, beyond| {
                let slot = slot(this, index, beyond);
                this.write(&slot, value).map(|()| Value::UNIT)
            })?,
            _ => return Ok(None),
        }))
    }
}
