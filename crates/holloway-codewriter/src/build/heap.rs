//! The managed heap: reaching into its objects, and making them.
//!
//! An allocation becomes an operation only if the graph knows what each of its bytes means. Any other
//! runs natively, which is always right.

use holloway_ir::{AliasClass, MemDescr, Opcode, Scalar, Tracing, Type};

use super::memory::{HEADER, Memory};
use super::place::{Items, Location, Place};
use super::{Builder, Flow, Leaf, Value};
use crate::graph::{Action, Arg, BlockId, Exit, Hint};
use crate::reflect::Native;
use crate::types::{Kind, ManagedArray, Ty};

/// The most items that a trace sets one by one.
const MAX_UNROLLED_FILL: usize = 64;

impl Builder<'_> {
    /// The payload of the object that the reference at `place` refers to.
    pub(super) fn object(&mut self, place: &Place) -> Flow<Memory> {
        let payload = self.read_scalar(place)?;
        // An object with a class is also reached as each of its bases, so only arrays are told apart.
        let is_array = matches!(self.kind(place.ty), Kind::ManagedArray(_));
        let owner = 1 + if is_array { place.ty.number() } else { 0 };
        self.emit(Action::Hint(Hint::Managed), &[payload, Arg::word(owner as usize)], &[]);
        Ok(Memory::at(payload, None))
    }

    /// The payload of an array or a frame, and its length.
    pub(super) fn measure(&mut self, place: &Place, array: ManagedArray) -> Flow<(Memory, Arg)> {
        let object = self.object(place)?;
        let length = object.within(array.layout.length, HEADER);
        Ok((object, self.load_scalar(&length, Type::WORD.into(), Type::WORD, place.ty)))
    }

    /// The slice that an array derefs to.
    pub(super) fn array_items(&mut self, place: &Place, array: ManagedArray) -> Flow<Place> {
        let (object, length) = self.measure(place, array)?;
        let extent = Some(length);
        Ok(Place::in_memory(array.slice, Memory { extent, ..object.within(array.layout.items, 0) }))
    }

    /// An array's head and items, as the code that may write them sees them. No reference into a frame
    /// ever exists, so its slots alias nothing else.
    pub(super) fn inside(ty: Ty, array: ManagedArray, object: Memory) -> Memory {
        if !array.layout.is_frame {
            return Memory { tracing: Tracing::Barrier, ..object };
        }
        let class = Some(crate::layout::frame_class(ty));
        Memory { folds: false, tracing: Tracing::Traced, class, ..object }
    }

    /// The graph's own code for a function of `holloway::gc`, known by its result and its name.
    pub(super) fn heap_function(
        &mut self,
        name: &str,
        native: Native,
        args: &[Value],
        result: Ty,
    ) -> Flow<Option<Value>> {
        let natively = |this: &mut Self| this.call_native(native, args.to_vec());
        Ok(Some(match (self.kind(result), name, args) {
            (Kind::Cell(..), "new", [value]) => Value { ty: result, ..value.clone() },
            (Kind::Struct("Quasi", _), "new", [value]) => {
                let mut leaves = value.leaves.clone();
                leaves.push(Leaf::Arg(Arg::int(Type::I32, 0)));
                Value { ty: result, leaves }
            }
            (Kind::Struct("Function", _), "new", [code, captured]) => {
                Value::new(result, [self.scalar(code), self.scalar(captured)])
            }
            (Kind::Managed(ty, header), "new", [value]) if self.writer.types.is_transparent(ty) => {
                let descr = self.writer.object_descr(ty, header);
                self.writer.names.types.insert(descr, ty);
                let payload = self.emit(Action::New(descr), &[], &[Type::Ref])[0];
                let memory = Memory { tracing: Tracing::Barrier, ..Memory::at(payload, None) };
                self.store(&memory, value)?;
                Value::new(result, [payload])
            }
            (Kind::ManagedArray(array), _, _) if !self.can_make(array) => return Ok(None),
            (Kind::ManagedArray(array), "filled" | "new", [head, length, item]) => self.either(
                |this, otherwise| this.filled((result, array), head, length, item, otherwise),
                natively,
            )?,
            (Kind::ManagedArray(array), "from_slice" | "from_slices", [head, parts @ ..]) => self
                .either(
                |this, otherwise| this.joined((result, array), head, parts, otherwise),
                natively,
            )?,
            (Kind::ManagedArray(array), "of", [head, items]) => self.either(
                |this, otherwise| this.listed((result, array), head, items, otherwise),
                natively,
            )?,
            (Kind::ManagedArray(array), "gather", [head, frame, slots]) => self.either(
                |this, otherwise| this.gathered((result, array), head, frame, slots, otherwise),
                natively,
            )?,
            (_, "copy_slice", [to, from]) => {
                let [to, from] = [to, from].map(|slice| self.pointee(slice));
                let (to, from) = (self.items(to)?, self.items(from)?);
                let copy = |this: &mut Self, mismatch| {
                    this.require(Opcode::IntEq, &[to.length, from.length], mismatch);
                    let to = this.memory(&to.place);
                    this.copy_into(&to, &from, false);
                    Ok(Value::UNIT)
                };
                self.either(copy, natively)?
            }
            _ => return Ok(None),
        }))
    }

    fn can_make(&self, array: ManagedArray) -> bool {
        let (types, item) = (&self.writer.types, self.item_type(array.slice).expect("a slice"));
        // Of a generic type the derive cannot tell whether it is `Copy`, nor so what its `clone` does.
        let clones_its_bytes = array.layout.is_frame
            || types.scalars(item).is_some()
            || matches!(types.kind(item), Kind::Cell(..))
            // No code watches one that can be passed by value.
            || types.name(item).starts_with("holloway::gc::quasi::Quasi<")
            || types.facts(item).may_be_copy && !types.name(item).contains('<');
        clones_its_bytes && types.is_transparent(array.head) && types.is_transparent(item)
    }

    /// Makes an array and sets its head, or goes to `too_large`.
    pub(super) fn new_array(
        &mut self,
        (ty, array): (Ty, ManagedArray),
        head: &Value,
        (length, is_cleared): (Arg, bool),
        too_large: BlockId,
    ) -> Flow<Memory> {
        let descr = self.writer.array_descr(array, is_cleared);
        self.writer.names.types.insert(descr, ty);
        let payload = self.emit(Action::New(descr), &[length], &[Type::Ref])[0];
        self.fork(Exit::Overflow, &[], too_large);
        let inside = Self::inside(ty, array, Memory::at(payload, None));
        self.store(&inside, head)?;
        Ok(inside)
    }

    /// An array of zeros takes no loop, and the tracer unrolls a short one. The rest go `otherwise`.
    fn filled(
        &mut self,
        (ty, array): (Ty, ManagedArray),
        head: &Value,
        length: &Value,
        item: &Value,
        otherwise: BlockId,
    ) -> Flow<Value> {
        let (length, leaves) = (self.scalar(length), self.args(item));
        let zeros = |this: &mut Self, not_zero| {
            this.require_constant(&leaves, not_zero);
            for &leaf in &leaves {
                let is_zero = this.identical(leaf, Arg::int(this.graph.type_of(leaf), 0));
                this.require_true(is_zero, not_zero);
            }
            let inside = this.new_array((ty, array), head, (length, true), otherwise)?;
            Ok(Value::new(ty, [inside.base]))
        };
        self.either(zeros, |this| {
            this.one_by_one((ty, array), head, length, otherwise, |_, _| Ok(item.clone()))
        })
    }

    /// An array of the items of a Rust array.
    fn listed(
        &mut self,
        (ty, array): (Ty, ManagedArray),
        head: &Value,
        items: &Value,
        too_large: BlockId,
    ) -> Flow<Value> {
        let Kind::Array(item, count) = self.kind(items.ty) else { panic!("expected an array") };
        let inside = self.new_array((ty, array), head, (Arg::word(count), true), too_large)?;
        let width = self.writer.types.leaves(item).len();
        for (index, leaves) in items.leaves.chunks(width.max(1)).enumerate() {
            let place = self.element(&inside.within(array.layout.items, 0), Arg::word(index), item);
            self.store(&place, &Value { ty: item, leaves: leaves.into() })?;
        }
        Ok(Value::new(ty, [inside.base]))
    }

    /// An array of some of a frame's slots.
    fn gathered(
        &mut self,
        array: (Ty, ManagedArray),
        head: &Value,
        frame: &Value,
        slots: &Value,
        otherwise: BlockId,
    ) -> Flow<Value> {
        let [frame, slots] = [frame, slots].map(|reference| self.pointee(reference));
        let slots = self.items(slots)?;
        self.one_by_one(array, head, slots.length, otherwise, |this, index| {
            let number = this.item(&slots, index);
            let (number, int) = (this.read_scalar(&number)?, this.writer.types.int(slots.item));
            let number = this.resize(number, int.expect("a slot has a number"), Type::WORD);
            let slot = this.frame_slot(&frame, number, otherwise)?;
            this.read(&slot)
        })
    }

    /// A slot of a frame, or else a jump to `beyond`.
    pub(super) fn frame_slot(&mut self, place: &Place, index: Arg, beyond: BlockId) -> Flow<Place> {
        let Kind::ManagedArray(frame) = self.kind(place.ty) else { panic!("expected a frame") };
        let (object, length) = self.measure(place, frame)?;
        let item = self.item_type(frame.slice).expect("a slice has items");
        self.require(Opcode::UintLt, &[index, length], beyond);
        let slots = Self::inside(place.ty, frame, object).within(frame.layout.items, 0);
        Ok(Place::in_memory(item, self.element(&slots, index, item)))
    }

    /// Makes an array of a small constant length, in a loop for the tracer to unroll.
    fn one_by_one(
        &mut self,
        (ty, array): (Ty, ManagedArray),
        head: &Value,
        length: Arg,
        otherwise: BlockId,
        item: impl FnOnce(&mut Self, Arg) -> Flow<Value>,
    ) -> Flow<Value> {
        self.require_constant(&[length], otherwise);
        self.require(Opcode::UintLe, &[length, Arg::word(MAX_UNROLLED_FILL)], otherwise);
        let inside = self.new_array((ty, array), head, (length, true), otherwise)?;
        let (index, again, done) =
            (self.copy(Arg::word(0)), self.graph.block(), self.graph.block());
        self.goto(again);
        self.current = again;
        self.require(Opcode::UintLt, &[index, length], done);
        let item = item(self, index)?;
        let place = self.element(&inside.within(array.layout.items, 0), index, item.ty);
        self.store(&place, &item)?;
        let next = self.op_with(Opcode::IntAdd, index, 1);
        self.set(index, next);
        self.goto(again);
        self.current = done;
        Ok(Value::new(ty, [inside.base]))
    }

    fn require_constant(&mut self, leaves: &[Arg], otherwise: BlockId) {
        let is_constant = self.emit(Action::Hint(Hint::IsConstant), leaves, &[Type::WORD])[0];
        self.require_true(is_constant, otherwise);
    }

    /// An array of the items of these slices, one after another.
    fn joined(
        &mut self,
        (ty, array): (Ty, ManagedArray),
        head: &Value,
        slices: &[Value],
        too_large: BlockId,
    ) -> Flow<Value> {
        let (mut parts, mut length) = (Vec::new(), Arg::word(0));
        for slice in slices {
            let place = self.pointee(slice);
            let part = self.items(place)?;
            let start = length;
            length = self.convert(Opcode::UintAddOvf, Type::WORD, &[part.length, length]);
            self.fork(Exit::Overflow, &[], too_large);
            parts.push((start, part));
        }
        let inside = self.new_array((ty, array), head, (length, false), too_large)?;
        for (start, part) in parts {
            let to = self.element(&inside.within(array.layout.items, 0), start, part.item);
            self.copy_into(&to, &part, true);
        }
        Ok(Value::new(ty, [inside.base]))
    }

    /// Copies all of `from` to memory that may lie in a heap object.
    fn copy_into(&mut self, to: &Memory, from: &Items, is_new: bool) {
        let (types, item) = (&self.writer.types, from.item);
        let tracing = match types.holds_managed(item) || !types.is_transparent(item) {
            true => Tracing::Barrier,
            false => Tracing::Ignored,
        };
        // The class of a number is the same in a cell; anything larger has several.
        let content = if let Kind::Cell(content, _) = types.kind(item) { content } else { item };
        let class = match types.scalars(content) {
            Some(_) => AliasClass { content: content.number(), container: 0 },
            None => AliasClass::ANY,
        };
        // The optimiser can spell out a short copy of items that are single scalars.
        let scalar =
            if let Some(&[only]) = types.scalars(content).as_deref() { only } else { Scalar::U8 };
        let (scale, folds) = (types.facts(item).size as u32, is_new && !types.may_have_cell(item));
        let descr = MemDescr { tracing, ..MemDescr::plain(scalar, scale, 0, class) };
        let (descr, source) = (self.writer.descrs.memory(descr), self.memory(&from.place));
        let args = [self.address(to), self.address(&source), from.length];
        self.emit(Action::CopyItems { descr, folds: folds && source.folds }, &args, &[]);
    }

    /// Reads a quasi-immutable cell, given references to it and to its watcher.
    pub(super) fn watched(&mut self, cell: &Value, watcher: &Value) -> Flow<Value> {
        let place = self.pointee(cell);
        let content = self.cell_content(&place);
        let Location::Memory(memory) = &content.at else { return self.read(&content) };
        let fixed = Place::in_memory(content.ty, Memory { folds: true, ..memory.clone() });
        let watcher = self.scalar(watcher);
        let folded = |this: &mut Self, unwatched| {
            let is_watched = this.emit(Action::Hint(Hint::Watch), &[watcher], &[Type::WORD])[0];
            this.require_true(is_watched, unwatched);
            this.read(&fixed)
        };
        self.either(folded, |this| this.read(&content))
    }
}
