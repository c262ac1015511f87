//! The methods of slices, arrays, vectors and strings.

use holloway_ir::Opcode;

use super::Invocation;
use crate::build::place::{Items, Place};
use crate::build::{Builder, Flow, Value};
use crate::graph::{Action, Arg, BlockId};
use crate::reflect::GrowableLayout;
use crate::types::{Int, Kind, Ty};

impl Builder<'_> {
    pub(super) fn sequence_method(&mut self, invocation: &Invocation) -> Flow<Option<Value>> {
        let Invocation { call, target, result, .. } = invocation;
        let (name, kind) = (call.name.as_str(), self.kind(target.ty));
        let is_text = self.is_text(target.ty);
        let is_own = match kind {
            Kind::Growable(..) => {
                ["len", "is_empty", "push", "pop", "truncate", "clear"].contains(&name)
                    || name.starts_with("as_")
            }
            Kind::Array(..) => name.ends_with("_slice") && name.starts_with("as_"),
            Kind::ManagedArray(_) => false,
            _ => true,
        };
        // A trait's method on the vector or the array comes before the slice's.
        if !is_own && !call.transparent.get(1).is_some_and(|&site| self.site_holds(site)) {
            return Ok(None);
        }
        let items = self.items(target.clone())?;
        Ok(Some(match (name, is_text) {
            ("len", _) => Value::new(*result, [items.length]),
            ("is_empty", _) => Value::new(*result, [self.op(Opcode::IntIsZero, &[items.length])]),
            ("as_bytes" | "as_str", true)
            | ("as_slice" | "as_mut_slice", false)
            | ("as_ptr" | "as_mut_ptr", _) => {
                let memory = self.memory(&items.place);
                let words = [self.address(&memory), items.length];
                Value::new(*result, words.into_iter().take(self.writer.types.leaves(*result).len()))
            }
            (_, true) => return Ok(None),
            _ => {
                if let Kind::Growable(_, layout) = kind
                    && let Some(value) = self.vector_method(invocation, &items, layout)?
                {
                    return Ok(Some(value));
                }
                return self.slice_method(invocation, &items);
            }
        }))
    }

    /// Builds the common case of a method, and leaves the rest, such as its panics, to native code.
    pub(super) fn mostly(
        &mut self,
        invocation: &Invocation,
        common: impl FnOnce(&mut Self, BlockId) -> Flow<Value>,
    ) -> Flow<Value> {
        self.either(common, |this| this.method_natively(invocation))
    }

    fn vector_method(
        &mut self,
        invocation: &Invocation,
        items: &Items,
        layout: GrowableLayout,
    ) -> Flow<Option<Value>> {
        let (vector, length) = (&invocation.target, items.length);
        let set_length = |this: &mut Self, length| {
            this.store_header(vector, layout.length, length);
            Value::UNIT
        };
        Ok(Some(match (invocation.call.name.as_str(), &invocation.args[..]) {
            ("pop", []) => self.optional(invocation.result, |this, empty| {
                this.require_true(length, empty);
                let last = this.op_with(Opcode::IntSub, length, 1);
                set_length(this, last);
                let item = this.item(items, last);
                this.read(&item)
            })?,
            _ if self.writer.types.needs_drop(items.item) => return Ok(None),
            ("push", [value]) => self.mostly(invocation, |this, full| {
                let capacity = this.load_header(vector, layout.capacity, Int::USIZE.leaf());
                this.require(Opcode::UintLt, &[length, capacity], full);
                let (item, longer) =
                    (this.item(items, length), this.op_with(Opcode::IntAdd, length, 1));
                this.write(&item, value)?;
                Ok(set_length(this, longer))
            })?,
            ("clear", []) => set_length(self, Arg::word(0)),
            ("truncate", [limit]) => {
                let limit = self.scalar(limit);
                let is_shorter = self.op(Opcode::UintLt, &[limit, length]);
                let kept = self.select(is_shorter, limit, length);
                set_length(self, kept)
            }
            _ => return Ok(None),
        }))
    }

    /// A reference of type `ty` to a place.
    fn reference(&mut self, place: &Place, ty: Ty) -> Value {
        let Kind::Pointer(kind, _) = self.kind(ty) else { panic!("expected a reference") };
        self.borrow(place, kind)
    }

    fn slice_method(&mut self, invocation: &Invocation, items: &Items) -> Flow<Option<Value>> {
        let (result, length) = (invocation.result, items.length);
        let name = invocation.call.name.trim_end_matches("_mut");
        let is_position = |value: &Value| self.writer.types.int(value.ty) == Some(Int::USIZE);
        let found = self.some_type(result).unwrap_or(result);
        let item_at = |this: &mut Self, index: Arg, missing| {
            this.require(Opcode::UintLt, &[index, length], missing);
            let item = this.item(items, index);
            Ok(this.reference(&item, found))
        };
        Ok(Some(match (name, &invocation.args[..]) {
            ("first", []) => {
                self.optional(result, |this, missing| item_at(this, Arg::word(0), missing))?
            }
            ("last", []) => {
                let last = self.op_with(Opcode::IntSub, length, 1);
                self.optional(result, |this, missing| item_at(this, last, missing))?
            }
            ("get", [index]) if is_position(index) => {
                let index = self.scalar(index);
                self.optional(result, |this, missing| item_at(this, index, missing))?
            }
            ("get", [range]) if self.is_half_open_range(range.ty) => {
                self.optional(result, |this, missing| {
                    let (start, end) = this.checked_range(range, length, missing);
                    Ok(this.slice_reference(items, found, start, end))
                })?
            }
            ("get_unchecked", [index]) if is_position(index) => {
                let index = self.scalar(index);
                let item = self.item(items, index);
                self.reference(&item, result)
            }
            ("split_at", [middle]) => self.mostly(invocation, |this, beyond| {
                let (Kind::Struct(_, halves), middle) = (this.kind(result), this.scalar(middle))
                else {
                    panic!("a split gives a pair")
                };
                this.require(Opcode::UintLe, &[middle, length], beyond);
                let halves = [(Arg::word(0), middle), (middle, length)]
                    .map(|(start, end)| this.slice_reference(items, halves[0].ty, start, end));
                Ok(Value {
                    ty: result,
                    leaves: halves.into_iter().flat_map(|half| half.leaves).collect(),
                })
            })?,
            ("swap", [a, b]) if !self.writer.types.needs_drop(items.item) => {
                self.mostly(invocation, |this, beyond| {
                    let indices = [a, b].map(|index| this.scalar(index));
                    indices
                        .into_iter()
                        .for_each(|index| this.require(Opcode::UintLt, &[index, length], beyond));
                    let [a, b] = indices.map(|index| this.item(items, index));
                    this.swap(&a, &b)
                })?
            }
            ("copy_from_slice", [source]) => self.mostly(invocation, |this, mismatch| {
                let source = this.pointee(source);
                let source = this.items(source)?;
                this.require(Opcode::IntEq, &[length, source.length], mismatch);
                Ok(this.copy_items((items, Arg::word(0)), (&source, Arg::word(0)), length))
            })?,
            ("copy_within", [range, to]) if self.is_half_open_range(range.ty) => {
                self.mostly(invocation, |this, beyond| {
                    let ((start, end), to) =
                        (this.checked_range(range, length, beyond), this.scalar(to));
                    let count = this.op(Opcode::IntSub, &[end, start]);
                    let room = this.op(Opcode::IntSub, &[length, count]);
                    this.require(Opcode::UintLe, &[to, room], beyond);
                    Ok(this.copy_items((items, to), (items, start), count))
                })?
            }
            _ => return Ok(None),
        }))
    }

    fn slice_reference(&mut self, items: &Items, ty: Ty, start: Arg, end: Arg) -> Value {
        let slice = self.writer.types.referent(ty).expect("a reference to a slice");
        let place = self.subslice(items, slice, start, end);
        self.reference(&place, ty)
    }

    fn copy_items(&mut self, to: (&Items, Arg), from: (&Items, Arg), count: Arg) -> Value {
        let size =
            self.op_with(Opcode::IntMul, count, self.writer.types.facts(to.0.item).size as i128);
        let [to, from] = [to, from].map(|(items, index)| {
            let array = self.memory(&items.place);
            let first = self.element(&array, index, items.item);
            self.address(&first)
        });
        self.emit(Action::CopyMemory, &[to, from, size], &[]);
        Value::UNIT
    }
}
