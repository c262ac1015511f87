//! Loads and stores of whole values, scalar by scalar, each with its alias class.
//!
//! Safe Rust never views one location as two types, so an access names the type that it touches and
//! the field or array that holds it. Variants overlap, so a payload takes its class from its enum.

use holloway_ir::{
    Abi, AliasClass, CallDescr, Effects, MemDescr, Opcode, Purity, Regions, Scalar, Tracing, Type,
};

use super::place::Place;
use super::{Builder, Flow, Value};
use crate::graph::{Action, Arg, Exit};
use crate::names::Called;
use crate::reflect::Shim;
use crate::types::{Kind, POINTER_SIZE, Ty, Types, Variant};

/// The alignment of a frame's memory for locals.
const SCRATCH_ALIGN: usize = 16;

/// The containers that are not fields. 0 is any container.
pub const ELEMENT: u32 = 1;
/// The words of a vector, or the length of an array on the heap.
pub(super) const HEADER: u32 = 2;
const _: () = assert!(HEADER < Types::FIRST_FIELD);

/// The location `base + index * scale + offset`.
#[derive(Clone, PartialEq, Debug)]
pub(super) struct Memory {
    pub base: Arg,
    pub index: Option<(Arg, u32)>,
    pub offset: usize,
    /// The length or the vtable, if what lies here has no size.
    pub extent: Option<Arg>,
    pub container: u32,
    /// The class of everything inside, where types do not tell locations apart.
    pub class: Option<AliasClass>,
    /// Whether it can change only through a unique borrow, so never while its address is a constant.
    pub folds: bool,
    pub is_raw: bool,
    /// What a heap reference here is to the collector.
    pub tracing: Tracing,
}

impl Memory {
    pub fn at(base: Arg, extent: Option<Arg>) -> Memory {
        Memory {
            base,
            index: None,
            offset: 0,
            extent,
            container: 0,
            class: None,
            folds: true,
            is_raw: false,
            tracing: Tracing::Ignored,
        }
    }

    pub fn within(&self, offset: usize, container: u32) -> Memory {
        Memory { offset: self.offset + offset, container, extent: None, ..self.clone() }
    }

    fn class_of(&self, content: Ty) -> AliasClass {
        self.class.unwrap_or(AliasClass { content: content.number(), container: self.container })
    }
}

impl Builder<'_> {
    pub(super) fn address(&mut self, memory: &Memory) -> Arg {
        let mut address = memory.base;
        if let Some((index, scale)) = memory.index {
            let bytes = self.op_with(Opcode::IntMul, index, scale.into());
            address = self.convert(Opcode::PtrAdd, Type::Ref, &[address, bytes]);
        }
        self.convert(Opcode::PtrAdd, Type::Ref, &[address, Arg::word(memory.offset)])
    }

    pub(super) fn element(&mut self, array: &Memory, index: Arg, item: Ty) -> Memory {
        let (mut memory, size) = (array.within(0, ELEMENT), self.writer.types.facts(item).size);
        if memory.index.is_some() {
            (memory.base, memory.offset) = (self.address(&memory), 0);
        }
        memory.index = Some(match u32::try_from(size) {
            Ok(scale) => (index, scale),
            Err(_) => (self.op_with(Opcode::IntMul, index, size as i128), 1),
        });
        memory
    }

    /// A part of the frame's memory that nothing else uses.
    pub(super) fn reserve(&mut self, ty: Ty) -> Flow<Place> {
        let facts = self.writer.types.facts(ty);
        if facts.align > SCRATCH_ALIGN || facts.needs_drop {
            return self.refuse_type(
                "taking the address of a local of type",
                ty,
                "make it in the caller, and pass a reference",
            );
        }
        let offset = self.graph.scratch;
        self.graph.scratch += facts.size.next_multiple_of(SCRATCH_ALIGN) as u32;
        Ok(Place::in_memory(
            ty,
            Memory::at(self.emit(Action::Scratch(offset), &[], &[Type::Ref])[0], None),
        ))
    }

    pub(super) fn spill(&mut self, value: &Value) -> Flow<Place> {
        let place = self.reserve(value.ty)?;
        self.write(&place, value)?;
        Ok(place)
    }

    /// The descriptor, base and index of an access.
    pub(super) fn access(
        &mut self,
        memory: &Memory,
        scalar: Scalar,
        content: Ty,
    ) -> (holloway_ir::MemId, [Arg; 2]) {
        let class = memory.class_of(content);
        let ((index, scale), base, offset) = match i32::try_from(memory.offset) {
            Ok(offset) => (memory.index.unwrap_or((Arg::word(0), 1)), memory.base, offset),
            Err(_) => ((Arg::word(0), 1), self.address(memory), 0),
        };
        // What is not itself a reference, but whose type holds one, is the tag that governs it.
        // Outside the heap, either may lie in a root.
        let tracing = match memory.tracing.max(Tracing::Traced) {
            tracing if self.writer.types.is_managed(content) && scalar == Scalar::Ref => tracing,
            _ if self.writer.types.is_managed(content) => Tracing::Ignored,
            _ if self.writer.types.holds_managed(content) => Tracing::Traced,
            _ => Tracing::Ignored,
        };
        let descr = MemDescr { tracing, ..MemDescr::plain(scalar, scale, offset, class) };
        (self.writer.descrs.memory(descr), [base, index])
    }

    pub(super) fn load_scalar(
        &mut self,
        memory: &Memory,
        scalar: Scalar,
        ty: Type,
        content: Ty,
    ) -> Arg {
        let (descr, args) = self.access(memory, scalar, content);
        self.emit(Action::Load { descr, ty, folds: memory.folds }, &args, &[ty])[0]
    }

    pub(super) fn store_scalar(
        &mut self,
        memory: &Memory,
        scalar: Scalar,
        value: Arg,
        content: Ty,
    ) {
        let (descr, [base, index]) = self.access(memory, scalar, content);
        self.emit(Action::Store(descr), &[base, index, value], &[]);
    }

    /// One word of a `Vec`.
    pub(super) fn load_header(&mut self, vector: &Place, offset: usize, ty: Type) -> Arg {
        let memory = self.memory(vector).within(offset, HEADER);
        self.load_scalar(&memory, ty.into(), ty, vector.ty)
    }

    pub(super) fn store_header(&mut self, vector: &Place, offset: usize, word: Arg) {
        let memory = self.memory(vector).within(offset, HEADER);
        self.store_scalar(&memory, Type::WORD.into(), word, vector.ty);
    }

    /// The places of a struct's fields, an array's items or a cell's content.
    pub(super) fn components(&mut self, ty: Ty, memory: &Memory) -> Option<Vec<Place>> {
        let place = Place::in_memory(ty, memory.clone());
        Some(match self.kind(ty) {
            Kind::Never => Vec::new(),
            Kind::Struct(_, fields) => {
                (0..fields.len()).map(|index| self.field(&place, index)).collect()
            }
            Kind::Array(item, count) => {
                let size = self.writer.types.facts(item).size;
                (0..count)
                    .map(|index| Place::in_memory(item, memory.within(index * size, ELEMENT)))
                    .collect()
            }
            Kind::Cell(..) => vec![self.cell_content(&place)],
            _ => return None,
        })
    }

    /// The effects of native code that only looks at memory.
    pub(super) fn looking() -> Effects {
        Effects { purity: Purity::Impure, reads: Regions::All, ..Effects::PURE }
    }

    pub(super) fn load(&mut self, ty: Ty, memory: &Memory) -> Flow<Value> {
        let leaves = self.leaf_types(ty)?;
        if let Some(scalars) = self.writer.types.scalars(ty) {
            let words = scalars.into_iter().zip(leaves.iter()).enumerate().map(
                |(index, (scalar, &leaf))| {
                    self.load_scalar(
                        &memory.within(index * POINTER_SIZE, memory.container),
                        scalar,
                        leaf,
                        ty,
                    )
                },
            );
            return Ok(Value::new(ty, words));
        }
        if let Some(components) = self.components(ty, memory) {
            let parts = components.iter().map(|part| self.read(part)).collect::<Flow<Vec<_>>>()?;
            return Ok(Value {
                ty,
                leaves: parts.into_iter().flat_map(|part| part.leaves).collect(),
            });
        }
        if let Kind::Enum(data) = self.kind(ty)
            && let Some(value) = self.load_enum(ty, &data, memory)?
        {
            return Ok(value);
        }
        match self.writer.types.facts(ty).read {
            Some(shim) => {
                self.writer.names.note(shim as usize as u64, Called::Move(ty));
                self.read_natively(shim, ty, memory, ty)
            }
            None => self.refuse_type("moving a value of type", ty, "use it by reference"),
        }
    }

    /// Calls a shim from the address of a `ty` to a `result`.
    pub(super) fn read_natively(
        &mut self,
        shim: Shim,
        ty: Ty,
        memory: &Memory,
        result: Ty,
    ) -> Flow<Value> {
        let folds = memory.folds && (result != ty || !self.writer.types.may_have_cell(ty));
        let address = self.address(memory);
        self.call_shim(shim, vec![address], result, Self::looking(), folds)
    }

    /// Calls one of a type's own shims, which take no target.
    fn call_shim(
        &mut self,
        shim: Shim,
        mut args: Vec<Arg>,
        result: Ty,
        effects: Effects,
        folds: bool,
    ) -> Flow<Value> {
        args.sort_by_key(|&arg| self.graph.type_of(arg));
        let params = args.iter().map(|&arg| self.graph.type_of(arg).into()).collect();
        let results = self.writer.packed(&[result]).into_iter().map(Scalar::from).collect();
        let descr =
            self.writer.descrs.call(CallDescr { abi: Abi::Packed, params, results, effects });
        args.insert(0, Arg::address(shim as usize));
        self.emit_call(Action::Residual { descr, folds }, &args, result)
    }

    pub(super) fn store(&mut self, memory: &Memory, value: &Value) -> Flow<()> {
        let (ty, facts) = (value.ty, self.writer.types.facts(value.ty));
        if !facts.needs_drop && self.store_inline(memory, value)? {
            return Ok(());
        }
        let Some(shim) = facts.assign else {
            return self.refuse_type("assigning a value of type", ty, "do so in a plain function");
        };
        self.writer.names.note(shim as usize as u64, Called::Move(ty));
        let writing = Effects { writes: Regions::All, ..Self::looking() };
        let args = [self.address(memory)].into_iter().chain(self.args(value)).collect();
        self.call_shim(
            shim,
            args,
            Ty::UNIT,
            if facts.needs_drop { Effects::WORST } else { writing },
            false,
        )
        .map(drop)
    }

    /// Stores a value scalar by scalar, if its layout is known.
    fn store_inline(&mut self, memory: &Memory, value: &Value) -> Flow<bool> {
        let ty = value.ty;
        if let Some(scalars) = self.writer.types.scalars(ty) {
            for (index, (scalar, arg)) in scalars.into_iter().zip(self.args(value)).enumerate() {
                self.store_scalar(
                    &memory.within(index * POINTER_SIZE, memory.container),
                    scalar,
                    arg,
                    ty,
                );
            }
        } else if let Some(components) = self.components(ty, memory) {
            let mut leaves = value.leaves.iter().copied();
            for part in components {
                let leaves =
                    leaves.by_ref().take(self.writer.types.leaves(part.ty).len()).collect();
                self.write(&part, &Value { ty: part.ty, leaves })?;
            }
        } else if let Kind::Enum(data) = self.kind(ty) {
            return self.store_enum(&data, memory, value);
        } else {
            return Ok(false);
        }
        Ok(true)
    }

    /// Drops a value that nothing took.
    pub(super) fn discard(&mut self, value: &Value) -> Flow<()> {
        let facts = self.writer.types.facts(value.ty);
        let Some(shim) = facts.discard else { return Ok(()) };
        let done = self.graph.block();
        if let (Kind::Enum(data), false) = (self.kind(value.ty), facts.has_destructor) {
            let is_inert = |variant: &&Variant| {
                !variant.fields.iter().any(|field| self.writer.types.needs_drop(field.ty))
            };
            let inert: Vec<_> =
                data.variants.iter().filter(is_inert).map(|variant| variant.tag).collect();
            for tag in inert {
                let (actual, next) = (self.scalar(value), self.graph.block());
                self.end(
                    Exit::Branch(Opcode::IntEq),
                    &[actual, Arg::int(Type::WORD, tag as i128)],
                    &[done, next],
                );
                self.current = next;
            }
        }
        let args = self.args(value).to_vec();
        self.call_shim(shim, args, Ty::UNIT, Effects::WORST, false)?;
        self.goto(done);
        self.current = done;
        Ok(())
    }

    pub(super) fn zeroed(&mut self, ty: Ty) -> Flow<Value> {
        Ok(Value::new(ty, self.leaf_types(ty)?.iter().map(|&leaf| Arg::int(leaf, 0))))
    }
}
