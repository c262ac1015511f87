//! Takes private objects apart into cells, and puts them together again, where paths meet.

use holloway_ir::{Detail, MemId, Opcode, Operand, Type, Value};
use smallvec::SmallVec;

use super::Builder;
use super::objects::{Slot, Version};
use crate::Pass;
use crate::location::{Extent, memory_descr};

/// How many cells of one object may cross a join.
pub(super) const MAX_CELLS: usize = 64;

/// Some bytes of an object, and how they are stored.
#[derive(Clone, Copy)]
pub(super) struct Cell {
    pub extent: Extent,
    pub descr: MemId,
    /// The index by which a store reaches them from the start of the object, if one does.
    pub index: Option<Operand>,
    pub ty: Type,
}

/// In the order of their offsets, and apart.
pub(super) type Cells = SmallVec<[Cell; 8]>;

impl Builder<'_> {
    fn cell_of(&self, object: Value, slot: &Slot) -> Cell {
        let (descr, args) = (memory_descr(&self.out, slot.store), self.out.args(slot.store));
        let index = (args[0] == object.into()).then_some(args[1]);
        Cell { extent: slot.extent, descr, index, ty: self.out.type_of(slot.held) }
    }

    /// Adds a cell unless it is there. Fails if it clashes with another.
    pub(super) fn add_cell(&self, cells: &mut Cells, new: Cell) -> Option<()> {
        let position = cells.partition_point(|cell| cell.extent.end <= new.extent.start);
        match cells.get(position).filter(|cell| cell.extent.overlaps(new.extent)) {
            None => (cells.len() < MAX_CELLS).then(|| cells.insert(position, new)),
            Some(old) => {
                let [a, b] = [old.descr, new.descr].map(|id| &self.context.descrs[id]);
                let is_alike = (a.scalar, a.tracing, a.class) == (b.scalar, b.tracing, b.class);
                (is_alike && (old.extent, old.ty) == (new.extent, new.ty)).then_some(())
            }
        }
    }

    /// The cells that hold all the contents of some objects, if there are such.
    pub(super) fn common_cells(&self, versions: impl Iterator<Item = Version>) -> Option<Cells> {
        let mut cells = Cells::new();
        for object in versions.map(|version| &self.objects[version]) {
            object.is_plain.then_some(())?;
            for slot in &object.slots {
                self.add_cell(&mut cells, self.cell_of(object.allocation, slot))?;
            }
        }
        Some(cells)
    }

    /// What one of those cells holds. Unless the object `is_remade`, undefined bytes stay undefined.
    pub(super) fn held_in(&self, version: Version, cell: Cell, is_remade: bool) -> Option<Operand> {
        let object = &self.objects[version];
        let is_zero = is_remade || self.starts_as_zero(object.allocation, cell.extent);
        let held = object.slot(cell.extent).map(|slot| slot.held);
        held.or(is_zero.then_some(self.zeros[cell.ty as usize]))
    }

    /// Whether one allocation can be left out, and another like `model` made later in its place.
    pub(super) fn can_remake_as(&self, object: Operand, model: Operand) -> bool {
        let (Some(object), Some(model)) = (object.value(), model.value()) else { return false };
        let (out, length) = (&self.out, self.out.args(object));
        matches!(out[object].opcode, Opcode::New | Opcode::NewArray)
            && (out[object].detail, length) == (out[model].detail, out.args(model))
            && length.iter().all(|length| length.is_constant())
            && self.objects.of(object).is_sure
            && self.context.runs(Pass::Virtuals)
    }

    pub(super) fn remake(&mut self, model: Operand, contents: &[(Cell, Operand)]) -> Operand {
        let model = model.value().expect("a model is an allocation");
        let Detail::New(id) = self.out[model].detail else { unreachable!("it has a descriptor") };
        let object = self.allocate(id, self.out.args(model).first().copied());
        contents.iter().for_each(|&(cell, held)| _ = self.store_cell(object, cell, held));
        object.into()
    }

    /// Stores what an object holds already, but under the names that those values have from here on.
    /// Only a virtual object keeps such stores.
    pub(super) fn restate(&mut self, object: Value, contents: &[(Cell, Operand)]) {
        for &(cell, held) in contents {
            let store = self.store_cell(object, cell, held);
            self.objects.restatements.extend(store);
        }
        // A reference may be stale in the real object, so a later store of it must stay.
        self.objects.last_observer = Some(self.now());
    }

    fn store_cell(&mut self, object: Value, cell: Cell, held: Operand) -> Option<Value> {
        let (base, index) = match cell.index {
            Some(index) => (object.into(), index),
            None => {
                let offset = self.context.descrs[cell.descr].offset;
                let step = self.int(Type::I64, i64::from(cell.extent.start) - i64::from(offset));
                (self.binary(Opcode::PtrAdd, object.into(), step), self.zero_like(step))
            }
        };
        let before = self.now();
        self.store(cell.descr, base, index, held);
        self.out.last().filter(|&last| last >= before && self.out[last].opcode == Opcode::Store)
    }
}
